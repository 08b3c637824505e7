/* Integer expressions over dims, compiled once and evaluated at every re-cost. */
#ifndef GRAPH_EXPR_H
#define GRAPH_EXPR_H

#include "base/fault.h"
#include "base/symbols.h"

#include <string.h>

struct expr_step {
    int operation;
    symbol dim; /* a step that reads a dim has its name; the id is 0 if the graph never mentions it */
    const char *name;
    int64_t number; /* a literal, or how many arguments a call takes */
};

struct expr {
    const char *text;
    struct place place;
    int step_count;
    struct expr_step *steps;
};

/* The steps' dim ids are left for the caller to fill in from their names. */
struct expr *expr_compile(struct arena *arena, struct fault *fault, struct place place, const char *text);

/* Whether it is written as one whole number, and so follows no dim. */
bool expr_is_number(const struct expr *expr);

typedef int64_t dim_reader(void *context, const struct expr *expr, const struct expr_step *step);
int64_t expr_evaluate(const struct expr *expr, struct fault *fault, dim_reader *read_dim, void *context);

bool is_name_char(char c);
bool is_dim_name(const char *name);

/* A list of numbers, any of which may be an expression. Reals are kept in the cells as their bits. */
struct numbers {
    int count;
    bool is_real;
    const int64_t *cells;
    const struct expr **exprs; /* NULL if all are literals; else NULL for each literal */
};

static inline double cell_real(int64_t cell)
{
    double real;
    memcpy(&real, &cell, sizeof real);
    return real;
}

static inline int64_t real_cell(double real)
{
    int64_t cell;
    memcpy(&cell, &real, sizeof cell);
    return cell;
}

static inline int64_t floor_div(int64_t a, int64_t b)
{
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static inline int64_t ceil_div(int64_t a, int64_t b)
{
    return a / b + (a % b != 0 && (a < 0) == (b < 0));
}

#endif
