/* An earlier JSON report, as what `graphcost check` measures against. */
#include "cli/check.h"

#include "base/heap.h"
#include "load/json.h"
#include "view/repeats.h"

static void take_report(const json_t *report, void *context)
{
    struct check *check = context;
    struct invocation *invocation = check->invocation;
    if (json_number_value(json_object_get(report, "schema")) > REPORT_SCHEMA)
        fail(&invocation->fault, IN_FILE(invocation->baseline),
             "this report has a later schema than %d; write it again with this graphcost", REPORT_SCHEMA);
    check->baseline = json_incref((json_t *)report);
}

static void parse_report(struct bytes bytes, void *context)
{
    struct invocation *invocation = ((struct check *)context)->invocation;
    json_read(&invocation->fault, invocation->baseline, bytes, take_report, context);
}

void read_baseline(struct check *check)
{
    file_read(&check->invocation->fault, check->invocation->baseline, parse_report, check);
}

double baseline_figure(const struct check *check, const struct total *figure)
{
    const json_t *value = json_object_get(json_object_get(check->baseline, "summary"), figure->key);
    if (!json_is_number(value))
        fail(&check->invocation->fault, IN_FILE(check->invocation->baseline),
             "its summary has no %s; write the baseline with `graphcost report --format json`", figure->key);
    return json_number_value(value);
}

static const char *value_text(struct arena *arena, const char *key, const json_t *value)
{
    if (json_is_number(value))
        return arena_strdup(arena, format_exact(json_number_value(value)).text);
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    if (json_is_string(value))
        return arena_strdup(arena, json_string_value(value));
    const struct setting_kind *kind = setting_kind_of(key);
    return kind && kind->initial ? kind->initial : "unset";
}

static void compare_setting(struct check *check, const char *key, const json_t *there, const json_t *here)
{
    struct arena *arena = &check->invocation->arena;
    const char *before = value_text(arena, key, there), *now = value_text(arena, key, here);
    if (!equal(before, now))
        PUSH(arena, check->differences, arena_printf(arena, "%s is %s here, and %s in the baseline", key, now, before));
}

static void compare_dims(struct check *check)
{
    const struct graph *graph = result_graph(check->result);
    for (int i = 0; i < graph->top.dims.list.count; i++) {
        const char *name = graph_dim_name(graph, i);
        json_t *before = json_object_get(json_object_get(check->baseline, "dims"), name);
        json_t *now = json_integer(result_dim(check->result, i));
        if (before)
            compare_setting(check, name, before, now);
        json_decref(now);
    }
}

void compare_settings(struct check *check)
{
    json_t *before = json_object_get(check->baseline, "settings"), *value;
    const char *key;
    json_t *graph = json_object_get(check->baseline, "graph"), *name = json_text(result_graph(check->result)->name);
    if (json_is_string(graph))
        compare_setting(check, "the graph", graph, name);
    json_decref(name);
    if (!json_is_object(before))
        return;
    json_t *now = json_settings(&check->result->config.settings);
    json_object_foreach (now, key, value)
        compare_setting(check, key, json_object_get(before, key), value);
    json_object_foreach (before, key, value)
        if (!json_object_get(now, key))
            compare_setting(check, key, value, NULL);
    json_decref(now);
    /* Dims that differ for another reason need no word of their own. */
    if (!check->differences.count)
        compare_dims(check);
}

/* A report's total_X is the sum of its nodes' X. -1 if the total is no such sum. */
static int column_of(const struct total *total)
{
    const char *key = equal(total->key, "items_per_s") ? "latency_ms" : after_prefix(total->key, "total_");
    for (int id = 0; id < COLUMN_COUNT; id++)
        if (equal(columns[id].key, key ? key : total->key))
            return id;
    return -1;
}

/* Each node's figure in the baseline, by name. */
struct earlier {
    struct symbols names;
    double *values;
};

static struct earlier earlier_figures(const json_t *baseline, struct arena *arena, const char *key)
{
    json_t *nodes = json_object_get(baseline, "nodes"), *node;
    struct earlier earlier = {.values = NEW(arena, double, json_array_size(nodes) + 1)};
    size_t i;
    json_array_foreach (nodes, i, node) {
        const char *name = json_string_value(json_object_get(node, "name"));
        if (name)
            earlier.values[intern(arena, &earlier.names, name)] = json_number_value(json_object_get(node, key));
    }
    return earlier;
}

const char *blame_nodes(const struct check *check, const struct total_bound *budget)
{
    enum { MOST_NAMED = 3 };
    const struct result *result = check->result;
    struct arena *arena = &check->invocation->arena;
    int id = column_of(budget->figure);
    /* Only a rate falls short because nodes grew. */
    if (id < 0 || budget->is_floor != (columns[id].unit != budget->figure->unit))
        return NULL;
    struct earlier earlier = earlier_figures(check->baseline, arena, columns[id].key);
    /* A report cut by --top cannot tell a new node from one that it left out. */
    bool compares = earlier.names.names.count &&
                    earlier.names.names.count >=
                        json_number_value(json_object_get(json_object_get(check->baseline, "summary"), "node_count"));
    struct repeat_index repeats = find_repeats(result, arena, false);
    struct heap_item *growth = NEW(arena, struct heap_item, repeats.sets.count);
    for (int node = 0; node < result->plan->nodes.count; node++) {
        struct row row = node_row(result, node);
        double before =
            compares ? earlier.values[symbol_find(&earlier.names, plan_node_name(result->plan, arena, node))] : 0;
        growth[repeats.set_of[node]].id = repeats.set_of[node];
        growth[repeats.set_of[node]].priority +=
            row.unknown ? 0 : column_value(result, &row, (enum column_id)id) - before;
    }
    sort_by_priority(growth, repeats.sets.count);
    struct text named = {.arena = arena};
    for (int i = 0; i < MIN(repeats.sets.count, MOST_NAMED) && growth[i].priority > 0; i++)
        text_printf(&named, "%s%s (%s)", i ? ", " : "",
                    repeat_label(result->plan, arena, &repeats.sets.at[growth[i].id]),
                    (compares ? format_change : format_unit)(growth[i].priority, columns[id].unit).text);
    return named.count ? arena_printf(arena, "%s %s: %s", compares ? "Grew most in" : "Largest in", columns[id].key,
                                      text_string(&named))
                       : NULL;
}
