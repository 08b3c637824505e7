/* Putting an ONNX model together, field by field. */
#ifndef T_HARNESS_ONNX_H
#define T_HARNESS_ONNX_H

#include "harness.h"

enum { FLOAT = 1, UINT8, INT8, INT32 = 6, INT64, STRING, BOOLEAN, FLOAT16 };

/* A message is its bytes in hexadecimal, so that messages join as strings do. */
#define JOIN(...) join(test, (const char *[]){__VA_ARGS__, NULL})

const char *join(struct test *test, const char *const *parts);
const char *integer(struct test *test, int field, int64_t value);
const char *message(struct test *test, int field, const char *body);
const char *string(struct test *test, int field, const char *value);

/* One field for each word: integers, names ("~" is the empty one), or the dims of a shape. */
enum listing_kind { INTEGERS, NAMES, DIMS };
const char *each(struct test *test, int field, enum listing_kind kind, const char *words);

const char *value(struct test *test, int field, const char *name, int type, const char *dims);
const char *tensor(struct test *test, const char *name, int type, const char *dims, const char *values);
const char *save(struct test *test, const char *hex, size_t size);
const char *model(struct test *test, int opset, const char *graph, const char *functions);

/* Also checks that the model converts to YAML that costs the same. */
struct costing *cost(struct test *test, const char *label, const char *hex, const char *settings);
void check_shape(struct test *test, const struct result *result, const char *name, const char *want);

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

#endif
