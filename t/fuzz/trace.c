#include "fuzz.h"

#include "load/profile.h"

static void read_profile(void *context)
{
    struct input *input = context;
    profile_parse(&input->arena, &input->fault, "input.json", input->bytes);
}

void fuzz(struct input *input)
{
    attempt(&input->fault, read_profile, input);
    if (is_trace("input.json", input->bytes))
        load_and_cost(input, "input.json", input->bytes);
}
