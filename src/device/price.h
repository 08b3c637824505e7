/* From work to time. Pure functions, shared by nodes, fused groups, `explain` and `fit`. */
#ifndef DEVICE_PRICE_H
#define DEVICE_PRICE_H

#include "device/device.h"

/* A product's own tensors, whatever else is in its launch. A gradient has those of its forward product. */
struct factors {
    double input_bytes, weight_bytes, result_bytes;
    double packed;      /* quantised weights that are widened before they are multiplied */
    double unread;      /* bytes of traffic that no window touches */
    double taps, width; /* of a convolution: positions in its window, and in a row of its output */
    double stride;      /* its input positions for each output position */
};

/* One launch's work, weighted. */
struct demand {
    const struct op *op; /* NULL for a group that acts as a family's operator */
    enum family family;
    enum dtype dtype;
    unsigned traits;
    unsigned gradient; /* of a product: WRT_INPUT and the others that it makes */
    int ranks;
    bool plain;       /* no kernel may refine it */
    bool biased;      /* a product that adds a bias */
    bool appended;    /* attention over a cache that another node has appended to */
    struct gemm gemm; /* from here on there are only doubles */
    struct factors factors;
    double channels; /* of a batch norm; else 0 */
    double masked, elements, flops, mac_cost, vector_cost;
    double traffic_bytes, io_bytes, communication_bytes;
    double network_bytes, hosts; /* what leaves the host for each device, and how many hosts its ranks are on */
    double skew_ms;              /* how long a collective waits for its last rank */
    double cached_bytes;         /* the part of traffic_bytes that the cache or the buffer serves */
    double reread_bytes;         /* what tiles that fit the buffer move beyond traffic_bytes */
    double array_ms;             /* of mac_cost on a systolic array, with its folds; else 0 */
    double tail_bytes;           /* what the nodes after a product would move as a kernel of their own */
    double handed_bytes;         /* what the product would write for that kernel, and it would read */
    double other_products_ms;    /* arithmetic of a group's products but the lead, which the two costs leave out */
};

/* Of every field. Demands that differ in one field never share a hash. */
uint64_t demand_hash(const struct demand *demand);

/* Matrix units load 16 bytes at a time, and libraries fall back on older kernels for rows that are not such a multiple.
 */
enum { ALIGNMENT_BITS = 128 };

/* A price has neither of the last two terms: only the schedule knows when the device waits. */
enum bound {
    BOUND_COMPUTE,
    BOUND_MEMORY,
    BOUND_LAUNCH,
    BOUND_COMMUNICATION,
    BOUND_IO,
    BOUND_HOST,
    BOUND_BUBBLE,
    BOUND_COUNT
};
extern const char *const bound_names[BOUND_COUNT];

struct price {
    double terms[BOUND_COUNT]; /* in milliseconds */
    double latency_ms;
    int kernel;       /* of the first part; -1 for none */
    uint8_t distance; /* from what its kernels were timed at, in DISTANCE_STEPS; only `price` gives it */
};

/* How a kernel lays the work over the cores. */
struct tiling {
    double tiles, waves, steps;
    double rows;      /* of tiles, each of which reads all the weights */
    double padding;   /* work done over work needed */
    double occupancy; /* share of the cores' time that is used */
    double busy;      /* share of the cores that have a tile */
};

bool is_aligned(enum dtype dtype, double length);

/* Those of a product, by the rows of its factors and of its result. */
unsigned alignment_traits(enum dtype dtype, struct gemm gemm);

/* The demand's time if its rows were padded to alignment. */
double aligned_ms(const struct demand *demand, const struct device *device);

/* Whether a product is large enough for a compiler to pad it to alignment. */
bool compiler_pads(struct gemm gemm);

/* One of the kernels that a library runs in turn for a launch. */
struct part {
    const char *name; /* NULL if it is the whole launch */
    struct demand demand;
};

enum { MAX_PARTS = 5 };

/* Returns how many there are: one, unless the device has kernels. */
int demand_parts(const struct demand *demand, const struct device *device, struct part parts[MAX_PARTS]);

/* The kernels that a library chooses among for one part. `kernels` has room for MAX_KERNELS; returns how many. */
int kernels_for(const struct demand *demand, const struct device *device, uint8_t *kernels);

struct tiling kernel_tiling(const struct demand *demand, const struct device *device, const struct kernel *kernel);

/* One part, with one of the device's kernels, or with the plain formula if `kernel` is -1. */
struct price price_with(const struct demand *demand, const struct device *device, int kernel);

/* The same, but infinite as soon as the kernel is seen to be slower than its rival. */
struct price price_under(const struct demand *demand, const struct device *device, int kernel, double rival_ms);

/* What the demand's bytes take at the peak rates of the memory and the cache. The kernel may be NULL. */
double least_memory_ms(const struct demand *demand, const struct device *device, const struct kernel *kernel);

/* The part of a collective's time that does not depend on its bytes: latency, and the wait for the last rank. The
 * kernel may be NULL. */
double collective_wait_ms(const struct demand *demand, const struct device *device, const struct kernel *kernel);

/* One part, with the fastest kernel that serves it. */
struct price price_part(const struct demand *demand, const struct device *device);

/* For device->memo, once the device will change no more. NULL if its prices are too cheap to remember. */
struct price_memo *price_memo_new(struct arena *arena, const struct device *device);

/* The sum of a launch's parts. */
struct price price(const struct demand *demand, const struct device *device);

/* The same, for a caller that has the demand's hash. */
struct price price_of_hashed(const struct demand *demand, uint64_t hash, const struct device *device);

enum bound price_bound(const struct price *price);

#endif
