#include "plan/rewrite.h"

#include "base/bounds.h"

struct filling {
    struct rewrite rewrite;
    void (*fill)(struct rewrite *, void *);
    void *context;
};

static void fill_plan(void *context)
{
    struct filling *filling = context;
    struct rewrite *rewrite = &filling->rewrite;
    const struct plan *from = rewrite->from;
    rewrite->tensors = NEW(&rewrite->scratch, int, from->tensors.count);
    for (int id = 0; id < from->tensors.count; id++)
        if (from->tensors.at[id].producer < 0)
            rewrite->tensors[id] = plan_add_tensor(rewrite->to, from->tensors.at[id]);
    filling->fill(rewrite, filling->context);
    EACH (struct plan_tensor, tensor, rewrite->to->tensors)
        tensor->is_output = false;
    for (int id = 0; id < from->tensors.count; id++)
        rewrite->to->tensors.at[rewrite->tensors[id]].is_output |= from->tensors.at[id].is_output;
    if (rewrite->to->nodes.count > MAX_NODES)
        fail(rewrite->fault, from->graph->top.place,
             "these settings make more than 16 million nodes; lower a `repeat`");
}

struct plan *plan_rewritten(const struct plan *from, struct fault *fault, void (*fill)(struct rewrite *, void *),
                            void *context)
{
    struct filling filling = {{from, plan_like(from), .fault = fault}, fill, context};
    bool done = attempt(fault, fill_plan, &filling);
    arena_free(&filling.rewrite.scratch);
    if (!done) {
        plan_release(filling.rewrite.to);
        fail_again(fault);
    }
    return filling.rewrite.to;
}

void rewrite_take_operands(struct rewrite *rewrite, int index)
{
    const struct plan_node *node = &rewrite->from->nodes.at[index];
    rewrite->operands.count = 0;
    for (int i = 0; i < node->operand_count; i++) {
        int operand = plan_operands(rewrite->from, node)[i];
        PUSH(&rewrite->scratch, rewrite->operands, operand < 0 ? -1 : rewrite->tensors[operand]);
    }
}

void rewrite_each(struct rewrite *rewrite, void (*visit)(struct rewrite *, int node, void *), void *context)
{
    const struct plan *from = rewrite->from;
    int *starts = NEW(&rewrite->scratch, int, from->nodes.count + 1);
    for (int i = 0; i < from->nodes.count; i++) {
        rewrite_take_operands(rewrite, i);
        visit(rewrite, i, context);
        starts[i + 1] = rewrite->to->nodes.count;
    }
    EACH (struct region, region, rewrite->to->regions) {
        region->first = starts[region->first];
        region->end = starts[region->end];
        region->condition = region->condition < 0 ? -1 : rewrite->tensors[region->condition];
        /* What was put before a body's first node, for the whole loop, is not in the body. */
        while (region->first < region->end &&
               rewrite->to->nodes.at[region->first].region < region - rewrite->to->regions.at)
            region->first++;
    }
    for (int i = 0; i < from->derived_names.count; i++)
        if (from->derived_names.at[i].tensor >= 0)
            rewrite->to->derived_names.at[i].tensor = rewrite->tensors[from->derived_names.at[i].tensor];
}

int rewrite_keep(struct rewrite *rewrite, int node, const struct op *op, int spare_outputs)
{
    const struct plan_node *old = &rewrite->from->nodes.at[node];
    struct plan_node kept = *old;
    kept.op = op;
    kept.output_count += spare_outputs;
    int index = plan_add_node(rewrite->to, kept, rewrite->operands.at, rewrite->operands.count);
    for (int i = 0; i < old->output_count; i++) {
        int id = rewrite->tensors[old->first_output + i] = rewrite->to->nodes.at[index].first_output + i;
        rewrite->to->tensors.at[id] = rewrite->from->tensors.at[old->first_output + i];
        rewrite->to->tensors.at[id].producer = index;
    }
    return index;
}

int rewrite_add(struct rewrite *rewrite, int node, const struct op *op, const char *suffix, const int *operands,
                int count)
{
    struct plan_node made = plan_node_beside(&rewrite->from->nodes.at[node], op, suffix);
    int index = plan_add_node(rewrite->to, made, operands, count);
    return rewrite->to->nodes.at[index].first_output;
}

const enum origin *plan_origins(const struct plan *plan, struct arena *arena)
{
    enum origin *origins = NEW(arena, enum origin, plan->tensors.count);
    for (int id = 0; id < plan->tensors.count; id++) {
        const struct plan_tensor *tensor = &plan->tensors.at[id];
        if (plan_is_param(plan, id))
            origins[id] = FROM_PARAMS;
        else if (tensor->producer < 0 && !(tensor->declaration && tensor->declaration->role == ROLE_CONSTANT))
            origins[id] = FROM_DATA;
    }
    EACH (const struct plan_node, node, plan->nodes) {
        enum origin origin = node->op->flags & OP_NEVER_FOLDED ? FROM_DATA : FROM_SHAPES;
        for (int i = 0; i < node->operand_count; i++)
            if (plan_operands(plan, node)[i] >= 0 && !op_has_operand(node->op->metadata_operands, i))
                origin = MAX(origin, origins[plan_operands(plan, node)[i]]);
        for (int i = 0; i < node->output_count; i++)
            origins[node->first_output + i] = origin;
    }
    return origins;
}

int weight_operand(const struct plan *plan, const enum origin *origins, int index)
{
    const struct plan_node *node = &plan->nodes.at[index];
    int second = MAX(node->op->roles.weights, 1);
    bool is_product = node->op->family == FAMILY_MATMUL || node->op->family == FAMILY_CONV;
    if (!is_product || second >= node->operand_count || node->op->forward)
        return -1;
    int a = plan_operands(plan, node)[0], b = plan_operands(plan, node)[second];
    if (a < 0 || b < 0 || MAX(origins[a], origins[b]) != FROM_DATA || MIN(origins[a], origins[b]) != FROM_PARAMS)
        return -1;
    return origins[b] == FROM_PARAMS ? second : 0;
}

int underlying_param(const struct plan *plan, int tensor)
{
    while (tensor >= 0 && !plan_is_param(plan, tensor)) {
        int producer = plan->tensors.at[tensor].producer;
        tensor = producer >= 0 && plan->nodes.at[producer].operand_count
                     ? plan_operands(plan, &plan->nodes.at[producer])[0]
                     : -1;
    }
    return tensor;
}
