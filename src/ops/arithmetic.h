#ifndef OPS_ARITHMETIC_H
#define OPS_ARITHMETIC_H

/* What an elementwise or reducing operator computes. Those before SUM take one value. */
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
    LOGARITHM,
    EXPONENTIAL,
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

#endif
