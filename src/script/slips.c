/* Warnings of what Lua lets pass, such as a misspelt key, which reads as nil. They are not errors, since a script may
 * probe for a key on purpose. */
#include "script/state.h"

/* Once for each line of a script, however many nodes it meets. */
static void warn_at(lua_State *lua, const lua_Debug *frame, int line, const char *slip)
{
    struct result *result = script_of(lua)->warned;
    const char *place = lua_pushfstring(lua, "%s:%d: ", frame->source + (frame->source[0] == '@'), line);
    bool said = !result;
    for (int i = 0; !said && i < result->warnings.count; i++)
        said = after_prefix(result->warnings.at[i], place);
    if (!said)
        result_warn(result, WARNING_SCRIPT, "%s%s", place, slip);
    lua_pop(lua, 1);
}

void warn_of_function(lua_State *lua, function_ref function, const char *slip)
{
    lua_Debug frame;
    lua_rawgeti(lua, LUA_REGISTRYINDEX, function);
    lua_getinfo(lua, ">S", &frame);
    warn_at(lua, &frame, MAX(frame.linedefined, 1), slip);
}

enum { TABLE_NAME = 1, MAY_BE_NIL, VERDICTS };

/* Pushes what to say of a key that the table at 1 lacks, or false. Scripts look options up by operator, so an
 * operator's name is no slip. */
static void push_verdict(lua_State *lua, const char *key)
{
    const char *may_be_nil = lua_tostring(lua, lua_upvalueindex(MAY_BE_NIL));
    struct nearest nearest = {.wanted = key};
    for (lua_pushnil(lua); lua_next(lua, 1); lua_pop(lua, 1))
        if (lua_type(lua, -2) == LUA_TSTRING)
            nearest_offer(&nearest, lua_tostring(lua, -2));
    bool close = nearest_is_close(&nearest);
    if (may_be_nil ? !among_words(may_be_nil, key) : close && !op_find(&script_of(lua)->catalog.ops, key))
        lua_pushfstring(lua, "%s has no '%s'%s", lua_tostring(lua, lua_upvalueindex(TABLE_NAME)), key,
                        close ? nearest_advice(&nearest) : "; graphcost-lua(5) lists its keys");
    else
        lua_pushboolean(lua, false);
}

/* Verdicts are kept, so that a probe in every call stays cheap. */
static void warn_of_key(lua_State *lua, const char *key)
{
    lua_Debug frame;
    if (lua_getfield(lua, lua_upvalueindex(VERDICTS), key) == LUA_TNIL) {
        push_verdict(lua, key);
        lua_pushvalue(lua, -1);
        lua_setfield(lua, lua_upvalueindex(VERDICTS), key);
    }
    if (lua_toboolean(lua, -1) && lua_getstack(lua, 1, &frame) && lua_getinfo(lua, "Sl", &frame) &&
        frame.currentline > 0)
        warn_at(lua, &frame, frame.currentline, lua_tostring(lua, -1));
}

/* Both __index and __newindex, which then act as they do on a plain table. */
static int meet_absent_key(lua_State *lua)
{
    int arguments = lua_gettop(lua);
    luaL_checktype(lua, 1, LUA_TTABLE);
    if (lua_type(lua, 2) == LUA_TSTRING)
        warn_of_key(lua, lua_tostring(lua, 2));
    lua_settop(lua, arguments);
    if (arguments == 3)
        lua_rawset(lua, 1);
    return 0;
}

void forget_slips(lua_State *lua)
{
    lua_newtable(lua);
    lua_rawsetp(lua, LUA_REGISTRYINDEX, &script_of(lua)->warned);
}

void watch_keys(lua_State *lua, const char *name, const char *may_be_nil)
{
    if (!script_of(lua)->has_user_code)
        return;
    lua_rawgetp(lua, LUA_REGISTRYINDEX, &script_of(lua)->warned);
    if (!luaL_getsubtable(lua, -1, name)) {
        lua_pushstring(lua, name);
        lua_pushstring(lua, may_be_nil);
        lua_newtable(lua);
        lua_pushcclosure(lua, meet_absent_key, VERDICTS);
        lua_pushvalue(lua, -1);
        lua_setfield(lua, -3, "__index");
        lua_setfield(lua, -2, "__newindex");
    }
    lua_setmetatable(lua, -3);
    lua_pop(lua, 1);
}
