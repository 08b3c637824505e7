/* Asks a scheme how each param is stored. */
#include "cost/passes.h"

#include "plan/rewrite.h"

static bool is_transposed(const struct plan *plan, int tensor)
{
    bool transposed = false;
    while (!plan_is_param(plan, tensor)) {
        const struct plan_node *maker = &plan->nodes.at[plan->tensors.at[tensor].producer];
        transposed ^= maker->op->family == FAMILY_LAYOUT;
        tensor = plan_operands(plan, maker)[0];
    }
    return transposed;
}

/* Returns the param that the node multiplies by, if it is a matrix product. */
static struct scheme_param *note_use(const struct plan *plan, const enum origin *origins, int index,
                                     struct scheme_param *params)
{
    const struct plan_node *node = &plan->nodes.at[index];
    int weights = weight_operand(plan, origins, index);
    bool looks_up = node->op->family == FAMILY_GATHER && node->output_count && origins[node->first_output] == FROM_DATA;
    int read = weights >= 0 || looks_up ? plan_operands(plan, node)[MAX(weights, 0)] : -1;
    int id = read >= 0 && origins[read] == FROM_PARAMS ? underlying_param(plan, read) : -1;
    if (id < 0 || plan_is_adapter(plan, id))
        return NULL;
    enum param_use use = USE_TABLE;
    if (weights >= 0)
        use = node->op->family == FAMILY_CONV ? USE_CONV : USE_LINEAR;
    if (params[id].use == USE_OTHER)
        params[id].sums_last_axis =
            use != USE_LINEAR || (is_transposed(plan, read) ^ (!weights || node_may_set(node->source, "transB")));
    params[id].use = MAX(params[id].use, use);
    return use == USE_LINEAR ? &params[id] : NULL;
}

void ask_scheme_for_types(struct pass *pass)
{
    const struct result *result = pass->result;
    const struct plan *plan = result->plan;
    const enum origin *origins = plan_origins(plan, &pass->scratch);
    struct scheme_param *params = NEW(&pass->scratch, struct scheme_param, plan->tensors.count), *last = NULL;
    ARRAY(struct scheme_param *) asked = {0};
    const bool *routes = plan_routers(plan, origins, &pass->scratch);
    int *layers = NEW(&pass->scratch, int, plan->nodes.count);
    plan_number_blocks(plan, path_is_repeat, NULL, layers);
    for (int i = 0; i < plan->nodes.count; i++) {
        struct scheme_param *matrix = note_use(plan, origins, i, params);
        if (!matrix)
            continue;
        matrix->routes = routes[i];
        matrix->in_layer = layers[i];
        last = matrix;
    }
    if (last)
        last->use = USE_LAST;
    for (int id = 0; id < plan->tensors.count; id++) {
        if (!plan_is_param(plan, id) || plan_is_adapter(plan, id))
            continue;
        const struct declaration *declared = plan->tensors.at[id].declaration;
        params[id].name = plan_tensor_name(plan, &pass->scratch, id);
        params[id].rank = declared ? declared->shape.count : 0;
        PUSH(&pass->scratch, asked, &params[id]);
    }
    result->config.scheme->choose(result->config.scheme, pass->fault, result->frames, asked.at, asked.count);
    pass->schemed = params;
}

enum dtype schemed_type(const struct pass *pass, int id)
{
    const struct scheme_param *param = &pass->schemed[id];
    const struct tensor *tensor = &pass->result->tensors[id];
    int axis = tensor->rank - (param->sums_last_axis || tensor->rank < 2 ? 1 : 2), at = 0;
    int64_t row = axis < 0 ? 1 : tensor->dims[axis];
    while (at + 1 < MOST_FALLBACKS && param->types[at + 1] && row % dtype_block(param->types[at]))
        at++;
    return param->types[at];
}
