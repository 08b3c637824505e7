#!/bin/bash
# torch.export archives: names, dims, params, subgraphs, and files that cannot be read.
# shellcheck disable=SC2016
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"
# shellcheck source=t/archive/build.sh
. "$SOURCE/t/archive/build.sh"

mlp='given("x"; [b, [symbol("s27"), 9], 8]), param("p_w"; "layers.0.fc.weight"; [4, 8]), param("p_b"; "layers.0.fc.bias"; [4]),
    (call("linear.default"; {input: "x", weight: "p_w", bias: "p_b"}; {linear: [b, symbol("s27"), 4]}) | within("layers.0.fc")),
    (call("relu_.default"; {self: "linear"}; {relu_: [b, symbol("s27"), 4]}) | within("layers.0")),
    call("view.default"; {self: "relu_", size: [-1, 2]};
         {view: ["Mul(Integer(2), \(symbol("s27")), \(symbol("s77")))", 2]})'
exported "$mlp"
costs "nodes and tensors keep their names" '[.nodes[].name] == ["linear", "relu_", "view"], node("linear").inputs == ["x", "p_w", "p_b"]'
costs "dims start at their examples" 'total("macs") == 2 * 9 * 8 * 4, .summary.param_count == 36, shape("view") == [36, 2]'
costs "the first is the batch" 'total("macs") == 5 * 3 * 8 * 4, shape("view") == [30, 2]' -D batch=5 -D s27=3
costs "a shape sets them" 'shape("view") == [42, 2]' --shape x=3,7,8
costs "a run yields a batch" '(.summary.items_per_s * total("latency_ms") | near(2000))'
costs "modules are blocks" 'row("layers.0/fc").macs == 576' --by block
converts "an archive converts" -D batch=5
holds "it opens from standard input" bash -c 'graphcost report - <net.pt2 | grep relu_'

# sized LABEL SYMPY SIZE: with the batch at 7, the expression is that size.
sized() {
    exported "given(\"x\"; [b]), call(\"zeros.default\"; {}; {zeros: [\"${2//B/\\(b[0])}\"]})"
    costs "$1" "shape(\"zeros\") == [$3]" -D batch=7
}
sized "a floor of a sum" 'Add(FloorDiv(Add(B, Integer(-1)), Integer(2)), Integer(1))' 4
sized "a quotient by a product" 'FloorDiv(Integer(100), Mul(Integer(2), B))' 7
sized "powers, remainders and bounds" 'Max(Integer(1), Mod(Pow(B, Integer(2)), Integer(10)))' 9
sized "a real factor" "TruncToInt(Mul(Float('1.5', precision=53), ToFloat(B)))" 10
sized "a real quotient" 'CeilToInt(IntTrueDiv(B, Integer(2)))' 4
exported 'given("x"; [["Add(Mul(Integer(4), \(b[0])), Integer(1))", 13]]), call("relu.default"; {self: "x"}; {y: [13]})'
costs "a derived size gives its symbol's example" 'shape("y") == [13]'
costs "and follows it" 'shape("y") == [21]' -D batch=5

exported 'given("x"; [2, 3, 4]), call("flatten.using_ints"; {self: "x", start_dim: 1}; {flat: [2, 12]})'
costs "a static export takes an edit that its calls can follow" 'shape("flat") == [5, 12]' --shape x=5,3,4
refuses "but has no batch, and says how to get one" "no dim 'batch'.*dynamic_shapes" -D batch=5
refuses "so does the bare name" "no dim 'batch'.*dynamic_shapes" batch=5
refuses "or any other" "unknown setting 'height'.*dynamic_shapes" height=5
fails "and a search for the largest" "no dim 'batch'.*dynamic_shapes" check net.pt2 --largest batch --max time=1s
exported 'given("x"; [1, 6, 4]), call("view.default"; {self: "x", size: [1, -1, 2]}; {view: [1, 12, 2]})'
refuses "a batch never slips into another axis" "'view'.*dynamic_shapes" --shape x=5,6,4

# tied DEVICE: the table has two names, of which the program reads one; `spare` is like it, but of another type.
tied() {
    echo "({sizes: [10, 4], device: {type: \"$1\"}} | param(\"p_embed\"; \"embed.weight\"; .),
        param(\"p_head\"; \"head.weight\"; .), param(\"p_spare\"; \"spare.weight\"; .dtype = 6)), given(\"x\"; [3] | typed(5)),
        (call(\"embedding.default\"; {weight: \"p_head\", indices: \"x\"}; {e: [3, 4]}) | within(\"$2\")),
        (call(\"linear.default\"; {input: \"e\", weight: \"p_head\"}; {y: [3, 10]}) | within(\"head\"))"
}
exported "$(tied cpu embed)" . '"embed.weight": "w0", "head.weight": "w0", "spare.weight": "w1"'
costs "params that are stored once count once" '.summary.param_count == 80'
exported "$(tied cpu embed)" . '"embed.weight": "w0", "head.weight": "w1", "spare.weight": "w2"'
costs "those stored apart do not" '.summary.param_count == 120'
exported "$(tied meta embed)" . '"embed.weight": "w0", "head.weight": "w0", "spare.weight": "w0"'
costs "on the meta device, a module that reads another's param shows the tie" '.summary.param_count == 80'
exported "$(tied meta head)" . '"embed.weight": "w0", "head.weight": "w0", "spare.weight": "w0"'
costs "and the one storage that all have there shows nothing" '.summary.param_count == 120'

exported 'given("x"; [4]), buffer("b_scale"; [4]), buffer("b_count"; [4]),
    call("add_.Tensor"; {self: "b_count", other: 1}; {add_: [4]}), call("mul.Tensor"; {self: "x", other: "b_scale"}; {y: [4]})'
costs "a buffer is a param, or state if it is written" '.summary.param_count == 4, .summary.state_bytes == 16, (node("add_").folded | not)'
prints "a buffer is not trained" 'b_scale: .*trainable: false' convert net.pt2
exported 'given("x"; [1, 4]), given("at"; [1] | typed(5)), buffer("b_cache"; [8, 4]),
    feed({tensor_constant: {arg: {name: "c_lifted"}}}; "c_lifted"; [8, 4]),
    call("index_copy_.default"; {self: "c_lifted", dim: 0, index: "at", source: "x"}; {y: [8, 4]})'
costs "a cache that comes as a buffer and as a constant is state, once" \
    '.summary.param_count == 0, .summary.state_bytes == 128, total("traffic_bytes") == 16 + 8 + 16'

exported 'given("x"; [2, 4]), param("p_w"; [3, 8]), call("zeros.default"; {}; {zeros: [2, 8]}),
    call("slice.Tensor"; {self: "zeros", dim: 1, start: 0, end: 4}; {slice_1: [2, 4]}),
    call("copy_.default"; {self: "slice_1", src: "x"}; {copy_: [2, 4]}),
    call("linear.default"; {input: "zeros", weight: "p_w"}; {y: [2, 3]})'
costs "what is written through a view is data" 'total("macs") == 2 * 8 * 3, node("copy_").traffic_bytes == 2 * 32'

half='[2, 4] | typed(13)'
exported "given(\"x\"; [2, 8]), param(\"p_w\"; [4, 8]),
    call(\"higher_order.wrap_with_autocast\"; {on: true, body: ([given(\"arg0\"; [2, 8]), given(\"arg1\"; [4, 8]),
        call(\"linear.default\"; {input: \"arg0\", weight: \"arg1\"}; {y: ($half)})] | subgraph), a: \"x\", b: \"p_w\"}; {y: ($half)})"
costs "autocast casts a product's input" 'total("macs") == 64, tensor("y").dtype == "bf16", node("y_1.input_cast").traffic_bytes == 16 * (4 + 2)'
exported 'given("x"; [4]), call("higher_order.wrap_with_set_grad_enabled";
    {on: false, body: ([given("x"; [4]), call("exp.default"; {self: "x"}; {exp: [4]})] | subgraph), a: "x"}; {getitem: [4]})'
costs "no_grad is read in line, and detached" '[.nodes[].op] == ["exp", "aten.detach"]'

branch() {
    echo "([given(\"x\"; [b]), call(\"$1.default\"; {self: \"x\"}; {y: [b]})] | subgraph)"
}
exported "given(\"x\"; [b]), call(\"higher_order.cond\";
    {on: {as_sym_bool: {as_name: \"gt\"}}, yes: $(branch exp), no: $(branch relu), operands: [\"x\"]}; {getitem: [b]})" \
    '.graph_module.graph.sym_bool_values.gt = ("StrictGreaterThan(\(b[0]), Integer(4))" | size)'
costs "a branch on a size is not taken" '[.nodes[].counts | .exp // 0, .cmp // 0] | add == 2 and .[0] == 0'
costs "until the size is edited" '[.nodes[].counts.exp // 0] | add == 5' -D batch=5
exported 'given("x"; [5, 2, 8]), param("p_w"; [4, 8]), call("higher_order.map_impl"; {body: ([given("row"; [2, 8]), given("w"; [4, 8]),
    call("linear.default"; {input: "row", weight: "w"}; {y: [2, 4]})] | subgraph), xs: ["x"], more: ["p_w"]}; {getitem: [5, 2, 4]})'
costs "a map runs its body for each row" 'total("macs") == 5 * 2 * 8 * 4, shape("getitem") == [5, 2, 4]'
body='([given("row"; [2, 8]), given("w"; [8, 8]), call("linear.default"; {input: "row", weight: "w"}; {y: [2, 8]})] | subgraph)'
test='([given("row"; [2, 8]), given("w"; [8, 8]), call("any.default"; {self: "row"}; {more: ([] | typed(12))})] | subgraph)'
exported "given(\"x\"; [2, 8]), param(\"p_w\"; [8, 8]),
    call(\"higher_order.while_loop\"; {test: $test, body: $body, carried: [\"x\"], more: [\"p_w\"]}; {getitem: [2, 8]})"
costs "a while loop that data ends asks for its trips" 'node("getitem").unknown, warns("value.trips=")'
costs "and runs its test once more than its body" 'total("macs") == 3 * 128, total("flops") == 3 * 256 + 4 * 15' value.trips=3

exported 'given("x"; [b, 8]), call("mylib.mix.default"; {x: "x"}; {mix: [b, 3]}), call("relu.default"; {self: "mix"}; {y: [b, 3]})'
costs "an unmapped operator is unknown, with its recorded shape" \
    '.summary.unknown_nodes == 1, warns("mylib.mix"), node("y").flops == 5 * 3' -D batch=5
exported 'given("x"; [6]), call("nonzero.default"; {self: "x"}; {found: ([symbol("u0"), 1] | typed(5))})'
costs "a size that depends on data is assumed at its largest" 'shape("found") == [6, 1], warns("assumed u0=6")'

exported "$mlp" '.graph_module.graph.nodes[1].inputs[0].arg.as_tensor.name = "gone"'
refuses "an undefined tensor" "^net.pt2: the archive is damaged: .*'gone'.*torch.export.save"
exported "$mlp" '[]'
refuses "JSON of another kind" "^net.pt2: the archive is damaged"
exported "$mlp"
head -c 300 net.pt2 >cut.pt2
fails "a truncated archive" "^cut.pt2: .*truncated" report cut.pt2
{ head -c 300 net.pt2 && printf 'damage' && tail -c +307 net.pt2; } >bad.pt2
fails "a damaged member" "^bad.pt2: .*damaged: net/models/model.json" report bad.pt2
{ head -c -$((22 + 46 + 21 - 16)) net.pt2 && printf 'crc!' && tail -c $((22 + 46 + 21 - 20)) net.pt2; } >sum.pt2
fails "a wrong checksum" "^sum.pt2: .*damaged: net/models/model.json" report sum.pt2
STATED_SIZE=300000000 zip_files huge.pt2 net/models/model.json
fails "a member past the limit" "more than 256 MiB" report huge.pt2
STATED_SIZE=100 zip_files lying.pt2 net/models/model.json
fails "a member that is larger than it says" "damaged" report lying.pt2

echo 'not a pickle' >net/data.pkl
zip_files model.pt net/data.pkl
echo 'import torch' >model.py
printf '\x10\0\0\0\0\0\0\0{}' >model.safetensors
for model in model.pt model.py model.safetensors; do
    fails "$model gets the lines that export it" '^  torch.export.save\(program, "model.pt2"\)$' report $model
done

# dropping P TRAIN
dropping() {
    exported 'given("x"; [6, 8]), param("w"; [4, 8]), call("linear.default"; {input: "x", weight: "w"}; {h: [6, 4]}),
        call("dropout.default"; {input: "h", p: '"$1, train: $2"'}; {y: [6, 4]})'
}
dropping 0.1 false
costs "an export in eval mode trains without dropout, and says so" '.summary.saved_bytes == 4 * 24, warns("eval mode")' mode=train
costs "which is no matter in inference" '.warnings == []'
dropping 0 false
costs "nor if it would drop nothing" '.warnings == []' mode=train
dropping 0.1 true
costs "one in training mode keeps its mask" '.summary.saved_bytes == (4 + 1) * 24, .warnings == []' mode=train

finish
