/* Questions to a result, and what every pass may do to one. */
#include "cost/passes.h"

#include <assert.h>

const char *const memory_kind_names[MEMORY_KIND_COUNT] = {"params", "gradients", "optimizer",
                                                          "saved",  "cache",     "temporaries"};
const struct work no_work = {0};
const struct figures no_figures = {0};

const struct work *unknown_work(struct result *result, const char *why)
{
    return COPY(&result->arena, struct work, &(struct work){.why_unknown = why}, 1);
}

struct result *result_new(void)
{
    struct result *result = arena_owner_new(sizeof *result);
    result->references = 1;
    return result;
}

void result_free(struct result *result)
{
    if (!result || --result->references)
        return;
    EACH (struct job_part, part, result->parts)
        result_free(part->step);
    result_free(result->basis);
    result_free(result->earlier);
    plan_release(result->plan);
    arena_owner_free(result);
}

void result_warn(struct result *result, enum warning_kind kind, const char *format, ...)
{
    assert(!result->is_finished);
    struct text text = {.arena = &result->arena};
    va_list args;
    va_start(args, format);
    text_vprintf(&text, format, args);
    va_end(args);
    PUSH(&result->arena, result->warnings, text_string(&text));
    PUSH(&result->arena, result->warning_kinds, kind);
}

void warn_of_node(struct pass *pass, int node, const char *what, const char *detail)
{
    if (graph_is_trace(result_graph(pass->result)))
        return;
    if (pass->named_warnings++ < MOST_NODE_WARNINGS)
        result_warn(pass->result, WARNING_NODE, "node '%s' %s%s",
                    plan_node_name(pass->result->plan, &pass->scratch, node), what, detail);
    pass->node_warnings += (int)node_copies(pass->result, node);
}

/* The small input without a value from which this tensor's is computed, or -1. `budget` bounds the search. */
static int valueless_input(const struct result *result, int id, int *budget)
{
    if (id < 0 || result->tensors[id].values || --*budget < 0)
        return -1;
    const struct plan_tensor *planned = &result->plan->tensors.at[id];
    const struct tensor *tensor = &result->tensors[id];
    if (!tensor->known || tensor->elements > MAX_DERIVED_VALUES)
        return -1;
    if (planned->producer < 0)
        return planned->declaration && planned->declaration->role == ROLE_INPUT ? id : -1;
    const struct plan_node *node = &result->plan->nodes.at[planned->producer];
    int found = -1;
    for (int i = 0; op_carries_values(node->op) && found < 0 && i < node->operand_count; i++)
        found = valueless_input(result, plan_operands(result->plan, node)[i], budget);
    return found;
}

const char *value_remedy(struct pass *pass, int node, int operand)
{
    const struct plan *plan = pass->result->plan;
    int budget = 64;
    bool exists = operand >= 0 && operand < plan->nodes.at[node].operand_count;
    int input =
        exists ? valueless_input(pass->result, plan_operands(plan, &plan->nodes.at[node])[operand], &budget) : -1;
    return input < 0 ? ""
                     : arena_printf(&pass->scratch, "; to settle it, add -s value.%s=...",
                                    plan_tensor_name(plan, &pass->scratch, input));
}

void fail_at_node(struct pass *pass, int node)
{
    struct fault *fault = pass->fault;
    const struct plan_node *planned = &pass->result->plan->nodes.at[node];
    fault->progress = node;
    if (fault->reason)
        fail_again(fault);
    const char *advice = pass->result->config.shapes.count ? result_graph(pass->result)->edit_advice : NULL;
    fail_as(fault, fault->kind, planned->source->place, "node '%s' (%s): %s%s%s",
            plan_node_name(pass->result->plan, &pass->scratch, node), planned->op->name, fault->message,
            advice ? "; " : "", advice ? advice : "");
}

/* Only what is used is zeroed, so spare room costs no pages. */
static void *with_room(struct pass *pass, void *items, struct room *room, int wanted, size_t size)
{
    enum { STEP_OVER_FORWARD = 4 };
    if (items && wanted <= room->used)
        return items;
    bool will_grow = !items && pass->result->config.mode == MODE_TRAIN;
    items = array_reserve(&pass->result->arena, items, &room->capacity,
                          (size_t)wanted * (will_grow ? STEP_OVER_FORWARD : 1), size);
    memset((char *)items + (size_t)room->used * size, 0, (size_t)(wanted - room->used) * size);
    room->used = wanted;
    return items;
}

void make_room(struct pass *pass)
{
    struct result *result = pass->result;
    const struct plan *plan = result->plan;
    result->nodes = with_room(pass, result->nodes, &pass->node_room, plan->nodes.count, sizeof *result->nodes);
    result->tensors =
        with_room(pass, result->tensors, &pass->tensor_room, plan->tensors.count, sizeof *result->tensors);
    result->read = with_room(pass, result->read, &pass->operand_room, plan->operands.count, sizeof *result->read);
}

int64_t result_dim(const struct result *result, int dim)
{
    return result->frames[0].bindings[dim].value;
}

struct figures node_figures(const struct result *result, int node)
{
    assert(!shares_layers(result));
    struct figures all = {0};
    figures_add(&all, result->nodes[node].run, result->nodes[node].runs);
    all.resident_bytes = result->nodes[node].resident_bytes;
    return all;
}

double *stated_figure(const struct figures *figures, enum stated which)
{
    static const size_t offsets[STATED_COUNT] = {
        [STATED_MACS] = offsetof(struct figures, macs),
        [STATED_FLOPS] = offsetof(struct figures, flops),
        [STATED_TRAFFIC] = offsetof(struct figures, traffic_bytes),
        [STATED_COMMUNICATION] = offsetof(struct figures, communication_bytes),
        [STATED_IO] = offsetof(struct figures, io_bytes),
        [STATED_LATENCY] = offsetof(struct figures, duration_ms),
    };
    return (double *)((char *)figures + offsets[which]);
}

int trace_source(const struct result *result, int tensor)
{
    const struct plan *plan = result->plan;
    int producer = plan->tensors.at[result->leaves ? result->tensors[tensor].storage : tensor].producer;
    if (result->leaves)
        return producer >= 0 && result->nodes[producer].ordered ? producer : -1;
    /* A script's rule may ask before tensors are placed. */
    while (producer >= 0 && result->nodes[producer].aliased >= 0)
        producer =
            plan->tensors.at[plan_operands(plan, &plan->nodes.at[producer])[result->nodes[producer].aliased]].producer;
    return producer >= 0 && result->nodes[producer].status != STATUS_FOLDED ? producer : -1;
}
