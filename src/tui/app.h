/* The explorer without its terminal: keys go in, and a canvas comes out. */
#ifndef TUI_APP_H
#define TUI_APP_H

#include "report/canvas.h"
#include "report/report.h"
#include "workspace/history.h"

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
};

#define CONTROL(letter) ((letter)&0x1F)

/* From "j", "Down" or "C-r"; 0 if the name is none of those. */
int key_named(const char *name, size_t length);

enum { LEAST_WIDTH = 80, LEAST_HEIGHT = 24 };
enum view_id { VIEW_NODES, VIEW_OPS, VIEW_ROOFLINE, VIEW_MEMORY, VIEW_FUSION, VIEW_SWEEP, VIEW_COMPARE, VIEW_COUNT };

struct app;

/* A position in a list, and how much of the list was last on the screen. */
struct cursor {
    int at, top, page;
};

/* Each view keeps what it derives from the costs in app->derived, and builds it when it is first needed. */
struct view {
    const char *title;
    void *(*build)(struct app *);
    int (*count)(const void *data);
    void (*draw)(struct app *, void *data, struct canvas *, struct box);
    int (*node_at)(const void *data, int row); /* -1 if the row is no node */

    /* Optional. `work` does one more piece of slow work, and says whether it had any. */
    const char *(*describe)(struct app *, void *data, int row);
    bool (*work)(struct app *, void *data);
};

extern const struct view nodes_view, ops_view, roofline_view, memory_view, fusion_view, sweep_view, compare_view;
extern const struct view *const views[VIEW_COUNT];

/* A line being typed. */
struct prompt_kind {
    void (*accept)(struct app *, const char *text);
    void (*change)(struct app *, const char *text);
    void (*cancel)(struct app *);
    void (*complete)(struct app *, const char *text, string_array *choices); /* whole lines */
    bool one_key;
};

struct prompt {
    const struct prompt_kind *kind; /* NULL when none is open */
    const char *label, *key;
    struct text text;
    int cursor, recalled;
    bool fresh;   /* typing replaces the text that it opened with */
    bool changed; /* `change` has not been told yet */
    string_array choices;
    int choice;
};

struct pick {
    const char *label, *note, *value, *total;
    bool marked;
};

/* A list to choose from. With a `key`, it sets that setting and previews each choice. */
struct picker {
    const char *title, *key;
    void (*choose)(struct app *, const struct pick *);
    bool stays_open;
    ARRAY(struct pick) picks;
    struct cursor cursor;
    int previewed, priced;
};

struct pager {
    const char *title;
    string_array lines;
    int rows; /* positions that it can scroll to, once it has been drawn */
    struct cursor cursor;
};

struct outline_state {
    struct symbol_map open; /* by a branch's key: whether it is */
    uint64_t cursor_key;
};

struct app {
    struct arena arena;
    struct arena derived; /* emptied when the costs on the screen change */
    struct arena modal;   /* of the open prompt, picker or pager */
    struct arena frame;   /* emptied after each key and each drawing */
    struct fault fault;
    struct history *history;
    struct costing *preview; /* shown in place of the current costs while an edit is not yet made */
    bool ascii, quit, redraw_all, wrote;

    enum view_id view;
    void *data[VIEW_COUNT];
    struct cursor cursors[VIEW_COUNT];
    struct outline_state outlines[VIEW_COUNT];
    struct knobs *knobs;
    struct cursor knob_cursor;
    bool in_settings, shows_details;
    int details_top;

    int sort; /* a column, or -1 for running order */
    bool reversed, flat, shows_folded, unfolds_repeats, zooms_memory;
    bool columns[COLUMN_COUNT], pinned_columns[COLUMN_COUNT];
    const char *filter, *search, *sweep_range;
    const struct total *sweep_figure;
    int search_origin;
    uint64_t search_origin_key;

    struct prompt prompt;
    struct picker picker; /* open if it has a title; so is the pager */
    struct pager pager;
    string_array commands;
    char message[1024], broken[1024]; /* broken: why the files as saved cannot be shown */
    bool message_is_error;
};

/* app.c */
struct app *app_open(struct fault *fault, const struct request *request, const struct report_options *options);
void app_close(struct app *app);
void app_key(struct app *app, int key);

/* Ctrl-C cancels what is open, else quits as q does; when asked about edits, it quits without them. */
void app_interrupt(struct app *app);

/* Both say whether the screen has changed. */
bool app_work(struct app *app);
bool app_watch(struct app *app);

const struct costing *app_costing(const struct app *app);

/* NULL while the graph is invalid. */
const struct result *app_result(const struct app *app);
void *view_data(struct app *app);
int view_rows(struct app *app);
int selected_node(struct app *app);
void app_refresh(struct app *app);
void app_set_preview(struct app *app, struct costing *preview);
bool app_edit(struct app *app, const char *key, const char *value);
void app_say(struct app *app, bool is_error, const char *format, ...) PRINTF_LIKE(3, 4);
void close_modals(struct app *app);

/* draw.c */
void app_draw(struct app *app, struct canvas *canvas);
void draw_paragraph(struct app *app, struct canvas *canvas, struct box box, const char *text, int style);

/* list.c */
void cursor_move(struct cursor *cursor, int count, int by);
void cursor_fit(struct cursor *cursor, int count, int height);
bool move_by_key(struct cursor *cursor, int count, int key);
bool text_matches(const char *text, const char *wanted);

/* "4.09G" for "4.09 G". */
const char *compact(struct arena *arena, const char *figure);
int bound_style(const char *bound);

/* Draws a table's titles and the rows around the cursor. Returns the width that it used. */
int draw_table(struct app *app, struct canvas *canvas, struct box box, const struct table *table,
               struct cursor *cursor);

/* actions.c */
bool run_key(struct app *app, int key);
void open_command_line(struct app *app, const char *unused);
const char *footer_hints(struct app *app, int width);

/* modal.c */
void prompt_open(struct app *app, const struct prompt_kind *kind, const char *label, const char *text);
void prompt_key(struct app *app, int key);
struct picker *picker_open(struct app *app, const char *title, void (*choose)(struct app *, const struct pick *));
void picker_add(struct app *app, const char *label, const char *note, const char *value, bool marked);
void picker_key(struct app *app, int key);
bool picker_work(struct app *app);
void picker_draw(struct app *app, struct canvas *canvas, struct box box);
void pager_open(struct app *app, const char *title);
void pager_draw(struct app *app, struct canvas *canvas, struct box box);

/* Brings previews and searches up to date with what was typed, once typing pauses. */
void settle_modals(struct app *app);

#endif
