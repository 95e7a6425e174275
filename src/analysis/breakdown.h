/* Where a snapshot's memory goes: its mappings, merged across ranks and hosts. Sizes are bytes of
 * PSS. */
#ifndef ANALYSIS_BREAKDOWN_H
#define ANALYSIS_BREAKDOWN_H

#include "analysis/figures.h"

enum {
    MAPPING_KINDS = MAPPING_PROFILER + 1
};

/* Of the ranks, or of the daemons. */
struct breakdown_part {
    struct mapping *rows; /* largest first, each kind and name once; none if nothing was split */
    size_t row_count;
    int64_t total;                  /* the sum of the rows; UNKNOWN if there are none */
    int64_t by_kind[MAPPING_KINDS]; /* adds up to `total` too */
    int64_t own;                    /* memprofile's share of `total`; UNKNOWN without rows */
    size_t count;                   /* the ranks or daemons that were read */
    bool partial;                   /* others were not, so the sums are lower bounds */
    bool has_script;                /* a script that launches the ranks is in the sums, though not
                                       in `count`: total / count is then no rank's mean */
};

struct breakdown {
    struct breakdown_part ranks;
    struct breakdown_part daemons;
    int64_t agent_pss; /* of memprofile's agents, which are in neither part; UNKNOWN if none */
    size_t agent_count;
};

/* Of the figures of a snapshot. Names point into the record, which must outlive the breakdown. What
 * was read but not split goes in a row "[not split]", so that a part's total is the figures'. */
void breakdown_of(struct breakdown *breakdown, const struct figures *figures);
void breakdown_release(struct breakdown *breakdown);

/* What `bytes` of a part come to for each rank or daemon; UNKNOWN if that is no one's mean. */
int64_t breakdown_mean(const struct breakdown_part *part, int64_t bytes);

bool snapshot_has_mappings(const struct snapshot *snapshot);

/* Whether the run took the snapshot by itself for this moment. */
bool breakdown_is_at(const struct snapshot *snapshot, enum stacks_moment moment);

/* The snapshot that best shows where a run's memory goes, among those with mappings: the last on a
 * timer, at a limit or before a kill, or else the largest at a mark or near the peak. NULL if none
 * has mappings. */
const struct snapshot *breakdown_snapshot(const struct record *record);

#endif
