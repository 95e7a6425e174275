/* A set of ranks, of one step or several, kept as ranges. It runs in daemons too: every function
 * that allocates returns -1 if memory ran out. A zeroed struct is an empty set. */
#ifndef RECORD_RANK_RANGES_H
#define RECORD_RANK_RANGES_H

#include "base/arena.h"
#include "record/entry.h"

struct rank_ranges {
    struct rank_range *all;
    size_t count;
    size_t joined; /* how many there were when they were last put in order */
};

/* Add "1,4-7", up to the first part that is malformed. `step` must outlive the set. */
int rank_ranges_add(struct rank_ranges *ranges, const char *step, const char *text);
int rank_ranges_add_all(struct rank_ranges *ranges, const struct rank_ranges *others);

/* Put them in order, and return how many ranges it takes to write them. */
size_t rank_ranges_join(struct rank_ranges *ranges);

/* Write them as a site's holders, one for each step, into the arena. */
int rank_ranges_write(struct rank_ranges *ranges, struct arena *arena, struct site *site);
void rank_ranges_release(struct rank_ranges *ranges);

#endif
