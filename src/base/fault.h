/* Errors. `fail` jumps to the innermost `attempt`, so whatever runs under one keeps its memory in arenas
 * that the attempt's caller owns. A failure must never cross a Lua call. */
#ifndef BASE_FAULT_H
#define BASE_FAULT_H

#include "base/arena.h"

#include <setjmp.h>

/* Any part may be missing: a binary file has no lines, and a flag has no file. */
struct place {
    const char *file;
    int line, column;
};

#define NOWHERE ((struct place){0})
#define IN_FILE(path) ((struct place){.file = (path)})

struct fault {
    jmp_buf *handler;
    bool located; /* the message starts with a place */
    int progress; /* of an evaluation: how many nodes were costed, or -1 if a setting was bad */
    char message[2048];
};

/* False if `body` failed; the reason is then in fault->message. */
bool attempt(struct fault *fault, void (*body)(void *), void *context);

_Noreturn void fail(struct fault *fault, struct place place, const char *format, ...) PRINTF_LIKE(3, 4);

/* Passes on the failure of an inner attempt, after clean-up. */
_Noreturn void fail_again(struct fault *fault);

#endif
