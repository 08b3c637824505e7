/* The rows of the form: which there are for some nodes, and what each holds. */
#include "tui/form.h"

#include <inttypes.h>

struct lister {
    struct app *app;
    struct arena *arena;
    const struct matches *matches;
    const struct result *result;
    struct knobs *knobs;
};

static const struct node *source_of(const struct result *result, int node)
{
    return result->plan->nodes.at[node].source;
}

const struct tensor *weights_of(const struct result *result, int node)
{
    const struct plan_node *planned = &result->plan->nodes.at[node];
    int role = planned->op->roles.weights;
    int tensor = role && role < planned->operand_count ? plan_operands(result->plan, planned)[role] : -1;
    const struct tensor *weights = tensor < 0 ? NULL : &result->tensors[tensor];
    return weights && weights->known && weights->origin == FROM_PARAMS ? weights : NULL;
}

/* A pool, an upsampling and a 1x1 convolution have kernels that nobody means by a block's. One that was edited down to
 * 1x1 still counts, or its row would be lost. */
static bool has_spatial_kernel(const struct result *result, int node)
{
    const struct node *source = source_of(result, node);
    const struct attr *kernel = node_attr(source, "kernel_shape");
    const struct tensor *weights = source->op->family == FAMILY_CONV ? weights_of(result, node) : NULL;
    if (!weights || weights->rank < 3 || source->op->flags & OP_SPREADS)
        return false;
    return weights->dims[2] * weights->dims[weights->rank - 1] > 1 ||
           (kernel && source->edited && node_attr(source, "auto_pad"));
}

static const char *attr_value(struct arena *arena, const struct attr *attr)
{
    struct text text = {.arena = arena};
    if (attr->type == ATTR_DTYPE)
        return dtype_name((enum dtype)attr->numbers.cells[0]);
    for (int i = 0; i < attr->numbers.count; i++) {
        int64_t cell = attr->numbers.cells[i];
        if (attr->numbers.exprs && attr->numbers.exprs[i])
            text_add_item(&text, ",", attr->numbers.exprs[i]->text);
        else
            text_add_item(&text, ",", format_exact(attr->numbers.is_real ? cell_real(cell) : (double)cell).text);
    }
    return attr->text ? attr->text : text_string(&text);
}

/* What a product's weights and output say, which an imported node has no attributes for. NULL for other keys. */
static const char *implied_value(const struct lister *lister, int node, const char *key)
{
    const struct plan_node *planned = &lister->result->plan->nodes.at[node];
    const struct tensor *weights = weights_of(lister->result, node);
    const struct tensor *output = &lister->result->tensors[planned->first_output];
    bool is_conv = planned->op->family == FAMILY_CONV;
    struct text text = {.arena = lister->arena};
    if (!weights)
        return NULL;
    if (equal(key, "param_dtype"))
        return dtype_name(weights->stored);
    if (equal(key, "bias") && planned->op->roles.bias)
        return planned->operand_count > planned->op->roles.bias ? "true" : "false";
    if (equal(key, "features") && output->known && output->rank > is_conv)
        text_printf(&text, "%" PRId64, output->dims[is_conv ? 1 : output->rank - 1]);
    bool has_kernel = is_conv && equal(key, "kernel_shape") && !(planned->op->flags & OP_TURNED_WEIGHTS);
    for (int i = 2; has_kernel && i < weights->rank; i++)
        text_add_item(&text, ",", format_exact((double)weights->dims[i]).text);
    return text.at;
}

/* By their names in the node's block, or by their shapes. The params that it makes are not among them. */
static const char *operands_text(const struct lister *lister, int node, bool by_shape)
{
    const struct plan *plan = lister->result->plan;
    const struct plan_node *planned = &plan->nodes.at[node];
    const struct node *source = planned->source;
    const struct block *block = plan->scopes.at[planned->scope].block;
    struct text text = {.arena = lister->arena};
    for (int i = 0; !by_shape && i < source->operand_count - source->made_count; i++) {
        int slot = source->operands[i];
        if (slot == OPERAND_OMITTED)
            text_add_item(&text, ",", "~");
        else if (slot >= 0)
            text_add_item(&text, ",", graph_name(plan->graph, block->slots.at[slot].name));
        else
            text_add_item(&text, ",", graph_name(plan->graph, plan->graph->top.slots.at[TOP_LEVEL_SLOT(slot)].name));
    }
    for (int i = 0; by_shape && i < planned->operand_count; i++) {
        int tensor = plan_operands(plan, planned)[i];
        if (tensor >= 0 && lister->result->tensors[tensor].origin != FROM_PARAMS)
            text_add_item(&text, " ", shape_label(&lister->result->tensors[tensor], lister->arena));
    }
    return text_string(&text);
}

/* As the file has it, or with `is_shown` as it comes out. */
static const char *node_value(const struct lister *lister, int node, const char *key, bool is_shown)
{
    const struct node *source = source_of(lister->result, node);
    const struct plan_node *planned = &lister->result->plan->nodes.at[node];
    const struct attr *attr = node_attr(source, key), *automatic = node_attr(source, "auto_pad");
    const char *implied = implied_value(lister, node, key);
    if (equal(key, "op"))
        return source->op->name;
    if (equal(key, "in"))
        return operands_text(lister, node, is_shown);
    if (equal(key, "out_dtype"))
        return planned->output_count ? dtype_name(lister->result->tensors[planned->first_output].dtype) : "";
    if (equal(key, "product_dtype"))
        return source->product_dtype ? dtype_name(source->product_dtype) : "";
    if (equal(key, "pads") && automatic && after_prefix(automatic->text, "SAME"))
        return "same";
    if (implied && (is_shown || !attr || among_words("param_dtype bias", key)))
        return implied;
    return attr ? attr_value(lister->arena, attr) : "";
}

static bool takes(const struct lister *lister, int node, const char *key)
{
    if (among_words("param_dtype features", key))
        return weights_of(lister->result, node);
    if (equal(key, "product_dtype"))
        return family_is_product(source_of(lister->result, node)->op->family);
    return !lister->matches->is_mixed || (equal(key, "kernel_shape") && has_spatial_kernel(lister->result, node));
}

/* NULL if no node takes the key, and `otherwise` if they differ. */
static const char *common_value(const struct lister *lister, const char *key, bool is_shown, const char *otherwise)
{
    const char *value = NULL;
    EACH (const int, node, lister->matches->nodes) {
        const char *own = takes(lister, *node, key) ? node_value(lister, *node, key, is_shown) : NULL;
        if (own && value && !equal(own, value))
            return otherwise;
        value = own ? own : value;
    }
    return value;
}

/* A list of one size, such as 3,3, steps as that size. */
static bool parse_size(struct arena *arena, const char *text, int64_t *size)
{
    string_array sizes = split_list(arena, text, ",");
    EACH (const char *const, each, sizes)
        if (!equal(*each, sizes.at[0]))
            return false;
    return sizes.count && parse_integer(sizes.at[0], size);
}

static void add_knob(const struct lister *lister, const char *key, const char *label, const char *shown,
                     const char *typed)
{
    const struct setting *edit = settings_find(&lister->app->history->current->settings, key);
    int64_t size = 0;
    bool is_size = after_prefix(key, NODE_PREFIX) && !equal(label, "in") && parse_size(lister->arena, shown, &size);
    const char *hint = after_prefix(key, NODE_PREFIX) ? node_edit_hint(key) : setting_kind_of(key)->description;
    PUSH(lister->arena, lister->knobs->list,
         (struct knob){is_size ? KNOB_COUNT : KNOB_TEXT, key, label, *shown ? shown : "-",
                       arena_strdup(lister->arena, edit ? edit->value : typed), hint, (double)size, 1, .edited = edit});
}

static const char *setting_name(const struct lister *lister, const char *globs, const char *key)
{
    return arena_printf(lister->arena, NODE_PREFIX "%s.%s", globs, key);
}

static void add_field(const struct lister *lister, const char *globs, const char *key)
{
    const char *shown = globs ? common_value(lister, key, true, "several") : NULL;
    if (shown)
        add_knob(lister, setting_name(lister, globs, key), arena_strdup(lister->arena, key), shown,
                 common_value(lister, key, false, ""));
}

static void add_use_field(const struct lister *lister, const char *key, const char *value)
{
    const char *setting = setting_name(lister, lister->matches->globs, key);
    const struct setting *edit = settings_find(&lister->app->history->current->settings, setting);
    int dim = graph_find_dim(lister->result->plan->graph, value);
    const char *shown = edit && equal(key, "then") ? edit->value : value;
    if (dim >= 0)
        shown = format_exact((double)result_dim(lister->result, dim)).text;
    add_knob(lister, setting, arena_strdup(lister->arena, key), arena_strdup(lister->arena, shown), value);
}

static void add_use(const struct lister *lister)
{
    const struct graph *graph = lister->result->plan->graph;
    const struct use *use = lister->matches->use->use;
    if (use->repeat)
        add_use_field(lister, "repeat", use->repeat->text);
    /* A model family's inner dims are its own workings. */
    if (!graph->is_written)
        return;
    EACH (const struct dim, dim, use->with.list)
        add_use_field(lister, graph_name(graph, dim->name), dim->value->text);
    EACH (const struct dim, dim, use->blocks[0]->dims.list)
        if (map_get(&use->with.by_name, dim->name) < 0)
            add_use_field(lister, graph_name(graph, dim->name), dim->value->text);
}

#define LISTED_APART "op features skip then in param_dtype product_dtype out_dtype"
#define SELDOM_EDITED "auto_pad param_group_size param_group_bits weight_only module cost view refit"

/* Those that have a value come first. */
static void add_attributes(const struct lister *lister)
{
    int first = lister->matches->nodes.at[0];
    const char *words = editable_keys(lister->arena, source_of(lister->result, first));
    string_array keys = split_list(lister->arena, words, " ");
    if (among_words(words, "features"))
        add_field(lister, lister->matches->globs, "features");
    for (int are_empty = 0; are_empty < 2; are_empty++)
        EACH (const char *const, key, keys)
            if (!among_words(LISTED_APART " " SELDOM_EDITED, *key) &&
                equal(node_value(lister, first, *key, true), "") == are_empty)
                add_field(lister, lister->matches->globs, *key);
}

static void add_heading(const struct lister *lister, const char *title)
{
    PUSH(lister->arena, lister->knobs->list, (struct knob){KNOB_HEADING, "", title, "", "", "", .starts_open = true});
}

static void add_fields(const struct lister *lister)
{
    const struct matches *matches = lister->matches;
    add_field(lister, matches->globs, "op");
    if (matches->use && !matches->is_one_use)
        add_use(lister);
    if (matches->is_mixed)
        add_field(lister, globs_of_some(lister->app, matches, has_spatial_kernel, "kernel_shape"), "kernel_shape");
    else
        add_attributes(lister);
    add_field(lister, matches->globs, "param_dtype");
    add_field(lister, matches->globs, "product_dtype");
    add_field(lister, matches->globs, "out_dtype");
    add_field(lister, matches->globs, "in");
    if (matches->use || !matches->is_mixed)
        add_use_field(lister, "then", "");
    add_use_field(lister, "skip", "false");
}

/* The declared tensor that an operand is, or is made from by views and folded nodes; -1 if there is none. */
static int declared_source(const struct result *result, int tensor)
{
    for (int producer; tensor >= 0 && (producer = result->plan->tensors.at[tensor].producer) >= 0;) {
        const struct plan_node *node = &result->plan->nodes.at[producer];
        tensor = !result->nodes[producer].ordered && node->operand_count ? plan_operands(result->plan, node)[0] : -1;
    }
    return tensor >= 0 && result->tensors[tensor].origin != FROM_SHAPES ? tensor : -1;
}

static void add_tensor(const struct lister *lister, int index, bool has_type)
{
    const struct tensor *tensor = &lister->result->tensors[index];
    const char *name = plan_tensor_name(lister->result->plan, lister->arena, index);
    const char *key = arena_printf(lister->arena, "shape.%s", name), *shape = shape_label(tensor, lister->arena);
    const struct knob *listed = find_setting_knob(lister->app, key);
    add_heading(lister, name);
    add_knob(lister, key, "shape", shape, listed ? listed->typed : tensor->known ? shape : "");
    if (has_type)
        add_knob(lister, arena_printf(lister->arena, "dtype.%s", name), "dtype", dtype_name(tensor->stored),
                 dtype_name(tensor->stored));
}

/* What one node reads that the file declares, and the outputs of one that is unknown. */
static void add_tensors(const struct lister *lister, int index)
{
    enum { MOST_OPERANDS = 12 };
    const struct plan *plan = lister->result->plan;
    const struct plan_node *node = &plan->nodes.at[index];
    for (int i = 0; i < MIN(node->operand_count, MOST_OPERANDS); i++) {
        int tensor = declared_source(lister->result, plan_operands(plan, node)[i]);
        if (tensor >= 0 && !plan->tensors.at[tensor].made)
            add_tensor(lister, tensor, true);
    }
    for (int i = 0; lister->result->nodes[index].status == STATUS_UNKNOWN && i < MIN(node->output_count, MOST_OPERANDS);
         i++)
        add_tensor(lister, node->first_output + i, false);
}

/* The dims and the graph's inputs, which all other shapes follow from. */
static void add_sizes(const struct lister *lister)
{
    const struct knobs *knobs = app_knobs(lister->app);
    int count = lister->knobs->list.count;
    add_heading(lister, "the graph's sizes");
    EACH (const struct knob, knob, knobs->list) {
        bool is_size = after_prefix(knob->key, "dim.") || after_prefix(knob->key, "shape.");
        bool heads_dims = knob->kind == KNOB_HEADING && knob->depth && after_prefix(knob[1].key, "dim.");
        if (heads_dims || (is_size && !knob_among(lister->knobs, knob->key)))
            PUSH(lister->arena, lister->knobs->list, *knob);
    }
    lister->knobs->list.count -= lister->knobs->list.count == count + 1;
}

struct knobs *list_fields(struct app *app, const struct matches *matches)
{
    struct lister lister = {app, &app->derived, matches, matches->result, NEW(&app->derived, struct knobs, 1)};
    const char *globs = arena_strdup(&app->derived, matches->globs);
    struct symbols names = {0};
    EACH (const int, node, matches->nodes)
        intern(&app->frame, &names, written_name(matches->result->plan, &app->frame, *node));
    add_heading(&lister, arena_printf(&app->derived, "edit %s", counted(&app->frame, names.names.count, "node")));
    PUSH(&app->derived, lister.knobs->list,
         (struct knob){KNOB_TEXT, FORM_NODES, FORM_NODES, globs, globs, "others too, as in enc*,mid or layer.0-15",
                       .depth = 1});
    add_fields(&lister);
    if (names.names.count == 1)
        add_tensors(&lister, matches->nodes.at[0]);
    add_sizes(&lister);
    return lister.knobs;
}
