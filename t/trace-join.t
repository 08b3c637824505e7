#!/bin/bash
# --measured with a PyTorch trace: its calls are matched to a graph's nodes by order and shape.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"
# shellcheck source=t/trace/build.sh
. "$SOURCE/t/trace/build.sh"

given <<'E'
dtype: bf16
dims: {batch: 2}
inputs: {x: [batch, 16]}
nodes:
  - {name: norm, op: softmax}
  - {name: up, op: linear, features: 32, bias: true}
  - {name: act, op: relu}
  - {name: extra, op: neg}
  - {name: again, op: linear, features: 32}
  - {name: act2, op: relu}
  - {name: down, op: linear, features: 16}
  - {name: sum, op: add, in: [down, x]}
E

# forward MICROSECONDS: the model at a batch of 8, with a copy and a call that the graph lacks, and without `extra`.
forward() {
    cat <<E
aten::softmax bf16:8x16 =-1 _ #1
  kernel softmax 1
aten::addmm bf16:32 bf16:8x16 bf16:16x32 =1 =1 #2
  kernel gemm $1
aten::relu_ bf16:8x32 #3
  kernel relu 3
aten::linear bf16:8x32 bf16:32x32 _ #4
  aten::clone bf16:8x32 _
    aten::copy_ bf16:8x32 bf16:8x32@1,8 =False
      kernel copy 40
  kernel gemm 4
aten::relu bf16:8x32 #5
  kernel relu 5
aten::sum bf16:8x32 _
  kernel sum 100
aten::mm bf16:8x32 bf16:32x16 #6
  kernel gemm 6
aten::add bf16:8x16 bf16:8x16 =1 #7
  kernel add 7
E
}
times='[.nodes[] | select(.phase == "forward").measured_ms | values * 1000 | round]'

forward 2 | trace
costs "calls find their nodes, and a copy its call's" "$times == [1, 2, 3, 4 + 40, 5, 6, 7], node(\"extra\").measured_ms == null" --measured trace.json
costs "a call that the graph lacks is unmatched" '.summary.unmatched_measured_ms == 0.1, (total("measured_ms") | near(0.168))' --measured trace.json
costs "the batch and the preset are the trace's" '.dims.batch == 8, .settings.preset == "h100"' --measured trace.json
costs "an inferred batch is named" 'warns("batch=8 is inferred")' --measured trace.json
costs "but not one that is set" 'warns("inferred") | not' --measured trace.json batch=8
costs "much unmatched time casts doubt on the sizes" \
    "warns(\"$(((100 * 100 + 168 / 2) / 168))% of the forward pass\"), warns(\"another model; -D\")" --measured trace.json
costs "a preset that is set stays" '.settings.preset == "a100"' --measured trace.json -p a100
costs "fusion keeps each node's time" "$times == [1, 2, 3, 44, 5, 6, 7]" --measured trace.json -f compiler
refuses "another batch is refused" "trace.json: .*only 0% of the work" --measured trace.json -D batch=4
gzip -c trace.json >trace.json.gz
costs "a gzipped trace joins too" "$times == [1, 2, 3, 44, 5, 6, 7]" --measured trace.json.gz

{ forward 900 && forward 20 && forward 30; } | trace
costs "several steps give medians, and one step's unmatched time" \
    "$times == [1, 30, 3, 44, 5, 6, 7], (.summary.unmatched_measured_ms | near(0.1))" --measured trace.json
forward 900 | trace
costs "a little unmatched time casts no doubt" 'warns("another model") | not' --measured trace.json
{ forward 900 && printf 'aten::mm bf16:8x16 bf16:16x5\n  kernel gemm 90\n'; } | trace
costs "unless it is a product's" 'warns("another model")' --measured trace.json
forward 2 | FILTER='del(.traceEvents[].args."Input Dims")' trace
refuses "a trace without shapes says how to record them" "record_shapes" --measured trace.json

backward() {
    printf 'autograd::engine::evaluate_function:~%sBackward0 #%s\n' "$1" "$2"
    shift 2
    printf '  %s\n    kernel k %s\n' "$@"
}
{
    forward 2
    backward Mm 6 'aten::mm bf16:16x8 bf16:8x32' 10 'aten::mm bf16:8x16 bf16:16x32' 20
    backward Relu 5 'aten::threshold_backward bf16:8x32 bf16:8x32 =0' 50
    backward Mm 4 'aten::mm bf16:32x8 bf16:8x32' 60 'aten::mm bf16:8x32 bf16:32x32' 70
    backward Relu 3 'aten::threshold_backward bf16:8x32 bf16:8x32 =0' 80
    backward Addmm 2 'aten::mm bf16:16x8 bf16:8x32' 90 'aten::sum bf16:8x32 =[0] =True _' 9
    printf 'label Optimizer.step#Lion.step\n  kernel lion 500\n'
} | trace
costs "in inference the backward pass is unmatched, and a warning names the mode" \
    '(.summary.unmatched_measured_ms | near(0.1 + 0.389 + 0.5)), warns("mode=train")' --measured trace.json
gradients='[("down", "act2", "again", "act", "up") as $name | [.nodes[] | select(.phase == "backward" and .of == $name).measured_ms] | add * 1000 | round]'
costs "in training a backward call goes to the gradients of its forward call's node" \
    "($gradients == [10 + 20, 50, 60 + 70, 80, 90 + 9])" --measured trace.json -s mode=train
costs "and the optimiser's time to the updates" \
    '([.nodes[] | select(.phase == "update").measured_ms] | add | near(0.5)), (.summary.unmatched_measured_ms | near(0.1))' \
    --measured trace.json -s mode=train

finish
