/* Robust nonlinear least squares, by Levenberg-Marquardt, on the logarithms of positive unknowns. */
#ifndef DEVICE_SOLVER_H
#define DEVICE_SOLVER_H

#include "base/arena.h"

struct unknown {
    double *value;
    double start, least, most;
    double spread; /* how far its logarithm may move for the cost of one badly predicted row */
    int part;      /* unknowns of one part matter to the same rows */
};

enum { FRESH = -1 };

struct problem {
    ARRAY(struct unknown) unknowns;
    int row_count;
    const double *weights;

    /* `changed` is FRESH for a row's first evaluation, and then the part of the one unknown that differs. */
    double (*residual)(void *context, int row, int changed);
    const bool *matters; /* by part, to the row that was last evaluated afresh */
    void *context;
};

double problem_loss(const struct problem *problem);
void solve(const struct problem *problem, int iterations);

#endif
