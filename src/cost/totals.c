/* The summary, and the warnings that only the whole run shows. */
#include "cost/passes.h"

#include <inttypes.h>
#include <math.h>

static void warn_of_folded_outputs(struct result *result)
{
    const struct plan *plan = result->plan;
    int count = 0, first = -1;
    for (int i = plan->tensors.count - 1; i >= 0; i--) {
        int producer = plan->tensors.at[i].producer;
        if (plan->tensors.at[i].is_output && producer >= 0 && result->nodes[producer].status == STATUS_FOLDED) {
            first = i;
            count++;
        }
    }
    if (count)
        result_warn(result, WARNING_NODE,
                    "the output '%s'%s depends on no input, so it is folded and costs nothing; declare what varies "
                    "under `inputs`%s",
                    plan_tensor_name(plan, &result->arena, first), count > 1 ? ", among others," : "",
                    result->config.fold && result->tensors[first].origin == FROM_PARAMS ? ", or set fold=false" : "");
}

static void warn_of_widening(struct result *result, enum dtype wanted, enum dtype run)
{
    result_warn(result, WARNING_DEVICE, "%s has no matrix rate for product_dtype=%s, so products are widened to %s",
                result->config.device.name, dtype_name(wanted), dtype_name(run ? run : result->dtype));
}

/* The masks are of the types that products ran in, and of those that nodes asked for themselves. */
static void warn_of_missing_rates(struct result *result, unsigned product_dtypes, unsigned asked_dtypes)
{
    const struct config *config = &result->config;
    const struct device *device = &config->device;
    if (config->widened_dtype)
        warn_of_widening(result, config->widened_dtype, config->product_dtype);
    for (enum dtype dtype = F64; dtype < DTYPE_COUNT; dtype++)
        if (asked_dtypes >> dtype & 1 && config->run_dtypes[dtype] != dtype && dtype != config->widened_dtype)
            warn_of_widening(result, dtype, config->run_dtypes[dtype]);
    for (enum dtype dtype = F64; dtype < DTYPE_COUNT && has_matrix_rates(device); dtype++)
        if (product_dtypes >> dtype & 1 && !matrix_rate(device, dtype))
            result_warn(result, WARNING_DEVICE,
                        "%s has no matrix rate for %s, so those products run at throughput_gflops; set "
                        "matrix_gflops.%s, or choose another dtype",
                        device->name, dtype_name(dtype), dtype_name(dtype));
}

/* Libraries have no kernel for 8-bit or 4-bit floats in rows that are not aligned, so the caller must pad them. */
static bool needs_padding(const struct node_cost *cost)
{
    enum dtype dtype = cost->work->dtype;
    return (dtype == F8 || dtype == F4) && cost->kernel >= 0 && cost->run->macs &&
           alignment_traits(dtype, cost->work->gemm);
}

static void warn_of_padding(struct result *result)
{
    for (int i = 0; i < result->plan->nodes.count; i++) {
        const struct node_cost *cost = &result->nodes[i];
        if (cost->status != STATUS_RUNS || result->plan->nodes.at[i].op->family != FAMILY_MATMUL ||
            !needs_padding(cost))
            continue;
        result_warn(
            result, WARNING_DEVICE,
            "products in %s need n and k in multiples of %d; others, such as '%s' (%.0f and %.0f), are timed as "
            "if padded",
            dtype_name(cost->work->dtype), ALIGNMENT_BITS / dtype_bits(cost->work->dtype),
            plan_node_name(result->plan, &result->arena, i), cost->work->gemm.n, cost->work->gemm.k);
        return;
    }
}

static void count_nodes(struct result *result, const double *listed)
{
    struct summary *summary = &result->summary;
    bool is_pipeline = result->stages.count > 1;
    summary->node_count = is_pipeline + (is_pipeline && result->config.mode == MODE_TRAIN); /* the bubbles */
    if (result->plan->sections.count == 1)
        summary->node_count += result->plan->nodes.count;
    for (int i = 0; result->plan->sections.count > 1 && i < result->plan->nodes.count; i++)
        summary->node_count += listed[result->plan->nodes.at[i].section];
    for (int i = 0; result->config.mode == MODE_SERVE && i < result->plan->nodes.count; i++)
        result->nodes_hash += (uint64_t)node_copies(result, i) *
                              hash_mix((uintptr_t)result->plan->nodes.at[i].source, result->nodes[i].status);
}

/* How many devices do a node's work alike: what it says, or else the innermost use around it that says. */
static double devices_repeating(struct pass *pass, int index)
{
    const struct result *result = pass->result;
    const struct node *node = result->plan->nodes.at[index].source;
    int scope = result->plan->nodes.at[index].scope;
    for (; !node->copies && result->plan->scopes.at[scope].node; scope = result->plan->scopes.at[scope].parent)
        node = result->plan->scopes.at[scope].node;
    int64_t copies = node->copies ? frame_evaluate(&result->frames[scope], node->copies) : 1;
    if (copies < 1)
        fail(pass->fault, node->place, "copies counts devices, so it must be at least 1, but '%s' is %" PRId64,
             node->copies->text, copies);
    return (double)copies;
}

/* What one run's useful products would take at the peak rate of their type. */
static double useful_ms(struct pass *pass, int index)
{
    const struct result *result = pass->result;
    const struct node_cost *cost = &result->nodes[index];
    return 2 * cost->run->macs * useful_share(result, index) / devices_repeating(pass, index) /
           product_rate(&result->config.device, cost->work->dtype) / 1e6;
}

/* The figures are the listed stage's. What is unknown, and the share of the peak, are those of all the stages. */
static void add_up_nodes(struct pass *pass, const double *listed)
{
    struct result *result = pass->result;
    struct figure_sums sums = {0};
    struct exact_sum useful = {0};
    unsigned product_dtypes = 0, asked_dtypes = 0;
    EACH (const int, node, result->unfolded) {
        int i = *node;
        struct node_cost *cost = &result->nodes[i];
        if (cost->status == STATUS_UNKNOWN)
            result->summary.unknown_nodes += node_copies(result, i);
        if (cost->status != STATUS_RUNS)
            continue;
        cost->run->useful_flops = cost->run->flops * useful_share(result, i);
        if (cost->run->macs) {
            if (pass_of(&result->plan->nodes.at[i]) != PASS_UPDATE)
                exact_add(&useful, useful_ms(pass, i) * cost->runs, node_copies(result, i));
            product_dtypes |= 1U << cost->work->dtype;
            asked_dtypes |= 1U << result->plan->nodes.at[i].source->product_dtype;
        }
        if (result->plan->nodes.at[i].phase == PHASE_RECOMPUTE)
            result->recompute_ms += cost->run->latency_ms * cost->runs * listed[result->plan->nodes.at[i].section];
        if (is_part_of_update(result, i))
            cost->run->launches = 0;
        figure_sums_add(&sums, cost->run, cost->runs, listed[result->plan->nodes.at[i].section]);
    }
    struct figures sum = figure_sums_value(&sums);
    sum.launches += result->whole_updates && result->whole_updates[result->stage].lead >= 0;
    sum.latency_ms = result->summary.total_latency_ms;
    sum.exposed_ms = result->stages.at[result->stage].exposed_ms;
    summary_take(&result->summary, &sum);
    /* Only a stated time, or a weight of mac below 2, can be faster than the peak. */
    bool is_known = sum.latency_ms > 0 && !result->summary.unknown_nodes;
    result->summary.mfu = is_known ? MIN(exact_value(useful) / (sum.latency_ms * result->stages.count), 1) : NAN;
    warn_of_missing_rates(result, product_dtypes, asked_dtypes);
    if (product_dtypes & (1U << F8 | 1U << F4))
        warn_of_padding(result);
}

static void add_up_units(struct result *result, const double *listed)
{
    struct exact_sum array = {0}, vector = {0};
    if (!result->config.device.array_rows)
        return;
    for (int i = 0; i < result->plan->nodes.count; i++) {
        const struct node_cost *cost = &result->nodes[i];
        if (cost->status != STATUS_RUNS)
            continue;
        exact_add(&array, cost->run->array_ms * cost->runs, listed[result->plan->nodes.at[i].section]);
        exact_add(&vector, vector_ms(result, i) * cost->runs, listed[result->plan->nodes.at[i].section]);
    }
    result->summary.total_array_ms = exact_value(array);
    result->summary.total_vector_ms = exact_value(vector);
}

void set_rates(struct result *result, double items)
{
    const struct cluster *cluster = &result->config.cluster;
    struct summary *summary = &result->summary;
    bool is_known = summary->total_latency_ms > 0 && !summary->unknown_nodes;
    summary->devices = cluster->devices;
    summary->items_per_s = is_known ? items * (double)cluster->dp.value / summary->total_latency_ms * 1e3 : NAN;
    summary->watts = summary->total_latency_ms > 0 ? summary->total_energy_j / summary->total_latency_ms * 1e3 : NAN;
    summary->items_per_device_s = summary->items_per_s / cluster->devices;
    summary->price_per_million =
        cluster->price_per_hour ? cluster->price_per_hour / 3600 / summary->items_per_device_s * 1e6 : NAN;
    if (result->config.mode != MODE_TRAIN || !result->config.training.token_budget)
        return;
    summary->budget_hours = result->config.training.token_budget / summary->items_per_s / 3600;
    if (cluster->price_per_hour)
        summary->budget_price = summary->budget_hours * cluster->devices * cluster->price_per_hour;
    if (is_known && isnan(items))
        result_warn(result, WARNING_SETTING, "token_budget needs to know what a step yields; give the graph `items`");
}

/* A file's own settings describe its checkpoint, and may well find nothing to change. */
static void warn_of_idle_type(struct result *result, const char *key, bool is_idle, const char *why)
{
    if (is_idle && !settings_find(&result_graph(result)->settings, key))
        result_warn(result, WARNING_SETTING, "%s changes nothing: %s", key, why);
}

static void warn_of_idle_types(struct result *result)
{
    const struct config *config = &result->config;
    bool has_state = false, has_params = false, narrows = config->product_dtype && config->product_dtype != TF32;
    for (int i = 0; (config->state_dtype || config->param_dtype || narrows) && i < result->plan->tensors.count; i++) {
        has_state |= result->tensors[i].is_state;
        has_params |= plan_is_param(result->plan, i);
    }
    const char *no_params = graph_is_trace(result_graph(result)) ? "a trace does not say which tensors are params"
                                                                 : "the graph has no params";
    warn_of_idle_type(result, "state_dtype", config->state_dtype && !has_state,
                      "the graph has no state; for a cache that is an input, set dtype.GLOB");
    warn_of_idle_type(result, "param_dtype", config->param_dtype && !has_params, no_params);
    warn_of_idle_type(result, "product_dtype", narrows && !has_params, no_params);
}

static void warn_of_idle_fields(struct result *result)
{
    const struct device *device = &result->config.device;
    const char *no_array = "has no array; set array_rows and array_cols",
               *no_buffer = "has no buffer; set buffer_bytes";
    const struct {
        const char *key, *why;
        bool is_idle;
    } fields[] = {
        {"dataflow", no_array, !device->array_rows},
        {"overlap_folds", no_array, !device->array_rows},
        {"accumulator_bits", no_buffer, !device->buffer_bytes},
        {"buffer_pj", no_buffer, !device->buffer_bytes && !device->cache_bytes},
        {"limit_watts", "has no energy; set memory_pj and mac_pj.DTYPE", !has_energy(device)},
    };
    for (size_t i = 0; i < LENGTH(fields); i++)
        if (fields[i].is_idle && settings_find(&result->config.settings, fields[i].key))
            result_warn(result, WARNING_SETTING, "%s changes nothing: %s %s", fields[i].key, device->name,
                        fields[i].why);
}

void add_up(struct pass *pass)
{
    struct result *result = pass->result;
    struct summary *summary = &result->summary;
    const struct graph *graph = result_graph(result);
    const double *listed = copies_on_stage(result, &pass->scratch, result->stage);
    count_nodes(result, listed);
    add_up_nodes(pass, listed);
    add_up_units(result, listed);
    sort_time_by_kernel(pass, listed);
    add_up_energy(result, listed);
    if (result->config.device.buffer_bytes)
        summary->kept_bytes = most_kept(pass);
    warn_of_folded_outputs(result);
    warn_of_idle_types(result);
    warn_of_idle_fields(result);
    if (!isfinite(summary->total_latency_ms + summary->total_weighted_cost + summary->total_flops +
                  summary->total_traffic_bytes))
        fail(pass->fault, graph->top.place,
             "the costs are too large to hold; use smaller dims, trip counts or weights");
    double items = graph->items && !result->items_unknown
                       ? (double)frame_evaluate(result->frames, graph->items) * result_microbatches(result)
                       : NAN;
    set_rates(result, items);
}
