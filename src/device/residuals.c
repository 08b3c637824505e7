/* What a fit leaves unexplained, by kernel. */
#include "device/evidence.h"
#include "device/fit.h"

#include <math.h>
#include <stdlib.h>

struct residual {
    double error; /* the logarithm of measured over predicted */
    double weight;
};

struct kernel_rows {
    struct timings timings;
    ARRAY(struct residual) residuals;
    double weight, rows; /* a sample of several kernels counts for each by its share of the time */
};

static int by_error(const void *a, const void *b)
{
    double first = ((const struct residual *)a)->error, second = ((const struct residual *)b)->error;
    return (first > second) - (first < second);
}

/* The error below which this share of the weight lies. The residuals are in order. */
static double quantile(const struct kernel_rows *rows, double share)
{
    double left = share * rows->weight;
    int at = 0;
    while (at < rows->residuals.count - 1 && (left -= rows->residuals.at[at].weight) > 0)
        at++;
    return rows->residuals.at[at].error;
}

/* The root of the mean square, over the rows and one more that has the assumed error. */
static double with_assumed_row(double error, double rows, double assumed)
{
    return sqrt((rows * error * error + assumed * assumed) / (rows + 1));
}

/* A few rows time something else, such as a library's slow path, and take ten times as long. So each end is found from
 * the deviation on its side, as that of a normal distribution would be. */
static struct span likely_residuals(struct kernel_rows *rows)
{
    const double within_a_deviation = 0.3413, deviations = 1.645;
    qsort(rows->residuals.at, (size_t)rows->residuals.count, sizeof *rows->residuals.at, by_error);
    double middle = quantile(rows, 0.5);
    double under = fmin(middle + deviations * (quantile(rows, 0.5 - within_a_deviation) - middle), 0);
    double over = fmax(middle + deviations * (quantile(rows, 0.5 + within_a_deviation) - middle), 0);
    return (struct span){exp(-with_assumed_row(under, rows->rows, log(ASSUMED_RESIDUALS.low))),
                         exp(with_assumed_row(over, rows->rows, log(ASSUMED_RESIDUALS.high)))};
}

/* A run's least call has a weight so that it is fitted at all. Squared, that is next to nothing, as its time is. */
static void add_sample(struct kernel_rows *by_kernel, struct arena *arena, const struct sample *sample,
                       const struct device *device)
{
    double ms = sample_ms(sample, device), weight = sample->weight * MIN(sample->weight, 1);
    for (int i = 0; i < sample->part_count; i++) {
        struct price part = price_part(&sample->parts[i].demand, device);
        if (part.kernel < 0)
            continue;
        struct kernel_rows *rows = &by_kernel[part.kernel];
        double share = part.latency_ms / ms;
        timings_add(&rows->timings, &sample->parts[i].demand);
        PUSH(arena, rows->residuals, (struct residual){log(sample->ms / ms), weight * share});
        rows->weight += weight * share;
        rows->rows += share;
    }
}

static bool is_inherited(const struct kernel *kernel, int index, const struct device *base)
{
    return index < base->kernels.count && base->kernels.at[index].timings == kernel->timings;
}

void record_timings(struct device *device, const struct device *base, struct arena *arena, const struct sample *samples,
                    int count)
{
    struct kernel_rows *by_kernel = NEW(arena, struct kernel_rows, device->kernels.count);
    for (int i = 0; i < count; i++)
        add_sample(by_kernel, arena, &samples[i], device);
    for (int i = 0; i < device->kernels.count; i++) {
        struct kernel_rows *rows = &by_kernel[i];
        struct kernel *kernel = &device->kernels.at[i];
        if (rows->residuals.count) {
            rows->timings.residuals = likely_residuals(rows);
        } else if (kernel->timings && !is_inherited(kernel, i, base)) {
            rows->timings = *kernel->timings;
            rows->timings.unlike = kernel_unlikeness(kernel, device);
        } else {
            continue;
        }
        rows->timings.preset = device;
        kernel->timings = &rows->timings;
    }
}
