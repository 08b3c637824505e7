#include "graph/builder.h"

#include "base/bounds.h"

void graph_declare(struct graph *graph, struct block *block, struct declaration declaration)
{
    PUSH(&graph->arena, block->declarations, declaration);
}

symbol graph_declare_sized(struct graph *graph, struct block *block, struct place place, const char *name,
                           enum role role, enum dtype dtype, const int64_t *dims, int rank)
{
    symbol id = graph_intern(graph, name);
    graph_declare(graph, block,
                  (struct declaration){id, role, dtype, .place = place, .shape = graph_integers(graph, dims, rank)});
    return id;
}

void graph_add_node(struct graph *graph, struct fault *fault, struct block *block, struct node node)
{
    if (block->nodes.count == MAX_NODES)
        fail(fault, node.place, "the graph has more than 16 million nodes");
    PUSH(&graph->arena, block->nodes, node);
}

void graph_set_outputs(struct graph *graph, struct block *block, struct place place, const symbol *names, int count)
{
    block->outputs = (int_array){COPY(&graph->arena, int, names, count), count, count};
    block->lists_outputs = true;
    block->outputs_place = place;
}

void add_attr(struct graph *graph, struct node *node, struct attr attr)
{
    /* The array doubles when its count reaches a power of two, so it needs no capacity. */
    if ((node->attr_count & (node->attr_count - 1)) == 0) {
        struct attr *grown = NEW(&graph->arena, struct attr, MAX(2 * node->attr_count, 1));
        for (int i = 0; i < node->attr_count; i++)
            grown[i] = node->attrs[i];
        node->attrs = grown;
    }
    attr.name = graph_name(graph, graph_intern(graph, attr.name));
    node->attrs[node->attr_count++] = attr;
}

void add_int_attr(struct graph *graph, struct node *node, const char *name, enum attr_type type, int64_t value)
{
    add_attr(graph, node, (struct attr){name, type, .numbers = graph_integers(graph, &value, 1)});
}

void add_ints_attr(struct graph *graph, struct node *node, const char *name, const int64_t *values, int count)
{
    add_attr(graph, node, (struct attr){name, ATTR_INTS, true, .numbers = graph_integers(graph, values, count)});
}

void add_text_attr(struct graph *graph, struct node *node, const char *name, const char *text)
{
    add_attr(graph, node, (struct attr){name, ATTR_TEXT, .text = arena_strdup(&graph->arena, text)});
}
