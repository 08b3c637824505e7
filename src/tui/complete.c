/* What Tab offers. Each choice is a whole line, and the prompt keeps those that start with what is typed. */
#include "tui/actions.h"
#include "tui/form.h"

#include <glob.h>

enum { MOST_NAMES = 2000 };

struct completion {
    struct app *app;
    const char *line, *word; /* the word ends the line */
    string_array *choices;
};

static void offer(const struct completion *completion, const char *word, const char *ending)
{
    struct arena *arena = &completion->app->frame;
    const char *whole = arena_printf(arena, "%s%s", word, ending);
    if (!after_prefix(whole, completion->word) || completion->choices->count == MOST_NAMES)
        return;
    whole = arena_printf(arena, "%.*s%s", (int)(completion->word - completion->line), completion->line, whole);
    EACH (const char *const, known, *completion->choices)
        if (equal(*known, whole))
            return;
    PUSH(arena, *completion->choices, whole);
}

/* The same line, completing what follows the first `length` bytes of its word. */
static struct completion after(const struct completion *completion, size_t length)
{
    return (struct completion){completion->app, completion->line, completion->word + length, completion->choices};
}

/* The word is the last of a list. */
static struct completion after_last_comma(const struct completion *completion)
{
    const char *comma = strrchr(completion->word, ',');
    return after(completion, comma ? (size_t)(comma + 1 - completion->word) : 0);
}

/* As a shell does with folders, a long name is offered as far as its next mark. */
static void offer_up_to(const struct completion *completion, const char *name, char mark, const char *ending)
{
    const char *rest = after_prefix(name, completion->word), *stop = rest ? strchr(rest, mark) : NULL;
    if (stop)
        offer(completion, arena_string(&completion->app->frame, name, (size_t)(stop + 1 - name)), "");
    else
        offer(completion, name, ending);
}

static void complete_node(const struct completion *completion, const char *ending)
{
    const struct result *result = app_result(completion->app);
    for (int i = 0; result && i < result->plan->nodes.count; i++)
        offer_up_to(completion, plan_node_name(result->plan, &completion->app->frame, i), '/', ending);
}

/* Only what is declared can be set, and the outputs of a node that is unknown. */
static void complete_tensor(const struct completion *completion)
{
    const struct result *result = app_result(completion->app);
    for (int i = 0; result && i < result->plan->tensors.count; i++) {
        int producer = result->plan->tensors.at[i].producer;
        if (producer < 0 || result->nodes[producer].status == STATUS_UNKNOWN)
            offer_up_to(completion, plan_tensor_name(result->plan, &completion->app->frame, i), '/', "=");
    }
}

static void complete_path(const struct completion *completion, const char *ending)
{
    glob_t found;
    if (glob(arena_printf(&completion->app->frame, "%s*", completion->word), GLOB_MARK, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (has_suffix(found.gl_pathv[i], ending) || has_suffix(found.gl_pathv[i], "/"))
            offer(completion, found.gl_pathv[i], "");
    globfree(&found);
}

/* One that takes an argument keeps the space before it. */
static void complete_command_name(const struct completion *completion)
{
    keymap_array keymaps = all_keymaps(&completion->app->frame);
    for (int i = 0; i < keymaps.count; i++) {
        for (const struct action *action = keymaps.at[i]->actions; action->description; action++) {
            size_t length = strcspn(action->command, " ");
            if (length)
                offer(completion, arena_string(&completion->app->frame, action->command, length),
                      action->command[length] ? " " : "");
        }
    }
}

static void offer_words(const struct completion *completion, const char *words, const char *ending)
{
    string_array list = split_list(&completion->app->frame, words, " ");
    EACH (const char *const, word, list)
        offer(completion, *word, ending);
}

/* The last of a list of names that an edit takes. A block is offered as far as its slash. */
static void complete_written(const struct completion *whole, const char *ending)
{
    struct completion completion = after_last_comma(whole);
    const struct result *result = app_result(whole->app);
    for (int i = 0; result && i < result->plan->nodes.count; i++)
        if (is_written(result->plan, i))
            offer_up_to(&completion, shown_path(result->plan, &whole->app->frame, i), '/', ending);
}

/* After "node.": a name, and then a key of what it names. */
static void complete_node_key(const struct completion *completion)
{
    struct arena *arena = &completion->app->frame;
    const char *dot = strrchr(completion->word, '.');
    complete_written(completion, ".");
    if (!dot)
        return;
    struct matches matches =
        find_matches(completion->app, arena_string(arena, completion->word, (size_t)(dot - completion->word)));
    struct completion key = after(completion, (size_t)(dot + 1 - completion->word));
    if (matches.has_blocks && matches.nodes.count)
        offer_words(&key, matches.use ? editable_keys(arena, matches.use) : "skip param_dtype product_dtype", "=");
    for (int i = 0; !matches.has_blocks && i < MIN(matches.nodes.count, MOST_NAMES); i++)
        offer_words(&key, editable_keys(arena, matches.result->plan->nodes.at[matches.nodes.at[i]].source), "=");
}

/* A name inside an expression or a node's entry: an operator, a key of the one named before it, or a dim. */
static void complete_name(const struct completion *whole, const char *key)
{
    struct app *app = whole->app;
    const struct op_registry *ops = &script_catalog(app->history->project->script)->ops;
    const struct graph *graph = app->history->project->graph;
    const char *word = whole->word + strlen(whole->word), *named = NULL;
    while (word > whole->word && is_name_char(word[-1]))
        word--;
    struct completion completion = after(whole, (size_t)(word - whole->word));
    const char *before = trimmed(&app->frame, whole->word, (size_t)(word - whole->word));
    for (const char *at = whole->word; (at = strstr(at, "op: ")); at++)
        named = at + strlen("op: ");
    const struct op *op = named ? op_find(ops, arena_string(&app->frame, named, strcspn(named, ", }"))) : NULL;
    bool is_entry = has_suffix(key, ".op") || has_suffix(key, ".then");
    if (is_entry && has_suffix(before, "{"))
        offer(&completion, "op", ": ");
    else if (is_entry && op && has_suffix(before, ","))
        offer_words(&completion, editable_keys(&app->frame, &(struct node){.op = op}), ": ");
    else if (is_entry && (!has_suffix(before, ":") || has_suffix(before, "op:")))
        EACH (const struct op *const, each, ops->ops)
            offer(&completion, (*each)->name, "");
    else
        EACH (const struct dim, dim, graph->top.dims.list)
            offer(&completion, graph_name(graph, dim->name), "");
    if (has_suffix(key, ".pads"))
        offer_words(whole, "same valid", "");
}

/* The value may be the last of a list. */
static void complete_value(const struct completion *whole, const char *key)
{
    struct completion completion = after_last_comma(whole);
    const struct setting_kind *kind = setting_kind_of(key);
    pick_array picks = knob_choices(whole->app, key);
    EACH (const struct pick, pick, picks)
        if (pick->value)
            offer(&completion, pick->value, "");
    if (among_words("preset fusion", key) && *completion.word)
        complete_path(&completion, ".lua");
    if (kind && kind->type == SETTING_GLOBS && !completion.choices->count)
        complete_node(&completion, "");
    if (!picks.count && (after_prefix(key, NODE_PREFIX) || after_prefix(key, "dim.") || after_prefix(key, "shape.")))
        complete_name(whole, key);
}

/* A key stops at each dot, so that the first Tab lists kinds of settings, and not a thousand kernel fields. */
static void offer_key(const struct completion *completion, const char *key)
{
    offer_up_to(completion, key, '.', "=");
}

static void offer_knobs(const struct completion *completion, const struct knobs *knobs)
{
    EACH (const struct knob, knob, knobs->list) {
        if (knob->kind == KNOB_HEADING || after_prefix(knob->key, "shape.") || after_prefix(knob->key, NODE_PREFIX))
            continue;
        /* A dim and a weight also go by their bare names. */
        if (*completion->word && (after_prefix(knob->key, "dim.") || after_prefix(knob->key, "weight.")))
            offer(completion, knob->label, "=");
        offer_key(completion, knob->key);
    }
}

static void complete_key(const struct completion *completion)
{
    const struct setting_kind *own = strchr(completion->word, '.') ? setting_kind_of(completion->word) : NULL;
    struct completion rest = after(completion, own ? strcspn(completion->word, ".") + 1 : 0);
    offer_knobs(completion, app_knobs(completion->app));
    offer_knobs(completion, idle_knobs(completion->app));
    for (const struct setting_kind *kind = setting_kinds; kind->pattern && !own; kind++)
        offer_key(completion, kind->pattern);
    if (own && among_words("shape.TENSOR value.TENSOR dtype.GLOB", own->pattern))
        complete_tensor(&rest);
    if (after_prefix(completion->word, NODE_PREFIX))
        complete_node_key(&rest);
}

static void complete_setting(const struct completion *completion)
{
    const char *sign = strchr(completion->word, '=');
    if (!sign) {
        complete_key(completion);
        return;
    }
    size_t length = (size_t)(sign - completion->word);
    struct completion value = after(completion, length + 1);
    complete_value(&value, arena_string(&completion->app->frame, completion->word, length));
}

static void complete_edit(const struct completion *completion)
{
    EACH (const struct setting, setting, completion->app->history->current->settings)
        offer(completion, setting->key, "");
}

static void complete_column(const struct completion *completion)
{
    for (int i = 0; i < COLUMN_COUNT; i++)
        offer(completion, columns[i].key, "");
}

static void complete_file(const struct completion *completion)
{
    complete_path(completion, "");
}

static void complete_sought(const struct completion *completion)
{
    complete_node(completion, "");
}

static void complete_globs(const struct completion *completion)
{
    complete_written(completion, "");
}

static void complete_view(const struct completion *completion)
{
    for (enum view_id id = VIEW_NODES; id < VIEW_COUNT; id++)
        offer(completion, views[id]->title, "");
}

static struct completion of_last_word(struct app *app, const char *line, string_array *choices)
{
    const char *space = strrchr(line, ' ');
    return (struct completion){app, line, space ? space + 1 : line, choices};
}

void complete_command(struct app *app, const char *line, string_array *choices)
{
    static const struct {
        const char *commands;
        void (*complete)(const struct completion *);
    } arguments[] = {
        {"set sweep", complete_setting}, {"unset", complete_edit},
        {"sort", complete_column},       {"write write! w w! wq export editor", complete_file},
        {"edit", complete_globs},        {"search filter", complete_sought},
        {"view", complete_view},
    };
    struct completion completion = of_last_word(app, line, choices);
    const char *name = arena_string(&app->frame, line, strcspn(line, " "));
    if (completion.word == line) {
        complete_command_name(&completion);
        return;
    }
    for (size_t i = 0; i < LENGTH(arguments); i++)
        if (among_words(arguments[i].commands, name))
            arguments[i].complete(&completion);
    complete_value(&completion, name);
}

void complete_settings(struct app *app, const char *line, string_array *choices)
{
    struct completion completion = of_last_word(app, line, choices);
    complete_setting(&completion);
}

void complete_node_name(struct app *app, const char *line, string_array *choices)
{
    const char *word = line + strlen(line);
    while (word > line && !strchr(" |!", word[-1]))
        word--;
    struct completion completion = {app, line, word, choices};
    const struct result *result = app_result(app);
    complete_node(&completion, "");
    /* Any part of a name matches, so its last part and its operator are offered too. */
    for (int i = 0; result && *word && i < result->plan->nodes.count; i++) {
        offer(&completion, path_base(plan_node_name(result->plan, &app->frame, i)), "");
        offer(&completion, result->plan->nodes.at[i].op->name, "");
    }
}

void complete_typed_value(struct app *app, const char *line, string_array *choices)
{
    complete_value(&(struct completion){app, line, line, choices}, app->prompt.key);
}

void complete_edited_nodes(struct app *app, const char *line, string_array *choices)
{
    struct completion completion = of_last_word(app, line, choices);
    complete_globs(&completion);
}
