/* An outline's rows on the screen. Only those that show are looked at. */
#include "tui/outline.h"

#include "base/file.h"
#include "device/evidence.h"
#include "tui/actions.h"
#include "view/phases.h"

enum {
    SHARE_WIDTH = 6,
    NARROW_BAR = 5,
    WIDE_BAR = 24,
    BAR_FROM = 80,
    SORT_MARK_WIDTH = 2,
    NARROW_OP = 10,
    WIDE_OP = 20
};

enum { MOST_SHOWN = COLUMN_COUNT + PHASE_COUNT };

/* The columns on the screen. One that is dropped has width 0. */
struct layout {
    enum column_id shown[MOST_SHOWN];
    int phases[MOST_SHOWN]; /* the phase whose part of the time it shows, or -1 */
    struct heading headings[MOST_SHOWN];
    int widths[MOST_SHOWN], count;
};

/* What is looked at decides which figures matter. */
enum subject { ON_GENERIC, ON_DEVICE, OF_PHASES, OF_TRACE, ON_ACCELERATOR, SUBJECT_COUNT };

/* Lower priorities stay longer as the screen narrows. The last row is for every other column. */
static const struct look {
    enum column_id id;
    int width, priorities[SUBJECT_COUNT];
} looks[] = {
    {COLUMN_OP, 0, {3, 3, 5, 5, 4}},
    {COLUMN_SHAPE, 0, {5, 4, 7, 2, 6}},
    {COLUMN_FLOPS, 5, {1, 1, 3, 3, 4}},
    {COLUMN_MACS, 5, {1, 1, 3, 3, 4}},
    {COLUMN_WEIGHTED, 5, {1, 8, 8, 8, 8}},
    {COLUMN_TRAFFIC, 6, {1, 1, 4, 3, 5}},
    {COLUMN_COMMUNICATION, 6, {4, 4, 6, 7, 4}},
    {COLUMN_IO, 6, {4, 4, 6, 7, 4}},
    {COLUMN_LATENCY, 6, {0, 0, 0, 0, 0}},
    {COLUMN_SHARE, SHARE_WIDTH + NARROW_BAR, {2, 2, 2, 6, 2}},
    {COLUMN_BOUND, 7, {2, 2, 4, 4, 2}},
    {COLUMN_KERNEL, 16, {6, 6, 8, 6, 7}},
    {COLUMN_BASIS, 12, {7, 9, 9, 9, 9}},
    {COLUMN_GROUP, 20, {6, 6, 8, 6, 7}},
    {COLUMN_MEASURED, 8, {0, 0, 0, 0, 0}},
    {COLUMN_RATIO, 5, {1, 1, 3, 4, 1}},
    {COLUMN_EXCESS, 7, {4, 4, 6, 1, 4}},
    {COLUMN_DRAM, 6, {1, 1, 3, 3, 1}},
    {COLUMN_ENERGY, 6, {1, 1, 3, 3, 1}},
    {COLUMN_ARRAY_USE, 6, {2, 2, 4, 7, 3}},
    {COLUMN_ARRAY_MS, 6, {5, 5, 6, 8, 5}},
    {COLUMN_VECTOR_MS, 6, {5, 5, 6, 8, 5}},
    {COLUMN_COUNT, 7, {1, 1, 1, 1, 1}},
};

static enum subject subject_of(const struct outline *outline)
{
    const struct result *result = outline->tree.result;
    if (is_traced(result))
        return OF_TRACE;
    if (outline->has_phases && phases_to_show(outline->tree.items.at[0].sum))
        return OF_PHASES;
    if (is_of_accelerator(&result->summary))
        return ON_ACCELERATOR;
    return result->config.device.generic ? ON_GENERIC : ON_DEVICE;
}

static bool has_figures(const struct result *result, enum column_id id)
{
    if (id == COLUMN_COMMUNICATION || id == COLUMN_IO)
        return (id == COLUMN_IO ? result->summary.total_io_bytes : result->summary.total_communication_bytes) > 0;
    if (id == COLUMN_KERNEL || id == COLUMN_BASIS)
        return result->config.device.kernels.count;
    return column_is_telling(result, id);
}

static const char *title_of(const struct outline *outline, enum column_id id)
{
    static const char *const of_fusion[COLUMN_COUNT] = {
        [COLUMN_SAVED_BYTES] = "SAVES: BYTES", [COLUMN_SAVED_LAUNCHES] = "LAUNCHES", [COLUMN_SAVED_MS] = "TIME"};
    if (id == COLUMN_NAME && outline->title)
        return outline->title;
    return outline->about_fusion && of_fusion[id] ? of_fusion[id] : columns[id].title;
}

static void add_column(struct layout *layout, const struct outline *outline, enum column_id id, bool pinned,
                       bool sorted)
{
    const struct look *look = looks;
    while (look->id != id && look->id != COLUMN_COUNT)
        look++;
    int width = look->width;
    switch (id) {
    case COLUMN_NAME: width = MAX(outline->widest_label, 8) + 2; break;
    case COLUMN_OP: width = MIN(outline->widest_op, NARROW_OP); break;
    case COLUMN_SHAPE: width = outline->widest_shape; break;
    default: break;
    }
    const char *title = title_of(outline, id);
    if (!width && !pinned && !sorted)
        return;
    layout->shown[layout->count] = id;
    layout->phases[layout->count] = -1;
    layout->headings[layout->count] =
        (struct heading){"", title, !columns[id].text, pinned || sorted ? 0 : look->priorities[subject_of(outline)]};
    layout->widths[layout->count++] = MAX(width, (int)strlen(title) + sorted * SORT_MARK_WIDTH);
}

static void add_phases(struct app *app, struct layout *layout, const struct outline *outline)
{
    enum { WIDTH = 6 };
    unsigned phases = outline->has_phases ? phases_to_show(outline->tree.items.at[0].sum) : 0;
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        if (!(phases >> phase & 1))
            continue;
        const char *title = phase_title(&app->frame, (enum phase)phase);
        layout->shown[layout->count] = COLUMN_LATENCY;
        layout->phases[layout->count] = phase;
        layout->headings[layout->count] = (struct heading){"", title, true, 1};
        layout->widths[layout->count++] = MAX(WIDTH, display_width(title));
    }
}

/* Gives a column that is shown what is left of the width, up to `most`. */
static void widen(struct layout *layout, enum column_id id, int most, int width)
{
    int spare = width;
    for (int i = 0; i < layout->count; i++)
        spare -= layout->widths[i] ? layout->widths[i] + 2 : 0;
    for (int i = 0; i < layout->count; i++)
        if (layout->shown[i] == id && layout->widths[i])
            layout->widths[i] += MAX(MIN(spare, most - layout->widths[i]), 0);
}

static struct layout lay_out(struct app *app, const struct outline *outline, int sort, int width)
{
    struct layout layout = {0};
    for (enum column_id id = COLUMN_NAME; id < COLUMN_COUNT; id++) {
        bool is_saving = outline->about_fusion && id >= COLUMN_SAVED_BYTES && id <= COLUMN_SAVED_MS;
        bool of_fusion = is_saving || id == COLUMN_TRAFFIC || id == COLUMN_LATENCY || id == COLUMN_KERNEL;
        bool pinned = app->tables.pinned[id] && !outline->about_fusion, sorted = (int)id == sort;
        bool wanted = outline->about_fusion ? of_fusion : app->tables.shown[id];
        wanted &= id != COLUMN_OP || !outline->hides_op;
        bool has_use = wanted && (pinned || has_figures(outline->tree.result, id));
        if (id == COLUMN_NAME || sorted || has_use)
            add_column(&layout, outline, id, pinned || (is_saving && width >= BAR_FROM), sorted);
        if (id == COLUMN_LATENCY && wanted)
            add_phases(app, &layout, outline);
    }
    /* On a wide screen, a bar that can be read is worth more than the last columns. */
    for (int i = 0; i < layout.count; i++)
        if (layout.shown[i] == COLUMN_SHARE)
            layout.widths[i] += MIN(MAX(width - BAR_FROM, 0) / 4, WIDE_BAR - NARROW_BAR);
    fit_columns(layout.headings, layout.widths, layout.count, width - 2, outline->has_short_names ? 22 : 34);
    widen(&layout, COLUMN_OP, MIN(outline->widest_op, WIDE_OP), width);
    widen(&layout, COLUMN_SHARE, SHARE_WIDTH + WIDE_BAR, width);
    return layout;
}

const char *outline_suffix(struct arena *arena, const struct item *item, const struct row *row)
{
    struct text suffix = {.arena = arena};
    if (item->copies > 1)
        text_printf(&suffix, " x%d", item->copies);
    if (row->unknown && item->first_child)
        text_printf(&suffix, " (%d unknown)", row->unknown);
    return text_string(&suffix);
}

static void draw_name(struct app *app, const struct outline *outline, struct canvas *canvas, struct box box, int index)
{
    const struct item *item = &outline->tree.items.at[index];
    struct row row = item_row(&outline->tree, index);
    int x = box.x + MIN(2 * item->depth, box.width / 2), end = box.x + box.width;
    const char *suffix = outline_suffix(&app->frame, item, &row);
    bool is_edited = outline->edited && outline->edited[index];
    if (item->first_child)
        canvas_text(canvas, x, box.y, end, item->open ? "-" : "+", STYLE_ACCENT);
    const char *label = shortened(&app->frame, item_label(&outline->tree, &app->frame, index),
                                  MAX(end - x - 2 - display_width(suffix) - is_edited, 4));
    x = canvas_text(canvas, x + 2, box.y, end, label,
                    item->first_child && !item->is_note                  ? STYLE_STRONG
                    : row.alone_launches || row.unknown || item->is_note ? STYLE_PLAIN
                                                                         : STYLE_DIM);
    x = canvas_text(canvas, x, box.y, end, is_edited ? "*" : "", STYLE_EDITED);
    canvas_text(canvas, x, box.y, end, suffix, row.unknown ? STYLE_WORSE : STYLE_ACCENT);
}

static void draw_cell(struct app *app, const struct result *result, struct canvas *canvas, struct box box,
                      const struct row *row, enum column_id id)
{
    const char *text = column_for_people(result, row, id, &app->frame);
    int style = id == COLUMN_BOUND ? bound_style(text) : row->alone_launches || row->unknown ? STYLE_PLAIN : STYLE_DIM;
    text = equal(text, "communication")
               ? "comm"
               : shortened(&app->frame, columns[id].text ? text : compact(&app->frame, text), box.width);
    canvas_text(canvas, box.x + (columns[id].text ? 0 : box.width - display_width(text)), box.y, box.x + box.width,
                text, style);
}

static const char *sort_mark(const struct app *app, const struct canvas *canvas)
{
    static const char *const marks[2][2] = {{" \u25bc", " \u25b2"}, {" v", " ^"}};
    return marks[canvas->ascii][app->tables.reversed];
}

static void draw_titles(struct app *app, struct canvas *canvas, struct box box, const struct outline *outline,
                        const struct layout *layout)
{
    for (int i = 0, x = box.x + 1; i < layout->count; x += layout->widths[i] ? layout->widths[i] + 2 : 0, i++) {
        if (!layout->widths[i])
            continue;
        bool sorted = (int)layout->shown[i] == outline->sort && layout->phases[i] < 0;
        const char *title = arena_printf(&app->frame, "%s%s%s", i ? "" : "  ", layout->headings[i].title,
                                         sorted ? sort_mark(app, canvas) : "");
        int width = layout->shown[i] == COLUMN_SHARE ? SHARE_WIDTH : layout->widths[i];
        canvas_text(canvas, x + (layout->headings[i].numeric ? width - display_width(title) : 0), box.y,
                    box.x + box.width, title, sorted ? STYLE_ACCENT : STYLE_STRONG);
        if (!outline->about_fusion && layout->phases[i] < 0)
            add_spot(app, (struct box){x - 1, box.y, MIN(layout->widths[i] + 2, box.x + box.width - x), 1}, click_title,
                     (int)layout->shown[i]);
    }
}

static void click_marker(struct app *app, struct click click)
{
    app->pane.focused = false;
    view_move_to(app, click.value);
    outline_open(app, true);
}

void outline_draw(struct app *app, void *data, struct canvas *canvas, struct box box)
{
    const struct outline *outline = data;
    struct cursor *cursor = view_cursor(app);
    int sort = outline->sort;
    if (!outline->visible.count) {
        draw_message(app, canvas, box, outline->empty_message);
        return;
    }
    struct layout layout = lay_out(app, outline, sort, box.width);
    draw_titles(app, canvas, box, outline, &layout);
    cursor_fit(cursor, outline->visible.count, box.height - 1);
    for (int y = box.y + 1, at = cursor->top; y < box.y + box.height && at < outline->visible.count; y++, at++) {
        int index = outline->visible.at[at], x = box.x + 1;
        bool is_note = outline->tree.items.at[index].is_note;
        struct row row = item_row(&outline->tree, index);
        struct box bar = {0};
        add_spot(app, (struct box){box.x, y, box.width, 1}, click_row, at);
        if (outline->tree.items.at[index].first_child)
            add_spot(app, (struct box){x + 2 * outline->tree.items.at[index].depth - 1, y, 3, 1}, click_marker, at);
        draw_name(app, outline, canvas, (struct box){x, y, is_note ? box.width - 2 : layout.widths[0], 1}, index);
        for (int i = 1; i < layout.count && !is_note; i++) {
            x += layout.widths[i - 1] ? layout.widths[i - 1] + 2 : 0;
            if (!layout.widths[i] || x + layout.widths[i] > box.x + box.width)
                continue;
            if (layout.phases[i] >= 0) {
                const char *text = compact(&app->frame, phase_text(&app->frame, &row, (enum phase)layout.phases[i]));
                canvas_text(canvas, x + layout.widths[i] - display_width(text), y, x + layout.widths[i], text,
                            STYLE_PLAIN);
                continue;
            }
            if (layout.shown[i] == COLUMN_SHARE)
                bar = (struct box){x + SHARE_WIDTH + 1, y, layout.widths[i] - SHARE_WIDTH - 1, 1};
            draw_cell(app, outline->tree.result, canvas,
                      (struct box){x, y, layout.shown[i] == COLUMN_SHARE ? SHARE_WIDTH : layout.widths[i], 1}, &row,
                      layout.shown[i]);
        }
        if (at == cursor->at && view_has_focus(app))
            canvas_select(canvas, box.x, y, box.width);
        if (bar.width > 0) {
            /* The bar stays out of the selection, where its gaps would look like the bar. */
            canvas_clear(canvas, bar);
            canvas_bar(canvas, bar.x, y, bar.width, column_value(outline->tree.result, &row, COLUMN_SHARE),
                       bound_style(column_text(outline->tree.result, &row, COLUMN_BOUND, &app->frame)));
        }
    }
}

const char *outline_describe(struct app *app, void *data, int at)
{
    const struct outline *outline = data;
    const struct result *result = outline->tree.result;
    const struct item *item = &outline->tree.items.at[outline->visible.at[at]];
    const char *label = item_label(&outline->tree, &app->frame, outline->visible.at[at]);
    struct row row = item_row(&outline->tree, outline->visible.at[at]);
    if (item->is_note)
        return item->node < 0 ? label : outline->tree.items.at[item->parent].label;
    if (item->node >= 0 && outline->tree.items.at[item->parent].is_family)
        label = arena_printf(&app->frame, "%s %s", outline->tree.items.at[item->parent].label, label);
    if (item->node >= 0)
        return arena_printf(&app->frame, "%s: %s", shortened(&app->frame, path_base(label), 32),
                            explain_briefly(result, &app->frame, &row));
    return arena_printf(&app->frame, "%s: %s; %s of peak FLOP/s, %s of peak bandwidth", label,
                        counted(&app->frame, row.sum.launches, "launch"),
                        column_text(result, &row, COLUMN_PEAK_COMPUTE, &app->frame),
                        column_text(result, &row, COLUMN_PEAK_BANDWIDTH, &app->frame));
}
