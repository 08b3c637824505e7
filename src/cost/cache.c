/* Which reads the device's cache serves. It keeps what was used last, so a storage is still there if less than the
 * cache holds has passed through since that storage began to. */
#include "cost/passes.h"

/* A storage's last passage through the cache. It may be of a part only, such as the rows appended to a state. */
struct passage {
    double began; /* how many bytes had passed by then; 0 if it has had none */
    double bytes;
};

static double read_through(const struct result *result, struct passage *passages, int node, double now)
{
    const struct plan_node *planned = &result->plan->nodes.at[node];
    double cached = 0;
    for (int i = planned->first_operand; i < planned->first_operand + planned->operand_count; i++) {
        int storage = result->read[i] > 0 ? result->tensors[result->plan->operands.at[i]].storage : -1;
        if (storage < 0 || passages[storage].began == now || result->tensors[storage].on_host)
            continue;
        struct passage *last = &passages[storage];
        bool held = last->began && now - last->began <= result->config.device.cache_bytes;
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

void find_cached(struct pass *pass)
{
    const struct result *result = pass->result;
    double passed = 1;
    if (!result->config.device.cache_bytes || result->plan->graph->unconnected)
        return;
    struct passage *passages = NEW(&pass->scratch, struct passage, result->plan->tensors.count); /* by storage */
    EACH (const struct launch, launch, result->launches) {
        const int *members = launch_members(result, launch);
        double now = passed;
        for (int i = 0; i < launch->count; i++) {
            struct figures *run = &result->nodes[members[i]].run;
            run->cached_bytes = read_through(result, passages, members[i], now);
            run->cached_bytes = MIN(run->cached_bytes, run->traffic_bytes);
            write_through(result, passages, members[i], now);
            passed += run->traffic_bytes;
        }
    }
    arena_release(&pass->scratch, passages, (size_t)result->plan->tensors.count * sizeof *passages);
}
