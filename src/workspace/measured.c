/* Joining a profile to a graph. */
#include "workspace/project.h"

#include "ops/call.h"

#include <math.h>

static const struct timed_node *find_timed(const struct profile *profile, const char *name)
{
    symbol id = symbol_find(&profile->names, name);
    return id ? &profile->nodes.at[id - 1] : NULL;
}

static void take_dims(struct project *project, const struct numbers *declared, const struct numbers *recorded)
{
    const struct graph *graph = project->graph;
    for (int axis = 0; declared->exprs && declared->count == recorded->count && axis < declared->count; axis++) {
        const struct expr *size = declared->exprs[axis];
        int index = size && size->step_count == 1 ? map_get(&graph->top.dims.by_name, size->steps[0].dim) : -1;
        if (index < 0 || !graph->top.dims.list.at[index].assumed)
            continue;
        struct setting setting = {.key = arena_printf(&project->arena, "dim.%s", size->steps[0].name),
                                  .value = arena_printf(&project->arena, "%" PRId64, recorded->cells[axis])};
        if (!settings_find(&project->settings, setting.key))
            PUSH(&project->arena, project->settings, setting);
    }
}

void take_dims_from_profile(struct project *project)
{
    const struct graph *graph = project->graph;
    const struct block *top = &graph->top;
    EACH (const struct node, node, top->nodes) {
        const struct timed_node *timed = find_timed(project->profile, graph_name(graph, node->name));
        /* The profile leaves out the operands that the node does. */
        for (int i = 0, recorded = 0; timed && i < node->operand_count && recorded < timed->inputs.count;
             recorded += node->operands[i++] >= 0) {
            int declaration = node->operands[i] < 0 ? -1 : top->slots.at[node->operands[i]].declaration;
            if (declaration >= 0 && top->declarations.at[declaration].role == ROLE_INPUT)
                take_dims(project, &top->declarations.at[declaration].shape, &timed->inputs.at[recorded]);
        }
    }
}

/* Why the profile cannot be of this node, or NULL. A runtime may fuse other operators into it under its name. */
static const char *mismatch(struct result *result, int index, const char *name, const struct timed_node *timed)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    const struct tensor *out = &result->tensors[node->first_output];
    if (timed->varies && !node->region && out->known)
        return arena_printf(&result->arena, "'%s' ran at several shapes; profile runs of one shape only", name);
    if (timed->varies || !timed->outputs.count || !out->known ||
        same_dims(out, timed->outputs.at[0].cells, timed->outputs.at[0].count))
        return NULL;
    return arena_printf(&result->arena,
                        "'%s' gave %s there, but gives %s here; it is of another graph, or of other dims", name,
                        dims_text(timed->outputs.at[0].cells, timed->outputs.at[0].count).text, SHAPE(out));
}

static const char *match_nodes(const struct profile *profile, struct result *result, bool *matched)
{
    const struct plan *plan = result->plan;
    int count = 0;
    for (int i = 0; i < plan->nodes.count; i++) {
        const char *name = plan_node_name(plan, &result->arena, i);
        const struct timed_node *timed = find_timed(profile, name);
        if (!timed && plan->nodes.at[i].region && plan->nodes.at[i].op != &op_body_input)
            timed = find_timed(profile, graph_name(plan->graph, plan->nodes.at[i].source->name));
        result->measured_ms[i] = NAN;
        if (!timed)
            continue;
        const char *trouble = mismatch(result, i, name, timed);
        if (trouble)
            return trouble;
        count += !matched[timed - profile->nodes.at];
        matched[timed - profile->nodes.at] = true;
        /* A loop's own time is that of its body again. */
        if (!(plan->nodes.at[i].op->flags & OP_CONTROL && profile->has_shapes))
            result->measured_ms[i] = timed->ms * MAX(result->nodes[i].runs, 1);
    }
    if (!count || (profile->has_shapes && 4 * count < profile->nodes.count))
        return arena_printf(&result->arena,
                            "only %d of the %d nodes that it times are in %s; it is of another graph, or of one that "
                            "the runtime optimised",
                            count, profile->nodes.count, plan->graph->path);
    return NULL;
}

void join_profile(void *context, struct fault *fault, struct result *result)
{
    const struct project *project = context;
    const struct profile *profile = project->profile;
    struct summary *summary = &result->summary;
    bool *matched = NEW(&result->arena, bool, profile->nodes.count);
    result->measured_ms = NEW(&result->arena, double, result->plan->nodes.count);
    const char *trouble = match_nodes(profile, result, matched), *first_unmatched = NULL;
    if (trouble && !project->tolerates_profile)
        fail(fault, IN_FILE(profile->path), "this profile does not fit the graph: %s", trouble);
    if (trouble) {
        result->measured_ms = NULL;
        result_warn(result, WARNING_MEASURED, "the measured times are hidden: %s", trouble);
        return;
    }
    int unmatched = 0;
    summary->unmatched_measured_ms = 0;
    for (int i = 0; i < profile->nodes.count; i++) {
        if (matched[i])
            continue;
        summary->unmatched_measured_ms += profile->nodes.at[i].ms;
        first_unmatched = unmatched++ ? first_unmatched : profile->names.names.at[i];
    }
    summary->total_measured_ms = summary->unmatched_measured_ms;
    double folded_ms = 0;
    for (int i = 0; i < result->plan->nodes.count; i++) {
        double ms = isnan(result->measured_ms[i]) ? 0 : result->measured_ms[i];
        summary->total_measured_ms += ms;
        folded_ms += result->nodes[i].status == STATUS_FOLDED ? ms : 0;
    }
    if (folded_ms > 0.02 * summary->total_measured_ms)
        result_warn(result, WARNING_MEASURED,
                    "the run spent %.3g ms in nodes that are folded here; fold=false costs those that depend on params",
                    folded_ms);
    if (unmatched)
        result_warn(result, WARNING_MEASURED, "%.3g ms of the profile match no node: %d names, such as '%s'",
                    summary->unmatched_measured_ms, unmatched, first_unmatched);
}
