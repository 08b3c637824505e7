/* Which reads the device's cache serves. It keeps what was used last, so a storage is still there if less than the
 * cache holds has passed through since that storage began to. */
#include "cost/passes.h"

void find_cached(struct pass *pass)
{
    const struct result *result = pass->result;
    const struct plan *plan = result->plan;
    double capacity = result->config.device.cache_bytes, passed = 1;
    if (!capacity || plan->graph->unconnected)
        return;
    double *entered = NEW(&pass->scratch, double, plan->tensors.count); /* by storage; 0 if it never has */
    EACH (const struct launch, launch, result->launches) {
        const int *members = launch_members(result, launch);
        double start = passed;
        for (int i = 0; i < launch->count; i++) {
            const struct plan_node *node = &plan->nodes.at[members[i]];
            struct figures *run = &result->nodes[members[i]].run;
            run->cached_bytes = 0;
            for (int j = node->first_operand; j < node->first_operand + node->operand_count; j++) {
                int storage = result->read[j] > 0 ? result->tensors[plan->operands.at[j]].storage : -1;
                if (storage < 0 || entered[storage] == start || result->tensors[storage].on_host)
                    continue;
                if (entered[storage] && start - entered[storage] <= capacity)
                    run->cached_bytes += result->read[j];
                entered[storage] = start;
            }
            for (int j = 0; j < node->output_count; j++)
                entered[node->first_output + j] = start;
            run->cached_bytes = MIN(run->cached_bytes, run->traffic_bytes);
            passed += run->traffic_bytes;
        }
    }
}
