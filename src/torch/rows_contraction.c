/* einsum and its relatives. PyTorch runs a pair of operands as one batched product: it sorts each operand's axes into
 * three groups, and copies the operand unless each group can be stepped through as one axis. */
#include "torch/strides.h"

/* What an index is to the product. The second operand's axes lie in the order BATCH, SUMMED, COLUMNS. */
enum group { BATCH, ROWS, SUMMED, COLUMNS, GROUP_COUNT };

static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/* An axis under the ellipsis is its place from the right end, plus one, which is below any letter. */
struct term {
    int rank;
    char indices[MAX_RANK + 1];
};

struct contraction {
    struct term operands[2], result;
};

/* False if the text does not name `rank` different axes. */
static bool read_term(const char *text, int rank, struct term *term)
{
    size_t length = strcspn(text, ",-");
    int named = 0;
    for (size_t i = 0; i < length; i++)
        named += text[i] != ' ' && text[i] != '.';
    *term = (struct term){0};
    for (size_t i = 0; i < length && named <= rank; i++) {
        for (int dots = text[i] == '.' ? rank - named : 0; dots > 0; dots--, named++)
            term->indices[term->rank++] = (char)dots;
        if (text[i] != ' ' && text[i] != '.' && !strchr(term->indices, text[i]))
            term->indices[term->rank++] = text[i];
    }
    return term->rank == rank;
}

static enum group group_of(const struct contraction *contraction, char index)
{
    bool in_first = strchr(contraction->operands[0].indices, index),
         in_second = strchr(contraction->operands[1].indices, index);
    if (!strchr(contraction->result.indices, index))
        return SUMMED;
    if (!in_second)
        return ROWS;
    return in_first ? BATCH : COLUMNS;
}

/* Puts the term's axes of one group at order[*count] on: in the result's order, or else in the alphabet's. */
static void list_group(const struct contraction *contraction, const struct term *term, enum group group,
                       struct axis_order *order, int *count)
{
    for (int i = 0; i < (group == SUMMED ? INT8_MAX : contraction->result.rank); i++) {
        char index = (char)(group == SUMMED ? i + 1 : contraction->result.indices[i]);
        const char *found = strchr(term->indices, index);
        if (found && group_of(contraction, index) == group)
            order->axes[(*count)++] = (uint8_t)(found - term->indices);
    }
}

/* Rows and columns change places if all the columns come first in the result, which then needs no transposing. */
static bool is_swapped(const struct contraction *contraction)
{
    int first_row = -1, last_column = -1;
    for (int i = contraction->result.rank - 1; i >= 0; i--) {
        enum group group = group_of(contraction, contraction->result.indices[i]);
        first_row = group == ROWS ? i : first_row;
        last_column = group == COLUMNS ? MAX(last_column, i) : last_column;
    }
    return last_column >= 0 && last_column < first_row;
}

static struct axis_order group_axes(const struct contraction *contraction, const struct term *term,
                                    int ends[GROUP_COUNT])
{
    static const enum group sequences[][GROUP_COUNT] = {{BATCH, ROWS, SUMMED, COLUMNS}, {BATCH, COLUMNS, SUMMED, ROWS}};
    struct axis_order order = {0};
    for (int i = 0, count = 0; i < GROUP_COUNT; i++) {
        list_group(contraction, term, sequences[is_swapped(contraction)][i], &order, &count);
        ends[i] = count;
    }
    return order;
}

static void require_grouped(struct aten_call *call, const struct contraction *contraction, int operand)
{
    const char *name = operand ? "other" : "self";
    const struct aten_tensor *given = aten_tensor(call, name);
    struct aten_size sizes[MAX_RANK], strides[MAX_RANK];
    struct aten_tensor turned = {.rank = given->rank, .sizes = sizes, .strides = given->strides ? strides : NULL};
    int ends[GROUP_COUNT];
    struct axis_order order = group_axes(contraction, &contraction->operands[operand], ends);
    unsigned fit = ALL_POINTS;
    for (int i = 0; given->strides && i < given->rank; i++) {
        sizes[i] = given->sizes[order.axes[i]];
        strides[i] = given->strides[order.axes[i]];
    }
    for (int i = 0; i < GROUP_COUNT; i++)
        fit &= points_merging(&turned, i ? ends[i - 1] : 0, ends[i]);
    copy_unless(call, name, fit, order);
}

/* Whether the equation is a product of two operands that sums over something that they share, and only over that. */
static bool read_contraction(const struct aten_call *call, const char *equation, struct contraction *contraction)
{
    const char *comma = strchr(equation, ','), *arrow = strstr(equation, "->");
    bool sums = false;
    if (!comma || !arrow || call->results[0]->rank < 0)
        return false;
    if (!read_term(equation, aten_tensor(call, "self")->rank, &contraction->operands[0]) ||
        !read_term(comma + 1, aten_tensor(call, "other")->rank, &contraction->operands[1]) ||
        !read_term(arrow + 2, call->results[0]->rank, &contraction->result))
        return false;
    for (int i = 0; i < 2; i++) {
        for (const char *index = contraction->operands[i].indices; *index; index++) {
            if (group_of(contraction, *index) == SUMMED && !strchr(contraction->operands[!i].indices, *index))
                return false;
            sums |= group_of(contraction, *index) == SUMMED;
        }
    }
    return sums;
}

static void follow_pair(struct aten_call *call, const char *equation)
{
    struct contraction contraction;
    int ends[GROUP_COUNT];
    require_result_dtype(call, "self");
    require_result_dtype(call, "other");
    if (read_contraction(call, equation, &contraction)) {
        require_grouped(call, &contraction, 0);
        require_grouped(call, &contraction, 1);
        lay_out(ATEN_SCRATCH(call), call->results[0], group_axes(&contraction, &contraction.result, ends));
    }
    PUSH(ATEN_SCRATCH(call), call->bound, (struct aten_arg){"equation", ATEN_TEXT, 1, .text = equation});
    aten_follow(call, "einsum self other equation=equation!");
}

/* An einsum on its way to one or two operands. Their terms are in letters alone. */
struct chain {
    struct aten_call *call;
    struct link {
        struct aten_tensor *tensor;
        struct term term;
    } * links;
    struct term result;
    int count, steps;
};

/* Gives the axes under the ellipsis letters that the equation lacks. False if there are too few. */
static bool read_lettered(const char *equation, const char *text, int rank, struct term *term)
{
    if (rank < 0 || !read_term(text, rank, term))
        return false;
    for (char *index = term->indices; *index; index++) {
        for (const char *letter = letters; *letter && *index <= MAX_RANK; letter++)
            if (!strchr(equation, *letter) && !--*index)
                *index = *letter;
        if (!strchr(letters, *index))
            return false;
    }
    return true;
}

/* False for an equation with a diagonal, or with no arrow. */
static bool read_chain(struct chain *chain, const struct aten_arg *operands, const char *equation)
{
    const char *text = equation;
    chain->links = NEW(ATEN_SCRATCH(chain->call), struct link, chain->count = operands->count);
    for (int i = 0; i < chain->count; i++)
        chain->links[i].tensor = operands->tensors[i];
    for (int i = 0; i < chain->count; i++) {
        const struct aten_tensor *tensor = operands->tensors[i];
        if (!tensor || !read_lettered(equation, text, tensor->rank, &chain->links[i].term))
            return false;
        text += strcspn(text, ",-");
        text += *text == ',';
    }
    return chain->count && after_prefix(text, "->") &&
           read_lettered(equation, text + 2, chain->call->results[0]->rank, &chain->result);
}

/* Whether anything but these two operands has the index. */
static bool is_needed(const struct chain *chain, char index, int first, int second)
{
    bool needed = strchr(chain->result.indices, index);
    for (int i = 0; i < chain->count; i++)
        needed |= i != first && i != second && strchr(chain->links[i].term.indices, index);
    return needed;
}

/* What is left of two operands, or of one that is named twice, once all that only they have is summed. */
static struct link remainder_of(struct chain *chain, int first, int second)
{
    struct aten_call *call = chain->call;
    struct link left = {.tensor = NEW(ATEN_SCRATCH(call), struct aten_tensor, 1)};
    struct aten_size *sizes = NEW(ATEN_SCRATCH(call), struct aten_size, MAX_RANK);
    for (int i = 0; i < 2; i++) {
        const struct link *link = &chain->links[i ? second : first];
        for (int axis = 0; axis < link->term.rank; axis++) {
            const char *found = strchr(left.term.indices, link->term.indices[axis]);
            if (found && sizes[found - left.term.indices].at[0] == 1)
                sizes[found - left.term.indices] = link->tensor->sizes[axis];
            if (found || !is_needed(chain, link->term.indices[axis], first, second))
                continue;
            if (left.term.rank == MAX_RANK)
                aten_refuse(call);
            sizes[left.term.rank] = link->tensor->sizes[axis];
            left.term.indices[left.term.rank++] = link->term.indices[axis];
        }
    }
    const char *name = arena_printf(ATEN_SCRATCH(call), "%s.step%d", call->name, ++chain->steps);
    *left.tensor = (struct aten_tensor){graph_intern(call->aten->loader->graph, name), call->results[0]->dtype,
                                        left.term.rank, .sizes = sizes};
    lay_out(ATEN_SCRATCH(call), left.tensor, row_major_order(left.term.rank));
    return left;
}

/* Lowers a call of its own, which yields `result`. */
static void lower_step(const struct aten_call *call, const char *op, struct aten_arg first, struct aten_arg second,
                       struct aten_tensor *result)
{
    struct aten_arg args[] = {first, second};
    struct aten_call step = {
        call->aten,  call->block, call->place,  op, graph_name(call->aten->loader->graph, result->name),
        call->scope, args,        LENGTH(args), 1,  .results = &result};
    if (!aten_lower(&step))
        aten_refuse(call);
}

/* What only one operand has is summed before any product. */
static void sum_own_axes(struct chain *chain, int index)
{
    struct link *link = &chain->links[index];
    struct aten_size axes[MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < link->term.rank; axis++)
        if (!is_needed(chain, link->term.indices[axis], index, index))
            axes[count++] = aten_fixed(axis);
    if (!count)
        return;
    struct link summed = remainder_of(chain, index, index);
    summed.tensor->dtype = link->tensor->dtype;
    lower_step(chain->call, "sum", (struct aten_arg){"self", ATEN_TENSORS, 1, .tensors = &link->tensor},
               (struct aten_arg){"dim", ATEN_INTS, count, .ints = axes}, summed.tensor);
    *link = summed;
}

static const char *pair_equation(const struct chain *chain, int first, int second, const struct term *result)
{
    return arena_printf(ATEN_SCRATCH(chain->call), "%s,%s->%s", chain->links[first].term.indices,
                        chain->links[second].term.indices, result->indices);
}

/* The operands are taken from the left, unless `path` lists pairs; then each product joins the end of the list. */
static void multiply_next(struct chain *chain, const struct aten_size *path)
{
    int first = path ? aten_wrap_axis(chain->call, MIN(path[0].at[0], path[1].at[0]), chain->count) : 0,
        second = path ? aten_wrap_axis(chain->call, MAX(path[0].at[0], path[1].at[0]), chain->count) : 1;
    if (first >= second)
        aten_refuse(chain->call);
    struct link *links = chain->links, product = remainder_of(chain, first, second);
    struct aten_tensor *factors[] = {links[first].tensor, links[second].tensor};
    lower_step(chain->call, "einsum",
               (struct aten_arg){"equation", ATEN_TEXT, 1, .text = pair_equation(chain, first, second, &product.term)},
               (struct aten_arg){"tensors", ATEN_TENSORS, 2, .tensors = factors}, product.tensor);
    memmove(links + second, links + second + 1, (size_t)(--chain->count - second) * sizeof *links);
    if (path)
        memmove(links + first, links + first + 1, (size_t)(chain->count - 1 - first) * sizeof *links);
    links[path ? chain->count - 1 : 0] = product;
}

/* With nothing to multiply, the result is a view. */
static void permute_last(const struct chain *chain)
{
    const struct term *term = &chain->links->term;
    struct aten_size dims[MAX_RANK];
    for (int i = 0; i < chain->result.rank; i++)
        dims[i] = aten_fixed((int64_t)strcspn(term->indices, (char[]){chain->result.indices[i], '\0'}));
    aten_bind_ints(chain->call, "dims", dims, chain->result.rank);
    aten_find(chain->call->aten, "permute")->lower(chain->call);
}

static void lower_einsum(struct aten_call *call)
{
    enum { LONGEST_CHAIN = 64 };
    struct aten_arg operands = *aten_list(call, "tensors", ATEN_TENSORS);
    const struct aten_arg *path = aten_arg(call, "path") ? aten_list(call, "path", ATEN_INTS) : NULL;
    struct chain chain = {.call = call};
    if (operands.count > LONGEST_CHAIN || (path && path->count < 2 * (operands.count - 1)))
        aten_refuse(call);
    bool is_plain = read_chain(&chain, &operands, aten_list(call, "equation", ATEN_TEXT)->text);
    if (!is_plain && chain.count != 2) {
        aten_follow(call, "einsum tensors equation=equation!");
        return;
    }
    for (int i = 0; is_plain && i < chain.count; i++)
        sum_own_axes(&chain, i);
    for (int at = 0; chain.count > 2; at += 2)
        multiply_next(&chain, path ? path->ints + at : NULL);
    aten_bind_tensors(call, "self", &chain.links[0].tensor, 1);
    if (chain.count == 1) {
        permute_last(&chain);
        return;
    }
    aten_bind_tensors(call, "other", &chain.links[1].tensor, 1);
    follow_pair(call, chain.steps ? pair_equation(&chain, 0, 1, &chain.result) : aten_text(call, "equation", ""));
}

/* The same contraction, as an equation. */
static void lower_tensordot(struct aten_call *call)
{
    int first = aten_tensor(call, "self")->rank, second = aten_tensor(call, "other")->rank;
    const struct aten_arg *mine = aten_list(call, "dims_self", ATEN_INTS),
                          *theirs = aten_list(call, "dims_other", ATEN_INTS);
    if (first + second >= (int)sizeof letters || mine->count != theirs->count)
        aten_refuse(call);
    char *term = arena_string(ATEN_SCRATCH(call), letters + first, (size_t)second);
    for (int i = 0; i < mine->count; i++)
        term[aten_wrap_axis(call, theirs->ints[i].at[0], second)] =
            letters[aten_wrap_axis(call, mine->ints[i].at[0], first)];
    struct text equation = {.arena = ATEN_SCRATCH(call)};
    text_printf(&equation, "%.*s,%s->", first, letters, term);
    for (int i = 0; i < first + second; i++)
        if (i < first ? !strchr(term, letters[i]) : term[i - first] == letters[i])
            text_add_span(&equation, letters + i, 1);
    follow_pair(call, equation.at);
}

static void lower_inner(struct aten_call *call)
{
    aten_bind_ints(call, "dims_self", (struct aten_size[]){aten_fixed(-1)}, 1);
    aten_bind_ints(call, "dims_other", (struct aten_size[]){aten_fixed(-1)}, 1);
    lower_tensordot(call);
}

const struct aten_row aten_contraction_rows[] = {
    {"einsum", "equation tensors", .lower = lower_einsum},
    {"tensordot", "self other dims_self dims_other", .lower = lower_tensordot},
    {"inner", "self other", .lower = lower_inner},
    {0},
};
