/* A tree of rows that open and close, shared by the Nodes, Ops and Fusion views. */
#ifndef TUI_OUTLINE_H
#define TUI_OUTLINE_H

#include "tui/app.h"

/* Item 0 is the root. Links are item numbers, and 0 for none. */
struct item {
    const char *label; /* NULL for a node that goes by its full name */
    int parent, first_child, last_child, next;
    int node;            /* -1 for a branch */
    int twin, last_twin; /* the same node in the other copies of a repeated block */
    int copies, depth;
    bool open, is_note; /* a note has no figures */
    uint64_t key;       /* stays the same across edits */
    struct row *sum;    /* of a branch, or of a node and its twins */
};

struct outline {
    const struct result *result;
    struct arena *arena;
    ARRAY(struct item) items;
    int_array all, visible; /* in the order shown */
    int *item_of_node;
    int widest_label, widest_op, widest_shape;
    const char *empty_message;
    bool about_fusion;
};

struct outline *outline_new(struct app *app);
int outline_add(struct outline *outline, int parent, const char *label, int node);
void outline_add_twin(struct outline *outline, int item, int node);

/* Whether the node passes the filter, and is not hidden for being folded. */
bool outline_wants(struct app *app, int node);

/* Sums, sorts and opens the items, and puts the cursor back on its row. */
void outline_finish(struct app *app, struct outline *outline, int sort, bool opens_large);
struct row item_row(const struct outline *outline, int index);
const char *item_label(const struct outline *outline, struct arena *arena, int index);

int outline_count(const void *data);
int outline_node_at(const void *data, int row);
void outline_draw(struct app *app, void *data, struct canvas *canvas, struct box box);
const char *outline_describe(struct app *app, void *data, int at);

#define OUTLINE_VIEW(title, build) \
    { \
        title, build, outline_count, outline_draw, outline_node_at, outline_describe, NULL \
    }

/* These act on the current view's outline, at its cursor. outline_open is false on a row that cannot open. */
bool outline_open(struct app *app, bool toggles);
void outline_close(struct app *app);
void outline_open_all(struct app *app, bool open);
bool outline_find(struct app *app, const char *text, int direction);
bool outline_go_to(struct app *app, int node);
void outline_note_cursor(struct app *app);

#endif
