/* Which boxes and arrows a block has. */
#include "view/flow.h"

#include "base/file.h"
#include "view/blocks.h"
#include "view/repeats.h"

enum { ELSEWHERE = -1, OWN_NODE = 0 };

/* A block directly inside the one that is shown. */
struct child {
    uint64_t signature; /* equal for those that do the same work */
    int nodes, box;
};

/* The inputs, or the outputs, that a box has been given. */
struct ports {
    int count, last;
};

struct builder {
    struct dataflow *flow;
    struct arena *arena, scratch;
    struct symbols names;
    ARRAY(struct child) children; /* by name, less one */
    symbol *child_of;             /* by node: a name, OWN_NODE or ELSEWHERE */
    symbol latest;                /* the child that the last box was made for */
    struct symbol_map groups, port_of[2];
    struct ports *ports[2]; /* by box; as port_of, inputs first */
    struct numbering arrows;
};

static bool is_in_phase(const struct dataflow *flow, int node)
{
    return !node_is_idle(flow->result, node) && flow_phase(flow->result, node) == flow->place.phase;
}

static symbol child_named_by(struct builder *builder, const char *path)
{
    const char *own = builder->flow->place.path, *rest = after_prefix(path, own);
    if (!rest || (*own && *rest && *rest != '/'))
        return ELSEWHERE;
    rest += *rest == '/';
    return *rest ? intern_span(builder->arena, &builder->names, rest, strcspn(rest, "/")) : OWN_NODE;
}

static void find_children(struct builder *builder)
{
    enum { PATHS_PER_ARENA = 256 };
    struct dataflow *flow = builder->flow;
    const struct plan *plan = flow->result->plan;
    struct arena paths = {0};
    symbol block = ELSEWHERE;
    for (int node = 0; node < plan->nodes.count; node++) {
        if (node % PATHS_PER_ARENA == 0)
            arena_free(&paths);
        if (!node || !surely_share_block(plan, node - 1, node))
            block = child_named_by(builder, plan_block_path(plan, &paths, node));
        symbol name = node_is_idle(flow->result, node) ? ELSEWHERE : block;
        flow->phases |= name == ELSEWHERE ? 0 : 1U << flow_phase(flow->result, node);
        if (block > builder->children.count)
            PUSH(&builder->scratch, builder->children, (struct child){.box = -1});
        builder->child_of[node] = name = is_in_phase(flow, node) ? name : ELSEWHERE;
        if (name > OWN_NODE) {
            struct child *child = &builder->children.at[name - 1];
            child->signature = hash_mix(child->signature, node_signature(flow->result, node));
            child->nodes++;
        }
    }
    arena_free(&paths);
}

static int add_box(struct builder *builder, enum flow_kind kind, int node, int tensor)
{
    PUSH(builder->arena, builder->flow->boxes,
         (struct flow_box){kind, .node = node, .tensor = tensor, .copies = 1, .first_in = -1, .first_out = -1});
    return builder->flow->boxes.count - 1;
}

/* The last of the boxes that a node reads; -1 if it reads none. */
static int last_source(const struct dataflow *flow, int index)
{
    const struct plan *plan = flow->result->plan;
    const struct plan_node *node = &plan->nodes.at[index];
    int last = -1;
    for (const int *id = plan_operands(plan, node), *end = id + node->operand_count; id < end; id++)
        if (*id >= 0 && plan->tensors.at[*id].producer >= 0)
            last = MAX(last, flow->box_of[plan->tensors.at[*id].producer]);
    return last;
}

static bool is_copy_of_latest(const struct builder *builder, symbol name)
{
    if (builder->latest <= OWN_NODE || builder->flow->place.unfolds_repeats)
        return false;
    const struct child *child = &builder->children.at[name - 1], *latest = &builder->children.at[builder->latest - 1];
    const char *text = symbol_name(&builder->names, name), *other = symbol_name(&builder->names, builder->latest);
    int stem = stem_length(text, strlen(text));
    bool is_namesake = stem >= 0 && stem == stem_length(other, strlen(other)) && !strncmp(text, other, (size_t)stem);
    return is_namesake && child->box < 0 && child->signature == latest->signature;
}

/* A block that is left and entered again gets a second box, so that no arrow leads back. */
static int box_for_child(struct builder *builder, int node, symbol name)
{
    struct dataflow *flow = builder->flow;
    struct child *child = &builder->children.at[name - 1];
    const char *text = symbol_name(&builder->names, name);
    if (child->box >= 0 && child->box >= last_source(flow, node))
        return child->box;
    if (is_copy_of_latest(builder, name)) {
        struct flow_box *box = &flow->boxes.at[flow->boxes.count - 1];
        box->kind = FLOW_BLOCK;
        box->second = box->copies++ == 1 ? text : box->second;
        box->last = text;
        return child->box = flow->boxes.count - 1;
    }
    child->box = add_box(builder, child->nodes > 1 ? FLOW_BLOCK : FLOW_NODE, node, -1);
    flow->boxes.at[child->box].name = text;
    builder->latest = name;
    return child->box;
}

/* A view between two members of a group is in it too. */
static int group_of(struct builder *builder, int node)
{
    const struct result *result = builder->flow->result;
    const struct node_cost *cost = &result->nodes[node];
    int member = cost->status == STATUS_VIEW && cost->aliased >= 0
                     ? result_source(result, result->plan->nodes.at[node].first_output)
                     : node;
    if (member < 0 || result->nodes[member].step != cost->step || !is_fused(result, member))
        return 0;
    symbol key = result->nodes[member].launch + 1;
    if (map_get(&builder->groups, key) < 0)
        map_put(&builder->scratch, &builder->groups, key, (int)builder->groups.count + 1);
    return map_get(&builder->groups, key);
}

static void add_boxes(struct builder *builder)
{
    struct dataflow *flow = builder->flow;
    const struct result *result = flow->result;
    for (int node = 0; node < result->plan->nodes.count; node++) {
        symbol name = builder->child_of[node];
        if (name == ELSEWHERE)
            continue;
        flow->box_of[node] = name ? box_for_child(builder, node, name) : add_box(builder, FLOW_NODE, node, -1);
        builder->latest = name ? builder->latest : OWN_NODE;
        struct flow_box *box = &flow->boxes.at[flow->box_of[node]];
        double ms = node_ms(result, node);
        box->nodes++;
        box->unknown += result->nodes[node].status == STATUS_UNKNOWN;
        box->ms += ms;
        flow->ms += ms;
        flow->slowest_ms = MAX(flow->slowest_ms, box->ms);
    }
    flow->inner = flow->boxes.count;
    EACH (struct flow_box, box, flow->boxes)
        box->group = box->kind == FLOW_NODE ? group_of(builder, box->node) : 0;
    for (int node = 0; builder->groups.count && node < result->plan->nodes.count; node++) {
        int group = result->nodes[node].launch < 0 ? -1 : map_get(&builder->groups, result->nodes[node].launch + 1);
        if (group > 0 && flow->box_of[node] >= 0)
            flow->boxes.at[flow->box_of[node]].shared = group;
    }
}

/* Past a few, a box's further inputs share one port, and so do its further outputs. */
static int port_for(struct builder *builder, enum flow_kind kind, int tensor, int box)
{
    enum { MOST_PORTS = 3 };
    struct symbol_map *known = &builder->port_of[kind - FLOW_INPUT];
    struct ports *ports = &builder->ports[kind - FLOW_INPUT][box];
    if (map_get(known, tensor + 1) >= 0)
        return map_get(known, tensor + 1);
    if (ports->count++ < MOST_PORTS)
        ports->last = add_box(builder, kind, -1, tensor);
    else
        builder->flow->boxes.at[ports->last].copies++;
    map_put(&builder->scratch, known, tensor + 1, ports->last);
    return ports->last;
}

static void add_arrow(struct builder *builder, int from, int to, int tensor)
{
    struct dataflow *flow = builder->flow;
    uint64_t key = hash_mix(hash_mix(hash_mix(1, (uint64_t)from), (uint64_t)to), (uint64_t)tensor);
    if (from != to && number_of(&builder->scratch, &builder->arrows, key) == flow->arrows.count)
        PUSH(builder->arena, flow->arrows, (struct flow_arrow){from, to, .tensor = tensor});
}

/* Params are left out, and so is the state of inner blocks. */
static bool comes_from_outside(const struct dataflow *flow, int tensor, int box)
{
    const struct plan_tensor *planned = &flow->result->plan->tensors.at[tensor];
    if (planned->producer >= 0)
        return is_in_phase(flow, planned->producer);
    enum role role = planned->declaration ? planned->declaration->role : ROLE_PARAM;
    return role == ROLE_INPUT || (role == ROLE_STATE && flow->boxes.at[box].kind == FLOW_NODE);
}

/* The gradients of params are left out, as the params are. */
static void connect_node(struct builder *builder, int index)
{
    const struct dataflow *flow = builder->flow;
    const struct plan *plan = flow->result->plan;
    const struct plan_node *node = &plan->nodes.at[index];
    int to = flow->box_of[index];
    for (const int *id = plan_operands(plan, node), *end = id + node->operand_count; id < end; id++) {
        int producer = *id < 0 ? -1 : plan->tensors.at[*id].producer;
        int from = producer < 0 ? -1 : flow->box_of[producer];
        if (from >= 0 && (to < 0 || from < to))
            add_arrow(builder, from, to >= 0 ? to : port_for(builder, FLOW_OUTPUT, *id, from), *id);
        else if (from < 0 && to >= 0 && *id >= 0 && comes_from_outside(flow, *id, to))
            add_arrow(builder, port_for(builder, FLOW_INPUT, *id, to), to, *id);
    }
    for (int id = node->first_output; to >= 0 && id < node->first_output + node->output_count; id++)
        if (plan->tensors.at[id].is_output && flow->place.phase != PHASE_BACKWARD)
            add_arrow(builder, to, port_for(builder, FLOW_OUTPUT, id, to), id);
}

static void add_arrows(struct builder *builder)
{
    struct dataflow *flow = builder->flow;
    for (size_t i = 0; i < LENGTH(builder->ports); i++)
        builder->ports[i] = NEW(&builder->scratch, struct ports, flow->inner);
    for (int node = 0; node < flow->result->plan->nodes.count; node++)
        if (is_in_phase(flow, node))
            connect_node(builder, node);
    for (int i = flow->arrows.count - 1; i >= 0; i--) {
        struct flow_arrow *arrow = &flow->arrows.at[i];
        arrow->next_in = flow->boxes.at[arrow->to].first_in;
        arrow->next_out = flow->boxes.at[arrow->from].first_out;
        flow->boxes.at[arrow->to].first_in = flow->boxes.at[arrow->from].first_out = i;
    }
}

struct dataflow flow_of(const struct result *result, struct arena *arena, struct flow_place place)
{
    int count = result->plan->nodes.count;
    struct dataflow flow = {result, place, .box_of = NEW(arena, int, count)};
    struct builder builder = {&flow, .arena = arena};
    builder.child_of = NEW(&builder.scratch, symbol, count);
    for (int node = 0; node < count; node++)
        flow.box_of[node] = -1;
    find_children(&builder);
    add_boxes(&builder);
    add_arrows(&builder);
    arena_free(&builder.scratch);
    return flow;
}

const char *flow_label(const struct dataflow *flow, struct arena *arena, int index)
{
    const struct flow_box *box = &flow->boxes.at[index];
    const struct plan *plan = flow->result->plan;
    if (box->tensor >= 0) {
        const char *name = plan_tensor_name(plan, arena, box->tensor);
        const char *within = *flow->place.path ? after_prefix(name + (*name == '/'), flow->place.path) : NULL;
        name = within && *within == '/' ? within + 1 : name;
        return box->copies > 1 ? arena_printf(arena, "%s and %d more", name, box->copies - 1) : name;
    }
    if (box->copies > 1)
        return arena_printf(arena, "%s x%d", range_name(arena, box->name, box->second, box->last, box->copies),
                            box->copies);
    if (box->name)
        return box->name;
    const char *name = plan_node_name(plan, arena, box->node);
    return *path_base(name) ? path_base(name) : name;
}

const char *flow_shapes(const struct dataflow *flow, struct arena *arena, int box)
{
    enum { LONGEST = 100 };
    struct text text = {.arena = arena};
    struct symbols met = {0};
    for (int i = flow->boxes.at[box].first_out; i >= 0 && text.count < LONGEST; i = flow->arrows.at[i].next_out) {
        const char *shape = shape_label(&flow->result->tensors[flow->arrows.at[i].tensor], arena);
        int before = met.names.count;
        if (intern(arena, &met, shape) > before)
            text_add_item(&text, ", ", shape);
    }
    return text_string(&text);
}
