/* `graphcost list`: what is available, from the same tables that provide it. */
#include "cli/cli.h"

#include "report/json.h"

struct entry {
    const char *name, *kind, *description;
};

struct list {
    struct arena *arena;
    const struct script *script;
    const struct catalog *catalog;
    const struct report_options *options;
    ARRAY(struct entry) entries;
};

static void add(struct list *list, const char *name, const char *kind, const char *description)
{
    PUSH(list->arena, list->entries, (struct entry){name, kind, description});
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
    for (int i = 0; i < list->catalog->presets.count; i++) {
        const struct device *device = list->catalog->presets.at[i];
        struct text text = {.arena = list->arena};
        text_add(&text, device->description);
        EACH (const struct evidence, each, device->measured) {
            if (each == device->measured.at || each[-1].dtype != each->dtype)
                text_printf(&text, "; timed in %s:", dtype_name(each->dtype));
            text_printf(&text, " %s", each->op);
        }
        add(list, device->name, basis_names[device_basis(device, NULL, DTYPE_DEFAULT)],
            with_options(list, text_string(&text), &device->options));
    }
}

static void list_fusion(struct list *list)
{
    for (int i = 0; i < list->catalog->heuristics.count; i++) {
        const struct heuristic *heuristic = list->catalog->heuristics.at[i];
        add(list, heuristic->name, "", with_options(list, heuristic->description, &heuristic->options));
    }
}

static void list_ops(struct list *list)
{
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

static void list_settings(struct list *list)
{
    const char *pattern, *description;
    for (int i = 0; (pattern = setting_pattern(i, &description)); i++)
        add(list, pattern, "", description);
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
    enum { WIDEST_NAME = 22 };
    int names = 0, kinds = 0;
    EACH (const struct entry, entry, list->entries) {
        names = MAX(names, MIN(display_width(entry->name), WIDEST_NAME) + 2);
        kinds = MAX(kinds, *entry->kind ? display_width(entry->kind) + 2 : 0);
    }
    EACH (const struct entry, entry, list->entries) {
        const char *name = printable(list->arena, entry->name);
        const char *line = arena_printf(list->arena, "%s%*s%-*s%s", name, MAX(names - display_width(name), 2), "",
                                        kinds, entry->kind, entry->description);
        write_wrapped(out, line, list->options->width, arena_printf(list->arena, "%*s", names + kinds, ""));
    }
}

static void show_list(FILE *out, void *context)
{
    const struct list *list = context;
    struct table table = {
        {{"name", "NAME", false, 0}, {"kind", "KIND", false, 0}, {"description", "DESCRIPTION", false, 0}},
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
                            json_pack("{sososo}", "name", json_text(list->entries.at[i].name), "kind",
                                      json_text(list->entries.at[i].kind), "description",
                                      json_text(list->entries.at[i].description)));
        json_end_list(out, list->entries.count);
        fputc('\n', out);
    }
}

void run_list(struct invocation *invocation)
{
    static const struct {
        const char *names;
        void (*fill)(struct list *);
    } topics[] = {
        {"presets preset", list_presets}, {"fusion heuristics", list_fusion}, {"ops operators", list_ops},
        {"settings", list_settings},      {"columns", list_columns},          {"models families", list_models},
    };
    const struct script *script = open_project(invocation, NULL)->script;
    struct list list = {&invocation->arena, script, script_catalog(script), .options = &invocation->report};
    for (size_t i = 0; i < LENGTH(topics); i++)
        if (among_words(topics[i].names, invocation->operands.at[0]))
            topics[i].fill(&list);
    if (!list.entries.count)
        fail(&invocation->fault, NOWHERE, "list takes presets, fusion, ops, settings, columns or models, not '%s'",
             invocation->operands.at[0]);
    write_output(invocation, show_list, &list);
}
