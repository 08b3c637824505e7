/* Where tensors lie in memory, as PyTorch would have them on a GPU, and the copies that follow from it. An archive's
 * own strides are those of the device that exported it, so they serve only for what no rule here covers. */
#ifndef TORCH_STRIDES_H
#define TORCH_STRIDES_H

#include "ops/layouts.h"
#include "torch/aten.h"

/* A set of points has a bit for each. */
enum { ALL_POINTS = (1 << ATEN_POINTS) - 1 };

struct axis_order order_of(const struct aten_tensor *tensor);
bool suggests_channels_last(const struct aten_tensor *tensor);

/* Whether its matrices are known to be stored a column at a time. */
bool lies_by_columns(const struct aten_tensor *tensor);

/* Gives the tensor new strides, without gaps. */
void lay_out(struct arena *arena, struct aten_tensor *tensor, struct axis_order order);

/* The points at which the tensor lies in this order without gaps; all of them if its strides are not known. */
unsigned points_in_order(const struct aten_tensor *tensor, struct axis_order order);

/* The points at which the axes from `first` up to `end` can be stepped through as one. */
unsigned points_merging(const struct aten_tensor *tensor, int first, int end);

/* Gives `result` the strides of a view of `source`, and returns the points at which there is such a view. At the others
 * it is row-major. */
unsigned view_strides(struct arena *arena, const struct aten_tensor *source, struct aten_tensor *result);

/* Tells the node that yields the tensor how that lies, for its gradients. */
void state_order(struct aten_call *call, int node, const struct aten_tensor *tensor);

void share_memory(struct aten_tensor *view, struct aten_tensor *source);

/* The last node is free at these points, and copies at the others. */
void free_at(struct aten_call *call, unsigned points);

/* Puts a copy in the place of the argument, unless it is `fit` at the example; the copy is free where it is fit. */
void copy_unless(struct aten_call *call, const char *name, unsigned fit, struct axis_order order);

/* The same for a kernel that makes the copy itself, so that its gradient is given the original. */
void require_order_inside(struct aten_call *call, const char *name, struct axis_order order);

/* Casts the argument to the result's type, as autocast does before a product. */
void require_result_dtype(struct aten_call *call, const char *name);

/* Gives the first result its strides by the row's layout, before the row is followed. */
void lay_out_result(struct aten_call *call);

/* How a kernel goes through the operands to write the result, which may be NULL. */
enum access access_of(struct aten_tensor *const *operands, int count, const struct aten_tensor *result);

#endif
