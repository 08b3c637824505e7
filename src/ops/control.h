/* Loop, scan and if. Their bodies are inlined in the plan, and the node itself runs last: its operands are
 * those that were written, followed by the outputs of each body. */
#ifndef OPS_CONTROL_H
#define OPS_CONTROL_H

#include "ops/call.h"

/* How a control node's written operands divide. The trailing `captures` reach the body unchanged. */
struct control_operands {
    int leading; /* a loop's trip count and condition, or an if's condition */
    int carried, scanned, captures;
    int body_outputs;
};

/* Fails if the bodies' inputs and outputs do not suit the node. */
struct control_operands control_operands(const struct node *node, struct fault *fault);

/* The most trips that a loop's own count allows; INT64_MAX if it has none, or none that is known. */
int64_t loop_limit(struct call *call);

/* How often a loop's or scan's body runs. */
int64_t control_trips(struct call *call);

#endif
