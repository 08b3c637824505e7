/* A graph file's sections and blocks. */
#include "load/load.h"

#include "base/bounds.h"
#include "base/text.h"
#include "base/units.h"

/* Nested lists are a constant's rows. */
static void flatten(struct loader *loader, const struct datum *datum, int depth, int64_t *shape, int *rank,
                    struct datum *flat)
{
    if (datum->kind != DATUM_LIST && flat->count == MAX_CONSTANT_VALUES)
        fail(loader->fault, datum->place, "a constant may have %d values at most; declare a larger one under `params`",
             MAX_CONSTANT_VALUES);
    bool first = !flat->count && depth == *rank;
    if (first && datum->kind == DATUM_LIST && depth < MAX_RANK)
        shape[(*rank)++] = datum->count;
    if (datum->kind == DATUM_LIST ? depth >= *rank || shape[depth] != datum->count : depth != *rank)
        fail(loader->fault, datum->place, "the rows of a constant must be equally long and equally deep");
    if (datum->kind != DATUM_LIST)
        flat->items[flat->count++] = datum;
    for (int i = 0; datum->kind == DATUM_LIST && i < datum->count; i++)
        flatten(loader, datum->items[i], depth + 1, shape, rank, flat);
}

static void read_constant(struct loader *loader, struct block *block, const struct datum *value,
                          struct declaration *declaration)
{
    const struct datum *items[MAX_CONSTANT_VALUES];
    struct datum flat = {DATUM_LIST, .items = items};
    int64_t shape[MAX_RANK];
    int rank = 0;
    flatten(loader, value, 0, shape, &rank, &flat);
    enum dtype dtype = declaration->dtype;
    declaration->values = read_numbers(loader, block, &flat,
                                       !dtype                  ? NUMBERS_AS_WRITTEN
                                       : dtype_is_float(dtype) ? REAL_NUMBERS
                                                               : WHOLE_NUMBERS,
                                       "a constant");
    declaration->shape = graph_integers(loader->graph, shape, rank);
    if (!dtype && !declaration->values.is_real)
        declaration->dtype = I64;
}

static void read_shape(struct loader *loader, struct block *block, const struct datum *shape,
                       struct declaration *declaration)
{
    declaration->opaque = shape->kind == DATUM_TEXT && equal(shape->text, "unknown");
    if (declaration->opaque)
        return;
    declaration->shape = read_numbers(loader, block, shape, WHOLE_NUMBERS, "a shape");
    if (declaration->shape.count > MAX_RANK)
        fail(loader->fault, shape->place, "a tensor may have %d axes at most", MAX_RANK);
}

static void read_location(struct loader *loader, const struct datum *location, struct declaration *declaration)
{
    const char *text = datum_text(loader->fault, location, "location");
    declaration->on_host = loosely_equal(text, "host");
    if (!among_words("host device", text))
        fail(loader->fault, location->place, "location is host or device, not '%s'", text);
    if (declaration->on_host && declaration->role != ROLE_INPUT && declaration->role != ROLE_PARAM)
        fail(loader->fault, location->place, "only inputs and params can be on the host");
}

static int64_t read_count(struct loader *loader, const struct datum *map, const char *key, int64_t otherwise)
{
    const struct datum *value = datum_get(map, key);
    if (value && (!parse_integer(datum_text(loader->fault, value, key), &otherwise) || otherwise < 0))
        fail(loader->fault, value->place, "%s must be a whole number, not '%s'", key, value->text);
    return otherwise;
}

static struct storage read_storage(struct loader *loader, const struct datum *map, enum role role)
{
    const struct datum *dtype = datum_get(map, "param_dtype");
    struct storage storage = plain_storage(DTYPE_DEFAULT);
    if (dtype)
        storage.dtype = stored_type_parse(loader->fault, dtype->place, datum_text(loader->fault, dtype, "param_dtype"));
    if ((dtype = datum_get(map, "stored_as")))
        storage.pinned = stored_type_parse(loader->fault, dtype->place, datum_text(loader->fault, dtype, "stored_as"));
    storage.group_size =
        read_count(loader, map, role == ROLE_STATE ? "group_size" : "param_group_size", storage.group_size);
    storage.group_bits =
        read_count(loader, map, role == ROLE_STATE ? "group_bits" : "param_group_bits", storage.group_bits);
    return storage;
}

static const char *const tensor_keys[ROLE_COUNT] = {
    [ROLE_INPUT] = "shape dtype location",
    [ROLE_PARAM] = "shape dtype location trainable param_dtype param_group_size param_group_bits weight_only stored_as",
    [ROLE_CONSTANT] = "value shape dtype",
    [ROLE_STATE] = "shape dtype location group_size group_bits",
    [ROLE_STORED] = "shape dtype location",
};

struct written_tensor {
    struct loader *loader;
    struct block *block;
    const struct datum *key, *value;
    struct declaration declaration; /* has its name, role and place from the start */
};

static void describe_tensor(void *context)
{
    struct written_tensor *written = context;
    struct loader *loader = written->loader;
    struct block *block = written->block;
    const struct datum *key = written->key, *value = written->value;
    struct declaration declaration = written->declaration;
    enum role role = declaration.role;
    bool is_constant = role == ROLE_CONSTANT;
    const struct datum *short_form = value->kind == DATUM_NULL ? NULL : value;
    const struct datum *shape = is_constant ? NULL : short_form, *values = is_constant ? short_form : NULL;
    if (value->kind == DATUM_MAP) {
        datum_check_keys(loader->fault, value, tensor_keys[role], "a tensor");
        const struct datum *dtype = datum_get(value, "dtype"), *location = datum_get(value, "location");
        shape = datum_get(value, "shape");
        values = datum_get(value, "value");
        if (dtype)
            declaration.dtype = dtype_parse(loader->fault, dtype->place, datum_text(loader->fault, dtype, "dtype"));
        if (location)
            read_location(loader, location, &declaration);
        if (datum_get(value, "trainable"))
            declaration.frozen = !datum_switch(loader->fault, datum_get(value, "trainable"), "trainable");
        if (datum_get(value, "weight_only"))
            declaration.weight_only = datum_switch(loader->fault, datum_get(value, "weight_only"), "weight_only");
        declaration.storage = read_storage(loader, value, role);
    }
    if (is_constant && !values && !shape)
        fail(loader->fault, key->place, "the constant '%s' needs a `value`", key->text);
    if (values)
        read_constant(loader, block, values, &declaration);
    if (shape)
        read_shape(loader, block, shape, &declaration);
    declaration.shapeless = !shape && !values;
    written->declaration = declaration;
}

/* A tensor whose description is refused is still declared, so that the nodes which read it are not reported too. */
static void read_declaration(struct loader *loader, struct block *block, enum role role, const struct datum *key,
                             const struct datum *value)
{
    struct written_tensor written = {
        loader, block, key, value, {read_name(loader, key, "a tensor's name"), role, .place = key->place}};
    tolerate(loader->mistakes, loader->fault, describe_tensor, &written);
    graph_declare(loader->graph, block, written.declaration);
}

static void read_names(struct loader *loader, const struct datum *list, const char *what, int_array *names)
{
    for (int i = 0, count = datum_length(loader->fault, list, what); i < count; i++)
        PUSH(&loader->graph->arena, *names, read_name(loader, datum_item(list, i), "a tensor's name"));
}

static void read_block(struct loader *loader, struct block *block, const struct datum *map)
{
    bool is_top = block == &loader->graph->top;
    const struct datum *nodes = datum_get(map, "nodes"), *outputs = datum_get(map, "outputs");
    read_dims(loader, block, datum_get(map, "dims"), &block->dims);
    if (!is_top)
        read_names(loader, datum_get(map, "inputs"), "a block's inputs", &block->inputs);
    for (enum role role = is_top ? ROLE_INPUT : ROLE_PARAM; role < ROLE_COUNT; role++) {
        const struct datum *section = datum_get(map, role_sections[role]);
        for (int i = 0, count = datum_entries(loader->fault, section, role_sections[role]); i < count; i++)
            read_declaration(loader, block, role, datum_key(section, i), datum_value(section, i));
    }
    for (int i = 0, count = datum_length(loader->fault, nodes, "nodes"); i < count; i++)
        read_node(loader, block, datum_item(nodes, i));
    read_names(loader, outputs, "outputs", &block->outputs);
    block->lists_outputs = outputs;
    block->outputs_place = outputs ? outputs->place : block->place;
}

static void read_assumed(struct loader *loader, const struct datum *names)
{
    struct dims *dims = &loader->graph->top.dims;
    for (int i = 0, count = datum_length(loader->fault, names, "assumed"); i < count; i++) {
        const struct datum *name = datum_item(names, i);
        int index = map_get(&dims->by_name, read_name(loader, name, "a dim's name"));
        if (index >= 0)
            dims->list.at[index].assumed = true;
        else if (equal(name->text, "dtype"))
            loader->graph->assumes_dtype = true;
        else
            fail(loader->fault, name->place, "'%s' is not under `dims`, so it cannot be assumed", name->text);
    }
}

static void read_checks(struct loader *loader, const struct datum *list)
{
    struct graph *graph = loader->graph;
    struct fault *fault = loader->fault;
    for (int i = 0, count = datum_length(fault, list, "checks"); i < count; i++) {
        const struct datum *entry = datum_item(list, i);
        datum_check_keys(fault, entry, "dim holds else warns", "a check");
        const struct datum *dim = datum_get(entry, "dim"), *holds = datum_get(entry, "holds"),
                           *warning = datum_get(entry, "warns"),
                           *otherwise = warning ? warning : datum_get(entry, "else");
        if (!dim || !holds || !otherwise)
            fail(fault, entry->place,
                 "a check needs `dim`, an expression in `holds`, and a message in `else` or `warns`");
        struct dim_check check = {
            read_name(loader, dim, "a dim's name"),
            graph_expr(graph, fault, &graph->top, holds->place, datum_text(fault, holds, "holds")),
            arena_strdup(&graph->arena, datum_text(fault, otherwise, "a check's message")), warning != NULL};
        if (map_get(&graph->top.dims.by_name, check.dim) < 0)
            fail(fault, dim->place, "'%s' is not under `dims`, so it cannot be checked", dim->text);
        PUSH(&graph->arena, graph->checks, check);
    }
}

static void read_checkpoint(struct loader *loader, const struct datum *types)
{
    struct graph *graph = loader->graph;
    graph->is_quantised_checkpoint = types;
    if (datum_entries(loader->fault, types, "quantised_checkpoint"))
        datum_check_keys(loader->fault, types, "product_dtype state_dtype", "quantised_checkpoint");
    int first = graph->settings.count;
    read_settings(&graph->arena, loader->fault, types, &graph->settings);
    for (int i = first; i < graph->settings.count; i++)
        graph->settings.at[i].of_checkpoint = true;
}

#define BLOCK_KEYS "dims inputs params constants state stored nodes outputs"

void read_graph(struct loader *loader, const struct datum *root)
{
    struct graph *graph = loader->graph;
    struct fault *fault = loader->fault;
    const struct datum *value, *blocks = datum_get(root, "blocks");
    require_version(fault, root);
    datum_check_keys(fault, root,
                     BLOCK_KEYS
                     " graphcost name description dtype items item_name blocks settings assumed imported warnings"
                     " checks converted edited unconnected quantised_checkpoint unpacked_dtype checkpoint_bytes",
                     "a graph");
    if (!datum_get(root, "nodes"))
        fail(fault, root->place, "a graph needs a list of `nodes`");
    if ((value = datum_get(root, "name")))
        graph->name = arena_strdup(&graph->arena, datum_text(fault, value, "name"));
    if ((value = datum_get(root, "dtype")) &&
        !(graph->dtype = dtype_parse(fault, value->place, datum_text(fault, value, "dtype"))))
        graph->dtype = F32;
    if ((value = datum_get(root, "unpacked_dtype")))
        graph->unpacked_dtype = dtype_parse(fault, value->place, datum_text(fault, value, "unpacked_dtype"));
    if ((value = datum_get(root, "checkpoint_bytes")))
        graph->checkpoint_bytes = datum_real(fault, value, "checkpoint_bytes");
    if ((value = datum_get(root, "items")))
        graph->items = graph_expr(graph, fault, &graph->top, value->place, datum_text(fault, value, "items"));
    if ((value = datum_get(root, "item_name")))
        graph->item_name = arena_strdup(&graph->arena, datum_text(fault, value, "item_name"));
    if ((value = datum_get(root, "imported")))
        graph->imported = datum_switch(fault, value, "imported");
    if ((value = datum_get(root, "converted")))
        graph->is_converted = datum_switch(fault, value, "converted");
    if ((value = datum_get(root, "edited")))
        graph->is_edited = datum_switch(fault, value, "edited");
    if ((value = datum_get(root, "unconnected")))
        graph->unconnected = datum_switch(fault, value, "unconnected");
    value = datum_get(root, "warnings");
    for (int i = 0, count = datum_length(fault, value, "warnings"); i < count; i++)
        PUSH(&graph->arena, graph->warnings,
             arena_strdup(&graph->arena, datum_text(fault, datum_item(value, i), "a warning")));
    read_block(loader, &graph->top, root);
    read_assumed(loader, datum_get(root, "assumed"));
    read_checks(loader, datum_get(root, "checks"));
    for (int i = 0, count = datum_entries(fault, blocks, "blocks"); i < count; i++) {
        const struct datum *key = datum_key(blocks, i);
        datum_check_keys(fault, datum_value(blocks, i), BLOCK_KEYS, "a block");
        read_block(loader, graph_add_block(graph, fault, key->place, key->text), datum_value(blocks, i));
    }
    read_checkpoint(loader, datum_get(root, "quantised_checkpoint"));
    read_settings(&graph->arena, fault, datum_get(root, "settings"), &graph->settings);
}
