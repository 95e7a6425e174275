/* Which of a record's stacks to show. Each function returns NULL if there are none. */
#ifndef ANALYSIS_STACKS_MOMENT_H
#define ANALYSIS_STACKS_MOMENT_H

#include "record/record.h"

const struct stacks *stacks_of_snapshot(const struct record *record,
                                        const struct snapshot *snapshot);

/* Those at the kill, else the limit, else the peak. Failing these, and unless a timer has sites,
 * the largest at any other moment. Stacks without sites are chosen last, for their `problem`. */
const struct stacks *stacks_untimed(const struct record *record);

/* Those that stand for the run: the last timer's, else the above. */
const struct stacks *stacks_of_run(const struct record *record);

/* Those with sites that were read nearest to a time; unless `rank` is UNKNOWN, that keep it. */
const struct stacks *stacks_near(const struct record *record, int64_t time_ms, int32_t rank);

/* Cut the run into `most` equal stretches, and fill `chosen` with the largest stacks of each that
 * has any, or with `shown` in its stretch. Returns how many those are. */
size_t stacks_over_time(const struct record *record, const struct stacks *shown,
                        const struct stacks **chosen, size_t most);

/* The timer or the mark at which they were read. */
const struct snapshot *stacks_snapshot(const struct record *record, const struct stacks *stacks);

/* What they keep of the rank with this number; of several steps' ranks, the largest. */
const struct rank_sites *stacks_find_rank(const struct stacks *stacks, int32_t rank);

/* Those of the daemons that go with these of the ranks: of the same timer or mark, or else each
 * daemon at its largest. NULL if there are none. */
const struct stacks *stacks_of_daemons(const struct record *record, const struct stacks *of_ranks);

#endif
