/* Which kernels serve a demand, and which of them is the fastest. */
#include "device/price.h"

#include "base/bounds.h"
#include "device/evidence.h"

#include <math.h>

/* A network has a few hundred distinct launches, of a few dozen kinds. A new entry replaces the one in its slot. */
enum { PRICE_SLOTS = 1024, KIND_SLOTS = 256 };

/* The kernels that serve a kind of demand, if its sizes are within their ranges. */
struct candidates {
    uint64_t key;
    int count;
    uint8_t kernels[MAX_KERNELS];
};

struct price_memo {
    struct remembered {
        uint64_t key;
        struct price price;
    } prices[PRICE_SLOTS];
    struct candidates kinds[KIND_SLOTS];
};

struct price_memo *price_memo_new(struct arena *arena, const struct device *device)
{
    return device->kernels.count ? NEW(arena, struct price_memo, 1) : NULL;
}

static uint64_t kind_hash(const struct demand *demand)
{
    uint64_t hash = hash_mix(hash_mix(1, (uintptr_t)demand->op), demand->traits);
    return hash_mix(hash, demand->family | demand->dtype << 8 | (unsigned)demand->plain << 16);
}

_Static_assert(offsetof(struct demand, gemm) == 32 || sizeof(void *) != 8, "demand_hash must cover a new field");

uint64_t demand_hash(const struct demand *demand)
{
    uint64_t words[(sizeof *demand - offsetof(struct demand, gemm)) / sizeof(uint64_t)];
    uint64_t hash = hash_mix(kind_hash(demand), (uint64_t)demand->ranks << 32 | demand->gradient << 2 |
                                                    (unsigned)demand->appended << 1 | demand->biased);
    /* Several chains of multiplications run side by side. */
    uint64_t chains[] = {hash, 1, 2, 3};
    memcpy(words, (const char *)demand + offsetof(struct demand, gemm), sizeof words);
#pragma GCC unroll 32
    for (size_t i = 0; i < LENGTH(words); i++)
        chains[i % LENGTH(chains)] = scrambled(chains[i % LENGTH(chains)] ^ words[i]);
    return hash_mix(hash_mix(hash_mix(hash_mix(0, chains[0]), chains[1]), chains[2]), chains[3]);
}

/* A collective goes by what it does, be it a bucket of gradients or the gradient of another collective. */
static bool stands_for(const struct op *listed, const struct op *op)
{
    return op->collective ? listed->collective == op->collective : listed == op || listed == op->forward;
}

static bool set_holds(const struct op_set *set, const struct demand *demand)
{
    if (set->families >> demand->family & 1 || set->traits & demand->traits)
        return true;
    for (int i = 0; demand->op && i < set->ops.count; i++)
        if (stands_for(set->ops.at[i], demand->op))
            return true;
    return false;
}

static bool serves_kind(const struct kernel *kernel, const struct demand *demand)
{
    unsigned dtypes = 1U << demand->dtype | 1U << dtype_signed(demand->dtype);
    if (demand->plain || kernel->needs & ~demand->traits || (kernel->dtypes && !(kernel->dtypes & dtypes)))
        return false;
    return set_holds(&kernel->serves, demand) && !set_holds(&kernel->except, demand);
}

static bool within(const double range[2], double size)
{
    return !range[1] || (size >= range[0] && size <= range[1]);
}

static bool serves_sizes(const struct kernel *kernel, const struct demand *demand)
{
    return within(kernel->n_range, demand->gemm.n) && within(kernel->k_range, demand->gemm.k);
}

static void find_candidates(struct candidates *candidates, const struct demand *demand, const struct device *device)
{
    candidates->count = 0;
    for (int i = 0; i < device->kernels.count; i++)
        if (serves_kind(&device->kernels.at[i], demand))
            candidates->kernels[candidates->count++] = (uint8_t)i;
}

/* Those that serve the demand's sizes, less any that another of them takes precedence over. */
static int shortlist(const struct candidates *candidates, const struct demand *demand, const struct device *device,
                     uint8_t *kernels)
{
    int count = 0;
    double highest = 0;
    for (int i = 0; i < candidates->count; i++) {
        const struct kernel *kernel = &device->kernels.at[candidates->kernels[i]];
        if (kernel->precedence < highest || !serves_sizes(kernel, demand))
            continue;
        if (kernel->precedence > highest)
            count = 0;
        highest = kernel->precedence;
        kernels[count++] = candidates->kernels[i];
    }
    return count;
}

int kernels_for(const struct demand *demand, const struct device *device, uint8_t *kernels)
{
    struct candidates candidates;
    find_candidates(&candidates, demand, device);
    return shortlist(&candidates, demand, device, kernels);
}

static struct price fastest(struct price_memo *memo, const struct demand *demand, const struct device *device)
{
    uint64_t key = kind_hash(demand);
    struct candidates own, *candidates = memo ? &memo->kinds[key % KIND_SLOTS] : &own;
    if (!memo || candidates->key != key)
        find_candidates(candidates, demand, device);
    candidates->key = key;
    struct price best = {.kernel = -1};
    uint8_t kernels[MAX_KERNELS];
    for (int i = 0, count = shortlist(candidates, demand, device, kernels); i < count; i++) {
        struct price candidate = price_under(demand, device, kernels[i], best.kernel < 0 ? HUGE_VAL : best.latency_ms);
        if (best.kernel < 0 || candidate.latency_ms < best.latency_ms)
            best = candidate;
    }
    return best.kernel < 0 ? price_with(demand, device, -1) : best;
}

/* Queries that fill several tiles need no splitting of the keys, so a library may run them as a prompt. */
static struct price fastest_form(struct price_memo *memo, const struct demand *demand, const struct device *device)
{
    const double several_tiles = 512;
    struct price best = fastest(memo, demand, device);
    if (!(demand->traits & TRAIT(DECODE)) || demand->gemm.m < several_tiles)
        return best;
    struct demand prompt = *demand;
    prompt.traits &= ~TRAIT(DECODE);
    struct price other = fastest(memo, &prompt, device);
    if (other.kernel < 0 || other.latency_ms >= best.latency_ms)
        return best;
    bool outranked =
        best.kernel >= 0 && device->kernels.at[best.kernel].precedence > device->kernels.at[other.kernel].precedence;
    return outranked ? best : other;
}

struct price price_part(const struct demand *demand, const struct device *device)
{
    return fastest_form(NULL, demand, device);
}

static struct price sum_of_parts(struct price_memo *memo, const struct demand *demand, const struct device *device)
{
    struct part parts[MAX_PARTS];
    int count = demand_parts(demand, device, parts);
    struct price sum = fastest_form(memo, &parts[0].demand, device);
    double distant_ms = sum.latency_ms * timed_distance(&parts[0].demand, device, sum.kernel);
    for (int i = 1; i < count; i++) {
        struct price part = fastest(memo, &parts[i].demand, device);
        distant_ms += part.latency_ms * timed_distance(&parts[i].demand, device, part.kernel);
        sum.latency_ms += part.latency_ms;
        for (int term = 0; term < BOUND_COUNT; term++)
            sum.terms[term] += part.terms[term];
    }
    sum.distance = distant_ms > 0 ? (uint8_t)lround(DISTANCE_STEPS * distant_ms / sum.latency_ms) : 0;
    return sum;
}

struct price price_of_hashed(const struct demand *demand, uint64_t hash, const struct device *device)
{
    if (!device->kernels.count)
        return price_with(demand, device, -1);
    if (!device->memo)
        return sum_of_parts(NULL, demand, device);
    struct remembered *slot = &device->memo->prices[hash % PRICE_SLOTS];
    if (slot->key != hash)
        *slot = (struct remembered){hash, sum_of_parts(device->memo, demand, device)};
    return slot->price;
}

struct price price(const struct demand *demand, const struct device *device)
{
    return price_of_hashed(demand, device->memo ? demand_hash(demand) : 0, device);
}
