/* Finding a call's row, and reading its arguments. */
#include "torch/strides.h"

void aten_add_rows(struct aten *aten, const struct aten_row *rows)
{
    for (const struct aten_row *row = rows; row->names; row++) {
        size_t length;
        for (const char *at = row->names; *at; at += length + (at[length] != '\0')) {
            length = strcspn(at, " ");
            if (intern_span(aten->loader->scratch, &aten->names, at, length) > aten->rows.count)
                PUSH(aten->loader->scratch, aten->rows, row);
        }
    }
}

void aten_init(struct aten *aten, struct loader *loader)
{
    static const struct aten_row *const tables[] = {aten_elementwise_rows, aten_view_rows,  aten_layout_rows,
                                                    aten_reduction_rows,   aten_layer_rows, aten_contraction_rows};
    *aten = (struct aten){.loader = loader};
    for (size_t i = 0; i < LENGTH(tables); i++)
        aten_add_rows(aten, tables[i]);
}

const struct aten_row *aten_find(const struct aten *aten, const char *op)
{
    symbol id = symbol_find(&aten->names, op);
    if (!id && has_suffix(op, "_"))
        id = symbol_find_span(&aten->names, op, strlen(op) - 1);
    return id ? aten->rows.at[id - 1] : NULL;
}

/* A trace records no results, but some calls ask for a type: by a switch, a tensor, or PyTorch's number for it. */
static enum dtype requested_dtype(const struct aten_call *call)
{
    static const enum dtype types[] = {U8, I8, I16, I32, I64, F16, F32, F64, [15] = BF16};
    const struct aten_arg *arg = aten_arg(call, "out_dtype");
    if (aten_int(call, "half_to_float", 0))
        return F32;
    if (arg && arg->kind == ATEN_TENSORS && arg->count && arg->tensors[0])
        return arg->tensors[0]->dtype;
    int64_t code = arg && arg->kind == ATEN_INTS && arg->count == 1 ? arg->ints[0].at[0] : -1;
    return code >= 0 && code < (int64_t)LENGTH(types) ? types[code] : DTYPE_DEFAULT;
}

static void lower_row(void *context)
{
    struct aten_call *call = context;
    if (!call->result_count)
        aten_refuse(call);
    if (!call->results[0]->dtype)
        call->results[0]->dtype = requested_dtype(call);
    aten_bind_tensors(call, "result", call->results, 1);
    lay_out_result(call);
    if (call->row->lower)
        call->row->lower(call);
    else
        aten_follow(call, "%s", call->row->recipe);
    if (call->own_node < 0 || !call->results[0]->made)
        aten_refuse(call);
}

bool aten_lower(struct aten_call *call)
{
    struct block *block = call->block;
    int nodes = block->nodes.count, declarations = block->declarations.count;
    call->row = aten_find(call->aten, call->op);
    call->in_place = after_prefix(call->op, "__") ? call->op[2] == 'i' : has_suffix(call->op, "_");
    call->bound.at = NULL;
    call->bound.count = call->bound.capacity = 0;
    call->own_node = -1;
    if (call->row && attempt(call->aten->loader->fault, lower_row, call))
        return true;
    block->nodes.count = nodes;
    block->declarations.count = declarations;
    for (int i = 0; i < call->result_count; i++)
        call->results[i]->made = false;
    return false;
}

void aten_refuse(const struct aten_call *call)
{
    fail(call->aten->loader->fault, call->place, "%s cannot take these arguments", call->op);
}

/* -1 if the word is not among them. */
static int position_among(const char *words, const char *word)
{
    size_t wanted = strlen(word), length;
    for (int i = 0; *words; words += length + (words[length] != '\0'), i++)
        if ((length = strcspn(words, " ")) == wanted && memcmp(words, word, length) == 0)
            return i;
    return -1;
}

static const struct aten_arg *find_arg(const struct aten_call *call, const char *name)
{
    for (int i = call->bound.count - 1; i >= 0; i--)
        if (equal(call->bound.at[i].name, name))
            return &call->bound.at[i];
    for (int i = 0; i < call->arg_count; i++)
        if (call->args[i].name && equal(call->args[i].name, name))
            return &call->args[i];
    /* Overloads call the first argument self, input or x, but never leave it out. */
    int position = position_among(call->row->signature, name);
    if (position < 0 || position >= call->arg_count)
        return NULL;
    bool is_main = !position && (equal(name, "self") || equal(name, "input"));
    return is_main || !call->args[position].name ? &call->args[position] : NULL;
}

const struct aten_arg *aten_arg(const struct aten_call *call, const char *name)
{
    const struct aten_arg *arg = find_arg(call, name);
    return arg && arg->kind != ATEN_NONE ? arg : NULL;
}

const struct aten_arg *aten_list(const struct aten_call *call, const char *name, enum aten_kind kind)
{
    const struct aten_arg *arg = aten_arg(call, name);
    if (!arg || arg->kind != kind)
        aten_refuse(call);
    return arg;
}

struct aten_tensor *aten_optional(const struct aten_call *call, const char *name)
{
    const struct aten_arg *arg = aten_arg(call, name);
    return arg && arg->kind == ATEN_TENSORS && arg->count ? arg->tensors[0] : NULL;
}

struct aten_tensor *aten_tensor(const struct aten_call *call, const char *name)
{
    struct aten_tensor *tensor = aten_optional(call, name);
    if (!tensor || tensor->rank < 0)
        aten_refuse(call);
    return tensor;
}

int64_t aten_int(const struct aten_call *call, const char *name, int64_t otherwise)
{
    const struct aten_arg *arg = aten_arg(call, name);
    return arg && arg->count ? aten_list(call, name, ATEN_INTS)->ints[0].at[0] : otherwise;
}

double aten_real(const struct aten_call *call, const char *name, double otherwise)
{
    const struct aten_arg *arg = aten_arg(call, name);
    if (!arg || !arg->count)
        return otherwise;
    return arg->kind == ATEN_REALS ? arg->reals[0] : (double)aten_int(call, name, 0);
}

const char *aten_text(const struct aten_call *call, const char *name, const char *otherwise)
{
    const struct aten_arg *arg = aten_arg(call, name);
    return arg && arg->kind == ATEN_TEXT ? arg->text : otherwise;
}

int aten_wrap_axis(const struct aten_call *call, int64_t axis, int rank)
{
    if (axis < -rank || axis >= rank)
        aten_refuse(call);
    return (int)(axis < 0 ? axis + rank : axis);
}

int aten_axis(const struct aten_call *call, const char *name, int otherwise, int rank)
{
    return aten_wrap_axis(call, aten_int(call, name, otherwise), rank);
}

void aten_bind_tensors(struct aten_call *call, const char *name, struct aten_tensor *const *tensors, int count)
{
    struct aten_arg arg = {name, ATEN_TENSORS, count,
                           .tensors = COPY(ATEN_SCRATCH(call), struct aten_tensor *, tensors, count)};
    PUSH(ATEN_SCRATCH(call), call->bound, arg);
}

void aten_bind_ints(struct aten_call *call, const char *name, const struct aten_size *ints, int count)
{
    struct aten_arg arg = {name, ATEN_INTS, count, .ints = COPY(ATEN_SCRATCH(call), struct aten_size, ints, count)};
    PUSH(ATEN_SCRATCH(call), call->bound, arg);
}

struct aten_size aten_fixed(int64_t value)
{
    struct aten_size size = {0};
    for (int point = 0; point < ATEN_POINTS; point++)
        size.at[point] = value;
    return size;
}

struct aten_size aten_sum(struct arena *arena, struct aten_size a, struct aten_size b)
{
    struct aten_size sum = {0};
    for (int point = 0; point < ATEN_POINTS; point++)
        sum.at[point] = (int64_t)((uint64_t)a.at[point] + (uint64_t)b.at[point]);
    if (a.expr || b.expr)
        sum.expr = arena_printf(arena, "%s + %s", a.expr ? a.expr : arena_printf(arena, "%lld", (long long)a.at[0]),
                                b.expr ? b.expr : arena_printf(arena, "%lld", (long long)b.at[0]));
    return sum;
}

struct numbers aten_numbers(struct loader *loader, struct block *block, const struct aten_size *sizes, int count)
{
    struct graph *graph = loader->graph;
    int64_t *cells = NEW(&graph->arena, int64_t, count);
    struct numbers numbers = {count, .cells = cells};
    for (int i = 0; i < count; i++) {
        cells[i] = sizes[i].at[0];
        if (sizes[i].expr && !numbers.exprs)
            numbers.exprs = NEW(&graph->arena, const struct expr *, count);
        if (sizes[i].expr)
            numbers.exprs[i] = graph_expr(graph, loader->fault, block, block->place, sizes[i].expr);
    }
    return numbers;
}
