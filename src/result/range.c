#include "result/result.h"

#include <math.h>

/* No timings stand behind these; graphcost-latency(7) gives them. A size that was not timed is more often slow than
 * fast, since libraries are tuned for the usual ones, and no kernel beats the peak rates. */
static const struct span each_doubling = {0.95, 1.1}, at_peak_rates = {1, 2}, of_waits = {0.8, 1.25};

void time_sources_add(struct arena *arena, struct time_sources *sum, const struct time_sources *part, double runs)
{
    sum->waits_ms += part->waits_ms * runs;
    sum->scripted_ms += part->scripted_ms * runs;
    sum->all_ms += part->all_ms * runs;
    EACH (const struct kernel_time, time, part->kernels) {
        int at = 0;
        while (at < sum->kernels.count &&
               (sum->kernels.at[at].kernel != time->kernel || sum->kernels.at[at].on_cpu != time->on_cpu))
            at++;
        if (at == sum->kernels.count)
            PUSH(arena, sum->kernels, (struct kernel_time){time->kernel, .on_cpu = time->on_cpu});
        sum->kernels.at[at].ms += time->ms * runs;
        sum->kernels.at[at].distant_ms += time->distant_ms * runs;
    }
}

/* One bit for each kind that the job is of. */
static unsigned kinds_of(const struct result *result)
{
    const struct config *config = &result->config;
    const struct summary *summary = &result->summary;
    bool trains = config->mode == MODE_TRAIN, is_loaded = is_under_load(config);
    bool is_batch = config->mode == MODE_SERVE && !is_loaded;
    const bool is[JOB_KIND_COUNT] = {
        [JOB_HOST] = config->device.backend == BACKEND_CPU || split_uses_host(config->hosting.split),
        [JOB_DRAFTS] = is_loaded && config->server.draft_tokens.value,
        [JOB_POOLS] = is_loaded && has_prompts_pool(config),
        [JOB_SERVER] = is_loaded,
        [JOB_PROMPT] = is_batch && summary->first_token_ms > summary->total_latency_ms / 2,
        [JOB_BATCH] = is_batch,
        [JOB_EXPERTS] = trains && summary->active_params < summary->param_count,
        [JOB_CLUSTER] = trains && summary->devices > 1,
        [JOB_TRAIN] = trains,
        [JOB_DECODER] = config->mode == MODE_INFER && summary->state_bytes > 0,
        [JOB_INFER] = config->mode == MODE_INFER,
    };
    unsigned kinds = 0;
    for (int kind = 0; kind < JOB_KIND_COUNT; kind++)
        kinds |= (unsigned)is[kind] << kind;
    return kinds;
}

struct record job_record(const struct result *result)
{
    const struct stack *stacks[] = {&result->config.stack, result->config.stack.none};
    unsigned kinds = kinds_of(result);
    for (enum job_kind kind = JOB_HOST; kind < JOB_KIND_COUNT; kind++)
        for (size_t i = 0; i < LENGTH(stacks); i++)
            if (kinds >> kind & 1 && stacks[i]->records[kind].low)
                return (struct record){stacks[i]->name, kind, stacks[i]->records[kind]};
    return (struct record){"none", JOB_INFER, {1, 1}};
}

/* Only a real kind of machine has a backend, and only a fit leaves timings. */
bool can_have_range(const struct device *device)
{
    for (const struct device *each = device; each && !each->generic; each = each->base)
        if (each->measured.count || each->backend)
            return true;
    return false;
}

/* The span whose ends lie this many times as far from 1. */
static struct span scaled(struct span span, double times)
{
    return (struct span){1 / (1 + times * (1 / span.low - 1)), 1 + times * (span.high - 1)};
}

/* A stack's own kernels were fitted to whole runs on many devices, so its record holds all their error. */
static void add_device_doubts(doubt_array *doubts, struct arena *arena, const struct result *result, bool on_cpu,
                              bool has_own_record)
{
    const struct device *device = on_cpu ? &result->config.hosting.cpu : &result->config.device;
    double untimed = on_cpu ? 0 : result->time_sources.scripted_ms / result->time_sources.all_ms;
    EACH (const struct kernel_time, time, result->time_sources.kernels) {
        if (time->on_cpu != on_cpu)
            continue;
        const struct kernel *kernel = time->kernel < 0 ? NULL : &device->kernels.at[time->kernel];
        struct doubt doubt = {DOUBT_NO_KERNEL, device, time->kernel, time->ms / result->time_sources.all_ms,
                              at_peak_rates};
        if (kernel && kernel->precedence > MOST_PRECEDENCE && has_own_record)
            continue;
        if (kernel) {
            doubt.kind = DOUBT_RESIDUALS;
            doubt.span = kernel->timings ? kernel->timings->residuals : ASSUMED_RESIDUALS;
            untimed += doubt.share * kernel_unlikeness(kernel, device);
        }
        PUSH(arena, *doubts, doubt);
        doubt.kind = DOUBT_DISTANCE;
        doubt.span = scaled(each_doubling, time->distant_ms / time->ms);
        if (time->distant_ms)
            PUSH(arena, *doubts, doubt);
    }
    if (untimed)
        PUSH(arena, *doubts, (struct doubt){DOUBT_UNTIMED, device, -1, MIN(untimed, 1), device->untimed_range});
}

doubt_array list_doubts(const struct result *result, struct arena *arena)
{
    const struct time_sources *sources = &result->time_sources;
    const struct device *device = &result->config.device;
    doubt_array doubts = {0};
    if (!can_have_range(device) || result->summary.unknown_nodes || !(sources->all_ms > 0))
        return doubts;
    struct record record = job_record(result);
    bool has_own_record = !equal(record.stack, "none");
    RESERVE(arena, doubts, 2 * sources->kernels.count + 4);
    PUSH(arena, doubts, (struct doubt){DOUBT_RECORD, device, -1, 1, record.span});
    add_device_doubts(&doubts, arena, result, false, has_own_record);
    if (result->config.hosting.cpu.name)
        add_device_doubts(&doubts, arena, result, true, has_own_record);
    if (sources->waits_ms)
        PUSH(arena, doubts, (struct doubt){DOUBT_WAITS, device, -1, sources->waits_ms / sources->all_ms, of_waits});
    return doubts;
}

struct span doubts_span(const struct doubt *doubts, int count)
{
    double under = 0, over = 0;
    for (const struct doubt *doubt = doubts; doubt < doubts + count; doubt++) {
        double less = doubt->share * (1 / doubt->span.low - 1), more = doubt->share * (doubt->span.high - 1);
        under += less * less;
        over += more * more;
    }
    return (struct span){1 / (1 + sqrt(under)), 1 + sqrt(over)};
}

struct span span_of_steps(const struct result *result, struct arena *scratch)
{
    doubt_array doubts = list_doubts(result, scratch);
    return doubts.count ? doubts_span(doubts.at, doubts.count) : (struct span){NAN, NAN};
}

void set_range(struct result *result, struct arena *scratch)
{
    struct span span = result->span_under_load.low ? result->span_under_load : span_of_steps(result, scratch);
    result->summary.likely_low = span.low;
    result->summary.likely_high = span.high;
}

const struct total *ranged_total(const struct summary *summary)
{
    return total_named(is_server(summary) ? "per_token_ms" : "total_latency_ms");
}

/* A server's other figures depend on its queue, or follow from its load alone. */
struct span likely_values(const struct summary *summary, const struct total *total)
{
    double value = total_value(summary, total), low = summary->likely_low, high = summary->likely_high;
    bool follows_time = among_words("price_per_million budget_hours budget_price", total->key);
    if (total == ranged_total(summary) || (!is_server(summary) && follows_time))
        return (struct span){value * low, value * high};
    if (!is_server(summary) && total->flags & TOTAL_PER_ITEM)
        return (struct span){value / high, value / low};
    return (struct span){NAN, NAN};
}

const char *likely_text(struct arena *arena, const struct summary *summary, const struct total *total)
{
    struct span values = likely_values(summary, total);
    if (isnan(values.low))
        return NULL;
    struct label low = format_unit(values.low, total->unit), high = format_unit(values.high, total->unit);
    char *unit = strchr(low.text, ' ');
    if (unit && has_suffix(high.text, unit))
        *unit = '\0';
    return arena_printf(arena, "%s to %s", low.text, high.text);
}

/* Runs of one model on one device err alike in part. In published pairs of them, the ratio erred in a given direction
 * by more than this share of a range's half once in ten. */
double least_telling_gap(const struct summary *a, const struct summary *b)
{
    const double unshared = 0.7;
    double widths = log(a->likely_high / a->likely_low) + log(b->likely_high / b->likely_low);
    return expm1(unshared * widths / 4);
}

const char *too_close_text(struct arena *arena, int count)
{
    if (count < 2)
        return "";
    return arena_printf(arena, " The first %d are too close to call: real runs may rank them otherwise.", count);
}
