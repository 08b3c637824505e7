/* Reading the program in a torch.export archive. Its JSON is unchecked, so every reader of it takes any value. */
#ifndef TORCH_PROGRAM_H
#define TORCH_PROGRAM_H

#include "load/json.h"
#include "torch/strides.h"

/* A symbolic size, which becomes a dim. */
struct program_dim {
    const char *name;
    struct aten_size size;
    bool assumed; /* it depends on data, so the program has no example of it */
};

struct program {
    struct aten aten;
    struct loader *loader;
    struct arena *scratch;
    struct place place;
    const json_t *root, *module, *weights; /* `weights` maps each param's name to where it is stored; may be NULL */

    struct symbols symbols; /* as the program spells them; each has its entry in `dims` */
    ARRAY(struct program_dim) dims;
    struct symbols
        expressions; /* those that were read; each has its entry in `sizes`, or NULL if it is not understood */
    ARRAY(const struct aten_size *) sizes;
    int64_t data_bound; /* how large a size could be that the current call takes from its data */

    struct symbol_map taken;         /* names in the graph, each with how many were made from it */
    ARRAY(struct aten_tensor *) fed; /* the tensor of each of the first declarations */
};

/* The program's graph, or one of its subgraphs, with the tensors that its names stand for. */
struct subgraph {
    struct program *program;
    const json_t *json;
    struct block *block;
    const char *module; /* the path of the module whose node has this block as its body; else "" */
    int depth;
    struct symbols names;
    ARRAY(struct aten_tensor *) tensors;
};

#define SAVE_AGAIN "copy it again, or save it again with torch.export.save"
#define MEMBER json_object_get

/* "" if there is none. */
static inline const char *member_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

extern const struct aten_row aten_backward_rows[];

_Noreturn void fail_damaged(const struct program *program, const char *what, const char *name);
void read_program(struct loader *loader, const json_t *root, const json_t *weights);

/* Symbolic sizes. The inputs' symbols come first, and the dims go into the graph last. */
void find_input_symbols(struct program *program, const json_t *const *sizes, int count);
void add_program_dims(struct program *program);

/* If the data chooses all the parts, as a router does for its experts, they are taken to be as even as can be. */
void assume_even_parts(struct program *program, struct aten_size whole, const struct aten_size *parts, int count);

/* From a SymInt or a SymBool. False if the expression is not understood. */
bool read_size(struct program *program, const json_t *json, struct aten_size *size);

/* Tensors and arguments */

/* The tensor that the subgraph records under this name, with a name that is new to the graph. */
struct aten_tensor *define_tensor(struct subgraph *subgraph, const char *name);
void bind_tensor(struct subgraph *subgraph, const char *name, struct aten_tensor *tensor);

/* NULL if the subgraph has not defined it. */
struct aten_tensor *find_tensor(const struct subgraph *subgraph, const char *name);
const char *unique_name(struct program *program, const char *stem);
void declare_tensor(struct subgraph *subgraph, const struct aten_tensor *tensor, enum role role);
struct aten_arg read_argument(struct subgraph *subgraph, const json_t *json);

/* The names of the tensors in a list of arguments. An item of a list that is None gives NULL. */
string_array tensor_names(struct arena *arena, const json_t *arguments);

/* Declares the inputs, params, buffers and constants. A buffer or a constant that proves to be written
 * becomes state. */
void declare_signature(struct subgraph *top);
void mark_written_buffers(struct subgraph *top);

/* The path of the module that made the call: "layers.3.mlp". */
const char *module_of(struct arena *arena, const json_t *node);

/* Calls */

typedef ARRAY(struct aten_tensor *) tensor_array;

void read_calls(struct subgraph *subgraph);
tensor_array read_outputs(struct subgraph *subgraph, const json_t *outputs);
tensor_array tensor_arguments(const struct aten_call *call, int first);

/* Adds a node whose operands and outputs are these tensors. */
void add_plain_node(const struct aten_call *call, struct node node, tensor_array operands, struct aten_tensor **outputs,
                    int output_count);

/* Lowers a call that takes subgraphs. False, with nothing added, if it is of no known kind. */
bool lower_higher_order(struct subgraph *subgraph, struct aten_call *call, const json_t *node);

#endif
