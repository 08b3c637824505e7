/* The arithmetic of sliding windows. */
#include "ops/call.h"

void read_window(struct call *call, int axes, const int64_t *kernel, struct window *window)
{
    struct ints stated = kernel ? given_ints(call, "kernel_shape", -1) : required_ints(call, "kernel_shape", -1);
    struct ints pads = given_ints(call, "pads", -1);
    window->axes = axes;
    window->taps = 1;
    per_axis(call, "kernel_shape", stated, axes, 0, window->kernel);
    per_axis(call, "strides", given_ints(call, "strides", -1), axes, 1, window->strides);
    per_axis(call, "dilations", given_ints(call, "dilations", -1), axes, 1, window->dilations);
    per_axis(call, "pads", pads, 2 * axes, 0, window->pads);
    for (int i = 0; i < axes; i++) {
        if (kernel && stated.count > 0 && window->kernel[i] != kernel[i])
            reject(call, "kernel_shape is %s, but the weights' kernel is %s", dims_text(window->kernel, axes).text,
                   dims_text(kernel, axes).text);
        if (kernel)
            window->kernel[i] = kernel[i];
        window->taps *= (double)positive(call, window->kernel[i], "each kernel size");
        positive(call, window->strides[i], "each of `strides`");
        positive(call, window->dilations[i], "each of `dilations`");
    }
}

static int64_t reach(const struct call *call, const struct window *window, int axis)
{
    return checked_add(call, checked_mul(call, window->kernel[axis] - 1, window->dilations[axis]), 1);
}

static int64_t padding(const struct call *call, const struct window *window, int axis)
{
    return attr_is(call, "auto_pad", "VALID")
               ? 0
               : checked_add(call, window->pads[axis], window->pads[window->axes + axis]);
}

static bool pads_to_same(const struct call *call)
{
    return attr_is(call, "auto_pad", "SAME_UPPER") || attr_is(call, "auto_pad", "SAME_LOWER");
}

int64_t window_positions(const struct call *call, const struct window *window, int axis, int64_t size)
{
    int64_t stride = window->strides[axis];
    if (pads_to_same(call))
        return ceil_div(size, stride);
    int64_t padded = checked_add(call, size, padding(call, window, axis));
    int64_t slack = checked_sub(call, padded, reach(call, window, axis));
    bool round_up = attr_int(call, "ceil_mode", 0);
    int64_t last = round_up ? ceil_div(slack, stride) : floor_div(slack, stride);
    /* Runtimes give a pool one position as long as its window overhangs by less than a stride. */
    if (last == -1 && slack > -stride && size > 0 && call->op->family == FAMILY_REDUCTION)
        last = 0;
    /* A window that would start in the trailing padding is dropped. */
    if (round_up && last > 0 && checked_mul(call, last, stride) >= checked_add(call, size, window->pads[axis]))
        last--;
    if (last < 0)
        reject(call,
               "its window spans %" PRId64 ", but spatial axis %d has only %" PRId64
               " with padding; use a larger input or more padding",
               reach(call, window, axis), axis, padded);
    return last + 1;
}

int64_t window_extent(const struct call *call, const struct window *window, int axis, int64_t positions, int64_t extra)
{
    int64_t covered =
        checked_add(call, checked_mul(call, positions - 1, window->strides[axis]), reach(call, window, axis));
    covered = checked_add(call, covered, extra);
    /* Padding only ever crops, so a kernel shorter than its stride falls short of positions x stride. */
    if (pads_to_same(call))
        return MIN(checked_mul(call, positions, window->strides[axis]), covered);
    return checked_sub(call, covered, padding(call, window, axis));
}
