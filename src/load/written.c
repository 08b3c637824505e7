/* Resolving a graph that a person wrote, who is told of more than the first thing that is amiss. */
#include "load/load.h"

/* Without `outputs`, all that nothing reads is an output. If only some of those nodes have names, one was most likely
 * meant to be read: the first, since a graph ends with its result. */
static void warn_of_loose_end(struct graph *graph, struct arena *scratch, const bool *named)
{
    const struct block *top = &graph->top;
    bool *read = NEW(scratch, bool, top->nodes.count);
    EACH (const struct node, node, top->nodes)
        for (int i = 0; i < node->operand_count - node->made_count; i++)
            if (node->operands[i] >= 0 && top->slots.at[node->operands[i]].producer >= 0)
                read[top->slots.at[node->operands[i]].producer] = true;
    int first = 0, other;
    while (first < top->nodes.count && read[first])
        first++;
    for (other = first + 1; other < top->nodes.count && (read[other] || named[other] == named[first]);)
        other++;
    if (other < top->nodes.count)
        PUSH(&graph->arena, graph->warnings,
             arena_printf(&graph->arena,
                          "nothing reads the node '%s' on line %d, so it is an output beside '%s'; give it to a node's "
                          "`in`, or list the graph's `outputs`",
                          graph_name(graph, top->nodes.at[first].name), top->nodes.at[first].place.line,
                          graph_name(graph, top->nodes.at[other].name)));
}

void resolve_written(struct loader *loader)
{
    const struct block *top = &loader->graph->top;
    bool *named = NEW(loader->scratch, bool, top->nodes.count);
    for (int i = 0; i < top->nodes.count; i++)
        named[i] = top->nodes.at[i].name || top->nodes.at[i].outputs;
    graph_resolve_past(loader->graph, loader->fault, loader->mistakes);
    if (!top->lists_outputs && !loader->mistakes->count)
        warn_of_loose_end(loader->graph, loader->scratch, named);
}
