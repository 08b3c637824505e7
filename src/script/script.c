/* Loading scripts, and running a model's. */
#include "script/state.h"

#include "base/file.h"

#include <assert.h>

static bool defines_presets(const struct shipped *file)
{
    return after_prefix(file->path, "lua/presets/");
}

static void run_one(lua_State *lua, const struct shipped *file)
{
    /* The sandbox's own frames are left out of error places. */
    const char *chunk = lua_pushfstring(lua, "%c%s", has_suffix(file->path, "sandbox.lua") ? '=' : '@', file->path);
    if (luaL_loadbufferx(lua, file->text, strlen(file->text), chunk, "t") != LUA_OK)
        lua_error(lua);
    lua_call(lua, 0, 0);
    lua_pop(lua, 1);
}

static int run_shipped(lua_State *lua)
{
    for (const struct shipped *each = shipped_scripts; each->path; each++)
        if (!shipped_is_module(each) && !defines_presets(each))
            run_one(lua, each);
    return 0;
}

static int run_presets(lua_State *lua)
{
    run_one(lua, lua_touserdata(lua, 1));
    return 0;
}

struct start {
    struct script *script;
    struct fault *fault;
};

static void load_shipped(void *context)
{
    struct start *start = context;
    script_call(start->script, start->fault, run_shipped, NULL);
}

static void load_presets(void *context)
{
    struct start *start = context;
    script_call(start->script, start->fault, run_presets, (void *)start->script->next_presets++);
}

/* No user's code has run yet, so only a lack of memory can make a shipped file fail. */
static bool define_more(void *owner)
{
    struct script *script = owner;
    struct fault fault = {0};
    while (script->next_presets->path && !defines_presets(script->next_presets))
        script->next_presets++;
    if (!script->next_presets->path)
        return false;
    assert(!script->has_user_code);
    script_begin(script);
    if (!attempt(&fault, load_presets, &(struct start){script, &fault}))
        out_of_memory();
    return true;
}

struct script *script_new(struct fault *fault)
{
    struct script *script = arena_owner_new(sizeof *script);
    script->output = stderr;
    script->next_presets = shipped_scripts;
    script->catalog.define_more = define_more;
    script->catalog.owner = script;
    op_registry_init(&script->catalog.ops, &script->arena);
    sandbox_open(script);
    script_begin(script);
    if (!attempt(fault, load_shipped, &(struct start){script, fault})) {
        script_free(script);
        fail_again(fault);
    }
    return script;
}

void script_free(struct script *script)
{
    if (!script)
        return;
    lua_close(script->lua);
    arena_free(&script->scratch);
    arena_owner_free(script);
}

static int run_file(lua_State *lua)
{
    script_compile(lua, script_of(lua)->loading, script_of(lua)->loading);
    lua_call(lua, 0, 0);
    return 0;
}

static void load_named(void *context)
{
    struct start *start = context;
    script_call(start->script, start->fault, run_file, NULL);
}

void script_load(struct script *script, struct fault *fault, const char *path)
{
    for (int i = 0; i < script->files.count; i++)
        if (same_file(script->files.at[i], path))
            return;
    /* The shipped presets come first, so that the script's own cannot take their names. */
    catalog_presets(&script->catalog);
    const char *outer = script->loading, *kept = arena_strdup(&script->arena, path);
    script->loading = kept;
    script_begin(script);
    bool done = attempt(fault, load_named, &(struct start){script, fault});
    script->loading = outer;
    if (!done)
        fail_again(fault);
    PUSH(&script->arena, script->files, kept);
}

const struct catalog *script_catalog(const struct script *script)
{
    return &script->catalog;
}

void script_print_to(struct script *script, FILE *stream)
{
    script->output = stream;
}

void script_record_to(struct script *script, struct script_record *record)
{
    script->record = record;
    script->output = NULL;
}

struct building {
    struct script *script;
    struct fault *fault;
    const struct model *model;
    struct arena *arena;
    const struct datum *config, *graph;
};

static int build(lua_State *lua)
{
    struct building *building = lua_touserdata(lua, 1);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, building->model->build);
    push_datum(lua, building->config, 0);
    /* Every type's build function follows, so that one model can hand over to another. */
    lua_newtable(lua);
    EACH (const struct model, model, building->script->models) {
        lua_rawgeti(lua, LUA_REGISTRYINDEX, model->build);
        lua_setfield(lua, -2, model->type);
    }
    lua_call(lua, 2, 1);
    if (!lua_istable(lua, -1))
        blame(lua, building->model->build,
              "a model's build function must return a table with the structure of a graph file, but gave %s",
              describe_value(lua, -1));
    building->graph = datum_from_lua(lua, -1, building->arena, IN_FILE(building->config->place.file));
    return 0;
}

static void build_model(void *context)
{
    struct building *building = context;
    script_call(building->script, building->fault, build, building);
}

/* Counts the entries, at any depth, whose key is `name`, and keeps the place of the last one's value. */
static int find_key(const struct datum *map, const char *name, struct place *place)
{
    int found = 0;
    for (int i = 0; map->kind == DATUM_MAP && i < map->count; i++) {
        const char *key = datum_key(map, i)->text;
        if (key && equal(key, name)) {
            *place = datum_value(map, i)->place;
            found++;
        }
        found += find_key(datum_value(map, i), name, place);
    }
    return found;
}

/* A message about a key starts with its name. */
static struct place place_of_complaint(struct arena *arena, const struct datum *config, const char *message)
{
    struct place place = config->place;
    return find_key(config, arena_string(arena, message, strcspn(message, " ")), &place) == 1 ? place : config->place;
}

const struct datum *script_build_model(struct script *script, struct fault *fault, struct arena *arena,
                                       const struct datum *config)
{
    const struct datum *given = datum_get(config, "model_type");
    const char *type = given ? datum_text(fault, given, "model_type") : "";
    struct building building = {script, fault, .arena = arena, .config = config};
    EACH (const struct model, model, script->models)
        if (loosely_equal(model->type, type) || (!building.model && equal(model->type, "*")))
            building.model = model;
    if (!building.model)
        fail(fault, config->place, "unknown model_type '%s'; `graphcost list models` names the known ones", type);
    script_begin(script);
    if (attempt(fault, build_model, &building))
        return building.graph;
    /* What a shipped model objects to is in the config, not in its own code. */
    const char *message = fault->message + (building.model->shipped ? fault->reason : 0);
    fail(fault, place_of_complaint(arena, config, message), "%s", message);
}

const char *script_model_type(const struct script *script, int index, const char **description)
{
    if (index >= script->models.count)
        return NULL;
    *description = script->models.at[index].description;
    return script->models.at[index].type;
}
