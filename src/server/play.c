/* The clients, the balancer and the clock of a server, and what the clients measure. */
#include "server/engine.h"

#include "base/stop.h"
#include "server/draws.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    DECK_CARDS = 1024,
    BALANCER_CHOICES = 64, /* ranks that it compares for each request */
    EVENTS_BETWEEN_STOPS = 8192,
    MOST_WINDOWS = 8,        /* that are measured in search of a steady state */
    QUEUE_OF_OVERLOAD = 256, /* requests beyond what a rank can run, at which no more are sent */
    NEXT_ARRIVAL = 0,        /* as an event; those above are flights, and then engines from the top down */
};

/* A window is steady if the requests under way grow by less than this share of those that finish. */
static const double steady_growth = 0.01;

typedef ARRAY(double) time_array;

struct playing_pool {
    struct pool *pool;
    struct rank **ranks; /* neighbours are of different engines */
    int turn;            /* of the balancer */
    int64_t caught_up;   /* how many had finished when an engine last had no backlog */
};

struct play {
    struct arena *arena;
    const struct traffic *traffic;
    struct playing_pool pools[2];
    int pool_count, ranks;
    struct flights flights;
    struct engine *engines;
    double *wakes_ms; /* by engine: the time of its one event that counts; NaN if it has none */
    struct heap events;
    struct deck prompts, answers, gaps;
    double now_ms;
    int64_t sent, finished, to_send, most_under_way;
    bool holds_back, has_flooded;

    /* The window: the requests that are measured. */
    bool measures;
    int64_t window_start, window_end, under_way_at_start;
    int windows;
    time_array first_token, per_token, request;
    struct service service;
};

static int64_t length_at(int64_t mean, double spread, double card)
{
    return MAX(llround((double)mean * (1 + spread * (2 * card - 1))), 1);
}

void bound_lengths(const struct traffic *traffic, struct step_bounds *bounds)
{
    bounds->shortest_prompt = traffic->replayed ? INT64_MAX : length_at(traffic->prompt, traffic->spread, 0);
    bounds->longest_prompt = traffic->replayed ? 0 : length_at(traffic->prompt, traffic->spread, 1);
    bounds->longest_answer = traffic->replayed ? 0 : length_at(traffic->answer, traffic->spread, 1);
    for (int i = 0; traffic->replayed && i < traffic->replayed->count; i++) {
        const struct arrival *row = &traffic->replayed->at[i];
        bounds->shortest_prompt = MIN(bounds->shortest_prompt, row->prompt);
        bounds->longest_prompt = MAX(bounds->longest_prompt, row->prompt);
        bounds->longest_answer = MAX(bounds->longest_answer, row->answer);
    }
}

static void schedule(struct play *play, int event, double ms)
{
    heap_push(play->arena, &play->events, -ms, event);
}

/* At one time engines come last, so that they see all that arrives then. */
static void wake(struct play *play, const struct engine *engine, double ms)
{
    int index = (int)(engine - play->engines);
    play->wakes_ms[index] = ms;
    schedule(play, INT32_MAX - index, ms);
}

/* As vLLM's balancer counts: a request that has yet to start decoding is as four that have. */
static int busyness(const struct rank *rank)
{
    return 4 * rank->assigned - 3 * rank->decoding.count;
}

/* The least busy rank; among equals, each in turn. */
static void assign(struct play *play, struct playing_pool *playing, int id)
{
    int count = playing->pool->engines * playing->pool->ranks, chosen = playing->turn;
    for (int i = 1, at = chosen; i < MIN(count, BALANCER_CHOICES); i++) {
        at = at + 1 < count ? at + 1 : 0;
        chosen = busyness(playing->ranks[at]) < busyness(playing->ranks[chosen]) ? at : chosen;
    }
    playing->turn = (chosen + 1) % count;
    flight_at(&play->flights, id)->rank = playing->ranks[chosen];
    playing->ranks[chosen]->assigned++;
}

/* Its delay is taken to lie before it reaches an engine. */
static void send(struct play *play, double arrives_ms)
{
    const struct traffic *traffic = play->traffic;
    struct flights *flights = &play->flights;
    struct flight flight = {.sent_ms = arrives_ms - traffic->delay_ms, .first_token_ms = NAN};
    if (traffic->replayed) {
        flight.prompt = traffic->replayed->at[play->sent].prompt;
        flight.answer = traffic->replayed->at[play->sent].answer;
    } else {
        flight.prompt = length_at(traffic->prompt, traffic->spread, deal(&play->prompts));
        flight.answer = length_at(traffic->answer, traffic->spread, deal(&play->answers));
    }
    if (!flights->unused.count) {
        PUSH(play->arena, flights->unused, flights->all.count);
        PUSH(play->arena, flights->all, flight);
    }
    int id = flights->unused.at[--flights->unused.count];
    *flight_at(flights, id) = flight;
    play->sent++;
    play->most_under_way = MAX(play->most_under_way, play->sent - play->finished);
    assign(play, play->pools, id);
    schedule(play, id, arrives_ms);
}

static bool is_flooded(const struct play *play)
{
    double most = 0;
    for (int i = 0; i < play->pool_count; i++) {
        const struct pool *pool = play->pools[i].pool;
        most += (double)pool->engines * pool->ranks * ((double)pool->max_running + QUEUE_OF_OVERLOAD);
    }
    return (double)(play->sent - play->finished) >= most;
}

static void next_arrival(struct play *play)
{
    const struct traffic *traffic = play->traffic;
    send(play, play->now_ms);
    if (traffic->replayed && play->sent < play->to_send)
        schedule(play, NEXT_ARRIVAL, traffic->replayed->at[play->sent].ms / traffic->pace + traffic->delay_ms);
    if (!traffic->replayed && !(play->holds_back = is_flooded(play)))
        schedule(play, NEXT_ARRIVAL, play->now_ms + deal(&play->gaps) * 1e3 / (traffic->rate * traffic->pace));
}

static void forget_uses(struct known_step **steps, int count)
{
    for (int i = 0; i < count; i++)
        if (steps[i])
            memset(steps[i]->uses, 0, sizeof steps[i]->uses);
}

static void open_window(struct play *play, int64_t requests)
{
    for (int i = 0; i < play->pool_count; i++) {
        struct pool *pool = play->pools[i].pool;
        const struct step_table *table = &pool->table;
        forget_uses(table->by_tokens, table->tokens.count);
        forget_uses(table->decodes, table->batches.count * table->contexts.count);
        forget_uses(table->chunks, table->chunk_counts.count * table->chunk_lengths.count * table->chunk_pasts.count);
        pool->busy_ms = pool->peak_cache_bytes = pool->evictions = 0;
        pool->log.count = 0;
    }
    play->measures = true;
    play->windows++;
    play->window_start = play->finished;
    play->window_end = play->finished + requests;
    play->under_way_at_start = play->sent - play->finished;
    play->first_token.count = play->per_token.count = play->request.count = 0;
    play->service = (struct service){.start_ms = play->now_ms};
}

static void record(struct play *play, const struct flight *flight, double ms)
{
    PUSH(play->arena, play->first_token, flight->first_token_ms - flight->sent_ms);
    PUSH(play->arena, play->request, ms - flight->sent_ms);
    if (flight->answer > 1)
        PUSH(play->arena, play->per_token, (ms - flight->first_token_ms) / ((double)flight->answer - 1));
    play->service.requests++;
    play->service.answer_tokens += (double)flight->answer;
    play->service.ms = fmax(play->service.ms, ms - play->service.start_ms);
}

static void finish_request(struct play *play, int id, double ms)
{
    if (play->measures)
        record(play, flight_at(&play->flights, id), ms);
    PUSH(play->arena, play->flights.unused, id);
    play->finished++;
    if (play->traffic->clients && play->sent < play->to_send)
        send(play, ms + play->traffic->delay_ms);
    if (play->holds_back)
        schedule(play, NEXT_ARRIVAL, ms);
    play->has_flooded |= play->holds_back;
    play->holds_back = false;
}

static double sending_ms(const struct pool *pool, const struct flight *flight)
{
    double context = (double)(pool->table.bounds.prefix + flight->prompt);
    return (request_bytes(&pool->table, context) - flight->rank->engine->prefix_bytes) * pool->send_ms_per_byte;
}

/* A rank sends one cache at a time, as fast as the slower end can move its devices' parts. */
static void send_cache(struct play *play, int id, double ms)
{
    struct flight *flight = flight_at(&play->flights, id);
    struct rank *from = flight->rank;
    double out_ms = sending_ms(from->engine->pool, flight);
    assign(play, &play->pools[1], id);
    double in_ms = sending_ms(flight->rank->engine->pool, flight), start_ms = fmax(ms, from->sends_until_ms);
    from->sends_until_ms = start_ms + out_ms;
    schedule(play, id, start_ms + fmax(out_ms, in_ms) + from->engine->pool->send_ms);
}

static void take_departures(struct play *play, struct engine *engine)
{
    EACH (const struct departure, departure, engine->departures) {
        if (isnan(flight_at(&play->flights, departure->flight)->first_token_ms))
            send_cache(play, departure->flight, departure->ms);
        else
            finish_request(play, departure->flight, departure->ms);
    }
    engine->departures.count = 0;
}

static void run_engine(struct play *play, struct engine *engine)
{
    if (engine->steps)
        engine_finish(engine, play->measures);
    take_departures(play, engine);
    engine_start(engine, play->now_ms);
    play->wakes_ms[engine - play->engines] = NAN;
    if (engine->steps)
        wake(play, engine, engine_end_ms(engine));
    if (!engine->has_backlog)
        play->pools[engine->pool != play->pools->pool].caught_up = play->finished;
}

static void receive(struct play *play, int id)
{
    struct engine *engine = flight_at(&play->flights, id)->rank->engine;
    if (engine_receive(engine, id, play->now_ms))
        wake(play, engine, engine_end_ms(engine));
    else if (isnan(play->wakes_ms[engine - play->engines]))
        wake(play, engine, play->now_ms);
}

static void take_event(struct play *play)
{
    double ms = -play->events.items.at->priority;
    int event = heap_pop(&play->events);
    play->now_ms = ms;
    if (event == NEXT_ARRIVAL)
        next_arrival(play);
    else if (event < play->flights.all.count)
        receive(play, event);
    else if (play->wakes_ms[INT32_MAX - event] == ms)
        run_engine(play, &play->engines[INT32_MAX - event]);
}

/* Whole decks, so that the gaps have their exact mean. A flooded server is known to be overloaded, and needs less. */
static int64_t window_size(const struct play *play)
{
    int64_t wanted =
        MAX(MAX(2 * DECK_CARDS, 64 * play->ranks), (play->has_flooded ? 1 : 4) * (play->sent - play->finished));
    return (wanted + DECK_CARDS - 1) / DECK_CARDS * DECK_CARDS;
}

/* Under a rate, a window opens once the first requests have all been replaced twice, and again until it is steady.
 * Returns whether one has closed that stands. */
static bool watch_steady_state(struct play *play)
{
    if (!play->measures) {
        if (play->finished >= MAX(DECK_CARDS / 4, (play->has_flooded ? 1 : 2) * play->most_under_way))
            open_window(play, window_size(play));
        return false;
    }
    if (play->finished < play->window_end)
        return false;
    double growth = (double)(play->sent - play->finished - play->under_way_at_start) / play->service.requests;
    play->service.is_overloaded = play->has_flooded;
    for (int i = 0; i < play->pool_count; i++)
        play->service.is_overloaded |= play->pools[i].caught_up < (play->window_start + play->window_end) / 2;
    if (play->service.is_overloaded || growth <= steady_growth || play->windows == MOST_WINDOWS)
        return true;
    open_window(play, window_size(play));
    return false;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Between the two nearest, as the engines' benchmarks take it. */
static double percentile(const time_array *sorted, double share)
{
    double place = share * (sorted->count - 1);
    int below = (int)place, above = MIN(below + 1, sorted->count - 1);
    return sorted->at[below] + (place - below) * (sorted->at[above] - sorted->at[below]);
}

static struct spread_of_times spread_of(time_array *times)
{
    double sum = 0;
    if (!times->count)
        return (struct spread_of_times){NAN, NAN, NAN, NAN};
    qsort(times->at, (size_t)times->count, sizeof *times->at, compare_times);
    EACH (const double, ms, *times)
        sum += *ms;
    return (struct spread_of_times){sum / times->count, percentile(times, 0.5), percentile(times, 0.9),
                                    percentile(times, 0.99)};
}

static void set_up(struct play *play, struct pool *pools)
{
    const struct traffic *traffic = play->traffic;
    int engines = pools[0].engines + (play->pool_count > 1 ? pools[1].engines : 0);
    struct engine *engine = play->engines = NEW(play->arena, struct engine, engines);
    play->wakes_ms = NEW(play->arena, double, engines);
    play->flights.arena = play->arena;
    PUSH(play->arena, play->flights.all, (struct flight){0});
    for (int i = 0; i < play->pool_count; i++) {
        play->pools[i] = (struct playing_pool){
            &pools[i], .ranks = NEW(play->arena, struct rank *, pools[i].engines * pools[i].ranks)};
        play->ranks = MAX(play->ranks, pools[i].engines * pools[i].ranks);
        for (int j = 0; j < pools[i].engines; j++, engine++) {
            engine_init(engine, &pools[i], &play->flights);
            for (int k = 0; k < pools[i].ranks; k++)
                play->pools[i].ranks[k * pools[i].engines + j] = &engine->ranks[k];
            engine->is_logged = !j && pools[i].log_arena;
            play->wakes_ms[engine - play->engines] = NAN;
        }
    }
    play->to_send = traffic->replayed ? traffic->replayed->count : traffic->clients * REQUESTS_OF_A_CLIENT;
    int cards = traffic->clients ? (int)MIN(play->to_send, 1 << 16) : DECK_CARDS;
    play->prompts = even_deck(play->arena, cards, 1);
    play->answers = even_deck(play->arena, cards, 2);
    play->gaps = exponential_deck(play->arena, DECK_CARDS, 3);
}

struct service play_server(struct arena *arena, struct fault *fault, const struct traffic *traffic, struct pool *pools,
                           int pool_count)
{
    struct play play = {arena, traffic, .pool_count = pool_count};
    set_up(&play, pools);
    if (play.to_send)
        open_window(&play, play.to_send);
    for (int64_t client = 0; client < traffic->clients; client++)
        send(&play, traffic->delay_ms);
    if (!traffic->clients)
        schedule(&play, NEXT_ARRIVAL, traffic->delay_ms);
    for (int64_t events = 1; play.to_send ? play.finished < play.to_send : !watch_steady_state(&play); events++) {
        if (events % EVENTS_BETWEEN_STOPS == 0)
            stop_point_after(fault, (int)play.finished, (int)play.to_send);
        take_event(&play);
    }
    play.service.first_token = spread_of(&play.first_token);
    play.service.per_token = spread_of(&play.per_token);
    play.service.request = spread_of(&play.request);
    return play.service;
}
