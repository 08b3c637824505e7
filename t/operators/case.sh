# Checks on a graph of one node, shared by the operators' tests.
# shellcheck shell=bash
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

# op LABEL INPUTS NODE CLAIM [FLAGS...]: the claim is about the node `y`. $shape is its first output's shape, $shapes
# are those of all its outputs, $n is its counts without the zeros, and $all is the summary.
op() {
    printf 'inputs: {%s}\nnodes: [{name: y, %s}]\n' "$2" "$3" >graph.yaml
    costs "$1" ".summary as \$all | node(\"y\") | [.outputs[].shape] as \$shapes | \$shapes[0] as \$shape |
        (.counts // {} | with_entries(select(.value != 0))) as \$n | $4" "${@:5}"
}

# rejects LABEL INPUTS NODE PATTERN
rejects() {
    printf 'inputs: {%s}\nnodes: [{name: y, %s}]\n' "$2" "$3" >graph.yaml
    refuses "$1" "$4"
}

# of DTYPE SIZES: an input's declaration.
of() {
    echo "{dtype: $1, shape: [${2-}]}"
}
