/* The explorer without its terminal: keys go in, and a canvas comes out. */
#ifndef TUI_APP_H
#define TUI_APP_H

#include "draw/canvas.h"
#include "output/report.h"
#include "project/history.h"
#include "view/tree.h"

/* A key is a character, or one of these. */
enum key {
    KEY_CODE_TAB = '\t',
    KEY_CODE_ENTER = '\n',
    KEY_CODE_ESCAPE = 27,
    KEY_CODE_BACKSPACE = 127,
    KEY_CODE_UP = 0x110000,
    KEY_CODE_DOWN,
    KEY_CODE_LEFT,
    KEY_CODE_RIGHT,
    KEY_CODE_PAGE_UP,
    KEY_CODE_PAGE_DOWN,
    KEY_CODE_HOME,
    KEY_CODE_END,
    KEY_CODE_DELETE,
    KEY_CODE_F1,
    KEY_CODE_F10,
};

#define CONTROL(letter) ((letter)&0x1F)

/* From "j", "Down" or "C-r"; 0 if the name is none of those. */
int key_named(const char *name, size_t length);

enum { LEAST_WIDTH = 80, LEAST_HEIGHT = 24 };
enum view_id {
    VIEW_NODES,
    VIEW_OPS,
    VIEW_ROOFLINE,
    VIEW_MEMORY,
    VIEW_FUSION,
    VIEW_SWEEP,
    VIEW_COMPARE,
    VIEW_GRAPH,
    VIEW_TIMELINE,
    VIEW_ADVICE,
    VIEW_COUNT
};

struct app;

/* A position in a list, and how much of the list was last on the screen. */
struct cursor {
    int at, top, page;
    uint64_t key; /* of its row, to find that again after an edit; 0 to stay at the top */
};

/* `argument` is the command's, or the row's own for a key; never NULL. An action may fail, and the message is shown. */
typedef void action_fn(struct app *app, const char *argument);

/* What a key or a command does. The footer and the help are made from these rows too. */
struct action {
    const char *keys;     /* separated by spaces */
    const char *command;  /* its name, then any argument for the help */
    action_fn *run;       /* NULL for a row that only documents */
    const char *argument; /* NULL to be given the key itself */
    const char *hint;     /* for the footer */
    const char *description;
};

/* Actions under one heading of the help, or without a title under the last. They end with a row that has no
 * description. */
struct keymap {
    const char *title;
    const struct action *actions;
};

enum { MOST_KEYMAPS = 6 };

/* A view has two kinds of memory. Its data is what `build` derives from the costs, in app->derived, and is built
 * again after each edit. Its state is what the user chose in it: view_state gives it, zeroed at first. */
struct view {
    const char *title;
    size_t state_size;
    void *(*build)(struct app *);
    int (*count)(const void *data); /* rows that the cursor moves over */
    void (*draw)(struct app *, void *data, struct canvas *, struct box);
    const struct keymap *keys[MOST_KEYMAPS]; /* the first to have a key takes it */
    bool is_chart;                           /* it cannot share a short screen with a node's details */

    /* The rest are optional. */
    const char *in_trace; /* why a graph without dataflow has nothing to show here; such a view is then not built */
    int (*node_at)(const void *data, int row); /* -1 if the row is no node */
    uint64_t (*key_at)(const void *data, int row);
    const char *(*describe)(struct app *, void *data, int row);
    bool (*work)(struct app *, void *data);   /* one more piece of slow work, which should give way to a key as
                                                 base/stop.h says; false if none is left */
    bool (*open)(struct app *, bool toggles); /* false if the cursor's row does not open */
    bool (*find)(struct app *, const char *text, int direction); /* a direction of 0 starts at the cursor's row */
    bool (*go_to)(struct app *, int node);                       /* false if it does not show the node */
    void (*follow)(struct app *); /* it is about to replace the current view, whose cursor it may take up */
    void (*close)(void *state);   /* frees what its state owns */
    void (*export)(struct app *, FILE *out, const struct report_options *); /* in place of the report */
};

extern const struct view nodes_view, ops_view, roofline_view, memory_view, fusion_view, sweep_view, compare_view,
    graph_view, timeline_view, advice_view;
extern const struct view *const views[VIEW_COUNT];

/* A line being typed. */
struct prompt_kind {
    void (*accept)(struct app *, const char *text);
    void (*change)(struct app *, const char *text);
    void (*cancel)(struct app *);
    void (*complete)(struct app *, const char *text, string_array *choices); /* whole lines */
    const char *hint;                                                        /* shown above it */
    bool one_key;
    bool recalls;  /* Up and Down go through the earlier commands */
    bool previews; /* `change` costs the graph, so it runs between keys; else it runs before each drawing */
};

struct prompt {
    const struct prompt_kind *kind; /* NULL when none is open */
    const char *label;
    const char *key;  /* of the setting being typed, if it is one */
    const char *hint; /* in place of its kind's */
    struct text text;
    int cursor, recalled; /* a byte of the text, and a place among the earlier commands */
    bool fresh;           /* typing replaces the text that it opened with */
    bool changed;         /* `change` has not been told yet */
    string_array choices; /* that Tab goes through */
    int choice;
};

/* One row of a picker. `time` and `peak` are filled in later, between keys. */
struct pick {
    const char *label, *note, *value;
    const char *time, *peak;
    bool marked;
    bool is_typed;     /* choosing it asks for the value */
    const char *group; /* may be NULL */
};

/* A list to choose from. With a `key`, it sets that setting and previews each choice. */
struct picker {
    const char *title, *key;
    void (*choose)(struct app *, const struct pick *);
    bool stays_open;
    ARRAY(struct pick) picks, all; /* a search narrows a list that has groups, and `all` is then the whole */
    struct cursor cursor;
    int previewed;      /* the choice whose costs are on the screen */
    const char *sought; /* typed after /; NULL until that is pressed */
};

/* Text to scroll through. A line that starts without a space is a heading. */
struct pager {
    const char *title;
    string_array lines;
    action_fn *more; /* what ? shows next, if anything */
    int rows;        /* positions that it can scroll to, once it has been drawn */
    struct cursor cursor;
};

/* A click, from the corner of the spot that it is in. A turn of the wheel has y = -1 for up and 1 for down. */
struct click {
    int value; /* the spot's */
    int x, y;
};

typedef void click_fn(struct app *app, struct click click);

/* A part of the last drawing that answers the mouse. A later one covers an earlier. */
struct mouse_spot {
    struct box box;
    click_fn *answer;
    int value;
    bool is_for_wheel;
};

/* How the views that are tables sort, and what they show. */
struct table_choice {
    int sort; /* a column, or -1 for running order */
    bool reversed;
    bool shown[COLUMN_COUNT], pinned[COLUMN_COUNT]; /* a pinned one stays on a narrow screen */
};

/* What the user chose for one group of the settings pane. */
struct fold {
    uint64_t heading;
    bool is_open;
};

struct app {
    struct arena arena;
    struct arena derived; /* emptied when the costs on the screen change */
    struct arena modal;   /* of the open prompt, picker or pager */
    struct arena frame;   /* emptied after each key and each drawing */
    struct fault fault;
    struct history *history;
    struct costing *preview; /* shown in place of the current costs while an edit is not yet made */
    bool ascii, quit, redraw_all, wrote, has_tall_header, ignores_mouse;
    ARRAY(struct mouse_spot) spots;

    const char *setup; /* derived: the title after the graph's name */
    enum view_id view;
    struct view_slot {
        void *data, *state;
        struct cursor cursor;
    } slots[VIEW_COUNT];
    struct selection selection;
    struct table_choice tables;
    struct {
        struct knobs *knobs, *idle_knobs; /* derived */
        struct cursor cursor;
        ARRAY(struct fold) folds;
        struct text sought; /* the pane lists only what matches it */
        bool focused;
    } pane;
    struct {
        const char *globs;         /* of the nodes whose fields the pane lists in place of the settings, or NULL */
        struct knobs *knobs;       /* derived */
        struct cursor pane_cursor; /* to go back to */
    } form;
    struct place source_to_open; /* in the user's editor, before the next drawing */
    struct {
        bool shown;
        int top;
    } details;
    struct {
        const char *text;
        struct cursor origin; /* where Esc goes back to */
    } search;
    struct {
        const char *file, *edits; /* `edits` describes them while they are on offer */
        bool is_spent;
    } kept; /* from an explorer that was cut off */

    struct prompt prompt;
    struct picker picker; /* open if it has a title; so is the pager */
    struct pager pager;
    string_array commands;            /* typed so far */
    char message[1024], broken[1024]; /* broken: why the files as saved cannot be shown */
    bool message_is_error;
};

/* app.c */
struct app *app_open(struct fault *fault, const struct request *request, const struct report_options *options);
void app_close(struct app *app);
void app_key(struct app *app, int key);

/* For an action that stands for a key. */
void press_key(struct app *app, int key);

/* Runs the answer to a key or a click. It may simply fail, and its message is shown. */
void app_respond(struct app *app, void (*answer)(void *), void *context);

/* Ctrl-C cancels what is open, else quits as q does; when asked about edits, it quits without them. */
void app_interrupt(struct app *app);

/* Both say whether the screen has changed. */
bool app_work(struct app *app);
bool app_watch(struct app *app);

const struct costing *app_costing(const struct app *app);

/* NULL while the graph is invalid. */
const struct result *app_result(const struct app *app);

/* NULL unless the view does not apply to this graph. */
const char *why_view_is_empty(const struct app *app, enum view_id id);

/* NULL while the graph is invalid, or the view is empty. */
void *view_data(struct app *app);
void *view_state(struct app *app);
struct cursor *view_cursor(struct app *app);
bool view_has_focus(const struct app *app);
int view_rows(struct app *app);

/* The list may have shrunk under the cursor. Both give -1 if there is none. */
int selected_row(struct app *app);
int selected_node(struct app *app);
void view_move_to(struct app *app, int row);

/* Drops what every view, or only the current one, has derived. */
void view_refresh(struct app *app);
void app_refresh(struct app *app);
void app_set_preview(struct app *app, struct costing *preview);

/* Makes one step to undo, and says what it did or why it was refused. A NULL value unsets its key. */
bool app_edit_all(struct app *app, const setting_array *edits);
bool app_edit(struct app *app, const char *key, const char *value);
const char *app_reason(const struct app *app); /* of the last fault */
const char *describe_edits(struct arena *arena, const setting_array *edits);
void app_say(struct app *app, bool is_error, const char *format, ...) PRINTF_LIKE(3, 4);
void close_modals(struct app *app);

/* mouse.c. Places count from 0, and refer to the last drawing. */
void app_click(struct app *app, int x, int y);
void app_scroll(struct app *app, int x, int y, int direction);
void add_spot(struct app *app, struct box box, click_fn *answer, int value);
void add_wheel_spot(struct app *app, struct box box, click_fn *answer, int value);
void add_key_spot(struct app *app, struct box box, int key);

/* The view's row is the spot's value plus y. A click on the row under the cursor is Enter. */
click_fn click_row;

/* The wheel as j and k, in whatever has the keys. */
click_fn scroll_by_keys;

/* filter.c. Which nodes the filter lets through, or NULL for all. Words are all needed, | parts alternatives, and !
 * turns one round. Each is part of a name, an operator or a bound, or else a comparison such as time>100us. */
const bool *filter_nodes(struct app *app, struct arena *arena);

/* Fails if a comparison is unfinished. Until then it is passed over, so that the rows follow what is typed. */
void check_filter(struct app *app, const char *filter);

/* offers.c */
void find_kept_edits(struct app *app);

/* NULL if nothing is on offer. */
const char *offer_text(struct app *app); /* its first letter is its key */

/* Keeps unsaved edits, unless the user chose to quit. Returns what to say after the screen is gone, or NULL. */
const char *app_leave(struct app *app);

/* draw.c */
void app_draw(struct app *app, struct canvas *canvas);
void draw_paragraph(struct app *app, struct canvas *canvas, struct box box, const char *text, int style);

/* The rows that draw_paragraph takes in a box this wide. */
int paragraph_height(struct app *app, const char *text, int width);

/* Lines of which one that starts without a space is a heading: wrapped for a box, and drawn from the line `top` on. */
string_array wrap_lines(struct app *app, const string_array *lines, int width, const char *indent);
void draw_lines(struct canvas *canvas, struct box box, const string_array *lines, int top);

/* In place of a view's rows. */
void draw_message(struct app *app, struct canvas *canvas, struct box box, const char *text);

/* One line, cut between words, because half a number is a wrong number. Returns the column after it. */
int draw_words(struct app *app, struct canvas *canvas, struct box box, const char *text, int style);

/* header.c: the title, the totals and the tabs. Returns the first row below them. */
int draw_header(struct app *app, struct canvas *canvas);

/* list.c */
void cursor_move(struct cursor *cursor, int count, int by);
void cursor_fit(struct cursor *cursor, int count, int height);
bool move_by_key(struct cursor *cursor, int count, int key);

/* "4.09G" for "4.09 G". */
const char *compact(struct arena *arena, const char *figure);
int bound_style(const char *bound);

/* Draws a table's titles and the rows around the cursor. Returns the width that it used. */
int draw_table(struct app *app, struct canvas *canvas, struct box box, const struct table *table,
               struct cursor *cursor);

/* actions.c */
bool run_key(struct app *app, int key);

/* help.c */
const char *footer_hints(struct app *app, int width);

/* modal.c */
void prompt_open(struct app *app, const struct prompt_kind *kind, const char *label, const char *text);
void prompt_key(struct app *app, int key);
size_t shared_length(const string_array *texts); /* of the start of one text or more */
struct picker *picker_open(struct app *app, const char *title, void (*choose)(struct app *, const struct pick *));
void picker_add(struct app *app, const char *label, const char *note, const char *value, bool marked);
void picker_key(struct app *app, int key);
click_fn click_pick;
bool picker_work(struct app *app);
void picker_draw(struct app *app, struct canvas *canvas, struct box box);
void pager_open(struct app *app, const char *title);
void pager_key(struct app *app, int key);
void pager_draw(struct app *app, struct canvas *canvas, struct box box);

/* Tells the prompt of what was typed since it was last told, if it is of the kind that `previews` says. */
bool settle_prompt(struct app *app, bool previews);

#endif
