/* What a node's outputs are made from. That says whether it is folded, and how many bytes its outputs are read at. */
#include "cost/passes.h"

#include "shape/folding.h"

#include <math.h>

/* Of the operands whose data the node uses. */
struct lineage {
    enum origin origin;
    int sources, source; /* how many, and the last */
    bool trained;
    double param_bytes, host_bytes;
};

/* Also marks the operands that are not read: those that give only a shape, a type or one number. */
static struct lineage trace_operands(const struct call *call)
{
    struct lineage lineage = {0};
    for (int i = 0; i < call->in_count; i++) {
        const struct tensor *x = call->in[i];
        if (!x || call->read[i] == NOT_READ || op_has_operand(call->op->metadata_operands, i)) {
            call->read[i] = NOT_READ;
            continue;
        }
        lineage.origin = MAX(lineage.origin, (enum origin)x->origin);
        if (op_has_operand(call->op->shape_operands, i)) {
            call->read[i] = x->origin == FROM_DATA ? 0 : NOT_READ;
            continue;
        }
        lineage.sources++;
        lineage.trained |= x->trained;
        lineage.source = i;
        lineage.host_bytes += x->on_host ? x->bytes : 0;
        lineage.param_bytes += x->origin == FROM_PARAMS ? x->bytes : 0;
        if (x->origin == FROM_SHAPES && x->elements == 1)
            call->read[i] = NOT_READ;
    }
    return lineage;
}

/* An output that is a part or a rearrangement of `source` is stored as it is. */
static void store_like(struct tensor *out, const struct tensor *source)
{
    if (out->dtype != source->dtype || !source->elements)
        return;
    out->stored = source->stored;
    out->quantised = source->quantised;
    out->bytes = out->elements == source->elements
                     ? source->bytes
                     : ceil(source->bytes / (double)source->elements * (double)out->elements * (1 - 0x1p-50));
}

/* A view is never larger than its source, and what is derived from params never larger than they are stored. */
static void size_output(const struct result *result, const struct call *call, struct tensor *out,
                        const struct lineage *lineage)
{
    const struct node_cost *cost = &result->nodes[call->index];
    const struct tensor *source = optional(call, out->updates ? out->updates - 1 : MAX(cost->aliased, 0));
    bool of_params = lineage->origin == FROM_PARAMS,
         lays_out = call->op->family == FAMILY_LAYOUT && lineage->sources == 1;
    out->origin = (uint8_t)lineage->origin;
    out->trained = of_params && lineage->trained;
    out->bytes = tensor_bytes(result, (double)out->elements, out->stored);
    if (source &&
        (cost->aliased >= 0 || out->updates || (of_params && (lays_out || call->op->family == FAMILY_GATHER))))
        store_like(out, source);
    if (source && lays_out)
        out->quantised = source->quantised;
    if (source && (cost->aliased >= 0 || out->updates)) {
        out->bytes = MIN(out->bytes, source->bytes);
        out->on_host = source->on_host;
        out->is_state = out->updates && source->is_state;
    } else if (of_params) {
        out->bytes = lineage->param_bytes ? MIN(out->bytes, lineage->param_bytes) : out->bytes;
        out->on_host = lineage->host_bytes > 0;
    } else if (source && call->op->flags & OP_APPENDS) {
        out->stored = source->stored;
        store_grown_state(result, call->index, out);
        out->is_state = true;
    }
}

static bool must_run(const struct result *result, const struct call *call, const struct lineage *lineage)
{
    for (int i = 0; i < call->out_count; i++)
        if (call->out[i].updates)
            return true;
    /* What is made from params on both sides of the host link has no one place to be kept. */
    bool straddles =
        call->op->family == FAMILY_LAYOUT && lineage->host_bytes > 0 && lineage->host_bytes < lineage->param_bytes;
    if (lineage->trained && result->nodes[call->index].aliased < 0)
        return true;
    return call->op->flags & OP_NEVER_FOLDED || !graph_has_dataflow(result_graph(result)) ||
           (lineage->origin == FROM_PARAMS && straddles) ||
           escapes_folding(result, call, lineage->origin, lineage->sources);
}

void trace_lineage(struct pass *pass, const struct call *call)
{
    const struct result *result = pass->result;
    const struct op *op = call->op;
    struct node_cost *cost = &result->nodes[call->index];
    struct lineage lineage = trace_operands(call);
    bool as_written = result->plan->nodes.at[call->index].as_written, stated = as_written && call->node->stated;
    cost->is_view = op->family == FAMILY_VIEW || call->passes_on || (as_written && is_marked_view(call));
    bool may_alias = cost->is_view && !(op->flags & OP_KEEPS_PLACE);
    cost->aliased = may_alias && lineage.sources == 1 && call->in[lineage.source]->known ? lineage.source : -1;
    if (stated || cost->status == STATUS_UNKNOWN || must_run(result, call, &lineage))
        lineage.origin = FROM_DATA;
    for (struct tensor *out = call->out; out < call->out + call->out_count; out++) {
        /* A loop or a branch hands on a tensor of its body as it is. */
        if (out->borrowed)
            out->origin = MAX(out->origin, (uint8_t)lineage.origin);
        else
            size_output(result, call, out, &lineage);
    }
    bool is_free = (cost->is_view || op->flags & OP_FILLED_BY_BODY) && !stated;
    if (cost->status != STATUS_UNKNOWN)
        cost->status = lineage.origin != FROM_DATA && !lineage.trained ? STATUS_FOLDED
                       : is_free                                       ? STATUS_VIEW
                                                                       : STATUS_RUNS;
    bool is_mere_view = cost->status == STATUS_VIEW && cost->is_view && lineage.sources <= 1;
    cost->ordered = cost->status != STATUS_FOLDED && (!is_mere_view || op->flags & OP_KEEPS_PLACE);
}
