/* The ONNX reader, on models that are put together here field by field. */
#include "harness_onnx.h"

#include <math.h>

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

    costing = cost(test, "a batch", hex, "dim.batch=3");
    const struct summary *summary = &costing->result->summary;
    check_equal(test, round(summary->items_per_s * summary->total_latency_ms), 3000, "its batch is its items");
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
