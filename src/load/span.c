#include "load/span.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

static bool starts_with(const char *at, const char *end, const char *mark)
{
    return (size_t)(end - at) >= strlen(mark) && memcmp(at, mark, strlen(mark)) == 0;
}

static const char *past(const char *at, const char *end, const char *mark)
{
    const char *found = memmem(at, (size_t)(end - at), mark, strlen(mark));
    return found ? found + strlen(mark) : end;
}

const char *span_skip_blanks(const char *at, const char *end)
{
    while (at < end) {
        if (*at == ' ' || (*at >= '\t' && *at <= '\r'))
            at++;
        else if (*at == '#' || starts_with(at, end, "//") || starts_with(at, end, "```"))
            at = past(at, end, "\n");
        else if (starts_with(at, end, "/*"))
            at = past(at + 2, end, "*/");
        else
            break;
    }
    return at;
}

static const char *string_end(const char *at, const char *end)
{
    for (at++; at < end; at++) {
        if (*at == '"')
            return at + 1;
        if (*at == '\\' && ++at == end)
            break;
    }
    return NULL;
}

const char *span_value_end(const char *at, const char *end)
{
    if (at < end && *at != '"' && *at != '{' && *at != '[') {
        while (at < end && (unsigned char)*at > ' ' && *at != ',' && *at != ']' && *at != '}')
            at++;
        return at < end ? at : NULL;
    }
    for (size_t depth = 0; at < end;) {
        if (*at != '"') {
            depth += *at == '{' || *at == '[';
            depth -= *at == '}' || *at == ']';
            at++;
        } else if (!(at = string_end(at, end))) {
            break;
        }
        if (!depth)
            return at;
    }
    return NULL;
}

static struct span take_value(const char **at, const char *end)
{
    const char *start = *at, *stop = span_value_end(start, end);
    if (!stop)
        return (struct span){0};
    *at = span_skip_blanks(stop, end);
    return (struct span){start, (size_t)(stop - start)};
}

static bool take_mark(const char **at, const char *end, char mark)
{
    if (*at == end || **at != mark)
        return false;
    *at = span_skip_blanks(*at + 1, end);
    return true;
}

bool span_members(struct span object, const char *const *keys, struct span *values)
{
    for (int i = 0; keys[i]; i++)
        values[i] = (struct span){0};
    if (!object.size)
        return true;
    const char *at = object.at, *end = at + object.size;
    if (!take_mark(&at, end, '{'))
        return false;
    while (!take_mark(&at, end, '}')) {
        struct span key = take_value(&at, end);
        if (!key.size || *key.at != '"' || !take_mark(&at, end, ':'))
            return false;
        struct span value = take_value(&at, end);
        if (!take_mark(&at, end, ',') && !starts_with(at, end, "}"))
            return false;
        for (int i = 0; keys[i]; i++)
            if ((keys[i][0] | ' ') == (key.at[1] | ' ') && span_is(key, keys[i]))
                values[i] = value;
    }
    return true;
}

bool span_starts(struct span span, const char *text)
{
    size_t length = strlen(text);
    return span.size >= length + 2 && *span.at == '"' && strncasecmp(span.at + 1, text, length) == 0;
}

bool span_is(struct span span, const char *text)
{
    return span.size == strlen(text) + 2 && span_starts(span, text);
}

const char *span_text(struct arena *arena, struct span span)
{
    if (span.size < 2 || *span.at != '"')
        return NULL;
    /* Profilers write names as they find them, so one that is not valid JSON is kept as it stands. */
    json_t *string = memchr(span.at, '\\', span.size) ? json_loadb(span.at, span.size, JSON_DECODE_ANY, NULL) : NULL;
    const char *text =
        string ? arena_strdup(arena, json_string_value(string)) : arena_string(arena, span.at + 1, span.size - 2);
    json_decref(string);
    return text;
}

bool span_integer(struct span span, int scale, int64_t *value)
{
    char text[64], *end;
    if (span.size > 2 && *span.at == '"')
        span = (struct span){span.at + 1, span.size - 2};
    if (!span.size || span.size >= sizeof text)
        return false;
    memcpy(text, span.at, span.size);
    text[span.size] = '\0';
    /* Microseconds since 1970 leave a double no room for their nanoseconds. */
    long double number = strtold(text, &end) * scale;
    if (*end || !(fabsl(number) < 0x1p62))
        return false;
    *value = llroundl(number);
    return true;
}
