/* The zip around an exported program. Only two small members are inflated: the weights and pickles are never read. */
#include "torch/program.h"

#include <zip.h>

enum { MOST_ENTRIES = 1000000, MOST_JSON_MIB = 256 };

struct archive {
    struct loader *loader;
    struct place place;
    zip_t *zip;
    json_t *program, *weights;
};

static json_t *read_member(struct archive *archive, zip_uint64_t index)
{
    struct fault *fault = archive->loader->fault;
    zip_stat_t status = {0};
    const char *name = zip_get_name(archive->zip, index, 0);
    zip_stat_index(archive->zip, index, 0, &status);
    if (status.size > (zip_uint64_t)MOST_JSON_MIB << 20)
        fail(fault, archive->place, "%s inflates to more than %d MiB, which is the limit; export a part of the model",
             name, MOST_JSON_MIB);
    zip_file_t *file = zip_fopen_index(archive->zip, index, 0);
    if (!file)
        fail(fault, archive->place, "cannot unpack %s: %s; " SAVE_AGAIN, name, zip_strerror(archive->zip));
    struct arena arena = {0};
    unsigned char *content = NEW(&arena, unsigned char, status.size + 1);
    bool whole = zip_fread(file, content, status.size + 1) == (zip_int64_t)status.size;
    /* libzip compares the checksum on a read at the end. PyTorch can be told to write none. */
    whole &= !status.crc || zip_fread(file, content + status.size, 1) == 0;
    zip_fclose(file);
    json_error_t error;
    json_t *json = whole ? json_parse((struct bytes){content, status.size}, 0, &error) : NULL;
    arena_free(&arena);
    if (!json)
        fail(fault, archive->place, "the archive is damaged: %s %s; " SAVE_AGAIN, name,
             whole ? arena_printf(archive->loader->scratch, "is not JSON (%s)", error.text) : "does not unpack whole");
    return json;
}

/* The name after the archive's one top folder, which may have any name. */
static const char *inner_name(const struct archive *archive, zip_uint64_t index)
{
    const char *name = zip_get_name(archive->zip, index, 0), *slash = name ? strchr(name, '/') : NULL;
    return slash && !after_prefix(name, "models/") ? slash + 1 : name ? name : "";
}

/* An archive may hold several programs; the one called `model` wins, and else the first. Before PyTorch 2.8, the
 * program had a name of its own and no folder. */
static zip_uint64_t find_program(struct archive *archive, zip_uint64_t count)
{
    zip_uint64_t found = count;
    int programs = 0;
    bool pickled = false;
    for (zip_uint64_t i = 0; i < count; i++) {
        const char *name = inner_name(archive, i);
        pickled |= has_suffix(name, ".pkl");
        if (!(after_prefix(name, "models/") && has_suffix(name, ".json")) &&
            !equal(name, "serialized_exported_program.json"))
            continue;
        if (!programs++ || equal(name, "models/model.json"))
            found = i;
    }
    struct graph *graph = archive->loader->graph;
    if (!programs)
        fail_unexported(archive->loader,
                        pickled ? "a PyTorch checkpoint or TorchScript file has no graph that graphcost reads"
                                : "this zip archive holds no exported program, which would be in models/model.json");
    if (programs > 1)
        PUSH(&graph->arena, graph->warnings,
             arena_printf(&graph->arena, "the archive holds %d programs, and only %s is costed", programs,
                          inner_name(archive, found)));
    return found;
}

static void read_members(void *context)
{
    struct archive *archive = context;
    struct arena *scratch = archive->loader->scratch;
    zip_uint64_t count = (zip_uint64_t)zip_get_num_entries(archive->zip, 0);
    if (count > MOST_ENTRIES)
        fail(archive->loader->fault, archive->place, "the archive has more than a million entries, which is the limit");
    zip_uint64_t program = find_program(archive, count);
    const char *config =
        arena_printf(scratch, "data/weights/%s_weights_config.json", path_stem(scratch, inner_name(archive, program)));
    archive->program = read_member(archive, program);
    for (zip_uint64_t i = 0; i < count && !archive->weights; i++)
        if (equal(inner_name(archive, i), config))
            archive->weights = read_member(archive, i);
    read_program(archive->loader, archive->program, MEMBER(archive->weights, "config"));
}

void read_archive(struct loader *loader, struct bytes bytes)
{
    struct archive archive = {loader, .place = loader->graph->top.place};
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = zip_source_buffer_create(bytes.at, bytes.size, 0, &error);
    archive.zip = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
    const char *why = arena_strdup(loader->scratch, zip_error_strerror(&error));
    zip_error_fini(&error);
    if (!archive.zip) {
        zip_source_free(source);
        fail(loader->fault, archive.place, "this PyTorch or zip archive is truncated or damaged (%s); " SAVE_AGAIN,
             why);
    }
    bool done = attempt(loader->fault, read_members, &archive);
    json_decref(archive.program);
    json_decref(archive.weights);
    zip_discard(archive.zip);
    if (!done)
        fail_again(loader->fault);
}
