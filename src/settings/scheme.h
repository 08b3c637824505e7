/* A scheme is a param_dtype that gives each param a type of its own, as a quantising tool does. */
#ifndef SETTINGS_SCHEME_H
#define SETTINGS_SCHEME_H

#include "graph/frame.h"

/* What reads a param. The last of a graph's products is its head, if it has one. */
enum param_use { USE_OTHER, USE_TABLE, USE_CONV, USE_LINEAR, USE_LAST, USE_COUNT };

enum { MOST_FALLBACKS = 4 };

/* A scheme is asked before shapes are known, so it answers with types to try in turn. */
struct scheme_param {
    const char *name;
    enum param_use use;
    int rank;                      /* 0 if a node makes it */
    bool routes, in_layer;         /* of the product that reads it; see plan_routers and path_is_repeat */
    bool sums_last_axis;           /* else its rows run along the axis before the last, as in [in, out] */
    uint8_t types[MOST_FALLBACKS]; /* the first whose blocks divide its rows is taken, or else the last; 0 ends them */
};

struct scheme {
    const char *name, *description;
    const char *file;    /* of the script that defined it; NULL if shipped */
    enum dtype dtype;    /* that most params get */
    bool shares_answers; /* it treats all layers alike */
    bool is_advised;     /* `advise` tries those that are, in order, until one is enough */
    void (*choose)(const struct scheme *, struct fault *, const struct frame *top, struct scheme_param **, int count);
    void *script;
};

#endif
