/* A process and its descendants, and their memory taken together. */
#ifndef SAMPLER_TREE_H
#define SAMPLER_TREE_H

#include "proc/process.h"
#include "record/entry.h"

struct member {
    struct identity identity;
    pid_t task;   /* where its memory can be read; 0 until it is first counted */
    bool borrows; /* it may use another member's address space, and is not counted while it does */
    bool refused; /* the last walk could not read it */
    struct counters now;
    int64_t inherited; /* anonymous memory that it probably still shares with its parent */
    int64_t walk_anon; /* what the last walk found */
    int64_t walk_pss;  /* 0 if it could not read it */
    /* The most shared memory that a walk has found, and the part of it that was in others' PSS. */
    int64_t most_shmem;
    double shared_with_others;
    /* The highest count whose time is known closely. */
    int64_t high_us, high_rss, high_anon;
};

/* What the cheap counters have seen change since this was zeroed. */
struct tree_change {
    int64_t stirred;   /* bytes whose sharing may have changed: forks, exits, copies on write */
    int64_t spike_rss; /* the tree's RSS at a peak since the last pass, or 0 */
    int64_t lost_rss;  /* of the largest process that has gone, or 0 */
    bool lost_root;    /* rank_list_count's: the rank's first process is among those gone */
    pid_t lost_pid;
    int32_t lost_status; /* its wait status, or UNKNOWN */
};

/* What the last walk found, besides PSS. */
struct tree_walked {
    int64_t reclaimable;  /* the part of PSS that was */
    double swap_repeated; /* the fraction of the swap counters that forks count again */
    int64_t private_hugetlb;
    int64_t shared_hugetlb;  /* of the member that has most */
    bool forks_hold_nothing; /* of their own */
    int64_t maybe_copied;    /* by forks since then, going by their page faults */
};

/* A zeroed struct is an empty tree. */
struct tree {
    struct member *members; /* parents before children */
    size_t count;
    struct counters sum; /* `hwm` is that of the largest member */
    int64_t inherited;
    int64_t file;        /* sum.file, without what forks probably have in common with the others */
    double false_copies; /* the fraction of such faults that a walk last found to copy nothing */
    struct tree_walked walked;
};

/* The body must not add members. */
#define FOR_EACH_MEMBER(item, tree)                                                                \
    for (struct member * (item) = (tree)->members;                                                 \
         (item) && (item) < (tree)->members + (tree)->count; (item)++)

void tree_release(struct tree *tree);
int tree_add(struct tree *tree, const struct identity *identity);
const struct member *tree_find(const struct tree *tree, pid_t pid);

/* The member with the highest RSS. The tree must not be empty. */
const struct member *tree_largest(const struct tree *tree);

/* Take out a member and its descendants. */
void tree_prune(struct tree *tree, pid_t pid);

/* Read the cheap counters, drop the members that have gone, and add to `change`. */
void tree_count(struct tree *tree, struct procfs *fs, struct tree_change *change);

/* The highest RSS of one member, given the most that the tree is known to have held. */
int64_t tree_high_water(const struct tree *tree, int64_t known_rss);

/* The least PSS that the refused members can have, by their counters. */
int64_t tree_refused_pss(const struct tree *tree);

struct tree_reading {
    struct memory memory;
    int64_t anon_drift; /* what was allocated since the members were counted */
    int refusal; /* the errno of a member that cannot be read and is no passing helper, or 0 */
    int failure; /* an errno if none could be read, and `memory` has only the counters; or 0 */
};

/* Walk the page tables of the members as last counted. With a refusal, PSS is a lower bound. A fork
 * or an exit that moves much PSS between members fails with ESRCH, unless the caller `insists`. */
struct tree_reading tree_walk(struct tree *tree, struct procfs *fs, bool insists);

/* What a second look at the counters shows, member by member: one child's gain would hide another's
 * loss. The tree stays as it was. */
struct tree_motion {
    int64_t shared;    /* file and shared pages, mapped or unmapped since they were counted */
    int64_t unmapped;  /* the shared memory among those that was unmapped */
    int64_t shareable; /* what was mapped both then and now */
    int64_t freed;     /* anonymous pages, since they were walked */
};

struct tree_motion tree_motion(const struct tree *tree, struct procfs *fs);

/* Its swap, with what forks share counted once. */
int64_t tree_swap(const struct tree *tree);

/* Whether any forks are so new and empty that they may be gone before they can be read. They are
 * then left out, and the other members' anonymous pages count in full. */
bool tree_forks_are_passing(const struct tree *tree);

/* Why a walk failed with this errno, for the user. */
const char *tree_problem(int error_number);

/* Its RSS with each member at its high-water mark; 0 if none has fallen from that. */
int64_t tree_earlier_rss(const struct tree *tree);

#endif
