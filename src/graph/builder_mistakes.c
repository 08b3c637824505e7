/* The errors met while a graph is built, kept so that one run reports several. */
#include "graph/builder.h"

#include "base/text.h"

enum { MOST_MISTAKES = 10 };

static void note_mistake(struct mistakes *mistakes, const struct fault *fault)
{
    if (!mistakes->count++) {
        mistakes->first = COPY(mistakes->arena, struct fault, fault, 1);
        return;
    }
    mistakes->later = arena_printf(mistakes->arena, "%s%s\n", mistakes->count > 2 ? mistakes->later : "",
                                   printable(mistakes->arena, fault->message));
}

bool tolerate(struct mistakes *mistakes, struct fault *fault, void (*body)(void *), void *context)
{
    if (!mistakes || mistakes->count + 1 >= MOST_MISTAKES) {
        body(context);
        return true;
    }
    if (attempt(fault, body, context))
        return true;
    note_mistake(mistakes, fault);
    return false;
}

void report_mistakes(struct mistakes *mistakes, struct fault *fault, void (*body)(void *), void *context)
{
    if (!attempt(fault, body, context))
        note_mistake(mistakes, fault);
    if (!mistakes->count)
        return;
    jmp_buf *handler = fault->handler;
    *fault = *mistakes->first;
    fault->handler = handler;
    /* The later ones must outlive the arena, so as many whole lines as fit go after the message's end. */
    size_t used = strlen(fault->message) + 1, room = sizeof fault->message - used;
    const char *end =
        mistakes->count > 1 && room ? memrchr(mistakes->later, '\n', strnlen(mistakes->later, room - 1)) : NULL;
    if (end) {
        snprintf(fault->message + used, room, "%.*s", (int)(end + 1 - mistakes->later), mistakes->later);
        fault->example = fault->message + used;
    }
    fail_again(fault);
}
