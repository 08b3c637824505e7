#include "cli/fit_samples.h"

#include "load/timings.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>

enum { ONE_HELD_OUT_IN = 5 };

/* A table that is being read, and what must be freed whether or not that succeeds. */
struct reading {
    struct fitter *fitter;
    struct graph *graph;
    struct memo memo;
    struct result *result;
};

void add_evidence(struct fitter *fitter, struct evidence evidence)
{
    EACH (const struct evidence, known, fitter->device.measured)
        if (known->dtype == evidence.dtype && equal(known->op, evidence.op))
            return;
    PUSH(&fitter->invocation->arena, fitter->device.measured, evidence);
}

static void begin_source(struct fitter *fitter, const char *name)
{
    struct arena *arena = &fitter->invocation->arena;
    PUSH(arena, fitter->sources, (struct source){.name = arena_strdup(arena, name), .first = fitter->samples.count});
}

/* Which rows are held out depends on their position alone, so that a fit can be repeated. */
static struct sample *begin_sample(struct fitter *fitter, double ms, double weight)
{
    struct source *source = &fitter->sources.at[fitter->sources.count - 1];
    bool held_out = scrambled(scrambled((uint64_t)++source->count ^ 1) ^ 1) % ONE_HELD_OUT_IN == 0;
    PUSH(&fitter->invocation->arena, fitter->samples, (struct sample){.ms = ms, weight, held_out});
    return &fitter->samples.at[fitter->samples.count - 1];
}

static void add_launch(struct fitter *fitter, struct sample *sample, const struct demand *demand)
{
    struct part parts[2 * MAX_PARTS];
    for (int i = 0; i < sample->part_count; i++)
        parts[i] = sample->parts[i];
    sample->part_count += demand_parts(demand, &fitter->device, parts + sample->part_count);
    assert(sample->part_count <= MAX_PARTS);
    sample->parts = COPY(&fitter->invocation->arena, struct part, parts, sample->part_count);
}

static void require_samples(const struct fitter *fitter)
{
    const struct source *source = &fitter->sources.at[fitter->sources.count - 1];
    if (!source->count)
        fail(&fitter->invocation->fault, IN_FILE(source->name), "it holds no time above 0 for anything that does work");
}

static bool is_timed(const struct result *result, int node, double ms)
{
    return result->nodes[node].status == STATUS_RUNS && !result->nodes[node].stated && ms > 0;
}

setting_array device_settings(struct invocation *invocation)
{
    setting_array kept = {0};
    EACH (const struct setting, each, invocation->request.settings)
        if (equal(each->key, "preset") || setting_belongs_to(each->key, "preset") ||
            field_find(device_fields, each->key) || after_prefix(each->key, "weight.") ||
            after_prefix(each->key, "matrix_gflops."))
            PUSH(&invocation->arena, kept, *each);
    return kept;
}

/* Each row was timed alone, so no other row's tensors are in the cache. Of a row with several launches, the products
 * are fitted. The others are taken as they are priced, with operands that a launch beside them left in the cache. */
static void add_row(struct fitter *fitter, const struct result *result, const struct timing *timing)
{
    struct sample *sample = NULL;
    double others_ms = 0;
    for (int i = timing->first; i < timing->end; i++) {
        if (!is_timed(result, i, timing->ms))
            continue;
        struct demand demand = node_demand(result, i);
        demand.traits |= timing->of_engine ? TRAIT(COMPILED) : 0;
        if (timing->end > timing->first + 1 && !family_is_product(demand.family)) {
            demand.cached_bytes = demand.traffic_bytes <= fitter->device.cache_bytes ? demand.traffic_bytes : 0;
            others_ms += price(&demand, &fitter->device).latency_ms;
            continue;
        }
        if (timing->dtype == TF32 || demand.family != FAMILY_ATTENTION)
            demand.dtype = timing->dtype;
        demand.cached_bytes = 0;
        sample = sample ? sample : begin_sample(fitter, timing->ms, 1);
        add_launch(fitter, sample, &demand);
        /* Decoding over an f8 cache says nothing of other attention in f8. */
        if (demand.dtype == timing->dtype)
            add_evidence(fitter, (struct evidence){evidence_name(demand.op), demand.dtype});
    }
    if (sample)
        sample->others_ms = others_ms;
}

static void add_rows(struct fitter *fitter, const struct result *result, const timing_array *timings, bool gradients)
{
    EACH (const struct timing, timing, *timings)
        if (gradients == !!result->plan->nodes.at[timing->first].op->forward)
            add_row(fitter, result, timing);
}

static void read_table(struct bytes bytes, void *context)
{
    struct reading *reading = context;
    struct fitter *fitter = reading->fitter;
    struct invocation *invocation = fitter->invocation;
    const struct catalog *catalog = script_catalog(fitter->scripts->script);
    struct loader loader = {&invocation->fault, &catalog->ops, reading->graph, .scratch = &invocation->arena};
    timing_array timings = timings_read(&loader, bytes);
    setting_array settings = device_settings(invocation);
    script_begin(fitter->scripts->script);
    const struct result *result = reading->result =
        evaluate(&invocation->fault, (struct evaluator){catalog, reading->graph, .memo = &reading->memo}, &settings,
                 DETAIL_NODES);
    begin_source(fitter, reading->graph->path);
    add_rows(fitter, result, &timings, false);
    require_samples(fitter);
    begin_source(fitter, arena_printf(&invocation->arena, "%s, gradients", reading->graph->path));
    add_rows(fitter, result, &timings, true);
    fitter->sources.count -= !fitter->sources.at[fitter->sources.count - 1].count;
}

static void read_table_file(void *context)
{
    struct reading *reading = context;
    file_read(&reading->fitter->invocation->fault, reading->graph->path, read_table, reading);
}

static void add_table(struct fitter *fitter, const char *path)
{
    struct reading reading = {fitter, .graph = graph_new(path)};
    bool done = attempt(&fitter->invocation->fault, read_table_file, &reading);
    result_free(reading.result);
    memo_clear(&reading.memo);
    graph_free(reading.graph);
    if (!done)
        fail_again(&fitter->invocation->fault);
}

/* A trace does not say who wrote a call's input, but it is nearly always the call before. */
static void assume_warm(const struct result *result, int node, struct demand *demand)
{
    double written = result->plan->nodes.at[node].output_count ? written_bytes(result, node, 0) : 0;
    if (demand->traffic_bytes <= result->config.device.cache_bytes)
        demand->cached_bytes = MAX(demand->traffic_bytes - written - demand->factors.weight_bytes, 0);
}

/* The calls of a run that do the same work. */
struct repeats {
    struct demand demand;
    ARRAY(double) times;
    double total_ms;
};

/* Repeated calls give one sample, at their median. Samples count by their time, because the run's total is what must
 * come out right: a whole run counts as a hundred rows of a table, and its least call as a tenth of one. A trace is
 * mixed with tables that cover more sizes, so none of its calls counts as more than a row. */
static void add_run(struct fitter *fitter, const char *name, const struct result *result)
{
    struct arena *arena = &fitter->invocation->arena;
    struct symbols keys = {0};
    ARRAY(struct repeats) distinct = {0};
    double total_ms = 0, most = graph_is_trace(result_graph(result)) ? 1 : HUGE_VAL;
    for (int i = 0; i < result->plan->nodes.count; i++) {
        if (!is_timed(result, i, result->measured_ms[i]))
            continue;
        struct demand demand = node_demand(result, i);
        /* Each project has operator rows of its own, and the kernels name the fitter's. */
        const struct op *same = op_find(&script_catalog(fitter->scripts->script)->ops, demand.op->name);
        demand.op = same ? same : demand.op;
        if (graph_is_trace(result_graph(result)))
            assume_warm(result, i, &demand);
        int at = intern(arena, &keys, arena_printf(arena, "%" PRIx64, demand_hash(&demand))) - 1;
        if (!distinct.at || at == distinct.count)
            PUSH(arena, distinct, (struct repeats){.demand = demand});
        PUSH(arena, distinct.at[at].times, result->measured_ms[i] / result->nodes[i].runs);
        distinct.at[at].total_ms += result->measured_ms[i];
        total_ms += result->measured_ms[i];
    }
    begin_source(fitter, name);
    EACH (struct repeats, each, distinct) {
        double weight = fmin(0.1 + 100 * each->total_ms / total_ms, most);
        add_launch(fitter, begin_sample(fitter, median(each->times.at, each->times.count), weight), &each->demand);
        add_evidence(fitter, (struct evidence){evidence_name(each->demand.op), each->demand.dtype});
    }
    require_samples(fitter);
}

static bool is_graph(const char *path)
{
    static const char *const suffixes[] = {".onnx", ".json", ".json.gz", ".yaml", ".yml", ".pt2"};
    for (size_t i = 0; i < LENGTH(suffixes); i++)
        if (has_suffix(path, suffixes[i]))
            return true;
    return is_folder(path);
}

static const struct result *cost_unfused(struct fitter *fitter, const char *path, const char *profile)
{
    struct invocation *invocation = fitter->invocation;
    invocation->request.profile = profile;
    struct project *project = open_project(invocation, path);
    settings_put(&invocation->arena, &project->settings, (struct setting){.key = "fusion", .value = "none"});
    settings_put(&invocation->arena, &project->settings, (struct setting){.key = "preset", .value = fitter->preset});
    return cost_project(invocation, project, &project->settings);
}

static void sniff_trace(struct bytes bytes, void *context)
{
    *(bool *)context = is_trace("", bytes);
}

/* Returns how many operands it took: a trace has its own times, and any other graph is followed by its profile. */
static int add_graph(struct fitter *fitter, const char *path, const char *next)
{
    bool trace = false;
    if (!is_folder(path))
        file_read(&fitter->invocation->fault, path, sniff_trace, &trace);
    if (trace) {
        add_run(fitter, path, cost_unfused(fitter, path, NULL));
        return 1;
    }
    if (!next)
        fail(&fitter->invocation->fault, IN_FILE(path),
             "fit takes CSV timings, traces, or a graph followed by its profile; this has no partner");
    add_run(fitter, next, cost_unfused(fitter, path, next));
    return 2;
}

void gather_samples(struct fitter *fitter)
{
    struct invocation *invocation = fitter->invocation;
    const string_array *paths = &invocation->operands;
    for (int i = 0; i < paths->count; i++)
        if (invocation->output && same_file(paths->at[i], invocation->output))
            fail(&invocation->fault, IN_FILE(paths->at[i]),
                 "this file is being read, and would be lost; write to another");
    for (int i = 0; i < paths->count;) {
        if (is_graph(paths->at[i]))
            i += add_graph(fitter, paths->at[i], i + 1 < paths->count ? paths->at[i + 1] : NULL);
        else
            add_table(fitter, paths->at[i++]);
    }
}
