/* Pieces: the parts of a plan at whose ends it may be cut, into stages or into gathers of params. */
#include "plan/rewrite.h"

/* A loop or a branch stays whole, so nothing starts inside one or at the node that ends it. */
static bool can_cut_before(const struct plan *plan, int node)
{
    return node && !plan->nodes.at[node - 1].region;
}

/* Such a node goes with the layer that follows it. */
static bool prepares_params(const struct plan *plan, const enum origin *origins, int index)
{
    const struct plan_node *node = &plan->nodes.at[index];
    return can_cut_before(plan, index) && !node->region && node->output_count &&
           origins[node->first_output] == FROM_PARAMS;
}

struct pieces plan_pieces(const struct plan *plan, struct arena *arena)
{
    const enum origin *origins = plan_origins(plan, arena);
    int *repeats = NEW(arena, int, plan->nodes.count), latest = 0, current = 0;
    bool has_repeats = plan_number_blocks(plan, path_is_repeat, NULL, repeats);
    struct pieces pieces = {0};
    PUSH(arena, pieces, (struct piece){0});
    for (int i = 0; i < plan->nodes.count; i++) {
        bool has_weights = weight_operand(plan, origins, i) >= 0;
        /* An exporter may leave stray nodes among a block's, so only a later block or a product ends one. */
        bool enters = repeats[i] > latest, leaves = current && !repeats[i] && has_weights;
        bool starts = has_repeats ? enters || leaves : has_weights && pieces.at[pieces.count - 1].is_layer;
        if (starts && can_cut_before(plan, i)) {
            struct piece *before = &pieces.at[pieces.count - 1];
            while (before->end > before->first + 1 && prepares_params(plan, origins, before->end - 1))
                before->end--;
            int first = before->end;
            PUSH(arena, pieces, (struct piece){.first = first});
        }
        if (starts)
            latest = MAX(latest, current = repeats[i]);
        pieces.at[pieces.count - 1].end = i + 1;
        pieces.at[pieces.count - 1].is_layer |= has_weights && (current || !has_repeats);
    }
    return pieces;
}

bool stands_aside(const struct use *use, bool trains)
{
    return use->off_pipeline || (!trains && use->when);
}

/* Only the uses around its outermost repeat count. */
static bool lies_aside(const struct plan *plan, int scope, bool trains)
{
    bool aside = false;
    for (const struct scope *at = &plan->scopes.at[scope]; at->node; at = &plan->scopes.at[at->parent])
        aside = !at->node->use->repeat && (aside || stands_aside(at->node->use, trains));
    return aside;
}

struct pieces plan_staged_pieces(const struct plan *plan, struct arena *arena, bool trains)
{
    struct pieces all = plan_pieces(plan, arena), staged = all;
    bool has_layer = false;
    staged.at = COPY(arena, struct piece, all.at, all.count);
    EACH (struct piece, piece, staged) {
        piece->is_layer = piece->is_layer && !lies_aside(plan, plan->nodes.at[piece->first].scope, trains);
        has_layer |= piece->is_layer;
    }
    return has_layer ? staged : all;
}

const bool *plan_expert_params(const struct plan *plan, struct arena *arena)
{
    bool *experts = NEW(arena, bool, plan->tensors.count);
    EACH (const struct plan_node, node, plan->nodes) {
        bool routes = node->op->choice_operands && node->op->roles.weights && !node->op->forward &&
                      node_attr(node->source, "experts");
        for (int i = node->op->roles.weights; routes && i < node->operand_count; i++) {
            int param = underlying_param(plan, plan_operands(plan, node)[i]);
            if (param >= 0)
                experts[param] = true;
        }
    }
    return experts;
}

const bool *plan_routers(const struct plan *plan, const enum origin *origins, struct arena *arena)
{
    bool *routes = NEW(arena, bool, plan->nodes.count), *decides = NEW(arena, bool, plan->tensors.count);
    for (int index = plan->nodes.count - 1; index >= 0; index--) {
        const struct plan_node *node = &plan->nodes.at[index];
        bool leads_to_choice = node->output_count && decides[node->first_output];
        routes[index] = leads_to_choice && family_is_product(node->op->family);
        leads_to_choice &= !routes[index];
        /* The scores are the first operand that is data; any other only shifts or masks them. */
        for (int i = 0; i < node->operand_count; i++) {
            int operand = plan_operands(plan, node)[i];
            if (operand < 0 || origins[operand] != FROM_DATA)
                continue;
            decides[operand] |= leads_to_choice || op_has_operand(node->op->choice_operands, i);
            leads_to_choice = false;
        }
    }
    return routes;
}
