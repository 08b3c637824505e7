/* `graphcost check`: budgets, and the largest dim that keeps within them. */
#include "cli/check.h"

#include "job/server.h"
#include "result/headroom.h"
#include "search/largest.h"
#include "view/memory.h"

#include <math.h>

static void read_budget(struct check *check, const char *text, bool is_floor)
{
    struct invocation *invocation = check->invocation;
    struct setting given = setting_parse(&invocation->arena, &invocation->fault, "", text);
    const struct total *named = find_total(invocation, check->project, given.key);
    struct total_bound budget = {total_meant(named, given.key, check->of_server), .is_floor = is_floor,
                                 .name = given.key};
    const char *end;
    double percent = 0;
    bool is_signed = given.value[0] == '+' || given.value[0] == '-';
    bool in_percent = is_signed && scan_real(given.value, &percent, &end) && equal(end, "%");
    if (in_percent && !invocation->baseline)
        fail(&invocation->fault, NOWHERE,
             "%s is relative, so it needs --baseline REPORT.json, from `graphcost report --format json`", text);
    refuse_if_bits(&invocation->fault, NOWHERE, given.key, given.value);
    if (!in_percent && !parse_limit(given.value, budget.figure, &budget.limit))
        fail(&invocation->fault, NOWHERE, "the limit in %s must be like %s, or %c5%% with --baseline", text,
             limit_examples(budget.figure), is_floor ? '-' : '+');
    if (is_signed && invocation->baseline)
        budget.limit += (in_percent ? 1 + percent / 100 : 1) * baseline_figure(check, budget.figure);
    PUSH(&invocation->arena, check->budgets, budget);
}

void read_budgets(struct check *check)
{
    EACH (const char *const, text, check->invocation->ceilings)
        read_budget(check, *text, false);
    EACH (const char *const, text, check->invocation->floors)
        read_budget(check, *text, true);
}

static void add_prompts_capacity(struct check *check, const struct config *server)
{
    struct invocation *invocation = check->invocation;
    const struct project *project = check->project;
    struct config pool;
    setting_array own = prompts_pool_settings(&invocation->arena, project->graph, server, &project->settings);
    config_build(&pool, &invocation->arena, &invocation->fault, script_catalog(project->script), project->graph, &own);
    if (pool.device.memory_capacity && usable_memory(&pool) != usable_memory(server))
        PUSH(&invocation->arena, check->budgets,
             prompts_memory_bound(pool.device.memory_capacity, pool.memory_reserve));
}

/* The device's memory is the budget when there is no other, and always bounds --largest. */
static void add_capacity(struct check *check, const struct config *config)
{
    struct invocation *invocation = check->invocation;
    if (check->budgets.count && !invocation->largest)
        return;
    if (config->device.memory_capacity)
        PUSH(&invocation->arena, check->budgets, device_memory_bound(config));
    const struct hosting *hosting = &config->hosting;
    bool may_split = hosting->finds_split || hosting->gpu_layers.expr || hosting->host_experts.expr;
    bool has_own_memory = config->device.backend != BACKEND_CPU && !config->device.unified_memory;
    if (may_split && has_own_memory && hosting->cpu.memory_capacity)
        PUSH(&invocation->arena, check->budgets, host_memory_bound(config));
    if (check->of_server && has_prompts_pool(config))
        add_prompts_capacity(check, config);
    if (!check->budgets.count)
        fail(&invocation->fault, NOWHERE,
             "check needs a budget, such as --max total_memory_bytes=24GB, or a preset with a memory_capacity");
}

static bool is_kept(const struct check *check, int index)
{
    return bound_excess(&check->budgets.at[index], &check->result->summary) <= 0;
}

/* Why the check fails whatever its budgets are; NULL if they decide. */
static const char *flaw_of(const struct summary *summary, struct arena *arena)
{
    if (summary->unknown_nodes)
        return arena_printf(arena, "its figures lack %s", counted(arena, summary->unknown_nodes, "unknown node"));
    return is_overloaded(summary) ? "the server cannot keep up with its load" : NULL;
}

static void fill_budget(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct check *check = context;
    const struct total_bound *budget = &check->budgets.at[row];
    double value = total_value(&check->result->summary, budget->figure);
    cells[0].text = budget->figure->key;
    cells[1] = number_cell(arena, value, budget->figure->unit);
    cells[2] = number_cell(arena, budget->limit, budget->figure->unit);
    if (budget->is_floor)
        cells[2].text = arena_printf(arena, "at least %s", cells[2].text);
    if (budget->capacity)
        cells[2].text = arena_printf(arena, "%s of %s", cells[2].text, format_unit(budget->capacity, UNIT_BYTES).text);
    cells[3].text = isnan(value) ? "not known" : "ok";
    if (!is_kept(check, row) && !isnan(value))
        cells[3].text = arena_printf(arena, "%s by %s", budget->is_floor ? "short" : "over",
                                     format_unit(fabs(value - budget->limit), budget->figure->unit).text);
}

static void write_json(FILE *out, const struct check *check)
{
    json_t *budgets = json_array(), *differences = check->baseline ? json_array() : NULL;
    for (int i = 0; i < check->budgets.count; i++) {
        const struct total_bound *budget = &check->budgets.at[i];
        json_array_append_new(budgets, json_pack("{sssososssb}", "figure", budget->figure->key, "value",
                                                 json_figure(total_value(&check->result->summary, budget->figure)),
                                                 "limit", json_figure(budget->limit), "kind",
                                                 budget->is_floor ? "min" : "max", "ok", is_kept(check, i)));
    }
    EACH (const char *const, difference, check->differences)
        json_array_append_new(differences, json_text(*difference));
    json_t *largest = check->largest ? json_settings(&(setting_array){(struct setting *)check->largest, 1, 1}) : NULL;
    json_t *fits = result_headroom(check->result) ? json_boolean(result_fits(check->result)) : NULL;
    json_write(out, json_pack("{sbso*so*soso*soso}", "ok", check->invocation->status == EXIT_DONE, "fits", fits,
                              "largest", largest, "budgets", budgets, "baseline_differences", differences, "settings",
                              json_settings(&check->result->config.settings), "summary",
                              json_summary(&check->result->summary)));
    fputc('\n', out);
}

/* NULL if memory is not known. */
static const char *describe_peak(const struct check *check)
{
    const struct result *result = check->result;
    struct arena *arena = &check->invocation->arena;
    struct text kinds = {.arena = arena};
    int node = node_at_step(result, result->peak_step);
    if (isnan(result->summary.total_memory_bytes) || node < 0)
        return NULL;
    holding_array held = holdings_at(result, arena, result->peak_step, (struct memory_place){ALL_KINDS, ""});
    EACH (const struct holding, kind, held)
        text_add_item(&kinds, ", ",
                      arena_printf(arena, "%s %s", kind->label, format_unit(kind->bytes, UNIT_BYTES).text));
    return arena_printf(arena, "The peak%s is at %s: %s. `graphcost advise` tries the edits that could lower it.",
                        result->stages.count > 1 ? arena_printf(arena, " of stage %d", result->stage) : "",
                        plan_node_name(result->plan, arena, node), text_string(&kinds));
}

static void write_remarks(FILE *out, const struct check *check)
{
    struct invocation *invocation = check->invocation;
    const struct report_options *options = &invocation->report;
    for (int i = 0; i < check->budgets.count; i++) {
        const struct total_bound *budget = &check->budgets.at[i];
        const char *blamed = NULL;
        if (!is_kept(check, i))
            blamed = is_ceiling_on(budget, "total_memory_bytes") ? describe_peak(check) : blame_nodes(check, budget);
        if (blamed)
            write_paragraph(out, options, "%s", blamed);
        if (check->of_server && equal(budget->figure->key, "total_latency_ms"))
            write_paragraph(out, options,
                            "That time is a request's share of a device's. What a client waits is request_ms.");
    }
    if (invocation->status == EXIT_DONE && !result_fits(check->result))
        write_paragraph(
            out, options,
            "The budgets are kept, but the job does not fit its device. A check without a budget tests that.");
    if (check->graph_bound)
        write_paragraph(out, options, "The graph takes no larger value. %s", check->graph_bound);
    const char *flaw = flaw_of(&check->result->summary, &invocation->arena);
    if (flaw)
        write_paragraph(out, options, "The check fails: %s.", flaw);
}

static void show_check(FILE *out, void *context)
{
    const struct check *check = context;
    struct invocation *invocation = check->invocation;
    const struct report_options *options = &invocation->report;
    struct table table = {{{"figure", "FIGURE", false, 0},
                           {"value", "VALUE", true, 0},
                           {"limit", "LIMIT", true, 0},
                           {"verdict", "VERDICT", false, 0}},
                          4,
                          check->budgets.count,
                          fill_budget,
                          check};
    FILE *remarks = options->format == FORMAT_CSV ? stderr : out;
    if (options->format == FORMAT_JSON) {
        write_json(out, check);
        return;
    }
    if (invocation->largest)
        fprintf(remarks, check->largest ? "%s=%s\n\n" : "no value of %s keeps within the budget%s\n\n",
                printable(&invocation->arena, invocation->largest), check->largest ? check->largest->value : "");
    table_write(out, &table, options->format, options->width);
    if (check->largest && options->format != FORMAT_CSV) {
        fputc('\n', out);
        write_totals(out, check->result, options);
    }
    write_batch_note(out, &check->result->summary, options);
    write_remarks(remarks, check);
    write_warnings(out, &check->differences, options);
    write_warnings(out, &check->result->warnings, options);
}

static void find_largest(struct check *check, struct project *project)
{
    struct invocation *invocation = check->invocation;
    struct progress progress = begin_progress(invocation);
    invocation->largest = setting_key(&invocation->arena, project->graph, invocation->largest);
    struct largest found = largest_fitting(&invocation->fault, &invocation->arena, project, invocation->largest,
                                           &check->budgets, &progress);
    struct costing *best = keep_costing(invocation, found.costing);
    check->graph_bound = found.graph_bound;
    if (best) {
        check->result = best->result;
        check->largest = settings_find(&best->settings, invocation->largest);
    }
}

static void judge(void *context)
{
    struct check *check = context;
    struct invocation *invocation = check->invocation;
    struct project *project = check->project = open_project(invocation, invocation->operands.at[0]);
    if (invocation->baseline)
        read_baseline(check);
    struct config config;
    config_build(&config, &invocation->arena, &invocation->fault, script_catalog(project->script), project->graph,
                 &project->settings);
    bool seeks_load = invocation->largest && among_words("concurrency request_rate", invocation->largest);
    check->of_server = asks_for_load(&config) || (config.mode == MODE_SERVE && seeks_load);
    read_budgets(check);
    add_capacity(check, &config);
    if (invocation->largest)
        find_largest(check, project);
    if (!check->result)
        check->result = cost_project(invocation, project, &project->settings);
    compare_settings(check);
    bool passes = !flaw_of(&check->result->summary, &invocation->arena) && !invocation->largest == !check->largest;
    for (int i = 0; i < check->budgets.count; i++)
        passes &= is_kept(check, i);
    invocation->status = passes ? EXIT_DONE : EXIT_OVER_BUDGET;
    write_output(invocation, show_check, check);
}

void run_check(struct invocation *invocation)
{
    struct check check = {.invocation = invocation};
    bool done = attempt(&invocation->fault, judge, &check);
    json_decref(check.baseline);
    if (!done)
        fail_again(&invocation->fault);
}
