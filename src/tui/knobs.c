/* The list of settings, with their values as they stand. */
#include "tui/knobs.h"

#include <inttypes.h>

enum { FIRST_DIMS = 6, MOST_DIMS = 200, MOST_SHAPES = 24 };

struct lister {
    struct app *app;
    struct arena *arena;
    struct knobs *knobs;
    const struct costing *costing;
    const struct result *result; /* NULL while the graph is invalid */
    const char *heading;         /* waits for its first setting */
};

static void add(struct lister *lister, enum knob_kind kind, const char *prefix, const char *label, const char *shown,
                double number)
{
    const char *key = arena_printf(lister->arena, "%s%s", prefix, label);
    const struct setting *edit = settings_find(&lister->costing->settings, key);
    const char *typed = edit                                     ? edit->value
                        : kind == KNOB_RATE                      ? arena_printf(lister->arena, "%g", number)
                        : equal(shown, "-") || equal(shown, "?") ? ""
                                                                 : shown;
    if (lister->heading)
        PUSH(lister->arena, lister->knobs->list, (struct knob){KNOB_HEADING, "", .label = lister->heading});
    lister->heading = NULL;
    PUSH(lister->arena, lister->knobs->list,
         (struct knob){kind, key, label, arena_strdup(lister->arena, shown), arena_strdup(lister->arena, typed), number,
                       edit});
}

static const char *setting_or(const struct lister *lister, const char *prefix, const char *name, const char *otherwise)
{
    const char *key = arena_printf(lister->arena, "%s%s", prefix, name);
    const struct setting *setting = settings_find(&lister->costing->settings, key);
    setting = setting ? setting : settings_find(&lister->costing->project->graph->settings, key);
    return setting ? setting->value : otherwise;
}

static void add_dims(struct lister *lister, int first, int end)
{
    const struct graph *graph = lister->costing->project->graph;
    lister->heading = first ? "more dims" : "dims";
    for (int i = first; i < MIN(graph->top.dims.list.count, end); i++) {
        const struct dim *dim = &graph->top.dims.list.at[i];
        const char *name = graph_name(graph, dim->name), *written = setting_or(lister, "dim.", name, dim->value->text);
        int64_t value = lister->result ? result_dim(lister->result, i) : 0;
        bool known = lister->result || parse_integer(written, &value);
        add(lister, known ? KNOB_COUNT : KNOB_TEXT, "dim.", name,
            known ? arena_printf(lister->arena, "%" PRId64, value) : written, (double)value);
        lister->knobs->list.at[lister->knobs->list.count - 1].typed = written;
    }
}

static void add_shapes(struct lister *lister)
{
    const struct graph *graph = lister->costing->project->graph;
    lister->heading = "shapes";
    for (int slot = 0, shown = 0;
         slot < graph->top.slots.count && graph->top.slots.at[slot].producer < 0 && shown < MOST_SHAPES; slot++) {
        const struct declaration *declaration = &graph->top.declarations.at[graph->top.slots.at[slot].declaration];
        const char *name = graph_name(graph, declaration->name);
        if (declaration->role != ROLE_INPUT && (declaration->role != ROLE_PARAM || graph->imported))
            continue;
        struct text written = {.arena = lister->arena};
        for (int i = 0; i < declaration->shape.count; i++)
            text_add_item(&written, ",",
                          declaration->shape.exprs && declaration->shape.exprs[i]
                              ? declaration->shape.exprs[i]->text
                              : format_exact((double)declaration->shape.cells[i]).text);
        const char *typed = setting_or(lister, "shape.", name, text_string(&written));
        add(lister, KNOB_TEXT, "shape.", name,
            lister->result ? shape_label(&lister->result->tensors[slot], lister->arena)
            : *typed       ? typed
                           : "?",
            0);
        lister->knobs->list.at[lister->knobs->list.count - 1].typed = typed;
        shown++;
    }
}

static void add_options(struct lister *lister, const char *prefix, const option_array *options)
{
    EACH (const struct tunable, option, *options) {
        bool is_number = option->type == OPTION_NUMBER,
             is_count = is_number && option->number == (double)(int)MIN(MAX(option->number, 0), 1000);
        add(lister,
            is_count    ? KNOB_WEIGHT
            : is_number ? KNOB_RATE
                        : KNOB_TEXT,
            prefix, option->name, is_number ? arena_printf(lister->arena, "%g", option->number) : option->text,
            option->number);
    }
}

static void add_costing(struct lister *lister)
{
    const struct config *config = &lister->result->config;
    const struct device *device = &config->device;
    lister->heading = "model";
    add(lister, KNOB_CHOICE, "", "preset", device->name, 0);
    add_options(lister, "preset.", &device->options);
    add(lister, KNOB_CHOICE, "", "fusion", config->heuristic.name, 0);
    add_options(lister, "fusion.", &config->heuristic.options);
    add(lister, KNOB_CHOICE, "", "dtype", dtype_name(lister->result->dtype), 0);
    add(lister, KNOB_CHOICE, "", "param_dtype", config->param_dtype ? dtype_name(config->param_dtype) : "-", 0);
    if (lister->result->summary.state_bytes)
        add(lister, KNOB_CHOICE, "", "state_dtype", config->state_dtype ? dtype_name(config->state_dtype) : "-", 0);
    lister->heading = "weights";
    for (int i = 0; i < CLASS_COUNT; i++)
        add(lister, KNOB_WEIGHT, "weight.", class_names[i], arena_printf(lister->arena, "%g", device->weights[i]),
            device->weights[i]);
}

static void add_hardware(struct lister *lister)
{
    const struct device *device = &lister->result->config.device;
    lister->heading = "hardware";
    for (const struct field *field = device_fields; field->name; field++) {
        double value = *field_in(device, field);
        const char *shown = value >= 1e6 ? compact(lister->arena, format_scaled(value, "").text)
                                         : arena_printf(lister->arena, "%g", value);
        add(lister, KNOB_RATE, "", field->name, value || !field->least ? shown : "-", value);
    }
    lister->heading = "matrix_gflops";
    for (enum dtype dtype = F64; dtype < DTYPE_COUNT; dtype++)
        if (device->matrix_gflops[dtype])
            add(lister, KNOB_RATE, "matrix_gflops.", dtype_name(dtype),
                arena_printf(lister->arena, "%.0f", device->matrix_gflops[dtype]), device->matrix_gflops[dtype]);
}

const struct knobs *app_knobs(struct app *app)
{
    if (app->pane.knobs)
        return app->pane.knobs;
    app->pane.knobs = NEW(&app->derived, struct knobs, 1);
    struct lister lister = {app, &app->derived, app->pane.knobs, app_costing(app), .result = app_result(app)};
    add_dims(&lister, 0, FIRST_DIMS);
    if (lister.result)
        add_costing(&lister);
    add_dims(&lister, FIRST_DIMS, MOST_DIMS);
    add_shapes(&lister);
    if (lister.result)
        add_hardware(&lister);
    lister.heading = "other";
    for (const char *const *key =
             (const char *const[]){"param_group_size", "element_size_bytes", "offload", "fold", NULL};
         *key; key++)
        add(&lister, KNOB_TEXT, "", *key, setting_or(&lister, "", *key, "-"), 0);
    EACH (const struct setting, setting, lister.costing->settings)
        if (!find_knob(app, setting->key))
            add(&lister, KNOB_TEXT, "", setting->key, setting->value, 0);
    return app->pane.knobs;
}

const struct knob *find_knob(struct app *app, const char *key)
{
    const struct knobs *knobs = app_knobs(app);
    EACH (const struct knob, knob, knobs->list)
        if (equal(knob->key, key))
            return knob;
    return NULL;
}

pick_array knob_choices(struct app *app, const char *key)
{
    static const enum dtype types[] = {F64, F32, F16, BF16, F8, F4, I8, I4, I2};
    const struct catalog *catalog = script_catalog(app->history->project->script);
    struct arena *arena = &app->frame;
    pick_array picks = {0};
    for (int i = 0; equal(key, "preset") && i < catalog->presets.count; i++) {
        const struct device *device = catalog->presets.at[i];
        const char *note = arena_printf(arena, "%-10s  %s", basis_names[device_basis(device, NULL, DTYPE_DEFAULT)],
                                        device->description);
        PUSH(arena, picks, (struct pick){device->name, note, .value = device->name});
    }
    for (int i = 0; equal(key, "fusion") && i < catalog->heuristics.count; i++)
        PUSH(arena, picks,
             (struct pick){catalog->heuristics.at[i]->name, catalog->heuristics.at[i]->description,
                           .value = catalog->heuristics.at[i]->name});
    if (!has_suffix(key, "dtype") && !after_prefix(key, "dtype."))
        return picks;
    PUSH(arena, picks, (struct pick){"-", .note = "as the file has it"});
    for (size_t i = 0; i < LENGTH(types); i++)
        PUSH(arena, picks,
             (struct pick){dtype_name(types[i]), arena_printf(arena, "%d bits", dtype_bits(types[i])),
                           .value = dtype_name(types[i])});
    return picks;
}
