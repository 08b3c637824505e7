/* YAML and JSON, into a tree of data. */
#ifndef LOAD_DOCUMENT_H
#define LOAD_DOCUMENT_H

#include "base/datum.h"
#include "load/json.h"

/* Is offered each entry of the top-level list `nodes`, with the top level as far as it has been read. An
 * entry that it takes is left out of the tree, so that a large graph is never held as one. */
typedef bool node_taker(void *context, const struct datum *root, const struct datum *entry);

/* `path` must outlive the tree. `take` may be NULL. */
const struct datum *document_read(struct arena *arena, struct fault *fault, const char *path, struct bytes bytes,
                                  node_taker *take, void *context);

/* The same for text that Jansson has parsed into `root`, which is released. */
const struct datum *document_from_json(struct arena *arena, struct fault *fault, const char *path, struct bytes bytes,
                                       json_t *root, node_taker *take, void *context);

#endif
