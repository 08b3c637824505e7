/* The values of dims, within one use of a block. */
#ifndef GRAPH_FRAME_H
#define GRAPH_FRAME_H

#include "graph/graph.h"

/* A setting's replacement for a top-level dim: an expression, a factor on it, or both. */
struct dim_edit {
    const struct expr *value;
    double factor;            /* 0 for none */
    const struct expr *guess; /* stands in for the file's own value, though no user set it */
};

static inline const struct expr *dim_expr(const struct dim *dim, struct dim_edit edit)
{
    return edit.value ? edit.value : edit.guess ? edit.guess : dim->value;
}

/* What all the frames of one evaluation share. */
struct dim_context {
    const struct graph *graph;
    struct fault *fault;
    const struct dim_edit *edits; /* one for each top-level dim */
    int chain;
};

/* The dims of one use of a block. A dim that it lacks is looked for in its parent. */
struct frame {
    struct dim_context *context;
    const struct frame *parent;
    const struct block *block;
    const struct use *use; /* NULL at the top level */
    int64_t index;
    struct binding {
        int64_t value;
        int state;
    } * bindings; /* the use's `with`, then the block's dims */
};

static inline int frame_binding_count(const struct block *block, const struct use *use)
{
    return block->dims.list.count + (use ? use->with.list.count : 0);
}

/* Evaluates all the dims of a frame whose fields are set, and whose bindings are zeroed. */
void frame_bind(const struct frame *frame);

/* checks.c: fails on the first of the graph's checks that these dims break, naming values that would pass. */
void require_checks(const struct dim_context *context, struct arena *scratch);

/* One of the frame's block's own dims, which is evaluated if it is not yet bound. */
int64_t frame_dim(const struct frame *frame, int index);
int64_t frame_evaluate(const struct frame *frame, const struct expr *expr);

/* The cells of `numbers` with their expressions evaluated; allocates only if there are any. */
const int64_t *frame_cells(const struct frame *frame, struct arena *arena, const struct numbers *numbers);
int64_t frame_cell(const struct frame *frame, const struct numbers *numbers, int i);
double frame_real(const struct frame *frame, const struct numbers *numbers, int i);

#endif
