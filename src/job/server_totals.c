/* A played server's totals, warnings and nodes. Work and time are those of one mean request. */
#include "job/server.h"

#include "job/job.h"
#include "result/headroom.h"

#include <math.h>

/* Steps of one pool and phase in which the same nodes run. */
struct step_group {
    const struct costed_pool *costed;
    const struct pool *pool;
    ARRAY(const struct costed_step *) steps;
    const struct costed_step *usual; /* that takes the most time */
    struct figures work, drafts;
};

typedef ARRAY(struct step_group) group_array;

static double used_ms(const struct costed_step *step)
{
    double ms = 0;
    for (int kind = 0; kind < WORK_KIND_COUNT; kind++)
        ms += step->known.uses[kind] * step->known.ms[kind];
    return ms;
}

static bool is_used(const struct costed_step *step)
{
    const double *uses = step->known.uses;
    return uses[WORK_TOKENS] + uses[WORK_EXPERTS] + uses[WORK_REQUESTS] > 0;
}

static void add_to_group(struct step_group *group, const struct costed_step *step, double requests, struct arena *arena)
{
    PUSH(arena, group->steps, step);
    if (!group->usual || used_ms(step) > used_ms(group->usual))
        group->usual = step;
    for (int kind = 0; kind < WORK_KIND_COUNT; kind++)
        figures_add(kind == WORK_DRAFTS ? &group->drafts : &group->work, &step->work[kind],
                    step->known.uses[kind] / requests);
}

static void group_phase(const struct played_server *server, int pool, bool decodes, group_array *groups)
{
    struct arena *arena = &server->pass->scratch;
    int first = groups->count;
    EACH (struct costed_step *const, step, server->costed[pool].costs.steps) {
        if ((*step)->shape.decodes != decodes || !is_used(*step))
            continue;
        int at = first;
        while (at < groups->count && groups->at[at].usual->nodes_hash != (*step)->nodes_hash)
            at++;
        if (at == groups->count)
            PUSH(arena, *groups, (struct step_group){&server->costed[pool], .pool = &server->pools[pool]});
        add_to_group(&groups->at[at], *step, server->service.requests, arena);
    }
}

static double host_cache_bytes(const struct costed_pool *costed, const struct pool *pool)
{
    return floor(pool->peak_cache_bytes * costed->fixed.host_share);
}

static double device_cache_bytes(const struct costed_pool *costed, const struct pool *pool)
{
    return floor(pool->peak_cache_bytes) - host_cache_bytes(costed, pool);
}

static double peak_bytes(const struct costed_pool *costed, const struct pool *pool)
{
    return ceil(costed->fixed.device_bytes + device_cache_bytes(costed, pool));
}

/* The time that a pool's stage waits for the others. */
static double bubble_of(const struct played_server *server, const struct pool *pool, const group_array *groups)
{
    double ms = pool->busy_ms / server->service.requests;
    EACH (const struct step_group, group, *groups)
        ms -= group->pool == pool ? group->work.latency_ms + group->drafts.latency_ms : 0;
    return pool->stages > 1 ? fmax(ms, 0) : 0;
}

static void add_up_work(const struct played_server *server, const group_array *groups)
{
    struct result *result = server->pass->result;
    struct summary *summary = &result->summary;
    struct figures sum = {0};
    double nodes = 0, unknown = 0, bubble_ms = 0;
    EACH (const struct step_group, group, *groups) {
        EACH (const struct costed_step *const, step, group->steps) {
            double ms = (*step)->summary.total_latency_ms - (*step)->summary.bubble_ms;
            double runs = ms > 0 ? used_ms(*step) / ms / server->service.requests : 0;
            summary_join(summary, &(*step)->summary, runs);
            if (runs > 0 && group->pool == &server->pools[server->pool_count - 1])
                time_sources_add(&result->arena, &result->time_sources, &(*step)->time_sources, runs);
        }
        figures_add(&sum, &group->work, 1);
        figures_add(&sum, &group->drafts, 1);
        result->prefill_ms += group->usual->shape.decodes ? 0 : group->work.latency_ms;
        nodes += group->usual->summary.node_count + (group->costed->costs.draft_tokens > 0);
        unknown += group->usual->summary.unknown_nodes;
    }
    for (int i = 0; i < server->pool_count; i++) {
        double ms = bubble_of(server, &server->pools[i], groups);
        bubble_ms += ms;
        sum.energy_j += server->costed[i].config->device.idle_watts * ms / 1e3;
    }
    sum.latency_ms += bubble_ms;
    summary_take(summary, &sum);
    summary->launches = round(summary->launches);
    summary->bubble_ms = bubble_ms;
    summary->node_count = nodes;
    summary->unknown_nodes = unknown;
    double energy_scale = summary->total_energy_j > 0 ? sum.energy_j / summary->total_energy_j : 1;
    for (const struct total *total = totals; total->key; total++)
        *total_at(summary, total) *= total->unit == UNIT_JOULES ? energy_scale : 1;
    summary->watts = summary->total_energy_j / summary->total_latency_ms * 1e3;
}

/* Where the two pools' devices have the same room, the peak is that of the fuller. */
static void add_prompts_memory(struct result *result, const struct costed_pool *costed, const struct pool *pool)
{
    const struct config *config = costed->config;
    struct summary *summary = &result->summary;
    summary->prefill_memory_bytes = peak_bytes(costed, pool);
    if (usable_memory(config) == usable_memory(&result->config))
        summary->total_memory_bytes = fmax(summary->total_memory_bytes, summary->prefill_memory_bytes);
    else
        result->prompts_room = (struct device_room){arena_strdup(&result->arena, config->device.name),
                                                    config->device.memory_capacity, config->memory_reserve};
}

static void add_up_memory(const struct played_server *server)
{
    struct result *result = server->pass->result;
    struct summary *summary = &result->summary;
    const struct costed_pool *costed = &server->costed[server->pool_count - 1];
    const struct pool *pool = &server->pools[server->pool_count - 1];
    const struct costed_step *longest = costed->longest;
    double token_bytes = longest->known.cache_bytes / (double)(longest->shape.past + longest->shape.seq);
    bool has_bound = isfinite(costed->cache_room) && token_bytes > 0;
    summary->param_bytes = costed->fullest->summary.param_bytes + costed->fullest->draft_bytes;
    summary->param_count = costed->fullest->summary.param_count + costed->fullest->draft_params;
    summary->state_bytes = floor(pool->peak_cache_bytes);
    summary->total_memory_bytes = peak_bytes(costed, pool);
    summary->host_memory_bytes = costed->fixed.host_bytes + host_cache_bytes(costed, pool);
    summary->cache_tokens =
        has_bound ? floor(fmax(costed->cache_room, 0) / token_bytes) * (double)costed->config->cluster.dp.value : NAN;
    summary->cache_share = has_bound && costed->cache_room > 0 ? summary->state_bytes / costed->cache_room : NAN;
    result->stage = costed->costs.stage;
    result->fullest_stage = costed->fullest->fullest_stage;
    if (server->pool_count > 1)
        add_prompts_memory(result, server->costed, server->pools);
    warn_of_headroom(result);
}

static void take_times(double *mean, double percentiles[static 3], struct spread_of_times times, bool is_known)
{
    *mean = is_known ? times.mean : NAN;
    percentiles[0] = is_known ? times.p50 : NAN;
    percentiles[1] = is_known ? times.p90 : NAN;
    percentiles[2] = is_known ? times.p99 : NAN;
}

/* What a device does at its peak rate for a request, in all of an engine's devices. */
static double useful_device_ms(const struct step_group *group)
{
    const struct summary *usual = &group->usual->summary;
    double ms_per_flop = usual->mfu * usual->total_latency_ms / usual->total_useful_flops;
    const struct cluster *cluster = &group->costed->config->cluster;
    return group->work.useful_flops * ms_per_flop * cluster->devices / (double)cluster->dp.value * group->pool->ranks;
}

static void add_up_service(const struct played_server *server, const group_array *groups)
{
    struct summary *summary = &server->pass->result->summary;
    const struct service *service = &server->service;
    const struct pool *last = &server->pools[server->pool_count - 1];
    double rate = server->pass->result->config.server.request_rate, price = 0, useful_ms = 0;
    bool is_known = !summary->unknown_nodes && summary->total_latency_ms > 0, keeps_up = !service->is_overloaded;
    if (!rate || !keeps_up)
        rate = service->requests / service->ms * 1e3 * (double)server->copies;
    take_times(&summary->first_token_ms, summary->first_token_percentiles, service->first_token, keeps_up);
    take_times(&summary->per_token_ms, summary->per_token_percentiles, service->per_token, true);
    take_times(&summary->request_ms, summary->request_percentiles, service->request, keeps_up);
    summary->devices = 0;
    for (const struct costed_pool *costed = server->costed; costed < server->costed + server->pool_count; costed++) {
        summary->devices += costed->devices;
        price +=
            costed->config->cluster.price_per_hour ? costed->config->cluster.price_per_hour * costed->devices : NAN;
    }
    EACH (const struct step_group, group, *groups)
        useful_ms += useful_device_ms(group);
    summary->requests_per_s = is_known ? rate : NAN;
    summary->items_per_s =
        summary->requests_per_s *
        (server->traffic.rate ? (double)server->traffic.answer : service->answer_tokens / service->requests);
    summary->items_per_device_s = summary->items_per_s / summary->devices;
    summary->price_per_million = price / 3600 / summary->items_per_s * 1e6;
    summary->mfu = is_known ? fmin(useful_ms * rate / 1e3 / summary->devices, 1) : NAN;
    summary->busy_share =
        fmin(last->busy_ms / service->requests * rate / 1e3 / last->engines / (double)server->copies, 1);
}

static void add_warnings(struct result *result, const struct costed_step *step)
{
    for (int i = 0; i < step->warnings.count; i++)
        if (step->warning_kinds[i] != WARNING_CAPACITY && step->warning_kinds[i] != WARNING_STAGE)
            pass_on_warning(result, step->warning_kinds[i], step->warnings.at[i]);
}

static void warn_of_server(const struct played_server *server)
{
    struct result *result = server->pass->result;
    double evictions = server->pools->evictions / server->service.requests;
    for (const struct costed_pool *costed = server->costed; costed < server->costed + server->pool_count; costed++) {
        add_warnings(result, costed->longest);
        add_warnings(result, costed->fullest);
    }
    if (server->service.is_overloaded)
        result_warn(result, WARNING_LOAD,
                    "the server finishes %s requests a second, and cannot keep up with %s: its queue grows without "
                    "end, so the time to a first token is unknown; add replicas, or let `plan` size it",
                    format_unit(result->summary.requests_per_s, UNIT_RATIO).text,
                    format_exact(result->config.server.request_rate).text);
    else if (evictions >= 0.01)
        result_warn(result, WARNING_LOAD,
                    "the KV cache fills, so requests are evicted and computed again, %s times each; a lower "
                    "max_running or a smaller state_dtype avoids that",
                    format_unit(evictions, UNIT_RATIO).text);
}

struct listing {
    const struct played_server *server;
    const group_array *groups;
    series_array all;
};

static struct series series_of(const struct listing *listing, const struct step_group *group, struct sample *shown)
{
    const struct played_server *server = listing->server;
    struct arena *arena = &server->pass->scratch;
    struct sample *samples = NEW(arena, struct sample, group->steps.count);
    struct series series = {samples, samples + group->steps.count, shown, .kinds = work_kinds(shown->result, arena)};
    double own_ms = group->work.latency_ms + group->drafts.latency_ms, pool_ms = 0, steps[WORK_KIND_COUNT] = {0};
    for (int i = 0; i < group->steps.count; i++) {
        const struct costed_step *step = group->steps.at[i];
        double *uses = NEW(arena, double, WORK_KIND_COUNT);
        for (int kind = 0; kind < WORK_KIND_COUNT; kind++)
            steps[kind] += uses[kind] = step->known.uses[kind] / server->service.requests;
        samples[i] = (struct sample){step->result, shown->phase, .steps_by_kind = uses,
                                     .own_nodes = nodes_standing_for(step->result, shown->result, arena)};
    }
    EACH (const struct step_group, other, *listing->groups)
        pool_ms += other->pool == group->pool ? other->work.latency_ms + other->drafts.latency_ms : 0;
    series.steps = steps[WORK_TOKENS] > 0 ? steps[WORK_TOKENS] : steps[WORK_REQUESTS] + steps[WORK_EXPERTS];
    series.bubble_ms =
        pool_ms > 0 ? bubble_of(server, group->pool, listing->groups) * own_ms / pool_ms / series.steps : 0;
    series.served =
        COPY(arena, struct served,
             (&(struct served){group->costed->costs.draft_tokens > 0, group->drafts, group->usual->draft_bytes,
                               device_cache_bytes(group->costed, group->pool),
                               host_cache_bytes(group->costed, group->pool), peak_bytes(group->costed, group->pool)}),
             1);
    return series;
}

static void list_groups(void *context)
{
    struct listing *listing = context;
    struct pass *pass = listing->server->pass;
    EACH (const struct step_group, group, *listing->groups) {
        struct sample *shown = NEW(&pass->scratch, struct sample, 1);
        shown->phase = group->usual->shape.decodes ? PHASE_DECODE : PHASE_PREFILL;
        shown->result = expand_step(&group->costed->costs, group->usual->shape);
        PUSH(&pass->scratch, listing->all, series_of(listing, group, shown));
    }
    list_request(pass, &listing->all);
}

static void list_server(const struct played_server *server, const group_array *groups)
{
    struct result *result = server->pass->result;
    struct listing listing = {server, .groups = groups};
    bool done = attempt(server->pass->fault, list_groups, &listing);
    EACH (const struct series, series, listing.all)
        result_free(series->fullest->result);
    if (!done)
        fail_again(server->pass->fault);
    for (int i = 0; i < server->pool_count; i++)
        PUSH(&result->arena, result->engine_logs,
             (struct engine_log){server->pools[i].log, server->service.start_ms, server->costed[i].cache_room});
}

void add_up_server(struct played_server *server)
{
    group_array groups = {0};
    for (int decodes = 0; decodes < 2; decodes++)
        for (int pool = 0; pool < server->pool_count; pool++)
            group_phase(server, pool, decodes, &groups);
    add_up_work(server, &groups);
    add_up_memory(server);
    add_up_service(server, &groups);
    warn_of_server(server);
    if (server->costed->costs.lists)
        list_server(server, &groups);
}
