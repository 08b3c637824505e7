/* A server under load, as a job: its pools, the play of its traffic, and its totals and nodes. */
#ifndef JOB_SERVER_H
#define JOB_SERVER_H

#include "cost/passes.h"
#include "job/serve.h"
#include "job/step_costs.h"
#include "server/server.h"

/* Makes the pass's result, whose dims are bound, that of one mean request's share of the server's work. `settings` are
 * those that it was configured from. */
void serve_traffic(struct pass *pass, struct evaluator evaluator, const setting_array *settings, enum detail detail);

/* Those of the pool for prompts: the server's own, under what `config` has of prefill.KEY. */
setting_array prompts_pool_settings(struct arena *arena, const struct graph *graph, const struct config *config,
                                    const setting_array *settings);

/* One pool, beside what is played of it. */
struct costed_pool {
    struct step_costs costs;
    const struct config *config;
    const struct costed_step *longest, *fullest; /* one request at its end, and a step full of prompts */
    struct beside_cache fixed;
    double cache_room; /* what that leaves; infinite if the device states no capacity */
    double devices;    /* of all its replicas */
};

struct played_server {
    struct pass *pass;
    int pool_count; /* the one that decodes is the last */
    struct costed_pool costed[2];
    struct pool pools[2];
    struct traffic traffic;
    int64_t copies; /* the server is this many of what is played */
    struct service service;
};

/* server_totals.c */
void add_up_server(struct played_server *server);

/* server_range.c: for requests that come whether or not the server keeps up. It spoils the table's counts of uses. */
void range_under_load(const struct played_server *server);

#endif
