/* The costs being explored: edits with undo and redo, a baseline, and reloading. */
#ifndef PROJECT_HISTORY_H
#define PROJECT_HISTORY_H

#include "project/project.h"

/* What changes are shown against. */
struct baseline {
    struct costing *costing; /* NULL until there is one */
    struct summary totals;   /* these two are kept when its result is not */
    setting_array settings;  /* all that applied */
    bool is_generic, is_pinned;
};

/* Undo keeps settings, not results: a step back costs the graph again, as it is now. */
struct history {
    struct arena arena;
    struct request request;
    struct script_record record; /* its costing's lines are those of the last, if that failed */
    struct project *project;
    struct costing *current;
    struct baseline baselines[MODE_SERVE + 1]; /* by mode: its first costs, unless others were pinned */
    ARRAY(setting_array) states;
    int position;        /* of the current settings among the states */
    setting_array saved; /* as last opened or written */
    const char *saved_path;
    uint64_t stamp;              /* of the files when they were last read, whether or not that worked */
    bool reload_failed, retries; /* other settings may suit the files as saved, so any change of them tries again */
};

/* Opens even if the graph is invalid under the settings; current->result is then NULL. */
struct history *history_open(struct fault *fault, const struct request *request);
void history_close(struct history *history);

/* A graph so large that only one of its results is kept at a time. An edit, a step or a reload then frees the current
 * result before it costs the next, even if the edit is refused, and callers ask for no previews. */
bool history_is_lean(const struct history *history);

/* Whether these costs have a baseline. A generic machine's are none for a real device's, nor the reverse, unless
 * pinned; the first costs across that line take their place. */
bool history_compares(const struct history *history, const struct result *result);

/* Costed again if it was freed. NULL if the mode has no baseline yet. */
const struct result *history_baseline(struct history *history, enum mode mode);

/* The costs with these settings changed, or removed where the value is NULL. NULL if that fails. Options of a
 * preset or a heuristic that the new one lacks are dropped. */
struct costing *history_preview(struct history *history, struct fault *fault, const setting_array *edits);

/* Makes that preview current, as one step to undo. While the graph is invalid, a dim or a shape is taken even if that
 * does not mend it. */
bool history_edit(struct history *history, struct fault *fault, const setting_array *edits);

/* A step of -1 undoes and +1 redoes. False if there is none. */
bool history_step(struct history *history, int step);

/* Makes the current costs the baseline of every mode. */
void history_pin(struct history *history);
bool history_unsaved(const struct history *history);

/* NULL means where it was last saved, or else beside the graph. */
void history_save(struct history *history, struct fault *fault, const char *path);

bool history_stale(const struct history *history);

/* Reads the files again, keeping the edits. On failure the last good costs stay. */
bool history_reload(struct history *history, struct fault *fault);

#endif
