/* What pricing sees of a node or a group: its figures, weighted, with the geometry of the node that leads it. */
#include "cost/passes.h"

#include <math.h>

/* A convolution with no more channels than this cannot fill a tile's depth. */
enum { STEM_CHANNELS = 4 };

/* Attention splits the keys among cores once they outnumber the queries this many times. */
enum { KEYS_PER_DECODED_QUERY = 16 };

/* Keys and values this wide are latents, which all the heads share. */
enum { LATENT_WIDTH = 512 };

/* A group is priced at each merge, so a sum of thousands of operands is judged by its first. */
enum { MOST_BROADCAST_OPERANDS = 4 };

/* The node that is being described. For a product's gradient, that is the forward product. */
struct subject {
    const struct result *result;
    const struct plan_node *node;
    const struct op *op;
    const struct tensor *x, *y; /* its first operand and its result */
    int operand_count;
    struct demand *demand;
};

static const struct tensor *operand_of(const struct subject *subject, int i)
{
    int tensor = i < subject->operand_count ? plan_operands(subject->result->plan, subject->node)[i] : -1;
    return tensor < 0 ? NULL : &subject->result->tensors[tensor];
}

static double bytes_of(const struct subject *subject, int i)
{
    return operand_of(subject, i) ? MAX(subject->result->read[subject->node->first_operand + i], 0) : 0;
}

/* A gradient that a file wrote stands for its forward product too, and does not read each factor. */
static double factor_bytes(const struct subject *subject, int i)
{
    bool unread = subject->op->forward && operand_of(subject, i) && !bytes_of(subject, i);
    return unread ? operand_of(subject, i)->bytes : bytes_of(subject, i);
}

static double size_of(const struct tensor *tensor, int axis)
{
    int at = axis < 0 ? tensor->rank + axis : axis;
    return at >= 0 && at < tensor->rank ? (double)tensor->dims[at] : 1;
}

double node_attribute(const struct result *result, const struct plan_node *node, const char *name, double otherwise)
{
    const struct attr *attr = node_attr(node->source, name);
    if (!attr || !attr->numbers.count)
        return otherwise;
    const struct frame *frame = &result->frames[node->scope];
    return attr->type == ATTR_REAL ? frame_real(frame, &attr->numbers, 0)
                                   : (double)frame_cell(frame, &attr->numbers, attr->numbers.count - 1);
}

static double attribute(const struct subject *subject, const char *name, double otherwise)
{
    return node_attribute(subject->result, subject->node, name, otherwise);
}

static unsigned when(bool holds, unsigned trait)
{
    return holds ? trait : 0;
}

/* Whether groups of its values each have a scale. One for the tensor, or for each channel, is not counted in bytes. */
static bool has_scales(const struct result *result, const struct tensor *weights)
{
    const struct tensor *whole = &result->tensors[weights->storage];
    return whole->origin == FROM_PARAMS && whole->bytes > tensor_bytes(result, (double)whole->elements, whole->stored);
}

static void describe_factors(const struct subject *subject)
{
    struct demand *demand = subject->demand;
    int index = MAX(subject->op->roles.weights, 1);
    const struct tensor *weights = operand_of(subject, index);
    double values = demand->gemm.batch * demand->gemm.n * demand->gemm.k;
    demand->factors.input_bytes = factor_bytes(subject, 0);
    demand->factors.weight_bytes = factor_bytes(subject, index);
    demand->factors.result_bytes = subject->y->bytes;
    demand->biased = !demand->gradient && subject->op->roles.bias && operand_of(subject, subject->op->roles.bias);
    /* Scales add to a quantised value's bits, but never half as many again. */
    bool narrow = demand->factors.weight_bytes * 8 < 0.75 * values * dtype_bits(demand->dtype);
    demand->factors.packed =
        weights && weights->origin == FROM_PARAMS && (narrow || dtype_has_blocks(weights->stored)) ? values : 0;
    demand->traits |= when(demand->factors.packed > 0, TRAIT(PACKED));
    demand->traits |= when(weights && has_scales(subject->result, weights), TRAIT(SCALED));
}

/* The expected largest of `count` standard normal draws: Blom's position, in Tukey's approximation of the quantile. */
static double largest_of_draws(double count)
{
    double position = (count - 0.375) / (count + 0.25);
    return 4.91 * (pow(position, 0.14) - pow(1 - position, 0.14));
}

/* A layer ends when the device with the most experts in use does. Each expert is in use or not by chance. */
static void wait_for_busiest(const struct subject *subject)
{
    struct demand *demand = subject->demand;
    double own = size_of(operand_of(subject, subject->op->roles.weights), 0), used = demand->gemm.batch;
    double devices = attribute(subject, "among", own) / own;
    if (!used || !own || devices <= 1 || !(demand->traits & TRAIT(INFERENCE)))
        return;
    double growth = MIN(used + largest_of_draws(devices) * sqrt(MAX(used * (1 - used / own), 0)), own) / used;
    demand->gemm.batch *= growth;
    demand->mac_cost *= growth;
    demand->flops *= growth;
    demand->factors.packed *= growth;
    demand->traffic_bytes += demand->factors.weight_bytes * (growth - 1);
    demand->factors.weight_bytes *= growth;
}

static void describe_matmul(const struct subject *subject)
{
    struct demand *demand = subject->demand;
    struct gemm gemm = demand->gemm;
    describe_factors(subject);
    /* A single row or column needs no matrix unit. */
    bool padded = demand->traits & TRAIT(COMPILED) && compiler_pads(gemm);
    /* A first factor that lies by columns has runs of m in memory, not of k. */
    struct gemm as_stored = gemm;
    as_stored.k = subject->node->source->access == ACCESS_TRANSPOSED ? gemm.m : gemm.k;
    if (!padded && MIN(gemm.m, gemm.n) > 1)
        demand->traits |= alignment_traits(demand->dtype, as_stored);
    /* Experts are a batch of matrices, with an operand before them that chooses. */
    if (subject->op->choice_operands && subject->op->roles.weights > 1) {
        demand->traits |= TRAIT(EXPERTS);
        wait_for_busiest(subject);
    }
}

/* Libraries have kernels for a few narrow widths of group, on images. Any other is a tiled product for each group. */
static unsigned group_trait(const struct demand *demand, double channels)
{
    bool is_listed = channels == 4 || channels == 8 || channels == 16 || channels == 32;
    bool has_kernel = is_listed && demand->gemm.n == channels && !(demand->traits & TRAIT(VOLUME));
    return has_kernel ? TRAIT(GROUPED) : TRAIT(PER_GROUP);
}

static void describe_conv(const struct subject *subject)
{
    struct demand *demand = subject->demand;
    struct factors *factors = &demand->factors;
    struct gemm gemm = demand->gemm;
    bool channels_last = attribute(subject, "channels_last", subject->op->flags & OP_CHANNELS_LAST) != 0;
    double all_channels = size_of(subject->x, channels_last ? -1 : 1), channels = all_channels / MAX(gemm.batch, 1);
    describe_factors(subject);
    if (!subject->x->elements || !subject->y->elements)
        return;
    factors->taps = MAX(round(gemm.k / channels), 1);
    factors->width = size_of(subject->y, channels_last ? -2 : -1);
    /* A transposed convolution has strides too, but its rows are already the input's positions. */
    double thinning = (double)subject->x->elements / all_channels / gemm.m;
    factors->stride = MAX(MIN(pow(attribute(subject, "strides", 1), subject->x->rank - 2), thinning), 1);
    factors->unread = factors->input_bytes * MAX(1 - factors->taps / factors->stride, 0);
    bool strided = factors->stride > 1, plain = !(demand->traits & TRAIT(DEPTHWISE));
    demand->traits |= when(strided, TRAIT(STRIDED));
    demand->traits |= when(subject->x->rank > 4, TRAIT(VOLUME));
    if (gemm.batch > 1)
        demand->traits |= when(plain, group_trait(demand, channels));
    else if (channels <= STEM_CHANNELS)
        demand->traits |= TRAIT(STEM);
    else if (factors->taps == 1 && !strided)
        demand->traits |= when(!alignment_traits(demand->dtype, demand->gemm), TRAIT(POINTWISE));
}

unsigned decode_trait(double queries, double keys)
{
    return when(queries == 1 || queries * KEYS_PER_DECODED_QUERY <= keys, TRAIT(DECODE));
}

static void describe_attention(const struct subject *subject)
{
    struct demand *demand = subject->demand;
    double queries = size_of(subject->x, subject->x->rank == 4 ? 2 : 1);
    demand->traits |= when(attribute(subject, "dropout", 0) > 0, TRAIT(DROPS));
    demand->appended = operand_of(subject, 1) && operand_of(subject, 1)->is_state;
    demand->traits |= decode_trait(queries, demand->gemm.k);
    /* Kernels for latents have so many heads for each key that they multiply an 8-bit cache as it is stored. */
    bool decodes_latents = demand->traits & TRAIT(DECODE) && demand->gemm.n >= LATENT_WIDTH && demand->appended;
    if (decodes_latents && operand_of(subject, 1)->stored == F8 && matrix_rate(&subject->result->config.device, F8))
        demand->dtype = F8;
}

/* PyTorch loads whole vectors only if no operand is broadcast or widened; else it indexes each element. */
static void describe_elementwise(const struct subject *subject)
{
    const struct tensor *y = subject->y;
    bool indexed = false;
    for (int i = 0; i < MIN(subject->operand_count, MOST_BROADCAST_OPERANDS); i++) {
        const struct tensor *x = operand_of(subject, i);
        if (x && bytes_of(subject, i) && x->elements > 1)
            indexed |=
                x->elements < y->elements || (dtype_is_float(x->dtype) && dtype_bits(x->dtype) < dtype_bits(y->dtype));
    }
    subject->demand->traits |= when(indexed, TRAIT(INDEXED));
}

static void describe_reduction(const struct subject *subject)
{
    const struct tensor *x = subject->x, *y = subject->y;
    bool keeps_last = size_of(x, -1) > 1 && size_of(x, -1) == size_of(y, -1);
    bool drops_first = size_of(x, 0) > 1 && size_of(x, 0) != size_of(y, 0);
    subject->demand->traits |= when(!is_aligned(subject->demand->dtype, subject->demand->gemm.k), TRAIT(UNALIGNED));
    subject->demand->traits |= when(y->elements < x->elements && (keeps_last || drops_first), TRAIT(COLUMNS));
}

/* The only operators with running statistics are batch norms. */
static void describe_batch_norm(const struct subject *subject)
{
    subject->demand->channels = size_of(subject->x, 1);
    subject->demand->traits |=
        when(attribute(subject, "training_mode", subject->op->family == FAMILY_REDUCTION) > 0, TRAIT(BATCH_STATISTICS));
}

static void describe_layout(const struct subject *subject)
{
    if (subject->operand_count == 1 && subject->x->rank > 1 && subject->op->flags & OP_TRANSPOSES)
        subject->demand->traits |= when(attribute(subject, "perm", 0) != subject->x->rank - 1, TRAIT(TRANSPOSING));
}

static void (*const describers[FAMILY_COUNT])(const struct subject *) = {
    [FAMILY_MATMUL] = describe_matmul,       [FAMILY_CONV] = describe_conv,
    [FAMILY_ATTENTION] = describe_attention, [FAMILY_ELEMENTWISE] = describe_elementwise,
    [FAMILY_REDUCTION] = describe_reduction, [FAMILY_LAYOUT] = describe_layout,
};

/* A reader that knows the strides says how a node goes through its operands. */
static const unsigned access_traits[ACCESS_COUNT] = {
    [ACCESS_STRIDED] = TRAIT(INDEXED), [ACCESS_TRANSPOSED] = TRAIT(TRANSPOSING)};

static void turn_to_forward(struct subject *subject, int index)
{
    const struct result *result = subject->result;
    struct demand *demand = subject->demand;
    if (demand->family != FAMILY_MATMUL && demand->family != FAMILY_CONV) {
        demand->traits |= when(demand->family == FAMILY_REDUCTION && result->nodes[index].work->gradient & WRT_WEIGHTS,
                               TRAIT(WEIGHT_GRADIENT));
        return;
    }
    if (subject->node->of >= 0) {
        subject->node = &result->plan->nodes.at[subject->node->of];
        subject->op = subject->node->op;
        subject->operand_count = subject->node->operand_count;
        subject->y = &result->tensors[subject->node->first_output];
    } else {
        subject->y = operand_of(subject, subject->operand_count - 1);
        subject->operand_count--;
    }
    demand->gradient = result->nodes[index].work->gradient;
    demand->elements = (double)subject->y->elements;
}

static bool is_compiled(const struct result *result)
{
    return heuristic_compiles(&result->config.heuristic) && graph_has_dataflow(result_graph(result));
}

/* Gives a demand its traits and its factors, from the tensors of the node that leads it. */
static void add_geometry(const struct result *result, int index, struct demand *demand)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    struct subject subject = {result, node, node->op, .operand_count = node->operand_count, .demand = demand};
    demand->traits |= when(is_compiled(result), TRAIT(COMPILED));
    demand->traits |= when(node->op->forward, TRAIT(GRADIENT));
    demand->traits |= when(result->config.mode != MODE_TRAIN, TRAIT(INFERENCE));
    demand->traits |= when(demand->hosts > 1, TRAIT(REMOTE));
    if (!describers[demand->family] || !node->output_count || !(subject.x = operand_of(&subject, 0)))
        return;
    subject.y = &result->tensors[node->first_output];
    if (node->op->forward)
        turn_to_forward(&subject, index);
    demand->traits |= when(demand->family != FAMILY_MATMUL, access_traits[node->source->access]);
    describers[demand->family](&subject);
    if ((node->op->forward ? node->op->forward : node->op)->statistics)
        describe_batch_norm(&subject);
}

/* Of what is updated in place, a kernel visits only the part that it writes. */
static double elements_written(const struct result *result, int index)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    const struct tensor *out = node->output_count ? &result->tensors[node->first_output] : NULL;
    if (!out)
        return 0;
    bool in_place = (out->updates || node->op->flags & OP_APPENDS) && out->bytes > 0;
    return (double)out->elements * (in_place ? written_bytes(result, index, 0) / out->bytes : 1);
}

bool follows_work(const struct result *result, int index)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    int input = node->operand_count ? plan_operands(result->plan, node)[0] : -1;
    return input >= 0 && result_source(result, input) >= 0;
}

struct demand demand_of(const struct result *result, int lead, const struct amounts *amounts)
{
    const struct plan_node *node = &result->plan->nodes.at[lead];
    const struct work *work = result->nodes[lead].work;
    bool plain = is_stated(&result->nodes[lead], STATED_FLOPS);
    double mac_cost = amounts->macs * node_device(result, lead)->weights[MAC];
    struct demand demand = {
        .op = node->op,
        .family = node->op->family,
        .dtype = work->dtype,
        .traits = work->depthwise ? TRAIT(DEPTHWISE) : 0,
        .plain = plain,
        .ranks = work->ranks,
        .gemm = work->gemm,
        .masked = skipped_share(work),
        .elements = elements_written(result, lead),
        .flops = amounts->flops,
        .mac_cost = plain ? 0 : mac_cost,
        .vector_cost = plain ? amounts->flops : MAX(amounts->weighted_cost - mac_cost, 0),
        .traffic_bytes = amounts->traffic_bytes,
        .cached_bytes = MIN(amounts->cached_bytes, amounts->traffic_bytes),
        .array_ms = amounts->array_ms,
        .io_bytes = amounts->io_bytes,
        .communication_bytes = amounts->communication_bytes,
    };
    if (result->nodes[lead].mapping && !is_stated(&result->nodes[lead], STATED_TRAFFIC))
        demand.reread_bytes = result->nodes[lead].mapping->chain.reread_bytes;
    if (demand.ranks > 1) {
        struct crossing crossing = network_crossing(result, lead, demand.communication_bytes);
        demand.network_bytes = crossing.bytes;
        demand.hosts = crossing.hosts;
        demand.skew_ms = follows_work(result, lead) ? result->config.device.skew_us / 1e3 : 0;
    }
    if (node_device(result, lead)->kernels.count)
        add_geometry(result, lead, &demand);
    return demand;
}

struct demand node_demand(const struct result *result, int index)
{
    struct amounts amounts = amounts_of(result->nodes[index].run);
    return demand_of(result, index, &amounts);
}

struct demand described_demand(const struct result *result, int index)
{
    struct demand demand = node_demand(result, index);
    if (!result->config.device.kernels.count)
        add_geometry(result, index, &demand);
    return demand;
}

double host_ms(const struct result *result, int node)
{
    const struct node_cost *cost = &result->nodes[node];
    bool training = result->config.mode == MODE_TRAIN && result->plan->nodes.at[node].phase != PHASE_UPDATE;
    /* A compiler launches what it could generate as one plain call, even where a library's kernel sets its time. */
    bool is_generated = is_compiled(result) && result->plan->nodes.at[node].op->family <= FAMILY_GATHER;
    int kernel = cost->status == STATUS_RUNS && !is_generated ? cost->kernel : -1;
    double call_ms = device_host_ms(node_device(result, node), kernel, cost->status == STATUS_VIEW, training);
    return call_ms ? call_ms + routing_host_ms(result, node) : 0;
}
