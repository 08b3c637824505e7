/* Recomputation. A segment runs again, whole, when the backward pass reaches it, so only its inputs are kept. */
#include "train/train.h"

static int segment_of(const struct step *step, int node)
{
    return node >= 0 && node < step->forward_nodes ? step->plan->recomputed.at[node].segment : 0;
}

/* Whether it writes in place to anything but a buffer that its own segment makes, and would make anew. */
static bool writes_outside(const struct step *step, int index)
{
    const struct plan_node *node = &step->plan->nodes.at[index];
    const struct tensor *output = &step->result->tensors[node->first_output];
    if (step->result->nodes[index].work->updated == 0)
        return false;
    if (node->output_count != 1 || !output->updates || output->is_state)
        return true;
    int buffer = viewed_tensor(step->result, plan_operands(step->plan, node)[output->updates - 1]);
    return segment_of(step, step->plan->tensors.at[buffer].producer) != segment_of(step, index);
}

static bool can_run_again(const struct step *step, int index)
{
    const struct plan_node *node = &step->plan->nodes.at[index];
    const struct node_cost *cost = &step->result->nodes[index];
    bool has_effects = node->op->flags & OP_APPENDS || writes_outside(step, index);
    has_effects |= node->op->flags & OP_KEEPS_PLACE || (node->op->family == FAMILY_COLLECTIVE && !node->as_written);
    bool is_plain = !node->op->control && node->op != &op_body_input && !has_effects;
    /* A mask is free to make, but takes memory while it is kept. */
    const struct tensor *output = &step->result->tensors[node->first_output];
    bool is_mask = cost->status == STATUS_FOLDED && node->output_count && output->origin == FROM_SHAPES &&
                   output->elements > MAX_DERIVED_VALUES;
    return is_plain && (cost->status == STATUS_RUNS || cost->status == STATUS_VIEW || is_mask);
}

void find_segments(struct step *step)
{
    step->segments = NEW(&step->pass->scratch, struct segment, step->plan->segment_count + 1);
    for (int i = 0; i < step->forward_nodes; i++)
        if (segment_of(step, i) && !step->plan->recomputed.at[i].only_reads && can_run_again(step, i))
            PUSH(&step->pass->scratch, step->segments[segment_of(step, i)].nodes, i);
}

static int remade_within(const struct step *step, int segment, int tensor)
{
    bool inside = tensor >= 0 && segment_of(step, step->plan->tensors.at[tensor].producer) == segment;
    return inside && step->tracked[tensor].remade >= 0 ? step->tracked[tensor].remade : tensor;
}

static void run_again(struct step *step, int segment, int index)
{
    struct plan_node node = step->plan->nodes.at[index];
    int first = node.first_output;
    for (int i = 0; i < node.operand_count; i++)
        PUSH(&step->pass->scratch, step->operands, remade_within(step, segment, plan_operands(step->plan, &node)[i]));
    node.of = index;
    node.suffix = ".recompute";
    node.numbered = false;
    node.phase = PHASE_RECOMPUTE;
    for (int i = 0, remade = step_add(step, node); i < node.output_count; i++) {
        symbol name = step->plan->tensors.at[first + i].name;
        step->plan->tensors.at[remade + i].name = name > 0 ? NAMED_BY_PRODUCER : name;
        step->tracked[first + i].remade = remade + i;
    }
}

int kept_form(struct step *step, int node, int tensor)
{
    int id = segment_of(step, node);
    struct segment *segment = &step->segments[id];
    if (!id)
        return tensor;
    if (!segment->is_remade) {
        segment->is_remade = true;
        for (int i = 0; i < segment->nodes.count; i++)
            run_again(step, id, segment->nodes.at[i]);
    }
    return remade_within(step, id, tensor);
}

/* How many reads after the forward pass hold each of its storages, under the segments recomputed so far. */
struct ledger {
    const struct step *step;
    int *holds;
    double bytes; /* of the storages that have any */
};

/* The forward tensor that a remade one stands for, or the tensor itself. */
static int original_of(const struct step *step, int tensor)
{
    int producer = step->plan->tensors.at[tensor].producer;
    const struct plan_node *remade = producer < 0 ? NULL : &step->plan->nodes.at[producer];
    bool is_remade = remade && producer >= step->forward_nodes && remade->phase == PHASE_RECOMPUTE;
    return is_remade ? step->plan->nodes.at[remade->of].first_output + tensor - remade->first_output : tensor;
}

static void hold(struct ledger *ledger, int tensor, int change)
{
    const struct result *result = ledger->step->result;
    int storage = result->tensors[tensor].storage;
    if (storage >= ledger->step->forward_tensors || result->plan->tensors.at[storage].producer < 0 ||
        result->leaves[storage])
        return;
    bool was_held = ledger->holds[storage];
    ledger->holds[storage] += change;
    if (!result->tensors[storage].persistent)
        ledger->bytes += ((ledger->holds[storage] > 0) - was_held) * result->tensors[storage].bytes;
}

/* Enters or strikes a node's reads, as they are with recomputation or as they would be without. */
static void hold_reads(struct ledger *ledger, int index, bool recomputed, int change)
{
    const struct step *step = ledger->step;
    const struct plan_node *node = &step->plan->nodes.at[index];
    if (!step->result->nodes[index].ordered || (!recomputed && node->phase == PHASE_RECOMPUTE))
        return;
    for (int i = node->first_operand; i < node->first_operand + node->operand_count; i++)
        if (step->result->read[i] != NOT_READ)
            hold(ledger, recomputed ? step->plan->operands.at[i] : original_of(step, step->plan->operands.at[i]),
                 change);
}

static void cancel(struct step *step, int index)
{
    const struct plan_node *node = &step->plan->nodes.at[index];
    int *operands = step->plan->operands.at + node->first_operand;
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = operands[i] < 0 ? -1 : original_of(step, operands[i]);
    if (node->phase == PHASE_RECOMPUTE)
        skip_node(step->result, index);
}

/* A segment whose inputs are larger than what its gradients would keep is not recomputed after all. So recomputation
 * never raises the saved bytes. Segments go in forward order, since each may free the next one's input. */
void cancel_useless_recomputation(struct step *step)
{
    struct arena *scratch = &step->pass->scratch;
    if (!step->plan->segment_count)
        return;
    struct ledger ledger = {step, .holds = NEW(scratch, int, step->forward_tensors)};
    int_array *made = NEW(scratch, int_array, step->plan->segment_count + 1); /* the nodes made for each segment */
    for (int i = step->forward_nodes; i < step->plan->nodes.count; i++) {
        PUSH(scratch, made[segment_of(step, step->plan->nodes.at[i].of)], i);
        hold_reads(&ledger, i, false, 1);
    }
    for (const int_array *nodes = made + 1; nodes <= made + step->plan->segment_count; nodes++) {
        double before = ledger.bytes;
        EACH (const int, node, *nodes) {
            hold_reads(&ledger, *node, false, -1);
            hold_reads(&ledger, *node, true, 1);
        }
        if (ledger.bytes < before)
            continue;
        EACH (const int, node, *nodes) {
            hold_reads(&ledger, *node, true, -1);
            hold_reads(&ledger, *node, false, 1);
            cancel(step, *node);
        }
    }
}
