/* The time of one kernel. */
#include "device/price.h"

#include <math.h>

const char *const bound_names[BOUND_COUNT] = {"compute", "memory", "launch", "communication", "io", "host", "bubble"};

/* What one core takes at a time from a kernel that states no tile. */
enum { ELEMENTS_PER_TILE = 1024 };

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

static double size_efficiency(const struct demand *demand, const struct kernel *kernel)
{
    double elements = MAX(demand->elements, 1), low = kernel->size_range[0], high = kernel->size_range[1];
    struct curve above = kernel->scaling[HIERARCHY_SCALING];
    if (elements < low)
        return along(kernel->scaling[SIZE_SCALING], elements / low);
    if (high && elements > high)
        return along(above.shape == CURVE_UNSET ? (struct curve){CURVE_LOGARITHMIC, 0} : above, high / elements);
    return 1;
}

/* The factor by which a size grows when it is padded to a multiple. */
static double growth(double size, double multiple)
{
    return multiple > 1 && size > 0 ? ceil(size / multiple) * multiple / size : 1;
}

static void tile_product(struct tiling *tiling, const struct demand *demand, const struct kernel *kernel, double cores)
{
    struct gemm gemm = demand->gemm;
    double taps = demand->factors.taps, depth = MAX(kernel->tile[2], 1), columns = ceil(gemm.n / kernel->tile[1]);
    double k = gemm.k * (taps ? growth(gemm.k / taps, kernel->channel_multiple) : 1), all_steps = ceil(k / depth);
    /* A kernel for wider heads has wider tiles, and pads nothing. */
    if (demand->family == FAMILY_ATTENTION && !(demand->traits & TRAIT(DECODE)))
        columns = MAX(gemm.n / kernel->tile[1], 1);
    /* A tile on the mask's edge is run whole, which costs half a step at the mean. */
    double steps = demand->masked > 0 ? MIN(ceil(k * (1 - demand->masked) / depth + 0.5), all_steps) : all_steps;
    tiling->rows = ceil(gemm.m / kernel->tile[0]);
    if (demand->traits & TRAIT(EXPERTS) && kernel->expert_waste)
        tiling->rows = MAX(gemm.m / kernel->tile[0] + kernel->expert_waste, 1);
    tiling->tiles = gemm.batch * tiling->rows * columns;
    /* The last wave ends with its longest tile, which under a mask is up to twice the mean. */
    steps += kernel->imbalance * (MIN(2 * steps, all_steps) - steps) / MAX(tiling->tiles / cores, 1);
    tiling->padding =
        tiling->rows * kernel->tile[0] / gemm.m * columns * kernel->tile[1] / gemm.n * steps * depth / gemm.k;
    /* The split ignores the mask, so that masking more never idles a core. */
    double slices = MIN(kernel->split_k, kernel->split_depth > depth ? k / kernel->split_depth : all_steps);
    double split = MAX(MIN(slices, cores * floor(kernel->tiles_per_core) / tiling->tiles), 1);
    tiling->tiles *= split;
    tiling->steps = steps / split;
}

struct tiling kernel_tiling(const struct demand *demand, const struct device *device, const struct kernel *kernel)
{
    struct gemm gemm = demand->gemm;
    struct tiling tiling = {.rows = 1, .occupancy = 1};
    double cores = MAX(device->cores, 1);
    bool tiled = kernel->tile[0] && gemm.batch * gemm.m * gemm.n * gemm.k > 0;
    if (tiled) {
        tile_product(&tiling, demand, kernel, cores);
    } else {
        double padding = !demand->factors.taps ? 1
                                               : growth(gemm.batch * gemm.n, kernel->channel_multiple) *
                                                     growth(demand->factors.width, kernel->width_multiple);
        tiling.tiles = ceil(MAX(demand->elements, 1) * padding / ELEMENTS_PER_TILE);
        tiling.padding = padding * (1 - demand->masked);
        tiling.steps = kernel->width_multiple > 1 ? demand->factors.taps : 0;
    }
    tiling.waves = ceil(tiling.tiles / cores * (1 - 1e-12));
    tiling.busy = demand->elements ? MIN(tiling.tiles / cores, 1) : 1;
    if (tiled || kernel->scaling[THREAD_SCALING].shape != CURVE_UNSET)
        tiling.occupancy = along(kernel->scaling[THREAD_SCALING], tiling.tiles / (tiling.waves * cores));
    return tiling;
}

/* The longer of the two if they overlap fully, their sum if not at all, and a p-norm between. */
static double overlapped(double a, double b, double overlap)
{
    double longer = MAX(a, b), shorter = MIN(a, b);
    if (overlap >= 1 || shorter <= 0)
        return longer;
    return longer * pow(1 + pow(shorter / longer, 1 / (1 - overlap)), 1 - overlap);
}

/* The time of `bytes` at full bandwidth, `cached` of them from the cache. What a buffer keeps takes none. */
static double transfer_ms(const struct device *device, double bytes, double cached)
{
    if (device->buffer_bytes)
        return (bytes - cached) / device->memory_bandwidth * 1e3;
    if (!cached || !device->cache_bandwidth)
        return bytes / device->memory_bandwidth * 1e3;
    return ((bytes - cached) / device->memory_bandwidth + cached / device->cache_bandwidth) * 1e3;
}

static double kernel_compute_ms(const struct demand *demand, const struct device *device, const struct kernel *kernel,
                                const struct tiling *tiling)
{
    /* A depthwise convolution has no matrices to give the matrix units. */
    double rate = demand->traits & TRAIT(DEPTHWISE) ? device->throughput_gflops : product_rate(device, demand->dtype);
    double vector_cost = demand->vector_cost * (1 - demand->masked) / kernel->vector_efficiency +
                         demand->factors.packed * tiling->rows * kernel->unpack_cost;
    double peak_ms = (demand->mac_cost * tiling->padding / rate + vector_cost / device->throughput_gflops) / 1e6;
    /* An array's folds take the place of the kernel's tiles. */
    if (demand->array_ms)
        peak_ms = demand->array_ms * (1 - demand->masked) + vector_cost / device->throughput_gflops / 1e6;
    return peak_ms / (kernel->parallelization_efficiency * tiling->occupancy);
}

/* Kernels that were timed on another device may claim more of the peak than this one's libraries ever reach. */
static double least_compute_ms(const struct demand *demand, const struct device *device, const struct tiling *tiling)
{
    double rate = product_rate(device, demand->dtype);
    bool is_narrow = device->narrow_peak_share && dtype_bits(demand->dtype) <= 8;
    double share = is_narrow ? device->narrow_peak_share : device->peak_share;
    if (!share || rate <= device->throughput_gflops || demand->traits & TRAIT(DEPTHWISE))
        return 0;
    return demand->mac_cost * tiling->padding / (rate * share) / 1e6 + demand->other_products_ms;
}

static double bytes_moved(const struct demand *demand, const struct kernel *kernel)
{
    return MAX(demand->traffic_bytes - (kernel ? demand->factors.unread * kernel->unread_skipped : 0), 0) +
           demand->reread_bytes;
}

double least_memory_ms(const struct demand *demand, const struct device *device, const struct kernel *kernel)
{
    double bytes = bytes_moved(demand, kernel);
    return transfer_ms(device, bytes, MIN(demand->cached_bytes, bytes));
}

static double kernel_memory_ms(const struct demand *demand, const struct device *device, const struct kernel *kernel,
                               const struct tiling *tiling)
{
    double bytes = bytes_moved(demand, kernel);
    double cached = MIN(demand->cached_bytes, bytes);
    if (kernel->result_bits && !demand->gradient)
        bytes += MAX(demand->elements * kernel->result_bits / 8 - demand->factors.result_bytes, 0);
    if (kernel->compute_intensity)
        bytes += MAX(demand->flops * (1 - demand->masked) / kernel->compute_intensity - bytes, 0) *
                 (1 - kernel->cache_efficiency);
    double share = kernel->memory_bandwidth_utilization * device->pattern_factors[kernel->pattern];
    if (tiling->busy < kernel->saturation)
        share *= tiling->busy / kernel->saturation;
    return transfer_ms(device, bytes, cached) / share;
}

/* The share of miss_overhead that is paid. Tensors that are tiny beside the cache stay there from run to run. */
static double missed(const struct demand *demand, const struct device *device)
{
    const double tiny = 1.0 / 32;
    return demand->cached_bytes ? 0 : MIN(demand->traffic_bytes / MAX(device->cache_bytes * tiny, 1), 1);
}

/* Hosts are joined as a tree. */
double collective_wait_ms(const struct demand *demand, const struct device *device, const struct kernel *kernel)
{
    double latency_us = 0;
    if (demand->hosts > 1)
        latency_us = ceil(log2(demand->hosts)) * device->network_latency_us;
    else if (demand->ranks > 1)
        latency_us = device->link_latency_us * (kernel ? kernel->latency_share : 1);
    return latency_us / 1e3 + demand->skew_ms;
}

struct price price_under(const struct demand *demand, const struct device *device, int kernel_index, double rival_ms)
{
    double link_ms = demand->communication_bytes / device->link_bandwidth * 1e3, busy_ms;
    struct price price = {.kernel = kernel_index};
    double *terms = price.terms;
    terms[BOUND_LAUNCH] = device->launch_us / 1e3;
    /* While bytes cross the network, the links within each host carry their part of the ring. */
    double network_ms = demand->hosts > 1 ? demand->network_bytes / device->network_bandwidth * 1e3 : 0;
    double local_ranks = demand->ranks / MAX(demand->hosts, 1);
    const struct kernel *kernel = kernel_index < 0 ? NULL : &device->kernels.at[kernel_index];
    terms[BOUND_COMMUNICATION] = collective_wait_ms(demand, device, kernel);
    terms[BOUND_IO] =
        demand->io_bytes / device->io_bandwidth * 1e3 + (demand->io_bytes ? device->io_latency_us / 1e3 : 0);
    if (!kernel) {
        double mac_ms =
            demand->array_ms ? demand->array_ms : demand->mac_cost / product_rate(device, demand->dtype) / 1e6;
        terms[BOUND_COMPUTE] =
            mac_ms + demand->vector_cost / device->throughput_gflops / 1e6 + demand->other_products_ms;
        terms[BOUND_MEMORY] = transfer_ms(device, bytes_moved(demand, NULL), demand->cached_bytes);
        terms[BOUND_COMMUNICATION] += MAX(link_ms, network_ms);
        busy_ms = MAX(terms[BOUND_COMPUTE], terms[BOUND_MEMORY]);
    } else {
        struct tiling tiling = kernel_tiling(demand, device, kernel);
        double efficiency = size_efficiency(demand, kernel);
        double waits_ms = 1e3 * MAX(tiling.waves / kernel->tiles_per_core, 1) *
                          (kernel->wave_overhead + tiling.steps * kernel->step_overhead);
        if (demand->channels && demand->channels < kernel->saturating_channels)
            waits_ms *= kernel->saturating_channels / demand->channels;
        terms[BOUND_COMPUTE] =
            kernel_compute_ms(demand, device, kernel, &tiling) / efficiency + demand->other_products_ms;
        terms[BOUND_MEMORY] = kernel_memory_ms(demand, device, kernel, &tiling) / efficiency;
        waits_ms = MAX(waits_ms, least_compute_ms(demand, device, &tiling) - terms[BOUND_COMPUTE]);
        terms[BOUND_LAUNCH] += (kernel->initialization_overhead + kernel->miss_overhead * missed(demand, device)) * 1e3;
        terms[BOUND_LAUNCH] -=
            demand->appended ? MIN(kernel->append_overhead, kernel->initialization_overhead) * 1e3 : 0;
        if (terms[BOUND_LAUNCH] + MAX(terms[BOUND_COMPUTE] + waits_ms, terms[BOUND_MEMORY]) > rival_ms)
            return (struct price){.kernel = kernel_index, .latency_ms = HUGE_VAL};
        busy_ms = overlapped(terms[BOUND_COMPUTE] + waits_ms, terms[BOUND_MEMORY], kernel->overlap);
        /* A product's overheads fill and drain the matrix units. Any other kernel's are waits for memory. */
        if (demand->mac_cost)
            terms[BOUND_COMPUTE] += waits_ms;
        else
            terms[BOUND_MEMORY] = MAX(terms[BOUND_MEMORY], waits_ms);
        /* A ring sends 2 (ranks - 1) / ranks of a tensor, where whole copies are ranks - 1 of it. */
        if (kernel->unsplit_messages)
            link_ms *= demand->ranks / 2.0;
        terms[BOUND_COMMUNICATION] += MAX(link_ms / (kernel->link_utilization * efficiency), network_ms) +
                                      1e3 * kernel->step_overhead * MAX(local_ranks - 1, 0);
        terms[BOUND_LAUNCH] =
            MAX(terms[BOUND_LAUNCH], kernel->minimum_time * 1e3 - busy_ms - terms[BOUND_COMMUNICATION]);
    }
    price.latency_ms = terms[BOUND_LAUNCH] + busy_ms + terms[BOUND_IO] + terms[BOUND_COMMUNICATION];
    return price;
}

struct price price_with(const struct demand *demand, const struct device *device, int kernel)
{
    return price_under(demand, device, kernel, HUGE_VAL);
}

enum bound price_bound(const struct price *price)
{
    enum bound largest = BOUND_COMPUTE;
    for (enum bound each = BOUND_MEMORY; each < BOUND_COUNT; each++)
        if (price->terms[each] > price->terms[largest])
            largest = each;
    return largest;
}
