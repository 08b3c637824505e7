/* The tree by block, with identical repeats folded into one row. */
#include "report/tree.h"

#include "base/file.h"
#include "report/repeats.h"

struct builder {
    struct tree *tree;
    struct arena scratch;
    struct symbols paths;
    int_array branches;        /* by path */
    struct repeat_set *copies; /* by item: those that were merged into it */
    uint64_t *signatures;      /* by item: equal for those that do the same work */
};

static int branch_for(struct builder *builder, const char *path)
{
    int parent = 0;
    symbol whole = symbol_find(&builder->paths, path);
    for (const char *start = path; !whole && *start;) {
        size_t length = strcspn(start, "/");
        symbol id = intern_span(&builder->scratch, &builder->paths, path, (size_t)(start - path) + length);
        if (id > builder->branches.count)
            PUSH(&builder->scratch, builder->branches,
                 tree_add(builder->tree, parent, arena_string(builder->tree->arena, start, length), -1));
        parent = id ? builder->branches.at[id - 1] : parent;
        start += length + (start[length] == '/');
    }
    return whole ? builder->branches.at[whole - 1] : parent;
}

static void add_nodes(struct builder *builder, const struct selection *selection)
{
    const struct result *result = builder->tree->result;
    const struct plan *plan = result->plan;
    const struct plan_node *previous = NULL;
    for (int i = 0, parent = 0; i < plan->nodes.count; i++) {
        int index = result->order[i];
        const struct plan_node *node = &plan->nodes.at[index];
        if (!selection_has(selection, result, index))
            continue;
        const char *name = node->op == &op_body_input ? plan_node_name(plan, builder->tree->arena, index)
                                                      : graph_name(plan->graph, node->source->name);
        bool has_path = strchr(name, '/');
        if (has_path || !previous || previous->scope != node->scope || previous->source->scope != node->source->scope)
            parent = branch_for(builder, plan_block_path(plan, &builder->scratch, index));
        previous = has_path ? NULL : node;
        tree_add(builder->tree, parent, *path_base(name) ? path_base(name) : name, index);
    }
}

/* The two have the same structure, so their items pair up in order. */
static void merge_copy(struct tree *tree, int kept, int copy)
{
    struct item *items = tree->items.at;
    items[kept].copies++;
    for (int a = items[kept].first_child, b = items[copy].first_child; a != kept && a && b;) {
        if (items[a].first_child) {
            a = items[a].first_child;
            b = items[b].first_child;
            continue;
        }
        items[items[a].last_twin].twin = b;
        items[a].last_twin = items[b].last_twin;
        while (a != kept && !items[a].next) {
            a = items[a].parent;
            b = items[b].parent;
        }
        if (a != kept) {
            a = items[a].next;
            b = items[b].next;
        }
    }
}

static symbol stem_of(struct builder *builder, const struct item *item)
{
    int stem = item->first_child ? stem_length(item->label, strlen(item->label)) : -1;
    return stem < 0 ? 0
                    : intern(&builder->scratch, &builder->paths,
                             arena_printf(&builder->scratch, "/%.*s", stem, item->label));
}

/* A row that stands for all the copies needs no numbers, and one that stands for some says which. */
static void name_copies(struct builder *builder, int index, const struct symbol_map *kinds)
{
    struct tree *tree = builder->tree;
    struct item *item = &tree->items.at[index];
    struct repeat_set set = builder->copies[index];
    int stem = stem_length(item->label, strlen(item->label));
    if (set.count < 2)
        return;
    if (stem > 1 && map_get(kinds, stem_of(builder, item)) == index)
        item->label = arena_string(tree->arena, item->label, (size_t)stem - 1);
    else
        item->label =
            range_name(tree->arena, item->label, tree->items.at[set.second].label, tree->items.at[set.last].label);
}

/* Merges each numbered child into the first of its name that does the same work. */
static void fold_children(struct builder *builder, int parent)
{
    struct tree *tree = builder->tree;
    struct item *items = tree->items.at;
    struct symbol_map firsts = {0}; /* the first child of each name and signature */
    struct symbol_map kinds = {0};  /* by name: its only such child, or 0 if there are several */
    for (int *link = &items[parent].first_child; *link;) {
        int child = *link;
        symbol name = stem_of(builder, &items[child]);
        symbol key = (symbol)(hash_mix(builder->signatures[child], (uint64_t)name) % INT32_MAX) + 1;
        int first = name ? map_get(&firsts, key) : -1;
        if (first >= 0 && builder->signatures[first] == builder->signatures[child]) {
            merge_copy(tree, first, child);
            repeat_set_add(&builder->copies[first], child);
            *link = items[child].next;
            continue;
        }
        if (name) {
            repeat_set_add(&builder->copies[child], child);
            map_put(&builder->scratch, &firsts, key, child);
            map_put(&builder->scratch, &kinds, name, map_get(&kinds, name) < 0 ? child : 0);
        }
        link = &items[child].next;
    }
    for (uint32_t i = 0; firsts.count && i <= firsts.mask; i++)
        if (firsts.slots[i].key)
            name_copies(builder, firsts.slots[i].value, &kinds);
}

/* An item comes after its parent, so going backwards folds the inner repeats first. */
static void fold_repeats(struct builder *builder)
{
    struct tree *tree = builder->tree;
    const struct item *items = tree->items.at;
    builder->copies = NEW(&builder->scratch, struct repeat_set, tree->items.count);
    builder->signatures = NEW(&builder->scratch, uint64_t, tree->items.count);
    for (int i = tree->items.count - 1; i >= 0; i--) {
        uint64_t hash = items[i].node >= 0 ? node_signature(tree->result, items[i].node) : 1;
        if (items[i].node < 0)
            fold_children(builder, i);
        for (int child = items[i].first_child; child; child = items[child].next)
            hash = hash_mix(hash_mix(hash, builder->signatures[child]), (uint64_t)items[child].copies);
        builder->signatures[i] = hash;
    }
}

/* A block that holds one thing is shown as that thing. */
static void join_lone_children(struct tree *tree)
{
    struct item *items = tree->items.at;
    for (int i = tree->items.count - 1; i > 0; i--) {
        struct item *item = &items[i];
        const struct item *only = &items[item->first_child];
        if (!item->first_child || only->next || (item->copies > 1 && only->first_child))
            continue;
        bool adds_nothing = only->node >= 0 && tree->result->plan->graph->imported;
        item->label = adds_nothing ? item->label : arena_printf(tree->arena, "%s/%s", item->label, only->label);
        item->node = only->node;
        item->twin = only->twin;
        item->copies *= only->copies;
        item->first_child = only->first_child;
        for (int child = item->first_child; child; child = items[child].next)
            items[child].parent = i;
    }
}

struct tree tree_by_block(const struct result *result, struct arena *arena, const struct selection *selection)
{
    struct tree tree = tree_new(result, arena);
    struct builder builder = {.tree = &tree};
    add_nodes(&builder, selection);
    if (!selection->unfolds_repeats)
        fold_repeats(&builder);
    join_lone_children(&tree);
    arena_free(&builder.scratch);
    return tree;
}
