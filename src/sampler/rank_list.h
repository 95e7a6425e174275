/* The ranks of one node, and which of the node's processes belong to each. */
#ifndef SAMPLER_RANK_LIST_H
#define SAMPLER_RANK_LIST_H

#include "base/arena.h"
#include "sampler/tree.h"

/* How to know an orphan as a rank's. The kernel forgets who forked it, but it keeps the variables
 * by which the launcher, or `memprofile run`, told that rank from every other process. */

enum rank_tag {
    TAG_JOB, /* the scheduler's */
    TAG_RUN,
    TAG_LAUNCH,
    TAG_RANK, /* with its step */
    TAG_COUNT
};

struct rank_tags {
    uint64_t parts[TAG_COUNT]; /* hashes; 0 where the environment does not say */
};

/* Whether it is a launcher, a daemon or our agent. A rank may start one, but it works for others.
 */
bool process_serves_others(const struct identity *process);

struct rank {
    const char *step; /* interned in the list's arena */
    int32_t number;
    size_t position;       /* in the list */
    pid_t pid;             /* 0 until it starts */
    struct identity root;  /* its first process, as it was entered */
    struct rank_tags tags; /* read once that has called exec */
    int tags_tries;
    bool awaits_exec; /* its first process is still a copy of the daemon */
    bool started;     /* it has been counted */
    bool predates_sampler;
    int64_t earlier_hwm; /* for one that does, its RSS at a peak before the first count; or 0 */
    const char *problem; /* why part of it is out of our sight, if its transport knows of any */
    bool is_closed;      /* it has ended, and left no orphan */
    bool is_told_to_end;
    bool is_late_caller;       /* of the mark that is being read */
    bool finishing;            /* it has said that it is about to exit */
    struct tree tree;          /* empty before it starts and after it ends */
    struct tree_change change; /* gathered by rank_list_count until the watcher takes it */
    struct watched *watched;   /* the watcher's own; NULL without one */
};

/* Zero it, then set `fs`. */
struct rank_list {
    struct procfs *fs;
    struct rank **ranks;
    size_t count;
    struct rank daemon; /* not among them, and without its descendants; its pid is 0 for none */
    struct arena arena; /* for all that lasts as long as the sampler */
    struct identity *excluded;
    size_t excluded_count;
    pid_t *ancestors; /* of the ranks: the kernel gives an orphan to one of them */
    size_t ancestor_count;
    struct pid_scan scan;
    bool must_scan;
};

static inline struct rank *rank_list_at(const struct rank_list *rank_list, size_t position)
{
    return position < rank_list->count ? rank_list->ranks[position] : NULL;
}

#define FOR_EACH_RANK(item, list)                                                                  \
    for (struct rank * (item) = rank_list_at(list, 0); item;                                       \
         (item) = rank_list_at(list, (item)->position + 1))

void rank_list_release(struct rank_list *rank_list);

void rank_list_set_daemon(struct rank_list *rank_list, pid_t pid);

/* Enter a rank, with pid 0 if it has not started. Entering it again is harmless, and gives a pid
 * to one that had none. Returns NULL if memory ran out. */
struct rank *rank_list_enter(struct rank_list *rank_list, const char *step, int32_t number,
                             pid_t pid);

/* Take a process and its descendants out of their rank, and keep them out of every rank. It can
 * still be entered as a rank itself. */
void rank_list_exclude(struct rank_list *rank_list, pid_t pid);

/* Find new descendants and orphans. If `thorough`, by a scan of all; otherwise by trying only new
 * pids. */
void rank_list_discover(struct rank_list *rank_list, bool thorough);

/* Read one rank's cheap counters. */
void rank_list_count(struct rank_list *rank_list, struct rank *rank);

/* The sums of the ranks' RSS, swap, hugetlb and page tables, as they were last counted. */
struct counters rank_list_sum(const struct rank_list *rank_list);

/* That of the oldest rank; UNKNOWN until one has started. */
int64_t rank_list_age_ms(const struct rank_list *rank_list);

/* Whether there are ranks, and the first process of each is finishing or has ended. */
bool rank_list_all_finishing(const struct rank_list *rank_list);

/* The rank with this name, or NULL. */
struct rank *rank_list_find(const struct rank_list *rank_list, const char *step, int32_t number);

/* The rank that a process belongs to, or NULL. */
struct rank *rank_list_owner(const struct rank_list *rank_list, pid_t pid);

/* Whether a process exists, and is not the job's: a rank, an ancestor of one, a process of ours, or
 * what the daemon or `run` started. It may be called while a file is being read. */
bool rank_list_is_stranger(const struct rank_list *rank_list, pid_t pid);

static inline bool rank_is_running(const struct rank *rank)
{
    return rank->started && rank->tree.count > 0;
}

/* Its first process has, which is its end to the launcher. Helpers may live on. */
static inline bool rank_root_has_ended(const struct rank *rank)
{
    return rank->pid && (rank->tree.count == 0 || rank->tree.members[0].identity.pid != rank->pid);
}

static inline bool rank_has_ended(const struct rank *rank)
{
    return rank->pid && rank->tree.count == 0;
}

#endif
