/* What each setting means. */
#include "cost/config.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/units.h"

struct builder {
    struct config *config;
    struct arena *arena;
    struct fault *fault;
    const struct graph *graph;
    struct setting setting;
    const char *rest; /* of the key, after its prefix */
};

#define FIND_IN_CATALOG(list, what, topic) \
    struct nearest nearest = {.wanted = name}; \
    for (int i = (list).count - 1; i >= 0; i--) \
        if (loosely_equal((list).at[i]->name, name) || \
            ((list).at[i]->file && has_suffix(name, ".lua") && same_file((list).at[i]->file, name))) \
            return (list).at[i]; \
    if (has_suffix(name, ".lua")) \
        fail(fault, IN_FILE(name), "it defines no " what "; call graphcost." topic " { name = ... } in it"); \
    for (int i = 0; i < (list).count; i++) \
        nearest_offer(&nearest, (list).at[i]->name); \
    fail(fault, place, "unknown " what " '%s'%s", name, nearest_advice(&nearest))

const struct device *catalog_preset(const struct catalog *catalog, struct fault *fault, struct place place,
                                    const char *name)
{
    FIND_IN_CATALOG(catalog->presets, "preset", "preset");
}

const struct heuristic *catalog_heuristic(const struct catalog *catalog, struct fault *fault, struct place place,
                                          const char *name)
{
    FIND_IN_CATALOG(catalog->heuristics, "fusion heuristic", "fusion");
}

static const struct expr *compile(const struct builder *builder, const char *text)
{
    return graph_outside_expr(builder->graph, builder->arena, builder->fault, builder->setting.place, text);
}

static int find_dim(const struct graph *graph, const char *name)
{
    return map_get(&graph->top.dims.by_name, symbol_find(&graph->symbols, name));
}

static void set_dim(struct builder *builder)
{
    const struct graph *graph = builder->graph;
    const char *value = builder->setting.value;
    int index = find_dim(graph, builder->rest);
    if (index < 0) {
        struct nearest nearest = {.wanted = builder->rest};
        for (int i = 0; i < graph->top.dims.list.count; i++)
            nearest_offer(&nearest, graph_name(graph, graph->top.dims.list.at[i].name));
        fail(builder->fault, builder->setting.place.file ? builder->setting.place : graph->top.place,
             "the graph has no dim '%s'%s", builder->rest,
             nearest.best[0] ? nearest_advice(&nearest) : "; to resize an input, use --shape");
    }
    struct dim_edit *edit = &builder->config->dims[index];
    double factor;
    if (value[0] == 'x' && parse_real(value + 1, &factor) && factor > 0 && find_dim(graph, value) < 0)
        edit->factor = factor * (edit->factor ? edit->factor : 1);
    else
        *edit = (struct dim_edit){.value = compile(builder, value)};
}

/* 2x3 has two sizes, but `max` and `index` are one each. */
static string_array split_shape(const struct builder *builder, const char *text)
{
    size_t length = strlen(text);
    if (length >= 2 && text[0] == '[' && text[length - 1] == ']')
        text = trimmed(builder->arena, text + 1, length - 2);
    if (!*text)
        return (string_array){0};
    string_array pieces = split_list(builder->arena, text, "xX");
    bool by_x = find_dim(builder->graph, text) < 0;
    int64_t size;
    for (int i = 0; by_x && i < pieces.count; i++)
        by_x = parse_integer(pieces.at[i], &size) || find_dim(builder->graph, pieces.at[i]) >= 0;
    return by_x ? pieces : split_list(builder->arena, text, ",");
}

static void set_shape(struct builder *builder)
{
    string_array sizes = split_shape(builder, builder->setting.value);
    if (sizes.count > MAX_RANK)
        fail(builder->fault, builder->setting.place, "%s: a tensor may have %d axes at most", builder->setting.key,
             MAX_RANK);
    const struct expr **exprs = NEW(builder->arena, const struct expr *, sizes.count);
    for (int i = 0; i < sizes.count; i++)
        exprs[i] = compile(builder, sizes.at[i]);
    PUSH(builder->arena, builder->config->shapes,
         (struct shape_edit){builder->rest, builder->setting.place, {sizes.count, .exprs = exprs}});
}

static enum dtype value_dtype(const struct builder *builder)
{
    return dtype_parse(builder->fault, builder->setting.place, builder->setting.value);
}

static void set_dtype(struct builder *builder)
{
    builder->config->dtype = value_dtype(builder);
}

static void set_param_dtype(struct builder *builder)
{
    builder->config->param_dtype = value_dtype(builder);
}

static void set_state_dtype(struct builder *builder)
{
    builder->config->state_dtype = value_dtype(builder);
}

static void set_glob_dtype(struct builder *builder)
{
    PUSH(builder->arena, builder->config->dtypes,
         (struct glob_edit){builder->setting.key, builder->rest, builder->setting.place, value_dtype(builder)});
}

static void set_group_size(struct builder *builder)
{
    builder->config->param_group_size = compile(builder, builder->setting.value);
}

static void set_element_size(struct builder *builder)
{
    static const struct field field = {"element_size_bytes", offsetof(struct config, element_size_bytes),
                                       .least = 1e-12, .most = 1e6};
    field_set(builder->fault, builder->setting.place, builder->config, &field, builder->setting.value);
}

static bool value_switch(const struct builder *builder)
{
    bool value;
    if (!parse_switch(builder->setting.value, &value))
        fail(builder->fault, builder->setting.place, "%s must be true or false, not '%s'", builder->setting.key,
             builder->setting.value);
    return value;
}

static void set_fold(struct builder *builder)
{
    builder->config->fold = value_switch(builder);
}

static void set_offload(struct builder *builder)
{
    string_array globs = split_list(builder->arena, builder->setting.value, ",");
    builder->config->offloads.count = 0;
    for (int i = 0; i < globs.count; i++)
        if (*globs.at[i])
            PUSH(builder->arena, builder->config->offloads,
                 (struct glob_edit){"offload", globs.at[i], builder->setting.place, DTYPE_DEFAULT});
}

static void set_weight(struct builder *builder)
{
    device_set_weight(builder->fault, builder->setting.place, &builder->config->device, builder->rest,
                      builder->setting.value);
}

static void set_matrix_rate(struct builder *builder)
{
    device_set_matrix_rate(builder->fault, builder->setting.place, &builder->config->device, builder->rest,
                           builder->setting.value);
}

static void set_kernel_field(struct builder *builder)
{
    struct device *device = &builder->config->device;
    struct nearest nearest = {.wanted = arena_string(builder->arena, builder->rest, strcspn(builder->rest, "."))};
    for (int i = 0; i < device->kernels.count; i++) {
        const char *field = after_prefix(builder->rest, device->kernels.at[i].name);
        if (field && *field == '.') {
            kernel_set(builder->arena, builder->fault, builder->setting.place, &device->kernels.at[i], field + 1,
                       builder->setting.value);
            return;
        }
        nearest_offer(&nearest, device->kernels.at[i].name);
    }
    fail(builder->fault, builder->setting.place, "%s names no field of a kernel of the preset %s%s",
         builder->setting.key, device->name, nearest_advice(&nearest));
}

static void set_option(struct builder *builder, option_array *options, const char *owner)
{
    struct nearest nearest = {.wanted = builder->rest};
    EACH (struct tunable, option, *options) {
        nearest_offer(&nearest, option->name);
        if (!equal(option->name, builder->rest))
            continue;
        if (option->type == OPTION_NUMBER)
            option->number = read_quantity(builder->fault, builder->setting.place, builder->setting.key,
                                           builder->setting.value, option->number);
        else if (option->type == OPTION_SWITCH)
            option->number = value_switch(builder);
        option->text = builder->setting.value;
        return;
    }
    fail(builder->fault, builder->setting.place, "%s: '%s' has no option '%s'%s", builder->setting.key, owner,
         builder->rest, nearest_advice(&nearest));
}

static void set_preset_option(struct builder *builder)
{
    set_option(builder, &builder->config->device.options, builder->config->device.name);
}

static void set_fusion_option(struct builder *builder)
{
    set_option(builder, &builder->config->heuristic.options, builder->config->heuristic.name);
}

/* Capitals in a pattern stand for the rest of the key. The preset and the heuristic are chosen beforehand. */
static const struct kind {
    const char *pattern;
    void (*set)(struct builder *);
    const char *description;
} kinds[] = {
    {"dim.NAME", set_dim, "a dim: an integer or an expression (-D)"},
    {"shape.TENSOR", set_shape, "the shape of an input, a param or an unknown output (--shape)"},
    {"dtype", set_dtype, "the type of floating-point tensors (--dtype)"},
    {"param_dtype", set_param_dtype, "how floating-point params of rank 2 and up are stored"},
    {"param_group_size", set_group_size, "values per 16-bit scale in such params; 0 for no scales"},
    {"state_dtype", set_state_dtype, "how state is stored"},
    {"dtype.GLOB", set_glob_dtype, "the type of the declared tensors that match"},
    {"element_size_bytes", set_element_size, "one size for every element"},
    {"fold", set_fold, "false also costs nodes that depend only on params"},
    {"offload", set_offload, "globs of params to keep on the host"},
    {"preset", NULL, "cost weights and hardware: a name or FILE.lua (-p)"},
    {"preset.OPTION", set_preset_option, "an option that the preset declares"},
    {"fusion", NULL, "the fusion heuristic: a name or FILE.lua (-f)"},
    {"fusion.OPTION", set_fusion_option, "an option that the heuristic declares"},
    {"weight.CLASS", set_weight, "one cost weight (-w)"},
    {"kernel.NAME.FIELD", set_kernel_field, "a field of one of the preset's kernels"},
    {"matrix_gflops.DTYPE", set_matrix_rate, "rate of products in one type, in GFLOP/s"},
};

const char *setting_pattern(int i, const char **description)
{
    if (i >= (int)LENGTH(kinds))
        return NULL;
    *description = kinds[i].description;
    return kinds[i].pattern;
}

_Noreturn static void fail_unknown_key(const struct builder *builder)
{
    const char *key = builder->setting.key;
    struct nearest nearest = {.wanted = key};
    enum class class;
    if (find_dim(builder->graph, key) >= 0 || class_find(key, &class))
        fail(builder->fault, builder->setting.place, "unknown setting '%s'; did you mean '%s.%s'?", key,
             class_find(key, &class) ? "weight" : "dim", key);
    const char *dot = strchr(key, '.');
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        const char *pattern = kinds[i].pattern, *own_dot = strchr(pattern, '.');
        nearest_offer(&nearest, dot && own_dot
                                    ? arena_printf(builder->arena, "%.*s%s", (int)(own_dot - pattern), pattern, dot)
                                    : pattern);
    }
    for (const struct field *field = device_fields; field->name; field++)
        nearest_offer(&nearest, field->name);
    fail(builder->fault, builder->setting.place, "unknown setting '%s'%s", key, nearest_advice(&nearest));
}

static void apply(struct builder *builder, struct setting setting)
{
    size_t stem = strcspn(setting.key, ".");
    builder->setting = setting;
    builder->rest = setting.key + stem + (setting.key[stem] == '.');
    for (const struct kind *kind = kinds; kind < kinds + LENGTH(kinds); kind++) {
        if (strncmp(kind->pattern, setting.key, stem + 1) != 0)
            continue;
        if (kind->set)
            kind->set(builder);
        return;
    }
    const struct field *field = field_find(device_fields, setting.key);
    if (!field)
        fail_unknown_key(builder);
    field_set(builder->fault, setting.place, &builder->config->device, field, setting.value);
}

static struct setting choice(const setting_array *settings, const char *key, const char *otherwise)
{
    const struct setting *setting = settings_find(settings, key);
    return setting ? *setting : (struct setting){.key = key, .value = otherwise};
}

void config_build(struct config *config, struct arena *arena, struct fault *fault, const struct catalog *catalog,
                  const struct graph *graph, const setting_array *edits)
{
    struct builder builder = {config, arena, fault, .graph = graph};
    setting_array layers = {0};
    *config = (struct config){.dims = NEW(arena, struct dim_edit, graph->top.dims.list.count), .fold = true};
    for (int i = 0; i < graph->settings.count; i++)
        if (!setting_lapses(graph->settings.at[i].key, &graph->settings, edits))
            PUSH(arena, layers, graph->settings.at[i]);
    for (int i = 0; i < edits->count; i++)
        PUSH(arena, layers, edits->at[i]);
    layers = settings_copy(arena, &layers);
    for (int i = 0; i < layers.count; i++)
        settings_put(arena, &config->settings, layers.at[i]);

    struct setting preset = choice(&config->settings, "preset", "default"),
                   fusion = choice(&config->settings, "fusion", "none");
    config->device = device_copy(arena, catalog_preset(catalog, fault, preset.place, preset.value));
    config->heuristic = *catalog_heuristic(catalog, fault, fusion.place, fusion.value);
    config->heuristic.options.at =
        COPY(arena, struct tunable, config->heuristic.options.at, config->heuristic.options.count);
    settings_put(arena, &config->settings, preset);

    /* A matrix rate may multiply throughput_gflops, and must not depend on which of the two came first. */
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < layers.count; i++)
            if ((after_prefix(layers.at[i].key, "matrix_gflops.") != NULL) == pass)
                apply(&builder, layers.at[i]);
}
