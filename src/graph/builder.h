/* Filling in a graph. Every reader adds its tensors and nodes through these, and then calls graph_resolve. */
#ifndef GRAPH_BUILDER_H
#define GRAPH_BUILDER_H

#include "graph/graph.h"

void graph_declare(struct graph *graph, struct block *block, struct declaration declaration);

/* Declares a tensor of fixed sizes, and returns its name. */
symbol graph_declare_sized(struct graph *graph, struct block *block, struct place place, const char *name,
                           enum role role, enum dtype dtype, const int64_t *dims, int rank);

/* Appends the node as it stands. A node of an operator comes through add_op_node, which checks it first. */
void graph_add_node(struct graph *graph, struct fault *fault, struct block *block, struct node node);

/* The block yields these tensors, and not those that nothing reads. */
void graph_set_outputs(struct graph *graph, struct block *block, struct place place, const symbol *names, int count);

/* Each copies the name, and the text or values. */
void add_attr(struct graph *graph, struct node *node, struct attr attr);
void add_int_attr(struct graph *graph, struct node *node, const char *name, enum attr_type type, int64_t value);
void add_ints_attr(struct graph *graph, struct node *node, const char *name, const int64_t *values, int count);
void add_text_attr(struct graph *graph, struct node *node, const char *name, const char *text);

/* Start one as {.arena = ARENA}. */
struct mistakes {
    struct arena *arena;
    int count;
    struct fault *faults; /* in the order of their lines */
};

/* Runs a part that others do not depend on. If it fails, notes why and returns false; but without `mistakes`, or once
 * there are ten, the failure passes on. */
bool tolerate(struct mistakes *mistakes, struct fault *fault, void (*body)(void *), void *context);

/* Runs the whole, and then fails with the first mistake, if there was any, and the later ones as lines under it. */
void report_mistakes(struct mistakes *mistakes, struct fault *fault, void (*body)(void *), void *context);

/* As graph_resolve, but it goes on past an unknown tensor. */
void graph_resolve_past(struct graph *graph, struct fault *fault, struct mistakes *mistakes);

#endif
