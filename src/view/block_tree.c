/* The tree by block, with identical repeats folded into one row. */
#include "view/tree.h"

#include "base/file.h"
#include "view/blocks.h"
#include "view/repeats.h"

struct builder {
    struct tree *tree;
    const struct selection *selection;
    struct arena scratch;
    struct symbols paths;
    int_array branches;         /* by path */
    int last_node, last_branch; /* that were last asked for; the node is -1 at first */
    int *families;              /* by node: the branch of it and of those made for it */
    struct numbering call_keys;
    int_array calls;           /* by key: the item */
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

static const char *short_name(const struct plan *plan, struct arena *arena, int index)
{
    const struct plan_node *node = &plan->nodes.at[index];
    bool is_made = node->op == &op_body_input || node->suffix || node->of >= 0;
    const char *name = is_made ? plan_node_name(plan, arena, index) : graph_name(plan->graph, node->source->name);
    return *path_base(name) ? path_base(name) : name;
}

/* Most nodes are in the block of the one before, and then no path need be built. */
static int block_branch(struct builder *builder, int index)
{
    const struct plan *plan = builder->tree->result->plan;
    const struct plan_node *node = &plan->nodes.at[index];
    int last = builder->last_node;
    builder->last_node = index;
    if (last >= 0 && surely_share_block(plan, last, index) && plan->nodes.at[last].phase == node->phase)
        return builder->last_branch;
    const char *path = plan_block_path(plan, &builder->scratch, index);
    if (builder->selection->parts_phases)
        path = arena_printf(&builder->scratch, "%s%s%s", phase_names[node->phase], *path ? "/" : "", path);
    return builder->last_branch = branch_for(builder, path);
}

/* A node and those made for it share a branch, so a step's tree has the rows that the forward pass has. */
static void add_to_family(struct builder *builder, int index, int origin)
{
    struct tree *tree = builder->tree;
    const struct plan *plan = tree->result->plan;
    if (!builder->families[origin])
        builder->families[origin] =
            tree_add(tree, block_branch(builder, origin), short_name(plan, tree->arena, origin), -1);
    tree->items.at[builder->families[origin]].is_family = true;
    const char *name = short_name(plan, tree->arena, index), *family = tree->items.at[builder->families[origin]].label;
    const char *rest = after_prefix(name, family);
    tree_add(tree, builder->families[origin],
             !rest   ? name
             : *rest ? rest + (*rest == '.')
                     : phase_names[plan->nodes.at[index].phase],
             index);
}

/* A view and its gradient cost nothing, so they are one row with nothing to open. */
static void add_to_view(struct builder *builder, int index, int origin)
{
    struct tree *tree = builder->tree;
    if (builder->families[origin])
        tree_add_copy(tree, builder->families[origin], index);
    else
        builder->families[origin] =
            tree_add(tree, block_branch(builder, origin), short_name(tree->result->plan, tree->arena, origin), index);
}

/* A trace has no blocks for its layers, so the calls that do the same work share a row wherever they stand. */
static void add_call(struct builder *builder, int index, int set)
{
    struct tree *tree = builder->tree;
    int branch = block_branch(builder, index);
    int at = number_of(&builder->scratch, &builder->call_keys, (uint64_t)branch << 32 | (uint64_t)set);
    if (is_new(at, builder->calls.count)) {
        PUSH(&builder->scratch, builder->calls,
             tree_add(tree, branch, short_name(tree->result->plan, tree->arena, index), index));
        return;
    }
    tree_add_copy(tree, builder->calls.at[at], index);
    tree->items.at[builder->calls.at[at]].copies++;
}

/* What training made for a node. */
enum { NO_KIN, KIN_OF_VIEWS, KIN_AT_WORK };

static void add_nodes(struct builder *builder)
{
    struct tree *tree = builder->tree;
    const struct result *result = tree->result;
    const struct plan *plan = result->plan;
    const struct selection *selection = builder->selection;
    const int *set_of =
        graph_is_trace(plan->graph) ? find_repeats(result, &builder->scratch, selection->unfolds_repeats).set_of : NULL;
    uint8_t *kin = NEW(&builder->scratch, uint8_t, plan->nodes.count);
    builder->families = NEW(&builder->scratch, int, plan->nodes.count);
    for (int i = 0; i < plan->nodes.count && !selection->parts_phases; i++)
        if (plan->nodes.at[i].phase != PHASE_FORWARD && plan->nodes.at[i].of >= 0)
            kin[origin_of(plan, i)] = (uint8_t)MAX(kin[origin_of(plan, i)],
                                                   result->nodes[i].status == STATUS_VIEW ? KIN_OF_VIEWS : KIN_AT_WORK);
    for (int i = 0; i < plan->nodes.count; i++) {
        int index = result->order[i], origin = origin_of(plan, index);
        if (!selection_has(selection, result, index))
            continue;
        if (set_of)
            add_call(builder, index, set_of[index]);
        else if (kin[origin] == KIN_OF_VIEWS && result->nodes[origin].status == STATUS_VIEW)
            add_to_view(builder, index, origin);
        else if (kin[origin])
            add_to_family(builder, index, origin);
        else
            tree_add(tree, block_branch(builder, index), short_name(plan, tree->arena, index), index);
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
        items[items[a].last_copy].next_copy = b;
        items[a].last_copy = items[b].last_copy;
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
    int stem = item->first_child && !item->is_family ? stem_length(item->label, strlen(item->label)) : -1;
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
        item->label = range_name(tree->arena, item->label, tree->items.at[set.second].label,
                                 tree->items.at[set.last].label, set.count);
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
static void join_lone_children(struct tree *tree, bool keeps_top)
{
    struct item *items = tree->items.at;
    for (int i = tree->items.count - 1; i > 0; i--) {
        struct item *item = &items[i];
        const struct item *only = &items[item->first_child];
        if (!item->first_child || only->next || (item->copies > 1 && only->first_child))
            continue;
        if (keeps_top && !item->parent)
            continue;
        bool adds_nothing = (only->node >= 0 || only->is_family) && graph_has_exported_names(tree->result->plan->graph);
        adds_nothing |= item->is_family && tree->result->plan->nodes.at[only->node].of < 0;
        item->label = adds_nothing ? item->label : arena_printf(tree->arena, "%s/%s", item->label, only->label);
        item->node = only->node;
        item->is_family = only->is_family;
        item->next_copy = only->next_copy;
        item->copies *= only->copies;
        item->first_child = only->first_child;
        for (int child = item->first_child; child; child = items[child].next)
            items[child].parent = i;
    }
}

struct tree tree_by_block(const struct result *result, struct arena *arena, const struct selection *selection)
{
    struct tree tree = tree_new(result, arena);
    struct builder builder = {.tree = &tree, .selection = selection, .last_node = -1};
    add_nodes(&builder);
    if (!selection->unfolds_repeats)
        fold_repeats(&builder);
    join_lone_children(&tree, selection->parts_phases);
    arena_free(&builder.scratch);
    return tree;
}
