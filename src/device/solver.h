/* Robust nonlinear least squares, by Levenberg-Marquardt, on the logarithms of positive unknowns. */
#ifndef DEVICE_SOLVER_H
#define DEVICE_SOLVER_H

#include "base/arena.h"

struct unknown {
    double *value;
    double start, least, most;
    double spread; /* how far its logarithm may move for the cost of one badly predicted row */
    int part;      /* passed to `residual`, which may use it to skip what cannot have changed */
};

struct problem {
    ARRAY(struct unknown) unknowns;
    int row_count;
    const double *weights;

    /* `changed` is -1 for a fresh evaluation of a row, and then the part of the one unknown that differs. */
    double (*residual)(void *context, int row, int changed);
    void *context;
};

double problem_loss(const struct problem *problem);
void solve(const struct problem *problem, int iterations);

#endif
