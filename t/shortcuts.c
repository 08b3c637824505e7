/* Every shortcut gives the figures of the plain, expanded evaluation: shared layers, and kept plans, shapes and
 * folded nodes, on seeded random graphs, modes, clusters and edits. SEEDS=N in the environment tries more. */
#include "harness.h"

#include <math.h>
#include <stdlib.h>

enum { USUAL_SEEDS = 60, EDITS = 8 };

struct trial {
    struct test *test;
    int compared, shared, kept, reused, differences;
};

/* Every tensor is [n, n]. Some layers differ by their index, and some read what lies outside them. */
static void add_layer(struct test *test, struct text *text)
{
    static const char others[] =
        "op: dropout|block: tied|block: wide, with: {by: 2}|"
        "block: wide, with: {by: 1 + index % 3}|block: wide, with: {by: 1}, when: index % 2|"
        "block: idle|block: wide, with: {by: 1}, when: index < 3|block: wide, with: {by: 1}, repeat: 2";
    int count = 3 + random_below(test, 8);
    text_add(text, "  inputs: [t0, t1]\n  nodes:\n  - {name: t2, op: linear, features: n, in: t0}\n");
    for (int i = 3, operands; i <= count; i++) {
        text_printf(text, "  - {name: t%d, %s, in: [", i, random_node(test, others, &operands));
        for (int j = 0; j < operands; j++)
            text_printf(text, "t%d, ", random_below(test, 3) ? i - 1 : random_below(test, i));
        text_add(text, "]}\n");
    }
    text_printf(text, "  - {name: sum, op: add, in: [t%d, t%d]}\n", 2 * random_below(test, 2), count);
    text_printf(text, "  outputs: [sum%s]\n", random_below(test, 6) ? "" : ", t2");
}

static const char *random_network(struct test *test)
{
    struct text text = {.arena = &test->arena};
    text_printf(&text, "dtype: bf16\ndims: {batch: 1, n: %s*batch, layers: %d}\n", random_choice(test, "64|1024|4096"),
                8 + random_below(test, 33));
    text_add(&text,
             "inputs: {x: [n, n]}\nparams: {table: [n, n]}\nblocks:\n"
             " wide: {inputs: [h], nodes: [{op: linear, features: by*n}, {op: gelu}, {op: linear, features: n}]}\n"
             " idle: {inputs: [h], params: {unread: [n, 3]}, nodes: [], outputs: [h]}\n"
             " tied: {inputs: [h], nodes: [{op: matmul, in: [h, table]}]}\n early:\n");
    add_layer(test, &text);
    text_add(&text, " late:\n");
    add_layer(test, &text);
    text_add(&text, "nodes:\n- {name: first, op: matmul, in: [x, table]}\n"
                    "- {name: layer, block: early, in: [first, x], repeat: layers, out: [middle]}\n");
    text_printf(&text, "- {name: tower, block: idle, in: x, repeat: %s}\n", random_choice(test, "0|0|9"));
    text_printf(&text, "- {name: more, block: late, in: [middle, %s], repeat: %s, out: [end]}\n",
                random_choice(test, "x|middle|first"), random_choice(test, "0|0|1|7|layers"));
    text_printf(&text, "- {name: last, %s}\noutputs: [last]\n",
                random_choice(test, "op: linear, features: n, in: end|op: matmul, in: [end, table]"));
    return write_text(test, "network.yaml", text_string(&text));
}

static const char *random_config(struct test *test)
{
    const char *family = random_choice(
        test, "'llama'|'llama', 'tie_word_embeddings': true|'gemma2', 'sliding_window': 64, 'head_dim': 64|"
              "'gemma3_text', 'sliding_window': 64, 'head_dim': 64|'mixtral', 'num_local_experts': 8|"
              "'gpt_oss', 'num_local_experts': 8, 'sliding_window': 64|'qwen3_next', 'num_experts': 16|"
              "'qwen3_moe', 'num_experts': 32, 'moe_intermediate_size': 768|"
              "'deepseek_v3', 'num_nextn_predict_layers': 1, 'n_routed_experts': 16, "
              "'num_experts_per_tok': 2, 'first_k_dense_replace': 3");
    int width = 512 << random_below(test, 4);
    char *text = arena_printf(&test->arena,
                              "{'model_type': %s, 'hidden_size': %d, 'intermediate_size': %d, 'vocab_size': 4096, "
                              "'num_attention_heads': 8, 'num_key_value_heads': 8, 'num_hidden_layers': %d, "
                              "'torch_dtype': 'bfloat16'}",
                              family, width, 2 * width, 12 + random_below(test, 29));
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return write_text(test, "config.json", text);
}

/* As an exporter writes it: each layer works out a shape from its input's, from constants, and from dims. */
static const char *random_export(struct test *test)
{
    static const char *const sizes[] = {
        "op: gather, in: [shape, zero]",
        "op: gather, in: [shape, one]",
        "op: constant, value: [3], dtype: i64",
        "op: constant, value: [seq], dtype: i64",
    };
    struct text text = {.arena = &test->arena};
    text_add(&text, "dims: {batch: 1, seq: 4}\ninputs: {x: [batch, seq, 8]}\nblocks:\n layer:\n  inputs: [h]\n"
                    "  params: {w: [8, 8]}\n  nodes:\n  - {name: shape, op: shape, in: h}\n"
                    "  - {name: zero, op: constant, value: [0], dtype: i64}\n"
                    "  - {name: one, op: constant, value: [1], dtype: i64}\n"
                    "  - {name: two, op: constant, value: [2], dtype: i64}\n");
    for (int i = 0; i < 3; i++) {
        text_printf(&text, "  - {name: s%d, %s}\n", i, sizes[random_below(test, LENGTH(sizes))]);
        text_printf(&text, "  - {name: size%d, op: %s, in: [s%d, %s]}\n", i, random_choice(test, "add|mul|min|max"), i,
                    random_choice(test, "one|two|s0"));
    }
    text_printf(&text,
                "  - {name: target, op: concat, in: [size0, size1, size2, one, one, one], axis: 0}\n"
                "  - {name: mask, op: constant_of_shape, in: target}\n"
                "  - {name: turned, op: %s, in: w}\n  - {name: y, op: matmul, in: [h, turned]}\n"
                "  - {name: masked, op: add, in: [y, mask]}\n"
                "  - {op: reduce_sum, in: masked, axes: [0, 1, 2], keepdims: 0}\n"
                "nodes: [{block: layer, in: x, repeat: %s}]\n",
                random_choice(test, "transpose|identity|softmax"), random_choice(test, "3|12|2+batch"));
    return write_text(test, "export.yaml", text_string(&text));
}

/* A value of "-" unsets its key. Only configs have the dims of the last rows. */
static const struct edit {
    const char *key, *values;
} edits[] = {
    {"mode", "infer|train|train"},
    {"preset", "default|h100|h100|a100|l4|tpu-v5e"},
    {"fusion", "none|compiler|flash|elementwise|relative"},
    {"stack", "-|-|-|-|-|-|-|-|sglang|megatron"},
    {"pp", "-|2|3|4"},
    {"virtual_stages", "-|-|2"},
    {"microbatches", "-|3|4|8"},
    {"dp", "-|2|8"},
    {"zero", "-|1|2|3"},
    {"recompute", "-|-|full|selective"},
    {"runtime", "-|-|eager|partial"},
    {"dim.batch", "1|2|3"},
    {"weight.exp", "-|7"},
    {"weight.add_sub", "-|-|40"},
    {"launch_us", "-|-|30"},
    {"memory_bandwidth", "-|x0.5"},
    {"devices_per_host", "-|2"},
    {"dp_overlap", "-|-|false"},
    {"optimizer", "-|-|sgd|muon|none"},
    {"optimizer_offload", "-|-|-|-|-|true"},
    {"lora_rank", "-|-|-|8"},
    {"lora_dtype", "-|f32"},
    {"train", "-|-|*weight"},
    {"zero_group", "-|2"},
    {"master_shards", "-|true"},
    {"first_stage_layers", "-|-|-|3"},
    {"last_stage_layers", "-|-|-|2"},
    {"fused_norms", "-|-|false"},
    {"token_budget", "-|1T"},
    {"dispatch", "-|deepep|padded"},
    {"ep_overlap", "-|-|true"},
    {"ep_overlap_share", "-|0.9"},
    {"dispatch_us", "-|100"},
    {"expert_us", "-|100"},
    {"product_dtype", "-|-|-|f8"},
    {"wide_head", "-|true"},
    {"param_dtype", "-|-|-|-|-|-|f32|f32|nf4|q4_k_m"},
    {"fused_attention", "-|-|false"},
    {"stage", "-|-|0"},
    {"gpu_layers", "-|-|-|-|-|-|-|-|auto|auto|auto|5"},
    {"host_experts", "-|-|-|-|-|-|-|-|-|-|-|-|-|-|-|3"},
    {"host_lookups", "-|true"},
    {"stream_tokens", "-|64"},
    {"host_buffer", "-|1000"},
    {"output_buffer", "-|1e9"},
    {"cache_multiple", "-|256"},
    {"host.memory_bandwidth", "-|x2"},
    {"memory_capacity", "-|-|300MB"},
    {"buffer_bytes", "-|-|-|-|-|-|-|-|-|-|1MB|64MB"},
    {"accumulator_bits", "-|16"},
    {"dataflow", "-|input|output"},
    {"overlap_folds", "-|false"},
    {"mac_pj.bf16", "-|0.59"},
    {"op_pj", "-|0.38"},
    {"buffer_pj", "-|1.7"},
    {"memory_pj", "-|162.5"},
    {"idle_watts", "-|0.3"},
    {"limit_watts", "-|-|200"},
    {"array_rows", "-|-|32|128"},
    {"mode", "infer|train|train|serve"},
    {"dim.seq", "32|256|2048"},
    {"dim.tp", "-|2|4"},
    {"dim.ep", "-|-|2|4"},
    {"dim.early_shares", "-|-|-|-|1"},
    {"dim.loss_chunk", "-|-|100"},
    {"dim.cp", "-|-|2"},
    {"tp_overlap", "-|true"},
    {"dim.sequence_parallel", "-|1"},
};
enum { EDITS_OF_CONFIGS = 9 };

static void set_or_unset(struct test *test, setting_array *settings, const char *key, const char *value)
{
    if (equal(value, "-"))
        settings_remove(settings, key);
    else
        settings_put(&test->arena, settings, (struct setting){key, .value = value});
}

/* An array needs both of its sides. */
static void make_edit(struct test *test, setting_array *settings, const struct edit *edit)
{
    const char *value = random_choice(test, edit->values);
    set_or_unset(test, settings, edit->key, value);
    if (equal(edit->key, "array_rows"))
        set_or_unset(test, settings, "array_cols", value);
}

/* A setting that would be refused without another is left out with it, so that most jobs can be costed. */
static setting_array sensible(struct test *test, const setting_array *settings)
{
    static const char *const needs[][2] = {
        {"virtual_stages", "pp"}, {"first_stage_layers", "pp"}, {"last_stage_layers", "pp"},    {"zero_group", "dp"},
        {"zero_group", "zero"},   {"train", "lora_rank"},       {"ep_overlap", "microbatches"}, {"dim.ep", "dp"},
    };
    setting_array kept = settings_copy(&test->arena, settings);
    for (size_t i = 0; i < LENGTH(needs); i++)
        if (!settings_find(&kept, needs[i][1]))
            settings_remove(&kept, needs[i][0]);
    return kept;
}

static bool same_warnings(const struct result *a, const struct result *b)
{
    for (int i = 0; i < a->warnings.count && i < b->warnings.count; i++)
        if (a->warning_kinds.at[i] != b->warning_kinds.at[i])
            return false;
    return a->warnings.count == b->warnings.count;
}

static void tell_difference(struct trial *trial, int seed, const struct costing *plain, const struct costing *quick)
{
    const struct costing *either = plain ? plain : quick;
    trial->differences++;
    printf("# seed %d:", seed);
    EACH (const struct setting, setting, either->settings)
        printf(" %s=%s", setting->key, setting->value);
    printf("%s\n", plain && quick ? "" : ", which only one of them refuses");
    for (const struct total *total = totals; plain && quick && total->key; total++) {
        double want = total_value(&plain->result->summary, total), got = total_value(&quick->result->summary, total);
        if (want != got && !isnan(want))
            printf("#   %s is %.17g, not %.17g\n", total->key, got, want);
    }
}

/* The plain evaluation starts from an empty memo. The third of a kind is the first to find its shapes kept. */
static void compare(struct trial *trial, int seed, struct project *project, const setting_array *settings)
{
    struct fault *fault = &trial->test->fault;
    struct memo kept = project->memo;
    project->memo = (struct memo){0};
    struct costing *plain = costing_try(fault, project, settings);
    memo_clear(&project->memo);
    project->memo = kept;
    bool lists = !random_below(trial->test, 4);
    for (int i = 0; i < 3; i++) {
        struct costing *quick = (lists ? costing_try : costing_try_totals)(fault, project, settings);
        bool is_same = plain && quick
                           ? same_totals(plain->result, quick->result) && same_warnings(plain->result, quick->result)
                           : plain == quick;
        if (!is_same) {
            tell_difference(trial, seed, plain, quick);
            i = 3;
        }
        trial->compared += quick != NULL;
        trial->shared += quick && shares_layers(quick->result);
        trial->kept += quick && quick->result->basis;
        trial->reused += quick && (quick->result->basis ? quick->result->basis : quick->result)->earlier;
        costing_release(quick);
    }
    costing_release(plain);
}

static void edit_export(struct trial *trial, int seed)
{
    static const struct edit rare[] = {
        {"mode", "infer|infer|train"}, {"fold", "true|true|false"},     {"runtime", "-|-|eager"},
        {"dtype", "-|f16|i8"},         {"param_dtype", "-|i4"},         {"preset", "default|h100"},
        {"fusion", "none|compiler"},   {"element_size_bytes", "-|-|3"},
    };
    static const struct edit dims[] = {{"dim.batch", "1|2|3"}, {"dim.seq", "1|2|4|7"}};
    struct request request = request_for(trial->test, random_export(trial->test), "");
    struct project *project = project_open(&trial->test->fault, &request);
    setting_array settings = settings_copy(&trial->test->arena, &project->settings);
    for (int i = 0; i < 3 * EDITS; i++) {
        make_edit(trial->test, &settings,
                  i % 3 ? &dims[random_below(trial->test, LENGTH(dims))]
                        : &rare[random_below(trial->test, LENGTH(rare))]);
        compare(trial, seed, project, &settings);
    }
    project_release(project);
}

static void all(void *context)
{
    struct test *test = context;
    struct trial trial = {.test = test};
    const char *asked = getenv("SEEDS");
    int seeds = asked ? (int)strtol(asked, NULL, 10) : USUAL_SEEDS;
    for (int seed = 1; seed <= seeds; seed++) {
        bool is_config = seed % 2;
        test->seed = (uint64_t)seed;
        struct request request = request_for(test, is_config ? random_config(test) : random_network(test), "");
        struct project *project = project_open(&test->fault, &request);
        setting_array settings = settings_copy(&test->arena, &project->settings);
        int usable = (int)LENGTH(edits) - (is_config ? 0 : EDITS_OF_CONFIGS);
        for (int i = 0; i < usable; i++)
            make_edit(test, &settings, &edits[i]);
        for (int i = 0; i < EDITS; i++) {
            setting_array job = sensible(test, &settings);
            compare(&trial, seed, project, &job);
            make_edit(test, &settings, &edits[random_below(test, usable)]);
            make_edit(test, &settings, &edits[random_below(test, usable)]);
        }
        project_release(project);
    }
    printf("# %d compared: %d shared layers, and %d kept shapes\n", trial.compared, trial.shared, trial.kept);
    check(test, trial.compared > seeds * EDITS, "many of the settings could be costed");
    check(test, trial.shared > trial.compared / 12, "many shared their layers");
    check(test, trial.kept > trial.compared / 5, "and many kept their shapes");
    trial.reused = 0;
    for (int seed = 1; seed <= seeds / 2; seed++) {
        test->seed = (uint64_t)seed;
        edit_export(&trial, seed);
    }
    printf("# %d compared in all: %d copied folded nodes\n", trial.compared, trial.reused);
    check(test, trial.reused > seeds * EDITS / 2, "many edits of an export copied its folded nodes");
    check_equal(test, trial.differences, 0, "each shortcut gives the plain evaluation's totals, to the last bit");
}

int main(void)
{
    return run_tests(all);
}
