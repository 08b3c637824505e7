/* Kernels that belong to no call that can be costed. They are unknown nodes, so that all device time is shown. */
#include "trace/reader.h"

/* C++'s name for a kernel, less its result, its parameters and the namespaces that all of PyTorch's have. */
static const char *short_name(struct arena *arena, const char *name)
{
    static const char *const noise[] = {
        "void ", "(anonymous namespace)::", "at::native::", "at::cuda::detail::", "c10::", "std::"};
    struct text text = {.arena = arena};
    for (int depth = 0; *name;) {
        size_t i = 0;
        while (i < LENGTH(noise) && !after_prefix(name, noise[i]))
            i++;
        if (i < LENGTH(noise)) {
            name += strlen(noise[i]);
            continue;
        }
        if (*name == '(' && !depth && text.count && name[-1] != ' ')
            break;
        depth += (*name == '<') - (*name == '>' && depth);
        text_add_span(&text, name++, 1);
    }
    return text.count ? path_part(arena, text.at, (size_t)text.count) : "kernel";
}

static const char *cause_of(const struct trace_reader *reader, const struct device_work *kernel, int call,
                            enum lack lack)
{
    static const char *const lacks[LACK_COUNT] = {
        [LACKS_SHAPES] = "whose shapes the trace does not record",
        [LACKS_VALUES] = "whose strides, axes and other numbers the trace does not record",
        [LACKS_LIST] = "whose list of tensors is too long for the profiler to record",
        [LACKS_RULE] = "which graphcost cannot cost from what a trace records",
    };
    if (call >= 0)
        return arena_printf(reader->arena, "by %s, %s", frame_name(reader, call), lacks[lack]);
    return kernel->replayed ? "by the replay of a CUDA or HIP graph, which hides its calls" : "by no call in the trace";
}

static void add_unknown_node(struct trace_reader *reader, const char *stem, const char *was, enum phase phase)
{
    struct loader *loader = reader->loader;
    const char *name = next_name(reader, stem);
    struct node node = {graph_intern(loader->graph, name), .op = op_find(loader->ops, "unknown"),
                        .place = loader->graph->top.place, .phase = (uint8_t)phase};
    add_text_attr(loader->graph, &node, "was", was);
    add_op_node(loader, &loader->graph->top, node);
    PUSH(reader->arena, reader->strays,
         (struct stray){loader->graph->top.nodes.count - 1, .timed = take_name(reader, stem, name)});
}

void add_stray(struct trace_reader *reader, int index, int call, enum lack lack)
{
    const struct device_work *kernel = &reader->trace->kernels.at[index];
    struct arena *scratch = reader->loader->scratch;
    struct frame_place place = kernel->frame < 0 ? (struct frame_place){.block = ""} : reader->places[kernel->frame];
    if (reader->counted[index])
        return;
    const char *key =
        arena_printf(scratch, "%d %d %d %d %s", kernel->name, call < 0 ? 0 : reader->trace->frames.at[call].name,
                     kernel->replayed, place.phase, place.block);
    symbol id = intern(reader->arena, &reader->stray_keys, key);
    if (id > reader->strays.count) {
        const char *name = short_name(scratch, trace_text(reader->trace, kernel->name));
        add_unknown_node(reader, arena_printf(scratch, "%s%s", place.block, name),
                         call < 0 ? name : frame_name(reader, call), place.phase);
        reader->strays.at[id - 1].cause = cause_of(reader, kernel, call, lack);
    }
    struct stray *stray = &reader->strays.at[id - 1];
    stray->launches++;
    reader->profile->nodes.at[stray->timed].ms += kernel_ms(kernel);
    reader->lacking_ms[call < 0 ? LACKS_NOTHING : lack] += kernel_ms(kernel);
    reader->counted[index] = true;
    arena_free(scratch);
}

void explain_strays(struct trace_reader *reader)
{
    struct graph *graph = reader->loader->graph;
    EACH (const struct stray, stray, reader->strays) {
        const char *times = stray->launches == 1 ? "" : arena_printf(reader->arena, "%d times ", stray->launches);
        add_text_attr(graph, &graph->top.nodes.at[stray->node], "why",
                      arena_printf(reader->arena, "this kernel was launched %s%s", times, stray->cause));
    }
}
