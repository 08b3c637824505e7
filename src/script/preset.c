/* graphcost.preset: from a script's table to a device. */
#include "script/define.h"

static void read_kernel_field(struct definition *definition, struct kernel *kernel, const char *key,
                              const struct datum *value)
{
    struct fault *fault = &definition->fault;
    struct text joined = {.arena = definition->arena};
    if (value->kind == DATUM_MAP && loosely_equal(key, "scalability")) {
        for (int i = 0; i < value->count; i++)
            kernel_set(definition->arena, fault, NOWHERE, kernel,
                       arena_printf(definition->arena, "scalability.%s", datum_key(value, i)->text),
                       datum_text(fault, datum_value(value, i), key));
        return;
    }
    for (int i = 0, count = datum_length(fault, value, key); i < count; i++) {
        const char *text = datum_text(fault, datum_item(value, i), key);
        if (loosely_equal(key, "ops") || loosely_equal(key, "except"))
            op_set_add(definition->arena, fault, NOWHERE, &definition->script->catalog.ops,
                       loosely_equal(key, "ops") ? &kernel->serves : &kernel->except, text);
        else if (loosely_equal(key, "needs"))
            kernel->needs |= trait_parse(fault, NOWHERE, text);
        else if (loosely_equal(key, "dtypes"))
            kernel->dtypes |= 1U << arithmetic_parse(fault, NOWHERE, text);
        else
            text_add_item(&joined, ",", text);
    }
    if (joined.count)
        kernel_set(definition->arena, fault, NOWHERE, kernel, key, text_string(&joined));
}

void read_kernel(struct definition *definition, struct device *device, const struct datum *map)
{
    int count = datum_entries(&definition->fault, map, "a kernel"), at = 0;
    const struct datum *name = datum_get(map, "name");
    if (!name)
        fail(&definition->fault, NOWHERE, "each kernel needs a name");
    struct kernel kernel = kernel_new(datum_text(&definition->fault, name, "a kernel's name"));
    for (int i = 0; i < count; i++)
        if (datum_value(map, i) != name)
            read_kernel_field(definition, &kernel, datum_key(map, i)->text, datum_value(map, i));
    if (!datum_get(map, "ops"))
        kernel.serves.families = (1U << FAMILY_COUNT) - 1;
    while (at < device->kernels.count && !equal(device->kernels.at[at].name, kernel.name))
        at++;
    if (at == MAX_KERNELS)
        fail(&definition->fault, NOWHERE, "a preset may have %d kernels at most", MAX_KERNELS);
    if (at == device->kernels.count)
        PUSH(definition->arena, device->kernels, kernel);
    device->kernels.at[at] = kernel;
}

static void read_measured(struct definition *definition, struct device *device)
{
    const struct datum *map = datum_get(definition->table, "measured");
    for (int i = 0, count = datum_entries(&definition->fault, map, "measured"); i < count; i++) {
        enum dtype dtype = arithmetic_parse(&definition->fault, NOWHERE, datum_key(map, i)->text);
        for (int j = 0, length = datum_length(&definition->fault, datum_value(map, i), "measured"); j < length; j++)
            PUSH(definition->arena, device->measured,
                 (struct evidence){datum_text(&definition->fault, datum_item(datum_value(map, i), j), "an operator"),
                                   dtype});
    }
}

static void read_timed(struct definition *definition, struct device *device)
{
    const struct datum *map = datum_get(definition->table, "timed");
    for (int i = 0, count = datum_entries(&definition->fault, map, "timed"); i < count; i++)
        device_set_timings(definition->arena, &definition->fault, device, datum_key(map, i)->text,
                           datum_text(&definition->fault, datum_value(map, i), "a kernel's timed sizes"));
}

struct span read_span(struct fault *fault, const struct datum *list, const char *name)
{
    struct span span = {0};
    bool is_pair = datum_length(fault, list, name) == 2 &&
                   parse_real(datum_text(fault, datum_item(list, 0), name), &span.low) &&
                   parse_real(datum_text(fault, datum_item(list, 1), name), &span.high);
    if (!is_pair || !span_is_sound(span))
        fail(fault, NOWHERE, "%s is two multiples of the predicted time, on either side of 1, such as { 0.9, 1.2 }",
             name);
    return span;
}

static void read_preset_tables(struct definition *definition, struct device *device)
{
    static const struct {
        const char *key;
        void (*set)(struct fault *, struct place, struct device *, const char *, const char *);
    } tables[] = {{"weights", device_set_weight},
                  {"matrix_gflops", device_set_matrix_rate},
                  {"mac_pj", device_set_mac_energy},
                  {"pattern_factors", device_set_pattern_factor}};
    struct fault *fault = &definition->fault;
    for (size_t i = 0; i < LENGTH(tables); i++) {
        const struct datum *map = datum_get(definition->table, tables[i].key);
        for (int j = 0, count = datum_entries(fault, map, tables[i].key); j < count; j++)
            tables[i].set(fault, NOWHERE, device, datum_key(map, j)->text,
                          datum_text(fault, datum_value(map, j), tables[i].key));
    }
    const struct datum *kernels = datum_get(definition->table, "kernels");
    for (int i = 0, count = datum_length(fault, kernels, "kernels"); i < count; i++)
        read_kernel(definition, device, datum_item(kernels, i));
    read_measured(definition, device);
    read_timed(definition, device);
    if (datum_get(definition->table, "untimed_range"))
        device->untimed_range = read_span(fault, datum_get(definition->table, "untimed_range"), "untimed_range");
}

/* A preset with a vector rate of its own over a real GPU is another chip, of which the base gives the proportions. */
static bool is_another_chip(const struct definition *definition, const struct device *base)
{
    return base && base->cache_bandwidth && base->cores && datum_get(definition->table, "throughput_gflops");
}

/* Every preset is defined at each start, so one that adds no kernels shares its base's. */
static void inherit(struct definition *definition, struct device *device, const struct device *base)
{
    struct device bare = *base;
    bool shares = !datum_get(definition->table, "kernels") && !datum_get(definition->table, "timed");
    bare.measured.count = 0;
    bare.kernels.count = shares ? 0 : base->kernels.count;
    *device = device_copy(definition->arena, &bare);
    device->kernels = shares ? base->kernels : device->kernels;
    device->base = base;
    if (is_another_chip(definition, base))
        device_forget_energy(device);
}

static void scale_unstated(struct definition *definition, struct device *device)
{
    const struct datum *rates = datum_get(definition->table, "matrix_gflops");
    const struct device *base = device->base;
    unsigned stated = 0;
    if (!is_another_chip(definition, base))
        return;
    for (int i = 0; rates && i < rates->count; i++)
        stated |= 1U << arithmetic_parse(&definition->fault, NOWHERE, datum_key(rates, i)->text);
    device_scale_rates(device, stated);
    if (!datum_get(definition->table, "cache_bandwidth"))
        device->cache_bandwidth = MAX(base->cache_bandwidth * device->cores / base->cores, device->memory_bandwidth);
}

/* The keys that say what the hardware is, and so may also come from `derive`. */
static const char *hardware_keys(struct arena *arena)
{
    struct text keys = {.arena = arena};
    text_add(&keys, "weights matrix_gflops mac_pj pattern_factors kernels");
    for (const struct field *field = device_fields; field->name; field++)
        text_add_item(&keys, " ", field->name);
    return text_string(&keys);
}

struct derivation {
    struct definition *definition;
    function_ref function;
    const option_array *options;
    const struct datum *fields;
};

static int run_derive(lua_State *lua)
{
    struct derivation *derivation = lua_touserdata(lua, 1);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, derivation->function);
    push_options(lua, derivation->options);
    lua_call(lua, 1, 1);
    if (!lua_istable(lua, -1) || take_census(lua, -1).items)
        blame(lua, derivation->function, "derive returns a table of fields, such as { cores = 8 }, but gave %s",
              lua_istable(lua, -1) ? "a list" : describe_value(lua, -1));
    derivation->fields = datum_from_lua(lua, -1, derivation->definition->arena, NOWHERE);
    return 0;
}

static void call_derive(void *context)
{
    struct derivation *derivation = context;
    script_call(derivation->definition->script, &derivation->definition->fault, run_derive, derivation);
}

/* Maps merge key by key, and lists join. Of all else, `over` wins. */
static const struct datum *merged(struct arena *arena, const struct datum *under, const struct datum *over)
{
    bool is_map = over->kind == DATUM_MAP, is_list = over->kind == DATUM_LIST;
    if (under && is_list && !over->count)
        return under;
    if (!under || under->kind != over->kind || !(is_map || is_list))
        return over;
    ARRAY(const struct datum *) items = {0};
    for (int i = 0; is_list && i < under->count + over->count; i++)
        PUSH(arena, items, i < under->count ? under->items[i] : over->items[i - under->count]);
    for (int i = 0; is_map && i < under->count; i++) {
        if (!datum_get(over, datum_key(under, i)->text)) {
            PUSH(arena, items, datum_key(under, i));
            PUSH(arena, items, datum_value(under, i));
        }
    }
    for (int i = 0; is_map && i < over->count; i++) {
        PUSH(arena, items, datum_key(over, i));
        PUSH(arena, items, merged(arena, datum_get(under, datum_key(over, i)->text), datum_value(over, i)));
    }
    struct datum both = {over->kind, is_map ? items.count / 2 : items.count, .items = items.at};
    return COPY(arena, struct datum, &both, 1);
}

static const struct datum *with_derived(struct definition *definition, const struct hooks *hooks,
                                        const option_array *options)
{
    struct derivation derivation = {definition, hooks->derive, options, NULL};
    definition->script->deriving = true;
    bool done = attempt(&definition->fault, call_derive, &derivation);
    definition->script->deriving = false;
    if (!done)
        fail_again(&definition->fault);
    if (derivation.fields->count)
        datum_check_keys(&definition->fault, derivation.fields, hardware_keys(definition->arena),
                         "what derive returns");
    return merged(definition->arena, hooks->table, derivation.fields);
}

static const char *usual_group(const struct device *device)
{
    if (device->file)
        return "yours";
    if (device->generic || !device->base)
        return "generic";
    return device->base->generic ? "data centre" : device->base->group;
}

/* The preset as it would be defined, and its bases too, if these were the defaults of its options. */
static struct device built(struct definition *definition, const struct device *preset, const option_array *options)
{
    const struct hooks *hooks = preset->script;
    const struct device *base = preset->base;
    struct device device = {0};
    if (base && base->derive) {
        device = built(definition, base, options);
        base = COPY(definition->arena, struct device, &device, 1);
    }
    definition->table = hooks->derive ? with_derived(definition, hooks, options) : hooks->table;
    if (base)
        inherit(definition, &device, base);
    device.preset = preset->preset;
    device.name = preset->name;
    device.description = optional_text(definition, "description", "");
    device.file = preset->file;
    device.generic = equal(optional_text(definition, "generic", "false"), "true");
    device.group = optional_text(definition, "group", usual_group(&device));
    device.options = *options;
    device.script = preset->script;
    device.cost = preset->cost;
    device.derive = preset->derive;
    device.totals = preset->totals;
    for (const struct field *field = device_fields; field->name; field++)
        if (datum_get(definition->table, field->name))
            device_set_field(&definition->fault, NOWHERE, &device, field, optional_text(definition, field->name, ""));
    read_preset_tables(definition, &device);
    scale_unstated(definition, &device);
    return device;
}

struct rebuilding {
    struct definition definition;
    struct device *device;
};

static void rebuild(void *context)
{
    struct rebuilding *rebuilding = context;
    struct device device = built(&rebuilding->definition, rebuilding->device->preset, &rebuilding->device->options);
    *rebuilding->device = device_copy(rebuilding->definition.arena, &device);
}

static void derive_again(struct arena *arena, struct fault *fault, struct device *device)
{
    struct script *script = ((const struct hooks *)device->script)->script;
    struct rebuilding rebuilding = {{script, .arena = arena}, device};
    const struct fault *inner = &rebuilding.definition.fault;
    script_begin(script);
    if (attempt(&rebuilding.definition.fault, rebuild, &rebuilding))
        return;
    if (inner->kind == FAULT_SCRIPT)
        fail_as(fault, FAULT_SCRIPT, (struct place){script->error_file, inner->line, 0}, "%s",
                inner->message + inner->reason);
    fail_as(fault, FAULT_SETTING, IN_FILE(device->file), "with these options of %s, %s", device->name, inner->message);
}

void define_preset(void *context)
{
    struct definition *definition = context;
    struct catalog *catalog = &definition->script->catalog;
    struct fault *fault = &definition->fault;
    datum_check_keys(
        fault, definition->table,
        arena_printf(definition->arena,
                     "name base description group generic measured timed untimed_range options derive cost totals %s",
                     hardware_keys(definition->arena)),
        "a preset");
    struct device *device = NEW(definition->arena, struct device, 1);
    const struct device *base = device;
    if (catalog->presets_so_far.count)
        base = device->base = catalog_preset(catalog, fault, NOWHERE, optional_text(definition, "base", "default"));
    device->preset = device;
    device->name = defined_name(definition, "a preset");
    for (int i = 0; i < catalog->presets_so_far.count; i++)
        refuse_shipped(definition, !catalog->presets_so_far.at[i]->file, catalog->presets_so_far.at[i]->name,
                       device->name);
    device->file = definition->script->loading;
    EACH (const struct tunable, option, base->options)
        PUSH(definition->arena, device->options, *option);
    read_options(definition, &device->options);
    struct hooks *hooks = device->script = new_hooks(definition, base->script);
    hooks->table = definition->table;
    hooks->cost = function_of(definition, "cost", hooks->cost);
    hooks->derive = function_of(definition, "derive", 0);
    hooks->totals = function_of(definition, "totals", 0);
    device->cost = hooks->cost ? hook_cost : NULL;
    device->derive = hooks->derive ? derive_again : base->derive;
    device->totals = hooks->totals ? hook_totals : base->totals;
    *device = built(definition, device, &device->options);
    PUSH(definition->arena, catalog->presets_so_far, device);
}
