/* Editing the graph in the explorer. Each edit is a setting, so a form is a list of knobs in the settings pane. */
#ifndef TUI_FORM_H
#define TUI_FORM_H

#include "edit/edit.h"
#include "tui/knobs.h"

/* matches.c. What the globs of an edit name in the current costs. */
struct matches {
    const struct result *result;
    const char *globs;
    const char *node_globs; /* they name the nodes themselves, where `globs` may name blocks */
    int_array nodes;
    const struct node *use; /* the first use of a block that a lone glob names, or NULL */
    bool is_one_use;        /* of a repeat */
    bool has_blocks;
    bool is_mixed; /* of blocks, or of several operators */
};

/* None while the graph is invalid. */
struct matches find_matches(struct app *app, const char *globs);

/* Globs for those of the matches that are meant. They reach no other node that has the attribute. NULL if none is. */
const char *globs_of_some(struct app *app, const struct matches *matches, bool (*is_meant)(const struct result *, int),
                          const char *attribute);

/* Whether the file has this node, which no rewrite made. */
bool is_written(const struct plan *plan, int node);

/* Without the part of a request that it is listed under; and after the blocks that it is shown under. */
const char *written_name(const struct plan *plan, struct arena *arena, int node);
const char *shown_path(const struct plan *plan, struct arena *arena, int node);

/* A glob for this name alone, whatever marks it has. */
const char *literal_glob(struct arena *arena, const char *name);

/* target.c. The nodes or the blocks on a row. */
struct target {
    string_array copies; /* one, or more on a folded repeat; none if the row is neither */
    const char *all;     /* globs for all of them */
    int node;            /* the row's, or the first in its block */
};

struct target target_at_cursor(struct app *app);

/* view_graph.c. The path of the block whose box has the cursor, and the nodes of all its copies; NULL on another box.
 */
const char *block_under_cursor(struct app *app, int_array *nodes);

/* fields.c. What the form has for these nodes, in app->derived. */
struct knobs *list_fields(struct app *app, const struct matches *matches);

/* NULL unless the node is a product with params. */
const struct tensor *weights_of(const struct result *result, int node);

/* node_edits.c. An edit as the explorer makes it, with the others that it calls for. A NULL value unsets. */
bool edit_node(struct app *app, const char *setting, const char *value);
struct costing *preview_edit(struct app *app, const char *setting, const char *value);

/* The words that such a setting takes, with spaces between; NULL if it takes others too. */
const char *node_edit_choices(struct app *app, const char *setting);
const char *node_edit_hint(const char *setting);

/* form.c. NULL while no form is open. */
const struct knobs *form_knobs(struct app *app);
void form_close(struct app *app);

/* The key of the form's row that says which nodes it edits. */
#define FORM_NODES "nodes"
void ask_for_nodes(struct app *app);
action_fn do_edit_node, do_skip_node, do_insert_node;

#endif
