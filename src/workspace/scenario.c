/* Scenarios: a graph's path with settings and scripts. */
#include "workspace/project.h"

#include "base/quote.h"

#include <sys/stat.h>

bool setting_names_script(const struct setting *setting)
{
    return (equal(setting->key, "preset") || equal(setting->key, "fusion")) && has_suffix(setting->value, ".lua");
}

const char *setting_value_for(struct arena *arena, const struct setting *setting, const char *path)
{
    return setting_names_script(setting) ? path_relative_to(arena, path, setting->value) : setting->value;
}

const char *scenario_read(struct project *project, struct fault *fault, const struct datum *root)
{
    struct arena *arena = &project->arena;
    const char *path = root->place.file;
    const struct datum *scripts = datum_get(root, "scripts");
    setting_array own = {0};
    require_version(fault, root);
    datum_check_keys(fault, root, "graphcost graph settings scripts name description", "a scenario");
    read_settings(arena, fault, datum_get(root, "settings"), &own);
    EACH (struct setting, setting, own)
        if (setting_names_script(setting))
            setting->value = path_beside(arena, path, setting->value);
    project->settings = settings_overlaid(arena, &own, &project->settings);
    for (int i = 0, count = datum_length(fault, scripts, "scripts"); i < count; i++)
        PUSH(arena, project->scripts,
             path_beside(arena, path, datum_text(fault, datum_item(scripts, i), "a script's path")));
    const struct datum *graph = datum_get(root, "graph");
    const char *target = path_beside(arena, path, datum_text(fault, graph, "graph"));
    if (!file_stamp(target))
        fail(fault, graph->place, "the graph '%s' does not exist; the path is relative to this scenario", target);
    return target;
}

static void load_it(void *loader)
{
    load_file(loader);
}

enum holding file_holds(const struct project *project, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size)
        return HOLDS_NOTHING;
    struct fault fault = {0};
    struct arena scratch = {0};
    struct loader loader = {&fault, &script_catalog(project->script)->ops, graph_new(path), .scratch = &scratch};
    bool loads = attempt(&fault, load_it, &loader);
    graph_free(loader.graph);
    arena_free(&scratch);
    return !loads ? HOLDS_OTHER : loader.kind == LOADED_SCENARIO ? HOLDS_SCENARIO : HOLDS_GRAPH;
}

struct saving {
    const struct project *project;
    const setting_array *settings;
    const char *path;
};

static void write_scenario(FILE *out, void *context)
{
    const struct saving *saving = context;
    const struct project *project = saving->project;
    struct arena arena = {0};
    fprintf(out, "graphcost: %d\ngraph: %s\n", GRAPH_FORMAT_VERSION,
            yaml_quoted(&arena, path_relative_to(&arena, saving->path, project->graph->path)));
    for (int i = 0; i < project->scripts.count; i++)
        fprintf(out, "%s  - %s\n", i ? "" : "scripts:\n",
                yaml_quoted(&arena, path_relative_to(&arena, saving->path, project->scripts.at[i])));
    fputs(saving->settings->count ? "settings:\n" : "settings: {}\n", out);
    EACH (const struct setting, setting, *saving->settings)
        fprintf(out, "  %s: %s\n", yaml_quoted(&arena, setting->key),
                yaml_quoted(&arena, setting_value_for(&arena, setting, saving->path)));
    arena_free(&arena);
}

/* A script that defined the chosen preset by name is needed too, wherever it was loaded from. */
static void name_defining_scripts(struct project *project, struct fault *fault, const setting_array *settings)
{
    const struct catalog *catalog = script_catalog(project->script);
    EACH (const struct setting, setting, *settings) {
        bool is_preset = equal(setting->key, "preset");
        if ((!is_preset && !equal(setting->key, "fusion")) || setting_names_script(setting))
            continue;
        const char *file = is_preset ? catalog_preset(catalog, fault, NOWHERE, setting->value)->file
                                     : catalog_heuristic(catalog, fault, NOWHERE, setting->value)->file;
        for (int i = 0; file && i < project->scripts.count; i++)
            file = same_file(file, project->scripts.at[i]) ? NULL : file;
        if (file)
            PUSH(&project->arena, project->scripts, file);
    }
}

void scenario_write(struct project *project, struct fault *fault, const setting_array *settings, const char *path)
{
    if (equal(project->graph->path, "-"))
        fail(fault, NOWHERE,
             "a scenario names its graph's file, but this graph came from standard input; save it with `graphcost "
             "convert` first");
    if (!project->scenario || !same_file(path, project->scenario))
        project_protect(project, fault, path);
    enum holding held = file_holds(project, path);
    if (held != HOLDS_NOTHING && held != HOLDS_SCENARIO)
        fail(fault, IN_FILE(path), "this file exists and is no scenario, so it would be lost; write to another");
    name_defining_scripts(project, fault, settings);
    file_write(fault, path, write_scenario, &(struct saving){project, settings, path});
}
