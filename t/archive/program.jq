# Writes the JSON of an exported program, in the form that torch.export.save gives it.

# A size is a number, SymPy's text, or [TEXT, EXAMPLE] for an input's.
def symbol($name): "Symbol('\($name)', positive=True, integer=True)";
def size:
    if type == "number" then {as_int: .}
    elif type == "string" then {as_expr: {expr_str: .}}
    else {as_expr: {expr_str: .[0], hint: {as_int: .[1]}}} end;
def b: [symbol("s77"), 2];

# A tensor is its sizes, or an object with `sizes` and any other fields. It is f32 unless it says otherwise.
def meta:
    if type == "array" then {sizes: .} else . end
    | {dtype: 7, requires_grad: true, device: {type: "cpu"}} + .
    | .sizes |= map(size) | .strides |= (. // [] | map(size));
def typed($code): {sizes: ., dtype: $code};

# Text names a tensor, and an object is already tagged.
def argument:
    if type == "object" then .
    elif type == "string" then {as_tensor: {name: .}}
    elif type == "boolean" then {as_bool: .}
    elif type == "number" then if . == floor then {as_int: .} else {as_float: .} end
    elif . == null then {as_none: true}
    elif all(type == "number") then {as_ints: .}
    elif all(type == "string") then {as_tensors: map({name: .})}
    else {as_optional_tensors: map(argument)} end;

def feed($spec; $name; $tensor): {$spec, $name, tensors: {($name): $tensor}};
def given($name; $tensor): feed({user_input: {arg: ($name | argument)}}; $name; $tensor);
def param($name; $path; $tensor): feed({parameter: {arg: {$name}, parameter_name: $path}}; $name; $tensor);
def param($name; $tensor): param($name; $name; $tensor);
def buffer($name; $tensor): feed({buffer: {arg: {$name}, buffer_name: $name}}; $name; $tensor);

def call($target; $arguments; $results): {
    tensors: $results,
    node: {
        target: "torch.ops.\(if $target | test("[.].*[.]|^higher") then "" else "aten." end)\($target)",
        inputs: ($arguments | to_entries | map({name: .key, arg: (.value | argument)})),
        outputs: ($results | keys_unsorted | map(argument))
    }
};
def within($path): .node.metadata.nn_module_stack = "L__self__,,Net;L__self__x,\($path),Module";

# The graph returns the last call's results.
def graph: {
    inputs: map(.name // empty | argument),
    nodes: map(.node // empty),
    outputs: last.node.outputs,
    tensor_values: (map(.tensors) | add | map_values(meta))
};
def subgraph: {as_graph: {name: "submod", graph: graph}};
def program: {graph_module: {graph: graph, signature: {input_specs: map(.spec // empty)}}};
