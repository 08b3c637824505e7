#include "fuzz.h"

void fuzz(struct input *input)
{
    struct loader loader = loader_for(input, "input.onnx");
    read_onnx(&loader, input->bytes);
    graph_resolve(input->graph, &input->fault);
    cost(input);
}
