#include "device/solver.h"

#include <math.h>
#include <string.h>

/* Residuals below this count as squares, and larger ones ever less, so that outliers do not steer. */
#define TYPICAL 0.08

static double distance(const struct unknown *unknown)
{
    return log(*unknown->value / unknown->start) / unknown->spread;
}

double problem_loss(const struct problem *problem)
{
    double loss = 0;
    for (int row = 0; row < problem->row_count; row++) {
        double ratio = problem->residual(problem->context, row, -1) / TYPICAL;
        loss += problem->weights[row] * log1p(ratio * ratio);
    }
    for (int i = 0; i < problem->unknowns.count; i++)
        loss += distance(&problem->unknowns.at[i]) * distance(&problem->unknowns.at[i]);
    return loss;
}

struct system {
    size_t size;
    double *matrix, *gradient, *factor, *step, *slopes, *before;
};

static void linearise(const struct problem *problem, const struct system *system)
{
    const double nudge = 1e-4;
    size_t n = system->size;
    memset(system->matrix, 0, n * n * sizeof(double));
    for (size_t i = 0; i < n; i++) {
        const struct unknown *unknown = &problem->unknowns.at[i];
        system->before[i] = *unknown->value;
        system->gradient[i] = distance(unknown) / unknown->spread;
        system->matrix[i * n + i] = 1 / (unknown->spread * unknown->spread);
    }
    for (int row = 0; row < problem->row_count; row++) {
        double residual = problem->residual(problem->context, row, -1),
               weight = problem->weights[row] / (TYPICAL * TYPICAL + residual * residual);
        for (size_t i = 0; i < n; i++) {
            const struct unknown *unknown = &problem->unknowns.at[i];
            *unknown->value = system->before[i] * (1 - nudge);
            system->slopes[i] = (residual - problem->residual(problem->context, row, unknown->part)) / nudge;
            *unknown->value = system->before[i];
            system->gradient[i] += weight * residual * system->slopes[i];
            for (size_t j = 0; system->slopes[i] && j <= i; j++)
                system->matrix[i * n + j] += weight * system->slopes[i] * system->slopes[j];
        }
    }
    /* An unknown that presses against a bound sits this step out. */
    for (size_t i = 0; i < n; i++)
        if (system->gradient[i] < 0 ? system->before[i] >= problem->unknowns.at[i].most
                                    : system->before[i] <= problem->unknowns.at[i].least)
            system->matrix[i * n + i] = 1e30;
}

/* By Cholesky's method, on the lower triangle. */
static void find_step(const struct system *system, double damping)
{
    size_t n = system->size;
    double *factor = system->factor, *step = system->step;
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j <= i; j++) {
            double sum = system->matrix[i * n + j] + (i == j ? damping : 0);
            for (size_t k = 0; k < j; k++)
                sum -= factor[i * n + k] * factor[j * n + k];
            factor[i * n + j] = i == j ? sqrt(fmax(sum, 1e-12)) : sum / factor[j * n + j];
        }
        step[i] = -system->gradient[i];
        for (size_t k = 0; k < i; k++)
            step[i] -= factor[i * n + k] * step[k];
        step[i] /= factor[i * n + i];
    }
    for (size_t i = n; i--;) {
        for (size_t k = i + 1; k < n; k++)
            step[i] -= factor[k * n + i] * step[k];
        step[i] /= factor[i * n + i];
    }
}

void solve(const struct problem *problem, int iterations)
{
    struct arena arena = {0};
    size_t n = (size_t)problem->unknowns.count;
    struct system system = {n,
                            NEW(&arena, double, n *n),
                            NEW(&arena, double, n),
                            NEW(&arena, double, n *n),
                            NEW(&arena, double, n),
                            NEW(&arena, double, n),
                            NEW(&arena, double, n)};
    double loss = problem_loss(problem), damping = 10, gain = HUGE_VAL;
    for (int iteration = 0; n && iteration < iterations && gain > 1e-6 * loss; iteration++) {
        linearise(problem, &system);
        for (gain = 0; gain <= 0 && damping < 1e8;) {
            find_step(&system, damping);
            for (size_t i = 0; i < n; i++) {
                const struct unknown *unknown = &problem->unknowns.at[i];
                *unknown->value = fmin(fmax(system.before[i] * exp(fmin(fmax(system.step[i], -1), 1)), unknown->least),
                                       unknown->most);
            }
            gain = fmax(loss - problem_loss(problem), 0);
            damping *= gain > 0 ? 0.3 : 4;
        }
        loss -= gain;
        for (size_t i = 0; gain <= 0 && i < n; i++)
            *problem->unknowns.at[i].value = system.before[i];
    }
    arena_free(&arena);
}
