/* Control flow, and the nodes whose cost is stated or cannot be known. */
#include "ops/control.h"

static int literal_count(const struct node *node, struct fault *fault, const char *name)
{
    const struct attr *attr = node_attr(node, name);
    if (attr && (attr->numbers.exprs || attr->numbers.cells[0] < 0 || attr->numbers.cells[0] > node->operand_count))
        fail(fault, node->place, "`%s` must be a plain number, and at most the number of operands", name);
    return attr ? (int)attr->numbers.cells[0] : 0;
}

struct control_operands control_operands(const struct node *node, struct fault *fault)
{
    enum control kind = node->op->control;
    int bodies = kind == CONTROL_IF ? 2 : 1;
    if (!node->use || !node->use->blocks[bodies - 1])
        fail(fault, node->place, "%s needs %s, naming a block", node->op->name,
             kind == CONTROL_IF ? "`then_branch` and `else_branch`, each" : "`body`");
    struct control_operands parts = {.leading = kind == CONTROL_LOOP ? 2 : kind == CONTROL_IF,
                                     .body_outputs = node->use->blocks[0]->outputs.count};
    parts.captures = kind == CONTROL_IF ? node->operand_count - 1 : literal_count(node, fault, "captures");
    parts.scanned = kind == CONTROL_SCAN ? literal_count(node, fault, "num_scan_inputs") : 0;
    parts.carried = node->operand_count - parts.leading - parts.scanned - parts.captures;
    if (parts.carried < 0 || (kind == CONTROL_SCAN && !parts.scanned))
        fail(fault, node->place, "%s",
             kind == CONTROL_SCAN ? "scan needs `num_scan_inputs`, and that many operands after the carried ones"
                                  : "loop reads [trips, condition, carried..., captured...]; write ~ for one left out");
    int inputs = node->operand_count - (kind == CONTROL_IF),
        least = MAX(node->output_count, parts.carried) + (kind == CONTROL_LOOP);
    for (int i = 0; i < bodies; i++) {
        const struct block *body = node->use->blocks[i];
        if (body->inputs.count != inputs || body->outputs.count < least || body->outputs.count != parts.body_outputs)
            fail(fault, node->place, "this %s needs a body with %d inputs and %d outputs, not %d and %d",
                 node->op->name, inputs, MAX(least, parts.body_outputs), body->inputs.count, body->outputs.count);
    }
    return parts;
}

static int scanned_axis(struct call *call, const char *name, int i, int rank)
{
    struct ints axes = given_ints(call, name, -1);
    return checked_axis(call, i < axes.count ? axes.at[i] : 0, rank);
}

static int64_t scan_trips(struct call *call, struct control_operands parts)
{
    int64_t trips = -1;
    for (int i = 0; i < parts.scanned; i++) {
        const struct tensor *rows = operand(call, parts.carried + i);
        if (!rows->known)
            undetermined(call, "the shape that it scans is not known");
        int64_t length = dim(rows, scanned_axis(call, "scan_input_axes", i, rows->rank));
        if (i && length != trips)
            reject(call, "it scans %" PRId64 " rows of one operand but %" PRId64 " of %s", trips, length, SHAPE(rows));
        trips = length;
    }
    return trips;
}

int64_t loop_limit(struct call *call)
{
    return optional(call, 0) && !call->in[0]->values ? INT64_MAX : MAX(given_int(call, "trips", 0, INT64_MAX), 0);
}

/* Exporters write the largest i32 or i64 as the count of a loop that only its condition ends. */
int64_t control_trips(struct call *call)
{
    struct control_operands parts = control_operands(call->node, call->fault);
    if (call->op->control == CONTROL_SCAN)
        return scan_trips(call, parts);
    const struct tensor *starts = optional(call, 1), *continues = optional(call, call->node->operand_count);
    if (starts && starts->values && !starts->values[0])
        return 0;
    int64_t trips = loop_limit(call);
    bool hidden = optional(call, 0) && !call->in[0]->values;
    bool ends = !starts || call->counted_trips || (continues && continues->values);
    if (starts && continues && continues->values && !continues->values[0])
        return MIN(trips, 1);
    if (hidden && !call->counted_trips)
        lacks_value(call, 0, "how often it runs depends on the data");
    trips = call->counted_trips ? MIN(call->counted_trips, trips) : trips;
    if (trips == INT64_MAX || (trips >= INT32_MAX && !ends))
        lacks_value(call, starts ? call->node->operand_count : 0, "how often it runs depends on the data");
    if (hidden || !ends || (starts && !starts->values))
        call->warning = "may stop early, but is costed for its full trip count";
    return trips;
}

static void hand_on(struct call *call, int i, const struct tensor *body_output)
{
    call->out[i] = *body_output;
    call->out[i].borrowed = true;
    call->out[i].storage = (int)(body_output - call->tensors);
    call->out[i].values = NULL;
}

static void repeat_body(struct call *call)
{
    struct control_operands parts = control_operands(call->node, call->fault);
    int first = call->node->operand_count + (call->op->control == CONTROL_LOOP);
    for (int i = 0; i < parts.carried; i++) {
        const struct tensor *before = operand(call, parts.leading + i), *after = operand(call, first + i);
        if (!same_dims(before, after->dims, after->rank))
            undetermined(call, "a tensor that it carries changes shape from one trip to the next");
    }
    int64_t trips = control_trips(call);
    for (int i = 0; i < call->out_count; i++) {
        const struct tensor *last = operand(call, first + i);
        if (i < parts.carried) {
            hand_on(call, i, last);
            continue;
        }
        struct shape shape = {0};
        int axis = scanned_axis(call, "scan_output_axes", i - parts.carried, last->rank + 1);
        append_dims(call, &shape, last->dims, axis);
        append_dim(call, &shape, trips);
        append_dims(call, &shape, last->dims + axis, last->rank - axis);
        emit(call, i, last->dtype, &shape);
    }
}

/* The shape pass has left out the outputs of the branch that is not taken. */
static void branch(struct call *call)
{
    int first = call->node->operand_count, count = control_operands(call->node, call->fault).body_outputs;
    for (int i = 0; i < call->out_count; i++) {
        const struct tensor *taken = optional(call, first + i) ? call->in[first + i] : operand(call, first + count + i);
        hand_on(call, i, taken);
        call->out[i].values = operand(call, 0)->values ? taken->values : NULL;
    }
}

static void body_input(struct call *call)
{
    struct control_operands parts = control_operands(call->node, call->fault);
    int scanned = call->argument.body_input - parts.leading - parts.carried;
    struct shape shape = {0};
    if (call->argument.body_input < parts.leading) {
        /* The trip's number, and the condition, which holds whenever the body runs. */
        emit(call, 0, call->argument.body_input ? BOOL : I64, &shape);
        if (call->argument.body_input)
            *value_room(call, 0) = 1;
        return;
    }
    const struct tensor *x = operand(call, 0);
    int axis = scanned < 0 ? -1 : scanned_axis(call, "scan_input_axes", scanned, x->rank);
    for (int i = 0; i < x->rank; i++)
        append_dims(call, &shape, &x->dims[i], i != axis);
    emit(call, 0, x->dtype, &shape);
}

const struct op op_body_input = {
    "body_input", FAMILY_VIEW, body_input, 0, 1, "what a body reads on one trip", .flags = OP_NEVER_FOLDED};

static void custom(struct call *call)
{
    struct ints sizes = given_ints(call, "shape", -1);
    const struct tensor *x = optional(call, 0);
    if (sizes.count < 0 && !x)
        reject(call, "with no operand, it needs the key `shape`");
    struct shape shape = {0};
    append_dims(call, &shape, sizes.count < 0 ? x->dims : sizes.at, sizes.count < 0 ? x->rank : sizes.count);
    for (int i = 0; i < call->out_count; i++)
        emit(call, i, attr_dtype(call, "dtype", x && x->known ? x->dtype : DTYPE_DEFAULT), &shape);
}

static void unknown(struct call *call)
{
    if (node_attr(call->node, "shape"))
        custom(call);
    const char *was = attr_text(call, "was", NULL);
    const char *why = was ? arena_printf(call->arena, "graphcost has no rule for %s", was) : "it is marked unknown";
    undetermined(call, attr_text(call, "why", why));
}

#define CONTROL .max_out = ANY, .flags = OP_CONTROL | OP_FILLED_BY_BODY | OP_NO_TRAFFIC
#define STATED .max_out = ANY, .flags = OP_NEVER_FOLDED | OP_NO_TRAFFIC

/* clang-format off */
const struct op control_ops[] = {
    {"loop", FAMILY_OPAQUE, repeat_body, 2, ANY, "runs `body` again and again: [trips, condition, carried...]",
     "body:block trips captures", CONTROL, .shape_operands = OPERAND(0) | OPERAND(1), .control = CONTROL_LOOP},
    {"scan", FAMILY_OPAQUE, repeat_body, 1, ANY, "runs `body` on each row: [carried..., scanned...]",
     "body:block num_scan_inputs captures scan_input_axes:ints scan_input_directions:ints scan_output_axes:ints "
     "scan_output_directions:ints", CONTROL, .control = CONTROL_SCAN},
    {"if", FAMILY_OPAQUE, branch, 1, ANY, "runs one of two blocks: [condition, their inputs...]",
     "then_branch:block else_branch:block", CONTROL, .shape_operands = OPERAND(0), .control = CONTROL_IF},
    {"custom", FAMILY_OPAQUE, custom, 0, ANY, "costs only what `cost` says", "shape:ints dtype:dtype", STATED},
    {"unknown", FAMILY_OPAQUE, unknown, 0, ANY, "a node that cannot be costed", "was:text why:text shape:ints dtype:dtype",
     STATED},
    {0},
};
/* clang-format on */
