/* Launches. Whatever gave the nodes their steps, the nodes that run at one step are one launch. */
#include "cost/passes.h"

static double output_bytes(const struct result *result, int node)
{
    return result->tensors[result->plan->nodes.at[node].first_output].bytes;
}

int leader(const struct result *result, int a, int b)
{
    int ranks[2], nodes[2] = {MIN(a, b), MAX(a, b)};
    if (pass_of(&result->plan->nodes.at[a]) == PASS_UPDATE)
        return nodes[output_bytes(result, nodes[1]) > output_bytes(result, nodes[0])];
    for (int i = 0; i < 2; i++) {
        enum family family = result->plan->nodes.at[nodes[i]].op->family;
        ranks[i] = family_is_product(family) ? 2 : family == FAMILY_REDUCTION;
    }
    if (ranks[0] != ranks[1] || ranks[0] == 2)
        return nodes[ranks[1] >= ranks[0]];
    return nodes[result->nodes[nodes[1]].run->alone_ms > result->nodes[nodes[0]].run->alone_ms];
}

static enum lane lane_of(const struct result *result, int node)
{
    if (result->plan->nodes.at[node].op->family != FAMILY_COLLECTIVE)
        return LANE_DEVICE;
    return network_crossing(result, node, 0).hosts > 1 ? LANE_NETWORK : LANE_LINKS;
}

static void make_launch_room(struct result *result)
{
    result->members = NEW(&result->arena, int, result->running_count);
    RESERVE(&result->arena, result->launches, MIN(result->running_count, result->step_count) + 1);
}

void drop_launches(struct result *result)
{
    arena_release(&result->arena, result->launches.at, (size_t)result->launches.capacity * sizeof(struct launch));
    memset(&result->launches, 0, sizeof result->launches);
}

void build_launches(struct pass *pass)
{
    struct result *result = pass->result;
    struct launch *launch = NULL;
    make_launch_room(result);
    for (int i = 0, members = 0; i < result->plan->nodes.count; i++) {
        int node = result->order[i];
        struct node_cost *cost = &result->nodes[node];
        if (cost->status != STATUS_RUNS)
            continue;
        bool starts = !launch || result->nodes[launch->lead].step != cost->step;
        if (starts) {
            launch = &result->launches.at[result->launches.count++];
            *launch = (struct launch){members, .lead = node, .lane = (uint8_t)lane_of(result, node)};
        } else {
            launch->lead = leader(result, launch->lead, node);
        }
        launch->count++;
        result->members[members++] = node;
        cost->launch = result->launches.count - 1;
        cost->run->launches = starts;
    }
}
