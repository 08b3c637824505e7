/* Inputs and their named dimensions, which become dims. */
#include "load/onnx.h"

#include "base/bounds.h"
#include "base/text.h"

#include <inttypes.h>

enum { TYPE_TENSOR = 1, TENSOR_ELEMENT = 1, TENSOR_SHAPE, SHAPE_DIM = 1, DIM_VALUE = 1, DIM_PARAM };

/* First guesses for a dimension left open, by a part of its name. The first that matches counts. */
static const struct guess {
    const char *part, *size;
} guesses[] = {{"batch", "1"}, {"height", "224"}, {"width", "224"}, {"seq", "128"},
               {"len", "128"}, {"time", "128"},   {"channel", "3"}};

/* One size in a stored shape: -1 if it is open. */
struct axis {
    int64_t size;
    const char *name; /* empty for a fixed size, or for an open one that has no name */
};

static struct bytes tensor_type(const struct onnx *onnx, struct onnx_value value)
{
    return wire_find(&onnx->source, value.type, TYPE_TENSOR).bytes;
}

enum dtype onnx_value_dtype(const struct onnx *onnx, struct onnx_value value)
{
    enum dtype dtype;
    dtype_from_onnx(wire_find(&onnx->source, tensor_type(onnx, value), TENSOR_ELEMENT).integer, &dtype);
    return dtype;
}

/* Returns the rank; -1 if that is not given, or if this is no tensor of numbers. */
static int read_axes(const struct onnx *onnx, struct onnx_value value, struct axis axes[static MAX_RANK])
{
    struct wire shape = wire_find(&onnx->source, tensor_type(onnx, value), TENSOR_SHAPE);
    int rank = 0;
    if (!shape.number || !onnx_value_dtype(onnx, value))
        return -1;
    for (struct wire wire = wire_open(&onnx->source, shape.bytes); wire_next(&wire);) {
        if (wire.number != SHAPE_DIM)
            continue;
        if (rank == MAX_RANK)
            fail(onnx->loader->fault, IN_FILE(onnx->source.path), "'%s' has more than %d axes",
                 graph_name(onnx->loader->graph, value.name), MAX_RANK);
        struct wire size = wire_find(&onnx->source, wire.bytes, DIM_VALUE);
        const char *name = onnx_text(onnx, wire_find(&onnx->source, wire.bytes, DIM_PARAM).bytes);
        axes[rank++] = (struct axis){size.number ? size.integer : -1, size.number || equal(name, "?") ? "" : name};
    }
    return rank;
}

static const char *as_dim_name(struct arena *arena, const char *text)
{
    char *name = arena_printf(arena, "%s%s", *text >= '0' && *text <= '9' ? "_" : "", text);
    for (char *at = name; *at; at++)
        if (!is_name_char(*at))
            *at = '_';
    return name;
}

/* `window` is that of the attention whose cache the tensor is, if any. */
static const char *first_guess(struct arena *arena, const char *name, int axis, int rank, int64_t window)
{
    char *lower = arena_strdup(arena, name);
    for (char *at = lower; *at; at++)
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    if (window > 0 && strstr(lower, "sliding"))
        return arena_printf(arena, "%" PRId64, window);
    for (size_t i = 0; i < LENGTH(guesses); i++)
        if (strstr(lower, guesses[i].part))
            return guesses[i].size;
    return axis == 0 ? "1" : rank == 4 && axis >= 2 ? "224" : "128";
}

static bool is_dim(const struct graph *graph, symbol name)
{
    return map_get(&graph->top.dims.by_name, name) >= 0;
}

/* A size that may or may not be an expression. */
struct compilation {
    struct onnx *onnx;
    const char *text;
    const struct expr *expr;
};

static void compile(void *context)
{
    struct compilation *compilation = context;
    struct loader *loader = compilation->onnx->loader;
    compilation->expr =
        graph_expr(loader->graph, loader->fault, &loader->graph->top, loader->graph->top.place, compilation->text);
}

/* Exporters write sizes such as "past + seq", but "batch-size" is a name. */
static const struct expr *size_expr(struct onnx *onnx, const char *text)
{
    struct compilation compilation = {.onnx = onnx, .text = text};
    if (strpbrk(text, "+*/") && attempt(onnx->loader->fault, compile, &compilation))
        return compilation.expr;
    compilation.text = as_dim_name(onnx->loader->scratch, text);
    compile(&compilation);
    return compilation.expr;
}

static void add_open_dims(struct onnx *onnx, const struct expr *expr, int axis, int rank, int64_t window)
{
    struct loader *loader = onnx->loader;
    struct graph *graph = loader->graph;
    for (const struct expr_step *step = expr->steps; step < expr->steps + expr->step_count; step++) {
        if (!step->name || is_dim(graph, step->dim))
            continue;
        const struct expr *guess = graph_expr(graph, loader->fault, &graph->top, graph->top.place,
                                              first_guess(loader->scratch, step->name, axis, rank, window));
        graph_add_dim(graph, loader->fault, &graph->top.dims,
                      (struct dim){step->dim, graph->top.place, guess, .assumed = true});
    }
}

/* An input brings its open sizes in as dims. A stored shape is of use only if it needs no others. */
static struct declaration declaration_of(struct onnx *onnx, struct onnx_value value, enum role role)
{
    struct graph *graph = onnx->loader->graph;
    struct axis axes[MAX_RANK];
    int rank = read_axes(onnx, value, axes);
    int64_t *sizes = NEW(&graph->arena, int64_t, MAX(rank, 0));
    const struct expr **exprs = NULL;
    bool known = rank >= 0;
    for (int i = 0; i < rank; i++) {
        if ((sizes[i] = axes[i].size) >= 0)
            continue;
        const char *unnamed = arena_printf(onnx->loader->scratch, "%s_dim%d", graph_name(graph, value.name), i);
        exprs = exprs ? exprs : NEW(&graph->arena, const struct expr *, rank);
        exprs[i] = size_expr(onnx, *axes[i].name ? axes[i].name : as_dim_name(onnx->loader->scratch, unnamed));
        if (role == ROLE_INPUT)
            add_open_dims(onnx, exprs[i], i, rank, onnx_use(onnx, value.name)->window);
        for (int j = 0; j < exprs[i]->step_count; j++)
            known &= !exprs[i]->steps[j].name || is_dim(graph, exprs[i]->steps[j].dim);
    }
    return (struct declaration){
        value.name,
        role,
        onnx_written_dtype(onnx, onnx_value_dtype(onnx, value)),
        .shapeless = !known && role == ROLE_STORED,
        .opaque = !known && role == ROLE_INPUT,
        .place = graph->top.place,
        .shape = {known ? rank : 0, false, sizes, exprs},
    };
}

/* A run yields an item for each of its batch, if the file names one. */
static void count_items(struct loader *loader)
{
    struct graph *graph = loader->graph;
    EACH (const struct dim, dim, graph->top.dims.list)
        if (!graph->items && strcasestr(graph_name(graph, dim->name), "batch"))
            graph->items = graph_expr(graph, loader->fault, &graph->top, dim->place, graph_name(graph, dim->name));
}

void onnx_declare_inputs(struct onnx *onnx)
{
    struct graph *graph = onnx->loader->graph;
    struct symbol_map initialized = {0};
    for (int i = 0; i < onnx->main.initializers.count; i++)
        map_put(onnx->loader->scratch, &initialized, onnx->main.initializers.at[i].name, i);
    for (int i = 0; i < onnx->main.inputs.count; i++) {
        if (map_get(&initialized, onnx->main.inputs.at[i].name) >= 0)
            continue;
        graph_declare(graph, &graph->top, declaration_of(onnx, onnx->main.inputs.at[i], ROLE_INPUT));
    }
    count_items(onnx->loader);
}

void onnx_declare_stored(struct onnx *onnx, struct block *block, struct onnx_value value)
{
    struct declaration declaration = declaration_of(onnx, value, ROLE_STORED);
    if (onnx_value_dtype(onnx, value))
        graph_declare(onnx->loader->graph, block, declaration);
}
