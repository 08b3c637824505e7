/* Initializers and constants. Only the values of scalars and of shape operands are ever read. */
#include "load/onnx.h"

#include "ops/call.h"

#include <math.h>

enum {
    TENSOR_DIMS = 1,
    TENSOR_TYPE,
    TENSOR_FLOATS = 4,
    TENSOR_INT32S,
    TENSOR_INT64S = 7,
    TENSOR_NAME,
    TENSOR_RAW,
    TENSOR_DOUBLES,
    TENSOR_UINT64S
};
enum { SPARSE_VALUES = 1, SPARSE_DIMS = 3 };

struct onnx_tensor onnx_read_tensor(struct onnx *onnx, struct bytes message, bool sparse)
{
    struct loader *loader = onnx->loader;
    struct onnx_tensor tensor = {.message = message};
    if (sparse) {
        tensor = onnx_read_tensor(onnx, wire_find(&onnx->source, message, SPARSE_VALUES).bytes, false);
        tensor.dims.count = 0;
        tensor.message.size = 0;
        if (!loader->graph->warnings.count)
            PUSH(&loader->graph->arena, loader->graph->warnings, "sparse tensors are counted at their dense size");
    }
    for (struct wire wire = wire_open(&onnx->source, message); wire_next(&wire);) {
        if (wire.number == (sparse ? SPARSE_DIMS : TENSOR_DIMS))
            wire_append(&wire, 0, loader->scratch, &tensor.dims);
        else if (!sparse && wire.number == TENSOR_TYPE)
            dtype_from_onnx(wire.integer, &tensor.dtype);
        else if (!sparse && wire.number == TENSOR_NAME)
            tensor.name = graph_intern(loader->graph, onnx_text(onnx, wire.bytes));
    }
    int64_t elements;
    if (tensor.dims.count > MAX_RANK || !count_elements(tensor.dims.at, tensor.dims.count, &elements))
        fail(loader->fault, IN_FILE(onnx->source.path),
             "the tensor '%s' has the shape %s: more than %d axes, a negative size, or more than 63 bits of elements",
             graph_name(loader->graph, tensor.name), dims_text(tensor.dims.at, tensor.dims.count).text, MAX_RANK);
    return tensor;
}

double onnx_float(int64_t bits)
{
    float value;
    memcpy(&value, &(uint32_t){(uint32_t)bits}, sizeof value);
    return value;
}

static double half_float(int64_t bits)
{
    int exponent = (int)(bits >> 10 & 31);
    double fraction = (double)(bits & 1023);
    double size = exponent == 31 ? HUGE_VAL : exponent ? ldexp(fraction + 1024, exponent - 25) : ldexp(fraction, -24);
    return bits & 0x8000 ? -size : size;
}

static int64_t decode(enum dtype dtype, int64_t bits)
{
    switch (dtype) {
    case F32: return real_cell(onnx_float(bits));
    case F16: return real_cell(half_float(bits));
    case BF16: return real_cell(onnx_float((bits & 0xFFFF) << 16));
    case I32: return (int32_t)bits;
    case I16: return (int16_t)bits;
    case I8: return ((bits & 0xFF) ^ 0x80) - 0x80;
    default: return bits;
    }
}

static int64_t element_count(const struct onnx_tensor *tensor)
{
    int64_t elements;
    count_elements(tensor->dims.at, tensor->dims.count, &elements);
    return elements;
}

struct numbers onnx_tensor_values(struct onnx *onnx, const struct onnx_tensor *tensor)
{
    enum dtype dtype = tensor->dtype;
    int64_t elements = element_count(tensor);
    cell_array cells = {0};
    if (!dtype || dtype == F8 || dtype_bits(dtype) < 8 || dtype > BOOL || elements > MAX_CONSTANT_VALUES)
        return (struct numbers){0};
    for (struct wire wire = wire_open(&onnx->source, tensor->message); wire_next(&wire);) {
        int width = wire.number == TENSOR_RAW       ? dtype_bits(dtype) / 8
                    : wire.number == TENSOR_FLOATS  ? 4
                    : wire.number == TENSOR_DOUBLES ? 8
                                                    : 0;
        bool holds_values =
            width || wire.number == TENSOR_INT32S || wire.number == TENSOR_INT64S || wire.number == TENSOR_UINT64S;
        if (holds_values && wire.bytes.size <= 10 * (size_t)elements)
            wire_append(&wire, width, onnx->loader->scratch, &cells);
    }
    if (cells.count != elements)
        return (struct numbers){0};
    for (int i = 0; i < cells.count; i++)
        cells.at[i] = decode(dtype, cells.at[i]);
    struct numbers values = graph_integers(onnx->loader->graph, cells.at, cells.count);
    values.is_real = dtype_is_float(dtype);
    return values;
}

enum dtype onnx_written_dtype(const struct onnx *onnx, enum dtype dtype)
{
    return dtype == onnx->loader->graph->dtype ? DTYPE_DEFAULT : dtype;
}

bool onnx_is_constant(const struct onnx *onnx, symbol name, const struct onnx_tensor *tensor)
{
    return !tensor->dims.count || (onnx_use(onnx, name)->value_needed && element_count(tensor) <= MAX_CONSTANT_VALUES);
}

/* A Constant node's tensor has a name of its own, and is `used_as` the node's output. */
void onnx_declare_tensor(struct onnx *onnx, struct block *block, symbol name, symbol used_as,
                         const struct onnx_tensor *tensor)
{
    struct graph *graph = onnx->loader->graph;
    int64_t dims[MAX_RANK];
    int rank = tensor->dims.count, packed_bits = onnx_use(onnx, used_as)->packed_bits;
    struct declaration declaration = {name, ROLE_PARAM, onnx_written_dtype(onnx, tensor->dtype),
                                      .opaque = !tensor->dtype, .place = IN_FILE(graph->path)};
    for (int i = 0; i < rank; i++)
        dims[i] = tensor->dims.at[i];
    if (packed_bits && rank && tensor->dtype == U8 && dims[rank - 1] < INT32_MAX) {
        declaration.dtype = packed_bits == 4 ? U4 : U2;
        dims[rank - 1] *= 8 / packed_bits;
        onnx->uses[used_as].is_unpacked = true;
    } else if (tensor->dtype && onnx_is_constant(onnx, used_as, tensor)) {
        declaration.role = ROLE_CONSTANT;
        declaration.values = onnx_tensor_values(onnx, tensor);
    }
    declaration.shape = graph_integers(graph, dims, rank);
    graph_declare(graph, block, declaration);
}
