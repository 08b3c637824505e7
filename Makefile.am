AM_CPPFLAGS = -I$(srcdir)/src -D_GNU_SOURCE -DNCURSES_WIDECHAR=1 \
	$(CURSES_CFLAGS) $(YAML_CFLAGS) $(JANSSON_CFLAGS) $(LUA_CFLAGS) $(ZIP_CFLAGS) $(ZLIB_CFLAGS)
# Without contraction, every machine rounds each figure the same way.
AM_CFLAGS = -std=c11 -ffp-contract=off -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wwrite-strings -Wvla $(FALSE_ALARMS) $(TUNING) $(WERROR)
ARFLAGS = cr
libraries = libgraphcost.a $(CURSES_LIBS) $(YAML_LIBS) $(JANSSON_LIBS) $(LUA_LIBS) $(ZIP_LIBS) $(ZLIB_LIBS)

bin_PROGRAMS = graphcost
graphcost_LDADD = $(libraries)
include src/cli/cli.am

noinst_LIBRARIES = libgraphcost.a
nodist_libgraphcost_a_SOURCES = src/script/shipped.c src/output/html_assets.c
libgraphcost_a_SOURCES =
include src/base/base.am
include src/graph/graph.am
include src/ops/ops.am
include src/device/device.am
include src/plan/plan.am
include src/settings/settings.am
include src/result/result.am
include src/shape/shape.am
include src/cost/cost.am
include src/fuse/fuse.am
include src/rewrite/rewrite.am
include src/train/train.am
include src/share/share.am
include src/job/job.am
include src/server/server.am
include src/load/load.am
include src/torch/torch.am
include src/trace/trace.am
include src/edit/edit.am
include src/script/script.am
include src/project/project.am
include src/measured/measured.am
include src/search/search.am
include src/advice/advice.am
include src/probe/probe.am
include src/draw/draw.am
include src/view/view.am
include src/chart/chart.am
include src/explain/explain.am
include src/output/output.am
include src/compare/compare.am
include src/tui/tui.am

# Compiled into the program, and run in this order.
include lua/presets/presets.am
include lua/fusion/fusion.am
include lua/stacks/stacks.am
include lua/models/models.am
shipped_lua = \
	lua/sandbox.lua lua/fusion_model.lua $(preset_scripts) $(fusion_scripts) $(stack_scripts) $(model_scripts)

src/script/shipped.c: $(shipped_lua) src/script/embed.sh Makefile
	$(AM_V_GEN)$(MKDIR_P) src/script && $(SHELL) $(srcdir)/src/script/embed.sh $(srcdir) $(shipped_lua) >$@~ && mv $@~ $@

# Compiled into the program, and written into each HTML report in this order.
page_assets = src/output/html.css src/output/html.js src/output/html_tree.js src/output/html_charts.js

src/output/html_assets.c: $(page_assets) src/output/html_embed.sh Makefile
	$(AM_V_GEN)$(MKDIR_P) src/output && $(SHELL) $(srcdir)/src/output/html_embed.sh $(srcdir) $(page_assets) >$@~ && mv $@~ $@

dist_man_MANS = \
	man/graphcost-accelerator.7 man/graphcost-accuracy.7 man/graphcost-presets.5 \
	man/graphcost-advise.1 man/graphcost-cluster.7 man/graphcost-explore.1 man/graphcost-latency.7 \
	man/graphcost-local.7 man/graphcost-lua.5 man/graphcost-measured.5 man/graphcost-models.5 man/graphcost-onnx.5 man/graphcost-plan.1 \
	man/graphcost-serve.7 man/graphcost-stacks.7 man/graphcost-torch.5 man/graphcost-train.7 \
	man/graphcost-weights.5 man/graphcost.1 man/graphcost.5 man/graphcost.7
dist_pkgdata_DATA = lua/types.lua
examplesdir = $(pkgdatadir)/examples
dist_examples_DATA = \
	examples/conv-relu.lua examples/edge-npu.lua examples/fft-mix.lua examples/first.yaml examples/fnet.yaml \
	examples/gpt2.yaml examples/llama.yaml examples/logic.yaml examples/lora.yaml examples/rank-presets.lua \
	examples/resnet50.yaml examples/scratchpad.lua examples/serving.yaml
completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = src/cli/completion/graphcost

# Tests speak TAP. Each extension needs the driver, or a test that prints "not ok" would pass.
TEST_EXTENSIONS = .t .test
tap_driver = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
T_LOG_DRIVER = $(tap_driver)
T_LOG_COMPILER = bash
TEST_LOG_DRIVER = $(tap_driver)
AM_TESTS_ENVIRONMENT = GRAPHCOST='$(abs_builddir)/graphcost' SOURCE='$(abs_srcdir)'; export GRAPHCOST SOURCE;

include t/scripts.am
# Each of these is built from the C file of its name, with the harness.
check_PROGRAMS = t/buffers.test t/onnx.test t/onnx_runtime.test t/peaks.test t/properties.test t/screens.test \
	t/shortcuts.test t/views.test
check_LIBRARIES = t/libharness.a
t_libharness_a_SOURCES = t/harness.c t/harness.h t/harness_onnx.c t/harness_onnx.h \
	t/harness_screen.c t/harness_screen.h
LDADD = t/libharness.a $(libraries)
TESTS = $(check_PROGRAMS) $(script_tests)

EXTRA_PROGRAMS = t/bench/bench

# MODEL names an ONNX file with a dim `batch`, to measure beside the generated graphs.
bench: graphcost t/bench/bench
	@t/bench/bench $(srcdir)/examples/resnet50.yaml ./graphcost $(MODEL)
	@bash $(srcdir)/t/bench/peer ./graphcost $(MODEL)
.PHONY: bench

test_tools = \
	t/archive/build.sh t/archive/program.jq t/archive/seed \
	t/bench/peer \
	t/fuzz/archive.c t/fuzz/csv.c t/fuzz/einsum.c t/fuzz/expr.c t/fuzz/fuzz.c t/fuzz/fuzz.h t/fuzz/graph.c \
	t/fuzz/gguf.c t/fuzz/onnx.c t/fuzz/run t/fuzz/safetensors.c t/fuzz/settings.c t/fuzz/trace.c \
	t/models/config.sh t/models/counts.txt t/models/headers.sh \
	t/operators/case.sh \
	t/tap.sh \
	t/trace/build.sh t/trace/events.jq t/trace/seed.txt
EXTRA_DIST = HACKING.md LICENSE README.md bootstrap src/script/embed.sh $(shipped_lua) $(script_tests) $(test_tools) \
	src/output/html_embed.sh $(page_assets)
CLEANFILES = src/script/shipped.c src/output/html_assets.c $(EXTRA_PROGRAMS)
