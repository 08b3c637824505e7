/* The explorer's screens, after scripted keys. On the default preset a launch takes 10 us, and 100 MFLOP 1 ms. */
#include "harness_screen.h"

#include "base/stop.h"

#include <locale.h>

static const char graph[] =
    "name: toy\n"
    "dims: {n: 100, d: 1000}\n"
    "inputs: {x: [n, d]}\n"
    "blocks:\n"
    "  layer: {inputs: [h], nodes: [{name: fc, op: linear, features: d}, {name: act, op: exp}]}\n"
    "nodes:\n"
    "  - {name: layer, block: layer, repeat: 4}\n"
    "  - {name: sizes, op: shape}\n"
    "  - {name: halves, op: reshape, in: layer, shape: [n/2, -1]}\n"
    "  - {name: last, op: relu}\n"
    "outputs: [last]\n";

static const struct scene scenes[] = {
    {"repeats share a row, and folded nodes are hidden", "", "",
     "- layer x4 800M 804M\nfc linear 800M 800M 19.2MB 8.04ms\ntime 8.14 ms\nq quit\n!sizes"},
    {"z shows them", "", "z", "sizes shape 0 0 0 0 0 folded"},
    {"r parts the repeats", "", "r", "layer.3"},
    {"t flattens, and repeats still share a row", "", "t", "layer.0-3/fc x4 800M"},
    {"until r parts them", "", "t r", "layer.2/fc linear 200M"},
    {"h closes a block", "", "h", "+ layer x4\n!fc linear"},
    {"sorting", "", ": =sort Space =name Enter t Enter", "halves: reshape"},
    {"running order", "", "t o j", "act: 4 x [100,1000]"},
    {"search looks in closed blocks", "", "H / =act", "act: 4 x [100,1000]"},
    {"and Esc goes back to the row", "", "H j / =act Esc", "last: "},
    {"a filter", "", "F =relu Enter", "last relu 50x2000 100k\nFiltered by relu\n!layer x4"},
    {"with alternatives", "", "F =relu|exp Enter", "last relu\nact x4\n!fc"},
    {"and comparisons, of a row's repeats together", "", "F =time>8ms Enter", "fc x4\n!act"},
    {"however they are spaced", "", "F =time Space => Space =8 Space =ms Enter", "fc x4\n!act"},
    {"all words count, and ! turns one round", "", "F =bytes>0 Space =!layer Enter", "last relu\n!fc\n!halves"},
    {"a column of text is compared whole", "", "F =op=exp Enter", "act x4\n!last"},
    {"an unfinished comparison hides nothing", "", "F =time>", "fc linear\nlast relu"},
    {"and a wrong one is refused", "", "F =time>fast Enter", "cannot be compared with 'fast'\n!Filtered"},
    {"tabs stand apart", "", "3", "1 Nodes|2 Ops[3 Roofline]4 Mem|"},
    {"a click on a tab", "", "@Ops", "[2 Ops]"},
    {"on a row", "", "@act", "act: 4 x\n!Operands"},
    {"again", "", "@act @act", "Operands"},
    {"on a block's mark", "", "@-", "+ layer x4"},
    {"on a title sorts", "", "@BYTES", "BYTES v\n!TIME v"},
    {"again in reverse", "", "@BYTES @BYTES", "BYTES ^"},
    {"on a hint", "", "@help", "Help"},
    {"on a choice previews it", "", "p @simd", "toy simd_optimized\npreview"},
    {"again makes it", "", "p @simd @simd_optimized", "toy simd_optimized\nedited"},
    {"and beside a list closes it", "", "p @toy", "fc linear\n!simd"},
    {"on a box of the graph", "", "8 @exp", "3 of 4"},
    {"the wheel", "", "%fc", "last: "},
    {"a real model is offered a device", "n=1000", "", "p chooses a real device"},
    {"a toy is not", "", "", "!real device"},
    {"nor one that has a preset", "n=1000 preset=default", "", "!real device"},
    {"a host that lacks room is not the device's fault",
     "preset=gpu_optimized gpu_layers=2 memory_capacity=20MB host.memory_capacity=1MB", "4",
     "of 1.00 MB, does not fit\ncapacity 20.0 MB\n!exceeded"},
    {"the first real device moves the baseline", "", ": =preset Space =h100 Enter", "now shown against\n!(-"},
    {"the next does not", "", ": =preset Space =t4 Enter : =preset Space =h100 Enter", "(-"},
    {"nor any after a pin", "", "b : =preset Space =h100 Enter", "(-"},
    {"a chart that would be one slab shows what moves", "", "4", "above 16.0 MB that is always there"},
    {"until z", "", "4 z", "params\n!always there"},
    {"a column can be added", "", "c j j j j j Space Esc", "MACS\n400M"},
    {"a chart opens without the details that would hide it", "", "j Enter 9", "busy\n!Operands"},
    {"details give the formulas", "", "j Enter", "1 x 100 x 1,000 x 1,000 = 100,000,000"},
    {"and jumps follow the data", "", "G k [", "act: 4 x"},
    {"a typed value shows before Enter", "", "Tab Enter =200", "preview\nFLOPs 1.60 G (+800M)"},
    {"and Esc takes it back", "", "Tab Enter =200 Esc", "FLOPs 800 M\n!edited"},
    {"a step goes on to a size that the graph accepts", "", "Tab +", "n 102*"},
    {"a repeated row adds up its copies", "", "j", "fc: 4 x [100,1000] by [1000,1000] = 400 MMAC"},
    {"one key halves", "", "Tab <", "n 50*\nedited"},
    {"an invalid edit is refused", "", ": =set Space =n=101 Enter", "refused\n101 does not divide by 2\n!edited"},
    {"several settings are one step", "", ": =set Space =n=2 Space =* Space =3 Space =d=10 Enter", "n=6 d=10"},
    {"to undo", "", ": =set Space =n=6 Space =d=10 Enter u", "n=100 d=1000\n!edited"},
    {"a dim's bare name is the same setting", "n=8", ": =unset Space =dim.n Enter", "n=100"},
    {"zeros give way before a setting is cut", "param_dtype=bf16 memory_bandwidth=100GB link_bandwidth=12GB", "",
     "link_bandwidth=12GB\n!comm 0"},
    {"a label stays with its value", "preset=core-ultra-258v stack=transformers fusion=elementwise", "Tab * Tab",
     "fusion: elementwise"},
    {"settings take a whole row that the totals leave",
     "param_dtype=bf16 memory_bandwidth=100GB link_bandwidth=12GB io_bandwidth=13GB", "", "io_bandwidth=13GB"},
    {"the pane lists the weights that the graph uses", "", "Tab", "- cost weights\n mac 2\n exp 10\n!sqrt"},
    {"and no setting that would change nothing", "", "Tab L G",
     "element_size\nlaunch 10.0 us\n!link_\n!| host\n!io_\n!fused_att\n!memory_reserve\n!state_dtype\n!cluster"},
    {"until it would", "mode=train dp=2", "Tab / =link Enter", "link_bandwidth\n!not used"},
    {"on a device the weights are folded", "preset=h100", "Tab", "+ cost weights\nruntime graph\n! mac "},
    {"and one key goes to them", "preset=h100", "W *", "weight.mac = 4\n- cost weights"},
    {"a rate is shown in its unit", "preset=h100 dtype=bf16", "Tab G",
     "bf16 products 989 TFLOP/s\nmemory_bandwidth 3.35 TB/s\n!f8 products"},
    {"and is stepped in it", "", "Tab / =throughput Enter +", "throughput 110 GFLOP/s*\nthroughput_gflops = 110G"},
    {"a group folds", "", "Tab k Enter", "+ dims\n! d 1000"},
    {"and then shows that it holds an edit", "n=8", "Tab H", "+ dims *\n+ hardware \n!launch 10"},
    {"a search ends with the cursor on what it found", "", "Tab H / =launch Enter Esc",
     "- hardware\nlaunch_us = 10: micro\n+ dims"},
    {"it finds what the job does not use", "", "Tab / =optimizer Enter", "not used by this job\noptimizer adamw"},
    {"and reads descriptions if no name matches", "", "Tab / =adapters Enter", "lora_rank"},
    {"or says that nothing does", "", "Tab / =zzz Enter + Enter", "!zzz"},
    {"a kernel's field is edited there", "preset=h100", "Tab / =gemm Space =overlap Enter <", "- kernels\n.overlap = "},
    {"a heuristic's switch is a choice", "fusion=compiler", "Tab / =compiles Enter +", "fusion.compiles = false"},
    {"a list of choices covers the pane", "", "Tab / =mode Enter Enter", "a step: forward, backward and update"},
    {"a click chooses a setting", "", "Tab @mac", "weight.mac = 2: what one mac costs"},
    {"a second edits it", "", "Tab @mac @mac =4", "preview\nweight.mac = 4"},
    {"one on a group folds it", "", "Tab @weights", "+ cost weights"},
    {"the wheel scrolls the pane", "", "Tab %mac", "!- dims"},
    {"the pane's cursor stays with its setting", "", "Tab / =preset Enter Esc + + + Enter Esc", "preset = "},
    {"a weight edit shows", "", ": =set Space =exp=1010 Enter", "cost 1.20 G (+400M)\nFLOPs 800 M cost"},
    {"undo", "", "Tab * * u", "n=200"},
    {"redo", "", "Tab * * u u C-r", "n=200"},
    {"a param is edited from its node", "", "/ =fc Enter e j j j Enter j j j j Enter / =i8 Enter",
     "node.layer.2/fc.param_dtype = i8\n(-3.00MB)"},
    {"a picker previews", "", "p j", "simd_optimized (generic)\npreview\ndefault 8.14 ms"},
    {"and finds a name as it is typed", "", "p / =l4x Backspace", "toy l4 \n!toy l40s\n/l4 "},
    {"Tab completes", "", ": =se Tab Tab Esc : =set Space =weight.e Tab", ":set weight.exp="},
    {"a key that the job does not use yet", "", ": =set Space =lora_r Tab", ":set lora_rank="},
    {"a kernel's, a dot at a time", "preset=h100", ": =set Space =ker Tab =copy.overl Tab", "kernel.copy.overlap="},
    {"a tensor's name, a slash at a time", "", ": =set Space =dtype.layer.2 Tab Tab", "dtype.layer.2/fc.weight="},
    {"a value in a list", "", ": =sweep Space =preset=t4,simd Tab", "preset=t4,simd_optimized"},
    {"a node's name in a search", "", "/ =hal Tab", "/halves"},
    {"and an operator in a filter", "", "F =exp|rel Tab", "filter: exp|relu"},
    {"Up recalls", "", ": =set Space =n=8 Enter : Up", ":set n=8"},
    {"help opens at the view", "", "4 ?", "Memory\nz chart all memory\n!running order"},
    {"pairs share a line", "", "?", "J K scroll the details down, or up"},
    {"it takes two screens at most", "", "? Space", "Commands\n!more below"},
    {"and then has everything", "", "? ?", "C-r :redo or redo it"},
    {"F10 quits from anywhere, and asks", "", ": =set Space =n=8 Enter p F10", "Unsaved edits"},
    {"Ops", "", "2 Enter", "- linear x4 800M\nlayer.0-3/fc x4 800M"},
    {"Roofline", "", "3", "f32 products 100 GFLOP/s\nslope 100 GB/s\nlayer.0-3/fc x4 linear 41.7\n@"},
    {"and labels its largest point", "", "3", "\u2809 fc"},
    {"Memory", "memory_capacity=10MB", "4",
     "+ params 16.0 MB 95.2% 4 tensors\n+ temporaries 800 kB\ncapacity 10.0 MB, exceeded\n6.80 MB too much"},
    {"goes from a kind to tensors, past a lone block", "", "4 Enter",
     "params/layer.*\nfc.weight x4 16.0 MB 95.2% 1000x1000 f32 always"},
    {"and back", "", "4 j Enter h j", "AT THE PEAK BYTES\n+ temporaries"},
    {"at any step", "", "4 > > > > > > > > > > > > j Enter", "AT STEP 10: temporaries\nlast 400 kB"},
    {"Fusion, when off, shows what each heuristic would save", "", "5",
     "Fusion is off\nelementwise -17.0 us (-0.2%) -800 kB"},
    {"Fusion", "fusion=compiler", "5",
     "not fused: a product reads its operands from memory x3\nlinear+exp+relu at fc\nlinear+exp at fc x3\n1.60MB 2"},
    {"and what fusing saves, apart from a compiler's kernels", "fusion=compiler", "5",
     "Fusing saves 57.0 us, and the compiler's own kernels and padding 0."},
    {"Sweep", "memory_capacity=20MB", "6 : =sweep Space =dim.n=100..800:x2 Enter",
     "400 32.3 ms 19.2 MB 3.20 G\nout of memory\nbetween dim.n=400 and 800"},
    {"a rate is swept in its unit", "preset=h100 dtype=bf16", "6 x / =matrix_gflops.bf16 Enter",
     "495 TFLOP/s\n989 TFLOP/s\nnow\n1 PFLOP/s\n=123.675T..7.9152P:x2\n!989400"},
    {"and as typed if rounding would merge its values", "", "6 : =sweep Space =launch_us=1000..1002 Enter", "1001 "},
    {"a second setting gives lines", "", "6 : =sweep Space =n=2,4 Space =dtype=f32,f16 Enter j j j Enter",
     "4 B f16\nf16 n=4"},
    {"names give bars", "", "6 : =sweep Space =preset=default,gpu_optimized Enter",
     "default 8.14 ms 16.8 MB 800 M now #####"},
    {"a point can be applied", "", "6 : =sweep Space =dim.n=2,4 Enter j Enter", "n=4 "},
    {"Compare", "", "Tab * Tab 7",
     "Since the baseline: dim.n=200\nFLOPs 800 M 1.60 G +800 M (x2)\nthroughput_gflops 100 GFLOP/s -1.46 ms\n"
     "launch_us 10.0 us +9.00 us"},
    {"and folds its nodes", "", "Tab * Tab 7", "layer.0-3/fc x4 8.04 ms 16.0 ms"},
    {"b pins a new baseline", "", "Tab * Tab b 7", "Nothing differs"},
    {"the mode is one key away", "", "m j Enter", "mode=train\nstep "},
    {"a mode that does not apply says why", "", "m",
     "train 23.4 ms 65.2 MB a step\nserve refused mode=serve\n!mode=infer"},
    {"each mode has its own baseline", "", "m j Enter : =set Space =n=200 Enter 7",
     "Since the baseline: dim.n=200 \n!baseline: mode"},
    {"unless one is pinned", "", "b m j Enter 7", "Since the baseline: mode=train"},
    {"and undo goes back to the first", "", "Tab * Tab m j Enter u", "FLOPs 1.60 G (+800M)"},
    {"a peak's change stands beside it", "memory_capacity=1GB", "Tab *", "peak 17.6 MB (+800kB) of 1.00 GB"},
    {"a device shows no weighted cost", "preset=h100", "", "fc linear\n!cost 8"},
    {"until a weight is edited", "preset=h100", ": =set Space =exp=1003 Enter", "(+400M)"},
    {"only levers that move the time are listed", "", "7", "memory_bandwidth 100 GB/s\n!link_\n!host_"},
    {"a starved device has the host as one", "runtime=eager host_us=9000", "7", "host_us 9.00 ms +9.00 ms"},
    {"memory's axis names the phases", "mode=train", "4", "forward backward"},
    {"a pipeline's memory shows every stage", "mode=train pp=2 stage=1", "4", "by stage: 0: \n[1: \nstage 1: "},
    {"and a key lists the next", "mode=train pp=2 stage=1", "4 }", "[0: \nstage = 0"},
    {"a cluster's settings show once they matter", "mode=train dp=2", "Tab / =cluster Enter",
     "zero 0\ndp_overlap true"},
    {"a step says whether it fits", "mode=train memory_capacity=1GB", "", "of 1.00 GB, fits"},
    {"a peak within the reserve is tight, and says why first", "optimizer=sgd memory_capacity=17MB", "",
     "of 17.0 MB, tight\nis tight: memory_reserve\nw shows all 2"},
    {"a forward pass says whether it fits too", "memory_capacity=1GB", "", "of 1.00 GB, fits"},
    {"or not", "mode=train memory_capacity=1MB", "", "of 1.00 MB, does not fit"},
    {"a node's row opens onto its phases", "mode=train", "/ =grad_weight Enter",
     "- fc\nforward 600M 14.4MB 6.03ms 6.03ms\ngrad_weight 600M\nupdate.1"},
    {"a block's row splits into its phases", "mode=train optimizer=none", "",
     "FWD BWD\nlayer.0 400M 11.6MB 4.06ms 2.03ms 2.03ms"},
    {"a view and its gradient are one row", "mode=train", "", "halves 0\n!+ halves"},
    {"P parts the whole tree by phase", "mode=train", "P H", "+ forward 800M\n+ backward\n+ update"},
    {"training's settings edit live", "mode=train", "Tab / =optimizer Enter + + + Tab 4",
     "optimizer=sgd\n+ gradients 16.0 MB\n!+ optimizer"},
    {"completions are listed from their last mark", "", ": =set Space =weight. Tab", "mac= exp="},
    {"a cluster shows its devices", "mode=train dp=4", "", "devices 4\npeak/device\nper device: FLOPs"},
    {"training's settings show only in training", "", "Tab H", "+ job\n!training"},
    {"e on a folded repeat asks which", "", "j e", "Edit all, or one?\nall 4 layer.*/fc\nlayer.3/fc"},
    {"the form has the operator, attributes, types and input", "", "j e Enter",
     "edit 4 nodes\nop linear\nfeatures 1000\nparam_dtype f32\nin 100x1000\n n 100"},
    {"a field is costed as it is typed", "", "j e Enter j Enter =500", "preview\nFLOPs 250 M (-550M)"},
    {"and steps", "", "j e G Enter j <", "features 500*\nFLOPs 700 M\nlayer.3*\nlayer.0-2 x3"},
    {"and is reset", "", "j e G Enter j < d", "features 1000 \nlayer x4\n!edited"},
    {"Esc closes the form", "", "j e Enter Esc Tab", "cost weights\n!edit 4"},
    {"a row of some repeats is edited as their range", "node.layer.3/fc.features=8", "e", "all 3 layer.0-2"},
    {"and says so if they leave a gap", "node.layer.2/act.op=relu", "", "layer.0-3 (some) x3"},
    {"a block has its count", "", "e Enter +", "repeat 5*\nlayer* x5\n!fc*"},
    {"any nodes are edited by globs", "", ": =edit Space =layer.0-1 Enter Enter / =i8 Enter",
     "param_dtype i8*\nlayer.0-1* x2\nlayer.2-3 x2"},
    {"which must match", "", ": =edit Space =last,lost Enter", "'lost' matches no node"},
    {"an operator's row stands for its nodes", "", "2 e Enter", "edit 4 nodes\nop linear"},
    {"a step's nodes are edited by their forward node", "mode=train", "/ =grad_weight Enter e Enter", "op linear"},
    {"an operator is completed", "", "/ =last Enter e Enter =sigm Tab Enter", "op sigmoid*\nlast*"},
    {"a chart's row of repeats asks too", "", "3 e", "all 4 layer.*/fc"},
    {"as does a block's box", "", "8 h e", "all 4 layer \nlayer.3"},
    {"a small attribute is swept by ones", "node.layer.repeat=3", "6 x / =repeat Enter", "node.layer.repeat=1..7"},
    {"and takes the keys that it needs", "", "/ =last Enter e Enter =linear Space =features=3 Enter",
     "op linear*\nfeatures 3*\nparams 4.01 M (+6.00k)"},
    {"which go with it", "", "/ =last Enter e Enter =linear Space =features=3 Enter d", "op relu \n!node-edits"},
    {"x skips", "", "/ =act Enter x Enter", "Skipped layer.*/act\nlaunches 5 (-4)"},
    {"and u brings it back", "", "/ =act Enter x Enter u", "back to: node.layer.*/act.skip unset\nlaunches 9 "},
    {"a inserts", "", "/ =last Enter a =sigm Tab Enter", "last_sigmoid* sigmoid\nlaunches 10 (+1)"},
    {"a refused edit names the node that it breaks", "node.halves.shape=8,-1", "j e G Enter j Enter =7 Enter",
     "refused\nnode.layer.3/fc.features=7\nbreaks the graph: node 'halves'\nfeatures = 7"},
    {"Tab completes a node's name and its keys", "", ": =set Space =node.las Tab =sk Tab", "node.last.skip="},
    {"the pane lists the edits", "node.last.skip=true", "Tab", "edits of nodes\nlast.skip true*\nnode-edits=1"},
    {"Compare gives each its change", "", ": =set Space =node.layer.3.skip=true Space =node.last.skip=true Enter 7",
     "layer.3.skip=true -2.03 ms -200 M\nlast.skip=true -18.0 us -100 k\nbaseline: edits of nodes \n!read again"},
    {"and drops one", "node.layer.3.skip=true node.last.skip=true", "7 t j d", "layer.3.skip=true\n!last.skip=true"},
    {"an invalid graph opens", "dim.n=7", "", "not valid\n7 does not divide"},
    {"to be mended", "dim.n=7", "+", "n=8\nlayer x4"},
};

/* A layer has 4 * 1000 * 1000 + 3 * 1000 * 2000 params of two bytes, and caches 4 kB for a token. */
static const char decoder[] = "{\"model_type\": \"llama\", \"hidden_size\": 1000, \"intermediate_size\": 2000,"
                              "\"num_hidden_layers\": 4, \"num_attention_heads\": 10, \"vocab_size\": 1000,"
                              "\"torch_dtype\": \"bfloat16\"}";

#define SERVER "preset=h100 mode=serve seq=100 generate=10 spread=0 concurrency=8"
#define TWO_SIDES "preset=h100 mode=serve seq=100 generate=10 gpu_layers=2"
#define CLUSTER "preset=h100 mode=train seq=100 dp=2 pp=2 microbatches=2"
#define CHIP "seq=10 array_rows=32 array_cols=32 buffer_bytes=1MB"

static const struct scene job_scenes[] = {
    {"a server leads with what its clients wait", SERVER, "", "# first token \n per token \nKV cache used\n!# time"},
    {"or says that it cannot keep up", "preset=h100 mode=serve seq=100 generate=10 request_rate=1M", "",
     "first token ?, overloaded"},
    {"its timeline counts the requests", SERVER, "9", "in prefill\nin decode\n of 8 \n800 prompt tokens"},
    {"V lists the levers", SERVER, "7 ... V", "Levers, each 10% higher\nmemory_bandwidth 3.35 TB/s"},
    {"H shows the host's three layers and embedding", TWO_SIDES, "4 H",
     "ON THE HOST\n+ params 62.0 MB\n+ cache 1.20 MB"},
    {"B shows what the buffer keeps", CHIP, "4 B", "ON CHIP\n+ cache 160 kB\n!+ params"},
    {"a plan holds what is set", CLUSTER, ": =plan Space =4 Space =8 Enter",
     "4 devices and a global batch of 8\nbatch=2. Held as set: pp=2 dp=2"},
    {"and Enter applies it", CLUSTER, ": =plan Space =4 Space =8 Enter ... Enter", "mode=train batch=2"},
};

/* All but those that write files. */
static const char most_keys[] =
    "1 2 3 4 5 6 7 8 9 j j k g G PgDn Enter Enter Esc Esc Tab h l H L e i J K [ ] / n N F s "
    "S o c z t r p f u C-r b w x X y m < > { } P a = + - * d ? 0 W B V Y O M Backspace";

static int stops_left;

static bool key_is_waiting(void)
{
    return stops_left > 0 && stops_left-- % 2;
}

/* Every other try at slow work meets a key. The screen must end as it does when none comes. */
static void give_way(struct test *test, const char *path, const char *keys)
{
    const char *screens[2];
    for (int interrupted = 0; interrupted < 2; interrupted++) {
        struct app *app = open_app(test, path, NULL, "");
        press_keys(test, app, keys);
        stop_when(key_is_waiting);
        stops_left = interrupted ? 41 : 0;
        screens[interrupted] = screen_of(test, app);
        stop_when(NULL);
        app_close(app);
    }
    check(test, stops_left < 41 && equal(screens[0], screens[1]),
          "work after '%s' gives way to keys, and is done later", keys);
}

/* Calls deep in numbered modules, as a trace has them. */
static void open_trace(struct test *test)
{
    static const struct scene trace_scenes[] = {
        {"a trace opens on its worst calls", "", "", "net/layer.0-1/slow x2 8\npredicted\n!+ net"},
        {"and has a tree too", "", "t", "- net"},
        {"a view that needs dataflow says so, and offers no keys", "", "4 Enter h >", "not known\n!earlier"},
        {"no fusion is advised for it", "preset=h100", "0", "!fusion="},
    };
    const char *path =
        write_text(test, "calls.yaml",
                   "{unconnected: true, inputs: {x: [8]}, nodes: [{name: net/layer.0/slow, op: exp, in: x},"
                   "{name: net/layer.1/slow, op: exp, in: x}, {name: net/quick, op: relu, in: x}]}");
    const char *times =
        write_text(test, "calls.csv", "name,time_ms\nnet/layer.0/slow,2\nnet/layer.1/slow,2\nnet/quick,3\n");
    for (size_t i = 0; i < LENGTH(trace_scenes); i++)
        play(test, path, times, &trace_scenes[i]);
}

/* Declared weights, and names that are paths, as an exporter leaves them. */
static void open_exported(struct test *test)
{
    static const struct scene exported_scenes[] = {
        {"a wider layer's readers follow it", "", "/ =one Enter e j >", "refit = true\nparams 1.01 k (+504)"},
        {"a block's kernels change, and not its pool's", "", ": =edit Space =net Enter Enter =5 Enter",
         "params 1.40 k (+896)\nkernel_shape 5,5*\n!pool*"},
        {"and their padding goes with them", "", ": =edit Space =net Enter Enter =5 Enter d",
         "params 504 \n!node-edits"},
        {"a declared tensor's shape and type are in the form", "", "/ =one Enter e G",
         "- w1\nshape 8x3x3x3\ndtype f32"},
        {"a node is skipped by its path", "", "/ =pool Enter x", "launches 2 (-1)"},
    };
    const char *path =
        write_text(test, "exported.yaml",
                   "{imported: true, inputs: {x: [1, 3, 8, 8]}, params: {w1: [8, 3, 3, 3], w2: [4, 8, 3, 3]},"
                   " nodes: [{name: /net/one/Conv, op: conv, in: [x, w1], pads: 1},"
                   " {name: /net/pool/MaxPool, op: max_pool, kernel_shape: 2, strides: 2},"
                   " {name: /net/two/Conv, op: conv, in: [/net/pool/MaxPool, w2], pads: 1}]}");
    for (size_t i = 0; i < LENGTH(exported_scenes); i++)
        play(test, path, NULL, &exported_scenes[i]);
}

static void open_huge(struct test *test)
{
    static const struct scene huge_scenes[] = {
        {"a huge graph is compared by its totals", "", "Tab * Tab 7", "dim.n=2\nFLOPs 250 k 500 k\nPress a\n!LEVER"},
    };
    const char *path = write_text(test, "huge.yaml",
                                  "{dims: {n: 1}, inputs: {x: [n]}, blocks: {b: {inputs: [h], nodes: [{op: relu}]}},"
                                  " nodes: [{block: b, repeat: 250000}]}");
    play(test, path, NULL, huge_scenes);
}

static void wide_characters(struct test *test)
{
    struct canvas canvas = canvas_new(&test->arena, 6, 1, false);
    int end = canvas_text(&canvas, 1, 0, 6, "\u6295\u5f71\u5c64", STYLE_PLAIN);
    check(test, end == 5 && equal(canvas_line(&canvas, &test->arena, 0), " \u6295\u5f71"),
          "a wide character takes two columns, or none");
}

static void all(void *test)
{
    const char *path = write_text(test, "toy.yaml", graph);
    for (size_t i = 0; i < LENGTH(scenes); i++)
        play(test, path, NULL, &scenes[i]);
    for (const char *const *keys = (const char *const[]){"p j", "Tab Enter =200", "5", "6", "7", NULL}; *keys; keys++)
        give_way(test, path, *keys);
    open_trace(test);
    open_exported(test);
    open_huge(test);
    press_at_random(test, path, "", most_keys, 6000);
    path = write_text(test, "decoder.json", decoder);
    for (size_t i = 0; i < LENGTH(job_scenes); i++)
        play(test, path, NULL, &job_scenes[i]);
    for (const char *const *job = (const char *const[]){SERVER, TWO_SIDES, CLUSTER, CHIP, NULL}; *job; job++)
        press_at_random(test, path, *job, most_keys, 1000);
    if (setlocale(LC_CTYPE, "C.UTF-8"))
        wide_characters(test);
}

int main(void)
{
    return run_tests(all);
}
