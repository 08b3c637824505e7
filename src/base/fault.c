#include "base/fault.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool attempt(struct fault *fault, void (*body)(void *), void *context)
{
    jmp_buf here;
    jmp_buf *outer = fault->handler;
    fault->handler = &here;
    if (setjmp(here)) {
        fault->handler = outer;
        return false;
    }
    body(context);
    fault->handler = outer;
    return true;
}

static void describe(struct fault *fault, struct place place, const char *format, va_list args) PRINTF_LIKE(3, 0);

static void describe(struct fault *fault, struct place place, const char *format, va_list args)
{
    /* Built aside, because an argument may be the previous message. */
    char message[sizeof fault->message];
    int used = 0;
    if (place.file && place.column)
        used = snprintf(message, sizeof message, "%.900s:%d:%d: ", place.file, place.line, place.column);
    else if (place.file && place.line)
        used = snprintf(message, sizeof message, "%.900s:%d: ", place.file, place.line);
    else if (place.file)
        used = snprintf(message, sizeof message, "%.900s: ", place.file);
    vsnprintf(message + used, sizeof message - (size_t)used, format, args);
    memcpy(fault->message, message, strlen(message) + 1);
    fault->reason = used;
    fault->line = place.line;
    fault->example = NULL;
}

void fail(struct fault *fault, struct place place, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    describe(fault, place, format, args);
    va_end(args);
    fault->kind = FAULT_INPUT;
    fail_again(fault);
}

void fail_as(struct fault *fault, enum fault_kind kind, struct place place, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    describe(fault, place, format, args);
    va_end(args);
    fault->kind = kind;
    fail_again(fault);
}

static void note(struct fault *fault, struct place place, const char *format, ...) PRINTF_LIKE(3, 4);

static void note(struct fault *fault, struct place place, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    describe(fault, place, format, args);
    va_end(args);
}

void fail_showing(struct fault *fault, struct place place, const char *message, const char *example)
{
    note(fault, place, "%s", message);
    fault->kind = FAULT_INPUT;
    fault->example = example;
    fail_again(fault);
}

void fail_again(struct fault *fault)
{
    longjmp(*fault->handler, 1);
}
