/* One node under its edits: its operator first, and then its other keys. */
#include "edit/editor.h"

#include "base/units.h"

#include <inttypes.h>
#include <math.h>

#define KEYS_OF_ALL "skip then in"
#define KEYS_OF_OPS "op cost view out_dtype"
#define KEYS_OF_USES "repeat when block"

static bool takes_features(const struct op *op)
{
    return (op->family == FAMILY_CONV || op->family == FAMILY_MATMUL) && op->roles.weights && !op->packed_operands;
}

const char *editable_keys(struct arena *arena, const struct node *node)
{
    struct text keys = {.arena = arena};
    const struct op *op = node->op;
    if (op && takes_features(op) && !op->makes)
        text_add(&keys, "features");
    string_array attrs = split_list(arena, op && op->attrs ? op->attrs : "", " ");
    EACH (const char *const, attr, attrs)
        if (**attr && !after_prefix(*attr, "param_dtype"))
            text_add_item(&keys, " ", arena_string(arena, *attr, strcspn(*attr, ":")));
    text_add_item(&keys, " ", op ? KEYS_OF_OPS : KEYS_OF_USES);
    text_add_item(&keys, " ", KEYS_OF_ALL " param_dtype refit");
    if (!op || family_is_product(op->family))
        text_add(&keys, " product_dtype");
    return text_string(&keys);
}

static bool makes_weights(const struct node *node)
{
    return node->op->makes && node_attr(node, "features");
}

static bool has_matrix(struct draft *draft, const struct node *node)
{
    for (int i = 0; i < node->operand_count; i++) {
        const struct declaration *param = param_behind(draft, node->operands[i]);
        if (param && (param->shape.count >= 2 || param->shapeless))
            return true;
    }
    return makes_weights(node);
}

/* The word of the list that the key loosely is, or NULL. */
static const char *word_among(struct arena *arena, const char *words, const char *key)
{
    if (!among_words(words, key))
        return NULL;
    string_array list = split_list(arena, words, " ");
    while (!loosely_equal(list.at[list.count - 1], key))
        list.count--;
    return list.at[list.count - 1];
}

static const char *find_use_key(struct draft *draft, const struct node *node, const char *key, bool is_named)
{
    const struct graph *base = draft->editor->base;
    symbol dim = symbol_find(&base->symbols, key);
    int block = map_get(&base->blocks_by_name, node->use->names[0]);
    if (loosely_equal(key, "repeat") && !node->use->repeat && !is_named)
        return NULL;
    if (among_words(KEYS_OF_ALL " " KEYS_OF_USES, key))
        return word_among(draft->scratch, KEYS_OF_ALL " " KEYS_OF_USES, key);
    bool is_dim = dim && (map_get(&node->use->with.by_name, dim) >= 0 ||
                          (block >= 0 && map_get(&base->blocks.at[block]->dims.by_name, dim) >= 0));
    return is_dim ? key : NULL;
}

const char *find_node_key(struct draft *draft, const struct node *node, const char *key, bool is_named)
{
    const struct op *op = node->op;
    struct attr_schema schema;
    if (!op)
        return find_use_key(draft, node, key, is_named);
    if (loosely_equal(key, "op") && op->control)
        return NULL;
    if (among_words(KEYS_OF_ALL " " KEYS_OF_OPS, key))
        return word_among(draft->scratch, KEYS_OF_ALL " " KEYS_OF_OPS, key);
    if (loosely_equal(key, "param_dtype"))
        return has_matrix(draft, node) ? "param_dtype" : NULL;
    if (loosely_equal(key, "product_dtype"))
        return family_is_product(op->family) ? "product_dtype" : NULL;
    if (loosely_equal(key, "refit"))
        return can_refit(draft, node) || (op->makes && node->operand_count == op->min_in) ? "refit" : NULL;
    if (among_words("features out_features out_channels", key) && takes_features(op)) {
        bool lacks_weights = op->makes && node->operand_count == op->min_in;
        return lacks_weights || declared_features(draft, node).count ? "features" : NULL;
    }
    if (loosely_equal(key, "bias") && takes_features(op) && can_refit(draft, node))
        return "bias";
    if (op->flags & OP_ANY_ATTRS)
        return is_named || node_attr(node, key) ? key : NULL;
    return find_spelt_attr(op, key, &schema) ? arena_strdup(draft->scratch, schema.name) : NULL;
}

static const char *find_op_key(struct draft *draft, const struct node *node, const char *key, bool is_named)
{
    return loosely_equal(key, "op") ? find_node_key(draft, node, key, is_named) : NULL;
}

struct change {
    struct draft *draft;
    struct node *node;
    const struct choice *choice;
};

static bool op_takes(const struct op *op, const struct attr *attr)
{
    struct attr_schema schema;
    return op_find_attr(op, attr->name, &schema) && schema.type == attr->type &&
           (!schema.choices[0] || among_words(schema.choices, attr->text));
}

static void keep_attrs_of(struct graph *graph, struct node *node, const struct op *op)
{
    const struct attr *attrs = node->attrs;
    int count = node->attr_count;
    node->attr_count = 0;
    for (int i = 0; i < count; i++) {
        if (op == node->op || op_takes(op, &attrs[i]))
            add_attr(graph, node, attrs[i]);
    }
}

/* Params that were declared for the old operator stay only from one product to another. */
static void change_op(void *context)
{
    const struct change *change = context;
    struct draft *draft = change->draft;
    struct loader *loader = &draft->editor->loader;
    struct node *node = change->node;
    const struct datum *value = edit_value(draft->editor, change->choice->edit);
    const struct op *op = read_op(loader, value);
    if (op == node->op)
        return;
    if (op->control)
        fail(loader->fault, NOWHERE, "%s needs a body, so write it in the file", op->name);
    bool keeps_params = takes_features(op) && takes_features(node->op);
    if (keeps_params && op->makes && can_refit(draft, node))
        refit(draft, node);
    while (node->operand_count > op->min_in && !keeps_params &&
           (!node->operands[node->operand_count - 1] ||
            map_get(&draft->fixed, node->operands[node->operand_count - 1]) >= 0))
        node->operand_count--;
    keep_attrs_of(loader->graph, node, op);
    node->operand_count = MIN(node->operand_count, op->max_in);
    node->output_count = MIN(node->output_count, MAX(op->max_out, 1));
    node->join = op->family == FAMILY_MATMUL ? node->join : 0;
    node->product_dtype = family_is_product(op->family) ? node->product_dtype : 0;
    node->made_names = keeps_params ? node->made_names : NULL;
    node->is_view = false;
    node->view_when = NULL;
    node->stated = NULL;
    node->op = op;
    take_pytorch_defaults(loader, node, value->text);
}

static const char *multiplied(struct arena *arena, const struct numbers *numbers, int i, double factor)
{
    enum { PARTS = 10000 };
    if (numbers->exprs && numbers->exprs[i])
        return arena_printf(arena, "(%s)*%" PRId64 "/%d", numbers->exprs[i]->text, (int64_t)round(factor * PARTS),
                            PARTS);
    double number = numbers->is_real ? cell_real(numbers->cells[i]) : (double)numbers->cells[i];
    double product = number * factor, whole = round(product);
    return arena_strdup(arena, format_exact(fabs(product - whole) < 1e-9 * fabs(whole) ? whole : product).text);
}

/* x2 multiplies what the file has. */
static const struct datum *value_of(const struct change *change)
{
    struct draft *draft = change->draft;
    const struct node *node = change->node;
    const struct datum *value = edit_value(draft->editor, change->choice->edit);
    const struct attr *attr = node_attr(node, change->choice->key);
    double factor;
    if (value->kind != DATUM_TEXT || !parse_factor(value->text, &factor) || equal(change->choice->key, "in"))
        return value;
    struct numbers old = attr ? attr->numbers : (struct numbers){0};
    if (!node->op && node->use->repeat && equal(change->choice->key, "repeat"))
        old = (struct numbers){1, .exprs = &node->use->repeat};
    if (!attr && node->op && equal(change->choice->key, "features"))
        old = declared_features(draft, node);
    if (!old.count)
        fail(draft->editor->loader.fault, NOWHERE, "there is no number for %s to multiply; give the number itself",
             value->text);
    struct datum *list = NEW(draft->scratch, struct datum, old.count + 1), *items = list + 1;
    *list = (struct datum){DATUM_LIST, old.count, .items = NEW(draft->scratch, const struct datum *, old.count)};
    for (int i = 0; i < old.count; i++) {
        items[i] =
            (struct datum){DATUM_TEXT, .text = multiplied(draft->scratch, &old, i, factor), .place = value->place};
        list->items[i] = &items[i];
    }
    return old.count == 1 ? items : list;
}

static void store_params_as(struct draft *draft, struct node *node, const struct datum *value)
{
    struct fault *fault = draft->editor->loader.fault;
    enum dtype dtype = stored_type_parse(fault, value->place, datum_text(fault, value, "param_dtype"));
    if (makes_weights(node))
        node->stored_as = (uint8_t)dtype;
    for (int i = 0; i < node->operand_count; i++) {
        struct declaration *param = param_behind(draft, node->operands[i]);
        if (param && (param->shape.count >= 2 || param->shapeless))
            param->storage.pinned = dtype;
    }
}

static void bind_dim(struct draft *draft, struct use *use, const char *name, const struct datum *value)
{
    struct loader *loader = &draft->editor->loader;
    struct dims old = use->with;
    struct dim dim = {graph_intern(loader->graph, name), value->place,
                      .value = graph_expr(loader->graph, loader->fault, draft->block, value->place,
                                          datum_text(loader->fault, value, name))};
    use->with = (struct dims){0};
    EACH (const struct dim, kept, old.list)
        if (kept->name != dim.name)
            graph_add_dim(loader->graph, loader->fault, &use->with, *kept);
    graph_add_dim(loader->graph, loader->fault, &use->with, dim);
}

static void change_key(void *context)
{
    const struct change *change = context;
    struct draft *draft = change->draft;
    struct loader *loader = &draft->editor->loader;
    struct node *node = change->node;
    const char *key = change->choice->key;
    const struct datum *value = value_of(change);
    if (equal(key, "param_dtype")) {
        store_params_as(draft, node, value);
    } else if (!node->op && equal(key, "block")) {
        node->use->names[0] = read_name(loader, value, "a block's name");
    } else if (!node->op && !among_words("in repeat when", key)) {
        bind_dim(draft, node->use, key, value);
    } else if (node->op && equal(key, "features") && !node->op->makes) {
        struct numbers size = read_numbers(loader, draft->block, value, WHOLE_NUMBERS, key);
        if (size.count != 1)
            fail(loader->fault, NOWHERE, "features must be one number, not %d", size.count);
        add_attr(loader->graph, node, (struct attr){key, ATTR_INT, .numbers = size});
    } else {
        replace_node_key(loader, draft->block, node,
                         &(struct datum){DATUM_TEXT, .text = change->choice->edit->key, .place = value->place}, value);
    }
}

static void resize(void *context)
{
    const struct change *change = context;
    resize_weights(change->draft, change->node);
}

/* Its attributes and its use are the file's until now. */
static void take_over(struct graph *graph, struct node *node)
{
    keep_attrs_of(graph, node, node->op);
    if (node->use)
        node->use = COPY(&graph->arena, struct use, node->use, 1);
    node->edited = true;
}

static void refit_if_asked(struct draft *draft, struct node *node, const choice_array *choices)
{
    bool is_asked = is_switched_on(draft->editor, chosen(choices, "refit")) || chosen(choices, "bias");
    bool is_implied =
        node->op->makes && (chosen(choices, "features") || chosen(choices, "kernel_shape") || chosen(choices, "group"));
    if ((is_asked || is_implied) && !chosen(choices, "in") && can_refit(draft, node))
        refit(draft, node);
}

choice_array change_node(struct draft *draft, struct node *node, const char *name)
{
    struct editor *editor = draft->editor;
    choice_array choices = node->op ? choose_edits(draft, node, name, find_op_key) : (choice_array){0};
    if (choices.count) {
        take_over(editor->loader.graph, node);
        blame_edit(editor, choices.at->edit, change_op, &(struct change){draft, node, choices.at});
    }
    choices = choose_edits(draft, node, name, find_node_key);
    bool was_edited = node->edited;
    if (!choices.count)
        return choices;
    take_over(editor->loader.graph, node);
    if (node->op)
        refit_if_asked(draft, node, &choices);
    node->edited = was_edited;
    EACH (const struct choice, choice, choices) {
        if (among_words("op skip then refit", choice->key))
            continue;
        node->edited = true;
        blame_edit(editor, choice->edit, change_key, &(struct change){draft, node, choice});
    }
    const struct choice *size = chosen(&choices, chosen(&choices, "features") ? "features" : "kernel_shape");
    if (size && node->op && declared_features(draft, node).count)
        blame_edit(editor, size->edit, resize, &(struct change){draft, node, size});
    return choices;
}
