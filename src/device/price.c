#include "device/price.h"

#include <math.h>

const char *const bound_names[BOUND_COUNT] = {"compute", "memory", "launch", "communication", "io", "host"};

/* What one core takes at a time from a kernel that states no tile. */
enum { ELEMENTS_PER_TILE = 1024 };

static bool set_holds(const struct op_set *set, const struct load *load)
{
    if (set->families >> load->family & 1 || (set->depthwise && load->depthwise))
        return true;
    for (int i = 0; i < set->ops.count; i++)
        if (set->ops.at[i] == load->op)
            return true;
    return false;
}

bool kernel_serves(const struct kernel *kernel, const struct load *load)
{
    unsigned dtypes = 1U << load->dtype | 1U << dtype_signed(load->dtype);
    return !load->plain && (!kernel->dtypes || kernel->dtypes & dtypes) && set_holds(&kernel->serves, load) &&
           !set_holds(&kernel->except, load);
}

static double along(struct curve curve, double ratio)
{
    if (ratio >= 1)
        return 1;
    if (curve.shape == CURVE_LOGARITHMIC)
        return 1 / (1 - log(ratio));
    if (curve.shape == CURVE_EXPONENTIAL)
        return expm1(ratio) / expm1(1);
    return curve.shape == CURVE_UNSET || curve.exponent == 1 ? ratio : pow(ratio, curve.exponent);
}

static double size_efficiency(const struct load *load, const struct kernel *kernel)
{
    double elements = fmax(load->elements, 1), low = kernel->size_range[0], high = kernel->size_range[1];
    struct curve above = kernel->scaling[HIERARCHY_SCALING];
    if (elements < low)
        return along(kernel->scaling[SIZE_SCALING], elements / low);
    if (high && elements > high)
        return along(above.shape == CURVE_UNSET ? (struct curve){CURVE_LOGARITHMIC, 0} : above, high / elements);
    return 1;
}

struct tiling kernel_tiling(const struct load *load, const struct device *device, const struct kernel *kernel)
{
    struct gemm gemm = load->gemm;
    struct tiling tiling = {ceil(fmax(load->elements, 1) / ELEMENTS_PER_TILE), 1, 0, 1, 1, 1};
    double cores = fmax(device->cores, 1);
    bool tiled = kernel->tile[0] && gemm.batch * gemm.m * gemm.n * gemm.k > 0;
    if (tiled) {
        double depth = fmax(kernel->tile[2], 1), rows = ceil(gemm.m / kernel->tile[0]),
               columns = ceil(gemm.n / kernel->tile[1]);
        double steps = ceil(gemm.k * (1 - load->masked) / depth + (load->masked > 0 ? 0.5 : 0));
        tiling.tiles = gemm.batch * rows * columns;
        tiling.padding = rows * kernel->tile[0] / gemm.m * columns * kernel->tile[1] / gemm.n *
                         fmin(steps, ceil(gemm.k / depth)) * depth / gemm.k;
        double split = fmax(fmin(fmin(kernel->split_k, steps), cores / tiling.tiles), 1);
        tiling.tiles *= split;
        tiling.steps = steps / split;
    } else {
        tiling.padding = 1 - load->masked;
    }
    tiling.waves = ceil(tiling.tiles / cores * (1 - 1e-12));
    tiling.busy = load->elements ? fmin(tiling.tiles / cores, 1) : 1;
    if (tiled || kernel->scaling[THREAD_SCALING].shape != CURVE_UNSET)
        tiling.occupancy = along(kernel->scaling[THREAD_SCALING], tiling.tiles / (tiling.waves * cores));
    return tiling;
}

/* The longer of the two if they overlap fully, their sum if not at all, and a p-norm between. */
static double overlapped(double a, double b, double overlap)
{
    double longer = fmax(a, b), shorter = fmin(a, b);
    if (overlap >= 1 || shorter <= 0)
        return longer;
    return longer * pow(1 + pow(shorter / longer, 1 / (1 - overlap)), 1 - overlap);
}

/* The time of `bytes` at full bandwidth, `cached` of them from the cache. */
static double transfer_ms(const struct device *device, double bytes, double cached)
{
    if (!cached || !device->cache_bandwidth)
        return bytes / device->memory_bandwidth * 1e3;
    return ((bytes - cached) / device->memory_bandwidth + cached / device->cache_bandwidth) * 1e3;
}

struct price price_with(const struct load *load, const struct device *device, int kernel_index)
{
    double matrix_ms = load->mac_cost / product_rate(device, load->dtype) / 1e6;
    double vector_ms = load->vector_cost / device->throughput_gflops / 1e6;
    double link_ms = load->communication_bytes / device->link_bandwidth * 1e3;
    double start_ms = load->ranks > 1 ? device->link_latency_us / 1e3 : 0;
    struct price price = {.kernel = kernel_index};
    double *terms = price.terms;
    terms[BOUND_COMPUTE] = matrix_ms + vector_ms;
    terms[BOUND_MEMORY] = transfer_ms(device, load->traffic_bytes, load->cached_bytes);
    terms[BOUND_LAUNCH] = device->launch_us / 1e3;
    terms[BOUND_COMMUNICATION] = link_ms + start_ms;
    terms[BOUND_IO] = load->io_bytes / device->io_bandwidth * 1e3;
    double busy_ms = fmax(terms[BOUND_COMPUTE], terms[BOUND_MEMORY]);

    if (kernel_index >= 0) {
        const struct kernel *kernel = &device->kernels.at[kernel_index];
        struct tiling tiling = kernel_tiling(load, device, kernel);
        double efficiency = size_efficiency(load, kernel), bytes = load->traffic_bytes;
        /* A depthwise convolution has no matrices to give the matrix units. */
        if (load->depthwise)
            matrix_ms = load->mac_cost / device->throughput_gflops / 1e6;
        double work_ms = matrix_ms * tiling.padding + vector_ms * (1 - load->masked) / kernel->vector_efficiency;
        terms[BOUND_COMPUTE] = work_ms / (kernel->parallelization_efficiency * efficiency * tiling.occupancy);
        terms[BOUND_COMPUTE] += 1e3 * tiling.waves * (kernel->wave_overhead + tiling.steps * kernel->step_overhead);
        if (kernel->compute_intensity)
            bytes += fmax(load->flops * (1 - load->masked) / kernel->compute_intensity - bytes, 0) *
                     (1 - kernel->cache_efficiency);
        double share = kernel->memory_bandwidth_utilization * device->pattern_factors[kernel->pattern] * efficiency;
        if (tiling.busy < kernel->saturation)
            share *= tiling.busy / kernel->saturation;
        terms[BOUND_MEMORY] = transfer_ms(device, bytes, load->cached_bytes) / share;
        terms[BOUND_COMMUNICATION] = link_ms / (kernel->link_utilization * efficiency) + start_ms +
                                     1e3 * kernel->step_overhead * MAX(load->ranks - 1, 0);
        busy_ms = overlapped(terms[BOUND_COMPUTE], terms[BOUND_MEMORY], kernel->overlap);
        terms[BOUND_LAUNCH] += kernel->initialization_overhead * 1e3;
        terms[BOUND_LAUNCH] =
            fmax(terms[BOUND_LAUNCH], kernel->minimum_time * 1e3 - busy_ms - terms[BOUND_COMMUNICATION]);
    }
    price.latency_ms = terms[BOUND_LAUNCH] + busy_ms + terms[BOUND_IO] + terms[BOUND_COMMUNICATION];
    return price;
}

struct price price(const struct load *load, const struct device *device)
{
    struct price best = {.kernel = -1};
    for (int i = 0; i < device->kernels.count; i++) {
        if (!kernel_serves(&device->kernels.at[i], load))
            continue;
        struct price candidate = price_with(load, device, i);
        if (best.kernel < 0 || candidate.latency_ms < best.latency_ms)
            best = candidate;
    }
    return best.kernel < 0 ? price_with(load, device, -1) : best;
}

enum bound price_bound(const struct price *price)
{
    enum bound largest = BOUND_COMPUTE;
    for (enum bound each = BOUND_MEMORY; each < BOUND_COUNT; each++)
        if (price->terms[each] > price->terms[largest])
            largest = each;
    return largest;
}
