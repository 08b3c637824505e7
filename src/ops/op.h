/* Operators, the tensors that they see, and the work that they yield. */
#ifndef OPS_OP_H
#define OPS_OP_H

#include "graph/graph.h"
#include "ops/arithmetic.h"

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

/* A tensor in one evaluation. A rule gives its outputs a shape, a type and values; the shape pass does the rest. */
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
    uint8_t updates;  /* 1 + the operand of its producer that it overwrites in place, or 0 */
    uint8_t holds;    /* the kind of memory that a gradient or a state of training is, or 0 */
    bool trained : 1; /* a param that training updates, or a view of one */
    bool known : 1;
    bool on_host : 1;
    bool on_both : 1;    /* the device and the host each read it from their own memory */
    bool persistent : 1; /* params, state, and what lives in their memory */
    bool is_state : 1;
    bool borrowed : 1; /* it has no memory of its own */
};

/* `batch` products of [m, k] by [k, n]. For attention, m counts the queries of one key-value head. */
struct gemm {
    double batch, m, n, k;
};

enum { WRT_INPUT = 1, WRT_WEIGHTS = 2, WRT_BIAS = 4 };

/* The axis of a cluster along which a collective's ranks lie. */
enum mesh { MESH_NONE, MESH_TP, MESH_CP, MESH_EP, MESH_DP, MESH_PP, MESH_COUNT };

/* What one run of a node does, on any device. */
struct work {
    double counts[CLASS_COUNT];
    struct gemm gemm;
    double communication_bytes;
    double updated;     /* the share of each output with `updates` that is written; of an append's, that is dropped */
    double idle;        /* the share of its params that one item does not use */
    double folded_macs; /* what a folded product would count; its work is otherwise all zero */
    const char *why_unknown; /* of a node that cannot be costed, whose work is otherwise all zero */
    float masked;            /* the share of attention's scores that is of no use */
    int ranks;
    uint8_t dtype;
    uint8_t gradient; /* of a gradient node: for which parts of the forward node, whose geometry this is */
    uint8_t mesh;
    bool depthwise;
    bool computes_masked; /* as a plain product does */
};

/* The share of the work that a kernel may skip. */
static inline float skipped_share(const struct work *work)
{
    return work->computes_masked ? 0 : work->masked;
}

enum op_flag {
    OP_NEVER_FOLDED = 1 << 0,
    OP_KEEPS_VALUES = 1 << 1, /* its outputs' values follow from its operands' */
    OP_APPENDS = 1 << 2,      /* output 0 is the state in operand 0, grown in place */
    OP_DATA_SIZED = 1 << 3,   /* an assumed shape settles it; `each` counts per element of its first operand */
    OP_NO_TRAFFIC = 1 << 4,
    OP_CONTROL = 1 << 5,
    OP_ANY_ATTRS = 1 << 6,
    OP_CENTRES = 1 << 7,          /* a norm that takes the mean away */
    OP_INTEGER_SUMS = 1 << 8,     /* a product whose output is i32 */
    OP_RESCALES = 1 << 9,         /* a product of integers that is multiplied back to scale */
    OP_QUANTISES_INPUT = 1 << 10, /* a product does so first, into u8 */
    OP_CHANNELS_LAST = 1 << 11,   /* the default of its `channels_last` */
    OP_TURNED_WEIGHTS = 1 << 12,  /* axis 1 of its weights comes last */
    OP_TAKES_UNKNOWN = 1 << 13,   /* its rule runs on operands of unknown shape, and emits what it still can */
    OP_KEEPS_PLACE = 1 << 14,     /* it stays where it is in the running order, alone, even if it is free */
    OP_TRANSPOSES = 1 << 15,
    OP_CONCATENATES = 1 << 16,
    OP_SLICES = 1 << 17,
    OP_ONLY_COPIES = 1 << 18,     /* each element, perhaps into another type */
    OP_SAVES_INPUT = 1 << 19,     /* only for the gradient of the node that follows it */
    OP_WEIGHS_SCORES = 1 << 20,   /* between two products, it makes them attention */
    OP_SPLITS_TO_TRAIN = 1 << 21, /* into a log-softmax and a pick */
    OP_CAN_UNFUSE = 1 << 22,      /* into its products and its softmax */
    OP_SUMS_GRADIENTS = 1 << 23,
    OP_ONE_EXPERT_LAYER = 1 << 24, /* it multiplies by one matrix of each expert, so it may have adapters */
    OP_READ_BY_HOST = 1 << 25,     /* the sizes of what follows depend on its result */
    OP_TAKES_CHUNKS = 1 << 26,     /* in training, what follows runs for each part of its operand in turn */
    OP_NORMS_IN_STEPS = 1 << 27,   /* without a kernel of its own, it is a widening, an RMS, a narrowing and a scale */
    OP_REGROUPS = 1 << 28,         /* it sorts rows by expert, which a merged dispatch has done already */
    OP_FILLED_BY_BODY = 1 << 29,   /* a loop's or a branch's nodes write its outputs in place, so it has no launch */
    OP_SPREADS = 1 << 30,          /* a transposed convolution, whose weights are [in, out / groups, kernel...] */
};

enum control { NOT_CONTROL, CONTROL_LOOP, CONTROL_SCAN, CONTROL_IF };

enum collective { NOT_COLLECTIVE, ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, ALL_TO_ALL, BROADCAST };

/* Which operand plays each part. Operand 0 is always the main input, so 0 means that there is no such operand. */
struct operand_roles {
    uint8_t weights; /* a product's second factor */
    uint8_t bias, addend;
    uint8_t output_type; /* the output has this one's dtype */
    uint8_t updates;     /* what a scatter writes */
    uint8_t scales;
    uint8_t cosines, positions;
    uint8_t last_keys; /* the position of each sequence's last key */
    uint8_t mask, past, past_length, sinks;
};

/* In place of the bytes read of an operand that is neither read nor kept alive. */
enum { NOT_READ = -1 };

enum { ANY = INT32_MAX };
#define OPERAND(i) (1U << (i))

struct call;
struct gradient;

/* One row of an operator table. Rows that share a rule differ in the fields after `flags`. */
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
    unsigned data_operands;     /* of a quantised elementwise operator; the rest are scales and zero points */
    unsigned packed_operands;   /* into whose bytes a file may pack values of a few bits */
    unsigned choice_operands;   /* scores that it chooses among, or the experts that were chosen */
    unsigned statistics;        /* running ones, which are never trained */
    unsigned index_outputs;     /* those that are i64 even when their shape is not known */
    unsigned flags;
    struct operand_roles roles;
    enum arithmetic arithmetic;
    enum collective collective;
    enum control control;
    bool is_generated;                /* a compiler wrote it for one program */
    uint8_t gates;                    /* of a recurrent cell */
    uint8_t each[CLASS_COUNT];        /* operations per element; the rule says of which tensor */
    uint8_t each_result[CLASS_COUNT]; /* operations per result of a reduction, once it is reduced */
    const struct gradient *gradient;  /* NULL for its family's */
    const char *in_training;          /* the row that takes its place in training, if any */

    /* The params that it makes when `features` or its operands call for them; NULL-terminated. */
    const char *const *makes;
    void *script;              /* an operator defined in Lua */
    const struct op *forward;  /* the operator that this one is the gradient of */
    const struct op *backward; /* the row NAME_grad, which the registry makes */
};

/* The operators that a graph may name: the built-in tables, and those that scripts add. */
struct op_registry {
    struct arena *arena;
    struct symbols keys;
    ARRAY(const struct op *) by_key;
    ARRAY(const struct op *) ops;
};

void op_registry_init(struct op_registry *registry, struct arena *arena);

/* The registry keeps a copy of the row. */
void op_register(struct op_registry *registry, const struct op *row);

/* By name or alias, whatever the letter case and underscores. NAME_grad is found too. */
const struct op *op_find(const struct op_registry *registry, const char *name);

/* One word of a row's `attrs`. */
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

/* Whether its outputs' values may follow from its operands'. */
static inline bool op_carries_values(const struct op *op)
{
    return op->flags & OP_KEEPS_VALUES || (op->family == FAMILY_ELEMENTWISE && op->arithmetic);
}

static inline bool family_is_product(enum family family)
{
    return family == FAMILY_MATMUL || family == FAMILY_CONV || family == FAMILY_ATTENTION;
}

bool class_find(const char *name, enum class *found);
bool family_find(const char *name, enum family *found);

/* One of a loop's or scan's body inputs. The plan makes these nodes; no file can name them. */
extern const struct op op_body_input;

#endif
