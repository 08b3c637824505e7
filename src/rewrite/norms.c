/* fused_norms=false: an RMSNorm as transformers writes it, which keeps its input in f32 and its result before the
 * scale. */
#include "rewrite/rewrites.h"

static void visit(struct rewrite *rewrite, int index, void *context)
{
    const struct op_registry *ops = context;
    const struct plan_node *node = &rewrite->from->nodes.at[index];
    bool is_plain = node->op->flags & OP_NORMS_IN_STEPS && node->operand_count == 2 && node->output_count == 1;
    if (!is_plain || node->source->stated || rewrite->operands.at[1] < 0) {
        rewrite_keep(rewrite, index, node->op, 0);
        return;
    }
    int x = rewrite->operands.at[0], wide = rewrite_add(rewrite, index, op_find(ops, "widen"), ".widen", &x, 1);
    int normal = rewrite_add(rewrite, index, op_find(ops, "rms_normalise"), ".normalise", &wide, 1);
    rewrite->operands.at[0] = rewrite_add(rewrite, index, op_find(ops, "cast_like"), ".narrow", (int[]){normal, x}, 2);
    rewrite_keep(rewrite, index, op_find(ops, "norm_scale"), 0);
}

void unfuse_norms(struct rewrite *rewrite, void *rewriting)
{
    rewrite_each(rewrite, visit, (void *)((struct rewriting *)rewriting)->ops);
}
