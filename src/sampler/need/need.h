/* What a node's ranks need besides their PSS. */
#ifndef SAMPLER_NEED_NEED_H
#define SAMPLER_NEED_NEED_H

#include "proc/cgroup.h"
#include "sampler/need/unmapped.h"
#include "sampler/rank_list.h"

/* The memory cgroup that the job has to itself on this host, if it has one. Start it zeroed. */
struct own_cgroup {
    const char *folder; /* interned; NULL if there is none */
    bool is_job;        /* a scheduler made it for the job, whatever is in it */
    int usage_file;
    int64_t usage, ranks_swap, read_ms; /* when `charge` was read */
    int64_t earlier_kernel; /* memory from before the launch, which is not in `charge` */
    struct cgroup_charge charge;
    int64_t checked_rss, checked_charge; /* the most at which `folder` was checked */
};

/* Bring `folder` and `charge` up to date, after the ranks were counted.
 * While nothing changes, this is one short read. */
void own_cgroup_sample(struct own_cgroup *own, struct rank_list *rank_list);

/* The sum over a node's ranks, two parts of it, and what it leaves out. Any may be UNKNOWN. */
struct pss_parts {
    int64_t pss;
    int64_t shmem;
    int64_t reclaimable;
    int64_t swap, hugetlb; /* with shared pages counted once, as far as that can be told */
};

/* The need now. The ranks must have been counted, and then the cgroup sampled. It fills in
 * the swap and hugetlb of `ranks`. */
struct need need_measure(const struct own_cgroup *own, struct unmapped *unmapped,
                         struct rank_list *rank_list, struct pss_parts *ranks);

#endif
