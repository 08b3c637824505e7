#include "fuzz.h"

static int64_t read_dim(void *context, const struct expr *expr, const struct expr_step *step)
{
    static const int64_t values[] = {0, 1, -1, 7, INT64_MAX, INT64_MIN};
    (void)context, (void)expr;
    return values[(unsigned char)step->name[0] % LENGTH(values)];
}

void fuzz(struct input *input)
{
    expr_evaluate(expr_compile(&input->arena, &input->fault, NOWHERE, input->text), &input->fault, read_dim, NULL);
}
