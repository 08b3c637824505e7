/* The graph under a set of node edits. The last few are kept, each with its own plans and shapes, so that an edit of
 * anything else costs what it does without them. */
#include "project/project.h"

#include "edit/edit.h"

enum { MOST_EDITIONS = 4 };

void edition_release(void *edition)
{
    struct edition *released = edition;
    if (!released || --released->references)
        return;
    memo_clear(&released->memo);
    graph_free(released->graph);
    arena_owner_free(released);
}

setting_array node_edits(struct arena *arena, const struct graph *graph, const setting_array *settings)
{
    const setting_array *layers[] = {&graph->settings, settings};
    setting_array edits = {0};
    for (size_t i = 0; i < LENGTH(layers); i++)
        EACH (const struct setting, setting, *layers[i])
            if (after_prefix(setting->key, NODE_PREFIX))
                settings_put(arena, &edits, *setting);
    return edits;
}

/* Dims matter only through how many uses a repeat has. */
static uint64_t edition_key(const struct graph *graph, const struct config *config, const setting_array *edits)
{
    uint64_t key = 1;
    EACH (const struct setting, edit, *edits)
        key = hash_setting(key, edit);
    for (int i = 0; graph->blocks.count && i < graph->top.dims.list.count; i++) {
        const char *size = dim_expr(&graph->top.dims.list.at[i], config->dims[i])->text;
        key = hash_mix(hash_text(key, size, strlen(size) + 1), (uint64_t)real_cell(config->dims[i].factor));
    }
    return key;
}

struct configuring {
    struct config config;
    struct arena *arena;
    struct fault *fault;
    const struct project *project;
    const setting_array *settings;
};

static void configure(void *context)
{
    struct configuring *it = context;
    config_build(&it->config, it->arena, it->fault, script_catalog(it->project->script), it->project->graph,
                 it->settings);
}

struct edition *edition_for(struct project *project, struct fault *fault, struct arena *arena,
                            const setting_array *settings)
{
    setting_array edits = node_edits(arena, project->graph, settings);
    struct configuring configuring = {.arena = arena, fault, project, settings};
    if (!edits.count)
        return NULL;
    if (!attempt(fault, configure, &configuring)) {
        fault->kind = fault->kind == FAULT_INPUT ? FAULT_SETTING : fault->kind;
        fail_again(fault);
    }
    uint64_t key = edition_key(project->graph, &configuring.config, &edits);
    const struct memo_entry *kept = memo_find(&project->editions, key);
    struct edition *edition = kept ? kept->value : NULL;
    if (!edition) {
        struct dim_context dims = {project->graph, fault, .edits = configuring.config.dims};
        struct graph *graph = graph_edited(&dims, &script_catalog(project->script)->ops, &edits);
        edition = arena_owner_new(sizeof *edition);
        edition->references = 1;
        edition->graph = graph;
        memo_keep(&project->editions, (struct memo_entry){key, edition, edition_release, 1}, MOST_EDITIONS);
    }
    edition->references++;
    return edition;
}

static bool is_valid(struct project *project, const setting_array *settings)
{
    struct fault fault = {0};
    struct costing *costing = costing_try_without_range(&fault, project, settings);
    costing_release(costing);
    return costing;
}

/* The newest edit without which the graph is valid, or else all of them. */
static const char *culprit_among(struct project *project, struct arena *arena, const setting_array *settings,
                                 const setting_array *edits)
{
    enum { MOST_TRIED = 4 };
    for (int i = edits->count - 1; i >= MAX(edits->count - MOST_TRIED, 0); i--) {
        setting_array others = settings_copy(arena, settings);
        settings_remove(&others, edits->at[i].key);
        if (edits->count == 1 || is_valid(project, &others))
            return arena_printf(arena, "%s=%s breaks", shortened(arena, edits->at[i].key, 60), edits->at[i].value);
    }
    return "the edits break";
}

void blame_node_edits(struct project *project, struct fault *fault, const setting_array *settings)
{
    struct arena arena = {0};
    setting_array edits = {0}, others = {0}, refitted = settings_copy(&arena, settings);
    EACH (const struct setting, setting, *settings) {
        setting_array *list = after_prefix(setting->key, NODE_PREFIX) ? &edits : &others;
        PUSH(&arena, *list, *setting);
    }
    settings_put(&arena, &refitted, (struct setting){.key = REFIT_ALL, .value = "true"});
    if (edits.count && !after_prefix(fault->message, NODE_PREFIX) && is_valid(project, &others)) {
        const char *culprit = culprit_among(project, &arena, settings, &edits);
        const char *remedy = is_valid(project, &refitted) ? "; with " REFIT_ALL "=true, later params follow" : "";
        const char *message = arena_printf(&arena, "%.*s%s the graph: %s%s", fault->reason, fault->message, culprit,
                                           fault->message + fault->reason, remedy);
        snprintf(fault->message, sizeof fault->message, "%s", message);
    }
    arena_free(&arena);
}
