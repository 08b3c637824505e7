/* JSON that tools wrote: profiles, and earlier reports. */
#ifndef LOAD_JSON_H
#define LOAD_JSON_H

#include "base/file.h"

#include <jansson.h>

/* The value is freed when `reader` ends. */
void json_read(struct fault *fault, const char *path, struct bytes bytes, void (*reader)(const json_t *, void *),
               void *context);

#endif
