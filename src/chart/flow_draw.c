/* A laid-out flow on a canvas. */
#include "view/flow.h"

#include "view/rows.h"

enum { UP = 1, DOWN = 2, LEFT = 4, RIGHT = 8 };

/* The lines that meet in one cell. Where two boxes' lines only cross, the upright one is drawn over the other. */
struct joint {
    uint8_t sides, lit_sides;
    int upright, level; /* the boxes that they come from */
};

struct painter {
    const struct dataflow *flow;
    struct canvas *canvas;
    struct arena *arena;
    int top, chosen;
    struct joint *joints;
};

static const struct shade {
    double from; /* a share of the slowest box's time */
    struct mark mark;
} shades[] = {
    {0, {' ', ' ', STYLE_DIM}},
    {0.03, {0x2591, '.', STYLE_PLAIN}},
    {0.2, {0x2592, ':', STYLE_OVERHEAD}},
    {0.6, {0x2593, '#', STYLE_WORSE}},
};

/* The corners in reading order, the level and upright sides, and the two ends of a box that is one row high. */
static const struct border {
    uint32_t fancy[8];
    const char *plain;
} borders[] = {
    [FLOW_NODE] = {{0x250C, 0x2510, 0x2514, 0x2518, 0x2500, 0x2502, '[', ']'}, "++++-|[]"},
    [FLOW_BLOCK] = {{0x250F, 0x2513, 0x2517, 0x251B, 0x2501, 0x2503, '[', ']'}, "++++-|[]"},
    [FLOW_INPUT] = {{0x256D, 0x256E, 0x2570, 0x256F, 0x2500, 0x2502, '(', ')'}, "..''-|()"},
    [FLOW_OUTPUT] = {{0x256D, 0x256E, 0x2570, 0x256F, 0x2500, 0x2502, '(', ')'}, "..''-|()"},
};

static const struct border fused_border = {{0x2554, 0x2557, 0x255A, 0x255D, 0x2550, 0x2551, 0x2551, 0x2551},
                                           "****=***"};

enum { TOP_LEFT, TOP_RIGHT, BOTTOM_LEFT, BOTTOM_RIGHT, LEVEL, UPRIGHT, OPENING, CLOSING };

int flow_draw_shades(struct canvas *canvas, int x, int y)
{
    for (size_t i = 1; i < LENGTH(shades); i++)
        canvas_put(canvas, x++, y, shades[i].mark);
    return x;
}

static void join(struct painter *painter, int x, int y, int sides, const struct flow_arrow *arrow)
{
    if (!sides || !canvas_at(painter->canvas, x, y - painter->top))
        return;
    struct joint *joint = &painter->joints[(y - painter->top) * painter->canvas->width + x];
    joint->sides |= (uint8_t)sides;
    joint->lit_sides |= (uint8_t)(arrow->from == painter->chosen || arrow->to == painter->chosen ? sides : 0);
    *(sides & (UP | DOWN) ? &joint->upright : &joint->level) = arrow->from;
}

static void run_down(struct painter *painter, int x, int from, int to, const struct flow_arrow *arrow)
{
    for (int y = MAX(from, painter->top); y <= MIN(to, painter->top + painter->canvas->height); y++)
        join(painter, x, y, (y > from ? UP : 0) | (y < to ? DOWN : 0), arrow);
}

static void run_across(struct painter *painter, int y, int from, int to, const struct flow_arrow *arrow)
{
    int left = MIN(from, to), right = MAX(from, to);
    for (int x = left; y >= painter->top && x <= right; x++)
        join(painter, x, y, (x > left ? LEFT : 0) | (x < right ? RIGHT : 0), arrow);
}

static void trace_arrow(struct painter *painter, const struct flow_arrow *arrow)
{
    const struct flow_box *from = &painter->flow->boxes.at[arrow->from], *to = &painter->flow->boxes.at[arrow->to];
    int outlet = from->x + FLOW_OUTLET, rail = to->layer == from->layer + 1 ? outlet : from->rail_x;
    if (to->y < painter->top || from->y >= painter->top + painter->canvas->height)
        return;
    run_down(painter, outlet, from->y + painter->flow->box_height - 1, arrow->upper_y, arrow);
    run_across(painter, arrow->upper_y, outlet, rail, arrow);
    run_down(painter, rail, arrow->upper_y, arrow->lower_y, arrow);
    run_across(painter, arrow->lower_y, rail, arrow->pin_x, arrow);
    run_down(painter, arrow->pin_x, arrow->lower_y, to->y, arrow);
}

static void draw_joints(const struct painter *painter)
{
    static const uint32_t fancy[] = {' ',    0x2502, 0x2502, 0x2502, 0x2500, 0x256F, 0x256E, 0x2524,
                                     0x2500, 0x2570, 0x256D, 0x251C, 0x2500, 0x2534, 0x252C, 0x253C};
    struct canvas *canvas = painter->canvas;
    for (int i = 0; i < canvas->width * canvas->height; i++) {
        const struct joint *joint = &painter->joints[i];
        int sides = joint->sides;
        if (sides == (UP | DOWN | LEFT | RIGHT) && joint->upright != joint->level)
            sides = joint->lit_sides == (LEFT | RIGHT) ? LEFT | RIGHT : UP | DOWN;
        if (sides)
            canvas_mark(canvas, i % canvas->width, i / canvas->width, fancy[sides], " |||-'.+-'.+-+++"[sides],
                        joint -> lit_sides ? STYLE_ACCENT : STYLE_DIM);
    }
}

static const struct shade *shade_of(const struct dataflow *flow, const struct flow_box *box)
{
    const struct shade *shade = shades;
    while (shade + 1 < shades + LENGTH(shades) && box->ms > shade[1].from * flow->slowest_ms)
        shade++;
    return shade;
}

static const char *figure_of(const struct painter *painter, const struct flow_box *box)
{
    if (box->tensor >= 0)
        return box->kind == FLOW_INPUT ? "in" : "out";
    if (box->unknown == box->nodes)
        return "unknown";
    if (box->kind == FLOW_NODE && painter->flow->result->nodes[box->node].status == STATUS_VIEW)
        return "view";
    return arena_printf(painter->arena, "%s%s", format_unit(box->ms, UNIT_MS).text, box->unknown ? "+?" : "");
}

/* The name, the operator if there is room and the name does not say it, the shade, and the time. */
static void draw_contents(const struct painter *painter, int index, int y)
{
    const struct dataflow *flow = painter->flow;
    const struct flow_box *box = &flow->boxes.at[index];
    const struct shade *shade = shade_of(flow, box);
    const char *figure = figure_of(painter, box), *label = flow_label(flow, painter->arena, index);
    const char *op = box->kind == FLOW_NODE ? flow->result->plan->nodes.at[box->node].op->name : "";
    int pad = box->width >= 30, x = box->x + 1 + pad;
    int end = box->x + box->width - 1 - pad, figure_x = end - display_width(figure);
    bool is_slight = !box->ms && !box->unknown;
    if (box->kind == FLOW_BLOCK)
        x = canvas_text(painter->canvas, x, y, end, "+ ", STYLE_PLAIN);
    x = canvas_text(painter->canvas, x, y, end, shortened(painter->arena, label, MAX(figure_x - 1 - x, 4)),
                    is_slight ? STYLE_PLAIN : STYLE_STRONG);
    if (!text_matches(label, op) && x + display_width(op) + 2 <= figure_x)
        x = canvas_text(painter->canvas, x + 1, y, end, op, STYLE_DIM);
    while (++x < figure_x - 1)
        canvas_put(painter->canvas, x, y, shade->mark);
    canvas_text(painter->canvas, figure_x, y, end, figure,
                box->unknown ? STYLE_WORSE
                : is_slight  ? STYLE_DIM
                             : STYLE_PLAIN);
    if (index == painter->chosen)
        canvas_select(painter->canvas, box->x + 1, y, box->width - 2);
}

static void mark_border(const struct painter *painter, const struct flow_box *box, int x, int y, int part)
{
    const struct border *border = box->group ? &fused_border : &borders[box->kind];
    int style = box->group ? STYLE_BETTER : shade_of(painter->flow, box)->mark.style;
    canvas_mark(painter->canvas, x, y - painter->top, border->fancy[part], border->plain[part], style);
}

static void draw_box(const struct painter *painter, int index)
{
    const struct dataflow *flow = painter->flow;
    const struct flow_box *box = &flow->boxes.at[index];
    bool is_tall = flow->box_height > 1;
    int right = box->x + box->width - 1, middle = box->y + is_tall, below = box->y + flow->box_height;
    canvas_clear(painter->canvas, (struct box){box->x, box->y - painter->top, box->width, flow->box_height});
    for (int x = box->x; is_tall && x <= right; x++) {
        mark_border(painter, box, x, box->y, x == box->x ? TOP_LEFT : x == right ? TOP_RIGHT : LEVEL);
        mark_border(painter, box, x, below - 1, x == box->x ? BOTTOM_LEFT : x == right ? BOTTOM_RIGHT : LEVEL);
    }
    mark_border(painter, box, box->x, middle, is_tall ? UPRIGHT : OPENING);
    mark_border(painter, box, right, middle, is_tall ? UPRIGHT : CLOSING);
    draw_contents(painter, index, middle - painter->top);
    if (box->group || box->shared) {
        char letter = (char)('a' + ((box->group ? box->group : box->shared) - 1) % 26);
        canvas_mark(painter->canvas, right + 1, middle - painter->top, (uint32_t)letter, letter, STYLE_BETTER);
    }
    int x = box->x + FLOW_OUTLET + 2;
    const char *shapes = flow_shapes(flow, painter->arena, index);
    canvas_text(painter->canvas, x, below - painter->top, right, shortened(painter->arena, shapes, MAX(right - x, 4)),
                index == painter->chosen ? STYLE_ACCENT : STYLE_DIM);
}

/* One outline holds the members of a group that stand one above the other. Lines pass through it. */
static void join_outlines(const struct painter *painter, const struct flow_box *upper, const struct flow_box *lower)
{
    const struct dataflow *flow = painter->flow;
    int right = upper->x + upper->width - 1;
    for (int y = upper->y + flow->box_height - 1; y <= lower->y; y++) {
        bool is_border = y == lower->y || y < upper->y + flow->box_height;
        for (int x = upper->x; x <= right; x++) {
            struct glyph *glyph = canvas_at(painter->canvas, x, y - painter->top);
            bool is_side = x == upper->x || x == right;
            if (!glyph || (is_border && flow->box_height == 1))
                continue;
            if (is_side && (is_border || glyph->code == ' '))
                mark_border(painter, upper, x, y, UPRIGHT);
            else if (is_border)
                canvas_mark(painter->canvas, x, y - painter->top, 0x2504, '-', STYLE_DIM);
        }
    }
}

static bool is_right_above(const struct flow_box *upper, const struct flow_box *lower)
{
    return upper->layer + 1 == lower->layer && upper->width == lower->width;
}

static bool is_on_screen(const struct painter *painter, const struct flow_box *from, const struct flow_box *to)
{
    return to->y + painter->flow->box_height >= painter->top && from->y <= painter->top + painter->canvas->height;
}

void flow_draw(const struct dataflow *flow, struct canvas *canvas, struct arena *arena, int top, int chosen)
{
    struct painter painter = {flow, canvas, arena,
                              top,  chosen, NEW(arena, struct joint, canvas->width * canvas->height)};
    const struct flow_box *above[FLOW_COLUMNS] = {0}; /* the last box met in each column */
    EACH (const struct flow_arrow, arrow, flow->arrows)
        trace_arrow(&painter, arrow);
    draw_joints(&painter);
    for (int i = 0; i < flow->boxes.count; i++) {
        const struct flow_box *box = &flow->boxes.at[flow->order[i]], *upper = above[box->column];
        bool continues = upper && box->group && upper->group == box->group && is_right_above(upper, box);
        if (is_on_screen(&painter, box, box))
            draw_box(&painter, flow->order[i]);
        if (continues && is_on_screen(&painter, upper, box))
            join_outlines(&painter, upper, box);
        above[box->column] = box;
    }
    EACH (const struct flow_arrow, arrow, flow->arrows)
        canvas_mark(canvas, arrow->pin_x, flow->boxes.at[arrow->to].y - (flow->box_height == 1) - top, 0x25BC, 'v',
                    arrow->from == chosen || arrow->to == chosen ? STYLE_ACCENT : STYLE_PLAIN);
}
