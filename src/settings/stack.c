/* A stack's place among the settings: over the preset, and under the graph's and the user's. */
#include "settings/config.h"

#include "base/bounds.h"

const char *const job_kind_names[JOB_KIND_COUNT] = {"host",    "drafts",  "pools", "server",  "prompt", "batch",
                                                    "experts", "cluster", "train", "decoder", "infer"};

struct setting stack_choice(const setting_array *layers)
{
    struct setting usual = {.key = "stack", .value = "none"};
    bool serves = false, has_load = false;
    const struct setting *chosen = NULL;
    EACH (const struct setting, setting, *layers) {
        if (equal(setting->key, "stack"))
            chosen = setting;
        else if (equal(setting->key, "mode"))
            serves = loosely_equal(setting->value, "serve");
        else if (equal(setting->key, "concurrency") || equal(setting->key, "request_rate") ||
                 equal(setting->key, "requests"))
            has_load |= *setting->value && !equal(setting->value, "0");
    }
    if (serves && has_load)
        usual.value = "vllm";
    return chosen ? *chosen : usual;
}

setting_array stack_underlay(struct stack *stack, struct arena *arena, const struct graph *graph,
                             const setting_array *own, const setting_array *layers)
{
    setting_array all = {0};
    stack->settings = (setting_array){0};
    stack->options.at = COPY(arena, struct tunable, stack->options.at, stack->options.count);
    for (int i = 0; i < own->count; i++) {
        struct setting setting = own->at[i];
        setting.key = setting_key(arena, graph, setting.key);
        const char *dim = after_prefix(setting.key, "dim.");
        if ((dim && graph_find_dim(graph, dim) < 0) || setting_lapses(setting.key, own, layers))
            continue;
        PUSH(arena, all, setting);
        PUSH(arena, stack->settings, setting);
    }
    for (int i = 0; i < layers->count; i++)
        PUSH(arena, all, layers->at[i]);
    return all;
}

void stack_add_kernels(const struct stack *stack, struct arena *arena, struct fault *fault, struct device *device)
{
    EACH (const struct kernel, kernel, stack->kernels) {
        if (kernel->backend && kernel->backend != device->backend)
            continue;
        if (device->kernels.count == MAX_KERNELS)
            fail(fault, IN_FILE(stack->file), "the stack %s and the preset %s may have %d kernels at most between them",
                 stack->name, device->name, MAX_KERNELS);
        EACH (const struct kernel, other, device->kernels)
            if (equal(other->name, kernel->name))
                fail(fault, IN_FILE(stack->file), "the preset %s has a kernel '%s' too; give the stack's another name",
                     device->name, kernel->name);
        PUSH(arena, device->kernels, *kernel);
        device->kernels.at[device->kernels.count - 1].precedence += 2 * MOST_PRECEDENCE;
    }
}

struct binding_job {
    struct config *config;
    const struct frame *top;
};

static void bind_sizes(void *context)
{
    const struct binding_job *job = context;
    frame_bind(job->top);
    config_bind_counts(job->config, job->top);
}

bool stack_settings_for(struct config *config, struct arena *arena, struct fault *fault, const struct graph *graph,
                        setting_array *settings)
{
    if (!config->stack.settings_for)
        return false;
    struct dim_context dims = {graph, fault, .edits = config->dims};
    struct frame top = {&dims, .block = &graph->top,
                        .bindings = NEW(arena, struct binding, graph->top.dims.list.count)};
    if (!attempt(fault, bind_sizes, &(struct binding_job){config, &top}))
        return false;
    *settings = config->stack.settings_for(&(struct stack_job){config, .top = &top}, arena, fault);
    return true;
}

void stack_require_able(const struct stack_job *job, struct arena *arena, struct fault *fault)
{
    const struct stack *stack = &job->config->stack;
    const char *why = stack->refusal ? stack->refusal(job, arena, fault) : NULL;
    if (why)
        fail_as(fault, FAULT_SIZES, NOWHERE, "%s cannot run this: %s (stack=none costs it anyway)", stack->name, why);
}

const char *stack_command(const struct stack_job *job, struct arena *arena, struct fault *fault)
{
    const struct stack *stack = &job->config->stack;
    if (!stack_is_named(stack))
        fail(fault, NOWHERE, "a command line is some stack's; set stack=NAME, from `graphcost list stacks`");
    if (!stack->command)
        fail(fault, IN_FILE(stack->file), "the stack %s has no function `launch`, so it gives no command line",
             stack->name);
    return stack->command(job, arena, fault);
}
