#include "report/levers.h"

#include <math.h>

const char *const lever_names[LEVER_COUNT] = {"10% more arithmetic", "10% more bandwidth", "10% more link",
                                              "10% more host I/O", "10% cheaper launches"};

static void scale(struct arena *arena, setting_array *settings, const char *key, double value, double factor)
{
    if (value)
        settings_put(arena, settings, (struct setting){.key = key, .value = format_exact(value * factor).text});
}

static void pull(struct arena *arena, setting_array *settings, const struct device *device, enum lever lever)
{
    static const char *const keys[LEVER_COUNT] = {"throughput_gflops", "memory_bandwidth", "link_bandwidth",
                                                  "io_bandwidth", "launch_us"};
    double factor = lever == LEVER_LAUNCHES ? 0.9 : 1.1;
    scale(arena, settings, keys[lever], *field_in(device, field_find(device_fields, keys[lever])), factor);
    for (enum dtype dtype = F64; lever == LEVER_ARITHMETIC && dtype < DTYPE_COUNT; dtype++)
        scale(arena, settings, arena_printf(arena, "matrix_gflops.%s", dtype_name(dtype)), device->matrix_gflops[dtype],
              factor);
    if (lever != LEVER_LAUNCHES)
        return;
    EACH (const struct kernel, kernel, device->kernels) {
        scale(arena, settings, arena_printf(arena, "kernel.%s.initialization_overhead", kernel->name),
              kernel->initialization_overhead, factor);
        scale(arena, settings, arena_printf(arena, "kernel.%s.minimum_time", kernel->name), kernel->minimum_time,
              factor);
    }
}

double lever_change_ms(const struct costing *costing, enum lever lever)
{
    struct arena scratch = {0};
    struct fault fault = {0};
    const struct result *now = costing->result;
    setting_array settings = settings_copy(&scratch, &costing->settings);
    pull(&scratch, &settings, &now->config.device, lever);
    struct costing *pulled = costing_try(&fault, costing->project, &settings);
    double change = pulled ? pulled->result->summary.total_latency_ms - now->summary.total_latency_ms : NAN;
    costing_release(pulled);
    arena_free(&scratch);
    return change;
}
