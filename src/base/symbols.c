#include "base/symbols.h"

#include <string.h>

uint64_t hash_text(uint64_t hash, const char *start, size_t length)
{
    hash = hash_mix(hash, length);
    for (; length >= 8; start += 8, length -= 8) {
        uint64_t word;
        memcpy(&word, start, 8);
        hash = hash_mix(hash, word);
    }
    uint64_t tail = 0;
    for (size_t i = 0; i < length; i++)
        tail = tail << 8 | (unsigned char)start[i];
    return hash_mix(hash, tail);
}

static uint32_t hash_bytes(const char *start, size_t length)
{
    return (uint32_t)(hash_mix(hash_text(0, start, length), 1) >> 16);
}

static struct bucket *find_bucket(const struct symbols *table, uint32_t hash, const char *start, size_t length)
{
    for (uint32_t i = hash;; i++) {
        struct bucket *bucket = &table->buckets[i & table->mask];
        if (!bucket->id)
            return bucket;
        if (bucket->hash != hash)
            continue;
        const char *name = symbol_name(table, bucket->id);
        if (strncmp(name, start, length) == 0 && !name[length])
            return bucket;
    }
}

static void grow_buckets(struct arena *arena, struct symbols *table)
{
    uint32_t old_size = table->buckets ? table->mask + 1 : 0, size = MAX(old_size * 4, 64);
    struct bucket *buckets = NEW(arena, struct bucket, size);
    for (uint32_t i = 0; i < old_size; i++) {
        if (!table->buckets[i].id)
            continue;
        uint32_t at = table->buckets[i].hash;
        while (buckets[at & (size - 1)].id)
            at++;
        buckets[at & (size - 1)] = table->buckets[i];
    }
    arena_release(arena, table->buckets, old_size * sizeof *buckets);
    table->buckets = buckets;
    table->mask = size - 1;
}

symbol intern_span(struct arena *arena, struct symbols *table, const char *start, size_t length)
{
    length = length ? strnlen(start, length) : 0;
    if (!length)
        return 0;
    if ((uint32_t)table->names.count >= table->mask / 4 * 3)
        grow_buckets(arena, table);
    uint32_t hash = hash_bytes(start, length);
    struct bucket *bucket = find_bucket(table, hash, start, length);
    if (!bucket->id) {
        PUSH(arena, table->names, arena_string(arena, start, length));
        *bucket = (struct bucket){hash, table->names.count};
    }
    return bucket->id;
}

symbol intern(struct arena *arena, struct symbols *table, const char *string)
{
    return intern_span(arena, table, string, strlen(string));
}

symbol symbol_find_span(const struct symbols *table, const char *start, size_t length)
{
    if (!table->buckets || !length)
        return 0;
    length = strnlen(start, length);
    return find_bucket(table, hash_bytes(start, length), start, length)->id;
}

symbol symbol_find(const struct symbols *table, const char *string)
{
    return symbol_find_span(table, string, strlen(string));
}

static struct mapping *find_mapping(const struct symbol_map *map, symbol key)
{
    for (uint32_t i = (uint32_t)key * 2654435761U >> 4;; i++) {
        struct mapping *slot = &map->slots[i & map->mask];
        if (!slot->key || slot->key == key)
            return slot;
    }
}

void map_put(struct arena *arena, struct symbol_map *map, symbol key, int value)
{
    if (!key)
        return;
    if (map->count >= map->mask / 2) {
        struct symbol_map old = *map;
        map->mask = old.mask * 2 + 1 < 7 ? 7 : old.mask * 2 + 1;
        map->slots = NEW(arena, struct mapping, map->mask + 1);
        for (uint32_t i = 0; old.slots && i <= old.mask; i++)
            if (old.slots[i].key)
                *find_mapping(map, old.slots[i].key) = old.slots[i];
    }
    struct mapping *slot = find_mapping(map, key);
    map->count += !slot->key;
    *slot = (struct mapping){key, value};
}

int map_get(const struct symbol_map *map, symbol key)
{
    if (!map->count)
        return -1;
    const struct mapping *slot = find_mapping(map, key);
    return slot->key ? slot->value : -1;
}

static struct numbered *find_numbered(const struct numbering *numbering, uint64_t hash)
{
    for (uint32_t i = (uint32_t)(hash_mix(hash, 1) >> 16);; i++) {
        struct numbered *slot = &numbering->slots[i & numbering->mask];
        if (!slot->number || slot->hash == hash)
            return slot;
    }
}

int number_of(struct arena *arena, struct numbering *numbering, uint64_t hash)
{
    if ((uint32_t)numbering->count >= numbering->mask / 2) {
        struct numbering old = *numbering;
        numbering->mask = MAX(old.mask * 2 + 1, 15);
        numbering->slots = NEW(arena, struct numbered, numbering->mask + 1);
        for (uint32_t i = 0; old.slots && i <= old.mask; i++)
            if (old.slots[i].number)
                *find_numbered(numbering, old.slots[i].hash) = old.slots[i];
    }
    struct numbered *slot = find_numbered(numbering, hash);
    if (!slot->number)
        *slot = (struct numbered){hash, ++numbering->count};
    return slot->number - 1;
}

int known_number(const struct numbering *numbering, uint64_t hash)
{
    return numbering->slots ? find_numbered(numbering, hash)->number - 1 : -1;
}
