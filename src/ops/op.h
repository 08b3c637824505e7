/* Operators, the tensors that they see, and the work that they yield. */
#ifndef OPS_OP_H
#define OPS_OP_H

#include "graph/graph.h"

enum class { MAC, ADD_SUB, MUL, DIV, POW, EXP, LOG, SQRT, ABS, CMP, REDUCTION, CLASS_COUNT };
extern const char *const class_names[CLASS_COUNT];

enum family {
    FAMILY_ELEMENTWISE,
    FAMILY_REDUCTION,
    FAMILY_LAYOUT,
    FAMILY_VIEW,
    FAMILY_GATHER,
    FAMILY_MATMUL,
    FAMILY_CONV,
    FAMILY_ATTENTION,
    FAMILY_COLLECTIVE,
    FAMILY_OPAQUE,
    FAMILY_COUNT
};
extern const char *const family_names[FAMILY_COUNT];

/* What a tensor's content depends on. A node's outputs take the highest origin among its operands. */
enum origin { FROM_SHAPES, FROM_PARAMS, FROM_DATA };

struct tensor {
    const int64_t *dims;
    const int64_t *values; /* known for small tensors that come from constants and shapes */
    int64_t elements;
    double bytes;
    int storage; /* the tensor whose memory this one is in */
    uint8_t rank;
    uint8_t dtype;     /* of the arithmetic on it */
    uint8_t stored;    /* of its bytes */
    uint8_t quantised; /* the integer type that it was dequantised from, if any */
    uint8_t origin;
    bool known : 1;
    bool on_host : 1;
    bool persistent : 1; /* params, state, and what lives in their memory */
    bool is_state : 1;
    bool borrowed : 1; /* it has no memory of its own */
};

/* `batch` products of [m, k] by [k, n]. For attention, m counts the queries of one key-value head. */
struct gemm {
    double batch, m, n, k;
};

struct work {
    double counts[CLASS_COUNT];
    struct gemm gemm;
    double communication_bytes;
    float masked; /* the share of attention's scores that a kernel may skip */
    int ranks;
    uint8_t dtype;
    bool depthwise;
};

enum op_flag {
    OP_NEVER_FOLDED = 1 << 0,
    OP_KEEPS_VALUES = 1 << 1, /* its outputs' values follow from its operands' */
    OP_IN_PLACE = 1 << 2,
    OP_DATA_SIZED = 1 << 3, /* an assumed shape settles it; `each` counts per element of its first operand */
    OP_NO_TRAFFIC = 1 << 4,
    OP_CONTROL = 1 << 5,
    OP_ANY_ATTRS = 1 << 6,
};

enum { ANY = INT32_MAX };
#define OPERAND(i) (1U << (i))

struct call;

struct op {
    const char *name;
    enum family family;
    void (*rule)(struct call *); /* gives the outputs their shapes, and counts the work */
    int min_in, max_in;
    const char *description;

    /* NAME:TYPE, where TYPE is int (the default), ints, real, reals, numbers, text, dtype, block or A|B|C. */
    const char *attrs;
    const char *aliases;
    int min_out, max_out;       /* 0 stands for 1 */
    unsigned shape_operands;    /* whose values it needs, and which cost nothing to read */
    unsigned metadata_operands; /* of which it looks at the shape or the type alone */
    unsigned flags;
    int variant;               /* tells the rows of one rule apart */
    uint8_t each[CLASS_COUNT]; /* operations per element; the rule says of which tensor */

    /* The params that it makes when `features` or its operands call for them; NULL-terminated. */
    const char *const *makes;
    void *script; /* an operator defined in Lua */
};

struct op_registry {
    struct arena *arena;
    struct symbols keys;
    ARRAY(const struct op *) by_key;
    ARRAY(const struct op *) ops;
};

void op_registry_init(struct op_registry *registry, struct arena *arena);
void op_register(struct op_registry *registry, const struct op *op);

/* By name or alias, whatever the letter case and underscores. */
const struct op *op_find(const struct op_registry *registry, const char *name);

struct attr_schema {
    char name[40];
    enum attr_type type;
    char choices[80];
};

bool op_find_attr(const struct op *op, const char *name, struct attr_schema *schema);

static inline bool op_has_operand(unsigned mask, int i)
{
    return i < 32 && (mask & OPERAND(i));
}

static inline bool family_is_product(enum family family)
{
    return family == FAMILY_MATMUL || family == FAMILY_CONV || family == FAMILY_ATTENTION;
}

bool class_find(const char *name, enum class *found);
bool family_find(const char *name, enum family *found);
double flops_of(const double counts[CLASS_COUNT]);

/* One of a loop's or scan's body inputs. The plan makes these nodes; no file can name them. */
extern const struct op op_body_input;

#endif
