/* `graphcost run`: a script that opens graphs and costs them. */
#include "cli/cli.h"

#include "output/json.h"
#include "script/state.h"

#define LOADED "graphcost.graph"

struct runner {
    struct invocation *invocation;
    struct script *script;
    struct project *project; /* of the call in progress */
    struct costing *costing;
    json_t *part;
    const char *path;
    const struct datum *given;
    struct arena scratch;
    struct fault fault;
};

static struct runner *runner_of(lua_State *lua)
{
    struct runner *runner = lua_touserdata(lua, lua_upvalueindex(1));
    if (runner->script->result || runner->script->deriving)
        raise_error(lua, "a graph cannot be loaded or costed from inside a cost, fuse or shape function");
    return runner;
}

/* The engine's time is not the script's, and the evaluation's own limits start afresh. */
static void call_engine(lua_State *lua, struct runner *runner, void (*body)(void *))
{
    struct script *script = runner->script;
    double used = script->started < 0 ? 0 : cpu_seconds() - script->started;
    bool done = attempt(&runner->fault, body, runner);
    arena_free(&runner->scratch);
    script_begin(script);
    script->started = cpu_seconds() - used;
    script->error_line = 0;
    if (!done)
        raise_error(lua, "%s", runner->fault.message);
}

static void push_json(lua_State *lua, json_t *value)
{
    const char *key;
    json_t *member;
    size_t i;
    luaL_checkstack(lua, 3, NULL);
    switch (json_typeof(value)) {
    case JSON_OBJECT:
        lua_createtable(lua, 0, (int)json_object_size(value));
        json_object_foreach (value, key, member) {
            push_json(lua, member);
            lua_setfield(lua, -2, key);
        }
        break;
    case JSON_ARRAY:
        lua_createtable(lua, (int)json_array_size(value), 0);
        json_array_foreach (value, i, member) {
            push_json(lua, json_is_null(member) ? json_false() : member);
            lua_rawseti(lua, -2, (lua_Integer)i + 1);
        }
        break;
    case JSON_STRING: lua_pushstring(lua, json_string_value(value)); break;
    case JSON_INTEGER: lua_pushinteger(lua, json_integer_value(value)); break;
    case JSON_REAL: lua_pushnumber(lua, json_real_value(value)); break;
    case JSON_NULL: lua_pushnil(lua); break;
    default: lua_pushboolean(lua, json_is_true(value));
    }
}

/* The runner holds the value, in case Lua runs out of memory while copying it. */
static void push_part(lua_State *lua, struct runner *runner, json_t *part)
{
    json_decref(runner->part);
    push_json(lua, runner->part = part);
}

static void evaluate_given(void *context)
{
    struct runner *runner = context;
    setting_array given = {0};
    read_settings(&runner->scratch, &runner->fault, runner->given, &given);
    setting_array settings = settings_overlaid(&runner->scratch, &runner->project->settings, &given);
    costing_release(runner->costing);
    runner->costing = NULL;
    runner->costing = costing_new(&runner->fault, runner->project, &settings);
}

static int cost(lua_State *lua)
{
    struct runner *runner = runner_of(lua);
    struct project **loaded = luaL_testudata(lua, 1, LOADED);
    if (!loaded)
        raise_error(lua, "cost is a method of a loaded graph; write graph:cost{...}, with a colon");
    if (!lua_isnoneornil(lua, 2) && !lua_istable(lua, 2))
        raise_error(lua, "cost takes a table of settings, but was given %s", describe_value(lua, 2));
    runner->project = *loaded;
    runner->given = lua_isnoneornil(lua, 2) ? NULL : datum_from_lua(lua, 2, &runner->scratch, NOWHERE);
    call_engine(lua, runner, evaluate_given);
    const struct result *result = runner->costing->result;
    double start = cpu_seconds();
    runner->script->nodes = MAX(runner->script->nodes, 4 * (size_t)result->plan->nodes.count);
    push_part(lua, runner, json_report_head(result));
    lua_createtable(lua, result->plan->nodes.count, 0);
    for (int i = 0; i < result->plan->nodes.count; i++) {
        push_part(lua, runner, json_node(result, result->order[i]));
        lua_rawseti(lua, -2, i + 1);
    }
    lua_setfield(lua, -2, "nodes");
    runner->script->started += cpu_seconds() - start;
    return 1;
}

static void open_given(void *context)
{
    struct runner *runner = context;
    struct invocation *invocation = runner->invocation;
    struct request request = {runner->path, runner->given, .settings = invocation->request.settings,
                              .shared = runner->script};
    runner->project = project_open(&runner->fault, &request);
    /* No output may replace a file that was read. */
    if (!runner->given) {
        runner->project->references++;
        PUSH(&invocation->arena, invocation->projects, runner->project);
    }
}

static int push_opened(lua_State *lua, struct runner *runner)
{
    struct project **loaded = lua_newuserdatauv(lua, sizeof(struct project *), 0);
    *loaded = NULL;
    luaL_setmetatable(lua, LOADED);
    call_engine(lua, runner, open_given);
    *loaded = runner->project;
    return 1;
}

/* A search over architectures makes graphs without end. */
static int collect(lua_State *lua)
{
    project_release(*(struct project **)lua_touserdata(lua, 1));
    return 0;
}

static int load(lua_State *lua)
{
    struct runner *runner = runner_of(lua);
    if (lua_type(lua, 1) != LUA_TSTRING)
        raise_error(lua, "graphcost.load takes a path, but was given %s%s", describe_value(lua, 1),
                    lua_istable(lua, 1) ? "; graphcost.graph takes a table" : "");
    runner->path = lua_tostring(lua, 1);
    runner->given = NULL;
    return push_opened(lua, runner);
}

static int graph(lua_State *lua)
{
    struct runner *runner = runner_of(lua);
    if (!lua_istable(lua, 1))
        raise_error(lua, "graphcost.graph takes a table with `inputs` and `nodes`, but was given %s",
                    describe_value(lua, 1));
    runner->path = runner->invocation->operands.at[0];
    runner->given = datum_from_lua(lua, 1, &runner->scratch, NOWHERE);
    return push_opened(lua, runner);
}

static int presets(lua_State *lua)
{
    preset_array all = catalog_presets(&runner_of(lua)->script->catalog);
    lua_createtable(lua, all.count, 0);
    for (int i = 0; i < all.count; i++) {
        lua_pushstring(lua, all.at[i]->name);
        lua_rawseti(lua, -2, i + 1);
    }
    return 1;
}

static int run_main(lua_State *lua)
{
    struct runner *runner = lua_touserdata(lua, 1);
    const string_array *words = &runner->invocation->operands;
    lua_getglobal(lua, "graphcost");
    lua_pushvalue(lua, 1);
    luaL_setfuncs(lua, (const luaL_Reg[]){{"load", load}, {"graph", graph}, {"presets", presets}, {NULL, NULL}}, 1);
    luaL_newmetatable(lua, LOADED);
    lua_pushcfunction(lua, collect);
    lua_setfield(lua, -2, "__gc");
    lua_pushboolean(lua, false);
    lua_setfield(lua, -2, "__metatable");
    lua_newtable(lua);
    lua_pushvalue(lua, 1);
    luaL_setfuncs(lua, (const luaL_Reg[]){{"cost", cost}, {NULL, NULL}}, 1);
    lua_setfield(lua, -2, "__index");
    lua_createtable(lua, words->count, 1);
    for (int i = 0; i < words->count; i++) {
        lua_pushstring(lua, words->at[i]);
        lua_rawseti(lua, -2, i);
    }
    lua_setglobal(lua, "arg");
    script_compile(lua, words->at[0], words->at[0]);
    luaL_checkstack(lua, words->count, "too many arguments");
    for (int i = 1; i < words->count; i++)
        lua_pushstring(lua, words->at[i]);
    lua_call(lua, words->count - 1, 1);
    int whole;
    lua_Integer status = lua_tointegerx(lua, -1, &whole);
    if (whole && lua_type(lua, -1) == LUA_TNUMBER)
        runner->invocation->status = status >= 0 && status <= 255 ? (int)status : 255;
    return 0;
}

static void call_main(void *context)
{
    struct runner *runner = context;
    script_call(runner->script, &runner->invocation->fault, run_main, runner);
}

static void run_into(FILE *out, void *context)
{
    struct runner *runner = context;
    script_print_to(runner->script, out);
    script_begin(runner->script);
    bool done = attempt(&runner->invocation->fault, call_main, runner);
    costing_release(runner->costing);
    json_decref(runner->part);
    arena_free(&runner->scratch);
    if (!done)
        fail_again(&runner->invocation->fault);
}

static void copy_printed(FILE *out, void *context)
{
    FILE *printed = context;
    rewind(printed);
    for (int byte; (byte = getc(printed)) != EOF;)
        putc(byte, out);
}

void run_script(struct invocation *invocation)
{
    struct runner runner = {invocation, .script = open_project(invocation, NULL)->script};
    /* Defining them may fail, which must not happen under a call from Lua. */
    catalog_presets(script_catalog(runner.script));
    runner.script->loading = invocation->operands.at[0];
    if (!invocation->output) {
        write_output(invocation, run_into, &runner);
        return;
    }
    /* Only when it has ended is it known which files the script reads, and so which must not be replaced. */
    FILE *printed = tmpfile();
    if (!printed)
        fail(&invocation->fault, IN_FILE(invocation->output), "there is no room for a temporary file");
    run_into(printed, &runner);
    if (fflush(printed) != 0)
        fail(&invocation->fault, IN_FILE(invocation->output), "there is no room for a temporary file");
    write_output(invocation, copy_printed, printed);
    fclose(printed);
}
