/* From the wire to nodes, inlining functions on the way. Field numbers are those of onnx.proto. */
#include "load/onnx.h"

#include "base/bounds.h"
#include "base/text.h"

enum { MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_FUNCTION = 25, OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12, GRAPH_INFO = 13, GRAPH_SPARSE = 15 };
enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_NAME, NODE_OP_TYPE, NODE_ATTR, NODE_DOMAIN = 7, NODE_OVERLOAD, NODE_METADATA };
enum {
    ATTR_NAME = 1,
    ATTR_F,
    ATTR_I,
    ATTR_S,
    ATTR_T,
    ATTR_G,
    ATTR_FS,
    ATTR_IS,
    ATTR_SS,
    ATTR_TYPE = 20,
    ATTR_REFERENCE,
    ATTR_SPARSE
};
enum {
    FUNCTION_NAME = 1,
    FUNCTION_INPUT = 4,
    FUNCTION_OUTPUT,
    FUNCTION_NODE = 7,
    FUNCTION_OPSET = 9,
    FUNCTION_DOMAIN,
    FUNCTION_DEFAULT,
    FUNCTION_OVERLOAD = 13
};
enum { VALUE_NAME = 1, VALUE_TYPE, ENTRY_KEY = 1, ENTRY_VALUE };

/* The call that is being inlined, if any, and how deep graphs and calls are nested. */
struct context {
    const struct onnx_node *caller;
    struct symbol_map *arguments;
    int64_t opset;
    int depth;
};

const char *onnx_text(const struct onnx *onnx, struct bytes bytes)
{
    struct arena *scratch = onnx->loader->scratch;
    return valid_utf8(scratch, arena_string(scratch, (const char *)bytes.at, bytes.size));
}

static struct bytes field_bytes(const struct onnx *onnx, struct bytes message, uint64_t number)
{
    return wire_find(&onnx->source, message, number).bytes;
}

/* Inside a function, a name is one of the call's operands, or is made unique to the call. */
static symbol scoped(struct onnx *onnx, const struct context *context, symbol name)
{
    if (!context->caller || !name)
        return name;
    int argument = map_get(context->arguments, name);
    struct graph *graph = onnx->loader->graph;
    return argument >= 0 ? argument
                         : graph_intern(graph, arena_printf(onnx->loader->scratch, "%s/%s", context->caller->name,
                                                            graph_name(graph, name)));
}

static symbol tensor_name(struct onnx *onnx, const struct context *context, struct bytes bytes)
{
    return scoped(onnx, context, graph_intern(onnx->loader->graph, onnx_text(onnx, bytes)));
}

static int64_t default_opset(const struct onnx *onnx, struct bytes message, uint64_t number, int64_t otherwise)
{
    for (struct wire wire = wire_open(&onnx->source, message); wire_next(&wire);) {
        const char *domain =
            wire.number == number ? onnx_text(onnx, field_bytes(onnx, wire.bytes, OPSET_DOMAIN)) : "other";
        if (!*domain || equal(domain, "ai.onnx"))
            return wire_find(&onnx->source, wire.bytes, OPSET_VERSION).integer;
    }
    return otherwise;
}

static struct context deeper(const struct onnx *onnx, struct context context)
{
    if (++context.depth > MAX_DOCUMENT_DEPTH)
        fail(onnx->loader->fault, IN_FILE(onnx->source.path), "graphs and functions nest more than %d deep",
             MAX_DOCUMENT_DEPTH);
    return context;
}

static void parse_graph(struct onnx *onnx, struct context context, struct bytes message, struct onnx_graph *graph);

static void parse_attr_value(struct onnx *onnx, const struct context *context, const struct wire *field,
                             struct onnx_attr *attr)
{
    struct arena *scratch = onnx->loader->scratch;
    int before = attr->cells.count;
    switch (field->number) {
    case ATTR_F:
    case ATTR_FS:
        wire_append(field, 4, scratch, &attr->cells);
        for (int i = before; i < attr->cells.count; i++)
            attr->cells.at[i] = real_cell(onnx_float(attr->cells.at[i]));
        break;
    case ATTR_I:
    case ATTR_IS: wire_append(field, 0, scratch, &attr->cells); break;
    case ATTR_S:
    case ATTR_SS:
        if (strlen(attr->text) < MAX_CONSTANT_VALUES)
            attr->text =
                arena_printf(scratch, "%s%s%s", attr->text, *attr->text ? "," : "", onnx_text(onnx, field->bytes));
        break;
    case ATTR_T:
    case ATTR_SPARSE: attr->tensor = onnx_read_tensor(onnx, field->bytes, field->number == ATTR_SPARSE); break;
    case ATTR_G:
        attr->graph = NEW(scratch, struct onnx_graph, 1);
        parse_graph(onnx, deeper(onnx, *context), field->bytes, attr->graph);
        break;
    default: return;
    }
    /* Old files leave the type out; the value fields are numbered in its order. */
    if (!attr->type)
        attr->type = (enum onnx_attr_type)(field->number - 1);
}

static void parse_attr(struct onnx *onnx, const struct context *context, struct bytes message, struct onnx_node *node)
{
    struct onnx_attr attr = {.name = "", .text = ""};
    const char *reference = NULL;
    for (struct wire wire = wire_open(&onnx->source, message); wire_next(&wire);) {
        if (wire.number == ATTR_NAME)
            attr.name = onnx_text(onnx, wire.bytes);
        else if (wire.number == ATTR_TYPE)
            attr.type = (enum onnx_attr_type)(wire.integer & 0xFF);
        else if (wire.number == ATTR_REFERENCE && wire.bytes.size)
            reference = onnx_text(onnx, wire.bytes);
        else
            parse_attr_value(onnx, context, &wire, &attr);
    }
    if (!attr.cells.count && (attr.type == ONNX_INT || attr.type == ONNX_FLOAT))
        PUSH(onnx->loader->scratch, attr.cells, 0);
    if (reference) {
        const char *name = attr.name;
        const struct onnx_attr *given = onnx_attr(context->caller, reference);
        if (!given)
            return;
        attr = *given;
        attr.name = name;
    }
    if (node->attrs.count < MAX_CONSTANT_VALUES && !onnx_attr(node, attr.name))
        PUSH(onnx->loader->scratch, node->attrs, attr);
}

/* From ['', 'model', 'model.h.5', 'model.h.5.attn', 'matmul_3'] to model/h.5/attn. */
static const char *module_path(const struct onnx *onnx, const char *list)
{
    struct text path = {.arena = onnx->loader->scratch};
    string_array modules = split_list(path.arena, list, "'");
    const char *parent = "";
    for (int i = 1; i < modules.count - 2; i += 2) {
        const char *inner = *parent ? after_prefix(modules.at[i], parent) : NULL;
        if (*modules.at[i])
            text_add_item(&path, "/", inner && *inner == '.' ? inner + 1 : modules.at[i]);
        parent = modules.at[i];
    }
    return text_string(&path);
}

static const char *function_key(const struct onnx *onnx, struct bytes message, uint64_t domain, uint64_t name,
                                uint64_t overload)
{
    return arena_printf(onnx->loader->scratch, "%s %s %s", onnx_text(onnx, field_bytes(onnx, message, domain)),
                        onnx_text(onnx, field_bytes(onnx, message, name)),
                        onnx_text(onnx, field_bytes(onnx, message, overload)));
}

static struct onnx_function *called_function(const struct onnx *onnx, struct bytes node)
{
    symbol id = onnx->functions.count ? symbol_find(&onnx->function_names,
                                                    function_key(onnx, node, NODE_DOMAIN, NODE_OP_TYPE, NODE_OVERLOAD))
                                      : 0;
    return id ? &onnx->functions.at[id - 1] : NULL;
}

/* Counts before inlining, so that functions which multiply each other are refused at once. */
static int64_t inlined_size(struct onnx *onnx, struct context context, struct bytes message, uint64_t node_field)
{
    int64_t size = 1;
    for (struct wire wire = wire_open(&onnx->source, message); wire_next(&wire);) {
        if (wire.number != node_field)
            continue;
        struct onnx_function *function = called_function(onnx, wire.bytes);
        if (function && function->size < 0)
            fail(onnx->loader->fault, IN_FILE(onnx->source.path), "the function '%s' calls itself",
                 onnx_text(onnx, field_bytes(onnx, wire.bytes, NODE_OP_TYPE)));
        if (function && !function->size) {
            function->size = -1;
            function->size = inlined_size(onnx, deeper(onnx, context), function->message, FUNCTION_NODE);
        }
        size += function ? function->size : 1;
        for (struct wire field = wire_open(&onnx->source, wire.bytes); wire_next(&field);)
            if (field.number == NODE_ATTR && field_bytes(onnx, field.bytes, ATTR_G).size)
                size += inlined_size(onnx, deeper(onnx, context), field_bytes(onnx, field.bytes, ATTR_G), GRAPH_NODE);
        if (size > MAX_NODES)
            fail(onnx->loader->fault, IN_FILE(onnx->source.path), "its functions expand to more than 16 million nodes");
    }
    return size;
}

static void parse_node(struct onnx *onnx, const struct context *context, struct bytes message,
                       struct onnx_graph *graph);

/* Appends the function's nodes in the place of the call. */
static void inline_call(struct onnx *onnx, const struct context *outer, struct onnx_node *call, struct bytes function,
                        struct onnx_graph *graph)
{
    struct arena *scratch = onnx->loader->scratch;
    struct context context =
        deeper(onnx, (struct context){call, &(struct symbol_map){0},
                                      default_opset(onnx, function, FUNCTION_OPSET, outer->opset), outer->depth});
    if (!*call->name || symbol_find(&onnx->call_names, call->name))
        call->name =
            arena_printf(scratch, "%s#%d", *call->name ? call->name : call->op_type, onnx->call_names.names.count);
    intern(scratch, &onnx->call_names, call->name);
    int inputs = 0, outputs = 0;
    for (struct wire wire = wire_open(&onnx->source, function); wire_next(&wire);) {
        symbol formal = wire.number == FUNCTION_INPUT || wire.number == FUNCTION_OUTPUT
                            ? graph_intern(onnx->loader->graph, onnx_text(onnx, wire.bytes))
                            : 0;
        if (wire.number == FUNCTION_INPUT)
            map_put(scratch, context.arguments, formal, inputs < call->inputs.count ? call->inputs.at[inputs++] : 0);
        else if (wire.number == FUNCTION_OUTPUT && outputs < call->outputs.count && call->outputs.at[outputs++])
            map_put(scratch, context.arguments, formal, call->outputs.at[outputs - 1]);
        else if (wire.number == FUNCTION_DEFAULT)
            parse_attr(onnx, outer, wire.bytes, call);
    }
    for (struct wire wire = wire_open(&onnx->source, function); wire_next(&wire);)
        if (wire.number == FUNCTION_NODE)
            parse_node(onnx, &context, wire.bytes, graph);
}

static void parse_node(struct onnx *onnx, const struct context *context, struct bytes message, struct onnx_graph *graph)
{
    struct arena *scratch = onnx->loader->scratch;
    struct onnx_node node = {"", "", "", context->caller ? context->caller->scope : "", .opset = context->opset};
    for (struct wire wire = wire_open(&onnx->source, message); wire_next(&wire);) {
        switch (wire.number) {
        case NODE_INPUT: PUSH(scratch, node.inputs, tensor_name(onnx, context, wire.bytes)); break;
        case NODE_OUTPUT: PUSH(scratch, node.outputs, tensor_name(onnx, context, wire.bytes)); break;
        case NODE_NAME: node.name = onnx_text(onnx, wire.bytes); break;
        case NODE_OP_TYPE: node.op_type = onnx_text(onnx, wire.bytes); break;
        case NODE_DOMAIN: node.domain = onnx_text(onnx, wire.bytes); break;
        case NODE_ATTR: parse_attr(onnx, context, wire.bytes, &node); break;
        case NODE_METADATA:
            if (!context->caller &&
                equal(onnx_text(onnx, field_bytes(onnx, wire.bytes, ENTRY_KEY)), "pkg.torch.onnx.name_scopes"))
                node.scope = module_path(onnx, onnx_text(onnx, field_bytes(onnx, wire.bytes, ENTRY_VALUE)));
            break;
        default: break;
        }
    }
    if (context->caller)
        node.name = arena_printf(scratch, "%s/%s", context->caller->name, *node.name ? node.name : node.op_type);
    const struct onnx_function *function = called_function(onnx, message);
    if (function)
        inline_call(onnx, context, &node, function->message, graph);
    else
        PUSH(scratch, graph->nodes, node);
}

static void parse_graph(struct onnx *onnx, struct context context, struct bytes message, struct onnx_graph *graph)
{
    struct arena *scratch = onnx->loader->scratch;
    for (struct wire wire = wire_open(&onnx->source, message); wire_next(&wire);) {
        if (wire.number == GRAPH_NODE) {
            parse_node(onnx, &context, wire.bytes, graph);
        } else if (wire.number == GRAPH_INITIALIZER || wire.number == GRAPH_SPARSE) {
            struct onnx_tensor tensor = onnx_read_tensor(onnx, wire.bytes, wire.number == GRAPH_SPARSE);
            tensor.name = scoped(onnx, &context, tensor.name);
            PUSH(scratch, graph->initializers, tensor);
        } else if (wire.number >= GRAPH_INPUT && wire.number <= GRAPH_INFO) {
            onnx_value_array *list = wire.number == GRAPH_INPUT    ? &graph->inputs
                                     : wire.number == GRAPH_OUTPUT ? &graph->outputs
                                                                   : &graph->infos;
            PUSH(scratch, *list,
                 (struct onnx_value){tensor_name(onnx, &context, field_bytes(onnx, wire.bytes, VALUE_NAME)),
                                     field_bytes(onnx, wire.bytes, VALUE_TYPE)});
        }
    }
}

void onnx_parse(struct onnx *onnx)
{
    struct bytes file = onnx->source.file;
    struct arena *scratch = onnx->loader->scratch;
    if (!wire_find(&onnx->source, file, MODEL_GRAPH).number || !wire_find(&onnx->source, file, MODEL_OPSET).number)
        fail(onnx->loader->fault, IN_FILE(onnx->source.path),
             "this ONNX file is truncated, or is no model: it lacks a graph or an opset; download or export it again");
    struct context context = {.opset = default_opset(onnx, file, MODEL_OPSET, INT32_MAX)};
    for (struct wire wire = wire_open(&onnx->source, file); wire_next(&wire);)
        if (wire.number == MODEL_FUNCTION && intern(scratch, &onnx->function_names,
                                                    function_key(onnx, wire.bytes, FUNCTION_DOMAIN, FUNCTION_NAME,
                                                                 FUNCTION_OVERLOAD)) > onnx->functions.count)
            PUSH(scratch, onnx->functions, (struct onnx_function){wire.bytes, 0});
    /* A message that stands twice is one message with the fields of both. */
    for (struct wire wire = wire_open(&onnx->source, file); wire_next(&wire);) {
        if (wire.number == MODEL_GRAPH && onnx->functions.count)
            inlined_size(onnx, context, wire.bytes, GRAPH_NODE);
        if (wire.number == MODEL_GRAPH)
            parse_graph(onnx, context, wire.bytes, &onnx->main);
    }
}
