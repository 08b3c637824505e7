#include "device/solver.h"

#include <math.h>
#include <string.h>

/* Residuals below this count as squares, and larger ones ever less, so that outliers do not steer. */
#define TYPICAL 0.08

/* A gain below this share of the loss no longer shows in the median error. */
#define SETTLED 5e-3

static double distance(const struct unknown *unknown)
{
    return log(*unknown->value / unknown->start) / unknown->spread;
}

double problem_loss(const struct problem *problem)
{
    double loss = 0;
    for (int row = 0; row < problem->row_count; row++) {
        double ratio = problem->residual(problem->context, row, FRESH) / TYPICAL;
        loss += problem->weights[row] * log1p(ratio * ratio);
    }
    for (int i = 0; i < problem->unknowns.count; i++)
        loss += distance(&problem->unknowns.at[i]) * distance(&problem->unknowns.at[i]);
    return loss;
}

/* The normal equations, of which only the lower triangle is kept, and the room to solve them. */
struct system {
    size_t size;
    double *matrix, *gradient, *factor, *step, *before;
    struct slope {
        size_t unknown;
        double value;
    } * slopes; /* of one row; most unknowns have none */
};

static void add_row(const struct problem *problem, const struct system *system, int row)
{
    const double nudge = 1e-4;
    double residual = problem->residual(problem->context, row, FRESH),
           weight = problem->weights[row] / (TYPICAL * TYPICAL + residual * residual);
    size_t count = 0;
    for (size_t i = 0; i < system->size; i++) {
        const struct unknown *unknown = &problem->unknowns.at[i];
        if (!problem->matters[unknown->part])
            continue;
        *unknown->value = system->before[i] * (1 - nudge);
        double slope = (residual - problem->residual(problem->context, row, unknown->part)) / nudge;
        *unknown->value = system->before[i];
        system->gradient[i] += weight * residual * slope;
        system->slopes[count++] = (struct slope){i, slope};
        for (size_t j = 0; j < count; j++)
            system->matrix[i * system->size + system->slopes[j].unknown] += weight * slope * system->slopes[j].value;
    }
}

static void linearise(const struct problem *problem, const struct system *system)
{
    size_t n = system->size;
    memset(system->matrix, 0, n * n * sizeof(double));
    for (size_t i = 0; i < n; i++) {
        const struct unknown *unknown = &problem->unknowns.at[i];
        system->before[i] = *unknown->value;
        system->gradient[i] = distance(unknown) / unknown->spread;
        system->matrix[i * n + i] = 1 / (unknown->spread * unknown->spread);
    }
    for (int row = 0; row < problem->row_count; row++)
        add_row(problem, system, row);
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

/* Stops once a step gains little. No step moves an unknown by more than a factor of e. */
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
                            NEW(&arena, struct slope, n)};
    double loss = problem_loss(problem), damping = 10, gain = HUGE_VAL;
    for (int iteration = 0; n && iteration < iterations && gain > SETTLED * loss; iteration++) {
        linearise(problem, &system);
        for (gain = 0; gain <= 0 && damping < 1e6;) {
            find_step(&system, damping);
            for (size_t i = 0; i < n; i++) {
                const struct unknown *unknown = &problem->unknowns.at[i];
                *unknown->value = fmin(fmax(system.before[i] * exp(fmin(fmax(system.step[i], -1), 1)), unknown->least),
                                       unknown->most);
            }
            gain = fmax(loss - problem_loss(problem), 0);
            damping *= gain > 0 ? 0.3 : 8;
        }
        loss -= gain;
        for (size_t i = 0; gain <= 0 && i < n; i++)
            *problem->unknowns.at[i].value = system.before[i];
    }
    arena_free(&arena);
}
