/* A checksum stops nearly every change to a zip, so an input that is not one is taken as the program inside it. */
#include "fuzz.h"

#include "torch/program.h"

static void read_unzipped(const json_t *root, void *loader)
{
    read_program(loader, root, json_object_get(root, "config"));
}

void fuzz(struct input *input)
{
    struct loader loader = loader_for(input, "input.pt2");
    if (after_prefix(input->text, "PK"))
        read_archive(&loader, input->bytes);
    else
        json_read(&input->fault, input->graph->path, input->bytes, read_unzipped, &loader);
    graph_resolve(input->graph, &input->fault);
    /* Half of all inputs are trained, since a program's strides matter to its gradients too. */
    if (input->bytes.size % 2)
        PUSH(&input->arena, input->settings, (struct setting){"mode", "train", .place = NOWHERE});
    cost(input);
}
