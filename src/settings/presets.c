/* Finding a preset among many. */
#include "settings/config.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

static bool holds_words(const struct device *device, const string_array *words)
{
    EACH (const char *const, word, *words)
        if (!strcasestr(device->name, *word) && !strcasestr(device->group, *word) &&
            !strcasestr(device->description, *word))
            return false;
    return true;
}

preset_array presets_matching(const struct catalog *catalog, struct arena *arena, const char *words)
{
    string_array wanted = split_list(arena, words, " ");
    struct symbols groups = {0};
    preset_array all = catalog_presets(catalog), found = {0};
    EACH (const struct device *const, preset, all)
        intern(arena, &groups, (*preset)->group);
    EACH (const char *const, group, groups.names)
        EACH (const struct device *const, preset, all)
            if (equal((*preset)->group, *group) && holds_words(*preset, &wanted))
                PUSH(arena, found, *preset);
    return found;
}

void refuse_family_name(const struct catalog *catalog, struct fault *fault, struct place place, const char *name)
{
    char variants[320] = "";
    size_t length = strlen(name), used = 0;
    preset_array all = catalog_presets(catalog);
    EACH (const struct device *const, preset, all) {
        const char *own = (*preset)->name;
        if (strncasecmp(own, name, length) == 0 && own[length] == '-' && used + strlen(own) + 2 < sizeof variants)
            used += (size_t)snprintf(variants + used, sizeof variants - used, "%s%s", used ? ", " : "", own);
    }
    if (used)
        fail(fault, place, "unknown preset '%s'; its variants are %s (`graphcost list presets %s` describes them)",
             name, variants, name);
}

/* Whether the name has the word, which may span its spaces and hyphens: "rtx4090" is in "GeForce RTX 4090", and "sxm"
 * in "V100-SXM2", but "a10" is not in "A100" or "A10G". */
static bool has_word(const char *name, const char *word)
{
    for (const char *start = name; *start; start++) {
        const char *at = start, *wanted = word;
        if (start > name && isalnum((unsigned char)start[-1]))
            continue;
        for (; *wanted && tolower((unsigned char)*at) == *wanted; at += *++wanted ? 1 + strspn(at + 1, " -_") : 1)
            continue;
        if (!*wanted &&
            (!isalnum((unsigned char)*at) || (isdigit((unsigned char)*at) && isalpha((unsigned char)at[-1]))))
            return true;
    }
    return false;
}

/* How many words a preset's name has, if the device's has them all. A size such as 80gb is left to the capacity. */
static int words_shared(struct arena *arena, const char *preset, const char *device)
{
    string_array words = split_list(arena, preset, "-");
    int count = 0;
    EACH (const char *const, word, words) {
        if (has_suffix(*word, "gb") && isdigit((unsigned char)**word))
            continue;
        if (!**word || !has_word(device, *word))
            return 0;
        count++;
    }
    return count;
}

double capacity_gap(const struct device *preset, double bytes)
{
    return preset->memory_capacity > 0 && bytes > 0 ? fabs(preset->memory_capacity / bytes - 1) : 0;
}

const struct device *preset_for_device(const struct catalog *catalog, struct arena *arena, const char *device,
                                       double bytes)
{
    const struct device *best = NULL;
    double best_score = 0;
    preset_array all = catalog_presets(catalog);
    EACH (const struct device *const, preset, all) {
        double score = words_shared(arena, (*preset)->name, device) - fmin(capacity_gap(*preset, bytes), 0.9);
        best = score > best_score ? *preset : best;
        best_score = fmax(score, best_score);
    }
    return best;
}

bool is_variant_of(const char *device, const struct device *preset)
{
    static const char *const marks[] = {"mig", "laptop", "mobile", "maxq", "nvl", "ti", "super"};
    for (size_t i = 0; i < LENGTH(marks); i++)
        if (has_word(device, marks[i]) && !has_word(preset->name, marks[i]) &&
            !(preset->description && has_word(preset->description, marks[i])))
            return true;
    return false;
}
