/* Calls that take subgraphs. A region under no_grad or autocast is read in line; branches and loops become blocks. */
#include "torch/program.h"

enum { DEEPEST = 64 };

/* The call's subgraphs, and the tensors that follow them among its arguments, which are what each is given. */
struct parts {
    struct subgraph *outer;
    struct aten_call *call;
    const json_t *node, *graphs[2];
    int graph_count, first_operand;
    tensor_array operands;
};

static struct subgraph enter(const struct parts *parts, int index, struct block *block, const char *module)
{
    struct program *program = parts->outer->program;
    if (parts->outer->depth == DEEPEST)
        fail(program->loader->fault, program->place, "subgraphs nest more than %d deep, which is the limit", DEEPEST);
    return (struct subgraph){program, parts->graphs[index], block, module, .depth = parts->outer->depth + 1};
}

static string_array input_names(const struct parts *parts, const struct subgraph *inner)
{
    string_array names = tensor_names(inner->program->scratch, MEMBER(inner->json, "inputs"));
    bool fits = names.count == parts->operands.count;
    EACH (const char *, name, names)
        fits &= *name && **name;
    if (!fits)
        fail_damaged(inner->program, "a subgraph's inputs do not match those of", parts->call->name);
    return names;
}

static tensor_array read_body(const struct parts *parts, struct subgraph *inner, int count)
{
    read_calls(inner);
    tensor_array outputs = read_outputs(inner, MEMBER(inner->json, "outputs"));
    if (outputs.count != count)
        fail_damaged(inner->program, "a subgraph's outputs do not match those of", parts->call->name);
    return outputs;
}

/* Reads a subgraph into a block that already has the tensors that it is given. */
static tensor_array read_into(const struct parts *parts, int index, const struct subgraph *host, tensor_array given,
                              int count)
{
    struct subgraph inner = enter(parts, index, host->block, host->module);
    string_array names = input_names(parts, &inner);
    for (int i = 0; i < names.count; i++)
        bind_tensor(&inner, names.at[i], given.at[i]);
    return read_body(parts, &inner, count);
}

/* Each result is a view of what the region returns, and no gradient passes through it if the region had them off. */
static void read_in_line(struct parts *parts)
{
    struct aten_call *call = parts->call;
    tensor_array outputs = read_into(parts, 0, parts->outer, parts->operands, call->result_count);
    const struct aten_arg *enabled = call->args;
    bool detached = strstr(call->op, "grad") && enabled->kind == ATEN_INTS && enabled->count && !enabled->ints->at[0];
    const struct op *op = op_find(call->aten->loader->ops, detached ? "aten.detach" : "identity");
    for (int i = 0; i < outputs.count; i++) {
        struct aten_tensor *result = call->results[i];
        add_plain_node(call, (struct node){result->name, .op = op}, (tensor_array){outputs.at + i, 1, 1}, &result, 1);
        share_memory(result, outputs.at[i]);
        result->seen = result->base->written;
        result->from_inputs = outputs.at[i]->from_inputs;
        result->strides = result->rank == outputs.at[i]->rank ? outputs.at[i]->strides : result->strides;
    }
}

/* A subgraph that is being read into a block of its own. */
struct body {
    struct subgraph inner;
    tensor_array inputs, outputs;
};

/* The block has `leading` inputs that the subgraph does not read. */
static struct body open_body(const struct parts *parts, int index, const char *key, int leading)
{
    struct program *program = parts->outer->program;
    struct graph *graph = program->loader->graph;
    const char *name = arena_printf(program->scratch, "%s_%d", key, graph->blocks.count + 1);
    struct block *block = graph_add_block(graph, program->loader->fault, program->place, name);
    struct body body = {.inner = enter(parts, index, block, module_of(program->scratch, parts->node))};
    string_array names = input_names(parts, &body.inner);
    for (int i = 0; i < leading; i++)
        PUSH(&graph->arena, block->inputs, graph_intern(graph, unique_name(program, i ? "continues" : "trip")));
    EACH (const char *, input, names) {
        struct aten_tensor *tensor = define_tensor(&body.inner, *input);
        tensor->made = true;
        PUSH(&graph->arena, block->inputs, tensor->name);
        PUSH(program->scratch, body.inputs, tensor);
    }
    body.outputs = read_body(parts, &body.inner, parts->call->result_count);
    return body;
}

/* The block returns `condition`, unless that is NULL, and then what the subgraph does. */
static void close_body(const struct body *body, struct node *node, const char *key, const struct aten_tensor *condition)
{
    struct program *program = body->inner.program;
    struct graph *graph = program->loader->graph;
    struct block *block = body->inner.block;
    int_array returned = {0};
    if (condition)
        PUSH(program->scratch, returned, condition->name);
    EACH (struct aten_tensor *const, output, body->outputs)
        PUSH(program->scratch, returned, (*output)->name);
    graph_set_outputs(graph, block, program->place, returned.at, returned.count);
    bool is_second = node->use;
    node->use = is_second ? node->use : NEW(&graph->arena, struct use, 1);
    node->use->names[is_second] = block->name;
    add_attr(graph, node, (struct attr){key, ATTR_BLOCK, .text = graph_name(graph, block->name)});
}

static void add_body(const struct parts *parts, struct node *node, int index, const char *key)
{
    struct body body = open_body(parts, index, key, 0);
    close_body(&body, node, key, NULL);
}

static struct node named_node(const struct aten_call *call, const char *op)
{
    struct loader *loader = call->aten->loader;
    return (struct node){graph_intern(loader->graph, call->name), .op = op_find(loader->ops, op)};
}

/* A condition on sizes is a constant, so that an edit of a dim can change the branch. */
static struct aten_tensor *condition_of(const struct aten_call *call)
{
    struct loader *loader = call->aten->loader;
    const struct aten_arg *given = call->args;
    if (given->kind == ATEN_TENSORS && given->count && given->tensors[0])
        return given->tensors[0];
    struct aten_tensor *tensor = NEW(loader->scratch, struct aten_tensor, 1);
    tensor->name = graph_intern(loader->graph, arena_printf(loader->scratch, "%s.condition", call->name));
    int known = given->kind == ATEN_INTS && given->count;
    graph_declare(loader->graph, call->block,
                  (struct declaration){tensor->name, ROLE_CONSTANT, BOOL, .place = call->place,
                                       .values = aten_numbers(loader, call->block, given->ints, known)});
    return tensor;
}

static void read_branches(struct parts *parts)
{
    struct aten_call *call = parts->call;
    struct node node = named_node(call, "if");
    tensor_array operands = {0};
    add_body(parts, &node, 0, "then_branch");
    add_body(parts, &node, 1, "else_branch");
    struct aten_tensor *condition = condition_of(call);
    PUSH(ATEN_SCRATCH(call), operands, condition);
    EACH (struct aten_tensor *, operand, parts->operands)
        PUSH(ATEN_SCRATCH(call), operands, *operand);
    add_plain_node(call, node, operands, call->results, call->result_count);
}

/* scan is given lists of what it carries, scans and captures; map has only the last two. */
static void read_scan(struct parts *parts)
{
    struct aten_call *call = parts->call;
    struct graph *graph = call->aten->loader->graph;
    struct node node = named_node(call, "scan");
    int scanned = MIN(parts->first_operand + equal(call->op, "scan"), call->arg_count - 1);
    int captures = tensor_arguments(call, scanned + 1).count;
    add_body(parts, &node, 0, "body");
    add_int_attr(graph, &node, "num_scan_inputs", ATTR_INT, tensor_arguments(call, scanned).count - captures);
    add_int_attr(graph, &node, "captures", ATTR_INT, captures);
    add_plain_node(call, node, parts->operands, call->results, call->result_count);
}

/* The first subgraph is the test, which runs before the loop and at the end of each trip. Unless it follows from a
 * counter, the trips are those that the user gives the input `trips`. */
static void read_while(struct parts *parts)
{
    struct aten_call *call = parts->call;
    struct graph *graph = call->aten->loader->graph;
    struct node node = named_node(call, "loop");
    struct aten_tensor trips = {.dtype = I64};
    if (parts->operands.count < call->result_count)
        fail_damaged(parts->outer->program, "a subgraph's inputs do not match those of", call->name);
    if (call->block == &graph->top) {
        trips.name = graph_intern(graph, unique_name(parts->outer->program, "trips"));
        declare_tensor(parts->outer, &trips, ROLE_INPUT);
    }
    tensor_array operands = {0}, first = read_into(parts, 0, parts->outer, parts->operands, 1);
    PUSH(ATEN_SCRATCH(call), operands, &trips);
    PUSH(ATEN_SCRATCH(call), operands, first.at[0]);
    EACH (struct aten_tensor *, operand, parts->operands)
        PUSH(ATEN_SCRATCH(call), operands, *operand);
    struct body body = open_body(parts, 1, "body", 2);
    for (int i = 0; i < body.outputs.count; i++)
        body.inputs.at[i] = body.outputs.at[i];
    close_body(&body, &node, "body", read_into(parts, 0, &body.inner, body.inputs, 1).at[0]);
    add_int_attr(graph, &node, "captures", ATTR_INT, parts->operands.count - call->result_count);
    add_plain_node(call, node, operands, call->results, call->result_count);
}

static const struct higher_order {
    const char *names;
    int graphs;
    void (*read)(struct parts *);
} kinds[] = {
    {"wrap wrap_with_set_grad_enabled wrap_with_autocast wrap_activation_checkpoint tag_activation_checkpoint "
     "invoke_subgraph hints_wrapper strict_mode",
     1, read_in_line},
    {"cond", 2, read_branches},
    {"while_loop", 2, read_while},
    {"scan map_impl", 1, read_scan},
};

bool lower_higher_order(struct subgraph *subgraph, struct aten_call *call, const json_t *node)
{
    struct parts parts = {subgraph, call, .node = node};
    for (int i = 0; i < call->arg_count && parts.graph_count < (int)LENGTH(parts.graphs); i++) {
        const json_t *graph = MEMBER(MEMBER(json_array_get(MEMBER(node, "inputs"), (size_t)i), "arg"), "as_graph");
        if (!graph)
            continue;
        parts.graphs[parts.graph_count++] = MEMBER(graph, "graph");
        parts.first_operand = i + 1;
    }
    parts.operands = tensor_arguments(call, parts.first_operand);
    for (const struct higher_order *kind = kinds; kind < kinds + LENGTH(kinds); kind++) {
        if (among_words(kind->names, call->op) && kind->graphs == parts.graph_count) {
            kind->read(&parts);
            return true;
        }
    }
    return false;
}
