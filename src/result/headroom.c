#include "result/headroom.h"

#include <math.h>

double usable_part(double capacity, double reserve)
{
    return capacity ? capacity * (1 - reserve) : HUGE_VAL;
}

double usable_memory(const struct config *config)
{
    return usable_part(config->device.memory_capacity, config->memory_reserve);
}

static double host_capacity(const struct config *config)
{
    return split_uses_host(config->hosting.split) ? config->hosting.cpu.memory_capacity : 0;
}

double usable_host_memory(const struct config *config)
{
    return usable_part(host_capacity(config), config->memory_reserve);
}

static enum headroom headroom_in(double capacity, double reserve, double bytes)
{
    if (!capacity || isnan(bytes))
        return HEADROOM_UNKNOWN;
    if (bytes > capacity)
        return HEADROOM_NONE;
    return bytes > usable_part(capacity, reserve) ? HEADROOM_TIGHT : HEADROOM_ENOUGH;
}

enum headroom headroom_at(const struct config *config, double bytes)
{
    return headroom_in(config->device.memory_capacity, config->memory_reserve, bytes);
}

enum headroom host_headroom(const struct result *result)
{
    return headroom_in(host_capacity(&result->config), result->config.memory_reserve,
                       result->summary.host_memory_bytes);
}

enum headroom prompts_headroom(const struct result *result)
{
    return headroom_in(result->prompts_room.capacity, result->prompts_room.reserve,
                       result->summary.prefill_memory_bytes);
}

const char *headroom_verdict(enum headroom headroom)
{
    static const char *const verdicts[] = {"", "fits", "tight", "does not fit"};
    return verdicts[headroom];
}

const char *headroom_note(enum headroom headroom)
{
    static const char *const notes[] = {"", "", "tight", "out of memory"};
    return notes[headroom];
}

void warn_of_headroom(struct result *result)
{
    const struct config *config = &result->config;
    enum headroom headroom = headroom_at(config, result->summary.total_memory_bytes);
    if (lacks_room(host_headroom(result)))
        result_warn(result, WARNING_CAPACITY,
                    "the host's memory, %s, is %s the capacity of %s, %s; host.memory_capacity sets yours",
                    format_unit(result->summary.host_memory_bytes, UNIT_BYTES).text,
                    host_headroom(result) == HEADROOM_NONE ? "over" : "too near", config->hosting.cpu.name,
                    format_unit(config->hosting.cpu.memory_capacity, UNIT_BYTES).text);
    if (lacks_room(prompts_headroom(result)))
        result_warn(result, WARNING_CAPACITY, "the prefill pool's peak memory, %s, is %s the capacity of %s, %s",
                    format_unit(result->summary.prefill_memory_bytes, UNIT_BYTES).text,
                    prompts_headroom(result) == HEADROOM_NONE ? "over" : "too near", result->prompts_room.name,
                    format_unit(result->prompts_room.capacity, UNIT_BYTES).text);
    if (!lacks_room(headroom))
        return;
    struct label peak = format_unit(result->summary.total_memory_bytes, UNIT_BYTES),
                 capacity = format_unit(config->device.memory_capacity, UNIT_BYTES);
    if (headroom == HEADROOM_NONE)
        result_warn(result, WARNING_CAPACITY, "peak memory, %s, is over the capacity of %s, %s", peak.text,
                    config->device.name, capacity.text);
    else
        result_warn(result, WARNING_CAPACITY,
                    "peak memory, %s, is tight: memory_reserve leaves a job %s of the capacity of %s, %s", peak.text,
                    format_unit(usable_memory(config), UNIT_BYTES).text, config->device.name, capacity.text);
}
