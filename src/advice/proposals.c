/* The edits that are worth costing. One that the graph refuses, or that saves nothing, is dropped later. */
#include "advice/advice.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_BATCH_FACTOR = 64, MOST_RESIZED_DIMS = 8 };

/* What a proposal is made from, and added to. */
struct proposer {
    const struct result *result;
    const struct config *config;
    const struct catalog *catalog;
    struct arena *arena;
    proposal_array proposals;
};

/* `edits` is KEY=VALUE pairs with spaces between. Those that would change nothing are left out. */
PRINTF_LIKE(4, 5)
static struct proposal *propose(struct proposer *proposer, const char *topic, const char *why, const char *edits, ...)
{
    struct text text = {.arena = proposer->arena};
    va_list args;
    va_start(args, edits);
    text_vprintf(&text, edits, args);
    va_end(args);
    struct proposal proposal = {topic, .why = why, .items = 1};
    string_array pairs = split_list(proposer->arena, text_string(&text), " ");
    EACH (const char *, pair, pairs) {
        size_t length = strcspn(*pair, "=");
        struct setting edit = {.key = arena_string(proposer->arena, *pair, length),
                               .value = *pair + MIN(length + 1, strlen(*pair))};
        const struct setting *now = settings_find(&proposer->config->settings, edit.key);
        if (!now || !equal(now->value, edit.value))
            PUSH(proposer->arena, proposal.edits, edit);
    }
    if (!proposal.edits.count)
        return COPY(proposer->arena, struct proposal, &proposal, 1);
    PUSH(proposer->arena, proposer->proposals, proposal);
    return &proposer->proposals.at[proposer->proposals.count - 1];
}

static struct proposal *inexact(struct proposal *proposal)
{
    proposal->changes_numerics = true;
    proposal->sacrifice = SACRIFICE_PRECISION;
    return proposal;
}

static struct proposal *for_memory(struct proposal *proposal)
{
    proposal->for_memory = true;
    return proposal;
}

/* 0 if the graph has no such dim. */
static int64_t dim_named(const struct proposer *proposer, const char *name)
{
    int dim = graph_find_dim(result_graph(proposer->result), name);
    return dim < 0 ? 0 : result_dim(proposer->result, dim);
}

static const char *dim_name(const struct proposer *proposer, int dim)
{
    return graph_dim_name(result_graph(proposer->result), dim);
}

static int dim_count(const struct proposer *proposer)
{
    return result_graph(proposer->result)->top.dims.list.count;
}

static bool trains(const struct proposer *proposer)
{
    return proposer->config->mode == MODE_TRAIN;
}

/* On a desktop or a laptop, or as one would run there. Another card is then the last resort. */
bool runs_locally(const struct config *config)
{
    const struct device *device = &config->device;
    bool is_personal =
        device->unified_memory || device->backend == BACKEND_CPU || (device->group && strstr(device->group, "desktop"));
    return config->mode != MODE_TRAIN && (is_personal || config->hosting.host_lookups || config->scheme);
}

static bool has_products_to_pad(const struct result *result)
{
    EACH (const struct launch, launch, result->launches) {
        const struct node_cost *lead = &result->nodes[launch->lead];
        if (lead->run->macs && lead->kernel >= 0 && compiler_pads(lead->work->gemm) &&
            launch_demand(result, launch->lead).traits & TRAIT(UNALIGNED))
            return true;
    }
    return false;
}

static void propose_launches(struct proposer *proposer)
{
    const struct config *config = proposer->config;
    bool is_fixed = runs_locally(config) && settings_find(&config->stack.settings, "fusion");
    bool may_fuse = !is_fixed && graph_has_dataflow(result_graph(proposer->result));
    const char *why = arena_printf(
        proposer->arena, "Fused nodes are one launch, and what passes between them stays out of memory.%s",
        has_products_to_pad(proposer->result) ? " A compiler also pads large products to aligned sizes." : "");
    EACH (const struct heuristic *const, heuristic, proposer->catalog->heuristics)
        if (may_fuse && heuristic_fuses(*heuristic) && !equal((*heuristic)->name, config->heuristic.name))
            propose(proposer, "fusion", why, "fusion=%s", (*heuristic)->name)->is_peer = true;
    if (config->runtime != RUNTIME_GRAPH)
        propose(proposer, "runtime", "Replayed launches, as in a CUDA graph, never wait for the host.",
                "runtime=graph");
    if (config->runtime == RUNTIME_EAGER && dim_named(proposer, "experts") && trains(proposer))
        propose(proposer, "partial",
                "Attention and the router are replayed; the experts' sizes vary, so they stay eager.",
                "runtime=partial");
    if (!config->fused_attention)
        propose(proposer, "attention", "Fused attention keeps its scores out of memory.", "fused_attention=true");
}

/* A device that states any matrix rate multiplies only in the types that it states. */
static bool multiplies_in(const struct proposer *proposer, enum dtype dtype)
{
    const struct device *device = &proposer->config->device;
    return !has_matrix_rates(device) || matrix_rate(device, dtype) > 0;
}

static void propose_arithmetic(struct proposer *proposer)
{
    const struct device *device = &proposer->config->device;
    enum dtype now = proposer->result->dtype, half = multiplies_in(proposer, BF16) ? BF16 : F16;
    if (now == F64)
        inexact(propose(proposer, "single", "32-bit tensors move half the bytes.", "dtype=f32"));
    if ((now == F64 || now == F32) && multiplies_in(proposer, half))
        inexact(propose(proposer, "half", "16-bit tensors move fewer bytes, and matrix units multiply them faster.",
                        "dtype=%s", dtype_name(half)));
    if (now == BF16 && half == F16 && multiplies_in(proposer, F16))
        inexact(propose(proposer, "half", "This device's matrix units multiply f16, and not bf16.", "dtype=f16"));
    if (now == F32 && matrix_rate(device, TF32) > 0)
        inexact(propose(proposer, "tf32", "Products run on the matrix units, with 10 bits of mantissa.",
                        "product_dtype=tf32"));
    if (trains(proposer) && matrix_rate(device, F8) > 0)
        inexact(propose(proposer, "products", "Products with params run in 8 bits.", "product_dtype=f8"));
    const char *narrow = matrix_rate(device, F8) > 0 ? "f8" : matrix_rate(device, I8) > 0 ? "i8" : NULL;
    if (!trains(proposer) && narrow)
        inexact(propose(proposer, "products", "Params are stored in 8 bits, and products with them run in 8 bits.",
                        "param_dtype=%s product_dtype=%s", narrow, narrow));
}

static void propose_storage(struct proposer *proposer)
{
    const struct summary *summary = &proposer->result->summary;
    if (trains(proposer))
        return;
    if (summary->param_bytes > 1.25 * summary->param_count)
        inexact(propose(proposer, "8-bit params", "Params are read as 8 bits, and widened for the arithmetic.",
                        "param_dtype=i8"));
    if (summary->param_bytes > 0.75 * summary->param_count)
        inexact(propose(proposer, "4-bit params", "Params are read as 4 bits, with a scale for every 128.",
                        "param_dtype=i4 param_group_size=128"));
    if (summary->state_bytes > 0)
        inexact(propose(proposer, "state", "The cache is stored and read as 8 bits.", "state_dtype=f8"));
}

static void propose_mixes(struct proposer *proposer, const char *topic, const char *why, const char *beside)
{
    const struct summary *summary = &proposer->result->summary;
    EACH (const struct scheme *const, scheme, proposer->catalog->schemes)
        if ((*scheme)->is_advised && dtype_bytes((*scheme)->dtype) * summary->param_count < summary->param_bytes)
            inexact(propose(proposer, topic, why, "param_dtype=%s%s", (*scheme)->name, beside))->suffices = true;
}

static void propose_local(struct proposer *proposer)
{
    const struct config *config = proposer->config;
    if (!runs_locally(config))
        return;
    /* Under a stack with no such types, the plain ones serve a job that fits. */
    if (config->scheme || config->hosting.host_lookups || !result_fits(proposer->result))
        propose_mixes(proposer, "mix", "A smaller mix has fewer bytes to hold, and to read for each token.", "");
    if (config->hosting.finds_split && split_uses_host(config->hosting.split))
        propose_mixes(proposer, "whole mix", "This is the largest usual mix that leaves no layer to the CPU.",
                      " gpu_layers=all");
    static const char *const caches[] = {"q8_0", "q4_0"};
    for (size_t i = 0; proposer->result->summary.state_bytes > 0 && i < LENGTH(caches); i++)
        inexact(propose(proposer, "state", "The cache is stored and read in blocks of fewer bits.", "state_dtype=%s",
                        caches[i]))
            ->suffices = true;
    propose(proposer, "split", "The CPU holds and runs only what the GPU has no room for.", "gpu_layers=auto")
        ->for_memory = !split_uses_host(config->hosting.split);
}

/* The dim named batch, or else the first whose name holds that word; -1 if there is none. */
static int batch_dim(const struct proposer *proposer)
{
    int dim = graph_find_dim(result_graph(proposer->result), "batch");
    for (int i = 0; dim < 0 && i < dim_count(proposer); i++)
        dim = strstr(dim_name(proposer, i), "batch") ? i : -1;
    return dim;
}

/* Trading the batch against microbatches keeps the step the same. */
static void propose_microbatches(struct proposer *proposer, const char *name, int64_t batch)
{
    int64_t microbatches = proposer->config->training.microbatches.value;
    for (int64_t by = 2; by <= MOST_BATCH_FACTOR && microbatches < INT32_MAX; by *= 2) {
        if (microbatches % by == 0)
            propose(proposer, "larger microbatches", "Fewer, larger microbatches make the same step.",
                    "dim.%s=%" PRId64 " microbatches=%" PRId64, name, batch * by, microbatches / by);
        if (batch % by == 0)
            for_memory(propose(proposer, "smaller microbatches",
                               "More, smaller microbatches make the same step, and save less at once.",
                               "dim.%s=%" PRId64 " microbatches=%" PRId64, name, batch / by, microbatches * by));
    }
}

static void propose_batches(struct proposer *proposer)
{
    int dim = batch_dim(proposer);
    int64_t batch = dim < 0 ? 0 : result_dim(proposer->result, dim);
    if (batch < 1 || batch > INT32_MAX || is_under_load(proposer->config))
        return;
    const char *name = dim_name(proposer, dim);
    const char *why = trains(proposer)
                          ? "More items share each update. A larger step changes how the model learns."
                          : "More items share each launch and each read of the params, though a run takes longer.";
    for (int64_t by = 2; by <= MOST_BATCH_FACTOR; by *= 2) {
        propose(proposer, "larger batch", why, "dim.%s=%" PRId64, name, batch * by)->items = (double)by;
        int64_t smaller = batch / by;
        if (smaller && !trains(proposer))
            for_memory(propose(proposer, "smaller batch", "Fewer items are in memory at once.", "dim.%s=%" PRId64, name,
                               smaller))
                ->items = (double)smaller / (double)batch;
    }
    if (trains(proposer))
        propose_microbatches(proposer, name, batch);
}

static void propose_generation(struct proposer *proposer)
{
    if (proposer->config->mode == MODE_INFER && dim_named(proposer, "logits") > 1)
        propose(proposer, "logits", "Only the last position is scored, which is all that generating text needs.",
                "dim.logits=1");
    if (proposer->config->mode == MODE_SERVE && !is_under_load(proposer->config))
        for_memory(propose(proposer, "chunks", "A long prompt is read in parts, so less of it is in memory at once.",
                           "prefill_chunk=2048"));
}

/* Each drafted token is taken to be accepted this often, if the one before it was. */
static const double usual_acceptance = 0.7;

static void propose_drafts(struct proposer *proposer)
{
    enum { MOST_DRAFTED = 3 };
    const struct server_settings *server = &proposer->config->server;
    double accepted = 1;
    if (server->draft_tokens.value)
        propose(proposer, "drafts", "No tokens are drafted, so no work goes on those that are rejected.",
                "draft_tokens=0");
    if (server->draft_tokens.value ||
        (!server->draft && graph_find_dim(result_graph(proposer->result), "drafting") < 0))
        return;
    for (int drafted = 1; drafted <= MOST_DRAFTED; drafted++) {
        accepted = 1 + usual_acceptance * accepted;
        propose(proposer, "drafts",
                "Speculative decoding checks several drafted tokens in a step. This assumes that 70% of them are "
                "accepted; measure `accepted` on your own prompts.",
                "draft_tokens=%d accepted=%.3g", drafted, accepted);
    }
}

static void propose_pools(struct proposer *proposer)
{
    const struct result *result = proposer->result;
    int64_t replicas = proposer->config->server.replicas.value;
    int64_t readers = llround((double)replicas * result->prefill_ms / result->summary.total_latency_ms);
    const char *why = "Prompts get a pool of their own, and no longer stall the decodes.";
    if (proposer->config->server.prefill.count)
        return;
    for (int64_t count = MAX(readers - 1, 1); count <= readers + 1 && count < replicas; count++)
        propose(proposer, "pools", why, "replicas=%" PRId64 " prefill.replicas=%" PRId64, replicas - count, count);
    if (replicas == 1)
        propose(proposer, "pools", why, "prefill.replicas=1");
}

static void propose_server(struct proposer *proposer)
{
    const struct server_settings *server = &proposer->config->server;
    const struct summary *summary = &proposer->result->summary;
    if (!is_under_load(proposer->config))
        return;
    for (int64_t by = 2; by <= 4; by *= 2) {
        propose(proposer, "step", "Larger steps read more of the prompts for each read of the params.",
                "step_tokens=%" PRId64, MIN(server->step_tokens.value, INT32_MAX) * by);
        propose(proposer, "step", "Smaller steps stall the decodes for less, and leave more memory to the KV cache.",
                "step_tokens=%" PRId64, MAX(server->step_tokens.value / by, 1));
    }
    propose(proposer, "running", "More requests share each step, in place of waiting.", "max_running=%" PRId64,
            MIN(server->max_running.value, INT32_MAX) * 2);
    if (summary->cache_share > 0.9 && proposer->config->cluster.tp > 1)
        propose(proposer, "dcp", "Devices that hold copies of the KV cache divide it instead.", "dim.dcp=%" PRId64,
                proposer->config->cluster.tp);
    propose_drafts(proposer);
    propose_pools(proposer);
    for (int spare = 1; is_overloaded(summary) && spare <= 3; spare++)
        propose(
            proposer, "replicas", "More replicas share the requests, and keep up with them.", "replicas=%.0f",
            ceil((double)server->replicas.value * server->request_rate / summary->requests_per_s * (1 + 0.1 * spare)));
}

static void propose_training(struct proposer *proposer)
{
    const struct training *training = &proposer->config->training;
    if (!trains(proposer))
        return;
    if (training->recompute.count)
        propose(proposer, "recompute", "All activations are kept, so nothing runs twice.", "recompute=none");
    propose(proposer, "recompute", "Only attention's scores are made again in the backward pass.",
            "recompute=selective");
    for_memory(propose(proposer, "recompute",
                       "Each repeated block keeps only its inputs, and runs again in the backward pass.",
                       "recompute=full"));
    if (training->optimizer == STEP_ADAMW)
        inexact(propose(proposer, "optimizer", "AdamW's two moments are kept in 8 bits.", "optimizer=adamw8"));
    if (training->grad_dtype == F32)
        inexact(propose(proposer, "gradients", "Gradients are stored and sent in 16 bits.", "grad_dtype=bf16"));
}

static void propose_fine_tuning(struct proposer *proposer)
{
    const struct training *training = &proposer->config->training;
    if (!trains(proposer))
        return;
    if (graph_find_dim(result_graph(proposer->result), "loss_chunk") >= 0 && !dim_named(proposer, "loss_chunk"))
        for_memory(
            propose(proposer, "loss", "The head and the loss run on 1,024 tokens at a time.", "dim.loss_chunk=1024"));
    if (!proposer->config->device.generic)
        for_memory(propose(proposer, "offload",
                           "The optimiser's state is in the host's memory, and its step runs there.",
                           "optimizer_offload=true"));
    if (training->master_dtype && dtype_bits(proposer->result->dtype) < dtype_bits(training->master_dtype))
        for_memory(inexact(propose(proposer, "master", "The params have no master copy, so small steps may be lost.",
                                   "master_dtype=none")));
    if (training->lora_rank.value) {
        for_memory(inexact(propose(proposer, "QLoRA", "The frozen weights are held in 4 bits.", "param_dtype=nf4")));
        return;
    }
    for_memory(
        inexact(propose(proposer, "adapters", "Only adapters are trained, so the params need no gradients or moments.",
                        "lora_rank=16")))
        ->sacrifice = SACRIFICE_FULL_TRAINING;
    for_memory(inexact(propose(proposer, "QLoRA", "Only adapters are trained, over weights in 4 bits.",
                               "lora_rank=16 param_dtype=nf4")))
        ->sacrifice = SACRIFICE_WEIGHTS;
}

static void propose_overlap(struct proposer *proposer)
{
    const struct cluster *cluster = &proposer->config->cluster;
    if (cluster->tp > 1 && !cluster->tp_overlap)
        propose(proposer, "tp_overlap", "Tensor-parallel collectives run beside their products.", "tp_overlap=true");
    if (cluster->tp > 1 && !cluster->sequence_parallel)
        propose(proposer, "sequence_parallel", "What lies between the products is split by position.",
                "dim.sequence_parallel=1");
    if (!trains(proposer))
        return;
    if (cluster->ep > cluster->tp && cluster->dispatch == DISPATCH_ALL_TO_ALL)
        propose(proposer, "dispatch",
                "DeepEP sends a token once to each device and host, however many experts it has there.",
                "dispatch=deepep");
    if (cluster->ep > cluster->tp && !cluster->ep_overlap)
        propose(proposer, "ep_overlap", "Tokens travel to their experts while another microbatch computes.",
                "ep_overlap=true");
    if (!cluster->dp_overlap)
        propose(proposer, "dp_overlap", "Gradients are reduced while the backward pass goes on.", "dp_overlap=true");
    for (int64_t by = 2; cluster->pp.value > 1 && by <= 4; by *= 2)
        propose(proposer, "virtual_stages", "Each device holds more, smaller chunks, so the pipeline idles less.",
                "virtual_stages=%" PRId64, by * cluster->virtual_stages.value);
    static const char *const sharded[] = {"Each replica holds everything, and gathers nothing.",
                                          "The replicas shard the optimiser's state.",
                                          "The replicas shard the optimiser's state and the gradients.",
                                          "The replicas shard the optimiser's state, the gradients and the params."};
    for (int zero = 0; cluster->dp.value * cluster->cp > 1 && zero < (int)LENGTH(sharded); zero++)
        if (zero != cluster->zero.value)
            propose(proposer, "zero", sharded[zero], "zero=%d", zero);
}

/* Moves a factor of 2 between the replicas and another split. In training, the microbatches keep the step the same. */
static void propose_trade(struct proposer *proposer, const char *key, int64_t ways)
{
    static const char more_replicas[] = "The same devices hold twice as many replicas, each split fewer ways.",
                      fewer_replicas[] = "The same devices hold half as many replicas, each split more ways.";
    int64_t dp = proposer->config->cluster.dp.value, microbatches = proposer->config->training.microbatches.value;
    if (is_under_load(proposer->config)) {
        int64_t replicas = proposer->config->server.replicas.value;
        if (ways % 2 == 0)
            propose(proposer, key, more_replicas, "%s=%" PRId64 " replicas=%" PRId64, key, ways / 2, replicas * 2);
        if (replicas % 2 == 0)
            propose(proposer, key, fewer_replicas, "%s=%" PRId64 " replicas=%" PRId64, key, ways * 2, replicas / 2);
    }
    if (ways % 2 == 0 && !is_under_load(proposer->config) && (!trains(proposer) || microbatches % 2 == 0))
        propose(proposer, key, more_replicas, "%s=%" PRId64 " dp=%" PRId64 "%s", key, ways / 2, dp * 2,
                trains(proposer) ? arena_printf(proposer->arena, " microbatches=%" PRId64, microbatches / 2) : "");
    if (dp % 2 == 0 && microbatches < INT32_MAX)
        propose(proposer, key, fewer_replicas, "%s=%" PRId64 " dp=%" PRId64 "%s", key, ways * 2, dp / 2,
                trains(proposer) ? arena_printf(proposer->arena, " microbatches=%" PRId64, microbatches * 2) : "");
}

/* More devices are advised only to a job that does not fit. `graphcost plan` searches all layouts. */
static void propose_layouts(struct proposer *proposer)
{
    enum { MOST_TP_FACTOR = 16, MOST_FACTOR = 128 };
    const struct cluster *cluster = &proposer->config->cluster;
    bool splits_tensors = dim_named(proposer, "tp");
    if (splits_tensors)
        propose_trade(proposer, "dim.tp", cluster->tp);
    propose_trade(proposer, "pp", cluster->pp.value);
    int64_t holders = cluster->tp * cluster->cp * cluster->dp.value;
    for (int64_t ep = 1; dim_named(proposer, "ep") && dim_named(proposer, "experts") && holders % ep == 0; ep *= 2)
        if (ep != cluster->ep)
            propose(proposer, "ep",
                    ep > cluster->ep ? "Each of the same devices holds fewer experts, and tokens are sent to them."
                                     : "Each of the same devices holds more experts, and fewer tokens are sent.",
                    "dim.ep=%" PRId64, ep);
    for (int64_t by = 2; by <= MOST_FACTOR; by *= 2) {
        if (splits_tensors && by <= MOST_TP_FACTOR)
            for_memory(propose(proposer, "more tp", "Each layer is split over more devices.", "dim.tp=%" PRId64,
                               cluster->tp * by));
        if (trains(proposer))
            for_memory(propose(proposer, "more dp",
                               "More replicas, on more devices, shard the params, gradients and optimiser.",
                               "dp=%" PRId64 " zero=3", cluster->dp.value * by));
    }
}

/* A larger size that runs in less time was missing a kernel that needs aligned rows. */
static void propose_padding(struct proposer *proposer, const char *name, int64_t size)
{
    static const int64_t multiples[] = {8, 64, 128};
    const char *why = arena_printf(proposer->arena,
                                   "%s=%" PRId64 " fits the kernels badly, and runs faster when padded.", name, size);
    for (size_t i = 0; i < LENGTH(multiples); i++)
        if (size % multiples[i])
            propose(proposer, arena_printf(proposer->arena, "dim.%s", name), why, "dim.%s=%" PRId64, name,
                    ceil_div(size, multiples[i]) * multiples[i])
                ->pads = true;
}

/* A size just past a whole number of tiles pays for one more, and sometimes for one more wave of them. */
static void propose_trimming(struct proposer *proposer, const char *name, int64_t size, bool counts_items)
{
    enum { LEAST_MULTIPLE = 8, MOST_MULTIPLE = 256, LARGEST_CUT = 8 /* one part in */ };
    const char *why =
        arena_printf(proposer->arena, "%s=%" PRId64 " %sstarts a tile or a wave of tiles that it hardly fills.", name,
                     size, size % LEAST_MULTIPLE ? "leaves rows unaligned, or " : "");
    for (int64_t multiple = LEAST_MULTIPLE, cut = 0; multiple <= MOST_MULTIPLE; multiple *= 2) {
        if (size % multiple == cut || size % multiple * LARGEST_CUT > size)
            continue;
        cut = size % multiple;
        struct proposal *proposal =
            propose(proposer, arena_printf(proposer->arena, "dim.%s", name), why, "dim.%s=%" PRId64, name, size - cut);
        proposal->trims = true;
        proposal->changes_numerics = !counts_items;
        proposal->items = counts_items ? (double)(size - cut) / (double)size : 1;
    }
}

/* Whether the dim has a size of its own, and does not follow others. */
static bool is_free_size(const struct proposer *proposer, int dim)
{
    const struct graph *graph = result_graph(proposer->result);
    return expr_is_number(dim_expr(&graph->top.dims.list.at[dim], proposer->config->dims[dim])) ||
           proposer->config->dims[dim].value || graph->top.dims.list.at[dim].assumed;
}

/* A server's prompts have many lengths, and share their steps. */
static bool is_length_of_load(const struct proposer *proposer, int dim)
{
    return is_under_load(proposer->config) && among_words("seq past logits", dim_name(proposer, dim));
}

static void propose_sizes(struct proposer *proposer)
{
    enum { LEAST_SIZE = 24, WIDEST_TILE = 256 };
    int batch = batch_dim(proposer), resized = 0;
    bool has_tiles = proposer->config->device.kernels.count || proposer->config->device.array_rows;
    for (int dim = 0; has_tiles && dim < dim_count(proposer); dim++) {
        int64_t size = result_dim(proposer->result, dim);
        bool is_ragged = size >= LEAST_SIZE && size <= INT32_MAX && size % WIDEST_TILE;
        if (!is_ragged || !is_free_size(proposer, dim) || is_length_of_load(proposer, dim))
            continue;
        if (++resized > MOST_RESIZED_DIMS)
            return;
        if (dim != batch)
            propose_padding(proposer, dim_name(proposer, dim), size);
        propose_trimming(proposer, dim_name(proposer, dim), size, dim == batch);
    }
}

proposal_array propose_edits(const struct costing *costing, struct arena *arena)
{
    static void (*const proposers[])(struct proposer *) = {
        propose_launches, propose_arithmetic, propose_storage, propose_local,   propose_training, propose_fine_tuning,
        propose_batches,  propose_generation, propose_server,  propose_overlap, propose_layouts,  propose_sizes,
    };
    struct proposer proposer = {costing->result, &costing->result->config, script_catalog(costing->project->script),
                                .arena = arena};
    for (size_t i = 0; i < LENGTH(proposers); i++)
        proposers[i](&proposer);
    return proposer.proposals;
}
