/* From work to time. Pure functions, shared by nodes, fused groups, `explain` and `fit`. */
#ifndef DEVICE_PRICE_H
#define DEVICE_PRICE_H

#include "device/device.h"

/* One launch's work, weighted. */
struct load {
    const struct op *op; /* NULL for a group that acts as a family's operator */
    enum family family;
    enum dtype dtype;
    bool depthwise;
    bool plain; /* no kernel may refine it */
    int ranks;
    struct gemm gemm;
    double masked, elements, flops, mac_cost, vector_cost;
    double traffic_bytes, io_bytes, communication_bytes;
    double cached_bytes; /* the part of traffic_bytes that the cache serves */
};

/* A price has no host term: only the schedule knows when the device waits for the host. */
enum bound { BOUND_COMPUTE, BOUND_MEMORY, BOUND_LAUNCH, BOUND_COMMUNICATION, BOUND_IO, BOUND_HOST, BOUND_COUNT };
extern const char *const bound_names[BOUND_COUNT];

struct price {
    double terms[BOUND_COUNT]; /* in milliseconds */
    double latency_ms;
    int kernel; /* -1 for none */
};

/* How a kernel lays the work over the cores. */
struct tiling {
    double tiles, waves, steps;
    double padding;   /* work done over work needed */
    double occupancy; /* share of the cores' time that is used */
    double busy;      /* share of the cores that have a tile */
};

bool kernel_serves(const struct kernel *kernel, const struct load *load);
struct tiling kernel_tiling(const struct load *load, const struct device *device, const struct kernel *kernel);

/* With one of the device's kernels, or with the plain formula if `kernel` is -1. */
struct price price_with(const struct load *load, const struct device *device, int kernel);

/* With the fastest kernel that serves it. */
struct price price(const struct load *load, const struct device *device);

enum bound price_bound(const struct price *price);

#endif
