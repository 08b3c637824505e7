#include "trace/places.h"

enum { LONGEST_PART = 200, LONGEST_BLOCK = 1000 };

struct placer {
    struct arena *arena;
    const struct trace *trace;
    struct frame_place *places;

    /* PyTorch numbers the modules of a class across the whole model. Numbered within their parents instead, repeated
     * layers look alike. */
    struct symbols instances, classes;
    int_array numbers, counts; /* by instance, and by class */
    struct module {
        symbol instance, class;
        int within; /* the nearest module around a frame, or the frame itself; -1 if there is none */
    } * modules;

    struct symbol_map forward_calls; /* by sequence number */
    bool numbers_only_recorded;      /* only the calls that autograd records have a sequence number */
};

const char *path_part(struct arena *arena, const char *text, size_t length)
{
    char *part = arena_string(arena, text, MIN(length, LONGEST_PART));
    for (char *slash = part; (slash = strchr(slash, '/'));)
        *slash = '.';
    return part;
}

const char *optimizer_of(const struct trace *trace, const struct host_frame *frame)
{
    return after_prefix(trace_text(trace, frame->name), "Optimizer.step#");
}

static const char *gradient_of(const struct trace *trace, const struct host_frame *frame)
{
    const char *name = trace_text(trace, frame->name), *mark = strstr(name, "Backward");
    const char *evaluated = after_prefix(name, "autograd::engine::evaluate_function: ");
    if (frame->kind != FRAME_CALL)
        return NULL;
    if (evaluated)
        return strrchr(evaluated, ':') ? strrchr(evaluated, ':') + 1 : evaluated;
    /* PyTorch 1 has the function alone. */
    return mark && !mark[8 + strspn(mark + 8, "0123456789")] ? name : NULL;
}

/* "Linear" of "nn.Module: Linear_12". */
static const char *module_class(const struct placer *placer, const struct host_frame *frame)
{
    const char *name = trace_text(placer->trace, frame->name) + strcspn(trace_text(placer->trace, frame->name), " ");
    name += *name == ' ';
    return path_part(placer->arena, name, strrchr(name, '_') ? (size_t)(strrchr(name, '_') - name) : strlen(name));
}

static void number_modules(struct placer *placer)
{
    const struct trace *trace = placer->trace;
    struct arena *arena = placer->arena;
    placer->modules = NEW(arena, struct module, trace->frames.count);
    for (int i = 0; i < trace->frames.count; i++) {
        const struct host_frame *frame = &trace->frames.at[i];
        struct module *module = &placer->modules[i];
        module->within = frame->parent < 0 ? -1 : placer->modules[frame->parent].within;
        if (frame->kind != FRAME_MODULE)
            continue;
        symbol owner = module->within < 0 ? 0 : trace->frames.at[module->within].name;
        module->within = i;
        module->instance = intern(arena, &placer->instances, arena_printf(arena, "%d %d", owner, frame->name));
        module->class =
            intern(arena, &placer->classes, arena_printf(arena, "%d %s", owner, module_class(placer, frame)));
        if (module->class > placer->counts.count)
            PUSH(arena, placer->counts, 0);
        if (module->instance > placer->numbers.count)
            PUSH(arena, placer->numbers, placer->counts.at[module->class - 1]++);
    }
}

/* The part that a frame adds to the path of its block, or NULL. PyTorch's own labels add none. */
static const char *block_part(const struct placer *placer, int index)
{
    static const char *const own_labels[] = {"ProfilerStep#", "Optimizer.", "nccl:", "gloo:", "## Call", "enumerate("};
    const struct host_frame *frame = &placer->trace->frames.at[index];
    const struct module *module = &placer->modules[index];
    const char *name = trace_text(placer->trace, frame->name);
    if (frame->kind == FRAME_MODULE && placer->counts.at[module->class - 1] == 1)
        return module_class(placer, frame);
    if (frame->kind == FRAME_MODULE)
        return arena_printf(placer->arena, "%s.%d", module_class(placer, frame),
                            placer->numbers.at[module->instance - 1]);
    if (frame->kind == FRAME_CALL || has_suffix(name, "Parallel.forward"))
        return NULL;
    for (size_t i = 0; i < LENGTH(own_labels); i++)
        if (after_prefix(name, own_labels[i]))
            return NULL;
    return path_part(placer->arena, name, strlen(name));
}

static symbol sequence_key(const struct host_frame *frame)
{
    return (symbol)(frame->sequence % INT32_MAX) + 1;
}

/* A call that autograd does not record leaves its number to the next, so the last with a number is the one. */
static void index_forward_calls(struct placer *placer)
{
    const struct trace *trace = placer->trace;
    for (int i = 0, backward_end = 0; i < trace->frames.count; i++) {
        const struct host_frame *frame = &trace->frames.at[i];
        if (gradient_of(trace, frame))
            backward_end = MAX(backward_end, frame->end);
        else if (i >= backward_end && frame->sequence >= 0)
            map_put(placer->arena, &placer->forward_calls, sequence_key(frame), i);
        else if (frame->sequence < 0 && frame->parent >= 0 && gradient_of(trace, &trace->frames.at[frame->parent]))
            placer->numbers_only_recorded |= frame_launches(trace, i);
    }
}

/* Checkpointing runs modules, and records calls, inside a backward function. */
static bool recomputes(const struct placer *placer, const struct host_frame *frame)
{
    bool is_operator = after_prefix(trace_text(placer->trace, frame->name), "aten::");
    return frame->kind == FRAME_MODULE || (is_operator && frame->sequence >= 0 && placer->numbers_only_recorded);
}

static void place_frame(struct placer *placer, int index)
{
    const struct host_frame *frame = &placer->trace->frames.at[index];
    struct frame_place *place = &placer->places[index];
    const char *gradient = gradient_of(placer->trace, frame), *part = block_part(placer, index);
    *place = frame->parent < 0 ? (struct frame_place){"", "", .forward = -1} : placer->places[frame->parent];
    if (gradient) {
        int forward = frame->sequence < 0 ? -1 : map_get(&placer->forward_calls, sequence_key(frame));
        if (forward >= 0 && placer->places[forward].block)
            *place = placer->places[forward];
        place->phase = PHASE_BACKWARD;
        place->gradient = gradient;
        place->forward = forward;
    } else if (place->phase == PHASE_BACKWARD && recomputes(placer, frame)) {
        *place = (struct frame_place){"", "", .phase = PHASE_RECOMPUTE, .forward = -1};
    } else if (optimizer_of(placer->trace, frame)) {
        place->phase = PHASE_UPDATE;
    }
    if (!part || !*part || strlen(place->block) > LONGEST_BLOCK)
        return;
    place->block = arena_printf(placer->arena, "%s%s%s", place->block, *place->block ? "/" : "", part);
    if (frame->kind != FRAME_MODULE)
        return;
    place->prefix = arena_printf(placer->arena, "%s%s/", place->repeated ? place->prefix : "", part);
    place->repeated |= placer->counts.at[placer->modules[index].class - 1] > 1;
}

const struct frame_place *place_frames(struct arena *arena, const struct trace *trace)
{
    struct placer placer = {arena, trace, .places = NEW(arena, struct frame_place, trace->frames.count)};
    number_modules(&placer);
    index_forward_calls(&placer);
    /* A backward thread may come before the forward one whose blocks it takes, so that is placed twice. */
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < trace->frames.count; i++)
            if (!round || gradient_of(trace, &trace->frames.at[i]) || placer.places[i].phase != PHASE_FORWARD)
                place_frame(&placer, i);
    return placer.places;
}
