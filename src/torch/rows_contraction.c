/* einsum and its relatives. PyTorch runs a pair of operands as one batched product: it sorts each operand's axes into
 * three groups, and copies the operand unless each group can be stepped through as one axis. */
#include "torch/strides.h"

/* What an index is to the product. The second operand's axes lie in the order BATCH, SUMMED, COLUMNS. */
enum group { BATCH, ROWS, SUMMED, COLUMNS, GROUP_COUNT };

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
    int letters = 0;
    for (size_t i = 0; i < length; i++)
        letters += text[i] != ' ' && text[i] != '.';
    *term = (struct term){0};
    for (size_t i = 0; i < length && letters <= rank; i++) {
        for (int dots = text[i] == '.' ? rank - letters : 0; dots > 0; dots--, letters++)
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
    return !strchr(contraction->result.indices, index) ? SUMMED : !in_second ? ROWS : !in_first ? COLUMNS : BATCH;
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
    if (!comma || !arrow || call->results[0]->rank < 0 ||
        !read_term(equation, aten_tensor(call, "self")->rank, &contraction->operands[0]) ||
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

static void lower_einsum(struct aten_call *call)
{
    struct aten_arg operands = *aten_list(call, "tensors", ATEN_TENSORS);
    if (operands.count != 2) {
        aten_follow(call, "einsum tensors equation=equation!");
        return;
    }
    aten_bind_tensors(call, "self", operands.tensors, 1);
    aten_bind_tensors(call, "other", operands.tensors + 1, 1);
    follow_pair(call, aten_list(call, "equation", ATEN_TEXT)->text);
}

/* The same contraction, as an equation. */
static void lower_tensordot(struct aten_call *call)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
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
