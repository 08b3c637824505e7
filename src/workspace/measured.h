/* What the ways of joining measured times to a result share. */
#ifndef WORKSPACE_MEASURED_H
#define WORKSPACE_MEASURED_H

#include "workspace/project.h"

/* A matcher gives each of the profile's nodes to at most one of the result's, or shares it among several. */
struct join {
    const struct project *project;
    const struct profile *profile;
    struct result *result;
    struct arena scratch;
    bool *matched; /* by the profile's node */
    bool told_of_trips;
    const char *trouble; /* why the profile cannot be of this result, if it cannot */
};

/* Adds to a node's measured time, and counts the profile's node as matched. */
void join_time(struct join *join, int node, int timed, double ms);

/* Shares one of the profile's times among nodes, in proportion to their predicted times. */
void join_shared(struct join *join, const int *nodes, int count, int timed);

/* The hash as a key of a symbol_map. */
static inline symbol hash_key(uint64_t hash)
{
    return (symbol)(hash >> 33 | 1);
}

/* measured_names.c */
void match_by_name(struct join *join);
void take_dims_by_name(struct project *project);

#endif
