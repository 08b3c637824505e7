/* JSON, as tools write it. */
#ifndef LOAD_JSON_H
#define LOAD_JSON_H

#include "base/file.h"

#include <jansson.h>

/* NULL, with the reason in `error`, if the bytes are not JSON. Integers of 64 bits stay whole. What Python writes
 * beyond the standard is taken too: a longer integer becomes a real, Infinity 1e308, and NaN an empty string. */
json_t *json_parse(struct bytes bytes, size_t flags, json_error_t *error);
_Noreturn void fail_json(struct fault *fault, const char *path, const json_error_t *error);

/* The value is freed when `reader` ends. */
void json_read(struct fault *fault, const char *path, struct bytes bytes, void (*reader)(const json_t *, void *),
               void *context);

#endif
