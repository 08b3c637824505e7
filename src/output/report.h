/* The reports that commands print. */
#ifndef OUTPUT_REPORT_H
#define OUTPUT_REPORT_H

#include "draw/canvas.h"
#include "draw/table.h"
#include "explain/explain.h"
#include "search/sweep.h"
#include "view/repeats.h"

struct report_options {
    enum format format;
    enum rollup by;
    int sort;  /* a column, or -1 */
    int top;   /* -1 for all */
    int depth; /* of --by block; 0 to choose */
    int width;
    bool ascii;
    bool unfold;                   /* a table for people lists each repeat apart, as JSON and CSV always do */
    bool quiet;                    /* CSV's warnings are not written to standard error */
    ARRAY(enum column_id) columns; /* empty for the usual ones */
};

#define DEFAULT_REPORT_OPTIONS ((struct report_options){.sort = -1, .top = -1, .width = PLAIN_WIDTH})

void write_report(FILE *out, const struct result *result, const struct report_options *options);

static inline bool is_for_people(const struct report_options *options)
{
    return options->format != FORMAT_JSON && options->format != FORMAT_CSV;
}

/* By time, but a trace by the measured time that is not accounted for. `result` may be NULL. */
int usual_sort(const struct result *result);

/* Whether requests are served together, and not as a server takes them. Output that has no describe_setup has the
 * note. */
bool is_static_batch(const struct summary *summary);
void write_price_note(FILE *out, const struct summary *summary, const struct report_options *options);
void write_batch_note(FILE *out, const struct summary *summary, const struct report_options *options);

/* "gpt2  default (generic)  fusion none  f32", and "batch=1 seq=128". */
const char *describe_setup(const struct result *result, struct arena *arena);
const char *describe_dims(const struct result *result, struct arena *arena);

/* Whether people are shown it, and whether it is one of the few that decide a job. */
bool total_is_shown(const struct result *result, const struct total *total);
bool total_is_headline(const struct total *total);

void write_totals(FILE *out, const struct result *result, const struct report_options *options);

/* Nothing if the range is unknown. `subject` is like "The time". */
void write_range_note(FILE *out, const char *subject, const struct summary *summary,
                      const struct report_options *options);

#define SHARE_OF_A_REQUEST "The time, work and nodes are one mean request's share of a device's."

void write_paragraph(FILE *out, const struct report_options *options, const char *format, ...) PRINTF_LIKE(3, 4);
void write_warnings(FILE *out, const string_array *warnings, const struct report_options *options);

/* For a chart beside a table. */
enum { WIDEST_CHART = 100 };
struct canvas chart_canvas(struct arena *arena, const struct report_options *options);

/* launch.c: the command line that runs the job under its stack. Fails if there is none. */
const char *launch_command(const struct result *result, struct arena *arena, struct fault *fault);
void write_launch(FILE *out, const char *command);

/* sweep.c. The chart is drawn only if `figure` is given. */
const char *describe_front(const struct sweep *sweep, int count, struct arena *arena);
void write_sweep(FILE *out, const struct sweep *sweep, const struct total *figure,
                 const struct report_options *options);

/* convert.c. `path` is where the file will be, for the paths of scripts. */
void write_graph(FILE *out, const struct graph *graph, const struct config *config, const char *path);

/* NULL unless that file will need a script to open. */
const char *warning_of_scripts(struct arena *arena, const struct graph *graph);

/* preset.c: a script that defines the device, on a base that has no kernels. */
void write_preset(FILE *out, const struct device *device, const struct device *base);

#endif
