# Writes traces as PyTorch's profiler does. `trace` reads one frame or kernel a line, nested by two spaces a level:
#   aten::mm bf16:8x4 bf16:4x2@1,4 =1 =[2,2] _     a call: tensors (with strides after @), values, and None
#   aten::cat list:8x4,8x2 =1 #7 {"Group size":8}  a list of tensors, a sequence number, and further args
#   module Linear_0, label step                    a module, and a record_function label
#   kernel NAME MICROSECONDS                       device work of the frame around it; `replay` launches a graph's
#   thread 2                                       what follows is on another thread
# A ~ in a name stands for a space. DEVICE and MEMORY name the GPU; FILTER is a jq filter for the finished trace.
# shellcheck shell=bash

# shellcheck disable=SC2034
file=trace.json

# trace [FILE]
# shellcheck disable=SC2120
trace() {
    jq -Rn --arg device "${DEVICE:-NVIDIA H100 80GB HBM3}" --argjson memory "${MEMORY:-85e9}" -f "$SOURCE/t/trace/events.jq" |
        jq "${FILTER:-.}" >"${1:-trace.json}"
}
