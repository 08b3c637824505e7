/* A node's figures, with the formulas that gave them. */
#include "explain/explanation.h"

#include "device/evidence.h"
#include "ops/call.h"

#include <inttypes.h>

enum { MOST_LISTED = 24 };

void say(struct explanation *explanation, const char *format, ...)
{
    struct text line = {.arena = explanation->arena};
    va_list args;
    va_start(args, format);
    text_vprintf(&line, format, args);
    va_end(args);
    PUSH(explanation->arena, explanation->lines, text_string(&line));
}

static const char *node_name(const struct explanation *explanation, int node)
{
    return plan_node_name(explanation->result->plan, explanation->arena, node);
}

static void say_tensor(struct explanation *explanation, const char *role, int id, double moved, bool inside)
{
    const struct result *result = explanation->result;
    const struct tensor *tensor = &result->tensors[id];
    const char *name = plan_tensor_name(result->plan, explanation->arena, id);
    if (!tensor->known) {
        say(explanation, "  %s %s: shape unknown", role, name);
        return;
    }
    struct text notes = {.arena = explanation->arena};
    text_add(&notes, tensor->origin == FROM_PARAMS ? ", param" : tensor->is_state ? ", state" : "");
    text_add(&notes, tensor->on_host ? ", on the host" : "");
    text_add(&notes, is_in_buffer(result, tensor->storage) && !inside ? ", kept on chip" : "");
    if (explanation->cost->status == STATUS_RUNS && (inside || moved < tensor->bytes))
        text_printf(&notes, ", %s",
                    inside       ? "stays in the group"
                    : moved <= 0 ? "free"
                                 : arena_printf(explanation->arena, "%s of it moved", BYTES(moved)));
    say(explanation, "  %s %s %s %s, %s%s", role, name, SHAPE(tensor), dtype_name(tensor->stored), BYTES(tensor->bytes),
        text_string(&notes));
}

/* Names the nodes after the forward pass that read the tensor's memory. */
static void say_why_kept(struct explanation *explanation, int id)
{
    enum { MOST_NAMED = 4 };
    const struct result *result = explanation->result;
    int storage = result->tensors[id].storage, count = 0, last = -1;
    struct text readers = {.arena = explanation->arena};
    bool saved = false;
    EACH (const struct allocation, held, result->allocations)
        saved |= held->tensor == storage && held->kind == MEMORY_SAVED;
    for (int i = result->first_reader[storage]; saved && i < result->first_reader[storage + 1]; i++) {
        int node = result->readers[i].node;
        if (result->plan->nodes.at[node].phase != PHASE_FORWARD && node != last && ++count <= MOST_NAMED)
            text_add_item(&readers, ", ", plan_node_name(result->plan, explanation->arena, node));
        last = node;
    }
    if (count > MOST_NAMED)
        text_printf(&readers, " and %d more", count - MOST_NAMED);
    if (saved)
        say(explanation, "      kept %s%s", count ? "for " : "as an output of the graph, or for a view of it",
            text_string(&readers));
}

static void say_operands(struct explanation *explanation)
{
    const struct result *result = explanation->result;
    const struct plan_node *node = explanation->node;
    say(explanation, "Operands");
    for (int i = 0; i < MIN(node->operand_count, MOST_LISTED); i++) {
        int id = plan_operands(result->plan, node)[i], source = id < 0 ? -1 : result_source(result, id);
        /* A gradient is handed all of its forward node's tensors, and uses few. */
        if (id < 0 || (node->of >= 0 && result->read[node->first_operand + i] == NOT_READ))
            continue;
        say_tensor(explanation, "in ", id, result->read[node->first_operand + i],
                   source >= 0 && result->nodes[source].step == explanation->cost->step);
        if (node->phase == PHASE_FORWARD)
            say_why_kept(explanation, id);
    }
    for (int i = 0; i < MIN(node->output_count, MOST_LISTED); i++) {
        if (!result->plan->tensors.at[node->first_output + i].name)
            continue;
        say_tensor(explanation, "out", node->first_output + i, written_bytes(result, explanation->index, i),
                   is_internal(result, node->first_output + i));
        say_why_kept(explanation, node->first_output + i);
    }
    if (MAX(node->operand_count, node->output_count) > MOST_LISTED)
        say(explanation, "  and more: %d operands and %d outputs in all", node->operand_count, node->output_count);
}

static void say_counts(struct explanation *explanation)
{
    const struct node_cost *cost = explanation->cost;
    const double *weights = node_device(explanation->result, explanation->index)->weights;
    struct text formulas = {.arena = explanation->arena}, weighted = formulas;
    double runs = cost->runs, macs = cost->run->macs;
    if (runs == 1)
        say(explanation, "Counts");
    else
        say(explanation, "Counts, for one of its %s runs", NUMBER(runs));
    result_formulas(explanation->result, explanation->index, &formulas);
    for (const char *line = text_string(&formulas); *line; line += strcspn(line, "\n") + 1)
        say(explanation, "  %.*s", (int)strcspn(line, "\n"), line);
    for (int i = 0; i < STATED_COUNT; i++)
        if (cost->stated >> i & 1)
            say(explanation, "  %s is stated, not worked out", stated_names[i]);
    if (cost->stated >> STATED_FLOPS & 1)
        say(explanation, "  flops = %s", NUMBER(cost->run->flops));
    else
        say(explanation, "  flops = 2 x mac + other classes = 2 x %s + %s = %s", NUMBER(macs),
            NUMBER(cost->run->flops - 2 * macs), NUMBER(cost->run->flops));
    for (int i = 0; i < CLASS_COUNT; i++)
        if (node_count_of(cost, (enum class)i))
            text_printf(&weighted, "%s%s %s x %g", weighted.count ? " + " : "",
                        NUMBER(node_count_of(cost, (enum class)i)), class_names[i], weights[i]);
    if (weighted.count)
        say(explanation, "  weighted cost = %s = %s", text_string(&weighted), NUMBER(cost->run->weighted_cost));
    say(explanation, "  traffic = bytes read + written = %s", NUMBER(cost->run->traffic_bytes));
}

static void say_fusion(struct explanation *explanation)
{
    const struct result *result = explanation->result;
    const struct node_cost *cost = explanation->cost;
    int listed = 0;
    say(explanation, "Fusion: %s", result->config.heuristic.name);
    if (!heuristic_fuses(&result->config.heuristic)) {
        say(explanation, "  not fused, because fusion is off; choose a heuristic, such as compiler");
        return;
    }
    const struct launch *launch = launch_of(result, explanation->index);
    if (launch->count > 1)
        say(explanation, "  in the group '%s', of %d nodes; alone it would move %s in %s",
            launch_name(result, explanation->arena, launch), launch->count, BYTES(cost->run->alone_bytes * cost->runs),
            TIME(cost->run->alone_ms * cost->runs));
    EACH (const struct edge, edge, result->edges) {
        bool incoming = edge->consumer == explanation->index;
        if ((incoming || edge->producer == explanation->index) && ++listed <= MOST_LISTED)
            say(explanation, "  %s %s: %s%s", incoming ? "from" : "to",
                node_name(explanation, incoming ? edge->producer : edge->consumer),
                edge->reason ? "not fused: " : "fused", symbol_name(&result->reasons, edge->reason));
    }
    if (listed > MOST_LISTED)
        say(explanation, "  and %d more edges", listed - MOST_LISTED);
    if (!listed)
        say(explanation, "  no node that does work feeds it or reads it");
}

static const char *status_sentence(const struct node_cost *cost, struct arena *arena)
{
    static const char *const sentences[] = {
        [STATUS_VIEW] = "free: it only passes on bytes that are already in memory",
        [STATUS_FOLDED] = "folded, and free: it depends only on params, constants and shapes",
        [STATUS_SKIPPED] =
            "skipped: its branch is not taken, its loop runs 0 times, or recomputing it would save nothing",
    };
    return cost->status == STATUS_UNKNOWN
               ? arena_printf(arena, "unknown, and missing from the totals: %s", cost->work->why_unknown)
               : sentences[cost->status];
}

/* A node of a joined result has mean figures, which no formula gives. So the rest is said of one real step. */
static void turn_to_step(struct explanation *explanation)
{
    const struct result *whole = explanation->result;
    const struct job_part *part = whole->parts.at + whole->parts.count - 1;
    while (part->first_node > explanation->index)
        part--;
    const struct result *step = part->step;
    const struct graph *graph = result_graph(step);
    struct figures all = node_figures(whole, explanation->index);
    if (part->steps != 1 && explanation->cost->status == STATUS_RUNS)
        say(explanation, "  in all its %s steps: %s FLOPs, %s moved, %s", NUMBER(part->steps), NUMBER(all.flops),
            BYTES(all.traffic_bytes), TIME(all.latency_ms));
    say(explanation, "  what follows is the step at%s seq=%" PRId64 " past=%" PRId64,
        whole->engine_logs.count
            ? arena_printf(explanation->arena, " batch=%" PRId64, result_dim(step, graph_find_dim(graph, "batch")))
            : "",
        result_dim(step, graph_find_dim(graph, "seq")), result_dim(step, graph_find_dim(graph, "past")));
    explanation->result = step;
    if (explanation->cost->bound == BOUND_BUBBLE)
        return;
    explanation->index = part->nodes[explanation->index - part->first_node];
    explanation->node = &step->plan->nodes.at[explanation->index];
    explanation->cost = &step->nodes[explanation->index];
}

static void say_whole_draft(struct explanation *explanation)
{
    const struct server_settings *server = &explanation->result->config.server;
    struct figures all = node_figures(explanation->result, explanation->index);
    say(explanation, "  for one request: %s FLOPs, %s moved, %s", NUMBER(all.flops), BYTES(all.traffic_bytes),
        TIME(all.latency_ms));
    say(explanation, "  it reads each prompt, and takes %" PRId64 " steps for each of the model's",
        server->draft_tokens.value);
    say(explanation, "  to see its nodes, open %s",
        server->draft ? server->draft : "the model with mode=infer drafting=1 seq=1");
}

static void say_stages(struct explanation *explanation)
{
    const struct result *result = explanation->result;
    say(explanation, "  idle = the run's %s - this stage's work = %s", TIME(result->summary.total_latency_ms),
        TIME(result->summary.bubble_ms));
    if (result->config.mode == MODE_TRAIN)
        say(explanation, "  this node has %s of that, as its phase has of the other stages' work",
            TIME(explanation->cost->run->latency_ms));
    say(explanation, "  the run is played microbatch by microbatch, as the timeline shows it");
    say(explanation, "Stages, for one of %s microbatches", NUMBER(result_microbatches(result)));
    for (int i = 0; i < result->stages.count; i++) {
        const struct stage *stage = &result->stages.at[i];
        say(explanation, "  %s %d: forward %s, backward %s, end %s; peak %s", i == result->stage ? "*" : " ", i,
            TIME(stage->forward_ms), TIME(stage->backward_ms), TIME(stage->once_ms), BYTES(stage->peak_bytes));
    }
}

string_array explain_node(const struct result *result, struct arena *arena, int index)
{
    struct explanation explanation = {result, arena, index, &result->plan->nodes.at[index],
                                      .cost = &result->nodes[index]};
    const struct op *op = explanation.node->op;
    say(&explanation, "%s: %s (%s)", node_name(&explanation, index), op->name, op->description);
    if (!op->rule && explanation.cost->bound != BOUND_BUBBLE && result->engine_logs.count) {
        say_whole_draft(&explanation);
        return explanation.lines;
    }
    if (result->parts.count)
        turn_to_step(&explanation);
    if (explanation.node->of >= 0)
        say(&explanation, "  made for %s, in the %s phase", node_name(&explanation, explanation.node->of),
            phase_names[explanation.node->phase]);
    if (explanation.cost->bound == BOUND_BUBBLE) {
        say_stages(&explanation);
        return explanation.lines;
    }
    if (explanation.cost->status != STATUS_RUNS)
        say(&explanation, "  %s", status_sentence(explanation.cost, arena));
    if (explanation.cost->status != STATUS_SKIPPED)
        say_operands(&explanation);
    if (explanation.cost->status == STATUS_RUNS) {
        say_counts(&explanation);
        say_array(&explanation);
        say_buffer(&explanation);
        say_time(&explanation);
        say_energy(&explanation);
        say_fusion(&explanation);
    }
    return explanation.lines;
}

const char *explain_briefly(const struct result *result, struct arena *arena, const struct row *row)
{
    const struct plan_node *node = &result->plan->nodes.at[row->node];
    const struct node_cost *cost = &result->nodes[row->node];
    struct text text = {.arena = arena};
    if (cost->status != STATUS_RUNS)
        return status_sentence(cost, arena);
    if (cost->bound == BOUND_BUBBLE)
        return node->op->description;
    if (row->alone_launches > 1)
        text_printf(&text, "%s x ", format_grouped(row->alone_launches).text);
    for (int i = 0, shown = 0; i < node->operand_count && shown < 2; i++) {
        int id = plan_operands(result->plan, node)[i];
        bool is_index = id >= 0 && node->op->family == FAMILY_MATMUL && result->tensors[id].dtype == I64;
        if (id >= 0 && result->read[node->first_operand + i] != NOT_READ && !is_index)
            text_printf(&text, "%s%s",
                        !shown++                                                               ? ""
                        : node->op->family == FAMILY_MATMUL || node->op->family == FAMILY_CONV ? " by "
                                                                                               : ", ",
                        SHAPE(&result->tensors[id]));
    }
    text_printf(&text, " = %s; %s-bound",
                row->sum.macs    ? format_scaled(row->sum.macs, "MAC").text
                : row->sum.flops ? format_scaled(row->sum.flops, "FLOP").text
                                 : format_unit(row->sum.traffic_bytes + row->sum.communication_bytes, UNIT_BYTES).text,
                bound_names[cost->bound]);
    if (cost->kernel >= 0 && skipped_share(cost->work) > 0.005)
        text_printf(&text, "; %.0f%% is masked and skipped", 100 * skipped_share(cost->work));
    if (is_fused(result, row->node))
        text_printf(&text, "; fused with %d more", launch_of(result, row->node)->count - 1);
    if (cost->kernel >= 0)
        text_printf(&text, "; kernel %s (%s)", column_text(result, row, COLUMN_KERNEL, arena),
                    column_for_people(result, row, COLUMN_BASIS, arena));
    return text_string(&text);
}
