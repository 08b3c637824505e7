/* The Memory view: its rise and fall over the run, and at one step a drill-down from kinds to blocks to tensors. */
#include "chart/memory_chart.h"
#include "result/headroom.h"
#include "tui/actions.h"

#include <math.h>

struct memory_state {
    struct memory_place place; /* the top while its path is NULL */
    bool flips_zoom, leaves_peak, wants_buffer, wants_host;
    int step; /* if it has left the peak */
};

struct memory {
    const struct result *result;
    int step;
    bool zooms, is_buffer, is_host;
    struct memory_place place;
    holding_array rows;
    double bytes, total;  /* of the rows, and of all that is resident */
    struct canvas canvas; /* of the chart, drawn once for each size */
    struct memory_chart chart;
};

static struct memory_place place_above(struct arena *arena, struct memory_place place)
{
    size_t length = strlen(place.path);
    if (!length)
        return (struct memory_place){ALL_KINDS, ""};
    for (length--; length && place.path[length - 1] != '/';)
        length--;
    return (struct memory_place){place.kind, arena_string(arena, place.path, length)};
}

static void list_place(struct app *app, struct memory *memory, struct memory_place place)
{
    memory->place = place;
    memory->rows = holdings_at(memory->result, &app->derived, memory->step, place);
    memory->bytes = 0;
    EACH (const struct holding, row, memory->rows)
        memory->bytes += row->bytes;
}

static void list_step(struct app *app, struct memory *memory)
{
    const struct memory_state *state = view_state(app);
    const struct result *result = memory->result;
    memory->step = state->leaves_peak ? MIN(state->step, result->step_count - 1) : result->peak_step;
    list_place(app, memory, (struct memory_place){ALL_KINDS, ""});
    memory->total = memory->bytes;
    if (state->place.path && state->place.kind != ALL_KINDS)
        list_place(app, memory, state->place);
}

static void *build(struct app *app)
{
    struct memory *memory = NEW(&app->derived, struct memory, 1);
    const struct memory_state *state = view_state(app);
    memory->is_buffer = state->wants_buffer && app_result(app)->config.device.buffer_bytes;
    memory->result = memory->is_buffer ? buffer_as_memory(app_result(app), &app->derived) : app_result(app);
    memory->is_host = state->wants_host && app_result(app)->host_allocations.count;
    if (memory->is_host)
        memory->result = host_as_memory(app_result(app), &app->derived);
    memory->zooms = is_mostly_constant(memory->result, &app->frame) != state->flips_zoom;
    list_step(app, memory);
    return memory;
}

static void fill_row(const void *context, int index, struct cell *cells, struct arena *arena)
{
    const struct memory *memory = context;
    const struct holding *row = &memory->rows.at[index];
    const struct allocation *held = row->first;
    const struct tensor *tensor = &memory->result->tensors[held->tensor];
    bool always = !held->first && held->last == memory->result->step_count - 1;
    cells[0].text = arena_printf(arena, "%s %s%s", row->inside.path ? "+" : " ", row->label,
                                 row->copies > 1 ? arena_printf(arena, " x%d", row->copies) : "");
    cells[1] = number_cell(arena, row->bytes, UNIT_BYTES);
    cells[2] = number_cell(arena, row->bytes / memory->total, UNIT_SHARE);
    if (row->inside.path) {
        cells[3].text = counted(arena, row->tensors, "tensor");
        return;
    }
    cells[3].text = arena_printf(arena, "%s %s", shape_label(tensor, arena), dtype_name(tensor->stored));
    if (always || row->copies == 1)
        cells[4].text = always ? "always" : arena_printf(arena, "%d-%d", held->first, held->last);
}

/* "AT THE PEAK / saved / layer / mlp". */
static const char *place_title(struct app *app, const struct memory *memory)
{
    struct text title = {.arena = &app->frame};
    text_add(&title, memory->is_buffer ? "ON CHIP " : "");
    text_add(&title, memory->is_host ? "ON THE HOST " : "");
    if (memory->step == memory->result->peak_step)
        text_add(&title, "AT THE PEAK");
    else
        text_printf(&title, "AT STEP %d", memory->step);
    if (memory->place.kind != ALL_KINDS)
        text_printf(&title, ": %s", memory_kind_names[memory->place.kind]);
    for (const char *at = memory->place.path, *slash; (slash = strchr(at, '/')); at = slash + 1)
        text_printf(&title, "/%.*s%s", (int)(slash - at), at, slash == at || slash[-1] == '.' ? "*" : "");
    return text_string(&title);
}

static void draw_rows(struct app *app, const struct memory *memory, struct canvas *canvas, struct box box)
{
    enum { BAR_WIDTH = 10 };
    struct cursor *cursor = view_cursor(app);
    struct table table = {{{.title = place_title(app, memory)},
                           {"", "BYTES", true, 0},
                           {"", "SHARE", true, 0},
                           {"", "WHAT", false, 1},
                           {"", memory->place.kind == ALL_KINDS ? "" : "STEPS", false, 2}},
                          5,
                          memory->rows.count,
                          fill_row,
                          .context = memory};
    draw_table(app, canvas, (struct box){box.x + BAR_WIDTH + 1, box.y, box.width - BAR_WIDTH - 1, box.height}, &table,
               cursor);
    if (!memory->rows.count)
        canvas_text(canvas, box.x + BAR_WIDTH + 2, box.y + 1, box.x + box.width,
                    "Nothing is here at this step; h goes up.", STYLE_PLAIN);
    for (int y = 1, i = cursor->top; y < box.height && i < memory->rows.count; y++, i++) {
        int cells = (int)lround(BAR_WIDTH * memory->rows.at[i].bytes / memory->rows.at[0].bytes);
        for (int x = 0; x < cells; x++)
            mark_memory_kind(canvas, box.x + 1 + x, box.y + y, memory->rows.at[i].first->kind);
    }
}

static int column_of_step(const struct memory *memory)
{
    int width = memory->chart.area.width;
    return (int)((2 * (int64_t)memory->step + 1) * width / MAX(2 * memory->result->step_count, 1));
}

/* The chart is one stage's, and any other may be fuller. */
static void draw_stages(struct app *app, const struct result *result, struct canvas *canvas, struct box box)
{
    int x = canvas_text(canvas, box.x + 1, box.y, box.x + box.width, "peak by stage:", STYLE_DIM);
    for (int i = 0; i < result->stages.count; i++) {
        double bytes = result->stages.at[i].peak_bytes;
        const char *text = arena_printf(&app->frame, i == result->stage ? "[%d: %s]" : " %d: %s ", i,
                                        compact(&app->frame, format_unit(bytes, UNIT_BYTES).text));
        bool matters = result->stages.count <= box.width / 18 || i == result->stage || i == result->fullest_stage;
        if (matters)
            x = canvas_text(canvas, x + 1, box.y, box.x + box.width, text,
                            lacks_room(headroom_at(&result->config, bytes)) ? STYLE_WORSE
                            : i == result->stage                            ? STYLE_STRONG
                                                                            : STYLE_PLAIN);
    }
}

static void draw_sides(struct app *app, const struct memory *memory, struct canvas *canvas, struct box box)
{
    const struct summary *summary = &app_result(app)->summary;
    const char *names[] = {"device", "host"};
    double peaks[] = {summary->total_memory_bytes, summary->host_memory_bytes};
    int end = box.x + box.width, x = canvas_text(canvas, box.x + 1, box.y, end, "peak by side:", STYLE_DIM);
    for (int side = 0; side < 2; side++)
        x = canvas_text(canvas, x + 1, box.y, end,
                        arena_printf(&app->frame, side == memory->is_host ? "[%s: %s]" : " %s: %s ", names[side],
                                     format_unit(peaks[side], UNIT_BYTES).text),
                        side == memory->is_host ? STYLE_STRONG : STYLE_PLAIN);
    canvas_text(canvas, x + 2, box.y, end, "H shows the other", STYLE_DIM);
}

/* A zoomed chart does not show how full the device is, so this bar does. */
static void draw_fullness(struct app *app, const struct memory *memory, struct canvas *canvas, struct box box)
{
    const struct result *result = memory->result;
    double capacity = result->config.device.memory_capacity, whole = fmax(capacity, memory->total), filled = 0;
    const char *label = arena_printf(&app->frame, "%s%s%s", format_unit(memory->total, UNIT_BYTES).text,
                                     capacity ? " of " : "", capacity ? format_unit(capacity, UNIT_BYTES).text : "");
    int width = box.width - display_width(label) - 4, x = 0;
    holding_array kinds = holdings_at(result, &app->frame, memory->step, (struct memory_place){ALL_KINDS, ""});
    EACH (const struct holding, kind, kinds)
        for (filled += kind->bytes; x < lround(width * filled / whole); x++)
            mark_memory_kind(canvas, box.x + 1 + x, box.y, kind->first->kind);
    for (; x < width; x++)
        canvas_mark(canvas, box.x + 1 + x, box.y, 0xB7, '.', STYLE_DIM);
    canvas_text(canvas, box.x + width + 3, box.y, box.x + box.width, label, STYLE_STRONG);
}

static void click_chart(struct app *app, struct click click)
{
    struct memory *memory = view_data(app);
    struct memory_state *state = view_state(app);
    app->pane.focused = false;
    state->leaves_peak = true;
    state->step = memory->chart.series[click.x].step;
    list_step(app, memory);
}

static void draw(struct app *app, void *data, struct canvas *canvas, struct box box)
{
    enum { FULLNESS_FROM = 17 };
    struct memory *memory = data;
    if (memory->result->stages.count > 1) {
        draw_stages(app, memory->result, canvas, box);
        box = box_below(box, 1);
    }
    if (app_result(app)->host_allocations.count) {
        draw_sides(app, memory, canvas, box);
        box = box_below(box, 1);
    }
    if (memory->zooms && box.height >= FULLNESS_FROM && memory->total > 0) {
        draw_fullness(app, memory, canvas, box);
        box = box_below(box, 1);
    }
    int listed = MIN(MAX(memory->rows.count, 1) + 1, MAX(box.height / 2, 5));
    struct box above = box_top(box, MAX(box.height - listed, 5));
    if (memory->canvas.width != above.width || memory->canvas.height != above.height) {
        memory->canvas = canvas_new(&app->derived, above.width, above.height, app->ascii);
        memory->chart = draw_memory_chart(&memory->canvas, &app->derived, memory->result, memory->zooms);
    }
    struct box area = memory->chart.area;
    canvas_paste(canvas, box.x, box.y, &memory->canvas);
    add_spot(app, (struct box){box.x + area.x, box.y + area.y, area.width, area.height + 1}, click_chart, 0);
    canvas_mark(canvas, box.x + area.x + column_of_step(memory), box.y + area.y + area.height, 0x25B2, '^',
                STYLE_ACCENT);
    draw_rows(app, memory, canvas, box_below(box, above.height));
}

static int count(const void *data)
{
    return ((const struct memory *)data)->rows.count;
}

static int node_at(const void *data, int index)
{
    const struct memory *memory = data;
    const struct holding *row = &memory->rows.at[index];
    const struct result *result = memory->result;
    int tensor = row->first->tensor, producer = result->plan->tensors.at[tensor].producer;
    if (row->inside.path)
        return -1;
    bool is_read = result->first_reader[tensor] < result->first_reader[tensor + 1];
    return producer < 0 && is_read ? result->readers[result->first_reader[tensor]].node : producer;
}

static const char *spare_text(struct app *app, const struct config *config, double bytes)
{
    struct label free = format_unit(fabs(config->device.memory_capacity - bytes), UNIT_BYTES);
    switch (headroom_at(config, bytes)) {
    case HEADROOM_ENOUGH: return arena_printf(&app->frame, ", %s to spare,", free.text);
    case HEADROOM_TIGHT: return arena_printf(&app->frame, ", tight with %s free,", free.text);
    case HEADROOM_NONE: return arena_printf(&app->frame, ", %s too much,", free.text);
    default: return "";
    }
}

static const char *describe(struct app *app, void *data, int row)
{
    const struct memory *memory = data;
    const struct result *result = memory->result;
    int node = node_at_step(result, memory->step);
    (void)row;
    if (memory->is_buffer && !result->allocations.count)
        return "Nothing stays in the buffer between launches: it holds only their tiles.";
    /* What one stage has to spare says nothing of whether the job fits. */
    if (result->stages.count > 1 && result->summary.total_memory_bytes > result->stages.at[result->stage].peak_bytes)
        return arena_printf(&app->frame, "stage %d: %s at step %d. Stage %d has most, %s; { and } go there.",
                            result->stage, format_unit(memory->total, UNIT_BYTES).text, memory->step,
                            result->fullest_stage, format_unit(result->summary.total_memory_bytes, UNIT_BYTES).text);
    return arena_printf(
        &app->frame, "%s%s%s%s at step %d, %s",
        result->config.device.buffer_bytes && !memory->is_buffer ? "B shows the buffer. " : "",
        result->stages.count > 1 ? arena_printf(&app->frame, "stage %d: ", result->stage) : "",
        format_unit(memory->total, UNIT_BYTES).text, spare_text(app, &result->config, memory->total), memory->step,
        node < 0 ? "the start" : shortened(&app->frame, plan_node_name(result->plan, &app->frame, node), 36));
}

static void remember_place(struct app *app, const struct memory *memory)
{
    ((struct memory_state *)view_state(app))->place =
        (struct memory_place){memory->place.kind, arena_strdup(&app->arena, memory->place.path)};
}

/* A block that holds only another is passed through, going down and coming up. */
static bool is_passage(const struct memory *memory)
{
    return memory->rows.count == 1 && memory->rows.at[0].inside.path && memory->place.kind != ALL_KINDS;
}

static bool go_down(struct app *app, bool toggles)
{
    struct memory *memory = view_data(app);
    struct memory_place inside = memory->rows.at[selected_row(app)].inside;
    (void)toggles;
    if (!inside.path)
        return false;
    list_place(app, memory, inside);
    while (is_passage(memory))
        list_place(app, memory, memory->rows.at[0].inside);
    remember_place(app, memory);
    view_cursor(app)->at = 0;
    return true;
}

static void go_up(struct app *app, const char *unused)
{
    struct memory *memory = view_data(app);
    struct memory_place left;
    (void)unused;
    if (!memory || memory->place.kind == ALL_KINDS)
        return;
    do {
        left = memory->place;
        list_place(app, memory, place_above(&app->derived, left));
    } while (is_passage(memory));
    remember_place(app, memory);
    for (int i = 0; i < memory->rows.count; i++) {
        struct memory_place inside = memory->rows.at[i].inside;
        if (inside.path && inside.kind == left.kind && equal(inside.path, left.path))
            view_cursor(app)->at = i;
    }
}

/* To the next column that shows another step, or without a direction back to the peak. */
static void move_step(struct app *app, const char *direction)
{
    struct memory *memory = view_data(app);
    struct memory_state *state = view_state(app);
    if (!memory || !memory->chart.series)
        return;
    int by = *direction == '>' ? 1 : -1;
    state->leaves_peak = *direction;
    state->step = memory->step;
    for (int x = column_of_step(memory); x >= 0 && x < memory->chart.area.width && state->step == memory->step; x += by)
        if ((memory->chart.series[x].step - memory->step) * by > 0)
            state->step = memory->chart.series[x].step;
    list_step(app, memory);
}

static void toggle_zoom(struct app *app, const char *unused)
{
    (void)unused;
    const struct memory *memory = view_data(app);
    const char *now = memory && memory->zooms ? "All that is resident." : "Only what comes and goes.";
    toggle(app, &((struct memory_state *)view_state(app))->flips_zoom, now, now);
}

static void toggle_buffer(struct app *app, const char *unused)
{
    struct memory_state *state = view_state(app);
    (void)unused;
    if (!view_data(app) || !app_result(app)->config.device.buffer_bytes) {
        app_say(app, true, "This device has no buffer; :set buffer_bytes=4MB gives it one.");
        return;
    }
    *state = (struct memory_state){.wants_buffer = state->wants_buffer};
    toggle(app, &state->wants_buffer, "The device's memory.",
           "What the buffer keeps between launches; its tiles take the rest.");
}

static void toggle_host(struct app *app, const char *unused)
{
    struct memory_state *state = view_state(app);
    (void)unused;
    if (!view_data(app) || !app_result(app)->host_allocations.count) {
        app_say(app, true, "Nothing is in the host's memory; :set gpu_layers=0 leaves every layer there.");
        return;
    }
    *state = (struct memory_state){.wants_host = state->wants_host};
    toggle(app, &state->wants_host, "The device's memory.", "The host's memory.");
}

/* clang-format off */
static const struct keymap keys = {"In Memory", (const struct action[]){
    {"Enter l Right", "", do_open, "toggle", "open", "go into a kind or a block; on a tensor, its node"},
    {"h Left Backspace", "", go_up, "", "up", "go back up"},
    {"< ,", "", move_step, "<", "earlier", "list what is resident at an earlier step"},
    {"> .", "", move_step, ">", "later", "or at a later one"},
    {"=", "peak", move_step, "", NULL, "go back to the peak"},
    {"z", "zoom", toggle_zoom, "", "zoom", "chart all memory, or only what comes and goes"},
    {"H", "host", toggle_host, "", NULL, "show the host's memory, or the device's"},
    {"B", "buffer", toggle_buffer, "", NULL, "show the on-chip buffer, or the device's memory"},
    {0},
}};
/* clang-format on */

const struct view memory_view = {"Memory",
                                 sizeof(struct memory_state),
                                 build,
                                 count,
                                 draw,
                                 {&keys, &node_keys, &general_keys},
                                 .is_chart = true,
                                 .in_trace = "A trace does not say which call reads which tensor, so what is in memory "
                                             "is not known. Open the model itself to see it.",
                                 .node_at = node_at,
                                 .describe = describe,
                                 .open = go_down};
