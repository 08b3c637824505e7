/* Einsum: reading the equation, and finding the cheapest order of pairwise steps. */
#include "ops/gradient.h"

#include <assert.h>
#include <math.h>

/* An index is a letter, in ASCII order, or an axis under the ellipsis, counted from its right end. */
enum { LETTERS = 52, INDICES = LETTERS + MAX_RANK };

/* Of indices. */
struct set {
    uint64_t letters;
    uint32_t dots;
};

/* An equation that has been read: each index's size, and the indices of each operand and of the output. */
struct equation {
    struct call *call;
    const char *text;
    int64_t sizes[INDICES];
    int uses[INDICES];
    int dots; /* the most axes under an ellipsis */
    struct set terms[MAX_EINSUM_OPERANDS], output;
    double largest_step;
    const struct backward *backward; /* if it is the steps' gradients that are counted */
};

static struct set either(struct set a, struct set b)
{
    return (struct set){a.letters | b.letters, a.dots | b.dots};
}

static struct set both(struct set a, struct set b)
{
    return (struct set){a.letters & b.letters, a.dots & b.dots};
}

static struct set without(struct set a, struct set b)
{
    return (struct set){a.letters & ~b.letters, a.dots & ~b.dots};
}

static struct set only(int index)
{
    assert(index >= 0 && index < INDICES);
    return index < LETTERS ? (struct set){(uint64_t)1 << index, 0} : (struct set){0, 1U << (index - LETTERS)};
}

static int members(struct set set)
{
    return __builtin_popcountll(set.letters) + __builtin_popcount(set.dots);
}

static double volume(const struct equation *equation, struct set set)
{
    double product = 1;
    for (; set.letters; set.letters &= set.letters - 1)
        product *= (double)equation->sizes[__builtin_ctzll(set.letters)];
    for (; set.dots; set.dots &= set.dots - 1)
        product *= (double)equation->sizes[LETTERS + __builtin_ctz(set.dots)];
    return product;
}

static char letter_of(int index)
{
    return (char)(index >= LETTERS ? '.' : index < 26 ? 'A' + index : 'a' + index - 26);
}

/* Reads one term into indices, leaving `dots` axes (or those that the letters leave of `rank`) for "...". */
static int read_term(const struct equation *equation, const char **cursor, int rank, int dots,
                     int indices[static MAX_RANK])
{
    int count = 0, ellipsis = -1;
    for (const char *at = *cursor; *at && *at != ',' && *at != '-'; *cursor = ++at) {
        if (after_prefix(at, "...") && ellipsis < 0) {
            ellipsis = count;
            at += 2;
        } else if ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z' && count < MAX_RANK) {
            indices[count++] = *at >= 'a' ? *at - 'a' + 26 : *at - 'A';
        } else if (*at != ' ') {
            reject(equation->call, "cannot read '%s' from '%s' on; a term has up to %d letters and one '...'",
                   equation->text, at, MAX_RANK);
        }
    }
    dots = ellipsis < 0 ? 0 : rank >= 0 ? MAX(rank - count, 0) : dots;
    if (count + dots > MAX_RANK)
        reject(equation->call, "a tensor may have %d axes at most", MAX_RANK);
    if (dots)
        memmove(indices + ellipsis + dots, indices + ellipsis, (size_t)(count - ellipsis) * sizeof *indices);
    for (int i = 0; i < dots; i++)
        indices[ellipsis + i] = LETTERS + dots - 1 - i;
    return count + dots;
}

static void read_operand(struct equation *equation, const char **cursor, int i)
{
    const struct tensor *x = operand(equation->call, i);
    int indices[MAX_RANK], count = read_term(equation, cursor, x->rank, 0, indices);
    if (count != x->rank)
        reject(equation->call, "term %d of '%s' has %d indices, but its operand is %s", i + 1, equation->text, count,
               SHAPE(x));
    for (int axis = 0; axis < count; axis++) {
        int index = indices[axis];
        int64_t *size = &equation->sizes[index];
        bool diagonal = members(both(equation->terms[i], only(index)));
        if (equation->uses[index]++ && *size != x->dims[axis] && (diagonal || (*size != 1 && x->dims[axis] != 1))) {
            int other = 0;
            while (!members(both(equation->terms[other], only(index))))
                other++;
            reject(equation->call, "index '%c' is %" PRId64 " in %s but %" PRId64 " in %s; they must be equal",
                   letter_of(index), *size, SHAPE(equation->call->in[other]), x->dims[axis], SHAPE(x));
        }
        if (equation->uses[index] == 1 || *size == 1)
            *size = x->dims[axis];
        equation->terms[i] = either(equation->terms[i], only(index));
        equation->dots = MAX(equation->dots, index - LETTERS + 1);
    }
}

static void add_output(struct equation *equation, int index, struct shape *shape)
{
    if (!equation->uses[index] || members(both(equation->output, only(index))))
        reject(equation->call, "the output of '%s' names '%c' twice, or though no operand has it", equation->text,
               letter_of(index));
    equation->output = either(equation->output, only(index));
    append_dim(equation->call, shape, equation->sizes[index]);
}

static void read_equation(struct equation *equation, int operands, struct shape *shape)
{
    const char *at = equation->text;
    int terms = 1, indices[MAX_RANK];
    for (const char *comma = at; (comma = strchr(comma, ',')); comma++)
        terms++;
    if (terms != operands)
        reject(equation->call, "'%s' has %d terms for %d operands; inside {...}, quote the equation", equation->text,
               terms, operands);
    for (int i = 0; i < terms; i++, at += *at == ',')
        read_operand(equation, &at, i);
    if (!*at) {
        for (int i = equation->dots - 1; i >= 0; i--)
            add_output(equation, LETTERS + i, shape);
        for (int i = 0; i < LETTERS; i++)
            if (equation->uses[i] == 1)
                add_output(equation, i, shape);
        return;
    }
    at = after_prefix(at, "->");
    int count = at ? read_term(equation, &at, -1, equation->dots, indices) : 0;
    if (!at || *at)
        reject(equation->call, "cannot read '%s'; write it like 'ij,jk->ik'", equation->text);
    for (int i = 0; i < count; i++)
        add_output(equation, indices[i], shape);
}

static double step_flops(const struct equation *equation, struct set a, struct set b, struct set kept)
{
    struct set all = either(a, b);
    return volume(equation, all) * (members(without(all, kept)) ? 2 : 1);
}

static void count_step(struct equation *equation, struct set a, struct set b, struct set kept)
{
    struct call *call = equation->call;
    struct set all = either(a, b), summed = without(all, kept);
    if (!members(summed)) {
        COUNT(call, MUL, "elements of a step that sums nothing", volume(equation, all));
        return;
    }
    struct gemm before = call->work->gemm, gemm = {
                                               volume(equation, both(both(a, b), kept)),
                                               volume(equation, both(without(a, b), kept)),
                                               volume(equation, both(without(b, a), kept)),
                                               volume(equation, summed),
                                           };
    count_gemm(call, gemm, call->in[0], call->in[1]);
    if (volume(equation, all) < equation->largest_step)
        call->work->gemm = before;
    equation->largest_step = MAX(equation->largest_step, volume(equation, all));
}

/* For each subset of the operands: the indices of its result, and the cheapest way to make it. */
struct subset {
    struct set all, kept;
    double flops;
    unsigned left;
};

/* The gradient of a subset's result is made once, by the node of the first of its operands that needs one. */
static bool makes_gradient(const struct backward *backward, unsigned subset)
{
    subset &= backward->site.mask;
    return subset && wants(backward, __builtin_ctz(subset));
}

static void count_subset(struct equation *equation, const struct subset *subsets, unsigned subset)
{
    unsigned left = subsets[subset].left, right = subset ^ left;
    if (!left)
        return;
    count_subset(equation, subsets, right);
    count_subset(equation, subsets, left);
    const struct backward *backward = equation->backward;
    for (int i = backward ? makes_gradient(backward, left) + makes_gradient(backward, right) : 1; i > 0; i--)
        count_step(equation, subsets[right].kept, subsets[left].kept, subsets[subset].kept);
}

static void count_cheapest(struct equation *equation, int count)
{
    struct arena scratch = {0};
    unsigned everything = (1U << count) - 1;
    struct subset pair[4] = {0}, *subsets = count == 2 ? pair : NEW(&scratch, struct subset, everything + 1);
    for (unsigned subset = 1; subset <= everything; subset++)
        subsets[subset].all = either(subsets[subset & (subset - 1)].all, equation->terms[__builtin_ctz(subset)]);
    for (unsigned subset = 1; subset <= everything; subset++) {
        struct subset *best = &subsets[subset];
        unsigned rest = subset & (subset - 1);
        best->kept = rest ? both(best->all, either(equation->output, subsets[everything ^ subset].all)) : best->all;
        for (unsigned left = rest; left; left = (left - 1) & rest) {
            const struct subset *a = &subsets[left], *b = &subsets[subset ^ left];
            double flops = a->flops + b->flops + step_flops(equation, a->kept, b->kept, best->kept);
            if (!best->left || flops < best->flops) {
                best->flops = flops;
                best->left = left;
            }
        }
    }
    count_subset(equation, subsets, everything);
    arena_free(&scratch);
}

/* Takes the cheapest pair at each step, until few enough are left to search them all. */
static int count_greedily(struct equation *equation, int count)
{
    struct set *terms = equation->terms;
    for (; count > MAX_EXACT_EINSUM_OPERANDS; count--) {
        struct {
            int a, b;
            struct set kept;
            double flops;
        } best = {.flops = HUGE_VAL, .b = 1};
        for (int a = 0; a < count; a++) {
            for (int b = a + 1; b < count; b++) {
                struct set needed = equation->output;
                for (int other = 0; other < count; other++)
                    if (other != a && other != b)
                        needed = either(needed, terms[other]);
                struct set kept = both(either(terms[a], terms[b]), needed);
                double flops = step_flops(equation, terms[a], terms[b], kept);
                if (flops < best.flops) {
                    best.a = a;
                    best.b = b;
                    best.kept = kept;
                    best.flops = flops;
                }
            }
        }
        count_step(equation, terms[best.a], terms[best.b], best.kept);
        terms[best.a] = best.kept;
        terms[best.b] = terms[count - 1];
        equation->call->warning =
            "has more than 12 operands, so its order is chosen greedily and a cheaper one may exist";
    }
    return count;
}

static void einsum(struct call *call)
{
    struct equation equation = {call, .text = attr_text(call, "equation", NULL)};
    struct shape shape = {0};
    if (!equation.text)
        reject(call, "it needs the key `equation`");
    read_equation(&equation, call->in_count, &shape);
    const struct tensor *leader = call->in[0];
    for (int i = 1; i < call->in_count; i++)
        leader = call->in[i]->origin > leader->origin ? call->in[i] : leader;
    double outputs = emit(call, 0, leader->dtype, &shape);
    if (call->in_count > 1) {
        count_cheapest(&equation, count_greedily(&equation, call->in_count));
        return;
    }
    struct set summed = without(equation.terms[0], equation.output);
    count_reduction(call, ADD_SUB, outputs, volume(&equation, summed), members(summed));
    read_elements(call, 0, volume(&equation, equation.terms[0]));
}

/* Each pairwise step has two gradients. Each costs what the step does. Operands that are too many to be ordered
 * exactly are charged equal shares. */
static void einsum_gradient(struct backward *backward)
{
    struct call *call = backward->call;
    int operands = backward->site.operands;
    if (operands < 2)
        return;
    if (operands == 2 || operands > MAX_EXACT_EINSUM_OPERANDS) {
        repeat_forward(backward, 2.0 * call->out_count / operands);
    } else {
        struct equation equation = {call, attr_text(call, "equation", ""), .backward = backward};
        struct shape shape = {0};
        read_equation(&equation, operands, &shape);
        count_cheapest(&equation, operands);
    }
    /* What was only multiplied is summed on the way back. */
    COUNT(call, ADD_SUB, "products summed",
          backward->site.forward->counts[MAC] ? 0 : MAX(call->work->counts[MUL] - backward->elements, 0));
}

const struct op einsum_ops[] = {
    {"einsum", FAMILY_MATMUL, einsum, 1, MAX_EINSUM_OPERANDS, "sums of products, by NumPy's `equation`",
     .attrs = "equation:text", GRADIENT(.keeps_others = true, .rule = einsum_gradient)},
    {0},
};
