#include "ops/gradient.h"

static void make_params(struct call *call, const int64_t *dims, int rank)
{
    struct shape shape = {0};
    append_dims(call, &shape, dims, rank);
    for (int i = 0; i < call->node->made_count; i++)
        call->make_param(call, 1 + i, &shape);
}

static void count_affine(struct call *call, const struct tensor *scale, const struct tensor *shift, double elements)
{
    COUNT(call, MUL, "scaled elements", scale ? elements : 0);
    COUNT(call, ADD_SUB, "shifted elements", shift ? elements : 0);
}

/* Normalises the axes from `axis` on. Outputs 1 and 2 are each row's statistics. */
static void normalise_rows(struct call *call, const struct shape *shape, enum dtype dtype, int axis,
                           const struct tensor *scale, const struct tensor *shift)
{
    require_broadcast_to(call, scale, shape, "its scale");
    require_broadcast_to(call, shift, shape, "its shift");
    double elements = emit(call, 0, dtype, shape);
    struct shape statistics = *shape;
    for (int i = axis; i < shape->rank; i++)
        statistics.dims[i] = 1;
    double rows = emit(call, 1, F32, &statistics);
    emit(call, 2, F32, &statistics);
    count_layer_norm(call, rows, rows ? elements / rows : 0, shape->rank - axis, call->op->flags & OP_CENTRES);
    count_affine(call, scale, shift, elements);
}

static void layer_norm(struct call *call)
{
    const struct tensor *x = operand(call, 0);
    int axis = attr_axis(call, -1, x);
    struct shape shape;
    copy_shape(&shape, x);
    make_params(call, x->dims + axis, x->rank - axis);
    normalise_rows(call, &shape, fractional_dtype(call, x), axis, optional(call, 1), optional(call, 2));
}

static void skip_layer_norm(struct call *call)
{
    const struct tensor *x = ranked(call, 0, 1, MAX_RANK);
    bool centred = call->op->flags & OP_CENTRES;
    struct shape shape;
    copy_shape(&shape, x);
    require_broadcast_to(call, operand(call, 1), &shape, "its skip");
    COUNT(call, ADD_SUB, "terms added x elements", 1 + !!optional(call, centred ? 4 : 3), (double)x->elements);
    normalise_rows(call, &shape, x->dtype, x->rank - 1, operand(call, 2), centred ? optional(call, 3) : NULL);
    emit_like(call, 3, x->dtype, x);
}

static void embed_layer_norm(struct call *call)
{
    const struct tensor *ids = ranked(call, 0, 2, 2), *words = ranked(call, 2, 2, 2), *positions = optional(call, 8);
    struct shape shape = *SHAPE_OF(dim(ids, 0), dim(ids, 1), dim(words, 1));
    normalise_rows(call, &shape, words->dtype, 2, operand(call, 5), optional(call, 6));
    double elements = emit(call, 2, words->dtype, &shape);
    emit(call, 1, I32, SHAPE_OF(dim(ids, 0)));
    COUNT(call, ADD_SUB, "tables added x elements", 1 + !!optional(call, 4), elements);
    read_elements(call, 2, elements);
    read_elements(call, 3, (double)(positions ? positions->elements : dim(ids, 1)) * (double)dim(words, 1));
    read_elements(call, 4, elements);
}

static void require_per_channel(const struct call *call, int count, int64_t channels)
{
    for (int i = 1; i <= count; i++)
        if (optional(call, i) && call->in[i]->elements != channels)
            reject(call, "%s has %" PRId64 " channels on axis 1, but operand %d is %s", SHAPE(call->in[0]), channels,
                   i + 1, SHAPE(call->in[i]));
}

static void normalise_batch(struct call *call, bool training)
{
    const struct tensor *x = ranked(call, 0, 1, MAX_RANK);
    int64_t channels = x->rank > 1 ? dim(x, 1) : 1;
    make_params(call, &channels, 1);
    if (attr_int(call, "spatial", 1))
        require_per_channel(call, 4, channels);
    double elements = emit_like(call, 0, x->dtype, x);
    for (int i = 1; i < call->out_count; i++)
        emit(call, i, x->dtype, SHAPE_OF(channels));
    if (training) {
        count_layer_norm(call, (double)channels, channels ? elements / (double)channels : 0, x->rank - 1, true);
    } else {
        count_each(call, (const uint8_t[CLASS_COUNT]){[ADD_SUB] = 1, [SQRT] = 1, [DIV] = 1}, "channels",
                   (double)channels);
        count_each(call, (const uint8_t[CLASS_COUNT]){[ADD_SUB] = 1, [MUL] = 1}, "normalised elements", elements);
    }
    count_affine(call, optional(call, 1), optional(call, 2), elements);
}

static void batch_norm(struct call *call)
{
    normalise_batch(call, attr_int(call, "training_mode", call->out_count > 1));
}

static void training_batch_norm(struct call *call)
{
    normalise_batch(call, true);
}

static void normalise_groups(struct call *call, int64_t channels, int64_t groups, const char *what)
{
    const struct tensor *x = call->in[0];
    exact_div(call, channels, groups, what);
    double elements = emit_like(call, 0, x->dtype, x), rows = (double)dim(x, 0) * (double)groups;
    count_layer_norm(call, rows, rows ? elements / rows : 0, x->rank - 1 - (groups == channels), true);
    count_affine(call, optional(call, 1), optional(call, 2), elements);
}

static void instance_norm(struct call *call)
{
    const struct tensor *x = ranked(call, 0, 3, MAX_RANK);
    make_params(call, x->dims + 1, 1);
    require_per_channel(call, 2, dim(x, 1));
    normalise_groups(call, dim(x, 1), MAX(dim(x, 1), 1), "the number of channels");
}

static void group_norm(struct call *call)
{
    const struct tensor *x = ranked(call, 0, 2, MAX_RANK);
    int64_t groups = required_int(call, "num_groups");
    make_params(call, x->dims + 1, 1);
    /* Opset 18 scales by group, and later ones by channel. */
    require_per_channel(call, 2, optional(call, 1) && call->in[1]->elements == groups ? groups : dim(x, 1));
    normalise_groups(call, dim(x, 1), groups, "num_groups");
}

static void runtime_group_norm(struct call *call)
{
    const struct tensor *x = ranked(call, 0, 4, 4);
    normalise_groups(call, dim(x, attr_int(call, "channels_last", 1) ? 3 : 1), required_int(call, "groups"), "groups");
    COUNT(call, ADD_SUB, "terms added x elements", !!optional(call, 3) + !!optional(call, 4), (double)x->elements);
    count_activation(call, attr_int(call, "activation", 0) ? "silu" : "", (double)x->elements);
    emit_like(call, 1, x->dtype, x);
}

static void mean_variance_norm(struct call *call)
{
    const struct tensor *x = operand(call, 0);
    struct ints given = given_ints(call, "axes", -1);
    int axes[MAX_RANK],
        count =
            checked_axes(call, given.count < 0 ? (struct ints){3, (const int64_t[]){0, 2, 3}} : given, x->rank, axes);
    double width = 1, elements = emit_like(call, 0, x->dtype, x);
    for (int i = 0; i < count; i++)
        width *= (double)x->dims[axes[i]];
    count_layer_norm(call, width ? elements / width : 0, width, count, true);
}

static void lp_norm(struct call *call)
{
    const struct tensor *x = operand(call, 0);
    double elements = emit_like(call, 0, x->dtype, x), width = (double)dim(x, attr_axis(call, -1, x)),
           rows = width ? elements / width : 0;
    bool squares = attr_int(call, "p", 2) == 2;
    COUNT(call, squares ? MUL : ABS, "elements", elements);
    count_reduction(call, ADD_SUB, rows, width, 1);
    COUNT(call, SQRT, "rows", squares ? rows : 0);
    COUNT(call, DIV, "elements", elements);
}

static void lrn(struct call *call)
{
    const struct tensor *x = ranked(call, 0, 2, MAX_RANK);
    double elements = emit_like(call, 0, x->dtype, x);
    count_reduction(call, ADD_SUB, elements, (double)positive(call, required_int(call, "size"), "size"), 1);
    count_each(call, call->op->each, "elements", elements);
}

/* With n the normalised x and g = dy x scale, dx = (g - mean(g) - n mean(g n)) / deviation. The scale's gradient sums
 * dy n, and the shift's sums dy. A norm that does not centre lacks the two means of its own. */
static void count_norm_steps(struct backward *backward, bool for_input)
{
    struct call *call = backward->call;
    double elements = (double)backward->dy->elements;
    int centres = !!(backward->op->flags & OP_CENTRES), scale = MAX(backward->op->roles.scales, 1);
    COUNT(call, MUL, "steps x elements", 1 + 4 * for_input + wants(backward, scale), elements);
    COUNT(call, ADD_SUB, "steps x elements",
          centres + (2 + 2 * centres) * for_input + wants(backward, scale) + wants(backward, scale + 1), elements);
}

static void count_norm_gradient(struct backward *backward)
{
    count_norm_steps(backward, wants(backward, 0));
}

/* The sum of the tables' rows is made again, and its gradient is added into each table that is trained. */
static void count_embedding_gradient(struct backward *backward)
{
    int tables = wants(backward, 2) + wants(backward, 3) + wants(backward, 4);
    count_norm_steps(backward, tables);
    COUNT(backward->call, ADD_SUB, "(tables summed + tables trained) x elements",
          1 + !!optional(backward->call, 4) + tables, (double)backward->dy->elements);
}

static const struct gradient norm_gradient = {FLOW_TOGETHER, .keeps = ALL_OPERANDS, .rule = count_norm_gradient,
                                              .side_output = save_statistics};

static const char *const makes_weight[] = {"weight", NULL};
static const char *const makes_statistics[] = {"weight", "bias", "running_mean", "running_var", NULL};

#define R FAMILY_REDUCTION
#define BATCH_NORM \
    "epsilon:real momentum:real training_mode spatial is_test", .max_out = 5, .statistics = OPERAND(3) | OPERAND(4), \
                                                                .flags = OP_CENTRES, .makes = makes_statistics, \
                                                                NORM_GRADIENT
#define NORM_GRADIENT .gradient = (&norm_gradient)
#define RUNTIME_GROUP_ATTRS "groups activation channels_last epsilon:real"

/* clang-format off */
const struct op norm_ops[] = {
    {"layer_norm", R, layer_norm, 1, 3, "normalises the last axes: [x, scale, shift]", "axis epsilon:real stash_type",
     "layer_normalization", .max_out = 3, .flags = OP_CENTRES, .makes = makes_weight_and_bias, NORM_GRADIENT},
    {"rms_norm", R, layer_norm, 1, 2, "divides by the root mean square: [x, scale]", "axis epsilon:real stash_type",
     "rms_normalization simplified_layer_normalization ms.simplified_layer_normalization", .max_out = 2,
     .flags = OP_NORMS_IN_STEPS, .makes = makes_weight, NORM_GRADIENT},
    {"batch_norm", FAMILY_ELEMENTWISE, batch_norm, 1, 5, "per channel: [x, scale, shift, mean, variance]",
     BATCH_NORM, .aliases = "batch_normalization", .in_training = "training_batch_norm"},
    {"training_batch_norm", R, training_batch_norm, 1, 5, "batch_norm by the batch's own statistics", BATCH_NORM},
    {"instance_norm", R, instance_norm, 1, 3, "normalises each channel of each item", "epsilon:real",
     "instance_normalization", .makes = makes_weight_and_bias, .flags = OP_CENTRES, NORM_GRADIENT},
    {"group_norm", R, group_norm, 1, 3, "normalises groups of channels", "num_groups epsilon:real stash_type",
     "group_normalization", .makes = makes_weight_and_bias, .flags = OP_CENTRES, NORM_GRADIENT},
    {"mean_variance_norm", R, mean_variance_norm, 1, 1, "normalises over axes", "axes:ints",
     .aliases = "mean_variance_normalization", .flags = OP_CENTRES, NORM_GRADIENT},
    {"lp_norm", R, lp_norm, 1, 1, "divides by the L1 or L2 norm", "axis p", .aliases = "lp_normalization",
     FROM_INPUT([MUL] = 3, [ADD_SUB] = 2, [DIV] = 2)},
    {"lrn", R, lrn, 1, 1, "local response normalisation", "size alpha:real beta:real bias:real",
     .each = {[MUL] = 2, [ADD_SUB] = 1, [POW] = 1, [DIV] = 1}},
    {"ms.skip_layer_norm", R, skip_layer_norm, 3, 5, "layer_norm(x + skip + bias)", "epsilon:real",
     "ms.skip_layer_normalization", .max_out = 4, .flags = OP_CENTRES, .roles.scales = 2, NORM_GRADIENT},
    {"ms.skip_rms_norm", R, skip_layer_norm, 3, 4, "rms_norm(x + skip + bias)", "epsilon:real",
     "ms.skip_simplified_layer_normalization", .max_out = 4, .roles.scales = 2, NORM_GRADIENT},
    {"ms.embed_layer_norm", R, embed_layer_norm, 6, 9, "word, position and segment embeddings, then layer_norm",
     "epsilon:real mask_index_type", "ms.embed_layer_normalization", .max_out = 3, .flags = OP_CENTRES,
     .roles.scales = 5,
     GRADIENT(FLOW_TOGETHER, .keeps = ALL_OPERANDS, .rule = count_embedding_gradient, .side_output = save_statistics)},
    {"ms.group_norm", R, runtime_group_norm, 3, 3, "group_norm and an optional silu", .attrs = RUNTIME_GROUP_ATTRS,
     .flags = OP_CENTRES, NORM_GRADIENT},
    {"ms.skip_group_norm", R, runtime_group_norm, 4, 5, "ms.group_norm(x + skip + bias)", RUNTIME_GROUP_ATTRS,
     .max_out = 2, .flags = OP_CENTRES, NORM_GRADIENT},
    {0},
};
/* clang-format on */
