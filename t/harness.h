/* What the compiled tests share: TAP output, a scratch folder, and opening a graph from text. */
#ifndef T_HARNESS_H
#define T_HARNESS_H

#include "compare/diff.h"
#include "tui/app.h"

struct test {
    struct arena arena;
    struct fault fault;
    char folder[64];
    string_array files;
    int count;
    uint64_t seed; /* of the next random choice */
};

bool test_open(struct test *test);
void test_close(struct test *test);

/* Runs `body`, turns a failure into a failed check, and prints the plan. */
int run_tests(void (*body)(void *test));

bool check(struct test *test, bool holds, const char *format, ...) PRINTF_LIKE(3, 4);
void check_equal(struct test *test, double got, double want, const char *label);

/* Returns the file's path. */
const char *write_bytes(struct test *test, const char *name, const void *bytes, size_t size);
const char *write_text(struct test *test, const char *name, const char *text);

/* `settings` is KEY=VALUE pairs, separated by spaces. */
struct request request_for(struct test *test, const char *path, const char *settings);
struct costing *cost_file(struct test *test, const char *path, const char *settings);

/* The file as `graphcost convert` writes it; returns the new path. */
const char *convert_file(struct test *test, const char *path);
bool same_totals(const struct result *a, const struct result *b);

/* From 0, and from choices that `|` separates. One seed always gives the same. */
int random_below(struct test *test, int limit);
const char *random_choice(struct test *test, const char *choices);

/* A node's keys, where every tensor is [n, n]: one of the usual ones, or of `others`, which take one operand. */
const char *random_node(struct test *test, const char *others, int *operands);

#endif
