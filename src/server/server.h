/* A server under load, played step by step. It knows nothing of graphs: a table gives it the time of each step. */
#ifndef SERVER_SERVER_H
#define SERVER_SERVER_H

#include "base/fault.h"
#include "server/steps.h"

struct arrival {
    double ms;
    int64_t prompt, answer;
};

/* In order of time, from 0. */
typedef ARRAY(struct arrival) arrival_array;

/* It is `replayed` if there is that, else a `rate` if there is that, and else `clients` who each wait for an answer. */
struct traffic {
    const arrival_array *replayed;
    double rate; /* a second */
    int64_t clients;
    int64_t prompt, answer; /* means */
    double spread;
    double delay_ms; /* of each request, outside the steps */
    double pace;     /* the gaps of a rate or a replay are this many times shorter */
};

enum { REQUESTS_OF_A_CLIENT = 10 };

/* The shortest and longest prompt, and the longest answer. */
void bound_lengths(const struct traffic *traffic, struct step_bounds *bounds);

enum pool_role { POOL_WHOLE, POOL_PROMPTS, POOL_ANSWERS };

/* What an engine of a pool did, from one change to the next. The counts are over all its ranks. */
struct logged_steps {
    double start_ms, ms;
    double prompt_tokens;
    int steps, decodes;
    int waiting, filling, decoding;
    double cache_bytes; /* on its fullest rank */
};

typedef ARRAY(struct logged_steps) step_log;

/* Engines that are alike. Each has `ranks` that keep their own requests and take every step together. */
struct pool {
    enum pool_role role;
    struct step_table table;
    int engines, ranks, stages;
    int64_t step_tokens, max_running;
    int64_t prompt_wait_steps;        /* for which prompts are held back, until every rank has one */
    double cache_room;                /* bytes on each rank; may be infinite */
    double answer_reserve;            /* the share of the answers still to come for which room is kept */
    double accepted;                  /* tokens that a decode step yields */
    bool mixes;                       /* prompts share a step with decodes */
    bool cuts_prompts;                /* to fill a step; one that no step could hold is cut anyway */
    double send_ms_per_byte, send_ms; /* of a cache, to or from the other pool */
    struct arena *log_arena;          /* NULL if no log is wanted */

    /* What the play finds, over the time that it measures. */
    double busy_ms, peak_cache_bytes, evictions;
    step_log log; /* of its first engine */
};

struct spread_of_times {
    double mean, p50, p90, p99;
};

struct service {
    struct spread_of_times first_token, per_token, request; /* NaN where no request has one */
    double requests, answer_tokens, start_ms, ms;           /* that were measured */
    bool is_overloaded;
};

/* There is one whole pool, or one for prompts and then one for answers. */
struct service play_server(struct arena *arena, struct fault *fault, const struct traffic *traffic, struct pool *pools,
                           int pool_count);

#endif
