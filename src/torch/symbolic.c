/* SymPy's expressions, such as Mul(Integer(32), Symbol('s27', integer=True)), as expressions over dims. */
#include "torch/program.h"

#include "base/units.h"

#include <inttypes.h>

enum { LONGEST_EXPRESSION = 4096, MOST_DIGITS = 6, HIGHEST_POWER = 8 };

/* Sizes pass through reals, as in int(height * 1.5), and our expressions have none. So a term is a fraction. */
struct term {
    const char *over, *under; /* `under` is NULL for a whole number */
};

struct parser {
    struct program *program;
    const char *at;
    int depth;
    struct aten_size size;
};

_Noreturn static void give_up(const struct parser *parser)
{
    fail(parser->program->loader->fault, NOWHERE, "not understood");
}

static const char *joined(const struct parser *parser, const char *before, const char *a, const char *between,
                          const char *b, const char *after)
{
    if (strlen(a) + strlen(b) > LONGEST_EXPRESSION)
        give_up(parser);
    return arena_printf(parser->program->scratch, "%s%s%s%s%s", before, a, between, b, after);
}

static const char *enclosed(const struct parser *parser, const char *text, const char *loose)
{
    return strpbrk(text, loose) ? joined(parser, "(", text, "", "", ")") : text;
}

/* NULL stands for 1. */
static const char *product(const struct parser *parser, const char *a, const char *b)
{
    return !a ? b : !b ? a : joined(parser, "", enclosed(parser, a, " "), "*", enclosed(parser, b, " "), "");
}

static const char *infix(const struct parser *parser, const char *a, const char *token, const char *b)
{
    return joined(parser, "", enclosed(parser, a, " "), token, enclosed(parser, b, " *"), "");
}

/* The program's symbols are declared as they are met. Those of the inputs are met first, and given their examples;
 * any other stands for a size that depends on data, and is assumed to be as large as it can be. */
static struct program_dim *dim_of(struct program *program, const char *name)
{
    symbol id = intern(program->scratch, &program->symbols, name);
    if (id > program->dims.count) {
        const json_t *range = MEMBER(MEMBER(program->root, "range_constraints"), name),
                     *most = MEMBER(range, "max_val");
        int64_t size = json_is_integer(most) && json_integer_value(most) < INT32_MAX
                           ? json_integer_value(most)
                           : MAX(program->data_bound, json_integer_value(MEMBER(range, "min_val")));
        PUSH(program->scratch, program->dims,
             (struct program_dim){symbol_name(&program->symbols, id), aten_fixed(size), true});
    }
    return &program->dims.at[id - 1];
}

static const char *take_span(struct parser *parser, size_t length)
{
    parser->at += length;
    return arena_string(parser->program->scratch, parser->at - length, length);
}

static void expect(struct parser *parser, char mark)
{
    parser->at += strspn(parser->at, " ");
    if (*parser->at != mark)
        give_up(parser);
    parser->at++;
}

/* The first argument of Symbol or Float. The others are keywords, which say nothing of the value. */
static const char *take_quoted(struct parser *parser)
{
    expect(parser, '\'');
    const char *text = take_span(parser, strcspn(parser->at, "'"));
    parser->at += strcspn(parser->at, ")");
    expect(parser, ')');
    return text;
}

static struct term decimal(const struct parser *parser, const char *text)
{
    double real;
    int64_t scale = 1;
    if (!parse_real(text, &real) || real > 1e9 || real < -1e9)
        give_up(parser);
    for (int i = 0; i < MOST_DIGITS && real * (double)scale != (double)(int64_t)(real * (double)scale); i++)
        scale *= 10;
    struct arena *scratch = parser->program->scratch;
    /* Rounded up, so that a third of 9 is not 2. */
    double scaled = real * (double)scale;
    int64_t over = (int64_t)scaled + (scaled - (double)(int64_t)scaled > 1e-7);
    return (struct term){arena_printf(scratch, "%" PRId64, over),
                         scale > 1 ? arena_printf(scratch, "%" PRId64, scale) : NULL};
}

static struct term power(const struct parser *parser, struct term base, struct term exponent)
{
    int64_t count;
    if (exponent.under || !parse_integer(exponent.over, &count) || count < -HIGHEST_POWER || count > HIGHEST_POWER)
        give_up(parser);
    struct term raised = {0};
    for (int64_t i = 0; i < MAX(count, -count); i++)
        raised = (struct term){product(parser, raised.over, count < 0 ? base.under : base.over),
                               product(parser, raised.under, count < 0 ? base.over : base.under)};
    return (struct term){raised.over ? raised.over : "1", raised.under};
}

/* Functions that are written between or around their arguments, once those have one denominator. */
static const struct function {
    const char *names, *token;
    bool keeps_denominator;
} functions[] = {
    {"Add Or", " + ", true},        {"Mod PythonMod", " % ", true},         {"Max", "max(", true},
    {"Min", "min(", true},          {"FloorDiv CleanDiv", " // ", false},   {"CeilDiv", "ceil_div(", false},
    {"Equality Eq", " == ", false}, {"Unequality Ne", " != ", false},       {"StrictLessThan Lt", " < ", false},
    {"LessThan Le", " <= ", false}, {"StrictGreaterThan Gt", " > ", false}, {"GreaterThan Ge", " >= ", false},
};

static struct term combine(const struct parser *parser, const char *name, struct term a, struct term b)
{
    if (among_words("Mul And", name))
        return (struct term){product(parser, a.over, b.over), product(parser, a.under, b.under)};
    if (among_words("Pow PowByNatural FloatPow", name))
        return power(parser, a, b);
    const char *left = product(parser, a.over, b.under), *right = product(parser, b.over, a.under);
    if (among_words("Rational IntTrueDiv FloatTrueDiv", name))
        return (struct term){left, right};
    for (const struct function *each = functions; each < functions + LENGTH(functions); each++) {
        if (!among_words(each->names, name))
            continue;
        const char *text = each->token[0] != ' ' ? joined(parser, each->token, left, ", ", right, ")")
                           : equal(name, "Add")  ? joined(parser, "", left, each->token, right, "")
                                                 : infix(parser, left, each->token, right);
        return (struct term){text, each->keeps_denominator ? product(parser, a.under, b.under) : NULL};
    }
    give_up(parser);
}

static struct term apply(const struct parser *parser, const char *name, struct term x)
{
    struct term one = {"1", NULL};
    if (among_words("Integer ToFloat Identity", name))
        return x;
    if (equal(name, "Not"))
        return combine(parser, "Eq", x, (struct term){"0", NULL});
    if (equal(name, "Abs"))
        return combine(parser, "Max", x, (struct term){product(parser, "-1", x.over), x.under});
    if (equal(name, "RoundToInt"))
        return combine(parser, "FloorDiv", combine(parser, "Add", x, (struct term){"1", "2"}), one);
    if (!among_words("floor FloorToInt TruncToInt TruncToFloat ceiling CeilToInt", name))
        give_up(parser);
    return x.under ? combine(parser, (name[0] | 0x20) == 'c' ? "CeilDiv" : "FloorDiv", x, one) : x;
}

static struct term parse_term(struct parser *parser)
{
    parser->at += strspn(parser->at, " ");
    size_t length = *parser->at == '-';
    while (is_name_char(parser->at[length]))
        length++;
    const char *name = take_span(parser, length);
    int64_t number;
    if (*parser->at != '(' && (parse_integer(name, &number) || among_words("true false", name)))
        return (struct term){loosely_equal(name, "true") ? "1" : loosely_equal(name, "false") ? "0" : name, NULL};
    expect(parser, '(');
    if (equal(name, "Float"))
        return decimal(parser, take_quoted(parser));
    if (equal(name, "Symbol")) {
        if (!is_dim_name(name = take_quoted(parser)))
            give_up(parser);
        return (struct term){dim_of(parser->program, name)->name, NULL};
    }
    if (++parser->depth > MAX_EXPRESSION_DEPTH)
        give_up(parser);
    struct term term = parse_term(parser);
    if (*parser->at != ',')
        term = apply(parser, name, term);
    while (*parser->at == ',') {
        parser->at++;
        term = combine(parser, name, term, parse_term(parser));
    }
    expect(parser, ')');
    parser->depth--;
    return term;
}

struct evaluation {
    struct program *program;
    const struct expr *expr;
    int point;
    int64_t value;
};

static int64_t dim_at_point(void *context, const struct expr *expr, const struct expr_step *step)
{
    const struct evaluation *evaluation = context;
    const struct program *program = evaluation->program;
    symbol id = symbol_find(&program->symbols, step->name);
    (void)expr;
    /* Only the first symbol can have been renamed. */
    return program->dims.at[id ? id - 1 : 0].size.at[evaluation->point];
}

static void evaluate_at_point(void *context)
{
    struct evaluation *evaluation = context;
    evaluation->value = expr_evaluate(evaluation->expr, evaluation->program->loader->fault, dim_at_point, evaluation);
}

static void parse_size(void *context)
{
    struct parser *parser = context;
    struct program *program = parser->program;
    struct term term = parse_term(parser);
    const char *text = term.under ? infix(parser, term.over, " / ", term.under) : term.over;
    struct evaluation evaluation = {program,
                                    .expr = expr_compile(program->scratch, program->loader->fault, NOWHERE, text)};
    evaluate_at_point(&evaluation);
    parser->size = aten_fixed(evaluation.value);
    /* The program need not hold where a dim is 1. There, the size stays as in the example. */
    for (evaluation.point = 1; evaluation.point < ATEN_POINTS; evaluation.point++)
        if (attempt(program->loader->fault, evaluate_at_point, &evaluation))
            parser->size.at[evaluation.point] = evaluation.value;
    for (int i = 0; i < evaluation.expr->step_count; i++)
        if (evaluation.expr->steps[i].name)
            parser->size.expr = text;
}

static const struct aten_size *parse(struct program *program, const char *text)
{
    struct parser parser = {program, .at = text};
    bool understood = attempt(program->loader->fault, parse_size, &parser) && !*parser.at;
    return understood ? COPY(program->scratch, struct aten_size, &parser.size, 1) : NULL;
}

static const char *expression_text(const json_t *json)
{
    return member_text(MEMBER(json, "as_expr"), "expr_str");
}

bool read_size(struct program *program, const json_t *json, struct aten_size *size)
{
    if (json_is_integer(MEMBER(json, "as_int")) || MEMBER(json, "as_bool")) {
        *size = aten_fixed(json_integer_value(MEMBER(json, "as_int")) + json_is_true(MEMBER(json, "as_bool")));
        return true;
    }
    symbol id = intern(program->scratch, &program->expressions, expression_text(json));
    if (id > program->sizes.count) {
        const struct aten_size *parsed = parse(program, expression_text(json));
        PUSH(program->scratch, program->sizes, parsed);
    }
    if (id && program->sizes.at[id - 1])
        *size = *program->sizes.at[id - 1];
    return id && program->sizes.at[id - 1];
}

/* An input's size is a symbol, or derived from one as a*s + b. Two evaluations then give the symbol's example. */
static void solve_for_symbol(struct program *program, const json_t *json)
{
    const json_t *hint = MEMBER(MEMBER(MEMBER(json, "as_expr"), "hint"), "as_int");
    int known = program->dims.count;
    if (!parse(program, expression_text(json)) || program->dims.count != known + 1 || !json_is_integer(hint))
        return;
    double at[2];
    for (int value = 0; value < 2; value++) {
        program->dims.at[known].size = aten_fixed(value);
        const struct aten_size *size = parse(program, expression_text(json));
        at[value] = size ? (double)size->at[0] : 0;
    }
    double example = at[1] > at[0] ? ((double)json_integer_value(hint) - at[0]) / (at[1] - at[0]) : -1;
    if (example >= 0 && example < 0x1p62)
        program->dims.at[known] =
            (struct program_dim){program->dims.at[known].name, aten_fixed((int64_t)example), false};
}

void find_input_symbols(struct program *program, const json_t *const *sizes, int count)
{
    for (int derived = 0; derived < 2; derived++)
        for (int i = 0; i < count; i++)
            if (derived || !i || after_prefix(expression_text(sizes[i]), "Symbol("))
                solve_for_symbol(program, sizes[i]);
    bool has_batch = count && program->dims.count && strstr(expression_text(sizes[0]), "Symbol(");
    if (has_batch && !symbol_find(&program->symbols, "batch"))
        program->dims.at[0].name = "batch";
    for (int point = 1; point < ATEN_POINTS && point <= program->dims.count; point++) {
        program->dims.at[point - 1].size.at[point] = 1;
        program->aten.dims[point] = program->dims.at[point - 1].name;
    }
}

/* NULL unless the size is a dim that depends on data, of which nothing is known yet. */
static struct program_dim *open_dim(struct program *program, struct aten_size size)
{
    symbol id = size.expr ? symbol_find(&program->symbols, size.expr) : 0;
    struct program_dim *dim = id ? &program->dims.at[id - 1] : NULL;
    return dim && dim->assumed && !dim->size.expr ? dim : NULL;
}

void assume_even_parts(struct program *program, struct aten_size whole, const struct aten_size *parts, int count)
{
    for (int i = 0; i < count; i++)
        if (!open_dim(program, parts[i]))
            return;
    const char *total = whole.expr ? whole.expr : arena_printf(program->scratch, "%" PRId64, whole.at[0]);
    for (int i = 0; i < count; i++) {
        struct aten_size *size = &dim_of(program, parts[i].expr)->size;
        size->expr = arena_printf(program->scratch, "(%s + %d) // %d", total, i, count);
        for (int point = 0; point < ATEN_POINTS; point++)
            size->at[point] = whole.at[point] / count + (whole.at[point] % count + i >= count);
    }
    /* What was read before has the old sizes. */
    program->expressions = (struct symbols){0};
    program->sizes.count = 0;
}

void add_program_dims(struct program *program)
{
    struct graph *graph = program->loader->graph;
    struct fault *fault = program->loader->fault;
    if (program->aten.assumes_ranks)
        PUSH(program->scratch, program->dims, (struct program_dim){"ranks", aten_fixed(2), .assumed = true});
    EACH (const struct program_dim, dim, program->dims) {
        const char *example =
            dim->size.expr ? dim->size.expr : arena_printf(program->scratch, "%" PRId64, dim->size.at[0]);
        graph_add_dim(graph, fault, &graph->top.dims,
                      (struct dim){graph_intern(graph, dim->name), program->place,
                                   graph_expr(graph, fault, &graph->top, program->place, example),
                                   .assumed = dim->assumed});
    }
}
