#!/bin/bash
# What an exported program keeps for its gradients, and holds at its peak, as PyTorch's allocations show it.
# shellcheck disable=SC2016
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"
# shellcheck source=t/archive/build.sh
. "$SOURCE/t/archive/build.sh"

# trains LABEL CALLS CLAIM [SETTINGS...]: the calls read tensors of T bytes, which nothing else keeps: h and g, which
# need gradients, and c, which needs none. Their result y is summed.
T=$((4 * 8 * 4))
trains() {
    exported "[4, 8] as \$t | given(\"x\"; \$t), param(\"p\"; [8]), call(\"neg.default\"; {self: \"x\"}; {c: \$t}),
        call(\"add.Tensor\"; {self: \"x\", other: \"p\"}; {h: \$t}), call(\"add.Tensor\"; {self: \"c\", other: \"p\"}; {g: \$t}),
        $2, call(\"sum.default\"; {self: \"y\"}; {loss: []})"
    costs "$1" ".summary.unknown_nodes == 0, (.summary.saved_bytes - 4) as \$kept | $3" mode=train optimizer=none "${@:4}"
}

# keeps TARGET ARGUMENTS BYTES [SIZES]
keeps() {
    trains "$1($2) keeps $3 bytes" "call(\"$1\"; {$2}; {y: ${4-\$t}})" "\$kept == $3"
}
keeps add.Tensor 'self: "h", other: "g", alpha: 2' 0
keeps addcmul.default 'self: "h", tensor1: "g", tensor2: "c"' "$T"
keeps addcdiv.default 'self: "h", tensor1: "g", tensor2: "c"' "$T"
keeps addcdiv.default 'self: "h", tensor1: "c", tensor2: "g"' "2*$T"
keeps lerp.Scalar 'self: "h", end: "g", weight: 0.5' 0
keeps lerp.Tensor 'self: "h", end: "g", weight: "c"' "$T"
keeps pow.Tensor_Tensor 'self: "h", exponent: "g"' "3*$T"
keeps l1_loss.default 'self: "h", target: "c"' "$T" '[]'
keeps pad.default 'self: "h", pad: [1, 1], mode: {as_string: "circular"}' 0 '[4, 10]'
keeps einsum.default 'equation: {as_string: "ab,cb,cd->ad"}, tensors: ["h", "g", "c"]' "3*$T"
trains "a loss on logits keeps the logits" 'call("sin.default"; {self: "h"}; {target: $t}),
    call("binary_cross_entropy_with_logits.default"; {self: "h", target: "target"}; {y: []})' "\$kept == 2*$T"
trains "index_add holds its source" 'given("i"; [4] | typed(5)),
    call("index_add.default"; {self: "h", dim: 0, index: "i", source: "g"}; {y: $t})' "\$kept == $T"
trains "a scatter of extremes keeps both terms and its result" 'given("i"; $t | typed(5)),
    call("scatter_reduce.two"; {self: "h", dim: 0, index: "i", src: "g", reduce: {as_string: "amax"}}; {y: $t})' "\$kept == 3*$T"
trains "a real transform holds its signal" 'call("fft_rfft.default"; {self: "h"}; {f: ([4, 5] | typed(10))}),
    call("view_as_real.default"; {self: "f"}; {y: [4, 5, 2]})' "\$kept == $T"
trains "sampling keeps no output" 'call("view.default"; {self: "h", size: [1, 1, 4, 8]}; {image: [1, 1, 4, 8]}),
    call("view.default"; {self: "c", size: [1, 4, 4, 2]}; {grid: [1, 4, 4, 2]}),
    call("grid_sampler.default"; {input: "image", grid: "grid"}; {y: [1, 1, 4, 4]})' "\$kept == 2*$T"
trains "weight norm keeps only its norms" 'param("v"; [4, 8]), param("scale"; [4, 1]),
    call("_weight_norm.default"; {v: "v", g: "scale"}; {y: $t})' '$kept == 4 * 4'

bags() {
    echo 'param("table"; [50, 8]), given("i"; [8] | typed(5)), given("starts"; [3] | typed(5)),
        call("embedding_bag.padding_idx"; {weight: "table", indices: "i", offsets: "starts", '"$1"'}; {y: [3, 8]})'
}
trains "bags keep each index's bag, and their sizes" "$(bags 'mode: 0')" '$kept == 8 * (8 + 3)'
trains "and where each greatest came from" "$(bags 'mode: 2')" '$kept == 8 * (8 + 3 + 24), node("y").counts.cmp == 40'
trains "their weights are trained" "$(bags 'per_sample_weights: "p"')" '.summary.trainable_params == 408, node("y").counts.mul == 64'

masked() {
    echo 'call("view.default"; {self: "h", size: [1, 1, 4, 8]}; {q: [1, 1, 4, 8]}), given("chosen"; [4, 4] | typed(12)),
        call("'"$1"'.default"; {self: "chosen"}; {mask: ([4, 4] | typed(12))}),
        call("scaled_dot_product_attention.default"; {query: "q", key: "q", value: "q", attn_mask: "mask"}; {y: [1, 1, 4, 8]})'
}
trains "attention keeps a mask from the inputs as floats" "$(masked logical_not)" "\$kept == 2*$T + 4*4 + 16*4"
trains "and one from shapes as it is" "$(masked ones_like)" "\$kept == 2*$T + 4*4 + 16"

filled='(call("cat.default"; {tensors: ["h", "g"]}; {joined: [8, 8]}), call("sin.default"; {self: "h"}; {part: $t}),
    call("slice.Tensor"; {self: "joined", dim: 0, start: 0, end: 4}; {half: $t}),
    call("copy_.default"; {self: "half", src: "part"}; {copy_: $t}), call("sin.default"; {self: "joined"}; {y: [8, 8]})
    | within("layers.0"))'
trains "a copy into a slice takes no memory of its own" "$filled" "\$kept == 2*$T + $T"
trains "and is recomputed with its block" "$filled" "\$kept == 2*$T, node(\"copy_.recompute\").traffic_bytes == 2*$T" recompute=full

# The input, both factors, the output and its gradient, and both of the factors' gradients; and two small params.
exported '[4, 8] as $t | given("x"; $t), param("p"; [8]), param("q"; [8]), call("add.Tensor"; {self: "x", other: "p"}; {h: $t}),
    call("add.Tensor"; {self: "x", other: "q"}; {g: $t}), call("mul.Tensor"; {self: "h", other: "g"}; {y: $t})'
costs "a call's gradients are all made before anything is freed" \
    "node(\"y.grad.1\").resident_bytes == 7*$T + 2*32" mode=train optimizer=none
exported '[4, 8] as $t | given("x"; $t), param("p"; [8]), call("add.Tensor"; {self: "x", other: "p"}; {h: $t}),
    call("neg.default"; {self: "h"}; {n: $t}), call("neg.default"; {self: "n"}; {y: $t})'
costs "the input and the output's gradient last through the backward pass" "node(\"n.grad\").resident_bytes == 5*$T + 32" \
    mode=train optimizer=none

exported 'given("x"; [5, 2, 3]), param("w"; [12, 3]), param("r"; [12, 4]), param("w_back"; [12, 3]), param("r_back"; [12, 4]),
    call("gru.input"; {input: "x", params: ["w", "r", "w_back", "r_back"], has_biases: false, num_layers: 1, bidirectional: true};
         {y: [5, 2, 8]})'
costs "a recurrent layer's weights are not copied to join them" \
    '[.nodes[] | select(.op == "concat") | .traffic_bytes] == [0, 0], .summary.trainable_params == 2 * 12 * 7' mode=train

finish
