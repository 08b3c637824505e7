#include "job/join.h"

#include <assert.h>
#include <math.h>

/* The samples of one part, and where it lies in the joined result. */
struct piece {
    struct sample *first, *end;
    struct sample *shown; /* the fullest, which gives all that cannot be averaged */
    double steps;
    struct offsets at;
    int first_step, first_launch;
};

typedef ARRAY(struct piece) piece_array;

bool runs_alike(const struct result *a, const struct result *b)
{
    if (a->plan->nodes.count != b->plan->nodes.count)
        return false;
    for (int i = 0; i < a->plan->nodes.count; i++)
        if (a->plan->nodes.at[i].source != b->plan->nodes.at[i].source || a->nodes[i].status != b->nodes[i].status)
            return false;
    return true;
}

static double memory_of(const struct sample *sample)
{
    return sample->result->summary.total_memory_bytes;
}

static piece_array find_pieces(struct arena *arena, const sample_array *samples)
{
    piece_array pieces = {0};
    EACH (struct sample, sample, *samples) {
        if (sample == samples->at || sample->phase != sample[-1].phase ||
            !runs_alike(sample->result, sample[-1].result))
            PUSH(arena, pieces, (struct piece){sample, .shown = sample});
        struct piece *piece = &pieces.at[pieces.count - 1];
        piece->end = sample + 1;
        piece->steps += sample->steps;
        piece->shown = memory_of(sample) >= memory_of(piece->shown) ? sample : piece->shown;
    }
    return pieces;
}

/* A phase of one part goes by its name. Several are numbered, as the uses of a repeated block are. */
static const char *label_of(struct arena *arena, const piece_array *pieces, const struct piece *piece)
{
    int before = 0, all = 0;
    EACH (const struct piece, other, *pieces) {
        all += other->first->phase == piece->first->phase;
        before += other->first->phase == piece->first->phase && other < piece;
    }
    const char *name = phase_names[piece->first->phase];
    return all > 1 ? arena_printf(arena, "%s.%d", name, before) : name;
}

static const struct work *mean_work(struct arena *arena, const struct piece *piece, int node, double runs)
{
    const struct work *shown = piece->shown->result->nodes[node].work;
    double counts[CLASS_COUNT] = {0};
    bool varies = false;
    for (const struct sample *sample = piece->first; sample < piece->end; sample++) {
        const struct node_cost *cost = &sample->result->nodes[node];
        for (int i = 0; i < CLASS_COUNT; i++) {
            counts[i] += cost->work->counts[i] * cost->runs * sample->steps;
            varies |= cost->work->counts[i] != shown->counts[i];
        }
    }
    if (!varies)
        return shown;
    struct work *mean = COPY(arena, struct work, shown, 1);
    for (int i = 0; i < CLASS_COUNT; i++)
        mean->counts[i] = counts[i] / runs;
    return mean;
}

static struct node_cost mean_node(struct arena *arena, const struct piece *piece, int node)
{
    struct node_cost mean = piece->shown->result->nodes[node];
    struct figures sum = {0};
    double runs = 0, resident_bytes = mean.run.resident_bytes;
    for (const struct sample *sample = piece->first; sample < piece->end; sample++) {
        const struct node_cost *cost = &sample->result->nodes[node];
        runs += cost->runs * sample->steps;
        if (mean.status == STATUS_RUNS)
            figures_add(&sum, &cost->run, cost->runs * sample->steps);
    }
    if (mean.status == STATUS_RUNS && piece->end - piece->first > 1 && runs > 0) {
        mean.run = figures_per_run(&sum, runs);
        mean.run.resident_bytes = resident_bytes;
        mean.work = mean_work(arena, piece, node, runs);
    }
    mean.runs = runs;
    mean.step += piece->first_step;
    mean.launch = shifted(mean.launch, piece->first_launch);
    return mean;
}

/* The timeline shows a mean step of each part, one after another. */
static struct launch mean_launch(const struct piece *piece, const struct launch *shown, double start_ms)
{
    struct launch mean = *shown;
    mean.duration_ms = mean.peak_compute_ms = mean.peak_memory_ms = 0;
    mean.issued_ms = mean.start_ms = start_ms;
    for (const struct sample *sample = piece->first; sample < piece->end; sample++) {
        const struct launch *launch = launch_of(sample->result, shown->lead);
        double share = sample->steps / piece->steps;
        mean.duration_ms += share * launch->duration_ms;
        mean.peak_compute_ms += share * launch->peak_compute_ms;
        mean.peak_memory_ms += share * launch->peak_memory_ms;
        mean.issued_ms += share * launch->issued_ms;
        mean.start_ms += share * launch->start_ms;
    }
    mean.lead += piece->at.node;
    return mean;
}

static double mean_step_ms(const struct piece *piece)
{
    double ms = 0;
    for (const struct sample *sample = piece->first; sample < piece->end; sample++)
        ms += sample->result->summary.total_latency_ms * sample->steps;
    return ms / piece->steps;
}

static void add_nodes(struct result *result, const struct piece *piece, double start_ms)
{
    const struct result *shown = piece->shown->result;
    struct offsets at = piece->at;
    for (int i = 0; i < shown->plan->nodes.count; i++) {
        result->nodes[at.node + i] = mean_node(&result->arena, piece, i);
        result->order[at.node + i] = at.node + shown->order[i];
    }
    EACH (const struct launch, launch, shown->launches) {
        PUSH(&result->arena, result->launches, mean_launch(piece, launch, start_ms));
        result->launches.at[result->launches.count - 1].first += at.node;
        for (int i = launch->first; i < launch->first + launch->count; i++)
            result->members[at.node + i] = at.node + shown->members[i];
    }
}

static void add_dataflow(struct result *result, const struct result *shown, struct offsets at)
{
    const struct plan *plan = shown->plan;
    int first_reader = result->first_reader[at.tensor];
    memcpy(result->frames + at.scope, shown->frames, (size_t)plan->scopes.count * sizeof *shown->frames);
    memcpy(result->read + at.operand, shown->read, (size_t)plan->operands.count * sizeof *shown->read);
    for (int i = 0; i < plan->tensors.count; i++) {
        result->tensors[at.tensor + i] = shown->tensors[i];
        result->tensors[at.tensor + i].storage += at.tensor;
        result->leaves[at.tensor + i] = shown->leaves[i];
        result->first_reader[at.tensor + i + 1] = first_reader + shown->first_reader[i + 1];
    }
    for (int i = 0; i < shown->first_reader[plan->tensors.count]; i++)
        result->readers[first_reader + i] =
            (struct reader){shown->readers[i].node + at.node, shown->readers[i].operand + at.operand};
    EACH (const struct edge, edge, shown->edges)
        PUSH(&result->arena, result->edges,
             (struct edge){edge->producer + at.node, edge->consumer + at.node, edge->tensor + at.tensor,
                           intern(&result->arena, &result->reasons, symbol_name(&shown->reasons, edge->reason))});
}

static void add_allocations(struct result *result, const struct piece *piece)
{
    EACH (const struct allocation, held, piece->shown->result->allocations)
        PUSH(&result->arena, result->allocations,
             (struct allocation){held->bytes, held->tensor + piece->at.tensor, held->first + piece->first_step,
                                 held->last + piece->first_step, held->kind, held->stage});
}

/* Each is said once. Only the fullest step speaks of the capacity, and the job itself of the sizes that it assumes. */
static void add_warnings(struct result *result, const struct result *step, bool is_fullest)
{
    for (int i = 0; i < step->warnings.count; i++) {
        enum warning_kind kind = step->warning_kinds.at[i];
        bool said = kind == WARNING_ASSUMED || (kind == WARNING_CAPACITY && !is_fullest);
        EACH (const char *const, warning, result->warnings)
            said |= equal(*warning, step->warnings.at[i]);
        if (!said)
            result_warn(result, kind, "%s", step->warnings.at[i]);
    }
}

static void join_plans(struct pass *pass, piece_array *pieces)
{
    struct result *result = pass->result;
    struct plan *plan = joined_plan_new(result_graph(result));
    plan_release(result->plan);
    result->plan = plan;
    EACH (struct piece, piece, *pieces)
        piece->at = joined_plan_add(plan, piece->shown->result->plan, label_of(&pass->scratch, pieces, piece),
                                    piece->first->phase);
    struct frame top = result->frames[0];
    result->frames = NEW(&result->arena, struct frame, plan->scopes.count);
    result->frames[0] = top;
    make_room(pass);
    result->order = NEW(&result->arena, int, plan->nodes.count);
    result->members = NEW(&result->arena, int, plan->nodes.count);
    result->leaves = NEW(&result->arena, bool, plan->tensors.count);
    result->first_reader = NEW(&result->arena, int, plan->tensors.count + 1);
    result->readers = NEW(&result->arena, struct reader, plan->operands.count);
}

static void add_up_samples(struct result *result, const sample_array *samples)
{
    struct summary *summary = &result->summary;
    double useful_ms = 0;
    EACH (const struct sample, sample, *samples) {
        summary_join(summary, &sample->result->summary, sample->steps);
        useful_ms += sample->result->summary.mfu * sample->result->summary.total_latency_ms * sample->steps;
    }
    summary->mfu = useful_ms / summary->total_latency_ms;
    summary->node_count = result->plan->nodes.count;
}

static void join_stages(struct result *result, const sample_array *samples, const struct piece *fullest)
{
    result->stage = fullest->shown->result->stage;
    result->fullest_stage = fullest->shown->result->fullest_stage;
    EACH (const struct sample, sample, *samples) {
        for (int i = 0; i < result->stages.count; i++) {
            const struct stage *own = &sample->result->stages.at[i];
            struct stage *stage = &result->stages.at[i];
            stage->forward_ms += own->forward_ms * sample->steps;
            stage->once_ms += own->once_ms * sample->steps;
            stage->peak_bytes = MAX(stage->peak_bytes, own->peak_bytes);
        }
    }
}

void join_samples(struct pass *pass, sample_array *samples)
{
    struct result *result = pass->result;
    piece_array pieces = find_pieces(&pass->scratch, samples);
    const struct piece *fullest = pieces.at;
    assert(fullest);
    double start_ms = 0;
    join_plans(pass, &pieces);
    EACH (struct piece, piece, pieces) {
        piece->first_step = result->step_count;
        piece->first_launch = result->launches.count;
        add_nodes(result, piece, start_ms);
        add_dataflow(result, piece->shown->result, piece->at);
        add_allocations(result, piece);
        result->step_count += piece->shown->result->step_count;
        start_ms += mean_step_ms(piece);
        fullest = memory_of(piece->shown) > memory_of(fullest->shown) ? piece : fullest;
    }
    result->peak_step = fullest->first_step + fullest->shown->result->peak_step;
    join_stages(result, samples, fullest);
    add_up_samples(result, samples);
    result->summary.unknown_nodes = 0;
    EACH (struct piece, piece, pieces) {
        result->summary.unknown_nodes += piece->shown->result->summary.unknown_nodes;
        add_warnings(result, piece->shown->result, piece == fullest);
        PUSH(&result->arena, result->parts, (struct job_part){piece->shown->result, piece->at.node, piece->steps});
        piece->shown->result = NULL;
    }
}
