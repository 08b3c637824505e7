/* What a program is fed: its inputs, params, buffers and constants. */
#include "torch/program.h"

static const struct feed_kind {
    const char *tag, *path_key;
    enum role role;
} feed_kinds[] = {
    {"user_input", "", ROLE_INPUT},
    {"parameter", "parameter_name", ROLE_PARAM},
    {"buffer", "buffer_name", ROLE_PARAM},
    {"tensor_constant", "tensor_constant_name", ROLE_CONSTANT},
};

/* One tensor of the signature. */
struct feed {
    const struct feed_kind *kind;
    const char *name, *path; /* in the program, and in the module */
    const json_t *meta;
    bool read;
    struct feed *same_as;
};

struct signature {
    struct subgraph *top;
    struct program *program;
    ARRAY(struct feed) feeds;
    struct symbols names; /* each has its entry in `feeds` */
};

static const json_t *specs(const struct program *program, const char *key)
{
    return MEMBER(MEMBER(program->module, "signature"), key);
}

static void list_feeds(struct signature *signature)
{
    struct program *program = signature->program;
    const json_t *list = specs(program, "input_specs");
    for (size_t i = 0; i < json_array_size(list); i++) {
        for (const struct feed_kind *kind = feed_kinds; kind < feed_kinds + LENGTH(feed_kinds); kind++) {
            const json_t *spec = MEMBER(json_array_get(list, i), kind->tag), *arg = MEMBER(spec, "arg");
            const char *name = member_text(kind->role == ROLE_INPUT ? MEMBER(arg, "as_tensor") : arg, "name");
            if (!*name)
                continue;
            if (intern(program->scratch, &signature->names, name) <= signature->feeds.count)
                fail_damaged(program, "it has a second input named", name);
            PUSH(program->scratch, signature->feeds,
                 (struct feed){kind, name, member_text(spec, kind->path_key),
                               .meta = MEMBER(MEMBER(signature->top->json, "tensor_values"), name)});
        }
    }
}

/* The inputs' sizes come first, and then the integers that the program is given. */
static void find_symbols(const struct signature *signature)
{
    struct program *program = signature->program;
    const json_t *graph = signature->top->json, *inputs = MEMBER(graph, "inputs");
    ARRAY(const json_t *) sizes = {0};
    EACH (const struct feed, feed, signature->feeds)
        for (size_t i = 0; feed->kind->role == ROLE_INPUT && i < json_array_size(MEMBER(feed->meta, "sizes")); i++)
            PUSH(program->scratch, sizes, json_array_get(MEMBER(feed->meta, "sizes"), i));
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const char *name = member_text(MEMBER(json_array_get(inputs, i), "as_sym_int"), "as_name");
        if (*name)
            PUSH(program->scratch, sizes, MEMBER(MEMBER(graph, "sym_int_values"), name));
    }
    find_input_symbols(program, sizes.at, sizes.count);
}

static const char *owner_of(struct arena *arena, const struct feed *feed)
{
    const char *dot = strrchr(feed->path, '.');
    return arena_string(arena, feed->path, dot ? (size_t)(dot - feed->path) : 0);
}

static bool has_storage(const struct feed *feed)
{
    return !equal(member_text(MEMBER(feed->meta, "device"), "type"), "meta");
}

static const char *layout_key(struct arena *arena, const json_t *meta)
{
    struct text key = {.arena = arena};
    const json_t *sizes = MEMBER(meta, "sizes");
    text_printf(&key, "%lld+%lld", json_integer_value(MEMBER(meta, "dtype")),
                json_integer_value(MEMBER(MEMBER(meta, "storage_offset"), "as_int")));
    for (size_t i = 0; i < json_array_size(sizes); i++)
        text_printf(&key, " %lld", json_integer_value(MEMBER(json_array_get(sizes, i), "as_int")));
    return text_string(&key);
}

/* Feeds by a key of the caller's making. */
struct index {
    struct symbols keys;
    ARRAY(struct feed *) feeds;
};

static struct feed *index_find(const struct index *index, const char *key)
{
    symbol id = symbol_find(&index->keys, key);
    return id && index->feeds.count ? index->feeds.at[id - 1] : NULL;
}

static void index_add(struct arena *arena, struct index *index, const char *key, struct feed *feed)
{
    if (intern(arena, &index->keys, key) > index->feeds.count)
        PUSH(arena, index->feeds, feed);
}

/* Notes which feeds are read, and indexes each param by the modules that read it without owning it. */
static void find_readers(struct signature *signature, struct index *borrowed)
{
    struct arena *scratch = signature->program->scratch;
    const json_t *nodes = MEMBER(signature->top->json, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        string_array names = tensor_names(scratch, MEMBER(json_array_get(nodes, i), "inputs"));
        EACH (const char *, name, names) {
            symbol id = *name ? symbol_find(&signature->names, *name) : 0;
            struct feed *feed = id ? &signature->feeds.at[id - 1] : NULL;
            if (!feed)
                continue;
            const char *module = module_of(scratch, json_array_get(nodes, i));
            feed->read = true;
            if (feed->kind->role == ROLE_PARAM && !has_storage(feed) && !equal(module, owner_of(scratch, feed)))
                index_add(scratch, borrowed, arena_printf(scratch, "%s %s", module, layout_key(scratch, feed->meta)),
                          feed);
        }
    }
}

/* Tied params are stored once, and the program reads only one of their names. */
static void tie_by_storage(struct signature *signature)
{
    struct arena *scratch = signature->program->scratch;
    struct index stored = {0};
    for (int unread = 0; unread < 2; unread++) {
        EACH (struct feed, feed, signature->feeds) {
            const json_t *entry = MEMBER(signature->program->weights, feed->path);
            bool is_stored = entry && feed->kind->role == ROLE_PARAM && has_storage(feed);
            if (!is_stored || feed->read == unread || feed->same_as)
                continue;
            const char *key =
                arena_printf(scratch, "%s %s", member_text(entry, "path_name"), layout_key(scratch, feed->meta));
            feed->same_as = unread ? index_find(&stored, key) : NULL;
            index_add(scratch, &stored, key, feed);
        }
    }
}

/* Without storage, a param is tied if its module reads another just like it in its place. A further unread one like
 * that pair is taken for a third name, as an encoder, a decoder and a head have for one table. */
static void tie_by_readers(struct signature *signature, const struct index *borrowed)
{
    struct arena *scratch = signature->program->scratch;
    struct index tied = {0};
    for (int further = 0; further < 2; further++) {
        EACH (struct feed, feed, signature->feeds) {
            if (feed->read || feed->same_as || feed->kind->role != ROLE_PARAM || has_storage(feed))
                continue;
            const char *key = layout_key(scratch, feed->meta);
            feed->same_as = further
                                ? index_find(&tied, key)
                                : index_find(borrowed, arena_printf(scratch, "%s %s", owner_of(scratch, feed), key));
            if (feed->same_as)
                index_add(scratch, &tied, key, feed->same_as);
        }
    }
}

/* A buffer that the model reaches through another object, as a static cache is, comes twice: unread under its own
 * name, and as a constant. */
static void tie_to_constants(struct signature *signature)
{
    struct arena *scratch = signature->program->scratch;
    struct index constants = {0};
    EACH (struct feed, feed, signature->feeds)
        if (feed->kind->role == ROLE_CONSTANT && feed->read && json_array_size(MEMBER(feed->meta, "sizes")) > 1)
            index_add(scratch, &constants, layout_key(scratch, feed->meta), feed);
    EACH (struct feed, feed, signature->feeds)
        if (equal(feed->kind->tag, "buffer") && !feed->read && !feed->same_as)
            feed->same_as = index_find(&constants, layout_key(scratch, feed->meta));
}

static bool is_trained(const struct feed *feed)
{
    return equal(feed->kind->tag, "parameter") && json_is_true(MEMBER(feed->meta, "requires_grad"));
}

/* The floating-point type that most of the params and inputs have. */
static enum dtype main_dtype(const struct program *program)
{
    int counts[DTYPE_COUNT] = {0};
    enum dtype most = F32;
    EACH (struct aten_tensor *const, tensor, program->fed)
        counts[(*tensor)->dtype] += (*tensor)->rank > 1;
    for (enum dtype dtype = F64; dtype <= BF16; dtype++)
        most = counts[dtype] > counts[most] ? dtype : most;
    return most;
}

/* A run yields as many items as the first input's first axis is long. */
static void count_items(struct program *program, const struct aten_tensor *input)
{
    struct graph *graph = program->loader->graph;
    if (!graph->items && input->rank > 0 && input->sizes[0].expr)
        graph->items = graph_expr(graph, program->loader->fault, &graph->top, program->place, input->sizes[0].expr);
}

void declare_signature(struct subgraph *top)
{
    struct program *program = top->program;
    struct signature signature = {top, .program = program};
    struct index borrowed = {0};
    list_feeds(&signature);
    find_symbols(&signature);
    find_readers(&signature, &borrowed);
    tie_to_constants(&signature);
    tie_by_storage(&signature);
    tie_by_readers(&signature, &borrowed);
    /* A program whose params are all frozen was exported for inference, and says nothing of which would train. */
    bool any_trained = false, first_input = true;
    EACH (const struct feed, feed, signature.feeds)
        any_trained |= is_trained(feed);
    EACH (const struct feed, feed, signature.feeds) {
        if (feed->same_as)
            continue;
        struct aten_tensor *tensor = define_tensor(top, feed->name);
        tensor->made = true;
        tensor->from_inputs = feed->kind->role == ROLE_INPUT;
        declare_tensor(top, tensor, feed->kind->role);
        top->block->declarations.at[program->fed.count].frozen =
            equal(feed->kind->tag, "parameter") ? any_trained && !is_trained(feed) : feed->kind->role == ROLE_PARAM;
        PUSH(program->scratch, program->fed, tensor);
        if (feed->kind->role == ROLE_INPUT && first_input)
            count_items(program, tensor);
        first_input &= feed->kind->role != ROLE_INPUT;
    }
    EACH (const struct feed, feed, signature.feeds)
        if (feed->same_as)
            bind_tensor(top, feed->name, find_tensor(top, feed->same_as->name));
    program->loader->graph->dtype = main_dtype(program);
}

void mark_written_buffers(struct subgraph *top)
{
    struct program *program = top->program;
    const json_t *inputs = specs(program, "input_specs"), *outputs = specs(program, "output_specs");
    struct symbols mutated = {0};
    for (size_t i = 0; i < json_array_size(outputs); i++)
        intern(program->scratch, &mutated,
               member_text(MEMBER(json_array_get(outputs, i), "buffer_mutation"), "buffer_name"));
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const json_t *buffer = MEMBER(json_array_get(inputs, i), "buffer");
        struct aten_tensor *tensor = find_tensor(top, member_text(MEMBER(buffer, "arg"), "name"));
        if (tensor && symbol_find(&mutated, member_text(buffer, "buffer_name")))
            tensor->written = tensor->seen = tensor;
    }
    for (int i = 0; i < program->fed.count; i++) {
        struct declaration *declaration = &top->block->declarations.at[i];
        if (program->fed.at[i]->written && (declaration->frozen || declaration->role == ROLE_CONSTANT)) {
            declaration->role = ROLE_STATE;
            declaration->frozen = false;
        }
    }
}
