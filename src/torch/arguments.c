/* A program's tensors and arguments, from their JSON. */
#include "torch/program.h"

#include <math.h>

/* By the archive's numbers for scalar types. */
static const enum dtype dtypes[] = {
    [1] = U8,  [2] = I8,   [3] = I16,   [4] = I32,   [5] = I64,   [6] = F16,  [7] = F32,
    [8] = F64, [10] = C64, [11] = C128, [12] = BOOL, [13] = BF16, [28] = U16, [29] = F8,
    [30] = F8, [31] = F8,  [32] = F8,   [33] = F8,   [34] = U32,  [35] = U64,
};

static enum dtype read_dtype(const json_t *json)
{
    json_int_t code = json_integer_value(json);
    return code > 0 && code < (json_int_t)LENGTH(dtypes) ? dtypes[code] : DTYPE_DEFAULT;
}

/* NULL unless all are understood. */
static struct aten_size *read_sizes(struct program *program, const json_t *list, size_t count)
{
    struct aten_size *sizes = NEW(program->scratch, struct aten_size, count + 1);
    for (size_t i = 0; i < count; i++)
        if (!read_size(program, json_array_get(list, i), &sizes[i]))
            return NULL;
    return sizes;
}

const char *unique_name(struct program *program, const char *stem)
{
    struct graph *graph = program->loader->graph;
    const json_t *top_names = MEMBER(MEMBER(program->module, "graph"), "tensor_values");
    symbol first = graph_intern(graph, stem), name = first;
    int made = MAX(map_get(&program->taken, first), 0);
    while (map_get(&program->taken, name) >= 0 || MEMBER(top_names, graph_name(graph, name)))
        name = graph_intern(graph, arena_printf(program->scratch, "%s_%d", stem, ++made));
    map_put(program->scratch, &program->taken, name, 0);
    map_put(program->scratch, &program->taken, first, made);
    return graph_name(graph, name);
}

void bind_tensor(struct subgraph *subgraph, const char *name, struct aten_tensor *tensor)
{
    struct arena *scratch = subgraph->program->scratch;
    if (intern(scratch, &subgraph->names, name) <= subgraph->tensors.count)
        fail_damaged(subgraph->program, "it has a second tensor named", name);
    PUSH(scratch, subgraph->tensors, tensor);
}

struct aten_tensor *find_tensor(const struct subgraph *subgraph, const char *name)
{
    symbol id = symbol_find(&subgraph->names, name);
    return id ? subgraph->tensors.at[id - 1] : NULL;
}

struct aten_tensor *define_tensor(struct subgraph *subgraph, const char *name)
{
    struct program *program = subgraph->program;
    const json_t *meta = MEMBER(MEMBER(subgraph->json, "tensor_values"), name), *sizes = MEMBER(meta, "sizes");
    struct aten_tensor *tensor = NEW(program->scratch, struct aten_tensor, 1);
    size_t rank = json_array_size(sizes);
    if (!*name || !json_is_array(sizes))
        fail_damaged(program, "it records no sizes for", name);
    if (rank > MAX_RANK)
        fail(program->loader->fault, program->place, "'%s' has more than %d axes, which is the limit", name, MAX_RANK);
    tensor->name = graph_intern(program->loader->graph, subgraph->depth ? unique_name(program, name) : name);
    tensor->dtype = read_dtype(MEMBER(meta, "dtype"));
    tensor->sizes = read_sizes(program, sizes, rank);
    tensor->strides = tensor->sizes ? read_sizes(program, MEMBER(meta, "strides"), rank) : NULL;
    tensor->rank = tensor->sizes ? (int)rank : -1;
    bind_tensor(subgraph, name, tensor);
    return tensor;
}

void declare_tensor(struct subgraph *subgraph, const struct aten_tensor *tensor, enum role role)
{
    struct loader *loader = subgraph->program->loader;
    graph_declare(
        loader->graph, subgraph->block,
        (struct declaration){tensor->name, role, tensor->dtype, .shapeless = tensor->rank < 0 && role == ROLE_STORED,
                             .opaque = tensor->rank < 0 && role != ROLE_STORED, .place = subgraph->program->place,
                             .shape = aten_numbers(loader, subgraph->block, tensor->sizes, MAX(tensor->rank, 0))});
}

/* An argument is an object with one key, which says its kind. A lone value is read as a list of one. */
struct tagged {
    const char *tag;
    const json_t *value;
    int count;
};

static struct tagged untag(const json_t *json)
{
    void *first = json_object_iter((json_t *)json);
    const json_t *value = json_object_iter_value(first);
    return (struct tagged){first ? json_object_iter_key(first) : "", value,
                           json_is_array(value) ? (int)json_array_size(value) : 1};
}

static const json_t *item_of(struct tagged tagged, int i)
{
    return json_is_array(tagged.value) ? json_array_get(tagged.value, (size_t)i) : tagged.value;
}

static void add_tensor_names(struct arena *arena, const json_t *argument, string_array *names)
{
    struct tagged tagged = untag(argument);
    for (int i = 0; strstr(tagged.tag, "tensor") && i < tagged.count; i++) {
        const json_t *item = item_of(tagged, i), *optional = MEMBER(item, "as_tensor");
        PUSH(arena, *names, json_string_value(MEMBER(optional ? optional : item, "name")));
    }
}

string_array tensor_names(struct arena *arena, const json_t *arguments)
{
    string_array names = {0};
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        const json_t *item = json_array_get(arguments, i);
        add_tensor_names(arena, MEMBER(item, "arg") ? MEMBER(item, "arg") : item, &names);
    }
    return names;
}

static struct aten_arg read_tensors(struct subgraph *subgraph, const json_t *json)
{
    string_array names = {0};
    add_tensor_names(subgraph->program->scratch, json, &names);
    struct aten_tensor **tensors = NEW(subgraph->program->scratch, struct aten_tensor *, names.count);
    for (int i = 0; i < names.count; i++)
        if (names.at[i] && !(tensors[i] = find_tensor(subgraph, names.at[i])))
            fail_damaged(subgraph->program, "a call reads the undefined tensor", names.at[i]);
    return (struct aten_arg){.kind = ATEN_TENSORS, .count = names.count, .tensors = tensors};
}

/* A symbolic integer or switch is a name in one of the subgraph's tables. */
static struct aten_arg read_ints(struct subgraph *subgraph, struct tagged tagged)
{
    const json_t *table = MEMBER(subgraph->json, strstr(tagged.tag, "bool") ? "sym_bool_values" : "sym_int_values");
    struct aten_size *ints = NEW(subgraph->program->scratch, struct aten_size, tagged.count);
    for (int i = 0; i < tagged.count; i++) {
        const json_t *item = item_of(tagged, i), *named = MEMBER(table, member_text(item, "as_name"));
        if (!json_is_object(item))
            ints[i] = aten_fixed(json_integer_value(item) + json_is_true(item));
        else if (!read_size(subgraph->program, named ? named : item, &ints[i]))
            return (struct aten_arg){.kind = ATEN_TEXT, .count = 1, .text = "?"};
    }
    return (struct aten_arg){.kind = ATEN_INTS, .count = tagged.count, .ints = ints};
}

/* Infinities are written as text. NaN stands for a value that is not known before the program runs. */
static struct aten_arg read_reals(struct arena *arena, struct tagged tagged)
{
    double *reals = NEW(arena, double, tagged.count);
    for (int i = 0; i < tagged.count; i++) {
        const json_t *item = item_of(tagged, i);
        const char *text = json_is_string(item) ? json_string_value(item) : "";
        reals[i] = json_is_number(item)           ? json_number_value(item)
                   : has_suffix(text, "Infinity") ? (text[0] == '-' ? -HUGE_VAL : HUGE_VAL)
                                                  : NAN;
    }
    return (struct aten_arg){.kind = ATEN_REALS, .count = tagged.count, .reals = reals};
}

static struct aten_arg read_memory_format(struct arena *arena, const json_t *json)
{
    static const int formats[] = {PRESERVE_FORMAT, CONTIGUOUS_FORMAT, CHANNELS_LAST, CHANNELS_LAST_3D};
    json_int_t code = json_integer_value(json);
    struct aten_size format = aten_fixed(formats[code > 0 && code < (json_int_t)LENGTH(formats) ? code : 0]);
    return (struct aten_arg){.kind = ATEN_INTS, .count = 1, .ints = COPY(arena, struct aten_size, &format, 1)};
}

struct aten_arg read_argument(struct subgraph *subgraph, const json_t *json)
{
    struct tagged tagged = untag(json);
    if (strstr(tagged.tag, "tensor"))
        return read_tensors(subgraph, json);
    if (among_words("as_int as_ints as_bool as_bools as_sym_int as_sym_ints as_sym_bool as_sym_bools", tagged.tag))
        return read_ints(subgraph, tagged);
    if (strstr(tagged.tag, "float") || equal(tagged.tag, "as_complex"))
        return read_reals(subgraph->program->scratch, tagged);
    if (equal(tagged.tag, "as_memory_format"))
        return read_memory_format(subgraph->program->scratch, tagged.value);
    if (equal(tagged.tag, "as_scalar_type"))
        return (struct aten_arg){.kind = ATEN_DTYPE, .count = 1, .dtype = read_dtype(tagged.value)};
    if (json_is_string(tagged.value))
        return (struct aten_arg){.kind = ATEN_TEXT, .count = 1, .text = json_string_value(tagged.value)};
    return (struct aten_arg){0};
}
