/* The configuration that a list of settings stands for. */
#ifndef COST_CONFIG_H
#define COST_CONFIG_H

#include "device/device.h"
#include "graph/frame.h"
#include "graph/settings.h"

struct grouping;
struct edge;

struct verdict {
    bool fuse;
    double priority;
    symbol reason; /* among the result's reasons */
};

struct heuristic {
    const char *name, *description;
    const char *file; /* of the script that defined it; NULL if shipped */
    option_array options;
    void (*groups)(void *script, struct fault *, struct grouping *);
    struct verdict (*fuse)(void *script, struct fault *, struct grouping *, const struct edge *);
    void *script;
};

static inline bool heuristic_fuses(const struct heuristic *heuristic)
{
    return heuristic->fuse || heuristic->groups;
}

/* All that can be chosen by name. */
struct catalog {
    struct op_registry ops;
    ARRAY(const struct device *) presets;
    ARRAY(const struct heuristic *) heuristics;
};

/* By name, or the last one that a script defines by its path. */
const struct device *catalog_preset(const struct catalog *catalog, struct fault *fault, struct place place,
                                    const char *name);
const struct heuristic *catalog_heuristic(const struct catalog *catalog, struct fault *fault, struct place place,
                                          const char *name);

struct shape_edit {
    const char *tensor;
    struct place place;
    struct numbers shape;
};

struct glob_edit {
    const char *key, *glob;
    struct place place;
    enum dtype dtype;
};

struct config {
    setting_array settings; /* the graph's own, then the user's */
    struct dim_edit *dims;
    ARRAY(struct shape_edit) shapes;
    ARRAY(struct glob_edit) dtypes, offloads;
    enum dtype dtype, param_dtype, state_dtype;
    const struct expr *param_group_size;
    double element_size_bytes;
    bool fold;
    struct device device;
    struct heuristic heuristic;
};

void config_build(struct config *config, struct arena *arena, struct fault *fault, const struct catalog *catalog,
                  const struct graph *graph, const setting_array *edits);

/* The settings that are not fields of a preset, for `list settings`. NULL past the last. */
const char *setting_pattern(int i, const char **description);

#endif
