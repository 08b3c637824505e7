/* A device, as the script that defines it. */
#include "report/report.h"

#include "base/quote.h"

#include <stdlib.h>

enum { LINE_WIDTH = 120 };

struct writer {
    FILE *out;
    struct arena arena;
    int column, indent;
};

/* Four digits are more than any timing holds, but a value that was typed keeps all of its own. */
static const char *number(struct writer *writer, double value)
{
    struct label exact = format_exact(value);
    bool typed = strlen(exact.text) <= 7;
    char *text = typed ? arena_strdup(&writer->arena, exact.text) : arena_printf(&writer->arena, "%.4g", value),
         *exponent = strchr(text, 'e');
    if (exponent)
        text = arena_printf(&writer->arena, "%.*se%ld", (int)(exponent - text), text, strtol(exponent + 1, NULL, 10));
    return text;
}

static void put(struct writer *writer, const char *key, const char *value)
{
    const char *item = arena_printf(&writer->arena, "%s = %s,", key, value);
    bool fits = writer->column && writer->column + 1 + (int)strlen(item) + 3 <= LINE_WIDTH;
    if (!fits)
        writer->column = fprintf(writer->out, "\n%*s", writer->indent - 1, "") - 1;
    writer->column += fprintf(writer->out, " %s", item);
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

/* Puts the list, unless it is empty, and empties it. */
static void put_list(struct writer *writer, const char *key, struct text *list)
{
    if (list->count)
        put(writer, key, arena_printf(&writer->arena, "{ %s }", text_string(list)));
    text_cut(list, 0);
}

static void put_ops(struct writer *writer, const char *key, const struct op_set *set)
{
    struct text list = {.arena = &writer->arena};
    for (int i = 0; i < FAMILY_COUNT; i++)
        if (set->families >> i & 1)
            add(&list, NULL, lua_quoted(list.arena, family_names[i]));
    for (int i = 0; i < set->ops.count; i++)
        add(&list, NULL, lua_quoted(list.arena, set->ops.at[i]->name));
    if (set->depthwise)
        add(&list, NULL, "\"depthwise\"");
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
    for (enum dtype dtype = F64; dtype < DTYPE_COUNT; dtype++)
        if (kernel->dtypes >> dtype & 1)
            add(&list, NULL, lua_quoted(list.arena, dtype_name(dtype)));
    put_list(writer, "dtypes", &list);
    for (int i = 0; i < 3 && kernel->tile[i]; i++)
        add(&list, NULL, number(writer, kernel->tile[i]));
    put_list(writer, "tile", &list);
    for (int i = 0; i < 2 && kernel->size_range[1]; i++)
        add(&list, NULL, number(writer, kernel->size_range[i]));
    put_list(writer, "optimal_size_range", &list);
    for (int i = 0; i < SCALING_COUNT; i++)
        if (kernel->scaling[i].shape != CURVE_UNSET)
            add(&list, scaling_names[i],
                curve_name(kernel->scaling[i]) ? lua_quoted(list.arena, curve_name(kernel->scaling[i]))
                                               : number(writer, kernel->scaling[i].exponent));
    put_list(writer, "scalability", &list);
    if (kernel->pattern != SEQUENTIAL)
        put(writer, "memory_pattern", lua_quoted(list.arena, pattern_names[kernel->pattern]));
    for (const struct field *field = kernel_fields; field->name; field++)
        if (*field_in(kernel, field) != field->neutral)
            put(writer, field->name, number(writer, *field_in(kernel, field)));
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

void write_preset(FILE *out, const struct device *device, const struct device *base)
{
    struct writer writer = {.out = out, .indent = 2};
    struct text list = {.arena = &writer.arena};
    fputs("graphcost.preset {", out);
    put_line(&writer, "name", lua_quoted(list.arena, device->name));
    put_line(&writer, "base", lua_quoted(list.arena, base->name));
    put_line(&writer, "description", lua_quoted(list.arena, device->description));
    for (const struct field *field = device_fields; field->name; field++)
        if (*field_in(device, field) != *field_in(base, field))
            put(&writer, field->name, number(&writer, *field_in(device, field)));
    for (enum dtype dtype = F64; dtype < DTYPE_COUNT; dtype++)
        if (device->matrix_gflops[dtype])
            add(&list, dtype_name(dtype), number(&writer, device->matrix_gflops[dtype]));
    put_table(&writer, "matrix_gflops", &list);
    for (int i = 0; i < CLASS_COUNT; i++)
        if (device->weights[i] != base->weights[i])
            add(&list, class_names[i], number(&writer, device->weights[i]));
    put_table(&writer, "weights", &list);
    for (int i = 0; i < PATTERN_COUNT; i++)
        if (device->pattern_factors[i] != base->pattern_factors[i])
            add(&list, pattern_names[i], number(&writer, device->pattern_factors[i]));
    put_table(&writer, "pattern_factors", &list);
    put_measured(&writer, device);
    fputs("\n  kernels = {", out);
    for (int i = 0; i < device->kernels.count; i++)
        put_kernel(&writer, &device->kernels.at[i]);
    fputs("\n  },\n}\n", out);
    arena_free(&writer.arena);
}
