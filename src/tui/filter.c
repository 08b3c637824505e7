/* The filter of the views that list nodes. */
#include "tui/app.h"

#include "search/sweep.h"

#include <math.h>
#include <strings.h>

struct term {
    const char *text;      /* to look for, or what a column of text is compared with */
    int column;            /* -1 if it is no comparison */
    const char *relations; /* those among < = > that satisfy it */
    double limit;          /* NaN if it cannot be read */
    bool negated;
    bool ends_word; /* no | follows it */
};

typedef ARRAY(struct term) term_array;

struct lookup {
    struct fault fault;
    const char *name;
    int column;
};

static void look_up(void *context)
{
    struct lookup *lookup = context;
    lookup->column = (int)column_find(&lookup->fault, lookup->name);
}

/* A kernel's name may hold < and =, so only a column's name starts a comparison. */
static struct term read_term(struct arena *arena, const char *text)
{
    struct term term = {text + (*text == '!'), .negated = *text == '!'};
    size_t length = strcspn(term.text, "<>=!"), signs = strspn(term.text + length, "<>=!");
    struct lookup lookup = {.name = arena_string(arena, term.text, length), .column = -1};
    if (signs)
        attempt(&lookup.fault, look_up, &lookup);
    if ((term.column = lookup.column) < 0)
        return term;
    term.relations = arena_string(arena, term.text + length, signs);
    term.negated ^= term.relations[0] == '!';
    term.text += length + signs;
    if (!parse_limit(term.text, &(struct total){.unit = columns[term.column].unit}, &term.limit))
        term.limit = NAN;
    return term;
}

static bool is_unfinished(const struct term *term)
{
    return !*term->text || (term->column >= 0 && !columns[term->column].text && isnan(term->limit));
}

/* "time > 1 ms" as "time>1ms", and "a | b" as "a|b". */
static const char *closed_up(struct arena *arena, const char *filter)
{
    struct text text = {.arena = arena};
    double number;
    for (const char *at = filter; *at; at++) {
        const char *next = at + strspn(at, " "), *sign = text.count ? strpbrk(text.at + text.count - 1, "<>=|") : NULL;
        const char *unit = arena_string(arena, next, strcspn(next, " |"));
        bool has_unit =
            text.count && strchr("0123456789", text.at[text.count - 1]) && !strchr("0123456789.", *unit) &&
            (parse_duration(arena_printf(arena, "1%s", unit), &number) || among_words("B kB MB GB TB", unit));
        if (*at != ' ' || !(sign || strchr("<>=|", *next) || has_unit))
            text_add_span(&text, at, 1);
    }
    return text_string(&text);
}

static term_array read_filter(struct arena *arena, const char *filter)
{
    term_array terms = {0};
    for (const char *at = closed_up(arena, filter); *at; at += *at != '\0') {
        size_t length = strcspn(at, " |");
        PUSH(arena, terms, read_term(arena, arena_string(arena, at, length)));
        at += length;
        terms.at[terms.count - 1].ends_word = *at != '|' || !at[1];
    }
    return terms;
}

void check_filter(struct app *app, const char *filter)
{
    term_array terms = read_filter(&app->frame, filter);
    EACH (const struct term, term, terms) {
        if (term->column < 0 || !is_unfinished(term))
            continue;
        refuse_if_bits(&app->fault, NOWHERE, columns[term->column].key, term->text);
        fail(&app->fault, NOWHERE, "%s cannot be compared with '%s'; write as in time>100us, bytes<1MB or share>5%%",
             columns[term->column].key, term->text);
    }
}

/* `shown` is the node with the repeats that share its row, since those are the figures that the user sees. */
static bool holds_for(const struct term *term, const struct result *result, int node, const struct row *shown,
                      struct arena *arena)
{
    struct row own = node_row(result, node);
    if (term->column < 0)
        return text_matches(column_text(result, &own, COLUMN_NAME, arena), term->text) ||
               text_matches(column_text(result, &own, COLUMN_OP, arena), term->text) ||
               text_matches(column_text(result, &own, COLUMN_BOUND, arena), term->text) ||
               text_matches(plan_block_path(result->plan, arena, node), term->text);
    enum column_id id = (enum column_id)term->column;
    if (columns[id].text) {
        const char *text = column_text(result, &own, id, arena);
        return strcasecmp(text, term->text) == 0 ||
               (id == COLUMN_BASIS && strcasecmp(basis_for_people(text), term->text) == 0);
    }
    double value = column_value(result, shown, id);
    if (value == term->limit)
        return strchr(term->relations, '=');
    return !isnan(value) && strchr(term->relations, value < term->limit ? '<' : '>');
}

static bool passes(const term_array *terms, const struct result *result, int node, const struct row *shown,
                   struct arena *arena)
{
    bool asked = false, met = false;
    EACH (const struct term, term, *terms) {
        asked |= !is_unfinished(term);
        met = met || (!is_unfinished(term) && holds_for(term, result, node, shown, arena) != term->negated);
        if (term->ends_word && asked && !met)
            return false;
        if (term->ends_word)
            asked = met = false;
    }
    return true;
}

const bool *filter_nodes(struct app *app, struct arena *arena)
{
    enum { NODES_PER_ARENA = 256 };
    if (!is_filtered(&app->selection))
        return NULL;
    const struct result *result = app_result(app);
    term_array terms = read_filter(arena, app->selection.filter);
    bool *matches = NEW(arena, bool, result->plan->nodes.count), compares = false;
    struct arena of_rows = {0}, scratch = {0};
    struct tree rows = {0};
    EACH (const struct term, term, terms)
        compares |= term->column >= 0;
    if (compares) {
        rows = tree_flat(result, &of_rows, &(struct selection){.unfolds_repeats = app->selection.unfolds_repeats});
        tree_finish(&rows, -1, false);
    }
    for (int node = 0; node < result->plan->nodes.count; node++) {
        int item = compares ? rows.item_of_node[node] : 0;
        struct row shown = item ? item_row(&rows, item) : node_row(result, node);
        matches[node] = passes(&terms, result, node, &shown, &scratch);
        if (node % NODES_PER_ARENA == 0)
            arena_free(&scratch);
    }
    arena_free(&scratch);
    arena_free(&of_rows);
    return matches;
}
