AM_CPPFLAGS = -I$(srcdir)/src -D_GNU_SOURCE -DNCURSES_WIDECHAR=1 \
	$(CURSES_CFLAGS) $(YAML_CFLAGS) $(JANSSON_CFLAGS) $(LUA_CFLAGS) $(ZIP_CFLAGS) $(ZLIB_CFLAGS)
# Without contraction, every machine rounds each figure the same way.
AM_CFLAGS = -std=c11 -ffp-contract=off -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wwrite-strings -Wvla $(FALSE_ALARMS) $(TUNING) $(WERROR)
ARFLAGS = cr
libraries = libgraphcost.a $(CURSES_LIBS) $(YAML_LIBS) $(JANSSON_LIBS) $(LUA_LIBS) $(ZIP_LIBS) $(ZLIB_LIBS)

bin_PROGRAMS = graphcost
graphcost_LDADD = $(libraries)
graphcost_SOURCES = \
	src/cli/advise.c src/cli/baseline.c src/cli/check.c src/cli/check.h src/cli/cli.h src/cli/common.c \
	src/cli/convert.c src/cli/diff.c src/cli/fit.c src/cli/fit_samples.c src/cli/fit_samples.h src/cli/list.c \
	src/cli/main.c src/cli/options.c src/cli/output.c src/cli/plan.c src/cli/report.c src/cli/run.c \
	src/cli/sweep.c

noinst_LIBRARIES = libgraphcost.a
nodist_libgraphcost_a_SOURCES = src/script/shipped.c src/report/html_assets.c
libgraphcost_a_SOURCES = \
	src/base/arena.c src/base/arena.h src/base/bounds.h src/base/datum.c src/base/datum.h src/base/fault.c \
	src/base/fault.h src/base/file.c src/base/file.h src/base/heap.c src/base/heap.h src/base/nearest.c \
	src/base/quote.c src/base/quote.h src/base/stop.c src/base/stop.h src/base/symbols.c src/base/symbols.h \
	src/base/text.c src/base/text.h src/base/units.c src/base/units.h src/base/write.c \
	src/cost/basis.c src/cost/cache.c src/cost/cluster.c src/cost/config.c src/cost/config.h src/cost/figures.c \
	src/cost/figures.h src/cost/launches.c src/cost/lineage.c src/cost/load.c src/cost/memory.c src/cost/params.c \
	src/cost/passes.h src/cost/placement.c src/cost/power.c src/cost/prices.c src/cost/regions.c src/cost/result.c \
	src/cost/result.h src/cost/schedule.c src/cost/setting_kinds.c src/cost/shapes.c src/cost/sizes.c \
	src/cost/tensors.c src/cost/totals.c src/cost/traffic.c src/cost/trips.c \
	src/device/choose.c src/device/device.c src/device/device.h src/device/fit.c src/device/fit.h \
	src/device/parts.c src/device/price.c src/device/price.h src/device/solver.c src/device/solver.h \
	src/fuse/dag.c src/fuse/dag.h src/fuse/fuse.c src/fuse/grouping.h src/fuse/joins.c src/fuse/likeness.c \
	src/fuse/union.c \
	src/graph/builder.c src/graph/builder.h src/graph/builder_mistakes.c src/graph/checks.c src/graph/dtype.c \
	src/graph/dtype.h src/graph/expr.c src/graph/expr.h src/graph/frame.c src/graph/frame.h src/graph/graph.c \
	src/graph/graph.h src/graph/paths.c src/graph/resolve.c src/graph/settings.c src/graph/settings.h \
	src/job/evaluate.c src/job/evaluate.h src/job/join.c src/job/join.h src/job/join_plans.c src/job/pipeline.c \
	src/job/pipeline.h src/job/serve.c src/job/serve.h \
	src/load/csv.c src/load/csv.h src/load/document.c src/load/document.h src/load/document_json.c \
	src/load/einsum_graph.c src/load/events.c src/load/events.h src/load/graph_file.c src/load/json.c \
	src/load/json.h src/load/load.c src/load/load.h src/load/node_entry.c src/load/onnx.c src/load/onnx.h \
	src/load/onnx_dims.c src/load/onnx_node.c src/load/onnx_parse.c src/load/onnx_tensor.c src/load/onnx_uses.c \
	src/load/op_node.c src/load/profile.c src/load/profile.h src/load/runtime_profile.c src/load/span.c \
	src/load/span.h src/load/timings.c src/load/timings.h src/load/values.c src/load/wire.c src/load/wire.h \
	src/load/written.c \
	src/ops/arithmetic.h src/ops/aten.c src/ops/aten_elementwise.c src/ops/attention.c src/ops/attention.h \
	src/ops/call.c src/ops/call.h src/ops/collective.c src/ops/control.c src/ops/control.h src/ops/conv.c \
	src/ops/count.c src/ops/einsum.c src/ops/elementwise.c src/ops/experts.c src/ops/gather.c src/ops/generate.c \
	src/ops/gradient.c src/ops/gradient.h src/ops/image.c src/ops/layout.c src/ops/layouts.c src/ops/layouts.h \
	src/ops/matmul.c src/ops/norm.c src/ops/op.h src/ops/pool.c src/ops/quantise.c src/ops/recurrent.c \
	src/ops/reduce.c src/ops/registry.c src/ops/runtime_attention.c src/ops/scan.c src/ops/shape.c \
	src/ops/signal.c src/ops/sparse_attention.c src/ops/training.c src/ops/values.c src/ops/values.h \
	src/ops/view.c src/ops/window.c \
	src/plan/made.c src/plan/names.c src/plan/plan.c src/plan/plan.h src/plan/repeats.c src/plan/rewrite.c \
	src/plan/rewrite.h src/plan/stretches.c \
	src/report/advice.c src/report/advice.h src/report/block_tree.c src/report/blocks.h src/report/canvas.c \
	src/report/canvas.h src/report/changes.c src/report/columns.c src/report/convert.c src/report/diff.c \
	src/report/diff.h src/report/explain.c src/report/explain_time.c src/report/explanation.h src/report/flow.c \
	src/report/flow.h src/report/flow_draw.c src/report/flow_layout.c src/report/html.c src/report/html.h \
	src/report/html_data.c src/report/json.c src/report/json.h src/report/levers.c src/report/levers.h \
	src/report/list_trees.c src/report/memory.c src/report/memory.h src/report/memory_chart.c \
	src/report/memory_chart.h src/report/perfetto.c src/report/phases.c src/report/phases.h src/report/plans.c \
	src/report/plans.h src/report/plot.c src/report/plot.h src/report/preset.c src/report/remarks.c src/report/repeats.c \
	src/report/repeats.h src/report/report.c src/report/report.h src/report/roofline.c src/report/roofline.h \
	src/report/rows.c src/report/rows.h src/report/sweep.c src/report/table.c src/report/table.h \
	src/report/timeline.c src/report/timeline.h src/report/timeline_chart.c src/report/timeline_legs.c \
	src/report/timeline_legs.h src/report/timeline_pipeline.c src/report/timeline_query.c src/report/tree.c \
	src/report/tree.h \
	src/rewrite/adapters.c src/rewrite/apply.c src/rewrite/attention.c src/rewrite/products.c \
	src/rewrite/rewrites.h src/rewrite/segments.c src/rewrite/shards.c src/rewrite/sink.c src/rewrite/stages.c src/rewrite/training.c \
	src/rewrite/transfers.c \
	src/script/define.c src/script/define.h src/script/handles.c src/script/hooks.c src/script/modules.c \
	src/script/preset.c src/script/sandbox.c src/script/script.c src/script/script.h src/script/slips.c \
	src/script/state.h src/script/tables.c \
	src/torch/archive.c src/torch/arguments.c src/torch/aten.c src/torch/aten.h src/torch/higher_order.c \
	src/torch/program.c src/torch/program.h src/torch/recipe.c src/torch/rows_backward.c \
	src/torch/rows_contraction.c src/torch/rows_elementwise.c src/torch/rows_layer.c src/torch/rows_layout.c \
	src/torch/rows_reduction.c src/torch/rows_view.c src/torch/signature.c src/torch/strides.c src/torch/strides.h \
	src/torch/symbolic.c \
	src/trace/arguments.c src/trace/arguments.h src/trace/calls.c src/trace/link.c src/trace/lower.c \
	src/trace/params.c src/trace/parse.c src/trace/places.c src/trace/places.h src/trace/read.c src/trace/reader.h \
	src/trace/rows_gradient.c src/trace/rows_update.c src/trace/rows_vendor.c src/trace/strays.c src/trace/trace.h \
	src/train/backward.c src/train/loops.c src/train/nodes.c src/train/recompute.c src/train/remake.c \
	src/train/replicas.c src/train/step.c src/train/strides.c src/train/train.h src/train/update.c \
	src/tui/actions.c src/tui/actions.h src/tui/app.c src/tui/app.h src/tui/browse.c src/tui/commands.c \
	src/tui/draw.c src/tui/header.c src/tui/knobs.c src/tui/knobs.h src/tui/list.c src/tui/modal.c \
	src/tui/outline.c src/tui/outline.h src/tui/outline_draw.c src/tui/outline_keys.c src/tui/pane.c \
	src/tui/terminal.c src/tui/tui.h src/tui/view_advice.c src/tui/view_advice_plans.c src/tui/view_advice_plans.h \
	src/tui/view_compare.c src/tui/view_fusion.c src/tui/view_graph.c src/tui/view_memory.c src/tui/view_nodes.c \
	src/tui/view_ops.c src/tui/view_roofline.c src/tui/view_sweep.c src/tui/view_timeline.c \
	src/workspace/advice.c src/workspace/advice.h src/workspace/advice_proposals.c src/workspace/assume.c \
	src/workspace/comments.c src/workspace/comments.h src/workspace/history.c src/workspace/history.h \
	src/workspace/largest.c src/workspace/largest.h src/workspace/measured.c src/workspace/measured.h \
	src/workspace/measured_names.c src/workspace/measured_open.c src/workspace/measured_order.c \
	src/workspace/measured_passes.c src/workspace/project.c src/workspace/project.h src/workspace/save.c \
	src/workspace/scenario.c src/workspace/search.c src/workspace/search.h src/workspace/search_probe.c \
	src/workspace/search_ranking.c src/workspace/search_serving.c src/workspace/search_space.c \
	src/workspace/search_state.h src/workspace/search_training.c src/workspace/sweep.c src/workspace/sweep.h

# Compiled into the program, and run in this order.
include lua/presets/presets.am
include lua/fusion/fusion.am
include lua/models/models.am
shipped_lua = \
	lua/sandbox.lua lua/fusion_model.lua $(preset_scripts) $(fusion_scripts) $(model_scripts)

src/script/shipped.c: $(shipped_lua) src/script/embed.sh Makefile
	$(AM_V_GEN)$(MKDIR_P) src/script && $(SHELL) $(srcdir)/src/script/embed.sh $(srcdir) $(shipped_lua) >$@~ && mv $@~ $@

# Compiled into the program, and written into each HTML report in this order.
page_assets = src/report/html.css src/report/html.js src/report/html_tree.js src/report/html_charts.js

src/report/html_assets.c: $(page_assets) src/report/html_embed.sh Makefile
	$(AM_V_GEN)$(MKDIR_P) src/report && $(SHELL) $(srcdir)/src/report/html_embed.sh $(srcdir) $(page_assets) >$@~ && mv $@~ $@

dist_man_MANS = \
	man/graphcost-advise.1 man/graphcost-cluster.7 man/graphcost-explore.1 man/graphcost-latency.7 \
	man/graphcost-lua.5 man/graphcost-measured.5 man/graphcost-models.5 man/graphcost-onnx.5 man/graphcost-plan.1 \
	man/graphcost-serve.7 man/graphcost-torch.5 man/graphcost-train.7 man/graphcost-views.7 man/graphcost.1 \
	man/graphcost.5 man/graphcost.7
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

script_tests = \
	t/advise.t t/archive-calls.t t/archive-operators.t t/archive-train.t t/archive.t t/clusters.t t/commands.t t/costs.t t/engine.t \
	t/examples.t t/files.t t/fit.t t/format.t t/fusion.t t/html.t t/latency.t t/lua.t t/manual.t t/measured.t \
	t/models-families.t t/models-parallel.t t/models.t t/operators-attention.t t/operators-elementwise.t \
	t/operators-gradients.t t/operators-loops.t t/operators-products.t t/operators-saved.t t/operators-shapes.t \
	t/operators-values.t t/operators.t t/outputs.t t/plan.t t/quantisation.t t/scans.t t/serve.t t/terminal.t \
	t/trace-calls.t t/trace-join.t t/trace.t t/train.t t/vacuous.t t/views-trace.t
# Each of these is built from the C file of its name, with the harness.
check_PROGRAMS = t/onnx.test t/onnx_runtime.test t/properties.test t/screens.test t/views.test
check_LIBRARIES = t/libharness.a
t_libharness_a_SOURCES = t/harness.c t/harness.h t/harness_onnx.c t/harness_onnx.h
LDADD = t/libharness.a $(libraries)
TESTS = $(check_PROGRAMS) $(script_tests)

EXTRA_PROGRAMS = t/bench/bench

# MODEL names an ONNX file with a dim `batch`, to measure beside the generated graphs.
bench: graphcost t/bench/bench
	@t/bench/bench ./graphcost $(MODEL)
	@bash $(srcdir)/t/bench/peer ./graphcost $(MODEL)
.PHONY: bench

test_tools = \
	t/archive/build.sh t/archive/program.jq t/archive/seed \
	t/bench/peer \
	t/fuzz/archive.c t/fuzz/csv.c t/fuzz/einsum.c t/fuzz/expr.c t/fuzz/fuzz.c t/fuzz/fuzz.h t/fuzz/graph.c \
	t/fuzz/onnx.c t/fuzz/run t/fuzz/settings.c t/fuzz/trace.c \
	t/models/config.sh t/models/counts.txt \
	t/operators/case.sh \
	t/tap.sh \
	t/trace/build.sh t/trace/events.jq t/trace/seed.txt
EXTRA_DIST = HACKING.md LICENSE README.md bootstrap src/script/embed.sh $(shipped_lua) $(script_tests) $(test_tools) \
	src/report/html_embed.sh $(page_assets)
CLEANFILES = src/script/shipped.c src/report/html_assets.c $(EXTRA_PROGRAMS)
