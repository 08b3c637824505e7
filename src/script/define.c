/* graphcost.preset, .fusion, .op and .model: from a script's table to the engine's structs. */
#include "script/define.h"

#include "base/units.h"

const char *optional_text(struct definition *definition, const char *key, const char *otherwise)
{
    const struct datum *value = datum_get(definition->table, key);
    return value ? datum_text(&definition->fault, value, key) : otherwise;
}

const char *defined_name(struct definition *definition, const char *what)
{
    const char *name = optional_text(definition, "name", "");
    if (!*name || has_suffix(name, ".lua"))
        fail(&definition->fault, NOWHERE, "%s needs a name, such as name = \"mine\"", what);
    return name;
}

void refuse_shipped(struct definition *definition, bool is_shipped, const char *name, const char *wanted)
{
    if (is_shipped && loosely_equal(name, wanted))
        fail(&definition->fault, NOWHERE, "'%s' is a shipped name; choose another", name);
}

function_ref function_of(struct definition *definition, const char *key, function_ref otherwise)
{
    const struct datum *value = datum_get(definition->table, key);
    if (value && value->kind != DATUM_FUNCTION)
        fail(&definition->fault, NOWHERE, "%s must be a function, but is %s", key,
             value->kind == DATUM_TEXT ? arena_printf(definition->arena, "'%s'", value->text) : "a table");
    return value ? value->count : otherwise;
}

struct hooks *new_hooks(struct definition *definition, const struct hooks *base)
{
    struct hooks *hooks = NEW(definition->arena, struct hooks, 1);
    *hooks = base ? *base : (struct hooks){.script = definition->script};
    return hooks;
}

void read_options(struct definition *definition, option_array *options)
{
    const struct datum *map = datum_get(definition->table, "options");
    for (int i = 0, count = datum_entries(&definition->fault, map, "options"); i < count; i++) {
        const struct datum *value = datum_value(map, i);
        struct tunable option = {datum_key(map, i)->text, OPTION_TEXT,
                                 .text = datum_text(&definition->fault, value, "an option")};
        if (!value->quoted && among_words("true false", value->text))
            option = (struct tunable){option.name, OPTION_SWITCH, equal(value->text, "true"), value->text};
        else if (!value->quoted)
            option = (struct tunable){option.name, OPTION_NUMBER, datum_real(&definition->fault, value, option.name),
                                      value->text};
        int at = 0;
        while (at < options->count && !equal(options->at[at].name, option.name))
            at++;
        if (at == options->count)
            PUSH(definition->arena, *options, option);
        options->at[at] = option;
    }
}

static void read_kernel_field(struct definition *definition, struct kernel *kernel, const char *key,
                              const struct datum *value)
{
    struct fault *fault = &definition->fault;
    struct text joined = {.arena = definition->arena};
    bool lists_ops = loosely_equal(key, "ops") || loosely_equal(key, "except"),
         lists_dtypes = loosely_equal(key, "dtypes");
    if (value->kind == DATUM_MAP && loosely_equal(key, "scalability")) {
        for (int i = 0; i < value->count; i++)
            kernel_set(definition->arena, fault, NOWHERE, kernel,
                       arena_printf(definition->arena, "scalability.%s", datum_key(value, i)->text),
                       datum_text(fault, datum_value(value, i), key));
        return;
    }
    for (int i = 0, count = datum_length(fault, value, key); i < count; i++) {
        const char *text = datum_text(fault, datum_item(value, i), key);
        if (lists_ops)
            op_set_add(definition->arena, fault, NOWHERE, &definition->script->catalog.ops,
                       loosely_equal(key, "ops") ? &kernel->serves : &kernel->except, text);
        else if (lists_dtypes)
            kernel->dtypes |= 1U << dtype_parse(fault, NOWHERE, text);
        text_add_item(&joined, ",", text);
    }
    if (!lists_ops && !lists_dtypes && joined.count)
        kernel_set(definition->arena, fault, NOWHERE, kernel, key, text_string(&joined));
}

static void read_kernel(struct definition *definition, struct device *device, const struct datum *map)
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
    device->measured.count = 0;
    for (int i = 0, count = datum_entries(&definition->fault, map, "measured"); i < count; i++) {
        enum dtype dtype = dtype_parse(&definition->fault, NOWHERE, datum_key(map, i)->text);
        for (int j = 0, length = datum_length(&definition->fault, datum_value(map, i), "measured"); j < length; j++)
            PUSH(definition->arena, device->measured,
                 (struct evidence){datum_text(&definition->fault, datum_item(datum_value(map, i), j), "an operator"),
                                   dtype});
    }
}

static void read_preset_tables(struct definition *definition, struct device *device)
{
    static const struct {
        const char *key;
        void (*set)(struct fault *, struct place, struct device *, const char *, const char *);
    } tables[] = {{"weights", device_set_weight},
                  {"matrix_gflops", device_set_matrix_rate},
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
    read_options(definition, &device->options);
}

static void define_preset(void *context)
{
    struct definition *definition = context;
    struct catalog *catalog = &definition->script->catalog;
    struct fault *fault = &definition->fault;
    struct text keys = {.arena = definition->arena};
    text_add(&keys,
             "name base description generic weights matrix_gflops pattern_factors kernels measured options cost");
    for (const struct field *field = device_fields; field->name; field++)
        text_add_item(&keys, " ", field->name);
    datum_check_keys(fault, definition->table, text_string(&keys), "a preset");
    struct device *device = NEW(definition->arena, struct device, 1);
    if (catalog->presets.count)
        *device = device_copy(definition->arena,
                              catalog_preset(catalog, fault, NOWHERE, optional_text(definition, "base", "default")));
    device->name = defined_name(definition, "a preset");
    for (int i = 0; i < catalog->presets.count; i++)
        refuse_shipped(definition, !catalog->presets.at[i]->file, catalog->presets.at[i]->name, device->name);
    device->description = optional_text(definition, "description", "");
    device->file = definition->script->loading;
    device->generic = equal(optional_text(definition, "generic", "false"), "true");
    for (const struct field *field = device_fields; field->name; field++)
        if (datum_get(definition->table, field->name))
            field_set(fault, NOWHERE, device, field, optional_text(definition, field->name, ""));
    read_preset_tables(definition, device);
    struct hooks *hooks = device->script = new_hooks(definition, device->script);
    hooks->cost = function_of(definition, "cost", hooks->cost);
    device->cost = hooks->cost ? hook_cost : NULL;
    PUSH(definition->arena, catalog->presets, device);
}

static void define_fusion(void *context)
{
    struct definition *definition = context;
    struct catalog *catalog = &definition->script->catalog;
    datum_check_keys(&definition->fault, definition->table, "name base description options fuse groups", "a heuristic");
    struct heuristic *heuristic = NEW(definition->arena, struct heuristic, 1);
    if (datum_get(definition->table, "base"))
        *heuristic = *catalog_heuristic(catalog, &definition->fault, NOWHERE, optional_text(definition, "base", ""));
    heuristic->options.at = COPY(definition->arena, struct tunable, heuristic->options.at,
                                 heuristic->options.capacity = heuristic->options.count);
    heuristic->name = defined_name(definition, "a heuristic");
    for (int i = 0; i < catalog->heuristics.count; i++)
        refuse_shipped(definition, !catalog->heuristics.at[i]->file, catalog->heuristics.at[i]->name, heuristic->name);
    heuristic->description = optional_text(definition, "description", "");
    heuristic->file = definition->script->loading;
    read_options(definition, &heuristic->options);
    struct hooks *hooks = heuristic->script = new_hooks(definition, heuristic->script);
    hooks->fuse = function_of(definition, "fuse", hooks->fuse);
    hooks->groups = function_of(definition, "groups", hooks->groups);
    heuristic->fuse = hooks->fuse ? hook_fuse : NULL;
    heuristic->groups = hooks->groups ? hook_groups : NULL;
    if (heuristic->file && !hooks->fuse && !hooks->groups)
        fail(&definition->fault, NOWHERE, "a heuristic needs a function `fuse` or `groups`");
    PUSH(definition->arena, catalog->heuristics, heuristic);
}

static void define_op(void *context)
{
    struct definition *definition = context;
    struct op_registry *registry = &definition->script->catalog.ops;
    datum_check_keys(&definition->fault, definition->table, "name family description shape counts", "an operator");
    struct op *op = NEW(definition->arena, struct op, 1);
    *op = (struct op){defined_name(definition, "an operator"),
                      FAMILY_OPAQUE,
                      hook_rule,
                      1,
                      ANY,
                      optional_text(definition, "description", "defined in Lua"),
                      .max_out = ANY,
                      .flags = OP_ANY_ATTRS};
    if (op_find(registry, op->name) || strchr(op->name, ' '))
        fail(&definition->fault, NOWHERE, "the operator name '%s' %s; choose another", op->name,
             strchr(op->name, ' ') ? "holds a space" : "is taken");
    const char *family = optional_text(definition, "family", "opaque");
    if (!family_find(family, &op->family))
        fail(&definition->fault, NOWHERE,
             "unknown family '%s'; graphcost(5) lists them, and \"opaque\" suits any operator", family);
    struct hooks *hooks = op->script = new_hooks(definition, NULL);
    hooks->shape = function_of(definition, "shape", 0);
    hooks->counts = function_of(definition, "counts", 0);
    if (!hooks->shape)
        fail(&definition->fault, NOWHERE, "an operator needs a function `shape`");
    op_register(registry, op);
}

static void define_model(void *context)
{
    struct definition *definition = context;
    struct script *script = definition->script;
    datum_check_keys(&definition->fault, definition->table, "types description build", "a model");
    const struct datum *types = datum_get(definition->table, "types");
    int count = datum_length(&definition->fault, types, "types");
    function_ref build = function_of(definition, "build", 0);
    if (!count || !build)
        fail(&definition->fault, NOWHERE, "a model needs a list `types` and a function `build`");
    for (int i = 0; i < count; i++) {
        const char *type = datum_text(&definition->fault, datum_item(types, i), "a model_type");
        for (int j = 0; j < script->models.count; j++)
            refuse_shipped(definition, script->models.at[j].shipped, script->models.at[j].type, type);
        PUSH(definition->arena, script->models,
             (struct model){type, optional_text(definition, "description", ""), build, !script->loading});
    }
}

static const struct definer {
    const char *name;
    void (*define)(void *);
} definers[] = {{"preset", define_preset}, {"fusion", define_fusion}, {"op", define_op}, {"model", define_model}};

static int define(lua_State *lua)
{
    const struct definer *definer = &definers[lua_tointeger(lua, lua_upvalueindex(1))];
    struct definition definition = {.script = script_of(lua), .arena = &script_of(lua)->arena};
    if (definition.script->result)
        raise_error(lua, "graphcost.%s is called while a script loads, not from a function that costs", definer->name);
    if (!lua_istable(lua, 1))
        raise_error(lua, "graphcost.%s takes a table, but was given %s", definer->name, describe_value(lua, 1));
    definition.table = datum_from_lua(lua, 1, definition.arena, NOWHERE);
    script_attempt(lua, &definition.fault, definer->define, &definition);
    return 0;
}

void definitions_open(lua_State *lua)
{
    lua_newtable(lua);
    for (size_t i = 0; i < LENGTH(definers); i++) {
        lua_pushinteger(lua, (lua_Integer)i);
        lua_pushcclosure(lua, define, 1);
        lua_setfield(lua, -2, definers[i].name);
    }
    set_string(lua, "version", PACKAGE_VERSION);
    lua_setglobal(lua, "graphcost");
}
