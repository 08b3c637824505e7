/* Which reads the device's cache serves. It keeps what was used last, so a storage is still there if less than the
 * cache holds has passed through since that storage began to. */
#include "cost/passes.h"

/* A storage's last passage through the cache. It may be of a part only, such as the rows appended to a state. */
struct passage {
    double began; /* how many bytes had passed by then; 0 if it has had none */
    double bytes;
};

struct cache {
    const struct result *result;
    struct passage *passages; /* by storage */
    double passed;
};

/* On a later trip of a loop, a read of part of a storage is of another part. */
static double read_through(const struct result *result, struct passage *passages, int node, double now, bool again)
{
    const struct plan_node *planned = &result->plan->nodes.at[node];
    double cached = 0;
    for (int i = planned->first_operand; i < planned->first_operand + planned->operand_count; i++) {
        int storage = result->read[i] > 0 ? result->tensors[result->plan->operands.at[i]].storage : -1;
        if (storage < 0 || passages[storage].began == now || result->tensors[storage].on_host)
            continue;
        struct passage *last = &passages[storage];
        bool moves_on = again && result->read[i] < result->tensors[storage].bytes;
        bool held = last->began && now - last->began <= result->config.device.cache_bytes && !moves_on;
        cached += held ? MIN(result->read[i], last->bytes) : 0;
        *last = (struct passage){now, MAX(result->read[i], held ? last->bytes : 0)};
    }
    return cached;
}

static void write_through(const struct result *result, struct passage *passages, int node, double now)
{
    const struct plan_node *planned = &result->plan->nodes.at[node];
    for (int i = 0; i < planned->output_count; i++)
        passages[result->tensors[planned->first_output + i].storage] =
            (struct passage){now, written_bytes(result, node, i)};
}

static double trips_of(const struct result *result, int launch)
{
    int lead = result->launches.at[launch].lead;
    return result->plan->nodes.at[lead].region ? node_trips(result, lead) : 1;
}

/* When it passes `again`, `later` is the share of the launch's runs that find what this trip finds. */
static void pass_through(struct cache *cache, int index, bool again, double later)
{
    const struct result *result = cache->result;
    const struct launch *launch = &result->launches.at[index];
    const int *members = launch_members(result, launch);
    double now = cache->passed;
    for (int i = 0; i < launch->count && !result->nodes[launch->lead].on_cpu; i++) {
        struct figures *run = result->nodes[members[i]].run;
        double cached = read_through(result, cache->passages, members[i], now, again);
        cached = MIN(cached, run->traffic_bytes);
        run->cached_bytes = again ? run->cached_bytes + later * MAX(cached - run->cached_bytes, 0) : cached;
        write_through(result, cache->passages, members[i], now);
        cache->passed += run->traffic_bytes;
    }
}

/* Launches that run more often than those around them. */
struct loop {
    int first;
    double trips; /* with those of the loops around it */
};

/* A loop's second trip stands for all the later ones. */
static void pass_again(struct cache *cache, struct loop loop, int end, double entries)
{
    for (int i = loop.first; i < end; i++)
        pass_through(cache, i, true, trips_of(cache->result, i) == loop.trips ? 1 - entries / loop.trips : 0);
}

/* Each chunk of a pipeline runs on another device than the one before it, and so does each stage's update. */
static bool changes_device(const struct result *result, int launch)
{
    const struct plan_node *nodes = result->plan->nodes.at, *lead = &nodes[result->launches.at[launch].lead];
    return result->stages.count > 1 && launch &&
           (pass_of(lead) == PASS_UPDATE || lead->chunk != nodes[result->launches.at[launch - 1].lead].chunk);
}

void find_cached(struct pass *pass)
{
    const struct result *result = pass->result;
    if (result->config.device.buffer_bytes && graph_has_dataflow(result->plan->graph))
        keep_in_buffer(pass);
    if (!result->config.device.cache_bytes || result->config.device.buffer_bytes ||
        !graph_has_dataflow(result->plan->graph))
        return;
    struct cache cache = {result, NEW(&pass->scratch, struct passage, result->plan->tensors.count), 1};
    ARRAY(struct loop) open = {0};
    PUSH(&pass->scratch, open, (struct loop){0, 1});
    for (int i = 0; i <= result->launches.count; i++) {
        double trips = i < result->launches.count ? MAX(trips_of(result, i), 1) : 1;
        int first = i;
        while (open.at[open.count - 1].trips > trips) {
            struct loop ended = open.at[--open.count];
            pass_again(&cache, ended, i, MAX(open.at[open.count - 1].trips, trips));
            first = ended.first;
        }
        if (open.at[open.count - 1].trips < trips)
            PUSH(&pass->scratch, open, (struct loop){first, trips});
        if (i < result->launches.count && changes_device(result, i))
            cache.passed += result->config.device.cache_bytes + 1;
        if (i < result->launches.count)
            pass_through(&cache, i, false, 0);
    }
    arena_release(&pass->scratch, cache.passages, (size_t)result->plan->tensors.count * sizeof *cache.passages);
}
