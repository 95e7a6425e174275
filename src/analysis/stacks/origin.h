/* Which frame of a call stack is the user's own, as against that of a container, an interpreter or
 * the MPI library, and what that frame lacks for a good name. */
#ifndef ANALYSIS_STACKS_ORIGIN_H
#define ANALYSIS_STACKS_ORIGIN_H

#include "analysis/stacks/sites.h"

/* The depth of the innermost frame in the user's source; else of that in a module that is no
 * runtime; else of the first that has a name; else 0. */
size_t site_own_depth(const struct stacks *stacks, const struct site *site);

/* Of the modules whose frames are the user's own in a good part of the memory, the largest that has
 * no names, and the largest that has names but no lines. Each is a path, or NULL. */
struct name_lacks {
    const char *stripped;
    const char *without_lines;
};
struct name_lacks site_list_name_lacks(const struct site_list *list);

#endif
