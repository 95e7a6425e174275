/* The sections of a record's page. Each writes nothing if the record has nothing for it. */
#ifndef VIEW_REPORT_HTML_SECTIONS_H
#define VIEW_REPORT_HTML_SECTIONS_H

#include <stdio.h>

#include "analysis/summary.h"
#include "analysis/timeline.h"
#include "view/html/member.h"

enum {
    SECTION_TABLE_ROWS = 256 /* a longer table is cut, and says so */
};

/* What the sections are drawn from. */
struct view {
    FILE *out;
    const struct record *record;
    struct timeline timeline;
    bool has_curves;           /* the timeline has a PSS to show */
    struct summary *summaries; /* of the snapshots on timers and at users' marks */
    size_t summary_count;
    const struct summary *largest; /* of those; NULL if there are none */
};

void section_verdict(const struct view *view);
void section_timelines(const struct view *view);
void section_ranks_in_time(const struct view *view);
void section_snapshots(const struct view *view);
void section_ranks_in_snapshots(const struct view *view);
void section_hosts(const struct view *view);
void section_daemons(const struct view *view);
void section_breakdown(const struct view *view);
void section_placement(const struct view *view);
void section_missing(const struct view *view);

/* "5.0 s", or "after setup #2 at 5.0 s". */
struct phrase snapshot_name(const struct snapshot *snapshot);

#endif
