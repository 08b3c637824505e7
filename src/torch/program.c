/* A program's calls, each lowered to nodes under its module's path. */
#include "torch/program.h"

#include "ops/gradient.h"

#define DYNAMIC_ADVICE \
    "a size that the export fixed can change only if it is exported as dynamic, as in torch.export.export(model, " \
    "args, dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])"

void fail_damaged(const struct program *program, const char *what, const char *name)
{
    fail(program->loader->fault, program->place, "the archive is damaged: %s '%s'; " SAVE_AGAIN, what, name);
}

/* The stack is KEY,PATH,CLASS for each module, joined by semicolons. */
const char *module_of(struct arena *arena, const json_t *node)
{
    const char *stack = member_text(MEMBER(node, "metadata"), "nn_module_stack"), *last = strrchr(stack, ';');
    const char *path = strchr(last ? last : stack, ',');
    return path && !after_prefix(path + 1, "_empty_nn_module_stack")
               ? arena_string(arena, path + 1, strcspn(path + 1, ","))
               : "";
}

/* layers.3.mlp becomes layers.3/mlp, as the uses of a repeated block are named. */
static symbol scope_of(const struct subgraph *subgraph, const json_t *node)
{
    struct arena *scratch = subgraph->program->scratch;
    const char *module = module_of(scratch, node), *inner = after_prefix(module, subgraph->module);
    char *path = arena_strdup(scratch, inner && *subgraph->module ? inner + (*inner == '.') : module);
    bool numbered = path[0] >= '0' && path[0] <= '9';
    for (char *dot = strchr(path, '.'); dot; dot = strchr(dot + 1, '.')) {
        bool after_number = numbered;
        numbered = dot[1] >= '0' && dot[1] <= '9';
        if (!numbered || after_number)
            *dot = '/';
    }
    return graph_intern(subgraph->program->loader->graph, path);
}

tensor_array tensor_arguments(const struct aten_call *call, int first)
{
    tensor_array tensors = {0};
    for (const struct aten_arg *arg = call->args + first; arg < call->args + call->arg_count; arg++)
        for (int i = 0; arg->kind == ATEN_TENSORS && i < arg->count; i++)
            if (arg->tensors[i])
                PUSH(ATEN_SCRATCH(call), tensors, arg->tensors[i]);
    return tensors;
}

void add_plain_node(const struct aten_call *call, struct node node, tensor_array operands, struct aten_tensor **outputs,
                    int output_count)
{
    struct graph *graph = call->aten->loader->graph;
    node.scope = call->scope;
    node.place = call->place;
    node.operands = NEW(&graph->arena, int, node.operand_count = operands.count);
    node.outputs = output_count ? NEW(&graph->arena, symbol, node.output_count = output_count) : NULL;
    for (int i = 0; i < operands.count; i++)
        node.operands[i] = operands.at[i]->name;
    for (int i = 0; i < output_count; i++) {
        node.outputs[i] = outputs[i]->name;
        outputs[i]->made = true;
    }
    add_op_node(call->aten->loader, call->block, node);
}

/* Brings a tensor up to date before it is read. One that no node yields, such as a norm's saved statistics, is taken as
 * a view of its call's main result. One whose memory was written through another view must wait for that write. */
static void make_readable(struct aten_call *call, struct subgraph *subgraph, struct aten_tensor *tensor)
{
    struct loader *loader = subgraph->program->loader;
    struct aten_tensor *base = tensor->base ? tensor->base : tensor;
    if (!tensor->made) {
        struct node node = {tensor->name, .op = op_find(loader->ops, "aten.restride"), .is_view = true};
        add_attr(loader->graph, &node,
                 (struct attr){"shape", ATTR_INTS, true,
                               .numbers = aten_numbers(loader, call->block, tensor->sizes, MAX(tensor->rank, 0))});
        add_int_attr(loader->graph, &node, "dtype", ATTR_DTYPE, tensor->dtype);
        add_plain_node(call, node, (tensor_array){&base, 1, 1}, &tensor, 1);
        tensor->base = NULL;
    } else if (base->written && tensor->seen != base->written) {
        struct aten_tensor stale = *tensor, *operands[] = {&stale, base->written};
        const char *stem = graph_name(loader->graph, tensor->name);
        stem = arena_printf(loader->scratch, "%.*s.updated", (int)strcspn(stem, "."), stem);
        tensor->name = graph_intern(loader->graph, unique_name(subgraph->program, stem));
        add_plain_node(call, (struct node){tensor->name, .op = op_find(loader->ops, "aten.updated")},
                       (tensor_array){operands, 2, 2}, &tensor, 1);
        tensor->seen = base->written;
        tensor->from_inputs |= base->written->from_inputs;
    }
}

/* An in-place call's result is its first argument's memory. Any other view has seen what its source has. */
static void note_writes(const struct aten_call *call, struct aten_tensor *self)
{
    struct aten_tensor *result = call->results[0];
    if (call->in_place && self && !result->base && self->rank == result->rank) {
        share_memory(result, self);
        result->strides = self->strides;
        result->base->written = result;
    }
    for (int i = 0; i < call->result_count; i++) {
        if (!call->results[i]->made)
            call->results[i]->base = result;
        else if (call->results[i]->base)
            call->results[i]->seen = call->results[i]->base->written;
    }
}

/* What only the gradients of the call's nodes, from `first` on, depend on. */
static void prepare_for_gradients(struct aten_call *call, int first)
{
    struct node *own = &call->block->nodes.at[call->own_node];
    if (call->in_place && overwrites_what_it_keeps(own->op))
        add_int_attr(call->aten->loader->graph, own, "in_place", ATTR_INT, 1);
    for (int node = first, i = 0; node < call->block->nodes.count && i < call->result_count; node++)
        if (call->block->nodes.at[node].outputs[0] == call->results[i]->name)
            state_order(call, node, call->results[i++]);
}

/* Calls such as ones_like and new_ones take only a shape or a type from their operand. */
static void note_sources(const struct aten_call *call, tensor_array operands)
{
    bool from_inputs = false;
    EACH (struct aten_tensor *const, operand, operands)
        from_inputs |= (*operand)->from_inputs;
    for (int i = 0; i < call->result_count; i++)
        call->results[i]->from_inputs =
            from_inputs && !has_suffix(call->op, "_like") && !after_prefix(call->op, "new_");
}

static void add_unknown(struct aten_call *call, const char *target)
{
    struct loader *loader = call->aten->loader;
    struct node node = {graph_intern(loader->graph, call->name), .op = op_find(loader->ops, "unknown")};
    add_text_attr(loader->graph, &node, "was",
                  call->row ? arena_printf(loader->scratch, "%s with these arguments", target) : target);
    call->own_node = call->block->nodes.count;
    add_plain_node(call, node, tensor_arguments(call, 0), call->results, call->result_count);
}

static int64_t elements_of(const struct aten_tensor *tensor)
{
    int64_t elements = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        elements = wrapped_product(elements, tensor->sizes[axis].at[0]);
    return MAX(elements, 1);
}

static void read_arguments(struct subgraph *subgraph, struct aten_call *call, const json_t *inputs)
{
    call->arg_count = (int)json_array_size(inputs);
    call->args = NEW(subgraph->program->scratch, struct aten_arg, call->arg_count + 1);
    for (int i = 0; i < call->arg_count; i++) {
        const json_t *input = json_array_get(inputs, (size_t)i);
        call->args[i] = read_argument(subgraph, MEMBER(input, "arg"));
        call->args[i].name = member_text(input, "name");
    }
}

/* The parts of a split must add up, so they cannot each be as large as they might. */
static void settle_split(struct program *program, const struct aten_call *call)
{
    const struct aten_arg *self = call->args, *parts = self + 1, *dim = self + 2;
    if (!strstr(call->op, "split_with_sizes") || call->arg_count < 2 || self->kind != ATEN_TENSORS || !self->count ||
        !self->tensors[0] || parts->kind != ATEN_INTS)
        return;
    int rank = self->tensors[0]->rank;
    int64_t axis = dim->kind == ATEN_INTS && dim->count ? dim->ints[0].at[0] : 0;
    if (axis >= -rank && axis < rank)
        assume_even_parts(program, self->tensors[0]->sizes[axis < 0 ? axis + rank : axis], parts->ints, parts->count);
}

/* A call with one result has that result's name. The archive does not name the others, so they are numbered by their
 * operator, as the program numbered them. */
static void define_results(struct subgraph *subgraph, struct aten_call *call, const json_t *outputs, string_array names)
{
    struct program *program = subgraph->program;
    call->results = NEW(program->scratch, struct aten_tensor *, names.count + 1);
    EACH (const char *, name, names)
        if (*name)
            call->results[call->result_count++] = define_tensor(subgraph, *name);
    bool single =
        json_array_size(outputs) == 1 && MEMBER(json_array_get(outputs, 0), "as_tensor") && call->result_count;
    call->name = single ? graph_name(program->loader->graph, call->results[0]->name)
                        : unique_name(program, *call->op ? call->op : "call");
}

/* A target is torch.ops.NAMESPACE.OPERATOR.OVERLOAD, or one of Python's functions on sizes. */
static void read_call(struct subgraph *subgraph, const json_t *node)
{
    struct program *program = subgraph->program;
    const char *full = member_text(node, "target"), *target = after_prefix(full, "torch.ops.");
    const char *op = target ? strchr(target, '.') : NULL;
    bool is_aten = op && after_prefix(target, "aten.");
    string_array names = tensor_names(program->scratch, MEMBER(node, "outputs"));
    /* Arithmetic on sizes and assertions about them launch nothing. */
    if (!names.count && (!op || is_aten || after_prefix(target, "profiler.")))
        return;
    struct aten_call call = {&program->aten, subgraph->block, program->place,
                             op ? arena_string(program->scratch, op + 1, strcspn(op + 1, ".")) : full,
                             .scope = scope_of(subgraph, node)};
    read_arguments(subgraph, &call, MEMBER(node, "inputs"));
    settle_split(program, &call);
    tensor_array operands = tensor_arguments(&call, 0);
    program->data_bound = operands.count ? elements_of(operands.at[operands.count - 1]) : 1;
    EACH (struct aten_tensor *, operand, operands)
        make_readable(&call, subgraph, *operand);
    define_results(subgraph, &call, MEMBER(node, "outputs"), names);
    note_sources(&call, operands);
    program->data_bound = 1;
    if (op && after_prefix(target, "higher_order.") && lower_higher_order(subgraph, &call, node))
        return;
    if (op && !is_aten)
        call.op = arena_printf(program->scratch, "%.*s.%s", (int)(op - target), target, call.op);
    int first = call.block->nodes.count;
    if (op && aten_lower(&call)) {
        note_writes(&call, call.args[0].kind == ATEN_TENSORS && operands.count ? operands.at[0] : NULL);
        prepare_for_gradients(&call, first);
    } else {
        add_unknown(&call, target ? target : full);
    }
    const struct op *own = call.block->nodes.at[call.own_node].op;
    for (int i = 0; own->flags & (OP_DATA_SIZED | OP_NO_TRAFFIC) && i < call.result_count; i++)
        if (call.results[i]->made)
            declare_tensor(subgraph, call.results[i], ROLE_STORED);
}

void read_calls(struct subgraph *subgraph)
{
    const json_t *nodes = MEMBER(subgraph->json, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++)
        read_call(subgraph, json_array_get(nodes, i));
}

tensor_array read_outputs(struct subgraph *subgraph, const json_t *outputs)
{
    struct program *program = subgraph->program;
    struct aten_call call = {&program->aten, subgraph->block, .place = program->place};
    tensor_array tensors = {0};
    string_array names = tensor_names(program->scratch, outputs);
    EACH (const char *, name, names) {
        struct aten_tensor *tensor = *name ? find_tensor(subgraph, *name) : NULL;
        if (!tensor)
            fail_damaged(program, "it returns the undefined tensor", *name ? *name : "None");
        make_readable(&call, subgraph, tensor);
        PUSH(program->scratch, tensors, tensor);
    }
    return tensors;
}

/* The program also returns the new values of what it writes to. Those come first, and are no outputs of the graph. */
static void set_outputs(struct subgraph *top)
{
    struct program *program = top->program;
    const json_t *specs = MEMBER(MEMBER(program->module, "signature"), "output_specs");
    tensor_array outputs = read_outputs(top, MEMBER(top->json, "outputs"));
    int_array names = {0};
    for (int i = 0; i < outputs.count; i++) {
        const char *kind = json_object_iter_key(json_object_iter(json_array_get(specs, (size_t)i)));
        if (!kind || !has_suffix(kind, "_mutation"))
            PUSH(program->scratch, names, outputs.at[i]->name);
    }
    graph_set_outputs(program->loader->graph, top->block, program->place, names.at, names.count);
}

void read_program(struct loader *loader, const json_t *root, const json_t *weights)
{
    struct graph *graph = loader->graph;
    struct program program = {.loader = loader,
                              .scratch = loader->scratch,
                              .place = graph->top.place,
                              .root = root,
                              .module = MEMBER(root, "graph_module"),
                              .weights = weights,
                              .data_bound = 1};
    struct subgraph top = {&program, MEMBER(program.module, "graph"), &graph->top, .module = ""};
    if (!json_is_array(MEMBER(top.json, "nodes")))
        fail_damaged(&program, "its program has no list", "graph_module.graph.nodes");
    aten_init(&program.aten, loader);
    aten_add_rows(&program.aten, aten_backward_rows);
    program.aten.adds_hidden_work = true;
    graph->imported = true;
    graph->edit_advice = DYNAMIC_ADVICE;
    declare_signature(&top);
    read_calls(&top);
    set_outputs(&top);
    mark_written_buffers(&top);
    add_program_dims(&program);
}
