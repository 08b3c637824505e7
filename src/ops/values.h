/* Arithmetic on the values of small tensors, which is how exported models compute their shapes. */
#ifndef OPS_VALUES_H
#define OPS_VALUES_H

#include "ops/call.h"

/* The variant of an elementwise or reducing operator. */
enum arithmetic {
    NO_VALUES,
    KEEP,
    NEGATED,
    ABSOLUTE,
    SIGNUM,
    FLOORED,
    CEILED,
    ROUNDED,
    ROOT,
    RECIPROCAL,
    RECTIFIED,
    INVERTED,
    SUM,
    DIFFERENCE,
    PRODUCT,
    QUOTIENT,
    REMAINDER,
    POWER,
    LEAST,
    GREATEST,
    BOTH,
    EITHER,
    ONE_OF,
    EQUAL,
    LESS,
    AT_MOST,
    GREATER,
    AT_LEAST,
    CHOICE,
    CLIPPED,
};

/* Each gives output 0 its values, if those of all its operands are known. */
void elementwise_values(struct call *call, enum arithmetic arithmetic, int operand_count);
void reduced_value(struct call *call, enum arithmetic arithmetic);

#endif
