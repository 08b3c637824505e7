#include "project/history.h"

/* What views cost in the background does not pass through here, so it prints nothing. */
static struct costing *try_with_log(struct history *history, struct project *project, const setting_array *settings,
                                    struct fault *fault)
{
    record_costing(&history->record);
    struct costing *costing = costing_try(fault, project, settings);
    record_pause(&history->record);
    if (costing)
        costing->printed = record_take_costing(&history->record);
    return costing;
}

static struct costing *cost_or_invalid(struct history *history, struct project *project, const setting_array *settings,
                                       struct fault *fault)
{
    struct costing *costing = try_with_log(history, project, settings, fault);
    return costing ? costing : costing_invalid(project, settings, fault->message);
}

static void set_baseline(struct history *history, struct baseline *baseline, struct costing *costing)
{
    struct costing *old = baseline->costing;
    *baseline = (struct baseline){costing_hold(costing), costing->result->summary,
                                  settings_copy(&history->arena, &costing->result->config.settings),
                                  costing->result->config.device.generic, false};
    costing_release(old);
}

bool history_compares(const struct history *history, const struct result *result)
{
    const struct baseline *baseline = &history->baselines[result->config.mode];
    return baseline->costing && (baseline->is_pinned || baseline->is_generic == result->config.device.generic);
}

static void make_current(struct history *history, struct costing *costing)
{
    costing_release(history->current);
    history->current = costing;
    history->retries = history->reload_failed;
    if (costing->result && !history_compares(history, costing->result))
        set_baseline(history, &history->baselines[costing->result->config.mode], costing);
}

/* Makes one step to undo, and takes the reference. */
static void commit(struct history *history, struct costing *costing)
{
    if (history->position < 0 || !settings_equal(&costing->settings, &history->current->settings)) {
        history->states.count = ++history->position;
        PUSH(&history->arena, history->states, settings_copy(&history->arena, &costing->settings));
    }
    make_current(history, costing);
}

bool history_is_lean(const struct history *history)
{
    enum { LEAN_FROM_NODES = 250000 };
    return history->current->result && history->current->result->plan->nodes.count >= LEAN_FROM_NODES;
}

/* Returns whether it did. */
static bool free_results_if_lean(struct history *history)
{
    if (!history_is_lean(history))
        return false;
    for (size_t i = 0; i < LENGTH(history->baselines); i++)
        if (history->baselines[i].costing)
            costing_drop_result(history->baselines[i].costing);
    costing_drop_result(history->current);
    return true;
}

static void cost_again(struct history *history, struct costing **costing)
{
    struct fault fault = {0};
    struct costing *old = *costing;
    *costing = cost_or_invalid(history, old->project, &old->settings, &fault);
    costing_release(old);
}

const struct result *history_baseline(struct history *history, enum mode mode)
{
    struct costing **costing = &history->baselines[mode].costing;
    if (*costing && !(*costing)->result && !(*costing)->error)
        cost_again(history, costing);
    return *costing ? (*costing)->result : NULL;
}

struct loading {
    struct history *history;
    struct fault *fault;
    struct project *project;
    struct costing *costing;
};

static void open_first(void *context)
{
    struct loading *loading = context;
    struct history *history = loading->history;
    struct fault *fault = loading->fault;
    record_loading(&history->record);
    struct project *project = history->project = project_open(fault, &history->request);
    struct costing *first = cost_or_invalid(history, project, &project->settings, fault);
    bool mendable =
        fault->kind == FAULT_NO_SHAPE || (fault->kind == FAULT_SIZES && project->graph->top.dims.list.count);
    if (!first->result && (!mendable || project->profile)) {
        costing_release(first);
        fail_again(fault);
    }
    project->tolerates_profile = true;
    history->saved = settings_copy(&history->arena, &project->settings);
    history->saved_path = project->scenario ? arena_strdup(&history->arena, project->scenario) : NULL;
    history->stamp = project_stamp(project, true);
    history->position = -1;
    commit(history, first);
}

struct history *history_open(struct fault *fault, const struct request *request)
{
    struct history *history = arena_owner_new(sizeof *history);
    history->request = *request;
    history->request.record = &history->record;
    if (attempt(fault, open_first, &(struct loading){history, .fault = fault}))
        return history;
    history_close(history);
    fail_again(fault);
}

void history_close(struct history *history)
{
    if (!history)
        return;
    costing_release(history->current);
    for (size_t i = 0; i < LENGTH(history->baselines); i++)
        costing_release(history->baselines[i].costing);
    project_release(history->project);
    record_free(&history->record);
    arena_owner_free(history);
}

static setting_array edited(struct arena *arena, const setting_array *settings, const setting_array *edits)
{
    setting_array copy = settings_copy(arena, settings);
    EACH (const struct setting, edit, *edits) {
        if (edit->value)
            settings_put(arena, &copy, *edit);
        else
            settings_remove(&copy, edit->key);
    }
    return copy;
}

/* Removes the earlier options of a preset, a heuristic or a stack that the edits replace. False if there were none. */
static bool drop_options(setting_array *settings, const setting_array *edits)
{
    int count = settings->count;
    for (int i = count - 1; i >= 0; i--) {
        const char *key = settings->at[i].key, *owner = setting_owner(key);
        if (owner && settings_find(edits, owner) && !settings_find(edits, key))
            settings_remove(settings, key);
    }
    return settings->count < count;
}

struct costing *history_preview(struct history *history, struct fault *fault, const setting_array *edits)
{
    struct arena scratch = {0};
    setting_array settings = edited(&scratch, &history->current->settings, edits);
    bool watched_all = !history_stale(history);
    struct costing *costing = try_with_log(history, history->project, &settings, fault);
    if (!costing && drop_options(&settings, edits))
        costing = try_with_log(history, history->project, &settings, fault);
    /* The setting may have named a script, which is watched from now on. */
    if (watched_all)
        history->stamp = project_stamp(history->project, false);
    arena_free(&scratch);
    return costing;
}

bool history_edit(struct history *history, struct fault *fault, const setting_array *edits)
{
    bool freed = free_results_if_lean(history);
    struct costing *costing = history_preview(history, fault, edits);
    if (!costing && freed)
        cost_again(history, &history->current);
    if (!costing && !history->current->result && fault_is_of_sizes(fault)) {
        setting_array settings = edited(&history->arena, &history->current->settings, edits);
        costing = costing_invalid(history->project, &settings, fault->message);
    }
    if (costing)
        commit(history, costing);
    return costing;
}

bool history_step(struct history *history, int step)
{
    struct fault fault = {0};
    int position = history->position + step;
    if (position < 0 || position >= history->states.count)
        return false;
    history->position = position;
    free_results_if_lean(history);
    make_current(history, cost_or_invalid(history, history->project, &history->states.at[position], &fault));
    return true;
}

void history_pin(struct history *history)
{
    for (size_t i = 0; history->current->result && i < LENGTH(history->baselines); i++) {
        set_baseline(history, &history->baselines[i], history->current);
        history->baselines[i].is_pinned = true;
    }
}

bool history_unsaved(const struct history *history)
{
    return !settings_equal(&history->current->settings, &history->saved);
}

void history_save(struct history *history, struct fault *fault, const char *path)
{
    struct arena *arena = &history->arena;
    const char *graph = history->project->graph->path;
    path = path ? path : history->saved_path;
    for (int i = 1; !path || (!history->saved_path && i > 1 && file_stamp(path)); i++)
        path = path_beside(
            arena, graph,
            arena_printf(arena, i == 1 ? "%s.scenario.yaml" : "%s.scenario%d.yaml", path_stem(arena, graph), i));
    bool watched_all = !history_stale(history);
    scenario_write(history->project, fault, &history->current->settings, path);
    history->saved = settings_copy(arena, &history->current->settings);
    history->saved_path = arena_strdup(arena, path);
    if (history->project->scenario && same_file(path, history->project->scenario))
        history->project->settings = settings_copy(&history->project->arena, &history->saved);
    if (watched_all)
        history->stamp = project_stamp(history->project, false);
}

bool history_stale(const struct history *history)
{
    return history->retries || record_is_stale(&history->record) ||
           project_stamp(history->project, false) != history->stamp;
}

/* The user's edits are the differences from the settings that the files gave before. */
static void reopen(void *context)
{
    struct loading *reloading = context;
    struct history *history = reloading->history;
    const setting_array *before = &history->project->settings, *now = &history->current->settings;
    record_loading(&history->record);
    struct project *project = reloading->project = project_open(reloading->fault, &history->request);
    setting_array settings = settings_copy(&project->arena, &project->settings);
    for (int i = 0; i < before->count; i++)
        if (!settings_find(now, before->at[i].key))
            settings_remove(&settings, before->at[i].key);
    for (int i = 0; i < now->count; i++) {
        const struct setting *old = settings_find(before, now->at[i].key);
        if (!old || !equal(old->value, now->at[i].value))
            settings_put(&project->arena, &settings, now->at[i]);
    }
    project->tolerates_profile = true;
    reloading->costing = history->current->error ? cost_or_invalid(history, project, &settings, reloading->fault)
                                                 : try_with_log(history, project, &settings, reloading->fault);
    if (!reloading->costing)
        fail_again(reloading->fault);
}

bool history_reload(struct history *history, struct fault *fault)
{
    struct loading reloading = {.history = history, .fault = fault};
    history->stamp = project_stamp(history->project, false);
    history->retries = false;
    if (equal(history->request.path, "-")) {
        snprintf(fault->message, sizeof fault->message,
                 "the graph came from standard input, so it cannot be read again");
        return false;
    }
    bool freed = free_results_if_lean(history);
    history->reload_failed = !attempt(fault, reopen, &reloading);
    record_pause(&history->record);
    if (history->reload_failed) {
        project_release(reloading.project);
        if (freed)
            cost_again(history, &history->current);
        return false;
    }
    if (!history_unsaved(history))
        history->saved = settings_copy(&history->arena, &reloading.costing->settings);
    project_release(history->project);
    history->project = reloading.project;
    history->stamp = project_stamp(history->project, true);
    history->states.at[history->position] = settings_copy(&history->arena, &reloading.costing->settings);
    make_current(history, reloading.costing);
    return true;
}
