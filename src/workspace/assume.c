/* Sizes for the dims that a file leaves open, found by trying them: each change must get the shape pass further. */
#include "workspace/project.h"

#include "ops/call.h"

enum { MOST_TRIES = 600, MOST_SIZES = 48, ACCEPTED = INT32_MAX };

struct search {
    struct project *project;
    struct arena arena;
    struct fault fault;
    int_array open;
    ARRAY(int64_t) sizes;
    int tries, progress;
};

static int progress_now(struct search *search)
{
    struct costing *costing = costing_try(&search->fault, search->project, &search->project->settings);
    costing_release(costing);
    search->tries++;
    return costing ? ACCEPTED : fault_is_of_sizes(&search->fault) ? search->fault.progress : -1;
}

static void add_size(struct search *search, int64_t size)
{
    for (int i = 0; i < search->sizes.count; i++)
        if (search->sizes.at[i] == size)
            return;
    if (size > 0 && search->sizes.count < MOST_SIZES)
        PUSH(&search->arena, search->sizes, size);
}

/* Common sizes, then those of the declared tensors, which an open dim often has to match. */
static void list_sizes(struct search *search)
{
    static const int64_t common[] = {128, 224, 256, 512, 64, 32, 16, 8, 1, 2, 3, 4, 28, 384, 640, 1024, 129, 299, 3000};
    const struct block *top = &search->project->graph->top;
    for (size_t i = 0; i < LENGTH(common); i++)
        add_size(search, common[i]);
    EACH (const struct declaration, each, top->declarations)
        for (int i = 0; i < each->shape.count; i++)
            add_size(search, each->shape.exprs && each->shape.exprs[i] ? 0 : each->shape.cells[i]);
}

/* Gives the size to one open dim, or with `which` past them, to all that are not 1. Keeps it if that helps. */
static bool try_size(struct search *search, int which, int64_t size)
{
    struct graph *graph = search->project->graph;
    struct dim *dims = graph->top.dims.list.at,
               *before = COPY(&search->arena, struct dim, dims, graph->top.dims.list.count);
    const struct expr *value = graph_outside_expr(graph, &graph->arena, &search->fault, graph->top.place,
                                                  arena_printf(&search->arena, "%" PRId64, size));
    for (int i = 0; i < search->open.count; i++)
        if (i == which || (which == search->open.count && !equal(dims[search->open.at[i]].value->text, "1")))
            dims[search->open.at[i]].value = value;
    int progress = progress_now(search);
    if (progress > search->progress) {
        search->progress = progress;
        return true;
    }
    memcpy(dims, before, (size_t)graph->top.dims.list.count * sizeof *dims);
    return false;
}

void assume_dims(struct project *project)
{
    const struct graph *graph = project->graph;
    struct search search = {.project = project};
    for (int i = 0; i < graph->top.dims.list.count && search.open.count < MOST_SIZES; i++) {
        const struct dim *dim = &graph->top.dims.list.at[i];
        if (dim->assumed &&
            !settings_find(&project->settings, arena_printf(&search.arena, "dim.%s", graph_name(graph, dim->name))))
            PUSH(&search.arena, search.open, i);
    }
    list_sizes(&search);
    search.progress = search.open.count ? progress_now(&search) : ACCEPTED;
    for (bool improved = search.progress >= 0; improved && search.progress != ACCEPTED;) {
        improved = false;
        for (int which = search.open.count; which >= 0; which--)
            for (int i = 0; i < search.sizes.count && search.progress != ACCEPTED && search.tries < MOST_TRIES; i++)
                improved |= try_size(&search, which, search.sizes.at[i]);
    }
    arena_free(&search.arena);
}
