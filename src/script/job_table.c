/* The table that a stack's functions are given. It is made for each evaluation, so it holds nothing large. */
#include "script/state.h"

#include "rewrite/rewrites.h"

#include <math.h>

static void set_figure(lua_State *lua, const char *key, double value)
{
    if (value == floor(value) && fabs(value) < 0x1p53)
        lua_pushinteger(lua, (lua_Integer)value);
    else
        lua_pushnumber(lua, value);
    lua_setfield(lua, -2, key);
}

static void set_switch(lua_State *lua, const char *key, bool value)
{
    lua_pushboolean(lua, value);
    lua_setfield(lua, -2, key);
}

static void set_as_written(lua_State *lua, const char *key, const char *value)
{
    push_datum(lua, &(struct datum){DATUM_TEXT, .text = value}, 0);
    lua_setfield(lua, -2, key);
}

static void set_choice(lua_State *lua, const char *key, const char *words, unsigned choice)
{
    for (; choice; choice--)
        words = strchr(words, ' ') + 1;
    lua_pushlstring(lua, words, strcspn(words, " "));
    lua_setfield(lua, -2, key);
}

/* What the setting came to, in place of how it was written: 8192 for 8k, and f8 for fp8. */
static void set_resolved(lua_State *lua, const struct config *config, const struct setting_kind *kind)
{
    const char *key = kind->pattern;
    const void *field = (const char *)config + kind->offset;
    switch (kind->type) {
    case SETTING_SWITCH: set_switch(lua, key, *(const bool *)field); return;
    case SETTING_CHOICE: set_choice(lua, key, kind->choices, *(const unsigned *)field); return;
    case SETTING_DTYPE:
        set_string(lua, key, *(const enum dtype *)field ? dtype_name(*(const enum dtype *)field) : NULL);
        return;
    case SETTING_NUMBER: set_figure(lua, key, *(const double *)field); return;
    case SETTING_PATH: set_string(lua, key, *(const char *const *)field); return;
    case SETTING_COUNT:
        if (count_in(config, kind)->expr)
            set_figure(lua, key, (double)count_in(config, kind)->value);
        return;
    default: return;
    }
}

static void push_settings(lua_State *lua, const struct config *config, const struct graph *graph)
{
    lua_createtable(lua, 0, 64);
    for (const struct setting_kind *kind = setting_kinds; kind->pattern; kind++)
        if (kind->initial)
            set_as_written(lua, kind->pattern, kind->initial);
    EACH (const struct setting, setting, config->stack.settings)
        set_as_written(lua, setting->key, setting->value);
    EACH (const struct setting, setting, config->settings)
        set_as_written(lua, setting->key, setting->value);
    for (const struct setting_kind *kind = setting_kinds; kind->pattern; kind++)
        set_resolved(lua, config, kind);
    set_string(lua, "dtype", dtype_name(config->dtype ? config->dtype : graph->dtype));
    if (config->scheme)
        set_string(lua, "param_dtype", config->scheme->name);
    set_string(lua, "preset", config->device.name);
    set_string(lua, "fusion", config->heuristic.name);
    set_string(lua, "stack", config->stack.name);
}

static void push_given(lua_State *lua, const struct config *config)
{
    lua_createtable(lua, 0, config->settings.count);
    EACH (const struct setting, setting, config->settings)
        if (!setting->of_checkpoint)
            set_switch(lua, setting->key, true);
}

/* A graph that cannot be split has the layout of one device. */
static void push_dims(lua_State *lua, const struct frame *top)
{
    const struct graph *graph = top->context->graph;
    lua_createtable(lua, 0, graph->top.dims.list.count + 3);
    set_figure(lua, "tp", 1);
    set_figure(lua, "cp", 1);
    set_figure(lua, "ep", 1);
    for (int i = 0; i < graph->top.dims.list.count; i++) {
        lua_pushinteger(lua, frame_dim(top, i));
        lua_setfield(lua, -2, graph_dim_name(graph, i));
    }
}

static void push_data_sheet(lua_State *lua, const struct device *device)
{
    lua_createtable(lua, 0, 32);
    set_string(lua, "name", device->name);
    for (const struct field *field = device_fields; field->name; field++)
        if (field->choices)
            set_as_written(lua, field->name, field_choice(device, field));
        else
            set_figure(lua, field->name, *field_in(device, field));
    lua_createtable(lua, 0, 8);
    for (enum dtype dtype = F64; dtype < DTYPE_COUNT; dtype++)
        if (device->matrix_gflops[dtype])
            set_figure(lua, dtype_name(dtype), device->matrix_gflops[dtype]);
    lua_setfield(lua, -2, "matrix_gflops");
    push_options(lua, &device->options);
    lua_setfield(lua, -2, "options");
}

static void push_summary(lua_State *lua, const struct summary *summary)
{
    lua_newtable(lua);
    for (const struct total *total = totals; total->key; total++)
        if (!isnan(total_value(summary, total)))
            set_figure(lua, total->key, total_value(summary, total));
}

/* Only a graph with the dim `layers` says how many there are to share out. */
static void set_chunks(lua_State *lua, const struct stack_job *job)
{
    struct cuts cuts = cuts_of(&job->config->cluster);
    int dim = graph_find_dim(job->top->context->graph, "layers");
    int64_t layers = dim < 0 ? 0 : frame_dim(job->top, dim);
    if (!cuts.stages || layers > MAX_NODES || !cuts_suit(&cuts, layers))
        return;
    lua_newtable(lua);
    for (int chunk = 0; chunk < cuts.stages * cuts.laps; chunk++) {
        lua_pushinteger(lua, layers_in_chunk(&cuts, chunk, (int)layers));
        lua_rawseti(lua, -2, chunk + 1);
    }
    lua_setfield(lua, -2, "chunks");
}

void push_job(lua_State *lua, const struct stack_job *job)
{
    const struct graph *graph = job->top->context->graph;
    lua_createtable(lua, 0, 16);
    set_string(lua, "graph", graph->name);
    set_string(lua, "path", graph->path);
    set_string(lua, "dtype", dtype_name(graph->dtype));
    set_switch(lua, "written", graph->is_written && !graph->is_converted);
    set_switch(lua, "quantised", graph->is_quantised_checkpoint);
    push_settings(lua, job->config, graph);
    lua_setfield(lua, -2, "settings");
    push_given(lua, job->config);
    lua_setfield(lua, -2, "given");
    push_dims(lua, job->top);
    lua_setfield(lua, -2, "dims");
    push_data_sheet(lua, &job->config->device);
    lua_setfield(lua, -2, "device");
    push_options(lua, &job->config->stack.options);
    lua_setfield(lua, -2, "options");
    if (job->summary) {
        push_summary(lua, job->summary);
        lua_setfield(lua, -2, "summary");
        set_chunks(lua, job);
    }
}
