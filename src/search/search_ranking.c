/* What the search has found so far. */
#include "search/search_state.h"

#include "base/heap.h"

static bool may_be_shown(const struct trial *trial)
{
    return trial && !trial->lacks_pool;
}

static bool is_kept(const struct trial *trial)
{
    return may_be_shown(trial) && trial->excess == 0 && !trial->is_passed_over;
}

static bool has_one_mesh(const struct layout_search *search)
{
    const struct trial *first = NULL;
    EACH (struct trial *const, trial, search->trials) {
        if (is_kept(*trial) && first && !same_mesh(&first->shown.layout, &(*trial)->shown.layout))
            return false;
        first = is_kept(*trial) ? *trial : first;
    }
    return true;
}

layout_array search_ranking(const struct layout_search *search, struct arena *arena)
{
    struct arena scratch = {0};
    struct heap_item *order = NEW(&scratch, struct heap_item, search->trials.count);
    layout_array ranking = {0};
    bool lists_variants = has_one_mesh(search);
    int count = 0;
    for (int i = 0; i < search->trials.count; i++)
        if (is_kept(search->trials.at[i]))
            order[count++] = (struct heap_item){-search->trials.at[i]->cost, i};
    sort_by_priority(order, count);
    for (int i = 0; i < count; i++) {
        const struct costed_layout *costed = &search->trials.at[order[i].id]->shown;
        bool has_mesh = false, has_choice = false;
        EACH (const struct costed_layout *const, listed, ranking) {
            has_mesh |= same_mesh(&(*listed)->layout, &costed->layout) && !lists_variants;
            has_choice |= (*listed)->layout.choice == costed->layout.choice;
        }
        if (!has_mesh && (ranking.count < search->goal.most || !has_choice))
            PUSH(arena, ranking, costed);
    }
    arena_free(&scratch);
    return ranking;
}

const struct costed_layout *search_nearest(const struct layout_search *search, int choice)
{
    const struct trial *nearest = NULL;
    EACH (struct trial *const, trial, search->trials)
        if (may_be_shown(*trial) && is_better(*trial, nearest) &&
            (choice == ANY_CHOICE || (*trial)->shown.layout.choice == choice))
            nearest = *trial;
    return nearest ? &nearest->shown : NULL;
}

const struct costed_layout *search_challenger(const struct layout_search *search, const struct costed_layout *winner,
                                              const struct costed_layout *rival)
{
    const struct trial *nearest = NULL;
    double cost = find_trial(search, &winner->layout)->cost * (1 + 1e-6);
    EACH (struct trial *const, trial, search->trials)
        if (may_be_shown(*trial) && (*trial)->excess > 0 && (*trial)->cost <= cost && is_better(*trial, nearest) &&
            same_mesh(&(*trial)->shown.layout, &rival->layout))
            nearest = *trial;
    return nearest ? &nearest->shown : NULL;
}

const char *search_refusal(const struct layout_search *search, int choice)
{
    return search->spaces.at[choice].refusal;
}

trade_off_array search_trade_offs(const struct layout_search *search, struct arena *arena)
{
    struct heap_item *order = NEW(arena, struct heap_item, search->trials.count);
    double *highest = NEW(arena, double, search->spaces.count);
    trade_off_array frontier = {0};
    int count = 0;
    for (int i = 0; i < search->trials.count; i++) {
        const struct trial *trial = search->trials.at[i];
        if (may_be_shown(trial) && trial->shown.point.summary.per_token_ms > 0 && trial->memory_excess == 0 &&
            !is_overloaded(&trial->shown.point.summary))
            order[count++] = (struct heap_item){1e3 / trial->shown.point.summary.per_token_ms, i};
    }
    sort_by_priority(order, count);
    for (int i = 0; i < count; i++) {
        const struct costed_layout *costed = &search->trials.at[order[i].id]->shown;
        int choice = costed->layout.choice;
        if (costed->point.summary.items_per_device_s <= highest[choice])
            continue;
        highest[choice] = costed->point.summary.items_per_device_s;
        PUSH(arena, frontier, (struct trade_off){choice, order[i].priority, highest[choice]});
    }
    return frontier;
}
