/* What a watching sampler keeps, and the parts that do the watching. Each part's file says what it
 * is for, and watcher.c runs them in turn. */
#ifndef SAMPLER_WATCH_WATCHED_H
#define SAMPLER_WATCH_WATCHED_H

#include "sampler/local_node.h"
#include "sampler/watch/estimate.h"
#include "sampler/watch/gpu_peaks.h"
#include "sampler/watch/series.h"

/* Of one rank. */
struct watched {
    struct estimate estimate;
    struct series series;
    struct rank_processes *processes; /* NULL until it has had several */
    struct point sample;              /* this pass's */
    struct point previous;            /* the one before */
    struct pulse pulses[2];           /* enough for a program and its wrapper */
    bool keeps_descriptors; /* without, each pass opens files, and only a pass notices its end */
    int busy_passes;        /* for this many more, its counters are taken to have changed */
    bool walked_now;
    bool exit_examined; /* that of its first process */
    int64_t noise;      /* of its counters, when it was last sampled */
    int64_t faulted;    /* the least that it and its reaped children touched since then */
    int64_t moved_ms;   /* when its PSS last did, by 0.1% */
    int64_t rest_rss;   /* its size when the node last changed */
    struct outside_pss most_outside;
    int64_t moved;           /* walk_error_correct's, between its two rounds */
    int64_t ended_ms;        /* or UNKNOWN */
    int exit_watch;          /* or -1 */
    size_t cgroup;           /* its position among the node's */
    int64_t cgroup_rss;      /* its size when that was looked up; 0 if it has not been */
    struct series *gpu;      /* NULL until it has had GPU memory */
    int64_t gpu_least;       /* the known part of that, at the last answer */
    const char *gpu_problem; /* why that has been unknown, if it ever has */
};

struct peak_need {
    struct need parts;
    struct series charge, swap, hugetlb;
    int64_t highest_pss;
    int64_t last_unmapped;
    int64_t last_outside; /* that, swap and hugetlb */
    int64_t level;        /* the total for which parts.reclaimable was taken */
    bool is_settled;      /* by walks at that level */
};

struct gpu_watch {
    struct gpu_peaks peaks;
    struct series node;
    int64_t first_ms; /* when a rank first ran; 0 before */
    bool has_heard;
    bool has_noted_gap;
    bool has_noted_limit;
};

struct watch {
    struct local_node *local;
    struct pool pool;
    struct series node;
    struct series daemon;
    struct tree daemon_tree;
    const char *daemon_problem;
    struct cgroup_use cgroup;
    struct peak_need need;
    struct gpu_watch gpu;
    int64_t unseen_rss;
    int64_t ceiling; /* the most PSS that the ranks can have had together since the pass before */
    int64_t cpu_us;  /* kept only if the policy says that the thread is shared */
    int64_t walks;
    size_t running;
    int64_t rank_ended_ms; /* when one last did, or began to; 0 if none has */
    bool is_resting;       /* the interval before this pass was lengthened */
    bool urgent; /* something happened that must be sent before the node can be torn down */
};

/* Whether its `watched` holds a sample of this pass. */
static inline bool rank_is_sampled(const struct rank *rank)
{
    return rank_is_running(rank) && rank->watched;
}

/* Take a true reading of a rank in this pass, whatever the budget, unless it has had one. */
void watch_walk(struct watch *watch, struct rank *rank);

/* The sum of the running ranks' samples in this pass. */
struct point watch_total(const struct watch *watch);

/* pace.c */

/* Which ranks get a true reading in this pass, within the CPU budget. Start it zeroed. */
struct budget {
    int64_t credit_us;
    int64_t credited_ms;
    int64_t churn;   /* the pool's, at the last pass */
    int64_t calm_ms; /* the last pass before which little was mapped or unmapped */
};

void budget_spend(struct budget *budget, struct watch *watch, int64_t now);

/* Start it zeroed. */
struct pace {
    int64_t rest_ms;   /* since when nothing has changed */
    int64_t outside;   /* the memory outside PSS, then */
    int64_t fill_rate; /* the most bytes that the node's CPUs could take in a millisecond */
};

/* After the ranks were sampled in a pass, and before their changes are recorded. */
void pace_take(struct pace *pace, struct watch *watch, int64_t now);

/* The time from the pass at `now` to the next. `headroom` is what the node may gain before a limit
 * of the user's is passed. */
int64_t pace_interval(const struct pace *pace, const struct watch *watch, int64_t headroom,
                      int64_t now);

/* limit_check.c */

/* Start it zeroed. */
struct limit_check {
    bool tripped;
    int64_t rest_until_ms; /* after a suspicion that came to nothing */
    int64_t told_pss;      /* the total that the collector last heard */
    int64_t allowance;     /* how much more the node may use before it must tell again */
    bool has_told;
};

/* After the ranks were sampled in a pass: send an incident or an alarm if one is due. */
void limit_check_run(struct limit_check *check, struct watch *watch, int64_t now);

/* How much the node can gain before a limit calls for a walk or an alarm; INT64_MAX without one. */
int64_t limit_check_headroom(const struct limit_check *check, const struct watch *watch);

/* Likewise after a pass: answer ORDER_TALLY or ORDER_CONFIRM. */
void limit_check_tally(struct limit_check *check, struct watch *watch, const struct order *order);

/* walk_error.c */

/* The most by which this pass's walks overstate one rank or, with NULL, the node. */
int64_t walk_error_bound(struct watch *watch, const struct rank *only);

/* After the pass's last walk. Where one exceeds its estimate and pages have changed hands since the
 * counters were read, believe only what those pages cannot explain. Otherwise the change would
 * count twice, now and when the counters show it, and make a false peak. A low walk is left as it
 * is: it makes none, and it is what corrects an estimate that another job's shared memory has
 * raised. */
void walk_error_correct(struct watch *watch);

/* exits.c */

struct known_cgroup {
    char *folder; /* NULL stands for the machine */
    int64_t kills;
    int64_t unclaimed; /* kills that no rank's loss has been matched to */
    int64_t unclaimed_ms;
};

/* Start it zeroed. */
struct oom {
    struct cgroup_mount mount;
    struct known_cgroup *cgroups;
    size_t count;
    int64_t surveyed_ms;
    int64_t surveyed_rss;
    bool told_of_kill;
};

void oom_release(struct oom *oom);

/* Follow the running ranks' cgroups, and keep the fullest state seen in watch->cgroup. */
void oom_find_cgroups(struct oom *oom, struct watch *watch, int64_t now);

/* For every rank that has lost a process in this pass. */
void exits_hold(struct watch *watch, struct oom *oom);

/* A process of the rank, now gone or going, reached this RSS. */
void exits_note_peak(struct rank *rank, int64_t max_rss);

/* timelines.c */

/* Start it zeroed. */
struct timelines {
    int64_t first_ms;
    int64_t pass_ms;
    int64_t daemon_ms;
    int64_t daemon_walk_ms;
    int64_t daemon_walk_rss;
};

/* The ranks and their sum, as sampled in this pass. A rank that has gone is marked as ended. */
void timelines_take_ranks(struct timelines *timelines, struct watch *watch, int64_t now);

/* Sample the daemon, if that is due. */
void timelines_take_daemon(struct timelines *timelines, struct watch *watch, int64_t now);

/* gpu_timelines.c */

/* Between passes: take in what a gpu_listener hears. */
void gpu_timelines_take(struct watch *watch, const struct gpu_use *use, int64_t now);

/* After the ranks were sampled in a pass: end the timelines of those that have ended. */
void gpu_timelines_settle(struct watch *watch, int64_t now);

/* rank_processes.c */

/* After all the walks of a pass. */
void rank_processes_take(struct watch *watch, int64_t now);

/* Give the track its processes, unless they have moved by less than this share of the rank since
 * they were last given. They stay valid until the next pass. `processes` may be NULL. */
void rank_processes_describe(struct rank_processes *processes, int64_t least_ppm,
                             struct track *track);
void rank_processes_free(struct rank_processes *processes);

/* send_policy.c */

/* Start it zeroed. */
struct send_policy {
    double spent; /* of the allowance, from 0 to about 1 */
    int64_t first_ms;
    int64_t refilled_ms;
    int64_t sent_ms;
    int64_t all_sent_ms;
    struct need sent_need;
    bool sent_final;
    int64_t overdrawn; /* for a small record: bytes beyond what its updates have earned */
    int64_t rose_ms;   /* when its node last had a much higher peak */
};

/* After a pass. `final` says that every rank has finished or ended. */
void send_policy_run(struct send_policy *policy, struct watch *watch, int64_t now, bool final);

#endif
