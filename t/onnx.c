/* The ONNX reader, on models that are put together here field by field. */
#include "harness.h"

#include <stdlib.h>

enum { FLOAT = 1, UINT8, INT8, INT64 = 7, STRING, BOOLEAN, FLOAT16 };

/* A message is its bytes in hexadecimal, so that messages join as strings do. */
#define JOIN(...) join(test, (const char *[]){__VA_ARGS__, NULL})

static const char *join(struct test *test, const char *const *parts)
{
    struct text text = {.arena = &test->arena};
    while (*parts)
        text_add(&text, *parts++);
    return text_string(&text);
}

static const char *varint(struct test *test, uint64_t value)
{
    return arena_printf(&test->arena, "%02x%s", (unsigned)(value & 127) | (value > 127 ? 128U : 0),
                        value > 127 ? varint(test, value >> 7) : "");
}

static const char *integer(struct test *test, int field, int64_t value)
{
    return JOIN(varint(test, (uint64_t)field << 3), varint(test, (uint64_t)value));
}

static const char *message(struct test *test, int field, const char *body)
{
    return JOIN(varint(test, (uint64_t)field << 3 | 2), varint(test, strlen(body) / 2), body);
}

static const char *string(struct test *test, int field, const char *value)
{
    struct text hex = {.arena = &test->arena};
    while (*value)
        text_printf(&hex, "%02x", (unsigned char)*value++);
    return message(test, field, text_string(&hex));
}

/* One field for each word: integers, names ("~" is the empty one), or the dims of a shape. */
enum listing_kind { INTEGERS, NAMES, DIMS };

static const char *each(struct test *test, int field, enum listing_kind kind, const char *words)
{
    string_array list = split_list(&test->arena, words, " ");
    const char *all = "";
    for (int i = 0; *words && i < list.count; i++) {
        int64_t number = 0;
        bool is_number = parse_integer(list.at[i], &number);
        const char *word = equal(list.at[i], "~") ? "" : list.at[i];
        all = JOIN(all, kind == INTEGERS ? integer(test, field, number)
                        : kind == NAMES
                            ? string(test, field, word)
                            : message(test, field, is_number ? integer(test, 1, number) : string(test, 2, word)));
    }
    return all;
}

static const char *value(struct test *test, int field, const char *name, int type, const char *dims)
{
    return message(
        test, field,
        JOIN(string(test, 1, name),
             message(test, 2,
                     message(test, 1, JOIN(integer(test, 1, type), message(test, 2, each(test, 1, DIMS, dims)))))));
}

static const char *tensor(struct test *test, const char *name, int type, const char *dims, const char *values)
{
    return JOIN(each(test, 1, INTEGERS, dims), integer(test, 2, type), string(test, 8, name),
                each(test, type == INT64 ? 7 : 5, INTEGERS, values));
}

#define INPUT(name, type, dims) value(test, 11, name, type, dims)
#define OUTPUT(name) message(test, 12, string(test, 1, name))
#define INITIALIZER(...) message(test, 5, tensor(test, __VA_ARGS__))
#define ATTR(name, type, content) message(test, 5, JOIN(string(test, 1, name), integer(test, 20, type), content))
#define INT(name, number) ATTR(name, 2, integer(test, 3, number))
#define INTS(name, words) ATTR(name, 7, each(test, 8, INTEGERS, words))
#define BODY(name, ...) ATTR(name, 5, message(test, 6, JOIN(__VA_ARGS__)))
#define NODE_IN(field, op, in, out, ...) \
    message(test, field, JOIN(each(test, 1, NAMES, in), each(test, 2, NAMES, out), string(test, 4, op), __VA_ARGS__))
#define NODE(...) NODE_IN(1, __VA_ARGS__)
#define RUNTIME string(test, 7, "com.microsoft")

static const char *save(struct test *test, const char *hex, size_t size)
{
    unsigned char *bytes = NEW(&test->arena, unsigned char, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)strtol((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    return write_bytes(test, "model.onnx", bytes, size);
}

static const char *model(struct test *test, int opset, const char *graph, const char *functions)
{
    return JOIN(integer(test, 1, 9), message(test, 7, graph), message(test, 8, integer(test, 2, opset)), functions);
}

/* Also checks that the model converts to YAML that costs the same. */
static struct costing *cost(struct test *test, const char *label, const char *hex, const char *settings)
{
    const char *path = save(test, hex, strlen(hex) / 2);
    struct costing *original = cost_file(test, path, settings),
                   *converted = cost_file(test, convert_file(test, path), settings);
    check(test, same_totals(original->result, converted->result), "%s: converts", label);
    costing_release(converted);
    return original;
}

static void check_shape(struct test *test, const struct result *result, const char *name, const char *want)
{
    int id = plan_find_tensor(result->plan, &(struct nearest){.wanted = name});
    const char *got = id < 0 ? "absent" : shape_label(&result->tensors[id], &test->arena);
    check(test, equal(got, want), "%s is %s (got %s)", name, want, got);
}

static void shape_arithmetic(struct test *test)
{
    const char *scopes = message(
        test, 9,
        JOIN(string(test, 1, "pkg.torch.onnx.name_scopes"), string(test, 2, "['', 'm', 'm.h.5', 'm.h.5.attn', 'mm']")));
    const char *hex = model(
        test, 17,
        JOIN(INPUT("x", FLOAT16, "batch seq 8"), INITIALIZER("w", FLOAT16, "8 6", ""),
             INITIALIZER("first", INT64, "2", "0 1"), NODE("MatMul", "x w", "p", scopes), NODE("Shape", "p", "s", ""),
             NODE("Gather", "s first", "lead", ""),
             NODE("Constant", "", "tail", ATTR("value", 4, message(test, 5, tensor(test, "", INT64, "2", "2 -1")))),
             NODE("Concat", "lead tail", "target", INT("axis", 0)), NODE("Reshape", "p target", "y", ""), OUTPUT("y")),
        "");
    struct costing *costing = cost(test, "shape arithmetic", hex, "dim.seq=5");
    const struct result *result = costing->result;
    check_shape(test, result, "y", "1x5x2x3");
    check_equal(test, result->summary.param_bytes, 8 * 6 * 2, "shape operands are not params");
    check_equal(test, result->summary.launches, 1, "and computing them is free");
    check(test, result->warnings.count == 1 && strstr(result->warnings.at[0], "assumed batch=1,"),
          "an open dim is reported as assumed");
    check(test, equal(plan_block_path(result->plan, &test->arena, 0), "m/h.5/attn"),
          "the exporter's scopes give the blocks");
    costing_release(costing);

    costing = cost(test, "an open dim",
                   model(test, 17,
                         JOIN(INPUT("x", FLOAT, "n features"), INITIALIZER("w", FLOAT, "77 2", ""),
                              NODE("MatMul", "x w", "y", ""), OUTPUT("y")),
                         ""),
                   "");
    check_shape(test, costing->result, "x", "1x77");
    costing_release(costing);

    hex = model(test, 17, JOIN(INPUT("x", FLOAT, "3"), NODE("Relu", "x", "y", ""), OUTPUT("y")), "");
    costing = cost(test, "no initializers and no attributes", hex, "");
    check_shape(test, costing->result, "y", "3");
    costing_release(costing);
}

static void old_opsets(struct test *test)
{
    struct costing *costing = cost(
        test, "opset 6",
        model(test, 6,
              JOIN(INPUT("x", FLOAT, "2 3 4"), INPUT("b", FLOAT, "3"), INITIALIZER("b", FLOAT, "3", ""),
                   NODE("Add", "x b", "sum", INT("broadcast", 1), INT("axis", 1)), NODE("Softmax", "sum", "soft", ""),
                   NODE("Unsqueeze", "soft", "y", INTS("axes", "0")), OUTPUT("y")),
              ""),
        "");
    check_shape(test, costing->result, "y", "1x2x3x4");
    check_equal(test, costing->result->summary.param_count, 3, "an initializer listed as an input is a param");
    check_equal(test, costing->result->nodes[1].work->counts[CMP], 2 * (12 - 1),
                "an old softmax spans all the later axes");
    costing_release(costing);
}

static void control_flow(struct test *test)
{
    const char *body = BODY("body", INPUT("i", INT64, ""), INPUT("go", BOOLEAN, ""), INPUT("h", FLOAT, "2 4"),
                            NODE("If", "yes", "next", BODY("then_branch", NODE("MatMul", "h w", "a", ""), OUTPUT("a")),
                                 BODY("else_branch", NODE("Reshape", "h bad", "b", ""), OUTPUT("b"))),
                            OUTPUT("go"), OUTPUT("next"), OUTPUT("next"));
    const char *shared =
        JOIN(INPUT("x", FLOAT, "2 4"), INITIALIZER("w", FLOAT, "4 4", ""), INITIALIZER("yes", BOOLEAN, "", "1"),
             INITIALIZER("bad", INT64, "1", "7"), NODE("Loop", "n ~ x", "y all", body), OUTPUT("all"));
    struct costing *costing =
        cost(test, "a loop", model(test, 17, JOIN(shared, INITIALIZER("n", INT64, "", "6")), ""), "");
    check_equal(test, costing->result->summary.total_macs, 6 * 2 * 4 * 4,
                "a body sees outer tensors, and an untaken branch raises no error");
    check_shape(test, costing->result, "all", "6x2x4");
    costing_release(costing);
    costing = cost(test, "an open loop", model(test, 17, JOIN(shared, INPUT("n", INT64, "")), ""), "");
    check_equal(test, costing->result->summary.unknown_nodes, 2,
                "without a trip count, a loop and its work are unknown");
    costing_release(costing);

    const char *function = message(test, 25,
                                   JOIN(string(test, 1, "Join"), string(test, 10, "local"), string(test, 4, "a"),
                                        string(test, 5, "b"), NODE_IN(7, "Relu", "a", "t", ""),
                                        NODE_IN(7, "Concat", "t t", "b", ATTR("axis", 2, string(test, 21, "along")))));
    costing =
        cost(test, "functions",
             model(test, 18,
                   JOIN(INPUT("x", FLOAT, "2 3"), NODE("Join", "x", "y", string(test, 7, "local"), INT("along", 0)),
                        NODE("Join", "y", "z", string(test, 7, "local"), INT("along", 1)), OUTPUT("z")),
                   function),
             "");
    check_shape(test, costing->result, "z", "4x6");
    check_equal(test, costing->result->summary.total_flops, 6 + 12, "a function is expanded at each call");
    costing_release(costing);
}

static void quantised(struct test *test)
{
    struct costing *costing =
        cost(test, "quantised",
             model(test, 21,
                   JOIN(INPUT("q", INT8, "2 64"), INITIALIZER("w", INT8, "64 64", ""), INITIALIZER("s", FLOAT, "", ""),
                        INITIALIZER("packed", UINT8, "10 2 16", ""), INITIALIZER("scales", FLOAT, "20", ""),
                        NODE("DequantizeLinear", "q s", "x", ""), NODE("DequantizeLinear", "w s", "real", ""),
                        NODE("MatMul", "x real", "p", ""),
                        NODE("MatMulNBits", "p packed scales", "y", RUNTIME, INT("K", 64), INT("N", 10), INT("bits", 4),
                             INT("block_size", 32)),
                        OUTPUT("y")),
                   ""),
             "");
    const struct result *result = costing->result;
    check(test, result->nodes[2].work->dtype == I8 && result->nodes[3].work->dtype == F32,
          "a product of dequantised operands runs in integers");
    check_equal(test, result->summary.param_count, 64 * 64 + 64 * 10 + 20, "packed params count as their values");
    check_equal(test, result->summary.param_bytes, 64 * 64 + 32 * 10 + 80, "at their stored size");
    check_equal(test, result->summary.total_macs, 2 * 64 * 64 + 2 * 64 * 10, "with the same arithmetic");
    costing_release(costing);
}

static void unknown_operators(struct test *test)
{
    const char *hex =
        model(test, 17,
              JOIN(INPUT("x", FLOAT, "n 3"), INPUT("words", STRING, "2"),
                   NODE("Mystery", "x", "m", string(test, 7, "vendor")), value(test, 13, "m", FLOAT, "n 5"),
                   NODE("Relu", "m", "y", ""), NODE("Identity", "words", "same", ""), OUTPUT("y")),
              "");
    struct costing *costing = cost(test, "unknown", hex, "dim.n=4");
    check_equal(test, costing->result->summary.unknown_nodes, 2, "an unknown operator and a string are unknown");
    check_equal(test, costing->result->summary.total_flops, 4 * 5, "the stored shape lets the rest be costed");
    costing_release(costing);
    costing = cost(test, "a stale shape", hex, "shape.x=9,9");
    check_shape(test, costing->result, "y", "?");
    costing_release(costing);
}

struct cut {
    struct test *test;
    const char *path;
};

static void open_cut(void *context)
{
    struct cut *cut = context;
    costing_release(cost_file(cut->test, cut->path, ""));
}

static void truncation(struct test *test)
{
    const char *hex = model(test, 17, JOIN(INPUT("x", FLOAT, "2"), NODE("Relu", "x", "y", ""), OUTPUT("y")), "");
    size_t refused = 0, size = strlen(hex) / 2;
    for (size_t length = 0; length < size; length++)
        refused += !attempt(&test->fault, open_cut, &(struct cut){test, save(test, hex, length)}) &&
                   strstr(test->fault.message, "truncated");
    check_equal(test, (double)refused, (double)size, "a file cut off anywhere is called truncated");
}

static void all(void *test)
{
    shape_arithmetic(test);
    old_opsets(test);
    control_flow(test);
    quantised(test);
    unknown_operators(test);
    truncation(test);
}

int main(void)
{
    return run_tests(all);
}
