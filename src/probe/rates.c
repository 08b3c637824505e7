/* Each thread works until a deadline and counts what it did, so cores of unequal speed add up as they should. */
#include "probe/probe.h"

#include "base/clock.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

enum { TRIES = 8, ROUNDS = 20000, SLICE_BYTES = 1 << 20 };
static const double try_seconds = 0.25;

struct worker {
    pthread_t thread;
    double (*work)(struct worker *); /* a millisecond's worth at most; returns how much that was */
    double deadline, done;
    struct burner burner;
    unsigned char *memory;
    size_t size, at;
};

int usable_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

static void *keep_working(void *context)
{
    struct worker *worker = context;
    double done = 0;
    do
        done += worker->work(worker);
    while (seconds_now() < worker->deadline);
    worker->done = done;
    return NULL;
}

/* NaN if a thread would not start. */
static double rate_of(struct worker *workers, int count, double (*work)(struct worker *), double seconds)
{
    double start = seconds_now(), done = 0;
    int started = 0;
    for (; started < count; started++) {
        workers[started].work = work;
        workers[started].deadline = start + seconds;
        if (pthread_create(&workers[started].thread, NULL, keep_working, &workers[started]) != 0)
            break;
    }
    for (int i = 0; i < started; i++) {
        pthread_join(workers[i].thread, NULL);
        done += workers[i].done;
    }
    return started == count ? done / (seconds_now() - start) : NAN;
}

static double best_rate(struct worker *workers, int count, double (*work)(struct worker *))
{
    double best = NAN;
    for (int i = 0; i < TRIES; i++)
        best = fmax(best, rate_of(workers, count, work, try_seconds));
    return best;
}

static double required(struct fault *fault, double rate)
{
    if (isnan(rate))
        fail(fault, NOWHERE, "the system refuses the threads or the memory for a probe; raise its limits with ulimit");
    return rate;
}

static double burn(struct worker *worker)
{
    worker->burner.run(ROUNDS);
    return ROUNDS * worker->burner.operations;
}

double operations_per_second(struct fault *fault, struct burner burner)
{
    struct arena arena = {0};
    int count = usable_cpus();
    struct worker *workers = NEW(&arena, struct worker, count);
    for (int i = 0; i < count; i++)
        workers[i].burner = burner;
    double rate = best_rate(workers, count, burn);
    arena_free(&arena);
    return required(fault, rate);
}

/* Pages lie beside the core that first writes them. */
static double fill(struct worker *worker)
{
    memset(worker->memory, 1, worker->size);
    return 1;
}

/* The C library searches with the widest loads that the CPU has. */
static double read_slice(struct worker *worker)
{
    worker->at = (worker->at + SLICE_BYTES) % worker->size;
    return memchr(worker->memory + worker->at, 0, SLICE_BYTES) ? 0 : SLICE_BYTES;
}

/* It reads several times what the largest caches hold. */
double bytes_read_per_second(struct fault *fault, double memory_bytes)
{
    struct arena arena = {0};
    int count = usable_cpus();
    double bytes = fmin(fmax(0x1p30, count * 0x1p25), memory_bytes / 8);
    size_t size = (size_t)ceil(bytes / count / SLICE_BYTES) * SLICE_BYTES;
    unsigned char *memory = malloc(size * (size_t)count);
    struct worker *workers = NEW(&arena, struct worker, count);
    for (int i = 0; memory && i < count; i++)
        workers[i] = (struct worker){.memory = memory + size * (size_t)i, .size = size};
    bool is_filled = memory && rate_of(workers, count, fill, 0) > 0;
    double rate = is_filled ? best_rate(workers, count, read_slice) : NAN;
    free(memory);
    arena_free(&arena);
    return required(fault, rate);
}
