/* Slower steps hold more requests at once, which slows them further. So the range of a server's time per token is found
 * by playing it at each end of its steps' range. */
#include "job/server.h"

#include <math.h>

/* Steps that take `factor` times as long are the same as requests that come as much sooner, on a slower clock. */
static struct service play_at(const struct played_server *server, double factor)
{
    struct traffic traffic = server->traffic;
    struct pool pools[LENGTH(server->pools)];
    traffic.pace = factor;
    for (int i = 0; i < server->pool_count; i++) {
        pools[i] = server->pools[i];
        pools[i].log_arena = NULL;
    }
    return play_server(&server->pass->scratch, server->pass->fault, &traffic, pools, server->pool_count);
}

void range_under_load(const struct played_server *server)
{
    struct result *result = server->pass->result;
    struct span steps = span_of_steps(result, &server->pass->scratch);
    double usual_ms = server->service.per_token.mean;
    if (isnan(steps.low) || !(usual_ms > 0))
        return;
    struct service fast = play_at(server, steps.low), slow = play_at(server, steps.high);
    result->span_under_load = (struct span){steps.low * fmin(fast.per_token.mean / usual_ms, 1),
                                            steps.high * fmax(slow.per_token.mean / usual_ms, 1)};
    if (slow.is_overloaded && !server->service.is_overloaded)
        result_warn(result, WARNING_LOAD,
                    "the server has little to spare: it cannot keep up if its steps take %.0f%% longer, which is "
                    "within their likely error",
                    100 * (steps.high - 1));
}
