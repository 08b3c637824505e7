/* The graph as it is written. A reader fills one in, calls graph_resolve, and it never changes again. */
#ifndef GRAPH_GRAPH_H
#define GRAPH_GRAPH_H

#include "graph/dtype.h"
#include "graph/expr.h"

struct op;

enum attr_type { ATTR_INT, ATTR_INTS, ATTR_REAL, ATTR_REALS, ATTR_NUMBERS, ATTR_TEXT, ATTR_DTYPE, ATTR_BLOCK };

struct attr {
    const char *name; /* as the operator spells it */
    enum attr_type type;
    bool is_list;
    struct numbers numbers; /* a dtype is one integer */
    const char *text;
};

/* The figures that `cost:` may state. */
enum stated {
    STATED_MACS,
    STATED_FLOPS,
    STATED_TRAFFIC,
    STATED_COMMUNICATION,
    STATED_IO,
    STATED_LATENCY,
    STATED_COUNT
};
extern const char *const stated_names[STATED_COUNT];

struct dim {
    symbol name;
    struct place place;
    const struct expr *value;
    bool assumed; /* the file left it open */
};

struct dims {
    ARRAY(struct dim) list;
    struct symbol_map by_name;
};

/* ROLE_STORED is what a file recorded of a node's output; it serves only if the node cannot work it out. */
enum role { ROLE_INPUT, ROLE_PARAM, ROLE_CONSTANT, ROLE_STATE, ROLE_STORED, ROLE_COUNT };
extern const char *const role_sections[ROLE_COUNT];

struct declaration {
    symbol name;
    enum role role;
    enum dtype dtype;
    bool on_host;
    bool frozen;      /* a param that is never trained, such as a running statistic */
    bool weight_only; /* a quantised param whose products product_dtype leaves alone */
    bool shapeless;   /* the shape must come from a setting */
    bool opaque;      /* the shape is unknown unless a setting gives it */
    bool literal;     /* a number written among a node's operands */
    struct place place;
    struct numbers shape, values;
    struct storage storage; /* of a param or state; without a type, it is stored as it is computed */
};

/* One use of a repeat that has a block of its own. */
struct exception {
    int index;
    symbol name;
    struct block *block;
};

/* How a node uses blocks: one for `block:`, and the bodies of loop, scan and if. */
struct use {
    symbol names[2];
    struct block *blocks[2];
    const struct expr *repeat, *when;
    struct dims with;
    ARRAY(struct exception) exceptions; /* by rising index */
    bool off_pipeline;                  /* `pp` does not count its layers */
};

/* An operand is a symbol until the graph is resolved, and then a slot of the node's block. */
enum { OPERAND_OMITTED = -1 };
#define TOP_LEVEL_SLOT(slot) (-2 - (slot))

/* How a kernel goes through its operands: in step with its output, by strides, or with another axis innermost. */
enum access { ACCESS_DENSE, ACCESS_STRIDED, ACCESS_TRANSPOSED, ACCESS_COUNT };
extern const char *const access_names[ACCESS_COUNT];

/* A file may name those up to the update. */
enum phase { PHASE_FORWARD, PHASE_RECOMPUTE, PHASE_BACKWARD, PHASE_UPDATE, PHASE_PREFILL, PHASE_DECODE, PHASE_COUNT };
extern const char *const phase_names[PHASE_COUNT];

/* One entry of a block's `nodes`: an operator, or a use of another block. */
struct node {
    symbol name, scope;
    symbol join;         /* siblings with one label read one input, and may run as one product */
    const struct op *op; /* NULL for a use of a block */
    const char *kind;    /* the operator's or block's name, after which an unnamed node is called */
    struct place place;
    int *operands;
    symbol *outputs; /* may be NULL until resolved */
    struct attr *attrs;
    struct use *use;
    const struct numbers *stated; /* STATED_COUNT of them; NULL without `cost:` */
    const struct expr *view_when; /* it is a view at the dims where this is not 0 */
    const struct expr *copies;    /* how many devices do this same work; NULL for as many as its use says */
    const char *const *made;      /* suffixes of the params that it makes, which are its last operands */
    const symbol *made_names;     /* of those params, in place of the node's name and a suffix; may be NULL */
    int operand_count, output_count, attr_count;
    int first_slot; /* of its made params, followed by its outputs */
    uint8_t made_count, phase;
    uint8_t out_dtype;                /* if set, replaces the type that the operator gives its first output */
    uint8_t stored_as, product_dtype; /* if set, they stand for the settings param_dtype and product_dtype */
    uint8_t access;
    bool follows; /* no `in`: it reads the previous node */
    bool is_view;
    bool edited; /* a setting changed or inserted it */
};

struct slot {
    symbol name;
    int producer;    /* a node of the block, or -1 */
    int declaration; /* of the block, or -1 */
};

struct block {
    symbol name;
    struct place place;
    struct dims dims;
    int_array inputs;  /* symbols; they take the first slots. The top level declares its inputs instead */
    int_array outputs; /* as operands are */
    bool lists_outputs;
    struct place outputs_place;
    ARRAY(struct declaration) declarations;
    ARRAY(struct node) nodes;
    struct symbol_map dims_read;

    ARRAY(struct slot) slots;
    int *order;     /* nodes in running order */
    int_array uses; /* the nodes that use blocks, in running order */
    int depth;      /* of the blocks inside it; -1 while that is being found */
    int visit;
};

struct setting {
    const char *key, *value;
    struct place place;
    bool assumed;       /* a size found for an open dim; it is never shown or saved as a setting */
    bool of_checkpoint; /* it is a part of a checkpoint's quantisation */
};

typedef ARRAY(struct setting) setting_array;

/* What a graph asks of its dims, in its own words. The message follows "NAME=VALUE". */
struct dim_check {
    symbol dim;
    const struct expr *holds;
    const char *otherwise;
    bool only_warns;
};

struct graph {
    struct arena arena;
    struct symbols symbols;
    const char *path, *name;
    enum dtype dtype;
    enum dtype unpacked_dtype;    /* how params that state no param_dtype are stored, if not as they are computed */
    double checkpoint_bytes;      /* of the params in the files that it was read from; 0 if there are none */
    bool assumes_dtype;           /* its source names none */
    bool imported, unconnected;   /* as the file format has them; passes ask the functions below */
    bool is_quantised_checkpoint; /* how it stores params was chosen after training, so training all of it drops that */
    bool is_written;              /* as YAML, so its places are lines that a person can edit */
    bool is_converted;            /* into YAML from a model's file, which a stack still takes it for */
    bool is_edited;               /* by node settings, which may have taken the last reader of a dim in `with` */
    bool has_product_dtypes;      /* some node has its own */
    ARRAY(struct dim_check) checks;
    const struct expr *items;
    const char *item_name;
    const char *edit_advice; /* how to make a size of the file editable; may be NULL */
    struct block top;
    ARRAY(struct block *) blocks;
    struct symbol_map blocks_by_name;
    symbol index_name;
    setting_array settings;
    string_array warnings;
};

/* Its nodes are calls that were recorded one by one. */
static inline bool graph_is_trace(const struct graph *graph)
{
    return graph->unconnected;
}

/* It says what feeds what, so nodes can be folded, fused and cached, and its memory is known. */
static inline bool graph_has_dataflow(const struct graph *graph)
{
    return !graph->unconnected;
}

/* The dtype setting overrides the types that it declares. */
static inline bool graph_retypes_floats(const struct graph *graph)
{
    return graph->imported;
}

/* Its names are an exporter's: whole paths, which no block scopes. */
static inline bool graph_has_exported_names(const struct graph *graph)
{
    return graph->imported;
}

/* It is a real model, with a framework's strides, modes and fixed params. */
static inline bool graph_is_from_framework(const struct graph *graph)
{
    return graph->imported;
}

struct graph *graph_new(const char *path);
void graph_free(struct graph *graph);

symbol graph_intern(struct graph *graph, const char *name);
const char *graph_name(const struct graph *graph, symbol name);
struct block *graph_add_block(struct graph *graph, struct fault *fault, struct place place, const char *name);
void graph_add_dim(struct graph *graph, struct fault *fault, struct dims *dims, struct dim dim);

/* Compiles an expression that stands in `block`. */
const struct expr *graph_expr(struct graph *graph, struct fault *fault, struct block *block, struct place place,
                              const char *text);

/* Compiles an expression from outside the graph, such as a setting's. */
const struct expr *graph_outside_expr(const struct graph *graph, struct arena *arena, struct fault *fault,
                                      struct place place, const char *text);

/* The block of one use of a repeat, or with `body` 1 an if's second branch. */
const struct block *block_of_use(const struct use *use, int body, int index);

struct numbers graph_integers(struct graph *graph, const int64_t *values, int count);
const struct attr *node_attr(const struct node *node, const char *name);

/* Whether the key is there and is not 0, for code that has no dims. An expression may be anything, so it counts. */
bool node_may_set(const struct node *node, const char *name);

/* Whether the path ends at one use of a repeated block, as layer.3 and layers/3 do. */
bool path_is_repeat(const char *path, void *unused);

/* An exporter's optimiser makes nodes that have no path. Those that run between two nodes of one such use get the
 * blocks that the two share as their scope. */
void adopt_strays(struct graph *graph);

/* Names the unnamed, turns names into slots, orders the nodes, and checks all that needs no dims. */
void graph_resolve(struct graph *graph, struct fault *fault);

#endif
