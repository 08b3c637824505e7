/* The settings that size tensors: dims, shapes and values. */
#include "settings/config.h"

#include "base/bounds.h"
#include "base/units.h"

#include <inttypes.h>

/* A dim may be a switch, as sequence_parallel is. */
static const struct expr *compile(const struct setter *setter, const char *text)
{
    if (among_words("true false", text) && graph_find_dim(setter->graph, text) < 0)
        text = loosely_equal(text, "true") ? "1" : "0";
    return graph_outside_expr(setter->graph, setter->arena, setter->fault, setter->setting.place, text);
}

int graph_find_dim(const struct graph *graph, const char *name)
{
    return map_get(&graph->top.dims.by_name, symbol_find(&graph->symbols, name));
}

const char *graph_dim_name(const struct graph *graph, int dim)
{
    return graph_name(graph, graph->top.dims.list.at[dim].name);
}

void fail_no_dim(const struct setter *setter, const char *name)
{
    const struct graph *graph = setter->graph;
    struct nearest nearest = {.wanted = name};
    for (int i = 0; i < graph->top.dims.list.count; i++)
        nearest_offer(&nearest, graph_dim_name(graph, i));
    fail(setter->fault, setter->setting.place.file ? setter->setting.place : graph->top.place,
         "the graph has no dim '%s'%s%s%s", name,
         nearest.offered[0] ? nearest_advice(&nearest) : "; to resize an input, use --shape",
         graph->edit_advice ? "; " : "", graph->edit_advice ? graph->edit_advice : "");
}

void set_dim(struct setter *setter)
{
    const struct graph *graph = setter->graph;
    const char *value = setter->setting.value;
    int index = graph_find_dim(graph, setter->rest);
    if (index < 0)
        fail_no_dim(setter, setter->rest);
    struct dim_edit *edit = &setter->config->dims[index];
    double factor;
    if (setter->setting.assumed)
        edit->guess = compile(setter, value);
    else if (parse_factor(value, &factor) && factor > 0 && graph_find_dim(graph, value) < 0)
        edit->factor = factor * (edit->factor ? edit->factor : 1);
    else
        *edit = (struct dim_edit){.value = compile(setter, value), .guess = edit->guess};
}

static const char *without_brackets(const struct setter *setter, const char *text)
{
    size_t length = strlen(text);
    return length >= 2 && text[0] == '[' && text[length - 1] == ']' ? trimmed(setter->arena, text + 1, length - 2)
                                                                    : text;
}

/* 2x3 has two sizes, but `max` and `index` are one each. */
static string_array split_shape(const struct setter *setter, const char *text)
{
    text = without_brackets(setter, text);
    if (!*text)
        return (string_array){0};
    string_array pieces = split_list(setter->arena, text, "xX");
    bool by_x = graph_find_dim(setter->graph, text) < 0;
    int64_t size;
    for (int i = 0; by_x && i < pieces.count; i++)
        by_x = parse_integer(pieces.at[i], &size) || graph_find_dim(setter->graph, pieces.at[i]) >= 0;
    return by_x ? pieces : split_list(setter->arena, text, ",");
}

void set_shape(struct setter *setter)
{
    string_array sizes = split_shape(setter, setter->setting.value);
    if (sizes.count > MAX_RANK)
        fail(setter->fault, setter->setting.place, "%s: a tensor may have %d axes at most", setter->setting.key,
             MAX_RANK);
    const struct expr **exprs = NEW(setter->arena, const struct expr *, sizes.count);
    for (int i = 0; i < sizes.count; i++)
        exprs[i] = compile(setter, sizes.at[i]);
    PUSH(setter->arena, setter->config->shapes,
         (struct tensor_edit){setter->rest, setter->setting.place, {sizes.count, .exprs = exprs}});
}

/* Values are kept as reals if any has a fraction. Whole ones may be expressions. */
void set_value(struct setter *setter)
{
    string_array texts = split_list(setter->arena, without_brackets(setter, setter->setting.value), ",");
    const struct expr **exprs = NEW(setter->arena, const struct expr *, texts.count);
    int64_t *cells = NEW(setter->arena, int64_t, texts.count), whole;
    struct numbers values = {texts.count, .cells = cells, .exprs = exprs};
    for (int i = 0; i < texts.count; i++) {
        double real;
        if (!parse_integer(texts.at[i], &whole) && parse_real(texts.at[i], &real)) {
            values.is_real = true;
            cells[i] = real_cell(real);
        } else {
            exprs[i] = compile(setter, texts.at[i]);
        }
    }
    PUSH(setter->arena, setter->config->values, (struct tensor_edit){setter->rest, setter->setting.place, values});
}

/* One size of a declared shape, as a function of the only dim that it reads. */
struct probe {
    const struct expr *size;
    struct fault fault;
    int64_t dim, value;
};

static int64_t read_probed_dim(void *context, const struct expr *expr, const struct expr_step *step)
{
    (void)expr, (void)step;
    return ((struct probe *)context)->dim;
}

static void run_probe(void *context)
{
    struct probe *probe = context;
    probe->value = expr_evaluate(probe->size, &probe->fault, read_probed_dim, probe);
}

static double size_at(const struct expr *size, int64_t dim)
{
    struct probe probe = {size, .dim = dim};
    return attempt(&probe.fault, run_probe, &probe) ? (double)probe.value : -1;
}

/* The dim that gives `wanted`, if the size is a straight line in it, as n, 3*d and seq/2 + 1 are; else -1. */
static int64_t solve_for_dim(const struct expr *size, int64_t wanted)
{
    if (size->step_count == 1)
        return wanted;
    const int64_t round = (int64_t)720720 * 1024; /* what a size is divided by usually divides this */
    double at_round = size_at(size, round), slope = (size_at(size, 2 * round) - at_round) / (double)round;
    double dim = slope > 0 ? (double)round + ((double)wanted - at_round) / slope + 0.5 : -1;
    return dim >= 0 && dim < 0x1p62 && size_at(size, (int64_t)dim) == (double)wanted ? (int64_t)dim : -1;
}

/* 0 if the expression reads no dim, and -1 if it reads several. */
static symbol only_dim(const struct expr *expr)
{
    symbol only = 0;
    for (const struct expr_step *step = expr->steps; step < expr->steps + expr->step_count; step++)
        if (step->name && step->dim != only)
            only = only || !step->dim ? -1 : step->dim;
    return only;
}

static void set_dims_of(struct config *config, struct arena *arena, const struct graph *graph,
                        const struct numbers *written, const struct numbers *given)
{
    for (int axis = 0; written->exprs && written->count == given->count && axis < written->count; axis++) {
        const struct expr *size = written->exprs[axis];
        int index = size && only_dim(size) > 0 ? map_get(&graph->top.dims.by_name, only_dim(size)) : -1;
        if (index < 0 || config->dims[index].value || config->dims[index].factor || only_dim(given->exprs[axis]))
            continue;
        int64_t dim = solve_for_dim(size, (int64_t)size_at(given->exprs[axis], 0));
        if (dim >= 0)
            config->dims[index].value =
                graph_outside_expr(graph, arena, NULL, given->exprs[axis]->place, arena_printf(arena, "%" PRId64, dim));
    }
}

void set_dims_from_shapes(struct config *config, struct arena *arena, const struct graph *graph)
{
    for (int i = config->shapes.count - 1; i >= 0; i--) {
        symbol name = symbol_find(&graph->symbols, config->shapes.at[i].tensor);
        EACH (const struct declaration, declaration, graph->top.declarations)
            if (declaration->name == name && declaration->role != ROLE_STORED)
                set_dims_of(config, arena, graph, &declaration->shape, &config->shapes.at[i].numbers);
    }
}
