/* What the flags of `memprofile report` ask to see. */
#ifndef VIEW_REPORT_OPTIONS_H
#define VIEW_REPORT_OPTIONS_H

#include "analysis/stacks/sites.h"

struct report_options {
    bool every_section; /* and not only a summary */
    bool every_host;    /* and not only a summary and the outliers, when there are many */
    bool every_rank;
    bool every_process;
    bool every_mapping;
    bool every_mark;
    const char *mark;      /* if not NULL, show only the marks that match it, each in full */
    bool every_site;       /* show only sites, each in full */
    enum site_grouping by; /* unless BY_STACK, show only sites, summed in this way */
    bool has_time;         /* show only the ranks and sites at `time_ms` */
    int64_t time_ms;

    /* If not NULL, these take the place of the run's stacks, and of all their ranks. */
    const struct stacks *stacks;
    const struct rank_sites *rank;

    /* A live run shows each timer's `snapshot` as soon as it is in, and the rest at its end. */
    bool is_live;
    const struct snapshot *snapshot;
};

#endif
