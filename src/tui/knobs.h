/* The settings that the explorer offers, and the ways to change them. */
#ifndef TUI_KNOBS_H
#define TUI_KNOBS_H

#include "tui/app.h"

/* How + and - change it. */
enum knob_kind {
    KNOB_HEADING,
    KNOB_COUNT,  /* by one, to the next whole number that the graph accepts */
    KNOB_WEIGHT, /* by one */
    KNOB_RATE,   /* by a tenth */
    KNOB_CHOICE, /* to the next of knob_choices */
    KNOB_TEXT,   /* not at all */
};

/* One row of the settings pane. */
struct knob {
    enum knob_kind kind;
    const char *key, *label;
    const char *shown, *typed; /* its value, to read and to edit */
    double number;
    bool edited;
    enum {
        OFFERED_IN_PANE,
        OFFERED_AT_BLOCKS,
        OFFERED_AT_NODES
    } offered; /* each is also offered where those before are */
};

struct knobs {
    ARRAY(struct knob) list;
};

/* knobs.c */
const struct knobs *app_knobs(struct app *app);
const struct knob *find_knob(struct app *app, const char *key);

/* The values that a KNOB_CHOICE may take, as picks whose value is NULL for "unset". Empty for other keys. */
typedef ARRAY(struct pick) pick_array;
pick_array knob_choices(struct app *app, const char *key);

/* pane.c */
extern const struct keymap pane_keys;
void pane_draw(struct app *app, struct canvas *canvas, struct box box);
const char *pane_describe(struct app *app);
bool pane_move(struct app *app, int key);
void edit_setting(struct app *app, const char *name);
void type_setting(struct app *app, const char *name);
void edit_from_node(struct app *app, const char *unused);

#endif
