#include "fuse/dag.h"

#include "base/heap.h"

#define LABEL_GAP ((int64_t)1 << 28)

/* Labels stay below 2^53, so that they sort as doubles. */
#define LAST_LABEL ((int64_t)1 << 53)

/* A search gives up after this many edges, which keeps fusion linear in the size of the graph. */
enum { FIRST_BUDGET = 16, LAST_BUDGET = 16384 };

static void spread_labels(struct dag *dag, int from)
{
    struct vertex *vertices = dag->vertices;
    int64_t base = vertices[from].label, span = 1;
    int end = vertices[from].next;
    for (; end != dag->count + 1 && vertices[end].label - base <= 4 * span * span; span++)
        end = vertices[end].next;
    int64_t gap = MIN((vertices[end].label - base) / span, LABEL_GAP);
    for (int at = vertices[from].next; at != end; at = vertices[at].next)
        vertices[at].label = base += gap;
}

static void insert_after(struct dag *dag, int previous, int vertex)
{
    struct vertex *vertices = dag->vertices;
    int next = vertices[previous].next;
    if (vertices[next].label - vertices[previous].label < 2)
        spread_labels(dag, previous);
    vertices[vertex].label =
        vertices[previous].label + MIN((vertices[next].label - vertices[previous].label) / 2, LABEL_GAP);
    vertices[vertex].previous = previous;
    vertices[vertex].next = next;
    vertices[previous].next = vertices[next].previous = vertex;
}

static void unlink_vertex(struct dag *dag, int vertex)
{
    const struct vertex *gone = &dag->vertices[vertex];
    dag->vertices[gone->previous].next = gone->next;
    dag->vertices[gone->next].previous = gone->previous;
}

static void append_edges(struct dag *dag, struct vertex *vertex, int direction, int head, int tail)
{
    if (!head)
        return;
    *(vertex->head[direction] ? &dag->links[vertex->tail[direction] - 1][direction] : &vertex->head[direction]) = head;
    vertex->tail[direction] = tail;
}

void dag_init(struct dag *dag, struct arena *arena, const struct result *result)
{
    int count = result->plan->nodes.count, start = count, end = count + 1;
    *dag = (struct dag){arena, result->edges.at, NEW(arena, struct vertex, count + 2), .count = count};
    dag->links = arena_alloc(arena, (size_t)result->edges.count, sizeof *dag->links);
    dag->vertices[start].next = end;
    dag->vertices[end] = (struct vertex){.label = LAST_LABEL, .previous = start};
    EACH (const int, node, result->unfolded) {
        dag->vertices[*node].parent = *node;
        if (result->nodes[*node].ordered)
            insert_after(dag, dag->vertices[end].previous, *node);
    }
    for (int i = 0; i < result->edges.count; i++) {
        append_edges(dag, &dag->vertices[dag->edges[i].producer], FORWARD, i + 1, i + 1);
        append_edges(dag, &dag->vertices[dag->edges[i].consumer], BACKWARD, i + 1, i + 1);
    }
}

int dag_find(struct dag *dag, int vertex)
{
    struct vertex *vertices = dag->vertices;
    while (vertices[vertex].parent != vertex)
        vertex = vertices[vertex].parent = vertices[vertices[vertex].parent].parent;
    return vertex;
}

/* Breadth first from the first `starts` of dag->reached, as far as the label `limit`. Targets are the
 * vertices whose visit is dag->visit - 1; meeting one from any vertex but a start closes a cycle. */
static enum merge search(struct dag *dag, int direction, int starts, int64_t limit, int budget)
{
    for (int i = 0; i < dag->reached.count; i++) {
        int root = dag->reached.at[i], before = 0;
        struct vertex *from = &dag->vertices[root];
        for (int *link = &from->head[direction]; *link;) {
            int id = *link;
            const struct edge *edge = &dag->edges[id - 1];
            int other = dag_find(dag, direction == FORWARD ? edge->consumer : edge->producer);
            struct vertex *to = &dag->vertices[other];
            if (other == root) {
                /* An edge that a merge made internal is dropped when it is first met. */
                *link = dag->links[id - 1][direction];
                if (!*link)
                    from->tail[direction] = before;
                continue;
            }
            before = id;
            link = &dag->links[id - 1][direction];
            if (budget-- == 0)
                return MERGE_TOO_FAR;
            if (to->visit == dag->visit - 1 && i >= starts)
                return MERGE_CYCLE;
            if (to->visit < dag->visit - 1 && (direction == FORWARD ? to->label < limit : to->label > limit)) {
                to->visit = dag->visit;
                PUSH(dag->arena, dag->reached, other);
            }
        }
    }
    return MERGE_DONE;
}

static void begin_search(struct dag *dag, const int *targets, int target_count, const int *starts, int start_count)
{
    dag->visit += 2;
    dag->reached.count = 0;
    for (int i = 0; i < target_count; i++)
        dag->vertices[targets[i]].visit = dag->visit - 1;
    for (int i = 0; i < start_count; i++)
        PUSH(dag->arena, dag->reached, starts[i]);
}

static void sort_by_label(const struct dag *dag, int *vertices, int count)
{
    if (count < 2)
        return;
    struct arena scratch = {0};
    struct heap_item *items = NEW(&scratch, struct heap_item, count);
    for (int i = 0; i < count; i++)
        items[i] = (struct heap_item){-(double)dag->vertices[vertices[i]].label, vertices[i]};
    sort_by_priority(items, count);
    for (int i = 0; i < count; i++)
        vertices[i] = items[i].id;
    arena_free(&scratch);
}

/* What the search reached must stay on its side of the merged vertex, which takes the far end's place. */
static void reorder(struct dag *dag, int direction, int near, int far, int kept)
{
    int *moved = dag->reached.at + 1, count = dag->reached.count - 1;
    sort_by_label(dag, moved, count);
    for (int i = 0; i < count; i++)
        unlink_vertex(dag, moved[i]);
    unlink_vertex(dag, near);
    int at = dag->vertices[far].previous;
    unlink_vertex(dag, far);
    insert_after(dag, at, kept);
    if (direction == FORWARD)
        at = kept;
    for (int i = 0; i < count; at = moved[i++])
        insert_after(dag, at, moved[i]);
}

enum merge dag_merge(struct dag *dag, int a, int b, int kept)
{
    bool in_order = dag->vertices[a].label < dag->vertices[b].label;
    const int ends[2] = {[BACKWARD] = in_order ? b : a, [FORWARD] = in_order ? a : b};
    /* Whichever end has less between it and the other answers first. */
    for (int budget = FIRST_BUDGET; budget <= LAST_BUDGET; budget *= 4) {
        for (int direction = BACKWARD; direction <= FORWARD; direction++) {
            int near = ends[direction], far = ends[!direction];
            begin_search(dag, ends, 2, &near, 1);
            enum merge found = search(dag, direction, 1, dag->vertices[far].label, budget);
            if (found == MERGE_TOO_FAR)
                continue;
            if (found == MERGE_CYCLE)
                return found;
            reorder(dag, direction, near, far, kept);
            struct vertex *gone = &dag->vertices[kept == a ? b : a];
            gone->parent = kept;
            for (int side = BACKWARD; side <= FORWARD; side++)
                append_edges(dag, &dag->vertices[kept], side, gone->head[side], gone->tail[side]);
            return MERGE_DONE;
        }
    }
    return MERGE_TOO_FAR;
}

enum merge dag_test(struct dag *dag, int *roots, int count)
{
    sort_by_label(dag, roots, count);
    begin_search(dag, roots, count, roots, count);
    return search(dag, BACKWARD, count, dag->vertices[roots[0]].label, LAST_BUDGET + 8 * count);
}

int dag_next(const struct dag *dag, int vertex)
{
    int next = dag->vertices[vertex < 0 ? dag->count : vertex].next;
    return next == dag->count + 1 ? -1 : next;
}
