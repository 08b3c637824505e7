/* One entry of a graph file's `nodes`. */
#include "load/load.h"

#include "base/bounds.h"
#include "base/text.h"
#include "base/units.h"

#define OP_KEYS "name op in out cost view scope join phase out_dtype access copies params stored_as product_dtype"
#define USE_KEYS "name block in out repeat when with except copies pipelined"

struct entry {
    struct loader *loader;
    struct block *block;
    struct node node;
    const struct datum *key, *value;
    int named_params;
    bool replaces; /* a key may be one that the node has */
};

static struct use *use_of(struct entry *entry)
{
    if (!entry->node.use)
        entry->node.use = NEW(&entry->loader->graph->arena, struct use, 1);
    return entry->node.use;
}

/* ~ leaves a place empty. */
static symbol *read_tensor_names(struct entry *entry, int *count)
{
    struct loader *loader = entry->loader;
    *count = datum_length(loader->fault, entry->value, entry->key->text);
    symbol *names = NEW(&loader->graph->arena, symbol, *count);
    for (int i = 0; i < *count; i++) {
        const struct datum *item = datum_item(entry->value, i);
        names[i] = item->kind == DATUM_NULL ? 0 : read_name(loader, item, "a tensor's name");
    }
    return names;
}

static const struct expr *read_expr(struct entry *entry)
{
    struct loader *loader = entry->loader;
    return graph_expr(loader->graph, loader->fault, entry->block, entry->value->place,
                      datum_text(loader->fault, entry->value, entry->key->text));
}

static void read_node_name(struct entry *entry)
{
    entry->node.name = read_name(entry->loader, entry->value, "a node's name");
}

static void read_in(struct entry *entry)
{
    entry->node.operands = read_tensor_names(entry, &entry->node.operand_count);
}

static void read_out(struct entry *entry)
{
    entry->node.outputs = read_tensor_names(entry, &entry->node.output_count);
}

static void read_scope(struct entry *entry)
{
    entry->node.scope = read_name(entry->loader, entry->value, "scope");
}

static void read_join(struct entry *entry)
{
    entry->node.join = read_name(entry->loader, entry->value, "join");
    if (entry->node.op->family != FAMILY_MATMUL)
        fail(entry->loader->fault, entry->key->place, "only matrix products can be joined, and %s is none",
             entry->node.op->name);
}

static void read_copies(struct entry *entry)
{
    entry->node.copies = read_expr(entry);
}

static void read_phase(struct entry *entry)
{
    const char *name = datum_text(entry->loader->fault, entry->value, "phase");
    while (!loosely_equal(name, phase_names[entry->node.phase]))
        if (++entry->node.phase > PHASE_UPDATE)
            fail(entry->loader->fault, entry->value->place, "phase is forward, recompute, backward or update, not '%s'",
                 name);
}

static void read_repeat(struct entry *entry)
{
    use_of(entry)->repeat = read_expr(entry);
}

static void read_when(struct entry *entry)
{
    use_of(entry)->when = read_expr(entry);
}

static void read_pipelined(struct entry *entry)
{
    bool pipelined = true;
    if (!parse_switch(datum_text(entry->loader->fault, entry->value, "pipelined"), &pipelined))
        fail(entry->loader->fault, entry->value->place, "pipelined must be true or false");
    use_of(entry)->off_pipeline = !pipelined;
}

static void read_with(struct entry *entry)
{
    read_dims(entry->loader, entry->block, entry->value, &use_of(entry)->with);
}

static void read_except(struct entry *entry)
{
    struct loader *loader = entry->loader;
    struct use *use = use_of(entry);
    for (int i = 0, count = datum_entries(loader->fault, entry->value, "except"); i < count; i++) {
        const struct datum *key = datum_key(entry->value, i);
        int64_t index;
        if (!parse_integer(key->text, &index) || index <= (i ? use->exceptions.at[i - 1].index : -1) ||
            index > MAX_NODES)
            fail(loader->fault, key->place, "`except` gives blocks for rising indices, as in {0: first, 5: wide}");
        symbol name = read_name(loader, datum_value(entry->value, i), "a block's name");
        PUSH(&loader->graph->arena, use->exceptions, (struct exception){(int)index, .name = name});
    }
}

static void read_param_names(struct entry *entry)
{
    entry->node.made_names = read_tensor_names(entry, &entry->named_params);
}

static void read_stored_as(struct entry *entry)
{
    struct fault *fault = entry->loader->fault;
    entry->node.stored_as =
        (uint8_t)stored_type_parse(fault, entry->value->place, datum_text(fault, entry->value, "stored_as"));
}

static void read_product_dtype(struct entry *entry)
{
    struct fault *fault = entry->loader->fault;
    enum dtype dtype = arithmetic_parse(fault, entry->value->place, datum_text(fault, entry->value, "product_dtype"));
    if (!family_is_product(entry->node.op->family))
        fail(fault, entry->key->place, "product_dtype is for products, and %s is none", entry->node.op->name);
    if (dtype == BOOL || dtype == C64 || dtype == C128)
        fail(fault, entry->value->place, "no product runs in %s; use a type such as f8 or i8", dtype_name(dtype));
    entry->node.product_dtype = (uint8_t)dtype;
}

static void read_view(struct entry *entry)
{
    const struct op *op = entry->node.op;
    const char *text = datum_text(entry->loader->fault, entry->value, "view");
    if (!parse_switch(text, &entry->node.is_view))
        entry->node.view_when = read_expr(entry);
    bool only_moves = op->family == FAMILY_LAYOUT || op->family == FAMILY_VIEW || equal(op->name, "einsum");
    if ((entry->node.is_view || entry->node.view_when) && (!only_moves || op->flags & OP_APPENDS))
        fail(entry->loader->fault, entry->key->place,
             "%s does more than lay out its operand, so it cannot be a view; to make it free, state its `cost`",
             op->name);
}

static void read_out_dtype(struct entry *entry)
{
    struct fault *fault = entry->loader->fault;
    entry->node.out_dtype =
        (uint8_t)dtype_parse(fault, entry->value->place, datum_text(fault, entry->value, "out_dtype"));
}

static void read_access(struct entry *entry)
{
    const char *text = datum_text(entry->loader->fault, entry->value, "access");
    while (!loosely_equal(text, access_names[entry->node.access]))
        if (++entry->node.access == ACCESS_COUNT)
            fail(entry->loader->fault, entry->value->place, "access is dense, strided or transposed, not '%s'", text);
}

static void read_cost(struct entry *entry)
{
    struct loader *loader = entry->loader;
    struct numbers *stated = NEW(&loader->graph->arena, struct numbers, STATED_COUNT);
    if (entry->node.op->flags & OP_CONTROL)
        fail(loader->fault, entry->key->place,
             "%s costs what its body does; state the costs of the body's nodes, or use `op: custom`",
             entry->node.op->name);
    datum_check_keys(loader->fault, entry->value, "macs flops traffic_bytes communication_bytes io_bytes latency_ms",
                     "cost");
    for (int i = 0; i < STATED_COUNT; i++) {
        const struct datum *figure = datum_get(entry->value, stated_names[i]);
        if (!figure)
            continue;
        const char *text = datum_text(loader->fault, figure, stated_names[i]);
        double value;
        bool suffixed;
        refuse_if_bits(loader->fault, figure->place, stated_names[i], text);
        if (i == STATED_LATENCY ? parse_duration(text, &value) : parse_quantity(text, &value, &suffixed))
            stated[i] = graph_integers(loader->graph, (int64_t[]){real_cell(value)}, 1);
        else
            stated[i] = read_numbers(loader, entry->block, figure, WHOLE_NUMBERS, stated_names[i]);
        stated[i].is_real = true;
        if (!stated[i].exprs && among_words("true false", text))
            fail(loader->fault, figure->place, "%s must be a number, not '%s'", stated_names[i], text);
    }
    entry->node.stated = stated;
}

/* A script's operator may have attributes of any other name, so keys that came later are not taken from it. */
enum { OF_OP = 1, OF_USE = 2, OF_BUILT_IN = 4 };

static const struct key {
    const char *name;
    int of;
    void (*read)(struct entry *);
} keys[] = {
    {"name", OF_OP | OF_USE, read_node_name},
    {"op", OF_OP, NULL},
    {"in", OF_OP | OF_USE, read_in},
    {"out", OF_OP | OF_USE, read_out},
    {"block", OF_USE, NULL},
    {"repeat", OF_USE, read_repeat},
    {"when", OF_USE, read_when},
    {"with", OF_USE, read_with},
    {"pipelined", OF_USE, read_pipelined},
    {"except", OF_USE, read_except},
    {"cost", OF_OP, read_cost},
    {"view", OF_OP, read_view},
    {"scope", OF_OP, read_scope},
    {"join", OF_BUILT_IN, read_join},
    {"phase", OF_BUILT_IN, read_phase},
    {"out_dtype", OF_BUILT_IN, read_out_dtype},
    {"access", OF_BUILT_IN, read_access},
    {"params", OF_BUILT_IN, read_param_names},
    {"stored_as", OF_BUILT_IN, read_stored_as},
    {"product_dtype", OF_BUILT_IN, read_product_dtype},
    {"copies", OF_BUILT_IN | OF_USE, read_copies},
};

static const char *read_text_attr(struct entry *entry, const struct attr_schema *schema)
{
    struct loader *loader = entry->loader;
    struct text text = {.arena = &loader->graph->arena};
    for (int i = 0, count = datum_length(loader->fault, entry->value, schema->name); i < count; i++)
        text_add_item(&text, ",", datum_text(loader->fault, datum_item(entry->value, i), schema->name));
    if (schema->choices[0] && !among_words(schema->choices, text_string(&text)))
        fail(loader->fault, entry->value->place, "%s must be one of %s, not '%s'", schema->name, schema->choices,
             text_string(&text));
    return text_string(&text);
}

static void read_any_numbers(void *context)
{
    struct entry *entry = context;
    entry->node.attrs[entry->node.attr_count - 1].numbers =
        read_numbers(entry->loader, entry->block, entry->value, NUMBERS_AS_WRITTEN, entry->key->text);
}

/* A Lua operator declares no attributes, so one is kept as text and, if it can be, as numbers too. */
static void read_undeclared_attr(struct entry *entry)
{
    struct attr attr = {entry->key->text, ATTR_NUMBERS, entry->value->kind == DATUM_LIST,
                        .text = read_text_attr(entry, &(struct attr_schema){.name = "an attribute"})};
    add_attr(entry->loader->graph, &entry->node, attr);
    if (!attempt(entry->loader->fault, read_any_numbers, entry))
        entry->node.attrs[entry->node.attr_count - 1].type = ATTR_TEXT;
}

_Noreturn static void fail_key(const struct entry *entry)
{
    const struct op *op = entry->node.op;
    struct loader *loader = entry->loader;
    const char *key = entry->key->text;
    if (among_words("input inputs output outputs", key))
        fail(loader->fault, entry->key->place, "a node has no key '%s'; did you mean '%s'?", key,
             (key[0] | 0x20) == 'i' ? "in" : "out");
    if (among_words("in_channels in_features", key))
        fail(loader->fault, entry->key->place, "a node takes '%s' from the shape of its input; remove the key", key);
    if (op && among_words(USE_KEYS, key))
        fail(loader->fault, entry->key->place,
             "`%s` belongs to a use of a block; put this node in a block, and use that", key);
    if (entry->value->kind == DATUM_NULL && strchr(key, ':'))
        fail(loader->fault, entry->key->place, "'%s' needs a space after its colon", key);
    if (entry->value->kind == DATUM_NULL)
        fail(loader->fault, entry->key->place,
             "'%s' has no value; YAML splits at commas inside {...}, so quote the value before it or put it in [...]",
             key);
    const char *words = op ? arena_printf(loader->scratch, "%s " OP_KEYS, op->attrs ? op->attrs : "") : USE_KEYS;
    datum_fail_key(loader->fault, entry->key, words, op ? op->name : "a use of a block");
}

void remove_attr(struct node *node, const char *name)
{
    const struct attr *old = node_attr(node, name);
    if (!old)
        return;
    node->attr_count--;
    for (int i = (int)(old - node->attrs); i < node->attr_count; i++)
        node->attrs[i] = node->attrs[i + 1];
}

static void make_way_for(struct entry *entry, const char *name)
{
    if (entry->replaces)
        remove_attr(&entry->node, name);
    if (node_attr(&entry->node, name))
        fail(entry->loader->fault, entry->key->place, "'%s' is given twice; remove one", name);
}

static void read_attr(struct entry *entry)
{
    struct loader *loader = entry->loader;
    const struct datum *value = entry->value;
    struct attr_schema schema;
    if (entry->node.op && entry->node.op->flags & OP_ANY_ATTRS && value->kind != DATUM_NULL) {
        make_way_for(entry, entry->key->text);
        read_undeclared_attr(entry);
        return;
    }
    if (!entry->node.op || !find_spelt_attr(entry->node.op, entry->key->text, &schema))
        fail_key(entry);
    make_way_for(entry, schema.name);
    const char *automatic = equal(schema.name, "pads") ? automatic_padding(entry->node.op, value) : NULL;
    if (automatic || (entry->replaces && equal(schema.name, "pads")))
        make_way_for(entry, "auto_pad");
    if (automatic) {
        add_text_attr(loader->graph, &entry->node, "auto_pad", automatic);
        return;
    }
    if (loosely_equal(entry->key->text, "padding") && entry->node.op->family != FAMILY_LAYOUT)
        value = padding_on_both_sides(loader->scratch, value);
    if (value->kind == DATUM_NULL)
        return;
    struct attr attr = {schema.name, schema.type, .is_list = value->kind == DATUM_LIST};
    if (schema.type == ATTR_DTYPE) {
        int64_t code;
        enum dtype dtype;
        if (!parse_integer(datum_text(loader->fault, value, schema.name), &code) || !dtype_from_onnx(code, &dtype))
            dtype = (equal(schema.name, "param_dtype") ? stored_type_parse : dtype_parse)(loader->fault, value->place,
                                                                                          value->text);
        attr.numbers = graph_integers(loader->graph, (int64_t[]){dtype}, 1);
    } else if (schema.type == ATTR_BLOCK) {
        use_of(entry)->names[equal(schema.name, "else_branch")] = read_name(loader, value, "a block's name");
        attr.text = arena_strdup(&loader->graph->arena, value->text);
    } else if (schema.type == ATTR_TEXT) {
        attr.text = read_text_attr(entry, &schema);
    } else {
        bool real = schema.type == ATTR_REAL || schema.type == ATTR_REALS;
        attr.numbers = read_numbers(loader, entry->block, value,
                                    real                          ? REAL_NUMBERS
                                    : schema.type == ATTR_NUMBERS ? NUMBERS_AS_WRITTEN
                                                                  : WHOLE_NUMBERS,
                                    schema.name);
        if ((schema.type == ATTR_INT || schema.type == ATTR_REAL) && attr.numbers.count != 1)
            fail(loader->fault, value->place, "%s must be one number, not %d", schema.name, attr.numbers.count);
    }
    add_attr(loader->graph, &entry->node, attr);
}

static void read_key(struct entry *entry)
{
    const struct op *op = entry->node.op;
    const struct key *key = keys;
    int takes = !op ? OF_USE : op->flags & OP_ANY_ATTRS ? OF_OP : OF_OP | OF_BUILT_IN;
    while (key < keys + LENGTH(keys) && !(key->of & takes && loosely_equal(key->name, entry->key->text)))
        key++;
    if (key == keys + LENGTH(keys))
        read_attr(entry);
    else if (key->read && entry->value->kind != DATUM_NULL)
        key->read(entry);
}

void replace_node_key(struct loader *loader, struct block *block, struct node *node, const struct datum *key,
                      const struct datum *value)
{
    struct entry entry = {loader, block, *node, key, value, .replaces = true};
    read_key(&entry);
    *node = entry.node;
}

const struct op *read_op(struct loader *loader, const struct datum *name)
{
    const struct op *op = find_spelt_op(loader->ops, datum_text(loader->fault, name, "op"));
    if (op)
        return op;
    struct nearest nearest = {.wanted = name->text};
    for (int i = 0; i < loader->ops->ops.count; i++)
        nearest_offer(&nearest, loader->ops->ops.at[i]->name);
    fail(loader->fault, name->place,
         "unknown operator '%s'%s (`graphcost list ops` names them; --lua FILE loads your own)", name->text,
         nearest_advice(&nearest));
}

struct written_node {
    struct loader *loader;
    struct block *block;
    const struct datum *map;
};

static void read_written_node(void *context)
{
    const struct written_node *written = context;
    struct loader *loader = written->loader;
    struct block *block = written->block;
    const struct datum *map = written->map;
    struct graph *graph = loader->graph;
    int count = datum_entries(loader->fault, map, "a node");
    const struct datum *op = datum_get(map, "op"), *used = op ? NULL : datum_get(map, "block");
    struct entry entry = {loader, block, .node = {.place = map->place}};
    struct node *node = &entry.node;
    if (!op && !used)
        fail(loader->fault, map->place, "a node needs `op: NAME` or `block: NAME`, with a space after the colon");
    if (op) {
        node->op = read_op(loader, op);
    } else {
        use_of(&entry)->names[0] = read_name(loader, used, "a block's name");
        node->kind = graph_name(graph, node->use->names[0]);
    }
    for (int i = 0; i < count; i++) {
        entry.key = datum_key(map, i);
        entry.value = datum_value(map, i);
        read_key(&entry);
    }
    if (op)
        take_pytorch_defaults(loader, node, op->text);
    /* An operator that can do without operands takes none unless it is told to. */
    bool may_stand_alone = op && !node->op->min_in;
    bool passes_on = op && node->op->flags & OP_NO_TRAFFIC && (block->nodes.count || !node_attr(node, "shape"));
    node->follows = !node->operands && (!may_stand_alone || passes_on);
    if (node->follows) {
        node->operands = NEW(&graph->arena, int, 1);
        node->operand_count = 1;
    }
    if (op)
        add_op_node(loader, block, *node);
    else
        graph_add_node(graph, loader->fault, block, *node);
    struct node *added = &block->nodes.at[block->nodes.count - 1];
    if (node->made_names && entry.named_params != added->made_count) {
        block->nodes.count--;
        fail(loader->fault, map->place, "`params` has %d names, but the node makes %d params", entry.named_params,
             added->made_count);
    }
}

static symbol name_if_any(struct graph *graph, const struct datum *datum)
{
    return datum && datum->kind == DATUM_TEXT ? graph_intern(graph, datum->text) : 0;
}

/* Takes the place of a node that was refused, so that those which read it are not reported too. */
static void add_stand_in(struct loader *loader, struct block *block, const struct datum *map)
{
    struct graph *graph = loader->graph;
    const struct datum *out = datum_get(map, "out");
    symbol kind = name_if_any(graph, datum_get(map, datum_get(map, "op") ? "op" : "block"));
    struct node node = {name_if_any(graph, datum_get(map, "name")), .op = op_find(loader->ops, "unknown"),
                        .kind = kind ? graph_name(graph, kind) : "unknown", .place = map->place,
                        .output_count = out && out->kind == DATUM_LIST ? MAX(out->count, 1) : 1};
    node.outputs = out ? NEW(&graph->arena, symbol, node.output_count) : NULL;
    for (int i = 0; out && i < (out->kind == DATUM_LIST ? out->count : 1); i++)
        node.outputs[i] = name_if_any(graph, datum_item(out, i));
    graph_add_node(graph, loader->fault, block, node);
}

void read_node(struct loader *loader, struct block *block, const struct datum *map)
{
    if (!tolerate(loader->mistakes, loader->fault, read_written_node, &(struct written_node){loader, block, map}))
        add_stand_in(loader, block, map);
}
