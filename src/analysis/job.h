/* The model of one job, watched or not: the summaries of its nodes, merged into hosts and a whole.
 * What it holds at one point, be that a timer, a mark or the peak, is in figures.h.
 *
 * To follow a running job, add each entry to the record and call job_update before asking again.
 * Sizes are bytes of PSS unless named otherwise. Running out of memory is fatal. */
#ifndef ANALYSIS_JOB_H
#define ANALYSIS_JOB_H

#include "analysis/ending.h"
#include "analysis/history.h"
#include "base/keyed_list.h"
#include "record/record.h"

enum presence {
    PRESENCE_CURRENT,
    PRESENCE_WAITING, /* for its first sample */
    PRESENCE_STALE,   /* its host has been silent for too long */
    PRESENCE_MISSING,
    PRESENCE_ENDED,
};

static inline bool presence_has_figures(enum presence presence)
{
    return presence == PRESENCE_CURRENT || presence == PRESENCE_STALE;
}

/* All the nodes that share a host name, over time. */
struct job_host {
    const char *name;
    struct node_history *const *nodes;
    size_t node_count;
    struct sum series[SERIES_COUNT]; /* without moments: see job_host_curve */
    double growth; /* in bytes a second; 0 unless it grew steadily until the job was last seen */

    /* How its ranks stood when it last reported. */
    enum presence presence; /* job_present finds whether it is stale or missing */
    struct amount now, gpu_now, gpu_peak;
    double slope; /* as curve_slope */
    int64_t swap, hugetlb;
    int64_t heard_ms; /* from the open node that is first overdue, or UNKNOWN if none is open */
    int64_t stale_ms; /* when that node has been silent for too long */
};

/* What the scheduler holds to the request. */
enum enforcement {
    ENFORCES_UNKNOWN, /* there is none, or it did not say */
    ENFORCES_NOTHING,
    ENFORCES_CGROUP,
    ENFORCES_PSS,
    ENFORCES_RSS
};

/* A host's use beside its reservation, by the scheduler's own measure. */
struct overrun {
    const char *host; /* NULL if there is none */
    int64_t reserved;
    int64_t used;
};

/* What the profiling took. */
struct job_cost {
    int64_t sampler_cpu_us; /* of all nodes */
    double core_share;      /* of one core, from 0 to 1, on the average node; NAN if unknown */
    int64_t walks;
    int64_t collector_cpu_us;
};

struct job {
    const struct record *record;
    struct keyed_list steps; /* their labels and numbers, by name */
    bool watched;            /* the user asked to follow the whole run */

    /* Limits passed and ranks killed, by time. A launcher kills the other ranks once one has died,
     * so a SIGKILL is here only if it came first, and neither we nor a lack of memory ended the
     * job. */
    const struct incident **incidents;
    size_t incident_count;
    enum ending ending;
    struct ending_signs signs;
    bool stopped_for_memory; /* it, or a rank of it, was: by the kernel, the scheduler or a limit */
    bool cut_short; /* it did not do all of its work, though we were not asked to end it early */
    enum enforcement enforcement;
    struct overrun overrun; /* the fullest host in the last seconds, where the scheduler polls */

    /* The rest is from timelines, which a run with timers and a limit has too. */
    struct node_history **nodes; /* those that sent an update, in the order of compare_nodes */
    size_t node_count;
    struct job_host *hosts; /* in natural order */
    size_t host_count;
    struct history **ranks; /* by step and number */
    size_t rank_count;
    struct history **growing; /* those of them that grew steadily to the end, fastest first */
    size_t growing_count;
    struct history **gpu_growing; /* the same for their GPU memory */
    size_t gpu_growing_count;
    struct sum series[SERIES_COUNT]; /* the ranks' peak is partial also if there is a gap */
    bool has_launched_steps;         /* some rank, seen or not, is not of STEP_COMMAND */
    bool lacks_all_ranks;            /* none of those was seen, so the job has no figures */
    bool too_short;                  /* every rank ended within one interval of its start */
    int64_t duration_ms;
    size_t unsampled_ranks;    /* they ended, or the record did, before their first sample */
    bool has_unsampled_launch; /* one of those is not of STEP_COMMAND */
    size_t open_nodes;         /* see node_is_open */
    int64_t known_ms;          /* the earliest of their last updates; UNKNOWN if there are none */
    int64_t largest_rss;       /* of any one rank at any time, or UNKNOWN */
    const struct node_history *unseen_peak; /* the node with the highest `unseen_rss`, or NULL */
    struct job_cost cost;
};

/* The job points into the record, which must outlive it. */
void job_build(struct job *job, const struct record *record);

/* Take in the entries that the record has gained. Earlier figures and pointers are then stale. */
void job_update(struct job *job);
void job_release(struct job *job);

/* How a job stands now: the total of the hosts that still report. */
struct job_present {
    bool sparse;     /* it is known only at its snapshots: see snapshots_as_timelines */
    int64_t time_ms; /* since the launch; of the last snapshot if it is sparse */
    struct amount now, peak, gpu_now;
    double slope; /* as curve_slope */
    int64_t swap, hugetlb;
    const struct gap *gaps;
    size_t gap_count;
    const struct gap *missing_ranks; /* the first of them that names no host, or NULL */
    size_t missing_hosts, stale_hosts;
    size_t awaited_ranks; /* that its steps should have, and that have sent nothing */
};

/* Once after each update. `unix_s` is the time of day. */
struct job_present job_present(struct job *job, int64_t unix_s);

/* Whether the profile is of the whole job: the record is undamaged and has its end, and no rank or
 * host is missing, unreadable or cut off. An unreadable daemon does not count against it. */
bool job_is_complete(const struct job *job);

/* The same for the timelines alone, as far as they go. */
bool job_timelines_are_whole(const struct job *job);

/* Whether some host was not seen to the end, though no limit of ours ended the job. */
bool job_is_cut_off(const struct job *job);

/* Whether the true peak may lie in a part of the run that was not seen, or did not happen. */
bool job_may_peak_higher(const struct job *job);

/* Whether it finished or failed before the first snapshot that was asked for. */
bool job_ended_before_timer(const struct job *job);

/* One of a host's curves, with its moments. The caller releases it. */
struct curve job_host_curve(const struct job_host *host, enum series_name name);

/* The highest RSS of a host's ranks together, plus that of its daemons; or UNKNOWN. */
int64_t job_host_rss(const struct job_host *host);

/* Whether the scheduler reads the job's processes now and then, and kills it if they hold more
 * than was reserved. */
static inline bool job_is_polled(const struct job *job)
{
    return job->enforcement == ENFORCES_PSS || job->enforcement == ENFORCES_RSS;
}

static inline bool job_was_killed_by_scheduler(const struct job *job)
{
    return job->ending == ENDING_OUT_OF_MEMORY && !job->signs.oom_kill;
}

/* Whether there is a PSS over time to show. */
static inline bool job_has_curves(const struct job *job)
{
    return job->series[SERIES_RANKS].peak.pss != UNKNOWN;
}

/* A step's name holds a process or job id, which tells a person nothing and differs between runs.
 * Its label stands alone, as in "rank 3 of LABEL": "solver", "solver #2", "step 1", "the script".
 * One that was never introduced goes by its name. NULL for NULL. */
const char *job_step_label(const struct job *job, const char *name);

/* From 1 in the order of their start; 0 for STEP_COMMAND; UNKNOWN if it was never introduced. */
int32_t job_step_number(const struct job *job, const char *name);

#endif
