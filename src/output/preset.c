/* A device, as the script that defines it. */
#include "output/report.h"

#include "base/quote.h"

#include <stdlib.h>

enum { LINE_WIDTH = 120 };

struct writer {
    FILE *out;
    struct arena arena;
    int column, indent;
};

/* Four digits are more than any timing holds, but a short value was typed, and a `whole` one was never fitted. */
static const char *number(struct writer *writer, double value, bool whole)
{
    struct label exact = format_exact(value);
    char *text = arena_printf(&writer->arena, "%.4g", value);
    if (strlen(exact.text) <= 7 || (whole && strtod(text, NULL) != value))
        text = arena_strdup(&writer->arena, exact.text);
    char *exponent = strchr(text, 'e');
    if (exponent)
        text = arena_printf(&writer->arena, "%.*se%ld", (int)(exponent - text), text, strtol(exponent + 1, NULL, 10));
    return text;
}

/* Starts a new line if the text, and a closing " }," after it, would not fit. */
static void put_text(struct writer *writer, const char *text, int length, int indent)
{
    if (!writer->column || writer->column + 1 + length + 3 > LINE_WIDTH)
        writer->column = fprintf(writer->out, "\n%*s", indent - 1, "") - 1;
    writer->column += fprintf(writer->out, " %.*s", length, text);
}

static void put(struct writer *writer, const char *key, const char *value)
{
    const char *item = arena_printf(&writer->arena, "%s = %s,", key, value);
    put_text(writer, item, (int)strlen(item), writer->indent);
}

static void put_line(struct writer *writer, const char *key, const char *value)
{
    writer->column = 0;
    put(writer, key, value);
    writer->column = 0;
}

static void add(struct text *list, const char *key, const char *value)
{
    text_add_item(list, ", ", key ? arena_printf(list->arena, "%s = %s", key, value) : value);
}

/* Puts the list, unless it is empty, and empties it. No item holds ", ", so a long list may break there. */
static void put_list(struct writer *writer, const char *key, struct text *list)
{
    const char *rest = list->count ? arena_printf(&writer->arena, "%s = { %s },", key, text_string(list)) : "";
    bool breaks = writer->indent + (int)strlen(rest) + 3 > LINE_WIDTH;
    for (int indent = writer->indent; *rest; indent = writer->indent + 2) {
        const char *gap = breaks ? strstr(rest, ", ") : NULL;
        int length = gap ? (int)(gap - rest) + 1 : (int)strlen(rest);
        put_text(writer, rest, length, indent);
        rest += length + !!gap;
    }
    text_cut(list, 0);
}

static void add_traits(struct text *list, unsigned traits)
{
    for (int i = 0; i < TRAIT_COUNT; i++)
        if (traits >> i & 1)
            add(list, NULL, lua_quoted(list->arena, trait_names[i]));
}

static void put_range(struct writer *writer, const char *key, const double range[2])
{
    if (range[1])
        put(writer, key,
            arena_printf(&writer->arena, "{ %s, %s }", number(writer, range[0], true), number(writer, range[1], true)));
}

static void put_ops(struct writer *writer, const char *key, const struct op_set *set)
{
    struct text list = {.arena = &writer->arena};
    for (int i = 0; i < FAMILY_COUNT; i++)
        if (set->families >> i & 1)
            add(&list, NULL, lua_quoted(list.arena, family_names[i]));
    for (int i = 0; i < set->ops.count; i++)
        add(&list, NULL, lua_quoted(list.arena, set->ops.at[i]->name));
    add_traits(&list, set->traits);
    put_list(writer, key, &list);
}

static void put_kernel(struct writer *writer, const struct kernel *kernel)
{
    struct text list = {.arena = &writer->arena};
    writer->column = fprintf(writer->out, "\n    {") - 1;
    writer->indent = 6;
    put(writer, "name", lua_quoted(list.arena, kernel->name));
    put_ops(writer, "ops", &kernel->serves);
    put_ops(writer, "except", &kernel->except);
    add_traits(&list, kernel->needs);
    put_list(writer, "needs", &list);
    for (enum dtype dtype = F64; dtype < DTYPE_COUNT; dtype++)
        if (kernel->dtypes >> dtype & 1)
            add(&list, NULL, lua_quoted(list.arena, dtype_name(dtype)));
    put_list(writer, "dtypes", &list);
    for (int i = 0; i < 3 && kernel->tile[i]; i++)
        add(&list, NULL, number(writer, kernel->tile[i], true));
    put_list(writer, "tile", &list);
    put_range(writer, "n_range", kernel->n_range);
    put_range(writer, "k_range", kernel->k_range);
    put_range(writer, "optimal_size_range", kernel->size_range);
    for (int i = 0; i < SCALING_COUNT; i++)
        if (kernel->scaling[i].shape != CURVE_UNSET)
            add(&list, scaling_names[i],
                curve_name(kernel->scaling[i]) ? lua_quoted(list.arena, curve_name(kernel->scaling[i]))
                                               : number(writer, kernel->scaling[i].exponent, false));
    put_list(writer, "scalability", &list);
    if (kernel->pattern != SEQUENTIAL)
        put(writer, "memory_pattern", lua_quoted(list.arena, pattern_names[kernel->pattern]));
    for (const struct field *field = kernel_fields; field->name; field++)
        if (*field_in(kernel, field) != field->neutral)
            put(writer, field->name, number(writer, *field_in(kernel, field), false));
    fputs(" },", writer->out);
}

static void put_table(struct writer *writer, const char *key, struct text *list)
{
    writer->column = 0;
    put_list(writer, key, list);
    writer->column = 0;
}

static void put_measured(struct writer *writer, const struct device *device)
{
    struct text ops = {.arena = &writer->arena};
    fputs(device->measured.count ? "\n  measured = {" : "", writer->out);
    writer->indent = 4;
    for (enum dtype dtype = F64; dtype < DTYPE_COUNT; dtype++) {
        for (int i = 0; i < device->measured.count; i++)
            if (device->measured.at[i].dtype == dtype)
                add(&ops, NULL, lua_quoted(ops.arena, device->measured.at[i].op));
        put_table(writer, dtype_name(dtype), &ops);
    }
    fputs(device->measured.count ? "\n  }," : "", writer->out);
}

/* Lua's \z joins a string's lines. */
static void put_timings(struct writer *writer, const struct kernel *kernel)
{
    char *text = arena_strdup(&writer->arena, timings_text(&writer->arena, kernel->timings)), *rest = NULL;
    int column = fprintf(writer->out, "\n    [%s] = \"", lua_quoted(&writer->arena, kernel->name)) - 1;
    for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        column += fprintf(writer->out, "%s", word == text ? "" : " ");
        if (column + (int)strlen(word) + 3 > LINE_WIDTH)
            column = fprintf(writer->out, "\\z\n      ") - 3;
        column += fprintf(writer->out, "%s", word);
    }
    fputs("\",", writer->out);
}

static void put_timed(struct writer *writer, const struct device *device)
{
    int count = 0;
    EACH (const struct kernel, kernel, device->kernels) {
        if (!kernel->timings || kernel->timings->preset != device)
            continue;
        fputs(count++ ? "" : "\n  timed = {", writer->out);
        put_timings(writer, kernel);
    }
    fputs(count ? "\n  }," : "", writer->out);
}

/* Both came from one base, so only what `fit` or a setting changes can differ. */
static bool kernel_equals(const struct kernel *a, const struct kernel *b)
{
    bool same = a->name == b->name && a->pattern == b->pattern;
    for (const struct field *field = kernel_fields; field->name; field++)
        same &= *field_in(a, field) == *field_in(b, field);
    for (int i = 0; i < 3; i++)
        same &= a->tile[i] == b->tile[i] && a->scaling[i].exponent == b->scaling[i].exponent;
    for (int i = 0; i < 2; i++)
        same &=
            a->size_range[i] == b->size_range[i] && a->n_range[i] == b->n_range[i] && a->k_range[i] == b->k_range[i];
    return same;
}

static void put_by_dtype(struct writer *writer, const char *name, const double *values, const double *of_base)
{
    struct text list = {.arena = &writer->arena};
    for (enum dtype dtype = F64; dtype < DTYPE_COUNT; dtype++)
        if (values[dtype] || of_base[dtype])
            add(&list, dtype_name(dtype), number(writer, values[dtype], false));
    put_table(writer, name, &list);
}

void write_preset(FILE *out, const struct device *device, const struct device *base)
{
    struct writer writer = {.out = out, .indent = 2};
    struct text list = {.arena = &writer.arena};
    fputs("graphcost.preset {", out);
    put_line(&writer, "name", lua_quoted(list.arena, device->name));
    put_line(&writer, "base", lua_quoted(list.arena, base->name));
    put_line(&writer, "description", lua_quoted(list.arena, device->description));
    /* Left out, a GPU's cache_bandwidth would be scaled from its base's. */
    for (const struct field *field = device_fields; field->name; field++)
        if (*field_in(device, field) != *field_in(base, field) ||
            (base->cores && equal(field->name, "cache_bandwidth")))
            put(&writer, field->name,
                field->choices ? lua_quoted(list.arena, field_choice(device, field))
                               : number(&writer, *field_in(device, field), !field->fitted));
    put_by_dtype(&writer, "matrix_gflops", device->matrix_gflops, base->matrix_gflops);
    put_by_dtype(&writer, "mac_pj", device->mac_pj, base->mac_pj);
    for (int i = 0; i < CLASS_COUNT; i++)
        if (device->weights[i] != base->weights[i])
            add(&list, class_names[i], number(&writer, device->weights[i], false));
    put_table(&writer, "weights", &list);
    for (int i = 0; i < PATTERN_COUNT; i++)
        if (device->pattern_factors[i] != base->pattern_factors[i])
            add(&list, pattern_names[i], number(&writer, device->pattern_factors[i], false));
    put_table(&writer, "pattern_factors", &list);
    if (device->untimed_range.low != base->untimed_range.low || device->untimed_range.high != base->untimed_range.high)
        put_range(&writer, "untimed_range", (double[]){device->untimed_range.low, device->untimed_range.high});
    put_measured(&writer, device);
    put_timed(&writer, device);
    fputs("\n  kernels = {", out);
    for (int i = 0; i < device->kernels.count; i++)
        if (i >= base->kernels.count || !kernel_equals(&device->kernels.at[i], &base->kernels.at[i]))
            put_kernel(&writer, &device->kernels.at[i]);
    fputs("\n  },\n}\n", out);
    arena_free(&writer.arena);
}
