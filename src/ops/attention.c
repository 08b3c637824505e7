/* Attention, in ONNX's form and in ONNX Runtime's. */
#include "ops/call.h"

#include <math.h>

/* Queries, keys or values, whichever way their operand lays them out. */
struct heads {
    int64_t batch, count, length, size;
};

struct masking {
    bool causal, added;
    int64_t window; /* 0 for none */
    int64_t before; /* keys that precede the first query's own */
};

/* From [batch, heads, length, size], or [batch, length, heads * size] with the count in an attribute. */
static struct heads heads_of(const struct call *call, int index, const char *count_name)
{
    const struct tensor *x = ranked(call, index, 3, 4);
    if (x->rank == 4)
        return (struct heads){dim(x, 0), dim(x, 1), dim(x, 2), dim(x, 3)};
    if (!node_attr(call->node, count_name))
        reject(call, "%s has 3 axes, so it needs the key `%s`; or reshape it to [batch, heads, length, size]", SHAPE(x),
               count_name);
    int64_t count = attr_int(call, count_name, 0);
    return (struct heads){dim(x, 0), count, dim(x, 1), exact_div(call, dim(x, 2), count, count_name)};
}

/* How many keys the first `queries` queries see, if each sees those up to its own, and at most `window`. */
static double seen_by(double queries, double window)
{
    double rising = fmin(fmax(queries, 0), window);
    return rising * (rising + 1) / 2 + fmax(queries - window, 0) * window;
}

static void count_attention(struct call *call, struct heads q, struct heads k, struct heads v, struct masking masking)
{
    bool batches_agree = (k.batch == q.batch || k.batch == 1) && v.batch == k.batch;
    if (!batches_agree || q.size != k.size || k.length != v.length || k.count != v.count || k.count < 1 ||
        q.count % k.count != 0)
        reject(call,
               "as [batch, heads, length, size], q is %s, k %s and v %s; q and k need one size, k and v one length, "
               "and k's heads must divide q's",
               SHAPE(SHAPE_OF(q.batch, q.count, q.length, q.size)), SHAPE(SHAPE_OF(k.batch, k.count, k.length, k.size)),
               SHAPE(SHAPE_OF(v.batch, v.count, v.length, v.size)));
    double queries = (double)q.length, keys = (double)k.length, sizes = (double)q.size + (double)v.size;
    double rows = (double)q.batch * (double)q.count * queries, scores = rows * keys;
    COUNT(call, MAC, "batch x heads x queries x keys x (key size + value size)", (double)q.batch, (double)q.count,
          queries, keys, sizes);
    COUNT(call, MUL, "scaled scores", scores);
    COUNT(call, ADD_SUB, "scores with a mask added", masking.added ? scores : 0);
    if (attr_real(call, "softcap", 0) > 0)
        count_each(call, (const uint8_t[CLASS_COUNT]){[DIV] = 1, [EXP] = 1, [MUL] = 1}, "capped scores", scores);
    count_softmax(call, rows, keys);
    call->work->gemm =
        (struct gemm){(double)q.batch * (double)k.count, queries * (double)q.count / (double)k.count, sizes / 2, keys};
    if (masking.causal && scores > 0) {
        double window = masking.window > 0 ? fmin((double)masking.window, keys) : keys, before = (double)masking.before;
        call->work->masked =
            (float)(1 - (seen_by(before + queries, window) - seen_by(before, window)) / (queries * keys));
    }
}

static void emit_heads(struct call *call, int index, enum dtype dtype, struct heads heads)
{
    emit(call, index, dtype, SHAPE_OF(heads.batch, heads.count, heads.length, heads.size));
}

static void emit_merged(struct call *call, struct heads q, struct heads v)
{
    emit(call, 0, call->in[0]->dtype, SHAPE_OF(q.batch, q.length, checked_mul(call, q.count, v.size)));
}

/* Outputs 1 and 2 are the keys and values so far, and 3 is the scores. */
static void emit_extras(struct call *call, struct heads q, struct heads k, struct heads v)
{
    enum dtype dtype = call->in[0]->dtype;
    emit_heads(call, 1, dtype, k);
    emit_heads(call, 2, dtype, v);
    if (call->out_count > 3)
        emit_heads(call, 3, dtype, (struct heads){q.batch, q.count, q.length, k.length});
}

static int64_t past_length(const struct call *call, int index)
{
    return optional(call, index) ? dim(ranked(call, index, 4, 5), -2) : 0;
}

static void attention(struct call *call)
{
    struct heads q = heads_of(call, 0, "q_num_heads"), k = heads_of(call, 1, "kv_num_heads"),
                 v = heads_of(call, 2, "kv_num_heads");
    int64_t past = past_length(call, 4);
    k.length = checked_add(call, k.length, past);
    v.length = checked_add(call, v.length, past);
    struct masking masking = {attr_int(call, "is_causal", 0), optional(call, 3), attr_int(call, "window", 0),
                              attr_is(call, "align", "first") ? past : k.length - q.length};
    count_attention(call, q, k, v, masking);
    if (call->in[0]->rank == 3)
        emit_merged(call, q, v);
    else
        emit_heads(call, 0, call->in[0]->dtype, (struct heads){q.batch, q.count, q.length, v.size});
    emit_extras(call, q, k, v);
}

/* With a buffer shared between past and present, an operand says how much of it is filled. */
static int64_t filled_length(struct call *call, int past_index, int length_index)
{
    return optional(call, length_index) ? given_int(call, "past_sequence_length", length_index, 0)
                                        : past_length(call, past_index);
}

static void projected_attention(struct call *call)
{
    const struct tensor *x = ranked(call, 0, 3, 3), *weights = ranked(call, 1, 2, 2);
    const struct operand_roles *roles = &call->op->roles;
    bool quantised = roles->scales;
    int past_index = roles->past;
    int64_t count = required_int(call, "num_heads"), widths[3];
    struct ints stated = given_ints(call, "qkv_hidden_sizes", -1);
    per_axis(call, "qkv_hidden_sizes", stated, 3, dim(weights, 1) / 3, widths);
    if (dim(x, 2) != dim(weights, 0) ||
        checked_add(call, widths[0], checked_add(call, widths[1], widths[2])) != dim(weights, 1))
        reject(call, "%s cannot be projected to queries, keys and values by %s", SHAPE(x), SHAPE(weights));
    int64_t past = filled_length(call, past_index, roles->past_length ? roles->past_length : -1),
            total = checked_add(call, past, dim(x, 1));
    struct heads parts[3];
    for (int i = 0; i < 3; i++)
        parts[i] = (struct heads){dim(x, 0), count, i ? total : dim(x, 1),
                                  exact_div(call, positive(call, widths[i], "each hidden size"), count, "num_heads")};
    double tokens = (double)(dim(x, 0) * dim(x, 1));
    COUNT(call, MAC, "tokens x projected width x input width", tokens, (double)dim(weights, 1), (double)dim(x, 2));
    COUNT(call, ADD_SUB, "biased projections", optional(call, 2) ? tokens : 0, (double)dim(weights, 1));
    bool added = optional(call, 5) || (!quantised && optional(call, 3));
    count_attention(call, parts[0], parts[1], parts[2],
                    (struct masking){attr_int(call, "unidirectional", 0), added, 0, past});
    call->work->masked = 0; /* the projection, which is most of the work, is not skipped */
    enum dtype dtype = operand(call, roles->scales)->dtype;
    emit(call, 0, dtype, SHAPE_OF(dim(x, 0), dim(x, 1), widths[2]));
    emit(call, 1, dtype, SHAPE_OF(2, dim(x, 0), count, MAX(total, past_length(call, past_index)), parts[1].size));
}

static struct heads packed_heads(const struct call *call, int index)
{
    const struct tensor *x = ranked(call, index, 5, 5);
    return (struct heads){dim(x, 0), dim(x, 2), dim(x, 1), dim(x, 4)};
}

static void multi_head_attention(struct call *call)
{
    struct heads q = operand(call, 0)->rank == 5 ? packed_heads(call, 0) : heads_of(call, 0, "num_heads");
    struct heads k = call->in[0]->rank == 5        ? q
                     : operand(call, 1)->rank == 5 ? packed_heads(call, 1)
                                                   : heads_of(call, 1, "num_heads");
    struct heads v = optional(call, 2) ? heads_of(call, 2, "num_heads") : k;
    for (int i = 0; i < 3 && optional(call, 3); i++)
        COUNT(call, ADD_SUB, "biased elements",
              optional(call, i) && call->in[i]->rank != 4 ? (double)call->in[i]->elements : 0);
    int64_t past = filled_length(call, 6, 8);
    k.length = checked_add(call, k.length, past);
    v.length = checked_add(call, v.length, past);
    count_attention(
        call, q, k, v,
        (struct masking){attr_int(call, "unidirectional", 0), optional(call, 4) || optional(call, 5), 0, past});
    emit_merged(call, q, v);
    k.length = v.length = MAX(k.length, past_length(call, 6));
    emit_extras(call, q, k, v);
}

static void group_query_attention(struct call *call)
{
    const struct tensor *x = ranked(call, 0, 3, 3), *total = optional(call, 6);
    int64_t count = positive(call, required_int(call, "num_heads"), "num_heads"),
            kv_count = positive(call, required_int(call, "kv_num_heads"), "kv_num_heads");
    bool packed = !optional(call, 1);
    int64_t size = exact_div(call, dim(x, 2), packed ? checked_add(call, count, checked_mul(call, 2, kv_count)) : count,
                             "the number of heads");
    struct heads q = {dim(x, 0), count, dim(x, 1), size};
    struct heads k = packed ? (struct heads){q.batch, kv_count, q.length, size} : heads_of(call, 1, "kv_num_heads");
    int64_t buffer = past_length(call, 3), fresh = k.length;
    k.length = total && total->values
                   ? positive(call, given_int(call, "total_sequence_length", 6, 0), "the total length")
                   : checked_add(call, buffer, fresh);
    if (total && !total->values)
        call->warning = "has a total length that is not known, so its past is taken as full";
    count_attention(call, q, k, k,
                    (struct masking){true, optional(call, 10), MAX(attr_int(call, "local_window_size", 0), 0),
                                     k.length - q.length});
    for (int i = 0; i < 2; i++) {
        read_elements(call, 3 + i, (double)k.batch * (double)k.count * (double)MAX(k.length - fresh, 0) * (double)size);
        read_elements(call, 7 + i, (double)q.length * (double)size / 2);
    }
    if (attr_int(call, "do_rotary", 0))
        count_each(call, call->op->each, "turned elements",
                   (double)q.batch * (double)q.length * ((double)count + (double)kv_count) * (double)size);
    emit_merged(call, q, k);
    k.length = MAX(k.length, buffer);
    emit_extras(call, q, k, k);
}

static void linear_attention(struct call *call)
{
    struct heads q = heads_of(call, 0, "q_num_heads"), k = heads_of(call, 1, "kv_num_heads"),
                 v = heads_of(call, 2, "kv_num_heads");
    if (q.size != k.size || q.length != k.length || k.length != v.length)
        reject(call, "q %s, k %s and v %s need one length, and q and k one head size", SHAPE(call->in[0]),
               SHAPE(call->in[1]), SHAPE(call->in[2]));
    bool plain = attr_is(call, "update_rule", "linear");
    bool delta = !plain && !attr_is(call, "update_rule", "gated"),
         gated = !plain && !attr_is(call, "update_rule", "delta");
    double tokens = (double)q.batch * (double)q.length, cells = (double)k.size * (double)v.size,
           states = (double)k.count;
    COUNT(call, MAC, "tokens x products x state size", tokens, (double)q.count + states * (1 + delta), cells);
    COUNT(call, MUL, "tokens x heads x decayed state", gated ? tokens : 0, states, cells);
    COUNT(call, EXP, "decays", gated && optional(call, 4) ? (double)call->in[4]->elements : 0);
    count_each(call, call->op->each, "corrected values", delta ? tokens * states * (double)v.size : 0);
    emit_merged(call, q, v);
    COUNT(call, MUL, "scaled outputs", (double)call->out->elements);
    emit_heads(call, 1, call->in[0]->dtype, (struct heads){k.batch, k.count, k.size, v.size});
}

#define A FAMILY_ATTENTION
#define RUNTIME_ATTRS "num_heads scale:real mask_filter_value:real unidirectional"
#define PROJECTED_ATTRS RUNTIME_ATTRS " do_rotary past_present_share_buffer rotary_embedding_dim qkv_hidden_sizes:ints"

/* clang-format off */
const struct op attention_ops[] = {
    {"attention", A, attention, 3, 7, "softmax(q k') v over [batch, heads, length, size]: [q, k, v, mask]",
     "is_causal align:last|first window q_num_heads kv_num_heads scale:real softcap:real softmax_precision "
     "qk_matmul_output_mode", .max_out = 4},
    {"linear_attention", FAMILY_OPAQUE, linear_attention, 3, 6, "attention through a recurrent state",
     "q_num_heads kv_num_heads scale:real chunk_size update_rule:linear|gated|delta|gated_delta", .max_out = 2,
     .each = {[ADD_SUB] = 1, [MUL] = 1}},
    {"ms.attention", A, projected_attention, 2, 7, "projects to q, k and v, then attends", PROJECTED_ATTRS,
     .max_out = 2, .shape_operands = OPERAND(6), .roles = {.past = 4, .past_length = 6}},
    {"ms.qattention", A, projected_attention, 5, 9, "ms.attention with a quantised projection", PROJECTED_ATTRS,
     .max_out = 2, .roles = {.scales = 3, .past = 8}},
    {"ms.multi_head_attention", A, multi_head_attention, 1, 10, "attention over [batch, length, heads * size]",
     RUNTIME_ATTRS, .max_out = 4, .shape_operands = OPERAND(8)},
    {"ms.group_query_attention", A, group_query_attention, 1, 12, "causal attention with shared key-value heads",
     "num_heads kv_num_heads scale:real softcap:real local_window_size do_rotary rotary_interleaved smooth_softmax "
     "qk_output", .max_out = 4, .shape_operands = OPERAND(6), .each = {[MUL] = 2, [ADD_SUB] = 1}},
    {0},
};
/* clang-format on */
