/* Following a recipe: each of its steps becomes a node. aten.h describes the notation. */
#include "torch/strides.h"

#include "base/units.h"

#include <math.h>

struct step {
    struct aten_call *call;
    struct arena *scratch;
    struct graph *graph;
    struct node node;
    int_array operands;
    ARRAY(struct aten_tensor *) read, outputs;
};

/* The value of a scalar changes no cost, so one that a number cannot spell stands as 1. */
static symbol scalar_name(const struct step *step, const struct aten_arg *arg)
{
    if (arg->kind == ATEN_INTS && !arg->ints[0].expr)
        return graph_intern(step->graph, arena_printf(step->scratch, "%lld", (long long)arg->ints[0].at[0]));
    if (arg->kind != ATEN_REALS || !isfinite(arg->reals[0]))
        return graph_intern(step->graph, "1.0");
    struct label digits = format_exact(arg->reals[0]);
    return graph_intern(step->graph,
                        arena_printf(step->scratch, "%s%s", digits.text, strpbrk(digits.text, ".e") ? "" : ".0"));
}

static void add_operand(struct step *step, const char *word)
{
    const struct aten_arg *arg = aten_arg(step->call, word);
    if (!arg || arg->kind != ATEN_TENSORS) {
        bool is_number = word[0] >= '0' && word[0] <= '9';
        symbol name = is_number ? graph_intern(step->graph, word) : arg && arg->count ? scalar_name(step, arg) : 0;
        PUSH(step->scratch, step->operands, name);
        return;
    }
    for (int i = 0; i < arg->count; i++) {
        PUSH(step->scratch, step->operands, arg->tensors[i] ? arg->tensors[i]->name : 0);
        if (arg->tensors[i])
            PUSH(step->scratch, step->read, arg->tensors[i]);
    }
}

static void add_output(struct step *step, const char *word)
{
    struct aten_call *call = step->call;
    int64_t index;
    if (parse_integer(word, &index)) {
        if (index < call->result_count)
            PUSH(step->scratch, step->outputs, call->results[index]);
        return;
    }
    struct aten_tensor *tensor = NEW(step->scratch, struct aten_tensor, 1);
    tensor->name = graph_intern(step->graph, arena_printf(step->scratch, "%s.%s", call->name, word));
    tensor->rank = -1;
    aten_bind_tensors(call, word, &tensor, 1);
    PUSH(step->scratch, step->outputs, tensor);
}

static bool take_numbers(struct step *step, const struct aten_arg *arg, struct attr *attr)
{
    struct loader *loader = step->call->aten->loader;
    const struct aten_tensor *tensor = arg->kind == ATEN_TENSORS && arg->count ? arg->tensors[0] : NULL;
    bool wants_reals =
        attr->type == ATTR_REAL || attr->type == ATTR_REALS || (attr->type == ATTR_NUMBERS && arg->kind == ATEN_REALS);
    if (tensor && tensor->rank >= 0 && attr->type == ATTR_INTS) {
        attr->numbers = aten_numbers(loader, step->call->block, tensor->sizes, tensor->rank);
        return true;
    }
    if (arg->kind == ATEN_INTS)
        attr->numbers = aten_numbers(loader, step->call->block, arg->ints, arg->count);
    else if (arg->kind != ATEN_REALS || !wants_reals)
        return false;
    if (wants_reals) {
        int64_t *cells = NEW(&step->graph->arena, int64_t, arg->count);
        for (int i = 0; i < arg->count; i++)
            cells[i] = real_cell(arg->kind == ATEN_REALS ? arg->reals[i] : (double)arg->ints[i].at[0]);
        attr->numbers = (struct numbers){arg->count, true, cells, attr->numbers.exprs};
    }
    bool is_list = attr->type == ATTR_INTS || attr->type == ATTR_REALS;
    return is_list || arg->count == 1;
}

/* False if the choice is not there, or is not of the attribute's type. */
static bool take_choice(struct step *step, const char *choice, const struct attr_schema *schema, struct attr *attr)
{
    const struct aten_arg *arg = aten_arg(step->call, choice);
    int64_t number;
    if (attr->type == ATTR_TEXT) {
        bool is_choice = !arg && among_words(schema->choices, choice);
        const char *text = choice[0] == '\'' ? choice + 1 : is_choice ? choice : aten_text(step->call, choice, NULL);
        attr->text = text ? arena_strdup(&step->graph->arena, text) : NULL;
        return text && (!schema->choices[0] || among_words(schema->choices, text));
    }
    if (attr->type == ATTR_DTYPE) {
        const struct aten_tensor *tensor = aten_optional(step->call, choice);
        enum dtype dtype = tensor ? tensor->dtype : arg && arg->kind == ATEN_DTYPE ? arg->dtype : DTYPE_DEFAULT;
        if (!arg && !dtype_find(choice, &dtype))
            return false;
        attr->numbers = graph_integers(step->graph, (int64_t[]){dtype}, 1);
        return dtype;
    }
    if (!parse_integer(choice, &number))
        return arg && take_numbers(step, arg, attr);
    struct aten_size size = aten_fixed(number);
    return take_numbers(step, &(struct aten_arg){.kind = ATEN_INTS, .count = 1, .ints = &size}, attr);
}

static void add_attribute(struct step *step, char *name, char *choices)
{
    struct attr_schema schema;
    bool needed = has_suffix(choices, "!");
    if (!op_find_attr(step->node.op, name, &schema))
        aten_refuse(step->call);
    char *rest;
    for (const char *choice = strtok_r(choices, "|!", &rest); choice; choice = strtok_r(NULL, "|!", &rest)) {
        struct attr attr = {schema.name, schema.type, .is_list = schema.type == ATTR_INTS || schema.type == ATTR_REALS};
        /* An empty list asks for the default, but for a shape, where it is that of a scalar. */
        if (take_choice(step, choice, &schema, &attr) && (attr.text || attr.numbers.count || needed)) {
            add_attr(step->graph, &step->node, attr);
            return;
        }
    }
    if (needed)
        aten_refuse(step->call);
}

/* PyTorch promotes types by rules of its own, so a result of mixed operands has the type that was recorded. */
static enum dtype promoted_dtype(const struct step *step)
{
    const struct op *op = step->node.op;
    enum dtype recorded = step->outputs.at[0]->dtype;
    struct attr_schema schema;
    bool names_own = op_find_attr(op, "dtype", &schema) || op_find_attr(op, "to", &schema);
    if (names_own || op->family == FAMILY_VIEW || op->family == FAMILY_GATHER)
        return DTYPE_DEFAULT;
    if (step->read.count && step->operands.count && step->read.at[0]->name != step->operands.at[0])
        return recorded;
    EACH (struct aten_tensor *const, operand, step->read)
        if ((*operand)->dtype && (*operand)->dtype != recorded)
            return recorded;
    return DTYPE_DEFAULT;
}

static void add_node(struct step *step)
{
    struct node *node = &step->node;
    const struct op *op = node->op;
    while (step->operands.count && step->operands.count > op->min_in && !step->operands.at[step->operands.count - 1])
        step->operands.count--;
    for (int i = 0; i < MIN(op->min_in, step->operands.count); i++)
        if (!step->operands.at[i])
            aten_refuse(step->call);
    /* A norm that is given nothing but its input would make params of its own. */
    if (op->makes && step->operands.count == 1)
        PUSH(step->scratch, step->operands, 0);
    if (!step->outputs.count)
        aten_refuse(step->call);
    node->operands = COPY(&step->graph->arena, int, step->operands.at, node->operand_count = step->operands.count);
    node->outputs = NEW(&step->graph->arena, symbol, node->output_count = step->outputs.count);
    for (int i = 0; i < node->output_count; i++) {
        node->outputs[i] = step->outputs.at[i]->name;
        step->outputs.at[i]->made = true;
    }
    node->out_dtype = (uint8_t)promoted_dtype(step);
    if (!node->is_view && (op->family == FAMILY_ELEMENTWISE || op->family == FAMILY_LAYOUT))
        node->access = (uint8_t)access_of(step->read.at, step->read.count, step->outputs.at[0]);
    if (op->family == FAMILY_MATMUL && op->roles.weights == 1 && step->read.count && lies_by_columns(step->read.at[0]))
        node->access = ACCESS_TRANSPOSED;
    add_op_node(step->call->aten->loader, step->call->block, *node);
}

static void follow_step(struct aten_call *call, char *text)
{
    struct loader *loader = call->aten->loader;
    struct step step = {call, loader->scratch, loader->graph, .node = {.scope = call->scope, .place = call->place}};
    char *rest, *word = strtok_r(text, " ", &rest), *label = NULL;
    if (has_suffix(word, ":")) {
        label = arena_string(step.scratch, word, strlen(word) - 1);
        word = strtok_r(NULL, " ", &rest);
    } else {
        call->own_node = call->block->nodes.count;
    }
    step.node.name =
        graph_intern(step.graph, label ? arena_printf(step.scratch, "%s.%s", call->name, label) : call->name);
    if (!(step.node.op = op_find(loader->ops, word)))
        aten_refuse(call);
    while ((word = strtok_r(NULL, " ", &rest))) {
        char *equals = strchr(word, '=');
        if (equals) {
            *equals = '\0';
            add_attribute(&step, word, equals + 1);
        } else if (word[0] == '>') {
            add_output(&step, word + 1);
        } else if (equal(word, "view")) {
            step.node.is_view = true;
        } else {
            add_operand(&step, word);
        }
    }
    if (!step.outputs.count)
        add_output(&step, label ? label : "0");
    add_node(&step);
}

void aten_follow(struct aten_call *call, const char *recipe, ...)
{
    struct text text = {.arena = ATEN_SCRATCH(call)};
    va_list args;
    va_start(args, recipe);
    text_vprintf(&text, recipe, args);
    va_end(args);
    char *rest;
    for (char *step = strtok_r(text.at, ";", &rest); step; step = strtok_r(NULL, ";", &rest))
        follow_step(call, step);
}
