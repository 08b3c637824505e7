/* The shape pass: runs each node's rule in plan order, and settles what its outputs are made from. */
#include "cost/passes.h"

#include "ops/control.h"

#include <math.h>

struct walk {
    struct call call; /* first, so that a rule's call leads back here */
    struct pass *pass;
    struct result *result;
    ARRAY(const struct tensor *) operands;
    enum { UNDECIDED, TAKEN, NOT_TAKEN } * regions;
    int cursor, warnings;
    bool in_rule;
};

static void warn(struct walk *walk, const char *what, const char *detail)
{
    if (++walk->warnings <= MOST_NODE_WARNINGS)
        result_warn(walk->result, WARNING_NODE, "node '%s' %s%s",
                    plan_node_name(walk->result->plan, &walk->pass->scratch, walk->cursor), what, detail);
}

static void make_param(struct call *call, int operand, const struct shape *shape)
{
    struct walk *walk = (struct walk *)call;
    const struct plan *plan = walk->result->plan;
    declare_made_param(walk->pass, call->index, plan_operands(plan, &plan->nodes.at[call->index])[operand], shape);
    call->read[operand] = call->in[operand]->bytes;
}

static void begin_call(struct call *call, const struct result *result, int index, const struct tensor **operands)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    const int *ids = plan_operands(result->plan, node);
    call->frame = &result->frames[node->scope];
    call->node = node->source;
    call->op = node->op;
    call->in = operands;
    call->in_count = node->operand_count;
    call->out_count = node->output_count;
    call->ordinal = node->body;
    call->index = index;
    call->undetermined = call->warning = NULL;
    for (int i = 0; i < node->operand_count; i++) {
        operands[i] = ids[i] < 0 ? NULL : &result->tensors[ids[i]];
        call->read[i] = operands[i] ? operands[i]->bytes : 0;
    }
}

/* Shapes are still computed in floats when the dtype setting makes the data integers. */
static void choose_types(struct call *call, bool reads_data)
{
    const struct graph *graph = result_graph(call->result);
    bool retyped = reads_data || dtype_is_float(call->result->dtype);
    call->default_dtype = retyped ? call->result->dtype : graph->dtype;
    call->every_float = retyped && graph->imported ? call->result->config.dtype : DTYPE_DEFAULT;
}

static struct call new_call(const struct result *result, struct fault *fault, struct arena *arena)
{
    struct call call = {fault, arena, .result = result};
    choose_types(&call, true);
    return call;
}

static bool is_taken(struct walk *walk, int index)
{
    const struct region *region = &walk->result->plan->regions.at[index];
    if (index && walk->regions[index] == UNDECIDED) {
        const struct tensor *condition = region->condition < 0 ? NULL : &walk->result->tensors[region->condition];
        bool refused = condition && condition->values && (value_real(condition, 0) != 0) != region->wanted;
        walk->regions[index] = !refused && is_taken(walk, region->parent) ? TAKEN : NOT_TAKEN;
    }
    return walk->regions[index] != NOT_TAKEN;
}

static void set_region(struct walk *walk, int index, enum status status, const char *why)
{
    const struct region *region = &walk->result->plan->regions.at[index];
    for (struct node_cost *cost = walk->result->nodes + region->first; cost < walk->result->nodes + region->end; cost++)
        if (cost->status == STATUS_RUNS || status == STATUS_SKIPPED)
            *cost = (struct node_cost){.status = (uint8_t)status,
                                       .why_unknown = why,
                                       .group = -1,
                                       .kernel = -1,
                                       .runs = why != NULL,
                                       .ordered = why != NULL};
}

static double region_ms(const struct walk *walk, int index)
{
    const struct region *region = &walk->result->plan->regions.at[index];
    double ms = 0;
    for (int i = region->first; i < region->end; i++)
        ms += walk->result->nodes[i].status == STATUS_UNKNOWN
                  ? HUGE_VAL
                  : walk->result->nodes[i].alone_ms * walk->result->nodes[i].runs;
    return ms;
}

/* Says how often each body runs, now that its nodes are costed once each. */
static void settle_bodies(struct walk *walk, const struct plan_node *node)
{
    struct call *call = &walk->call;
    if (node->op->control != CONTROL_IF) {
        double trips = (double)control_trips(call);
        const struct region *body = &walk->result->plan->regions.at[node->body];
        for (int i = body->first; i < body->end; i++) {
            if (trips > 1 && walk->result->plan->nodes.at[i].op->flags & OP_APPENDS)
                undetermined(call, "a cache in its body grows from one trip to the next");
            walk->result->nodes[i].runs *= trips;
        }
        if (!trips)
            set_region(walk, node->body, STATUS_SKIPPED, NULL);
        return;
    }
    int dropped = is_taken(walk, node->body);
    if (is_taken(walk, node->body) && is_taken(walk, node->body + 1)) {
        dropped = region_ms(walk, node->body) >= region_ms(walk, node->body + 1);
        warn(walk, "branches on data, so it is costed as its dearer branch: ", dropped ? "then" : "else");
        set_region(walk, node->body + dropped, STATUS_SKIPPED, NULL);
    }
    int count = (node->operand_count - node->source->operand_count) / 2;
    for (int i = 0; i < count; i++)
        call->in[node->source->operand_count + dropped * count + i] = NULL;
}

/* What the node's operands make of it, and which of them it reads. */
struct lineage {
    enum origin origin;
    double param_bytes;
    int sources; /* operands whose data it uses */
    double host_bytes;
};

static struct lineage trace_operands(struct walk *walk)
{
    const struct call *call = &walk->call;
    struct lineage lineage = {0};
    for (int i = 0; i < call->in_count; i++) {
        const struct tensor *x = call->in[i];
        if (!x || op_has_operand(call->op->metadata_operands, i)) {
            call->read[i] = NOT_READ;
            continue;
        }
        lineage.origin = MAX(lineage.origin, (enum origin)x->origin);
        if (op_has_operand(call->op->shape_operands, i)) {
            call->read[i] = x->origin == FROM_DATA ? 0 : NOT_READ;
            continue;
        }
        lineage.sources++;
        lineage.host_bytes += x->on_host ? x->bytes : 0;
        lineage.param_bytes += x->origin == FROM_PARAMS ? x->bytes : 0;
        if (x->origin == FROM_SHAPES && x->elements == 1)
            call->read[i] = NOT_READ;
    }
    return lineage;
}

/* An output that is a part or a rearrangement of `source` is stored as it is. */
static void store_like(struct tensor *out, const struct tensor *source)
{
    if (out->dtype != source->dtype || !source->elements)
        return;
    out->stored = source->stored;
    out->quantised = source->quantised;
    out->bytes = out->elements == source->elements
                     ? source->bytes
                     : ceil(source->bytes / (double)source->elements * (double)out->elements * (1 - 0x1p-50));
}

static void place_output(struct walk *walk, int i, const struct lineage *lineage, bool is_view)
{
    const struct call *call = &walk->call;
    const struct tensor *source = optional(call, 0);
    struct tensor *out = &call->out[i];
    enum family family = call->op->family;
    if (out->borrowed) {
        out->origin = MAX(out->origin, (uint8_t)lineage->origin);
        return;
    }
    out->origin = (uint8_t)lineage->origin;
    out->storage = (int)(out - walk->result->tensors);
    out->bytes = tensor_bytes(walk->result, (double)out->elements, out->stored);
    bool rearranges = lineage->sources == 1 && (is_view || (out->origin == FROM_PARAMS && family == FAMILY_LAYOUT));
    if (source && (rearranges || (out->origin == FROM_PARAMS && family == FAMILY_GATHER)))
        store_like(out, source);
    if (source && family == FAMILY_LAYOUT && lineage->sources == 1)
        out->quantised = source->quantised;
    if (is_view && source && lineage->sources == 1) {
        out->storage = source->storage;
        out->bytes = MIN(out->bytes, source->bytes);
        out->on_host = source->on_host;
        out->borrowed = true;
    } else if (out->origin == FROM_PARAMS) {
        out->bytes = lineage->param_bytes ? MIN(out->bytes, lineage->param_bytes) : out->bytes;
        out->on_host = lineage->host_bytes > 0;
        out->persistent = true;
    } else if (source && call->op->flags & OP_APPENDS) {
        out->stored = source->stored;
        out->bytes = tensor_bytes(walk->result, (double)out->elements, out->stored);
        out->persistent = out->is_state = true;
        walk->result->summary.state_bytes += out->bytes - source->bytes;
    } else {
        out->borrowed = is_view && out->origin == FROM_DATA;
    }
}

static void settle_node(struct walk *walk, struct node_cost *cost)
{
    const struct call *call = &walk->call;
    const struct op *op = call->op;
    struct lineage lineage = trace_operands(walk);
    bool is_view = op->family == FAMILY_VIEW || (call->node->is_view && op != &op_body_input),
         stated = call->node->stated && op != &op_body_input;
    /* What is made from params on both sides of the host link has no one place to be kept. */
    bool straddles = op->family == FAMILY_LAYOUT && lineage.host_bytes > 0 && lineage.host_bytes < lineage.param_bytes;
    bool unfolded = lineage.origin == FROM_PARAMS && (straddles || (!walk->result->config.fold && !is_view));
    if (op->flags & OP_NEVER_FOLDED || stated || unfolded || cost->status == STATUS_UNKNOWN)
        lineage.origin = FROM_DATA;
    for (int i = 0; i < call->out_count; i++)
        place_output(walk, i, &lineage, is_view);
    if (cost->status != STATUS_UNKNOWN) {
        bool is_free = (is_view || op->flags & OP_CONTROL) && !stated;
        cost->status = lineage.origin != FROM_DATA ? STATUS_FOLDED : is_free ? STATUS_VIEW : STATUS_RUNS;
    }
    cost->ordered = cost->status != STATUS_FOLDED && !(cost->status == STATUS_VIEW && is_view && lineage.sources <= 1);
    if (cost->status != STATUS_RUNS) {
        cost->work = (struct work){0};
        return;
    }
    if (!cost->work.dtype) {
        const struct tensor *x = optional(call, 0);
        cost->work.dtype = x && x->dtype != BOOL && x->origin == FROM_DATA ? x->dtype
                           : call->out_count                               ? call->out->dtype
                                                                           : (uint8_t)call->default_dtype;
    }
    price_alone(walk->pass, walk->cursor);
}

/* Returns whether every output has a shape after all. */
static bool assume_outputs(struct walk *walk, struct text *remedy)
{
    const struct call *call = &walk->call;
    const struct plan *plan = walk->result->plan;
    const struct tensor *x = optional(call, 0);
    bool all = true;
    for (int i = 0; i < call->out_count; i++) {
        int id = plan->nodes.at[walk->cursor].first_output + i;
        if (!call->out[i].dtype)
            call->out[i].dtype = x && x->dtype ? x->dtype : (uint8_t)call->default_dtype;
        if (assume_output(walk->pass, id) || !plan->tensors.at[id].name)
            continue;
        all = false;
        if (remedy && remedy->count < 200)
            text_printf(remedy, " --shape %s=...", plan_tensor_name(plan, remedy->arena, id));
    }
    return all;
}

static void give_up(struct walk *walk)
{
    const struct call *call = &walk->call;
    const struct op *op = call->op;
    struct node_cost *cost = &walk->result->nodes[walk->cursor];
    struct text remedy = {.arena = &walk->pass->scratch};
    bool shaped = assume_outputs(walk, &remedy);
    bool only_moves = op->family == FAMILY_VIEW || op->family == FAMILY_LAYOUT;
    cost->work = (struct work){0};
    if (op->flags & OP_CONTROL)
        set_region(walk, walk->result->plan->nodes.at[walk->cursor].body, STATUS_UNKNOWN, call->undetermined);
    if (shaped && op->flags & OP_DATA_SIZED) {
        count_each(&walk->call, op->each, "", (double)call->in[0]->elements);
    } else if (!(shaped && only_moves) && !call->node->stated) {
        cost->status = STATUS_UNKNOWN;
        cost->why_unknown = call->undetermined;
        const char *advice = shaped                                    ? ""
                             : only_moves || op->flags & OP_DATA_SIZED ? "; to settle it, add"
                                                                       : "; to cost what follows, add";
        warn(walk,
             "is unknown: ", arena_printf(remedy.arena, "%s%s%s", call->undetermined, advice, text_string(&remedy)));
    }
    settle_node(walk, cost);
}

static void require_outputs(const struct walk *walk)
{
    const struct call *call = &walk->call;
    int first = walk->result->plan->nodes.at[walk->cursor].first_output;
    for (int i = 0; i < call->out_count; i++) {
        if (!call->out[i].known && walk->result->plan->tensors.at[first + i].name)
            reject(call, "it has no output %d; name fewer in `out`", i + 1);
        if (map_get(&walk->pass->shape_edits, first + i + 1) >= 0)
            reject(call,
                   "its output's shape, %s, follows from its operands; set the shape of an input or a param instead",
                   SHAPE(&call->out[i]));
    }
}

static void visit(struct walk *walk)
{
    struct result *result = walk->result;
    struct call *call = &walk->call;
    const struct plan_node *node = &result->plan->nodes.at[walk->cursor];
    struct node_cost *cost = &result->nodes[walk->cursor];
    cost->group = cost->kernel = -1;
    if (node->region && !is_taken(walk, node->region)) {
        cost->status = STATUS_SKIPPED;
        return;
    }
    cost->runs = 1;
    if (node->operand_count > walk->operands.capacity)
        RESERVE(&walk->pass->scratch, walk->operands, node->operand_count);
    call->read = result->read + node->first_operand;
    call->out = result->tensors + node->first_output;
    call->work = &cost->work;
    begin_call(call, result, walk->cursor, walk->operands.at);
    walk->in_rule = true;
    if (node->op->flags & OP_CONTROL)
        settle_bodies(walk, node);
    int written = node->operand_count - (node->op == &op_body_input ? 0 : node->source->made_count);
    bool states_shape = node->op->flags & OP_NO_TRAFFIC && node_attr(node->source, "shape"), reads_data = false;
    for (int i = 0; i < written; i++) {
        if (call->in[i] && !call->in[i]->known && !states_shape)
            cost->status = STATUS_UNKNOWN;
        reads_data |= call->in[i] && call->in[i]->origin != FROM_SHAPES;
    }
    choose_types(call, reads_data);
    if (cost->status == STATUS_UNKNOWN) {
        cost->why_unknown = "the shape of an operand is not known";
        assume_outputs(walk, NULL);
    } else {
        node->op->rule(call);
        require_outputs(walk);
    }
    walk->in_rule = false;
    if (call->warning)
        warn(walk, call->warning, "");
    settle_node(walk, cost);
}

static void walk_on(void *context)
{
    struct walk *walk = context;
    if (walk->call.undetermined) {
        walk->in_rule = false;
        give_up(walk);
        walk->cursor++;
        walk->call.undetermined = NULL;
    }
    for (; walk->cursor < walk->result->plan->nodes.count; walk->cursor++)
        visit(walk);
}

_Noreturn static void fail_at_node(struct walk *walk)
{
    struct fault *fault = walk->pass->fault;
    fault->progress = walk->cursor;
    if (fault->reason)
        fail_again(fault);
    const struct plan_node *node = &walk->result->plan->nodes.at[walk->cursor];
    fail_as(fault, fault->kind, node->source->place, "node '%s' (%s): %s",
            plan_node_name(walk->result->plan, &walk->pass->scratch, walk->cursor), node->op->name, fault->message);
}

/* In a branch that data selects, an error may never be met. */
static bool may_not_run(const struct walk *walk)
{
    const struct plan *plan = walk->result->plan;
    for (int at = plan->nodes.at[walk->cursor].region; at; at = plan->regions.at[at].parent)
        if (plan->regions.at[at].condition >= 0 && !walk->result->tensors[plan->regions.at[at].condition].values)
            return true;
    return false;
}

void infer_shapes(struct pass *pass)
{
    struct result *result = pass->result;
    const struct plan *plan = result->plan;
    struct walk walk = {new_call(result, pass->fault, &result->arena), pass, .result = result};
    walk.call.make_param = make_param;
    walk.regions = arena_alloc(&pass->scratch, (size_t)plan->regions.count, sizeof *walk.regions);
    result->nodes = NEW(&result->arena, struct node_cost, plan->nodes.count);
    result->read = NEW(&result->arena, double, plan->operands.count);
    pass->charged_tensor = NEW(&pass->scratch, double, plan->tensors.count);
    pass->charged_storage = NEW(&pass->scratch, double, plan->tensors.count);
    while (!attempt(pass->fault, walk_on, &walk)) {
        if (walk.in_rule && !walk.call.undetermined && !pass->fault->reason && pass->fault->kind != FAULT_SCRIPT &&
            may_not_run(&walk)) {
            walk.call.undetermined = arena_printf(&result->arena, "if its branch is taken, %s", pass->fault->message);
            memset(walk.call.out, 0, (size_t)walk.call.out_count * sizeof *walk.call.out);
        }
        if (!walk.call.undetermined || !walk.in_rule)
            fail_at_node(&walk);
    }
    if (walk.warnings > MOST_NODE_WARNINGS)
        result_warn(result, WARNING_NODE, "%d more nodes have warnings like these", walk.warnings - MOST_NODE_WARNINGS);
}

static void keep_param(struct call *call, int operand, const struct shape *shape)
{
    (void)call, (void)operand, (void)shape;
}

static void run_rule(void *context)
{
    struct call *call = context;
    call->op->rule(call);
}

void result_formulas(const struct result *result, int index, struct text *notes)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    struct fault fault = {0};
    struct work work = {0};
    struct call call = new_call(result, &fault, notes->arena);
    call.make_param = keep_param;
    call.notes = notes;
    call.work = &work;
    call.read = NEW(notes->arena, double, node->operand_count);
    call.out = NEW(notes->arena, struct tensor, node->output_count + 1);
    begin_call(&call, result, index, NEW(notes->arena, const struct tensor *, node->operand_count));
    /* The rule evaluated the same expressions before, so only an assumed shape can stop it. */
    if (!attempt(&fault, run_rule, &call))
        text_add(notes, "its output's shape is assumed\n");
}
