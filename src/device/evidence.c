#include "device/evidence.h"

#include <math.h>

const char *const basis_names[BASIS_COUNT] = {"generic", "data sheet", "related", "measured"};
static const char *const extent_names[EXTENT_COUNT] = {"m", "n", "k", "flops", "bytes"};

const char *basis_for_people(const char *name)
{
    return equal(name, basis_names[BASIS_RELATED]) ? "extrapolated" : name;
}

const char *evidence_name(const struct op *op)
{
    const struct op *forward = op->forward ? op->forward : op;
    if (op->family != FAMILY_MATMUL || !among_words("matmul gemm linear", forward->name))
        return op->name;
    return op->forward ? "matmul_grad" : "matmul";
}

static bool differ(const double *a, const double *b, int count)
{
    for (int i = 0; i < count; i++)
        if (a[i] != b[i])
            return true;
    return false;
}

static bool is_edited(const struct device *device)
{
    const struct device *preset = device->preset;
    for (const struct field *field = device_fields; field->name; field++)
        if (!field->untimed && *field_in(device, field) != *field_in(preset, field))
            return true;
    return differ(device->matrix_gflops, preset->matrix_gflops, DTYPE_COUNT) || device->has_edited_kernel ||
           differ(device->weights, preset->weights, CLASS_COUNT);
}

enum basis device_basis(const struct device *device, const struct op *op, enum dtype dtype)
{
    if (!device->measured.count)
        return device->generic ? BASIS_GENERIC : BASIS_DATA_SHEET;
    for (int i = 0; i < device->measured.count; i++)
        if (!op || (device->measured.at[i].dtype == dtype && equal(device->measured.at[i].op, evidence_name(op))))
            return is_edited(device) ? BASIS_RELATED : BASIS_MEASURED;
    return BASIS_RELATED;
}

static double spread_with(double spread, double a, double b)
{
    return a == b ? spread : MAX(spread, MAX(a / b, b / a));
}

double device_unlikeness(const struct device *a, const struct device *b)
{
    double spread = spread_with(a->backend == b->backend ? 1 : 2, a->cores, b->cores);
    spread = spread_with(spread, a->throughput_gflops, b->throughput_gflops);
    spread = spread_with(spread, a->memory_bandwidth, b->memory_bandwidth);
    for (int i = 0; i < DTYPE_COUNT; i++)
        spread = spread_with(spread, a->matrix_gflops[i], b->matrix_gflops[i]);
    return spread > 1 ? round(100 * MIN(log2(spread), 1)) / 100 : 0;
}

double kernel_unlikeness(const struct kernel *kernel, const struct device *device)
{
    const struct timings *timings = kernel->timings;
    return timings ? MIN(timings->unlike + device_unlikeness(device, timings->preset), 1) : 1;
}

/* A launch that multiplies no matrices is known by its bytes, and by the length of any rows. */
static void sizes_of(const struct demand *demand, double sizes[EXTENT_COUNT])
{
    bool is_product = demand->mac_cost > 0;
    sizes[EXTENT_M] = is_product ? demand->gemm.m : 0;
    sizes[EXTENT_N] = is_product ? demand->gemm.n : 0;
    sizes[EXTENT_K] = demand->gemm.k;
    sizes[EXTENT_FLOPS] = is_product ? demand->flops : 0;
    sizes[EXTENT_BYTES] = demand->traffic_bytes;
}

/* A kernel may serve products with these traits and without, though a library has other code for each. */
static const unsigned telling_traits =
    TRAIT(PER_GROUP) | TRAIT(VOLUME) | TRAIT(PACKED) | TRAIT(EXPERTS) | TRAIT(REMOTE);

/* The matrix units treat both 16-bit floats alike. */
static unsigned telling_dtype(const struct demand *part)
{
    return part->mac_cost > 0 ? 1U << (part->dtype == F16 ? BF16 : part->dtype) : 0;
}

/* A preset from an earlier fit names no types. */
static unsigned untimed_dtype(const struct demand *part, const struct timings *timings)
{
    return timings->dtypes ? telling_dtype(part) & ~timings->dtypes : 0;
}

/* By what factor the size that is farthest outside its range is so; 1 if none is. */
static double farthest_size(const struct demand *part, const struct timings *timings, enum extent *which)
{
    double sizes[EXTENT_COUNT], most = 1;
    sizes_of(part, sizes);
    for (enum extent i = EXTENT_M; i < EXTENT_COUNT; i++) {
        const double *range = timings->ranges[i];
        if (sizes[i] >= range[0] && sizes[i] <= range[1])
            continue;
        double factor = sizes[i] < range[0] ? range[0] / MAX(sizes[i], 1) : sizes[i] / MAX(range[1], 1);
        *which = factor > most ? i : *which;
        most = MAX(most, factor);
    }
    return most;
}

double timed_distance(const struct demand *part, const struct device *device, int kernel)
{
    const struct timings *timings = kernel < 0 ? NULL : device->kernels.at[kernel].timings;
    enum extent which = EXTENT_M;
    if (!timings)
        return 0;
    if (part->traits & telling_traits & ~timings->traits || untimed_dtype(part, timings))
        return FARTHEST;
    double factor = farthest_size(part, timings, &which);
    return factor > 1 ? MIN(log2(factor), FARTHEST) : 0;
}

static const char *size_text(struct arena *arena, double size)
{
    return arena_printf(arena, size < 1e6 ? "%.0f" : "%.2g", size);
}

const char *timed_distance_text(struct arena *arena, const struct demand *part, const struct device *device, int kernel)
{
    if (!timed_distance(part, device, kernel))
        return NULL;
    const struct timings *timings = device->kernels.at[kernel].timings;
    for (int i = 0; i < TRAIT_COUNT; i++)
        if ((part->traits & telling_traits & ~timings->traits) >> i & 1)
            return arena_printf(arena, "it was timed on no launch with the trait %s", trait_names[i]);
    if (untimed_dtype(part, timings))
        return arena_printf(arena, "it was not timed in %s", dtype_name(part->dtype));
    enum extent which = EXTENT_M;
    double sizes[EXTENT_COUNT];
    sizes_of(part, sizes);
    farthest_size(part, timings, &which);
    return arena_printf(arena, "it was timed at %s from %s to %s, and this has %s", extent_names[which],
                        size_text(arena, timings->ranges[which][0]), size_text(arena, timings->ranges[which][1]),
                        size_text(arena, sizes[which]));
}

/* Tables double their sizes, so the next step beyond an end is as near to a timing as the sizes between are. */
bool among_timed_sizes(const struct demand *demand, const struct device *device)
{
    struct part parts[MAX_PARTS];
    for (int i = 0, count = demand_parts(demand, device, parts); i < count; i++) {
        int kernel = price_part(&parts[i].demand, device).kernel;
        if (kernel < 0 || !was_timed_on(&device->kernels.at[kernel], device) ||
            timed_distance(&parts[i].demand, device, kernel) > 1)
            return false;
    }
    return true;
}

void timings_add(struct timings *timings, const struct demand *part)
{
    double sizes[EXTENT_COUNT];
    bool is_first = !timings->ranges[EXTENT_BYTES][1];
    sizes_of(part, sizes);
    for (int i = 0; i < EXTENT_COUNT; i++) {
        timings->ranges[i][0] = is_first ? sizes[i] : MIN(timings->ranges[i][0], sizes[i]);
        timings->ranges[i][1] = MAX(timings->ranges[i][1], sizes[i]);
    }
    timings->traits |= part->traits & telling_traits;
    timings->dtypes |= telling_dtype(part);
}

const char *timings_text(struct arena *arena, const struct timings *timings)
{
    struct text text = {.arena = arena};
    for (int i = 0; i < EXTENT_COUNT; i++)
        if (timings->ranges[i][1])
            text_printf(&text, "%s=%s..%s ", extent_names[i], size_text(arena, timings->ranges[i][0]),
                        size_text(arena, timings->ranges[i][1]));
    for (enum dtype dtype = F64; dtype < DTYPE_COUNT; dtype++)
        if (timings->dtypes >> dtype & 1)
            text_printf(&text, "%s ", dtype_name(dtype));
    for (int i = 0; i < TRAIT_COUNT; i++)
        if (timings->traits >> i & 1)
            text_printf(&text, "%s ", trait_names[i]);
    if (timings->unlike)
        text_printf(&text, "unlike=%.2f ", timings->unlike);
    text_printf(&text, "residuals=%.2f..%.2f", MAX(timings->residuals.low, 0.01), MIN(timings->residuals.high, 100));
    return text_string(&text);
}

static bool read_kind(const char *word, struct timings *timings)
{
    unsigned dtypes = 0, traits = 0;
    for (enum dtype dtype = F64; !dtypes && dtype < DTYPE_COUNT; dtype++)
        dtypes = (unsigned)equal(word, dtype_name(dtype)) << (dtype == F16 ? BF16 : dtype);
    for (int i = 0; !dtypes && i < TRAIT_COUNT; i++)
        traits |= (unsigned)equal(word, trait_names[i]) << i;
    timings->dtypes |= dtypes;
    timings->traits |= traits;
    return dtypes || traits;
}

/* A range is cut into its three pieces. */
static bool read_word(char *word, struct timings *timings)
{
    char *least = strchr(word, '='), *most = least ? strstr(least, "..") : NULL;
    double low, high;
    if (after_prefix(word, "unlike="))
        return parse_real(least + 1, &timings->unlike) && timings->unlike >= 0 && timings->unlike <= 1;
    if (!most)
        return read_kind(word, timings);
    *least = *most = '\0';
    if (!parse_real(least + 1, &low) || !parse_real(most + 2, &high) || low < 0 || low > high)
        return false;
    for (int i = 0; i < EXTENT_COUNT; i++) {
        if (equal(word, extent_names[i])) {
            timings->ranges[i][0] = low;
            timings->ranges[i][1] = high;
            return true;
        }
    }
    timings->residuals = (struct span){low, high};
    return equal(word, "residuals") && span_is_sound(timings->residuals);
}

void device_set_timings(struct arena *arena, struct fault *fault, struct device *device, const char *kernel,
                        const char *text)
{
    struct timings timings = {device->preset, .residuals = ASSUMED_RESIDUALS};
    int at = 0;
    while (at < device->kernels.count && !equal(device->kernels.at[at].name, kernel))
        at++;
    if (at == device->kernels.count)
        fail(fault, NOWHERE, "timed names '%s', but the preset has no such kernel; remove that line", kernel);
    char *rest = NULL;
    for (char *word = strtok_r(arena_strdup(arena, text), " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        if (!read_word(word, &timings))
            fail(fault, NOWHERE,
                 "the timed sizes of '%s' cannot be '%s'; write types, traits and ranges of m, n, k, flops and bytes, "
                 "such as m=1..512, and residuals around 1, such as residuals=0.9..1.2",
                 kernel, text);
    device->kernels.at[at].timings = COPY(arena, struct timings, &timings, 1);
}
