#include "project/project.h"

#include "base/stop.h"

#include <stdlib.h>

struct opening {
    struct fault *fault;
    const struct request *request;
    struct project *project;
    struct arena scratch;
};

void project_watch(struct project *project, const char *path)
{
    for (int i = 0; i < project->watched.count; i++)
        if (equal(project->watched.at[i].path, path))
            return;
    if (!equal(path, "-"))
        PUSH(&project->arena, project->watched,
             (struct watched){arena_strdup(&project->arena, path), file_stamp(path)});
}

static void load_script(struct project *project, struct fault *fault, const char *path)
{
    if (file_stamp(path))
        project_watch(project, path);
    script_load(project->script, fault, path);
}

static void load_named_scripts(struct project *project, struct fault *fault, const setting_array *settings)
{
    for (int i = 0; i < settings->count; i++)
        if (setting_names_script(&settings->at[i]))
            load_script(project, fault, settings->at[i].value);
}

void project_add_script(struct project *project, struct fault *fault, const char *path)
{
    load_script(project, fault, path);
    PUSH(&project->arena, project->scripts, arena_strdup(&project->arena, path));
}

static void load_config_folder(struct opening *opening)
{
    const char *folder = xdg_folder(&opening->scratch, "XDG_CONFIG_HOME", ".config");
    string_array paths = folder ? files_in(&opening->scratch, folder, "*.lua") : (string_array){0};
    for (int i = 0; i < paths.count; i++)
        load_script(opening->project, opening->fault, paths.at[i]);
}

static void build_model(struct opening *opening, struct loader *loader)
{
    struct graph *graph = loader->graph;
    const struct datum *config = loader->document, *origin = datum_get(config, "_name_or_path");
    char *folder = realpath(path_beside(&opening->scratch, graph->path, "."), NULL);
    if (origin && origin->text && *path_base(origin->text))
        graph->name = arena_strdup(&graph->arena, path_base(origin->text));
    else if (equal(graph->name, "config") && folder)
        graph->name = arena_strdup(&graph->arena, path_base(folder));
    free(folder);
    read_graph(loader, script_build_model(opening->project->script, opening->fault, &opening->scratch, config));
    graph_resolve(graph, opening->fault);
}

/* Follows scenarios to the graph. Nearer settings win, so each scenario's go in front of those so far. */
static void load_graph(struct opening *opening, const char *path)
{
    struct project *project = opening->project;
    struct chain chain = {&project->arena, &project->settings, .scripts = &project->scripts};
    for (;;) {
        path = model_file(&opening->scratch, path);
        for (int i = 0; i < project->scripts.count; i++)
            load_script(project, opening->fault, project->scripts.at[i]);
        load_named_scripts(project, opening->fault, &project->settings);
        project_watch(project, path);
        graph_free(project->graph);
        project->graph = graph_new(path);
        struct loader loader = {opening->fault, &script_catalog(project->script)->ops, project->graph,
                                .scratch = &opening->scratch};
        load_file(&loader);
        project->profile = loader.profile;
        if (loader.kind == LOADED_CONFIG)
            build_model(opening, &loader);
        if (loader.kind != LOADED_SCENARIO)
            break;
        if (!chain.passed.count && !equal(path, "-"))
            project->scenario = arena_strdup(&project->arena, path);
        path = scenario_read(&chain, opening->fault, loader.document);
    }
}

static void take_graph(struct opening *opening)
{
    struct project *project = opening->project;
    project->graph = graph_new(opening->request->path);
    load_table(&(struct loader){opening->fault, &script_catalog(project->script)->ops, project->graph,
                                &opening->scratch, .document = opening->request->document});
}

static void load_scripts_of_graph(struct project *project, struct fault *fault)
{
    struct graph *graph = project->graph;
    EACH (struct setting, setting, graph->settings)
        if (setting_names_file(setting))
            setting->value = path_named_in(&graph->arena, graph->path, setting->value);
    load_named_scripts(project, fault, &graph->settings);
}

setting_array settings_in_full(struct arena *arena, const struct graph *graph, const setting_array *settings)
{
    setting_array full = {0};
    for (int i = 0; i < settings->count; i++) {
        struct setting setting = settings->at[i];
        setting.key = setting_key(arena, graph, setting.key);
        settings_put(arena, &full, setting);
    }
    return full;
}

static void open_project(void *context)
{
    struct opening *opening = context;
    const struct request *request = opening->request;
    struct project *project = opening->project;
    project->script = request->shared ? request->shared : script_new(opening->fault);
    project->owns_script = !request->shared;
    if (request->record)
        script_record_to(project->script, request->record);
    if (!request->no_config && !request->shared)
        load_config_folder(opening);
    project->settings = settings_copy(&project->arena, &request->settings);
    for (int i = 0; i < request->scripts.count; i++)
        project_add_script(project, opening->fault, request->scripts.at[i]);
    load_named_scripts(project, opening->fault, &project->settings);
    if (!request->path)
        return;
    if (request->document)
        take_graph(opening);
    else
        load_graph(opening, request->path);
    load_scripts_of_graph(project, opening->fault);
    project->settings = settings_in_full(&project->arena, project->graph, &project->settings);
    if (request->profile)
        project_watch(project, request->profile);
    open_measurements(project, opening->fault, request->profile);
    assume_dims(project);
}

struct project *project_open(struct fault *fault, const struct request *request)
{
    struct opening opening = {fault, request, .project = arena_owner_new(sizeof(struct project))};
    opening.project->references = 1;
    bool done = attempt(fault, open_project, &opening);
    arena_free(&opening.scratch);
    if (!done) {
        project_release(opening.project);
        fail_again(fault);
    }
    return opening.project;
}

void project_release(struct project *project)
{
    if (!project || --project->references)
        return;
    EACH (const struct companion, companion, project->companions)
        project_release(companion->draft);
    memo_clear(&project->editions);
    memo_clear(&project->memo);
    graph_free(project->graph);
    if (project->owns_script)
        script_free(project->script);
    arena_owner_free(project);
}

uint64_t project_stamp(const struct project *project, bool as_opened)
{
    uint64_t stamp = 0;
    for (int i = 0; i < project->watched.count; i++)
        stamp = hash_mix(stamp, as_opened ? project->watched.at[i].stamp : file_stamp(project->watched.at[i].path));
    return stamp;
}

int project_dim(const struct project *project, const char *key)
{
    const char *name = after_prefix(key, "dim.");
    return graph_find_dim(project->graph, name ? name : key);
}

static struct costing *costing_of(struct project *project, const setting_array *settings)
{
    struct costing *costing = arena_owner_new(sizeof *costing);
    costing->references = 1;
    costing->project = project;
    costing->settings = settings_in_full(&costing->arena, project->graph, settings);
    project->references++;
    return costing;
}

struct evaluating {
    struct fault *fault;
    struct costing *costing;
    enum detail detail;
};

static void evaluate_costing(void *context)
{
    struct evaluating *evaluating = context;
    struct costing *costing = evaluating->costing;
    struct project *project = costing->project;
    stop_point(evaluating->fault);
    load_named_scripts(project, evaluating->fault, &costing->settings);
    script_begin(project->script);
    setting_array settings = with_assumed_dims(project, evaluating->fault, &costing->arena, &costing->settings);
    struct companions companions = companions_of(project);
    struct evaluator evaluator = {script_catalog(project->script), project->graph, &project->memo,
                                  project->profile ? &(struct measurer){join_profile, project} : NULL, &companions};
    if ((costing->edition = edition_for(project, evaluating->fault, &costing->arena, &settings))) {
        evaluator.graph = costing->edition->graph;
        evaluator.memo = &costing->edition->memo;
    }
    costing->result = evaluate(evaluating->fault, evaluator, &settings, evaluating->detail);
}

static struct costing *try_in_detail(struct fault *fault, struct project *project, const setting_array *settings,
                                     enum detail detail)
{
    struct costing *costing = costing_of(project, settings);
    if (attempt(fault, evaluate_costing, &(struct evaluating){fault, costing, detail}))
        return costing;
    if (costing->edition && detail == DETAIL_NODES && fault->kind == FAULT_SIZES)
        blame_node_edits(project, fault, &costing->settings);
    costing_release(costing);
    return NULL;
}

struct costing *costing_try(struct fault *fault, struct project *project, const setting_array *settings)
{
    return try_in_detail(fault, project, settings, DETAIL_NODES);
}

struct costing *costing_try_totals(struct fault *fault, struct project *project, const setting_array *settings)
{
    return try_in_detail(fault, project, settings, DETAIL_TOTALS);
}

struct costing *costing_try_without_range(struct fault *fault, struct project *project, const setting_array *settings)
{
    return try_in_detail(fault, project, settings, DETAIL_NO_RANGE);
}

struct costing *costing_new(struct fault *fault, struct project *project, const setting_array *settings)
{
    struct costing *costing = costing_try(fault, project, settings);
    if (!costing)
        fail_again(fault);
    return costing;
}

struct costing *costing_invalid(struct project *project, const setting_array *settings, const char *error)
{
    struct costing *costing = costing_of(project, settings);
    costing->error = arena_strdup(&costing->arena, error);
    return costing;
}

struct costing *costing_hold(struct costing *costing)
{
    costing->references++;
    return costing;
}

void costing_drop_result(struct costing *costing)
{
    result_free(costing->result);
    costing->result = NULL;
}

void costing_release(struct costing *costing)
{
    if (!costing || --costing->references)
        return;
    result_free(costing->result);
    edition_release(costing->edition);
    arena_free(&costing->printed.arena);
    project_release(costing->project);
    arena_owner_free(costing);
}
