/* A priority queue of ids: highest priority first, and the lowest id among equals. */
#ifndef BASE_HEAP_H
#define BASE_HEAP_H

#include "base/arena.h"

struct heap_item {
    double priority;
    int id;
};

struct heap {
    ARRAY(struct heap_item) items;
};

void heap_push(struct arena *arena, struct heap *heap, double priority, int id);
int heap_pop(struct heap *heap);

/* Sorts into the order in which a heap would give the items. */
void sort_by_priority(struct heap_item *items, int count);

/* Sorts an array of structs by a member that is a double. Equal ones keep their order. */
#define SORT_LARGEST_FIRST(array, type, member) \
    sort_largest_first((array).at, (array).count, sizeof(type), offsetof(type, member))
void sort_largest_first(void *items, int count, size_t size, size_t offset);

static inline bool comes_before(struct heap_item a, struct heap_item b)
{
    return a.priority > b.priority || (a.priority == b.priority && a.id < b.id);
}

#endif
