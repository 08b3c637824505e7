#include "search/bounds.h"

static const struct {
    enum measure measure;
    const char *examples;
} limit_units[UNIT_KINDS] = {
    [UNIT_MS] = {MEASURE_MS, "20, 20ms or 1.5s"},
    [UNIT_JOULES] = {MEASURE_JOULES, "0.005 or 5mJ"},
    [UNIT_WATTS] = {MEASURE_WATTS, "2.5, 300W or 500mW"},
    [UNIT_SHARE] = {MEASURE_AMOUNT, "0.4 or 40%"},
};

bool parse_limit(const char *text, const struct total *total, double *limit)
{
    const char *end;
    if (total->unit == UNIT_SHARE && scan_real(text, limit, &end) && equal(end, "%")) {
        *limit /= 100;
        return true;
    }
    /* Models are sold as 7B. */
    if (total->unit == UNIT_COUNT && scan_real(text, limit, &end) && among_words("B", end + strspn(end, " "))) {
        *limit *= 1e9;
        return true;
    }
    return parse_measure(text, limit_units[total->unit].measure, limit);
}

const char *limit_examples(const struct total *total)
{
    const char *examples = limit_units[total->unit].examples;
    return examples ? examples : "1e9, 80GB or 3.3T";
}

static struct total_bound memory_bound(const char *key, double capacity, double reserve)
{
    return (struct total_bound){total_named(key), usable_part(capacity, reserve), .capacity = capacity};
}

struct total_bound device_memory_bound(const struct config *config)
{
    return memory_bound("total_memory_bytes", config->device.memory_capacity, config->memory_reserve);
}

struct total_bound host_memory_bound(const struct config *config)
{
    return memory_bound("host_memory_bytes", config->hosting.cpu.memory_capacity, config->memory_reserve);
}

struct total_bound prompts_memory_bound(double capacity, double reserve)
{
    return memory_bound("prefill_memory_bytes", capacity, reserve);
}

struct memory_room room_for(const struct result *result, const struct total *total)
{
    const struct config *config = &result->config;
    if (equal(total->key, "total_memory_bytes"))
        return (struct memory_room){"job", config->device.memory_capacity,
                                    headroom_at(config, result->summary.total_memory_bytes)};
    if (equal(total->key, "host_memory_bytes"))
        return (struct memory_room){"host", config->hosting.cpu.memory_capacity, host_headroom(result)};
    if (equal(total->key, "prefill_memory_bytes"))
        return (struct memory_room){"prefill pool", result->prompts_room.capacity, prompts_headroom(result)};
    return (struct memory_room){0};
}

const struct total *lacking_memory(const struct result *result)
{
    static const char *const keys[] = {"total_memory_bytes", "host_memory_bytes", "prefill_memory_bytes"};
    for (size_t i = 0; i < LENGTH(keys); i++)
        if (lacks_room(room_for(result, total_named(keys[i])).headroom))
            return total_named(keys[i]);
    return total_named(keys[0]);
}

double bound_excess(const struct total_bound *bound, const struct summary *summary)
{
    double over = total_value(summary, bound->figure) - bound->limit;
    return bound->is_floor ? -over : over;
}
