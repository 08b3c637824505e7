#include "base/heap.h"

#include <stdlib.h>
#include <string.h>

void heap_push(struct arena *arena, struct heap *heap, double priority, int id)
{
    struct heap_item item = {priority, id};
    PUSH(arena, heap->items, item);
    struct heap_item *items = heap->items.at;
    int at = heap->items.count - 1;
    for (; at && comes_before(item, items[(at - 1) / 2]); at = (at - 1) / 2)
        items[at] = items[(at - 1) / 2];
    items[at] = item;
}

int heap_pop(struct heap *heap)
{
    struct heap_item *items = heap->items.at;
    int top = items[0].id, count = --heap->items.count, at = 0;
    for (int child = 1; child < count; child = 2 * at + 1) {
        child += child + 1 < count && comes_before(items[child + 1], items[child]);
        if (!comes_before(items[child], items[count]))
            break;
        items[at] = items[child];
        at = child;
    }
    items[at] = items[count];
    return top;
}

static int compare_items(const void *left, const void *right)
{
    const struct heap_item *a = left, *b = right;
    return comes_before(*b, *a) - comes_before(*a, *b);
}

void sort_by_priority(struct heap_item *items, int count)
{
    if (count > 1)
        qsort(items, (size_t)count, sizeof *items, compare_items);
}

void sort_largest_first(void *items, int count, size_t size, size_t offset)
{
    struct arena scratch = {0};
    const char *copy = arena_copy(&scratch, items, (size_t)count, size);
    struct heap_item *order = NEW(&scratch, struct heap_item, count);
    for (int i = 0; i < count; i++)
        order[i] = (struct heap_item){*(const double *)(copy + (size_t)i * size + offset), i};
    sort_by_priority(order, count);
    for (int i = 0; i < count; i++)
        memcpy((char *)items + (size_t)i * size, copy + (size_t)order[i].id * size, size);
    arena_free(&scratch);
}
