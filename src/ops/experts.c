/* Products with weights that each token chooses among experts. Routing is taken as uniform. */
#include "ops/gradient.h"

#include <math.h>

/* Each token goes to k of the experts. */
struct routing {
    double tokens, k, experts;
};

/* The operands from the weights on hold one part for each expert, and only those of the chosen ones are read. */
static void read_chosen_experts(struct call *call, struct routing routing, double features, double inputs)
{
    double rows = routing.tokens * routing.k,
           share = rows ? 1 - pow(1 - routing.k / routing.experts, routing.tokens) : 0;
    double touched = MAX(round(share * routing.experts), 1);
    call->work->idle = 1 - routing.k / routing.experts;
    call->work->gemm = (struct gemm){touched, rows / touched, features, inputs};
    for (int i = call->op->roles.weights; i < call->in_count; i++)
        if (!op_has_operand(call->op->metadata_operands, i))
            read_elements(call, i, call->in[i] ? share * (double)call->in[i]->elements : 0);
    if (call->notes)
        text_printf(call->notes, "experts read: E(1 - (1 - k/E)^tokens) = %.4g of %g\n", share * routing.experts,
                    routing.experts);
}

static void multiply_by_chosen(struct call *call, const struct tensor *x, const struct tensor *choices,
                               const struct tensor *bias)
{
    const struct tensor *weights = ranked(call, 2, 3, 3);
    if (dim(weights, 1) != dim(x, -1) || dim(choices, -1) > dim(weights, 0))
        reject(call, "x %s and choices %s do not fit the experts %s", SHAPE(x), SHAPE(choices), SHAPE(weights));
    int shared = choices->rank - 1;
    struct shape shape;
    copy_shape(&shape, choices);
    append_dim(call, &shape, dim(weights, 2));
    double outputs = emit(call, 0, x->dtype, &shape);
    struct routing routing = {(double)dims_product(choices, 0, shared), (double)dim(choices, -1),
                              (double)dim(weights, 0)};
    COUNT(call, MAC, "tokens x k x features x in", routing.tokens, routing.k, (double)dim(weights, 2),
          (double)dim(x, -1));
    COUNT(call, ADD_SUB, "biased outputs", bias ? outputs : 0);
    read_chosen_experts(call, routing, (double)dim(weights, 2), (double)dim(x, -1));
    /* A device with only some of the experts is sent rows, which no longer show how many a token chose. */
    int64_t among = attr_int(call, "among", dim(weights, 0)), chosen = attr_int(call, "chosen", dim(choices, -1));
    if (chosen < 0 || chosen > among)
        reject(call, "a token cannot choose %" PRId64 " among %" PRId64 " experts", chosen, among);
    call->work->idle = among ? 1 - (double)chosen / (double)among : 0;
}

static void expert_linear(struct call *call)
{
    const struct tensor *x = ranked(call, 0, 1, MAX_RANK), *choices = ranked(call, 1, 1, MAX_RANK);
    int shared = choices->rank - 1;
    bool fits = x->rank == shared + 1 || x->rank == shared + 2;
    for (int i = 0; fits && i < x->rank - 1; i++)
        fits = x->dims[i] == choices->dims[i];
    if (!fits)
        reject(call, "with choices %s, x must be [tokens..., in] or [tokens..., k, in], not %s", SHAPE(choices),
               SHAPE(x));
    if (call->node->made_count) {
        int64_t count = positive(call, required_int(call, "experts"), "experts"),
                features = required_int(call, "features");
        call->make_param(call, 2, SHAPE_OF(count, dim(x, -1), features));
        if (call->node->made_count > 1)
            call->make_param(call, 3, SHAPE_OF(count, features));
    }
    if (!optional(call, 2))
        reject(call, "it needs `experts` and `features`, or weights as its third operand");
    multiply_by_chosen(call, x, choices, optional(call, 3));
}

/* One of the two products of the chosen experts' adapters. Its matrices are as wide as its rank, or with none as the
 * experts' own. */
static void expert_lora(struct call *call)
{
    const struct tensor *x = ranked(call, 0, 1, MAX_RANK), *choices = ranked(call, 1, 1, MAX_RANK),
                        *experts = ranked(call, 3, 3, 3);
    if (!operand(call, 2)->known)
        call->make_param(call, 2,
                         SHAPE_OF(dim(experts, 0), dim(x, -1),
                                  call->argument.adapter_rank ? call->argument.adapter_rank : dim(experts, 2)));
    multiply_by_chosen(call, x, choices, NULL);
}

/* The rows are put in the order of their experts, and the host needs to know where each expert's rows end. */
static void count_choices(struct call *call)
{
    const struct tensor *choices = operand(call, 0);
    COUNT(call, CMP, "choices", emit_like(call, 0, choices->dtype, choices));
}

static void regroup(struct call *call)
{
    emit_same(call, operand(call, 0));
}

/* The inner width of one of a mixture's three layers, or 0 if it is left out. Their operands follow each other, each
 * with its scales if it has any, and then its bias. Versions order the axes differently, so only sizes are used. */
static int64_t layer_width(struct call *call, int layer, int64_t experts, int64_t hidden, bool *biased)
{
    const struct operand_roles *roles = &call->op->roles;
    int step = layer * (roles->bias - roles->weights + 1);
    *biased = optional(call, roles->bias + step);
    if (layer == 2 && !optional(call, roles->weights + step))
        return 0;
    const struct tensor *weights = ranked(call, roles->weights + step, 3, 3);
    int64_t values =
        checked_mul(call, dims_product(weights, 1, 3), values_per_element(call, weights, "expert_weight_bits"));
    if (sizes_differ(call, experts, dim(weights, 0)) || values % hidden != 0)
        reject(call, "the weights %s do not suit %" PRId64 " experts and tokens of %" PRId64 " elements",
               SHAPE(weights), experts, hidden);
    return values / hidden;
}

/* The router's softmax and choice, each chosen expert's feed-forward layer, and the weighted sum of their outputs. */
static void mixture(struct call *call)
{
    const struct tensor *x = ranked(call, 0, 2, 3), *scores = ranked(call, 1, 2, 3);
    int64_t hidden = positive(call, dim(x, -1), "the hidden size"), experts = dim(scores, -1);
    int64_t k = positive(call, attr_int(call, "k", 1), "k"), tokens = x->elements / hidden;
    if (k > experts || sizes_differ(call, dims_product(scores, 0, scores->rank - 1), tokens))
        reject(call,
               "the router's scores %s must have a row for each token of %s, and at least k = %" PRId64 " experts",
               SHAPE(scores), SHAPE(x), k);
    bool biased[3];
    double widths[3], rows = (double)tokens * (double)k;
    for (int i = 0; i < 3; i++) {
        widths[i] = (double)layer_width(call, i, experts, hidden, &biased[i]);
        COUNT(call, MAC, "tokens x k x inner width x hidden", (double)tokens, (double)k, widths[i], (double)hidden);
        COUNT(call, ADD_SUB, "biased outputs", biased[i] ? rows : 0, i == 1 ? (double)hidden : widths[i]);
    }
    count_softmax(call, (double)tokens, (double)experts);
    COUNT(call, CMP, "scores x heap depth", (double)scores->elements, ceil(log2((double)k + 1)));
    const char *activation = attr_text(call, "activation_type", "relu");
    count_activation(call, loosely_equal(activation, "identity") ? "" : activation, rows * widths[1]);
    COUNT(call, MUL, "gated elements", widths[2] && !loosely_equal(activation, "swiglu") ? rows * widths[1] : 0);
    double outputs = emit_like(call, 0, x->dtype, x);
    COUNT(call, MUL, "k x weighted outputs", (double)k, outputs);
    COUNT(call, ADD_SUB, "(k - 1) x summed outputs", (double)k - 1, outputs);
    read_chosen_experts(call, (struct routing){(double)tokens, (double)k, (double)experts},
                        widths[0] + widths[1] + widths[2], (double)hidden);
    if (attr_int(call, "accuracy_level", 0) == 4)
        call->work->dtype = I8;
}

/* The gradient passes back through every layer, and each layer whose weights are trained takes one more product. */
static void mixture_gradient(struct backward *backward)
{
    repeat_forward(backward, backward->site.mask >> backward->op->roles.weights ? 2 : 1);
}

static void save_inner_activations(const struct call *call, struct tensor *side_output)
{
    struct gemm gemm = call->work->gemm;
    save_vector(call, side_output, call->out->dtype, gemm.batch * gemm.m * gemm.n);
}

#define MIXTURE(frozen) \
    .choice_operands = OPERAND(1), GRADIENT(FLOW_TOGETHER, .fixed = (frozen), .keeps = ALL_OPERANDS, \
                                            .rule = mixture_gradient, .side_output = save_inner_activations)
#define MIXTURE_ATTRS \
    "k activation_type:relu|gelu|silu|swiglu|identity activation_alpha:real activation_beta:real swiglu_fusion " \
    "swiglu_limit:real normalize_routing_weights use_sparse_mixer"

/* clang-format off */
const struct op expert_ops[] = {
    {"expert_linear", FAMILY_MATMUL, expert_linear, 2, 4, "each token through its chosen experts: [x, choices]",
     "experts chosen among weight_only " MAKES_ATTRS " module:text", .roles = {.weights = 2, .bias = 3}, .makes = makes_weight_and_bias,
     .choice_operands = OPERAND(1), .flags = OP_ONE_EXPERT_LAYER,
     GRADIENT(.fixed = OPERAND(1), .keeps = OPERAND(1), .rule = product_gradient)},
    {"expert_lora", FAMILY_MATMUL, expert_lora, 4, 4, "an adapter's product for each chosen expert: [x, choices, w, like]",
     .metadata_operands = OPERAND(3), .roles.weights = 2, .choice_operands = OPERAND(1),
     GRADIENT(.fixed = OPERAND(1), .keeps = OPERAND(1), .rule = product_gradient)},
    {"count_choices", FAMILY_OPAQUE, count_choices, 1, 1, "sorts choices by expert, and tells the host how many each has",
     .flags = OP_READ_BY_HOST, NO_GRADIENT},
    {"regroup", FAMILY_OPAQUE, regroup, 1, 1, "copies rows from their senders' order into their experts', or back",
     .flags = OP_REGROUPS, GRADIENT(.repeats = 1)},
    {"ms.moe", FAMILY_MATMUL, mixture, 5, 8, "routes tokens through k feed-forward experts: [x, scores, w1, b1, w2...]",
     MIXTURE_ATTRS, .roles = {.weights = 2, .bias = 3}, MIXTURE(0)},
    {"ms.qmoe", FAMILY_MATMUL, mixture, 6, 21, "ms.moe with weights of a few bits",
     MIXTURE_ATTRS " expert_weight_bits block_size quant_type:text weights_prepacked accuracy_level",
     .packed_operands = OPERAND(2) | OPERAND(5) | OPERAND(8) | OPERAND(11) | OPERAND(12) | OPERAND(13),
     .roles = {.weights = 2, .scales = 3, .bias = 4}, MIXTURE(ALL_BUT(OPERAND(0) | OPERAND(1)))},
    {"ms.gated_add", FAMILY_ELEMENTWISE, map_elements, 3, 3, "x + y gate, as a shared expert joins the routed ones",
     .each = {[MUL] = 1, [ADD_SUB] = 1}, UNKNOWN_GRADIENT},
    {0},
};
/* clang-format on */
