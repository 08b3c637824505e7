/* The Graph and Timeline views after scripted keys, and the layout of any dataflow. */
#include "harness_screen.h"

#include "view/flow.h"

/* On the default preset a product here takes 2.01 ms. */
static const char graph[] = "name: toy\n"
                            "dims: {n: 100, d: 1000}\n"
                            "inputs: {x: [n, d]}\n"
                            "blocks:\n"
                            "  layer:\n"
                            "    inputs: [h]\n"
                            "    nodes:\n"
                            "      - {name: norm, op: rms_norm}\n"
                            "      - {name: gate, op: linear, features: d}\n"
                            "      - {name: up, op: linear, in: norm, features: d}\n"
                            "      - {name: mix, op: mul, in: [gate, up]}\n"
                            "      - {name: sum, op: add, in: [h, mix]}\n"
                            "nodes:\n"
                            "  - {name: first, op: relu}\n"
                            "  - {name: layer, block: layer, repeat: 4}\n"
                            "  - {name: last, op: reduce_sum, axes: 1}\n";

static const struct scene scenes[] = {
    {"the Graph view draws the block under the cursor", "", "8",
     "layer.0 \n( first in )\n| 100x1000\n[ gate linear ###\n2.01 ms ] [ up linear ###"},
    {"also after a visit to a chart", "", "7 8", "layer.0 \n[ gate linear"},
    {"a residual branches off, and joins again", "", "8 G", "'---. |\nv v\n[ sum add\n( sum out )"},
    {"h goes up, where repeats share a box", "", "8 h", "[ + layer.0-3 x4 ###\nv 100x1 \n( x in )\n20 nodes"},
    {"r parts them", "", "8 h r", "[ + layer.2 ###\n!x4"},
    {"Enter opens one", "", "8 h r Down Enter", "layer.1 \n( layer.0/sum in )"},
    {"Down follows an arrow", "", "8 Down Down i", "layer.0/mix: mul"},
    {"Right takes its other branch", "", "8 Down Right i", "layer.0/up: linear"},
    {"which may be the residual", "", "8 Up Down Right i", "layer.0/sum: add"},
    {"an output leads into the next block", "", "8 G Down i", "layer.1/norm: rms_norm"},
    {"and an input back out", "", "8 g Up i", "first: relu"},
    {"a fused group is outlined", "fusion=elementwise", "8 G", "* mix mul\n* sum add\n*a\n!* gate"},
    {"a step is drawn by phase", "mode=train", "8 P", "backward (P)\n[ norm.grad rms_norm_grad\n![ norm rms_norm"},
    {"and loses a phase that an edit takes away", "mode=train", "8 P : u n s e t Space m o d e Enter",
     "[ gate linear\n!backward"},
    {"the Timeline view has a lane for the device", "", "9",
     "device \n100%\n|layer.3\ncompute-bound\nlinear 16.1 ms\n!host\n!idle"},
    {"the cursor moves by launch", "", "9 Right Right", "layer.0/up: 2.01 ms from"},
    {"z zooms to a block", "", "9 k Right z", "x4\nlayer.1: 4.\n!layer.3"},
    {"and = goes back", "", "9 + + + =", "layer.3\n!x8"},
    {"a starved device shows", "runtime=eager host_us=5000", "9", "host \nidle \nwaits for the host"},
    {"and so does a bubble", "mode=train pp=2 microbatches=4 stage=0", "9", "stage 0*\nstage 1\npipeline bubble"},
    {"Memory names the fullest stage when it shows another", "mode=train pp=2 microbatches=4 stage=1", "4",
     "Stage 0 has most\n!to spare"},
    {"a sweep's cursor starts at the present value", "", "6 e Ctrl-U f u s i o n = f l a s h , n o n e Enter Enter",
     "fusion: none"},
    {"a step's update is no fused group", "mode=train fusion=elementwise", "5", "mul+add\n!update of"},
    {"search finds a launch", "", "9 / r e d u c e Enter", "last: "},
};

/* 200 sums of earlier nodes, which reach back by at most `reach`, in blocks that are left and entered again. */
static const char *tangle(struct test *test, int reach)
{
    struct text text = {.arena = &test->arena};
    uint64_t seed = (uint64_t)reach;
    text_add(&text, "inputs: {t0: [8]}\nnodes:\n");
    for (int i = 1; i <= 200; i++) {
        seed = hash_mix(seed, 1);
        text_printf(&text, "  - {name: %sn%dx, op: add, in: [t%d, t%d], out: [t%d]}\n", seed >> 8 & 7 ? "" : "again/",
                    i, MAX(i - 1 - (int)(seed >> 16 & 0xFFFF) % reach, 0), MAX(i - 1 - (int)(seed >> 40) % reach, 0),
                    i);
    }
    return write_text(test, arena_printf(&test->arena, "tangle%d.yaml", reach), text_string(&text));
}

static bool is_in_box(const struct dataflow *flow, int x, int y)
{
    EACH (const struct flow_box, box, flow->boxes)
        if (x >= box->x && x < box->x + box->width && y >= box->y && y < box->y + flow->box_height)
            return true;
    return false;
}

static int layout_faults(const struct dataflow *flow, int width)
{
    int faults = 0;
    for (int i = 0; i < flow->boxes.count; i++) {
        const struct flow_box *box = &flow->boxes.at[flow->order[i]], *before = &flow->boxes.at[flow->order[i - !!i]];
        faults += box->x < 0 || box->x + box->width >= width || box->width < 16;
        faults += i && before->y == box->y && before->x + before->width > box->x;
    }
    EACH (const struct flow_arrow, arrow, flow->arrows) {
        const struct flow_box *from = &flow->boxes.at[arrow->from], *to = &flow->boxes.at[arrow->to];
        faults += to->y <= from->y || arrow->pin_x <= to->x || arrow->pin_x >= to->x + to->width - 1;
        for (int y = arrow->upper_y; y < arrow->lower_y; y++)
            faults += is_in_box(flow, from->rail_x, y);
    }
    return faults;
}

static void lay_out_tangle(struct test *test, int reach)
{
    struct costing *costing = cost_file(test, tangle(test, reach), "");
    struct dataflow flow = flow_of(costing->result, &test->arena, (struct flow_place){.path = ""});
    int faults = 0, nodes = 0;
    EACH (const struct flow_box, box, flow.boxes)
        nodes += box->nodes;
    for (int width = 50; width < 200; width += 7) {
        flow_lay_out(&flow, &test->arena, width, width % 2 ? 1 : 3);
        faults += layout_faults(&flow, width);
    }
    check(test, nodes == 200 && !faults,
          "with arrows %d nodes long, boxes fit and stand apart, and arrows lead down and around them", reach);
    costing_release(costing);
}

/* Under the sanitizers this finds what no story thought of. */
static void wander(struct test *test, const char *path, const char *settings)
{
    string_array keys = split_list(&test->arena,
                                   "8 8 9 9 1 j k g G Up Down Down Left Right Right PgDn Enter Esc h l P "
                                   "r z + + - = < > [ ] n i Tab u",
                                   " ");
    struct app *app = open_app(test, path, NULL, settings);
    int blank = 0;
    uint64_t seed = 7;
    for (int i = 0; i < 1500; i++) {
        const char *key = keys.at[((seed = hash_mix(seed, 1)) >> 20) % (uint64_t)keys.count];
        struct arena arena = {0};
        struct canvas canvas = canvas_new(&arena, LEAST_WIDTH + i % 70, LEAST_HEIGHT + i % 25, i % 2);
        app_key(app, key_named(key, strlen(key)));
        app_draw(app, &canvas);
        blank += app_result(app) && !view_rows(app);
        arena_free(&arena);
    }
    check(test, !blank, "whatever is pressed, the view has something to show (%s)", settings);
    app_close(app);
}

static void all(void *test)
{
    const char *path = write_text(test, "toy.yaml", graph);
    for (size_t i = 0; i < LENGTH(scenes); i++)
        play(test, path, NULL, &scenes[i]);
    for (int reach = 2; reach < 300; reach *= 5)
        lay_out_tangle(test, reach);
    wander(test, path, "fusion=compiler");
    wander(test, path, "mode=train pp=2 dp=2 microbatches=3 runtime=eager host_us=900");
    wander(test, tangle(test, 30), "fusion=elementwise");
}

int main(void)
{
    return run_tests(all);
}
