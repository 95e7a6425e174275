/* The hashes by which a site is known in other stacks. Running out of memory is fatal. */
#ifndef ANALYSIS_STACKS_SITE_KEYS_H
#define ANALYSIS_STACKS_SITE_KEYS_H

#include "analysis/stacks/sites.h"

enum site_identity {
    SITE_BY_ADDRESS, /* within one run */
    SITE_BY_LINE,    /* between runs: no folders, and an offset only where there is no name */
    SITE_BY_FUNCTION /* nor lines or offsets, which move when a program is edited */
};

/* One for each of the stacks' sites, in an array that the caller frees.
 *
 * Code that was unloaded, as MPI_Finalize does with its components, leaves frames without names. A
 * site with such frames is known by their callers alone. Unless `other` is NULL, so is every site
 * under the same callers as one of those, here or in `other`. */
uint64_t *site_keys(const struct stacks *stacks, const struct stacks *other,
                    enum site_identity identity);

/* The depth of the caller of its outermost unloaded frame; 0 if it has none, or no such caller. */
size_t site_unloaded_depth(const struct stacks *stacks, const struct site *site);

#endif
