/* What a run says about the next one: how near its limits it came, and what to ask for. */
#ifndef ANALYSIS_REQUEST_H
#define ANALYSIS_REQUEST_H

#include "analysis/figures.h"
#include "base/units.h"

/* What a job needs on one host, in the parts that a scheduler may hold it to. */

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

enum {
    ADVICE_MARGIN_PERCENT = 20
};

/* The most that one host used, beside something that bounds it. */
struct allowance {
    const char *host; /* NULL if there is nothing to say */
    int64_t limit;
    struct amount used;
    int64_t cache; /* a cgroup's page cache, which is not in `used`; else UNKNOWN */
    int64_t other; /* also under the limit: in a cgroup, not the job's; on a host, hugetlb */
    bool is_cgroup;
    bool is_reservation;
};

enum advice_basis {
    ADVICE_NONE,    /* there is no sample, or the job was too short */
    ADVICE_UNSEEN,  /* part of the job is missing or unreadable, so there is no request */
    ADVICE_STOPPED, /* the job was ended for its memory, or may have been */
    ADVICE_GROWING, /* it had not finished, and was still growing */

    /* These have a request. */
    ADVICE_MOMENT,     /* it covers one snapshot */
    ADVICE_ATTACHED,   /* it covers only the time that a running job was watched */
    ADVICE_UNFINISHED, /* a run seen to its finish may need more */
    ADVICE_INCOMPLETE, /* the job finished, but the profile is incomplete */
    ADVICE_WHOLE,
};

/* Where steady growth leads, on the host that fills first. */
struct forecast {
    struct allowance room; /* its `host` is NULL if none grows, or the job finished */
    double rate;           /* in bytes a second */
    /* From when the job was last seen; 0 if the host is full. UNKNOWN unless the growth has been
     * seen for a fair part of that time. */
    int64_t left_ms;
};

struct advice {
    enum advice_basis basis;
    struct allowance need;    /* of the largest host; its limit is the request, or UNKNOWN */
    int64_t to_cover;         /* that need and what a profile cannot see, before the margin */
    bool for_earlier_attempt; /* of a requeued job, which needed more than this one */
    bool with_daemon;         /* that host has one, and it is in the need */
    struct label flag;        /* "--mem=1200M"; empty if there is no request */
    struct allowance
        headroom; /* at the peak: the cgroup, reservation or host with the least left */
    struct allowance reserved; /* the host that used most of its reservation */
    struct allowance earlier;  /* the largest host of those that were larger before we attached */
    struct forecast forecast;
    int64_t next_try;        /* after a kill for memory, a guess at a request; else 0 */
    struct label next_flag;  /* empty if the host has less than that */
    struct host_need parts;  /* of `need` */
    struct label least_flag; /* a smaller request, without what is reclaimable; or empty */
    struct label rss_flag;   /* a larger one for a scheduler that kills on RSS, if it did not say
                                whether it does; or empty */
};

struct advice advice_for(const struct figures *figures);
struct forecast forecast_of_host(const struct figures *figures, const struct host_figures *host);

/* What such a job used says nothing of what it needs. */
static inline bool job_failed_after_refusal(const struct job *job)
{
    return job->ending == ENDING_FAILED && job->record->refusal_count > 0;
}

/* "its reservation" */
static inline const char *allowance_name(const struct allowance *allowance)
{
    return allowance->is_cgroup        ? "its cgroup's limit"
           : allowance->is_reservation ? "its reservation"
                                       : "the end of its memory";
}

/* What is left of the limit; the most that can be, if the use is a lower bound. */
static inline int64_t allowance_left(const struct allowance *allowance)
{
    return max64(max64(allowance->limit - allowance->used.bytes, 0) - allowance->other, 0);
}

static inline double allowance_percent_used(const struct allowance *allowance)
{
    return 100 * (double)allowance->used.bytes / (double)allowance->limit;
}

/* A need with the margin added, rounded up to a figure that a person would write. It is never 0,
 * which to Slurm means all of a node. */
struct rounded_request {
    int64_t bytes;
    int64_t number; /* of `unit` */
    char unit;      /* 'M' or 'G' */
};

struct rounded_request advice_round(int64_t need_mib);

/* The same in bytes, and such a request as "1200M" and in the words of the scheduler of that
 * name, or by default as "--mem=1200M". */
int64_t advice_request(int64_t need_bytes);
struct label advice_size(int64_t request);
struct label advice_flag(const char *scheduler, int64_t request);

#endif
