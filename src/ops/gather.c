/* Operators that read or write at indices, and those whose sizes depend on data. */
#include "ops/call.h"

static double emit_gathered(struct call *call, int axis, enum dtype dtype)
{
    const struct tensor *data = operand(call, 0), *indices = operand(call, 1);
    struct shape shape;
    shape.rank = 0;
    append_dims(call, &shape, data->dims, axis);
    append_dims(call, &shape, indices->dims, indices->rank);
    append_dims(call, &shape, data->dims + axis + 1, data->rank - axis - 1);
    double picked = emit(call, 0, dtype, &shape);
    read_elements(call, 0, picked);
    return picked;
}

static void gather(struct call *call)
{
    const struct tensor *data = operand(call, 0), *indices = operand(call, 1);
    int axis = attr_axis(call, 0, data);
    emit_gathered(call, axis, data->dtype);
    int64_t *values = data->values && indices->values && !dtype_is_float(indices->dtype) ? value_room(call, 0) : NULL;
    int64_t size = dim(data, axis), inner = dims_product(data, axis + 1, data->rank);
    for (int64_t i = 0; values && i < call->out->elements; i++) {
        int64_t index = indices->values[i / inner % indices->elements], outer = i / inner / indices->elements;
        if (index < -size || index >= size)
            reject(call, "there is no index %" PRId64 " on axis %d of %s", index, axis, SHAPE(data));
        values[i] = data->values[(outer * size + (index < 0 ? index + size : index)) * inner + i % inner];
    }
}

static void gather_block_quantized(struct call *call)
{
    const struct tensor *data = operand(call, 0), *scales = operand(call, 2);
    double picked =
        emit_gathered(call, checked_axis(call, attr_int(call, "gather_axis", 0), data->rank), scales->dtype);
    for (int i = 2; i < 4 && data->elements; i++)
        if (optional(call, i))
            read_elements(call, i, picked / (double)data->elements * (double)call->in[i]->elements);
    count_each(call, call->op->each, "output elements", picked);
}

static void gather_elements(struct call *call)
{
    const struct tensor *data = operand(call, 0);
    attr_axis(call, 0, data);
    read_elements(call, 0, emit_like(call, 0, data->dtype, ranked(call, 1, data->rank, data->rank)));
}

static void gather_nd(struct call *call)
{
    const struct tensor *data = operand(call, 0), *indices = ranked(call, 1, 1, MAX_RANK);
    int64_t batch = attr_int(call, "batch_dims", 0), depth = dim(indices, -1);
    if (batch < 0 || batch >= indices->rank || depth > data->rank - batch)
        reject(call, "the indices %s reach past the axes of %s", SHAPE(indices), SHAPE(data));
    struct shape shape = {0};
    append_dims(call, &shape, indices->dims, indices->rank - 1);
    append_dims(call, &shape, data->dims + batch + depth, (int)(data->rank - batch - depth));
    read_elements(call, 0, emit(call, 0, data->dtype, &shape));
}

static void scatter(struct call *call)
{
    emit_same(call, ranked(call, 0, 1, MAX_RANK));
    double updates = (double)operand(call, call->op->roles.updates)->elements;
    if (node_attr(call->node, "reduction") && !attr_is(call, "reduction", "none"))
        COUNT(call,
              attr_is(call, "reduction", "add")   ? ADD_SUB
              : attr_is(call, "reduction", "mul") ? MUL
                                                  : CMP,
              "updates", updates);
}

static void one_hot(struct call *call)
{
    const struct tensor *indices = operand(call, 0), *values = optional(call, 2);
    enum dtype dtype = call->out->dtype = (uint8_t)(values ? values->dtype : call->default_dtype);
    int axis = checked_axis(call, attr_int(call, "axis", -1), indices->rank + 1);
    struct shape shape = {0};
    append_dims(call, &shape, indices->dims, axis);
    append_dim(call, &shape, positive(call, given_int(call, "depth", 1, 0), "depth"));
    append_dims(call, &shape, indices->dims + axis, indices->rank - axis);
    count_each(call, call->op->each, "output elements", emit(call, 0, dtype, &shape));
}

static void data_sized(struct call *call)
{
    for (int i = 0; i < call->out_count; i++)
        if (op_has_operand(call->op->index_outputs, i))
            call->out[i].dtype = I64;
    undetermined(call, "the size of its output depends on the data");
}

#define G FAMILY_GATHER
#define SCATTER_ATTRS "axis reduction:none|add|mul|max|min"
#define SIZED .flags = OP_DATA_SIZED

/* clang-format off */
const struct op gather_ops[] = {
    {"gather", G, gather, 2, 2, "picks slices along an axis: [table, indices]", "axis", .flags = OP_KEEPS_VALUES},
    {"gather_elements", G, gather_elements, 2, 2, "picks single elements along an axis", .attrs = "axis"},
    {"gather_nd", G, gather_nd, 2, 2, "picks slices by tuples of indices", .attrs = "batch_dims"},
    {"ms.gather_block_quantized", G, gather_block_quantized, 3, 4, "gather from a table quantised in blocks",
     "bits block_size gather_axis quantize_axis", .each = {[ADD_SUB] = 1, [MUL] = 1}},
    {"scatter_elements", G, scatter, 3, 3, "a copy with elements replaced", SCATTER_ATTRS, "scatter", .roles.updates = 2},
    {"scatter_nd", G, scatter, 3, 3, "a copy with slices replaced", SCATTER_ATTRS, .roles.updates = 2},
    {"tensor_scatter", G, scatter, 2, 3, "a copy of a cache with rows replaced", "axis mode:linear|circular",
     .roles.updates = 1},
    {"one_hot", G, one_hot, 1, 3, "one `on` value among `depth`", "axis depth", .shape_operands = OPERAND(1),
     .each = {[CMP] = 1}},
    {"non_zero", G, data_sized, 1, 1, "indices of the elements that are not 0", SIZED, .index_outputs = OPERAND(0),
     .each = {[CMP] = 1}},
    {"compress", G, data_sized, 2, 2, "slices where a condition holds", "axis", SIZED},
    {"unique", G, data_sized, 1, 1, "distinct elements", "axis sorted", .max_out = 4, SIZED,
     .index_outputs = OPERAND(1) | OPERAND(2) | OPERAND(3), .each = {[CMP] = 1}},
    {"non_max_suppression", FAMILY_OPAQUE, data_sized, 2, 5, "boxes that overlap no better one; one overlap test a box",
     "center_point_box", SIZED, .index_outputs = OPERAND(0), .each = {[CMP] = 2, [ADD_SUB] = 2, [MUL] = 1}},
    {0},
};
/* clang-format on */
