#include "fuzz.h"

#include "load/timings.h"

static void read_profile(void *context)
{
    struct input *input = context;
    profile_parse(&input->arena, &input->fault, "input.csv", input->bytes);
}

void fuzz(struct input *input)
{
    struct loader loader = loader_for(input, "input.csv");
    attempt(&input->fault, read_profile, input);
    timings_read(&loader, input->bytes);
    cost(input);
}
