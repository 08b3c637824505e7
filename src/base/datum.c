#include "base/datum.h"

#include "base/text.h"
#include "base/units.h"

static const char *const kind_names[] = {"empty", "a single value", "a list", "a mapping", "a function"};

/* What stands where something else was wanted. */
static struct label described(const struct datum *datum)
{
    struct label label;
    if (datum->kind == DATUM_TEXT && strlen(datum->text) < sizeof label.text - 2)
        snprintf(label.text, sizeof label.text, "'%s'", datum->text);
    else
        snprintf(label.text, sizeof label.text, "%s", kind_names[datum->kind]);
    return label;
}

const struct datum *datum_get(const struct datum *map, const char *key)
{
    for (int i = 0; map && map->kind == DATUM_MAP && i < map->count; i++)
        if (loosely_equal(datum_key(map, i)->text, key))
            return datum_value(map, i)->kind == DATUM_NULL ? NULL : datum_value(map, i);
    return NULL;
}

const char *datum_text(struct fault *fault, const struct datum *datum, const char *what)
{
    if (datum->kind != DATUM_TEXT)
        fail(fault, datum->place, "%s must be a single value, but is %s", what, described(datum).text);
    return datum->text;
}

double datum_real(struct fault *fault, const struct datum *datum, const char *what)
{
    double value;
    if (!parse_real(datum_text(fault, datum, what), &value))
        fail(fault, datum->place, "%s must be a number, not '%s'", what, datum->text);
    return value;
}

bool datum_switch(struct fault *fault, const struct datum *datum, const char *what)
{
    bool value;
    if (!parse_switch(datum_text(fault, datum, what), &value))
        fail(fault, datum->place, "%s must be true or false, not '%s'", what, datum->text);
    return value;
}

int datum_entries(struct fault *fault, const struct datum *datum, const char *what)
{
    if (!datum || datum->kind == DATUM_NULL || (datum->kind == DATUM_LIST && !datum->count))
        return 0;
    if (datum->kind != DATUM_MAP)
        fail(fault, datum->place, "%s must be a mapping of names to values, but is %s", what, described(datum).text);
    return datum->count;
}

int datum_length(struct fault *fault, const struct datum *datum, const char *what)
{
    if (!datum || datum->kind == DATUM_NULL)
        return 0;
    if (datum->kind == DATUM_MAP || datum->kind == DATUM_FUNCTION)
        fail(fault, datum->place, "%s must be a list, but is %s", what, described(datum).text);
    return datum->kind == DATUM_LIST ? datum->count : 1;
}

const struct datum *datum_item(const struct datum *datum, int i)
{
    return datum->kind == DATUM_LIST ? datum->items[i] : datum;
}

void datum_fail_key(struct fault *fault, const struct datum *key, const char *words, const char *what)
{
    if (strpbrk(key->text, ")>") || (key->text[0] >= '0' && key->text[0] <= '9'))
        fail(fault, key->place,
             "'%s' is not a key of %s; YAML splits at commas inside {...}, so quote the value before it or put it in "
             "[...]",
             key->text, what);
    struct nearest nearest = {.wanted = key->text};
    nearest_offer_words(&nearest, words);
    fail(fault, key->place, "%s has no key '%s'%s", what, key->text, nearest_advice(&nearest));
}

void datum_check_keys(struct fault *fault, const struct datum *map, const char *words, const char *what)
{
    for (int i = 0, count = datum_entries(fault, map, what); i < count; i++) {
        const struct datum *key = datum_key(map, i);
        if (!among_words(words, key->text))
            datum_fail_key(fault, key, words, what);
        for (int j = 0; j < i; j++)
            if (loosely_equal(datum_key(map, j)->text, key->text))
                fail(fault, key->place, "'%s' is given twice; remove one", key->text);
    }
}
