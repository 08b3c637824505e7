/* The order of the search: each space in turn, a few layouts at a time. */
#include "search/search_state.h"

#include <inttypes.h>

enum { USUAL_LAYOUTS = 10, MOST_CHOICES = 1000, LAYOUTS_IN_A_STEP = 4 };

struct layout_search *search_new(struct project *project, const setting_array *settings, const struct search_goal *goal)
{
    struct layout_search *search = arena_owner_new(sizeof *search);
    search->project = project;
    project->references++;
    search->settings = settings_copy(&search->arena, settings);
    search->goal = *goal;
    search->goal.most = goal->most > 0 ? goal->most : USUAL_LAYOUTS;
    return search;
}

void search_free(struct layout_search *search)
{
    if (!search)
        return;
    project_release(search->project);
    arena_free(&search->scratch);
    arena_owner_free(search);
}

static int choice_count(const struct layout_search *search)
{
    return search->goal.over ? sweep_size(search->goal.over) : 1;
}

static void begin_space(struct layout_search *search)
{
    if (search->goal.devices < 0 || search->goal.devices > MOST_DEVICES)
        fail(search->fault, NOWHERE, "a plan needs --devices N, from 1 to 16 million");
    if (choice_count(search) > MOST_CHOICES)
        fail(search->fault, NOWHERE, "--over makes %d searches, and a plan may have %d", choice_count(search),
             MOST_CHOICES);
    open_space(search);
    search->space_is_open = true;
}

_Noreturn static void fail_without_layouts(const struct layout_search *search)
{
    const struct search_goal *goal = &search->goal;
    if (search->spaces.at->refusal && !goal->devices)
        fail_as(search->fault, FAULT_SIZES, NOWHERE, "the graph takes no layout: %s", search->spaces.at->refusal);
    if (search->spaces.at->refusal)
        fail_as(search->fault, FAULT_SIZES, NOWHERE, "the graph takes no layout on %" PRId64 " devices: %s",
                goal->devices, search->spaces.at->refusal);
    if (goal->global_batch)
        fail_as(search->fault, FAULT_SIZES, NOWHERE,
                "no layout has tp x cp x pp x dp = %" PRId64 " devices and dp x batch x microbatches = %" PRId64
                "; change --devices or --global-batch, or set fewer of these",
                goal->devices, goal->global_batch);
    fail_as(search->fault, FAULT_SIZES, NOWHERE,
            "the splits that are set make no layout on %" PRId64 " devices; change --devices, or set fewer of them",
            goal->devices);
}

/* False if all have one. */
static bool range_next_listed(struct layout_search *search)
{
    arena_free(&search->scratch);
    layout_array ranking = search_ranking(search, &search->scratch);
    EACH (const struct costed_layout *const, listed, ranking) {
        struct trial *trial = find_trial(search, &(*listed)->layout);
        if (!trial->has_range) {
            find_range(search, trial);
            return true;
        }
    }
    return false;
}

bool search_step(struct layout_search *search, struct fault *fault)
{
    search->fault = fault;
    search->allowance = LAYOUTS_IN_A_STEP;
    search->cut_short = false;
    if (search->space_is_open) {
        if (current_space(search)->is_server) {
            search->allowance = 1;
            search_servers(search);
            search->space_is_open = search->cut_short;
        } else {
            search->space_is_open = advance_meshes(search);
        }
        return true;
    }
    if (search->spaces.count < choice_count(search)) {
        begin_space(search);
        return true;
    }
    if (!search_nearest(search, ANY_CHOICE))
        fail_without_layouts(search);
    return range_next_listed(search);
}

void search_run(struct layout_search *search, struct fault *fault, const struct progress *progress)
{
    while (search_step(search, fault))
        progress_step(progress, fault, search->costed, 0);
}

int search_costed(const struct layout_search *search)
{
    return search->costed;
}
