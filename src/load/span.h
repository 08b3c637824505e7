/* Finding values in JSON text without building them, so that a reader of a large file parses only what it needs. */
#ifndef LOAD_SPAN_H
#define LOAD_SPAN_H

#include "base/text.h"

/* One value as it is written, quotes and all. All zeroes is a value that is absent. */
struct span {
    const char *at;
    size_t size;
};

/* Past any blanks, comments, and lines of ``` that came with pasted text. */
const char *span_skip_blanks(const char *at, const char *end);

/* Where the value that starts at `at` ends, or NULL if that is not before `end`. Only quotes and brackets are read. */
const char *span_value_end(const char *at, const char *end);

/* Sets values[i] to the object's member keys[i], in any letter case. The keys end with NULL. False if the span is
 * neither absent nor an object. */
bool span_members(struct span object, const char *const *keys, struct span *values);

/* Whether it is a string that is, or starts with, this plain text in any letter case. */
bool span_is(struct span span, const char *text);
bool span_starts(struct span span, const char *text);

/* A string's text; NULL for any other value. */
const char *span_text(struct arena *arena, struct span span);

/* The number, quoted or not, times `scale` and rounded. False if it is no number or does not fit in 62 bits. */
bool span_integer(struct span span, int scale, int64_t *value);

#endif
