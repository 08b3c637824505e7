/* `graphcost check`: budgets, and the largest dim that keeps within them. */
#include "cli/cli.h"

#include "load/json.h"
#include "report/json.h"

#include <math.h>

struct budget {
    const struct total *figure;
    double limit;
    bool relative; /* the limit is still a factor on the baseline */
};

struct check {
    struct invocation *invocation;
    ARRAY(struct budget) budgets;
    const struct result *result;
    const struct setting *largest;
};

static void read_budget(struct check *check, const char *text)
{
    struct invocation *invocation = check->invocation;
    struct setting given = setting_parse(&invocation->arena, &invocation->fault, "", text);
    struct budget budget = {.figure = total_find(&invocation->fault, given.key)};
    const char *end;
    bool suffixed;
    budget.relative = scan_real(given.value, &budget.limit, &end) && equal(end, "%") && strchr("+-", given.value[0]);
    if (budget.relative && !invocation->baseline)
        fail(&invocation->fault, NOWHERE,
             "%s is relative, so it needs --baseline REPORT.json, from `graphcost report --format json`", text);
    if (budget.relative)
        budget.limit = 1 + budget.limit / 100;
    else if (!(budget.figure->unit == UNIT_MS ? parse_duration(given.value, &budget.limit)
                                              : parse_quantity(given.value, &budget.limit, &suffixed)))
        fail(&invocation->fault, NOWHERE, "the limit in %s must be like %s, or +5%% with --baseline", text,
             budget.figure->unit == UNIT_MS ? "20, 20ms or 1.5s" : "1e9, 80GB or 3.3T");
    PUSH(&invocation->arena, check->budgets, budget);
}

static void apply_baseline(const json_t *report, void *context)
{
    struct check *check = context;
    struct invocation *invocation = check->invocation;
    const json_t *summary = json_object_get(report, "summary");
    if (json_number_value(json_object_get(report, "schema")) > REPORT_SCHEMA)
        fail(&invocation->fault, IN_FILE(invocation->baseline),
             "this report has a later schema than %d; write it again with this graphcost", REPORT_SCHEMA);
    EACH (struct budget, budget, check->budgets) {
        const json_t *value = json_object_get(summary, budget->figure->key);
        if (budget->relative && !json_is_number(value))
            fail(&invocation->fault, IN_FILE(invocation->baseline),
                 "its summary has no %s; write the baseline with `graphcost report --format json`",
                 budget->figure->key);
        budget->limit *= budget->relative ? json_number_value(value) : 1;
    }
}

static void read_baseline(struct bytes bytes, void *context)
{
    struct invocation *invocation = ((struct check *)context)->invocation;
    json_read(&invocation->fault, invocation->baseline, bytes, apply_baseline, context);
}

static bool keeps_within(const struct budget *budget, const struct result *result)
{
    return total_value(&result->summary, budget->figure) <= budget->limit;
}

static bool keeps_within_all(void *context, const struct result *result)
{
    const struct check *check = context;
    for (int i = 0; i < check->budgets.count; i++)
        if (!keeps_within(&check->budgets.at[i], result))
            return false;
    return true;
}

static void fill_budget(const void *context, int row, struct cell *cells, struct arena *arena)
{
    const struct check *check = context;
    const struct budget *budget = &check->budgets.at[row];
    double value = total_value(&check->result->summary, budget->figure);
    cells[0].text = budget->figure->key;
    cells[1] = number_cell(arena, value, budget->figure->unit);
    cells[2] = number_cell(arena, budget->limit, budget->figure->unit);
    cells[3].text = keeps_within(budget, check->result) ? "ok"
                    : isnan(value)                      ? "not known"
                                                        : arena_printf(arena, "over by %s",
                                                                       format_unit(value - budget->limit, budget->figure->unit).text);
}

static void write_json(FILE *out, const struct check *check)
{
    json_t *budgets = json_array();
    EACH (const struct budget, budget, check->budgets)
        json_array_append_new(budgets,
                              json_pack("{sssososb}", "figure", budget->figure->key, "value",
                                        json_figure(total_value(&check->result->summary, budget->figure)), "limit",
                                        json_figure(budget->limit), "ok", keeps_within(budget, check->result)));
    json_write(
        out, json_pack("{sbso*sososo}", "ok", check->invocation->status == EXIT_DONE, "largest",
                       check->largest ? json_settings(&(setting_array){(struct setting *)check->largest, 1, 1}) : NULL,
                       "budgets", budgets, "settings", json_settings(&check->result->config.settings), "summary",
                       json_summary(&check->result->summary)));
    fputc('\n', out);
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
    if (check->result->summary.unknown_nodes)
        write_paragraph(remarks, "",
                        arena_printf(&invocation->arena, "The check fails: its figures lack %.0f unknown nodes.",
                                     check->result->summary.unknown_nodes),
                        options);
    write_warnings(out, &check->result->warnings, options);
}

static void find_largest(struct check *check, struct project *project)
{
    struct invocation *invocation = check->invocation;
    struct progress progress = begin_progress(invocation);
    if (!after_prefix(invocation->largest, "dim."))
        invocation->largest = arena_printf(&invocation->arena, "dim.%s", invocation->largest);
    struct costing *best =
        keep_costing(invocation, largest_fitting(&invocation->fault, project, &project->settings, invocation->largest,
                                                 keeps_within_all, check, &progress));
    if (best) {
        check->result = best->result;
        check->largest = settings_find(&best->settings, invocation->largest);
    }
}

void run_check(struct invocation *invocation)
{
    struct check check = {.invocation = invocation};
    for (int i = 0; i < invocation->ceilings.count; i++)
        read_budget(&check, invocation->ceilings.at[i]);
    if (invocation->baseline)
        file_read(&invocation->fault, invocation->baseline, read_baseline, &check);
    struct project *project = open_project(invocation, invocation->operands.at[0]);
    if (!check.budgets.count) {
        struct config config;
        config_build(&config, &invocation->arena, &invocation->fault, script_catalog(project->script), project->graph,
                     &project->settings);
        if (!config.device.memory_capacity)
            fail(&invocation->fault, NOWHERE,
                 "check needs a budget, such as --max total_memory_bytes=24GB, or a preset with a memory_capacity");
        PUSH(&invocation->arena, check.budgets,
             (struct budget){total_find(&invocation->fault, "total_memory_bytes"), config.device.memory_capacity,
                             false});
    }
    if (invocation->largest)
        find_largest(&check, project);
    if (!check.result)
        check.result = cost_project(invocation, project, &project->settings);
    bool passes = keeps_within_all(&check, check.result) && !check.result->summary.unknown_nodes &&
                  !invocation->largest == !check.largest;
    invocation->status = passes ? EXIT_DONE : EXIT_OVER_BUDGET;
    write_output(invocation, show_check, &check);
}
