#!/bin/bash
# Graphs on which shared layers, which a sweep costs, could differ from the expanded ones of a report.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

agrees() {
    local want
    want=$(graphcost report "$file" "${@:2}" --top 1 --format json | jq -c .summary)
    holds "$1" satisfies ".[].summary == ${want:-0}" sweep "$file" "${@:2}" --over weight.abs=1
}

given <<'YAML'
inputs: {x: [8, 8]}
blocks:
  idle: {inputs: [h], params: {w: [1000, 1000]}, nodes: [], outputs: [h]}
  layer: {inputs: [h], nodes: [{op: linear, features: 8}]}
nodes: [{op: relu}, {block: idle, repeat: 24}, {block: layer, repeat: 8}]
YAML
holds "a sweep counts the params of layers that have no nodes" satisfies 'map(.summary.param_count) == [24e6 + 8*64, 24e6 + 4*64]' \
    sweep "$file" --over pp=1,2

# A device's share of a layer's attention fills two fifths of a bucket, so buckets end at a different place in each.
given_as config.json <<<'{"model_type": "qwen3_moe", "torch_dtype": "bfloat16", "hidden_size": 2048, "head_dim": 128,
    "num_attention_heads": 32, "num_key_value_heads": 4, "num_hidden_layers": 48, "num_experts": 128,
    "num_experts_per_tok": 8, "moe_intermediate_size": 768, "vocab_size": 151936}'
agrees "and the buckets that span several layers" -p h100 mode=train tp=4 ep=4 dp=4 zero=1

given <<'YAML'
inputs: {x: [8, 8]}
blocks:
  layer: {inputs: [h], params: {w: [8, 8]}, nodes: [{name: same, op: identity, in: w}, {op: matmul, in: [h, same]}]}
nodes: [{block: layer, repeat: 12}]
YAML
agrees "and the host's time for a view just before the update" mode=train runtime=eager host_us=50

finish
