#!/bin/bash
# Reductions, norms, pools, layouts, gathers, images and signals.
# shellcheck source=t/operators/case.sh
. "$(dirname "$0")/operators/case.sh"

# reduces NODE COUNTS: 2 rows of 5, which take 2 x 4 steps to combine.
reduces() {
    op "$1" 'a: [2, 5]' "$1, axes: 1" "\$shape == [2, 1], \$n == {reduction: 2, $2}"
}
reduces 'op: reduce_sum' 'add_sub: 8'
reduces 'op: reduce_prod' 'mul: 8'
reduces 'op: reduce_max' 'cmp: 8'
reduces 'op: reduce_min' 'cmp: 8'
reduces 'op: reduce_l1' 'abs: 10, add_sub: 8'
reduces 'op: reduce_l2' 'mul: 10, add_sub: 8, sqrt: 2'
reduces 'op: reduce_sum_square' 'mul: 10, add_sub: 8'
reduces 'op: reduce_log_sum' 'add_sub: 8, log: 2'
reduces 'op: reduce_log_sum_exp' 'exp: 10, add_sub: 8, log: 2'
op "arg_min" 'a: [2, 5]' 'op: arg_min' '$shape == [1, 5], $n.cmp == 5'
op "a running product" 'a: [2, 5]' 'op: cum_prod, axis: 1' '$n == {mul: 8}'
op "log_softmax" 'a: [3, 10]' 'op: log_softmax' '$n == {cmp: 27, add_sub: (2*30 + 27), exp: 30, log: 3, reduction: 6}'
op "hardmax" 'a: [3, 10]' 'op: hardmax' '$n == {cmp: 27, reduction: 3}'
op "a quantised softmax" "a: $(of u8 '3, 10')" 'op: ms.qlinear_softmax, in: [a, 1, 0, 1], opset: 13' '$n.exp == 30, .traffic_bytes == 60'
op "a likelihood loss reads one score an item" "a: [3, 10], t: $(of i64 3)" 'op: negative_log_likelihood_loss, in: [a, t]' \
    '$shape == [], $n == {abs: 3, add_sub: 2, div: 1, reduction: 1}, .traffic_bytes == 12 + 24 + 4'
op "cross-entropy" "a: [3, 10], t: $(of i64 3)" 'op: softmax_cross_entropy_loss, in: [a, t], reduction: none' \
    '$shape == [3], $n.exp == 30, $n.log == 3, .traffic_bytes == 120 + 24 + 12'
op "a determinant of 3 x 3" 'a: [2, 3, 3]' 'op: det' '$shape == [2], $n == {div: (2*3), add_sub: (2*(4 + 1)), mul: (2*(5 + 2))}'
op "sampling" 'a: [2, 8]' 'op: multinomial, sample_size: 5' '$shape == [2, 5], $n == {exp: 16, add_sub: 16, cmp: (10*3)}'

op "instance_norm" 'a: [2, 3, 10]' 'op: instance_norm' '$all.param_count == 6, $n.sqrt == 6, $n.mul == 3*60'
op "mean_variance_norm" 'a: [2, 3, 4, 5]' 'op: mean_variance_norm' '$n.sqrt == 3, $n.mul == 2*120'
op "lp_norm" 'a: [3, 10]' 'op: lp_norm' '$n == {mul: 30, add_sub: 27, sqrt: 3, div: 30, reduction: 3}'
op "lrn" 'a: [1, 6, 2]' 'op: lrn, size: 5' '$n.add_sub == 12*(4 + 1), $n.pow == 12'
op "a skip, then layer_norm" 'a: [3, 10], b: [3, 10], g: [10]' 'op: ms.skip_layer_norm, in: [a, b, g, g], out: [o, m, v, s]' \
    '$shapes == [[3, 10], [3, 1], [3, 1], [3, 10]], $n.add_sub == 30 + 2*27 + 2*30 + 3'
op "a skip, then rms_norm" 'a: [3, 10], g: [10]' 'op: ms.skip_rms_norm, in: [a, a, g]' '$n.add_sub == 30 + 27 + 3, $n.mul == 3*30'
op "embeddings are read by row" "i: $(of i32 '2, 3'), w: [100, 8], p: [50, 8], g: [8]" 'op: ms.embed_layer_norm, in: [i, ~, w, p, ~, g, g]' \
    '$shape == [2, 3, 8], .traffic_bytes == 4*(6 + 48 + 24 + 8 + 48)'
op "group_norm, channels last" 'a: [2, 4, 4, 6], g: [6]' 'op: ms.group_norm, in: [a, g, g], groups: 3, activation: 1' '$n.sqrt == 6, $n.exp == 192'
op "and after a skip" 'a: [1, 2, 2, 6], g: [6]' 'op: ms.skip_group_norm, in: [a, g, g, a], groups: 3, out: [o, s]' \
    '$shapes == [[1, 2, 2, 6], [1, 2, 2, 6]], $n.add_sub == 24 + 2*3*7 + 2*24 + 3'

op "lp_pool" 'a: [1, 1, 4, 4]' 'op: lp_pool, kernel_shape: 2, strides: 2' '$n == {pow: (16 + 4), add_sub: 12, reduction: 8}'
op "global_max_pool" 'a: [1, 2, 3, 3]' 'op: global_max_pool' '$shape == [1, 2, 1, 1], $n == {cmp: 16, reduction: 4}'
op "global_lp_pool" 'a: [1, 2, 3, 3]' 'op: global_lp_pool' '$n.pow == 18 + 2, $n.add_sub == 16'
op "a pool with channels last" 'a: [1, 4, 6, 3]' 'op: ms.nhwc_max_pool, kernel_shape: 2, strides: 2' '$shape == [1, 2, 3, 3], $n.cmp == 18*3'
op "a quantised pool" "a: $(of u8 '1, 4, 6, 3')" 'op: ms.qlinear_average_pool, in: [a, 1, 0, 1], kernel_shape: 2, strides: 2, channels_last: 1' \
    '$shape == [1, 2, 3, 3], $n.div == 18, .traffic_bytes == 72 + 18'
op "and a global one" "a: $(of u8 '1, 3, 4, 6')" 'op: ms.qlinear_global_average_pool, in: [a, 1, 0, 1, 0]' '$shape == [1, 3, 1, 1], $n.add_sub == 3*23'
op "max_unpool" "a: [1, 1, 2, 2], i: $(of i64 '1, 1, 2, 2')" 'op: max_unpool, in: [a, i], kernel_shape: 2, strides: 2' \
    '$shape == [1, 1, 4, 4], .traffic_bytes == 16 + 32 + 64'

# views NODE SHAPE, and moves NODE SHAPE ELEMENTS_READ: of a tensor of 1 x 4 x 2 x 6.
views() {
    op "$1" 'a: [1, 4, 2, 6]' "$1" "\$shape == [$2], .traffic_bytes == 0, \$all.launches == 0"
}
moves() {
    op "$1" 'a: [1, 4, 2, 6]' "$1" "\$shape == [$2], \$n == {}, .traffic_bytes == 4*($3 + ${2//,/ *})"
}
views 'op: identity' '1, 4, 2, 6'
views 'op: dropout' '1, 4, 2, 6'
views 'op: flatten, axis: 2' '4, 12'
views 'op: squeeze' '4, 2, 6'
views 'op: unsqueeze, axes: [0, -1]' '1, 1, 4, 2, 6, 1'
views 'op: bit_cast, to: i32' '1, 4, 2, 6'
views 'op: bit_cast, to: u8' '1, 4, 2, 24'
rejects "a bit_cast leaves no bits over" 'a: [3]' 'op: bit_cast, to: f64' "does not fill whole elements"
moves 'op: concat, in: [a, a], axis: -1' '1, 4, 2, 12' 48
moves 'op: ms.qlinear_concat, in: [1, 0, a, 1, 0, a, 1, 0], axis: 1' '1, 8, 2, 6' 48
moves 'op: expand, shape: [3, 1, 1, 1]' '3, 4, 2, 6' 48
moves 'op: tile, repeats: [1, 1, 2, 2]' '1, 4, 4, 12' 48
moves 'op: center_crop_pad, shape: [4, 3], axes: [2, 3]' '1, 4, 4, 3' 24
moves 'op: depth_to_space, blocksize: 2' '1, 1, 4, 12' 48
moves 'op: space_to_depth, blocksize: 2' '1, 16, 1, 3' 48
moves 'op: trilu' '1, 4, 2, 6' 48
moves 'op: reverse_sequence, in: [a, 1]' '1, 4, 2, 6' 48
moves 'op: ms.nchwc.reorder_input, channels: 8' '1, 8, 2, 6' 48
moves 'op: ms.nchwc.reorder_input, channels_last: 1' '1, 6, 4, 2' 48
moves 'op: ms.nchwc.reorder_output, channels: 3, channels_last: 1' '1, 2, 6, 3' 48
moves 'op: upsample, scales: [1, 1, 2, 2]' '1, 4, 4, 12' 48
op "eye_like needs only a shape" 'a: [3, 4]' 'op: eye_like, dtype: i8' '$shape == [3, 4], .folded, .outputs[0].dtype == "i8"'
op "constant_of_shape" 'a: [1]' 'op: constant_of_shape, in: [], shape: [2, 3], value: 1' '$shape == [2, 3], .outputs[0].dtype == "i64"'
op "a range" 'a: [1]' 'op: range, in: [], start: 10, limit: 3, delta: -3' '$shape == [3]'

op "gather_elements" "t: [10, 4], i: $(of i64 '3, 4')" 'op: gather_elements, in: [t, i]' '$shape == [3, 4], .traffic_bytes == 2*48 + 96'
op "gather_nd" "t: [2, 10, 4], i: $(of i64 '2, 3, 1')" 'op: gather_nd, in: [t, i], batch_dims: 1' '$shape == [2, 3, 4], .traffic_bytes == 2*96 + 48'
op "a gather of packed bytes gives their values" "t: $(of u8 '100, 16'), i: $(of i64 3), s: [100, 2]" \
    'op: ms.gather_block_quantized, in: [t, i, s], bits: 4' '$shape == [3, 32], .traffic_bytes == 3*(16 + 8 + 8 + 128)'
op "scatter_nd copies" "t: [10, 4], i: $(of i64 '3, 1'), u: [3, 4]" 'op: scatter_nd, in: [t, i, u]' '.traffic_bytes == 2*160 + 24 + 48'
op "one_hot" "i: $(of i64 3)" 'op: one_hot, depth: 5' '$shape == [3, 5], $n == {cmp: 15}'
op "compress" "a: [10], p: $(of bool 10)" 'op: compress, in: [a, p]' '.traffic_bytes == 40 + 10 + 12' --shape y=3
op "unique" 'a: [10]' 'op: unique, out: [o, i]' '[.outputs[].dtype] == ["f32", "i64"], $n == {cmp: 10}' --shape o=3 --shape i=3
op "non_max_suppression" 'a: [1, 10, 4], s: [1, 1, 10]' 'op: non_max_suppression, in: [a, s]' '.outputs[0].dtype == "i64", $n.mul == 40' --shape y=2,3

op "grid_sample mixes four neighbours" 'a: [1, 3, 8, 8], g: [1, 2, 5, 2]' 'op: grid_sample, in: [a, g]' '$shape == [1, 3, 2, 5], $n == {mul: (30*4), add_sub: (30*3)}'
op "affine_grid" 'a: [1, 2, 3]' 'op: affine_grid, size: [1, 3, 4, 5]' '$shape == [1, 4, 5, 2], $n == {mul: (40*2), add_sub: (40*2)}'
op "roi_align" "a: [1, 3, 16, 16], r: [2, 4], i: $(of i64 2)" 'op: roi_align, in: [a, r, i], output_height: 2, output_width: 2, sampling_ratio: 3' \
    '$shape == [2, 3, 2, 2], $n.mul == 24*9*4, $n.add_sub == 24*(9*3 + 8)'
op "max_roi_pool" 'a: [1, 3, 8, 8], r: [2, 5]' 'op: max_roi_pool, in: [a, r], pooled_shape: 2' '$shape == [2, 3, 2, 2], $n.cmp == 2*192'
op "col2im" 'a: [1, 12, 9]' 'op: col2im, image_shape: [4, 4], block_shape: [2, 2]' '$shape == [1, 3, 4, 4], $n == {add_sub: 108}'

op "stft" 'a: [1, 64, 1]' 'op: stft, frame_step: 8, frame_length: 16' '$shape == [1, 7, 9, 2], $n.mul == 7*4*(4*4)'
op "hann_window" 'n: []' 'op: hann_window, in: [], size: 8' '$shape == [8], .folded'
op "hamming_window" 'n: []' 'op: hamming_window, in: [], size: 8, output_datatype: f16' '$shape == [8], .outputs[0].dtype == "f16"'
op "blackman_window" 'n: []' 'op: blackman_window, in: 8' '$shape == [8]'
op "mel_weight_matrix" 'f: []' 'op: mel_weight_matrix, in: [8, 16, f, f, f]' '$shape == [9, 8], $n == {add_sub: 72, div: 72}'

finish
