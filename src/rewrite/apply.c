/* The rewrites in their order, and the cache of their plans. */
#include "rewrite/rewrites.h"

static bool has_adapters(const struct config *config)
{
    return config->training.lora_rank.value;
}

static bool has_unfused_attention(const struct config *config)
{
    return !config->fused_attention;
}

static bool trains(const struct config *config)
{
    return config->mode == MODE_TRAIN;
}

static bool has_narrow_products(const struct config *config)
{
    return config->product_dtype && config->product_dtype != TF32;
}

static const struct rewriter {
    bool (*applies)(const struct config *);
    void (*fill)(struct rewrite *, void *);
    const char *settings; /* those that it reads, besides the rank of adapters, which may follow the dims */
} rewriters[] = {
    {has_adapters, add_adapters, "lora"},
    {has_unfused_attention, unfuse_attention, ""},
    {has_narrow_products, narrow_products, "product_dtype param_dtype"},
    {trains, prepare_training, "freeze recompute"},
};

static uint64_t key_of(const struct rewriter *rewriter, const struct config *config)
{
    uint64_t key = hash_mix((uint64_t)(rewriter - rewriters) + 1, (uint64_t)config->training.lora_rank.value);
    EACH (const struct setting, setting, config->settings)
        if (among_words(rewriter->settings, setting->key))
            key = hash_text(hash_text(key, setting->key, strlen(setting->key) + 1), setting->value,
                            strlen(setting->value) + 1);
    return key;
}

struct plan *apply_rewrites(struct plan *plan, struct fault *fault, struct rewriting rewriting)
{
    for (const struct rewriter *rewriter = rewriters; rewriter < rewriters + LENGTH(rewriters); rewriter++) {
        if (!rewriter->applies(rewriting.config))
            continue;
        uint64_t key = key_of(rewriter, rewriting.config);
        if (!plan->rewritten || plan->rewritten_key != key) {
            struct plan *fresh = plan_rewritten(plan, fault, rewriter->fill, &rewriting);
            plan_release(plan->rewritten);
            plan->rewritten = fresh;
            plan->rewritten_key = key;
        }
        plan = plan->rewritten;
    }
    return plan;
}
