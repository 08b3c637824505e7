/* Plans put end to end. */
#include "job/join.h"

struct plan *joined_plan_new(const struct graph *graph)
{
    struct plan *plan = arena_owner_new(sizeof *plan);
    plan->references = 1;
    plan->graph = graph;
    plan->joined = true;
    PUSH(&plan->arena, plan->scopes, (struct scope){.block = &graph->top, .parent = -1});
    PUSH(&plan->arena, plan->regions, (struct region){.condition = -1});
    return plan;
}

static int region_in(int region, struct offsets at)
{
    return region ? region + at.region : 0;
}

static void add_scopes(struct plan *plan, const struct plan *part, const char *label, struct offsets at)
{
    EACH (const struct scope, scope, part->scopes) {
        PUSH(&plan->arena, plan->scopes, *scope);
        plan->scopes.at[plan->scopes.count - 1].parent = scope->node ? scope->parent + at.scope : 0;
    }
    plan->scopes.at[at.scope].label = arena_strdup(&plan->arena, label);
    for (const struct region *region = part->regions.at + 1; region < part->regions.at + part->regions.count; region++)
        PUSH(&plan->arena, plan->regions,
             (struct region){region_in(region->parent, at), region->first + at.node, region->end + at.node,
                             shifted(region->condition, at.tensor), region->wanted});
}

static void add_nodes(struct plan *plan, const struct plan *part, enum phase phase, struct offsets at)
{
    RESERVE(&plan->arena, plan->nodes, at.node + part->nodes.count);
    EACH (const struct plan_node, original, part->nodes) {
        struct plan_node node = *original;
        node.scope += at.scope;
        node.region = region_in(node.region, at);
        node.body += node.op->flags & OP_CONTROL ? at.region : 0;
        node.first_operand += at.operand;
        node.first_output += at.tensor;
        node.of = shifted(node.of, at.node);
        node.phase = (uint8_t)phase;
        /* One that no file wrote, such as a pipeline's bubble, is named by its suffix alone. */
        if (!node.source->name && node.suffix && node.of < 0)
            node.suffix = arena_printf(&plan->arena, "%s/%s", plan->scopes.at[at.scope].label, node.suffix);
        PUSH(&plan->arena, plan->nodes, node);
    }
    RESERVE(&plan->arena, plan->operands, at.operand + part->operands.count);
    EACH (const int, operand, part->operands)
        PUSH(&plan->arena, plan->operands, shifted(*operand, at.tensor));
}

static void add_tensors(struct plan *plan, const struct plan *part, struct offsets at)
{
    RESERVE(&plan->arena, plan->tensors, at.tensor + part->tensors.count);
    EACH (const struct plan_tensor, original, part->tensors) {
        struct plan_tensor tensor = *original;
        tensor.name -= tensor.name < NAMED_BY_PRODUCER ? at.derived_name : 0;
        tensor.scope += at.scope;
        tensor.producer = shifted(tensor.producer, at.node);
        plan_add_tensor(plan, tensor);
    }
    EACH (const struct derived_name, name, part->derived_names)
        plan_derived_name(plan, shifted(name->tensor, at.tensor), name->suffix);
}

struct offsets joined_plan_add(struct plan *plan, const struct plan *part, const char *label, enum phase phase)
{
    struct offsets at = {plan->scopes.count,  plan->regions.count - 1, plan->nodes.count,
                         plan->tensors.count, plan->operands.count,    plan->derived_names.count};
    add_scopes(plan, part, label, at);
    add_nodes(plan, part, phase, at);
    add_tensors(plan, part, at);
    return at;
}
