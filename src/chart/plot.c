#include "chart/plot.h"

#include <math.h>

enum { LABEL_WIDTH = 9, BRAILLE = 0x2800 };

/* How far along the scale a value lies, from 0 to 1. */
static double scale_fraction(struct scale scale, double value)
{
    double along = scale.logarithmic ? log(value / scale.low) / log(scale.high / scale.low)
                                     : (value - scale.low) / (scale.high - scale.low);
    return isnan(along) ? 0 : fmin(fmax(along, 0), 1);
}

int plot_column(const struct plot *plot, double x)
{
    return plot->area.x + (int)lround(scale_fraction(plot->x, x) * (plot->area.width - 1));
}

int plot_row(const struct plot *plot, double y)
{
    return plot->area.y + (int)lround((1 - scale_fraction(plot->y, y)) * (plot->area.height - 1));
}

int find_ticks(struct scale scale, int most, double ticks[static 64])
{
    int count = 0;
    most = MIN(MAX(most, 2), 60);
    if (scale.logarithmic) {
        double base = scale.unit == UNIT_PLAIN ? 2 : 10, first = ceil(log(scale.low) / log(base) - 1e-9),
               last = floor(log(scale.high) / log(base) + 1e-9);
        double stride = fmax(ceil((last - first + 1) / most), 1);
        for (; count < most && first + count * stride <= last; count++)
            ticks[count] = pow(base, first + count * stride);
        return count;
    }
    double rough = (scale.high - scale.low) / (most - 1), magnitude = pow(10, floor(log10(rough)));
    double step = magnitude * (rough <= magnitude       ? 1
                               : rough <= 2 * magnitude ? 2
                               : rough <= 5 * magnitude ? 5
                                                        : 10),
           first = ceil(scale.low / step - 1e-9);
    for (; count < most && (first + count) * step <= scale.high * (1 + 1e-9); count++)
        ticks[count] = (first + count) * step;
    return count;
}

static struct label without_zeros(struct label label)
{
    char *point = strchr(label.text, '.');
    if (!point)
        return label;
    char *end = point + 1 + strspn(point + 1, "0123456789"), *kept = end;
    while (kept[-1] == '0')
        kept--;
    memmove(kept - (kept[-1] == '.'), end, strlen(end) + 1);
    return label;
}

struct label tick_label(double value, enum unit unit)
{
    return without_zeros(format_unit(value, unit == UNIT_PLAIN && value >= 1e7 ? UNIT_COUNT : unit));
}

struct box plot_area(struct box box)
{
    return (struct box){box.x + LABEL_WIDTH + 1, box.y + 1, MAX(box.width - LABEL_WIDTH - 3, 2),
                        MAX(box.height - 3, 2)};
}

struct plot plot_axes(struct canvas *canvas, struct box box, struct scale x, struct scale y)
{
    struct plot plot = {canvas, plot_area(box), x, y};
    struct box area = plot.area;
    int bottom = area.y + area.height, end = box.x + box.width, title = end - 1 - display_width(x.title), written = 0;
    double ticks[64];
    canvas_text(canvas, box.x + 1, box.y, end, y.title, STYLE_STRONG);
    canvas_rule(canvas, (struct box){area.x - 1, area.y, 1, area.height});
    canvas_rule(canvas, (struct box){area.x, bottom, area.width, 1});
    canvas_mark(canvas, area.x - 1, bottom, 0x2514, '+', STYLE_DIM);
    for (int i = 0, count = find_ticks(y, area.height / 2 + 1, ticks); i < count; i++) {
        struct label label = tick_label(ticks[i], y.unit);
        canvas_text(canvas, MAX(area.x - 2 - display_width(label.text), box.x), plot_row(&plot, ticks[i]), area.x - 1,
                    label.text, STYLE_PLAIN);
        canvas_mark(canvas, area.x - 1, plot_row(&plot, ticks[i]), 0x2524, '+', STYLE_DIM);
    }
    for (int i = 0, count = find_ticks(x, area.width / 9 + 1, ticks); i < count; i++) {
        struct label label =
            x.setting ? without_zeros(format_setting(x.setting, ticks[i])) : tick_label(ticks[i], x.unit);
        int column = plot_column(&plot, ticks[i]), width = display_width(label.text), start = column - width / 2;
        canvas_mark(canvas, column, bottom, 0x252C, '+', STYLE_DIM);
        if (start > written && start + width < title)
            written = canvas_text(canvas, start, bottom + 1, end, label.text, STYLE_PLAIN);
    }
    canvas_text(canvas, MAX(title, box.x), bottom + 1, end, x.title, STYLE_STRONG);
    return plot;
}

/* In braille, whose cells have 2 x 4 dots. */
void plot_line(const struct plot *plot, double x1, double y1, double x2, double y2, int style)
{
    static const uint32_t dots[4][2] = {{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}};
    struct box area = plot->area;
    double across[] = {scale_fraction(plot->x, x1), scale_fraction(plot->x, x2)},
           down[] = {1 - scale_fraction(plot->y, y1), 1 - scale_fraction(plot->y, y2)};
    int steps = 1 + (int)fmax(fabs(across[1] - across[0]) * area.width * 2, fabs(down[1] - down[0]) * area.height * 4);
    for (int i = 0; i <= steps; i++) {
        int x = (int)(2 * ((across[0] + (across[1] - across[0]) * i / steps) * (area.width - 1) + 0.5));
        int y = (int)(4 * ((down[0] + (down[1] - down[0]) * i / steps) * (area.height - 1) + 0.5));
        const struct glyph *glyph = canvas_at(plot->canvas, area.x + x / 2, area.y + y / 4);
        if (glyph && (glyph->code == ' ' || (glyph->code & ~0xFFU) == BRAILLE))
            canvas_mark(plot->canvas, area.x + x / 2, area.y + y / 4,
                        (glyph->code == ' ' ? BRAILLE : glyph->code) | dots[y % 4][x % 2], '.', style);
    }
}

void plot_mark(const struct plot *plot, double x, double y, uint32_t fancy, char plain, int style)
{
    canvas_mark(plot->canvas, plot_column(plot, x), plot_row(plot, y), fancy, plain, style);
}

static bool axis_number(const struct axis_values *axis, int index, double *value)
{
    const char *text = axis->values.at[index];
    return parse_factor(text, value) || parse_measure(text, axis->measure, value);
}

int fullest_layer(const double *heights, int count, double low, double high)
{
    int fullest = 0;
    double below = 0, most = 0;
    for (int layer = 0; layer < count; below += heights[layer++]) {
        double part = fmin(below + heights[layer], high) - fmax(below, low);
        fullest = part > most ? layer : fullest;
        most = fmax(most, part);
    }
    return fullest;
}

bool sweep_is_of_names(const struct sweep *sweep)
{
    double value;
    for (int i = 0; i < sweep->axes.at->values.count; i++)
        if (!axis_number(sweep->axes.at, i, &value))
            return true;
    return false;
}

const char *sweep_label(const struct sweep *sweep, int point, int axis, struct arena *arena)
{
    const struct axis_values *own = &sweep->axes.at[axis];
    const char *typed = sweep_value(sweep, point, axis);
    /* Values lie closest at the ends of a range. */
    for (int end = 0; end < 2 && own->values.count > 1; end++) {
        const char *const *pair = &own->values.at[end ? own->values.count - 2 : 0];
        if (equal(setting_in_unit(arena, own->key, pair[0]), setting_in_unit(arena, own->key, pair[1])))
            return typed;
    }
    return setting_in_unit(arena, own->key, typed);
}

static double *axis_positions(const struct axis_values *axis, struct arena *arena, struct scale *scale)
{
    int count = axis->values.count;
    double *positions = NEW(arena, double, count);
    *scale = (struct scale){axis->key, UNIT_PLAIN, HUGE_VAL, -HUGE_VAL, .logarithmic = false};
    for (int i = 0; i < count; i++) {
        axis_number(axis, i, &positions[i]);
        scale->low = fmin(scale->low, positions[i]);
        scale->high = fmax(scale->high, positions[i]);
    }
    scale->logarithmic = count > 3 && scale->low > 0 && scale->high >= 8 * scale->low &&
                         positions[count / 2] < (scale->low + scale->high) / 2.5;
    if (axis->measure != MEASURE_SIZE && !is_factor(axis->values.at[0]))
        scale->setting = axis->key;
    /* A quantity's ticks are round in tens, and a size's in twos. */
    bool is_quantity = scale->setting && (axis->measure != MEASURE_AMOUNT || scale->high >= 1e6);
    scale->unit = is_quantity || scale->low >= 1e6 ? UNIT_COUNT : UNIT_PLAIN;
    scale->high += scale->high == scale->low;
    return positions;
}

static double figure_at(const struct point *point, const struct total *figure)
{
    return point->error ? NAN : total_value(&point->summary, figure);
}

struct cell point_cell(const struct point *point, const struct total *const *shown, int column, struct arena *arena)
{
    if (shown[column])
        return number_cell(arena, total_value(&point->summary, shown[column]), shown[column]->unit);
    const char *likely = likely_text(arena, &point->summary, shown[column - 1]);
    return (struct cell){likely ? likely : "?", .value = NAN};
}

const char *title_in_sweep(const struct sweep *sweep, const struct total *total, struct arena *arena)
{
    return total ? total_title(sweep->graph, sweep_is_of_servers(sweep), total, arena) : "likely";
}

double sweep_share(const struct sweep *sweep, const struct total *figure, int point)
{
    double largest = 0, value = point < sweep->points.count ? figure_at(&sweep->points.at[point], figure) : 0;
    for (int i = 0; i < sweep->points.count; i++)
        largest = fmax(largest, figure_at(&sweep->points.at[i], figure));
    return value > 0 ? value / largest : 0;
}

/* A line stands at each point of a sweep that is overloaded beside one that is not. */
static void mark_overload(const struct plot *plot, const struct sweep *sweep, const double *positions)
{
    static const char label[] = "overload";
    const struct point *points = sweep->points.at;
    int lines = sweep_size(sweep) / sweep->axes.at->values.count, right = plot->area.x + plot->area.width;
    for (int i = lines; i < sweep->points.count; i++) {
        bool is_over = is_overloaded(&points[i].summary);
        if (points[i].error || points[i - lines].error || is_over == is_overloaded(&points[i - lines].summary))
            continue;
        int x = plot_column(plot, positions[i / lines - !is_over]), width = (int)sizeof label;
        for (int y = plot->area.y; y < plot->area.y + plot->area.height; y++)
            canvas_mark(plot->canvas, x, y, 0x2506, '!', STYLE_WORSE);
        canvas_text(plot->canvas, x + width < right ? x + 1 : x - width + 1, plot->area.y, right, label, STYLE_WORSE);
    }
}

static struct span likely_at(const struct point *point, const struct total *figure)
{
    return point->error ? (struct span){NAN, NAN} : likely_values(&point->summary, figure);
}

/* Shades what is still blank between two points' ranges. */
static void shade_band(const struct plot *plot, const double x[2], struct span from, struct span to)
{
    int first = plot_column(plot, x[0]), last = plot_column(plot, x[1]), rows = plot->area.height - 1;
    for (int column = MIN(first, last); !isnan(from.low + to.low) && column <= MAX(first, last); column++) {
        double along = first == last ? 0 : (double)(column - first) / (last - first);
        double low = (1 - along) * scale_fraction(plot->y, from.low) + along * scale_fraction(plot->y, to.low);
        double high = (1 - along) * scale_fraction(plot->y, from.high) + along * scale_fraction(plot->y, to.high);
        for (int row = (int)lround((1 - high) * rows); row <= lround((1 - low) * rows); row++) {
            const struct glyph *glyph = canvas_at(plot->canvas, column, plot->area.y + row);
            if (glyph && glyph->code == ' ')
                canvas_mark(plot->canvas, column, plot->area.y + row, 0x2591, ':', STYLE_DIM);
        }
    }
}

void plot_sweep(struct canvas *canvas, struct arena *arena, struct box box, const struct sweep *sweep,
                const struct total *figure, int chosen)
{
    static const int styles[] = {STYLE_ACCENT, STYLE_COMPUTE, STYLE_OVERHEAD, STYLE_EDITED};
    struct scale x, y = {title_in_sweep(sweep, figure, arena), figure->unit, HUGE_VAL, 0, .logarithmic = false};
    const double *positions = axis_positions(sweep->axes.at, arena, &x);
    int count = sweep->axes.at->values.count, lines = sweep_size(sweep) / count;
    /* Bands would hide each other, so only one line has its own: the chosen point's, or the first. */
    int banded = MAX(chosen, 0) % lines;
    bool any_over = false, has_band = false;
    for (int i = 0; i < sweep->points.count; i++) {
        y.low = fmin(y.low, figure_at(&sweep->points.at[i], figure));
        y.high = fmax(y.high, figure_at(&sweep->points.at[i], figure));
        any_over |= lacks_room(sweep->points.at[i].headroom);
        y.high = fmax(y.high, likely_at(&sweep->points.at[i], figure).high);
        has_band |= likely_at(&sweep->points.at[i], figure).high > 0;
    }
    y.logarithmic = x.logarithmic && y.low > 0 && y.high >= 30 * y.low;
    y.low = y.logarithmic ? y.low : 0;
    y.high = y.high > 0 ? y.high : 1;
    const char *band =
        lines > 1 ? arena_printf(arena, "   shaded: likely for %c", 'A' + banded % 26) : "   shaded: likely";
    y.title = arena_printf(arena, "%s%s%s%s", y.title, y.logarithmic ? " (log)" : "", has_band ? band : "",
                           any_over ? "   x: does not fit" : "");
    struct plot plot = plot_axes(canvas, box, x, y);
    mark_overload(&plot, sweep, positions);
    for (int i = lines; i < sweep->points.count; i++) {
        double from = figure_at(&sweep->points.at[i - lines], figure), to = figure_at(&sweep->points.at[i], figure);
        if (!isnan(from + to))
            plot_line(&plot, positions[i / lines - 1], from, positions[i / lines], to,
                      styles[(size_t)(i % lines) % LENGTH(styles)]);
    }
    for (int i = lines + banded; i < sweep->points.count; i += lines)
        shade_band(&plot, &positions[i / lines - 1], likely_at(&sweep->points.at[i - lines], figure),
                   likely_at(&sweep->points.at[i], figure));
    for (int i = 0; i < sweep->points.count; i++) {
        const struct point *point = &sweep->points.at[i];
        bool is_over = lacks_room(point->headroom);
        char letter = (char)(is_over ? 'x' : lines > 1 ? 'A' + i % lines % 26 : '*');
        int style = is_over ? STYLE_WORSE : styles[(size_t)(i % lines) % LENGTH(styles)];
        if (!isnan(figure_at(point, figure)) &&
            (count <= plot.area.width / 2 || is_over || i >= sweep->points.count - lines))
            plot_mark(&plot, positions[i / lines], figure_at(point, figure), letter == '*' ? 0x25CF : (uint32_t)letter,
                      letter, style | (i == chosen ? STYLE_SELECTED : 0));
    }
}

static struct scale scale_of_total(const struct sweep *sweep, const struct total *total, struct arena *arena)
{
    struct scale scale = {title_in_sweep(sweep, total, arena), total->unit, HUGE_VAL, .high = -HUGE_VAL};
    EACH (const struct point, point, sweep->points) {
        scale.low = fmin(scale.low, figure_at(point, total));
        scale.high = fmax(scale.high, figure_at(point, total));
    }
    scale.logarithmic = scale.low > 0 && scale.high >= 30 * scale.low;
    if (scale.logarithmic)
        scale.title = arena_printf(arena, "%s (log)", scale.title);
    else
        scale.low = fmin(scale.low, 0);
    scale.high = scale.high > scale.low ? scale.high : scale.low + 1;
    return scale;
}

void plot_front(struct canvas *canvas, struct arena *arena, struct box box, const struct sweep *sweep, int chosen)
{
    const struct total *up = sweep->aims[0].total, *across = sweep->aims[1].total;
    struct plot plot = plot_axes(canvas, box, scale_of_total(sweep, across, arena), scale_of_total(sweep, up, arena));
    int_array front = sweep_front(sweep, arena);
    const struct point *last = NULL;
    EACH (const int, index, front) {
        const struct point *point = &sweep->points.at[*index];
        if (lacks_room(point->headroom))
            continue;
        if (last)
            plot_line(&plot, figure_at(last, across), figure_at(last, up), figure_at(point, across),
                      figure_at(point, up), STYLE_ACCENT);
        last = point;
    }
    EACH (const struct point, point, sweep->points)
        if (!isnan(figure_at(point, across) + figure_at(point, up)))
            plot_mark(&plot, figure_at(point, across), figure_at(point, up), 'o', 'o', STYLE_DIM);
    EACH (const int, index, front) {
        const struct point *point = &sweep->points.at[*index];
        bool is_over = lacks_room(point->headroom);
        plot_mark(&plot, figure_at(point, across), figure_at(point, up), is_over ? 'x' : 0x25CF, is_over ? 'x' : '*',
                  is_over ? STYLE_WORSE : STYLE_ACCENT);
    }
    const struct point *point = chosen >= 0 && chosen < sweep->points.count ? &sweep->points.at[chosen] : NULL;
    if (!point || isnan(figure_at(point, across) + figure_at(point, up)))
        return;
    struct glyph *mark =
        canvas_at(canvas, plot_column(&plot, figure_at(point, across)), plot_row(&plot, figure_at(point, up)));
    if (mark)
        mark->style |= STYLE_SELECTED;
}
