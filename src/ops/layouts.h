/* How a tensor's elements lie in memory, and what PyTorch can do with them without a copy. */
#ifndef OPS_LAYOUTS_H
#define OPS_LAYOUTS_H

#include "base/bounds.h"
#include "graph/graph.h"

/* Only the first `rank` entries are set. A stride of 0 is that of a broadcast axis. */
struct layout {
    int rank;
    int64_t sizes[MAX_RANK], strides[MAX_RANK];
};

/* Axes, from the outermost in memory to the innermost. */
struct axis_order {
    uint8_t axes[MAX_RANK];
};

/* A file's sizes may not be checked yet, so their products wrap. The shape pass refuses such sizes. */
int64_t wrapped_product(int64_t a, int64_t b);

struct axis_order row_major_order(int rank);
struct axis_order channels_last_order(int rank);
struct axis_order layout_order(const struct layout *layout);
bool layout_is_channels_last(const struct layout *layout);

/* How many axes say something of the order: those of one element, and broadcast ones, do not. */
int layout_stepped_axes(const struct layout *layout);

/* Gives it new strides, without gaps. */
void layout_pack(struct layout *layout, struct axis_order order);
bool layout_is_packed(const struct layout *layout, struct axis_order order);

/* Whether the axes from `first` up to `end` can be stepped through as one. */
bool layout_merges(const struct layout *layout, int first, int end);

/* Gives `result` the strides of a view of the source's elements, in their order. If there is no such view it is made
 * row-major, and the answer is false. */
bool layout_view(const struct layout *source, struct layout *result);

/* How a kernel that goes through `model` in its order goes through `operand`. */
enum access layout_access(const struct layout *operand, const struct layout *model);

#endif
