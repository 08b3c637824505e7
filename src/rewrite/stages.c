/* pp: the layers in chunks, which go round the stages in turn. What comes before the first layer is in the first chunk,
 * and what follows a layer is in that layer's. Data that a later chunk reads is sent to it. */
#include "rewrite/rewrites.h"

#include <inttypes.h>

/* What a chunk reads in place of a tensor from elsewhere. */
struct local {
    int chunk; /* plus one; 0 until the tensor is first made or read */
    int tensor;
    int *copies; /* of a declared param, by stage: the tensor plus one, or 0 */
};

struct staging {
    int stages;
    const enum origin *origins;
    int *chunks;          /* by node */
    struct local *locals; /* by tensor */
};

_Noreturn static void fail_too_deep(struct fault *fault, const struct cluster *cluster, int layers)
{
    int64_t stages = cluster->pp.value, each = cluster->virtual_stages.value;
    if (stages > layers)
        fail(fault, cluster->pp.expr->place, "pp=%" PRId64 " needs a layer for each stage, and there are %d; try pp=%d",
             stages, layers, MAX(layers, 1));
    fail(fault, cluster->virtual_stages.expr->place,
         "pp=%" PRId64 " with virtual_stages=%" PRId64 " needs a layer for each of %" PRId64
         " chunks, and there are %d; try virtual_stages=%" PRId64,
         stages, each, stages * each, layers, layers / stages);
}

/* Layers that are left over go to the chunks in the middle first, since the ends have the embedding and the head. */
static int layers_in(int chunk, int chunks, int layers)
{
    int turn = chunk == chunks - 1 ? chunk : (chunk + chunks - 2) % (chunks - 1);
    return layers / chunks + (turn < layers % chunks);
}

static void assign_chunks(struct rewrite *rewrite, const struct config *config, int *chunks)
{
    const struct cluster *cluster = &config->cluster;
    struct stretches stretches = plan_staged_stretches(rewrite->from, &rewrite->scratch, config->mode == MODE_TRAIN);
    int layers = 0, count = (int)(cluster->pp.value * cluster->virtual_stages.value), chunk = 0, taken = 0;
    EACH (const struct stretch, stretch, stretches)
        layers += stretch->is_layer;
    if (count > layers)
        fail_too_deep(rewrite->fault, cluster, layers);
    EACH (const struct stretch, stretch, stretches) {
        if (stretch->is_layer && taken++ == layers_in(chunk, count, layers)) {
            chunk++;
            taken = 1;
        }
        for (int i = stretch->first; i < stretch->end; i++)
            chunks[i] = chunk;
    }
}

static struct plan_node *last_node(const struct rewrite *rewrite)
{
    return &rewrite->to->nodes.at[rewrite->to->nodes.count - 1];
}

/* Each of the two knows the other's chunk as its ordinal. They are outside any loop that reads the tensor. */
static int transfer(struct rewrite *rewrite, const struct staging *staging, int reader, int operand)
{
    int tensor = plan_operands(rewrite->from, &rewrite->from->nodes.at[reader])[operand];
    int maker = rewrite->from->tensors.at[tensor].producer, moved = rewrite->tensors[tensor];
    const int ends[] = {maker, reader};
    for (int end = 0; end < 2; end++) {
        moved = rewrite_add(rewrite, ends[end], end ? &op_receive : &op_send, end ? ".receive" : ".send", &moved, 1);
        struct plan_node *node = last_node(rewrite);
        node->region = 0;
        node->chunk = (uint16_t)staging->chunks[ends[end]];
        node->body = staging->chunks[ends[!end]];
        node->part = end ? operand
                         : node->body * rewrite->from->nodes.at[maker].output_count + tensor -
                               rewrite->from->nodes.at[maker].first_output;
        node->numbered = true;
    }
    return moved;
}

/* A param that several stages read, as a tied embedding is, has a copy on each. Until a second stage does, `local` says
 * which has it. */
static int copy_of_param(struct rewrite *rewrite, const struct staging *staging, struct local *local, int tensor,
                         int chunk)
{
    int stage = chunk % staging->stages, last_stage = (local->chunk - 1) % staging->stages;
    if (!local->chunk || (!local->copies && stage == last_stage))
        return rewrite->tensors[tensor];
    if (!local->copies) {
        local->copies = NEW(&rewrite->scratch, int, staging->stages);
        local->copies[last_stage] = rewrite->tensors[tensor] + 1;
    }
    struct plan_tensor copy = rewrite->to->tensors.at[rewrite->tensors[tensor]];
    if (!local->copies[stage])
        local->copies[stage] = plan_add_tensor(rewrite->to, copy) + 1;
    return local->copies[stage] - 1;
}

static void count_copies(struct plan *plan, const int *copies, int stages)
{
    int count = 0;
    for (int stage = 0; stage < stages; stage++)
        count += copies[stage] > 0;
    for (int stage = 0; stage < stages; stage++)
        if (copies[stage])
            plan->tensors.at[copies[stage] - 1].tied = (uint16_t)count;
}

static int local_form(struct rewrite *rewrite, struct staging *staging, int reader, int operand)
{
    const struct plan *plan = rewrite->from;
    int tensor = plan_operands(plan, &plan->nodes.at[reader])[operand], chunk = staging->chunks[reader];
    if (tensor < 0)
        return -1;
    struct local *local = &staging->locals[tensor];
    int maker = plan->tensors.at[tensor].producer, same = rewrite->tensors[tensor];
    if (local->chunk == chunk + 1)
        return local->tensor;
    bool is_elsewhere = maker >= 0 && staging->chunks[maker] != chunk && staging->origins[tensor] == FROM_DATA;
    bool may_be_shared = plan->tensors.at[tensor].declaration && plan_is_param(plan, tensor);
    if (is_elsewhere && op_has_operand(plan->nodes.at[reader].op->metadata_operands, operand))
        return same;
    local->tensor = is_elsewhere    ? transfer(rewrite, staging, reader, operand)
                    : may_be_shared ? copy_of_param(rewrite, staging, local, tensor, chunk)
                                    : same;
    local->chunk = chunk + 1;
    return local->tensor;
}

static void visit(struct rewrite *rewrite, int index, void *context)
{
    struct staging *staging = context;
    for (int i = 0; i < rewrite->operands.count; i++)
        rewrite->operands.at[i] = local_form(rewrite, staging, index, i);
    rewrite_keep(rewrite, index, rewrite->from->nodes.at[index].op, 0);
    last_node(rewrite)->chunk = (uint16_t)staging->chunks[index];
}

void split_into_stages(struct rewrite *rewrite, void *rewriting)
{
    const struct config *config = ((struct rewriting *)rewriting)->config;
    const struct plan *plan = rewrite->from;
    struct staging staging = {(int)config->cluster.pp.value, plan_origins(plan, &rewrite->scratch),
                              NEW(&rewrite->scratch, int, plan->nodes.count),
                              NEW(&rewrite->scratch, struct local, plan->tensors.count)};
    assign_chunks(rewrite, config, staging.chunks);
    rewrite_each(rewrite, visit, &staging);
    for (int id = 0; id < plan->tensors.count; id++)
        if (staging.locals[id].copies)
            count_copies(rewrite->to, staging.locals[id].copies, staging.stages);
}
