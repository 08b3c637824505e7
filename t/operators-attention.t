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
op "a buffer with room is updated in place" "$step" "$grouped, in: [q, k, v, pk, pv, ~, 16]" \
    "\$shapes[1] == [1, 2, 100, 8], .macs == 4*16*16, .traffic_bytes == $own + 128*(15 + 1), \$all.total_memory_bytes == $own + 128*100 + 32 + 16"
op "of which a window reads its part" "$step" "$grouped, in: [q, k, v, pk, pv, ~, 100], local_window_size: 8" \
    ".traffic_bytes == $own + 128*(7 + 1)"
op "a sliding cache bounds the keys" "$step" "$grouped, in: [q, k, v, pk, pv, ~, 5000], local_window_size: 100, sliding_window_cache: 1" \
    '$shapes[1] == [1, 2, 100, 8], .macs == 4*101*16'
rejects "a total cannot exceed the past and the new" "$step" "$grouped, in: [q, k, v, pk, pv, ~, 102]" "total length is 102"
op "norms of the queries and keys" "$step" "$grouped, in: [q, k, v, ~, ~, ~, 1, ~, ~, ~, ~, ~, ~, ~, g, g]" '$n.sqrt == 4 + 2'
op "a sink joins each row's softmax" "$step" "$grouped, in: [q, k, v, pk, pv, ~, 101, ~, ~, ~, ~, sinks]" '$n.exp == 4*(101 + 1)'
op "only the rotary part of a head turns" "$step, c: [500, 2]" "$grouped, in: [q, k, v, ~, ~, ~, 1, c, c], do_rotary: 1" '$n.mul == 4 + 2*(4 + 2)*4'
op "a cache of 4 bits stays packed" "q: [1, 1, 64], p: $(of u8 '1, 2, 9, 4')" \
    "$grouped, in: [q, ~, ~, p, p, ~, 10, ~, ~, ~, ~, ~, 1, 1], kv_cache_bit_width: 4" '$shapes[1] == [1, 2, 10, 4], .outputs[1].dtype == "u8"'

pages="x: [2, 64], k: [50, 16, 2, 8], v: [50, 16, 2, 8], n: $(of i32 2), table: $(of i32 '2, 4')"
paged='op: ms.paged_attention, in: [x, ~, ~, k, v, ~, n, table], num_heads: 4, kv_num_heads: 2, out: [o, nk, nv]'
op "pages are read as far as the sequences fill them" "$pages" "$paged" \
    '$shape == [2, 32], .macs == 4*(11 + 31)*16, .traffic_bytes == 512 + 8 + 32 + 256 + 128*(40 + 2)' -s value.n=10,30
op "a window holds for each sequence, not for their mean" "$pages" "$paged, local_window_size: 16" \
    '.traffic_bytes == 512 + 8 + 32 + 256 + 128*(2 + 15 + 2), (.useful_flops/.flops*(3 + 31) - (3 + 16) | fabs < 1e-3)' -s value.n=2,30
op "each has its own new tokens" "${pages/2, 64/6, 64}, starts: $(of i32 3)" "${paged/"~, n,"/starts, n,}" \
    '.macs/(4*16) | near(5*15 + 1*31)' -s value.n=10,30 -s value.starts=0,5,6
op "a padded cache has a window for each too" "q: [2, 1, 1, 4], k: [2, 1, 100, 4], n: $(of i64 2)" \
    'op: attention, in: [q, k, k, ~, ~, ~, n], is_causal: 1, window: 20' \
    '.useful_flops/.flops*200 - (4 + 20) | fabs < 1e-3' -s value.n=4,100
op "and grouped queries have each sequence's length" "q: [2, 1, 64], p: [2, 2, 100, 8], n: $(of i32 2)" \
    "$grouped, in: [q, ~, ~, p, p, n, 100]" '.useful_flops/.flops*200 - (10 + 100) | fabs < 1e-3' -s value.n=9,99
op "pages of unknown lengths are read as far as the table allows" "$pages" "$paged" '.macs == 2*4*64*16'
op "a latent cache is one pool" "x: [2, 32], new: [2, 8], pool: [50, 16, 1, 8], n: $(of i32 2), table: $(of i32 '2, 4')" \
    'op: ms.paged_attention, in: [x, new, ~, pool, ~, ~, n, table], num_heads: 4, kv_num_heads: 1, kv_cache_layout: LATENT, v_head_size: 6' \
    '$shape == [2, 24], .macs == 2*4*64*(8 + 6)'
op "pages of 4-bit values" "x: [2, 64], k: $(of u8 '50, 16, 2, 4'), v: $(of u8 '50, 16, 2, 4'), n: $(of i32 2), table: $(of i32 '2, 4')" \
    "$paged, k_cache_dtype: int4, v_cache_dtype: int4" '.traffic_bytes == 512 + 8 + 32 + 256 + 16*(40 + 2)' -s value.n=10,30

op "linear attention with more heads of values than of queries" 'q: [1, 5, 8], v: [1, 5, 24], s: [3, 1, 4, 4, 6]' \
    'op: linear_attention, in: [q, q, v, s], q_num_heads: 2, kv_num_heads: 4, state_window: 3, out: [o, ns]' \
    '$shapes == [[1, 5, 24], [3, 1, 4, 4, 6]], .macs == 5*4*3*24, .traffic_bytes == 4*(40 + 2*120 + 96 + 3*96)'
op "the same over packed tokens" "q: [5, 2, 4], v: [5, 4, 6], starts: $(of i32 3)" \
    'op: ms.gated_delta_net, in: [q, q, v, starts], out: [o, ns, update], state_update_capacity: 2' \
    '$shapes == [[5, 4, 6], [2, 4, 6, 4], [2, 2*(4 + 8 + 24)]], .macs == 5*4*3*24'
op "its gates" 'a: [1, 5, 4], h: [4]' 'op: ms.linear_attention_gate, in: [a, h, h, a], out: [decay, beta]' \
    '$shapes == [[1, 5, 4], [1, 5, 4]], $n.exp == 2*20, $n.log == 20'
op "its norm, head by head" 'x: [1, 5, 24], w: [6]' 'op: ms.gated_rms_norm, in: [x, w, x]' '$shape == [1, 5, 24], $n.sqrt == 20, $n.exp == 120'
op "a gated sum" 'x: [5, 8], g: [5, 1]' 'op: ms.gated_add, in: [x, x, g]' '$n == {add_sub: 40, mul: 40}'

op "cross-attention" 'q: [2, 3, 16], k: [2, 7, 16], v: [2, 7, 8]' 'op: ms.multi_head_attention, in: [q, k, v], num_heads: 2' \
    '$shape == [2, 3, 8], .macs == 2*2*3*7*(8 + 4)'
op "packed q, k and v" 'x: [2, 3, 4, 3, 8]' 'op: ms.multi_head_attention, num_heads: 4' '$shape == [2, 3, 32], .macs == 2*4*3*3*2*8'
op "packed k and v" 'q: [2, 3, 32], kv: [2, 7, 4, 2, 8]' 'op: ms.multi_head_attention, in: [q, kv], num_heads: 4' \
    '$shape == [2, 3, 32], .macs == 2*4*3*7*2*8'
op "a quantised projection" "x: $(of u8 '2, 5, 8'), w: $(of i8 '8, 24'), b: [24], s: $(of f16)" 'op: ms.qattention, in: [x, w, b, s, s], num_heads: 2' \
    '.outputs[0].dtype == "f16", .macs == 10*8*24 + 2*2*5*5*8'
op "a decoder's step sees the filled part of its buffer" 'x: [1, 1, 48], p: [1, 2, 100, 8]' \
    'op: ms.decoder_masked_multi_head_attention, in: [x, ~, ~, ~, ~, p, p, 9], num_heads: 2' '$shape == [1, 1, 16], .macs == 2*10*16'
op "as it does with its own projection" 'x: [1, 1, 16], w: [16, 48], p: [2, 1, 2, 100, 8]' \
    'op: ms.decoder_masked_self_attention, in: [x, w, ~, ~, p, ~, 9], num_heads: 2' '.macs == 16*48 + 2*10*16'
op "attention by blocks updates its buffer, and counts every score" "$step, rows: $(of i32 '1, 3'), columns: $(of i32 '1, 3')" \
    "op: ms.sparse_attention, num_heads: 4, kv_num_heads: 2, sparse_block_size: 50, in: [q, k, v, pk, pv, rows, columns, 16, 16],
    out: [o, nk, nv]" '$shapes[1] == [1, 2, 100, 8], .macs == 4*16*16'
# Of 10 rows of blocks, a window of 2 keeps 1 + 9*2.
op "it reads as many blocks as its table keeps" "$step, rows: $(of i32 '1, 11'), columns: $(of i32 '1, 19')" \
    "op: ms.sparse_attention, num_heads: 4, kv_num_heads: 2, sparse_block_size: 10, in: [q, k, v, pk, pv, rows, columns, 100, 100],
    out: [o, nk, nv]" '.macs == 4*100*16, .traffic_bytes == 4 * (2*32 + 2*2*16 + 2*19*16 + 11 + 19)'

rejects "a buffer needs room for the new tokens" 'q: [1, 2, 16], p: [1, 2, 100, 8]' \
    'op: ms.multi_head_attention, in: [q, q, q, ~, ~, ~, p, p, 99], num_heads: 2' "room for 100 tokens"
op "a stated past makes a shared buffer" 'q: [1, 2, 16], k: [1, 2, 100, 8], v: [1, 2, 100, 8]' \
    'op: ms.multi_head_attention, in: [q, q, q, ~, ~, ~, k, v, 10], num_heads: 2, out: [o, nk, nv]' \
    '.traffic_bytes == 2*128 + 128*(10 + 2), $all.total_memory_bytes == 2*128 + 128*100'
op "also when keys and values are one tensor" 'x: [1, 1, 16], w: [16, 48], p: [2, 1, 2, 100, 8]' \
    'op: ms.attention, in: [x, w, ~, ~, p, ~, 9], num_heads: 2, out: [o, np]' '.traffic_bytes == 4*(16 + 768 + 16) + 128*(9 + 1)'
op "a length that is not known is taken as full" "q: [1, 2, 16], k: [1, 2, 100, 8], n: $(of i32)" \
    'op: ms.multi_head_attention, in: [q, q, q, ~, ~, ~, k, k, n], num_heads: 2' '.macs == 2*2*100*16'
prints "with a warning" "value.n=" report graph.yaml
given <<<'{inputs: {q: [1, 2, 1, 8], k: [1, 2, 100, 8]}, nodes: [{op: attention, in: [q, k, k, ~, ~, ~, 101]}]}'
costs "so is a length past the cache's" 'total("macs") == 2*100*16, warns("cannot have")'

op "rows are written into a cache in place" 'c: [1, 2, 100, 8], u: [1, 2, 3, 8]' 'op: tensor_scatter, in: [c, u]' \
    '$shape == [1, 2, 100, 8], .traffic_bytes == 2*192, $all.total_memory_bytes == 6400 + 192'
op "a scatter in place reads only what it adds to" "t: [10, 4], i: $(of i64 '3, 1'), u: [3, 4]" \
    'op: scatter_nd, in: [t, i, u], reduction: add, in_place: 1' '.traffic_bytes == 24 + 3*48'

# sees LABEL QUERIES KEYS KEYS_OF_THE_NODE SCORES [FLAGS...]: of one head of 4, so that a score is 8 multiply-accumulates.
sees() {
    op "$1" "q: [1, 1, $2, 4], k: [1, 1, $3, 4], n: $(of i64 1)" "op: attention, in: [q, k, k${4%%;*}], ${4#*;}" \
        ".useful_flops/.flops*$2*$3 - ($5) | fabs < 1e-3" "${@:6}"
}
sees "causal queries are the last ones" 3 10 '; is_causal: 1' '8 + 9 + 10'
sees "or the first, as in ONNX" 3 10 '; is_causal: 1, align: first' '1 + 2 + 3'
sees "but with the lengths of a padded cache they are the last" 3 10 ', ~, ~, ~, n; is_causal: 1, align: first' '8 + 9 + 10'
sees "before the padding" 3 10 ', ~, ~, ~, n; is_causal: 1, align: first' '4 + 5 + 6' -s value.n=6
sees "a causal window" 5 5 '; is_causal: 1, window: 2' '1 + 2*4'
sees "chunks of 4, from the third position of one" 7 10 '; is_causal: 1, window: 4, chunk_offset: 2' '3 + 4 + 1 + 2 + 3 + 4 + 1'
rejects "an offset lies inside a chunk" 'q: [1, 1, 2, 4]' 'op: attention, in: [q, q, q], is_causal: 1, window: 4, chunk_offset: 4' \
    'chunk_offset needs'
sees "a window to both sides" 5 5 '; left_window_size: 1, right_window_size: 2' '3 + 4 + 4 + 3 + 2'
sees "a device with every second query has half the scores" 4 8 '; is_causal: 1, query_stride: 2' '36/2'

finish
