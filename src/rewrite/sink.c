/* Before params are shared out: a node that only casts, dequantises or transposes params moves down to its first
 * reader. Exporters often put all such nodes first, which would give every param to the first stage. */
#include "rewrite/rewrites.h"

/* By node. Those that move to one place are chained in their old order. */
struct sinking {
    int *places;       /* the node that it goes before; its own index if it stays */
    int *first, *next; /* plus one; 0 ends a chain */
};

static bool can_move(const struct plan *plan, const enum origin *origins, int index)
{
    const struct plan_node *node = &plan->nodes.at[index];
    return !node->region && !node->op->control && node->output_count && origins[node->first_output] == FROM_PARAMS;
}

/* Nothing goes inside a loop or a branch, so what one reads goes before it. */
static int place_before(const struct plan *plan, int index)
{
    while (index && plan->nodes.at[index - 1].region)
        index--;
    return index;
}

static void find_places(const struct plan *plan, struct arena *scratch, struct sinking *sinking)
{
    const enum origin *origins = plan_origins(plan, scratch);
    int *needed = NEW(scratch, int, plan->nodes.count); /* the first place at which it is read, plus one */
    for (int i = plan->nodes.count - 1, own = i + 1; i >= 0; i--) {
        const struct plan_node *node = &plan->nodes.at[i];
        own = own > i ? place_before(plan, i) : own;
        bool moves = can_move(plan, origins, i) && needed[i];
        sinking->places[i] = moves ? needed[i] - 1 : i;
        if (moves) {
            sinking->next[i] = sinking->first[sinking->places[i]];
            sinking->first[sinking->places[i]] = i + 1;
        }
        for (int j = 0, place = moves ? sinking->places[i] : own; j < node->operand_count; j++) {
            int tensor = plan_operands(plan, node)[j], maker = tensor < 0 ? -1 : plan->tensors.at[tensor].producer;
            if (maker >= 0 && (!needed[maker] || place + 1 < needed[maker]))
                needed[maker] = place + 1;
        }
    }
}

static void keep(struct rewrite *rewrite, int index)
{
    rewrite_take_operands(rewrite, index);
    rewrite_keep(rewrite, index, rewrite->from->nodes.at[index].op, 0);
}

static void visit(struct rewrite *rewrite, int index, void *context)
{
    const struct sinking *sinking = context;
    for (int moved = sinking->first[index]; moved; moved = sinking->next[moved - 1])
        keep(rewrite, moved - 1);
    if (sinking->places[index] == index)
        keep(rewrite, index);
}

void sink_param_nodes(struct rewrite *rewrite, void *unused)
{
    int count = rewrite->from->nodes.count;
    struct sinking sinking = {NEW(&rewrite->scratch, int, count), NEW(&rewrite->scratch, int, count),
                              NEW(&rewrite->scratch, int, count)};
    (void)unused;
    find_places(rewrite->from, &rewrite->scratch, &sinking);
    rewrite_each(rewrite, visit, &sinking);
}
