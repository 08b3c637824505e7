/* Speed and memory, as ratios taken in one run. Usage: bench RESNET GRAPHCOST [FILE...], where each FILE is a
 * further model whose keys are timed. */
#include "../harness.h"

#include "base/clock.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <yaml.h>

enum { TRIES = 3, FRAME_MS = 16 };

struct bench {
    struct test *test;
    const char *resnet;
    string_array words;
};

static const char *flat_graph(struct test *test, int nodes)
{
    const char *path = write_text(test, arena_printf(&test->arena, "flat%d.yaml", nodes),
                                  "dims: {batch: 8}\ninputs: {n0: [batch, 64]}\nnodes:\n");
    FILE *file = fopen(path, "a");
    for (int i = 1; i < nodes; i += 4)
        fprintf(file,
                "- {name: n%d, op: linear, features: %d}\n- {name: n%d, op: gelu}\n- {name: n%d, op: linear, features: "
                "64}\n- {name: n%d, op: add, in: [n%d, n%d]}\n",
                i, 64 + i % 997, i + 1, i + 2, i + 3, i - 1, i + 2);
    fclose(file);
    return path;
}

/* One sum of many nodes, which all read one input. */
static const char *wide_graph(struct test *test, int operands)
{
    const char *path =
        write_text(test, arena_printf(&test->arena, "wide%d.yaml", operands), "inputs: {x: [64]}\nnodes:\n");
    FILE *file = fopen(path, "a");
    for (int i = 0; i < operands; i++)
        fprintf(file, "- {name: n%d, op: relu, in: x}\n", i);
    fputs("- op: sum\n  in:\n", file);
    for (int i = 0; i < operands; i++)
        fprintf(file, "  - n%d\n", i);
    fclose(file);
    return path;
}

/* y = Relu(x), beside an initializer of 2^28 floats whose data is a hole in the file. */
static const char *heavy_model(struct test *test)
{
    static const char head[] = "\x08\x09\x42\x02\x10\x11\x3a\x24\x0a\x0c\x0a\x01x\x12\x01y\x22\x04Relu\x5a\x0f\x0a\x01x"
                               "\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x04\x62\x03\x0a\x01y"
                               "\x3a\x97\x80\x80\x80\x04\x2a\x91\x80\x80\x80\x04\x08\x80\x80\x80\x80\x01\x10\x01\x42"
                               "\x01w\x4a\x80\x80\x80\x80\x04";
    const char *path = write_bytes(test, "heavy.onnx", head, sizeof head - 1);
    if (truncate(path, (off_t)sizeof head - 1 + (1 << 30)) != 0)
        fail(&test->fault, IN_FILE(path), "cannot extend it");
    return path;
}

/* Little-endian. */
static void put_number(FILE *file, int bytes, uint64_t value)
{
    for (int i = 0; i < bytes; i++)
        fputc((int)(value >> 8 * i & 0xFF), file);
}

static void put_string(FILE *file, const char *text)
{
    put_number(file, 8, strlen(text));
    fputs(text, file);
}

static void put_matrix(FILE *file, const char *name, uint64_t rows, uint64_t width)
{
    enum { Q4_K = 12 };
    put_string(file, name);
    put_number(file, 4, 2);
    put_number(file, 8, width);
    put_number(file, 8, rows);
    put_number(file, 4, Q4_K);
    put_number(file, 8, 0);
}

/* A Llama of 70B with a large tokenizer, whose 40 GB of data are a hole in the file. */
static const char *heavy_gguf(struct test *test)
{
    enum { LAYERS = 80, WIDTH = 8192, INNER = 28672, TOKENS = 250000, UINT32 = 4, STRING = 8, LIST = 9 };
    static const struct {
        const char *name;
        uint64_t size, columns;
    } sizes[] = {{"block_count", LAYERS, 0},
                 {"embedding_length", WIDTH, 0},
                 {"feed_forward_length", INNER, 0},
                 {"attention.head_count", 64, 0},
                 {"attention.head_count_kv", 8, 0}},
      matrices[] = {{"attn_q", WIDTH, WIDTH},      {"attn_k", 1024, WIDTH},    {"attn_v", 1024, WIDTH},
                    {"attn_output", WIDTH, WIDTH}, {"ffn_gate", INNER, WIDTH}, {"ffn_up", INNER, WIDTH},
                    {"ffn_down", WIDTH, INNER}};
    const char *path = write_text(test, "heavy.gguf", "GGUF");
    FILE *file = fopen(path, "a");
    put_number(file, 4, 3);
    put_number(file, 8, 1 + LAYERS * LENGTH(matrices));
    put_number(file, 8, 2 + LENGTH(sizes));
    put_string(file, "general.architecture");
    put_number(file, 4, STRING);
    put_string(file, "llama");
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        put_string(file, arena_printf(&test->arena, "llama.%s", sizes[i].name));
        put_number(file, 4, UINT32);
        put_number(file, 4, sizes[i].size);
    }
    put_string(file, "tokenizer.ggml.tokens");
    put_number(file, 4, LIST);
    put_number(file, 4, STRING);
    put_number(file, 8, TOKENS);
    for (int i = 0; i < TOKENS; i++)
        put_string(file, "a usual token");
    put_matrix(file, "token_embd.weight", TOKENS, WIDTH);
    for (int layer = 0; layer < LAYERS; layer++)
        for (size_t i = 0; i < LENGTH(matrices); i++)
            put_matrix(file, arena_printf(&test->arena, "blk.%d.%s.weight", layer, matrices[i].name), matrices[i].size,
                       matrices[i].columns);
    fclose(file);
    if (truncate(path, (off_t)40e9) != 0)
        fail(&test->fault, IN_FILE(path), "cannot extend it");
    return path;
}

/* The best time of `graphcost report`, and its peak memory. */
static double time_report(const struct bench *bench, const char *path, const char *fusion, double *bytes)
{
    double best = HUGE_VAL;
    for (int i = 0; i < TRIES; i++) {
        struct rusage usage;
        int status;
        double start = seconds_now();
        pid_t child = fork();
        if (!child) {
            dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
            execl(bench->words.at[0], "graphcost", "report", path, "--top", "10", "-f", fusion, (char *)NULL);
            _exit(127);
        }
        if (wait4(child, &status, 0, &usage) < 0 || status)
            fail(&bench->test->fault, IN_FILE(path), "graphcost did not cost it");
        best = fmin(best, seconds_now() - start);
        *bytes = (double)usage.ru_maxrss * 1024;
    }
    return best;
}

static double time_bare_parse(const char *path)
{
    double best = HUGE_VAL;
    for (int i = 0; i < TRIES; i++) {
        double start = seconds_now();
        FILE *file = fopen(path, "rb");
        yaml_parser_t parser;
        yaml_event_t event;
        yaml_parser_initialize(&parser);
        yaml_parser_set_input_file(&parser, file);
        for (bool more = true; more && yaml_parser_parse(&parser, &event); yaml_event_delete(&event))
            more = event.type != YAML_STREAM_END_EVENT;
        yaml_parser_delete(&parser);
        fclose(file);
        best = fmin(best, seconds_now() - start);
    }
    return best;
}

static double time_key(struct app *app, const char *key)
{
    struct arena arena = {0};
    double start = seconds_now();
    struct canvas canvas = canvas_new(&arena, 160, 50, false);
    app_key(app, key_named(key, strlen(key)));
    app_draw(app, &canvas);
    arena_free(&arena);
    return seconds_now() - start;
}

/* The slowest of the keys, each taken at its median over several rounds. */
static double slowest_key(struct test *test, const char *path, const char *settings, const char *names)
{
    enum { ROUNDS = 9 };
    struct request request = request_for(test, path, settings);
    struct app *app = app_open(&test->fault, &request, &DEFAULT_REPORT_OPTIONS);
    string_array keys = split_list(&test->arena, names, " ");
    double *times = NEW(&test->arena, double, keys.count *ROUNDS), slowest = 0;
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < keys.count; i++)
            times[i * ROUNDS + round] = time_key(app, keys.at[i]);
    for (int i = 0; i < keys.count; i++)
        slowest = fmax(slowest, median(times + (ptrdiff_t)i * ROUNDS, ROUNDS));
    app_close(app);
    return slowest;
}

/* The best time in which an edit of a weight is costed, with every node listed. */
static double time_edit(struct test *test, const char *path, const char *settings)
{
    enum { EDITS = 300 };
    struct request request = request_for(test, path, settings);
    struct project *project = project_open(&test->fault, &request);
    setting_array edited = settings_copy(&test->arena, &project->settings);
    double best = HUGE_VAL;
    for (int i = 1; i <= EDITS; i++) {
        settings_put(&test->arena, &edited,
                     (struct setting){"weight.exp", .value = arena_printf(&test->arena, "%d", i)});
        double start = seconds_now();
        costing_release(costing_new(&test->fault, project, &edited));
        best = fmin(best, seconds_now() - start);
    }
    project_release(project);
    return best;
}

/* The worse of the two ratios, without fusion and with it. */
static double chip_slowdown(struct test *test, const char *path)
{
    static const char *const jobs[] = {"dtype=i8", "dtype=i8 fusion=compiler"};
    double worst = 0;
    for (size_t i = 0; i < LENGTH(jobs); i++) {
        const char *chip =
            arena_printf(&test->arena, "%s array_rows=32 array_cols=32 buffer_bytes=256kB memory_pj=160", jobs[i]);
        worst = fmax(worst, time_edit(test, path, chip) / time_edit(test, path, jobs[i]));
    }
    return worst;
}

static void show(const char *what, double figure, const char *goal)
{
    printf("%-62s %8.2f  (%s)\n", what, figure, goal);
    fflush(stdout);
}

static void measure(void *context)
{
    struct bench *bench = context;
    struct test *test = bench->test;
    const char *small = flat_graph(test, 100000), *large = flat_graph(test, 1000000);
    double bytes, heavy_bytes;
    time_report(bench, heavy_model(test), "none", &heavy_bytes);
    show("MB to cost a model with 1 GiB of weights", heavy_bytes / 1e6, "at most 30");
    time_report(bench, heavy_gguf(test), "none", &heavy_bytes);
    show("MB to cost a GGUF file of 40 GB, with 250,000 tokens", heavy_bytes / 1e6, "at most 30");
    show("ResNet-50 on an array with a buffer, over a plain re-cost", chip_slowdown(test, bench->resnet), "at most 3");
    show("load and cost, over libyaml's bare parse", time_report(bench, small, "none", &bytes) / time_bare_parse(small),
         "at most 3.5");
    double short_time = time_report(bench, small, "compiler", &bytes);
    show("time for a million fused nodes, over 100,000", time_report(bench, large, "compiler", &bytes) / short_time,
         "at most 15");
    show("bytes a node", bytes / 1e6, "at most 1000");
    double narrow_time = time_report(bench, wide_graph(test, 10000), "compiler", &bytes);
    show("time for a fused node of 100,000 operands, over 10,000",
         time_report(bench, wide_graph(test, 100000), "compiler", &bytes) / narrow_time, "at most 15");
    show("scrolling a million nodes, over a thousand",
         slowest_key(test, large, "", "j PgDn G k g") / slowest_key(test, flat_graph(test, 1000), "", "j PgDn G k g"),
         "about 1");
    bench->words.at[0] = write_text(
        test, "llama-3.1-405b.json",
        "{\"model_type\": \"llama\", \"hidden_size\": 16384, \"intermediate_size\": 53248, \"num_hidden_layers\": 126,"
        "\"num_attention_heads\": 128, \"num_key_value_heads\": 8, \"vocab_size\": 128256, \"torch_dtype\": "
        "\"bfloat16\"}");
    for (int i = 0; i < bench->words.count; i++) {
        double slowest = slowest_key(test, bench->words.at[i], "preset=h100 fusion=flash",
                                     "Tab > < u Tab j Enter Esc 2 3 4 5 6 7 1 p j Esc");
        show(arena_printf(&test->arena, "slowest key, over a %d ms frame: %s", FRAME_MS, path_base(bench->words.at[i])),
             slowest * 1e3 / FRAME_MS, "below 1");
    }
}

int main(int argc, char **argv)
{
    struct test test;
    struct bench bench = {&test, argv[1], {(const char **)argv + 2, argc - 2, argc - 2}};
    if (argc < 3 || !test_open(&test))
        return 2;
    bool done = attempt(&test.fault, measure, &bench);
    if (!done)
        fprintf(stderr, "%s\n", test.fault.message);
    test_close(&test);
    return !done;
}
