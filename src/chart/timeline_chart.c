/* A timeline's tracks on a canvas. */
#include "base/file.h"
#include "chart/plot.h"
#include "view/timeline.h"

#include <math.h>

/* Kinds that share a track differ in pattern too, for a screen without colour. */
static const struct mark looks[SPAN_KIND_COUNT] = {
    [SPAN_COMPUTE] = {0x2588, '#', STYLE_COMPUTE},   [SPAN_MEMORY] = {0x2593, '=', STYLE_MEMORY},
    [SPAN_LAUNCH] = {0x2592, '+', STYLE_OVERHEAD},   [SPAN_IO] = {0x259E, '%', STYLE_OVERHEAD},
    [SPAN_LATE] = {0x259A, '*', STYLE_OVERHEAD},     [SPAN_WAIT_HOST] = {0x2571, 'h', STYLE_WORSE},
    [SPAN_WAIT_LINKS] = {0x2573, 'x', STYLE_WORSE},  [SPAN_BUBBLE] = {0x2591, 'o', STYLE_WORSE},
    [SPAN_COLLECTIVE] = {0x2588, '~', STYLE_BETTER}, [SPAN_CALL] = {0x2592, ':', STYLE_PLAIN},
    [SPAN_MEASURED] = {0x2593, 'm', STYLE_PLAIN},    [SPAN_FORWARD] = {0x2592, 'f', STYLE_MEMORY},
    [SPAN_BACKWARD] = {0x2588, 'B', STYLE_COMPUTE},  [SPAN_UPDATE] = {0x259A, 'u', STYLE_OVERHEAD},
    [SPAN_BLOCK] = {0x2500, '-', STYLE_DIM},         [SPAN_IDLE] = {0x2571, 'h', STYLE_WORSE},
    [SPAN_PREDICTED] = {0x2592, 'p', STYLE_PLAIN},   [SPAN_PREFILL] = {0x2588, '#', STYLE_COMPUTE},
    [SPAN_MIXED] = {0x259A, '%', STYLE_OVERHEAD},    [SPAN_DECODE] = {0x2593, '=', STYLE_MEMORY},
    [SPAN_WAITING] = {0x2591, 'o', STYLE_WORSE},     [SPAN_CACHE] = {0x2592, ':', STYLE_PLAIN},
};

void mark_span_kind(struct canvas *canvas, int x, int y, enum span_kind kind)
{
    canvas_put(canvas, x, y, looks[kind]);
}

/* A time outside the window gives the column just beyond that end of the box. */
int window_column(struct time_window window, struct box box, double ms)
{
    return box.x + (int)fmax(fmin(floor((ms - window.from_ms) / window.ms * box.width + 1e-6), box.width), -1);
}

/* Far into a long run, three digits would give every tick the same label, so there they count from the window's edge.
 */
void draw_ruler(struct canvas *canvas, struct box box, struct time_window window)
{
    bool is_relative = window.from_ms > 4 * window.ms;
    double origin = is_relative ? window.from_ms : 0, ticks[64];
    struct scale scale = {"", UNIT_MS, window.from_ms - origin, window.from_ms - origin + window.ms,
                          .logarithmic = false};
    int end = box.x + box.width, written = box.x - 1;
    canvas_rule(canvas, (struct box){box.x, box.y + 1, box.width, 1});
    for (int i = 0, count = find_ticks(scale, box.width / 9 + 1, ticks); i < count; i++) {
        struct label label = is_relative && !i ? format_unit(origin, UNIT_MS) : tick_label(ticks[i], UNIT_MS);
        int x = MAX(window_column(window, box, origin + ticks[i]), box.x);
        if (x < end)
            canvas_mark(canvas, x, box.y + 1, 0x2534, '+', STYLE_DIM);
        if (x <= written || x + display_width(label.text) + is_relative > end)
            continue;
        x = canvas_text(canvas, x, box.y, end, is_relative && i ? "+" : "", STYLE_PLAIN);
        written = canvas_text(canvas, x, box.y, end, label.text, STYLE_PLAIN);
    }
}

/* Each cell shows the kind that has most of it, and the top one is drawn in eighths. Any work at all leaves a mark. */
static void draw_column(struct canvas *canvas, struct box box, const struct track *track, struct time_window slice)
{
    double kind_ms[SPAN_KIND_COUNT] = {0}, cell = slice.ms / box.height;
    double busy = track_time(track, slice.from_ms, slice.from_ms + slice.ms, kind_ms);
    for (int row = 0; row < box.height && busy - row * cell > (row ? cell / 16 : cell * 1e-6); row++) {
        struct mark look = looks[fullest_layer(kind_ms, SPAN_KIND_COUNT, row * cell, (row + 1) * cell)];
        int eighths = MAX((int)lround(fmin(busy / cell - row, 1) * 8), 1);
        canvas_put(canvas, box.x, box.y + box.height - 1 - row, eighths < 7 ? partial_mark(look, eighths) : look);
    }
}

/* The longest of a span's names that fits; "" if none does. */
static const char *fitting_name(const struct result *result, struct arena *arena, const struct timed_span *span,
                                int room)
{
    enum { SHORTEST_CUT = 8 };
    const char *name = span_name(result, arena, span);
    if (display_width(name) > room && span->node >= 0)
        name = path_base(name);
    if (display_width(name) > room && span->kind >= SPAN_FORWARD && span->kind < SPAN_BLOCK && span->round)
        name = strrchr(name, ' ') + 1;
    return display_width(name) <= room ? name : room >= SHORTEST_CUT ? shortened(arena, name, room) : "";
}

static bool joins_heading(const struct track *track, int index, uint8_t phase, double shortest_ms)
{
    if (index < 0 || index >= track->spans.count)
        return false;
    const struct timed_span *span = &track->spans.at[index];
    return span->round && span->phase == phase && (span->duration_ms < shortest_ms || span->rounds > 1);
}

/* Rounds of one phase that are each too short to name share a heading. */
static struct timed_span heading_at(const struct track *track, int index, double shortest_ms)
{
    const struct timed_span *spans = track->spans.at;
    int first = index, last = index;
    if (track->id != TRACK_PHASE || !joins_heading(track, index, spans[index].phase, shortest_ms))
        return spans[index];
    while (joins_heading(track, first - 1, spans[index].phase, shortest_ms))
        first--;
    while (joins_heading(track, last + 1, spans[index].phase, shortest_ms))
        last++;
    struct timed_span heading = spans[first];
    heading.duration_ms = span_end(&spans[last]) - heading.start_ms;
    heading.rounds = spans[last].round + spans[last].rounds - heading.round;
    return heading;
}

/* Over a bar, a name leaves half of it to be seen. */
static void draw_names(struct canvas *canvas, struct arena *arena, struct box box, const struct result *result,
                       const struct track *track, struct time_window window)
{
    bool covers_bar = box.height == 1 && !is_heading(track);
    int y = box.y + box.height - 1, end = box.x + box.width;
    for (int x = box.x; x < end;) {
        int index = span_after(track, window.from_ms + (x + 0.5 - box.x) * window.ms / box.width);
        if (index == track->spans.count)
            return;
        double half_cell = window.ms / box.width / 2;
        struct timed_span named = heading_at(track, index, 4 * half_cell);
        const struct timed_span *span = &named;
        int left = window_column(window, box, span->start_ms + half_cell), from = MAX(left, x);
        int right = MIN(window_column(window, box, span_end(span) + half_cell), end), width = right - from;
        x = MAX(right, x + 1);
        if (span->like)
            continue;
        bool is_marked = left >= from && width >= (covers_bar ? 4 : 2) && !(covers_bar && track->id >= TRACK_STAGES);
        if (is_marked)
            canvas_mark(canvas, from++, y, covers_bar ? 0x258F : 0x2502, '|', STYLE_DIM);
        if (width >= 2 && (is_marked || left < box.x || track->id >= TRACK_STAGES))
            canvas_text(canvas, from, y, right,
                        fitting_name(result, arena, span, covers_bar ? width / 2 : right - from), STYLE_PLAIN);
    }
}

void draw_track(struct canvas *canvas, struct arena *arena, struct box box, const struct result *result,
                const struct track *track, struct time_window window)
{
    double step = window.ms / box.width;
    for (int x = 0; x < box.width; x++) {
        struct time_window slice = {window.from_ms + x * step, step};
        int first = span_after(track, slice.from_ms);
        if (!is_heading(track))
            draw_column(canvas, (struct box){box.x + x, box.y, 1, MAX(box.height - !track->most, 1)}, track, slice);
        else if (first < track->spans.count && track->spans.at[first].start_ms < slice.from_ms + step)
            mark_span_kind(canvas, box.x + x, box.y, SPAN_BLOCK);
    }
    draw_names(canvas, arena, box, result, track, window);
}
