/* The input is an equation. Each operand has as many axes as its term asks for. */
#include "fuzz.h"

#include "base/quote.h"

void fuzz(struct input *input)
{
    struct text graph = {.arena = &input->arena}, operands = graph;
    string_array terms =
        split_list(&input->arena, arena_string(&input->arena, input->text, strcspn(input->text, "-")), ",");
    text_add(&graph, "inputs:\n");
    for (int i = 0; i < terms.count; i++) {
        text_printf(&graph, "  x%d: [", i);
        for (const char *at = terms.at[i]; *at; at++)
            text_printf(&graph, "%d,", (*at + (*at == 'z' ? i : 0)) & 3);
        text_add(&graph, "]\n");
        text_printf(&operands, "x%d,", i);
    }
    text_printf(&graph, "nodes: [{op: einsum, in: [%s], equation: %s}]\n", text_string(&operands),
                yaml_quoted(&input->arena, input->text));
    load_and_cost(input, "input.yaml", text_bytes(text_string(&graph)));
}
