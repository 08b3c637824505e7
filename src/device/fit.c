/* First the device's rates, then each set of kernels that compete for the same samples. */
#include "device/fit.h"

#include "base/bounds.h"
#include "device/solver.h"

#include <math.h>

enum { ALL_KERNELS = MAX_KERNELS, ITERATIONS = 60 };

struct fitting {
    struct device *device;
    const struct fit_request *request;
    struct arena arena;
    struct problem problem;
    ARRAY(const struct sample *) rows;
    ARRAY(double) weights;

    /* The fastest kernel is blended with the near ones, ever less, so that a slower one can still learn. */
    double sharpness;
    double terms[MAX_KERNELS], sum, residual;
    int chosen;
};

static double term_of(const struct fitting *fitting, const struct sample *sample, int kernel)
{
    return pow(sample->ms / price_with(&sample->load, fitting->device, kernel).latency_ms,
               fitting->sharpness ? fitting->sharpness : 1);
}

static double residual(void *context, int row, int changed)
{
    struct fitting *fitting = context;
    const struct sample *sample = fitting->rows.at[row];
    const struct device *device = fitting->device;
    if (!fitting->sharpness && (changed < 0 || changed == ALL_KERNELS)) {
        struct price best = price(&sample->load, device);
        if (changed < 0) {
            fitting->chosen = best.kernel;
            fitting->residual = log(best.latency_ms / sample->ms);
        }
        return log(best.latency_ms / sample->ms);
    }
    if (!fitting->sharpness)
        return changed == fitting->chosen ? -log(term_of(fitting, sample, changed)) : fitting->residual;
    if (changed >= 0) {
        bool matters = fitting->terms[changed] > 1e-4 * fitting->sum;
        return matters ? -log(fitting->sum - fitting->terms[changed] + term_of(fitting, sample, changed)) /
                             fitting->sharpness
                       : fitting->residual;
    }
    fitting->sum = 1e-300;
    for (int i = 0; i < device->kernels.count; i++)
        fitting->sum += fitting->terms[i] =
            kernel_serves(&device->kernels.at[i], &sample->load) ? term_of(fitting, sample, i) : 0;
    return fitting->residual = -log(fitting->sum) / fitting->sharpness;
}

static void add_unknown(struct fitting *fitting, double *value, double least, double most, double spread, int part)
{
    if (*value > 0)
        PUSH(
            &fitting->arena, fitting->problem.unknowns,
            (struct unknown){value, *value, fmin(fmax(least, *value / 1e4), *value), fmax(most, *value), spread, part});
}

/* The samples that any of the marked kernels serves, or all of them. */
static void begin_problem(struct fitting *fitting, const bool *kernels)
{
    fitting->rows.count = fitting->weights.count = fitting->problem.unknowns.count = 0;
    for (const struct sample *sample = fitting->request->samples;
         sample < fitting->request->samples + fitting->request->count; sample++) {
        bool served = !kernels;
        for (int i = 0; !served && i < fitting->device->kernels.count; i++)
            served = kernels[i] && kernel_serves(&fitting->device->kernels.at[i], &sample->load);
        if (!served || sample->held_out)
            continue;
        PUSH(&fitting->arena, fitting->rows, sample);
        PUSH(&fitting->arena, fitting->weights, sample->weight);
    }
    fitting->problem.row_count = fitting->rows.count;
    fitting->problem.weights = fitting->weights.at;
}

static bool is_free(const struct fitting *fitting, const char *key)
{
    return !fitting->request->keep_rates && !settings_find(fitting->request->pinned, key);
}

/* The loss has many local minima in the number of cores, so each count is tried. */
static void choose_cores(struct fitting *fitting)
{
    double *cores = &fitting->device->cores, start = *cores, best = start, least = problem_loss(&fitting->problem) - 5;
    for (int count = (int)(start / 4) + 1; start && start < 1e4 && count <= 3 * start && is_free(fitting, "cores");
         count += 1 + (int)start / 200) {
        *cores = count;
        double loss = problem_loss(&fitting->problem);
        best = loss < least ? count : best;
        least = fmin(least, loss);
    }
    *cores = best;
}

static void fit_rates(struct fitting *fitting)
{
    const double spread = 1;
    struct device *device = fitting->device;
    double *rates = device->matrix_gflops, before[DTYPE_COUNT];
    memcpy(before, rates, sizeof before);
    begin_problem(fitting, NULL);
    fitting->sharpness = 0;
    for (const struct field *field = device_fields; field->name; field++)
        if (among_words("throughput_gflops memory_bandwidth launch_us link_bandwidth link_latency_us io_bandwidth",
                        field->name) &&
            is_free(fitting, field->name))
            add_unknown(fitting, field_in(device, field), field->least, field->most, spread, ALL_KERNELS);
    for (enum dtype dtype = F64; dtype < DTYPE_COUNT; dtype++)
        if (is_free(fitting, arena_printf(&fitting->arena, "matrix_gflops.%s", dtype_name(dtype))))
            add_unknown(fitting, &rates[dtype], 0, HUGE_VAL, spread, ALL_KERNELS);
    solve(&fitting->problem, ITERATIONS);
    choose_cores(fitting);
    solve(&fitting->problem, ITERATIONS);

    /* A type that was not timed keeps its ratio to those that were. */
    double moved = 0, count = 0;
    for (int i = 0; i < DTYPE_COUNT; i++) {
        moved += rates[i] != before[i] ? log(rates[i] / before[i]) : 0;
        count += rates[i] != before[i];
    }
    for (enum dtype dtype = F64; count && dtype < DTYPE_COUNT; dtype++)
        if (rates[dtype] == before[dtype] &&
            is_free(fitting, arena_printf(&fitting->arena, "matrix_gflops.%s", dtype_name(dtype))))
            rates[dtype] *= exp(moved / count);
}

/* A kernel's model is the fields that it gives; the others stay neutral. */
static void add_kernel_unknowns(struct fitting *fitting, int index)
{
    const double spread = 1;
    struct kernel *kernel = &fitting->device->kernels.at[index];
    for (const struct field *field = kernel_fields; field->name; field++) {
        bool always = kernel->link_utilization == 1 &&
                      among_words("parallelization_efficiency memory_bandwidth_utilization", field->name);
        if ((always || *field_in(kernel, field) != field->neutral) &&
            !settings_find(fitting->request->pinned,
                           arena_printf(&fitting->arena, "kernel.%s.%s", kernel->name, field->name)))
            add_unknown(fitting, field_in(kernel, field), field->least,
                        equal(field->name, "overlap") ? 0.95 : field->most, spread, index);
    }
    for (int i = 0; i < SCALING_COUNT; i++)
        if (kernel->scaling[i].shape == CURVE_POWER && !curve_name(kernel->scaling[i]))
            add_unknown(fitting, &kernel->scaling[i].exponent, 0, 2, spread / 2, index);
    if (!kernel->size_range[0] || !kernel->size_range[1] || kernel->size_range[1] >= 1e18)
        for (int i = 0; i < 2; i++)
            if (kernel->size_range[i] < 1e18)
                add_unknown(fitting, &kernel->size_range[i], 1, 1e17, 2 * spread, index);
}

/* Marks the kernel, and all that share a sample with a marked one. */
static void mark_rivals(const struct fitting *fitting, bool *marked, int index)
{
    const struct device *device = fitting->device;
    marked[index] = true;
    for (int i = 0; i < fitting->request->count; i++) {
        const struct load *load = &fitting->request->samples[i].load;
        for (int other = 0; other < device->kernels.count && kernel_serves(&device->kernels.at[index], load); other++)
            if (!marked[other] && kernel_serves(&device->kernels.at[other], load))
                mark_rivals(fitting, marked, other);
    }
}

/* Blending can lead to a better minimum or to a worse one, so each schedule is tried from the start. */
static void fit_rivals(struct fitting *fitting)
{
    static const double schedules[][4] = {{0}, {30, 0}, {10, 30, 0}, {4, 10, 30, 0}};
    struct unknown *unknowns = fitting->problem.unknowns.at;
    int count = fitting->problem.unknowns.count;
    double least = HUGE_VAL, *best = NEW(&fitting->arena, double, count);
    for (size_t i = 0; i < LENGTH(schedules); i++) {
        for (int j = 0; j < count; j++)
            *unknowns[j].value = unknowns[j].start;
        for (size_t j = 0; j <= i; j++) {
            fitting->sharpness = schedules[i][j];
            solve(&fitting->problem, ITERATIONS);
        }
        double loss = problem_loss(&fitting->problem);
        for (int j = 0; (!i || loss < least) && j < count; j++)
            best[j] = *unknowns[j].value;
        least = fmin(least, loss);
    }
    for (int j = 0; j < count; j++)
        *unknowns[j].value = best[j];
}

/* Work that no kernel serves gets a plain one for its family. */
static void add_missing_kernels(struct device *device, struct arena *arena, const struct fit_request *request)
{
    for (const struct sample *sample = request->samples;
         sample < request->samples + request->count && device->kernels.count < MAX_KERNELS; sample++) {
        if (sample->load.plain || price(&sample->load, device).kernel >= 0)
            continue;
        bool depthwise = sample->load.depthwise;
        struct kernel kernel = kernel_new(depthwise ? "depthwise" : family_names[sample->load.family]);
        for (int i = 0; i < device->kernels.count; i++)
            if (equal(device->kernels.at[i].name, kernel.name))
                kernel.name = arena_printf(arena, "%s-%d", kernel.name, device->kernels.count);
        kernel.serves = (struct op_set){.families = depthwise ? 0 : 1U << sample->load.family, .depthwise = depthwise};
        kernel.except.depthwise = !depthwise && sample->load.family == FAMILY_CONV;
        kernel.parallelization_efficiency = kernel.memory_bandwidth_utilization = 0.5;
        kernel.link_utilization = sample->load.ranks ? 0.5 : 1;
        kernel.overlap = 0.5;
        kernel.initialization_overhead = 1e-6;
        PUSH(arena, device->kernels, kernel);
    }
}

void fit_device(struct device *device, struct arena *arena, const struct fit_request *request)
{
    struct fitting fitting = {device, request, .problem = {.residual = residual, .context = &fitting}};
    bool done[MAX_KERNELS] = {0};
    add_missing_kernels(device, arena, request);
    fit_rates(&fitting);
    for (int i = 0; i < device->kernels.count && request->step(request->context, i, device->kernels.count); i++) {
        bool rivals[MAX_KERNELS] = {0};
        if (done[i])
            continue;
        mark_rivals(&fitting, rivals, i);
        begin_problem(&fitting, rivals);
        for (int j = 0; j < device->kernels.count; j++) {
            done[j] |= rivals[j];
            if (rivals[j])
                add_kernel_unknowns(&fitting, j);
        }
        if (fitting.rows.count)
            fit_rivals(&fitting);
    }
    arena_free(&fitting.arena);
}
