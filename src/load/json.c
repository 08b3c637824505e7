#include "load/json.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Without its end, since the text goes on. */
static void overwrite(char *at, const char *with)
{
    while (*with)
        *at++ = *with++;
}

/* Rewrites the number at `at` if Jansson would refuse it, and returns its length, which stays as it was. */
static size_t mend_number(char *at)
{
    size_t length = strspn(at, "-+.0123456789eENaInfity");
    if (length == strlen("NaN") && memcmp(at, "NaN", length) == 0)
        overwrite(at, "\"\" ");
    else if (length >= 8 && memcmp(at + length - 8, "Infinity", 8) == 0)
        overwrite(at + length - 8, "1.00e308");
    char *end;
    errno = 0;
    (void)strtoll(at, &end, 10);
    if (errno == ERANGE && end == at + length)
        overwrite(end - 2, "e2");
    return length;
}

static void mend_numbers(char *text)
{
    for (bool quoted = false; *text;) {
        if (!quoted && strchr("-0123456789NI", *text)) {
            text += mend_number(text);
            continue;
        }
        quoted ^= *text == '"';
        text += *text == '\\' && text[1] ? 2 : 1;
    }
}

json_t *json_parse(struct bytes bytes, size_t flags, json_error_t *error)
{
    bytes = without_byte_order_mark(bytes);
    json_t *root = json_loadb(bytes.size ? (const char *)bytes.at : "", bytes.size, flags, error);
    if (root || !bytes.size || !strchr("{[ \t\r\n", bytes.at[0]))
        return root;
    struct arena arena = {0};
    char *copy = arena_string(&arena, (const char *)bytes.at, bytes.size);
    mend_numbers(copy);
    if (memcmp(copy, bytes.at, bytes.size) != 0)
        root = json_loadb(copy, bytes.size, flags, error);
    arena_free(&arena);
    return root;
}

void fail_json(struct fault *fault, const char *path, const json_error_t *error)
{
    fail(fault, (struct place){path, MAX(error->line, 1), MAX(error->column, 1)},
         "%s; this must be whole JSON, in UTF-8", error->text);
}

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
    struct reading reading = {json_parse(bytes, 0, &error), reader, context};
    if (!reading.root)
        fail_json(fault, path, &error);
    bool done = attempt(fault, read_root, &reading);
    json_decref(reading.root);
    if (!done)
        fail_again(fault);
}
