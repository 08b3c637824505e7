#include "base/arena.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

/* An allocation of LARGE bytes or more has a chunk to itself, so that an array can grow by realloc. */
enum { CHUNK_SIZE = 32 * 1024, LARGE = 8 * 1024, ALIGNMENT = 8 };

struct chunk {
    struct chunk *next, *previous;
};

void out_of_memory(void)
{
    fputs("graphcost: out of memory\n", stderr);
    exit(2);
}

void arena_keep_pages(void)
{
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 8 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

static size_t checked_size(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        out_of_memory();
    return bytes;
}

static void *link_chunk(struct arena *arena, struct chunk *chunk)
{
    if (!chunk)
        out_of_memory();
    *chunk = (struct chunk){.next = arena->chunks};
    if (arena->chunks)
        arena->chunks->previous = chunk;
    arena->chunks = chunk;
    return chunk + 1;
}

static void unlink_chunk(struct arena *arena, const struct chunk *chunk)
{
    if (chunk->next)
        chunk->next->previous = chunk->previous;
    if (chunk->previous)
        chunk->previous->next = chunk->next;
    else
        arena->chunks = chunk->next;
}

static void *take(struct arena *arena, size_t bytes)
{
    if (bytes >= LARGE)
        return link_chunk(arena, malloc(sizeof(struct chunk) + bytes));
    bytes = (bytes + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (bytes > arena->left || !arena->next) {
        arena->next = link_chunk(arena, malloc(sizeof(struct chunk) + CHUNK_SIZE));
        arena->left = CHUNK_SIZE;
    }
    void *start = arena->next;
    arena->next += bytes;
    arena->left -= bytes;
    return start;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes = checked_size(count, size);
    if (bytes >= LARGE)
        return link_chunk(arena, calloc(1, sizeof(struct chunk) + bytes));
    return memset(take(arena, bytes), 0, bytes);
}

void *arena_copy(struct arena *arena, const void *source, size_t count, size_t size)
{
    size_t bytes = checked_size(count, size);
    void *copy = take(arena, bytes);
    return bytes ? memcpy(copy, source, bytes) : copy;
}

char *arena_string(struct arena *arena, const char *start, size_t length)
{
    char *copy = take(arena, length + 1);
    if (length)
        memcpy(copy, start, length);
    copy[length] = '\0';
    return copy;
}

char *arena_strdup(struct arena *arena, const char *string)
{
    return arena_string(arena, string, strlen(string));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *string = take(arena, size);
    va_start(args, format);
    vsnprintf(string, size, format, args);
    va_end(args);
    return string;
}

void arena_free(struct arena *arena)
{
    struct chunk *chunk = arena->chunks;
    *arena = (struct arena){0};
    while (chunk) {
        struct chunk *next = chunk->next;
        free(chunk);
        chunk = next;
    }
}

void *arena_owner_new(size_t size)
{
    struct arena arena = {0};
    struct arena *owner = arena_alloc(&arena, 1, size);
    *owner = arena;
    return owner;
}

void arena_owner_free(void *owner)
{
    if (owner)
        arena_free(owner);
}

void *array_reserve(struct arena *arena, void *items, int *capacity, size_t wanted, size_t size)
{
    size_t old_bytes = (size_t)*capacity * size;
    if (items && wanted <= (size_t)*capacity)
        return items;
    wanted = MAX(MAX(wanted, 4), (size_t)*capacity * 2);
    if (wanted > INT_MAX)
        out_of_memory();
    size_t bytes = checked_size(wanted, size);
    *capacity = (int)wanted;
    if (items && old_bytes >= LARGE) {
        struct chunk *chunk = (struct chunk *)items - 1;
        unlink_chunk(arena, chunk);
        return link_chunk(arena, realloc(chunk, sizeof *chunk + bytes));
    }
    void *grown = take(arena, bytes);
    return items ? memcpy(grown, items, old_bytes) : grown;
}

void arena_release(struct arena *arena, void *items, size_t bytes)
{
    if (bytes < LARGE)
        return;
    struct chunk *chunk = (struct chunk *)items - 1;
    unlink_chunk(arena, chunk);
    free(chunk);
}

void arena_adopt(struct arena *arena, struct arena *other)
{
    for (struct chunk *chunk = other->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        link_chunk(arena, chunk);
    }
    *other = (struct arena){0};
}
