/* Sizes for the dims that a file leaves open. They are settings marked as assumed, so the graph is never changed. */
#include "project/project.h"

#include "ops/call.h"

enum { MOST_TRIES = 600, MOST_SIZES = 48, MOST_MISMATCHES = 3, ACCEPTED = INT32_MAX };

/* The dims NAME, past_NAME and total_NAME of a model with a cache; -1 for one that it does not have. */
struct lengths {
    int fresh, past, total;
};

static bool has_open_dims(const struct graph *graph)
{
    EACH (const struct dim, dim, graph->top.dims.list)
        if (dim->assumed)
            return true;
    return false;
}

static struct lengths find_lengths(const struct graph *graph, struct arena *arena)
{
    for (int i = 0, count = has_open_dims(graph) ? graph->top.dims.list.count : 0; i < count; i++) {
        const char *stem = after_prefix(graph_dim_name(graph, i), "total_");
        if (stem && graph_find_dim(graph, stem) >= 0)
            return (struct lengths){graph_find_dim(graph, stem),
                                    graph_find_dim(graph, arena_printf(arena, "past_%s", stem)), i};
    }
    return (struct lengths){-1, -1, -1};
}

static bool reads_dim(const struct expr *expr, symbol name)
{
    for (int i = 0; expr && i < expr->step_count; i++)
        if (expr->steps[i].name && expr->steps[i].dim == name)
            return true;
    return false;
}

/* Whether it may be worked out from others: it is assumed, and no setting gives it or reads it. */
static bool is_free(const struct graph *graph, const struct config *config, int dim)
{
    if (dim < 0 || !graph->top.dims.list.at[dim].assumed || config->dims[dim].value)
        return false;
    for (int i = 0; i < graph->top.dims.list.count; i++)
        if (reads_dim(config->dims[i].value, graph->top.dims.list.at[dim].name))
            return false;
    return true;
}

static struct setting assumption(struct arena *arena, const struct graph *graph, int dim, const char *value)
{
    return (struct setting){arena_printf(arena, "dim.%s", graph_dim_name(graph, dim)), value, .assumed = true};
}

/* Keeps total = past + new, by working out the first of the three that is free. */
static void relate_lengths(struct arena *arena, const struct graph *graph, const struct config *config,
                           struct lengths lengths, setting_array *guesses)
{
    const char *fresh = graph_dim_name(graph, lengths.fresh), *total = graph_dim_name(graph, lengths.total);
    const char *past = lengths.past < 0 ? "0" : graph_dim_name(graph, lengths.past);
    bool fresh_is_free = is_free(graph, config, lengths.fresh);
    if (is_free(graph, config, lengths.total)) {
        PUSH(arena, *guesses, assumption(arena, graph, lengths.total, arena_printf(arena, "%s + %s", past, fresh)));
    } else if (is_free(graph, config, lengths.past)) {
        const char *guess = graph->top.dims.list.at[lengths.fresh].value->text;
        if (fresh_is_free)
            PUSH(arena, *guesses,
                 assumption(arena, graph, lengths.fresh, arena_printf(arena, "min(%s, %s)", guess, total)));
        PUSH(arena, *guesses,
             assumption(arena, graph, lengths.past, arena_printf(arena, "max(%s - %s, 0)", total, fresh)));
    } else if (fresh_is_free) {
        /* A past that is no shorter than the total is a buffer, into which one token is decoded. */
        PUSH(arena, *guesses,
             assumption(arena, graph, lengths.fresh, arena_printf(arena, "max(%s - %s, 1)", total, past)));
    }
}

static void configure(struct config *config, const struct project *project, struct fault *fault, struct arena *arena,
                      const setting_array *settings)
{
    config_build(config, arena, fault, script_catalog(project->script), project->graph, settings);
}

setting_array with_assumed_dims(const struct project *project, struct fault *fault, struct arena *arena,
                                const setting_array *settings)
{
    struct lengths lengths = find_lengths(project->graph, arena);
    setting_array all = {0};
    if (lengths.total < 0 && !project->guesses.count)
        return *settings;
    if (lengths.total >= 0) {
        struct config config;
        configure(&config, project, fault, arena, settings);
        relate_lengths(arena, project->graph, &config, lengths, &all);
    }
    EACH (const struct setting, guess, project->guesses)
        PUSH(arena, all, *guess);
    EACH (const struct setting, setting, *settings)
        PUSH(arena, all, *setting);
    return all;
}

/* How far the shape pass came, and the two sizes that it found unequal there, if it says. */
struct refusal {
    int progress;
    int64_t mismatch[2];
};

struct open_dim {
    int index;
    int64_t first, size; /* the file's guess, or -1 if it follows from other dims; and the present one */
};

/* A change of sizes is kept only if it takes the shape pass further than the `best` so far. */
struct search {
    struct project *project;
    struct arena arena;
    struct fault fault;
    ARRAY(struct open_dim) open;
    ARRAY(int64_t) sizes;
    struct refusal best;
    int tries;
};

static void write_guesses(struct search *search, struct arena *arena)
{
    struct project *project = search->project;
    project->guesses = (setting_array){0};
    EACH (const struct open_dim, dim, search->open)
        if (dim->size != dim->first)
            PUSH(arena, project->guesses,
                 assumption(arena, project->graph, dim->index, arena_printf(arena, "%" PRId64, dim->size)));
}

/* A fault that is not about sizes, such as a script's, comes after they were accepted or whatever they are. So it
 * ends the search, and is met again and reported when the project is costed. */
static struct refusal try_sizes(struct search *search)
{
    struct fault *fault = &search->fault;
    write_guesses(search, &search->arena);
    fault->mismatch[0] = fault->mismatch[1] = 0;
    struct costing *costing = costing_try(fault, search->project, &search->project->settings);
    costing_release(costing);
    search->tries++;
    return (struct refusal){costing || !fault_is_of_sizes(fault) ? ACCEPTED : fault->progress,
                            {fault->mismatch[0], fault->mismatch[1]}};
}

static bool is_over(const struct search *search)
{
    return search->best.progress == ACCEPTED || search->tries >= MOST_TRIES;
}

static bool improves(struct search *search, struct refusal refusal)
{
    if (refusal.progress <= search->best.progress)
        return false;
    search->best = refusal;
    return true;
}

/* Gives one of the unequal sizes to an open dim that has the other. One node may need this for several dims. */
static bool mend_mismatch(struct search *search, struct refusal refusal, int more)
{
    for (int side = 0; side < 2 && more && refusal.mismatch[0] != refusal.mismatch[1]; side++) {
        EACH (struct open_dim, dim, search->open) {
            if (dim->size != refusal.mismatch[side] || is_over(search))
                continue;
            dim->size = refusal.mismatch[!side];
            struct refusal next = try_sizes(search);
            bool moved_on = next.progress == refusal.progress && next.mismatch[!side] != refusal.mismatch[!side];
            if (improves(search, next) || (moved_on && mend_mismatch(search, next, more - 1)))
                return true;
            dim->size = refusal.mismatch[side];
        }
    }
    return false;
}

/* Gives the size to one open dim, or with `which` past them, to all that have a size above 1. */
static bool try_size(struct search *search, int which, int64_t size)
{
    struct open_dim *dims = search->open.at, *before = COPY(&search->arena, struct open_dim, dims, search->open.count);
    for (int i = 0; i < search->open.count; i++)
        if (i == which || (which == search->open.count && dims[i].size > 1))
            dims[i].size = size;
    if (improves(search, try_sizes(search)))
        return true;
    memcpy(dims, before, (size_t)search->open.count * sizeof *dims);
    return false;
}

static bool try_listed_sizes(struct search *search)
{
    for (int which = search->open.count; which >= 0; which--)
        for (int i = 0; i < search->sizes.count && !is_over(search); i++)
            if (try_size(search, which, search->sizes.at[i]))
                return true;
    return false;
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

static void list_open_dims(void *context)
{
    struct search *search = context;
    const struct project *project = search->project;
    const struct graph *graph = project->graph;
    setting_array settings = with_assumed_dims(project, &search->fault, &search->arena, &project->settings);
    struct config config;
    configure(&config, project, &search->fault, &search->arena, &settings);
    for (int i = 0; i < graph->top.dims.list.count && search->open.count < MOST_SIZES; i++) {
        const struct dim *dim = &graph->top.dims.list.at[i];
        int64_t size;
        if (config.dims[i].guess || !parse_integer(dim->value->text, &size))
            size = -1;
        if (dim->assumed && !config.dims[i].value)
            PUSH(&search->arena, search->open, (struct open_dim){i, size, size});
    }
}

void assume_dims(struct project *project)
{
    struct search search = {.project = project};
    if (has_open_dims(project->graph) && attempt(&search.fault, list_open_dims, &search) && search.open.count) {
        list_sizes(&search);
        search.best = try_sizes(&search);
        while (!is_over(&search) && (mend_mismatch(&search, search.best, MOST_MISMATCHES) || try_listed_sizes(&search)))
            continue;
        write_guesses(&search, &project->arena);
    }
    arena_free(&search.arena);
}
