/* An opened file with its scripts, and its costs under given settings. Both are counted references. */
#ifndef PROJECT_PROJECT_H
#define PROJECT_PROJECT_H

#include "job/evaluate.h"
#include "load/profile.h"
#include "script/script.h"

/* What the command line asks to open. */
struct request {
    const char *path;
    const struct datum *document; /* a graph to read in place of the file, which is then the script that made it */
    const char *profile;
    setting_array settings;
    string_array scripts;
    bool no_config;
    struct script_record *record; /* takes what scripts print, in place of standard error; may be NULL */
    struct script *shared;        /* an existing Lua state to use, in place of a new one */
};

struct watched {
    const char *path;
    uint64_t stamp;
};

/* The graph under some edits of its nodes, with what is kept between its evaluations. A counted reference. */
struct edition {
    struct arena arena;
    int references;
    struct graph *graph;
    struct memo memo;
};

/* A file that a server's settings name: its requests, or its draft model. */
struct companion {
    const char *path;
    const arrival_array *requests;
    struct project *draft;
};

struct project {
    struct arena arena;
    int references;
    struct script *script;
    bool owns_script;
    struct graph *graph;
    struct memo memo, editions;
    setting_array settings; /* a scenario's, then the request's */
    setting_array guesses;  /* for open dims whose first guess the graph refused */
    string_array scripts;   /* those that a scenario of this project must name */
    const char *scenario;   /* its path, if one was opened */
    ARRAY(struct watched) watched;
    ARRAY(struct companion) companions;
    struct profile *profile;
    bool tolerates_profile; /* other shapes than the profile's drop its times, instead of being refused */
};

struct costing {
    struct arena arena;
    int references;
    struct project *project;
    setting_array settings;
    struct edition *edition; /* NULL if no node is edited */
    struct result *result;   /* NULL if the settings do not suit the graph; see costing_invalid */
    const char *error;
    struct print_log printed; /* by the scripts, if a history made it */
};

/* Without a path, only the scripts are loaded. */
struct project *project_open(struct fault *fault, const struct request *request);
void project_release(struct project *project);

/* Loads a script, which a scenario of this project then names. */
void project_add_script(struct project *project, struct fault *fault, const char *path);

void project_watch(struct project *project, const char *path);

/* A number that changes whenever one of its files does. */
uint64_t project_stamp(const struct project *project, bool as_opened);

/* The top-level dim that a key such as dim.seq or seq names; -1 if there is none. */
int project_dim(const struct project *project, const char *key);

/* So that seq and dim.seq are one setting, of which the later wins. */
setting_array settings_in_full(struct arena *arena, const struct graph *graph, const setting_array *settings);

struct costing *costing_new(struct fault *fault, struct project *project, const setting_array *settings);

/* NULL if it fails; the reason is then in the fault. */
struct costing *costing_try(struct fault *fault, struct project *project, const setting_array *settings);

/* The same, with only what DETAIL_TOTALS or DETAIL_NO_RANGE gives. */
struct costing *costing_try_totals(struct fault *fault, struct project *project, const setting_array *settings);
struct costing *costing_try_without_range(struct fault *fault, struct project *project, const setting_array *settings);

/* Stands for settings that fail, so that the explorer can open and mend them. */
struct costing *costing_invalid(struct project *project, const setting_array *settings, const char *error);
struct costing *costing_hold(struct costing *costing);

/* Leaves it with its settings alone, and no error. */
void costing_drop_result(struct costing *costing);
void costing_release(struct costing *costing);

/* companions.c */
struct companions companions_of(struct project *project);

/* edition.c */

/* The graph's own, and then those among the settings. */
setting_array node_edits(struct arena *arena, const struct graph *graph, const setting_array *settings);

/* With a reference for the caller; NULL if no node is edited. */
struct edition *edition_for(struct project *project, struct fault *fault, struct arena *arena,
                            const setting_array *settings);
void edition_release(void *edition);

/* These settings failed. If they would not without the edits of nodes, the message comes to say so. */
void blame_node_edits(struct project *project, struct fault *fault, const setting_array *settings);

/* scenario.c. What the scenarios on the way to a graph add up to. */
struct chain {
    struct arena *arena;
    setting_array *settings;
    string_array *scripts;
    ARRAY(uint64_t) passed; /* their files' stamps */
};

/* Adds one, under those so far, and returns the path that its `graph` names. */
const char *scenario_read(struct chain *chain, struct fault *fault, const struct datum *root);

/* The config in a folder or beside safetensors, a folder's one GGUF model, and any other path as it is. */
const char *model_file(struct arena *arena, const char *path);

struct scenario {
    const char *graph;
    setting_array settings;
    string_array scripts;
};

/* Reads a whole chain without loading its graph or its scripts. False if that fails. */
bool scenario_follow(struct arena *arena, struct fault *fault, const char *path, struct scenario *scenario);

/* Whether the file is a scenario that does not lead to this project's graph. */
bool is_scenario_of_another(const struct project *project, const char *path);

/* save.c. It replaces only another scenario, and keeps that one's comments, name and description. If that one builds on
 * a scenario, so does the new one, unless a setting of that scenario has been unset. */
void scenario_write(struct project *project, struct fault *fault, const setting_array *settings, const char *path);

/* The value of a setting, with a script's path made relative to the file that it is written to. */
const char *setting_value_for(struct arena *arena, const struct setting *setting, const char *path);
bool setting_names_script(const struct setting *setting);
bool setting_names_file(const struct setting *setting);

/* assume.c: sizes the open dims so that the graph accepts them. */
void assume_dims(struct project *project);

/* The settings, after the assumed sizes that go with them. */
setting_array with_assumed_dims(const struct project *project, struct fault *fault, struct arena *arena,
                                const setting_array *settings);

/* measured_open.c: reads the times in `path`, if that is not NULL, and takes the settings that they or a trace's own
 * were measured under. */
void open_measurements(struct project *project, struct fault *fault, const char *path);

/* measured.c */
void join_profile(void *context, struct fault *fault, struct result *result);

#endif
