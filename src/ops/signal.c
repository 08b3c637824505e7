/* Fourier transforms and their windows. */
#include "ops/gradient.h"

#include <math.h>

/* A radix-2 butterfly is a complex product and two complex sums; real data needs half as many. */
static void count_transforms(struct call *call, double transforms, int64_t length, bool real)
{
    double n = (double)length, butterflies = ceil(n / (real ? 4 : 2) * log2(n));
    count_each(call, (const uint8_t[CLASS_COUNT]){[MUL] = 4, [ADD_SUB] = 6}, "butterflies", transforms * butterflies);
}

static void dft(struct call *call)
{
    const struct tensor *x = ranked(call, 0, 2, MAX_RANK);
    int axis = checked_axis(call, given_int(call, "axis", 2, -2), x->rank);
    bool half = attr_int(call, "onesided", 0), to_real = half && attr_int(call, "inverse", 0);
    int64_t length = given_int(call, "dft_length", 1, to_real ? checked_mul(call, 2, dim(x, axis) - 1) : dim(x, axis));
    struct shape shape;
    copy_shape(&shape, x);
    shape.dims[axis] = half && !to_real ? length / 2 + 1 : length;
    shape.dims[x->rank - 1] = to_real ? 1 : 2;
    emit(call, 0, x->dtype, &shape);
    double transforms = (double)(dims_product(x, 0, axis) * dims_product(x, axis + 1, x->rank - 1));
    count_transforms(call, transforms, positive(call, length, "the length"), half || dim(x, -1) == 1);
}

static void stft(struct call *call)
{
    const struct tensor *x = ranked(call, 0, 2, 3), *window = optional(call, 2);
    int64_t step = positive(call, given_int(call, "frame_step", 1, 0), "frame_step");
    int64_t length = positive(call, given_int(call, "frame_length", 3, window ? window->elements : 0), "frame_length");
    int64_t frames = floor_div(dim(x, 1) - length, step) + 1;
    emit(call, 0, x->dtype, SHAPE_OF(dim(x, 0), frames, attr_int(call, "onesided", 1) ? length / 2 + 1 : length, 2));
    double transforms = (double)dim(x, 0) * (double)frames;
    COUNT(call, MUL, "frames x windowed samples", window ? transforms : 0, (double)length);
    count_transforms(call, transforms, length, x->rank == 2 || dim(x, 2) == 1);
}

static void window_function(struct call *call)
{
    enum dtype dtype = call->out->dtype = (uint8_t)attr_dtype(call, "output_datatype", DTYPE_DEFAULT);
    count_each(call, call->op->each, "output elements", emit(call, 0, dtype, SHAPE_OF(given_int(call, "size", 0, -1))));
}

static void mel_weight_matrix(struct call *call)
{
    enum dtype dtype = call->out->dtype = (uint8_t)attr_dtype(call, "output_datatype", DTYPE_DEFAULT);
    int64_t bins = given_int(call, "num_mel_bins", 0, -1), length = given_int(call, "dft_length", 1, -4);
    count_each(call, call->op->each, "output elements", emit(call, 0, dtype, SHAPE_OF(length / 2 + 1, bins)));
}

#define WINDOW(name, description, cosines) \
    name, FAMILY_OPAQUE, window_function, 0, 1, description, "size periodic output_datatype:dtype", \
        .shape_operands = OPERAND(0), .each = {[EXP] = (cosines), [MUL] = 2 * (cosines), [ADD_SUB] = (cosines)}

/* clang-format off */
const struct op signal_ops[] = {
    {"dft", FAMILY_OPAQUE, dft, 1, 3, "Fourier transform, counted as a radix-2 FFT", "axis dft_length inverse onesided",
     .shape_operands = OPERAND(1) | OPERAND(2), GRADIENT(.repeats = 1)},
    {"stft", FAMILY_OPAQUE, stft, 1, 4, "Fourier transform of each frame", "frame_step frame_length onesided",
     .shape_operands = OPERAND(1) | OPERAND(3), GRADIENT(.keeps_others = true, .repeats = 1)},
    {WINDOW("hann_window", "Hann window", 1), NO_GRADIENT},
    {WINDOW("hamming_window", "Hamming window", 1), NO_GRADIENT},
    {WINDOW("blackman_window", "Blackman window", 2), NO_GRADIENT},
    {"mel_weight_matrix", FAMILY_OPAQUE, mel_weight_matrix, 5, 5, "triangular filters on the mel scale",
     "output_datatype:dtype", .shape_operands = OPERAND(0) | OPERAND(1), .each = {[ADD_SUB] = 1, [DIV] = 1},
     NO_GRADIENT},
    {0},
};
/* clang-format on */
