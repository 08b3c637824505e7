/* Arithmetic on the values of small tensors, which is how exported models compute their shapes. */
#ifndef OPS_VALUES_H
#define OPS_VALUES_H

#include "ops/call.h"

/* Each gives output 0 its values, if those of all its operands are known. */
void elementwise_values(struct call *call, enum arithmetic arithmetic, int operand_count);
void reduced_value(struct call *call, enum arithmetic arithmetic);

#endif
