/* What this machine is, and how fast its CPU runs. */
#ifndef PROBE_PROBE_H
#define PROBE_PROBE_H

#include "base/fault.h"
#include "base/text.h"

/* A loop of independent multiply-adds on registers, which no compiler's flag can change. */
struct burner {
    const char *instructions;
    void (*run)(long rounds); /* NULL if this CPU has no such instructions */
    double operations;        /* in one round */
};

/* burners.c: the widest that this CPU has. */
struct burner float_burner(void);
struct burner integer_burner(void);

/* rates.c. Each runs on all the CPUs that the program may use, for about two seconds, and takes its best try. */
int usable_cpus(void);
double operations_per_second(struct fault *fault, struct burner burner);
double bytes_read_per_second(struct fault *fault, double memory_bytes);

/* names.c: from the files under `root` that Linux has in /proc and /sys; NULL if they name none. */
const char *cpu_name(struct arena *arena, const char *root);
const char *gpu_name(struct arena *arena, const char *root);

#endif
