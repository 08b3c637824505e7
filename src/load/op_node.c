/* A node held against its operator's row, on its way to the builder. */
#include "load/load.h"

#include "base/bounds.h"
#include "base/text.h"

static int count_made_params(struct loader *loader, const struct node *node)
{
    const struct op *op = node->op;
    int count = 0;
    if (!op->makes)
        return 0;
    if (!family_is_product(op->family)) {
        while (node->operand_count == 1 && op->makes[count])
            count++;
        return count;
    }
    const struct attr *bias = node_attr(node, "bias");
    bool biased = bias && bias->numbers.cells[0], makes = node_attr(node, "features");
    if (bias && bias->numbers.exprs)
        fail(loader->fault, node->place, "bias must be true or false");
    if (makes && node->operand_count != op->min_in)
        fail(loader->fault, node->place,
             "with `features`, %s makes its own weights; remove that key, or the weights from `in`", op->name);
    if (!makes && (biased || node_attr(node, "param_dtype")))
        fail(loader->fault, node->place, "`%s` goes with `features`; with weights in `in`, %s",
             biased ? "bias" : "param_dtype", biased ? "name the bias there too" : "give them a dtype");
    return makes + biased;
}

static int implied_outputs(struct loader *loader, const struct node *node)
{
    if (node->op->max_out != ANY)
        return MAX(node->op->min_out, 1);
    const struct attr *sizes = node_attr(node, "split"), *parts = node_attr(node, "num_outputs");
    if (sizes && sizes->numbers.count)
        return sizes->numbers.count;
    if (parts && !parts->numbers.exprs && parts->numbers.cells[0] > 0 && parts->numbers.cells[0] <= MAX_CONSTANT_VALUES)
        return (int)parts->numbers.cells[0];
    if (equal(node->op->name, "split"))
        fail(loader->fault, node->place, "split needs `out`, with a name for each part");
    return 1;
}

void add_op_node(struct loader *loader, struct block *block, struct node node)
{
    const struct op *op = node.op;
    int count = node.operand_count, made = count_made_params(loader, &node);
    if (count < op->min_in || count > op->max_in) {
        const char *bound = op->min_in == op->max_in ? "" : count < op->min_in ? "at least " : "at most ";
        fail(loader->fault, node.place, "%s takes %s%d operands, but has %d; list them in `in`", op->name, bound,
             count < op->min_in ? op->min_in : op->max_in, count);
    }
    if (!node.outputs)
        node.output_count = implied_outputs(loader, &node);
    if (node.output_count < 1 || node.output_count > MAX(op->max_out, 1))
        fail(loader->fault, node.place, "%s has %s%d outputs, but `out` names %d", op->name,
             op->max_out > 1 ? "at most " : "", MAX(op->max_out, 1), node.output_count);
    if (made) {
        int *operands = NEW(&loader->graph->arena, int, count + made);
        node.operands = memcpy(operands, node.operands, (size_t)count * sizeof *operands);
        node.operand_count += made;
        node.made = op->makes;
        node.made_count = (uint8_t)made;
    }
    node.kind = op->name;
    graph_add_node(loader->graph, loader->fault, block, node);
}
