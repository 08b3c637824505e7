#include "load/events.h"

#include "base/symbols.h"

#include <limits.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

enum { FIRST_WINDOW = 1 << 18 };

/* A window on the text: all of a plain file, or the part of a gzipped one from the value that is being read. */
struct event_stream {
    struct fault *fault;
    struct event_reader reader;
    const char *start, *at, *end;
    struct place origin; /* of the window's start */
    int events;

    bool more; /* there is text to inflate after the window */
    z_stream zlib;
    struct bytes packed; /* what zlib has not been given yet */
    char *buffer;
    size_t capacity;
    uint64_t inflated;
};

bool is_gzipped(struct bytes bytes)
{
    return bytes.size >= 2 && bytes.at[0] == 0x1f && bytes.at[1] == 0x8b;
}

char opening_bracket(struct bytes bytes)
{
    bytes = without_byte_order_mark(bytes);
    if (!bytes.size)
        return 0;
    const char *end = (const char *)bytes.at + bytes.size, *at = span_skip_blanks((const char *)bytes.at, end);
    return (char)(at < end && (*at == '[' || *at == '{') ? *at : 0);
}

static struct place place_of(const struct event_stream *stream, const char *target)
{
    int64_t line = stream->origin.line, column = stream->origin.column;
    const char *at = stream->start;
    for (const char *newline; at < target && (newline = memchr(at, '\n', (size_t)(target - at))); at = newline + 1) {
        line++;
        column = 1;
    }
    return (struct place){stream->origin.file, (int)MIN(line, INT_MAX), (int)MIN(column + (target - at), INT_MAX)};
}

_Noreturn static void fail_cut_short(const struct event_stream *stream)
{
    fail(stream->fault, place_of(stream, stream->at),
         "the file ends before its JSON does; it was cut short, so copy or record it again");
}

static void inflate_some(struct event_stream *stream)
{
    z_stream *zlib = &stream->zlib;
    if (!zlib->avail_in) {
        zlib->next_in = stream->packed.at;
        zlib->avail_in = (uInt)MIN(stream->packed.size, INT_MAX);
        stream->packed = (struct bytes){stream->packed.at + zlib->avail_in, stream->packed.size - zlib->avail_in};
    }
    int status = inflate(zlib, Z_NO_FLUSH);
    if (status == Z_STREAM_END)
        stream->more = is_gzipped((struct bytes){zlib->next_in, zlib->avail_in}) && inflateReset(zlib) == Z_OK;
    else if (status != Z_OK)
        fail(stream->fault, IN_FILE(stream->origin.file), "this gzip file is %s; copy or record it again",
             status == Z_BUF_ERROR ? "cut short" : "damaged");
}

/* Moves the window on, keeping the text from `at`. False at the end of the file. */
static bool refill(struct event_stream *stream)
{
    size_t kept = (size_t)(stream->end - stream->at);
    if (!stream->more)
        return false;
    stream->origin = place_of(stream, stream->at);
    if (kept >= (size_t)MAX_EVENT_MIB << 20)
        fail(stream->fault, stream->origin, "one value in a trace may hold %d MiB at most", MAX_EVENT_MIB);
    if (kept)
        memmove(stream->buffer, stream->at, kept);
    if (kept == stream->capacity) {
        stream->capacity = MAX(2 * kept, FIRST_WINDOW);
        char *grown = realloc(stream->buffer, stream->capacity);
        if (!grown)
            out_of_memory();
        stream->buffer = grown;
    }
    stream->zlib.next_out = (Bytef *)stream->buffer + kept;
    stream->zlib.avail_out = (uInt)(stream->capacity - kept);
    while (stream->more && stream->zlib.avail_out)
        inflate_some(stream);
    stream->start = stream->at = stream->buffer;
    stream->end = (const char *)stream->zlib.next_out;
    stream->inflated += (size_t)(stream->end - stream->start) - kept;
    if (stream->inflated > (uint64_t)MAX_INFLATED_GIB << 30)
        fail(stream->fault, IN_FILE(stream->origin.file), "a trace may inflate to %d GiB at most; record fewer steps",
             MAX_INFLATED_GIB);
    return true;
}

/* The next character that is not blank, or EOF. Three are needed to tell whether a comment starts. */
static int peek(struct event_stream *stream)
{
    const char *next;
    do
        next = span_skip_blanks(stream->at, stream->end);
    while (stream->end - next < 3 && refill(stream));
    stream->at = next;
    return next < stream->end ? (unsigned char)*next : EOF;
}

static bool takes(struct event_stream *stream, char mark)
{
    bool found = peek(stream) == mark;
    stream->at += found;
    return found;
}

/* Fails unless one of the marks is next. */
static void expect(struct event_stream *stream, const char *marks, const char *what)
{
    int next = peek(stream);
    if (next == EOF)
        fail_cut_short(stream);
    if (!next || !strchr(marks, next))
        fail(stream->fault, place_of(stream, stream->at),
             "%s should stand here; a profile must be whole JSON, in UTF-8", what);
}

/* The span lasts until the stream is next read. */
static struct span take_value(struct event_stream *stream)
{
    const char *end;
    peek(stream);
    while (!(end = span_value_end(stream->at, stream->end)))
        if (!refill(stream))
            fail_cut_short(stream);
    struct span value = {stream->at, (size_t)(end - stream->at)};
    stream->at = end;
    return value;
}

static void count_event(struct event_stream *stream)
{
    if (++stream->events > MAX_EVENTS)
        fail(stream->fault, IN_FILE(stream->origin.file),
             "a trace may hold %d million events at most; record fewer steps", MAX_EVENTS / 1000000);
}

static void read_event(struct event_stream *stream)
{
    static const char *const keys[] = {"ph", "cat", "name", "pid", "tid", "ts", "dur", "args", NULL};
    struct span values[LENGTH(keys)];
    expect(stream, "{", "an event, in { },");
    struct span text = take_value(stream);
    const char *next = stream->at;
    /* While the reader looks at the event, the stream stands at its start, which is the place of any error. */
    stream->at = text.at;
    count_event(stream);
    if (!span_members(text, keys, values))
        event_fail(&(struct event){.stream = stream}, "is not valid JSON");
    stream->reader.event(stream->reader.context, &(struct event){values[0], values[1], values[2], values[3], values[4],
                                                                 values[5], values[6], values[7], stream});
    stream->at = next;
}

static void read_list(struct event_stream *stream)
{
    expect(stream, "[", "a list of events");
    for (stream->at++; !takes(stream, ']'); takes(stream, ',')) {
        read_event(stream);
        expect(stream, ",]", "a comma");
    }
}

static void read_member(struct event_stream *stream)
{
    char copy[64];
    count_event(stream);
    expect(stream, "\"", "a key in double quotes");
    struct span key = take_value(stream);
    key.size = MIN(key.size, sizeof copy);
    key.at = memcpy(copy, key.at, key.size);
    expect(stream, ":", "a colon");
    stream->at++;
    if (span_is(key, "traceEvents")) {
        read_list(stream);
        return;
    }
    struct span value = take_value(stream);
    if (stream->reader.member)
        stream->reader.member(stream->reader.context, key, value);
}

static void read_stream(void *context)
{
    struct event_stream *stream = context;
    refill(stream);
    struct bytes first = {(const unsigned char *)stream->at, (size_t)(stream->end - stream->at)};
    stream->at += first.size - without_byte_order_mark(first).size;
    if (stream->buffer && peek(stream) != '[' && peek(stream) != '{')
        fail(stream->fault, IN_FILE(stream->origin.file),
             "this file is compressed, and is no trace; unpack it with gunzip first");
    expect(stream, "[{", "the [ or { that starts a profile or a trace");
    if (!takes(stream, '{')) {
        read_list(stream);
    } else {
        for (; !takes(stream, '}'); takes(stream, ',')) {
            read_member(stream);
            expect(stream, ",}", "a comma");
        }
    }
    if (peek(stream) != EOF)
        fail(stream->fault, place_of(stream, stream->at),
             "text follows the end of the JSON; keep one profile to a file");
}

void read_events(struct fault *fault, const char *path, struct bytes bytes, struct event_reader reader)
{
    struct event_stream stream = {fault, reader, .origin = {path, 1, 1}, .more = is_gzipped(bytes), .packed = bytes};
    stream.start = stream.at = bytes.size ? (const char *)bytes.at : "";
    stream.end = stream.start + (stream.more ? 0 : bytes.size);
    if (inflateInit2(&stream.zlib, MAX_WBITS + 16) != Z_OK)
        out_of_memory();
    bool done = attempt(fault, read_stream, &stream);
    inflateEnd(&stream.zlib);
    free(stream.buffer);
    if (!done)
        fail_again(fault);
}

void event_fail(const struct event *event, const char *trouble)
{
    const struct event_stream *stream = event->stream;
    fail(stream->fault, place_of(stream, stream->at), "this event %s; the file is damaged, so copy or record it again",
         trouble);
}

struct interval event_interval(const struct event *event)
{
    int64_t start = 0, duration;
    if (!span_integer(event->duration, 1000, &duration) || duration < 0)
        event_fail(event, "has no valid \"dur\"");
    if (event->start.size && !span_integer(event->start, 1000, &start))
        event_fail(event, "has no valid \"ts\"");
    return (struct interval){start, start + duration};
}

void event_args(const struct event *event, const char *const *keys, struct span *values)
{
    if (!span_members(event->args, keys, values))
        event_fail(event, "has \"args\" that are not a JSON object");
}

static uint64_t hash_span(uint64_t hash, struct span span)
{
    for (size_t i = 0; i < span.size; i++)
        hash = span.at[i] == '"' ? hash : hash_mix(hash, (unsigned char)span.at[i]);
    return hash_mix(hash, ',');
}

uint64_t event_thread(const struct event *event)
{
    return hash_span(hash_span(0, event->process), event->thread);
}
