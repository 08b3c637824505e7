/* From the row under the cursor to the names that an edit takes. */
#include "tui/form.h"

#include "tui/outline.h"
#include "view/blocks.h"
#include "view/repeats.h"

#include <stdlib.h>

static int count_parts(const char *path)
{
    int count = 1;
    while ((path = strchr(path, '/')) && path++)
        count++;
    return count;
}

/* NULL unless more follows them. */
static const char *first_parts(struct arena *arena, const char *path, int parts)
{
    const char *end = path;
    for (int i = 0; i < parts && end; i++)
        end = *end ? strchr(end + 1, '/') : NULL;
    return parts > 0 && end ? arena_string(arena, path, (size_t)(end - path)) : NULL;
}

/* Of a row that is so many parts deep. Those before the file's own say only where a node is listed, and name none. */
static const char *block_of(const struct app *app, struct arena *arena, int node, int parts)
{
    const struct plan *plan = app_result(app)->plan;
    const char *path = shown_path(plan, arena, node), *listed = plan_block_path(plan, arena, node);
    bool has_phase = app->view == VIEW_NODES && app->selection.parts_phases;
    int unwritten = has_phase + (*listed ? count_parts(listed) : 0) - (count_parts(path) - 1);
    return first_parts(arena, path, parts - unwritten);
}

/* With a star, or a range, for each index that is not the same in all the names. */
static const char *common_glob(struct arena *arena, const string_array *names, bool by_range)
{
    string_array parts = split_list(arena, names->at[0], "/");
    struct text glob = {.arena = arena};
    struct span {
        long low, high;
    } *spans = NEW(arena, struct span, parts.count);
    for (int i = 0; i < names->count; i++) {
        string_array own = split_list(arena, names->at[i], "/");
        for (int part = 0; part < MIN(parts.count, own.count); part++) {
            int stem = stem_length(own.at[part], strlen(own.at[part]));
            long index = stem < 0 ? 0 : strtol(own.at[part] + stem, NULL, 10);
            spans[part] = (struct span){i ? MIN(spans[part].low, index) : index, MAX(spans[part].high, index)};
        }
    }
    for (int part = 0; part < parts.count; part++) {
        const char *text = literal_glob(arena, parts.at[part]);
        int stem = stem_length(text, strlen(text));
        text_add(&glob, part ? "/" : "");
        if (stem < 0 || spans[part].low == spans[part].high)
            text_add(&glob, text);
        else if (by_range)
            text_printf(&glob, "%.*s%ld-%ld", stem, text, spans[part].low, spans[part].high);
        else
            text_printf(&glob, "%.*s*", stem, text);
    }
    return text_string(&glob);
}

static bool names_exactly(const struct plan *plan, const char *glob, const struct symbols *names, bool are_blocks)
{
    struct arena scratch = {0};
    bool is_exact = true;
    for (int i = 0; i < plan->nodes.count && is_exact; i++) {
        const char *name = is_written(plan, i) ? shown_path(plan, &scratch, i) : NULL;
        if (name && are_blocks)
            name = first_parts(&scratch, name, count_parts(glob));
        is_exact = !name || glob_names(glob, name) == (symbol_find(names, name) != 0);
        if (i % 512 == 0)
            arena_free(&scratch);
    }
    arena_free(&scratch);
    return is_exact;
}

/* A star goes on holding when the repeat grows, so it is tried first. At the end it would name what is inside too. */
static const char *globs_of_all(const struct plan *plan, struct arena *arena, const struct symbols *names,
                                bool are_blocks)
{
    const char *star = common_glob(arena, &names->names, false), *range = common_glob(arena, &names->names, true);
    struct text list = {.arena = arena};
    bool is_exact = names_exactly(plan, star, names, are_blocks);
    if (is_exact && are_blocks && has_suffix(star, ".*"))
        return arena_string(arena, star, strlen(star) - strlen(".*"));
    if (is_exact && !has_suffix(star, "*"))
        return star;
    if (names_exactly(plan, range, names, are_blocks))
        return range;
    EACH (const char *const, name, names->names)
        text_add_item(&list, ",", literal_glob(arena, *name));
    return text_string(&list);
}

/* The nodes, or with `parts` the blocks around them. */
static void add_copies(struct app *app, int_array nodes, int parts, struct target *target)
{
    struct arena *arena = &app->frame;
    const struct plan *plan = app_result(app)->plan;
    struct symbols names = {0};
    EACH (const int, each, nodes) {
        int node = origin_of(plan, *each);
        const char *name = parts ? block_of(app, arena, node, parts) : shown_path(plan, arena, node);
        if (name && is_written(plan, node))
            intern(arena, &names, name);
    }
    if (!names.names.count)
        return;
    const char *all = globs_of_all(plan, arena, &names, parts);
    target->node = target->all ? target->node : origin_of(plan, nodes.at[0]);
    target->all = target->all ? arena_printf(arena, "%s,%s", target->all, all) : all;
    EACH (const char *const, name, names.names)
        PUSH(arena, target->copies, literal_glob(arena, *name));
}

/* A branch that is no block, such as an operator's or a fused group's, stands for the nodes in it. */
static void add_row(struct app *app, const struct outline *outline, int index, struct target *target)
{
    enum { MOST_LISTED = 64 };
    const struct item *items = outline->tree.items.at;
    int leaf = first_leaf(&outline->tree, index), parts = 0, children = 0;
    if (items[leaf].node < 0)
        return;
    bool is_branch = leaf != index && !items[index].is_family;
    for (int at = index; is_branch && outline->has_short_names && at; at = items[at].parent)
        parts += count_parts(items[at].label);
    if (!is_branch || parts) {
        int_array copies = {0};
        for (int at = leaf; at; at = items[at].next_copy)
            PUSH(&app->frame, copies, items[at].node);
        add_copies(app, copies, parts, target);
        return;
    }
    for (int child = items[index].first_child; child; child = items[child].next) {
        if (++children > MOST_LISTED)
            fail(&app->fault, NOWHERE, "this row holds over %d nodes; name them with a glob, as in :edit *conv*",
                 MOST_LISTED);
        add_row(app, outline, child, target);
    }
}

static int_array repeats_of(struct app *app, int node)
{
    struct repeat_index repeats = find_repeats(app_result(app), &app->frame, app->selection.unfolds_repeats);
    int_array nodes = {0};
    for (int at = repeats.sets.at[repeats.set_of[node]].first; at >= 0; at = repeats.next[at])
        PUSH(&app->frame, nodes, at);
    return nodes;
}

struct target target_at_cursor(struct app *app)
{
    struct target target = {.node = -1};
    if (!view_rows(app))
        return target;
    if (views[app->view]->node_at == outline_node_at) {
        const struct outline *outline = view_data(app);
        add_row(app, outline, outline->visible.at[selected_row(app)], &target);
    } else if (selected_node(app) >= 0) {
        add_copies(app, repeats_of(app, selected_node(app)), 0, &target);
    } else if (app->view == VIEW_GRAPH) {
        int_array nodes = {0};
        const char *path = block_under_cursor(app, &nodes);
        if (path)
            add_copies(app, nodes, count_parts(path), &target);
    }
    return target;
}
