/* What a job needs on one host, in the parts that a scheduler may hold it to. */
#ifndef ANALYSIS_NEED_H
#define ANALYSIS_NEED_H

#include "analysis/figures.h"

enum need_measure {
    MEASURE_PSS,
    MEASURE_RSS,    /* the scheduler kills on RSS, and that is the larger */
    MEASURE_CGROUP, /* the job has a cgroup to itself, whose charge is the floor */
};

/* A part that was not measured is UNKNOWN. */
struct host_need {
    struct amount total;
    enum need_measure measure;

    /* These seven add up to the total, unless that is RSS. */
    int64_t ranks;
    int64_t daemons;
    int64_t unmapped_shared;
    int64_t kernel;
    int64_t swap;
    int64_t hugetlb; /* only where the memory cgroup is charged for it */
    int64_t other;   /* what the cgroup was charged beyond those */

    int64_t reclaimable; /* of `ranks` */
    int64_t least;       /* the total without what the job could give up to stay in its limit */
    int64_t rss; /* of ranks and daemons, each process counting all that it shares; with swap */

    /* How much higher the total and the RSS may have been before we attached; else 0. */
    int64_t earlier;
    int64_t earlier_rss;
};

struct host_need need_of_host(const struct figures *figures, const struct host_figures *host);

/* As in JSON: "pss", "rss" or "cgroup". */
const char *need_measure_name(enum need_measure measure);

#endif
