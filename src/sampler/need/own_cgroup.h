/* The memory cgroup that the job has to itself on this host, if it has one. */
#ifndef SAMPLER_NEED_OWN_CGROUP_H
#define SAMPLER_NEED_OWN_CGROUP_H

#include "proc/cgroup.h"
#include "sampler/rank_list.h"

/* Start it zeroed. */
struct own_cgroup {
    struct cgroup_mount mount;
    char *folder; /* NULL if there is none */
    bool is_job;  /* a scheduler made it for the job, whatever is in it */
    int usage_file;
    int64_t usage, ranks_swap, read_ms; /* when `charge` was read */
    int64_t earlier_kernel; /* memory from before the launch, which is not in `charge` */
    struct cgroup_charge charge;
    int64_t checked_rss, checked_charge; /* the most at which `folder` was checked */
};

void own_cgroup_release(struct own_cgroup *own);

/* Bring `folder` and `charge` up to date, after the ranks were counted.
 * While nothing changes, this is one short read. */
void own_cgroup_sample(struct own_cgroup *own, const struct rank_list *rank_list, pid_t daemon);

#endif
