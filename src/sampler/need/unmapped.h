/* Without a cgroup to count it: the job's shared memory that is not in its ranks' PSS. */
#ifndef SAMPLER_NEED_UNMAPPED_H
#define SAMPLER_NEED_UNMAPPED_H

#include "proc/shmem.h"
#include "sampler/rank_list.h"

/* The files and segments that one search found. */
struct candidates {
    struct candidate *first;
    struct table by_id;
    struct arena arena;
};

void candidates_release(struct candidates *candidates);

/* Start it zeroed. */
struct unmapped {
    struct mount_table mounts;
    struct candidates last;
    int64_t job_unix_ms; /* set this if the job may have begun before its oldest rank */
    int64_t launch_unix_ms;
    int64_t first_machine;         /* the machine's shared memory at the first search */
    int64_t machine, in_pss;       /* that, and the ranks', at the last */
    int64_t found, found_unmapped; /* by the last */
    int64_t spent_us, spent_at_ms;
};

/* The earliest time that a file can bear if a process of this age made it. */
int64_t unmapped_stamp_at_age(int64_t age_ms);

/* Bytes, given how much of the ranks' `pss` is shared memory. It searches only if that or the
 * machine's count has moved by 0.5% of `pss`, and then within a budget of CPU time. */
int64_t unmapped_sample(struct unmapped *unmapped, struct rank_list *rank_list, int64_t in_pss,
                        int64_t pss);

#endif
