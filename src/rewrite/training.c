/* The forward pass as training runs it: operators in their training forms, with room for what their gradients need
 * besides operands and outputs, and with the params that are not trained marked. */
#include "rewrite/rewrites.h"

#include "ops/gradient.h"
#include "settings/glob_advice.h"

static void keep_with_side_output(struct rewrite *rewrite, int index, const struct op *op)
{
    struct plan *plan = rewrite->to;
    int kept = rewrite_keep(rewrite, index, op, writes_side_output(op));
    if ((plan->nodes.at[kept].has_side_output = writes_side_output(op)))
        plan->tensors.at[plan->tensors.count - 1].name = plan_derived_name(plan, -1, ".saved");
}

/* The loss's second output, if it has one, is the log-softmax. */
static void split_cross_entropy(struct rewrite *rewrite, int index, const struct op_registry *ops)
{
    const struct plan_node *node = &rewrite->from->nodes.at[index];
    int scores =
        rewrite_add(rewrite, index, op_find(ops, "class_log_softmax"), ".log_softmax", rewrite->operands.at, 1);
    rewrite->operands.at[0] = scores;
    rewrite_keep(rewrite, index, op_find(ops, "negative_log_likelihood_loss"), 1 - node->output_count);
    if (node->output_count > 1)
        rewrite->tensors[node->first_output + 1] = scores;
}

static bool is_in_place(const struct node *node)
{
    const struct attr *attr = node_attr(node, "in_place");
    return attr && attr->numbers.count && attr->numbers.cells[0];
}

/* A dropout of a model that was exported in eval mode. */
static bool is_switched_off(const struct plan *plan, const struct plan_node *node)
{
    return graph_is_from_framework(plan->graph) && node->op->family == FAMILY_VIEW &&
           node_attr(node->source, "training_mode") && !node_may_set(node->source, "training_mode");
}

/* They are not switched on, since attention's dropout leaves no mark in such an export. */
static void warn_of_eval_mode(struct plan *plan)
{
    int count = 0;
    EACH (const struct plan_node, node, plan->nodes)
        count += is_switched_off(plan, node);
    if (count)
        PUSH(&plan->arena, plan->warnings,
             arena_printf(&plan->arena,
                          "the model was exported in eval mode, so the step lacks the time and masks of %d dropout%s; "
                          "call model.train() before the export",
                          count, count == 1 ? "" : "s"));
}

struct preparation {
    const struct rewriting *rewriting;
    struct autocasts autocasts;
};

static void visit(struct rewrite *rewrite, int index, void *context)
{
    const struct preparation *preparation = context;
    const struct rewriting *rewriting = preparation->rewriting;
    const struct plan_node *node = &rewrite->from->nodes.at[index];
    /* DeepEP delivers rows in their experts' order. */
    if (rewriting->inputs.merges_dispatch && node->op->flags & OP_REGROUPS) {
        rewrite->tensors[node->first_output] = rewrite->operands.at[0];
        return;
    }
    offer_autocast(rewrite, index, &preparation->autocasts);
    if (overwrites_what_it_keeps(node->op) && !gradient_of(node->op)->output_serves && is_in_place(node->source))
        rewrite->operands.at[0] =
            rewrite_add(rewrite, index, op_find(rewriting->ops, "keep_input"), ".keep_input", rewrite->operands.at, 1);
    if (node->op->flags & OP_SPLITS_TO_TRAIN && !node->source->stated)
        split_cross_entropy(rewrite, index, rewriting->ops);
    else
        keep_with_side_output(rewrite, index,
                              node->op->in_training && !is_switched_off(rewrite->from, node)
                                  ? op_find(rewriting->ops, node->op->in_training)
                                  : node->op);
}

/* A param that is read, but by nothing that gives it a gradient, is a statistic, a scale or a table of indices. */
static void freeze_params(struct rewrite *rewrite, const struct rewriting *given)
{
    struct plan *plan = rewrite->to;
    enum { UNREAD, READ, LEARNS } *uses = arena_alloc(&rewrite->scratch, (size_t)plan->tensors.count, sizeof *uses);
    EACH (const struct plan_node, node, plan->nodes) {
        for (int i = 0; i < node->operand_count; i++) {
            int tensor = plan_operands(plan, node)[i];
            if (tensor >= 0 && plan_is_param(plan, tensor) && uses[tensor] != LEARNS)
                uses[tensor] = node->op->control || gradient_flow(node->op, i) != FLOW_NONE ? LEARNS : READ;
        }
    }
    for (int id = 0; id < plan->tensors.count; id++) {
        struct plan_tensor *tensor = &plan->tensors.at[id];
        if (!plan_is_param(plan, id))
            continue;
        bool is_whole = given->train.count && globs_match(&given->train, plan_tensor_name(plan, &rewrite->scratch, id));
        tensor->frozen = uses[id] == READ || (tensor->declaration && tensor->declaration->frozen) ||
                         (given->inputs.lora_rank && !plan_is_adapter(plan, id) && !is_whole);
        if (given->freeze.count)
            tensor->frozen |= globs_match(&given->freeze, plan_tensor_name(plan, &rewrite->scratch, id));
    }
    require_matched_in(rewrite->fault, plan, OF_DECLARED_TENSORS, &given->freeze, "param");
    require_matched_in(rewrite->fault, plan, OF_DECLARED_TENSORS, &given->train, "param");
}

void prepare_training(struct rewrite *rewrite, void *rewriting)
{
    const struct rewriting *given = rewriting;
    if (graph_is_trace(rewrite->from->graph))
        fail(rewrite->fault, rewrite->from->graph->top.place,
             "a trace has no dataflow to take gradients of; record a training step, or open the model's archive");
    rewrite_each(rewrite, visit, &(struct preparation){rewriting, autocasts_new(rewrite, &given->inputs)});
    warn_of_eval_mode(rewrite->to);
    freeze_params(rewrite, given);
    choose_segments(rewrite->to, rewrite->fault, &rewrite->scratch, &given->recompute);
}
