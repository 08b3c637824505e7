#include "settings/glob_advice.h"

#include <fnmatch.h>

/* NULL for a tensor or a node of another kind. */
static const char *name_of(const struct plan *plan, struct arena *arena, enum glob_subject subject, int index)
{
    if (subject == OF_DECLARED_TENSORS)
        return plan->tensors.at[index].producer < 0 ? plan_tensor_name(plan, arena, index) : NULL;
    if (subject == OF_BLOCKS)
        return plan_block_path(plan, arena, index);
    return plan->nodes.at[index].op->family == FAMILY_MATMUL ? plan_node_name(plan, arena, index) : NULL;
}

/* People give a part of a name more often than they misspell a whole one. The q_proj of transformers is q. */
static void suggest(struct fault *fault, const struct plan *plan, enum glob_subject subject,
                    const struct glob_edit *edit, const char *what)
{
    enum { MOST_TRIED = 100000, LONGEST = 200 };
    static const char *const stars[][2] = {{"*/", ""}, {"", ".*"}, {"*/", ".*"}, {"", "/*"}, {"*/", "/*"}};
    int count = subject == OF_DECLARED_TENSORS ? plan->tensors.count : plan->nodes.count;
    struct nearest nearest = {.wanted = edit->glob};
    char wider[LONGEST] = "";
    int length = (int)(strlen(edit->glob) - (has_suffix(edit->glob, "_proj") ? strlen("_proj") : 0));
    for (int i = 0; i < MIN(count, MOST_TRIED) && !*wider; i++) {
        struct arena scratch = {0};
        const char *name = name_of(plan, &scratch, subject, i);
        /* A name that is there, but of another kind, is no suggestion for itself. */
        if (name && *name && !equal(name, edit->glob))
            nearest_offer(&nearest, name);
        for (size_t j = 0; name && j < LENGTH(stars) && !*wider; j++) {
            const char *glob = arena_printf(&scratch, "%s%.*s%s", stars[j][0], length, edit->glob, stars[j][1]);
            if (fnmatch(glob, name, 0) == 0 && fnmatch(edit->glob, name, 0) != 0)
                snprintf(wider, sizeof wider, "; did you mean '%s'?", glob);
        }
        arena_free(&scratch);
    }
    if (*wider || nearest_is_close(&nearest))
        fail_as(fault, FAULT_SETTING, edit->place, "%s: '%s' matches no %s%s", edit->key, edit->glob, what,
                *wider ? wider : nearest_advice(&nearest));
}

void require_matched_in(struct fault *fault, const struct plan *plan, enum glob_subject subject,
                        const glob_array *globs, const char *what)
{
    EACH (const struct glob_edit, edit, *globs)
        if (!edit->matched)
            suggest(fault, plan, subject, edit, what);
    EACH (const struct glob_edit, edit, *globs)
        if (!edit->matched)
            fail_as(fault, FAULT_SETTING, edit->place,
                    "%s: '%s' matches no %s; `explain` shows the names of a node and its operands", edit->key,
                    edit->glob, what);
}
