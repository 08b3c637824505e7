/* From layers of settings to one configuration. */
#include "settings/config.h"

#include "base/file.h"

#include <fnmatch.h>

#define FIND_IN_CATALOG(list, what, topic, otherwise) \
    struct nearest nearest = {.wanted = name}; \
    for (int i = (list).count - 1; i >= 0; i--) \
        if (loosely_equal((list).at[i]->name, name) || \
            ((list).at[i]->file && has_suffix(name, ".lua") && same_file((list).at[i]->file, name))) \
            return (list).at[i]; \
    (otherwise); \
    if (has_suffix(name, ".lua")) \
        fail(fault, IN_FILE(name), "it defines no " what "; call graphcost." topic " { name = ... } in it"); \
    for (int i = 0; i < (list).count; i++) \
        nearest_offer(&nearest, (list).at[i]->name); \
    fail(fault, place, "unknown " what " '%s'%s", name, nearest_advice(&nearest))

preset_array catalog_presets(const struct catalog *catalog)
{
    while (catalog->define_more(catalog->owner))
        continue;
    return catalog->presets_so_far;
}

static void define_up_to(const struct catalog *catalog, const char *name)
{
    int seen = 0;
    do {
        for (; seen < catalog->presets_so_far.count; seen++)
            if (loosely_equal(catalog->presets_so_far.at[seen]->name, name))
                return;
    } while (catalog->define_more(catalog->owner));
}

const struct device *catalog_preset(const struct catalog *catalog, struct fault *fault, struct place place,
                                    const char *name)
{
    define_up_to(catalog, name);
    FIND_IN_CATALOG(catalog->presets_so_far, "preset", "preset", refuse_family_name(catalog, fault, place, name));
}

const struct heuristic *catalog_heuristic(const struct catalog *catalog, struct fault *fault, struct place place,
                                          const char *name)
{
    FIND_IN_CATALOG(catalog->heuristics, "fusion heuristic", "fusion", (void)0);
}

const struct stack *catalog_stack(const struct catalog *catalog, struct fault *fault, struct place place,
                                  const char *name)
{
    FIND_IN_CATALOG(catalog->stacks, "stack", "stack", (void)0);
}

const struct setting *config_setting(const struct config *config, const char *key)
{
    const struct setting *setting = settings_find(&config->settings, key);
    return setting ? setting : settings_find(&config->stack.settings, key);
}

bool globs_match(const glob_array *globs, const char *name)
{
    bool any = false;
    EACH (struct glob_edit, edit, *globs)
        if (equal(edit->glob, name) || fnmatch(edit->glob, name, 0) == 0)
            any = edit->matched = true;
    return any;
}

const char *setting_key(struct arena *arena, const struct graph *graph, const char *key)
{
    bool is_dim = graph_find_dim(graph, key) >= 0 && !setting_kind_of(key) && !field_find(device_fields, key);
    return is_dim ? arena_printf(arena, "dim.%s", key) : key;
}

_Noreturn static void fail_unknown_key(const struct setter *setter)
{
    const char *key = setter->setting.key, *dot = strchr(key, '.');
    struct nearest nearest = {.wanted = key};
    enum class class;
    if (among_words("tp cp ep sequence_parallel", key))
        fail(setter->fault, setter->setting.place,
             "%s splits each layer, so it needs a graph with a dim of that name, as configs have; dp, zero and pp work "
             "on any graph",
             key);
    if (equal(key, "loss_chunk"))
        fail(setter->fault, setter->setting.place,
             "loss_chunk needs a graph with a dim of that name, as a language model's config has; in a graph of your "
             "own, put a `chunk` node before the head");
    if (class_find(key, &class))
        fail(setter->fault, setter->setting.place, "unknown setting '%s'; did you mean 'weight.%s'?", key, key);
    if (among_words("batch batch_size seq seq_len", key))
        fail_no_dim(setter, key);
    for (const struct setting_kind *kind = setting_kinds; kind->pattern; kind++) {
        const char *pattern = kind->pattern, *own_dot = strchr(pattern, '.');
        nearest_offer(&nearest, dot && own_dot
                                    ? arena_printf(setter->arena, "%.*s%s", (int)(own_dot - pattern), pattern, dot)
                                    : pattern);
    }
    for (const struct field *field = device_fields; field->name; field++)
        nearest_offer(&nearest, field->name);
    EACH (const struct dim, dim, setter->graph->top.dims.list)
        nearest_offer(&nearest, graph_name(setter->graph, dim->name));
    const char *advice = dot ? NULL : setter->graph->edit_advice;
    fail(setter->fault, setter->setting.place, "unknown setting '%s'%s%s%s%s", key, nearest_advice(&nearest),
         nearest_is_close(&nearest) ? "" : " (`graphcost list settings` names them)",
         advice ? "; if it is meant as a dim, " : "", advice ? advice : "");
}

static void apply(struct setter *setter, struct setting setting)
{
    const struct setting_kind *kind = setting_kind_of(setting.key);
    const struct field *field = kind ? NULL : field_find(device_fields, setting.key);
    size_t stem = strcspn(setting.key, ".");
    setter->setting = setting;
    setter->rest = setting.key + stem + (setting.key[stem] == '.');
    if (kind)
        setting_apply(setter, kind);
    else if (field)
        field_set(setter->fault, setting.place, &setter->config->device, field, setting.value);
    else
        fail_unknown_key(setter);
}

static void apply_initial(struct setter *setter, const struct setting_kind *kind)
{
    setter->setting = (struct setting){.key = kind->pattern, .value = kind->initial};
    setter->rest = "";
    setting_apply(setter, kind);
}

static struct setting choice(const struct config *config, const char *key)
{
    const struct setting *setting = config_setting(config, key);
    return setting ? *setting : (struct setting){.key = key, .value = setting_kind_of(key)->initial};
}

/* The graph's settings that still hold, then the user's. A factor applies to what a layer before it gave. */
static setting_array layer(struct arena *arena, const struct graph *graph, const setting_array *edits)
{
    setting_array layers = {0};
    for (int i = 0; i < graph->settings.count; i++)
        if (!setting_lapses(graph->settings.at[i].key, &graph->settings, edits))
            PUSH(arena, layers, graph->settings.at[i]);
    for (int i = 0; i < edits->count; i++)
        PUSH(arena, layers, edits->at[i]);
    EACH (struct setting, setting, layers)
        setting->key = setting_key(arena, graph, setting->key);
    return settings_copy(arena, &layers);
}

/* Settings are applied in turns, so that their order does not matter: fields may follow from the preset's options, and
 * a matrix rate may multiply throughput_gflops. */
enum turn { TURN_OPTIONS, TURN_PLAIN, TURN_REFINING };

static enum turn turn_of(const char *key)
{
    if (after_prefix(key, "preset."))
        return TURN_OPTIONS;
    return after_prefix(key, "matrix_gflops.") || after_prefix(key, "price_per_hour.") ? TURN_REFINING : TURN_PLAIN;
}

/* False if no setting has that turn. */
static bool apply_turn(struct setter *setter, const setting_array *layers, enum turn turn)
{
    bool any = false;
    EACH (const struct setting, setting, *layers) {
        if (turn_of(setting->key) == turn) {
            apply(setter, *setting);
            any = true;
        }
    }
    return any;
}

/* So an engine opens a checkpoint on a device that lacks its type. */
static void widen_unsupported_products(struct config *config, const struct graph *graph)
{
    enum dtype wanted = config->product_dtype, own = config->dtype ? config->dtype : graph->dtype;
    config->product_dtype = supported_product_dtype(&config->device, wanted, own);
    config->widened_dtype = config->product_dtype == wanted ? DTYPE_DEFAULT : wanted;
    for (enum dtype dtype = F64; graph->has_product_dtypes && dtype < DTYPE_COUNT; dtype++) {
        bool is_narrow = dtype == TF32 || dtype_bits(dtype) <= 16;
        config->run_dtypes[dtype] = is_narrow ? supported_product_dtype(&config->device, dtype, own) : dtype;
    }
}

/* A quantised checkpoint that is trained without adapters is the model that it was made from. */
static void drop_quantisation(struct setter *setter)
{
    struct config *config = setter->config;
    const struct expr *rank = config->training.lora_rank.expr;
    bool has_adapters = rank && !equal(rank->text, "0");
    config->drops_quantisation = setter->graph->is_quantised_checkpoint && config->mode == MODE_TRAIN && !has_adapters;
    for (int i = config->settings.count - 1; config->drops_quantisation && i >= 0; i--) {
        if (config->settings.at[i].of_checkpoint) {
            apply(setter, (struct setting){.key = config->settings.at[i].key, .value = dtype_name(DTYPE_DEFAULT)});
            settings_remove(&config->settings, config->settings.at[i].key);
        }
    }
}

static bool is_of_device(enum setting_group group)
{
    return group == GROUP_MODEL || group == GROUP_WEIGHTS || group == GROUP_HARDWARE || group == GROUP_ENERGY ||
           group == GROUP_KERNELS || group == GROUP_HOST;
}

uint64_t hash_setting(uint64_t hash, const struct setting *setting)
{
    hash = hash_text(hash + setting->assumed, setting->key, strlen(setting->key) + 1);
    return hash_text(hash, setting->value, strlen(setting->value) + 1);
}

static void set_shape_keys(struct config *config, const setting_array *layers)
{
    uint64_t rules = hash_mix(hash_mix(1, config->product_dtype), config->widened_dtype), dims = 1;
    rules = hash_text(rules, (const char *)config->run_dtypes, sizeof config->run_dtypes);
    EACH (const struct setting, setting, *layers) {
        const struct setting_kind *kind = setting_kind_of(setting->key);
        uint64_t *key = after_prefix(setting->key, "dim.") ? &dims : &rules;
        if (kind && !is_of_device(kind->group) && kind->group != GROUP_SERVER)
            *key = hash_setting(*key, setting);
    }
    config->rules_key = rules;
    config->shapes_key = hash_mix(rules, dims);
}

/* A launch's own work has its sizes, its ranks and its weighted cost. A group's price also reads two of the weights. */
static uint64_t prices_key(const setting_array *layers)
{
    const unsigned in_work = 1U << GROUP_SIZES | 1U << GROUP_WEIGHTS | 1U << GROUP_TRAINING | 1U << GROUP_SERVING |
                             1U << GROUP_SERVER | 1U << GROUP_CLUSTER;
    uint64_t key = hash_text(1, "prices", 6);
    EACH (const struct setting, setting, *layers) {
        const struct setting_kind *kind = setting_kind_of(setting->key);
        if (!kind || !(in_work >> kind->group & 1) || among_words("weight.mac weight.add_sub", setting->key))
            key = hash_setting(key, setting);
    }
    return key;
}

/* `given` is the graph's settings and the user's, and `defaults` the stack's. */
static void build(struct setter setter, const struct stack *stack, const setting_array *defaults,
                  const setting_array *given)
{
    struct config *config = setter.config;
    struct arena *arena = setter.arena;
    struct fault *fault = setter.fault;
    const struct catalog *catalog = setter.catalog;
    const struct graph *graph = setter.graph;
    *config = (struct config){.dims = NEW(arena, struct dim_edit, graph->top.dims.list.count), .stack = *stack};
    for (int i = 0; i < given->count; i++)
        if (!given->at[i].assumed)
            settings_put(arena, &config->settings, given->at[i]);
    setting_array layers = stack_underlay(&config->stack, arena, graph, defaults, given);

    struct setting preset = choice(config, "preset"), fusion = choice(config, "fusion");
    const struct device *device = catalog_preset(catalog, fault, preset.place, preset.value);
    const struct heuristic *heuristic = catalog_heuristic(catalog, fault, fusion.place, fusion.value);
    config->device = device_copy(arena, device);
    config->heuristic = *heuristic;
    config->heuristic.options.at =
        COPY(arena, struct tunable, config->heuristic.options.at, config->heuristic.options.count);
    settings_put(arena, &config->settings, preset);
    /* A report's settings say what kind of run it is, whoever chose that. */
    if (config_setting(config, "mode"))
        settings_put(arena, &config->settings, *config_setting(config, "mode"));
    if (stack_is_named(stack) && !settings_find(&config->settings, "stack"))
        settings_put(arena, &config->settings, (struct setting){.key = "stack", .value = stack->name});

    for (const struct setting_kind *kind = setting_kinds; kind->pattern; kind++)
        if (kind->initial)
            apply_initial(&setter, kind);
    if (apply_turn(&setter, &layers, TURN_OPTIONS) && config->device.derive)
        config->device.derive(arena, fault, &config->device);
    stack_add_kernels(stack, arena, fault, &config->device);
    choose_host(&setter, &layers);
    apply_turn(&setter, &layers, TURN_PLAIN);
    apply_turn(&setter, &layers, TURN_REFINING);
    device_check(fault, &config->device);
    set_dims_from_shapes(config, arena, graph);
    drop_quantisation(&setter);
    widen_unsupported_products(config, graph);
    if (config->mode == MODE_TRAIN && graph_find_dim(graph, "training") >= 0)
        apply(&setter, (struct setting){"dim.training", "1", .assumed = true});
    set_shape_keys(config, &layers);
    config->prices_key =
        hash_mix(hash_mix(hash_mix(prices_key(&layers), (uintptr_t)device), (uintptr_t)heuristic), (uintptr_t)stack);
}

/* A stack that has settings for each job is first shown the job under those that it always has. */
void config_build(struct config *config, struct arena *arena, struct fault *fault, const struct catalog *catalog,
                  const struct graph *graph, const setting_array *edits)
{
    struct setter setter = {config, arena, fault, catalog, .graph = graph};
    setting_array given = layer(arena, graph, edits), defaults;
    struct setting chosen = stack_choice(&given);
    const struct stack *stack = catalog_stack(catalog, fault, chosen.place, chosen.value);
    build(setter, stack, &stack->settings, &given);
    if (stack_settings_for(config, arena, fault, graph, &defaults))
        build(setter, stack, &defaults, &given);
    config->stack.none = catalog_stack(catalog, fault, NOWHERE, "none");
}
