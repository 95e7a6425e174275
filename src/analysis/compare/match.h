/* Which point of one run stands beside which of the other. Running out of memory is fatal. */
#ifndef ANALYSIS_COMPARE_MATCH_H
#define ANALYSIS_COMPARE_MATCH_H

#include "record/record.h"

enum side {
    SIDE_OLD,
    SIDE_NEW,
    SIDES
};

enum match_kind {
    MATCH_PEAK,
    MATCH_TIMER,
    MATCH_MARK
};

struct match {
    enum match_kind kind;
    const struct snapshot *snapshots[SIDES]; /* NULL for the peak, and in a run that lacks it */
};

/* The peak if either run was watched, or else the timers; then the marks, by name and occurrence.
 * Timers are matched by time, and by order where the runs have equally many and the times do not
 * contradict it. The caller frees the array. */
struct match *match_runs(const struct record *const records[SIDES], size_t *count);

/* Whether two timers differ by no more than a late start explains. */
bool match_times_agree(int64_t a_ms, int64_t b_ms);

#endif
