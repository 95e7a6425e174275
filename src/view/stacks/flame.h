/* The data of a flame graph, which html/flame.js draws. */
#ifndef VIEW_STACKS_FLAME_H
#define VIEW_STACKS_FLAME_H

#include "analysis/job.h"

/* JSON for document_flame, of the job and of each rank that the stacks keep, with `rank` shown
 * first unless it is NULL. It takes under 3 MiB: the smallest sites, and the middle of a very deep
 * stack, give way. Running out of memory is fatal. */
char *flame_data(const struct job *job, const struct stacks *stacks, const struct rank_sites *rank);

#endif
