/* The plan: a graph with its blocks expanded into flat arrays. It depends on the dims only through how often
 * each block is used, so most edits keep it. */
#ifndef PLAN_PLAN_H
#define PLAN_PLAN_H

#include "base/text.h"
#include "graph/frame.h"
#include "ops/op.h"

/* One use of a block. Scope 0 is the top level, and a parent comes before its children. */
struct scope {
    const struct node *node;
    const struct block *block;
    int parent, index;
};

/* The body of a loop or scan, or a branch of an if. Region 0 is everything else. */
struct region {
    int parent, first, end;
    int condition; /* the tensor that selects a branch, or -1 */
    bool wanted;   /* the value that selects this one */
};

struct plan_node {
    const struct node *source;
    const struct op *op;
    int scope, region;
    int first_operand, operand_count, first_output, output_count;
    int body; /* a control node's first region; for a body input, which input it is */
};

struct plan_tensor {
    const struct declaration *declaration;
    symbol name;
    int scope;
    int producer;   /* -1 for what is declared */
    bool made;      /* a param that a node makes */
    bool is_output; /* of the graph */
};

struct plan {
    struct arena arena;
    int references;
    const struct graph *graph;
    int_array uses; /* how often each use ran, in the order met */
    ARRAY(struct scope) scopes;
    ARRAY(struct region) regions;
    ARRAY(struct plan_node) nodes;
    ARRAY(struct plan_tensor) tensors;
    int_array operands; /* tensors, or -1 where one is left out */
};

/* The plan for these dims. *cache is reused if it still holds, and replaced if not; it owns the reference. */
struct plan *plan_for(struct plan **cache, struct dim_context *dims);
void plan_release(struct plan *plan);

static inline const int *plan_operands(const struct plan *plan, const struct plan_node *node)
{
    return plan->operands.at + node->first_operand;
}

/* Declared as a param, or made as one by a node. */
static inline bool plan_is_param(const struct plan *plan, int tensor)
{
    const struct plan_tensor *planned = &plan->tensors.at[tensor];
    return planned->made || (planned->declaration && planned->declaration->role == ROLE_PARAM);
}

const char *plan_node_name(const struct plan *plan, struct arena *arena, int index);
const char *plan_tensor_name(const struct plan *plan, struct arena *arena, int index);

/* The blocks that hold a node, joined by '/'; empty at the top level. */
const char *plan_block_path(const struct plan *plan, struct arena *arena, int index);

/* By full name; -1 if there is none, and then `nearest` has been offered the others. */
int plan_find_node(const struct plan *plan, struct nearest *nearest);
int plan_find_tensor(const struct plan *plan, struct nearest *nearest);

#endif
