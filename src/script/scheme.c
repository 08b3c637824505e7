/* graphcost.scheme, and the call of its function. */
#include "script/define.h"

static const char *const use_names[USE_COUNT] = {"other", "table", "conv", "linear", "last"};

struct scheme_script {
    struct script *script;
    function_ref choose;
};

struct choosing {
    const struct scheme_script *own;
    struct fault *fault;
    const struct frame *top;
    struct scheme_param **params;
    int count;
};

static void push_params(lua_State *lua, const struct choosing *choosing)
{
    lua_createtable(lua, choosing->count, 0);
    for (int i = 0; i < choosing->count; i++) {
        const struct scheme_param *param = choosing->params[i];
        lua_createtable(lua, 0, 8);
        set_string(lua, "name", param->name);
        set_string(lua, "use", use_names[param->use]);
        lua_pushboolean(lua, param->routes);
        lua_setfield(lua, -2, "routes");
        lua_pushboolean(lua, param->in_layer);
        lua_setfield(lua, -2, "in_layer");
        if (param->rank)
            set_number(lua, "rank", param->rank);
        lua_rawseti(lua, -2, i + 1);
    }
}

static void push_top_dims(lua_State *lua, const struct frame *top)
{
    const struct graph *graph = top->context->graph;
    lua_createtable(lua, 0, graph->top.dims.list.count);
    for (int i = 0; i < graph->top.dims.list.count; i++) {
        lua_pushinteger(lua, frame_dim(top, i));
        lua_setfield(lua, -2, graph_dim_name(graph, i));
    }
}

/* From the value on top of the stack. */
static void read_types(lua_State *lua, function_ref function, struct scheme_param *param)
{
    const char *text = lua_type(lua, -1) == LUA_TSTRING ? lua_tostring(lua, -1) : NULL;
    bool is_read = text || !lua_toboolean(lua, -1);
    for (int i = 0; is_read && text && *text; i++) {
        char word[16];
        size_t length = strcspn(text, " ");
        enum dtype dtype = DTYPE_DEFAULT;
        snprintf(word, sizeof word, "%.*s", (int)length, text);
        if ((is_read = i < MOST_FALLBACKS && stored_type_find(word, &dtype)))
            param->types[i] = (uint8_t)dtype;
        text += length + strspn(text + length, " ");
    }
    if (!is_read)
        blame(lua, function, "a param's dtype is up to %d types, such as \"q4_k q8_0\", but that of %s is %s",
              MOST_FALLBACKS, param->name, describe_value(lua, -1));
}

static int run_choose(lua_State *lua)
{
    const struct choosing *choosing = lua_touserdata(lua, 1);
    function_ref function = choosing->own->choose;
    push_params(lua, choosing);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, function);
    /* The function gets a list of its own, which it may sort. */
    lua_createtable(lua, choosing->count, 0);
    for (int i = 1; i <= choosing->count; i++) {
        lua_rawgeti(lua, 2, i);
        lua_rawseti(lua, -2, i);
    }
    push_top_dims(lua, choosing->top);
    lua_call(lua, 2, 0);
    for (int i = 0; i < choosing->count; i++, lua_settop(lua, 2)) {
        lua_rawgeti(lua, 2, i + 1);
        lua_getfield(lua, -1, "dtype");
        read_types(lua, function, choosing->params[i]);
    }
    return 0;
}

static void call_choose(void *context)
{
    const struct choosing *choosing = context;
    script_call(choosing->own->script, choosing->fault, run_choose, context);
}

static void ask_scheme(const struct scheme *scheme, struct fault *fault, const struct frame *top,
                       struct scheme_param **params, int count)
{
    struct choosing choosing = {scheme->script, fault, top, params, count};
    struct script *script = choosing.own->script;
    script->nodes = (size_t)count;
    script->deriving = true;
    bool done = attempt(fault, call_choose, &choosing);
    script->deriving = false;
    if (!done)
        fail_again(fault);
}

void define_scheme(void *context)
{
    struct definition *definition = context;
    struct fault *fault = &definition->fault;
    struct catalog *catalog = &definition->script->catalog;
    datum_check_keys(fault, definition->table, "name description dtype shares_answers advised choose", "a scheme");
    const struct datum *shares = datum_get(definition->table, "shares_answers");
    const struct datum *advised = datum_get(definition->table, "advised");
    struct scheme_script own = {definition->script, function_of(definition, "choose", 0)};
    if (!own.choose || !datum_get(definition->table, "dtype"))
        fail(fault, NOWHERE, "a scheme needs a function `choose`, and the `dtype` that most params get");
    struct scheme scheme = {defined_name(definition, "a scheme"),
                            optional_text(definition, "description", ""),
                            definition->script->loading,
                            stored_type_parse(fault, NOWHERE, optional_text(definition, "dtype", "")),
                            shares && datum_switch(fault, shares, "shares_answers"),
                            advised && datum_switch(fault, advised, "advised"),
                            ask_scheme,
                            COPY(definition->arena, struct scheme_script, &own, 1)};
    enum dtype taken;
    if (scheme.file && stored_type_find(scheme.name, &taken))
        fail(fault, NOWHERE, "'%s' names a type; choose another name", scheme.name);
    for (int i = 0; scheme.file && i < catalog->schemes.count; i++)
        refuse_shipped(definition, !catalog->schemes.at[i]->file, catalog->schemes.at[i]->name, scheme.name);
    PUSH(definition->arena, catalog->schemes, COPY(definition->arena, struct scheme, &scheme, 1));
}
