/* LoRA: beside each chosen linear node or set of experts, two thin products of its input, whose result is added to its
 * own. */
#include "rewrite/rewrites.h"

#include "settings/glob_advice.h"

struct adapting {
    const struct rewriting *rewriting;
    const enum origin *origins;
    int *usual; /* by node: above 0 if it gets adapters when no glob chooses; NULL if globs do */
    int count;
};

/* A product of its first operand with one matrix. Experts and einsums are not. */
static bool is_linear(const struct plan *plan, const enum origin *origins, int index)
{
    const struct plan_node *node = &plan->nodes.at[index];
    int weights = weight_operand(plan, origins, index);
    bool is_plain = node->op->family == FAMILY_MATMUL && weights == 1 && node->op->roles.weights == 1;
    return is_plain && !node->source->stated && !(node->op->flags & OP_INTEGER_SUMS) &&
           !node_may_set(node->source, "transA") && !node_may_set(node->source, "transBatchA");
}

static bool is_experts(const struct plan *plan, int index)
{
    const struct plan_node *node = &plan->nodes.at[index];
    return node->op->flags & OP_ONE_EXPERT_LAYER && !node->source->stated;
}

/* A recipe names a module by the end of its path in the checkpoint, as in q_proj. An exported model has that path, and
 * any other graph may give it, with | between the names that checkpoints use. */
static bool is_named_module(struct rewrite *rewrite, const glob_array *globs, int index)
{
    const struct attr *stated = node_attr(rewrite->from->nodes.at[index].source, "module");
    const char *paths = stated ? stated->text : "";
    if (graph_has_exported_names(rewrite->from->graph))
        paths = plan_block_path(rewrite->from, &rewrite->scratch, index);
    string_array names = split_list(&rewrite->scratch, paths, "|");
    bool named = false;
    EACH (const char *const, name, names)
        for (const char *end = *name; *end; end += strcspn(end, "./"), end += *end != '\0')
            named |= globs_match(globs, end);
    return named;
}

/* Exported models name their calls by number, so a glob may match the node's block or its weights instead. */
static bool is_chosen(struct rewrite *rewrite, const struct adapting *adapting, int index, int param)
{
    const glob_array *globs = &adapting->rewriting->lora;
    if (adapting->usual)
        return adapting->usual[index];
    bool chosen = globs_match(globs, plan_node_name(rewrite->from, &rewrite->scratch, index));
    chosen |= globs_match(globs, plan_block_path(rewrite->from, &rewrite->scratch, index));
    chosen |= param >= 0 && globs_match(globs, plan_tensor_name(rewrite->from, &rewrite->scratch, param));
    return is_named_module(rewrite, globs, index) || chosen;
}

static int add_matrix(struct rewrite *rewrite, int index, const char *suffix)
{
    const struct plan_node *node = &rewrite->from->nodes.at[index];
    symbol name = plan_derived_name(rewrite->to, rewrite->tensors[node->first_output], suffix);
    return plan_add_tensor(rewrite->to, (struct plan_tensor){.name = name, node->scope, .producer = -1, .made = true});
}

/* `like` gives the width of the product; without it, that is the rank. */
static int add_product(struct rewrite *rewrite, const struct adapting *adapting, int index, int input, int like)
{
    struct plan *plan = rewrite->to;
    const struct op_registry *ops = adapting->rewriting->ops;
    bool narrows = like < 0;
    const char *suffix = narrows ? ".lora_a" : ".lora_b";
    int output, weights = add_matrix(rewrite, index, narrows ? ADAPTER_MARK "_a.weight" : ADAPTER_MARK "_b.weight");
    if (is_experts(rewrite->from, index))
        output = rewrite_add(rewrite, index, op_find(ops, "expert_lora"), suffix,
                             (const int[]){input, rewrite->operands.at[1], weights, rewrite->operands.at[2]}, 4);
    else
        output = rewrite_add(rewrite, index, op_find(ops, "lora"), suffix, (const int[]){input, weights, like},
                             narrows ? 2 : 3);
    plan->nodes.at[plan->nodes.count - 1].argument.adapter_rank =
        narrows ? (int)adapting->rewriting->inputs.lora_rank : 0;
    return output;
}

static void visit(struct rewrite *rewrite, int index, void *context)
{
    struct adapting *adapting = context;
    const struct plan *from = rewrite->from;
    const struct plan_node *node = &from->nodes.at[index];
    rewrite_keep(rewrite, index, node->op, 0);
    bool takes_one = is_linear(from, adapting->origins, index) || (!adapting->usual && is_experts(from, index));
    if (!takes_one || !is_chosen(rewrite, adapting, index,
                                 underlying_param(from, plan_operands(from, node)[node->op->roles.weights])))
        return;
    int *output = &rewrite->tensors[node->first_output], input = rewrite->operands.at[0];
    if (adapting->rewriting->inputs.adapters_copy)
        input = rewrite_add(rewrite, index, op_find(adapting->rewriting->ops, "lora_input"), ".lora_cast", &input, 1);
    int narrow = add_product(rewrite, adapting, index, input, -1);
    int wide = add_product(rewrite, adapting, index, narrow, *output);
    *output = rewrite_add(rewrite, index, op_find(adapting->rewriting->ops, "add"), ".lora_add",
                          (const int[]){*output, wide}, 2);
    adapting->count++;
}

/* Without any, no glob would help. */
static void require_linear_nodes(const struct rewrite *rewrite, const struct adapting *adapting)
{
    bool has_integers = false;
    for (int i = 0; i < rewrite->from->nodes.count; i++) {
        if (is_linear(rewrite->from, adapting->origins, i) || is_experts(rewrite->from, i))
            return;
        has_integers |= rewrite->from->nodes.at[i].op->flags & (OP_INTEGER_SUMS | OP_RESCALES);
    }
    fail(rewrite->fault, adapting->rewriting->lora_rank_place, "lora_rank finds no linear node in the graph; %s",
         has_integers ? "products of integers take no adapters, so " UNQUANTISED_ADVICE : "leave it unset");
}

void add_adapters(struct rewrite *rewrite, void *rewriting)
{
    struct adapting adapting = {rewriting, .origins = plan_origins(rewrite->from, &rewrite->scratch)};
    const struct rewriting *given = rewriting;
    if (given->inputs.lora_rank > INT32_MAX)
        fail(rewrite->fault, given->lora_rank_place, "lora_rank is too large; 8 to 64 is usual");
    if (!given->lora.count) {
        adapting.usual = NEW(&rewrite->scratch, int, rewrite->from->nodes.count);
        plan_number_blocks(rewrite->from, path_is_repeat, NULL, adapting.usual);
        const bool *routes = plan_routers(rewrite->from, adapting.origins, &rewrite->scratch);
        for (int i = 0; i < rewrite->from->nodes.count; i++)
            adapting.usual[i] *= !routes[i];
    }
    require_linear_nodes(rewrite, &adapting);
    rewrite_each(rewrite, visit, &adapting);
    require_matched_in(rewrite->fault, rewrite->from, OF_PRODUCTS, &given->lora, "linear node");
    if (!adapting.count)
        fail(rewrite->fault, given->lora_rank_place,
             "lora_rank finds no linear node in a repeated block; choose some with lora=GLOB, or all with lora='*'");
}
