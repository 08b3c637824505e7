/* Charts on a canvas. */
#ifndef REPORT_PLOT_H
#define REPORT_PLOT_H

#include "base/units.h"
#include "report/canvas.h"
#include "report/rows.h"
#include "workspace/sweep.h"

struct scale {
    const char *title;
    enum unit unit;
    double low, high;
    bool logarithmic;
};

struct plot {
    struct canvas *canvas;
    struct box area; /* inside the axes */
    struct scale x, y;
};

/* What the axes leave of a box. */
struct box plot_area(struct box box);

/* Draws labelled axes within the box, and returns the plot inside them. */
struct plot plot_axes(struct canvas *canvas, struct box box, struct scale x, struct scale y);
int plot_column(const struct plot *plot, double x);
int plot_row(const struct plot *plot, double y);
void plot_line(const struct plot *plot, double x1, double y1, double x2, double y2, int style);
void plot_mark(const struct plot *plot, double x, double y, uint32_t fancy, char plain, int style);

/* A figure against a sweep's first axis, with a line for each value of the others. `chosen` may be -1. */
void plot_sweep(struct canvas *canvas, struct arena *arena, struct box box, const struct sweep *sweep,
                const struct total *figure, int chosen);

#endif
