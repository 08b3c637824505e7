/* The configuration that a list of settings stands for. */
#ifndef SETTINGS_CONFIG_H
#define SETTINGS_CONFIG_H

#include "device/device.h"
#include "graph/frame.h"
#include "graph/settings.h"
#include "ops/gradient.h"
#include "settings/scheme.h"
#include "settings/stack.h"

struct grouping;
struct edge;

/* A heuristic's answer about one edge. */
struct verdict {
    double priority;
    symbol reason; /* among the result's reasons */
    bool fuse;
    bool by_gain;  /* the engine decides, by the time that fusing saves */
    bool of_kinds; /* the heuristic read only the two nodes' operators and phase, and the groups' counts */
};

struct heuristic {
    const char *name, *description;
    const char *file;     /* of the script that defined it; NULL if shipped */
    option_array options; /* the first is `compiles`, which every heuristic has */
    bool joins;           /* siblings with one `join` label are one launch */
    bool shares_answers;  /* `fuse` is asked once for edges that are alike */
    void (*groups)(void *script, struct fault *, struct grouping *);
    struct verdict (*fuse)(void *script, struct fault *, struct grouping *, const struct edge *);
    void *script;
    struct kept_answers *kept; /* from other evaluations on this device; may be NULL */
};

static inline bool heuristic_fuses(const struct heuristic *heuristic)
{
    return heuristic->fuse || heuristic->groups || heuristic->joins;
}

/* Whether it also gets a compiler's generated kernels and padding. */
static inline bool heuristic_compiles(const struct heuristic *heuristic)
{
    return heuristic->options.at[0].number != 0;
}

typedef ARRAY(const struct device *) preset_array;

/* All that can be chosen by name. */
struct catalog {
    struct op_registry ops;
    preset_array presets_so_far; /* only for defining them; catalog_presets lists them all */
    ARRAY(const struct heuristic *) heuristics;
    ARRAY(const struct scheme *) schemes;
    ARRAY(const struct stack *) stacks;
    /* The shipped presets take longer to define than most jobs to cost, so each file runs when it is first needed.
     * This runs the next one; false if none is left. */
    bool (*define_more)(void *owner);
    void *owner;
};

/* Defines any that are not yet. */
preset_array catalog_presets(const struct catalog *catalog);

/* By name, or the last one that a script defines by its path. */
const struct device *catalog_preset(const struct catalog *catalog, struct fault *fault, struct place place,
                                    const char *name);
const struct heuristic *catalog_heuristic(const struct catalog *catalog, struct fault *fault, struct place place,
                                          const char *name);
const struct stack *catalog_stack(const struct catalog *catalog, struct fault *fault, struct place place,
                                  const char *name);

/* The sizes of shape.TENSOR, or the values of value.TENSOR. */
struct tensor_edit {
    const char *tensor;
    struct place place;
    struct numbers numbers;
};

struct glob_edit {
    const char *key, *glob;
    struct place place;
    enum dtype dtype; /* of dtype.GLOB */
    bool matched;     /* so far in this evaluation */
};

typedef ARRAY(struct glob_edit) glob_array;

/* A whole number that may be written over the dims. Its value is known once they are bound. */
struct count {
    const struct expr *expr; /* NULL if it is unset */
    int64_t value;
};

/* A choice is the position of its word in the setting's row. */
enum runtime { RUNTIME_GRAPH, RUNTIME_EAGER, RUNTIME_PARTIAL };
enum dispatch { DISPATCH_ALL_TO_ALL, DISPATCH_DEEPEP, DISPATCH_PADDED };
enum mode { MODE_INFER, MODE_TRAIN, MODE_SERVE };

/* The settings of a step. Adapters are there in every mode. */
struct training {
    enum optimizer_kind optimizer;
    enum dtype master_dtype, grad_dtype, lora_dtype;
    struct count microbatches, lora_rank;
    glob_array recompute, freeze, lora, train;
    bool optimizer_offload, fused_norms, master_shards;
    double token_budget;
    double dispatch_us, expert_us, ep_overlap_share;
};

/* A server's load, and how its engine takes steps. */
struct server_settings {
    struct count concurrency, replicas, step_tokens, max_running, prompt_wait_steps, draft_tokens;
    double request_rate, spread, accepted, request_delay_ms, answer_reserve, engine_bytes, cache_fraction;
    const char *requests, *draft; /* paths, or NULL */
    bool mixed_steps, chunked_prompts;
    setting_array prefill; /* without that prefix */
};

/* How a job is laid over devices. The first four are the graph's dims of those names. */
struct cluster {
    int64_t tp, cp, ep;
    bool sequence_parallel;
    struct count dp, zero, pp, virtual_stages, stage;
    struct count zero_group, first_stage_layers, last_stage_layers;
    enum dispatch dispatch;
    bool dp_overlap, tp_overlap, ep_overlap;
    double price_per_hour, devices;
};

/* cluster.c: reads the dims, and refuses a layout that cannot be. */
void cluster_bind(struct cluster *cluster, const struct frame *top);

/* How many devices hold each param. */
int cluster_replicas(const struct cluster *cluster, bool of_experts);

/* How many of those `zero` divides it among. */
int cluster_shards(const struct cluster *cluster, bool of_experts);

#define ALL_LAYERS INT64_MAX

/* What is left to the host, as by llama.cpp's -ngl and --n-cpu-moe. */
struct split {
    int64_t gpu_layers, host_experts;
};

static inline bool split_uses_host(struct split split)
{
    return split.gpu_layers != ALL_LAYERS || split.host_experts;
}

struct hosting {
    struct device cpu;       /* it has no name unless some setting is about the host */
    struct count gpu_layers; /* unset for `all` and `auto` */
    bool finds_split, host_lookups;
    struct count host_experts, stream_tokens, output_buffer, host_buffer, cache_multiple;
    bool has_sides;     /* each node and tensor is the device's or the host's */
    struct split split; /* as set, or as `auto` has found it */
};

struct config {
    setting_array settings; /* the graph's own, then the user's, each under its full key */
    uint64_t shapes_key;    /* of all but the device and the heuristic */
    uint64_t rules_key;     /* of those, less the dims */
    uint64_t prices_key;    /* of all that a launch's price depends on beside its own work */
    struct dim_edit *dims;
    ARRAY(struct tensor_edit) shapes, values;
    glob_array dtypes, offloads;
    enum dtype dtype, param_dtype, product_dtype, state_dtype;
    enum dtype widened_dtype;           /* the product_dtype that was asked for, if the device lacks it */
    enum dtype run_dtypes[DTYPE_COUNT]; /* what each node's own product_dtype comes to; all unset if no node has one */
    const struct scheme *scheme;        /* if param_dtype names one; that is then its usual type */
    struct count param_group_size;
    bool drops_quantisation; /* of a checkpoint that is trained whole */
    double element_size_bytes;
    bool fold, fused_attention, wide_head;
    enum mode mode;
    struct training training;
    struct {
        struct count generate, prefill_chunk;
    } serving;
    struct server_settings server;
    double memory_reserve;
    struct cluster cluster;
    enum runtime runtime;
    struct device device;
    struct heuristic heuristic;
    struct hosting hosting;
    struct stack stack;
};

/* Whether it is a server, and not one static batch. */
static inline bool is_under_load(const struct config *config)
{
    const struct server_settings *server = &config->server;
    return config->mode == MODE_SERVE && (server->concurrency.value || server->request_rate || server->requests);
}

/* The same, before a job is costed, when a count such as concurrency has no value yet. */
bool asks_for_load(const struct config *config);

void config_build(struct config *config, struct arena *arena, struct fault *fault, const struct catalog *catalog,
                  const struct graph *graph, const setting_array *edits);

/* Evaluates the counts over the top level's dims, and refuses settings that make no sense together. */
void config_bind(struct config *config, const struct frame *top);
void config_bind_counts(struct config *config, const struct frame *top);

/* The user's, the graph's or the stack's; NULL if none of them gives it. */
const struct setting *config_setting(const struct config *config, const char *key);

/* Of its key and its value. */
uint64_t hash_setting(uint64_t hash, const struct setting *setting);

/* The key in full: a dim's bare name becomes dim.NAME, unless a setting has that name. */
const char *setting_key(struct arena *arena, const struct graph *graph, const char *key);

/* Whether any of the globs matches, which it then remembers. `*` crosses `/`. */
bool globs_match(const glob_array *globs, const char *name);

enum setting_type {
    SETTING_OTHER, /* its row has a function of its own */
    SETTING_SWITCH,
    SETTING_CHOICE,
    SETTING_DTYPE,
    SETTING_COUNT,
    SETTING_GLOBS,
    SETTING_NUMBER,
    SETTING_PATH,
};

/* One setting while it is applied. */
struct setter {
    struct config *config;
    struct arena *arena;
    struct fault *fault;
    const struct catalog *catalog;
    const struct graph *graph;
    struct setting setting;
    const char *rest; /* of the key, after its prefix */
};

/* A setting that is not a field of the preset. Capitals in a pattern stand for the rest of the key. */
struct setting_kind {
    const char *pattern;
    enum setting_group group;
    const char *description;
    enum setting_type type;
    size_t offset;       /* in struct config, of what the type says */
    const char *initial; /* as it would be typed; NULL if it starts unset */
    const char *choices; /* words with spaces between; for a type or globs, only the usual ones */
    int64_t least;       /* of a count */
    double most;         /* of a number, which is at least 0 */
    void (*set)(struct setter *);
    const char *meanings; /* of the choices, with | between */
    unsigned needs;       /* facts of a job, without which it would change nothing */
};

/* Ends with a row that has no pattern. */
extern const struct setting_kind setting_kinds[];

/* Of a row whose type is SETTING_COUNT. */
static inline struct count *count_in(const struct config *config, const struct setting_kind *kind)
{
    return (struct count *)((char *)config + kind->offset);
}

/* NULL for a field of the preset, and for a key that is no setting. */
const struct setting_kind *setting_kind_of(const char *key);
void setting_apply(struct setter *setter, const struct setting_kind *kind);

/* host.c. The host is chosen before the settings of its fields are applied, and bound after the cluster is. */
void choose_host(const struct setter *setter, const setting_array *layers);
void set_host_field(struct setter *setter);
void hosting_bind(struct config *config, struct fault *fault);

/* presets.c */

/* Group by group, those whose name, group or description holds each of the words, which may be none. */
preset_array presets_matching(const struct catalog *catalog, struct arena *arena, const char *words);

/* Fails if the name is the start of presets' names, as m4-max is. */
void refuse_family_name(const struct catalog *catalog, struct fault *fault, struct place place, const char *name);

/* By the name that a driver gives a device, and its memory if that is not 0. NULL if there is none. */
const struct device *preset_for_device(const struct catalog *catalog, struct arena *arena, const char *device,
                                       double bytes);

/* By what share the two capacities differ; 0 if either is not known. */
double capacity_gap(const struct device *preset, double bytes);

/* Whether the name marks a part of the preset's device, or a model with other rates. */
bool is_variant_of(const char *device, const struct device *preset);

/* server.c */
void set_prefill(struct setter *setter);
bool has_prompts_pool(const struct config *config);
void require_server_sense(const struct config *config, struct fault *fault);

/* sizes.c: the settings that size tensors */
int graph_find_dim(const struct graph *graph, const char *name);
const char *graph_dim_name(const struct graph *graph, int dim);
_Noreturn void fail_no_dim(const struct setter *setter, const char *name);
void set_dim(struct setter *setter);
void set_shape(struct setter *setter);
void set_value(struct setter *setter);

/* Gives each dim that is not set the size that a shape implies for it. */
void set_dims_from_shapes(struct config *config, struct arena *arena, const struct graph *graph);

#endif
