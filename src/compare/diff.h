/* Two results side by side. */
#ifndef COMPARE_DIFF_H
#define COMPARE_DIFF_H

#include "output/report.h"

/* A node or a row of a roll-up that differs between the sides, or that only one has. */
struct change {
    const char *name;          /* NULL for a single node, which goes by its own */
    int nodes[2];              /* on each side: the node, or a row's slowest; -1 where it is absent */
    const struct row *rows[2]; /* NULL for a single node, and where it is absent */
    double moved_ms;           /* by how much its time changed, either way */
};

typedef ARRAY(struct change) change_array;

struct diff {
    const struct result *a, *b;
    change_array changes; /* the largest change of time first */
    const struct total *totals[MOST_TABLE_COLUMNS];
    bool for_people;
};

/* changes.c. Of the options it takes `by` and `depth`; for people, repeats that changed alike share a row. */
struct diff diff_by(const struct result *a, const struct result *b, struct arena *arena,
                    const struct report_options *options);

const char *change_name(const struct diff *diff, const struct change *change, struct arena *arena);

/* Side 0 is a. A row of no nodes where the change is absent there. */
struct row change_row(const struct diff *diff, const struct change *change, int side);

/* diff.c. Tables for people, with these titles for the two sides. In brief, only totals that changed. */
struct table diff_totals(struct diff *diff, const char *a, const char *b, bool in_brief);
struct table diff_nodes(const struct diff *diff, const char *a, const char *b);
/* For a column of changes: "+2.00 ms", and with `describe_change` its percentage too. */
struct cell change_cell(struct arena *arena, double change, enum unit unit);
const char *describe_change(struct arena *arena, double before, double after, enum unit unit);
const char *describe_differences(const struct result *a, const struct result *b, struct arena *arena);
void write_diff(FILE *out, const struct result *a, const struct result *b, const struct report_options *options);

#endif
