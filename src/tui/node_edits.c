/* What the explorer adds to an edit of nodes, so that it does what is meant. :set adds nothing. */
#include "tui/form.h"

/* Whether its padding is what keeps the size at its present kernel, and so would not at another. */
static bool pads_to_keep_size(const struct result *result, int node)
{
    const struct node *source = result->plan->nodes.at[node].source;
    const struct attr *pads = node_attr(source, "pads"), *dilations = node_attr(source, "dilations");
    const struct tensor *weights = source->op->family == FAMILY_CONV ? weights_of(result, node) : NULL;
    if (!weights || weights->rank < 3 || source->op->flags & OP_SPREADS || node_attr(source, "auto_pad"))
        return false;
    int64_t dilation = dilations && dilations->numbers.count ? dilations->numbers.cells[0] : 1;
    for (int i = 0; i < 2 * (weights->rank - 2); i++) {
        int64_t pad = pads && pads->numbers.count ? pads->numbers.cells[i % pads->numbers.count] : 0;
        if (2 * pad != dilation * (weights->dims[2 + i % (weights->rank - 2)] - 1))
            return false;
    }
    return true;
}

static void add_padding(struct app *app, const char *globs, bool is_unset, setting_array *edits)
{
    struct matches matches = find_matches(app, globs);
    const char *padded = matches.result && !is_unset ? globs_of_some(app, &matches, pads_to_keep_size, "pads") : NULL;
    const char *key = arena_printf(&app->frame, NODE_PREFIX "%s.pads", padded ? padded : globs);
    const struct setting *old = settings_find(&app->history->current->settings, key);
    if (padded || (is_unset && old && equal(old->value, "same")))
        PUSH(&app->frame, *edits, (struct setting){key, .value = padded ? "same" : NULL});
}

/* The node's other edits were of its last operator. */
static void drop_attributes(struct app *app, const char *own_globs, setting_array *edits)
{
    const char *globs, *key;
    EACH (const struct setting, setting, app->history->current->settings)
        if (split_node_key(&app->frame, setting->key, &globs, &key) && equal(globs, own_globs) &&
            !among_words("op skip then", key))
            PUSH(&app->frame, *edits, (struct setting){.key = arena_strdup(&app->frame, setting->key)});
}

/* An operator may need keys that the last one lacked, as in "linear features=64". Returns its name. */
static const char *add_attributes(struct app *app, const char *globs, const char *value, setting_array *edits)
{
    size_t length = strcspn(value, " ");
    if (!strchr(value + length, '='))
        return value;
    string_array pairs = split_pairs(&app->frame, value + length + strspn(value + length, " "));
    EACH (const char *const, pair, pairs) {
        size_t key = strcspn(*pair, "=");
        const char *given = *pair + key + ((*pair)[key] != '\0');
        settings_put(
            &app->frame, edits,
            (struct setting){arena_printf(&app->frame, NODE_PREFIX "%s.%s", globs, trimmed(&app->frame, *pair, key)),
                             .value = trimmed(&app->frame, given, strlen(given))});
    }
    return arena_string(&app->frame, value, length);
}

/* What a refused edit is tried with next. */
enum remedy { NO_REMEDY, REFITTING, DROPPING_ATTRIBUTES };

/* The edit itself comes last, so that Compare gives the whole change to it. */
static setting_array edits_for(struct app *app, const char *setting, const char *value, enum remedy remedy)
{
    setting_array edits = {0};
    const char *globs = "", *key = "";
    split_node_key(&app->frame, setting, &globs, &key);
    if (remedy == REFITTING)
        PUSH(&app->frame, edits, (struct setting){REFIT_ALL, .value = "true"});
    if (remedy == DROPPING_ATTRIBUTES)
        drop_attributes(app, globs, &edits);
    if (equal(key, "kernel_shape"))
        add_padding(app, globs, !value, &edits);
    if (equal(key, "op") && value)
        value = add_attributes(app, globs, value, &edits);
    PUSH(&app->frame, edits, (struct setting){setting, .value = value});
    return edits;
}

/* Declared params that no longer fit their input are made to follow it. */
static enum remedy remedy_for(const struct app *app, const char *setting)
{
    const struct graph *graph = app->history->project->graph;
    bool has_params = false;
    EACH (const struct declaration, declaration, graph->top.declarations)
        has_params |= declaration->role == ROLE_PARAM;
    if (!after_prefix(setting, NODE_PREFIX))
        return NO_REMEDY;
    if (app->fault.kind == FAULT_SETTING && has_suffix(setting, ".op"))
        return DROPPING_ATTRIBUTES;
    bool may_refit = has_params && !settings_find(&app->history->current->settings, REFIT_ALL);
    return may_refit && app->fault.kind == FAULT_SIZES ? REFITTING : NO_REMEDY;
}

/* Where both tries fail, the second names the node that truly stands in the way, if it got as far as the sizes. */
static void keep_better_reason(struct app *app, const struct fault *first)
{
    if (app->fault.kind == FAULT_SIZES)
        return;
    app->fault.kind = first->kind;
    app->fault.reason = first->reason;
    app->fault.line = first->line;
    memcpy(app->fault.message, first->message, sizeof first->message);
}

struct costing *preview_edit(struct app *app, const char *setting, const char *value)
{
    setting_array edits = edits_for(app, setting, value, NO_REMEDY);
    struct costing *costing = history_preview(app->history, &app->fault, &edits);
    enum remedy remedy = costing ? NO_REMEDY : remedy_for(app, setting);
    if (!remedy)
        return costing;
    struct fault first = app->fault;
    edits = edits_for(app, setting, value, remedy);
    if (!(costing = history_preview(app->history, &app->fault, &edits)))
        keep_better_reason(app, &first);
    return costing;
}

bool edit_node(struct app *app, const char *setting, const char *value)
{
    setting_array edits = edits_for(app, setting, value, NO_REMEDY);
    if (app_edit_all(app, &edits))
        return true;
    enum remedy remedy = remedy_for(app, setting);
    if (!remedy)
        return false;
    struct fault first = app->fault;
    edits = edits_for(app, setting, value, remedy);
    if (app_edit_all(app, &edits))
        return true;
    keep_better_reason(app, &first);
    app_say(app, true, "refused: %s", app_reason(app));
    return false;
}

const char *node_edit_choices(struct app *app, const char *setting)
{
    const char *globs, *key;
    struct attr_schema schema;
    if (!split_node_key(&app->frame, setting, &globs, &key))
        return NULL;
    if (among_words("param_dtype product_dtype out_dtype", key))
        return setting_kind_of(equal(key, "product_dtype") ? key : "param_dtype")->choices;
    if (among_words("skip refit bias", key))
        return "true false";
    struct matches matches = find_matches(app, globs);
    if (!matches.nodes.count ||
        !op_find_attr(matches.result->plan->nodes.at[matches.nodes.at[0]].source->op, key, &schema))
        return NULL;
    if (schema.type == ATTR_DTYPE)
        return setting_kind_of("dtype")->choices;
    return schema.choices[0] ? arena_strdup(&app->frame, schema.choices) : NULL;
}

const char *node_edit_hint(const char *setting)
{
    static const char *const hints[][2] = {
        {".then", "what to insert: relu, or {op: max_pool, kernel_shape: 2}, or a list"},
        {".op", "another operator, with any keys: gelu, or linear features=64"},
        {".in", "the tensors that it reads"},
        {".param_dtype", "how the weights are stored"},
        {".product_dtype", "the type that products run in"},
        {".out_dtype", "the type of its output"},
        {".kernel_shape", "a size, or one for each axis; the padding follows"},
        {".pads", "a number, one for each side, or same"},
        {".skip", "true leaves it out"},
        {".refit", "declared params follow the size of their input"},
    };
    for (size_t i = 0; i < LENGTH(hints); i++)
        if (has_suffix(setting, hints[i][0]))
            return hints[i][1];
    return "a value, an expression over the dims, or x2";
}
