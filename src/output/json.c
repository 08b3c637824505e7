#include "output/json.h"

#include "output/report.h"
#include "result/headroom.h"

#include <math.h>

json_t *json_figure(double value)
{
    if (!isfinite(value))
        return json_null();
    return value == floor(value) && fabs(value) < 0x1p63 ? json_integer((json_int_t)value) : json_real(value);
}

json_t *json_text(const char *text)
{
    struct arena arena = {0};
    json_t *string = text && *text ? json_string_nocheck(valid_utf8(&arena, text)) : json_null();
    arena_free(&arena);
    return string;
}

static void put(json_t *object, const char *key, json_t *value)
{
    struct arena arena = {0};
    if (json_object_set_new_nocheck(object, valid_utf8(&arena, key), value) != 0)
        out_of_memory();
    arena_free(&arena);
}

static void put_figure(json_t *object, const char *key, double value)
{
    put(object, key, json_figure(value));
}

static json_t *json_setting(const struct setting *setting)
{
    double number;
    if (!after_prefix(setting->key, "shape.") && parse_real(setting->value, &number))
        return json_figure(number);
    if (among_words("true false", setting->value))
        return json_boolean(loosely_equal(setting->value, "true"));
    return *setting->value ? json_text(setting->value) : json_string("");
}

json_t *json_settings(const setting_array *settings)
{
    json_t *object = json_object();
    EACH (const struct setting, setting, *settings)
        put(object, setting->key, json_setting(setting));
    return object;
}

json_t *json_summary(const struct summary *summary)
{
    json_t *object = json_object();
    for (const struct total *total = totals; total->key; total++)
        if (total_applies(summary, total))
            put_figure(object, total->key, total_value(summary, total));
    return object;
}

static json_t *json_figures(const char *const *names, const double *values, int count)
{
    json_t *object = json_object();
    for (int i = 0; i < count; i++)
        put_figure(object, names[i], values[i]);
    return object;
}

static json_t *json_fields(const char *name, const void *holder, const struct field *fields)
{
    json_t *object = json_object();
    put(object, "name", json_text(name));
    for (; fields->name; fields++) {
        if (fields->choices == switch_names)
            put(object, fields->name, json_boolean(*field_in(holder, fields)));
        else if (fields->choices)
            put(object, fields->name, json_text(field_choice(holder, fields)));
        else
            put_figure(object, fields->name, *field_in(holder, fields));
    }
    return object;
}

static json_t *json_by_dtype(const double values[DTYPE_COUNT])
{
    json_t *object = json_object();
    for (enum dtype dtype = F64; dtype < DTYPE_COUNT; dtype++)
        if (values[dtype])
            put_figure(object, dtype_name(dtype), values[dtype]);
    return object;
}

static json_t *json_sizes(const double *sizes, int most)
{
    json_t *list = sizes[1] ? json_array() : json_null();
    for (int i = 0; sizes[1] && i < most && (sizes[i] || !i); i++)
        json_array_append_new(list, json_figure(sizes[i]));
    return list;
}

static json_t *json_kernel(const struct kernel *kernel)
{
    json_t *object = json_fields(kernel->name, kernel, kernel_fields), *scalability = json_object();
    put(object, "tile", json_sizes(kernel->tile, 3));
    put(object, "optimal_size_range", json_sizes(kernel->size_range, 2));
    put(object, "memory_pattern", json_text(pattern_names[kernel->pattern]));
    for (int i = 0; i < SCALING_COUNT; i++)
        if (kernel->scaling[i].shape != CURVE_UNSET)
            put(scalability, scaling_names[i],
                curve_name(kernel->scaling[i]) ? json_text(curve_name(kernel->scaling[i]))
                                               : json_figure(kernel->scaling[i].exponent));
    put(object, "scalability", scalability);
    return object;
}

static json_t *json_options(const option_array *options)
{
    json_t *object = json_object();
    EACH (const struct tunable, option, *options)
        put(object, option->name,
            option->type == OPTION_TEXT     ? json_text(option->text)
            : option->type == OPTION_SWITCH ? json_boolean(option->number)
                                            : json_figure(option->number));
    return object;
}

/* With those of its settings that the graph and the user leave standing. */
static json_t *json_stack(const struct config *config)
{
    json_t *object = json_object(), *settings = json_settings(&config->stack.settings);
    EACH (const struct setting, setting, config->settings)
        json_object_del(settings, setting->key);
    put(object, "name", json_text(config->stack.name));
    put(object, "description", json_text(config->stack.description));
    put(object, "settings", settings);
    put(object, "options", json_options(&config->stack.options));
    return object;
}

static json_t *json_device(const struct device *device)
{
    json_t *object = json_fields(device->name, device, device_fields), *kernels = json_array();
    if (!device->memory_capacity)
        put(object, "memory_capacity", json_null());
    put(object, "description", json_text(device->description));
    put(object, "basis", json_text(basis_names[device_basis(device, NULL, DTYPE_DEFAULT)]));
    put(object, "weights", json_figures(class_names, device->weights, CLASS_COUNT));
    put(object, "matrix_gflops", json_by_dtype(device->matrix_gflops));
    put(object, "mac_pj", json_by_dtype(device->mac_pj));
    put(object, "options", json_options(&device->options));
    for (int i = 0; i < device->kernels.count; i++)
        json_array_append_new(kernels, json_kernel(&device->kernels.at[i]));
    put(object, "kernels", kernels);
    return object;
}

json_t *json_report_head(const struct result *result)
{
    const struct graph *graph = result_graph(result);
    json_t *object = json_object(), *warnings = json_array(), *dims = json_object();
    put_figure(object, "schema", REPORT_SCHEMA);
    put(object, "version", json_text(PACKAGE_VERSION));
    put(object, "graph", json_text(graph->name));
    if (is_static_batch(&result->summary))
        put(object, "serving", json_text("static batch"));
    put(object, "settings", json_settings(&result->config.settings));
    for (int i = 0; i < graph->top.dims.list.count; i++)
        put(dims, graph_dim_name(graph, i), json_integer(result_dim(result, i)));
    put(object, "dims", dims);
    put(object, "device", json_device(&result->config.device));
    if (result->config.hosting.has_sides)
        put(object, "host", json_device(&result->config.hosting.cpu));
    if (stack_is_named(&result->config.stack))
        put(object, "stack", json_stack(&result->config));
    for (int i = 0; i < result->warnings.count; i++)
        json_array_append_new(warnings, json_text(result->warnings.at[i]));
    put(object, "warnings", warnings);
    if (result_headroom(result) != HEADROOM_UNKNOWN)
        put(object, "fits", json_boolean(result_fits(result)));
    put(object, "summary", json_summary(&result->summary));
    return object;
}

static void put_column(json_t *object, const struct result *result, const struct row *row, enum column_id id)
{
    struct arena arena = {0};
    const char *text =
        columns[id].text && (id != COLUMN_BOUND || row->alone_launches) ? column_text(result, row, id, &arena) : NULL;
    put(object, columns[id].key, columns[id].text ? json_text(text) : json_figure(column_value(result, row, id)));
    arena_free(&arena);
}

static void put_columns(json_t *object, const struct result *result, const struct row *row, enum column_flag where)
{
    for (enum column_id id = COLUMN_NAME; id < COLUMN_COUNT; id++)
        if (columns[id].flags & where && column_applies(result, id))
            put_column(object, result, row, id);
}

static json_t *json_output(const struct result *result, int id, struct arena *arena)
{
    const struct tensor *tensor = &result->tensors[id];
    json_t *object = json_object(), *shape = tensor->known ? json_array() : json_null();
    for (int i = 0; tensor->known && i < tensor->rank; i++)
        json_array_append_new(shape, json_integer(tensor->dims[i]));
    put(object, "name", json_text(plan_tensor_name(result->plan, arena, id)));
    put(object, "shape", shape);
    put(object, "dtype", json_text(tensor->known ? dtype_name(tensor->stored) : NULL));
    return object;
}

json_t *json_node(const struct result *result, int index)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    struct row row = node_row(result, index);
    struct arena arena = {0};
    json_t *object = json_object(), *inputs = json_array(), *outputs = json_array();
    put_columns(object, result, &row, IN_NODES);
    for (const int *tensor = plan_operands(result->plan, node), *end = tensor + node->operand_count; tensor < end;
         tensor++)
        json_array_append_new(inputs, json_text(*tensor < 0 ? NULL : plan_tensor_name(result->plan, &arena, *tensor)));
    for (int i = node->first_output; i < node->first_output + node->output_count; i++)
        if (result->plan->tensors.at[i].name)
            json_array_append_new(outputs, json_output(result, i, &arena));
    put(object, "inputs", inputs);
    put(object, "outputs", outputs);
    double counts[CLASS_COUNT];
    for (int i = 0; i < CLASS_COUNT; i++)
        counts[i] = node_count_of(&result->nodes[index], (enum class)i) * result->nodes[index].runs;
    put(object, "counts", row.unknown ? json_null() : json_figures(class_names, counts, CLASS_COUNT));
    put_figure(object, "runs", result->nodes[index].runs);
    put(object, "folded", json_boolean(result->nodes[index].status == STATUS_FOLDED));
    put(object, "unknown", json_boolean(row.unknown));
    arena_free(&arena);
    return object;
}

json_t *json_row(const struct result *result, const struct row *row, enum rollup by)
{
    json_t *object = json_object();
    put_columns(object, result, row, IN_ROWS);
    put_figure(object, "unknown_nodes", row->unknown);
    if (by != BY_GROUP)
        return object;
    struct arena arena = {0};
    const struct launch *launch = launch_of(result, row->node);
    json_t *names = json_array();
    for (int i = 0; i < (launch ? launch->count : 1); i++)
        json_array_append_new(names, json_text(plan_node_name(result->plan, &arena,
                                                              launch ? launch_members(result, launch)[i] : row->node)));
    put_column(object, result, row, COLUMN_KERNEL);
    put(object, "nodes", names);
    arena_free(&arena);
    return object;
}

void json_write(FILE *out, json_t *value)
{
    /* Jansson escapes only the C0 controls, and a terminal obeys others too. */
    json_dumpf(value, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(value);
}

void json_write_item(FILE *out, int i, json_t *value)
{
    fputs(i ? ",\n  " : "[\n  ", out);
    json_write(out, value);
}

void json_end_list(FILE *out, int count)
{
    fputs(count ? "\n]" : "[]", out);
}
