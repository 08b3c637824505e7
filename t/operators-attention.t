#!/bin/bash
# Attention's masks and caches.
# shellcheck source=t/operators/case.sh
. "$(dirname "$0")/operators/case.sh"

op "a window reads only its own keys" 'q: [1, 1, 3, 8], k: [1, 1, 100, 8], v: [1, 1, 100, 8]' \
    'op: attention, in: [q, k, v], is_causal: 1, window: 10' '.macs == 3*100*16, .traffic_bytes == 32*(3 + 2*12 + 3)'
op "a present is a copy of the past" 'q: [1, 1, 1, 8], k: [1, 1, 1, 8], p: [1, 1, 9, 8], r: [1, 1, 9, 8]' \
    'op: attention, in: [q, k, k, ~, p, r], out: [o, pk, pv]' '$shapes[1] == [1, 1, 10, 8], .traffic_bytes == 32*(2 + 2*9 + 1 + 2*10)'
rejects "a past has the heads of the keys" 'q: [1, 2, 1, 8], p: [1, 2, 9, 16]' 'op: attention, in: [q, q, q, ~, p, p]' \
    'its cache is \[1,2,9,16\], but must be \[1,2,9,8\]'

# One new token, with 4 query heads and 2 key-value heads of 8. A cached token is 64 bytes of keys, and 64 of values.
step='q: [1, 1, 32], k: [1, 1, 16], v: [1, 1, 16], pk: [1, 2, 100, 8], pv: [1, 2, 100, 8], g: [8], sinks: [4]'
grouped='op: ms.group_query_attention, num_heads: 4, kv_num_heads: 2, out: [o, nk, nv]'
own=$((128 + 64 + 64 + 128))
op "a past with no room is copied" "$step" "$grouped, in: [q, k, v, pk, pv, ~, 101]" \
    "\$shapes[1] == [1, 2, 101, 8], .macs == 4*101*16, .traffic_bytes == $own + 128*(100 + 101)"
op "a sliding cache bounds the keys" "$step" "$grouped, in: [q, k, v, pk, pv, ~, 5000], local_window_size: 100, sliding_window_cache: 1" \
    '$shapes[1] == [1, 2, 100, 8], .macs == 4*101*16'
rejects "a total cannot exceed the past and the new" "$step" "$grouped, in: [q, k, v, pk, pv, ~, 102]" "total length is 102"
op "norms of the queries and keys" "$step" "$grouped, in: [q, k, v, ~, ~, ~, 1, ~, ~, ~, ~, ~, ~, ~, g, g]" '$n.sqrt == 4 + 2'
op "a sink joins each row's softmax" "$step" "$grouped, in: [q, k, v, pk, pv, ~, 101, ~, ~, ~, ~, sinks]" '$n.exp == 4*(101 + 1)'
op "only the rotary part of a head turns" "$step, c: [500, 2]" "$grouped, in: [q, k, v, ~, ~, ~, 1, c, c], do_rotary: 1" '$n.mul == 4 + 2*(4 + 2)*4'
op "a cache of 4 bits stays packed" "q: [1, 1, 64], p: $(of u8 '1, 2, 9, 4')" \
    "$grouped, in: [q, ~, ~, p, p, ~, 10, ~, ~, ~, ~, ~, 1, 1], kv_cache_bit_width: 4" '$shapes[1] == [1, 2, 10, 4], .outputs[1].dtype == "u8"'

op "cross-attention" 'q: [2, 3, 16], k: [2, 7, 16], v: [2, 7, 8]' 'op: ms.multi_head_attention, in: [q, k, v], num_heads: 2' \
    '$shape == [2, 3, 8], .macs == 2*2*3*7*(8 + 4)'
op "a quantised projection" "x: $(of u8 '2, 5, 8'), w: $(of i8 '8, 24'), b: [24], s: $(of f16)" 'op: ms.qattention, in: [x, w, b, s, s], num_heads: 2' \
    '.outputs[0].dtype == "f16", .macs == 10*8*24 + 2*2*5*5*8'
op "a decoder's step sees the filled part of its buffer" 'x: [1, 1, 48], p: [1, 2, 100, 8]' \
    'op: ms.decoder_masked_multi_head_attention, in: [x, ~, ~, ~, ~, p, p, 9], num_heads: 2' '$shape == [1, 1, 16], .macs == 2*10*16'
op "as it does with its own projection" 'x: [1, 1, 16], w: [16, 48], p: [2, 1, 2, 100, 8]' \
    'op: ms.decoder_masked_self_attention, in: [x, w, ~, ~, p, ~, 9], num_heads: 2' '.macs == 16*48 + 2*10*16'
rejects "a buffer needs room for the new tokens" 'q: [1, 2, 16], p: [1, 2, 100, 8]' \
    'op: ms.multi_head_attention, in: [q, q, q, ~, ~, ~, p, p, 99], num_heads: 2' "room for 100 tokens"
op "a cache keeps its shape when rows are written" 'c: [1, 2, 100, 8], u: [1, 2, 3, 8]' 'op: tensor_scatter, in: [c, u]' '$shape == [1, 2, 100, 8]'

finish
