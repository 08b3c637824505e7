/* Jansson's tree as data. Jansson keeps no places, but it keeps the order of keys, so a cursor that steps through the
 * text beside the tree finds each value's line and column, and each number as it was written. */
#include "load/document.h"

#include "base/bounds.h"
#include "base/text.h"

struct walk {
    struct arena *arena;
    struct fault *fault;
    const unsigned char *at, *end;
    struct place place;
    json_t *json;
    node_taker *take;
    void *context;
    struct arena entry; /* the entry of `nodes` that is on offer */
    struct datum *root;
};

static void step(struct walk *walk)
{
    unsigned char byte = *walk->at++;
    walk->place.line += byte == '\n';
    walk->place.column = byte == '\n' ? 1 : walk->place.column + ((byte & 0xC0) != 0x80);
}

static bool between_values(const struct walk *walk)
{
    return walk->at < walk->end && (*walk->at <= ' ' || strchr(",:]}", *walk->at));
}

/* Passes the next string, bare word or opening bracket. A bare word is kept as the datum's text. */
static struct datum *next_token(struct walk *walk, struct arena *arena)
{
    while (between_values(walk))
        step(walk);
    struct datum *datum = NEW(arena, struct datum, 1);
    const unsigned char *start = walk->at;
    *datum = (struct datum){DATUM_TEXT, .quoted = *start == '"', .place = walk->place};
    step(walk);
    if (datum->quoted) {
        for (bool escaped = false; escaped || *walk->at != '"'; step(walk))
            escaped = !escaped && *walk->at == '\\';
        step(walk);
    } else if (*start != '[' && *start != '{') {
        while (!between_values(walk))
            step(walk);
        datum->text = arena_string(arena, (const char *)start, (size_t)(walk->at - start));
    }
    return datum;
}

static const struct datum *convert(struct walk *walk, struct arena *arena, json_t *json, int depth, bool are_nodes);

static void convert_list(struct walk *walk, struct arena *arena, json_t *json, struct datum *list, int depth,
                         bool are_nodes)
{
    list->kind = DATUM_LIST;
    list->items = NEW(arena, const struct datum *, json_array_size(json));
    for (size_t i = 0; i < json_array_size(json); i++) {
        bool passing = are_nodes && !list->count;
        const struct datum *item =
            convert(walk, passing ? &walk->entry : arena, json_array_get(json, i), depth + 1, false);
        if (!are_nodes || !walk->take(walk->context, walk->root, item))
            list->items[list->count++] = item;
        else if (passing)
            arena_free(&walk->entry);
        /* The graph grows into the memory that this frees. */
        json_array_set_new(json, i, json_null());
    }
}

static void convert_map(struct walk *walk, struct arena *arena, json_t *json, struct datum *map, int depth)
{
    const char *name;
    json_t *value;
    map->kind = DATUM_MAP;
    const struct datum **item = map->items = NEW(arena, const struct datum *, 2 * json_object_size(json));
    json_object_foreach (json, name, value) {
        struct datum *key = next_token(walk, arena);
        key->text = arena_strdup(arena, name);
        *item++ = key;
        *item++ = convert(walk, arena, value, depth + 1, !depth && walk->take && equal(name, "nodes"));
        map->count++;
    }
}

static const struct datum *convert(struct walk *walk, struct arena *arena, json_t *json, int depth, bool are_nodes)
{
    struct datum *datum = next_token(walk, arena);
    if (!depth)
        walk->root = datum;
    if (depth > MAX_DOCUMENT_DEPTH)
        fail(walk->fault, datum->place, "lists and mappings nest more than %d deep here; check for missing brackets",
             MAX_DOCUMENT_DEPTH);
    if (json_is_object(json))
        convert_map(walk, arena, json, datum, depth);
    else if (json_is_array(json))
        convert_list(walk, arena, json, datum, depth, are_nodes);
    else if (json_is_null(json))
        datum->kind = DATUM_NULL;
    else if (datum->quoted)
        datum->text = arena_strdup(arena, json_string_value(json));
    return datum;
}

static void convert_root(void *context)
{
    struct walk *walk = context;
    convert(walk, walk->arena, walk->json, 0, false);
}

const struct datum *document_from_json(struct arena *arena, struct fault *fault, const char *path, struct bytes bytes,
                                       json_t *root, node_taker *take, void *context)
{
    bytes = without_byte_order_mark(bytes);
    struct walk walk = {arena, fault, bytes.at, bytes.at + bytes.size, {path, 1, 1}, root, take, .context = context};
    bool done = attempt(fault, convert_root, &walk);
    json_decref(root);
    arena_adopt(arena, &walk.entry);
    if (!done)
        fail_again(fault);
    return walk.root;
}
