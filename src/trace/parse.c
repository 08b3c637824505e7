/* From a trace's events to its frames and kernels. Most of a large trace is Python's frames, which are passed over. */
#include "trace/trace.h"

#include <jansson.h>
#include <stdlib.h>

enum { MOST_DEVICES = 64 };

struct parser {
    struct arena *arena;
    struct trace *trace;
    launch_array launches;
    struct trace_device devices[MOST_DEVICES];
    double device_ns[MOST_DEVICES];
    bool has_events, from_onnx_runtime;
};

static int64_t integer_or(struct span span, int64_t otherwise)
{
    int64_t value;
    return span_integer(span, 1, &value) ? value : otherwise;
}

static symbol name_of(struct parser *parser, const struct event *event)
{
    struct span name = event->name;
    if (name.size < 2 || *name.at != '"')
        event_fail(event, "has no \"name\"");
    if (memchr(name.at, '\\', name.size))
        return intern(parser->arena, &parser->trace->texts, span_text(parser->arena, name));
    return intern_span(parser->arena, &parser->trace->texts, name.at + 1, strnlen(name.at + 1, name.size - 2));
}

static void take_frame(struct parser *parser, const struct event *event, enum frame_kind kind)
{
    enum { ID = RECORDED_COUNT, SEQUENCE };
    static const char *const keys[] = {
        "Input Dims", "Input type",    "Input Strides", "Concrete Inputs", "Collective name",
        "Group size", "In msg nelems", "dtype",         "External id",     "Sequence number",
        NULL};
    struct span args[LENGTH(keys)];
    event_args(event, keys, args);
    struct host_frame frame = {event_interval(event),          event_thread(event),    integer_or(args[ID], 0),
                               integer_or(args[SEQUENCE], -1), name_of(parser, event), .kind = kind};
    for (int i = 0; i < RECORDED_COUNT; i++)
        if (args[i].size && !memchr(args[i].at, 0, args[i].size))
            frame.recorded[i] = intern_span(parser->arena, &parser->trace->texts, args[i].at, args[i].size);
    PUSH(parser->arena, parser->trace->frames, frame);
}

static void take_call(struct parser *parser, const struct event *event)
{
    take_frame(parser, event, FRAME_CALL);
}

static void take_label(struct parser *parser, const struct event *event)
{
    take_frame(parser, event, FRAME_LABEL);
}

static void take_python(struct parser *parser, const struct event *event)
{
    if (span_starts(event->name, "nn.Module: "))
        take_frame(parser, event, FRAME_MODULE);
}

static void take_launch(struct parser *parser, const struct event *event)
{
    static const char *const keys[] = {"correlation", NULL};
    struct span args[LENGTH(keys)];
    event_args(event, keys, args);
    PUSH(parser->arena, parser->launches,
         (struct host_launch){integer_or(args[0], 0), event_interval(event).start, event_thread(event),
                              event->name.size && memmem(event->name.at, event->name.size, "GraphLaunch", 11)});
}

static void take_kernel(struct parser *parser, const struct event *event)
{
    static const char *const keys[] = {"External id", "correlation", "device", NULL};
    struct span args[LENGTH(keys)];
    event_args(event, keys, args);
    struct device_work kernel = {event_interval(event), integer_or(args[0], 0), integer_or(args[1], 0),
                                 name_of(parser, event), .frame = -1};
    PUSH(parser->arena, parser->trace->kernels, kernel);
    parser->device_ns[(uint64_t)integer_or(args[2], 0) % MOST_DEVICES] +=
        (double)(kernel.time.end - kernel.time.start) + 1;
}

static void take_node(struct parser *parser, const struct event *event)
{
    (void)event;
    parser->from_onnx_runtime = true;
}

/* The names with capitals are those of PyTorch 1. */
static const struct {
    const char *name;
    void (*take)(struct parser *, const struct event *);
} categories[] = {
    {"python_function", take_python},
    {"cpu_op", take_call},
    {"cuda_runtime", take_launch},
    {"cuda_driver", take_launch},
    {"kernel", take_kernel},
    {"gpu_memcpy", take_kernel},
    {"gpu_memset", take_kernel},
    {"user_annotation", take_label},
    {"Operator", take_call},
    {"Runtime", take_launch},
    {"Memcpy", take_kernel},
    {"Memset", take_kernel},
    {"Node", take_node},
};

static void take_event(void *context, const struct event *event)
{
    struct parser *parser = context;
    parser->has_events = true;
    for (size_t i = 0; i < LENGTH(categories) && span_is(event->phase, "X"); i++) {
        if (span_is(event->category, categories[i].name)) {
            categories[i].take(parser, event);
            return;
        }
    }
}

static void take_member(void *context, struct span key, struct span value)
{
    struct parser *parser = context;
    if (!span_is(key, "deviceProperties"))
        return;
    json_t *list = json_loadb(value.at, value.size, JSON_DECODE_INT_AS_REAL, NULL);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *device = json_array_get(list, i), *id = json_object_get(device, "id");
        const char *name = json_string_value(json_object_get(device, "name"));
        double index = id ? json_number_value(id) : (double)i;
        if (name && index >= 0 && index < MOST_DEVICES)
            parser->devices[(int)index] = (struct trace_device){
                arena_strdup(parser->arena, name), json_number_value(json_object_get(device, "totalGlobalMem"))};
    }
    json_decref(list);
}

/* ROCm numbers devices in one way in its list and in another on kernels; a host's GPUs are then taken to be alike. */
static void choose_device(const struct parser *parser)
{
    struct trace *trace = parser->trace;
    int busiest = 0;
    for (int i = 0; i < MOST_DEVICES; i++) {
        trace->device_count += parser->device_ns[i] > 0;
        busiest = parser->device_ns[i] > parser->device_ns[busiest] ? i : busiest;
    }
    trace->device = parser->devices[busiest];
    for (int i = 0; i < MOST_DEVICES && !trace->device.name; i++)
        trace->device = parser->devices[i];
}

static int compare_starts(const void *left, const void *right)
{
    const struct device_work *a = left, *b = right;
    return (a->time.start > b->time.start) - (a->time.start < b->time.start);
}

static void find_idle_times(struct trace *trace)
{
    struct device_work *kernels = trace->kernels.at;
    qsort(kernels, (size_t)trace->kernels.count, sizeof *kernels, compare_starts);
    int64_t idle = 0, end = kernels->time.end;
    for (int i = 1; i < trace->kernels.count; i++) {
        idle += kernels[i].idle = MAX(kernels[i].time.start - end, 0);
        end = MAX(end, kernels[i].time.end);
    }
    trace->idle_share = idle ? (double)idle / (double)(end - kernels->time.start) : 0;
}

struct trace *trace_parse(struct arena *arena, struct fault *fault, const char *path, struct bytes bytes)
{
    struct parser parser = {arena, .trace = NEW(arena, struct trace, 1)};
    read_events(fault, path, bytes, (struct event_reader){take_event, take_member, &parser});
    if (parser.from_onnx_runtime)
        fail(fault, IN_FILE(path),
             "this is an ONNX Runtime profile, which holds no graph; open the model, with --measured %s", path);
    if (!parser.has_events)
        fail(fault, IN_FILE(path),
             "this has no list `traceEvents`, so it is no trace; unpack any other file with gunzip");
    if (!parser.trace->kernels.count)
        fail(fault, IN_FILE(path),
             "this trace records no work on a GPU; record it with "
             "torch.profiler.profile(activities=[ProfilerActivity.CPU, "
             "ProfilerActivity.CUDA], record_shapes=True)");
    choose_device(&parser);
    if (parser.trace->device_count <= 1)
        find_idle_times(parser.trace);
    trace_link(arena, parser.trace, &parser.launches);
    return parser.trace;
}
