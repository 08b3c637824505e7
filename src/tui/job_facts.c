/* What a job has and uses, which decides the settings that the pane lists. */
#include "tui/knobs.h"

static unsigned when(bool holds, unsigned fact)
{
    return holds ? fact : 0;
}

static unsigned facts_of_settings(const struct config *config)
{
    bool is_plain = config->device.generic && config->mode == MODE_INFER;
    int64_t replicas = config->cluster.dp.value * config->cluster.cp;
    unsigned facts = 0;
    facts |= when(config->device.generic, FACT(GENERIC_DEVICE));
    facts |= when(!is_plain || config->cluster.devices > 1, FACT(REAL_JOB));
    facts |= when(config->mode == MODE_TRAIN, FACT(TRAINING));
    facts |= when(config->mode == MODE_SERVE, FACT(SERVING));
    facts |= when(is_under_load(config), FACT(LOAD));
    facts |= when(config->runtime != RUNTIME_GRAPH, FACT(EAGER));
    facts |= when(config->param_dtype && dtype_bits(config->param_dtype) <= 8, FACT(NARROW_PARAMS));
    facts |= when(config->training.lora_rank.value, FACT(ADAPTERS));
    facts |= when(has_matrix_rates(&config->device), FACT(MATRIX_RATES));
    facts |= when(config->device.array_rows > 0, FACT(ARRAY));
    facts |= when(config->device.buffer_bytes > 0, FACT(BUFFER));
    facts |= when(config->device.memory_capacity > 0, FACT(CAPACITY));
    facts |= when(config->hosting.has_sides, FACT(SIDES) | FACT(HOST));
    facts |= when(!config->device.generic && config->device.backend != BACKEND_CPU && config->mode != MODE_TRAIN,
                  FACT(HOST));
    facts |= when(config->mode == MODE_TRAIN && config->training.optimizer_offload, FACT(SIDES) | FACT(HOST));
    facts |= when(replicas > 1, FACT(REPLICAS));
    facts |= when(config->cluster.pp.value > 1, FACT(STAGES));
    facts |= when(config->cluster.tp > 1, FACT(TENSOR_PARALLEL));
    return facts;
}

static unsigned facts_of_totals(const struct summary *summary)
{
    unsigned facts = 0;
    facts |= when(summary->param_bytes > 0, FACT(PARAMS));
    facts |= when(summary->state_bytes > 0, FACT(STATE));
    facts |= when(summary->total_io_bytes > 0, FACT(IO));
    facts |= when(summary->total_communication_bytes > 0 || summary->devices > 1, FACT(COMMUNICATION));
    return facts;
}

static void note_node(struct job_facts *job, const struct result *result, int index)
{
    const struct plan_node *node = &result->plan->nodes.at[index];
    const struct node_cost *cost = &result->nodes[index];
    bool is_of_params = node->output_count && result->tensors[node->first_output].origin == FROM_PARAMS;
    job->facts |= when(node->op->family == FAMILY_ATTENTION, FACT(ATTENTION));
    job->facts |= when(node->op->roles.weights && cost->work->idle > 0, FACT(EXPERTS));
    job->facts |= when(cost->status == STATUS_FOLDED && is_of_params, FACT(FOLDED_PARAMS));
    if (cost->status != STATUS_RUNS)
        return;
    for (int class = 0; class < CLASS_COUNT; class ++)
        job->uses_class[class] |= node_count_of(cost, (enum class) class) > 0;
    if (cost->kernel >= 0 && !cost->on_cpu)
        job->uses_kernel[cost->kernel] = true;
    if (cost->run->macs > 0)
        job->multiplies_in[dtype_signed(node_demand(result, index).dtype)] = true;
}

struct job_facts job_facts_of(const struct costing *costing, struct arena *arena)
{
    const struct result *result = costing->result;
    struct job_facts job = {.facts = when(graph_has_dataflow(costing->project->graph), FACT(DATAFLOW))};
    /* Whatever may mend an invalid graph is offered. */
    if (!result) {
        const struct setting *mode = settings_find(&costing->settings, "mode");
        job.facts |= FACT(REAL_JOB) | when(mode && loosely_equal(mode->value, "train"), FACT(TRAINING)) |
                     when(mode && loosely_equal(mode->value, "serve"), FACT(SERVING));
        return job;
    }
    job.facts |= facts_of_settings(&result->config) | facts_of_totals(&result->summary);
    job.uses_kernel = NEW(arena, bool, result->config.device.kernels.count);
    for (int i = 0; i < result->plan->nodes.count; i++)
        note_node(&job, result, i);
    return job;
}
