/* ONNX Runtime's profiles. A node has an event each time that it runs, which holds the events of its bodies, and on a
 * GPU is followed by those of its kernels. */
#include "load/profile.h"

#include "base/bounds.h"
#include "load/events.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

#define SUFFIX "_kernel_time"

/* One run of one node. */
struct run {
    struct interval time;
    uint64_t thread;
    symbol name, op, inputs, outputs; /* the shapes are still JSON */
    bool on_gpu, anonymous;
    int64_t host_ns, device_ns; /* its own, without its bodies' */
    int parent, root;           /* the runs that hold it: the nearest or -1, and the outermost or itself */
    uint64_t branch;            /* of an if: a hash of the nodes that ran in it */
    int node;                   /* in the profile */
};

struct kernel {
    struct interval time;
    symbol name, owner;
};

struct reading {
    struct arena *arena, scratch;
    struct fault *fault;
    struct profile *profile;
    struct bytes bytes;
    struct symbols texts;
    ARRAY(struct run) runs;
    ARRAY(struct kernel) kernels;
    symbol latest; /* the name of the last node's event */
    bool from_pytorch;
};

static const char *text_of(const struct reading *reading, symbol id)
{
    return symbol_name(&reading->texts, id);
}

/* The node that an event of this name times; 0 if it times none. */
static symbol timed_name(struct reading *reading, struct span event_name)
{
    const char *name = span_text(&reading->scratch, event_name);
    if (!name || !has_suffix(name, SUFFIX) || equal(name, SUFFIX))
        return 0;
    return intern_span(&reading->scratch, &reading->texts, name, strlen(name) - strlen(SUFFIX));
}

static symbol kept(struct reading *reading, struct span span)
{
    return span.size ? intern_span(&reading->scratch, &reading->texts, span.at, span.size) : 0;
}

/* The runtime calls a node without a name OP_INDEX, and those of a function that it expands _inlfunc_.... */
static bool is_made_up(const char *name, const char *op)
{
    const char *rest = after_prefix(name, op);
    return after_prefix(name, "_inlfunc_") || (rest && *rest == '_' && !rest[1 + strspn(rest + 1, "0123456789")]);
}

static void take_run(struct reading *reading, const struct event *event, symbol name)
{
    enum { OP, PROVIDER, INPUTS, OUTPUTS };
    static const char *const keys[] = {"op_name", "provider", "input_type_shape", "output_type_shape", NULL};
    static const char *const gpus[] = {"CUDA", "ROCM", "Tensorrt", "NvTensorRT", "MIGraphX"};
    struct span args[LENGTH(keys)];
    event_args(event, keys, args);
    const char *op = span_text(&reading->scratch, args[OP]);
    struct run run = {event_interval(event), event_thread(event), name, .inputs = kept(reading, args[INPUTS]),
                      .outputs = kept(reading, args[OUTPUTS])};
    run.op = op ? intern(&reading->scratch, &reading->texts, op) : 0;
    run.anonymous = op && is_made_up(text_of(reading, name), op);
    if (!event->start.size)
        run.thread = (uint64_t)reading->runs.count; /* so that nothing holds it */
    run.host_ns = run.time.end - run.time.start;
    for (size_t i = 0; i < LENGTH(gpus); i++)
        run.on_gpu |= span_starts(args[PROVIDER], gpus[i]);
    PUSH(&reading->scratch, reading->runs, run);
    reading->latest = name;
}

/* Older versions do not name a kernel's node, but put the kernel right after it. */
static void take_kernel(struct reading *reading, const struct event *event)
{
    static const char *const keys[] = {"parent_name", "op_name", NULL};
    struct span args[LENGTH(keys)];
    event_args(event, keys, args);
    const char *name = span_text(&reading->scratch, event->name);
    struct kernel kernel = {event_interval(event), intern(&reading->scratch, &reading->texts, name ? name : "kernel"),
                            timed_name(reading, args[0])};
    if (!args[0].size && args[1].size > 2)
        kernel.owner = reading->latest;
    PUSH(&reading->scratch, reading->kernels, kernel);
}

static void take_event(void *context, const struct event *event)
{
    struct reading *reading = context;
    symbol name;
    reading->from_pytorch |= span_is(event->category, "cpu_op") || span_is(event->category, "cuda_runtime");
    if (reading->from_pytorch)
        return;
    if (span_is(event->category, "kernel"))
        take_kernel(reading, event);
    else if ((name = timed_name(reading, event->name)))
        take_run(reading, event, name);
}

/* By start, and a run before those that it holds. */
static int compare_runs(const void *left, const void *right)
{
    const struct run *a = left, *b = right;
    if (a->time.start != b->time.start)
        return a->time.start < b->time.start ? -1 : 1;
    if (a->time.end != b->time.end)
        return a->time.end > b->time.end ? -1 : 1;
    return a->node - b->node;
}

static bool has_bodies(const struct reading *reading, const struct run *run)
{
    return run->op && among_words("Loop Scan If SequenceMap BeamSearch WhisperBeamSearch GreedySearch Sampling",
                                  text_of(reading, run->op));
}

static void nest_runs(struct reading *reading)
{
    struct run *runs = reading->runs.at;
    int_array open = {0};
    for (int i = 0; i < reading->runs.count; i++)
        runs[i].node = i;
    qsort(runs, (size_t)reading->runs.count, sizeof *runs, compare_runs);
    for (int i = 0; i < reading->runs.count; i++) {
        struct run *run = &runs[i];
        while (open.count && runs[open.at[open.count - 1]].time.end <= run->time.start)
            open.count--;
        run->parent = -1;
        run->root = i;
        for (int level = open.count - 1; level >= 0 && run->parent < 0; level--) {
            struct run *outer = &runs[open.at[level]];
            if (outer->thread != run->thread || outer->time.end <= run->time.start)
                continue;
            run->parent = open.at[level];
            run->root = outer->root;
            outer->host_ns = MAX(outer->host_ns - run->host_ns, 0);
            if (equal(text_of(reading, outer->op), "If"))
                outer->branch += hash_mix((uint64_t)run->name, (uint64_t)run->op);
        }
        if (has_bodies(reading, run) && open.count < MAX_BLOCK_DEPTH)
            PUSH(&reading->scratch, open, i);
    }
}

/* A kernel is of the last run of its node to start before it. */
static void charge_kernels(struct reading *reading)
{
    int_array *runs_of = NEW(&reading->scratch, int_array, reading->texts.names.count + 1);
    for (int i = 0; i < reading->runs.count; i++)
        PUSH(&reading->scratch, runs_of[reading->runs.at[i].name], i);
    EACH (struct kernel, kernel, reading->kernels) {
        const int_array *own = &runs_of[kernel->owner];
        int low = 0;
        for (int high = own->count; high - low > 1;) {
            int middle = (low + high) / 2;
            *(reading->runs.at[own->at[middle]].time.start <= kernel->time.start ? &low : &high) = middle;
        }
        if (!own->count) {
            kernel->owner = 0;
            continue;
        }
        struct run *run = &reading->runs.at[own->at[low]];
        run->device_ns = MIN(run->device_ns + (kernel->time.end - kernel->time.start), INT64_C(1) << 61);
        run->on_gpu = true;
    }
}

/* From [{"float": [1, 3, 224, 224]}, ...]. */
static shape_array read_shapes(struct reading *reading, symbol text)
{
    shape_array shapes = {0};
    json_t *list = json_loads(text_of(reading, text), JSON_DECODE_INT_AS_REAL, NULL);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *sizes = json_object_iter_value(json_object_iter(json_array_get(list, i)));
        int rank = (int)MIN(json_array_size(sizes), MAX_RANK);
        int64_t *cells = NEW(reading->arena, int64_t, rank);
        for (int axis = 0; axis < rank; axis++) {
            double size = json_number_value(json_array_get(sizes, (size_t)axis));
            cells[axis] = (int64_t)MIN(MAX(size, 0), 0x1p62);
        }
        PUSH(reading->arena, shapes, (struct numbers){.count = rank, .cells = cells});
    }
    json_decref(list);
    return shapes;
}

/* The body that a run is in. The profile does not name an if's branches, so they are told apart by their nodes. */
static int body_of(struct reading *reading, struct symbols *bodies, const struct run *run)
{
    struct profile *profile = reading->profile;
    if (run->parent < 0)
        return 0;
    const struct run *outer = &reading->runs.at[run->parent];
    char key[48];
    snprintf(key, sizeof key, "%d %" PRIx64, outer->node, outer->branch);
    int body = intern(&reading->scratch, bodies, key);
    if (body == profile->bodies.count) {
        PUSH(reading->arena, profile->bodies, (struct timed_body){0});
        PUSH(reading->arena, profile->nodes.at[outer->node].bodies, body);
    }
    return body;
}

/* A node's times: one for each run of the outermost node that holds it, in which it ran. */
struct tally {
    sample_array ms;
    const struct run *first, *last;
    int count;
};

static void add_node_run(struct reading *reading, struct tally *tally, const struct run *run)
{
    struct timed_node *node = &reading->profile->nodes.at[run->node];
    if (!tally->first) {
        tally->first = run;
        node->op = run->op ? arena_strdup(reading->arena, text_of(reading, run->op)) : NULL;
        node->anonymous = run->anonymous;
        node->inputs = read_shapes(reading, run->inputs);
        node->outputs = read_shapes(reading, run->outputs);
        reading->profile->has_shapes |= node->outputs.count > 0;
    }
    node->varies |= run->outputs && tally->first->outputs && run->outputs != tally->first->outputs;
    if (!tally->last || tally->last->root != run->root)
        PUSH(&reading->scratch, tally->ms, 0);
    tally->ms.at[tally->ms.count - 1] +=
        (double)(run->on_gpu && reading->kernels.count ? run->device_ns : run->host_ns) / 1e6;
    tally->last = run;
    tally->count++;
}

/* A node that ran in only some runs, as in a branch, has its median time in that share of them. Returns how often
 * the graph ran. */
static int add_nodes(struct reading *reading)
{
    struct profile *profile = reading->profile;
    struct tally *tallies = NEW(&reading->scratch, struct tally, reading->runs.count);
    struct symbols bodies = {0};
    int most = 1;
    EACH (struct run, run, reading->runs) {
        run->node = profile_add(reading->arena, profile, body_of(reading, &bodies, run), text_of(reading, run->name));
        add_node_run(reading, &tallies[run->node], run);
    }
    for (int i = 0; i < profile->nodes.count; i++) {
        struct tally *tally = &tallies[i];
        int graph_runs = tallies[reading->runs.at[tally->first->root].node].count;
        profile->nodes.at[i].ms = median(tally->ms.at, tally->ms.count) * ((double)tally->ms.count / graph_runs);
        profile->nodes.at[i].runs = tally->first->parent < 0 ? 0 : (double)tally->count / graph_runs;
        most = MAX(most, graph_runs);
    }
    return most;
}

/* Kernels of no node, such as the copies of inputs. Those before the first node are the session's start. */
static void add_stray_kernels(struct reading *reading, int graph_runs)
{
    struct profile *profile = reading->profile;
    EACH (const struct kernel, kernel, reading->kernels) {
        if (kernel->owner || kernel->time.start < reading->runs.at[0].time.start)
            continue;
        int node = profile_add(reading->arena, profile, 0, text_of(reading, kernel->name));
        profile->nodes.at[node].ms += (double)(kernel->time.end - kernel->time.start) / 1e6 / graph_runs;
    }
}

static void read_all(void *context)
{
    struct reading *reading = context;
    struct profile *profile = reading->profile;
    read_events(reading->fault, profile->path, reading->bytes, (struct event_reader){take_event, NULL, reading});
    reading->from_pytorch |= !reading->runs.count && reading->kernels.count;
    if (reading->from_pytorch)
        return;
    if (!reading->runs.count)
        fail(reading->fault, IN_FILE(profile->path),
             "this profile times no node; record one with ONNX Runtime's SessionOptions.enable_profiling or with "
             "torch.profiler, or give a CSV of names and times");
    nest_runs(reading);
    charge_kernels(reading);
    add_stray_kernels(reading, add_nodes(reading));
    bool on_gpu = false;
    EACH (const struct run, run, reading->runs)
        on_gpu |= run->on_gpu;
    if (on_gpu && !reading->kernels.count)
        PUSH(reading->arena, profile->warnings,
             "the profile is of a GPU but has no kernel events, so its times are only the launches; record it with an "
             "ONNX Runtime built with --enable_cuda_profiling or --enable_rocm_profiling");
}

bool read_runtime_profile(struct arena *arena, struct fault *fault, struct profile *profile, struct bytes bytes)
{
    struct reading reading = {arena, .fault = fault, .profile = profile, .bytes = bytes};
    bool done = attempt(fault, read_all, &reading);
    arena_free(&reading.scratch);
    if (!done)
        fail_again(fault);
    return !reading.from_pytorch;
}
