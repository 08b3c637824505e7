/* A node's time, with the formula and the kernels that gave it. */
#include "explain/explanation.h"

#include "base/bounds.h"

#include <math.h>

static void say_communication(struct explanation *explanation, const struct demand *demand, double ms)
{
    const struct device *device = node_device(explanation->result, explanation->index);
    const char *links = arena_printf(explanation->arena, "%s / %s", NUMBER(demand->communication_bytes),
                                     format_scaled(device->link_bandwidth, "B/s").text);
    if (demand->hosts > 1)
        say(explanation,
            "  communication over %.0f hosts = max(links, network) + network latency = max(%s, %s / %s) + %.0f x %s = "
            "%s",
            demand->hosts, links, NUMBER(demand->network_bytes), format_scaled(device->network_bandwidth, "B/s").text,
            ceil(log2(demand->hosts)), TIME(device->network_latency_us / 1e3), TIME(ms));
    else
        say(explanation, "  communication = %s + link latency = %s", links, TIME(ms));
    if (demand->skew_ms)
        say(explanation, "  that includes %s of waiting for the last rank", TIME(demand->skew_ms));
}

static void say_roofline(struct explanation *explanation, const struct demand *demand)
{
    const struct device *device = node_device(explanation->result, explanation->index);
    struct price plain = price_with(demand, device, -1);
    double rate = product_rate(device, demand->dtype);
    struct text compute = {.arena = explanation->arena};
    if (demand->array_ms)
        text_printf(&compute, "%s on the array", TIME(demand->array_ms));
    else if (demand->mac_cost)
        text_printf(&compute, "%s / %s", NUMBER(demand->mac_cost), format_scaled(1e9 * rate, "FLOP/s").text);
    if (demand->vector_cost || !demand->mac_cost)
        text_printf(&compute, "%s%s / %s", compute.count ? " + " : "", NUMBER(demand->vector_cost),
                    format_scaled(1e9 * device->throughput_gflops, "FLOP/s").text);
    if (demand->other_products_ms)
        text_printf(&compute, " + %s for the group's other products", TIME(demand->other_products_ms));
    say(explanation, "  compute = weighted cost / rate = %s = %s", text_string(&compute),
        TIME(plain.terms[BOUND_COMPUTE]));
    if (device->buffer_bytes)
        say(explanation, "  memory = dram / bandwidth = %s / %s = %s",
            NUMBER(round(demand->traffic_bytes - demand->cached_bytes + demand->reread_bytes)),
            format_scaled(device->memory_bandwidth, "B/s").text, TIME(plain.terms[BOUND_MEMORY]));
    else if (demand->cached_bytes && device->cache_bandwidth)
        say(explanation, "  memory = uncached / bandwidth + cached / its bandwidth = %s / %s + %s / %s = %s",
            NUMBER(demand->traffic_bytes - demand->cached_bytes), format_scaled(device->memory_bandwidth, "B/s").text,
            NUMBER(demand->cached_bytes), format_scaled(device->cache_bandwidth, "B/s").text,
            TIME(plain.terms[BOUND_MEMORY]));
    else
        say(explanation, "  memory = traffic / bandwidth = %s / %s = %s", NUMBER(demand->traffic_bytes),
            format_scaled(device->memory_bandwidth, "B/s").text, TIME(plain.terms[BOUND_MEMORY]));
    if (demand->io_bytes)
        say(explanation, "  io = %s / %s = %s", NUMBER(demand->io_bytes),
            format_scaled(device->io_bandwidth, "B/s").text, TIME(plain.terms[BOUND_IO]));
    if (plain.terms[BOUND_COMMUNICATION])
        say_communication(explanation, demand, plain.terms[BOUND_COMMUNICATION]);
    double transfers = plain.terms[BOUND_IO] + plain.terms[BOUND_COMMUNICATION];
    say(explanation, "  %s = launch + max(compute, memory)%s = %s + %s%s%s = %s",
        explanation->cost->kernel < 0 ? "latency" : "at peak rates", transfers ? " + transfers" : "",
        TIME(plain.terms[BOUND_LAUNCH]), TIME(MAX(plain.terms[BOUND_COMPUTE], plain.terms[BOUND_MEMORY])),
        transfers ? " + " : "", transfers ? TIME(transfers) : "", TIME(plain.latency_ms));
}

static void say_chosen(struct explanation *explanation, const struct demand *demand, const struct price *priced)
{
    const struct device *device = node_device(explanation->result, explanation->index);
    const struct kernel *kernel = &device->kernels.at[priced->kernel];
    struct tiling tiling = kernel_tiling(demand, device, kernel);
    say(explanation, "      launch %s, compute %s, memory %s%s%s", TIME(priced->terms[BOUND_LAUNCH]),
        TIME(priced->terms[BOUND_COMPUTE]), TIME(priced->terms[BOUND_MEMORY]),
        priced->terms[BOUND_COMMUNICATION] ? ", communication " : "",
        priced->terms[BOUND_COMMUNICATION] ? TIME(priced->terms[BOUND_COMMUNICATION]) : "");
    const char *distance = timed_distance_text(explanation->arena, demand, device, priced->kernel);
    if (kernel->timings)
        say(explanation, "      on %s%s it likely takes %.2f to %.2f times its fit%s%s",
            kernel->timings->unlike ? "a device like " : "", kernel->timings->preset->name,
            kernel->timings->residuals.low, kernel->timings->residuals.high, distance ? "; " : "",
            distance ? distance : "");
    if (!kernel->tile[0] || !tiling.steps)
        return;
    say(explanation, "      %.0f tile%s of %gx%g in %.0f wave%s over %g cores", tiling.tiles,
        tiling.tiles == 1 ? "" : "s", kernel->tile[0], kernel->tile[1], tiling.waves, tiling.waves == 1 ? "" : "s",
        MAX(device->cores, 1));
    if (tiling.padding >= 1.005)
        say(explanation, "      padding to whole tiles adds %.0f%% to the arithmetic", 100 * (tiling.padding - 1));
    else if (tiling.padding < 0.995)
        say(explanation, "      skipping masked tiles saves %.0f%% of the arithmetic", 100 * (1 - tiling.padding));
}

static void say_part(struct explanation *explanation, const struct part *part)
{
    const struct device *device = node_device(explanation->result, explanation->index);
    struct price best = price_part(&part->demand, device);
    struct text traits = {.arena = explanation->arena};
    for (int i = 0; i < TRAIT_COUNT; i++)
        if (part->demand.traits >> i & 1)
            text_add_item(&traits, ", ", trait_names[i]);
    say(explanation, "Kernels%s%s%s%s%s", part->name ? " for the " : "", part->name ? part->name : "",
        traits.count ? " (" : "", text_string(&traits), traits.count ? ")" : "");
    if (best.kernel < 0)
        say(explanation, "    none serves it, so it takes %s at peak rates", TIME(best.latency_ms));
    uint8_t kernels[MAX_KERNELS];
    for (int j = 0, count = kernels_for(&part->demand, device, kernels); j < count; j++) {
        int i = kernels[j];
        say(explanation, "  %s %s: %s%s", i == best.kernel ? "*" : " ", device->kernels.at[i].name,
            TIME(price_with(&part->demand, device, i).latency_ms), i == best.kernel ? " (chosen)" : "");
        if (i == best.kernel)
            say_chosen(explanation, &part->demand, &best);
    }
}

/* What a user can do about a trait that costs much. */
static void say_remedies(struct explanation *explanation, const struct demand *demand)
{
    const struct device *device = node_device(explanation->result, explanation->index);
    double ms = aligned_ms(demand, device);
    if (ms < price(demand, device).latency_ms)
        say(explanation, "  with n = %.0f and k = %.0f padded to multiples of %d, it would take about %s",
            demand->gemm.n, demand->gemm.k, ALIGNMENT_BITS / dtype_bits(demand->dtype), TIME(ms));
}

static void say_kernels(struct explanation *explanation, const struct demand *demand)
{
    struct part parts[MAX_PARTS];
    for (int i = 0, count = demand_parts(demand, node_device(explanation->result, explanation->index), parts);
         i < count; i++)
        say_part(explanation, &parts[i]);
    say_remedies(explanation, demand);
}

static const char *basis_sentence(const char *basis)
{
    static const struct {
        const char *basis, *sentence;
    } sentences[] = {
        {"generic", "a generic machine, not a real device"},
        {"data sheet", "the data sheet, not measurements of this device"},
        {"related", "measurements of other operators, types, sizes, rates or devices"},
        {"measured", "measurements of this operator in this type, at sizes like these"},
    };
    for (size_t i = 0; i < LENGTH(sentences); i++)
        if (equal(basis, sentences[i].basis))
            return sentences[i].sentence;
    return "a stated cost";
}

/* Why the node lengthens the run by another time than its kernel takes. */
static void say_schedule(struct explanation *explanation, const struct figures *figures)
{
    const struct result *result = explanation->result;
    double waited = figures->latency_ms - figures->duration_ms;
    if (is_throttled(result, explanation->index))
        say(explanation, "  the power limit%s adds %s to the compute of this run's products",
            result->summary.devices > 1 ? ", with the pace of the slowest device," : "",
            format_unit(result->slowdown, UNIT_SHARE).text);
    if (explanation->cost->bound == BOUND_HOST && waited > 0)
        say(explanation, "  the device also waits %s for the host to launch it", TIME(waited));
    else if (waited < -1e-9 * figures->duration_ms)
        say(explanation, "  it runs for %s, of which computation hides %s", TIME(figures->duration_ms), TIME(-waited));
}

void say_time(struct explanation *explanation)
{
    const struct result *result = explanation->result;
    const struct node_cost *cost = explanation->cost;
    struct arena *arena = explanation->arena;
    struct demand demand = launch_demand(result, explanation->index);
    struct row row = node_row(result, explanation->index);
    say(explanation, "Time on %s%s, in %s%s", cost->on_cpu ? "the host, " : "",
        node_device(result, explanation->index)->name, dtype_name(demand.dtype),
        is_fused(result, explanation->index) ? ", for its whole group" : "");
    say_roofline(explanation, &demand);
    say_schedule(explanation, &row.sum);
    say(explanation, "  this node: %s, %s-bound; %s of peak arithmetic, %s of peak bandwidth", TIME(row.sum.latency_ms),
        bound_names[cost->bound], column_text(result, &row, COLUMN_PEAK_COMPUTE, arena),
        column_text(result, &row, COLUMN_PEAK_BANDWIDTH, arena));
    say(explanation, "  the prediction rests on %s", basis_sentence(column_text(result, &row, COLUMN_BASIS, arena)));
    if (row.measured)
        say(explanation, "  measured: %s, which is %s times the prediction", TIME(row.measured_ms),
            column_text(result, &row, COLUMN_RATIO, arena));
    if (cost->kernel >= 0)
        say_kernels(explanation, &demand);
}
