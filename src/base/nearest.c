/* Suggesting the known name that a mistaken one was meant to be. */
#include "base/text.h"

#include <ctype.h>

/* Edit distance with transpositions. Long names are compared by their ends, where they differ. */
static int edit_distance(const char *a, const char *b)
{
    enum { LONGEST = 48 };
    size_t a_length = strlen(a), b_length = strlen(b), rows = MIN(a_length, LONGEST), columns = MIN(b_length, LONGEST);
    a += a_length - rows;
    b += b_length - columns;
    int cost[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                cost[i][j] = (int)(i + j);
                continue;
            }
            int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best =
                MIN(best, cost[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1])));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

static bool is_listed(const char *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = list; (at = strstr(at, name)); at++)
        if ((at == list || at[-1] == ' ') && (!at[length] || at[length] == ','))
            return true;
    return false;
}

static void list_offer(struct nearest *nearest, const char *name)
{
    size_t used = strlen(nearest->offered), room = sizeof nearest->offered - used;
    if (nearest->more || is_listed(nearest->offered, name))
        return;
    nearest->more = strlen(name) + 2 >= room;
    if (!nearest->more)
        snprintf(nearest->offered + used, room, "%s%s", used ? ", " : "", name);
}

void nearest_offer(struct nearest *nearest, const char *name)
{
    if (!*name || equal(name, nearest->wanted))
        return;
    list_offer(nearest, name);
    /* Twice the edits, so that a name that holds the other ranks between one edit and two. */
    int distance = 2 * edit_distance(nearest->wanted, name);
    bool extends = strlen(name) > 3 && after_prefix(nearest->wanted, name);
    if (strlen(nearest->wanted) > 2 && strstr(name, nearest->wanted))
        distance = MIN(distance, 3);
    else if (extends)
        distance = MIN(distance, 5);
    if (!nearest->best[0] || distance < nearest->distance) {
        snprintf(nearest->best, sizeof nearest->best, "%s", name);
        nearest->distance = distance;
    }
}

void nearest_offer_words(struct nearest *nearest, const char *words)
{
    for (size_t length; *words; words += length + (words[length] != '\0')) {
        char word[64];
        length = strcspn(words, " ");
        snprintf(word, sizeof word, "%.*s", (int)strcspn(words, " :"), words);
        nearest_offer(nearest, word);
    }
}

bool nearest_is_close(const struct nearest *nearest)
{
    size_t length = strlen(nearest->wanted);
    return nearest->best[0] && length > 1 && (size_t)nearest->distance <= MAX(2 * length / 3 + 1, 3);
}

const char *nearest_advice(struct nearest *nearest)
{
    if (!nearest->best[0])
        return "";
    char *advice = nearest->advice;
    if (nearest_is_close(nearest))
        snprintf(advice, sizeof nearest->advice, "; did you mean '%s'?", nearest->best);
    else if (!nearest->more)
        snprintf(advice, sizeof nearest->advice, "; the choices are %s", nearest->offered);
    else if (is_listed(nearest->offered, nearest->best))
        snprintf(advice, sizeof nearest->advice, "; the choices include %s", nearest->offered);
    else
        snprintf(advice, sizeof nearest->advice, "; the choices include %s%s%s", nearest->best,
                 nearest->offered[0] ? ", " : "", nearest->offered);
    return nearest->advice;
}
