/* The engine's calls into scripts, and the checks on what they return. */
#include "script/state.h"

#include "base/stop.h"
#include "ops/gradient.h"

#include <math.h>

struct request {
    const struct hooks *hooks;
    int id;
    struct result *warned;
    struct stated_figures *figures;
    struct verdict verdict;
    struct call *call;
    const struct backward *backward;
};

static void call_hook(struct request *request, struct fault *fault, const struct result *result,
                      struct grouping *grouping, lua_CFunction body)
{
    enum { CALLS_PER_STOP = 512 };
    struct script *script = request->hooks->script;
    if (++script->hook_calls % CALLS_PER_STOP == 0)
        stop_point(fault);
    /* Watching the limits slows every instruction, and shipped hooks are known to end. */
    if (!script->has_user_code)
        lua_sethook(script->lua, NULL, 0, 0);
    script->result = result;
    script->warned = grouping ? grouping->result : request->warned;
    script->grouping = grouping;
    script->nodes = (size_t)result->plan->nodes.count;
    script_call(script, fault, body, request);
    if (script->warned)
        warn_of_comparisons(script, request->hooks->file, script->warned);
    script->result = script->warned = NULL;
    script->grouping = NULL;
}

static void keep_table(lua_State *lua, int *reference)
{
    luaL_unref(lua, LUA_REGISTRYINDEX, *reference ? *reference : LUA_NOREF);
    *reference = luaL_ref(lua, LUA_REGISTRYINDEX);
}

/* Pushes the function. The tables of the device and the options are made once for each evaluation. */
static struct request *begin(lua_State *lua, size_t function_offset)
{
    struct script *script = script_of(lua);
    struct request *request = lua_touserdata(lua, 1);
    if (script->tables_generation != script->generation) {
        forget_slips(lua);
        push_device(lua, &script->result->config.device);
        keep_table(lua, &script->device_table);
        push_options(lua, &script->result->config.heuristic.options);
        watch_keys(lua, "options", NULL);
        keep_table(lua, &script->options_table);
        script->tables_generation = script->generation;
    }
    lua_rawgeti(lua, LUA_REGISTRYINDEX, *(const function_ref *)((const char *)request->hooks + function_offset));
    return request;
}

static void push_options_and_device(lua_State *lua)
{
    lua_rawgeti(lua, LUA_REGISTRYINDEX, script_of(lua)->options_table);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, script_of(lua)->device_table);
}

static double amount(lua_State *lua, function_ref function, const char *name)
{
    double value = lua_type(lua, -1) == LUA_TNUMBER ? lua_tonumber(lua, -1) : NAN;
    if (!(value >= 0 && value < HUGE_VAL))
        blame(lua, function, "%s must be a finite number, 0 or more, but this function gave %s", name,
              describe_value(lua, -1));
    return value;
}

static int key_among(lua_State *lua, function_ref function, const char *const *names, int count)
{
    struct nearest nearest = {.wanted =
                                  lua_type(lua, -2) == LUA_TSTRING ? lua_tostring(lua, -2) : "a key that is no name"};
    for (int i = 0; i < count; i++)
        if (equal(names[i], nearest.wanted))
            return i;
    for (int i = 0; i < count; i++)
        nearest_offer(&nearest, names[i]);
    blame(lua, function, "this function cannot return '%s'%s", nearest.wanted, nearest_advice(&nearest));
}

/* The figures that follow from the others, so that a script reads them and cannot state them. */
static const struct derived {
    const char *name;
    size_t offset;
} derived_figures[] = {
    {"weighted_cost", offsetof(struct figures, weighted_cost)},
    {"useful_flops", offsetof(struct figures, useful_flops)},
    {"cached_bytes", offsetof(struct figures, cached_bytes)},
    {"dram_bytes", offsetof(struct figures, dram_bytes)},
    {"array_ms", offsetof(struct figures, array_ms)},
    {"resident_bytes", offsetof(struct figures, resident_bytes)},
    {"compute_ms", offsetof(struct figures, compute_ms)},
    {"memory_ms", offsetof(struct figures, memory_ms)},
    {"duration_ms", offsetof(struct figures, duration_ms)},
};

static double derived_value(const struct figures *run, const struct derived *figure)
{
    return *(const double *)((const char *)run + figure->offset);
}

static void push_cost(lua_State *lua, const struct node_cost *cost, const struct figures *run)
{
    const struct device *device = &script_of(lua)->result->config.device;
    lua_createtable(lua, 0, 16);
    for (int i = 0; i < STATED_COUNT; i++)
        set_number(lua, stated_names[i], *stated_figure(run, (enum stated)i));
    for (size_t i = 0; i < LENGTH(derived_figures); i++)
        set_number(lua, derived_figures[i].name, derived_value(run, &derived_figures[i]));
    set_string(lua, "bound", bound_names[cost->bound]);
    set_string(lua, "kernel", cost->kernel < 0 ? NULL : device->kernels.at[cost->kernel].name);
    lua_createtable(lua, 0, CLASS_COUNT);
    for (int i = 0; i < CLASS_COUNT; i++)
        set_number(lua, class_names[i], node_count_of(cost, (enum class)i));
    watch_keys(lua, "cost.counts", "");
    lua_setfield(lua, -2, "counts");
    watch_keys(lua, "cost", "kernel");
}

/* The cost table is at 2. */
static void warn_if_set(lua_State *lua, function_ref function, const char *name, double before, const char *slip)
{
    lua_getfield(lua, 2, name);
    double now = lua_tonumber(lua, -1);
    if (now != before && !isnan(now))
        warn_of_function(lua, function, lua_pushfstring(lua, "this function sets cost.%s, %s", name, slip));
    lua_settop(lua, 3);
}

static int run_cost(lua_State *lua)
{
    struct request *request = begin(lua, offsetof(struct hooks, cost));
    const struct node_cost *cost = &script_of(lua)->result->nodes[request->id];
    /* The result has useful FLOPs only once this hook has had its say on the FLOPs. */
    struct figures run = *cost->run;
    run.resident_bytes = cost->resident_bytes;
    run.useful_flops = run.flops * useful_share(script_of(lua)->result, request->id);
    struct stated_figures *figures = request->figures;
    function_ref function = request->hooks->cost;
    push_handle(lua, HANDLE_NODE, request->id);
    push_cost(lua, cost, &run);
    lua_pushvalue(lua, -1);
    lua_insert(lua, 2);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, script_of(lua)->device_table);
    lua_call(lua, 3, 1);
    /* A function may edit the table that it was given, and return that. */
    bool edited = lua_rawequal(lua, 2, 3), answered = lua_toboolean(lua, 3);
    for (size_t i = 0; (edited || !answered) && i < LENGTH(derived_figures); i++)
        warn_if_set(lua, function, derived_figures[i].name, derived_value(&run, &derived_figures[i]),
                    "which has no effect; set macs, flops, traffic_bytes or latency_ms");
    for (int i = 0; !answered && i < STATED_COUNT; i++)
        warn_if_set(lua, function, stated_names[i], *stated_figure(&run, (enum stated)i), "but does not return cost");
    if (!answered)
        return 0;
    if (!lua_istable(lua, 3))
        blame(lua, function, "a cost function returns a table such as { latency_ms = 2 }, or nothing, but gave %s",
              describe_value(lua, 3));
    for (int i = 0; edited && i < STATED_COUNT; i++, lua_pop(lua, 1)) {
        lua_getfield(lua, 3, stated_names[i]);
        figures->values[i] = amount(lua, function, stated_names[i]);
        figures->mask |= (unsigned)(figures->values[i] != *stated_figure(&run, (enum stated)i)) << i;
    }
    for (lua_pushnil(lua); !edited && lua_next(lua, 3); lua_pop(lua, 1)) {
        int figure = key_among(lua, function, stated_names, STATED_COUNT);
        figures->values[figure] = amount(lua, function, stated_names[figure]);
        figures->mask |= 1U << figure;
    }
    return 0;
}

void hook_cost(void *hooks, struct fault *fault, struct result *result, int node, struct stated_figures *figures)
{
    call_hook(&(struct request){hooks, node, result, .figures = figures}, fault, result, NULL, run_cost);
}

static int run_fuse(lua_State *lua)
{
    struct request *request = begin(lua, offsetof(struct hooks, fuse));
    struct script *script = script_of(lua);
    const struct edge *edge = &script->result->edges.at[request->id];
    struct verdict *verdict = &request->verdict;
    push_handle(lua, HANDLE_NODE, edge->producer);
    push_handle(lua, HANDLE_NODE, edge->consumer);
    push_handle(lua, HANDLE_EDGE, request->id);
    push_options_and_device(lua);
    script->read_only_kinds = true;
    lua_call(lua, 5, 2);
    verdict->of_kinds = script->read_only_kinds;
    if ((verdict->by_gain = lua_type(lua, -2) == LUA_TSTRING && equal(lua_tostring(lua, -2), "gain")))
        return 0;
    verdict->fuse = lua_toboolean(lua, -2);
    verdict->priority = lua_type(lua, -2) == LUA_TNUMBER ? lua_tonumber(lua, -2) : 0;
    if (isnan(verdict->priority) || (verdict->fuse && !lua_isboolean(lua, -2) && lua_type(lua, -2) != LUA_TNUMBER))
        blame(lua, request->hooks->fuse, "fuse returns true, a priority, \"gain\", or false and a reason, but gave %s",
              describe_value(lua, -2));
    if (!verdict->fuse && lua_isstring(lua, -1)) {
        struct result *result = script->grouping->result;
        verdict->reason = intern(&result->arena, &result->reasons, lua_tostring(lua, -1));
    }
    return 0;
}

struct verdict hook_fuse(void *hooks, struct fault *fault, struct grouping *grouping, const struct edge *edge)
{
    struct request request = {.hooks = hooks, .id = (int)(edge - grouping->result->edges.at)};
    call_hook(&request, fault, grouping->result, grouping, run_fuse);
    return request.verdict;
}

static void push_graph(lua_State *lua, const struct result *result)
{
    lua_newtable(lua);
    set_string(lua, "name", result_graph(result)->name);
    lua_newtable(lua);
    for (int i = 0, count = 0; i < result->plan->nodes.count; i++) {
        if (result->nodes[i].status != STATUS_RUNS)
            continue;
        push_handle(lua, HANDLE_NODE, i);
        lua_rawseti(lua, -2, ++count);
    }
    lua_setfield(lua, -2, "nodes");
}

/* The length of the list on top of the stack, which `function` gave as `what`. */
static int list_length(lua_State *lua, function_ref function, const char *what)
{
    if (!lua_istable(lua, -1))
        blame(lua, function, "%s must be a list, but is %s", what, describe_value(lua, -1));
    struct census census = take_census(lua, -1);
    if (census.gap)
        blame(lua, function, "item %lld of %s is nil; a list counts from 1, and has no gaps", (long long)census.gap,
              what);
    if (census.names && !census.items)
        blame(lua, function, "%s must be a list, but is a table with only names as its keys", what);
    return census.items;
}

static int run_groups(lua_State *lua)
{
    struct request *request = begin(lua, offsetof(struct hooks, groups));
    struct grouping *grouping = script_of(lua)->grouping;
    function_ref function = request->hooks->groups;
    int_array nodes = {0};
    push_graph(lua, grouping->result);
    push_options_and_device(lua);
    lua_call(lua, 3, 1);
    int count = lua_isnil(lua, -1) ? 0 : list_length(lua, function, "what groups returns");
    for (int i = 1; i <= count; i++, lua_pop(lua, 1)) {
        lua_rawgeti(lua, -1, i);
        nodes.count = 0;
        for (int size = list_length(lua, function, "a group"); nodes.count < size; lua_pop(lua, 1)) {
            lua_rawgeti(lua, -1, nodes.count + 1);
            int node = handle_id(lua, -1, HANDLE_NODE);
            if (node < 0)
                blame(lua, function, "a group holds nodes from graph.nodes, but one has %s", describe_value(lua, -1));
            PUSH(&grouping->arena, nodes, node);
        }
        grouping_propose(grouping, nodes.at, nodes.count);
    }
    return 0;
}

void hook_groups(void *hooks, struct fault *fault, struct grouping *grouping)
{
    call_hook(&(struct request){.hooks = hooks}, fault, grouping->result, grouping, run_groups);
}

/* From the list on top of the stack. */
static struct shape read_shape(lua_State *lua, function_ref function)
{
    struct shape shape = {0};
    int rank = list_length(lua, function, "a shape"), whole;
    if (rank > MAX_RANK)
        blame(lua, function, "a shape may have %d axes at most, but this one has %d", MAX_RANK, rank);
    for (; shape.rank < rank; shape.rank++, lua_pop(lua, 1)) {
        bool is_number = lua_rawgeti(lua, -1, shape.rank + 1) == LUA_TNUMBER;
        shape.dims[shape.rank] = lua_tointegerx(lua, -1, &whole);
        if (!whole)
            blame(lua, function, "item %d of a shape must be a whole number, but is %s%s", shape.rank + 1,
                  describe_value(lua, -1), is_number ? "; divide with //" : "");
    }
    return shape;
}

static void warn_of_other_keys(lua_State *lua, struct call *call, int index)
{
    for (lua_pushnil(lua); lua_next(lua, index); lua_pop(lua, 1))
        if (lua_type(lua, -2) == LUA_TSTRING && !equal(lua_tostring(lua, -2), "shape") &&
            !equal(lua_tostring(lua, -2), "dtype"))
            call->warning = arena_printf(
                call->arena, "has an output with the key '%s', which its script should spell as shape or dtype",
                lua_tostring(lua, -2));
}

static void read_output(lua_State *lua, struct request *request, int index, int output)
{
    function_ref function = request->hooks->shape;
    struct call *call = request->call;
    enum dtype dtype = optional(call, 0) ? call->in[0]->dtype : call->default_dtype;
    int64_t elements;
    if (!lua_istable(lua, index))
        blame(lua, function, "shape returns a list of sizes for each output, but gave %s for output %d",
              describe_value(lua, index), output + 1);
    warn_of_other_keys(lua, call, index);
    bool has_dtype = lua_getfield(lua, index, "dtype") != LUA_TNIL;
    if (has_dtype && (!lua_isstring(lua, -1) || !dtype_find(lua_tostring(lua, -1), &dtype) || !dtype))
        blame(lua, function, "dtype must name a type, such as \"f16\", but is %s", describe_value(lua, -1));
    /* Beside a dtype, a shape that is nil is a mistake and not a scalar. */
    if (lua_getfield(lua, index, "shape") == LUA_TNIL && (!has_dtype || lua_rawlen(lua, index)))
        lua_pushvalue(lua, index);
    struct shape shape = read_shape(lua, function);
    if (!count_elements(shape.dims, shape.rank, &elements))
        blame(lua, function, "the shape %s has a negative size, or more than 63 bits of elements", SHAPE(&shape));
    emit(call, output, dtype, &shape);
}

/* For each of the forward node's inputs, whether its gradient is made. */
static void push_needed(lua_State *lua, const struct backward *backward)
{
    lua_createtable(lua, backward->call->in_count, 0);
    for (int i = 0; i < backward->call->in_count; i++) {
        lua_pushboolean(lua, wants(backward, i));
        lua_rawseti(lua, -2, i + 1);
    }
}

/* Calls the function at this offset in the hooks on a node, and takes what it returns as the call's counts. */
static int take_counts(lua_State *lua, size_t function_offset, int node)
{
    lua_settop(lua, 1);
    struct request *request = begin(lua, function_offset);
    function_ref function = *(const function_ref *)((const char *)request->hooks + function_offset);
    push_handle(lua, HANDLE_NODE, node);
    if (request->backward)
        push_needed(lua, request->backward);
    lua_call(lua, request->backward ? 2 : 1, 1);
    if (!lua_istable(lua, 2))
        blame(lua, function, "counts returns a table such as { mul = 100 }, but gave %s", describe_value(lua, 2));
    for (lua_pushnil(lua); lua_next(lua, 2); lua_pop(lua, 1)) {
        int class = key_among(lua, function, class_names, CLASS_COUNT);
        request->call->work->counts[class] = amount(lua, function, class_names[class]);
    }
    return 0;
}

static int run_rule(lua_State *lua)
{
    struct request *request = begin(lua, offsetof(struct hooks, shape));
    struct call *call = request->call;
    luaL_checkstack(lua, call->out_count + LUA_MINSTACK, "too many outputs");
    push_handle(lua, HANDLE_NODE, call->index);
    lua_call(lua, 1, call->out_count);
    for (int i = 0; i < call->out_count; i++, lua_settop(lua, 1 + call->out_count))
        read_output(lua, request, 2 + i, i);
    return request->hooks->counts ? take_counts(lua, offsetof(struct hooks, counts), call->index) : 0;
}

/* A script has no formula to show, so an explanation takes its counts from the result. */
static void note_counts(struct call *call)
{
    const struct node_cost *cost = &call->result->nodes[call->index];
    for (enum class class = MAC; class < CLASS_COUNT; class ++)
        COUNT(call, class, "the script's count", cost->work->counts[class]);
}

void hook_rule(struct call *call)
{
    if (call->notes)
        note_counts(call);
    else
        call_hook(&(struct request){call->op->script, .call = call}, call->fault, call->result, NULL, run_rule);
}

static int run_gradient_counts(lua_State *lua)
{
    const struct request *request = lua_touserdata(lua, 1);
    return take_counts(lua, offsetof(struct hooks, gradient_counts), request->id);
}

/* The function sees the forward node. A gradient node that a file wrote has none, and starts with the same operands. */
void hook_gradient(struct backward *backward)
{
    struct call *call = backward->call;
    int forward = call->result->plan->nodes.at[call->index].of;
    struct request request = {backward->op->script, forward >= 0 ? forward : call->index, .call = call,
                              .backward = backward};
    if (call->notes)
        note_counts(call);
    else
        call_hook(&request, call->fault, call->result, NULL, run_gradient_counts);
}
