/* Nodes, tensors and edges as Lua sees them. A handle is a light userdata that packs a kind, an id and the
 * evaluation that it belongs to: it costs no allocation, compares by identity, and can key a table. */
#include "script/state.h"

#include "base/heap.h"

enum node_field {
    NODE_NAME,
    NODE_OP,
    NODE_FAMILY,
    NODE_ATTRS,
    NODE_INPUTS,
    NODE_OUTPUTS,
    NODE_GROUP,
    NODE_GEMM,
    NODE_INDEX,
    NODE_PHASE
};
enum tensor_field {
    TENSOR_NAME,
    TENSOR_SHAPE,
    TENSOR_DTYPE,
    TENSOR_ELEMENTS,
    TENSOR_BYTES,
    TENSOR_IS_PARAM,
    TENSOR_PRODUCER,
    TENSOR_CONSUMERS
};
enum edge_field {
    EDGE_TENSOR,
    EDGE_SIZE,
    EDGE_COUNT,
    EDGE_PRODUCER_COUNT,
    EDGE_CONSUMER_COUNT,
    EDGE_NODES,
    EDGE_WORKING_SET,
    EDGE_SAVED_BYTES,
    EDGE_SAVED_MS,
    EDGE_GAIN_MS,
    EDGE_TILE_BYTES,
    EDGE_SPILLED_BYTES
};

/* In the order of the enums above. */
static const char *const node_fields[] = {"name",    "op",    "family", "attrs", "inputs",
                                          "outputs", "group", "gemm",   "index", "phase"};
static const char *const tensor_fields[] = {"name",  "shape",    "dtype",    "elements",
                                            "bytes", "is_param", "producer", "consumers"};
static const char *const edge_fields[] = {
    "tensor",      "group_size", "count",   "producer_count", "consumer_count", "nodes", "working_set_bytes",
    "saved_bytes", "saved_ms",   "gain_ms", "tile_bytes",     "spilled_bytes"};

enum { KIND_BITS = 3, ID_BITS = 29, COUNTS_PER_EDGE = 3 };

static void *encode(const struct script *script, uintptr_t kind_and_id)
{
    uintptr_t bits = (uint64_t)script->generation << (KIND_BITS + ID_BITS) | kind_and_id;
    return (void *)bits; /* NOLINT(performance-no-int-to-ptr): a handle is never followed */
}

void push_handle(lua_State *lua, enum handle kind, int id)
{
    lua_pushlightuserdata(lua, encode(script_of(lua), (uintptr_t)id << KIND_BITS | kind));
}

static uint32_t decode(lua_State *lua, int index)
{
    const struct script *script = script_of(lua);
    void *handle = lua_touserdata(lua, index);
    uint32_t kind_and_id = (uint32_t)(uintptr_t)handle;
    if (!script->result || handle != encode(script, kind_and_id) ||
        ((kind_and_id & 7) >= HANDLE_EDGE && !script->grouping))
        raise_error(lua, "this node, tensor or edge is from an earlier costing; keep its fields instead of the object");
    return kind_and_id;
}

int handle_id(lua_State *lua, int index, enum handle kind)
{
    return lua_islightuserdata(lua, index) && (decode(lua, index) & 7) == kind ? (int)(decode(lua, index) >> KIND_BITS)
                                                                               : -1;
}

static void push_name(lua_State *lua, const char *(*name_of)(const struct plan *, struct arena *, int), int id)
{
    struct script *script = script_of(lua);
    lua_pushstring(lua, name_of(script->result->plan, &script->scratch, id));
    arena_free(&script->scratch);
}

struct attr_value {
    const struct frame *frame;
    const struct numbers *numbers;
    int index;
    int64_t cell;
};

static void evaluate_attr(void *context)
{
    struct attr_value *value = context;
    value->cell = frame_cell(value->frame, value->numbers, value->index);
}

static void push_attr(lua_State *lua, const struct frame *frame, const struct attr *attr)
{
    int top = lua_gettop(lua);
    if (attr->type == ATTR_DTYPE || attr->type == ATTR_TEXT || attr->type == ATTR_BLOCK) {
        lua_pushstring(lua, attr->type == ATTR_DTYPE ? dtype_name((enum dtype)attr->numbers.cells[0]) : attr->text);
        return;
    }
    if (attr->text && !attr->is_list && among_words("true false", attr->text)) {
        lua_pushboolean(lua, loosely_equal(attr->text, "true"));
        return;
    }
    if (attr->is_list)
        lua_createtable(lua, attr->numbers.count, 0);
    for (struct attr_value value = {frame, &attr->numbers, 0, 0}; value.index < attr->numbers.count; value.index++) {
        /* What is no expression over the dims is a word. */
        if (!attempt(frame->context->fault, evaluate_attr, &value)) {
            lua_settop(lua, top);
            lua_pushstring(lua, attr->text);
            return;
        }
        if (attr->numbers.is_real)
            lua_pushnumber(lua, cell_real(value.cell));
        else
            lua_pushinteger(lua, value.cell);
        if (attr->is_list)
            lua_rawseti(lua, -2, value.index + 1);
    }
}

static void push_gemm(lua_State *lua, struct gemm gemm)
{
    static const char *const names[] = {"batch", "m", "n", "k"};
    const double sizes[] = {gemm.batch, gemm.m, gemm.n, gemm.k};
    lua_createtable(lua, 4, 4);
    for (int i = 0; i < 4; i++) {
        set_number(lua, names[i], sizes[i]);
        lua_pushnumber(lua, sizes[i]);
        lua_rawseti(lua, -2, i + 1);
    }
}

static void push_node_field(lua_State *lua, int id, int field)
{
    const struct result *result = script_of(lua)->result;
    const struct plan_node *node = &result->plan->nodes.at[id];
    const struct node_cost *cost = &result->nodes[id];
    switch ((enum node_field)field) {
    case NODE_NAME: push_name(lua, plan_node_name, id); return;
    case NODE_OP: lua_pushstring(lua, node->op->name); return;
    case NODE_FAMILY: lua_pushstring(lua, family_names[node->op->family]); return;
    case NODE_PHASE: lua_pushstring(lua, phase_names[node->phase]); return;
    case NODE_INDEX: lua_pushinteger(lua, id + 1); return;
    case NODE_ATTRS:
        lua_createtable(lua, 0, node->source->attr_count);
        for (int i = 0; i < node->source->attr_count; i++) {
            push_attr(lua, &result->frames[node->scope], &node->source->attrs[i]);
            lua_setfield(lua, -2, node->source->attrs[i].name);
        }
        return;
    case NODE_INPUTS:
    case NODE_OUTPUTS:
        lua_createtable(lua, field == NODE_INPUTS ? node->operand_count : node->output_count, 0);
        for (int i = 0; i < (field == NODE_INPUTS ? node->operand_count : node->output_count); i++) {
            int tensor = field == NODE_INPUTS ? plan_operands(result->plan, node)[i] : node->first_output + i;
            if (tensor < 0)
                lua_pushboolean(lua, false);
            else
                push_handle(lua, HANDLE_TENSOR, tensor);
            lua_rawseti(lua, -2, i + 1);
        }
        return;
    case NODE_GROUP:
        if (is_fused(result, id))
            push_name(lua, plan_node_name, launch_members(result, launch_of(result, id))[0]);
        return;
    case NODE_GEMM:
        if (cost->work && cost->work->gemm.batch && cost->work->counts[MAC])
            push_gemm(lua, cost->work->gemm);
        return;
    }
}

/* A heuristic fuses within a phase, so the gradients that keep a tensor are not among its consumers. */
static bool reads_in_phase(const struct result *result, int reader, int tensor)
{
    int source = result_source(result, tensor);
    return source < 0 || result->plan->nodes.at[source].phase == result->plan->nodes.at[reader].phase;
}

static void push_tensor_field(lua_State *lua, int id, int field)
{
    const struct result *result = script_of(lua)->result;
    const struct tensor *tensor = &result->tensors[id];
    if (!tensor->known && field >= TENSOR_SHAPE && field <= TENSOR_BYTES)
        return;
    switch ((enum tensor_field)field) {
    case TENSOR_NAME: push_name(lua, plan_tensor_name, id); return;
    case TENSOR_DTYPE: lua_pushstring(lua, dtype_name(tensor->stored)); return;
    case TENSOR_ELEMENTS: lua_pushnumber(lua, (double)tensor->elements); return;
    case TENSOR_BYTES:
        lua_pushnumber(lua,
                       tensor->bytes ? tensor->bytes : tensor_bytes(result, (double)tensor->elements, tensor->stored));
        return;
    case TENSOR_IS_PARAM: lua_pushboolean(lua, tensor->origin == FROM_PARAMS); return;
    case TENSOR_SHAPE:
        lua_createtable(lua, tensor->rank, 0);
        for (int i = 0; i < tensor->rank; i++) {
            lua_pushinteger(lua, tensor->dims[i]);
            lua_rawseti(lua, -2, i + 1);
        }
        return;
    case TENSOR_PRODUCER:
        if (result_source(result, id) >= 0)
            push_handle(lua, HANDLE_NODE, result_source(result, id));
        return;
    case TENSOR_CONSUMERS:
        lua_newtable(lua);
        if (!result->first_reader)
            return;
        for (int first = result->first_reader[tensor->storage], i = first, count = 0;
             i < result->first_reader[tensor->storage + 1]; i++) {
            if ((i > first && result->readers[i].node == result->readers[i - 1].node) ||
                !reads_in_phase(result, result->readers[i].node, id))
                continue;
            push_handle(lua, HANDLE_NODE, result->readers[i].node);
            lua_rawseti(lua, -2, ++count);
        }
        return;
    }
}

static void push_members(lua_State *lua, const struct grouping *grouping, const int roots[2])
{
    struct script *script = script_of(lua);
    ARRAY(struct heap_item) members = {0};
    for (int side = 0; side < 2; side++) {
        int member = roots[side];
        do {
            PUSH(&script->scratch, members, (struct heap_item){0, member});
        } while ((member = grouping->next_member[member]) != roots[side]);
    }
    sort_by_priority(members.at, members.count);
    lua_createtable(lua, members.count, 0);
    for (int i = 0; i < members.count; i++) {
        push_handle(lua, HANDLE_NODE, members.at[i].id);
        lua_rawseti(lua, -2, i + 1);
    }
    arena_free(&script->scratch);
}

static void find_roots(struct grouping *grouping, int id, int roots[2])
{
    roots[0] = dag_find(&grouping->dag, grouping->result->edges.at[id].producer);
    roots[1] = dag_find(&grouping->dag, grouping->result->edges.at[id].consumer);
}

static void push_edge_field(lua_State *lua, int id, int field)
{
    struct grouping *grouping = script_of(lua)->grouping;
    const struct result *result = grouping->result;
    int roots[2];
    find_roots(grouping, id, roots);
    if (roots[0] == roots[1])
        raise_error(lua, "this edge is already fused; read an edge only in the call that it is passed to");
    struct tally *joined = field >= EDGE_WORKING_SET ? grouping_union(grouping, roots[0], roots[1]) : NULL;
    switch ((enum edge_field)field) {
    case EDGE_TENSOR: push_handle(lua, HANDLE_TENSOR, result->edges.at[id].tensor); return;
    case EDGE_SIZE: lua_pushinteger(lua, grouping_size(grouping, roots[0]) + grouping_size(grouping, roots[1])); return;
    case EDGE_COUNT:
    case EDGE_PRODUCER_COUNT:
    case EDGE_CONSUMER_COUNT: push_handle(lua, HANDLE_COUNT, id * COUNTS_PER_EDGE + field - EDGE_COUNT); return;
    case EDGE_NODES: push_members(lua, grouping, roots); return;
    case EDGE_WORKING_SET: lua_pushnumber(lua, joined->working_set_bytes); return;
    case EDGE_SAVED_BYTES: lua_pushnumber(lua, joined->alone_bytes - joined->sum.traffic_bytes); return;
    case EDGE_SAVED_MS: lua_pushnumber(lua, joined->alone_ms - tally_ms(result, joined)); return;
    case EDGE_TILE_BYTES: lua_pushnumber(lua, tally_overflow(result, joined).one_pass_bytes); return;
    case EDGE_SPILLED_BYTES: lua_pushnumber(lua, tally_overflow(result, joined).spilled_bytes); return;
    case EDGE_GAIN_MS: lua_pushnumber(lua, grouping_gain_ms(grouping, roots[0], roots[1])); return;
    }
}

static void push_count(lua_State *lua, int id, int family)
{
    struct grouping *grouping = script_of(lua)->grouping;
    int roots[2], which = id % COUNTS_PER_EDGE, count = 0;
    find_roots(grouping, id / COUNTS_PER_EDGE, roots);
    for (int side = 0; side < 2; side++)
        if (!which || which == side + 1)
            count += grouping_count(grouping, roots[side], (enum family)family);
    lua_pushinteger(lua, count);
}

static const struct kind {
    const char *name;
    const char *const *fields;
    int count;
    void (*push)(lua_State *, int id, int field); /* pushes nothing for nil */
    unsigned of_kinds;                            /* the fields that say only what kinds of node an edge joins */
} kinds[] = {
    [HANDLE_NODE] = {"a node", node_fields, LENGTH(node_fields), push_node_field,
                     1U << NODE_OP | 1U << NODE_FAMILY | 1U << NODE_PHASE},
    [HANDLE_TENSOR] = {"a tensor", tensor_fields, LENGTH(tensor_fields), push_tensor_field, 0},
    [HANDLE_EDGE] = {"an edge", edge_fields, LENGTH(edge_fields), push_edge_field,
                     1U << EDGE_SIZE | 1U << EDGE_COUNT | 1U << EDGE_PRODUCER_COUNT | 1U << EDGE_CONSUMER_COUNT},
    [HANDLE_COUNT] = {"a count by family", family_names, FAMILY_COUNT, push_count, ~0U},
};

/* Upvalue k maps the names of kind k's fields to their numbers. */
static int index_handle(lua_State *lua)
{
    uint32_t handle = decode(lua, 1);
    const struct kind *kind = &kinds[handle & 7];
    lua_pushvalue(lua, 2);
    if (lua_rawget(lua, lua_upvalueindex((int)(handle & 7))) == LUA_TNIL) {
        struct nearest nearest = {.wanted = luaL_tolstring(lua, 2, NULL)};
        for (int i = 0; i < kind->count; i++)
            nearest_offer(&nearest, kind->fields[i]);
        raise_error(lua, "%s has no field '%s'%s", kind->name, nearest.wanted, nearest_advice(&nearest));
    }
    int top = lua_gettop(lua), field = (int)lua_tointeger(lua, -1);
    script_of(lua)->read_only_kinds &= kind->of_kinds >> field & 1;
    kind->push(lua, (int)(handle >> KIND_BITS), field);
    return lua_gettop(lua) > top;
}

static int iterate_handle(lua_State *lua)
{
    const struct kind *kind = &kinds[decode(lua, 1) & 7];
    lua_getglobal(lua, "next");
    lua_newtable(lua);
    for (int i = 0; i < kind->count; i++) {
        lua_getfield(lua, 1, kind->fields[i]);
        lua_setfield(lua, -2, kind->fields[i]);
    }
    return 2;
}

static int refuse_assignment(lua_State *lua)
{
    raise_error(lua,
                "nodes, tensors and edges are read-only; keep notes in a table of your own, with them as its keys");
}

void handles_open(lua_State *lua)
{
    lua_pushlightuserdata(lua, NULL);
    lua_newtable(lua);
    for (size_t kind = HANDLE_NODE; kind < LENGTH(kinds); kind++) {
        lua_newtable(lua);
        for (int i = 0; i < kinds[kind].count; i++) {
            lua_pushinteger(lua, i);
            lua_setfield(lua, -2, kinds[kind].fields[i]);
        }
    }
    lua_pushcclosure(lua, index_handle, LENGTH(kinds) - 1);
    lua_setfield(lua, -2, "__index");
    luaL_setfuncs(lua, (const luaL_Reg[]){{"__pairs", iterate_handle}, {"__newindex", refuse_assignment}, {NULL, NULL}},
                  0);
    set_string(lua, "__metatable", "a handle");
    lua_setmetatable(lua, -2);
    lua_pop(lua, 1);
}
