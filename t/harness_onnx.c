#include "harness_onnx.h"

#include <stdlib.h>

const char *join(struct test *test, const char *const *parts)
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

const char *integer(struct test *test, int field, int64_t value)
{
    return JOIN(varint(test, (uint64_t)field << 3), varint(test, (uint64_t)value));
}

const char *message(struct test *test, int field, const char *body)
{
    return JOIN(varint(test, (uint64_t)field << 3 | 2), varint(test, strlen(body) / 2), body);
}

const char *string(struct test *test, int field, const char *value)
{
    struct text hex = {.arena = &test->arena};
    while (*value)
        text_printf(&hex, "%02x", (unsigned char)*value++);
    return message(test, field, text_string(&hex));
}

const char *each(struct test *test, int field, enum listing_kind kind, const char *words)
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

const char *value(struct test *test, int field, const char *name, int type, const char *dims)
{
    return message(
        test, field,
        JOIN(string(test, 1, name),
             message(test, 2,
                     message(test, 1, JOIN(integer(test, 1, type), message(test, 2, each(test, 1, DIMS, dims)))))));
}

const char *tensor(struct test *test, const char *name, int type, const char *dims, const char *values)
{
    return JOIN(each(test, 1, INTEGERS, dims), integer(test, 2, type), string(test, 8, name),
                each(test, type == INT64 ? 7 : 5, INTEGERS, values));
}

const char *save(struct test *test, const char *hex, size_t size)
{
    unsigned char *bytes = NEW(&test->arena, unsigned char, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)strtol((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    return write_bytes(test, "model.onnx", bytes, size);
}

const char *model(struct test *test, int opset, const char *graph, const char *functions)
{
    return JOIN(integer(test, 1, 9), message(test, 7, graph), message(test, 8, integer(test, 2, opset)), functions);
}

struct costing *cost(struct test *test, const char *label, const char *hex, const char *settings)
{
    const char *path = save(test, hex, strlen(hex) / 2);
    struct costing *original = cost_file(test, path, settings),
                   *converted = cost_file(test, convert_file(test, path), settings);
    check(test, same_totals(original->result, converted->result), "%s: converts", label);
    costing_release(converted);
    return original;
}

void check_shape(struct test *test, const struct result *result, const char *name, const char *want)
{
    int id = plan_find_tensor(result->plan, &(struct nearest){.wanted = name});
    const char *got = id < 0 ? "absent" : shape_label(&result->tensors[id], &test->arena);
    check(test, equal(got, want), "%s is %s (got %s)", name, want, got);
}
