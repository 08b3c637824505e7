#include "tui/outline.h"

#include "base/heap.h"

static symbol key_symbol(uint64_t key)
{
    return (symbol)(key % INT32_MAX) + 1;
}

static struct symbol_map *open_states(struct app *app)
{
    return &((struct outline_state *)view_state(app))->open;
}

/* Columns are as wide as the open rows need, so they move when a branch opens, and never by scrolling. */
static void measure_visible(struct outline *outline)
{
    enum { MOST_MEASURED = 1000 };
    const struct tree *tree = &outline->tree;
    struct arena scratch = {0};
    outline->widest_label = outline->widest_op = outline->widest_shape = 0;
    for (int i = 0; i < MIN(outline->visible.count, MOST_MEASURED); i++) {
        int index = outline->visible.at[i];
        const struct item *item = &tree->items.at[index];
        if (item->is_note)
            continue;
        struct row row = item_row(tree, index);
        int label = 2 * item->depth + display_width(item_label(tree, &scratch, index)) +
                    display_width(outline_suffix(&scratch, item, &row)) + (outline->edited && outline->edited[index]);
        int op = display_width(column_text(tree->result, &row, COLUMN_OP, &scratch));
        int shape = display_width(column_text(tree->result, &row, COLUMN_SHAPE, &scratch));
        outline->widest_label = MAX(outline->widest_label, label);
        outline->widest_op = MAX(outline->widest_op, op);
        outline->widest_shape = MAX(outline->widest_shape, shape);
    }
    arena_free(&scratch);
}

static void list_visible(struct outline *outline)
{
    outline->visible.count = 0;
    for (int index = outline->tree.items.at[0].first_child; index;
         index = tree_next(&outline->tree, index, outline->tree.items.at[index].open))
        PUSH(outline->tree.arena, outline->visible, index);
    measure_visible(outline);
}

static void set_open(struct app *app, struct item *item, bool open)
{
    item->open = open;
    map_put(&app->arena, open_states(app), key_symbol(item->key), open);
}

static double branch_ms(const struct item *item)
{
    return item->sum->measured ? item->sum->measured_ms : item->sum->sum.latency_ms;
}

/* At first, a branch is open if it has most of the time, or if it has a fair share and its rows fit on the screen. */
static void open_largest(struct app *app, struct outline *outline)
{
    static const double most = 0.5, fair = 0.1;
    struct item *items = outline->tree.items.at;
    struct heap slowest = {0};
    int rows = 0;
    heap_push(&app->frame, &slowest, 0, 0);
    while (slowest.items.count) {
        int index = heap_pop(&slowest), children = 0;
        double ms = branch_ms(&items[index]), all_ms = branch_ms(items);
        for (int child = items[index].first_child; child; child = items[child].next)
            children++;
        bool fits = rows + children <= view_cursor(app)->page;
        if (rows > 2 && ms <= most * all_ms && (!fits || ms < fair * all_ms))
            continue;
        rows += children;
        set_open(app, &items[index], true);
        for (int child = items[index].first_child; child; child = items[child].next)
            if (items[child].first_child && !items[child].is_family)
                heap_push(&app->frame, &slowest, branch_ms(&items[child]), child);
    }
}

static void go_to_item(struct app *app, struct outline *outline, int index)
{
    for (int above = outline->tree.items.at[index].parent; above; above = outline->tree.items.at[above].parent)
        set_open(app, &outline->tree.items.at[above], true);
    list_visible(outline);
    for (int row = 0; row < outline->visible.count; row++)
        if (outline->visible.at[row] == index)
            view_cursor(app)->at = row;
    view_cursor(app)->key = outline->tree.items.at[index].key;
}

/* Whether none of its top branches has been seen, as after a switch to serving. */
static bool is_new_tree(struct app *app, const struct tree *tree)
{
    for (int top = tree->items.at[0].first_child; top; top = tree->items.at[top].next)
        if (map_get(open_states(app), key_symbol(tree->items.at[top].key)) >= 0)
            return false;
    return !is_filtered(&app->selection) || !open_states(app)->count;
}

static bool is_in_edited_use(const struct plan *plan, int scope)
{
    while (plan->scopes.at[scope].node && !plan->scopes.at[scope].node->edited)
        scope = plan->scopes.at[scope].parent;
    return plan->scopes.at[scope].node;
}

/* An edit of a block's use marks the branches over its nodes, and not those. */
static bool *find_edited(const struct tree *tree)
{
    const struct plan *plan = tree->result->plan;
    bool *edited = NEW(tree->arena, bool, tree->items.count);
    for (int i = 0; i < plan->nodes.count; i++) {
        const struct plan_node *node = &plan->nodes.at[i];
        int item = tree->item_of_node[i];
        if (!node->source->edited)
            item = is_in_edited_use(plan, node->scope) ? tree->items.at[item].parent : 0;
        for (; item && !edited[item]; item = tree->items.at[item].parent)
            edited[item] = true;
    }
    return edited;
}

struct outline *outline_new(struct app *app, struct outline given, bool opens_large)
{
    struct outline *outline = COPY(&app->derived, struct outline, &given, 1);
    struct tree *tree = &outline->tree;
    struct cursor *cursor = view_cursor(app);
    bool filtered = is_filtered(&app->selection);
    if (filtered || !outline->empty_message)
        outline->empty_message = filtered ? "No node matches the filter. F changes it, and Esc clears it."
                                          : "No node does any work. Press z to show folded nodes.";
    outline->sort = outline->about_fusion ? COLUMN_SAVED_MS : app->tables.sort;
    tree_finish(tree, outline->sort, app->tables.reversed && !outline->about_fusion);
    outline->edited = result_graph(tree->result)->is_edited ? find_edited(tree) : NULL;
    for (int i = 0; i < tree->all.count; i++) {
        struct item *item = &tree->items.at[tree->all.at[i]];
        item->open = item->first_child && (filtered || map_get(open_states(app), key_symbol(item->key)) > 0);
    }
    if (opens_large && is_new_tree(app, tree))
        open_largest(app, outline);
    list_visible(outline);
    for (int row = 0; row < outline->visible.count; row++)
        if (outline_key_at(outline, row) == cursor->key)
            cursor->at = row;
    return outline;
}

int outline_count(const void *data)
{
    return ((const struct outline *)data)->visible.count;
}

int outline_node_at(const void *data, int row)
{
    const struct outline *outline = data;
    return outline->tree.items.at[outline->visible.at[row]].node;
}

static int item_at_cursor(struct app *app)
{
    const struct outline *outline = view_data(app);
    return view_rows(app) ? outline->visible.at[selected_row(app)] : 0;
}

uint64_t outline_key_at(const void *data, int row)
{
    const struct outline *outline = data;
    return outline->tree.items.at[outline->visible.at[row]].key;
}

static bool item_matches(const struct outline *outline, int index, const char *text)
{
    const struct item *item = &outline->tree.items.at[index];
    const struct plan *plan = outline->tree.result->plan;
    struct arena scratch = {0};
    bool matches = item->label && text_matches(item->label, text);
    if (item->node >= 0 && !item->is_note)
        matches |= text_matches(plan->nodes.at[item->node].op->name, text);
    bool reads_paths = item->node >= 0 && (!item->label || strchr(text, '/') || strchr(item->label, '/'));
    for (int copy = index; reads_paths && copy && !matches; copy = outline->tree.items.at[copy].next_copy)
        matches = text_matches(plan_node_name(plan, &scratch, outline->tree.items.at[copy].node), text);
    arena_free(&scratch);
    return matches;
}

/* Looks inside closed branches too. A direction of 0 starts at the cursor's own row. */
bool outline_find(struct app *app, const char *text, int direction)
{
    struct outline *outline = view_data(app);
    int count = outline->tree.all.count, start = 0, current = item_at_cursor(app);
    while (start < count && outline->tree.all.at[start] != current)
        start++;
    for (int step = direction != 0; step <= count && count; step++) {
        int index = outline->tree.all.at[(start + (direction < 0 ? count - step : step)) % count];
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
    if (!index || !outline->tree.items.at[index].first_child)
        return false;
    struct item *item = &outline->tree.items.at[index];
    bool descends = item->open && !toggles;
    set_open(app, item, !item->open || !toggles);
    go_to_item(app, outline, descends ? item->first_child : index);
    return true;
}

void outline_close(struct app *app, const char *unused)
{
    (void)unused;
    struct outline *outline = view_data(app);
    int index = item_at_cursor(app);
    if (!index)
        return;
    struct item *item = &outline->tree.items.at[index];
    bool ascends = !item->open && item->parent;
    set_open(app, item, false);
    go_to_item(app, outline, ascends ? item->parent : index);
}

void outline_open_all(struct app *app, const char *opens)
{
    bool open = *opens;
    struct outline *outline = view_data(app);
    int index = item_at_cursor(app);
    if (!index)
        return;
    for (int i = 0; i < outline->tree.all.count; i++)
        if (outline->tree.items.at[outline->tree.all.at[i]].first_child)
            set_open(app, &outline->tree.items.at[outline->tree.all.at[i]], open);
    while (!open && outline->tree.items.at[index].parent)
        index = outline->tree.items.at[index].parent;
    go_to_item(app, outline, index);
}

bool outline_go_to(struct app *app, int node)
{
    struct outline *outline = view_data(app);
    if (outline->tree.item_of_node[node])
        go_to_item(app, outline, outline->tree.item_of_node[node]);
    return outline->tree.item_of_node[node];
}
