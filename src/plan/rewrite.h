/* Rewrites: a plan made from another, node by node. They see no shapes, so a rewritten plan is kept for as long as
 * the plan and the settings that it came from. */
#ifndef PLAN_REWRITE_H
#define PLAN_REWRITE_H

#include "plan/plan.h"

/* A rewrite under way. The declared tensors are copied first, and keep their order. */
struct rewrite {
    const struct plan *from;
    struct plan *to;
    struct fault *fault;
    struct arena scratch;
    int *tensors;       /* for each of `from`, the one of `to` that later nodes read in its place */
    int_array operands; /* of the node at hand, as tensors of `to`; they may be changed before it is kept */
};

/* `fill` calls rewrite_each. The new plan has one reference. */
struct plan *plan_rewritten(const struct plan *from, struct fault *fault, void (*fill)(struct rewrite *, void *),
                            void *context);

/* Calls `visit` with each node of `from`, which it keeps, or replaces so that each output has a tensor. The new
 * plan's tensors have their names only once this returns. */
void rewrite_each(struct rewrite *rewrite, void (*visit)(struct rewrite *, int node, void *), void *context);

/* Makes another node the one at hand. */
void rewrite_take_operands(struct rewrite *rewrite, int index);

/* Adds the node under its own name, as `op`, with rewrite->operands and with room for more outputs. Returns it. */
int rewrite_keep(struct rewrite *rewrite, int node, const struct op *op, int spare_outputs);

/* Adds a node that is called after `node`, and returns its first output. */
int rewrite_add(struct rewrite *rewrite, int node, const struct op *op, const char *suffix, const int *operands,
                int count);

/* What each tensor depends on, as far as the wiring tells. */
const enum origin *plan_origins(const struct plan *plan, struct arena *arena);

/* The operand of a product that comes from params, when its other factor is data; else -1. */
int weight_operand(const struct plan *plan, const enum origin *origins, int index);

/* The param that a tensor is made from, through first operands; -1 if there is none. */
int underlying_param(const struct plan *plan, int tensor);

/* pieces.c */

/* Nodes first to end. A layer is a use of a repeated block with a product in it; in a graph with none, one product. */
struct piece {
    int first, end;
    bool is_layer;
};

struct pieces {
    struct piece *at;
    int count, capacity;
};

/* They cover the plan, in order. */
struct pieces plan_pieces(const struct plan *plan, struct arena *arena);

/* Whether a pipeline leaves the layers in this use uncounted. A tower's are no measure of the others, and an encoder
 * that only some steps of a request run must not move the cuts from one step to the next. */
bool stands_aside(const struct use *use, bool trains);

/* The same, but only the layers that a pipeline shares out are marked. */
struct pieces plan_staged_pieces(const struct plan *plan, struct arena *arena, bool trains);

/* By tensor: whether it is a param that tokens are routed to. */
const bool *plan_expert_params(const struct plan *plan, struct arena *arena);

/* By node: whether it is the last product before a choice, such as a top-k or the experts that tokens go to. */
const bool *plan_routers(const struct plan *plan, const enum origin *origins, struct arena *arena);

#endif
