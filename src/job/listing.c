/* A job's nodes as one result, for views and reports to read. No total comes from here. */
#include "job/job.h"

#include <assert.h>
#include <math.h>

static const struct op op_bubble = {"bubble", FAMILY_OPAQUE,
                                    .description = "the time for which this stage waits for the others",
                                    .flags = OP_NEVER_FOLDED | OP_NO_TRAFFIC | OP_KEEPS_PLACE};
static const struct node bubble_source = {.op = &op_bubble, .kind = "bubble"};
static const struct op op_draft = {"draft", FAMILY_OPAQUE,
                                   .description = "all the steps of speculative decoding's draft",
                                   .flags = OP_NEVER_FOLDED | OP_KEEPS_PLACE};
static const struct node draft_source = {.op = &op_draft, .kind = "draft"};

/* One series while it is added. */
struct lister {
    struct pass *pass;
    struct result *to;
    const struct series *series;
    const struct result *from; /* its fullest sample */
    const char *label;         /* NULL unless it is of a request */
    double start_ms;
    int scope, region, tensor, operand, derived_name, member; /* where its things start; region 0 is shared */

    /* For each old position, and one past the last, the new one of the first that is listed from there on. */
    int *nodes, *steps, *launches;
};

static bool is_listed(const struct lister *lister, int node)
{
    return node >= 0 && lister->nodes[node + 1] > lister->nodes[node];
}

static int shifted(int index, int offset)
{
    return index < 0 ? index : index + offset;
}

static int region_in(const struct lister *lister, int region)
{
    return region ? region + lister->region : 0;
}

static void number_listed(struct lister *lister)
{
    const struct result *from = lister->from;
    struct arena *scratch = &lister->pass->scratch;
    lister->nodes = NEW(scratch, int, from->plan->nodes.count + 1);
    lister->steps = NEW(scratch, int, from->step_count + 1);
    lister->launches = NEW(scratch, int, from->launches.count + 1);
    lister->nodes[0] = lister->to->plan->nodes.count;
    lister->steps[0] = lister->to->step_count;
    lister->launches[0] = lister->to->launches.count;
    for (int i = 0; i < from->plan->nodes.count; i++) {
        bool listed = node_stage(from, i) == from->stage;
        lister->nodes[i + 1] = lister->nodes[i] + listed;
        lister->steps[from->nodes[i].step + 1] |= listed;
    }
    for (int i = 0; i < from->step_count; i++)
        lister->steps[i + 1] += lister->steps[i];
    for (int i = 0; i < from->launches.count; i++)
        lister->launches[i + 1] = lister->launches[i] + is_listed(lister, from->launches.at[i].lead);
}

static void add_scopes(const struct lister *lister)
{
    const struct plan *from = lister->from->plan;
    struct plan *plan = lister->to->plan;
    EACH (const struct scope, original, from->scopes) {
        struct scope scope = *original;
        scope.parent = scope.node ? scope.parent + lister->scope : 0 - !lister->label;
        scope.label = scope.node ? NULL : lister->label;
        lister->to->frames[plan->scopes.count] = lister->from->frames[original - from->scopes.at];
        PUSH(&plan->arena, plan->scopes, scope);
    }
    for (const struct region *region = from->regions.at + 1; region < from->regions.at + from->regions.count; region++)
        PUSH(&plan->arena, plan->regions,
             (struct region){region_in(lister, region->parent), lister->nodes[region->first],
                             lister->nodes[region->end], shifted(region->condition, lister->tensor), region->wanted});
}

/* What another stage made stays as a tensor that no node makes. */
static void add_tensors(const struct lister *lister)
{
    const struct plan *from = lister->from->plan;
    struct plan *plan = lister->to->plan;
    EACH (const struct derived_name, name, from->derived_names)
        plan_derived_name(plan, shifted(name->tensor, lister->tensor), name->suffix);
    EACH (const struct plan_tensor, original, from->tensors) {
        struct plan_tensor tensor = *original;
        tensor.name -= tensor.name < NAMED_BY_PRODUCER ? lister->derived_name : 0;
        tensor.scope += lister->scope;
        tensor.producer = is_listed(lister, tensor.producer) ? lister->nodes[tensor.producer] : -1;
        if (original->producer >= 0 && tensor.producer < 0 && tensor.name < 0)
            tensor.name = UNUSED_OUTPUT;
        plan_add_tensor(plan, tensor);
    }
    EACH (const int, operand, from->operands)
        PUSH(&plan->arena, plan->operands, shifted(*operand, lister->tensor));
}

/* Those that were called after a node of another stage keep that name as text. */
static void name_foreign_operands(const struct lister *lister, const struct plan_node *node)
{
    const struct plan *from = lister->from->plan;
    struct plan *plan = lister->to->plan;
    for (const int *id = plan_operands(from, node), *end = id + node->operand_count; id < end; id++)
        if (*id >= 0 && from->tensors.at[*id].name < 0 && plan->tensors.at[lister->tensor + *id].name == UNUSED_OUTPUT)
            plan->tensors.at[lister->tensor + *id].name =
                plan_derived_name(plan, -1, plan_tensor_name(from, &plan->arena, *id));
}

static void add_planned_nodes(const struct lister *lister)
{
    const struct plan *from = lister->from->plan;
    struct plan *plan = lister->to->plan;
    for (int i = 0; i < from->nodes.count; i++) {
        if (!is_listed(lister, i))
            continue;
        struct plan_node node = from->nodes.at[i];
        name_foreign_operands(lister, &node);
        assert(node.of < 0 || is_listed(lister, node.of));
        node.of = node.of < 0 ? -1 : lister->nodes[node.of];
        node.scope += lister->scope;
        node.region = region_in(lister, node.region);
        node.body += node.op->flags & OP_CONTROL ? lister->region : 0;
        node.first_operand += lister->operand;
        node.first_output += lister->tensor;
        node.phase = lister->label ? (uint8_t)lister->series->first->phase : node.phase;
        PUSH(&plan->arena, plan->nodes, node);
    }
}

static int own_node(const struct sample *sample, int node)
{
    return sample->own_nodes ? sample->own_nodes[node] : node;
}

static double steps_of(const struct series *series, const struct sample *sample, int node)
{
    return series->kinds ? sample->steps_by_kind[series->kinds[node]] : sample->steps;
}

static const struct work *mean_work(struct arena *arena, const struct series *series, int node, double runs)
{
    const struct work *shown = series->fullest->result->nodes[node].work;
    double counts[CLASS_COUNT] = {0};
    bool varies = false;
    for (const struct sample *sample = series->first; sample < series->end; sample++) {
        const struct node_cost *cost = &sample->result->nodes[own_node(sample, node)];
        for (int i = 0; i < CLASS_COUNT; i++) {
            counts[i] += cost->work->counts[i] * cost->runs * steps_of(series, sample, node);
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

static struct node_cost mean_node(struct arena *arena, const struct series *series, int node)
{
    struct node_cost mean = series->fullest->result->nodes[node];
    struct figures sum = {0};
    double runs = 0;
    for (const struct sample *sample = series->first; sample < series->end; sample++) {
        const struct node_cost *cost = &sample->result->nodes[own_node(sample, node)];
        runs += cost->runs * steps_of(series, sample, node);
        if (mean.status == STATUS_RUNS)
            figures_add(&sum, cost->run, cost->runs * steps_of(series, sample, node));
    }
    if (mean.status == STATUS_RUNS && series->end - series->first > 1 && runs > 0) {
        mean.run = NEW(arena, struct figures, 1);
        *mean.run = figures_per_run(&sum, runs);
        mean.work = mean_work(arena, series, node, runs);
    }
    mean.runs = runs;
    return mean;
}

/* The timeline shows a mean step of each series, one after another. */
static struct launch mean_launch(const struct lister *lister, const struct launch *shown)
{
    const struct series *series = lister->series;
    struct launch mean = *shown;
    double steps = 0;
    for (const struct sample *sample = series->first; sample < series->end; sample++)
        steps += steps_of(series, sample, shown->lead);
    if (!steps)
        return mean;
    mean.duration_ms = mean.peak_compute_ms = mean.peak_memory_ms = 0;
    mean.issued_ms = mean.start_ms = lister->start_ms;
    for (const struct sample *sample = series->first; sample < series->end; sample++) {
        const struct launch *launch = launch_of(sample->result, own_node(sample, shown->lead));
        double share = steps_of(series, sample, shown->lead) / steps;
        mean.duration_ms += share * launch->duration_ms;
        mean.peak_compute_ms += share * launch->peak_compute_ms;
        mean.peak_memory_ms += share * launch->peak_memory_ms;
        mean.issued_ms += share * launch->issued_ms;
        mean.start_ms += share * launch->start_ms;
    }
    return mean;
}

/* A pool for prompts may have another preset. */
static int16_t namesake(const struct device *device, const struct device *other, int16_t kernel)
{
    if (kernel < 0 || equal(device->name, other->name))
        return kernel;
    int found = device->kernels.count - 1;
    while (found >= 0 && !equal(device->kernels.at[found].name, other->kernels.at[kernel].name))
        found--;
    return (int16_t)found;
}

static void add_costs(struct lister *lister)
{
    const struct result *from = lister->from;
    struct result *to = lister->to;
    for (int i = 0, position = lister->nodes[0]; i < from->plan->nodes.count; i++) {
        int node = from->order[i];
        if (!is_listed(lister, node))
            continue;
        struct node_cost *cost = &to->nodes[to->order[position++] = lister->nodes[node]];
        *cost = mean_node(&to->arena, lister->series, node);
        cost->step = lister->steps[cost->step];
        if (!cost->on_cpu)
            cost->kernel = namesake(&to->config.device, &from->config.device, cost->kernel);
        cost->launch = cost->launch < 0 ? -1 : lister->launches[cost->launch];
    }
    EACH (const struct launch, original, from->launches) {
        if (!is_listed(lister, original->lead))
            continue;
        struct launch launch = mean_launch(lister, original);
        launch.lead = lister->nodes[launch.lead];
        launch.first = lister->member;
        for (int i = 0; i < launch.count; i++)
            to->members[lister->member++] = lister->nodes[launch_members(from, original)[i]];
        PUSH(&to->arena, to->launches, launch);
    }
    to->step_count = lister->steps[from->step_count];
}

static void add_allocations(const struct lister *lister, const allocation_array *all, allocation_array *listed)
{
    const struct result *from = lister->from;
    EACH (const struct allocation, original, *all) {
        struct allocation held = *original;
        held.tensor += lister->tensor;
        held.first = lister->steps[held.first];
        held.last = lister->steps[held.last + 1] - 1;
        if (from->plan->sections.at[held.section].chunk % from->stages.count == from->stage && held.first <= held.last)
            PUSH(&lister->to->arena, *listed, held);
    }
}

static void add_dataflow(const struct lister *lister)
{
    const struct result *from = lister->from;
    struct result *to = lister->to;
    for (int i = 0; i < from->plan->operands.count; i++)
        to->read[lister->operand + i] = from->read[i];
    for (int i = 0; i < from->plan->tensors.count; i++) {
        to->tensors[lister->tensor + i] = from->tensors[i];
        to->tensors[lister->tensor + i].storage += lister->tensor;
        to->leaves[lister->tensor + i] = from->leaves[i];
    }
    EACH (const struct edge, edge, from->edges)
        if (is_listed(lister, edge->producer) && is_listed(lister, edge->consumer))
            PUSH(&to->arena, to->edges,
                 (struct edge){lister->nodes[edge->producer], lister->nodes[edge->consumer],
                               edge->tensor + lister->tensor,
                               intern(&to->arena, &to->reasons, symbol_name(&from->reasons, edge->reason))});
    add_allocations(lister, &from->allocations, &to->allocations);
    add_allocations(lister, &from->host_allocations, &to->host_allocations);
}

/* A node that stands for time which no node of the graph has. `of` is the forward pass's, or -1 to make that. */
static int add_other_time(struct lister *lister, const struct node *source, int of, struct figures run)
{
    struct result *to = lister->to;
    const struct stage *listed = &lister->from->stages.at[lister->from->stage];
    struct plan_node node = plan_node_beside(&(struct plan_node){.source = source}, source->op, source->kind);
    node.chunk = (uint16_t)lister->from->stage;
    if ((node.of = of) >= 0) {
        node.suffix = ".backward";
        node.phase = PHASE_BACKWARD;
    } else if (lister->label) {
        node.scope = lister->scope;
        node.suffix = arena_printf(&to->plan->arena, "%s/%s", lister->label, source->kind);
        node.phase = (uint8_t)lister->series->first->phase;
    }
    int index = plan_add_node(to->plan, node, NULL, 0), output = to->plan->tensors.count - 1;
    static const int64_t empty[] = {0};
    to->plan->tensors.at[output].name = UNUSED_OUTPUT;
    make_room(lister->pass);
    to->tensors[output] = (struct tensor){empty,        .storage = output,   .rank = 1,    .dtype = U8,
                                          .stored = U8, .origin = FROM_DATA, .known = true};
    to->nodes[index] = (struct node_cost){&no_work,
                                          .run = COPY(&to->arena, struct figures, &run, 1),
                                          .runs = lister->series->steps,
                                          .step = to->step_count - 1,
                                          .launch = to->launches.count,
                                          .aliased = -1,
                                          .kernel = -1,
                                          .bound = run.compute_ms > run.memory_ms ? BOUND_COMPUTE : BOUND_MEMORY,
                                          .once = true};
    if (source == &bubble_source) {
        to->nodes[index].bound = BOUND_BUBBLE;
        to->nodes[index].run->energy_j = lister->from->config.device.idle_watts * run.latency_ms / 1e3;
    }
    to->order[index] = to->members[lister->member] = index;
    PUSH(&to->arena, to->launches,
         (struct launch){lister->member++, 1, index, LANE_DEVICE,
                         .start_ms = lister->start_ms + stage_pass_ms(listed) + listed->once_ms});
    return index;
}

/* A stage waits for the others' forward and backward passes, in proportion to their times. */
static void add_bubbles(struct lister *lister)
{
    const struct result *from = lister->from;
    double ms = lister->series->bubble_ms, backward = 0, both = 0;
    for (int i = 0; i < from->stages.count; i++) {
        backward += i == from->stage ? 0 : from->stages.at[i].backward_ms;
        both += i == from->stage ? 0 : stage_pass_ms(&from->stages.at[i]);
    }
    double backward_ms = both > 0 ? ms * backward / both : 0;
    int forward = add_other_time(lister, &bubble_source, -1, (struct figures){.latency_ms = ms - backward_ms});
    if (from->config.mode == MODE_TRAIN)
        add_other_time(lister, &bubble_source, forward, (struct figures){.latency_ms = backward_ms});
}

static void hold(const struct lister *lister, const char *name, enum memory_kind kind, double bytes)
{
    struct result *to = lister->to;
    if (bytes <= 0)
        return;
    int tensor =
        plan_add_tensor(to->plan, (struct plan_tensor){.name = plan_derived_name(to->plan, -1, name), .producer = -1});
    make_room(lister->pass);
    to->tensors[tensor].storage = tensor;
    PUSH(&to->arena, to->allocations,
         (struct allocation){bytes, tensor, lister->steps[0], to->step_count - 1, .kind = (uint16_t)kind});
}

/* Scales the caches among those from `first` on to this sum, and returns what theirs was. */
static double resize_caches(const allocation_array *all, int first, double bytes)
{
    double state = 0;
    for (int i = first; i < all->count; i++)
        state += all->at[i].kind == MEMORY_CACHE ? all->at[i].bytes : 0;
    for (int i = first; state && i < all->count; i++)
        all->at[i].bytes *= all->at[i].kind == MEMORY_CACHE ? bytes / state : 1;
    return state;
}

/* The step that is shown gets the caches of the server at its fullest, and what the engine keeps beside them. */
static void add_server_memory(const struct lister *lister, int first_allocation, int first_on_host)
{
    const struct served *served = lister->series->served;
    struct result *to = lister->to;
    double state = resize_caches(&to->allocations, first_allocation, served->state_bytes), peak = 0;
    resize_caches(&to->host_allocations, first_on_host, served->host_state_bytes);
    for (int i = lister->nodes[0]; i < to->plan->nodes.count; i++)
        peak = fmax(peak, to->nodes[i].resident_bytes);
    for (int i = lister->nodes[0]; i < to->plan->nodes.count; i++)
        to->nodes[i].resident_bytes += to->nodes[i].resident_bytes ? served->peak_bytes - peak : 0;
    hold(lister, "draft", MEMORY_PARAMS, served->draft_bytes);
    hold(lister, "engine", MEMORY_TEMPORARY,
         served->peak_bytes - (peak - state) - served->state_bytes - served->draft_bytes);
}

static void add_series(struct lister *lister, const struct series *series, const char *label, bool is_fullest)
{
    struct result *to = lister->to;
    const struct plan *plan = to->plan;
    const struct result *from = series->fullest->result;
    *lister = (struct lister){lister->pass,
                              to,
                              series,
                              from,
                              label,
                              lister->start_ms,
                              plan->scopes.count,
                              plan->regions.count - 1,
                              plan->tensors.count,
                              plan->operands.count,
                              plan->derived_names.count,
                              .member = lister->member};
    int first_allocation = to->allocations.count, first_on_host = to->host_allocations.count;
    number_listed(lister);
    add_scopes(lister);
    add_tensors(lister);
    add_planned_nodes(lister);
    make_room(lister->pass);
    add_costs(lister);
    add_dataflow(lister);
    if (is_fullest)
        to->peak_step = lister->steps[from->stages.at[from->stage].peak_step];
    if (from->stages.count > 1)
        add_bubbles(lister);
    if (series->served && series->served->has_draft)
        add_other_time(lister, &draft_source, -1, figures_per_run(&series->served->draft, series->steps));
    if (series->served)
        add_server_memory(lister, first_allocation, first_on_host);
    for (const struct sample *sample = series->first; sample < series->end; sample++)
        lister->start_ms += sample->result->summary.total_latency_ms * sample->steps / series->steps;
}

/* An empty plan, and room for every sample's nodes and bubbles. */
static struct lister start_listing(struct pass *pass, const series_array *all)
{
    struct result *result = pass->result;
    struct plan *plan = arena_owner_new(sizeof *plan);
    int scopes = 1, nodes = 0, tensors = 0;
    EACH (const struct series, series, *all) {
        const struct result *from = series->fullest->result;
        scopes += from->plan->scopes.count;
        nodes += (int)from->summary.node_count + 1;
        tensors += from->plan->tensors.count + 4;
    }
    plan->references = 1;
    plan->graph = result_graph(result);
    PUSH(&plan->arena, plan->regions, (struct region){.condition = -1});
    RESERVE(&plan->arena, plan->tensors, tensors);
    plan_release(result->plan);
    result->plan = plan;
    result->frames = memcpy(NEW(&result->arena, struct frame, scopes), result->frames, sizeof *result->frames);
    result->order = NEW(&result->arena, int, nodes);
    result->members = NEW(&result->arena, int, nodes);
    result->leaves = NEW(&result->arena, bool, tensors);
    return (struct lister){pass, .to = result};
}

/* A phase of one series goes by its name. Several are numbered, as the uses of a repeated block are. */
static const char *label_of(struct arena *arena, const series_array *all, const struct series *series)
{
    int before = 0, count = 0;
    EACH (const struct series, other, *all) {
        count += other->first->phase == series->first->phase;
        before += other->first->phase == series->first->phase && other < series;
    }
    const char *name = phase_names[series->first->phase];
    return count > 1 ? arena_printf(arena, "%s.%d", name, before) : name;
}

static const int *listed_nodes(const struct lister *lister)
{
    int *nodes = NEW(&lister->to->arena, int, lister->to->plan->nodes.count - lister->nodes[0]);
    for (int i = 0; i < lister->from->plan->nodes.count; i++)
        if (is_listed(lister, i))
            nodes[lister->nodes[i] - lister->nodes[0]] = i;
    return nodes;
}

void list_request(struct pass *pass, const series_array *all)
{
    struct result *result = pass->result;
    struct lister lister = start_listing(pass, all);
    const struct series *fullest = fullest_series(all);
    result->plan->joined = true;
    PUSH(&result->plan->arena, result->plan->scopes, (struct scope){.block = &result_graph(result)->top, .parent = -1});
    EACH (const struct series, series, *all) {
        add_series(&lister, series, label_of(&result->plan->arena, all, series), series == fullest);
        PUSH(&result->arena, result->parts,
             (struct job_part){series->fullest->result, lister.nodes[0], listed_nodes(&lister), series->steps});
        series->fullest->result = NULL;
    }
    index_readers(pass);
}

void list_stage(struct pass *pass, struct result *whole)
{
    struct result *result = pass->result;
    struct sample sample = {whole, .steps = 1};
    struct series series = {&sample, &sample + 1, &sample, .steps = 1, .bubble_ms = whole->summary.bubble_ms};
    struct lister lister = start_listing(pass, &(series_array){&series, 1, 1});
    result->basis = whole;
    result->summary = whole->summary;
    result->time_sources = whole->time_sources;
    result->warnings = whole->warnings;
    memcpy(&result->warning_kinds, &whole->warning_kinds, sizeof whole->warning_kinds);
    result->stages.at = whole->stages.at;
    result->chunks = whole->chunks;
    result->stage = whole->stage;
    result->fullest_stage = whole->fullest_stage;
    result->slowdown = whole->slowdown;
    result->kept = whole->kept ? NEW(&result->arena, bool, result->plan->tensors.capacity) : NULL;
    if (whole->kept)
        memcpy(result->kept, whole->kept, (size_t)whole->plan->tensors.count * sizeof *whole->kept);
    result->energy_share = whole->energy_share;
    add_series(&lister, &series, NULL, true);
    index_readers(pass);
}
