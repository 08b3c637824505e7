#include "view/tree.h"

bool selection_has(const struct selection *selection, const struct result *result, int node)
{
    bool timed = result->measured_ms && result->measured_ms[node] > 0.01 * result->summary.total_measured_ms;
    if (node_is_idle(result, node) && !selection->shows_folded && !timed)
        return false;
    return !selection->matches || selection->matches[node];
}

struct tree tree_new(const struct result *result, struct arena *arena)
{
    struct tree tree = {result, arena, .item_of_node = NEW(arena, int, result->plan->nodes.count)};
    PUSH(arena, tree.items, (struct item){.label = "", .node = -1, .depth = -1, .open = true});
    return tree;
}

int tree_add(struct tree *tree, int parent, const char *label, int node)
{
    int index = tree->items.count;
    PUSH(tree->arena, tree->items, (struct item){label, parent, .node = node, .last_copy = index, .copies = 1});
    struct item *above = &tree->items.at[parent];
    *(above->last_child ? &tree->items.at[above->last_child].next : &above->first_child) = index;
    return above->last_child = index;
}

void tree_add_copy(struct tree *tree, int item, int node)
{
    PUSH(tree->arena, tree->items, (struct item){.node = node});
    struct item *items = tree->items.at;
    items[items[item].last_copy].next_copy = tree->items.count - 1;
    items[item].last_copy = tree->items.count - 1;
}

struct row item_row(const struct tree *tree, int index)
{
    const struct item *item = &tree->items.at[index];
    return item->sum ? *item->sum : item->is_note ? (struct row){.name = ""} : node_row(tree->result, item->node);
}

const char *item_label(const struct tree *tree, struct arena *arena, int index)
{
    const struct item *item = &tree->items.at[index];
    return item->label ? item->label : plan_node_name(tree->result->plan, arena, item->node);
}

int tree_next(const struct tree *tree, int index, bool descends)
{
    const struct item *items = tree->items.at;
    if (descends && items[index].first_child)
        return items[index].first_child;
    while (index && !items[index].next)
        index = items[index].parent;
    return items[index].next;
}

int first_leaf(const struct tree *tree, int index)
{
    while (tree->items.at[index].first_child)
        index = tree->items.at[index].first_child;
    return index;
}

static void list_all(struct tree *tree)
{
    tree->all.count = 0;
    for (int index = tree->items.at[0].first_child; index; index = tree_next(tree, index, true))
        PUSH(tree->arena, tree->all, index);
}

/* Children follow their parents in `all`, so going backwards finishes each sum before it is added to another. */
static void add_up(struct tree *tree)
{
    struct item *items = tree->items.at;
    items[0].sum = NEW(tree->arena, struct row, 1);
    for (int i = 0; i < tree->all.count; i++) {
        struct item *item = &items[tree->all.at[i]];
        if (item->is_note || (item->node >= 0 && !item->next_copy))
            continue;
        item->sum = NEW(tree->arena, struct row, 1);
        item->sum->name = item->node < 0 ? item->label : NULL;
    }
    for (int i = tree->all.count - 1; i >= 0; i--) {
        int index = tree->all.at[i];
        struct item *item = &items[index];
        for (int copy = index; copy && item->node >= 0 && !item->is_note; copy = items[copy].next_copy) {
            tree->item_of_node[items[copy].node] = index;
            if (item->sum) {
                struct row row = node_row(tree->result, items[copy].node);
                row_add(tree->result, item->sum, &row);
            }
        }
        struct row row = item_row(tree, index);
        if (items[item->parent].sum)
            row_add(tree->result, items[item->parent].sum, &row);
    }
}

struct siblings {
    const struct tree *tree;
    int_array items;
};

static struct row sibling_row(const struct result *result, const void *context, int position)
{
    const struct siblings *siblings = context;
    (void)result;
    return item_row(siblings->tree, siblings->items.at[position]);
}

static void sort_children(struct tree *tree, enum column_id column, bool reversed)
{
    struct arena scratch = {0};
    struct siblings siblings = {.tree = tree};
    struct item *items = tree->items.at;
    for (int i = -1; i < tree->all.count; i++) {
        struct item *parent = &items[i < 0 ? 0 : tree->all.at[i]];
        if (!parent->first_child || !items[parent->first_child].next || parent->is_note)
            continue;
        int *link = &parent->first_child;
        siblings.items.count = 0;
        for (int child = *link; child; child = items[child].next)
            PUSH(&scratch, siblings.items, child);
        const int *order = sort_rows(tree->result, &scratch, siblings.items.count, sibling_row, &siblings, column);
        for (int j = 0; j < siblings.items.count; j++, link = &items[*link].next)
            *link = siblings.items.at[order[reversed ? siblings.items.count - 1 - j : j]];
        *link = 0;
    }
    arena_free(&scratch);
}

static void place_items(struct tree *tree)
{
    enum { LABELS_PER_ARENA = 256 };
    struct arena scratch = {0};
    for (int i = 0; i < tree->all.count; i++) {
        struct item *item = &tree->items.at[tree->all.at[i]], *parent = &tree->items.at[item->parent];
        if (i % LABELS_PER_ARENA == 0)
            arena_free(&scratch);
        const char *label = item_label(tree, &scratch, tree->all.at[i]);
        item->depth = parent->depth + 1;
        item->key = hash_text(parent->key, label, strlen(label));
    }
    arena_free(&scratch);
}

void tree_finish(struct tree *tree, int sort, bool reversed)
{
    list_all(tree);
    add_up(tree);
    if (sort >= 0) {
        sort_children(tree, (enum column_id)sort, reversed);
        list_all(tree);
    }
    place_items(tree);
}
