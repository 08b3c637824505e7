/* Rows of figures, for one node or many, and the columns that show them. */
#ifndef VIEW_ROWS_H
#define VIEW_ROWS_H

#include "base/units.h"
#include "result/result.h"

/* One node, or several added up. Its figures are those of all their runs. */
struct row {
    const char *name;         /* NULL for a single node, whose name is made when it is shown */
    int node;                 /* the slowest of its nodes */
    int count, unknown, idle; /* idle nodes are folded or skipped */
    unsigned phases;          /* one bit for each that its nodes are in */
    bool mixed;               /* its nodes differ in operator */
    struct figures sum;
    double alone_launches;                  /* the runs of its nodes that do work */
    double peak_compute_ms, peak_memory_ms; /* its part of its launches' times at the device's peak rates */
    double peak_array_ms, vector_ms;        /* what the array and the vector unit would take at theirs */
    double measured_ms, compared_ms;        /* compared: the prediction for the nodes that were measured */
    double ideal_ms;                        /* what those would take at the device's peak rates */
    int measured;
    double bound_ms[BOUND_COUNT], phase_ms[PHASE_COUNT];
};

typedef ARRAY(struct row) row_array;

static inline bool node_is_idle(const struct result *result, int node)
{
    return result->nodes[node].status == STATUS_FOLDED || result->nodes[node].status == STATUS_SKIPPED;
}

/* Of all its runs. */
static inline double node_ms(const struct result *result, int node)
{
    return result->nodes[node].run->latency_ms * result->nodes[node].runs;
}

struct row node_row(const struct result *result, int node);
void row_add(const struct result *result, struct row *sum, const struct row *part);
struct row total_row(const struct result *result);

enum column_id {
    COLUMN_NAME,
    COLUMN_OP,
    COLUMN_SHAPE,
    COLUMN_DTYPE,
    COLUMN_NODES,
    COLUMN_FLOPS,
    COLUMN_MACS,
    COLUMN_WEIGHTED,
    COLUMN_TRAFFIC,
    COLUMN_RESIDENT,
    COLUMN_COMMUNICATION,
    COLUMN_IO,
    COLUMN_INTENSITY,
    COLUMN_COMPUTE_MS,
    COLUMN_MEMORY_MS,
    COLUMN_LATENCY,
    COLUMN_SHARE,
    COLUMN_BOUND,
    COLUMN_KERNEL,
    COLUMN_BASIS,
    COLUMN_GROUP,
    COLUMN_PEAK_COMPUTE,
    COLUMN_PEAK_BANDWIDTH,
    COLUMN_LAUNCHES,
    COLUMN_SAVED_BYTES,
    COLUMN_SAVED_LAUNCHES,
    COLUMN_SAVED_MS,
    COLUMN_MEASURED,
    COLUMN_ERROR,
    COLUMN_RATIO,
    COLUMN_EXCESS,
    COLUMN_USEFUL,
    COLUMN_CACHED,
    COLUMN_DURATION,
    COLUMN_PHASE,
    COLUMN_OF,
    COLUMN_DRAM,
    COLUMN_ENERGY,
    COLUMN_ARRAY_MS,
    COLUMN_VECTOR_MS,
    COLUMN_ARRAY_USE,
    COLUMN_COUNT
};

enum column_flag {
    IN_NODES = 1 << 0,     /* a key of each node in JSON */
    IN_ROWS = 1 << 1,      /* a key of each row of a roll-up in JSON */
    IF_MEASURED = 1 << 2,  /* it exists only beside measured times */
    EVEN_UNKNOWN = 1 << 3, /* a node that cannot be costed has it too */
    IF_ARRAY = 1 << 4,     /* it exists only on a device with an array */
};

/* CSV has the columns in this table's order, so a new one goes last. */
struct column {
    const char *key, *title, *aliases;
    enum unit unit;
    size_t offset; /* of its figure in a row, unless one of the functions gives it */
    double (*derive)(const struct result *, const struct row *);
    const char *(*text)(const struct result *, const struct row *, struct arena *);
    unsigned flags;
    const char *description;
};

extern const struct column columns[COLUMN_COUNT];

static inline bool column_applies(const struct result *result, enum column_id id)
{
    if (columns[id].flags & IF_ARRAY)
        return result->config.device.array_rows > 0;
    return result->measured_ms || !(columns[id].flags & IF_MEASURED);
}

/* Every device has DRAM bytes and some have energy, but only an accelerator shows them unasked. */
static inline bool column_is_telling(const struct result *result, enum column_id id)
{
    if (id == COLUMN_DRAM)
        return result->config.device.buffer_bytes > 0;
    if (id == COLUMN_ENERGY)
        return is_of_accelerator(&result->summary) && has_energy(&result->config.device);
    return column_applies(result, id);
}

enum column_id column_find(struct fault *fault, const char *name);

/* NaN if it is not known. */
double column_value(const struct result *result, const struct row *row, enum column_id id);

/* With units, "?" for unknown, and "-" where a figure does not apply. Words are those of JSON and CSV. */
const char *column_text(const struct result *result, const struct row *row, enum column_id id, struct arena *arena);

static inline const char *column_for_people(const struct result *result, const struct row *row, enum column_id id,
                                            struct arena *arena)
{
    const char *text = column_text(result, row, id, arena);
    return id == COLUMN_BASIS ? basis_for_people(text) : text;
}

const char *shape_label(const struct tensor *tensor, struct arena *arena);

/* Positions 0 to count, in the column's order: largest first, or text from A. `row_at` gives each row. */
typedef struct row row_getter(const struct result *result, const void *context, int position);
int *sort_rows(const struct result *result, struct arena *arena, int count, row_getter *row_at, const void *context,
               enum column_id column);

enum rollup { BY_NODE, BY_OP, BY_BLOCK, BY_GROUP, BY_PHASE, ROLLUP_COUNT };
extern const char *const rollup_names[ROLLUP_COUNT];

/* Every node that costs anything is in exactly one row. A `depth` of 0 lets the blocks' sizes choose it. */
row_array roll_up(const struct result *result, struct arena *arena, enum rollup by, int depth);

/* Its title, in which a rate names the graph's items: "tokens/s". A server's time is called the device's. */
const char *total_title(const struct graph *graph, bool of_server, const struct total *total, struct arena *arena);
const char *title_in_result(const struct result *result, const struct total *total, struct arena *arena);

/* A launch is called after its first node. */
const char *launch_name(const struct result *result, struct arena *arena, const struct launch *launch);

#endif
