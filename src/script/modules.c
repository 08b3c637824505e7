/* `require`, for the shipped modules. They are compiled when first asked for, so a start that opens no config does
 * not pay for the model families. */
#include "script/state.h"

#include <fnmatch.h>
#include <regex.h>
#include <stdlib.h>

enum { LONGEST_PATTERN = 4000, LONGEST_NAME = 300, MOST_NAMES = 100000, MOST_COPIES = 100 };

bool shipped_is_module(const struct shipped *file)
{
    const char *rest = after_prefix(file->path, "lua/models/");
    return rest && strchr(rest, '/');
}

/* regcomp copies what a count repeats, and a back-reference can take exponential time. */
static bool is_cheap(const char *pattern)
{
    double copies = 1;
    for (const char *at = pattern; *at; at++) {
        if (*at == '\\' && at[1] && strchr("123456789", *++at))
            return false;
        if (*at == '{') {
            const char *last = at + strcspn(at, "}");
            while (last > at && strchr("0123456789}", *last))
                last--;
            copies *= 1 + MAX(strtod(at + 1, NULL), strtod(last + 1, NULL));
        }
        copies *= *at == '+' && at > pattern && strchr("+*?})", at[-1]) ? 2 : 1;
    }
    return copies <= MOST_COPIES;
}

/* match(pattern, names, is_regex) says of each name whether the glob, or the POSIX extended expression, matches it.
 * It returns nil for a pattern that is malformed or too large. */
static int match(lua_State *lua)
{
    size_t length;
    const char *pattern = luaL_checklstring(lua, 1, &length);
    luaL_checktype(lua, 2, LUA_TTABLE);
    bool is_regex = lua_toboolean(lua, 3);
    lua_Unsigned count = lua_rawlen(lua, 2);
    regex_t regex;
    luaL_argcheck(lua, count <= MOST_NAMES, 2, "too many names");
    lua_createtable(lua, (int)count, 0);
    if (length > LONGEST_PATTERN ||
        (is_regex && (!is_cheap(pattern) || regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0)))
        return 0;
    /* Nothing here allocates in Lua, so no error can jump past regfree. */
    for (lua_Integer i = 1; i <= (lua_Integer)count; i++) {
        const char *name = lua_rawgeti(lua, 2, i) == LUA_TSTRING ? lua_tolstring(lua, -1, &length) : NULL;
        bool matches = name && length <= LONGEST_NAME &&
                       (is_regex ? regexec(&regex, name, 0, NULL, 0) : fnmatch(pattern, name, 0)) == 0;
        lua_pop(lua, 1);
        lua_pushboolean(lua, matches);
        lua_rawseti(lua, -2, i);
    }
    if (is_regex)
        regfree(&regex);
    return 1;
}

/* The upvalue holds the modules that are loaded. */
static int require(lua_State *lua)
{
    const char *name = luaL_checkstring(lua, 1);
    if (lua_getfield(lua, lua_upvalueindex(1), name) != LUA_TNIL)
        return 1;
    const char *chunk = lua_pushfstring(lua, "@lua/%s.lua", luaL_gsub(lua, name, ".", "/"));
    const struct shipped *file = shipped_scripts;
    while (file->path && !(shipped_is_module(file) && equal(file->path, chunk + 1)))
        file++;
    if (!file->path)
        raise_error(
            lua, "there is no module '%s'; require loads only the shipped parts of models, and --lua your files", name);
    if (luaL_loadbufferx(lua, file->text, strlen(file->text), chunk, "t") != LUA_OK)
        lua_error(lua);
    lua_call(lua, 0, 1);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, lua_upvalueindex(1), name);
    return 1;
}

void modules_open(lua_State *lua)
{
    lua_newtable(lua);
    lua_pushcfunction(lua, match);
    lua_setfield(lua, -2, "models.match");
    lua_pushcclosure(lua, require, 1);
    lua_setglobal(lua, "require");
}
