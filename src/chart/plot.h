/* Charts on a canvas. */
#ifndef CHART_PLOT_H
#define CHART_PLOT_H

#include "base/units.h"
#include "draw/canvas.h"
#include "draw/table.h"
#include "search/sweep.h"
#include "view/rows.h"

struct scale {
    const char *title;
    enum unit unit;
    double low, high;
    bool logarithmic;
    const char *setting; /* the key of the setting that it is, whose unit then stands for `unit`; or NULL */
};

struct plot {
    struct canvas *canvas;
    struct box area; /* inside the axes */
    struct scale x, y;
};

/* Round values within the scale, at most `most` of them. */
int find_ticks(struct scale scale, int most, double ticks[static 64]);

/* 10 G, not 10.0 G. */
struct label tick_label(double value, enum unit unit);

/* What the axes leave of a box. */
struct box plot_area(struct box box);

/* Draws labelled axes within the box, and returns the plot inside them. */
struct plot plot_axes(struct canvas *canvas, struct box box, struct scale x, struct scale y);
int plot_column(const struct plot *plot, double x);
int plot_row(const struct plot *plot, double y);
void plot_line(const struct plot *plot, double x1, double y1, double x2, double y2, int style);
void plot_mark(const struct plot *plot, double x, double y, uint32_t fancy, char plain, int style);

/* Of layers that are stacked from 0 up, the one that has most of what lies between `low` and `high`. */
int fullest_layer(const double *heights, int count, double low, double high);

/* Whether the first axis is a list of names, such as presets, which suits bars better than a line. */
bool sweep_is_of_names(const struct sweep *sweep);

/* An axis's value at a point, in its unit: "989 TFLOP/s". It stays as typed if rounding would merge two values. */
const char *sweep_label(const struct sweep *sweep, int point, int axis, struct arena *arena);

/* Of a table whose columns show these totals, where NULL stands for the likely range of the one before. */
struct cell point_cell(const struct point *point, const struct total *const *shown, int column, struct arena *arena);

const char *title_in_sweep(const struct sweep *sweep, const struct total *total, struct arena *arena);

/* A point's figure as a share of the largest so far; 0 if it is not known. */
double sweep_share(const struct sweep *sweep, const struct total *figure, int point);

/* A figure against a sweep's first axis, with a line for each value of the others. `chosen` may be -1. */
void plot_sweep(struct canvas *canvas, struct arena *arena, struct box box, const struct sweep *sweep,
                const struct total *figure, int chosen);

/* The sweep's first aim against its second: the points of its front joined, and the others as dots. */
void plot_front(struct canvas *canvas, struct arena *arena, struct box box, const struct sweep *sweep, int chosen);

#endif
