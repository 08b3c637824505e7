#include "ops/gradient.h"

const char *const class_names[CLASS_COUNT] = {"mac", "add_sub", "mul", "div", "pow",      "exp",
                                              "log", "sqrt",    "abs", "cmp", "reduction"};
const char *const family_names[FAMILY_COUNT] = {"elementwise", "reduction", "layout",    "view",       "gather",
                                                "matmul",      "conv",      "attention", "collective", "opaque"};

static const struct op *const tables[] = {
    elementwise_ops,
    quantise_ops,
    reduce_ops,
    norm_ops,
    pool_ops,
    view_ops,
    layout_ops,
    gather_ops,
    generate_ops,
    matmul_ops,
    einsum_ops,
    conv_ops,
    attention_ops,
    runtime_attention_ops,
    expert_ops,
    scan_ops,
    sparse_attention_ops,
    recurrent_ops,
    image_ops,
    signal_ops,
    collective_ops,
    control_ops,
    training_ops,
    aten_ops,
    aten_elementwise_ops,
    compiled_ops,
    runtime_training_ops,
};

enum { LONGEST_KEY = 96 };

static size_t loose_key(char key[static LONGEST_KEY], const char *name, size_t length)
{
    size_t used = 0;
    for (size_t i = 0; i < length && used < LONGEST_KEY; i++)
        if (name[i] != '_')
            key[used++] = (char)(name[i] >= 'A' && name[i] <= 'Z' ? name[i] - 'A' + 'a' : name[i]);
    return used;
}

static void add_names(struct op_registry *registry, const char *words, const struct op *op)
{
    for (size_t length; *words; words += length + (words[length] != '\0')) {
        char key[LONGEST_KEY];
        length = strcspn(words, " ");
        if (intern_span(registry->arena, &registry->keys, key, loose_key(key, words, length)) > registry->by_key.count)
            PUSH(registry->arena, registry->by_key, op);
    }
}

void op_register(struct op_registry *registry, const struct op *row)
{
    struct op *op = COPY(registry->arena, struct op, row, 1);
    op->backward = gradient_op(registry->arena, op);
    PUSH(registry->arena, registry->ops, op);
    add_names(registry, op->name, op);
    add_names(registry, op->aliases ? op->aliases : "", op);
}

void op_registry_init(struct op_registry *registry, struct arena *arena)
{
    *registry = (struct op_registry){.arena = arena};
    for (size_t i = 0; i < LENGTH(tables); i++)
        for (const struct op *op = tables[i]; op->name; op++)
            op_register(registry, op);
}

const struct op *op_find(const struct op_registry *registry, const char *name)
{
    char key[LONGEST_KEY] = "";
    size_t length = loose_key(key, name, strlen(name)), stem = length - strlen("grad");
    symbol id = symbol_find_span(&registry->keys, key, length);
    if (id || length <= strlen("grad") || memcmp(key + stem, "grad", length - stem) != 0)
        return id ? registry->by_key.at[id - 1] : NULL;
    id = symbol_find_span(&registry->keys, key, stem);
    return id ? registry->by_key.at[id - 1]->backward : NULL;
}

static bool find_among(const char *words, const char *name, struct attr_schema *schema)
{
    static const char *const types[] = {
        [ATTR_INT] = "int",         [ATTR_INTS] = "ints", [ATTR_REAL] = "real",   [ATTR_REALS] = "reals",
        [ATTR_NUMBERS] = "numbers", [ATTR_TEXT] = "text", [ATTR_DTYPE] = "dtype", [ATTR_BLOCK] = "block",
    };
    for (size_t length; *words; words += length + (words[length] != '\0')) {
        length = strcspn(words, " ");
        size_t name_length = strcspn(words, " :");
        if (!loosely_equal_span(name, words, name_length))
            continue;
        *schema = (struct attr_schema){.type = ATTR_INT};
        memcpy(schema->name, words, name_length);
        if (name_length == length)
            return true;
        memcpy(schema->choices, words + name_length + 1, length - name_length - 1);
        schema->type = ATTR_TEXT;
        for (size_t i = 0; i < LENGTH(types); i++) {
            if (equal(schema->choices, types[i])) {
                schema->type = (enum attr_type)i;
                schema->choices[0] = '\0';
            }
        }
        return true;
    }
    return false;
}

bool op_find_attr(const struct op *op, const char *name, struct attr_schema *schema)
{
    return find_among(op->attrs ? op->attrs : "", name, schema) || find_among("memory_order:ints", name, schema) ||
           (op->forward && find_among("wrt:ints", name, schema)) ||
           (overwrites_what_it_keeps(op) && find_among("in_place", name, schema));
}

bool class_find(const char *name, enum class *found)
{
    for (*found = MAC; *found < CLASS_COUNT; ++*found)
        if (loosely_equal(name, class_names[*found]))
            return true;
    return false;
}

bool family_find(const char *name, enum family *found)
{
    for (*found = FAMILY_ELEMENTWISE; *found < FAMILY_COUNT; ++*found)
        if (loosely_equal(name, family_names[*found]))
            return true;
    return false;
}
