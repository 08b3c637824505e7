/* Matching a trace's calls to the nodes of a graph of the same model. They share no names, so the forward pass is
 * matched by order and shape, once for each time that the trace ran it: first its products, then what lies between
 * them. */
#include "measured/measured.h"

#include <math.h>

/* A longer alignment is left out, which keeps an edit's cost in bounds. */
#define MOST_CELLS 64e6

/* Part of a list of nodes or of calls. */
struct sublist {
    const int *at;
    int count;
};

struct signature signature_of(const struct result *result, int index)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    const struct node_cost *cost = &result->nodes[index];
    struct signature signature = {.phase = node->phase};
    if (cost->is_view || cost->status == STATUS_SKIPPED || !result->tensors[node->first_output].known)
        return signature;
    signature.op = node->op;
    signature.moves = node->op->family == FAMILY_LAYOUT || node->op->flags & OP_ONLY_COPIES;
    signature.kind = signature.moves ? "copy" : equal(node->op->name, "sum_to") ? "reduce_sum" : node->op->name;
    signature.elements = result->tensors[node->first_output].elements;
    signature.macs = cost->work->counts[MAC];
    int second = node->operand_count > 1 ? plan_operands(result->plan, node)[1] : -1;
    bool has_weights = signature.macs && node->op->family != FAMILY_ATTENTION; /* keys may or may not be repeated */
    signature.weights = has_weights && second >= 0 ? result->tensors[second].elements : 0;
    return signature;
}

/* 0 if the call cannot be the node. Exports and traces spell one product in several ways. */
static int likeness(const struct signature *node, const struct signature *call)
{
    if (node->elements != call->elements || node->macs != call->macs || node->weights != call->weights)
        return 0;
    if (node->op == call->op)
        return 3;
    if (equal(node->kind, call->kind))
        return 2;
    return node->op->family == call->op->family && !node->moves && !call->moves;
}

/* Pairs calls with nodes, keeping the order of both, for the most likeness; of equal ways, with the earliest calls. */
static void align(struct matcher *matcher, struct sublist nodes, struct sublist calls)
{
    struct arena arena = {0};
    size_t width = (size_t)calls.count + 1;
    if (!nodes.count || !calls.count || (double)nodes.count * calls.count > MOST_CELLS)
        return;
    int *best = NEW(&arena, int, ((size_t)nodes.count + 1) * width); /* from each pair of places to the ends */
    for (int i = nodes.count - 1; i >= 0; i--) {
        int *row = best + (size_t)i * width, *below = row + width;
        for (int j = calls.count - 1; j >= 0; j--) {
            int paired = below[j + 1] + likeness(&matcher->nodes[nodes.at[i]], &matcher->calls[calls.at[j]]);
            row[j] = MAX(paired, MAX(below[j], row[j + 1]));
        }
    }
    for (int i = 0, j = 0; i < nodes.count && j < calls.count;) {
        const int *here = best + (size_t)i * width + j;
        int gain = likeness(&matcher->nodes[nodes.at[i]], &matcher->calls[calls.at[j]]);
        if (gain && *here == here[width + 1] + gain)
            matcher->node_of[calls.at[j++]] = nodes.at[i++];
        else
            *(*here == here[width] ? &i : &j) += 1;
    }
    arena_free(&arena);
}

static int_array forward_ones(struct arena *arena, const struct signature *all, int count, bool products)
{
    int_array chosen = {0};
    RESERVE(arena, chosen, 1);
    for (int i = 0; i < count; i++)
        if (all[i].op && all[i].phase == PHASE_FORWARD && (all[i].macs > 0) == products)
            PUSH(arena, chosen, i);
    return chosen;
}

/* The items of a rising list that are above one number and below another. */
static struct sublist between(const int_array *list, int low, int high)
{
    int first = 0, end;
    for (int step = list->count; step; step /= 2)
        while (first + step <= list->count && list->at[first + step - 1] <= low)
            first += step;
    for (end = first; end < list->count && list->at[end] < high;)
        end++;
    return (struct sublist){list->at + first, end - first};
}

/* Matches the products of one pass among the next calls. Returns the last call matched, or -1 if they are not a pass.
 */
static int match_products(struct matcher *matcher, const int_array *products, struct sublist calls, double *share)
{
    double wanted = 0, found = 0;
    int last = -1;
    calls.count = MIN(calls.count, 2 * products->count + 16);
    align(matcher, (struct sublist){products->at, products->count}, calls);
    EACH (const int, node, *products)
        wanted += matcher->nodes[*node].macs;
    for (int i = 0; i < calls.count; i++) {
        found += matcher->node_of[calls.at[i]] >= 0 ? matcher->calls[calls.at[i]].macs : 0;
        last = matcher->node_of[calls.at[i]] >= 0 ? calls.at[i] : last;
    }
    *share = found / wanted;
    for (int i = 0; i < calls.count && *share <= 0.5; i++)
        matcher->node_of[calls.at[i]] = -1;
    return *share > 0.5 ? last : -1;
}

/* Matches what lies around the products of a pass, from after the call `after`. Returns the last call matched. */
static int match_rest(struct matcher *matcher, const int_array *nodes, const int_array *calls, int after, int ceiling)
{
    int node_floor = -1, first = ceiling, last = after;
    for (int call = after + 1, call_floor = after; call <= ceiling; call++) {
        int node = call == ceiling ? INT32_MAX : matcher->node_of[call];
        if (node < 0)
            continue;
        align(matcher, between(nodes, node_floor, node), between(calls, call_floor, call));
        node_floor = node;
        call_floor = call;
    }
    for (int call = after + 1; call < ceiling; call++) {
        first = matcher->node_of[call] >= 0 ? MIN(first, call) : first;
        last = matcher->node_of[call] >= 0 ? call : last;
    }
    if (last > after)
        PUSH(&matcher->join->scratch, matcher->pass_starts, first);
    return last;
}

/* Returns the share of the graph's products, by their work, that the first pass has. */
static double match_passes(struct matcher *matcher)
{
    struct join *join = matcher->join;
    int node_count = join->result->plan->nodes.count, call_count = join->profile->nodes.count;
    int_array products = forward_ones(&join->scratch, matcher->nodes, node_count, true),
              others = forward_ones(&join->scratch, matcher->nodes, node_count, false),
              product_calls = forward_ones(&join->scratch, matcher->calls, call_count, true),
              other_calls = forward_ones(&join->scratch, matcher->calls, call_count, false);
    double share = 0;
    for (int after = -1, last = -1;; after = last) {
        if (products.count &&
            (last = match_products(matcher, &products, between(&product_calls, after, call_count), &share)) < 0)
            break;
        struct sublist later = between(&product_calls, products.count ? last : call_count, call_count);
        if ((last = match_rest(matcher, &others, &other_calls, after, later.count ? later.at[0] : call_count)) == after)
            break;
    }
    return share;
}

void match_by_order(struct join *join)
{
    const struct plan *plan = join->result->plan;
    struct matcher matcher = {join, join->project->profile->calls,
                              NEW(&join->scratch, struct signature, plan->nodes.count),
                              .node_of = NEW(&join->scratch, int, join->profile->nodes.count)};
    for (int i = 0; i < plan->nodes.count; i++)
        matcher.nodes[i] = signature_of(join->result, i);
    for (int i = 0; i < join->profile->nodes.count; i++)
        matcher.node_of[i] = -1;
    double share = match_passes(&matcher);
    if (matcher.pass_starts.count)
        time_passes(&matcher);
    else
        join->trouble = arena_printf(&join->result->arena,
                                     "its calls have the shapes of only %.0f%% of the work in %s; it is of another "
                                     "model, or of other dims, which -D NAME=SIZE sets",
                                     100 * share, plan->graph->path);
}

static double first_product_macs(const struct result *result)
{
    for (int i = 0; i < result->plan->nodes.count; i++)
        if (result->nodes[i].status == STATUS_RUNS && result->nodes[i].work->counts[MAC])
            return result->nodes[i].work->counts[MAC];
    return NAN;
}

static bool fits(struct project *project, const setting_array *settings)
{
    struct fault fault = {0};
    struct costing *costing = costing_try(&fault, project, settings);
    costing_release(costing);
    return costing;
}

/* A product's work grows with the batch. The trace may start with a few that the graph folds. */
void take_batch_by_order(struct project *project)
{
    enum { MOST_TRIES = 4 };
    const struct graph *graph = project->graph;
    struct profile *profile = project->profile;
    struct fault fault = {0};
    int dim = graph_find_dim(graph, "batch");
    if (dim < 0 || fits(project, &project->settings))
        return;
    project->profile = NULL;
    struct costing *plain = costing_try(&fault, project, &project->settings);
    project->profile = profile;
    bool is_open = plain && !plain->result->config.dims[dim].value;
    double macs_each = is_open ? first_product_macs(plain->result) / (double)result_dim(plain->result, dim) : NAN;
    costing_release(plain);
    for (int i = 0, tries = 0; i < profile->nodes.count && tries < MOST_TRIES; i++) {
        double batch = profile->calls[i].macs / macs_each;
        tries += profile->calls[i].macs > 0;
        if (!(batch >= 1 && batch == floor(batch)))
            continue;
        setting_array tried = settings_copy(&project->arena, &project->settings);
        settings_put(&project->arena, &tried,
                     (struct setting){"dim.batch", .value = arena_printf(&project->arena, "%.0f", batch)});
        if (fits(project, &tried)) {
            project->settings = tried;
            profile->inferred_batch = (int64_t)batch;
            return;
        }
    }
}
