/* Most of a large model is repeats, so most unions have been worked out before, one layer earlier. A node's likeness
 * is a hash of all that a union with it depends on, with other nodes named by their distance from it. */
#include "fuse/grouping.h"

/* A storage with more readers than this, such as a mask that every layer reads, is named by its id. */
enum { MOST_NAMED_READERS = 8 };

static uint64_t mix_real(uint64_t hash, double value)
{
    return hash_mix(hash, (uint64_t)real_cell(value));
}

/* No group crosses phases, so it does not matter where a node of another phase stands. */
static uint64_t mix_neighbour(uint64_t hash, const struct plan_node *nodes, int node, int other)
{
    if (other < 0 || nodes[other].phase != nodes[node].phase)
        return hash_mix(hash, 1);
    return hash_mix(hash, (uintptr_t)nodes[other].op ^ (uint64_t)(other - node) << 40);
}

static uint64_t mix_storage(uint64_t hash, const struct result *result, int node, int storage)
{
    const struct plan_node *nodes = result->plan->nodes.at;
    int first = result->first_reader[storage], end = result->first_reader[storage + 1];
    if (end - first > MOST_NAMED_READERS)
        return mix_real(hash_mix(hash, (uint64_t)storage), result->tensors[storage].bytes);
    hash = mix_real(hash + (uint64_t)(2 * result->leaves[storage] + lies_across(result, node, storage)),
                    result->tensors[storage].bytes);
    hash += is_in_buffer(result, storage);
    hash = mix_neighbour(hash, nodes, node, result_source(result, storage));
    for (const struct reader *reader = &result->readers[first]; reader < &result->readers[end]; reader++) {
        hash = mix_neighbour(hash, nodes, node, reader->node);
        if (nodes[reader->node].phase == nodes[node].phase)
            hash += (uint64_t)(reader->operand - nodes[node].first_operand);
    }
    return hash;
}

uint64_t node_likeness(const struct result *result, int node, uint64_t of_demand)
{
    const struct plan_node *planned = &result->plan->nodes.at[node];
    const struct figures *run = result->nodes[node].run;
    uint64_t hash = hash_mix(of_demand, (uint64_t)planned->source->join << 9 |
                                            (unsigned)result->nodes[node].on_cpu << 8 | planned->phase);
    hash = mix_real(mix_real(mix_real(hash, run->macs), run->weighted_cost), run->alone_ms);
    const struct product_map *mapping = result->nodes[node].mapping;
    if (mapping)
        hash = mix_real(mix_real(hash, mapping->chain.widest_bytes), mapping->chain.halo_bytes);
    for (int i = planned->first_operand; i < planned->first_operand + planned->operand_count; i++) {
        hash = mix_real(hash, result->read[i]);
        if (result->read[i] != NOT_READ)
            hash = mix_storage(hash, result, node, result->tensors[result->plan->operands.at[i]].storage);
    }
    for (int i = 0; i < planned->output_count; i++)
        hash = mix_storage(hash, result, node, planned->first_output + i);
    return hash;
}
