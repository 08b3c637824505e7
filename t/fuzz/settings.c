/* The input is lines of KEY=VALUE; one that starts with ? is a sweep's range. */
#include "fuzz.h"

void fuzz(struct input *input)
{
    string_array lines = split_list(&input->arena, input->text, "\n");
    for (int i = 0; i < lines.count; i++) {
        if (lines.at[i][0] == '?')
            sweep_add_axis(&(struct sweep){0}, &input->arena, &input->fault,
                           &(struct project){.graph = &(struct graph){0}}, lines.at[i] + 1);
        else
            settings_put(&input->arena, &input->settings, setting_parse(&input->arena, &input->fault, "", lines.at[i]));
    }
    load_and_cost(input, "input.yaml",
                  text_bytes("dims: {n: 4, m: 2*n}\n"
                             "inputs: {x: [n, m]}\n"
                             "state: {s: [n, m]}\n"
                             "nodes: [{op: linear, features: m}, {op: softmax}, {op: all_reduce, ranks: n},\n"
                             "  {op: cache_append, in: [s, softmax], axis: 0}, {name: z, op: non_zero}, {op: neg}]\n"));
}
