/* Built from libyaml's events, because its own tree keeps duplicate keys, ignores << and has no limits. */
#include "load/document.h"

#include "base/bounds.h"
#include "base/symbols.h"
#include "base/text.h"

#include <yaml.h>

struct anchor {
    const struct datum *datum;
    int64_t size;
};

#define NO_COMMENTS "JSON has no comments, and those of YAML start with #; remove this one"

struct reader {
    struct arena *arena;
    struct fault *fault;
    const char *path;
    struct bytes bytes;
    node_taker *take;
    void *context;
    yaml_parser_t parser;
    yaml_event_t event;
    struct arena scratch, entry;
    ARRAY(const struct datum *) stack;
    struct symbols anchor_names;
    ARRAY(struct anchor) anchors;
    int64_t values, aliased_values, anchored;
    const struct datum *root;
    json_error_t as_json; /* why the text is not JSON */
};

static struct place place_of(const struct reader *reader, yaml_mark_t mark)
{
    return (struct place){reader->path, (int)mark.line + 1, (int)mark.column + 1};
}

/* The parser often stops a line after the cause, so both lines are looked at. */
static const char *advice_for(const struct reader *reader)
{
    static const struct {
        const char *mark, *advice;
    } causes[] = {
        {"```", "remove the ``` lines that came with the pasted text"},
        {"\xC2\xA0", "replace the no-break space here, as pasted from a web page, with a plain one"},
        {"// ", "check the indentation, brackets and quotes here; a comment starts with #, not //"},
    };
    const char *problem = reader->parser.problem;
    size_t line = reader->parser.problem_mark.line, start = 0, end = 0;
    for (size_t passed = 0; end < reader->bytes.size && passed <= line; end++)
        if (reader->bytes.at[end] == '\n' && ++passed < line)
            start = end;
    for (size_t i = 0; i < LENGTH(causes); i++)
        if (memmem(reader->bytes.at + start, end - start, causes[i].mark, strlen(causes[i].mark)))
            return causes[i].advice;
    return strstr(problem, "cannot start any token") || strstr(problem, "tab")
               ? "indent with spaces, not tabs, and quote text that starts with @, ` or %"
               : "check the indentation, brackets and quotes here";
}

_Noreturn static void fail_to_parse(const struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    if (parser->error == YAML_MEMORY_ERROR)
        out_of_memory();
    bool is_named_as_text =
        has_suffix(reader->path, ".yaml") || has_suffix(reader->path, ".yml") || has_suffix(reader->path, ".json");
    if (parser->error == YAML_READER_ERROR && !is_named_as_text && memchr(reader->bytes.at, 0, reader->bytes.size))
        fail(
            reader->fault, IN_FILE(reader->path),
            "this is a binary file of no kind that graphcost reads; it opens YAML, ONNX, .pt2, GGUF, a config.json and "
            "PyTorch's traces");
    if (parser->error == YAML_READER_ERROR) {
        struct place place = {reader->path, 1, 1};
        for (size_t i = 0; i < MIN(parser->problem_offset, reader->bytes.size); i++)
            place = reader->bytes.at[i] == '\n' ? (struct place){reader->path, place.line + 1, 1}
                                                : (struct place){reader->path, place.line, place.column + 1};
        fail(reader->fault, place, "%s; if this is a graph or a config, save it as UTF-8 text", parser->problem);
    }
    if (has_suffix(reader->as_json.text, "near '/'"))
        fail(reader->fault, (struct place){reader->path, reader->as_json.line, reader->as_json.column}, NO_COMMENTS);
    /* Text that reads further as JSON than as YAML was meant to be JSON. */
    if (reader->as_json.line > (int)parser->problem_mark.line + 1)
        fail_json(reader->fault, reader->path, &reader->as_json);
    const char *advice = advice_for(reader);
    if (parser->context && parser->context_mark.line != parser->problem_mark.line)
        fail(reader->fault, place_of(reader, parser->problem_mark), "%s, %s from line %zu; %s", parser->problem,
             parser->context, parser->context_mark.line + 1, advice);
    fail(reader->fault, place_of(reader, parser->problem_mark), "%s; %s", parser->problem, advice);
}

static yaml_event_type_t advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    if (!yaml_parser_parse(&reader->parser, &reader->event))
        fail_to_parse(reader);
    return reader->event.type;
}

static const struct datum *read_value(struct reader *reader, struct arena *arena, int depth);

static const struct datum *read_alias(struct reader *reader, struct place place)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    symbol id = symbol_find(&reader->anchor_names, name);
    if (!id || !reader->anchors.at[id - 1].datum)
        fail(reader->fault, place,
             "the alias *%s needs an anchor &%s that ends before it; quote text that starts with *", name, name);
    reader->values += reader->anchors.at[id - 1].size;
    if ((reader->aliased_values += reader->anchors.at[id - 1].size) > MAX_ALIAS_VALUES)
        fail(reader->fault, place, "aliases expand to more than 20 million values; use blocks and `repeat` instead");
    return reader->anchors.at[id - 1].datum;
}

static void read_scalar(struct reader *reader, struct arena *arena, struct datum *datum)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    size_t length = reader->event.data.scalar.length;
    if (strlen(text) != length)
        fail(reader->fault, datum->place, "text cannot hold a NUL character; remove it");
    datum->text = arena_string(arena, text, length);
    datum->quoted = reader->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    bool is_null = !length || equal(text, "~") || equal(text, "null") || equal(text, "Null") || equal(text, "NULL");
    datum->kind = is_null && !datum->quoted ? DATUM_NULL : DATUM_TEXT;
}

static void pop_items(struct reader *reader, struct arena *arena, struct datum *datum, int base)
{
    datum->items = COPY(arena, const struct datum *, base ? reader->stack.at + base : reader->stack.at,
                        reader->stack.count - base);
    datum->count = (reader->stack.count - base) / (datum->kind == DATUM_MAP ? 2 : 1);
    reader->stack.count = base;
}

static void push(struct reader *reader, const struct datum *datum)
{
    PUSH(&reader->scratch, reader->stack, datum);
}

static void offer_nodes(struct reader *reader)
{
    int64_t anchored = reader->anchored;
    int base = reader->stack.count;
    bool kept = false;
    while (advance(reader) != YAML_SEQUENCE_END_EVENT) {
        const struct datum *entry = read_value(reader, kept ? reader->arena : &reader->entry, 2);
        struct datum root = {DATUM_MAP, base / 2, .items = reader->stack.at};
        if (!reader->take(reader->context, &root, entry))
            push(reader, entry);
        /* Once anything refers to an entry, it and all later ones stay. */
        kept = kept || reader->stack.count > base || reader->anchored > anchored;
        if (!kept)
            arena_free(&reader->entry);
    }
}

static void read_list(struct reader *reader, struct arena *arena, struct datum *datum, int depth, bool anchored)
{
    int base = reader->stack.count;
    datum->kind = DATUM_LIST;
    bool is_top_value = depth == 1 && base % 2 && reader->root;
    const char *key = is_top_value ? reader->stack.at[base - 1]->text : NULL;
    if (reader->take && !anchored && key && equal(key, "nodes")) {
        offer_nodes(reader);
    } else {
        while (advance(reader) != YAML_SEQUENCE_END_EVENT)
            push(reader, read_value(reader, arena, depth + 1));
    }
    pop_items(reader, arena, datum, base);
}

/* Whether the map that is being read has the key already. Large maps keep their keys in a table. */
static bool has_key(struct reader *reader, struct arena *arena, int base, struct symbols *keys, const char *key)
{
    enum { FEW = 32 };
    if (reader->stack.count - base < FEW) {
        for (int i = base; i < reader->stack.count; i += 2)
            if (equal(reader->stack.at[i]->text, key))
                return true;
        return false;
    }
    for (int i = base + 2 * keys->names.count; i < reader->stack.count; i += 2)
        intern(arena, keys, reader->stack.at[i]->text);
    return symbol_find(keys, key);
}

static void merge_maps(struct reader *reader, struct arena *arena, int base, struct symbols *keys,
                       const struct datum *maps)
{
    for (int i = 0; i < (maps->kind == DATUM_LIST ? maps->count : 1); i++) {
        const struct datum *map = datum_item(maps, i);
        for (int j = 0, count = datum_entries(reader->fault, map, "what << merges"); j < count; j++) {
            if (has_key(reader, arena, base, keys, datum_key(map, j)->text))
                continue;
            push(reader, datum_key(map, j));
            push(reader, datum_value(map, j));
        }
    }
}

static void read_map(struct reader *reader, struct arena *arena, struct datum *datum, int depth)
{
    int base = reader->stack.count;
    struct symbols keys = {0};
    const struct datum *merged = NULL;
    datum->kind = DATUM_MAP;
    if (!depth)
        reader->root = datum;
    while (advance(reader) != YAML_MAPPING_END_EVENT) {
        const struct datum *key = read_value(reader, arena, depth + 1);
        if (!key->text || !*key->text)
            fail(reader->fault, key->place,
                 "a key must be a name; check for a missing space after ':' or a stray bracket");
        if (!key->quoted && key->text[0] == '/' && (key->text[1] == '/' || key->text[1] == '*'))
            fail(reader->fault, key->place, NO_COMMENTS);
        bool merges = !key->quoted && equal(key->text, "<<");
        if (merges ? merged != NULL : has_key(reader, arena, base, &keys, key->text))
            fail(reader->fault, key->place, "the key '%s' is given twice; remove one", key->text);
        push(reader, key);
        advance(reader);
        push(reader, read_value(reader, arena, depth + 1));
        if (merges) {
            merged = reader->stack.at[reader->stack.count - 1];
            reader->stack.count -= 2;
        }
    }
    if (merged)
        merge_maps(reader, arena, base, &keys, merged);
    pop_items(reader, arena, datum, base);
}

static const struct datum *read_value(struct reader *reader, struct arena *arena, int depth)
{
    const yaml_event_t *event = &reader->event;
    struct place place = place_of(reader, event->start_mark);
    if (depth > MAX_DOCUMENT_DEPTH)
        fail(reader->fault, place, "lists and mappings nest more than %d deep here; check for missing brackets",
             MAX_DOCUMENT_DEPTH);
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, place);
    const yaml_char_t *name = event->type == YAML_SCALAR_EVENT           ? event->data.scalar.anchor
                              : event->type == YAML_SEQUENCE_START_EVENT ? event->data.sequence_start.anchor
                                                                         : event->data.mapping_start.anchor;
    symbol anchor = name ? intern(&reader->scratch, &reader->anchor_names, (const char *)name) : 0;
    if (anchor > reader->anchors.count)
        PUSH(&reader->scratch, reader->anchors, (struct anchor){0});
    reader->anchored += anchor != 0;
    int64_t before = reader->values++;
    struct datum *datum = NEW(arena, struct datum, 1);
    datum->place = place;
    if (event->type == YAML_SCALAR_EVENT)
        read_scalar(reader, arena, datum);
    else if (event->type == YAML_SEQUENCE_START_EVENT)
        read_list(reader, arena, datum, depth, anchor);
    else
        read_map(reader, arena, datum, depth);
    if (anchor)
        reader->anchors.at[anchor - 1] = (struct anchor){datum, reader->values - before};
    return datum;
}

static void read_stream(void *context)
{
    struct reader *reader = context;
    const struct datum *first = NULL;
    RESERVE(&reader->scratch, reader->stack, 64);
    advance(reader);
    while (advance(reader) == YAML_DOCUMENT_START_EVENT) {
        advance(reader);
        const struct datum *document = read_value(reader, reader->arena, 0);
        if (first && document->kind != DATUM_NULL)
            fail(reader->fault, document->place,
                 "a second document starts here, but a file holds one; remove the --- before it");
        if (document->kind != DATUM_NULL)
            first = document;
        advance(reader);
    }
    if (!first)
        fail_showing(
            reader->fault, (struct place){reader->path, 1, 1},
            "the file is empty; a graph needs at least `inputs` and `nodes`, as graphcost(5) describes:",
            "    inputs: {x: [8, 784]}\n    nodes:\n      - {op: linear, features: 256}\n      - {op: relu}\n");
    reader->root = first;
}

const struct datum *document_read(struct arena *arena, struct fault *fault, const char *path, struct bytes bytes,
                                  node_taker *take, void *context)
{
    struct reader reader = {arena, fault, path, bytes, take, .context = context};
    json_t *json = json_parse(bytes, JSON_REJECT_DUPLICATES, &reader.as_json);
    if (json)
        return document_from_json(arena, fault, path, bytes, json, take, context);
    if (!yaml_parser_initialize(&reader.parser))
        out_of_memory();
    yaml_parser_set_input_string(&reader.parser, bytes.at, bytes.size);
    bool done = attempt(fault, read_stream, &reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    arena_free(&reader.scratch);
    arena_adopt(arena, &reader.entry);
    if (!done)
        fail_again(fault);
    return reader.root;
}
