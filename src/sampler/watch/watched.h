/* What a watching sampler keeps, and the parts that do the watching. Each part's file says what it
 * is for, and watcher.c runs them in turn. */
#ifndef SAMPLER_WATCH_WATCHED_H
#define SAMPLER_WATCH_WATCHED_H

#include "sampler/local_node.h"
#include "sampler/stacks/table_copy.h"
#include "sampler/watch/series.h"

/* A rank's last true reading, from which its PSS is estimated. */
struct last_walk {
    int64_t time_ms; /* 0 before the first */
    int64_t cost_us;
    int64_t pss; /* UNKNOWN if it was refused */
    int64_t rss;
    int64_t counted_rss; /* what the counters said of that */
    int64_t model;
    int64_t shmem_error; /* the shared part of PSS, less the model's */
    int64_t nameless;    /* shared memory that no other process could open */
    int64_t reclaimable;
    int64_t churn;    /* the pool's */
    int64_t surprise; /* its PSS less what was expected of it; 0 if nothing was */
    int64_t stirred;  /* since then */
    int spoiled;      /* walks in a row, since then */
};

/* Of one rank. */
struct watched {
    struct last_walk walk;
    bool walked_now;
    int64_t highest_walk;
    int64_t file, shmem; /* its counters as the pool last saw them */
    const char *problem; /* why some process was ever unreadable */
    struct series series;
    struct rank_processes *processes; /* NULL until it has had several */
    struct point sample;              /* this pass's */
    struct point previous;            /* the one before */
    struct point when_told;           /* its first since it was told to end; zero until then */
    struct pulse pulses[2];           /* enough for a program and its wrapper */
    bool keeps_descriptors; /* without, each pass opens files, and only a pass notices its end */
    int busy_passes;        /* for this many more, its counters are taken to have changed */
    bool exit_examined;     /* that of its first process */
    int64_t noise;          /* of its counters, when it was last sampled */
    int64_t faulted;        /* the least that it and its reaped children touched since then */
    int64_t moved_ms;       /* when its PSS last did, by 0.1% */
    int64_t rest_rss;       /* its size when the node last changed */
    int64_t most_swap, most_hugetlb;
    int64_t moved;               /* walk_error_correct's, between its two rounds */
    int64_t ended_ms;            /* or UNKNOWN */
    int exit_watch;              /* or -1 */
    struct known_cgroup *cgroup; /* NULL until it has been looked up */
    int64_t cgroup_rss;          /* its size then */
    struct series *gpu;          /* NULL until it has had GPU memory */
    int64_t gpu_least;           /* the known part of that, at the last answer */
    const char *gpu_problem;     /* why that has been unknown, if it ever has */
};

/* What the node's ranks have resident and may share with each other. */
struct pool {
    int64_t file_sum, file_largest;
    int64_t shmem_sum;
    int64_t shmem_distinct; /* counting each page once */
    int64_t system_shmem;   /* the cgroup's or the machine's, or UNKNOWN */
    bool by_cgroup;
    int64_t churn; /* all the changes so far, added up */
};

struct pace {
    int64_t credit_us; /* of CPU time, for walks */
    int64_t credited_ms;
    int64_t churn;     /* the pool's, then */
    int64_t calm_ms;   /* the last pass before which little was mapped or unmapped */
    int64_t rest_ms;   /* since when nothing has changed */
    int64_t outside;   /* the memory outside PSS, then */
    int64_t fill_rate; /* the most bytes that the node's CPUs could take in a millisecond */
};

struct limit_check {
    bool tripped;
    int64_t rest_until_ms; /* after a suspicion that came to nothing */
    int64_t told_pss;      /* the total that the collector last heard */
    int64_t allowance;     /* how much more the node may use before it must tell again */
    bool has_told;
};

struct oom {
    struct known_cgroup *cgroups;
    int64_t read_ms;  /* when they last were */
    int64_t read_rss; /* the node's highest at such a time */
    bool told_of_kill;
};

struct peak_need {
    struct need parts;
    int64_t highest_pss;
    int64_t last_unmapped;
    int64_t last_outside; /* that, swap and hugetlb */
    int64_t level;        /* the total for which parts.reclaimable was taken */
    bool is_settled;      /* by walks at that level */
};

/* The first six are totals of PSS. */
struct new_highs {
    int64_t latest;
    int64_t read;   /* the highest of a detailed reading */
    int64_t told;   /* the highest that was read, or told of since the last reading */
    int64_t rested; /* the same, of those that it rested on */
    int64_t sites;  /* the highest whose sites were rebuilt, or were read while in use */
    int64_t peak;   /* the most that the node may have had since the last was rebuilt */
    int64_t before_peak_ms, peak_ms; /* the passes around that */
    bool peak_is_told;
    struct period told_moment;
    int64_t messages;
};

struct gpu_watch {
    struct gpu_use highest; /* a device's `job` is its highest known, whatever its problem */
    const char *outage;     /* why the driver says nothing now */
    bool has_held;          /* some rank has had GPU memory */
    bool has_risen;         /* since the peaks were last described */
    bool has_news;          /* the same, for a change other than a higher figure */
    int64_t first_ms;       /* when a rank first ran; 0 before */
    bool has_heard;
    bool has_noted_gap;
    bool has_noted_limit;
};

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

/* The node's own timelines. */
enum node_series {
    NODE_DAEMON,
    NODE_RANKS, /* their sum */
    NODE_GPU,
    NODE_CHARGE,
    NODE_SWAP,
    NODE_HUGETLB,
    NODE_SERIES
};

struct watch {
    struct local_node *local;
    struct rank_list *ranks;         /* the node's */
    const struct sampling *sampling; /* likewise */
    int64_t now;                     /* the time of this pass, or of the last */
    int64_t before_ms;               /* of the one before; 0 at the first */
    struct series series[NODE_SERIES];
    struct cgroup_use cgroup;
    int64_t unseen_rss;
    int64_t ceiling; /* the most PSS that the ranks can have had together since the pass before */
    int64_t cpu_us;  /* kept only if the policy says that the thread is shared */
    int64_t walks;
    size_t running;
    int64_t first_ms;      /* of the first pass */
    int64_t rank_ended_ms; /* when one last did, or began to; 0 if none has */
    bool is_resting;       /* the interval before this pass was lengthened */
    bool urgent;    /* something happened that must be sent before the node can be torn down */
    int64_t grants; /* how many more ranks may keep descriptors */
    int events;
    int64_t daemon_walk_ms, daemon_walk_rss;
    struct pool pool;
    struct pace pace;
    struct limit_check check;
    struct oom oom;
    struct peak_need need;
    struct new_highs highs;
    struct gpu_watch gpu;
    struct send_policy policy;
};

/* Whether its `watched` holds a sample of this pass. */
static inline bool rank_is_sampled(const struct rank *rank)
{
    return rank_is_running(rank) && rank->watched;
}

/* Whether it is watched, and was not seen to have ended in an earlier pass. */
static inline bool rank_is_followed(const struct rank *rank)
{
    return rank->watched && rank->watched->ended_ms == UNKNOWN;
}

static inline struct rank *next_sampled(const struct watch *watch, size_t position)
{
    while (position < watch->ranks->count && !rank_is_sampled(watch->ranks->ranks[position]))
        position++;
    return rank_list_at(watch->ranks, position);
}

#define FOR_EACH_SAMPLED(item, watch)                                                              \
    for (struct rank * (item) = next_sampled(watch, 0); item;                                      \
         (item) = next_sampled(watch, (item)->position + 1))

/* watcher.c */

/* `events` is an epoll descriptor, to which each rank's end is added with a NULL pointer. NULL if
 * memory ran out. */
struct watch *watcher_create(struct local_node *local, int events);
void watcher_destroy(struct watch *watch);

/* Sample everything, enforce the limits, and send what is due. `tally` is an order to answer with
 * this pass's figures, or NULL. A pass is `routine` if only the interval calls for it, and may then
 * pass over sleeping processes. */
void watcher_pass(struct watch *watch, int64_t now, const struct order *tally, bool routine);

/* estimate.c */

/* After the counters were read: give each running rank its estimated sample. */
void estimate_ranks(struct watch *watch);

/* Take a true reading of a rank in this pass, whatever the budget, unless it has had one. If the
 * rank changes under the walk, it keeps its estimate. */
void watch_walk(struct watch *watch, struct rank *rank);

/* The sum of the running ranks' samples in this pass. */
struct point watch_total(const struct watch *watch);

/* What the estimate takes forks to have copied since the walk. It is only a guess. */
int64_t estimate_copied(const struct tree *tree);

/* The part of PSS that is shared memory. */
int64_t estimate_shmem(const struct pool *pool, const struct rank *rank);

/* How far processes outside the job could move its PSS: by leaving what they share with it, or by
 * mapping its files and named segments as often as the job does. */
int64_t estimate_exposed(const struct pool *pool, const struct rank *rank);

/* How many bytes may have changed hands since the walk, with no counter to say whose they are. */
int64_t estimate_doubt(const struct pool *pool, const struct rank *rank);

/* pace.c */

/* Give true readings to the ranks that need them most, within the CPU budget. */
void pace_walk(struct watch *watch);

/* After the ranks were sampled in a pass, and before their changes are recorded. */
void pace_take(struct watch *watch);

/* How long after the last pass the next is due. An order can shorten that. */
int64_t pace_interval(const struct watch *watch);

/* limit_check.c */

/* After the ranks were sampled in a pass: send an incident or a tally if one is due. `order` is
 * NULL, or an ORDER_TALLY or ORDER_CONFIRM to answer. */
void limit_check_run(struct watch *watch, const struct order *order);

/* How much the node can gain before a limit calls for a walk or a tally; INT64_MAX without one. */
int64_t limit_check_headroom(const struct watch *watch);

/* walk_error.c */

/* The most by which this pass's walks overstate a rank. */
int64_t walk_error_bound(struct watch *watch, const struct rank *rank);

/* After the pass's last walk. Where one exceeds its estimate and pages have changed hands since the
 * counters were read, believe only what those pages cannot explain. Otherwise the change would
 * count twice, now and when the counters show it, and make a false peak. A low walk is left as it
 * is: it makes none, and it is what corrects an estimate that another job's shared memory has
 * raised. */
void walk_error_correct(struct watch *watch);

/* exits.c */

/* Follow the running ranks' cgroups, and keep the fullest state seen in watch->cgroup. */
void exits_follow_cgroups(struct watch *watch);

/* For every rank that has lost a process in this pass. */
void exits_explain(struct watch *watch);

/* A process of the rank, now gone or going, reached this RSS. */
void exits_note_peak(struct rank *rank, int64_t max_rss);

/* timelines.c */

/* The ranks and their sum, as sampled in this pass. A rank that has gone is marked as ended. */
void timelines_take_ranks(struct watch *watch);

/* After that: note the node's highest need, and follow what its PSS leaves out. */
void timelines_take_need(struct watch *watch);

/* Sample the daemon, if that is due. */
void timelines_take_daemon(struct watch *watch);

/* new_highs.c */

/* After the ranks were sampled in a pass. Only a `routine` one can show that they are at rest. */
void new_highs_run(struct watch *watch, bool routine);

/* Answer an order for a reading in detail. */
void new_highs_obey(struct watch *watch, const struct order *order);

/* A rank is about to exit. Read in detail what is higher than all that was read so far. */
void new_highs_finish(struct watch *watch);

/* gpu_timelines.c */

/* Between passes: a gpu_listener, whose context is the watch. */
void gpu_timelines_take(void *context, const struct gpu_use *use);

/* After the ranks were sampled in a pass: end the timelines of those that have ended. */
void gpu_timelines_settle(struct watch *watch);

/* gpu_peaks.c */

/* Take in an answer, or a problem, with its texts in the arena. A share that was unknown stays so
 * until its rank is seen to hold something: a 0 before or after says nothing of its peak. */
void gpu_peaks_take(struct gpu_watch *peaks, const struct gpu_use *use, struct arena *arena);

/* For an update: zeroed if nothing has changed since the last call. Its arrays are the arena's. */
struct gpu_use gpu_peaks_describe(struct gpu_watch *peaks, const struct rank_list *rank_list,
                                  struct arena *arena);

/* rank_processes.c */

/* After all the walks of a pass. */
void rank_processes_take(struct watch *watch);

/* Give the track its processes, unless they have moved by less than this share of the rank since
 * they were last given. They stay valid until the next pass. `processes` may be NULL. */
void rank_processes_describe(struct rank_processes *processes, int64_t least_ppm,
                             struct track *track);
void rank_processes_release(struct rank_processes *processes);

/* send_policy.c */

/* At the end of a pass. `final` says that every rank has finished or ended. */
void send_policy_run(struct watch *watch, bool final);

#endif
