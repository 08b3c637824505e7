/* Declared tensors: their shapes, types and places once the settings have had their say. */
#include "cost/passes.h"

#include <fnmatch.h>
#include <math.h>

double tensor_bytes(const struct result *result, double elements, enum dtype stored)
{
    double size = result->config.element_size_bytes;
    return ceil(elements * (size ? size : dtype_bits(stored) / 8.0));
}

static const char *name_of(struct pass *pass, int tensor)
{
    return plan_tensor_name(pass->result->plan, &pass->scratch, tensor);
}

static enum dtype declared_dtype(const struct result *result, enum dtype written)
{
    bool retyped = result_graph(result)->imported && result->config.dtype && dtype_is_float(written);
    return written == DTYPE_DEFAULT || retyped ? result->dtype : written;
}

static void set_shape(struct pass *pass, int id, struct place place, const int64_t *dims, int rank)
{
    struct tensor *tensor = &pass->result->tensors[id];
    if (!count_elements(dims, rank, &tensor->elements))
        fail(pass->fault, place, "'%s' would be %s, but sizes cannot be negative or multiply to more than 63 bits",
             name_of(pass, id), dims_text(dims, rank).text);
    tensor->dims = dims;
    tensor->rank = (uint8_t)rank;
    tensor->known = true;
}

static bool take_shape_edit(struct pass *pass, int id)
{
    struct result *result = pass->result;
    int index = map_get(&pass->shape_edits, id + 1);
    if (index < 0)
        return false;
    const struct shape_edit *edit = &result->config.shapes.at[index];
    set_shape(pass, id, edit->place, frame_cells(result->frames, &result->arena, &edit->shape), edit->shape.count);
    return true;
}

static bool matches(struct pass *pass, const struct glob_edit *edit, int index, const char *name)
{
    bool match = equal(edit->glob, name) || fnmatch(edit->glob, name, 0) == 0;
    pass->globs_matched[index] |= match;
    return match;
}

/* The longest matching glob's type; on a tie, the later setting's. */
static enum dtype apply_globs(struct pass *pass, int id, enum role role)
{
    const struct config *config = &pass->result->config;
    if (!config->dtypes.count && !config->offloads.count)
        return DTYPE_DEFAULT;
    const char *name = name_of(pass, id);
    const struct glob_edit *best = NULL;
    for (int i = 0; i < config->dtypes.count; i++)
        if (matches(pass, &config->dtypes.at[i], i, name) &&
            (!best || strlen(config->dtypes.at[i].glob) >= strlen(best->glob)))
            best = &config->dtypes.at[i];
    for (int i = 0; role == ROLE_PARAM && i < config->offloads.count; i++)
        pass->result->tensors[id].on_host |= matches(pass, &config->offloads.at[i], config->dtypes.count + i, name);
    return best ? best->dtype : DTYPE_DEFAULT;
}

static struct packing choose_packing(struct pass *pass, int id, enum role role, struct packing own)
{
    const struct result *result = pass->result;
    const struct config *config = &result->config;
    struct tensor *tensor = &result->tensors[id];
    enum dtype by_glob = apply_globs(pass, id, role);
    if (by_glob) {
        if (role == ROLE_INPUT)
            tensor->dtype = (uint8_t)by_glob;
        return (struct packing){.dtype = by_glob};
    }
    if (role == ROLE_STATE)
        return (struct packing){.dtype = config->state_dtype};
    if (role != ROLE_PARAM || tensor->rank < 2 || !(dtype_is_float(tensor->dtype) || tensor->dtype == result->dtype))
        return (struct packing){0};
    if (config->param_dtype)
        own = (struct packing){config->param_dtype, 0, SCALE_BITS};
    if (config->param_group_size && own.dtype)
        own.group_size = frame_evaluate(result->frames, config->param_group_size);
    if (own.group_size < 0 || own.group_bits < 0)
        fail(pass->fault, config->param_group_size ? config->param_group_size->place : NOWHERE,
             "param_group_size and param_group_bits cannot be negative; 0 means no scales");
    return own;
}

static void store(struct pass *pass, int id, enum role role, struct packing own)
{
    struct result *result = pass->result;
    struct tensor *tensor = &result->tensors[id];
    struct packing packing = choose_packing(pass, id, role, own);
    tensor->stored = (uint8_t)(packing.dtype ? packing.dtype : tensor->dtype);
    tensor->bytes = tensor_bytes(result, (double)tensor->elements, tensor->stored);
    if (packing.group_size && !result->config.element_size_bytes)
        tensor->bytes += ceil((double)ceil_div(tensor->elements, packing.group_size) * (double)packing.group_bits / 8);
    tensor->origin = role == ROLE_PARAM ? FROM_PARAMS : role == ROLE_CONSTANT ? FROM_SHAPES : FROM_DATA;
    tensor->is_state = role == ROLE_STATE;
    tensor->persistent = role == ROLE_PARAM || role == ROLE_STATE;
}

static void load_values(struct pass *pass, int id, const struct frame *frame)
{
    struct tensor *tensor = &pass->result->tensors[id];
    const struct declaration *declaration = pass->result->plan->tensors.at[id].declaration;
    const struct numbers *values = &declaration->values;
    if (values->count && values->count != tensor->elements)
        fail(pass->fault, declaration->place, "the constant '%s' is %s, but has %d values", name_of(pass, id),
             SHAPE(tensor), values->count);
    if (values->count && values->is_real == dtype_is_float(tensor->dtype))
        tensor->values = frame_cells(frame, &pass->result->arena, values);
}

static void declare(struct pass *pass, int id, struct text *missing)
{
    struct result *result = pass->result;
    const struct plan_tensor *planned = &result->plan->tensors.at[id];
    const struct declaration *declaration = planned->declaration;
    const struct frame *frame = &result->frames[planned->scope];
    result->tensors[id].dtype = (uint8_t)declared_dtype(result, declaration->dtype);
    if (declaration->values.is_real && !dtype_is_float(result->tensors[id].dtype))
        result->tensors[id].dtype = F32;
    result->tensors[id].on_host = declaration->on_host;
    bool edited = take_shape_edit(pass, id);
    if (!edited && declaration->shapeless) {
        if (missing->count < 600)
            text_printf(missing, " --shape %s=...", name_of(pass, id));
        return;
    }
    if (!edited && declaration->opaque) {
        result->tensors[id].origin = FROM_DATA;
        if (result->warnings.count < MOST_NODE_WARNINGS)
            result_warn(result, WARNING_NODE,
                        "the shape of '%s' is unknown; if it is a plain tensor, add --shape %s=...", name_of(pass, id),
                        name_of(pass, id));
        return;
    }
    if (!edited)
        set_shape(pass, id, declaration->place, frame_cells(frame, &result->arena, &declaration->shape),
                  declaration->shape.count);
    if (declaration->literal)
        result->tensors[id].stored = result->tensors[id].dtype;
    else
        store(pass, id, declaration->role, declaration->packing ? *declaration->packing : (struct packing){0});
    if (declaration->role == ROLE_CONSTANT)
        load_values(pass, id, frame);
}

static void find_shape_edits(struct pass *pass)
{
    const struct config *config = &pass->result->config;
    for (int i = 0; i < config->shapes.count; i++) {
        const struct shape_edit *edit = &config->shapes.at[i];
        struct nearest nearest = {.wanted = edit->tensor};
        int tensor = plan_find_tensor(pass->result->plan, &nearest);
        if (tensor < 0)
            fail(pass->fault, edit->place.file ? edit->place : pass->result->plan->graph->top.place,
                 "shape.%s names no tensor%s", edit->tensor, nearest_advice(&nearest));
        map_put(&pass->scratch, &pass->shape_edits, tensor + 1, i);
    }
}

void declare_tensors(struct pass *pass)
{
    struct result *result = pass->result;
    const struct plan *plan = result->plan;
    struct text missing = {.arena = &pass->scratch};
    make_room(pass);
    pass->globs_matched = NEW(&pass->scratch, bool, result->config.dtypes.count + result->config.offloads.count);
    find_shape_edits(pass);
    for (int i = 0; i < plan->tensors.count; i++)
        if (plan->tensors.at[i].producer < 0 && !plan->tensors.at[i].made)
            declare(pass, i, &missing);
    if (missing.count)
        fail_as(pass->fault, FAULT_NO_SHAPE, plan->graph->top.place, "the file does not give these shapes; add%s",
                text_string(&missing));
}

static int64_t literal_attr(const struct frame *frame, const struct node *node, const char *name, int64_t otherwise)
{
    const struct attr *attr = node_attr(node, name);
    return attr ? frame_cell(frame, &attr->numbers, 0) : otherwise;
}

void declare_made_param(struct pass *pass, int node, int tensor, const struct shape *shape)
{
    struct result *result = pass->result;
    const struct plan_node *maker = &result->plan->nodes.at[node];
    const struct frame *frame = &result->frames[maker->scope];
    struct packing own = {0};
    if (maker->first_output - maker->source->made_count == tensor &&
        (own.dtype = (enum dtype)literal_attr(frame, maker->source, "param_dtype", 0))) {
        own.group_size = literal_attr(frame, maker->source, "param_group_size", 0);
        own.group_bits = literal_attr(frame, maker->source, "param_group_bits", SCALE_BITS);
    }
    result->tensors[tensor].dtype = (uint8_t)result->dtype;
    if (!take_shape_edit(pass, tensor))
        set_shape(pass, tensor, maker->source->place, COPY(&result->arena, int64_t, shape->dims, shape->rank),
                  shape->rank);
    store(pass, tensor, ROLE_PARAM, own);
}

/* A shape that a file stored is stale once the user has given an input another. */
static bool inputs_reshaped(const struct pass *pass)
{
    const struct symbol_map *edits = &pass->shape_edits;
    for (uint32_t i = 0; edits->count && i <= edits->mask; i++)
        if (edits->slots[i].key && pass->result->plan->tensors.at[edits->slots[i].key - 1].producer < 0)
            return true;
    return false;
}

bool assume_output(struct pass *pass, int id)
{
    struct result *result = pass->result;
    const struct plan_tensor *planned = &result->plan->tensors.at[id];
    const struct declaration *stored = planned->declaration;
    struct tensor *tensor = &result->tensors[id];
    if (stored)
        tensor->dtype = (uint8_t)declared_dtype(result, stored->dtype);
    if (!take_shape_edit(pass, id) && !tensor->known && stored && !stored->shapeless && !inputs_reshaped(pass))
        set_shape(pass, id, stored->place, frame_cells(&result->frames[planned->scope], &result->arena, &stored->shape),
                  stored->shape.count);
    tensor->stored = tensor->dtype;
    return tensor->known;
}

void require_globs_matched(const struct pass *pass)
{
    const struct config *config = &pass->result->config;
    for (int i = 0; i < config->dtypes.count + config->offloads.count; i++) {
        bool is_dtype = i < config->dtypes.count;
        const struct glob_edit *edit =
            is_dtype ? &config->dtypes.at[i] : &config->offloads.at[i - config->dtypes.count];
        if (!pass->globs_matched[i])
            fail_as(pass->fault, FAULT_SETTING, edit->place,
                    "%s: '%s' matches no %s; `explain` shows the names of a node's operands", edit->key, edit->glob,
                    is_dtype ? "declared tensor" : "param");
    }
}
