#include "load/load.h"

#include "base/text.h"
#include "load/document.h"

#define EXPORT_ADVICE "holds weights but no graph; open the config.json beside it, or an ONNX export"

/* Files that people take for models. */
static const struct signature {
    size_t offset;
    const char *bytes, *message;
} signatures[] = {
    {0, "version https://git-lfs", "this is a Git LFS pointer, not the model; fetch the file with `git lfs pull`"},
    {0, "GGUF", "a GGUF file " EXPORT_ADVICE},
    {0, "PK\x03\x04",
     "a PyTorch checkpoint or other zip archive has no graph that graphcost reads; export it with torch.onnx.export"},
    {0, "\x80\x02", "a PyTorch checkpoint " EXPORT_ADVICE},
    {0, "\x80\x04", "a Python pickle " EXPORT_ADVICE},
    {0, "\x89HDF", "an HDF5 file has no graph that graphcost reads; convert the model to ONNX"},
    {0, "\x1f\x8b", "this file is compressed; unpack it with gunzip first"},
    {4, "TFL3", "a TensorFlow Lite file has no graph that graphcost reads; convert it to ONNX"},
    {4, "ORTM", "this is ONNX Runtime's own format; open the .onnx file that it was made from"},
    {0, "<!DOCTYPE", "this is a web page, not a model; download the raw file"},
    {0, "<!doctype", "this is a web page, not a model; download the raw file"},
};

static bool holds_at(struct bytes bytes, size_t offset, const char *mark)
{
    return bytes.size >= offset + strlen(mark) && memcmp(bytes.at + offset, mark, strlen(mark)) == 0;
}

static void refuse_other_formats(const struct loader *loader, struct bytes bytes)
{
    const char *path = loader->graph->path;
    for (const struct signature *each = signatures; each < signatures + LENGTH(signatures); each++)
        if (holds_at(bytes, each->offset, each->bytes))
            fail(loader->fault, IN_FILE(path), "%s", each->message);
    if (holds_at(bytes, 8, "{") && !bytes.at[6] && !bytes.at[7])
        fail(loader->fault, IN_FILE(path), "a safetensors file " EXPORT_ADVICE);
}

static bool is_einsum_node(const struct datum *entry)
{
    const struct datum *op = datum_get(entry, "op");
    return op && op->kind == DATUM_MAP;
}

static bool take_node(void *context, const struct datum *root, const struct datum *entry)
{
    struct loader *loader = context;
    if (!loader->graph->top.nodes.count) {
        if (is_einsum_node(entry) || datum_get(root, "tensors"))
            return false;
        if (datum_get(root, "summary"))
            fail(loader->fault, entry->place, "this is a report, not a graph; open the file that it was made from");
        require_version(loader->fault, root);
    }
    read_node(loader, &loader->graph->top, entry);
    return true;
}

static void load_document(struct loader *loader, struct bytes bytes)
{
    const struct datum *root =
        document_read(loader->scratch, loader->fault, loader->graph->path, bytes, take_node, loader);
    const struct datum *inner = datum_get(root, "graph");
    if (root->kind != DATUM_MAP)
        fail(loader->fault, root->place, "a graph is a mapping with `inputs` and `nodes`, but this is %s",
             root->kind == DATUM_LIST ? "a list" : "plain text");
    loader->document = root;
    if (datum_get(root, "model_type"))
        loader->kind = LOADED_CONFIG;
    else if (datum_get(root, "tensors") || datum_get(inner, "tensors"))
        read_einsum_graph(loader, datum_get(root, "tensors") ? root : inner);
    else if (inner)
        loader->kind = LOADED_SCENARIO;
    else if (datum_get(root, "settings") && !datum_get(root, "nodes") && !datum_get(root, "inputs"))
        fail(loader->fault, root->place, "a scenario needs `graph`, the path of its graph; a graph needs `nodes`");
    else if (datum_get(root, "architectures") || datum_get(root, "hidden_size"))
        fail(loader->fault, root->place, "this config has no model_type; add one, such as \"model_type\": \"llama\"");
    else
        read_graph(loader, root);
}

void load_bytes(struct loader *loader, struct bytes bytes)
{
    loader->kind = LOADED_GRAPH;
    refuse_other_formats(loader, bytes);
    /* A model starts with its ir_version, whose tag is a byte that text never starts with. */
    if (holds_at(bytes, 0, "\x08") ||
        (has_suffix(loader->graph->path, ".onnx") && (!bytes.size || memchr(bytes.at, 0x08, MIN(bytes.size, 4096)))))
        read_onnx(loader, bytes);
    else
        load_document(loader, bytes);
    if (loader->kind == LOADED_GRAPH)
        graph_resolve(loader->graph, loader->fault);
}

static void load_content(struct bytes bytes, void *loader)
{
    load_bytes(loader, bytes);
}

void load_file(struct loader *loader)
{
    file_read(loader->fault, loader->graph->path, load_content, loader);
}
