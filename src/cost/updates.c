/* A stage's update is one launch over all of its params. Where layers are shared, the plan has only some of those. */
#include "cost/passes.h"

/* By section; a tally of no size where it has no update. */
static struct tally *tally_sections(struct pass *pass)
{
    const struct result *result = pass->result;
    struct tally *tallies = NEW(&pass->scratch, struct tally, result->plan->sections.count), member;
    for (int i = 0; i < result->plan->nodes.count; i++) {
        struct tally *tally = &tallies[result->plan->nodes.at[i].section];
        if (pass_of(&result->plan->nodes.at[i]) != PASS_UPDATE)
            continue;
        bool is_first = !tally->size;
        tally_start(result, is_first ? tally : &member, i);
        if (!is_first)
            tally_add(result, tally, &member);
    }
    return tallies;
}

static struct launch whole_update(const struct result *result, const struct tally *sections, const double *copies)
{
    struct tally whole = {.lead = -1};
    for (int i = 0; i < result->plan->sections.count; i++) {
        if (!copies[i] || !sections[i].size)
            continue;
        whole.lead = whole.lead < 0 ? sections[i].lead : leader(result, whole.lead, sections[i].lead);
        tally_add_figures(&whole, &sections[i], copies[i]);
    }
    if (whole.lead < 0)
        return (struct launch){.lead = -1};
    struct demand demand = tally_demand(result, &whole);
    struct price priced = price(&demand, node_device(result, whole.lead));
    return (struct launch){.lead = whole.lead, LANE_DEVICE, priced.distance, .duration_ms = priced.latency_ms};
}

void price_whole_updates(struct pass *pass)
{
    struct result *result = pass->result;
    if (result->config.mode != MODE_TRAIN)
        return;
    const struct tally *sections = tally_sections(pass);
    int count = result->plan->sections.count;
    double *copies = arena_alloc(&pass->scratch, (size_t)result->stages.count * (size_t)count, sizeof *copies);
    EACH (const struct section_use, use, result->uses)
        copies[use->stage * count + use->section]++;
    result->whole_updates = NEW(&result->arena, struct launch, result->stages.count);
    for (int i = 0; i < result->stages.count; i++)
        result->whole_updates[i] = whole_update(result, sections, &copies[(ptrdiff_t)i * count]);
}
