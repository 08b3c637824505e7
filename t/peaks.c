/* No launch beats a device's peak rates, tried on seeded random layers, types, presets and heuristics. */
#include "harness.h"

#include <math.h>

enum { TRIALS = 400 };

/* A kernel need not read what lies between a convolution's windows, so these leave no gaps. */
static const char *random_layers(struct test *test)
{
    static const char *const graphs[] = {
        "inputs: {x: [rows, in]}\n"
        "nodes: [{op: rms_norm}, {op: linear, features: out, bias: true}, {op: gelu}, {op: linear, features: in}]\n",
        "inputs: {x: [rows, in], choices: {shape: [rows, 2], dtype: i64}}\n"
        "nodes: [{name: h, op: layer_norm}, {op: expert_linear, in: [h, choices], experts: 64, features: out}, {op: "
        "silu}]\n",
        "inputs: {x: ['ceil_div(rows, 64)', in, 8, 8]}\n"
        "nodes: [{op: conv, features: in, group: in, kernel_shape: 3, pads: 1}, {op: batch_norm},\n"
        "  {op: conv, features: out, kernel_shape: 2, strides: 2, bias: true}, {op: relu}, {op: conv, features: in, "
        "kernel_shape: 1}]\n",
        "inputs: {x: [1, 4, 'min(rows, 8192)', 64]}\nparams: {kv: [1, 2, in, 64]}\n"
        "nodes: [{name: q, op: linear, features: 64}, {op: attention, in: [q, kv, kv], is_causal: 1}, {op: linear, "
        "features: out}]\n",
    };
    const char *sizes = "1|8|100|128|1024|4096";
    const char *rows = random_choice(test, "1|2|50|4096|262144"), *in = random_choice(test, sizes),
               *out = random_choice(test, sizes);
    return write_text(test, "layers.yaml",
                      arena_printf(&test->arena, "dims: {rows: %s, in: %s, out: %s}\n%s", rows, in, out,
                                   graphs[random_below(test, LENGTH(graphs))]));
}

static const char *random_settings(struct test *test, const char *fuses_all)
{
    const char *preset = random_choice(test, "h100|a100|b200|t4|mi300x|tpu-v5e|gpu_optimized");
    const char *types =
        random_choice(test, "dtype=bf16|dtype=f32|dtype=f16 product_dtype=f8|dtype=f32 product_dtype=i8|"
                            "dtype=f32 product_dtype=tf32");
    const char *mode = random_choice(test, "infer|infer param_dtype=i4|train|train grad_dtype=f32");
    const char *fusion = random_below(test, 4) ? random_choice(test, "none|elementwise|compiler") : fuses_all;
    const char *chip = random_choice(test, "launch_us=0|launch_us=x1|array_rows=16 array_cols=64|buffer_bytes=4MB");
    return arena_printf(&test->arena, "preset=%s %s mode=%s fusion=%s %s", preset, types, mode, fusion, chip);
}

enum peak { BANDWIDTH, ARITHMETIC, PEAK_COUNT };

/* The largest share of each peak that any launch reaches. */
static void measure(const struct result *result, double shares[PEAK_COUNT])
{
    const struct device *device = &result->config.device;
    EACH (const struct launch, launch, result->launches) {
        double ms[PEAK_COUNT] = {0};
        for (int i = 0; i < launch->count; i++) {
            const struct node_cost *cost = &result->nodes[launch_members(result, launch)[i]];
            ms[BANDWIDTH] += cost->run->dram_bytes / device->memory_bandwidth * 1e3;
            ms[ARITHMETIC] +=
                2 * cost->run->macs * (1 - cost->work->masked) / product_rate(device, cost->work->dtype) / 1e6;
        }
        for (int i = 0; i < PEAK_COUNT; i++)
            shares[i] = fmax(shares[i], ms[i] / launch->duration_ms);
    }
}

static void all(void *context)
{
    static const char *const names[PEAK_COUNT] = {"the memory's bandwidth", "the matrix rate"};
    struct test *test = context;
    const char *fuses_all =
        write_text(test, "all.lua", "graphcost.fusion { name = 'all', fuse = function() return true end }");
    double most[PEAK_COUNT] = {0};
    for (uint64_t seed = 1; seed <= TRIALS; seed++) {
        test->seed = seed;
        const char *path = random_layers(test), *settings = random_settings(test, fuses_all);
        struct costing *costing = cost_file(test, path, settings);
        double shares[PEAK_COUNT] = {0};
        measure(costing->result, shares);
        for (int i = 0; i < PEAK_COUNT; i++) {
            if (shares[i] > 1 + 1e-6)
                printf("# seed %d, with %s, reaches %.3g times %s\n", (int)seed, settings, shares[i], names[i]);
            most[i] = fmax(most[i], shares[i]);
        }
        costing_release(costing);
    }
    for (int i = 0; i < PEAK_COUNT; i++)
        check(test, most[i] > 0.9 && most[i] <= 1 + 1e-6, "launches come near %s, and none beats it", names[i]);
}

int main(void)
{
    return run_tests(all);
}
