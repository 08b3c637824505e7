#include "harness.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

bool test_open(struct test *test)
{
    *test = (struct test){.folder = "/tmp/graphcost-test-XXXXXX"};
    return mkdtemp(test->folder) && setenv("XDG_STATE_HOME", test->folder, true) == 0;
}

void test_close(struct test *test)
{
    for (int i = 0; i < test->files.count; i++)
        unlink(test->files.at[i]);
    rmdir(test->folder);
    arena_free(&test->arena);
}

int run_tests(void (*body)(void *test))
{
    struct test test;
    if (!test_open(&test))
        return 1;
    if (!attempt(&test.fault, body, &test))
        check(&test, false, "stopped: %s", test.fault.message);
    printf("1..%d\n", test.count);
    test_close(&test);
    return 0;
}

bool check(struct test *test, bool holds, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    printf("%s %d - ", holds ? "ok" : "not ok", ++test->count);
    vprintf(format, args);
    putchar('\n');
    va_end(args);
    return holds;
}

void check_equal(struct test *test, double got, double want, const char *label)
{
    if (!check(test, got == want, "%s", label))
        printf("# got %.17g, not %.17g\n", got, want);
}

const char *write_bytes(struct test *test, const char *name, const void *bytes, size_t size)
{
    const char *path = arena_printf(&test->arena, "%s/%s", test->folder, name);
    FILE *file = fopen(path, "w");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0)
        fail(&test->fault, IN_FILE(path), "cannot write it");
    PUSH(&test->arena, test->files, path);
    return path;
}

const char *write_text(struct test *test, const char *name, const char *text)
{
    return write_bytes(test, name, text, strlen(text));
}

struct request request_for(struct test *test, const char *path, const char *settings)
{
    struct request request = {.path = path, .no_config = true};
    string_array pairs = split_list(&test->arena, settings, " ");
    for (int i = 0; i < pairs.count; i++)
        if (*pairs.at[i])
            settings_put(&test->arena, &request.settings, setting_parse(&test->arena, &test->fault, "", pairs.at[i]));
    return request;
}

struct costing *cost_file(struct test *test, const char *path, const char *settings)
{
    struct request request = request_for(test, path, settings);
    struct project *project = project_open(&test->fault, &request);
    struct costing *costing = costing_try(&test->fault, project, &project->settings);
    project_release(project);
    if (!costing)
        fail_again(&test->fault);
    return costing;
}

const char *convert_file(struct test *test, const char *path)
{
    struct costing *costing = cost_file(test, path, "");
    const char *converted = write_text(test, "converted.yaml", "");
    FILE *file = fopen(converted, "w");
    write_graph(file, costing->project->graph, &costing->result->config, converted);
    fclose(file);
    costing_release(costing);
    return converted;
}

bool same_totals(const struct result *a, const struct result *b)
{
    for (const struct total *total = totals; total->key; total++) {
        double x = total_value(&a->summary, total), y = total_value(&b->summary, total);
        if (x != y && !(isnan(x) && isnan(y)))
            return false;
    }
    return true;
}

int random_below(struct test *test, int limit)
{
    test->seed = hash_mix(test->seed, 1);
    return (int)((test->seed >> 20) % (uint64_t)limit);
}

const char *random_choice(struct test *test, const char *choices)
{
    string_array list = split_list(&test->arena, choices, "|");
    return list.at[random_below(test, list.count)];
}

const char *random_node(struct test *test, const char *others, int *operands)
{
    static const struct {
        const char *keys;
        int operands;
    } usual[] = {
        {"op: relu", 1},       {"op: exp", 1},
        {"op: add", 2},        {"op: mul", 2},
        {"op: sum", 3},        {"op: matmul", 2},
        {"op: softmax", 1},    {"op: transpose", 1},
        {"op: identity", 1},   {"op: linear, features: n", 1},
        {"op: layer_norm", 1},
    };
    string_array own = split_list(&test->arena, others, "|");
    int kind = random_below(test, own.count + (int)LENGTH(usual));
    *operands = kind < own.count ? 1 : usual[kind - own.count].operands;
    return kind < own.count ? own.at[kind] : usual[kind - own.count].keys;
}
