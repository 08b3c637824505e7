/* How each product runs on a device that has an array or a buffer. */
#include "cost/passes.h"

#include <math.h>

/* Leaves a product plain if its rows are not the positions of windows, as a transposed convolution's are not. */
static void find_windows(const struct result *result, int index, struct product *product)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    const int *operands = plan_operands(result->plan, node);
    int weights = node->op->roles.weights;
    if (!weights || weights >= node->operand_count || operands[weights] < 0)
        return;
    const struct tensor *x = &result->tensors[operands[0]], *w = &result->tensors[operands[weights]],
                        *y = &result->tensors[node->first_output];
    int count = x->rank - 2;
    if (count > MOST_WINDOW_AXES || w->rank != x->rank || y->rank != x->rank)
        return;
    int first = 2 - (node_attribute(result, node, "channels_last", node->op->flags & OP_CHANNELS_LAST) != 0);
    const int64_t *sides = w->dims + (node->op->flags & OP_TURNED_WEIGHTS ? 1 : 2);
    double stride = node_attribute(result, node, "strides", 1), dilation = node_attribute(result, node, "dilations", 1);
    double taps = 1, rows = (double)y->dims[0], inputs = (double)x->dims[0];
    for (int i = 0; i < count; i++) {
        product->axes[i] = (struct window_axis){(double)x->dims[first + i], (double)y->dims[first + i],
                                                (double)(sides[i] - 1) * dilation + 1, stride};
        taps *= (double)sides[i];
        rows *= product->axes[i].outputs;
        inputs *= product->axes[i].inputs;
    }
    if (rows == product->gemm.m && product->gemm.batch * product->gemm.k * inputs == taps * (double)x->elements) {
        product->taps = taps;
        product->axis_count = count;
    }
}

/* dx = dy w'. A convolution's goes over dy's positions, and each yields as many of x's as the strides step over. */
static struct product input_gradient(const struct product *forward)
{
    struct product product = *forward;
    product.name = "input gradient";
    product.input_bytes = forward->result_bytes;
    product.result_bytes = forward->input_bytes;
    product.gemm.n = forward->gemm.k / forward->taps;
    for (struct window_axis *axis = product.axes; axis < product.axes + product.axis_count; axis++) {
        double step = MIN(axis->stride, axis->span), span = ceil(axis->span / step);
        product.gemm.n *= step;
        product.taps *= span / axis->span;
        *axis = (struct window_axis){axis->outputs, axis->outputs, span, 1};
    }
    product.taps = ceil(product.taps);
    product.gemm.k = forward->gemm.n * product.taps;
    return product;
}

/* dw = x' dy, in which dy takes the place of the weights. */
static struct product weight_gradient(const struct product *forward)
{
    struct gemm gemm = forward->gemm;
    return (struct product){"weight gradient",
                            PRODUCT_PLAIN,
                            {gemm.batch, gemm.k, gemm.n, gemm.m},
                            forward->input_bytes,
                            forward->result_bytes,
                            forward->weight_bytes,
                            .taps = 1};
}

/* Keys and values may be narrower than the queries, or be read only in part. A gradient holds each with its own. */
static struct product attention_of(const struct demand *demand, bool is_gradient)
{
    struct gemm gemm = demand->gemm;
    double size = dtype_bits(demand->dtype) / 8.0, queries = gemm.batch * gemm.m * gemm.n * size;
    double copies = 1 + is_gradient, keys = 2 * gemm.batch * gemm.k * gemm.n * size;
    return (struct product){.kind = is_gradient ? PRODUCT_ATTENTION_GRADIENT : PRODUCT_ATTENTION,
                            gemm,
                            copies * queries,
                            MIN(copies * keys, MAX(demand->traffic_bytes - 2 * copies * queries, 0)),
                            queries,
                            .taps = 1};
}

int node_products(const struct result *result, int index, struct product products[MOST_PRODUCTS])
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    const struct node_cost *cost = &result->nodes[index];
    struct gemm gemm = cost->work->gemm;
    if (!cost->work->counts[MAC] || is_stated(cost, STATED_FLOPS) || !(gemm.batch * gemm.m * gemm.n * gemm.k > 0))
        return 0;
    struct demand demand = described_demand(result, index);
    if (demand.family == FAMILY_ATTENTION) {
        demand.traffic_bytes = cost->run->alone_bytes ? cost->run->alone_bytes : demand.traffic_bytes;
        products[0] = attention_of(&demand, node->op->forward);
        return 1;
    }
    struct product forward = {
        .gemm = gemm, demand.factors.input_bytes, demand.factors.weight_bytes, demand.factors.result_bytes, .taps = 1};
    if (demand.family == FAMILY_CONV && (!demand.gradient || node->of >= 0))
        find_windows(result, demand.gradient ? node->of : index, &forward);
    int count = 0;
    if (!demand.gradient)
        products[count++] = forward;
    if (demand.gradient & WRT_INPUT)
        products[count++] = input_gradient(&forward);
    if (demand.gradient & WRT_WEIGHTS)
        products[count++] = weight_gradient(&forward);
    return count;
}

static void tile_product(struct pass *pass, int index, const struct product *product, struct product_map *mapping)
{
    const struct result *result = pass->result;
    const struct device *device = &result->config.device;
    struct tiles tiles = choose_tiles(product, device);
    if (tiles.bytes > device->buffer_bytes)
        fail(pass->fault, NOWHERE,
             "a buffer of %s is too small for one tile of '%s', which needs %s; raise buffer_bytes%s",
             format_unit(device->buffer_bytes, UNIT_BYTES).text, plan_node_name(result->plan, &pass->scratch, index),
             format_unit(ceil(tiles.bytes), UNIT_BYTES).text, device->array_rows ? ", or use a smaller array" : "");
    struct one_pass room = one_pass_room(product, device);
    double reread_bytes = mapping->chain.reread_bytes + tiles.reread_bytes;
    /* A gradient's factors are not its node's first operands, so holding those spares it nothing. */
    if (result->plan->nodes.at[index].op->forward) {
        room.bytes = MAX(room.bytes, mapping->room.bytes);
        room.beside[0] = room.beside[1] = room.bytes;
    }
    mapping->room = room;
    if (!mapping->chain.rows)
        mapping->chain = chain_of(product, index);
    mapping->chain.reread_bytes = reread_bytes;
}

/* Work that its products do not describe, such as an einsum's smaller steps, fills the array as they do. */
static void map_node(struct pass *pass, int index)
{
    struct result *result = pass->result;
    const struct device *device = &result->config.device;
    struct node_cost *cost = &result->nodes[index];
    struct product products[MOST_PRODUCTS];
    int count = node_products(result, index, products);
    if (!count)
        return;
    struct product_map *mapping = NEW(&result->arena, struct product_map, 1);
    bool is_tiled = device->buffer_bytes && !is_stated(cost, STATED_TRAFFIC);
    struct folds sum = {0};
    for (int i = 0; i < count; i++) {
        if (is_tiled)
            tile_product(pass, index, &products[i], mapping);
        if (runs_on_array(device, cost->work->dtype))
            add_folds(&sum, array_folds(&products[i], device), 1);
    }
    if (sum.macs) {
        mapping->array_padding = sum.cycles * device->array_rows * device->array_cols / sum.macs;
        mapping->fed_bytes = sum.fed_bytes * cost->work->counts[MAC] / sum.macs;
    }
    cost->mapping = mapping;
}

void map_products(struct pass *pass)
{
    const struct result *result = pass->result;
    if (!result->config.device.array_rows && !result->config.device.buffer_bytes)
        return;
    for (int i = 0; i < result->plan->nodes.count; i++) {
        struct node_cost *cost = &result->nodes[i];
        if (cost->status != STATUS_RUNS || !cost->run->macs || cost->on_cpu)
            continue;
        map_node(pass, i);
        cost->run->array_ms = array_ms(&result->config.device, cost);
    }
}

double array_ms(const struct device *device, const struct node_cost *cost)
{
    if (!runs_on_array(device, cost->work->dtype) || is_stated(cost, STATED_FLOPS))
        return 0;
    double padding = cost->mapping ? cost->mapping->array_padding : 1;
    return cost->run->macs * device->weights[MAC] * padding / product_rate(device, cost->work->dtype) / 1e6;
}

double vector_ms(const struct result *result, int index)
{
    const struct device *device = &result->config.device;
    const struct node_cost *cost = &result->nodes[index];
    double on_array = cost->run->array_ms ? cost->run->macs * device->weights[MAC] : 0;
    double rest = is_stated(cost, STATED_FLOPS) ? cost->run->flops : MAX(cost->run->weighted_cost - on_array, 0);
    return cost->status == STATUS_RUNS ? rest / device->throughput_gflops / 1e6 : 0;
}

struct overflow tally_overflow(const struct result *result, const struct tally *tally)
{
    const struct device *device = &result->config.device;
    struct overflow own = {.bytes = tally->chain.reread_bytes};
    if (!tally->others.count || !tally->chain.rows)
        return own;
    double saved_bytes = MAX(tally->alone_bytes - tally->sum.traffic_bytes, 0);
    struct overflow chained = chain_overflow(&tally->chain, device, saved_bytes);
    if (!tally_is_attention(tally))
        return chained;
    struct demand demand = demand_of(result, tally->lead, &tally->sum);
    struct product attention = attention_of(&demand, false);
    struct tiles tiles = choose_tiles(&attention, device);
    if (tiles.bytes > device->buffer_bytes || tiles.reread_bytes > chained.bytes)
        return chained;
    return (struct overflow){tiles.reread_bytes, MAX(tiles.reread_bytes - own.bytes, 0),
                             MIN(one_pass_room(&attention, device).bytes, chained.one_pass_bytes), tiles.weight_reads};
}
