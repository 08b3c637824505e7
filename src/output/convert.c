/* A graph, as the YAML that reads back as the same graph. */
#include "output/report.h"

#include "base/quote.h"
#include "edit/edit.h"
#include "ops/call.h"

#include <math.h>

struct writer {
    FILE *out;
    const struct graph *graph;
    const struct config *config;
    struct arena arena; /* emptied after each line */
    const struct block *block;
    const char *indent;
};

static void put_text(struct writer *writer, const char *prefix, const char *text)
{
    fprintf(writer->out, "%s%s", prefix, yaml_quoted(&writer->arena, text));
}

static void put_name(struct writer *writer, const char *prefix, symbol name)
{
    if (name)
        put_text(writer, prefix, graph_name(writer->graph, name));
    else
        fprintf(writer->out, "%s~", prefix);
}

static void end_line(struct writer *writer, const char *ending)
{
    fprintf(writer->out, "%s\n", ending);
    arena_free(&writer->arena);
}

/* A real keeps its point, so that it reads back as one. */
static void put_real(FILE *out, double real)
{
    struct label label = format_exact(real);
    if (!isfinite(real))
        fputs(isnan(real) ? ".nan" : real < 0 ? "-.inf" : ".inf", out);
    else if (strchr(label.text, '.'))
        fputs(label.text, out);
    else
        fprintf(out, "%.*s.0%s", (int)strcspn(label.text, "e"), label.text, label.text + strcspn(label.text, "e"));
}

static void put_numbers(struct writer *writer, const char *prefix, const struct numbers *numbers, bool as_list)
{
    as_list |= numbers->count != 1;
    fprintf(writer->out, "%s%s", prefix, as_list ? "[" : "");
    for (int i = 0; i < numbers->count; i++) {
        fputs(i ? ", " : "", writer->out);
        if (numbers->exprs && numbers->exprs[i])
            put_text(writer, "", numbers->exprs[i]->text);
        else if (numbers->is_real)
            put_real(writer->out, cell_real(numbers->cells[i]));
        else
            fprintf(writer->out, "%" PRId64, numbers->cells[i]);
    }
    fputs(as_list ? "]" : "", writer->out);
}

/* The dims that the settings give are written in place. */
static void put_dims(struct writer *writer, const char *prefix, const struct dims *dims, const struct dim_edit *edits)
{
    for (int i = 0; i < dims->list.count; i++) {
        put_name(writer, i ? ", " : prefix, dims->list.at[i].name);
        put_text(writer, ": ", dim_expr(&dims->list.at[i], edits ? edits[i] : (struct dim_edit){0})->text);
    }
    fputs(dims->list.count ? "}" : "", writer->out);
}

static const struct tensor_edit *shape_given(const struct writer *writer, const struct declaration *declaration)
{
    const struct config *config = writer->config;
    for (int i = config->shapes.count - 1;
         declaration->shapeless && declaration->role != ROLE_STORED && writer->block == &writer->graph->top && i >= 0;
         i--)
        if (equal(config->shapes.at[i].tensor, graph_name(writer->graph, declaration->name)))
            return &config->shapes.at[i];
    return NULL;
}

static void put_declaration(struct writer *writer, const struct declaration *declaration)
{
    FILE *out = writer->out;
    const struct tensor_edit *given = shape_given(writer, declaration);
    bool shapeless = declaration->shapeless && !given;
    const struct storage *storage = &declaration->storage;
    bool has_storage = storage->dtype || storage->group_size || storage->pinned;
    bool marked = declaration->on_host || declaration->frozen || declaration->weight_only || has_storage;
    bool plain = !declaration->dtype && !marked && declaration->role != ROLE_CONSTANT;
    fprintf(out, "%s  ", writer->indent);
    put_name(writer, "", declaration->name);
    fputs(plain ? ": " : ": {shape: ", out);
    if (shapeless || declaration->opaque)
        fputs(shapeless ? "~" : "unknown", out);
    else
        put_numbers(writer, "", given ? &given->numbers : &declaration->shape, true);
    if (declaration->dtype)
        fprintf(out, ", dtype: %s", dtype_name(declaration->dtype));
    if (declaration->values.count)
        put_numbers(writer, ", value: ", &declaration->values, declaration->shape.count);
    if (storage->dtype)
        fprintf(out, ", param_dtype: %s", dtype_name(storage->dtype));
    const char *prefix = declaration->role == ROLE_PARAM ? "param_" : "";
    if (storage->dtype || storage->group_size)
        fprintf(out, ", %sgroup_size: %" PRId64 ", %sgroup_bits: %" PRId64, prefix, storage->group_size, prefix,
                storage->group_bits);
    if (storage->pinned)
        fprintf(out, ", stored_as: %s", dtype_name(storage->pinned));
    fputs(declaration->weight_only ? ", weight_only: true" : "", out);
    fputs(declaration->frozen ? ", trainable: false" : "", out);
    end_line(writer, declaration->on_host ? ", location: host}" : plain ? "" : "}");
}

static symbol slot_name(const struct writer *writer, int slot)
{
    if (slot == OPERAND_OMITTED)
        return 0;
    return slot >= 0 ? writer->block->slots.at[slot].name : writer->graph->top.slots.at[TOP_LEVEL_SLOT(slot)].name;
}

static void put_slots(struct writer *writer, const char *prefix, const int *slots, int count)
{
    fprintf(writer->out, "%s[", prefix);
    for (int i = 0; i < count; i++)
        put_name(writer, i ? ", " : "", slot_name(writer, slots[i]));
    fputs("]", writer->out);
}

static void put_attr(struct writer *writer, const struct attr *attr)
{
    put_text(writer, ", ", attr->name);
    if (attr->type == ATTR_DTYPE)
        fprintf(writer->out, ": %s", dtype_name((enum dtype)attr->numbers.cells[0]));
    else if (attr->type == ATTR_TEXT || attr->type == ATTR_BLOCK || (attr->text && !attr->is_list))
        put_text(writer, ": ", attr->text);
    else
        put_numbers(writer, ": ", &attr->numbers, attr->is_list);
}

static void put_use(struct writer *writer, const struct use *use)
{
    if (use->repeat)
        put_text(writer, ", repeat: ", use->repeat->text);
    EACH (const struct exception, exception, use->exceptions) {
        fprintf(writer->out, "%s%d", exception == use->exceptions.at ? ", except: {" : ", ", exception->index);
        put_name(writer, ": ", exception->name);
    }
    fputs(use->exceptions.count ? "}" : "", writer->out);
    if (use->when)
        put_text(writer, ", when: ", use->when->text);
    if (use->off_pipeline)
        fputs(", pipelined: false", writer->out);
    put_dims(writer, ", with: {", &use->with, NULL);
}

static void put_node(struct writer *writer, const struct node *node)
{
    FILE *out = writer->out;
    fprintf(out, "%s  - ", writer->indent);
    put_name(writer, "{name: ", node->name);
    put_text(writer, node->op ? ", op: " : ", block: ", node->kind);
    put_slots(writer, ", in: ", node->operands, node->operand_count - node->made_count);
    bool may_have_several = !node->op || node->op->min_out > 1 || equal(node->kind, "split");
    if (node->outputs && (node->output_count > 1 || node->outputs[0] != node->name || may_have_several)) {
        for (int i = 0; i < node->output_count; i++)
            put_name(writer, i ? ", " : ", out: [", node->outputs[i]);
        fputs(node->output_count ? "]" : "", out);
    }
    for (int i = 0; i < node->attr_count; i++)
        put_attr(writer, &node->attrs[i]);
    for (int i = 0; node->made_names && i < node->made_count; i++)
        put_name(writer, i ? ", " : ", params: [", node->made_names[i]);
    fputs(node->made_names && node->made_count ? "]" : "", out);
    if (node->use)
        put_use(writer, node->use);
    for (int i = 0, shown = 0; node->stated && i <= STATED_COUNT; i++) {
        if (i == STATED_COUNT)
            fputs(shown ? "}" : ", cost: {}", out);
        else if (node->stated[i].count)
            put_numbers(writer, arena_printf(&writer->arena, "%s%s: ", shown++ ? ", " : ", cost: {", stated_names[i]),
                        &node->stated[i], false);
    }
    if (node->join)
        put_name(writer, ", join: ", node->join);
    if (node->copies)
        put_text(writer, ", copies: ", node->copies->text);
    if (node->phase)
        fprintf(out, ", phase: %s", phase_names[node->phase]);
    if (node->scope)
        put_name(writer, ", scope: ", node->scope);
    if (node->out_dtype)
        fprintf(out, ", out_dtype: %s", dtype_name(node->out_dtype));
    if (node->stored_as)
        fprintf(out, ", stored_as: %s", dtype_name(node->stored_as));
    if (node->product_dtype)
        fprintf(out, ", product_dtype: %s", dtype_name(node->product_dtype));
    if (node->access)
        fprintf(out, ", access: %s", access_names[node->access]);
    if (node->view_when)
        put_text(writer, ", view: ", node->view_when->text);
    end_line(writer, node->is_view ? ", view: true}" : "}");
}

static void put_block(struct writer *writer, const struct block *block, const char *indent)
{
    FILE *out = writer->out;
    writer->block = block;
    writer->indent = indent;
    put_dims(writer, arena_printf(&writer->arena, "%sdims: {", indent), &block->dims,
             *indent ? NULL : writer->config->dims);
    fputs(block->dims.list.count ? "\n" : "", out);
    for (int i = 0; i < block->inputs.count; i++)
        put_name(writer, i ? ", " : "    inputs: [", block->inputs.at[i]);
    fputs(block->inputs.count ? "]\n" : "", out);
    for (enum role role = ROLE_INPUT; role < ROLE_COUNT; role++) {
        for (int i = 0, shown = 0; i < block->declarations.count; i++) {
            if (block->declarations.at[i].role != role || block->declarations.at[i].literal)
                continue;
            if (!shown++)
                fprintf(out, "%s%s:\n", indent, role_sections[role]);
            put_declaration(writer, &block->declarations.at[i]);
        }
    }
    fprintf(out, "%snodes:%s\n", indent, block->nodes.count ? "" : " []");
    for (int i = 0; i < block->nodes.count; i++)
        put_node(writer, &block->nodes.at[i]);
    if (block->lists_outputs) {
        put_slots(writer, arena_printf(&writer->arena, "%soutputs: ", indent), block->outputs.at, block->outputs.count);
        end_line(writer, "");
    }
}

static bool is_same_place(struct place a, struct place b)
{
    return a.file && b.file && equal(a.file, b.file) && a.line == b.line && a.column == b.column;
}

/* A file holds a key once, so a user's factor and the graph's own value become one, in that value's unit. NULL if the
 * setting is no such factor. */
static const char *multiplied_default(struct writer *writer, const struct setting *setting)
{
    const setting_array *defaults = &writer->graph->settings;
    const struct setting *own = settings_find(defaults, setting->key);
    double factor, base;
    const char *unit;
    if (!own || is_same_place(own->place, setting->place) || !parse_factor(setting->value, &factor) ||
        setting_lapses(own->key, defaults, &writer->config->settings))
        return NULL;
    bool multiplies = is_factor(own->value);
    return scan_real(own->value + multiplies, &base, &unit)
               ? arena_printf(&writer->arena, "%s%s%s", multiplies ? "x" : "", format_exact(base * factor).text, unit)
               : NULL;
}

/* A dim is written in place, and only its factor stays a setting. */
static const char *value_to_write(struct writer *writer, const struct setting *setting, const char *path)
{
    const char *dim_name = after_prefix(setting->key, "dim.");
    if (dim_name) {
        double factor = writer->config->dims[graph_find_dim(writer->graph, dim_name)].factor;
        return factor ? arena_printf(&writer->arena, "x%s", format_exact(factor).text) : NULL;
    }
    const char *product = multiplied_default(writer, setting);
    if (product)
        return product;
    bool is_default = equal(setting->key, "preset") && equal(setting->value, "default");
    return is_default ? NULL : setting_value_for(&writer->arena, setting, path);
}

static void put_settings(struct writer *writer, const char *path)
{
    const setting_array *settings = &writer->config->settings;
    for (int i = 0, shown = 0; i < settings->count; i++) {
        const char *value = value_to_write(writer, &settings->at[i], path),
                   *tensor = after_prefix(settings->at[i].key, "shape.");
        for (int j = 0; tensor && j < writer->graph->top.declarations.count; j++) {
            const struct tensor_edit *given = shape_given(writer, &writer->graph->top.declarations.at[j]);
            value = given && equal(given->tensor, tensor) ? NULL : value;
        }
        if (!value || settings->at[i].of_checkpoint || after_prefix(settings->at[i].key, NODE_PREFIX))
            continue;
        put_text(writer, shown++ ? "  " : "settings:\n  ", settings->at[i].key);
        put_text(writer, ": ", value);
        end_line(writer, "");
    }
}

static void put_checkpoint(struct writer *writer)
{
    const char *separator = "";
    fputs("quantised_checkpoint: {", writer->out);
    EACH (const struct setting, setting, writer->graph->settings) {
        if (!setting->of_checkpoint)
            continue;
        put_text(writer, separator, setting->key);
        put_text(writer, ": ", setting->value);
        separator = ", ";
    }
    end_line(writer, "}");
}

static void put_checks(struct writer *writer)
{
    EACH (const struct dim_check, check, writer->graph->checks) {
        put_name(writer, check == writer->graph->checks.at ? "checks:\n  - {dim: " : "  - {dim: ", check->dim);
        put_text(writer, ", holds: ", check->holds->text);
        put_text(writer, check->only_warns ? ", warns: " : ", else: ", check->otherwise);
        end_line(writer, "}");
    }
}

void write_graph(FILE *out, const struct graph *graph, const struct config *config, const char *path)
{
    struct writer writer = {out, graph, config, .block = &graph->top};
    int assumed = graph->assumes_dtype;
    fprintf(out, "# " WRITTEN_BY "convert`.\ngraphcost: %d\n", GRAPH_FORMAT_VERSION);
    put_text(&writer, "name: ", graph->name);
    fprintf(out, "\ndtype: %s\n%s", dtype_name(graph->dtype), graph->imported ? "imported: true\n" : "");
    if (graph->unpacked_dtype)
        fprintf(out, "unpacked_dtype: %s\n", dtype_name(graph->unpacked_dtype));
    if (graph->checkpoint_bytes && !graph->is_edited)
        fprintf(out, "checkpoint_bytes: %.0f\n", graph->checkpoint_bytes);
    fputs(graph->is_converted || !graph->is_written ? "converted: true\n" : "", out);
    fputs(graph->is_edited ? "edited: true\n" : "", out);
    fputs(graph->unconnected ? "unconnected: true\n" : "", out);
    put_checks(&writer);
    if (graph->items) {
        put_text(&writer, "items: ", graph->items->text);
        put_text(&writer, "\nitem_name: ", graph->item_name);
        end_line(&writer, "");
    }
    for (int i = 0; i < graph->warnings.count; i++) {
        put_text(&writer, i ? "  - " : "warnings:\n  - ", graph->warnings.at[i]);
        end_line(&writer, "");
    }
    fputs(assumed ? "assumed: [dtype" : "", out);
    for (int i = 0; i < graph->top.dims.list.count; i++)
        if (graph->top.dims.list.at[i].assumed && !config->dims[i].value)
            put_name(&writer, assumed++ ? ", " : "assumed: [", graph->top.dims.list.at[i].name);
    fputs(assumed ? "]\n" : "", out);
    if (graph->is_quantised_checkpoint)
        put_checkpoint(&writer);
    put_settings(&writer, path);
    put_block(&writer, &graph->top, "");
    for (int i = 0; i < graph->blocks.count; i++) {
        put_name(&writer, i ? "  " : "blocks:\n  ", graph->blocks.at[i]->name);
        end_line(&writer, ":");
        put_block(&writer, graph->blocks.at[i], "    ");
    }
    arena_free(&writer.arena);
}

/* A graph file names no scripts. NULL if the block has no operator from one. */
static const struct op *scripted_op(const struct block *block)
{
    EACH (const struct node, node, block->nodes)
        if (node->op && node->op->script)
            return node->op;
    return NULL;
}

const char *warning_of_scripts(struct arena *arena, const struct graph *graph)
{
    const struct op *op = scripted_op(&graph->top);
    for (int i = 0; !op && i < graph->blocks.count; i++)
        op = scripted_op(graph->blocks.at[i]);
    if (!op)
        return NULL;
    return arena_printf(arena,
                        "the operator '%s' is a script's, so open the converted file with that script's --lua FILE",
                        printable(arena, op->name));
}
