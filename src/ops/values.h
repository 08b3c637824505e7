/* Arithmetic on the values of small tensors, which is how exported models compute their shapes. */
#ifndef OPS_VALUES_H
#define OPS_VALUES_H

#include "ops/call.h"

/* Each gives output 0 its values, if those of all its operands are known. */
void elementwise_values(struct call *call, enum arithmetic arithmetic, int operand_count);
void reduced_value(struct call *call, enum arithmetic arithmetic);
void cumulative_values(struct call *call, int axis);

/* Combines one of output 0's cells with element i of `other`, or with KEEP replaces it. False if it overflows. */
bool combine_cells(const struct call *call, enum arithmetic arithmetic, int64_t *cell, const struct tensor *other,
                   int64_t i);

#endif
