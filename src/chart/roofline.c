#include "chart/roofline.h"

#include "base/file.h"
#include "base/heap.h"

#include <math.h>

/* A spot below either would squeeze the others into a corner: of the slowest one's time, and in FLOP/byte. */
static const double least_share = 0.005, least_intensity = 0.01;

static double measured_ms(const struct result *result, const struct launch *launch)
{
    double ms = 0;
    for (int i = 0; i < launch->count; i++)
        ms += fmax(result->measured_ms[launch_members(result, launch)[i]], 0);
    return ms;
}

static void add_launch(struct roofline *roofline, struct arena *arena, struct numbering *known, const int *set_of,
                       int *copies, int node)
{
    const struct result *result = roofline->result;
    const struct node_cost *cost = &result->nodes[node];
    struct demand demand = launch_demand(result, node);
    double predicted_ms = launch_of(result, node)->duration_ms * cost->runs;
    double ms = is_traced(result) ? measured_ms(result, launch_of(result, node)) : predicted_ms;
    bool is_on_device = launch_of(result, node)->lane == LANE_DEVICE && !cost->on_cpu;
    if (!is_on_device || demand.flops <= 0 || demand.traffic_bytes <= 0 || ms <= 0)
        return;
    double flops = demand.flops * (cost->kernel < 0 ? 1 : 1 - demand.masked), intensity = flops / demand.traffic_bytes;
    uint64_t hash =
        hash_mix(hash_mix((uintptr_t)demand.op, (uint64_t)real_cell(intensity)), (uint64_t)real_cell(predicted_ms));
    int index = number_of(arena, known, hash);
    if (is_new(index, roofline->spots.count))
        PUSH(arena, roofline->spots, (struct spot){.intensity = intensity, .lead = node});
    struct spot *spot = &roofline->spots.at[index];
    repeat_set_add(&spot->nodes, node);
    spot->mixed |= set_of[node] != set_of[spot->nodes.first];
    spot->rate = (spot->rate * spot->ms + flops * cost->runs * 1e3) / (spot->ms + ms);
    spot->ms += ms;
    spot->lead = ++copies[set_of[node]] > copies[set_of[spot->lead]] ? node : spot->lead;
}

static void set_limits(struct roofline *roofline)
{
    const struct device *device = &roofline->result->config.device;
    double vector = roofline->other_peak = device->throughput_gflops * 1e9;
    double bandwidth = roofline->bandwidth = device->memory_bandwidth;
    double peak = roofline->product_peak =
        product_rate(device, roofline->dtype) * 1e9 * (device->weights[MAC] ? 2 / device->weights[MAC] : 1);
    struct scale x = {"FLOP/byte", UNIT_COUNT, fmin(peak, vector) / bandwidth / 4, peak / bandwidth * 4,
                      .logarithmic = true},
                 y = {"FLOP/s", UNIT_COUNT, peak / 30, peak, .logarithmic = true};
    EACH (const struct spot, spot, roofline->spots) {
        if (spot->ms < least_share * roofline->spots.at->ms || spot->intensity < least_intensity)
            continue;
        x.low = fmin(x.low, spot->intensity / 1.5);
        x.high = fmax(x.high, spot->intensity * 1.5);
        y.low = fmin(y.low, spot->rate / 1.5);
        y.high = fmax(y.high, spot->rate);
    }
    y.low = fmax(y.low, y.high / 1e5);
    roofline->x = x;
    roofline->y = y;
}

struct roofline roofline_of(const struct result *result, struct arena *arena, const struct selection *selection)
{
    struct roofline roofline = {result, .dtype = result->dtype};
    struct arena scratch = {0};
    struct numbering known = {0};
    const int *set_of = find_repeats(result, &scratch, false).set_of;
    int *copies = NEW(&scratch, int, result->plan->nodes.count); /* by set of repeats: its launches so far */
    double product_ms[DTYPE_COUNT] = {0};
    for (int i = 0; i < result->plan->nodes.count; i++) {
        const struct node_cost *cost = &result->nodes[i];
        if (cost->status == STATUS_RUNS && cost->run->launches && selection_has(selection, result, i))
            add_launch(&roofline, arena, &known, set_of, copies, i);
        if (cost->run->macs &&
            (product_ms[cost->work->dtype] += cost->run->duration_ms * cost->runs) > product_ms[roofline.dtype])
            roofline.dtype = cost->work->dtype;
    }
    SORT_LARGEST_FIRST(roofline.spots, struct spot, ms);
    set_limits(&roofline);
    arena_free(&scratch);
    return roofline;
}

bool roofline_holds(const struct roofline *roofline, const struct spot *spot)
{
    return spot->intensity >= roofline->x.low && spot->intensity <= roofline->x.high && spot->rate >= roofline->y.low;
}

const char *spot_name(const struct result *result, struct arena *arena, const struct spot *spot)
{
    if (is_joint_update(result, spot->nodes.first))
        return group_label(result, arena, launch_of(result, spot->nodes.first));
    if (!spot->mixed)
        return repeat_label(result->plan, arena, &spot->nodes);
    return arena_printf(arena, "%s +%d alike", plan_node_name(result->plan, arena, spot->lead), spot->nodes.count - 1);
}

/* An exporter names a node for its operator, so its block says more. */
const char *spot_tag(const struct plan *plan, struct arena *arena, const struct spot *spot)
{
    int node = spot->lead;
    if (plan->nodes.at[node].phase == PHASE_UPDATE)
        return phase_names[PHASE_UPDATE];
    bool goes_by_block = graph_has_exported_names(plan->graph) && !graph_is_trace(plan->graph);
    const char *block = goes_by_block ? path_base(plan_block_path(plan, arena, node)) : "";
    return *block && stem_length(block, strlen(block)) < 0 ? block : path_base(plan_node_name(plan, arena, node));
}
