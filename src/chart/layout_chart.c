#include "chart/layout_chart.h"

#include <math.h>

enum { WORK, RECOMPUTATION, COMMUNICATION, BUBBLE, PART_COUNT };

static const struct {
    const char *name;
    struct mark mark;
} parts[PART_COUNT] = {
    [WORK] = {"work", {0x2588, '#', STYLE_COMPUTE}},
    [RECOMPUTATION] = {"recomputation", {0x2593, 'r', STYLE_MEMORY}},
    [COMMUNICATION] = {"communication", {0x2592, '~', STYLE_OVERHEAD}},
    [BUBBLE] = {"pipeline bubble", {0x2591, '.', STYLE_PLAIN}},
};

static void draw_time(struct canvas *canvas, struct box bar, const struct costed_layout *costed, double longest_ms)
{
    const struct summary *summary = &costed->point.summary;
    /* fmax takes a part that the job lacks, which is NaN, as 0. */
    double ms[PART_COUNT] = {0, fmax(costed->recompute_ms, 0), fmax(summary->exposed_communication_ms, 0),
                             fmax(summary->bubble_ms, 0)};
    ms[WORK] = summary->total_latency_ms - ms[RECOMPUTATION] - ms[COMMUNICATION] - ms[BUBBLE];
    double end_ms = 0;
    for (int part = 0, x = 0; part < PART_COUNT; part++)
        for (end_ms += ms[part]; x < bar.width && x + 0.5 < end_ms / longest_ms * bar.width; x++)
            canvas_put(canvas, bar.x + x, bar.y, parts[part].mark);
}

void draw_layout_bars(struct canvas *canvas, struct box box, layout_array ranking, int chosen, double capacity)
{
    enum { NUMBER_WIDTH = 5 };
    int end = box.x + box.width - 1, memory_x = end - box.width / 6, x = box.x + NUMBER_WIDTH;
    double longest_ms = 0;
    EACH (const struct costed_layout *const, costed, ranking)
        longest_ms = fmax(longest_ms, (*costed)->point.summary.total_latency_ms);
    x = canvas_text(canvas, x, box.y, memory_x, "TIME", STYLE_STRONG);
    for (int part = 0; part < PART_COUNT; part++) {
        canvas_put(canvas, x + 2, box.y, parts[part].mark);
        x = canvas_text(canvas, x + 4, box.y, memory_x, parts[part].name, STYLE_PLAIN);
    }
    canvas_text(canvas, memory_x, box.y, end, capacity > 0 ? "MEMORY FILLED" : "", STYLE_STRONG);
    for (int row = 0, y = box.y + 1; row < ranking.count && y < box.y + box.height; row++, y++) {
        canvas_text(canvas, box.x + 1, y, end, format_exact(row + 1).text,
                    row == chosen ? STYLE_SELECTED : STYLE_PLAIN);
        draw_time(canvas, (struct box){box.x + NUMBER_WIDTH, y, memory_x - box.x - NUMBER_WIDTH - 2, 1},
                  ranking.at[row], longest_ms);
        for (int column = memory_x; capacity > 0 && column < end; column++)
            canvas_mark(canvas, column, y, 0xB7, '.', STYLE_DIM);
        if (capacity > 0)
            canvas_bar(canvas, memory_x, y, end - memory_x,
                       ranking.at[row]->point.summary.total_memory_bytes / capacity, STYLE_MEMORY);
    }
}

void plot_trade_offs(struct canvas *canvas, struct box box, trade_off_array frontier, bool has_choices,
                     layout_array ranking, int chosen)
{
    enum { MOST_MARKS = 9 };
    struct scale x = {"tokens/s for each user", UNIT_COUNT, .low = 0},
                 y = {"tokens/s for each device", UNIT_COUNT, .low = 0};
    EACH (const struct trade_off, point, frontier) {
        x.high = MAX(x.high, point->user_rate);
        y.high = MAX(y.high, point->device_rate);
    }
    y.high = MAX(y.high, ranking.at[0]->point.summary.items_per_device_s);
    struct plot plot = plot_axes(canvas, box, x, y);
    EACH (const struct trade_off, point, frontier) {
        char mark = (char)(has_choices ? 'a' + point->choice : '.');
        plot_mark(&plot, point->user_rate, point->device_rate, has_choices ? (uint32_t)mark : 0xB7, mark, STYLE_PLAIN);
    }
    for (int i = MIN(ranking.count, MOST_MARKS) - 1; i >= 0; i--) {
        const struct summary *summary = &ranking.at[i]->point.summary;
        plot_mark(&plot, 1e3 / summary->per_token_ms, summary->items_per_device_s, (uint32_t)('1' + i), (char)('1' + i),
                  i == chosen ? STYLE_SELECTED : STYLE_PLAIN);
    }
}
