/* Calls of PyTorch's ATen operators, and their lowering to nodes. An archive and a trace both describe their calls in
 * these terms, and share the tables that map them. */
#ifndef TORCH_ATEN_H
#define TORCH_ATEN_H

#include "base/bounds.h"
#include "base/text.h"
#include "load/load.h"

/* Whether a call copies can change when a dim is 1. So sizes and strides are followed at several points: the example,
 * and then with each of the first dims at 1. */
enum { ATEN_POINTS = 4 };

struct aten_size {
    int64_t at[ATEN_POINTS];
    const char *expr; /* over the graph's dims; NULL if the size is fixed */
};

struct aten_tensor {
    symbol name;
    enum dtype dtype;                  /* DTYPE_DEFAULT if it is not recorded */
    int rank;                          /* -1 if the sizes are not recorded */
    struct aten_size *sizes, *strides; /* the strides may be NULL */
    bool made;                         /* a node or a declaration gives it */
    bool from_inputs;                  /* its values depend on those of an archive's inputs */

    /* A view shares its base's memory, so a write to either is seen through both. */
    struct aten_tensor *base;
    struct aten_tensor *written; /* of a base: the result of the last call that wrote to it */
    struct aten_tensor *seen;    /* the last such result that this tensor's name stands for */
};

/* An argument that was left out, or not recorded, is ATEN_NONE. Switches are integers. */
enum aten_kind { ATEN_NONE, ATEN_TENSORS, ATEN_INTS, ATEN_REALS, ATEN_TEXT, ATEN_DTYPE };

/* PyTorch's numbers for memory formats. */
enum { CONTIGUOUS_FORMAT, PRESERVE_FORMAT, CHANNELS_LAST, CHANNELS_LAST_3D };

struct aten_arg {
    const char *name; /* NULL if it is known by its position alone */
    enum aten_kind kind;
    int count;                    /* 1 for a lone value */
    struct aten_tensor **tensors; /* an item may be NULL */
    const struct aten_size *ints;
    const double *reals;
    const char *text;
    enum dtype dtype;
};

/* How a call's first result lies in memory. */
enum aten_layout {
    LAYOUT_OWN,       /* as recorded, or as the row's function says */
    LAYOUT_KEPT,      /* in the order of its largest operand */
    LAYOUT_ROW_MAJOR, /* the first argument is copied unless it is row-major too */
    LAYOUT_RESHAPED,  /* a view of the first argument's elements, in their order */
};

struct aten_call;

/* A recipe is steps separated by ';', each of them `[LABEL:] OPERATOR WORD...`:
 *   self           an operand: an argument, a label, a number, or ~ for none; a list gives all its items
 *   axis=dim|0     an attribute, from the first choice that is there; a tensor gives its sizes or its dtype
 *   axes=dim!      the call cannot be lowered without it
 *   equation='ij   an attribute that is this text
 *   view           the node is a view
 *   >0  >t         an output: one of the call's results, or a label for later steps
 * The step without a label is the call's own node, and yields result 0 unless it names its outputs. A labelled step is
 * a helper, NAME.LABEL. The recorded result 0 is the argument `result`. */
struct aten_row {
    const char *names;     /* without the overload, and without the namespace if that is aten */
    const char *signature; /* the arguments' names, in their order */
    const char *recipe;
    enum aten_layout layout;
    void (*lower)(struct aten_call *); /* if the recipe alone will not do; it decides whether to follow it */
};

/* Each table ends with a row that has no names. */
extern const struct aten_row aten_elementwise_rows[], aten_view_rows[], aten_layout_rows[], aten_reduction_rows[],
    aten_layer_rows[], aten_contraction_rows[];

/* What all calls of one file share. It lives in the loader's scratch arena. */
struct aten {
    struct loader *loader;
    struct symbols names;
    ARRAY(const struct aten_row *) rows;
    const char *dims[ATEN_POINTS]; /* the dim that is 1 at each point but the first, or NULL */
    bool assumes_ranks;            /* a call needs the dim `ranks` */
    bool adds_hidden_work;         /* the casts and copies that a call makes inside; a trace lists those itself */
};

struct aten_call {
    struct aten *aten;
    struct block *block;
    struct place place;
    const char *op; /* "addmm", "add_" */
    const char *name;
    symbol scope;
    struct aten_arg *args; /* lowering may rewrite them */
    int arg_count, result_count;
    struct aten_tensor **results; /* named; those that a node yields come back `made` */

    int own_node; /* comes back: the index in the block of the node that has the call's name */

    const struct aten_row *row;
    bool in_place;
    ARRAY(struct aten_arg) bound;
};

void aten_init(struct aten *aten, struct loader *loader);

/* Earlier rows win over later ones with the same name. */
void aten_add_rows(struct aten *aten, const struct aten_row *rows);

/* `add_` finds the row of `add`. NULL if there is none. */
const struct aten_row *aten_find(const struct aten *aten, const char *op);

/* False, with nothing added, if the operator has no row or the row cannot take these arguments. */
bool aten_lower(struct aten_call *call);

/* For the rows' functions, which run under aten_lower */

#define ATEN_SCRATCH(call) ((call)->aten->loader->scratch)

_Noreturn void aten_refuse(const struct aten_call *call);
void aten_follow(struct aten_call *call, const char *recipe, ...) PRINTF_LIKE(2, 3);

/* Follows one step over [batch, channels, spatial...], whose operand may lack the batch. */
void aten_follow_batched(struct aten_call *call, const char *operand, int axes, const char *step, bool has_indices);

/* Binds `pads` to the argument `padding`, on both sides of each axis. */
void aten_bind_pads(struct aten_call *call);

/* NULL if the argument is absent or None. */
const struct aten_arg *aten_arg(const struct aten_call *call, const char *name);
struct aten_tensor *aten_optional(const struct aten_call *call, const char *name);

/* Each refuses the call if the argument is of another kind. A tensor has its sizes. */
struct aten_tensor *aten_tensor(const struct aten_call *call, const char *name);
int64_t aten_int(const struct aten_call *call, const char *name, int64_t otherwise);
double aten_real(const struct aten_call *call, const char *name, double otherwise);
const char *aten_text(const struct aten_call *call, const char *name, const char *otherwise);
const struct aten_arg *aten_list(const struct aten_call *call, const char *name, enum aten_kind kind);

/* Counted from the front, whichever way the argument counts. */
int aten_axis(const struct aten_call *call, const char *name, int otherwise, int rank);
int aten_wrap_axis(const struct aten_call *call, int64_t axis, int rank);

/* A bound name hides an argument of that name. The values are copied. */
void aten_bind_tensors(struct aten_call *call, const char *name, struct aten_tensor *const *tensors, int count);
void aten_bind_ints(struct aten_call *call, const char *name, const struct aten_size *ints, int count);

struct aten_size aten_fixed(int64_t value);
struct aten_size aten_sum(struct arena *arena, struct aten_size a, struct aten_size b);
struct numbers aten_numbers(struct loader *loader, struct block *block, const struct aten_size *sizes, int count);

#endif
