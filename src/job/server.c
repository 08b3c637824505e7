/* From a server's settings to the pools and the traffic that are played. */
#include "job/server.h"

#include "result/headroom.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>

enum { MOST_PLAYED_RANKS = 1 << 16, MOST_PLAYED_CLIENTS = 1000000 };

/* Past this many steps of prompts, a play would take minutes. A slower rate leaves no request to meet another. */
static const double most_chunks = 3e8, slowest_rate = 1e-6;

struct setup {
    struct played_server server;
    struct evaluator evaluator;
    const setting_array *settings;
    enum detail detail;
};

static void put(struct arena *arena, setting_array *settings, const char *key, const char *value)
{
    settings_put(arena, settings, (struct setting){.key = key, .value = value});
}

/* A draft model runs on the model's devices, as whole as `tp` leaves it. What names parts of the model is not for it.
 */
static bool suits_draft_model(const struct setting *setting)
{
    const struct setting_kind *kind = setting_kind_of(setting->key);
    if (!kind || among_words("dim.tp dtype state_dtype", setting->key))
        return true;
    return kind->group != GROUP_SIZES && kind->group != GROUP_SHAPES && kind->group != GROUP_NODES &&
           kind->group != GROUP_TYPES && kind->group != GROUP_OTHER;
}

static void open_draft(struct setup *setup, struct step_costs *costs, const setting_array *settings)
{
    struct arena *arena = costs->arena;
    const struct config *config = &costs->model.configured->config;
    const struct companions *files = setup->evaluator.companions;
    const char *path = config->server.draft;
    setting_array own = {0};
    if (!path && graph_find_dim(setup->evaluator.graph, "drafting") < 0)
        fail_as(costs->fault, FAULT_SETTING, config_setting(config, "draft_tokens")->place,
                "draft_tokens needs something to draft with, and the model has no layer for multi-token prediction; "
                "name a smaller model with draft=FILE");
    EACH (const struct setting, setting, *settings)
        if (!path || suits_draft_model(setting))
            settings_put(arena, &own, *setting);
    if (!path)
        put(arena, &own, "dim.drafting", "1");
    put(arena, &own, "preset", config_setting(config, "preset")->value);
    put(arena, &own, "mode", "serve");
    put(arena, &own, "pp", "1");
    settings_remove(&own, "stage");
    costs->draft.evaluator = path ? files->draft(files->context, costs->fault, path) : setup->evaluator;
    costs->draft.configured = configure_job(costs->fault, costs->draft.evaluator, &own);
    request_dim(costs->draft.configured, costs->fault, "past", 0);
}

/* Ranks that share experts take their steps together. Any others are as good as replicas. */
static void lay_out(struct pool *pool, struct costed_pool *costed, struct fault *fault)
{
    const struct config *config = costed->config;
    const struct cluster *cluster = &config->cluster;
    const struct server_settings *server = &config->server;
    int64_t group = cluster->tp * cluster->cp, ranks = 1;
    while (group * ranks % cluster->ep)
        ranks++;
    costed->devices = cluster->devices * (double)server->replicas.value;
    if (costed->devices > 1 << 24)
        fail(fault, NOWHERE, "a cluster may have 16 million devices; lower replicas");
    pool->ranks = (int)ranks;
    pool->engines = (int)(server->replicas.value * (cluster->dp.value / ranks));
    pool->stages = (int)cluster->pp.value;
    pool->step_tokens = server->step_tokens.value;
    pool->max_running =
        MAX(MIN(server->max_running.value, pool->stages * pool->step_tokens / (costed->costs.draft_tokens + 1)), 1);
    pool->prompt_wait_steps = server->prompt_wait_steps.value;
    pool->answer_reserve = server->answer_reserve;
    pool->accepted = costed->costs.draft_tokens ? server->accepted : 1;
    pool->mixes = server->mixed_steps;
    pool->cuts_prompts = server->chunked_prompts;
    pool->send_ms = config->device.network_latency_us / 1e3;
    pool->send_ms_per_byte =
        1e3 / (config->device.network_bandwidth ? config->device.network_bandwidth : config->device.link_bandwidth);
}

static void open_pool(struct setup *setup, int index, const setting_array *settings)
{
    struct played_server *server = &setup->server;
    struct pass *pass = server->pass;
    struct costed_pool *costed = &server->costed[index];
    struct step_costs *costs = &costed->costs;
    *costs = (struct step_costs){&pass->scratch, pass->fault, .model.evaluator = setup->evaluator,
                                 .lists = setup->detail == DETAIL_NODES};
    costs->model.configured = configure_job(pass->fault, setup->evaluator, settings);
    costs->model.configured->config.hosting.split = pass->result->config.hosting.split;
    costed->config = &costs->model.configured->config;
    if (index + 1 < server->pool_count)
        stack_require_able(&(struct stack_job){costed->config, .top = costs->model.configured->frames}, &pass->scratch,
                           pass->fault);
    if ((costs->draft_tokens = costed->config->server.draft_tokens.value))
        open_draft(setup, costs, settings);
    server->pools[index].role = server->pool_count == 1 ? POOL_WHOLE : index ? POOL_ANSWERS : POOL_PROMPTS;
    server->pools[index].log_arena = costs->lists ? &pass->result->arena : NULL;
    lay_out(&server->pools[index], costed, pass->fault);
    step_costs_open(costs);
}

setting_array prompts_pool_settings(struct arena *arena, const struct graph *graph, const struct config *config,
                                    const setting_array *settings)
{
    setting_array own = {0};
    put(arena, &own, "replicas", "1");
    EACH (const struct setting, setting, config->server.prefill)
        settings_put(
            arena, &own,
            (struct setting){setting_key(arena, graph, setting->key), setting->value, .place = setting->place});
    return settings_overlaid(arena, settings, &own);
}

static void open_prompts_pool(void *context)
{
    struct setup *setup = context;
    struct pass *pass = setup->server.pass;
    setting_array own =
        prompts_pool_settings(&pass->scratch, setup->evaluator.graph, &pass->result->config, setup->settings);
    open_pool(setup, 0, &own);
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    for (int64_t rest; b; a = b, b = rest)
        rest = a % b;
    return a;
}

/* Replicas that get like shares of the load do alike, so only as many are played as differ. */
static void choose_traffic(struct setup *setup)
{
    struct played_server *server = &setup->server;
    struct result *result = server->pass->result;
    struct fault *fault = server->pass->fault;
    const struct server_settings *settings = &result->config.server;
    const struct companions *files = setup->evaluator.companions;
    struct traffic *traffic = &server->traffic;
    server->copies = settings->requests ? 1 : settings->concurrency.value;
    for (int i = 0; i < server->pool_count; i++)
        server->copies = common_divisor(server->copies, server->pools[i].engines);
    *traffic = (struct traffic){.clients = settings->concurrency.value / server->copies,
                                request_dim(result, fault, "seq", 1),
                                result->config.serving.generate.value,
                                settings->spread,
                                settings->request_delay_ms,
                                .pace = 1};
    if (settings->requests)
        traffic->replayed = files->requests(files->context, fault, settings->requests);
    if (settings->request_rate)
        traffic->rate = fmax(settings->request_rate / (double)server->copies, slowest_rate);
    if (traffic->clients > MOST_PLAYED_CLIENTS)
        fail(fault, NOWHERE, "a replica may have a million clients; lower concurrency, or add replicas that divide it");
    for (struct pool *pool = server->pools; pool < server->pools + server->pool_count; pool++) {
        pool->engines /= (int)server->copies;
        if ((double)pool->engines * pool->ranks > MOST_PLAYED_RANKS)
            fail(fault, NOWHERE,
                 "at most 65,536 ranks are played one by one; use replicas that divide the load evenly");
    }
}

static double chunks_to_play(const struct traffic *traffic, double chunk)
{
    enum { REQUESTS_UNDER_A_RATE = 4096 };
    double chunks = 0,
           requests = traffic->rate ? REQUESTS_UNDER_A_RATE : (double)traffic->clients * REQUESTS_OF_A_CLIENT;
    for (int i = 0; traffic->replayed && i < traffic->replayed->count; i++)
        chunks += ceil((double)traffic->replayed->at[i].prompt / chunk);
    return chunks + requests * ceil((double)traffic->prompt / chunk);
}

static struct known_step *table_step(void *costs, struct step_shape shape)
{
    return &cost_of_step(costs, shape)->known;
}

static void make_table(struct played_server *server, struct pool *pool, struct costed_pool *costed)
{
    const struct traffic *traffic = &server->traffic;
    struct pass *pass = server->pass;
    int64_t chunk = costed->config->serving.prefill_chunk.value, ranks = (int64_t)pool->engines * pool->ranks,
            requests = traffic->clients ? MIN(pool->max_running, traffic->clients) : pool->max_running;
    assert(ranks * pool->stages > 0);
    struct step_bounds bounds = {
        request_dim(pass->result, pass->fault, "past", 0),
        .most_tokens = pool->step_tokens,
        .most_chunk = chunk ? MIN(chunk, pool->step_tokens) : pool->step_tokens,
        .most_requests = requests,
        .usual_requests = traffic->clients
                              ? MIN((traffic->clients + ranks * pool->stages - 1) / (ranks * pool->stages), requests)
                              : requests,
        .verified = costed->costs.draft_tokens + 1,
        .evicts = pool->role == POOL_WHOLE && pool->answer_reserve < 1};
    if (((double)traffic->prompt + (double)traffic->answer) * 2 + (double)bounds.prefix > 0x1p52)
        fail(pass->fault, NOWHERE, "past, seq and generate add up to more than 2^51 tokens");
    bound_lengths(traffic, &bounds);
    if (chunks_to_play(traffic, (double)bounds.most_chunk) > most_chunks)
        fail(pass->fault, NOWHERE,
             "these prompts would take over 300 million steps of %" PRId64 " tokens; raise step_tokens, or send fewer",
             bounds.most_chunk);
    pool->table = (struct step_table){table_step, &costed->costs, .bounds = bounds};
    step_table_init(&pool->table, &pass->scratch);
}

/* A step may copy a layer's caches from the host to the device, so its workspace grows with them. */
static double workspace_with_host_caches(const struct pool *pool, struct costed_pool *costed)
{
    const struct step_bounds *bounds = &pool->table.bounds;
    struct step_shape decodes = costed->longest->shape;
    double room = usable_memory(costed->config) + usable_host_memory(costed->config);
    decodes.batch = (int64_t)fmax(fmin((double)bounds->most_requests, room / costed->longest->known.cache_bytes), 1);
    int64_t chunk = MIN(bounds->most_chunk, bounds->longest_prompt);
    struct step_shape last_chunk = {1, chunk, .past = bounds->prefix + bounds->longest_prompt - chunk};
    return fmax(cost_of_step(&costed->costs, decodes)->workspace_bytes,
                cost_of_step(&costed->costs, last_chunk)->workspace_bytes);
}

/* An engine gives its cache all that is left beside its largest step. Where not even one request has room, the server
 * is played as if all had, to show what it would need. */
static void size_cache(struct pool *pool, struct costed_pool *costed)
{
    const struct step_table *table = &pool->table;
    struct step_shape shape = {1, table->bounds.verified, (int64_t)table->contexts.at[table->contexts.count - 1], true};
    costed->longest = cost_of_step(&costed->costs, shape);
    bool has_host_caches = costed->longest->host_share > 0;
    shape.batch = has_host_caches ? 1 : (pool->max_running + pool->stages - 1) / pool->stages;
    shape.past = (int64_t)table->contexts.at[0];
    costed->fullest = cost_of_step(&costed->costs, shape);
    double workspace = pool->role == POOL_PROMPTS ? 0 : costed->fullest->workspace_bytes;
    if (has_host_caches)
        workspace = workspace_with_host_caches(pool, costed);
    if (pool->role != POOL_ANSWERS)
        costed->fullest = cost_of_step(&costed->costs, prompts_shape(table, pool->step_tokens));
    const struct costed_step *fullest = costed->fullest;
    costed->fixed =
        (struct beside_cache){fullest->device_param_bytes + fullest->draft_bytes +
                                  fmax(workspace, fullest->workspace_bytes) + costed->config->server.engine_bytes,
                              fmax(fullest->host_bytes, costed->longest->host_bytes), costed->longest->host_share};
    costed->cache_room = cache_room(costed->config, costed->fixed);
    pool->cache_room = costed->cache_room < costed->longest->known.cache_bytes ? HUGE_VAL : costed->cache_room;
}

static void play(void *context)
{
    struct setup *setup = context;
    struct played_server *server = &setup->server;
    struct pass *pass = server->pass;
    request_dim(pass->result, pass->fault, "batch", 1);
    request_dim(pass->result, pass->fault, "past", 0);
    if (server->pool_count > 1 && !attempt(pass->fault, open_prompts_pool, setup))
        fail_as(pass->fault, pass->fault->kind, NOWHERE, "in the pool for prompts (prefill.KEY): %s",
                pass->fault->message + pass->fault->reason);
    open_pool(setup, server->pool_count - 1, setup->settings);
    choose_traffic(setup);
    for (int i = 0; i < server->pool_count; i++) {
        make_table(server, &server->pools[i], &server->costed[i]);
        size_cache(&server->pools[i], &server->costed[i]);
    }
    server->service = play_server(&pass->scratch, pass->fault, &server->traffic, server->pools, server->pool_count);
    add_up_server(server);
    if (!server->traffic.clients && setup->detail != DETAIL_NO_RANGE)
        range_under_load(server);
}

void serve_traffic(struct pass *pass, struct evaluator evaluator, const setting_array *settings, enum detail detail)
{
    struct setup setup = {
        {pass, .pool_count = has_prompts_pool(&pass->result->config) ? 2 : 1}, evaluator, settings, detail};
    bool done = attempt(pass->fault, play, &setup);
    for (int i = 0; i < setup.server.pool_count; i++)
        step_costs_close(&setup.server.costed[i].costs);
    if (!done)
        fail_again(pass->fault);
}
