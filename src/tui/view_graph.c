/* The Graph view: one block's dataflow, with a cursor that follows its arrows. */
#include "base/file.h"
#include "tui/actions.h"
#include "tui/form.h"
#include "tui/outline.h"
#include "view/flow.h"

enum { TALL_FROM = 28 }; /* rows, from which a box has borders above and below */

struct graph_state {
    struct flow_place place; /* the top while its path is NULL */
    bool flips_height;
    int width, box_height; /* of the last drawing; the width decides the order of the boxes */
    int wanted;            /* a node to put the cursor on, plus one */
    struct {
        enum view_id view;
        int row; /* plus one */
    } followed;  /* the other view's cursor when it was last taken up */
};

struct diagram {
    struct dataflow flow;
    int width;
    struct {
        int from, to; /* boxes; equal before any arrow is followed */
        bool downwards;
    } last_move;
};

static const char *path_above(struct arena *arena, const char *path)
{
    size_t length = (size_t)(path_base(path) - path);
    return arena_string(arena, path, length - (length > 0));
}

static const char *path_within(struct arena *arena, const struct dataflow *flow, const struct flow_box *box)
{
    return arena_printf(arena, "%s%s%s", flow->place.path, *flow->place.path ? "/" : "", box->name);
}

static bool is_passage(const struct dataflow *flow)
{
    return flow->inner == 1 && flow->boxes.at->kind == FLOW_BLOCK && flow->boxes.at->copies == 1;
}

/* The nearest place that has something to show, since an edit may have taken the block or the phase away. */
static struct dataflow settled_flow(struct app *app, struct flow_place place)
{
    struct dataflow flow = flow_of(app_result(app), &app->derived, place);
    while (!flow.inner && (flow.phases || *place.path)) {
        place.path = flow.phases ? place.path : path_above(&app->derived, place.path);
        place.phase = flow.phases ? (enum phase)((place.phase + 1) % PHASE_COUNT) : place.phase;
        flow = flow_of(flow.result, &app->derived, place);
    }
    while (is_passage(&flow)) {
        place.path = path_within(&app->derived, &flow, flow.boxes.at);
        struct dataflow inside = flow_of(flow.result, &app->derived, place);
        if (!inside.inner)
            break;
        flow = inside;
    }
    return flow;
}

static void put_cursor(struct app *app, const struct dataflow *flow, int box)
{
    view_cursor(app)->at = flow->boxes.at[box].position;
}

static int chosen_box(struct app *app, const struct dataflow *flow)
{
    return flow->order[MIN(view_cursor(app)->at, flow->boxes.count - 1)];
}

static void *build(struct app *app)
{
    struct graph_state *state = view_state(app);
    struct diagram *diagram = NEW(&app->derived, struct diagram, 1);
    struct dataflow *flow = &diagram->flow;
    const struct result *result = flow->result = app_result(app);
    struct flow_place place = {state->place.path ? state->place.path : "", state->place.phase,
                               app->selection.unfolds_repeats};
    *flow = settled_flow(app, place);
    /* The block of a lone node is drawn as that node, among its neighbours. */
    while (state->wanted && *place.path && flow->inner == 1 && flow->boxes.at->nodes == 1) {
        place.path = path_above(&app->derived, place.path);
        *flow = settled_flow(app, place);
    }
    state->place.path = arena_strdup(&app->arena, flow->place.path);
    state->place.phase = flow->place.phase;
    flow_lay_out(flow, &app->derived, diagram->width = state->width ? state->width : LEAST_WIDTH,
                 MAX(state->box_height, 1));
    bool has_node = state->wanted && state->wanted <= result->plan->nodes.count;
    if (flow->inner && (has_node || !view_cursor(app)->at))
        put_cursor(app, flow, has_node ? MAX(flow->box_of[state->wanted - 1], 0) : 0);
    state->wanted = 0;
    return diagram;
}

/* Shows a block, with the cursor on the box that holds the node, and in that node's phase. */
static void show_block(struct app *app, const char *path, int node)
{
    struct view_slot *slot = &app->slots[VIEW_GRAPH];
    struct graph_state *state = slot->state;
    state->place.path = arena_strdup(&app->arena, path);
    state->place.phase = flow_phase(app_result(app), node);
    state->wanted = node + 1;
    slot->cursor = (struct cursor){0};
    slot->data = NULL;
}

static bool go_to(struct app *app, int node)
{
    show_block(app, plan_block_path(app_result(app)->plan, &app->frame, node), node);
    const struct dataflow *flow = &((struct diagram *)view_data(app))->flow;
    return flow->inner && flow->box_of[node] >= 0;
}

/* A branch of the Nodes view stands for the innermost block that holds all its rows. */
static void show_branch(struct app *app, const struct tree *tree, int branch)
{
    const struct plan *plan = tree->result->plan;
    int first = tree->items.at[first_leaf(tree, branch)].node;
    const char *shared = plan_block_path(plan, &app->frame, first);
    for (int item = tree->items.at[branch].first_child; item; item = tree->items.at[item].next) {
        int node = tree->items.at[first_leaf(tree, item)].node;
        const char *path = arena_printf(&app->frame, "%s/", plan_block_path(plan, &app->frame, node));
        while (*shared && !after_prefix(path, arena_printf(&app->frame, "%s/", shared)))
            shared = path_above(&app->frame, shared);
        first = MIN(first, node);
    }
    show_block(app, shared, first);
}

/* A chart's cursor counts once it has been moved. Until then the block stays, or is the one chosen in Nodes. */
static void follow(struct app *app)
{
    struct graph_state *state = app->slots[VIEW_GRAPH].state;
    if (!views[app->view]->node_at || (views[app->view]->is_chart && !view_cursor(app)->at)) {
        if (state->place.path)
            return;
        app->view = VIEW_NODES;
    }
    int row = selected_row(app);
    if (row < 0 || (state->followed.view == app->view && state->followed.row == row + 1))
        return;
    const struct outline *outline = app->view == VIEW_NODES ? view_data(app) : NULL;
    int node = selected_node(app);
    if (outline && outline->tree.items.at[outline->visible.at[row]].first_child)
        show_branch(app, &outline->tree, outline->visible.at[row]);
    else if (node >= 0)
        show_block(app, plan_block_path(app_result(app)->plan, &app->frame, node), node);
    state->followed.view = app->view;
    state->followed.row = row + 1;
}

static void draw_title(struct app *app, const struct dataflow *flow, struct canvas *canvas, struct box box)
{
    enum { LEGEND_WIDTH = 22 };
    bool has_phases = flow->phases & (flow->phases - 1), has_groups = false;
    const char *figures =
        arena_printf(&app->frame, "%s  %s  %d of %d",
                     has_phases ? arena_printf(&app->frame, "  %s (P)", phase_names[flow->place.phase]) : "",
                     format_unit(flow->ms, UNIT_MS).text, view_cursor(app)->at + 1, flow->boxes.count);
    int end = box.x + box.width, room = box.width - LEGEND_WIDTH - display_width(figures) - 2;
    const char *name = *flow->place.path ? flow->place.path : result_graph(flow->result)->name;
    int x = canvas_text(canvas, box.x + 1, box.y, end, shortened(&app->frame, name, MAX(room, 12)), STYLE_STRONG);
    x = canvas_text(canvas, x, box.y, end, figures, STYLE_PLAIN);
    if (x + LEGEND_WIDTH > end)
        return;
    EACH (const struct flow_box, each, flow->boxes)
        has_groups |= each->group;
    x = flow_draw_shades(canvas, end - (has_groups ? LEGEND_WIDTH - 1 : 11), box.y);
    x = canvas_text(canvas, x, box.y, end, " slower", STYLE_DIM);
    if (has_groups) {
        canvas_mark(canvas, x + 2, box.y, 0x2551, '*', STYLE_BETTER);
        canvas_text(canvas, x + 3, box.y, end, "a fused", STYLE_DIM);
    }
}

static void click_box(struct app *app, struct click click)
{
    click_row(app, (struct click){.value = click.value});
}

static void draw(struct app *app, void *data, struct canvas *canvas, struct box box)
{
    struct diagram *diagram = data;
    struct dataflow *flow = &diagram->flow;
    struct graph_state *state = view_state(app);
    struct cursor *cursor = view_cursor(app);
    if (!flow->inner) {
        draw_message(app, canvas, box, "No node runs, so there is no dataflow to draw.");
        return;
    }
    int chosen = chosen_box(app, flow), box_height = (box.height >= TALL_FROM) != state->flips_height ? 3 : 1;
    if (diagram->width != box.width || flow->box_height != box_height)
        flow_lay_out(flow, &app->derived, state->width = diagram->width = box.width, state->box_height = box_height);
    put_cursor(app, flow, chosen);
    struct canvas part = canvas_new(&app->frame, box.width, box.height - 1, canvas->ascii);
    int y = flow->boxes.at[chosen].y, margin = (part.height - box_height) / 3;
    cursor->top = MAX(MIN(cursor->top, y - margin), y + box_height + margin - part.height);
    cursor->top = MAX(MIN(cursor->top, flow->height - part.height), 0);
    cursor->page = MAX(part.height / (box_height + 1) - 1, 1);
    flow_draw(flow, &part, &app->frame, cursor->top, view_has_focus(app) ? chosen : -1);
    canvas_paste(canvas, box.x, box.y + 1, &part);
    draw_title(app, flow, canvas, box);
    EACH (const struct flow_box, each, flow->boxes) {
        int top = MAX(each->y - cursor->top, 0), bottom = MIN(each->y + box_height - cursor->top, part.height);
        if (top < bottom)
            add_spot(app, (struct box){box.x + each->x, box.y + 1 + top, each->width, bottom - top}, click_box,
                     each->position);
    }
}

static int count(const void *data)
{
    return ((const struct diagram *)data)->flow.boxes.count;
}

static int node_at(const void *data, int row)
{
    const struct dataflow *flow = &((const struct diagram *)data)->flow;
    const struct flow_box *box = &flow->boxes.at[flow->order[row]];
    return box->kind == FLOW_NODE ? box->node : -1;
}

const char *block_under_cursor(struct app *app, int_array *nodes)
{
    const struct dataflow *flow = &((const struct diagram *)view_data(app))->flow;
    int box = chosen_box(app, flow);
    if (flow->boxes.at[box].kind != FLOW_BLOCK)
        return NULL;
    for (int i = 0; i < flow->result->plan->nodes.count; i++)
        if (flow->box_of[i] == box)
            PUSH(&app->frame, *nodes, i);
    return path_within(&app->frame, flow, &flow->boxes.at[box]);
}

static const char *describe(struct app *app, void *data, int row)
{
    const struct dataflow *flow = &((const struct diagram *)data)->flow;
    const struct flow_box *box = &flow->boxes.at[flow->order[row]];
    const struct result *result = flow->result;
    if (box->kind == FLOW_NODE) {
        struct row figures = node_row(result, box->node);
        return explain_briefly(result, &app->frame, &figures);
    }
    if (box->kind == FLOW_BLOCK)
        return arena_printf(&app->frame, "%s: %d nodes, %s of the time here; Enter opens %s",
                            flow_label(flow, &app->frame, flow->order[row]), box->nodes,
                            format_unit(flow->ms > 0 ? box->ms / flow->ms : 0, UNIT_SHARE).text, box->name);
    const struct tensor *tensor = &result->tensors[box->tensor];
    return arena_printf(&app->frame, "%s: %s %s, %s", plan_tensor_name(result->plan, &app->frame, box->tensor),
                        shape_label(tensor, &app->frame), dtype_name(tensor->stored),
                        box->kind == FLOW_INPUT ? "comes into this block" : "leaves this block");
}

/* Of the boxes at the far ends of a box's arrows, the first after `position` in the direction, or -1. */
static int linked_box(const struct dataflow *flow, int box, bool downwards, int position, int direction)
{
    int best = -1;
    for (int i = downwards ? flow->boxes.at[box].first_out : flow->boxes.at[box].first_in; i >= 0;) {
        const struct flow_arrow *arrow = &flow->arrows.at[i];
        int other = downwards ? arrow->to : arrow->from, at = flow->boxes.at[other].position;
        if ((at - position) * direction > 0 && (best < 0 || (at - flow->boxes.at[best].position) * direction < 0))
            best = other;
        i = downwards ? arrow->next_out : arrow->next_in;
    }
    return best;
}

/* The nearest, or one as near that is in the box's own column. */
static int straightest_link(const struct dataflow *flow, int box, bool downwards)
{
    const struct flow_box *boxes = flow->boxes.at;
    int direction = downwards ? 1 : -1, nearest = linked_box(flow, box, downwards, boxes[box].position, direction);
    for (int other = nearest; other >= 0 && boxes[other].layer == boxes[nearest].layer;
         other = linked_box(flow, box, downwards, boxes[other].position, direction))
        if (boxes[other].column == boxes[box].column)
            return other;
    return nearest;
}

/* Through an input or an output, to the node on its other side. */
static bool leave_block(struct app *app, const struct dataflow *flow, const struct flow_box *port)
{
    const struct plan *plan = flow->result->plan;
    int producer = plan->tensors.at[port->tensor].producer;
    if (port->kind == FLOW_INPUT)
        return producer >= 0 && go_to(app, producer);
    for (int node = producer + 1; node < plan->nodes.count; node++) {
        bool is_outside = flow->box_of[node] < 0 && flow_phase(flow->result, node) == flow->place.phase &&
                          flow->result->nodes[node].status != STATUS_FOLDED;
        for (int i = 0; is_outside && i < plan->nodes.at[node].operand_count; i++)
            if (plan_operands(plan, &plan->nodes.at[node])[i] == port->tensor)
                return go_to(app, node);
    }
    return false;
}

static void follow_arrow(struct app *app, const char *direction)
{
    if (!view_rows(app))
        return;
    struct diagram *diagram = view_data(app);
    const struct dataflow *flow = &diagram->flow;
    bool downwards = *direction == '+';
    int from = chosen_box(app, flow), to = straightest_link(flow, from, downwards);
    if (to >= 0) {
        put_cursor(app, flow, to);
        diagram->last_move.from = from;
        diagram->last_move.to = to;
        diagram->last_move.downwards = downwards;
    } else if (from < flow->inner || !leave_block(app, flow, &flow->boxes.at[from])) {
        app_say(app, false, "No arrow leads %s here; j and k go through every box.", downwards ? "on from" : "to");
    }
}

/* To another branch of the arrow just followed, or else to the box alongside. */
static void move_aside(struct app *app, const char *side)
{
    if (!view_rows(app))
        return;
    struct diagram *diagram = view_data(app);
    const struct dataflow *flow = &diagram->flow;
    int direction = *side == '+' ? 1 : -1, box = chosen_box(app, flow), position = flow->boxes.at[box].position;
    int origin = diagram->last_move.from, other = -1;
    if (diagram->last_move.to == box && origin != box) {
        other = linked_box(flow, origin, diagram->last_move.downwards, position, direction);
        if (other < 0)
            other = linked_box(flow, origin, diagram->last_move.downwards, direction > 0 ? -1 : flow->boxes.count,
                               direction);
    }
    bool has_next = position + direction >= 0 && position + direction < flow->boxes.count;
    if (other >= 0 && other != box)
        put_cursor(app, flow, diagram->last_move.to = other);
    else if (has_next && flow->boxes.at[flow->order[position + direction]].layer == flow->boxes.at[box].layer)
        put_cursor(app, flow, flow->order[position + direction]);
}

static bool go_down(struct app *app, bool toggles)
{
    const struct dataflow *flow = &((struct diagram *)view_data(app))->flow;
    const struct flow_box *box = &flow->boxes.at[chosen_box(app, flow)];
    (void)toggles;
    if (box->kind != FLOW_BLOCK)
        return box->tensor >= 0 && leave_block(app, flow, box);
    show_block(app, path_within(&app->frame, flow, box), box->node);
    ((struct graph_state *)view_state(app))->wanted *= box->nodes > box->copies;
    return true;
}

static void go_up(struct app *app, const char *unused)
{
    (void)unused;
    if (!view_rows(app))
        return;
    const struct dataflow *flow = &((struct diagram *)view_data(app))->flow;
    for (struct flow_place place = flow->place; *place.path;) {
        place.path = path_above(&app->frame, place.path);
        struct dataflow above = flow_of(flow->result, &app->frame, place);
        if (!is_passage(&above)) {
            show_block(app, place.path, flow->boxes.at->node);
            return;
        }
    }
    app_say(app, false, "This is the whole graph.");
}

static void next_phase(struct app *app, const char *unused)
{
    struct graph_state *state = view_state(app);
    unsigned phases = view_rows(app) ? ((struct diagram *)view_data(app))->flow.phases : 0;
    (void)unused;
    if (phases && app_result(app)->parts.count > 1 && *state->place.path) {
        enum phase other = after_prefix(state->place.path, phase_names[PHASE_DECODE]) ? PHASE_PREFILL : PHASE_DECODE;
        state->place.path =
            arena_printf(&app->arena, "%s%s", phase_names[other], state->place.path + strcspn(state->place.path, "/"));
    } else if (phases & (phases - 1)) {
        state->place.phase = (enum phase)((state->place.phase + 1) % PHASE_COUNT);
    } else {
        fail(&app->fault, NOWHERE, "this block has one phase; mode=train and mode=serve give it more");
    }
    view_cursor(app)->at = 0;
    view_refresh(app);
}

static void flip_height(struct app *app, const char *unused)
{
    struct graph_state *state = view_state(app);
    (void)unused;
    state->flips_height = !state->flips_height;
}

/* clang-format off */
static const struct keymap keys = {"In Graph", (const struct action[]){
    {"Down", "", follow_arrow, "+", "follow", "follow an arrow to its reader"},
    {"Up", "", follow_arrow, "-", NULL, "or back"},
    {"Right", "", move_aside, "+", "branch", "take the arrow's next branch"},
    {"Left", "", move_aside, "-", NULL, "or the one before"},
    {"Enter l", "", do_open, "toggle", "open", "open a block, or a node's details"},
    {"h Backspace", "", go_up, "", "up", "go up to the enclosing block"},
    {"P", "phase", next_phase, "", NULL, "draw the next phase, such as the backward pass"},
    {"r", "", toggle_repeats, "", NULL, "give each repeat its own box, or fold them"},
    {"z", "", flip_height, "", NULL, "small boxes or large"},
    {0},
}};
/* clang-format on */

const struct view graph_view = {"Graph",
                                sizeof(struct graph_state),
                                build,
                                count,
                                draw,
                                {&keys, &node_keys, &general_keys},
                                .in_trace = "A trace has no dataflow: it does not say which call reads which tensor. 9 "
                                            "shows its calls in order. Open the model itself to see its graph.",
                                .node_at = node_at,
                                .describe = describe,
                                .open = go_down,
                                .go_to = go_to,
                                .follow = follow};
