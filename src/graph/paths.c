/* The blocks that an exporter gives a node as a path, in its scope or in its name. */
#include "graph/graph.h"

#include "base/file.h"

static bool ends_with_repeat(const char *path, size_t end)
{
    size_t start = end;
    while (start && path[start - 1] >= '0' && path[start - 1] <= '9')
        start--;
    return start < end && (!start || strchr("./", path[start - 1]));
}

bool path_is_repeat(const char *path, void *unused)
{
    (void)unused;
    return ends_with_repeat(path, strlen(path));
}

struct path {
    const char *text; /* NULL if the node has none */
    size_t length;
};

static struct path path_of(const struct graph *graph, const struct node *node)
{
    const char *name = graph_name(graph, node->name), *first = name + (*name == '/'), *base = path_base(name);
    if (node->scope)
        return (struct path){graph_name(graph, node->scope), strlen(graph_name(graph, node->scope))};
    if (base == name)
        return (struct path){node->use ? "" : NULL, 0};
    return (struct path){first, base > first ? (size_t)(base - first) - 1 : 0};
}

static bool ends_block(struct path path, size_t at)
{
    return at == path.length || path.text[at] == '/';
}

/* The length of the blocks that both start with, if one of them is a use of a repeated block; else 0. */
static size_t shared_repeat(struct path a, struct path b)
{
    size_t shared = 0;
    bool has_repeat = false;
    for (size_t at = 0; at < MIN(a.length, b.length) && a.text[at] == b.text[at];) {
        at++;
        if (ends_block(a, at) && ends_block(b, at)) {
            shared = at;
            has_repeat |= ends_with_repeat(a.text, at);
        }
    }
    return has_repeat ? shared : 0;
}

void adopt_strays(struct graph *graph)
{
    struct node *nodes = graph->top.nodes.at;
    const int *order = graph->top.order;
    struct path before = {0};
    for (int i = 0, last = -1; i < graph->top.nodes.count; i++) {
        struct path path = path_of(graph, &nodes[order[i]]);
        if (!path.text)
            continue;
        size_t shared = before.text && i > last + 1 ? shared_repeat(before, path) : 0;
        for (int stray = last + 1; shared && stray < i; stray++)
            nodes[order[stray]].scope = intern_span(&graph->arena, &graph->symbols, path.text, shared);
        before = path;
        last = i;
    }
}
