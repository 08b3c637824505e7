/* A launch, as the kernels that a library runs for it in turn. */
#include "device/price.h"

#include <math.h>

bool is_aligned(enum dtype dtype, double length)
{
    /* Exact, as the divisor is a power of two, and many times faster than fmod. */
    double vectors = length * dtype_bits(dtype) / ALIGNMENT_BITS;
    return vectors == floor(vectors);
}

unsigned alignment_traits(enum dtype dtype, struct gemm gemm)
{
    if (!is_aligned(dtype, gemm.n))
        return TRAIT(UNALIGNED) | TRAIT(UNALIGNED_RESULT);
    return is_aligned(dtype, gemm.k) ? 0 : TRAIT(UNALIGNED);
}

double aligned_ms(const struct demand *demand, const struct device *device)
{
    struct demand aligned = *demand;
    aligned.traits &= ~(TRAIT(UNALIGNED) | TRAIT(UNALIGNED_RESULT));
    return price(&aligned, device).latency_ms;
}

bool compiler_pads(struct gemm gemm)
{
    const double worth_padding = 512;
    return MIN(gemm.n, gemm.k) >= worth_padding;
}

/* The product of a gradient: dx = dy w', or dw = x' dy. Each moves the forward product's three tensors. */
static struct part gradient_part(const struct demand *whole, unsigned which)
{
    struct demand demand = *whole;
    struct gemm forward = whole->gemm;
    double taps = MAX(whole->factors.taps, 1), stride = MAX(whole->factors.stride, 1);
    double share = (whole->gradient & WRT_INPUT && whole->gradient & WRT_WEIGHTS) ? 0.5 : 1;
    demand.mac_cost *= share;
    demand.flops *= share;
    demand.array_ms *= share;
    demand.reread_bytes *= share;
    demand.vector_cost = 0;
    demand.traffic_bytes = demand.factors.input_bytes + demand.factors.weight_bytes + demand.factors.result_bytes;
    demand.cached_bytes = MIN(whole->cached_bytes * share, demand.traffic_bytes);
    demand.io_bytes *= share;
    demand.other_products_ms *= share;
    demand.factors.unread = 0;
    /* Both gradients have rows as long as the forward product's sums. */
    demand.traits &= ~TRAIT(UNALIGNED_RESULT);
    demand.traits |=
        demand.traits & TRAIT(UNALIGNED) && !is_aligned(whole->dtype, forward.k) ? TRAIT(UNALIGNED_RESULT) : 0;
    /* Kernels for groups of few channels go by the forward output's elements. */
    bool by_elements = demand.traits & (TRAIT(DEPTHWISE) | TRAIT(GROUPED));
    if (which == WRT_INPUT) {
        if (!by_elements)
            demand.gemm = (struct gemm){forward.batch, forward.m * stride, forward.k / taps, forward.n * taps / stride};
        demand.factors.taps /= by_elements ? 1 : stride;
        return (struct part){"input gradient", demand};
    }
    demand.traits |= TRAIT(WEIGHT_GRADIENT);
    demand.factors.packed = 0;
    if (!by_elements) {
        demand.gemm = (struct gemm){forward.batch, forward.n, forward.k, forward.m};
        demand.factors.taps = 0;
    }
    return (struct part){"weight gradient", demand};
}

/* A pass over a product's result. */
static struct part pass_part(const struct demand *whole, const struct device *device, const char *name,
                             enum family family, unsigned traits, double bytes)
{
    const struct factors *factors = &whole->factors;
    double read = whole->handed_bytes && family != FAMILY_REDUCTION ? whole->handed_bytes : factors->result_bytes;
    bool fits = factors->input_bytes + factors->weight_bytes + factors->result_bytes <= device->cache_bytes;
    return (struct part){name,
                         {.family = family,
                          .dtype = whole->dtype,
                          .traits = whole->traits & TRAIT(COMPILED) ? TRAIT(COMPILED) : traits,
                          .elements = family == FAMILY_REDUCTION ? whole->gemm.n : whole->elements,
                          .flops = whole->vector_cost,
                          .vector_cost = whole->vector_cost,
                          .traffic_bytes = bytes,
                          .cached_bytes = fits ? MIN(read, bytes) : 0}};
}

/* A gradient may be larger than its tensor: that of a narrow factor is wide, and idle experts get one too. */
static void cover_traffic(struct part *parts, int count, double bytes)
{
    double covered = 0;
    for (int i = 0; i < count; i++)
        covered += parts[i].demand.traffic_bytes;
    for (int i = 0; covered < bytes && i < count; i++)
        parts[i].demand.traffic_bytes *= covered ? bytes / covered : 1;
}

static int gradient_parts(const struct demand *demand, const struct device *device, struct part *parts)
{
    int count = 0;
    for (unsigned which = WRT_INPUT; which <= WRT_WEIGHTS; which <<= 1)
        if (demand->gradient & which)
            parts[count++] = gradient_part(demand, which);
    if (demand->gradient & WRT_BIAS)
        parts[count++] =
            pass_part(demand, device, "bias gradient", FAMILY_REDUCTION, TRAIT(COLUMNS), demand->factors.result_bytes);
    bool has_tail = demand->tail_bytes && device->separate_tails;
    cover_traffic(parts, count, demand->traffic_bytes + (has_tail ? 2 * demand->handed_bytes - demand->tail_bytes : 0));
    if (!(demand->gradient & (WRT_INPUT | WRT_WEIGHTS)))
        parts[0].demand.other_products_ms = demand->other_products_ms;
    if (has_tail)
        parts[count++] = pass_part(demand, device, "tail", FAMILY_ELEMENTWISE, 0, demand->tail_bytes);
    return count;
}

static int product_parts(const struct demand *demand, const struct device *device, struct part *parts)
{
    if (demand->gradient)
        return gradient_parts(demand, device, parts);

    /* A matrix product adds its own bias, but a convolution leaves even that to another kernel. */
    double result = demand->factors.result_bytes;
    double tail = demand->tail_bytes                                ? demand->tail_bytes
                  : demand->biased && demand->family == FAMILY_CONV ? 2 * result
                                                                    : 0;
    if (!tail || !device->separate_tails || demand->other_products_ms)
        return 1;
    struct demand *first = &parts[0].demand;
    parts[0].name = "product";
    parts[1] = pass_part(demand, device, "tail", FAMILY_ELEMENTWISE, TRAIT(INDEXED), tail);
    first->vector_cost = 0;
    first->traffic_bytes = MAX(demand->traffic_bytes - tail + 2 * result, 0);
    first->cached_bytes = MIN(demand->cached_bytes, demand->factors.input_bytes + demand->factors.weight_bytes);
    return 2;
}

/* Matrix units take a convolution's channels innermost. A library turns each tensor that has them first, in every
 * product that it runs, but a compiler chooses the layout itself. A stem's kernel already copies its input to pad it.
 */
static double turned_bytes(const struct demand *demand, const struct device *device)
{
    const struct factors *factors = &demand->factors;
    unsigned exempt = TRAIT(DEPTHWISE) | TRAIT(POINTWISE) | TRAIT(COMPILED);
    if (demand->family != FAMILY_CONV || !(demand->traits & TRAIT(TRANSPOSING)) || demand->traits & exempt)
        return 0;
    if (!device->separate_tails || product_rate(device, demand->dtype) <= device->throughput_gflops)
        return 0;
    double products = demand->gradient & WRT_INPUT && demand->gradient & WRT_WEIGHTS ? 2 : 1;
    double input_bytes = demand->traits & TRAIT(STEM) ? 0 : factors->input_bytes;
    return products * (input_bytes + factors->weight_bytes + factors->result_bytes);
}

int demand_parts(const struct demand *demand, const struct device *device, struct part parts[MAX_PARTS])
{
    bool product = demand->family == FAMILY_MATMUL || demand->family == FAMILY_CONV;
    parts[0] = (struct part){NULL, *demand};
    if (!product || demand->plain || !device->kernels.count)
        return 1;
    int count = product_parts(demand, device, parts);
    double turned = turned_bytes(demand, device);
    if (!turned)
        return count;
    parts[0].name = parts[0].name ? parts[0].name : "product";
    parts[count] = pass_part(demand, device, "copies to and from channels-last", FAMILY_LAYOUT, 0, 2 * turned);
    parts[count].demand.flops = parts[count].demand.vector_cost = 0;
    return count + 1;
}
