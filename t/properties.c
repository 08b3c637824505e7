/* What must hold of any graph, tried on seeded random graphs, heuristics and edits. */
#include "harness.h"

#include <math.h>

enum { GRAPHS = 150, MOST_NODES = 60 };

#define PAIR_BLOCK "pair: {inputs: [h], nodes: [{op: neg}, {op: add, in: [h, neg]}]}"

/* Every tensor is [n, n], so any node may read any earlier one. */
static void add_random_nodes(struct test *test, struct text *text, const char *indent, int count)
{
    static const char others[] = "op: transpose, view: true|op: abs, cost: {flops: 7}|block: pair, repeat: uses";
    for (int i = 2, operands; i <= count; i++) {
        text_printf(text, "%s- {name: t%d, %s, in: [", indent, i, random_node(test, others, &operands));
        for (int j = 0; j < operands; j++)
            text_printf(text, "t%d, ",
                        random_below(test, 3) ? i - 1 - random_below(test, MIN(i, 3)) : random_below(test, i));
        text_add(text, "]}\n");
    }
}

static const char *random_graph(struct test *test)
{
    struct text text = {.arena = &test->arena};
    int count = 2 + random_below(test, MOST_NODES);
    text_add(&text,
             "dims: {n: 16, uses: 2}\ninputs: {t0: [n, n]}\nparams: {t1: [n, n]}\nblocks: {" PAIR_BLOCK "}\nnodes:\n");
    add_random_nodes(test, &text, "", count);
    if (random_below(test, 2))
        text_printf(&text, "outputs: [t%d, t%d]\n", count, random_below(test, count));
    return write_text(test, "graph.yaml", text_string(&text));
}

static const char *random_heuristic(struct test *test)
{
    static const char *const shipped[] = {"elementwise", "compiler", "flash", "relative"};
    if (!random_below(test, 4))
        return shipped[random_below(test, LENGTH(shipped))];
    return write_text(test, "random.lua",
                      arena_printf(&test->arena,
                                   "math.randomseed(%d)\n"
                                   "graphcost.fusion { name = 'random',\n"
                                   "  fuse = function(_, _, edge) return edge.saved_bytes >= 0 and math.random() < "
                                   "0.%d and math.random() end,\n"
                                   "  groups = function(graph)\n"
                                   "    local groups = { {}, {}, {} }\n"
                                   "    for i = 1, #graph.nodes > 0 and 7 or 0 do table.insert(groups[i %% 3 + 1], "
                                   "graph.nodes[math.random(#graph.nodes)]) end\n"
                                   "    return groups\n"
                                   "  end }\n",
                                   random_below(test, 1000), 3 + random_below(test, 7)));
}

/* Each producer runs in an earlier step or in the same group, which could not be if groups formed a cycle. */
static bool runs_in_order(const struct result *result)
{
    for (int i = 0; i < result->plan->nodes.count; i++) {
        const struct plan_node *node = &result->plan->nodes.at[i];
        const struct node_cost *cost = &result->nodes[i];
        for (int j = 0; cost->status == STATUS_RUNS && j < node->operand_count; j++) {
            bool is_read = result->read[node->first_operand + j] != NOT_READ;
            int source = is_read ? result_source(result, plan_operands(result->plan, node)[j]) : -1;
            bool together = source >= 0 && result->nodes[source].launch == cost->launch;
            if (source >= 0 &&
                (together ? result->nodes[source].step != cost->step : result->nodes[source].step >= cost->step))
                return false;
        }
        if (i && result->nodes[result->order[i - 1]].step > result->nodes[result->order[i]].step)
            return false;
    }
    return true;
}

static bool adds_up(const struct result *result)
{
    struct figures sum = total_row(result).sum;
    const struct summary *summary = &result->summary;
    return sum.flops == summary->total_flops && sum.traffic_bytes == summary->total_traffic_bytes &&
           sum.launches == summary->launches && sum.resident_bytes == summary->total_memory_bytes &&
           fabs(sum.latency_ms - summary->total_latency_ms) <= 1e-12 * sum.latency_ms;
}

static bool same_counts(const struct result *a, const struct result *b)
{
    for (int i = 0; i < a->plan->nodes.count; i++)
        for (int j = 0; j < CLASS_COUNT; j++)
            if (a->nodes[i].work->counts[j] != b->nodes[i].work->counts[j])
                return false;
    return true;
}

static bool same_figures(const struct result *a, const struct result *b)
{
    struct arena scratch = {0};
    bool same = same_totals(a, b) && !diff_by(a, b, &scratch, &(struct report_options){.unfold = true}).changes.count;
    arena_free(&scratch);
    return same;
}

enum property { ACYCLIC, COUNTS_KEPT, TRAFFIC_FALLS, ADDS_UP, CONVERTS, UNDOES, RECOSTS, PROPERTY_COUNT };

static const char *const property_names[PROPERTY_COUNT] = {
    "groups stay acyclic",           "fusion keeps every count",         "traffic, launches and time never rise",
    "nodes add up to the totals",    "a converted graph costs the same", "undo restores every figure",
    "a re-cost equals a fresh load",
};

static void try_edits(struct test *test, const char *path, bool *holds)
{
    static const char *const edits[][2] = {
        {"dim.n", "x2"},       {"dim.n", "0"},    {"dim.uses", "0"},  {"dim.uses", "3"},   {"dtype", "f16"},
        {"param_dtype", "i4"}, {"fold", "false"}, {"preset", "h100"}, {"fusion", "flash"}, {"weight.exp", "x3"},
        {"offload", "t1"},     {"dim.n", NULL},   {"dim.n", "-1"},
    };
    struct request request = request_for(test, path, "");
    struct history *history = history_open(&test->fault, &request);
    for (int i = 0; i < 8; i++) {
        const char *const *edit = edits[random_below(test, LENGTH(edits))];
        struct costing *before = costing_hold(history->current);
        int position = history->position;
        history_edit(history, &test->fault, &(setting_array){&(struct setting){edit[0], .value = edit[1]}, 1, 1});
        if (history->position > position)
            history_step(history, -1);
        holds[UNDOES] &= same_figures(before->result, history->current->result);
        history_step(history, 1);
        costing_release(before);
    }
    request.settings = history->current->settings;
    struct history *fresh = history_open(&test->fault, &request);
    holds[RECOSTS] = same_figures(fresh->current->result, history->current->result);
    history_close(fresh);
    history_close(history);
}

enum step_property {
    STEP_IN_ORDER,
    PHASES_ADD_UP,
    FREEZING_SAVES,
    RECOMPUTING_SAVES,
    STEP_COUNTS_KEPT,
    STAGES_ADD_UP,
    STEP_PROPERTY_COUNT
};

static const char *const step_property_names[STEP_PROPERTY_COUNT] = {
    "a fused step runs in order",     "phases add up to the totals",
    "freezing more never costs more", "recomputation never raises the saved bytes",
    "fusion keeps a step's counts",   "a stage's nodes add up to the time of the pipeline",
};

static bool phases_add_up(const struct result *result)
{
    struct arena scratch = {0};
    struct figures sum = {0};
    row_array phases = roll_up(result, &scratch, BY_PHASE, 0);
    EACH (const struct row, row, phases)
        figures_add(&sum, &row->sum, 1);
    arena_free(&scratch);
    const struct summary *summary = &result->summary;
    return fabs(sum.flops - summary->total_flops) <= 1e-12 * sum.flops &&
           fabs(sum.latency_ms - summary->total_latency_ms) <= 1e-12 * sum.latency_ms;
}

static bool costs_no_more(const struct summary *a, const struct summary *b)
{
    return a->total_flops <= b->total_flops && a->total_latency_ms <= b->total_latency_ms * (1 + 1e-12) &&
           a->saved_bytes <= b->saved_bytes && a->total_memory_bytes <= b->total_memory_bytes;
}

/* The graph is a block that is used twice, between two products, so that every setting has something to act on. */
static const char *random_network(struct test *test)
{
    struct text text = {.arena = &test->arena};
    int count = 2 + random_below(test, MOST_NODES / 3);
    text_add(&text, "dims: {n: 16, uses: 2}\ninputs: {x: [n, n]}\nsettings: {mode: train}\nnodes:\n"
                    "- {name: first, op: linear, features: n}\n- {name: layer, block: layer, repeat: 2}\n"
                    "- {name: last, op: linear, features: n}\nblocks:\n " PAIR_BLOCK "\n layer:\n  inputs: [t0]\n"
                    "  nodes:\n  - {name: t1, op: linear, features: n}\n");
    add_random_nodes(test, &text, "  ", count);
    text_printf(&text, "  - {op: add, in: [t1, t%d]}\n", count);
    return write_text(test, "network.yaml", text_string(&text));
}

static void try_steps(struct test *test)
{
    enum { PLAIN, FROZEN, MORE_FROZEN, RECOMPUTED, FUSED, STAGED, VARIANTS };
    int failures[STEP_PROPERTY_COUNT] = {0};
    double bytes_freed = 0;
    for (uint64_t seed = 1; seed <= GRAPHS; seed++) {
        test->seed = seed;
        const char *path = random_network(test),
                   *fusion = arena_printf(&test->arena, "fusion=%s", random_heuristic(test));
        const char *const settings[VARIANTS] = {"",
                                                "freeze=first.*",
                                                "freeze=first.*,layer.0/*",
                                                "recompute=full",
                                                fusion,
                                                arena_printf(&test->arena,
                                                             "%s pp=2 dp=2 zero=%d microbatches=3 recompute=full",
                                                             fusion, random_below(test, 4))};
        struct costing *costs[VARIANTS];
        const struct summary *totals_of[VARIANTS];
        for (int i = 0; i < VARIANTS; i++) {
            costs[i] = cost_file(test, path, settings[i]);
            totals_of[i] = &costs[i]->result->summary;
        }
        bool holds[STEP_PROPERTY_COUNT] = {
            runs_in_order(costs[FUSED]->result),
            phases_add_up(costs[RECOMPUTED]->result) && phases_add_up(costs[FUSED]->result) &&
                adds_up(costs[FUSED]->result),
            costs_no_more(totals_of[FROZEN], totals_of[PLAIN]) &&
                costs_no_more(totals_of[MORE_FROZEN], totals_of[FROZEN]),
            totals_of[RECOMPUTED]->saved_bytes <= totals_of[PLAIN]->saved_bytes,
            same_counts(costs[PLAIN]->result, costs[FUSED]->result),
            phases_add_up(costs[STAGED]->result),
        };
        for (int i = 0; i < STEP_PROPERTY_COUNT; i++)
            if (!holds[i] && !failures[i]++)
                printf("# seed %d breaks: %s\n", (int)seed, step_property_names[i]);
        bytes_freed += totals_of[PLAIN]->saved_bytes - totals_of[RECOMPUTED]->saved_bytes;
        for (int i = 0; i < VARIANTS; i++)
            costing_release(costs[i]);
    }
    for (int i = 0; i < STEP_PROPERTY_COUNT; i++)
        check_equal(test, failures[i], 0, step_property_names[i]);
    check(test, bytes_freed > 0, "and recomputation did free some");
}

static void all(void *context)
{
    struct test *test = context;
    int failures[PROPERTY_COUNT] = {0};
    double launches_saved = 0;
    for (uint64_t seed = 1; seed <= GRAPHS; seed++) {
        test->seed = seed;
        const char *path = random_graph(test),
                   *fusion = arena_printf(&test->arena, "fusion=%s", random_heuristic(test));
        struct costing *plain = cost_file(test, path, ""), *fused = cost_file(test, path, fusion),
                       *converted = cost_file(test, convert_file(test, path), "");
        const struct summary *before = &plain->result->summary, *after = &fused->result->summary;
        bool holds[PROPERTY_COUNT] = {
            runs_in_order(fused->result),
            same_counts(plain->result, fused->result),
            after->total_traffic_bytes <= before->total_traffic_bytes && after->launches <= before->launches &&
                after->total_latency_ms <= before->total_latency_ms * (1 + 1e-12),
            adds_up(fused->result),
            same_figures(plain->result, converted->result),
            true,
            true,
        };
        try_edits(test, path, holds);
        for (int i = 0; i < PROPERTY_COUNT; i++)
            if (!holds[i] && !failures[i]++)
                printf("# seed %d breaks: %s\n", (int)seed, property_names[i]);
        launches_saved += before->launches - after->launches;
        costing_release(plain);
        costing_release(fused);
        costing_release(converted);
    }
    for (int i = 0; i < PROPERTY_COUNT; i++)
        check_equal(test, failures[i], 0, property_names[i]);
    check(test, launches_saved > GRAPHS, "and the heuristics did fuse");
    try_steps(test);
}

int main(void)
{
    return run_tests(all);
}
