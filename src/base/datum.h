/* A tree of text, lists and maps: what YAML, JSON and Lua tables are read into before they are interpreted. */
#ifndef BASE_DATUM_H
#define BASE_DATUM_H

#include "base/fault.h"

enum datum_kind { DATUM_NULL, DATUM_TEXT, DATUM_LIST, DATUM_MAP, DATUM_FUNCTION };

struct datum {
    enum datum_kind kind;
    int count;   /* items or entries; for a Lua function, its reference */
    bool quoted; /* text that is certainly not a number or a switch */
    const char *text;
    const struct datum **items; /* a map holds key, value, key, value */
    struct place place;
};

static inline const struct datum *datum_key(const struct datum *map, int i)
{
    return map->items[2 * (size_t)i];
}

static inline const struct datum *datum_value(const struct datum *map, int i)
{
    return map->items[2 * (size_t)i + 1];
}

/* NULL if the key is absent or null, or if this is no map. Keys match loosely. */
const struct datum *datum_get(const struct datum *map, const char *key);

/* Each fails, naming `what`, on a datum of another kind. NULL and null are an empty list or map. */
const char *datum_text(struct fault *fault, const struct datum *datum, const char *what);
double datum_real(struct fault *fault, const struct datum *datum, const char *what);
bool datum_switch(struct fault *fault, const struct datum *datum, const char *what);
int datum_entries(struct fault *fault, const struct datum *datum, const char *what);

/* A lone value counts as a list of one. */
int datum_length(struct fault *fault, const struct datum *datum, const char *what);
const struct datum *datum_item(const struct datum *datum, int i);

/* Fails on a key that is not among the words. */
void datum_check_keys(struct fault *fault, const struct datum *map, const char *words, const char *what);
_Noreturn void datum_fail_key(struct fault *fault, const struct datum *key, const char *words, const char *what);

#endif
