/* What each site holds in two stacks, of two runs or of one. It points into the records. Running
 * out of memory is fatal. */
#ifndef ANALYSIS_COMPARE_SITE_CHANGES_H
#define ANALYSIS_COMPARE_SITE_CHANGES_H

#include "analysis/stacks/sites.h"
#include "record/curve.h"

enum side {
    SIDE_OLD,
    SIDE_NEW,
    SIDES
};

struct site_change {
    enum side side;                 /* the new, if it has the site */
    const struct site_figures *row; /* in that side's list */
    struct amount amounts[SIDES];   /* 0 on a side that lacks it */
    int64_t error;                  /* of the change, from sampling: one standard deviation */
    bool joined;     /* several sites that differ only in their lines, which could not be matched */
    bool is_matched; /* both sides have it */
    uint64_t function; /* its key without its lines */
};

/* The largest growth first, and the largest fall last. */
struct site_changes {
    struct site_list lists[SIDES];
    struct site_change *items;
    size_t count;
};

/* Sites are matched by their functions and lines. If the lines may have moved, those left over are
 * matched by their functions, in the order of their lines. There are no items unless both stacks,
 * which may be NULL, have sites. */
struct site_changes site_changes_between(const struct stacks *old, const struct stacks *new,
                                         enum site_grouping by, bool lines_may_move);
void site_changes_release(struct site_changes *changes);

static inline int64_t site_change_bytes(const struct site_change *change)
{
    return change->amounts[SIDE_NEW].bytes - change->amounts[SIDE_OLD].bytes;
}

/* The mean rank's part of one side's bytes. */
static inline int64_t per_rank(const struct site_changes *changes, enum side side, int64_t bytes)
{
    return bytes / max64(changes->lists[side].stacks->rank_count, 1);
}

/* Whether sampling does not explain it, and it is large enough to show. */
bool site_change_is_notable(const struct site_change *change);

#endif
