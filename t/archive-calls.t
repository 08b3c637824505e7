#!/bin/bash
# What ATen's calls become, and which of them copy. All tensors are f32 unless they say otherwise.
# shellcheck disable=SC2016
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"
# shellcheck source=t/archive/build.sh
. "$SOURCE/t/archive/build.sh"

turned='given("x"; [b, 3, 4]), call("transpose.int"; {self: "x", dim0: 0, dim1: 1}; {t: [3, b, 4]})'
exported "$turned"', call("reshape.default"; {self: "t", shape: [-1, 4]}; {y: ["Mul(Integer(3), \(b[0]))", 4]})'
costs "a reshape across turned axes copies" 'node("t").traffic_bytes == 0, node("y").traffic_bytes == 2 * 24 * 4'
costs "but not at a batch of 1" 'total("traffic_bytes") == 0' -D batch=1
converts "and that converts" -D batch=1
exported "$turned"', call("reshape.default"; {self: "t", shape: [3, -1, 2, 2]}; {y: [3, b, 2, 2]})'
costs "a reshape within an axis is a view" 'total("traffic_bytes") == 0'
exported "$turned"', call("contiguous.default"; {self: "t"}; {y: [3, b, 4]}), call("contiguous.default"; {self: "y"}; {z: [3, b, 4]})'
costs "contiguous copies once" 'node("y").traffic_bytes == 192, node("z").traffic_bytes == 0'
prints "and keeps its rows whole" 'name: y, .*access: strided' convert net.pt2
exported "$turned"', call("relu.default"; {self: "t"}; {r: [3, b, 4]}), call("flatten.using_ints"; {self: "r"}; {y: ["Mul(Integer(12), \(b[0]))"]})'
costs "an elementwise call keeps its operand's order" 'node("y").traffic_bytes == 192'
exported "$turned"', param("w"; [5, 4]), call("linear.default"; {input: "t", weight: "w"}; {y: [3, b, 5]})'
costs "a product copies rows that it cannot step through" 'node("y.input_copy").traffic_bytes == 192, total("macs") == 6 * 4 * 5'

exported 'given("q"; [b, 3, 5, 4]), given("x"; [b, 1, 4, 6]), call("relu.default"; {self: "x"}; {k: [b, 1, 4, 6]}),
    call("matmul.default"; {self: "q", other: "k"}; {y: [b, 3, 5, 6]})'
costs "a product copies a factor that only some batch axes share" 'node("y.other_copy").traffic_bytes == 7 * (1 + 3) * 24 * 4' -D batch=7
costs "but not once all of them do" 'node("y.other_copy").traffic_bytes == 0' -D batch=1
exported 'given("x"; [b, 8]), param("w"; [5, 8]),
    call("split_with_sizes.default"; {self: "x", split_sizes: {as_sym_ints: [{as_name: "u0"}, {as_name: "u1"}]}};
         {first: [symbol("u0"), 8], second: [symbol("u1"), 8]}),
    call("linear.default"; {input: "second", weight: "w"}; {y: [symbol("u1"), 5]})' \
    '.graph_module.graph.sym_int_values = {u0: (symbol("u0") | size), u1: (symbol("u1") | size)}'
costs "parts that data chooses are assumed to be even" 'shape("first") == [3, 8], total("macs") == 4 * 40, warns("assumed")' -D batch=7
costs "unless they are set" 'total("macs") == 6 * 40' -D batch=7 -D u0=1 -D u1=6
converts "and that converts" -D batch=7
exported 'given("x"; [b, 3, 9]), param("w"; [5, 3, 4]),
    call("conv1d.padding"; {input: "x", weight: "w", padding: {as_string: "same"}}; {y: [b, 5, 9]})'
costs "an even kernel pads its input first, to keep the size" 'shape("y.padded") == [7, 3, 10], shape("y") == [7, 5, 9]' -D batch=7

exported 'given("q"; {sizes: [2, 5, 3, 4], strides: [60, 12, 4, 1]}), given("k"; [2, 3, 6, 4]),
    call("einsum.default"; {equation: {as_string: "b i h d, b h j d -> b h i j"}, tensors: ["q", "k"]}; {s: [2, 3, 5, 6]}),
    call("einsum.default"; {equation: {as_string: "...ij,...jd->i...d"}, tensors: ["s", "k"]}; {o: [5, 2, 3, 4]}),
    call("contiguous.default"; {self: "o"}; {y: [5, 2, 3, 4]})'
costs "an einsum copies an operand whose batch axes lie apart, and leaves the batch outermost" \
    '[.nodes[] | select(.op == "aten.copy") | .name, .traffic_bytes] == ["s.self_copy", 2 * 4 * 120, "y", 2 * 4 * 120]'
exported 'given("x"; {sizes: [2, 4, 5, 5], strides: [100, 1, 20, 4]}), param("w"; [4, 1, 1]),
    call("mul.Tensor"; {self: "x", other: "w"}; {m: [2, 4, 5, 5]}), call("hardtanh_.default"; {self: "m"}; {y: [2, 4, 5, 5]})'
prints "a node says how its result lies, and that it overwrote its input" \
    'name: y, .*in_place: 1, memory_order: \[0, 2, 3, 1\]' convert net.pt2
converts "and trains alike once converted" mode=train -p h100

exported 'given("x"; [2, 1, 4]), call("expand.default"; {self: "x", size: [-1, 3, -1]}; {e: [2, 3, 4]}),
    call("reshape.default"; {self: "e", shape: [6, 4]}; {y: [6, 4]})'
costs "a broadcast is free until it is reshaped" 'node("e").traffic_bytes == 0, node("y").traffic_bytes == (8 + 24) * 4'
exported 'given("x"; [4]), call("to.dtype"; {self: "x", dtype: {as_scalar_type: 7}}; {same: [4]}),
    call("to.dtype"; {self: "x", dtype: {as_scalar_type: 6}}; {half: ([4] | typed(6))}), call("clone.default"; {self: "x"}; {y: [4]})'
costs "to copies only to change, and clone always" '[.nodes[].traffic_bytes] == [0, 16 + 8, 16 + 16]'

exported 'given("x"; {sizes: [2, 4, 5, 5], strides: [100, 1, 20, 4]}), param("w"; {sizes: [4, 4, 3, 3], strides: [36, 1, 12, 4]}),
    call("group_norm.default"; {input: "x", num_groups: 2}; {norm: [2, 4, 5, 5]}),
    call("conv2d.default"; {input: "norm", weight: "w", bias: null, stride: [1, 1], padding: [1, 0]}; {y: [2, 4, 5, 3]})'
costs "a group norm leaves channels-last, and a convolution returns to it" \
    '[.nodes[].op] == ["aten.copy", "group_norm", "aten.copy", "conv"], total("macs") == 2 * 4 * 15 * 36, .summary.param_count == 144'
omits "which needs no turning" 'op: conv.*access: transposed' convert net.pt2
exported 'given("x"; [2, 4, 5, 5]), param("w"; [4, 4, 3, 3]),
    call("conv2d.default"; {input: "x", weight: "w", bias: null, stride: [1, 1], padding: [1, 0]}; {y: [2, 4, 5, 3]})'
prints "a row-major convolution has its channels first" 'op: conv.*access: transposed' convert net.pt2
exported 'given("x"; [2, 6, 3, 4]), call("transpose.int"; {self: "x", dim0: 1, dim1: 2}; {q: [2, 3, 6, 4]}),
    call("scaled_dot_product_attention.default"; {query: "q", key: "q", value: "q", is_causal: true};
         {a: {sizes: [2, 3, 6, 4], strides: [72, 24, 4, 1]}}),
    call("transpose.int"; {self: "a", dim0: 1, dim1: 2}; {t: [2, 6, 3, 4]}), call("contiguous.default"; {self: "t"}; {y: [2, 6, 3, 4]})'
costs "attention lays its output out as its queries, whatever the exporter did" \
    'total("macs") == 2 * 3 * 6 * 6 * 8, .summary.launches == 1'

# lowers TARGET ARGUMENTS RESULTS CLAIM: one call on x [2, 4, 6, 8], a [3, 6, 8], w [3, 8, 8], m [6, 8], h [6, 2],
# v [8], g [2, 2, 1, 1] and the indices i [3]. Each result has the shape that PyTorch gives it.
lowers() {
    exported "given(\"x\"; [2, 4, 6, 8]), given(\"m\"; [6, 8]), given(\"v\"; [8]), given(\"g\"; [2, 2, 1, 1]),
        given(\"a\"; [3, 6, 8]), given(\"w\"; [3, 8, 8]), given(\"h\"; [6, 2]), given(\"i\"; [3] | typed(5)),
        call(\"$1\"; {$2}; {$3})"
    costs "$1" ".summary.unknown_nodes == 0, ({$3} as \$want | . as \$report | \$want | to_entries[] | .key as \$name |
        (.value | .sizes? // .) == (\$report | shape(\$name))), ($4)"
}
ints='{dtype: 5, sizes:'
lowers mul.Tensor 'self: "i", other: 0.5' 'y: [3]' 'tensor("y").dtype == "f32", total("traffic_bytes") == 3 * (8 + 4)'
lowers add.Tensor 'self: "x", other: "v", alpha: 2' 'y: [2, 4, 6, 8]' 'total("flops") == 2 * 384'
lowers masked_fill.Scalar 'self: "m", mask: "v", value: {as_float: "-Infinity"}' 'y: [6, 8]' 'node("y").op == "where"'
lowers dropout.default 'input: "m", p: 0.1, train: false' 'y: [6, 8]' 'total("traffic_bytes") == 0'
lowers dropout.default 'input: "m", p: 0.1, train: true' 'y: [6, 8]' 'total("traffic_bytes") >= 2 * 48 * 4'
lowers mse_loss.default 'self: "m", target: "m"' 'y: []' 'total("flops") == 2 * 48 + 47 + 1'
lowers normal.float_float 'mean: 0.5, std: 1.5, size: [3, 5]' 'y: [3, 5]' 'total("traffic_bytes") == 15 * 4'
lowers _c10d_functional.all_gather_into_tensor.default 'input: "m", group_size: 4' 'y: [24, 8]' \
    'total("communication_bytes") == 3 * 48 * 4'
lowers quantized_decomposed.quantize_per_tensor.default 'input: "m", scale: 0.1' 'y: {dtype: 2, sizes: [6, 8]}' \
    'total("traffic_bytes") == 48 * (4 + 1)'
lowers torchvision.roi_align.default 'input: "x", rois: "m", pooled_height: 2, pooled_width: 3, sampling_ratio: 2' \
    'y: [6, 4, 2, 3]' 'node("y").op == "roi_align"'
lowers select.int 'self: "x", dim: 2, index: -1' 'y: [2, 4, 8]' 'total("traffic_bytes") == 0'
lowers narrow.default 'self: "x", dim: 3, start: -3, length: 3' 'y: [2, 4, 6, 3]' 'total("traffic_bytes") == 0'
lowers movedim.int 'self: "x", source: 1, destination: -1' 'y: [2, 6, 8, 4]' 'total("traffic_bytes") == 0'
lowers chunk.default 'self: "x", chunks: 3, dim: -1' 'p: [2, 4, 6, 3], q: [2, 4, 6, 3], r: [2, 4, 6, 2]' 'node("chunk").traffic_bytes == 0'
lowers unbind.int 'self: "x"' 'p: [4, 6, 8], q: [4, 6, 8]' 'total("traffic_bytes") == 0'
lowers stack.default 'tensors: ["m", "m"], dim: -1' 'y: [6, 8, 2]' '.summary.launches == 1'
lowers repeat.default 'self: "m", repeats: [3, 1, 2]' 'y: [3, 6, 16]' 'total("traffic_bytes") == 7 * 48 * 4'
lowers pad.default 'self: "x", pad: [1, 2, 0, 4]' 'y: [2, 4, 10, 11]' 'node("y").op == "pad"'
lowers roll.default 'self: "m", shifts: [1, 1], dims: [0, 1]' 'y: [6, 8]' '.summary.launches == 2'
lowers index.Tensor 'self: "x", indices: [null, "i", null, "i"]' 'y: [3, 2, 6]' 'total("traffic_bytes") == 2 * 36 * 4 + 24'
lowers index_put_.default 'self: "m", indices: ["i"], values: "v"' 'y: [6, 8]' 'total("traffic_bytes") < 48 * 4'
lowers upsample_bilinear2d.vec 'input: "x", output_size: null, scale_factors: {as_floats: [1.5, 1.5]}' 'y: [2, 4, 9, 12]' \
    'node("y").counts.mul == 4 * 864'
lowers sum.dim_IntList 'self: "x", dim: [1, 2]' 'y: [2, 8]' 'total("flops") == 384 - 16'
lowers max.dim 'self: "m", dim: 1' "y: [6], at: $ints [6]}" 'total("flops") == 6 * 7'
lowers median.default 'self: "m"' 'y: []' 'total("flops") == 47 + 48'
lowers kthvalue.default 'self: "x", k: 2' "y: [2, 4, 6], at: $ints [2, 4, 6]}" 'node("kthvalue").op == "aten.kth_at"'
lowers cummax.default 'self: "m", dim: 0' "y: [6, 8], at: $ints [6, 8]}" 'total("flops") == 5 * 8'
lowers trace.default 'self: "m"' 'y: []' 'total("flops") == 5'
lowers isin.Tensor_Tensor 'elements: "m", test_elements: "i"' 'y: {dtype: 12, sizes: [6, 8]}' 'total("flops") == 48 * (3 + 2)'
lowers hsplit.int 'self: "m", sections: 2' 'p: [6, 4], q: [6, 4]' 'total("traffic_bytes") == 0'
lowers multinomial.default 'self: "v", num_samples: 3' "y: $ints [3]}" 'node("y").op == "multinomial"'
lowers feature_dropout.default 'input: "x", p: 0.1, train: true' 'y: [2, 4, 6, 8]' 'shape("y.noise") == [2, 4, 1, 1]'
lowers _c10d_functional.all_reduce.default 'input: "m"' 'y: [6, 8]' 'warns("assumed ranks=2")'
costs "and its ranks are a dim" 'total("communication_bytes") == 2 * 192 * 7/8' -D ranks=8
lowers argmax.default 'self: "m"' "y: $ints []}" 'total("flops") == 47'
lowers sort.default 'self: "m"' "y: [6, 8], at: $ints [6, 8]}" 'node("sort").op == "top_k"'
lowers native_layer_norm.default 'input: "x", normalized_shape: [6, 8], weight: null, bias: null' \
    'y: [2, 4, 6, 8], mean: [2, 4, 1, 1], rstd: [2, 4, 1, 1]' '.summary.param_count == 0'
lowers max_pool2d.default 'self: "x", kernel_size: [3, 3], stride: [], ceil_mode: true' 'y: [2, 4, 2, 3]' 'total("flops") == 48 * 8'
lowers avg_pool1d.default 'self: "m", kernel_size: [2]' 'y: [6, 4]' 'total("flops") == 24 * 2'
lowers adaptive_avg_pool2d.default 'self: "x", output_size: [1, 1]' 'y: [2, 4, 1, 1]' 'node("y").op == "global_average_pool"'
lowers einsum.default 'equation: {as_string: "abcd,ed->abce"}, tensors: ["x", "m"]' 'y: [2, 4, 6, 6]' 'total("macs") == 384 * 6'
lowers einsum.default 'equation: {as_string: "...cd->d...c"}, tensors: ["x"]' 'y: [8, 2, 4, 6]' 'total("traffic_bytes") == 0'
lowers einsum.default 'equation: {as_string: "abcd,ed->ae"}, tensors: ["x", "m"]' 'y: [2, 6]' \
    'total("macs") == 2 * 8 * 6, shape("y.step1") == [2, 8]'
chain='equation: {as_string: "...d,ed,ef->...f"}, tensors: ["x", "m", "m"]'
lowers einsum.default "$chain" 'y: [2, 4, 6, 8]' 'total("macs") == 2 * 48 * 8 * 6'
lowers einsum.default "$chain, path: [1, 2, 0, 1]" 'y: [2, 4, 6, 8]' 'total("macs") == 8 * 6 * 8 + 48 * 8 * 8'
lowers tensordot.default 'self: "x", other: "m", dims_self: [2], dims_other: [0]' 'y: [2, 4, 8, 8]' 'total("macs") == 384 * 8'
lowers convolution.default 'input: "x", weight: "x", stride: [2, 2], padding: [0, 0], transposed: false, groups: 1' \
    'y: [2, 2, 1, 1]' 'total("macs") == 4 * 4 * 48'
lowers scaled_dot_product_attention.default 'query: "m", key: "m", value: "m"' 'y: [6, 8]' 'total("macs") == 6 * 6 * 16'
costs "attention without four axes is not fused" 'shape("y.softmax") == [1, 1, 6, 6], all(.nodes[]; .op != "attention")'
lowers convolution_backward.default 'grad_output: "g", input: "x", weight: "x", output_mask: {as_bools: [true, true, true]}' \
    'dx: [2, 4, 6, 8], dw: [2, 4, 6, 8], db: [2]' 'total("macs") == 2 * 4 * 4 * 48'
lowers native_layer_norm_backward.default \
    'grad_out: "m", input: "m", normalized_shape: [8], weight: "v", bias: "v", output_mask: {as_bools: [false, true, true]}' \
    'dw: [8], db: [8]' '.nodes[0].op == "layer_norm_grad"'
lowers native_group_norm_backward.default \
    'grad_out: "m", input: "m", weight: "v", group: 2, output_mask: {as_bools: [true, true, true]}' \
    'dx: [6, 8], dw: [8], db: [8]' '.nodes[0].op == "group_norm_grad"'
lowers max_pool2d_with_indices_backward.default \
    'grad_output: "x", self: "x", kernel_size: [3, 3], stride: [1, 1], padding: [1, 1], dilation: [1, 1], ceil_mode: false' \
    'y: [2, 4, 6, 8]' 'node("y").op == "max_pool_grad"'
lowers avg_pool2d_backward.default 'grad_output: "x", self: "x", kernel_size: [3, 3], stride: [1, 1], padding: [1, 1]' \
    'y: [2, 4, 6, 8]' 'node("y").op == "average_pool_grad"'
lowers _adaptive_avg_pool2d_backward.default 'grad_output: "x", self: "x"' 'y: [2, 4, 6, 8]' 'total("macs") == 0'
lowers baddbmm.default 'self: "v", batch1: "a", batch2: "w"' 'y: [3, 6, 8]' 'total("macs") == 3 * 6 * 8 * 8'
lowers inner.default 'self: "x", other: "m"' 'y: [2, 4, 6, 6]' 'total("macs") == 384 * 6'
lowers _trilinear.default 'i1: "m", i2: "w", i3: "m"' 'y: [6, 3]' 'total("macs") == 6 * 3 * 8 * 8 + 6 * 3 * 8'
lowers _grouped_mm.default 'self: "m", mat2: "w", offs: "i"' 'y: [6, 8]' 'total("macs") == 6 * 8 * 8'
lowers _grouped_mm.default 'self: "a", mat2: "w"' 'y: [3, 6, 8]' 'total("macs") == 3 * 6 * 8 * 8'
lowers gru_cell.default 'input: "m", hx: "h", w_ih: "m", w_hh: "h"' 'y: [6, 2]' 'total("macs") == 6 * (8 + 2) * 3 * 2'
lowers hstack.default 'tensors: ["m", "h"]' 'y: [6, 10]' 'total("traffic_bytes") == 2 * 60 * 4'
lowers vstack.default 'tensors: ["v", "v"]' 'y: [2, 8]' 'total("flops") == 0'
lowers dstack.default 'tensors: ["m", "m"]' 'y: [6, 8, 2]' 'total("flops") == 0'
lowers column_stack.default 'tensors: ["v", "v"]' 'y: [8, 2]' 'total("flops") == 0'
lowers index_select.default 'self: "m", dim: 0, index: "i"' 'y: [3, 8]' 'total("traffic_bytes") == 3 * 8 + 2 * 24 * 4'
lowers var_mean.correction 'self: "m", dim: [1], correction: 1' 'y: [6], mean: [6]' 'total("traffic_bytes") == (48 + 12) * 4'
lowers stft.default 'self: "m", n_fft: 4, hop_length: 2, return_complex: false' 'y: [6, 3, 3, 2]' 'total("macs") == 0'
lowers broadcast_tensors.default 'tensors: ["m", "v"]' 'p: [6, 8], q: [6, 8]' 'total("traffic_bytes") == 0'
lowers meshgrid.default 'tensors: ["v", "v"]' 'p: [8, 8], q: [8, 8]' 'total("traffic_bytes") == 0'
lowers _c10d_functional.all_to_all_single.default 'input: "m", output_split_sizes: [3, 3], input_split_sizes: [3, 3]' \
    'y: [6, 8]' 'total("communication_bytes") == 48 * 4 / 2'

exported 'given("x"; [2, 5, 8]), given("h"; [2, 2, 3]), param("w"; [9, 8]), param("r"; [9, 3]),
    call("gru.input"; {input: "x", hx: "h", params: ["w", "r", "w", "r"], has_biases: false, num_layers: 1,
                       bidirectional: true, batch_first: true}; {y: [2, 5, 6], last: [2, 2, 3]})'
costs "a recurrent layer" 'total("macs") == 2 * 10 * 9 * (8 + 3), shape("y") == [2, 5, 6], shape("last") == [2, 2, 3]'
exported 'param("q"; [1, 2, 3, 8]), given("x"; [b, 2, 5, 8]),
    call("scaled_dot_product_attention.default"; {query: "q", key: "x", value: "x"}; {y: [b, 2, 3, 8]})'
costs "queries that the batch shares are broadcast" 'total("macs") == 7 * 2 * 3 * 5 * 16' -D batch=7
exported 'given("x"; [5, 2, 3]), param("h"; [1, 2, 4]), param("w"; [12, 3]), param("r"; [12, 4]), call("gru.input";
    {input: "x", hx: "h", params: ["w", "r"], has_biases: false, num_layers: 1}; {y: [5, 2, 4], last: [1, 2, 4]})'
costs "a recurrent layer's first state gets a gradient" '.summary.grad_bytes == 4 * (8 + 36 + 48)' mode=train

finish
