#include "tui/outline.h"

#include "base/heap.h"

struct outline *outline_new(struct app *app)
{
    struct outline *outline = NEW(&app->derived, struct outline, 1);
    outline->result = app_result(app);
    outline->arena = &app->derived;
    outline->item_of_node = NEW(outline->arena, int, outline->result->plan->nodes.count);
    outline->empty_message = *app->filter ? "No node matches the filter. Press Esc to clear it."
                                          : "No node does any work. Press z to show folded nodes.";
    PUSH(outline->arena, outline->items, (struct item){.label = "", .node = -1, .depth = -1, .open = true});
    return outline;
}

int outline_add(struct outline *outline, int parent, const char *label, int node)
{
    int index = outline->items.count;
    PUSH(outline->arena, outline->items, (struct item){label, parent, .node = node, .last_twin = index, .copies = 1});
    struct item *above = &outline->items.at[parent];
    *(above->last_child ? &outline->items.at[above->last_child].next : &above->first_child) = index;
    return above->last_child = index;
}

void outline_add_twin(struct outline *outline, int item, int node)
{
    PUSH(outline->arena, outline->items, (struct item){.node = node});
    struct item *items = outline->items.at;
    items[items[item].last_twin].twin = outline->items.count - 1;
    items[item].last_twin = outline->items.count - 1;
}

bool outline_wants(struct app *app, int node)
{
    const struct result *result = app_result(app);
    enum status status = result->nodes[node].status;
    bool timed = result->measured_ms && result->measured_ms[node] > 0.01 * result->summary.total_measured_ms;
    if ((status == STATUS_FOLDED || status == STATUS_SKIPPED) && !app->shows_folded && !timed)
        return false;
    if (!*app->filter)
        return true;
    struct arena scratch = {0};
    struct row row = node_row(result, node);
    bool matches = text_matches(plan_block_path(result->plan, &scratch, node), app->filter);
    for (const enum column_id *id = (const enum column_id[]){COLUMN_NAME, COLUMN_OP, COLUMN_BOUND, COLUMN_COUNT};
         *id != COLUMN_COUNT; id++)
        matches |= text_matches(column_text(result, &row, *id, &scratch), app->filter);
    arena_free(&scratch);
    return matches;
}

struct row item_row(const struct outline *outline, int index)
{
    const struct item *item = &outline->items.at[index];
    return item->sum ? *item->sum : item->is_note ? (struct row){.name = ""} : node_row(outline->result, item->node);
}

const char *item_label(const struct outline *outline, struct arena *arena, int index)
{
    const struct item *item = &outline->items.at[index];
    return item->label ? item->label : plan_node_name(outline->result->plan, arena, item->node);
}

/* A path can be far deeper than the stack, so trees are walked by their links. */
static int next_in_order(const struct outline *outline, int index, bool descends)
{
    const struct item *items = outline->items.at;
    if (descends && items[index].first_child)
        return items[index].first_child;
    while (index && !items[index].next)
        index = items[index].parent;
    return items[index].next;
}

static void list_all(struct outline *outline)
{
    outline->all.count = 0;
    for (int index = outline->items.at[0].first_child; index; index = next_in_order(outline, index, true))
        PUSH(outline->arena, outline->all, index);
}

static void add_up(struct outline *outline)
{
    struct item *items = outline->items.at;
    items[0].sum = NEW(outline->arena, struct row, 1);
    for (int i = 0; i < outline->all.count; i++) {
        struct item *item = &items[outline->all.at[i]];
        if (item->is_note || (item->node >= 0 && !item->twin))
            continue;
        item->sum = NEW(outline->arena, struct row, 1);
        item->sum->name = item->node < 0 ? item->label : NULL;
    }
    for (int i = outline->all.count - 1; i >= 0; i--) {
        int index = outline->all.at[i];
        struct item *item = &items[index];
        for (int twin = index; twin && item->node >= 0 && !item->is_note; twin = items[twin].twin) {
            outline->item_of_node[items[twin].node] = index;
            if (item->sum) {
                struct row row = node_row(outline->result, items[twin].node);
                row_add(outline->result, item->sum, &row);
            }
        }
        struct row row = item_row(outline, index);
        if (items[item->parent].sum)
            row_add(outline->result, items[item->parent].sum, &row);
    }
}

struct siblings {
    const struct outline *outline;
    int_array items;
};

static struct row sibling_row(const struct result *result, const void *context, int position)
{
    const struct siblings *siblings = context;
    (void)result;
    return item_row(siblings->outline, siblings->items.at[position]);
}

static void sort_children(struct outline *outline, enum column_id column, bool reversed)
{
    struct arena scratch = {0};
    struct siblings siblings = {.outline = outline};
    struct item *items = outline->items.at;
    for (int i = -1; i < outline->all.count; i++) {
        struct item *parent = &items[i < 0 ? 0 : outline->all.at[i]];
        if (!parent->first_child || !items[parent->first_child].next || parent->is_note)
            continue;
        int *link = &parent->first_child;
        siblings.items.count = 0;
        for (int child = *link; child; child = items[child].next)
            PUSH(&scratch, siblings.items, child);
        const int *order = sort_rows(outline->result, &scratch, siblings.items.count, sibling_row, &siblings, column);
        for (int j = 0; j < siblings.items.count; j++, link = &items[*link].next)
            *link = siblings.items.at[order[reversed ? siblings.items.count - 1 - j : j]];
        *link = 0;
    }
    arena_free(&scratch);
}

static symbol key_symbol(uint64_t key)
{
    return (symbol)(key % INT32_MAX) + 1;
}

static void label_items(struct app *app, struct outline *outline)
{
    enum { MEASURED_FOR_WIDTH = 5000 };
    struct symbol_map *states = &app->outlines[app->view].open;
    struct arena scratch = {0};
    for (int i = 0; i < outline->all.count; i++) {
        int index = outline->all.at[i];
        struct item *item = &outline->items.at[index], *parent = &outline->items.at[item->parent];
        const char *label = item_label(outline, &scratch, index);
        item->depth = parent->depth + 1;
        item->key = hash_text(parent->key, label, strlen(label));
        item->open = item->first_child && (map_get(states, key_symbol(item->key)) > 0 || *app->filter);
        if (i < MEASURED_FOR_WIDTH && !item->is_note) {
            struct row row = item_row(outline, index);
            outline->widest_label =
                MAX(outline->widest_label, 2 * item->depth + display_width(label) + (item->copies > 1 ? 5 : 0));
            outline->widest_op =
                MAX(outline->widest_op, display_width(column_text(outline->result, &row, COLUMN_OP, &scratch)));
            outline->widest_shape =
                MAX(outline->widest_shape, display_width(column_text(outline->result, &row, COLUMN_SHAPE, &scratch)));
        }
        if (i % 256 == 255)
            arena_free(&scratch);
    }
    arena_free(&scratch);
}

static void list_visible(struct outline *outline)
{
    outline->visible.count = 0;
    for (int index = outline->items.at[0].first_child; index;
         index = next_in_order(outline, index, outline->items.at[index].open))
        PUSH(outline->arena, outline->visible, index);
}

static void set_open(struct app *app, struct item *item, bool open)
{
    item->open = open;
    map_put(&app->arena, &app->outlines[app->view].open, key_symbol(item->key), open);
}

/* At first, the slowest branches open for as long as all the rows fit on the screen. */
static void open_largest(struct app *app, struct outline *outline)
{
    struct item *items = outline->items.at;
    struct heap slowest = {0};
    int rows = 0;
    heap_push(&app->frame, &slowest, 0, 0);
    while (slowest.items.count) {
        int index = heap_pop(&slowest), children = 0;
        for (int child = items[index].first_child; child; child = items[child].next)
            children++;
        if (rows > 2 && rows + children > app->cursors[app->view].page)
            continue;
        rows += children;
        set_open(app, &items[index], true);
        for (int child = items[index].first_child; child; child = items[child].next)
            if (items[child].first_child)
                heap_push(&app->frame, &slowest, items[child].sum->sum.latency_ms, child);
    }
}

static void go_to_item(struct app *app, struct outline *outline, int index)
{
    for (int above = outline->items.at[index].parent; above; above = outline->items.at[above].parent)
        set_open(app, &outline->items.at[above], true);
    list_visible(outline);
    for (int row = 0; row < outline->visible.count; row++)
        if (outline->visible.at[row] == index)
            app->cursors[app->view].at = row;
    app->outlines[app->view].cursor_key = outline->items.at[index].key;
}

void outline_finish(struct app *app, struct outline *outline, int sort, bool opens_large)
{
    list_all(outline);
    add_up(outline);
    if (sort >= 0) {
        sort_children(outline, (enum column_id)sort, app->reversed && !outline->about_fusion);
        list_all(outline);
    }
    label_items(app, outline);
    if (opens_large && !app->outlines[app->view].open.count)
        open_largest(app, outline);
    list_visible(outline);
    for (int row = 0; row < outline->visible.count; row++)
        if (outline->items.at[outline->visible.at[row]].key == app->outlines[app->view].cursor_key)
            app->cursors[app->view].at = row;
}

int outline_count(const void *data)
{
    return ((const struct outline *)data)->visible.count;
}

int outline_node_at(const void *data, int row)
{
    const struct outline *outline = data;
    return outline->items.at[outline->visible.at[row]].node;
}

static int item_at_cursor(struct app *app)
{
    const struct outline *outline = view_data(app);
    return outline && outline->visible.count
               ? outline->visible.at[MIN(app->cursors[app->view].at, outline->visible.count - 1)]
               : 0;
}

void outline_note_cursor(struct app *app)
{
    const struct outline *outline = app->data[app->view];
    if (outline && views[app->view]->count == outline_count)
        app->outlines[app->view].cursor_key =
            app->cursors[app->view].at ? outline->items.at[item_at_cursor(app)].key : 0;
}

static bool item_matches(const struct outline *outline, int index, const char *text)
{
    const struct item *item = &outline->items.at[index];
    const struct plan *plan = outline->result->plan;
    struct arena scratch = {0};
    bool matches = item->label && text_matches(item->label, text);
    if (item->node >= 0 && !item->is_note)
        matches |= text_matches(plan->nodes.at[item->node].op->name, text);
    for (int twin = index; !matches && twin && item->node >= 0 && (!item->label || strchr(text, '/'));
         twin = outline->items.at[twin].twin)
        matches = text_matches(plan_node_name(plan, &scratch, outline->items.at[twin].node), text);
    arena_free(&scratch);
    return matches;
}

/* Looks inside closed branches too. A direction of 0 starts at the cursor's own row. */
bool outline_find(struct app *app, const char *text, int direction)
{
    struct outline *outline = view_data(app);
    int count = outline->all.count, start = 0, current = item_at_cursor(app);
    while (start < count && outline->all.at[start] != current)
        start++;
    for (int step = direction != 0; step <= count && count; step++) {
        int index = outline->all.at[(start + (direction < 0 ? count - step : step)) % count];
        if (item_matches(outline, index, text)) {
            go_to_item(app, outline, index);
            return true;
        }
    }
    return false;
}

bool outline_open(struct app *app, bool toggles)
{
    struct outline *outline = view_data(app);
    int index = item_at_cursor(app);
    if (!index || !outline->items.at[index].first_child)
        return false;
    struct item *item = &outline->items.at[index];
    bool descends = item->open && !toggles;
    set_open(app, item, !item->open || !toggles);
    go_to_item(app, outline, descends ? item->first_child : index);
    return true;
}

void outline_close(struct app *app)
{
    struct outline *outline = view_data(app);
    int index = item_at_cursor(app);
    if (!index)
        return;
    struct item *item = &outline->items.at[index];
    bool ascends = !item->open && item->parent;
    set_open(app, item, false);
    go_to_item(app, outline, ascends ? item->parent : index);
}

void outline_open_all(struct app *app, bool open)
{
    struct outline *outline = view_data(app);
    int index = item_at_cursor(app);
    if (!index)
        return;
    for (int i = 0; i < outline->all.count; i++)
        if (outline->items.at[outline->all.at[i]].first_child)
            set_open(app, &outline->items.at[outline->all.at[i]], open);
    while (!open && outline->items.at[index].parent)
        index = outline->items.at[index].parent;
    go_to_item(app, outline, index);
}

bool outline_go_to(struct app *app, int node)
{
    struct outline *outline = view_data(app);
    if (outline->item_of_node[node])
        go_to_item(app, outline, outline->item_of_node[node]);
    return outline->item_of_node[node];
}
