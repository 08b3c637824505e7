/* Protocol buffers' wire format. Every read is bounded, and a field's payload is skipped, never touched. */
#ifndef LOAD_WIRE_H
#define LOAD_WIRE_H

#include "base/file.h"

/* The file that messages lie in, so that an error can give its offset. */
struct wire_source {
    struct fault *fault;
    const char *path;
    struct bytes file;
};

/* A message being read. After wire_next, the other members describe its current field. */
struct wire {
    const struct wire_source *source;
    struct bytes rest;
    uint64_t number;
    enum { WIRE_VARINT, WIRE_FIXED64, WIRE_BYTES, WIRE_FIXED32 = 5 } type;
    int64_t integer;    /* the bits of a varint or a fixed-width field */
    struct bytes bytes; /* of a length-delimited field; else empty */
};

typedef ARRAY(int64_t) cell_array;

static inline struct wire wire_open(const struct wire_source *source, struct bytes message)
{
    return (struct wire){.source = source, .rest = message};
}

bool wire_next(struct wire *wire);

/* The last field of a number in a message; its `number` is 0 if there is none. */
struct wire wire_find(const struct wire_source *source, struct bytes message, uint64_t number);

/* Appends a repeated field's values, packed or not. `width` is 4 or 8 for fixed-width ones, else 0. */
void wire_append(const struct wire *field, int width, struct arena *arena, cell_array *values);

#endif
