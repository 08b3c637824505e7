/* The gradient of a free transpose is a strided view, and a reshape cannot merge the axes of that without a copy. */
#include "train/train.h"

/* A chain of gradients is followed only this far back. */
enum { FARTHEST = 16 };

static bool moves_axes(const struct step *step, const struct plan_node *node)
{
    const struct tensor *in = &step->result->tensors[plan_operands(step->plan, node)[0]],
                        *out = &step->result->tensors[node->first_output];
    return equal(node->op->name, "transpose") && !same_dims(in, out->dims, out->rank);
}

/* Attention writes its gradients with its operands' strides, and elementwise kernels keep the strides that they read,
 * so a transpose of those only undoes the forward one. */
static bool lies_transposed(const struct step *step, int gradient)
{
    const struct plan *plan = step->plan;
    bool transposed = false;
    for (int i = 0, index; i < FARTHEST && (index = plan->tensors.at[gradient].producer) >= 0; i++) {
        const struct plan_node *node = &plan->nodes.at[index];
        int aliased = step->result->nodes[index].aliased,
            first = node->op->forward ? plan->nodes.at[node->of].operand_count : 0;
        if (node->op->family == FAMILY_ATTENTION)
            return false;
        if (aliased < 0 && (node->op->family != FAMILY_ELEMENTWISE || plan_operands(plan, node)[first] < 0))
            break;
        transposed ^= aliased >= 0 && moves_axes(step, &plan->nodes.at[node->of]);
        gradient = plan_operands(plan, node)[aliased < 0 ? first : aliased];
    }
    return transposed;
}

/* Only an exported program says which of its layout calls are free because of PyTorch's strides. */
int straightened_gradient(struct step *step, int index)
{
    const struct plan_node *node = &step->plan->nodes.at[index];
    const struct tensor *tensors = step->result->tensors;
    int gradient = step->tracked[node->first_output].gradient;
    bool splits_axes = equal(node->op->name, "reshape") &&
                       tensors[plan_operands(step->plan, node)[0]].rank < tensors[node->first_output].rank;
    if (!step->plan->graph->imported || !splits_axes || !lies_transposed(step, gradient))
        return gradient;
    PUSH(&step->pass->scratch, step->operands, gradient);
    return step_add(step, made_for(step, index, &op_straighten, ".grad_copy", -1));
}
