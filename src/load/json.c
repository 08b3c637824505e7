#include "load/json.h"

struct reading {
    json_t *root;
    void (*reader)(const json_t *, void *);
    void *context;
};

static void read_root(void *context)
{
    struct reading *reading = context;
    reading->reader(reading->root, reading->context);
}

void json_read(struct fault *fault, const char *path, struct bytes bytes, void (*reader)(const json_t *, void *),
               void *context)
{
    json_error_t error;
    bytes = without_byte_order_mark(bytes);
    struct reading reading = {json_loadb((const char *)bytes.at, bytes.size, JSON_DECODE_INT_AS_REAL, &error), reader,
                              context};
    if (!reading.root)
        fail(fault, (struct place){path, MAX(error.line, 1), MAX(error.column, 1)},
             "%s; this must be whole JSON, in UTF-8", error.text);
    bool done = attempt(fault, read_root, &reading);
    json_decref(reading.root);
    if (!done)
        fail_again(fault);
}
