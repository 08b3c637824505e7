/* What the parts of the Lua binding share. Code that Lua calls raises Lua errors; code that calls Lua goes
 * through script_call, which turns them into faults. */
#ifndef SCRIPT_STATE_H
#define SCRIPT_STATE_H

#include "fuse/grouping.h"
#include "script/script.h"

#include <lauxlib.h>
#include <lua.h>

struct shipped {
    const char *path, *text;
};

extern const struct shipped shipped_scripts[];

/* A Lua function, by its reference in the registry; 0 for none. */
typedef int function_ref;

/* The functions behind a preset, a heuristic or an operator. */
struct hooks {
    struct script *script;
    const char *file; /* the script that defined them; NULL if shipped */
    function_ref cost, groups, fuse, shape, counts, gradient_counts;
    /* A preset's own; its base's run before them. */
    function_ref derive, totals;
    const struct datum *table;
};

/* The type "*" serves the configs that no other model does. */
struct model {
    const char *type, *description;
    function_ref build;
    bool shipped;
};

/* A user's file that was compiled. */
struct script_file {
    const char *path;
    const char *script; /* the one that was loading: the file itself, or what required it */
};

/* Where a script compares a node's field with a name that it did not have then. */
struct comparison {
    struct script_file file;
    int line;
    const char *field, *name;
    const char *warning; /* NULL until it is first given */
};

struct script {
    struct arena arena, scratch; /* the scratch is emptied after each use */
    lua_State *lua;
    struct catalog catalog;
    const struct shipped *next_presets; /* the first shipped file that define_more has not looked at */
    ARRAY(struct model) models;
    string_array files;
    bool has_user_code;  /* unlike `files`, true while the first is still running */
    const char *loading; /* the user's file that is running; NULL for a shipped one */
    bool deriving;       /* a preset's `derive` or a stack's function is running */
    ARRAY(struct script_file) compiled;
    ARRAY(struct comparison) comparisons;
    FILE *output;
    struct script_record *record; /* may be NULL */

    size_t memory, nodes;
    double started; /* CPU seconds; negative until the first check */
    const char *overrun;
    char error_file[1024];
    int error_line;

    /* What handles refer to, during a hook. */
    const struct result *result;
    struct result *warned; /* the same, where the hook may add warnings */
    struct grouping *grouping;
    bool read_only_kinds; /* as a verdict's of_kinds, since this was last set */
    unsigned generation, tables_generation, hook_calls;
    int device_table, options_table;
    uint64_t kernels_hash; /* of the table of kernels that the registry has under this address */
};

static inline struct script *script_of(lua_State *lua)
{
    return *(struct script **)lua_getextraspace(lua);
}

/* sandbox.c */
void sandbox_open(struct script *script);
double cpu_seconds(void);

/* Runs `body`, whose one argument is `context`, under the limits. */
void script_call(struct script *script, struct fault *fault, lua_CFunction body, void *context);

/* Runs `body` from inside Lua, and raises its failure as a Lua error. */
void script_attempt(lua_State *lua, struct fault *fault, void (*body)(void *), void *context);

/* Raises an error that is placed at the function's definition, for one that returned something wrong. */
_Noreturn void blame(lua_State *lua, function_ref function, const char *format, ...) PRINTF_LIKE(3, 4);
_Noreturn void raise_error(lua_State *lua, const char *format, ...) PRINTF_LIKE(2, 3);

/* Pushes a file's code as a function. `script` is the path itself, or the script that requires the file. */
void script_compile(lua_State *lua, const char *path, const char *script);

/* modules.c */
void modules_open(lua_State *lua);

/* A module runs when `require` asks for it; every other shipped file, at the start. */
bool shipped_is_module(const struct shipped *file);

/* tables.c */

/* "nil", "a table", "the number 2.5" or "the string 'x'", for a message. It may be left on the stack. */
const char *describe_value(lua_State *lua, int index);

/* A table's keys. Lua's own length is unreliable where a list has a nil in it. */
struct census {
    int names, items;
    lua_Integer gap; /* the first position that is nil though other items follow; 0 if there is none */
};

struct census take_census(lua_State *lua, int index);
const struct datum *datum_from_lua(lua_State *lua, int index, struct arena *arena, struct place place);
void push_datum(lua_State *lua, const struct datum *datum, int depth);
void set_number(lua_State *lua, const char *key, double value);
void set_string(lua_State *lua, const char *key, const char *value);
void push_device(lua_State *lua, const struct device *device);
void push_options(lua_State *lua, const option_array *options);

/* job_table.c */
void push_job(lua_State *lua, const struct stack_job *job);

/* slips.c */

/* Has the table on top of the stack warn of keys that it lacks: of all but the words of `may_be_nil`, or if that is
 * NULL, of those that are close to one of its own. */
void watch_keys(lua_State *lua, const char *name, const char *may_be_nil);
void warn_of_function(lua_State *lua, function_ref function, const char *slip);

/* Starts an evaluation, in which the tables may have other keys. */
void forget_slips(lua_State *lua);

/* comparisons.c */
void find_comparisons(struct script *script, struct script_file file, const char *source, size_t size);

/* Of those in a script and in the files that it requires. */
void warn_of_comparisons(struct script *script, const char *file, struct result *result);

/* handles.c */
enum handle { HANDLE_NODE = 1, HANDLE_TENSOR, HANDLE_EDGE, HANDLE_COUNT };
void handles_open(lua_State *lua);
void push_handle(lua_State *lua, enum handle kind, int id);

/* -1 if the value is no handle of that kind. */
int handle_id(lua_State *lua, int index, enum handle kind);

/* define.c */
void definitions_open(lua_State *lua);

/* totals.c */
void hook_totals(struct fault *fault, struct result *result);

/* hooks.c */
void hook_cost(void *hooks, struct fault *fault, struct result *result, int node, struct stated_figures *figures);
void hook_groups(void *hooks, struct fault *fault, struct grouping *grouping);
struct verdict hook_fuse(void *hooks, struct fault *fault, struct grouping *grouping, const struct edge *edge);
void hook_rule(struct call *call);

struct backward;
void hook_gradient(struct backward *backward);

#endif
