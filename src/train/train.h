/* A training step, as nodes added to a plan whose forward pass is shaped. Each is shaped as it is made, and every
 * later pass serves it as it does any other. */
#ifndef TRAIN_TRAIN_H
#define TRAIN_TRAIN_H

#include "cost/passes.h"

/* What is known of one tensor of the forward pass. */
struct tracked {
    int gradient;     /* the sum of what its readers have given so far; -1 for none */
    int remade;       /* the same tensor, recomputed; -1 for none */
    int first_reader; /* of a trained param: the node after which its gradient is whole */
    bool varies;      /* it depends on a trained param in a way that has a gradient */
    bool is_sparse;   /* a table whose gradient has only the rows that were looked up */
};

/* A param that has its gradient, and the operand at which the forward pass first read it. */
struct finished {
    int param, node, operand;
};

/* Gradients that are reduced over the replicas together. */
struct bucket_of_gradients {
    int_array params; /* positions among the finished */
    double bytes;
    int chunk;
};

/* The step while it is made. The result has a plan of its own, whose first nodes are the forward pass. */
struct step {
    struct pass *pass;
    struct result *result;
    struct plan *plan;
    const struct training *training;
    const struct op_registry *ops;
    int forward_nodes, forward_tensors;
    struct tracked *tracked; /* by tensor of the forward pass */
    int_array operands;      /* of the node that is being made */
    ARRAY(struct finished) finished;
    struct bucket_of_gradients buckets[2]; /* that are filling: of other params, and of experts */
    ARRAY(struct bucket_of_gradients) sent;
    bool follows_strides;           /* only an exported program says which of its layout calls are free */
    ARRAY(const int64_t *) strides; /* by gradient; NULL, or past the end, if it is row-major */
    bool *is_orthogonalised;        /* by tensor of the forward pass; NULL unless the optimiser is Muon */
    int first_varying;              /* the first node that has a gradient */
    struct segment {
        int_array nodes;
        bool is_remade;
    } * segments;
};

/* The passes, in order. The first comes after the forward shapes, the second after placement, the third after fusion.
 */
struct step *add_training_step(struct pass *pass, const struct op_registry *ops);
void settle_what_is_kept(struct step *step);
void remake_fused_tensors(struct pass *pass);

/* step.c */

/* A node with one output, made for a forward node. */
struct plan_node made_for(const struct step *step, int of, const struct op *op, const char *suffix, int part);

/* Adds the node with step->operands and shapes it. It runs as often as its forward node. Returns its first output. */
int step_add(struct step *step, struct plan_node node);
int step_add_pair(struct step *step, struct plan_node node, int first, int second);

/* A tensor that no node makes, shaped like `model` and called after it. It is resident from its first reader on. */
int step_buffer(struct step *step, int model, const char *suffix, enum dtype dtype);

/* The tensor that `id` is a view of, before tensors are placed. */
int viewed_tensor(const struct result *result, int id);

/* A node's operand is no longer read, and `source` is read in its place unless that is -1. */
void read_instead(struct pass *pass, int node, int operand, int source);

/* nodes.c: operators that only a step has */
extern const struct op op_add_gradients, op_accumulate, op_store_gradient, op_straighten, op_trip_gradient,
    op_stack_gradient, op_unknown_gradient;

/* autocast.c */
void take_up_autocasts(struct step *step);

/* muon.c */
void find_muon_matrices(struct step *step);

/* Adds the iterations for a param, and returns the step that they make. */
int orthogonalise(struct step *step, const struct finished *each);

/* sparse.c */
void find_sparse_tables(struct step *step);
double rows_in(const struct step *step, int tensor);

/* Cuts a gradient of the table down to this many rows, each with its index. */
void keep_rows(struct step *step, int gradient, int table, double rows);

/* backward.c */
void add_gradients(struct step *step);

/* Adds `gradient`, which node `from` made for one of its operands, to what that tensor has. */
void contribute(struct step *step, int tensor, int gradient, int from, int operand);

/* strides.c */

/* The gradient of a node's first output, and its first operand, as its gradients read them: copied if need be. */
int straightened_gradient(struct step *step, int index);
int straightened_input(struct step *step, int index);

/* Notes how the outputs of a made node lie, and gives it its access. */
void follow_strides(struct step *step, int index);
void lay_out_like(struct step *step, int gradient, int forward_tensor);

/* loops.c */

/* The output of its loop's body that becomes this body input on the next trip; -1 if it is no such input. */
int carried_output(const struct step *step, int index);
void repeat_for_chunks(struct step *step);
bool vary_carried_inputs(struct step *step, int control);
void enter_bodies(struct step *step, int control);
void leave_body(struct step *step, int body_input);
void keep_each_trip(struct step *step);

/* recompute.c */
void find_segments(struct step *step);

/* What a gradient of `node` reads for a forward tensor: that tensor, or the remade one. Recomputes the segment if need
 * be. */
int kept_form(struct step *step, int node, int tensor);
void cancel_useless_recomputation(struct step *step);

/* replicas.c */

/* Takes the gradient that was finished last. */
void reduce_gradient(struct step *step);
void send_last_buckets(struct step *step);
void gather_updated_params(struct step *step);
void mirror_hold(struct step *step, int index);

/* update.c */
void require_trained_params(const struct step *step);
_Noreturn void fail_unreached(const struct step *step);

/* After the backward pass: a param that has no gradient is not trained. Warns of all that is left out. */
void drop_unreached_params(struct step *step);

/* This replica's part of a param, or of its gradient, under ZeRO. */
int shard_of(struct step *step, int tensor, int param);

void finish_gradient(struct step *step, int param, int node, int operand);
void add_update(struct step *step);

#endif
