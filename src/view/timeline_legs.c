#include "view/timeline_legs.h"

#include "view/blocks.h"

#include <math.h>

void add_span(const struct timeline_builder *builder, struct track *track, struct timed_span span)
{
    double free_ms = track->spans.count ? span_end(&track->spans.at[track->spans.count - 1]) : span.start_ms;
    span.start_ms = fmax(span.start_ms, free_ms);
    if (span.duration_ms <= builder->least_ms)
        return;
    PUSH(builder->arena, track->spans, span);
    track->kind_ms[span.kind] += span.duration_ms;
}

void add_wait(const struct timeline_builder *builder, struct track *idle, double from_ms, double to_ms,
              enum span_kind kind)
{
    add_span(builder, idle, (struct timed_span){from_ms, to_ms - from_ms, .node = -1, .kind = (uint8_t)kind});
}

static bool is_once(const struct result *result, const struct launch *launch)
{
    return result->nodes[launch->lead].once;
}

static bool is_bubble(const struct result *result, const struct launch *launch)
{
    return result->nodes[launch->lead].bound == BOUND_BUBBLE;
}

/* A loop's runs of one launch stand together. */
static double trips_of(const struct result *result, const struct cycle *cycle, const struct launch *launch)
{
    return result->nodes[launch->lead].runs / (is_once(result, launch) && !result->parts.count ? 1 : cycle->rounds);
}

/* The time by which it lengthens a round. */
static double charge_of(const struct result *result, const struct cycle *cycle, const struct launch *launch)
{
    double ms = 0;
    for (int i = 0; i < launch->count; i++)
        ms += result->nodes[launch_members(result, launch)[i]].run->latency_ms;
    return ms * trips_of(result, cycle, launch);
}

static enum span_kind kind_of(const struct result *result, const struct launch *launch)
{
    static const enum span_kind kinds[BOUND_COUNT] = {
        [BOUND_COMPUTE] = SPAN_COMPUTE,          [BOUND_MEMORY] = SPAN_MEMORY, [BOUND_LAUNCH] = SPAN_LAUNCH,
        [BOUND_COMMUNICATION] = SPAN_COLLECTIVE, [BOUND_IO] = SPAN_IO,         [BOUND_HOST] = SPAN_LATE};
    return launch->lane == LANE_DEVICE ? kinds[result->nodes[launch->lead].bound] : SPAN_COLLECTIVE;
}

static enum track_id track_of(const struct result *result, const struct launch *launch)
{
    if (launch->lane == LANE_DEVICE)
        return result->nodes[launch->lead].on_cpu ? TRACK_CPU : TRACK_DEVICE;
    if (launch->lane == LANE_LINKS)
        return launch->beside ? TRACK_LINKS_BESIDE : TRACK_LINKS;
    return launch->beside ? TRACK_NETWORK_BESIDE : TRACK_NETWORK;
}

/* How far a drawing has come. */
struct pen {
    struct drawing *drawing;
    double origin_ms;           /* the time in the result that is the drawing's 0 */
    double device_ms, links_ms; /* when the device, and the collectives that it waits for, are next free */
    uint64_t block;             /* of the last launch, hashed; 0 for none */
    int node;                   /* that launch's lead; -1 before the first */
};

static void extend_block(const struct timeline_builder *builder, struct track *blocks, struct pen *pen,
                         const struct timed_span *span)
{
    struct arena scratch = {0};
    int last = blocks->spans.count - 1;
    uint64_t block = pen->block;
    if (pen->node < 0 || !surely_share_block(builder->result->plan, pen->node, span->node)) {
        const char *path = timeline_block(builder->result, &scratch, span->node);
        block = *path ? hash_text(1, path, strlen(path)) : 0;
    }
    if (block && block == pen->block && last >= 0)
        blocks->spans.at[last].duration_ms = span_end(span) - blocks->spans.at[last].start_ms;
    else if (block)
        add_span(builder, blocks,
                 (struct timed_span){span->start_ms, span->duration_ms, .node = span->node, .kind = SPAN_BLOCK});
    pen->block = block;
    pen->node = span->node;
    arena_free(&scratch);
}

static void draw_launch(const struct timeline_builder *builder, const struct cycle *cycle, struct pen *pen,
                        const struct launch *launch)
{
    const struct result *result = builder->result;
    struct track *tracks = pen->drawing->tracks;
    struct timed_span span = {launch->start_ms - pen->origin_ms, launch->duration_ms * trips_of(result, cycle, launch),
                              .node = launch->lead, .kind = (uint8_t)kind_of(result, launch)};
    bool is_late = result->nodes[launch->lead].bound == BOUND_HOST;
    double sent_ms = launch > result->launches.at ? launch[-1].issued_ms : 0;
    if (result->config.runtime != RUNTIME_GRAPH)
        add_span(builder, &tracks[TRACK_HOST],
                 (struct timed_span){sent_ms - pen->origin_ms, launch->issued_ms - sent_ms, .node = launch->lead,
                                     .kind = SPAN_CALL});
    add_span(builder, &tracks[track_of(result, launch)], span);
    if (launch->beside)
        return;
    if (launch->lane == LANE_DEVICE || is_late) {
        double arrived_ms = is_late ? fmax(fmin(pen->links_ms, span.start_ms), pen->device_ms) : span.start_ms;
        add_wait(builder, &tracks[TRACK_IDLE], pen->device_ms, arrived_ms, SPAN_WAIT_LINKS);
        add_wait(builder, &tracks[TRACK_IDLE], arrived_ms, span.start_ms, SPAN_WAIT_HOST);
        pen->device_ms = fmax(pen->device_ms, span.start_ms);
    }
    if (result->nodes[launch->lead].on_cpu)
        add_wait(builder, &tracks[TRACK_IDLE], span.start_ms, span_end(&span), SPAN_WAIT_HOST);
    *(launch->lane == LANE_DEVICE ? &pen->device_ms : &pen->links_ms) = span_end(&span);
    if (launch->lane == LANE_DEVICE)
        extend_block(builder, &tracks[TRACK_BLOCK], pen, &span);
}

double draw_traced_calls(const struct timeline_builder *builder)
{
    const struct result *result = builder->result;
    struct track *tracks = builder->tracks;
    struct pen pen = {.node = -1};
    for (int i = 0; i < result->plan->nodes.count; i++) {
        int node = result->order[i];
        const struct launch *launch = launch_of(result, node);
        double start_ms = pen.device_ms + (result->idle_ms ? result->idle_ms[node] : 0);
        add_wait(builder, &tracks[TRACK_IDLE], pen.device_ms, start_ms, SPAN_IDLE);
        struct timed_span span = {start_ms, fmax(result->measured_ms[node], 0), .node = node,
                                  .kind = (uint8_t)(launch ? kind_of(result, launch) : SPAN_MEASURED)};
        add_span(builder, &tracks[TRACK_DEVICE], span);
        extend_block(builder, &tracks[TRACK_BLOCK], &pen, &span);
        pen.device_ms = span_end(&span);
        span.duration_ms = node_figures(result, node).duration_ms;
        span.kind = SPAN_PREDICTED;
        if (launch)
            add_span(builder, &tracks[TRACK_PREDICTED], span);
    }
    const struct track *predicted = &tracks[TRACK_PREDICTED];
    return fmax(pen.device_ms, predicted->spans.count ? span_end(&predicted->spans.at[predicted->spans.count - 1]) : 0);
}

/* The time that a launch takes from the device at the point where it is sent. */
static double hold_up_of(const struct result *result, const struct cycle *cycle, const struct launch *launch)
{
    double taken = launch->duration_ms * trips_of(result, cycle, launch) * result->config.device.overlap_share;
    return launch->beside ? taken : charge_of(result, cycle, launch);
}

double stage_share_of_bubble(const struct result *result, const struct cycle *cycle, int first, int end)
{
    double part = 0, all = 0;
    for (int i = 0; cycle->step && i < result->stages.count; i++) {
        double ms = i == result->stage ? 0 : cycle->step->stages.at[i].forward_ms;
        all += ms;
        part += i >= first && i < end ? ms : 0;
    }
    return all > 0 ? part / all : 0;
}

/* In a request, each step waits for the stages before this one and after it. Returns the time in the result at which
 * the leg ends. */
static double draw_leg(const struct timeline_builder *builder, const struct cycle *cycle, struct leg *leg,
                       double origin_ms, bool is_last)
{
    const struct result *result = builder->result;
    const struct launch *first = result->launches.at + leg->first, *end = result->launches.at + leg->end;
    double bubble_ms = 0;
    for (const struct launch *launch = first; cycle->step && launch < end; launch++)
        bubble_ms += is_bubble(result, launch) ? charge_of(result, cycle, launch) : 0;
    double lead_ms = bubble_ms * stage_share_of_bubble(result, cycle, 0, result->stage);
    struct pen pen = {is_last ? &leg->last : &leg->usual, origin_ms - lead_ms, lead_ms, lead_ms, .node = -1};
    struct track *idle = &pen.drawing->tracks[TRACK_IDLE];
    add_wait(builder, idle, 0, lead_ms, SPAN_BUBBLE);
    for (const struct launch *launch = first; launch < end; launch++) {
        if (is_bubble(result, launch))
            continue;
        if (is_last || !is_once(result, launch))
            draw_launch(builder, cycle, &pen, launch);
        else
            pen.origin_ms += hold_up_of(result, cycle, launch);
    }
    double end_ms = fmax(pen.device_ms, pen.links_ms);
    pen.drawing->ms = end_ms + bubble_ms - lead_ms;
    add_wait(builder, idle, pen.device_ms, end_ms, SPAN_WAIT_LINKS);
    add_wait(builder, idle, end_ms, pen.drawing->ms, SPAN_BUBBLE);
    return pen.origin_ms + lead_ms + pen.drawing->ms;
}

/* What the device has not yet waited for, it waits for at the end. */
static void lengthen(const struct timeline_builder *builder, struct drawing *drawing, double by_ms)
{
    add_wait(builder, &drawing->tracks[TRACK_IDLE], drawing->ms, drawing->ms + by_ms, SPAN_WAIT_LINKS);
    drawing->ms += fmax(by_ms, 0);
}

static enum phase leg_phase(const struct result *result, const struct launch *launch)
{
    const struct plan_node *lead = &result->plan->nodes.at[launch->lead];
    if (is_played(result))
        return pass_of(lead) == PASS_FORWARD ? PHASE_FORWARD : PHASE_BACKWARD;
    return lead->phase == PHASE_RECOMPUTE ? PHASE_BACKWARD : lead->phase;
}

static bool can_be_in_tail(const struct result *result, const struct launch *launch)
{
    if (is_played(result))
        return is_bubble(result, launch) || pass_of(&result->plan->nodes.at[launch->lead]) >= PASS_UPDATE;
    return !result->parts.count && is_once(result, launch);
}

void cut_legs(const struct timeline_builder *builder, struct cycle *cycle, int first, int end)
{
    const struct result *result = builder->result;
    const struct launch *launches = result->launches.at;
    int tail = end, chunk = -1;
    enum phase phase = PHASE_FORWARD;
    while (tail > first && can_be_in_tail(result, &launches[tail - 1]))
        tail--;
    cycle->tail = (struct leg){tail, end, .phase = PHASE_UPDATE};
    for (int i = first; i < tail; i++) {
        int own = result->parts.count ? 0 : result->plan->nodes.at[launches[i].lead].chunk;
        bool differs = own != chunk || leg_phase(result, &launches[i]) != phase;
        if (i > first && (!differs || (is_once(result, &launches[i]) && !is_played(result)))) {
            cycle->legs.at[cycle->legs.count - 1].end = i + 1;
            continue;
        }
        phase = leg_phase(result, &launches[i]);
        PUSH(builder->arena, cycle->legs, (struct leg){i, i + 1, own, .phase = phase});
        chunk = own;
    }
}

double draw_cycle(const struct timeline_builder *builder, struct cycle *cycle, double origin_ms)
{
    const struct result *result = builder->result;
    double round_ms = 0, all_ms = 0, at_ms = origin_ms;
    for (int i = cycle->legs.count ? cycle->legs.at->first : cycle->tail.first; i < cycle->tail.end; i++) {
        const struct launch *launch = &result->launches.at[i];
        bool repeats = result->parts.count || !is_once(result, launch);
        all_ms += repeats || !is_bubble(result, launch) ? charge_of(result, cycle, launch) : 0;
        round_ms += repeats ? charge_of(result, cycle, launch) : 0;
    }
    EACH (struct leg, leg, cycle->legs) {
        if (cycle->rounds > 1)
            draw_leg(builder, cycle, leg, at_ms, false);
        at_ms = draw_leg(builder, cycle, leg, at_ms, true);
        round_ms -= leg->usual.ms;
    }
    if (cycle->rounds > 1 && cycle->legs.count)
        lengthen(builder, &cycle->legs.at[cycle->legs.count - 1].usual, round_ms);
    lengthen(builder, &cycle->tail.last, origin_ms + all_ms - draw_leg(builder, cycle, &cycle->tail, at_ms, true));
    return origin_ms + all_ms;
}

void draw_chunks(const struct timeline_builder *builder, struct cycle *cycle)
{
    const struct result *result = builder->result;
    double at_ms = 0;
    EACH (struct leg, leg, cycle->legs) {
        const struct chunk_time *time = &result->chunks[leg->chunk];
        double usual_ms = leg->phase == PHASE_FORWARD ? time->forward_ms : time->backward_ms;
        double last_ms = usual_ms + (leg->phase == PHASE_FORWARD ? 0 : time->last_ms);
        draw_leg(builder, cycle, leg, at_ms, false);
        draw_leg(builder, cycle, leg, at_ms, true);
        lengthen(builder, &leg->usual, usual_ms - leg->usual.ms);
        lengthen(builder, &leg->last, last_ms - leg->last.ms);
        at_ms += last_ms;
    }
    draw_leg(builder, cycle, &cycle->tail, at_ms, true);
    lengthen(builder, &cycle->tail.last, result->stages.at[result->stage].end_ms - cycle->tail.last.ms);
}
