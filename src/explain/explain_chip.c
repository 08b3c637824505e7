/* A node on an accelerator: its folds on the array, its tiles in the buffer, and its energy. */
#include "explain/explanation.h"

#include <math.h>

#define JOULES(value) (format_unit(value, UNIT_JOULES).text)

static const char *title_of(const struct explanation *explanation, const struct product *product)
{
    struct gemm gemm = product->gemm;
    const char *batch = gemm.batch == 1 ? "" : arena_printf(explanation->arena, "%s x ", NUMBER(gemm.batch));
    if (product->kind != PRODUCT_PLAIN)
        return arena_printf(explanation->arena, "%s%s queries by %s keys", batch, NUMBER(gemm.m), NUMBER(gemm.k));
    return arena_printf(explanation->arena, "%s%s%sm=%s n=%s k=%s", product->name ? product->name : "",
                        product->name ? ", " : "", batch, NUMBER(gemm.m), NUMBER(gemm.n), NUMBER(gemm.k));
}

void say_array(struct explanation *explanation)
{
    const struct result *result = explanation->result;
    const struct device *device = &result->config.device;
    const struct node_cost *cost = explanation->cost;
    struct product products[MOST_PRODUCTS];
    if (!cost->run->array_ms)
        return;
    double cells = device->array_rows * device->array_cols;
    say(explanation, "Array of %.0f x %.0f at %s, %s-stationary", device->array_rows, device->array_cols,
        format_scaled(1e9 * product_rate(device, cost->work->dtype) / (2 * cells), "Hz").text,
        field_choice(device, field_find(device_fields, "dataflow")));
    for (int i = 0, count = node_products(result, explanation->index, products); i < count; i++) {
        struct folds folds = array_folds(&products[i], device);
        say(explanation, "  %s: %s fold%s in %s cycles, using %s of the cells", title_of(explanation, &products[i]),
            NUMBER(folds.count), folds.count == 1 ? "" : "s", NUMBER(folds.cycles),
            format_unit(folds.macs / (folds.cycles * cells), UNIT_SHARE).text);
    }
    say(explanation, "  the array is busy for %s, and the vector unit for %s", TIME(cost->run->array_ms),
        TIME(vector_ms(result, explanation->index)));
}

static const char *times(const struct explanation *explanation, double reads)
{
    return reads == 1 ? "once" : arena_printf(explanation->arena, "%s times", NUMBER(round(100 * reads) / 100));
}

static void say_tiles(struct explanation *explanation, const struct product *product)
{
    static const char *const stays[STAY_COUNT] = {
        [STAY_OUTPUTS] = "its sums stay",
        [STAY_WEIGHTS] = "its weights stay",
        [STAY_INPUTS] = "its input stays",
        [STAY_INPUTS_AND_COLUMN] = "its input and a column of weights stay",
        [STAY_FACTORS] = "its input and all the weights stay",
    };
    struct tiles tiles = choose_tiles(product, &explanation->result->config.device);
    say(explanation, "  %s", title_of(explanation, product));
    if (product->name)
        say(explanation, "    the gradient of the node's output takes the place of the %s",
            after_prefix(product->name, "input") ? "input" : "weights");
    if (product->kind != PRODUCT_PLAIN) {
        say(explanation, "    a tile of %s queries takes %s; %s stay", NUMBER(tiles.rows), BYTES(ceil(tiles.bytes)),
            tiles.stay == STAY_WEIGHTS ? "the keys and values" : "its sums");
        say(explanation, "    reads the queries once, and the keys and values (%s) %s", BYTES(product->weight_bytes),
            times(explanation, tiles.weight_reads));
        return;
    }
    say(explanation, "    a tile of %s x %s takes %s; %s", NUMBER(tiles.rows), NUMBER(tiles.columns),
        BYTES(ceil(tiles.bytes)), stays[tiles.stay]);
    say(explanation, "    reads the input (%s) %s, and the weights (%s) %s", BYTES(product->input_bytes),
        times(explanation, tiles.input_reads), BYTES(product->weight_bytes), times(explanation, tiles.weight_reads));
}

/* False unless its launch passes tiles from one product to the next. */
static bool say_group(struct explanation *explanation)
{
    struct overflow overflow = launch_overflow(explanation->result, launch_of(explanation->result, explanation->index));
    if (!overflow.one_pass_bytes)
        return false;
    const char *needs = arena_printf(explanation->arena, "one pass needs %s", BYTES(ceil(overflow.one_pass_bytes)));
    if (!overflow.tile_count)
        say(explanation, "  its group spills %s: the products run in turn, through memory; %s",
            BYTES(overflow.spilled_bytes), needs);
    else if (overflow.bytes)
        say(explanation, "  its group runs in %s tiles of rows, which read %s of weights again; %s",
            NUMBER(overflow.tile_count), BYTES(overflow.bytes), needs);
    else
        say(explanation, "  its group passes tiles of rows from product to product; %s", needs);
    return overflow.tile_count > 0;
}

void say_buffer(struct explanation *explanation)
{
    const struct result *result = explanation->result;
    const struct node_cost *cost = explanation->cost;
    struct product products[MOST_PRODUCTS];
    if (!result->config.device.buffer_bytes)
        return;
    say(explanation, "Buffer of %s", BYTES(result->config.device.buffer_bytes));
    bool is_tiled_alone = !say_group(explanation) && !is_stated(cost, STATED_TRAFFIC);
    for (int i = 0, count = is_tiled_alone ? node_products(result, explanation->index, products) : 0; i < count; i++)
        say_tiles(explanation, &products[i]);
    double kept = MIN(cost->run->cached_bytes, cost->run->traffic_bytes);
    say(explanation, "  dram = traffic - kept on chip + re-reads = %s - %s + %s = %s", BYTES(cost->run->traffic_bytes),
        BYTES(kept), BYTES(round(cost->run->dram_bytes - cost->run->traffic_bytes + kept)),
        BYTES(cost->run->dram_bytes));
}

void say_energy(struct explanation *explanation)
{
    const struct result *result = explanation->result;
    const struct device *device = &result->config.device;
    const struct figures *run = explanation->cost->run;
    if (!has_energy(device))
        return;
    struct energy_use use = energy_use_of(device, explanation->cost);
    say(explanation, "Energy: %s", JOULES(run->energy_j));
    say(explanation, "  arithmetic = %s x %g pJ + %s x %g pJ = %s", format_scaled(use.macs, "MAC").text, use.mac_pj,
        format_unit(use.other_cost, UNIT_COUNT).text, device->op_pj, JOULES(use.joules[ENERGY_ARITHMETIC]));
    if (use.buffer_bytes)
        say(explanation, "  %s = %s x %g pJ = %s", device->buffer_bytes ? "buffer" : "cache", BYTES(use.buffer_bytes),
            device->buffer_pj, JOULES(use.joules[ENERGY_BUFFER]));
    say(explanation, "  memory = %s x %g pJ = %s", BYTES(run->dram_bytes), device->memory_pj,
        JOULES(use.joules[ENERGY_MEMORY]));
    if (result->energy_share < 1)
        say(explanation, "  the limit of %g W leaves %s of those", device->limit_watts,
            format_unit(result->energy_share, UNIT_SHARE).text);
    say(explanation, "  idle = %s x %g W = %s", TIME(run->latency_ms), device->idle_watts,
        JOULES(device->idle_watts * run->latency_ms / 1e3));
}
