/* What happens to a param's gradient once it is whole: it is stored or accumulated, and then the optimiser uses it. */
#include "train/train.h"

#include "ops/gradient.h"
#include "rewrite/rewrites.h"

#include <math.h>

static const char *param_name(const struct step *step, int param)
{
    return plan_tensor_name(step->plan, &step->pass->scratch, param);
}

/* No gradient passes such a node, so adapters before it would not learn. */
static bool quantises_data(const struct step *step, int index)
{
    const struct op *op = step->plan->nodes.at[index].op;
    return step->result->nodes[index].status == STATUS_RUNS && gradient_of(op)->flow == FLOW_UNKNOWN &&
           op->flags & (OP_QUANTISES_INPUT | OP_INTEGER_SUMS | OP_RESCALES);
}

/* What would let quantised params be trained. param_dtype widens only those that are computed as floats. */
static const char *quantised_advice(const struct step *step)
{
    for (int i = 0; i < step->forward_nodes; i++)
        if (quantises_data(step, i))
            return "no gradient passes a node that quantises activations, so " UNQUANTISED_ADVICE;
    for (int id = 0; id < step->forward_tensors; id++) {
        const struct tensor *param = &step->result->tensors[id];
        if (plan_is_param(step->plan, id) && param->rank > 1 && param->dtype != BOOL && !dtype_is_float(param->dtype) &&
            dtype_bits(param->dtype) <= 8)
            return UNQUANTISED_ADVICE ", or add adapters with lora_rank";
    }
    return "widen them with param_dtype, or add adapters with lora_rank";
}

void fail_unreached(const struct step *step)
{
    bool is_quantised = false;
    for (int i = 0; i < step->forward_nodes; i++)
        is_quantised |= quantises_data(step, i);
    fail(step->pass->fault, step->plan->graph->top.place,
         "no floating-point output depends on a trained param, so there is nothing to train; %s",
         is_quantised ? quantised_advice(step) : "name the scores or the loss in `outputs`");
}

_Noreturn static void fail_untrained(const struct step *step, bool has_quantised)
{
    const struct training *training = step->training;
    struct place place = training->freeze.count ? training->freeze.at[0].place : step->plan->graph->top.place;
    bool any = false;
    for (int id = 0; id < step->forward_tensors; id++)
        any |= plan_is_param(step->plan, id);
    if (has_quantised && !training->freeze.count)
        fail(step->pass->fault, place, "there is nothing to train: the params are quantised; %s",
             quantised_advice(step));
    fail(step->pass->fault, place, "there is nothing to train: %s",
         !any                     ? "the graph has no params; declare what is learned under `params`"
         : training->freeze.count ? "freeze leaves no param; freeze fewer, or add adapters with lora_rank"
                                  : "each param is frozen or whole numbers; add adapters with lora_rank");
}

void require_trained_params(const struct step *step)
{
    const struct training *training = step->training;
    struct fault *fault = step->pass->fault;
    bool any = false;
    double quantised = 0;
    int wider = -1; /* a param that is wider than master_dtype */
    enum dtype dtype = step->result->dtype;
    if (dtype_is_float(dtype) && dtype_bits(dtype) <= 8) {
        const struct setting *setting = settings_find(&step->result->config.settings, "dtype");
        fail_as(fault, FAULT_SETTING, setting ? setting->place : step->plan->graph->top.place,
                "dtype=%s is too narrow to hold a param's small steps; train with dtype=bf16 and product_dtype=%s",
                dtype_name(dtype), dtype_name(dtype));
    }
    step->result->summary.trainable_params = 0;
    for (int id = 0; id < step->forward_tensors; id++) {
        const struct tensor *param = &step->result->tensors[id];
        if (!plan_is_param(step->plan, id))
            continue;
        if (param->rank > 1 && param->stored != BOOL && dtype_bits(param->stored) <= 8)
            quantised += param->bytes * tensor_copies(step->result, id);
        if (!param->trained && training->train.count && !step->plan->tensors.at[id].frozen &&
            !plan_is_adapter(step->plan, id))
            fail(fault, training->train.at[0].place,
                 "train takes '%s', which is stored in %s and so cannot be trained; add dtype.%s=bf16",
                 param_name(step, id), dtype_name(param->stored), param_name(step, id));
        if (!param->trained)
            continue;
        any = true;
        if (param->on_host)
            fail(fault, NOWHERE, "'%s' is kept on the host, where it cannot be trained; freeze it",
                 param_name(step, id));
        if (wider < 0 && training->master_dtype && dtype_bits(training->master_dtype) < dtype_bits(param->stored))
            wider = id;
    }
    if (wider >= 0 && settings_find(&step->result->config.settings, "master_dtype"))
        result_warn(step->result, WARNING_SETTING,
                    "master_dtype=%s is narrower than '%s', so that param's moments stay %s",
                    dtype_name(training->master_dtype), param_name(step, wider),
                    dtype_name(step->result->tensors[wider].stored));
    if (!any)
        fail_untrained(step, quantised > 0);
    if (quantised && !training->lora_rank.value && !training->freeze.count)
        result_warn(step->result, WARNING_SETTING, "%s of quantised params are not trained; %s",
                    format_unit(quantised, UNIT_BYTES).text, quantised_advice(step));
}

/* Some files make their weights from constants, or take them as inputs. */
static void warn_of_fixed_weights(const struct step *step)
{
    const enum origin *origins = NULL;
    int count = 0, first = -1;
    for (int i = 0; i < step->forward_nodes; i++) {
        const struct plan_node *node = &step->plan->nodes.at[i];
        int role = node->op->roles.weights;
        if (!role || role >= node->operand_count || step->result->nodes[i].status != STATUS_RUNS)
            continue;
        int id = plan_operands(step->plan, node)[role];
        if (id < 0 || !family_is_product(node->op->family))
            continue;
        const struct declaration *declared = step->plan->tensors.at[id].declaration;
        bool is_input = declared && declared->role == ROLE_INPUT && node->op->family == FAMILY_CONV;
        if (!is_input && step->result->tensors[id].origin != FROM_SHAPES)
            continue;
        /* Rotary angles are a param times positions, which are no weights. */
        origins = origins ? origins : plan_origins(step->plan, &step->pass->scratch);
        if (origins[plan_operands(step->plan, node)[0]] != FROM_DATA)
            continue;
        first = count ? first : id;
        count += (int)node_copies(step->result, i);
    }
    if (count)
        result_warn(step->result, WARNING_NODE,
                    "the weights of %d product%s, such as '%s', are not params, so they are not trained; to train "
                    "them, the file must hold them as params or initializers",
                    count, count == 1 ? "" : "s", param_name(step, first));
}

void drop_unreached_params(struct step *step)
{
    struct tensor *tensors = step->result->tensors;
    double count = 0;
    int largest = -1;
    for (int id = 0; id < step->forward_tensors; id++) {
        if (!plan_is_param(step->plan, id) || !tensors[id].trained || step->tracked[id].gradient >= 0)
            continue;
        tensors[id].trained = false;
        count += (double)tensors[id].elements * tensor_copies(step->result, id);
        largest = largest < 0 || tensors[id].elements > tensors[largest].elements ? id : largest;
    }
    if (count)
        result_warn(step->result, WARNING_NODE,
                    "no gradient reaches %s of the params, such as '%s', so trainable_params leaves them out",
                    format_unit(count, UNIT_COUNT).text, param_name(step, largest));
    warn_of_fixed_weights(step);
}

/* A gradient that is only a view of a seed, or of another param's, is copied, as each param owns its own. */
static bool can_be_kept_as_it_is(const struct step *step, int gradient, enum dtype dtype)
{
    int storage = viewed_tensor(step->result, gradient);
    const struct tensor *tensor = &step->result->tensors[storage];
    bool is_free = step->plan->tensors.at[storage].producer >= 0 && tensor->holds != MEMORY_GRADIENTS;
    return !tensor->known ||
           (is_free && tensor->stored == dtype && tensor->elements == step->result->tensors[gradient].elements);
}

void finish_gradient(struct step *step, int param, int node, int operand)
{
    struct tracked *tracked = &step->tracked[param];
    enum dtype dtype = step->training->grad_dtype ? step->training->grad_dtype : step->result->tensors[param].stored;
    struct plan_node made = made_for(step, node, &op_store_gradient, ".grad_store", operand);
    int kept = tracked->gradient, nodes = step->plan->nodes.count;
    tracked->first_reader = -1;
    if (kept < 0)
        return;
    made.region = 0;
    made.argument.dtype = dtype;
    bool is_reduced = param_replicas(step->pass, param) > 1,
         is_sharded = param_shards(step->pass, param) > 1 && step->result->config.cluster.zero.value >= 2;
    if (step->training->microbatches.value > 1 && !is_sharded) {
        kept = step_buffer(step, param, ".grad", dtype);
        step->result->tensors[kept].persistent = true;
        if (tracked->is_sparse)
            keep_rows(step, kept, param, rows_in(step, tracked->gradient) * result_microbatches(step->result));
        made.op = &op_accumulate;
        tracked->gradient = step_add_pair(step, made, kept, tracked->gradient);
    } else if (!can_be_kept_as_it_is(step, kept, dtype)) {
        PUSH(&step->pass->scratch, step->operands, kept);
        kept = tracked->gradient = step_add(step, made);
    } else if (is_sharded) {
        /* No resident buffer holds whole gradients, and a reduce-scatter needs them end to end. */
        made.op = &op_straighten;
        made.suffix = ".grad_pack";
        PUSH(&step->pass->scratch, step->operands, kept);
        kept = tracked->gradient = step_add(step, made);
    }
    /* It happens once, even if the param's first reader is in a loop. */
    if (step->plan->nodes.count > nodes)
        step->result->nodes[nodes].runs = 1;
    struct tensor *storage = &step->result->tensors[viewed_tensor(step->result, kept)];
    storage->holds = MEMORY_GRADIENTS;
    storage->persistent |= is_reduced && !is_sharded;
    PUSH(&step->pass->scratch, step->finished, (struct finished){param, node, operand});
    if (tracked->is_sparse && is_reduced)
        keep_rows(step, kept, param, rows_in(step, kept) * param_replicas(step->pass, param));
    reduce_gradient(step);
}

/* A part has no memory of its own. */
static int part_of(struct step *step, int tensor, int64_t elements, const char *suffix)
{
    if (tensor < 0 || step->result->tensors[tensor].elements <= elements)
        return tensor;
    int id = step_buffer(step, tensor, suffix, step->result->tensors[tensor].stored);
    const struct tensor *whole = &step->result->tensors[tensor];
    struct tensor *part = &step->result->tensors[id];
    part->dims = COPY(&step->result->arena, int64_t, &elements, 1);
    part->rank = 1;
    part->elements = elements;
    part->bytes = ceil(whole->bytes / (double)whole->elements * (double)elements);
    part->borrowed = true;
    part->storage = tensor;
    return id;
}

int shard_of(struct step *step, int tensor, int param)
{
    int shards = param_shards(step->pass, param);
    return part_of(step, tensor, ceil_div(step->result->tensors[param].elements, shards), ".shard");
}

static bool has_master_copy(const struct step *step, int param)
{
    enum dtype master = step->training->master_dtype;
    return master && dtype_bits(step->result->tensors[param].stored) < dtype_bits(master);
}

/* A master copy that is the only shard takes the place of the param's own. */
static double replaced_bytes(const struct step *step, int param)
{
    const struct tensor *shard = &step->result->tensors[param];
    bool is_sharded = step->result->config.cluster.zero.value == 3 && shard->borrowed;
    return step->training->master_shards && is_sharded && !step->training->optimizer_offload ? shard->bytes : 0;
}

/* One buffer for a param's moments and its master copy; -1 if it has neither. */
static int add_state(struct step *step, int param, enum optimizer_kind kind)
{
    static const struct {
        int moments;
        enum dtype dtype; /* DTYPE_DEFAULT for the master's, or else the param's */
    } optimizers[] = {[STEP_ADAMW] = {2, DTYPE_DEFAULT},
                      [STEP_ADAMW8] = {2, U8},
                      [STEP_MOMENTUM] = {1, DTYPE_DEFAULT},
                      [STEP_SGD] = {0, DTYPE_DEFAULT},
                      [STEP_MUON] = {1, DTYPE_DEFAULT}};
    const struct training *training = step->training;
    double elements = (double)step->result->tensors[param].elements;
    enum dtype wide = has_master_copy(step, param) ? training->master_dtype : step->result->tensors[param].stored;
    enum dtype dtype = optimizers[kind].dtype ? optimizers[kind].dtype : wide;
    double bytes = optimizers[kind].moments * tensor_bytes(step->result, elements, dtype);
    if (has_master_copy(step, param))
        bytes += tensor_bytes(step->result, elements, wide) - replaced_bytes(step, param);
    if (!bytes)
        return -1;
    int id = step_buffer(step, param, ".optimizer", wide);
    struct tensor *state = &step->result->tensors[id];
    state->bytes = bytes;
    state->persistent = true;
    state->on_host = training->optimizer_offload;
    state->holds = MEMORY_OPTIMIZER;
    return id;
}

static void update_param(struct step *step, const struct op *op, const struct finished *each)
{
    struct plan_node made = made_for(step, each->node, op, ".update", each->operand);
    enum optimizer_kind kind = step->training->optimizer;
    if (kind == STEP_MUON && !step->is_orthogonalised[each->param])
        kind = STEP_ADAMW;
    int direction = kind == STEP_MUON ? orthogonalise(step, each) : step->tracked[each->param].gradient;
    int param = shard_of(step, each->param, each->param), gradient = shard_of(step, direction, each->param);
    int operands[] = {param, gradient, add_state(step, param, kind)};
    for (int i = 0; i <= 2 && step->tracked[each->param].is_sparse; i += 2)
        operands[i] = part_of(step, operands[i], step->result->tensors[gradient].elements, ".rows");
    made.phase = PHASE_UPDATE;
    made.region = 0;
    made.argument.optimizer = (int)kind;
    made.output_count = 1 + (operands[2] >= 0);
    for (int i = 0; i <= made.output_count; i++)
        PUSH(&step->pass->scratch, step->operands, operands[i]);
    step_add(step, made);
    int index = step->plan->nodes.count - 1;
    step->result->nodes[index].runs = 1;
    step->result->nodes[index].once = true;
    step->result->nodes[index].on_cpu = step->training->optimizer_offload;
    /* With a master copy, the param is only written. */
    if (has_master_copy(step, param))
        step->result->read[step->plan->nodes.at[index].first_operand] = 0;
}

/* Each param has a node, so that its block shows its part. Those of a stage stand together, and are one launch. */
void add_update(struct step *step)
{
    const struct op *op = op_find(step->ops, "optimizer_step");
    EACH (const struct finished, each, step->finished)
        step->plan->tensors.at[step->tracked[each->param].gradient].is_output = true;
    if (step->training->optimizer == STEP_NONE)
        return;
    for (int stage = 0; stage < step->result->stages.count; stage++)
        EACH (const struct finished, each, step->finished)
            if (node_stage(step->result, each->node) == stage)
                update_param(step, op, each);
    gather_updated_params(step);
}
