#include "job/serve.h"

#include "job/job.h"
#include "result/headroom.h"

#include <inttypes.h>
#include <math.h>

/* Most ramps need three. A jump takes a dozen more, and chunked attention has one at the end of each chunk. */
enum { MOST_SAMPLES = 128 };

/* How near, as a share of a phase's total, its samples must come. Kernels make time ragged, so it is asked less. */
static const struct {
    size_t offset;
    double tolerance;
} watched[] = {
    {offsetof(struct summary, total_flops), 5e-5},
    {offsetof(struct summary, total_traffic_bytes), 5e-5},
    {offsetof(struct summary, total_latency_ms), 2e-3},
};

/* Steps of one size over a growing cache. Step i has `first.past + i * first.seq` tokens cached. */
struct ramp {
    enum phase phase;
    struct step_size first;
    int64_t count;
    int base; /* of its samples among the request's, which are in order */
    int sampled;
    int64_t steps[MOST_SAMPLES];
    double doubts[MOST_SAMPLES]; /* of the gap after each sample, in tolerances: over 1, it needs a sample inside */
};

struct serving {
    struct pass *pass;
    const struct stepper *stepper;
    sample_array samples;
};

static const struct expr *literal(struct arena *arena, const struct graph *graph, int64_t value)
{
    return graph_outside_expr(graph, arena, NULL, NOWHERE, arena_printf(arena, "%" PRId64, value));
}

static void set_size(struct config *config, struct arena *arena, const struct graph *graph, const char *name,
                     int64_t size)
{
    config->dims[graph_find_dim(graph, name)] = (struct dim_edit){.value = literal(arena, graph, size)};
}

bool shape_reads(const struct declaration *declaration, const char *dims)
{
    for (int axis = 0; declaration->shape.exprs && axis < declaration->shape.count; axis++) {
        const struct expr *size = declaration->shape.exprs[axis];
        for (int i = 0; size && i < size->step_count; i++)
            if (size->steps[i].name && among_words(dims, size->steps[i].name))
                return true;
    }
    return false;
}

static bool changes_by_step(const struct graph *graph, const char *tensor)
{
    symbol name = symbol_find(&graph->symbols, tensor);
    EACH (const struct declaration, declaration, graph->top.declarations)
        if (declaration->name == name && shape_reads(declaration, "seq past"))
            return true;
    return false;
}

/* A setting may be written over the request's seq, and must not change with the step's. A dim that the file derives
 * from others, or leaves open, is left to follow the step. */
static void hold_settings(struct config *config, struct arena *arena, const struct result *request)
{
    const struct graph *graph = result_graph(request);
    for (int i = 0; i < graph->top.dims.list.count; i++) {
        const struct dim *dim = &graph->top.dims.list.at[i];
        if (config->dims[i].value && !dim->assumed && expr_is_number(dim->value))
            config->dims[i] = (struct dim_edit){.value = literal(arena, graph, result_dim(request, i))};
    }
    for (const struct setting_kind *kind = setting_kinds; kind->pattern; kind++)
        if (kind->type == SETTING_COUNT && count_in(config, kind)->expr)
            count_in(config, kind)->expr = literal(arena, graph, count_in(&request->config, kind)->value);
}

void configure_step(struct config *config, struct arena *arena, const struct graph *graph, struct step_size size)
{
    int logits = graph_find_dim(graph, "logits"), kept = 0;
    hold_settings(config, arena, size.request);
    config->shapes_key = hash_mix(hash_mix(config->shapes_key, (uint64_t)size.seq), (uint64_t)size.past);
    set_size(config, arena, graph, "batch", size.batch);
    set_size(config, arena, graph, "seq", size.seq);
    set_size(config, arena, graph, "past", size.past);
    if (logits >= 0 && (size.scores_all || !config->dims[logits].value))
        set_size(config, arena, graph, "logits", size.scores_all ? size.seq : 1);
    if (size.stage >= 0)
        config->cluster.stage.expr = literal(arena, graph, size.stage);
    /* Such a shape has set the request's dims, and would contradict the step's. */
    EACH (const struct tensor_edit, edit, config->shapes)
        if (!changes_by_step(graph, edit->tensor))
            config->shapes.at[kept++] = *edit;
    config->shapes.count = kept;
}

static struct sample *samples_of(const struct serving *serving, const struct ramp *ramp)
{
    return serving->samples.at + ramp->base;
}

static void insert_sample(struct serving *serving, struct ramp *ramp, int at, int64_t step)
{
    struct step_size size = ramp->first;
    size.past += step * size.seq;
    size.stage = serving->samples.count ? serving->samples.at->result->stage : -1;
    struct sample taken = {serving->stepper->cost(serving->stepper->context, size), .phase = ramp->phase};
    PUSH(&serving->pass->scratch, serving->samples, taken);
    struct sample *samples = samples_of(serving, ramp);
    for (int i = ramp->sampled++; i > at; i--) {
        samples[i] = samples[i - 1];
        ramp->steps[i] = ramp->steps[i - 1];
        ramp->doubts[i] = ramp->doubts[i - 1];
    }
    samples[at] = taken;
    ramp->steps[at] = step;
}

static double figure_of(const struct sample *sample, size_t offset)
{
    return *(const double *)((const char *)&sample->result->summary + offset);
}

/* How much sample `at` changed the ramp's totals, from the straight line between its neighbours; in tolerances. */
static double surprise(const struct ramp *ramp, const struct sample *samples, int at)
{
    const int64_t *steps = ramp->steps;
    double span = (double)(steps[at + 1] - steps[at - 1]), along = (double)(steps[at] - steps[at - 1]) / span, most = 0;
    for (size_t i = 0; i < LENGTH(watched); i++) {
        double before = figure_of(&samples[at - 1], watched[i].offset),
               found = figure_of(&samples[at], watched[i].offset),
               after = figure_of(&samples[at + 1], watched[i].offset);
        double change = fabs(found - (before + (after - before) * along)) * span / 2;
        most = fmax(most, change / (found * (double)ramp->count * watched[i].tolerance));
    }
    return most;
}

/* A gap across which other nodes run is narrowed until the change is found. */
static void doubt_gap(struct ramp *ramp, const struct sample *samples, int gap, double doubt)
{
    bool has_room = ramp->steps[gap + 1] - ramp->steps[gap] > 1;
    ramp->doubts[gap] = !has_room ? 0 : runs_alike(samples[gap].result, samples[gap + 1].result) ? doubt : HUGE_VAL;
}

/* Costs are straight lines in the cache's length, but for bends, as at the edge of a window. So the ends are sampled,
 * and then each gap beside a sample that lay off the line. A gap is cut at the golden section, because a sawtooth
 * looks straight from evenly spaced samples. */
static void take_samples(struct serving *serving, struct ramp *ramp)
{
    const double golden_section = 0.381966;
    insert_sample(serving, ramp, 0, 0);
    if (ramp->count == 1)
        return;
    insert_sample(serving, ramp, 1, ramp->count - 1);
    doubt_gap(ramp, samples_of(serving, ramp), 0, HUGE_VAL);
    for (;;) {
        int gap = 0;
        for (int i = 1; i < ramp->sampled - 1; i++)
            gap = ramp->doubts[i] > ramp->doubts[gap] ? i : gap;
        if (ramp->doubts[gap] <= 1)
            return;
        if (ramp->sampled == MOST_SAMPLES) {
            result_warn(serving->pass->result, WARNING_NODE,
                        "the %s steps' costs jump too often for %d samples to follow, so their sum is approximate",
                        phase_names[ramp->phase], MOST_SAMPLES);
            return;
        }
        double inside = round(golden_section * (double)(ramp->steps[gap + 1] - ramp->steps[gap]));
        insert_sample(serving, ramp, gap + 1, ramp->steps[gap] + (int64_t)inside);
        const struct sample *samples = samples_of(serving, ramp);
        double doubt = surprise(ramp, samples, gap + 1);
        doubt_gap(ramp, samples, gap, doubt);
        doubt_gap(ramp, samples, gap + 1, doubt);
    }
}

/* A sample stands for itself, and for half of the steps in the gap on either side. That sums a straight line exactly.
 */
static void cost_ramp(struct serving *serving, enum phase phase, struct step_size first, int64_t count)
{
    struct ramp ramp = {phase, first, count, .base = serving->samples.count};
    if (!count || !first.seq)
        return;
    take_samples(serving, &ramp);
    struct sample *samples = samples_of(serving, &ramp);
    for (int i = 0; i < ramp.sampled; i++) {
        double before = i ? (double)(ramp.steps[i] - ramp.steps[i - 1] - 1) : 0,
               after = i + 1 < ramp.sampled ? (double)(ramp.steps[i + 1] - ramp.steps[i] - 1) : 0;
        samples[i].steps = 1 + (before + after) / 2;
    }
}

int64_t request_dim(const struct result *request, struct fault *fault, const char *name, int64_t least)
{
    const struct graph *graph = result_graph(request);
    const struct setting *mode = settings_find(&request->config.settings, "mode");
    int dim = graph_find_dim(graph, name);
    if (dim < 0)
        fail_as(fault, FAULT_SETTING, mode->place.file ? mode->place : IN_FILE(graph->path),
                "mode=serve needs the dims batch, seq (new tokens) and past (cached ones), but the graph has no '%s'; "
                "open a decoder's config.json, or cost one run with mode=infer",
                name);
    if (result_dim(request, dim) < least)
        fail(fault, NOWHERE, "mode=serve needs %s to be at least %" PRId64, name, least);
    return result_dim(request, dim);
}

struct beside_cache beside_cache_in(const struct result *step)
{
    const struct summary *summary = &step->summary;
    return (struct beside_cache){summary->total_memory_bytes - (summary->state_bytes - step->host_state_bytes),
                                 summary->host_memory_bytes - step->host_state_bytes,
                                 step->host_state_bytes ? step->host_state_bytes / summary->state_bytes : 0};
}

double cache_room(const struct config *config, struct beside_cache held)
{
    double device = (usable_memory(config) - held.device_bytes) * config->server.cache_fraction;
    double host = usable_host_memory(config) - held.host_bytes;
    return floor(fmin(held.host_share < 1 ? device / (1 - held.host_share) : HUGE_VAL,
                      held.host_share > 0 ? host / held.host_share : HUGE_VAL));
}

/* Beside what the batch's fullest step needs for all else. */
static double static_cache_tokens(const struct result *result, const sample_array *samples, double tokens)
{
    struct beside_cache most = {0};
    EACH (const struct sample, sample, *samples) {
        struct beside_cache held = beside_cache_in(sample->result);
        most = (struct beside_cache){fmax(most.device_bytes, held.device_bytes), fmax(most.host_bytes, held.host_bytes),
                                     held.host_share};
    }
    most.device_bytes += result->config.server.engine_bytes;
    double room = cache_room(&result->config, most), token_bytes = result->summary.state_bytes / tokens;
    return isfinite(room) && token_bytes > 0
               ? floor(fmax(room, 0) / token_bytes) * (double)result->config.cluster.dp.value
               : NAN;
}

static double phase_ms(const sample_array *samples, enum phase phase)
{
    double ms = 0;
    EACH (const struct sample, sample, *samples)
        ms += sample->phase == phase ? sample->result->summary.total_latency_ms * sample->steps : 0;
    return ms;
}

static void cost_request(void *context)
{
    struct serving *serving = context;
    struct pass *pass = serving->pass;
    struct result *result = pass->result;
    int64_t batch = request_dim(result, pass->fault, "batch", 1), seq = request_dim(result, pass->fault, "seq", 1),
            past = request_dim(result, pass->fault, "past", 0), generate = result->config.serving.generate.value,
            chunk = result->config.serving.prefill_chunk.value;
    if ((double)past + (double)seq + (double)generate > 0x1p53)
        fail(pass->fault, NOWHERE, "past, seq and generate add up to more than 2^53 tokens");
    chunk = chunk ? MIN(chunk, seq) : seq;
    cost_ramp(serving, PHASE_PREFILL, (struct step_size){result, batch, chunk, .past = past}, seq / chunk);
    cost_ramp(serving, PHASE_PREFILL, (struct step_size){result, batch, seq % chunk, .past = past + seq - seq % chunk},
              1);
    cost_ramp(serving, PHASE_DECODE, (struct step_size){result, batch, 1, .past = past + seq}, generate - 1);

    double prefill_ms = phase_ms(&serving->samples, PHASE_PREFILL),
           decode_ms = phase_ms(&serving->samples, PHASE_DECODE);
    series_array all = find_series(&pass->scratch, &serving->samples);
    add_up_job(result, &all);
    result->summary.cache_tokens =
        static_cache_tokens(result, &serving->samples, (double)batch * (double)(past + seq + generate - 1));
    if (serving->stepper->lists)
        list_request(pass, &all);
    result->summary.first_token_ms = prefill_ms;
    result->summary.per_token_ms = generate > 1 ? decode_ms / (double)(generate - 1) : NAN;
    set_rates(result, (double)batch * (double)generate);
}

void serve_request(struct pass *pass, const struct stepper *stepper)
{
    struct serving serving = {pass, .stepper = stepper};
    bool done = attempt(pass->fault, cost_request, &serving);
    EACH (struct sample, sample, serving.samples)
        result_free(sample->result);
    if (!done)
        fail_again(pass->fault);
}
