/* The passes of one evaluation, in the order in which they run. Each calls only those before it. */
#ifndef COST_PASSES_H
#define COST_PASSES_H

#include "ops/call.h"
#include "result/result.h"

enum { MOST_NODE_WARNINGS = 8 };

struct room {
    int used, capacity;
};

/* What the passes share, and the result does not keep. */
struct pass {
    struct result *result;
    struct fault *fault;
    struct arena scratch;
    struct symbol_map shape_edits;                    /* from a tensor's id plus one */
    const bool *experts;                              /* by tensor; NULL until expert parallelism needs it */
    const struct scheme_param *schemed;               /* by tensor; NULL without a scheme */
    struct room node_room, tensor_room, operand_room; /* of the result's arrays */
    struct walk *walk;                                /* how far the shape pass has come */
    const struct folded_nodes *folded;                /* of an earlier evaluation; may be NULL */
    struct replay **replays;                          /* by region; NULL until a loop needs one */
    const uint16_t *tensor_sections;                  /* NULL if the plan has only one */
    int node_warnings, named_warnings;                /* of the whole model, and of the plan's own nodes */
    bool folds_products;
    uint64_t *demand_hashes;                  /* by node, as each was priced alone; only until they are fused */
    double *charged_tensor, *charged_storage; /* all zero between launches */
};

extern const struct work no_work;

/* result.c */
const struct work *unknown_work(struct result *result, const char *why);

/* Gives the result a zeroed entry for each node, tensor and operand that the plan has gained. */
void make_room(struct pass *pass);
void warn_of_node(struct pass *pass, int node, const char *what, const char *detail);

/* Names the setting that would give a tensor its value, after "; "; empty if there is none. */
const char *value_remedy(struct pass *pass, int node, int operand);

/* Fails again, with the node's name and place unless the fault has a place already. */
_Noreturn void fail_at_node(struct pass *pass, int node);

/* storage.c: how what is declared is stored. `own` is what the file says of that. */
void store_declared(struct pass *pass, int id, enum role role, struct storage own);
double tensor_bytes(const struct result *result, double elements, enum dtype stored);

/* Sizes the output of a node that appends to a state, with that state's scales. */
void store_grown_state(const struct result *result, int node, struct tensor *grown);

/* schemes.c */
void ask_scheme_for_types(struct pass *pass);

/* For a param that has its shape; DTYPE_DEFAULT if the scheme spares it. */
enum dtype schemed_type(const struct pass *pass, int id);

/* tensors.c: the shapes and types of what is declared */
void declare_tensors(struct pass *pass);
void declare_made_param(struct pass *pass, int node, int operand, const struct shape *shape);

/* Gives an output the shape that a setting, or else the file, states for it. False if neither does. */
bool assume_output(struct pass *pass, int tensor);

/* lineage.c: what a node's outputs are made from, which settles their sizes and its status */
void trace_lineage(struct pass *pass, const struct call *call);

/* trips.c: loops that count */

/* Runs a node's rule. A shape operand that follows from a counter has the first trip's values. */
void run_rule_in_body(struct pass *pass, struct call *call);

/* The trips until a counter ends a loop, or 0 if none does. Gives up if the body's shapes change between trips. */
int64_t count_trips(struct pass *pass, struct call *call);

/* regions.c: how often the bodies of loops and branches run */
bool region_is_taken(const struct result *result, int region);
bool region_may_not_run(const struct result *result, int region);
void settle_bodies(struct pass *pass, struct call *call);
void skip_node(struct result *result, int node);
void set_region(struct result *result, int index, enum status status, const char *why);

/* reuse.c: before the forward shapes are inferred, and after */
void recall_folded_nodes(struct pass *pass, struct memo *memo);
void keep_folded_nodes(struct pass *pass, struct memo *memo);

/* Copies the nodes from this one on that are as they were, and returns the first that is not. */
int reuse_folded_nodes(struct pass *pass, int index);

static inline void start_node(struct node_cost *cost, enum status status)
{
    cost->status = (uint8_t)status;
    cost->work = &no_work;
    cost->run = (struct figures *)&no_figures;
    cost->runs = status != STATUS_SKIPPED;
    cost->launch = cost->aliased = cost->kernel = -1;
}

/* shapes.c: runs the rules of the nodes that it has not yet met. Nothing is placed or priced. */
void infer_shapes(struct pass *pass);

/* For a node that comes before the nodes that make its params. */
void shape_again(struct pass *pass, int node);

/* placement.c: which tensors share memory, who reads each, and the edges that follow */
void place_tensors(struct pass *pass);
void index_readers(struct pass *pass);
void find_edges(struct result *result);

/* sides.c: which nodes and tensors are the host's, once tensors are placed; and, after the device's, its memory */
void choose_sides(struct pass *pass);
void add_up_host_memory(struct pass *pass);

/* cluster.c */

/* The part of a collective that leaves its host, for each device. */
struct crossing {
    double bytes, hosts;
};

struct crossing network_crossing(const struct result *result, int index, double bytes);

bool send_leaves_host(const struct config *config, int from_chunk, int to_chunk);

/* uses.c */
void take_uses(struct result *result, const section_use_array *uses, int sections);

/* For a plan that is expanded. */
void use_each_section(struct result *result);

/* The backward pass and the update go through the model from its end. */
static inline struct section_use use_in_turn(const struct result *result, enum model_pass pass, int turn)
{
    bool from_end = pass == PASS_BACKWARD || pass == PASS_UPDATE;
    return result->uses.at[from_end ? result->uses.count - 1 - turn : turn];
}

/* order.c */
void order_as_planned(struct pass *pass);

/* Whether a node takes the step of the one before it: the update is one pass over all the params. */
bool shares_step(const struct result *result, int previous, int node);

/* A pipeline's stage does all of a chunk's work in one pass together. */
void order_by_chunk(struct pass *pass);
void find_portions(struct pass *pass);

/* launches.c */
void build_launches(struct pass *pass);

/* Before they are built again, so that fusion has their memory. */
void drop_launches(struct result *result);

/* The last product leads a launch, else the slowest reduction, else the slowest node. */
int leader(const struct result *result, int a, int b);

/* traffic.c: the others work between these two, so that fusion has their memory */
void open_charges(struct pass *pass);
void close_charges(struct pass *pass);
void charge_traffic(struct pass *pass, const struct launch *launch);

/* What an operand adds to the reads of its launch that were charged since they were last forgotten. */
double charge_read(struct pass *pass, int index, int operand);
void forget_charges(struct pass *pass, const struct launch *launch);

/* cache.c */
void find_cached(struct pass *pass);

/* buffer.c: does the same for a device with a buffer */
void keep_in_buffer(struct pass *pass);

/* The most that the listed stage keeps at once. */
double most_kept(struct pass *pass);

/* demand.c */

/* The last of an attribute's numbers. */
double node_attribute(const struct result *result, const struct plan_node *node, const char *name, double otherwise);

/* The node's own demand, with its factors even on a device that has no kernels. */
struct demand described_demand(const struct result *result, int index);

/* TRAIT(DECODE), if attention of this shape has it. */
unsigned decode_trait(double queries, double keys);

/* The figures that a launch's price follows from. */
struct amounts {
    double flops, macs, weighted_cost, array_ms;
    double traffic_bytes, cached_bytes, communication_bytes, io_bytes;
};

static inline struct amounts amounts_of(const struct figures *run)
{
    return (struct amounts){run->flops,         run->macs,         run->weighted_cost,       run->array_ms,
                            run->traffic_bytes, run->cached_bytes, run->communication_bytes, run->io_bytes};
}

/* With these amounts, and the operator and geometry of `lead`. */
struct demand demand_of(const struct result *result, int lead, const struct amounts *amounts);

/* What the host spends on one call of the node, when it runs eagerly. */
double host_ms(const struct result *result, int node);

/* tally.c */

/* Some of a launch's products. */
struct products {
    int count; /* siblings that are joined count as one */
    double macs, weighted_cost, array_ms;
};

/* A launch's members, in a form that adds up without visiting them. */
struct tally {
    int size, operands, lead;
    int count[FAMILY_COUNT];
    struct amounts sum;
    double alone_bytes, alone_ms;
    struct products led, others; /* the lead with its siblings, and the rest */
    double others_ms;            /* their arithmetic, each in its own tiles */
    bool scores_then_mix;        /* its two products have the shapes of attention's */
    double working_set_bytes;
    struct product_chain chain;
    double ms; /* negative until it is priced */
};

/* Products of one input that engines run as one, such as a layer's queries, keys and values. */
bool are_siblings(const struct result *result, int a, int b);
void tally_start(const struct result *result, struct tally *tally, int node);

void tally_add_figures(struct tally *tally, const struct tally *other, double copies);

/* Traffic is simply added, so the caller takes off what the two share. */
void tally_add(const struct result *result, struct tally *tally, const struct tally *other);
struct demand tally_demand(const struct result *result, const struct tally *tally);

static inline bool tally_is_attention(const struct tally *tally)
{
    return tally->scores_then_mix && tally->others.count == 1 && tally->count[FAMILY_REDUCTION];
}

/* mapping.c */
void map_products(struct pass *pass);
double array_ms(const struct device *device, const struct node_cost *cost);
struct overflow tally_overflow(const struct result *result, const struct tally *tally);

/* prices.c: first each node without fusion, and then the launches that fusion made */
void make_room_for_figures(struct result *result);
void price_unfused(struct pass *pass);
void price_fused(struct pass *pass);
void ask_preset(struct pass *pass);

/* How often a node runs in one microbatch, or in the step if it runs only once. */
static inline double node_trips(const struct result *result, int node)
{
    return result->nodes[node].runs / (result->nodes[node].once ? 1 : result_microbatches(result));
}

/* updates.c */
void price_whole_updates(struct pass *pass);

/* Whether its launch is only a part of one of the whole updates. */
static inline bool is_part_of_update(const struct result *result, int node)
{
    return result->whole_updates && pass_of(&result->plan->nodes.at[node]) == PASS_UPDATE;
}

/* sources.c, once the total time is known. `listed` is the copies of each section on the listed stage. */
void sort_time_by_kernel(struct pass *pass, const double *listed);

/* power.c */
void limit_power(struct pass *pass);

/* Adds the result's slowdown to a launch that has just been priced. */
void throttle_launch(const struct result *result, struct launch *launch);

/* memory.c */
void list_allocations(struct pass *pass);
void measure_memory(struct pass *pass);

/* peaks.c */
void find_peaks(struct pass *pass);

/* params.c */
double param_bytes(struct pass *pass, int param);
int param_replicas(struct pass *pass, int param);
int param_shards(struct pass *pass, int param);

/* Of the fullest stage. `sections` is by tensor, and NULL if there is only one. */
void count_params(struct pass *pass, const uint16_t *sections);

/* routing.c */

/* Whether it sends tokens to their experts or back, or is the gradient of that. */
bool is_dispatch(const struct result *result, int index);

/* The share of an exchange's rows that is left when a token goes only once to each place of this many ranks. It is 1
 * but for a dispatch by DeepEP. */
double merged_share(const struct result *result, int index, double ranks_in_a_place);

/* The share of each dispatch that another microbatch's computation hides. */
double hidden_dispatch_share(const struct result *result);

void warn_of_idle_routing(struct result *result);

/* Whether an eager host can go on only once the device has run this node. */
bool awaits_counts(const struct result *result, int index);

/* By node: whether the host calls it, and does not replay it. */
const bool *find_eager_nodes(const struct result *result, struct arena *scratch);

/* What the host spends on an eager node for its experts, beyond one call. */
double routing_host_ms(const struct result *result, int index);

/* schedule.c */
void schedule_launches(struct pass *pass);

/* energy.c: `listed` has the uses of each section on the listed stage */
void add_up_energy(struct result *result, const double *listed);

/* totals.c */
void add_up(struct pass *pass);

#endif
