/* `graphcost list`: what is available, from the same tables that provide it. */
#include "cli/cli.h"

#include "output/json.h"

#include <inttypes.h>

struct entry {
    const char *name, *kind, *description;
    const char *group; /* may be NULL */
};

struct list {
    struct arena *arena;
    struct invocation *invocation;
    const char *argument; /* after the topic; NULL if there is none */
    const struct script *script;
    const struct catalog *catalog;
    const struct report_options *options;
    const char *second; /* the key of the middle column */
    ARRAY(struct entry) entries;
};

static void add(struct list *list, const char *name, const char *kind, const char *description)
{
    PUSH(list->arena, list->entries, (struct entry){name, kind, description, NULL});
}

static const char *with_options(struct list *list, const char *description, const option_array *options)
{
    struct text text = {.arena = list->arena};
    text_add(&text, description);
    for (int i = 0; i < options->count; i++)
        text_printf(&text, "%s%s=%s", i ? " " : "; options: ", options->at[i].name, options->at[i].text);
    return text_string(&text);
}

static void list_presets(struct list *list)
{
    preset_array presets = presets_matching(list->catalog, list->arena, list->argument ? list->argument : "");
    if (!presets.count)
        fail(&list->invocation->fault, NOWHERE, "no preset's name, group or description holds '%s'", list->argument);
    for (int i = 0; i < presets.count; i++) {
        const struct device *device = presets.at[i];
        struct text text = {.arena = list->arena};
        text_add(&text, device->description);
        unsigned timed = 0;
        EACH (const struct evidence, each, device->measured)
            timed |= (unsigned)(dtype_is_float(each->dtype) || each->dtype == TF32) << each->dtype;
        for (enum dtype dtype = F64; dtype < DTYPE_COUNT; dtype++)
            if (timed >> dtype & 1)
                text_printf(&text, "%s%s", timed & ((1U << dtype) - 1) ? ", " : "; timed in ", dtype_name(dtype));
        add(list, device->name, basis_names[device_basis(device, NULL, DTYPE_DEFAULT)],
            with_options(list, text_string(&text), &device->options));
        list->entries.at[i].group = device->group;
    }
}

static void list_fusion(struct list *list)
{
    for (int i = 0; i < list->catalog->heuristics.count; i++) {
        const struct heuristic *heuristic = list->catalog->heuristics.at[i];
        add(list, heuristic->name, "", with_options(list, heuristic->description, &heuristic->options));
    }
}

static void list_schemes(struct list *list)
{
    EACH (const struct scheme *const, scheme, list->catalog->schemes)
        add(list, (*scheme)->name, dtype_name((*scheme)->dtype), (*scheme)->description);
}

static void list_stacks(struct list *list)
{
    EACH (const struct stack *const, stack, list->catalog->stacks) {
        struct text text = {.arena = list->arena};
        text_add(&text, (*stack)->description);
        EACH (const struct setting, setting, (*stack)->settings)
            text_printf(&text, "%s%s=%s", setting == (*stack)->settings.at ? "; sets " : " ", setting->key,
                        setting->value);
        add(list, (*stack)->name, "", with_options(list, text_string(&text), &(*stack)->options));
    }
}

static const char *count_range(struct arena *arena, int least, int most)
{
    if (least == most)
        return arena_printf(arena, "%d", least);
    return most == ANY ? arena_printf(arena, "%d or more", least) : arena_printf(arena, "%d to %d", least, most);
}

static const char *describe_attr(struct arena *arena, const char *type)
{
    static const char *const types[][2] = {
        {"int", "a whole number, or an expression"},
        {"ints", "a list of whole numbers"},
        {"real", "a number"},
        {"reals", "a list of numbers"},
        {"numbers", "a number, or a list of them"},
        {"text", "text"},
        {"dtype", "a type, such as f16"},
        {"block", "a block's name"},
    };
    struct text choices = {.arena = arena};
    for (size_t i = 0; i < LENGTH(types); i++)
        if (equal(type, types[i][0]))
            return types[i][1];
    string_array each = split_list(arena, type, "|");
    for (int i = 0; i < each.count; i++)
        text_add_item(&choices, i == each.count - 1 ? " or " : ", ", each.at[i]);
    return text_string(&choices);
}

static void describe_op(struct list *list, const struct op *op)
{
    struct arena *arena = list->arena;
    struct text made = {.arena = arena};
    add(list, op->name, family_names[op->family], op->description);
    if (op->aliases && *op->aliases)
        add(list, "aliases", "", op->aliases);
    add(list, "operands", "", count_range(arena, op->min_in, op->max_in));
    add(list, "outputs", "", count_range(arena, MAX(op->min_out, 1), MAX(op->max_out, MAX(op->min_out, 1))));
    for (const char *const *param = op->makes; param && *param; param++)
        text_add_item(&made, " ", *param);
    if (made.count)
        add(list, "makes", "", text_string(&made));
    string_array attrs = op->attrs && *op->attrs ? split_list(arena, op->attrs, " ") : (string_array){0};
    EACH (const char *const, attr, attrs) {
        const char *type = strchr(*attr, ':');
        add(list, arena_string(arena, *attr, strcspn(*attr, ":")), "key",
            describe_attr(arena, type ? type + 1 : "int"));
    }
}

static void list_one_op(struct list *list)
{
    const struct op_registry *registry = &list->catalog->ops;
    struct nearest nearest = {.wanted = list->argument};
    if (op_find(registry, list->argument)) {
        describe_op(list, op_find(registry, list->argument));
        return;
    }
    for (int i = 0; i < registry->ops.count; i++)
        nearest_offer(&nearest, registry->ops.at[i]->name);
    fail(&list->invocation->fault, NOWHERE, "unknown operator '%s'%s", list->argument, nearest_advice(&nearest));
}

/* A graph that its dims do not suit still has them listed, as they are written. */
static void list_dims(struct list *list)
{
    struct invocation *invocation = list->invocation;
    if (!list->argument)
        fail(&invocation->fault, NOWHERE, "name the file whose dims to list: graphcost list dims FILE");
    struct project *project = open_project(invocation, list->argument);
    const struct costing *costing =
        keep_costing(invocation, costing_try(&invocation->fault, project, &project->settings));
    const struct dims *dims = &project->graph->top.dims;
    if (!costing && !fault_is_of_sizes(&invocation->fault))
        fail_again(&invocation->fault);
    if (!dims->list.count)
        fail(&invocation->fault, IN_FILE(list->argument), "this graph has no dims; --shape resizes its inputs");
    for (int i = 0; i < dims->list.count; i++) {
        const struct dim *dim = &dims->list.at[i];
        const struct dim_edit *edit = costing ? &costing->result->config.dims[i] : &(struct dim_edit){0};
        const char *value = costing ? arena_printf(list->arena, "%" PRId64, result_dim(costing->result, i)) : "?";
        const char *note = equal(value, dim->value->text) ? "" : dim->value->text;
        if (edit->value || edit->factor)
            note = dim->assumed ? "set" : arena_printf(list->arena, "set; the file has %s", dim->value->text);
        else if (dim->assumed)
            note = "assumed, since the file leaves it open";
        add(list, graph_name(project->graph, dim->name), value, note);
    }
}

static void list_ops(struct list *list)
{
    if (list->argument) {
        list_one_op(list);
        return;
    }
    for (int i = 0; i < list->catalog->ops.ops.count; i++) {
        const struct op *op = list->catalog->ops.ops.at[i];
        string_array attrs = split_list(list->arena, op->attrs ? op->attrs : "", " ");
        struct text text = {.arena = list->arena};
        text_add(&text, op->description);
        for (int j = 0; op->attrs && j < attrs.count; j++)
            text_printf(&text, "%s%.*s", j ? " " : "; keys: ", (int)strcspn(attrs.at[j], ":"), attrs.at[j]);
        add(list, op->name, family_names[op->family], text_string(&text));
    }
}

static void list_choices(struct list *list)
{
    const struct field *field = field_find(device_fields, list->argument);
    if (field && field->choices) {
        for (int i = 0; i <= field->most; i++)
            add(list, field->choices[i], "", "");
        return;
    }
    if (equal(list->argument, "weight")) {
        for (int i = 0; i < CLASS_COUNT; i++)
            add(list, class_names[i], "", "");
        return;
    }
    const struct setting_kind *kind = setting_kind_of(list->argument);
    const char *choices = !kind ? NULL : kind->type == SETTING_SWITCH ? "true false" : kind->choices;
    if (!choices)
        fail(&list->invocation->fault, NOWHERE, "'%s' is no setting that takes one of a few words", list->argument);
    string_array words = split_list(list->arena, choices, " ");
    EACH (const char *const, word, words)
        add(list, *word, "", kind->initial && equal(*word, kind->initial) ? "the default" : "");
}

static void list_settings(struct list *list)
{
    if (list->argument) {
        list_choices(list);
        return;
    }
    for (const struct setting_kind *kind = setting_kinds; kind->pattern; kind++)
        add(list, kind->pattern, "", kind->description);
    for (const struct field *field = device_fields; field->name; field++)
        add(list, field->name, "", field->description);
}

static void list_models(struct list *list)
{
    const char *type, *description;
    for (int i = 0; (type = script_model_type(list->script, i, &description)); i++)
        if (!equal(type, "*"))
            add(list, type, "", description);
}

static void list_columns(struct list *list)
{
    for (int i = 0; i < COLUMN_COUNT; i++)
        add(list, columns[i].key, columns[i].title, columns[i].description);
}

static void list_figures(struct list *list)
{
    for (const struct total *total = totals; total->key; total++) {
        struct text names = {.arena = list->arena};
        string_array aliases = split_list(list->arena, total->aliases ? total->aliases : "", " ");
        text_add(&names, total->title);
        EACH (const char *const, alias, aliases)
            if (**alias && !loosely_equal(*alias, total->title))
                text_add_item(&names, ", ", *alias);
        add(list, total->key, "", text_string(&names));
    }
}

static void fill_entry(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct entry *entry = &((const struct list *)context)->entries.at[row];
    (void)arena;
    cells[0].text = entry->name;
    cells[1].text = entry->kind;
    cells[2].text = entry->description;
}

static void write_aligned(FILE *out, const struct list *list)
{
    enum { WIDEST_NAME = 25 };
    int names = 0, kinds = 0;
    EACH (const struct entry, entry, list->entries) {
        names = MAX(names, MIN(display_width(entry->name), WIDEST_NAME) + 2);
        kinds = MAX(kinds, *entry->kind ? display_width(entry->kind) + 2 : 0);
    }
    const char *group = "";
    EACH (const struct entry, entry, list->entries) {
        if (entry->group && !equal(entry->group, group)) {
            fprintf(out, "%s%s:\n", *group ? "\n" : "", printable(list->arena, entry->group));
            group = entry->group;
        }
        const char *name = printable(list->arena, entry->name);
        const char *line = arena_printf(list->arena, "%s%*s%-*s%s", name, MAX(names - display_width(name), 2), "",
                                        kinds, entry->kind, entry->description);
        line = trimmed(list->arena, line, strlen(line));
        write_wrapped(out, line, list->options->width, arena_printf(list->arena, "%*s", names + kinds, ""));
    }
}

static void show_list(FILE *out, void *context)
{
    const struct list *list = context;
    struct table table = {{{"name", "NAME", false, 0},
                           {list->second, capitals(list->arena, list->second), false, 0},
                           {"description", "DESCRIPTION", false, 0}},
                          3,
                          list->entries.count,
                          fill_entry,
                          list};
    if (list->options->format == FORMAT_TABLE) {
        write_aligned(out, list);
    } else if (list->options->format != FORMAT_JSON) {
        table_write(out, &table, list->options->format, 0);
    } else {
        for (int i = 0; i < list->entries.count; i++)
            json_write_item(out, i,
                            json_pack("{sosososo*}", "name", json_text(list->entries.at[i].name), list->second,
                                      json_text(list->entries.at[i].kind), "description",
                                      json_text(list->entries.at[i].description), "group",
                                      list->entries.at[i].group ? json_text(list->entries.at[i].group) : NULL));
        json_end_list(out, list->entries.count);
        fputc('\n', out);
    }
}

void run_list(struct invocation *invocation)
{
    static const struct topic {
        const char *names;
        void (*fill)(struct list *);
        bool takes_argument;
        const char *second;
    } topics[] = {
        {"presets preset", list_presets, true, "kind"},
        {"fusion heuristics", list_fusion, false, "kind"},
        {"stacks stack", list_stacks, false, "kind"},
        {"ops op operators", list_ops, true, "kind"},
        {"settings", list_settings, true, "kind"},
        {"columns", list_columns, false, "kind"},
        {"figures totals", list_figures, false, "kind"},
        {"models families", list_models, false, "kind"},
        {"dims", list_dims, true, "value"},
        {"schemes mixes", list_schemes, false, "kind"},
    };
    const string_array *words = &invocation->operands;
    const struct topic *topic = topics;
    struct text names = {.arena = &invocation->arena};
    for (; topic < topics + LENGTH(topics) && !among_words(topic->names, words->at[0]); topic++)
        text_printf(&names, "%s%.*s", names.count ? ", " : "", (int)strcspn(topic->names, " "), topic->names);
    if (topic == topics + LENGTH(topics))
        fail(&invocation->fault, NOWHERE, "list takes one of %s; not '%s'", text_string(&names), words->at[0]);
    if (words->count > 1 && !topic->takes_argument)
        fail(&invocation->fault, NOWHERE, "list %s takes nothing more, but was given '%s'", words->at[0], words->at[1]);
    struct list list = {.arena = &invocation->arena, .invocation = invocation, .options = &invocation->report};
    list.argument = words->count > 1 ? words->at[1] : NULL;
    list.second = topic->second;
    list.script = open_project(invocation, NULL)->script;
    list.catalog = script_catalog(list.script);
    topic->fill(&list);
    write_output(invocation, show_list, &list);
}
