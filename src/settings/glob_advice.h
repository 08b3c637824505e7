/* What a glob that matches nothing may have meant. */
#ifndef SETTINGS_GLOB_ADVICE_H
#define SETTINGS_GLOB_ADVICE_H

#include "plan/plan.h"
#include "settings/config.h"

enum glob_subject { OF_DECLARED_TENSORS, OF_PRODUCTS, OF_BLOCKS };

/* Fails on a glob that globs_match has matched to no name, with a suggestion where there is a sure one. */
void require_matched_in(struct fault *fault, const struct plan *plan, enum glob_subject subject,
                        const glob_array *globs, const char *what);

#endif
