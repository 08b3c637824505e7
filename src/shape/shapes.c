/* The shape pass: runs each node's rule in plan order, for its outputs' shapes and its work. */
#include "cost/passes.h"

#include "ops/gradient.h"

struct walk {
    struct call call; /* first, so that a rule's call leads back here */
    struct pass *pass;
    struct result *result;
    ARRAY(const struct tensor *) operands;
    struct work work;
    const struct work **works; /* recent ones, by hash */
    size_t work_mask;
    int cursor;
    bool in_rule;
};

static void make_param(struct call *call, int operand, const struct shape *shape)
{
    struct walk *walk = (struct walk *)call;
    declare_made_param(walk->pass, call->index, operand, shape);
    call->read[operand] = call->in[operand]->bytes;
}

static void begin_call(struct call *call, const struct result *result, int index, const struct tensor **operands)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    const int *ids = plan_operands(result->plan, node);
    call->frame = &result->frames[node->scope];
    call->node = node->source;
    call->op = node->op;
    call->tensors = result->tensors;
    call->in = operands;
    call->in_count = node->operand_count;
    call->out_count = node->output_count - node->has_side_output;
    call->argument = node->argument;
    call->index = index;
    call->gradient = (struct gradient_site){0};
    if (node->op->forward && node->of >= 0) {
        const struct plan_node *forward = &result->plan->nodes.at[node->of];
        call->gradient = (struct gradient_site){
            forward->operand_count,  forward->output_count,        node->part,
            node->argument.operands, result->nodes[node->of].work, result->read + forward->first_operand};
    }
    call->passes_on = false;
    call->undetermined = call->warning = NULL;
    call->wants_value_of = 0;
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
    call->every_float = retyped && graph_retypes_floats(graph) ? call->result->config.dtype : DTYPE_DEFAULT;
}

static struct call new_call(const struct result *result, struct fault *fault, struct arena *arena)
{
    struct call call = {fault, arena, .result = result};
    choose_types(&call, true);
    return call;
}

/* Most of a large model is repeats, so equal work is kept once. */
static const struct work *shared_work(struct walk *walk)
{
    const struct work *work = &walk->work;
    double mixed = work->counts[MAC] + work->counts[ADD_SUB] + 3 * work->counts[MUL] + 5 * work->counts[CMP] +
                   7 * work->gemm.n + work->communication_bytes;
    const struct work **slot = &walk->works[hash_mix(work->dtype, (uint64_t)real_cell(mixed)) >> 20 & walk->work_mask];
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): equal bytes are enough, and are all that is asked */
    if (!*slot || memcmp(*slot, work, sizeof *work) != 0)
        *slot = COPY(&walk->result->arena, struct work, work, 1);
    return *slot;
}

/* A product runs in the type that its input was narrowed to, or as tf32 if it would run as f32. */
static void choose_product_type(struct walk *walk, enum dtype wanted)
{
    const struct call *call = &walk->call;
    if (walk->work.dtype == F32 && wanted == TF32)
        walk->work.dtype = TF32;
    for (int i = 0; i < call->in_count; i++) {
        const struct tensor *x = call->in[i];
        if (x && x->origin == FROM_DATA && x->stored != x->dtype && x->stored == x->quantised)
            walk->work.dtype = x->stored;
    }
}

static void settle_node(struct walk *walk)
{
    struct call *call = &walk->call;
    struct node_cost *cost = &walk->result->nodes[walk->cursor];
    if (walk->result->plan->nodes.at[walk->cursor].has_side_output && cost->status == STATUS_RUNS && call->out->known)
        size_side_output(call, &call->out[call->out_count++]);
    trace_lineage(walk->pass, call);
    if (cost->status == STATUS_FOLDED && walk->work.counts[MAC]) {
        double macs = walk->work.counts[MAC];
        memset(&walk->work, 0, sizeof walk->work);
        walk->work.folded_macs = macs;
        walk->pass->folds_products = true;
        cost->work = shared_work(walk);
    }
    if (cost->status != STATUS_RUNS)
        return;
    if (!walk->work.dtype) {
        const struct tensor *x = optional(call, 0);
        walk->work.dtype = x && x->dtype != BOOL && x->origin == FROM_DATA ? x->dtype
                           : call->out_count                               ? call->out->dtype
                                                                           : (uint8_t)call->default_dtype;
    }
    const struct config *config = &walk->result->config;
    enum dtype wanted =
        call->node->product_dtype ? config->run_dtypes[call->node->product_dtype] : config->product_dtype;
    if (walk->work.counts[MAC] && wanted)
        choose_product_type(walk, wanted);
    cost->work = shared_work(walk);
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

/* The rule could not tell its outputs' shapes. If they are given, some operators can still be costed. */
static void give_up(struct walk *walk)
{
    const struct call *call = &walk->call;
    const struct op *op = call->op;
    struct node_cost *cost = &walk->result->nodes[walk->cursor];
    struct text remedy = {.arena = &walk->pass->scratch};
    bool shaped = assume_outputs(walk, &remedy);
    bool only_moves = op->family == FAMILY_VIEW || op->family == FAMILY_LAYOUT;
    memset(&walk->work, 0, sizeof walk->work);
    if (op->flags & OP_CONTROL)
        set_region(walk->result, walk->result->plan->nodes.at[walk->cursor].body, STATUS_UNKNOWN, call->undetermined);
    if (shaped && op->flags & OP_DATA_SIZED) {
        count_each(&walk->call, op->each, "", (double)call->in[0]->elements);
    } else if (!(shaped && only_moves) &&
               !(call->node->stated && walk->result->plan->nodes.at[walk->cursor].as_written)) {
        cost->status = STATUS_UNKNOWN;
        cost->work = unknown_work(walk->result, call->undetermined);
        const char *advice = shaped                                    ? ""
                             : only_moves || op->flags & OP_DATA_SIZED ? "; to settle it, add"
                                                                       : "; to cost what follows, add";
        const char *by_value = value_remedy(walk->pass, walk->cursor, call->wants_value_of - 1);
        warn_of_node(walk->pass, walk->cursor, "is unknown: ",
                     arena_printf(remedy.arena, "%s%s%s", call->undetermined, *by_value ? by_value : advice,
                                  *by_value ? "" : text_string(&remedy)));
    }
    settle_node(walk);
}

static void require_outputs(const struct walk *walk)
{
    const struct call *call = &walk->call;
    int first = walk->result->plan->nodes.at[walk->cursor].first_output;
    for (int i = 0; i < call->out_count; i++) {
        if (!call->out[i].known && walk->result->plan->tensors.at[first + i].name)
            reject(call, "it has no output %d; name fewer in `out`", i + 1);
        if (walk->pass->shape_edits.count && map_get(&walk->pass->shape_edits, first + i + 1) >= 0)
            reject(call,
                   "its output's shape, %s, follows from its operands; set the shape of an input or a param instead",
                   SHAPE(&call->out[i]));
    }
}

static void retype_output(struct call *call, enum dtype dtype)
{
    dtype = call->every_float && dtype_is_float(dtype) ? call->every_float : dtype;
    if (dtype_is_float(dtype) != dtype_is_float(call->out->dtype))
        call->out->values = NULL;
    call->out->dtype = call->out->stored = (uint8_t)dtype;
}

/* A recomputed node is all that its forward node is, even where that had its shapes assumed. */
static void repeat_node(struct result *result, int index)
{
    const struct plan_node *node = &result->plan->nodes.at[index], *first = &result->plan->nodes.at[node->of];
    result->nodes[index] = result->nodes[node->of];
    memcpy(result->read + node->first_operand, result->read + first->first_operand,
           (size_t)node->operand_count * sizeof *result->read);
    memcpy(result->tensors + node->first_output, result->tensors + first->first_output,
           (size_t)node->output_count * sizeof *result->tensors);
}

static void visit(struct walk *walk)
{
    struct result *result = walk->result;
    struct call *call = &walk->call;
    const struct plan_node *node = &result->plan->nodes.at[walk->cursor];
    struct node_cost *cost = &result->nodes[walk->cursor];
    if (node->phase == PHASE_RECOMPUTE && node->of >= 0) {
        repeat_node(result, walk->cursor);
        return;
    }
    start_node(cost, !node->region || region_is_taken(result, node->region) ? STATUS_RUNS : STATUS_SKIPPED);
    if (cost->status == STATUS_SKIPPED)
        return;
    if (node->operand_count > walk->operands.capacity)
        RESERVE(&walk->pass->scratch, walk->operands, node->operand_count);
    call->read = result->read + node->first_operand;
    call->out = result->tensors + node->first_output;
    call->work = memset(&walk->work, 0, sizeof walk->work);
    begin_call(call, result, walk->cursor, walk->operands.at);
    walk->in_rule = true;
    if (node->op->flags & OP_CONTROL)
        settle_bodies(walk->pass, call);
    bool states_shape = node->as_written && node->op->flags & OP_NO_TRAFFIC && node_attr(node->source, "shape"),
         reads_data = false;
    for (int i = 0; i < node->operand_count; i++) {
        /* The rule itself shapes a param that the node makes. */
        if (call->in[i] && !call->in[i]->known && result->plan->tensors.at[plan_operands(result->plan, node)[i]].made)
            continue;
        if (call->in[i] && !call->in[i]->known && !states_shape)
            cost->status = STATUS_UNKNOWN;
        reads_data |= call->in[i] && call->in[i]->origin != FROM_SHAPES;
    }
    choose_types(call, reads_data);
    if (cost->status != STATUS_UNKNOWN || node->op->flags & OP_TAKES_UNKNOWN) {
        if (node->region)
            run_rule_in_body(walk->pass, call);
        else
            node->op->rule(call);
        if (cost->status == STATUS_UNKNOWN && call->out->known)
            cost->status = STATUS_RUNS;
    }
    if (cost->status == STATUS_UNKNOWN) {
        static const struct work unshaped = {.why_unknown = "the shape of an operand is not known"};
        cost->work = &unshaped;
        assume_outputs(walk, NULL);
    } else {
        require_outputs(walk);
        if (node->source->out_dtype && node->as_written)
            retype_output(call, node->source->out_dtype);
    }
    walk->in_rule = false;
    cost->is_certain = !call->warning;
    if (call->warning)
        warn_of_node(walk->pass, walk->cursor, call->warning,
                     value_remedy(walk->pass, walk->cursor, call->wants_value_of - 1));
    settle_node(walk);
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
    for (; (walk->cursor = reuse_folded_nodes(walk->pass, walk->cursor)) < walk->result->plan->nodes.count;
         walk->cursor++)
        visit(walk);
}

static struct walk *new_walk(struct pass *pass)
{
    enum { MOST_WORKS = 1 << 16 };
    struct result *result = pass->result;
    struct walk *walk = NEW(&pass->scratch, struct walk, 1);
    size_t works = 16;
    while (works < MOST_WORKS && works < (size_t)result->plan->nodes.count / 4)
        works *= 2;
    *walk = (struct walk){new_call(result, pass->fault, &result->arena), pass, result,
                          .works = NEW(&pass->scratch, const struct work *, works), .work_mask = works - 1};
    walk->call.make_param = make_param;
    return walk;
}

/* In a branch that data selects, an error may never be met, so it only makes the node unknown.
 * So does one in a recording, where one odd call must not hide all the others. An edited node has no excuse. */
static bool is_excused(const struct walk *walk)
{
    const struct fault *fault = walk->pass->fault;
    const struct plan_node *node = &walk->result->plan->nodes.at[walk->cursor];
    if (fault->reason || fault->kind == FAULT_SCRIPT || node->source->edited)
        return false;
    return graph_is_trace(result_graph(walk->result)) || region_may_not_run(walk->result, node->region);
}

void infer_shapes(struct pass *pass)
{
    struct walk *walk = pass->walk = pass->walk ? pass->walk : new_walk(pass);
    struct call *call = &walk->call;
    make_room(pass);
    while (!attempt(pass->fault, walk_on, walk)) {
        if (walk->in_rule && !call->undetermined && is_excused(walk)) {
            call->undetermined = arena_printf(
                call->arena, "%s%s", graph_is_trace(result_graph(pass->result)) ? "" : "if its branch is taken, ",
                pass->fault->message);
            memset(call->out, 0, (size_t)call->out_count * sizeof *call->out);
        }
        if (!call->undetermined || !walk->in_rule)
            fail_at_node(pass, walk->cursor);
    }
}

void shape_again(struct pass *pass, int node)
{
    int cursor = pass->walk->cursor;
    pass->walk->cursor = node;
    pass->result->nodes[node] = (struct node_cost){0};
    visit(pass->walk);
    pass->walk->cursor = cursor;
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
