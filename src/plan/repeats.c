/* Which use of a block each node lies in, going by the paths that reports show. So the numbered modules of an exported
 * model count as repeats do. */
#include "plan/plan.h"

/* The shortest start of the path that is chosen, cut off in place; NULL if none is. */
static const char *chosen_start(char *path, bool (*chooses)(const char *, void *), void *context)
{
    for (char *end = path; *end; end++) {
        end += strcspn(end, "/");
        char was = *end;
        *end = '\0';
        if (chooses(path, context))
            return path;
        if (!(*end = was))
            break;
    }
    return NULL;
}

int plan_number_blocks(const struct plan *plan, bool (*chooses)(const char *, void *), void *context, int *numbers)
{
    struct arena kept = {0}, scratch = {0};
    struct symbols blocks = {0};
    int *of_scope =
        NEW(&kept, int, plan->scopes.count); /* plus one, once a node with no path of its own has found it */
    for (int i = 0; i < plan->nodes.count; i++) {
        const struct plan_node *node = &plan->nodes.at[i];
        bool is_plain = node->source->op == node->op && !node->source->scope &&
                        !strchr(graph_name(plan->graph, node->source->name), '/');
        if (is_plain && of_scope[node->scope]) {
            numbers[i] = of_scope[node->scope] - 1;
            continue;
        }
        char *path = arena_strdup(&scratch, plan_block_path(plan, &scratch, i));
        const char *start = chosen_start(path, chooses, context);
        numbers[i] = start ? intern(&kept, &blocks, start) : 0;
        if (is_plain)
            of_scope[node->scope] = numbers[i] + 1;
        arena_free(&scratch);
    }
    int count = blocks.names.count;
    arena_free(&kept);
    arena_free(&scratch);
    return count;
}
