/* How the ranks' processes end, and the cgroups whose limits can end them. */
#ifndef SAMPLER_WATCH_OOM_H
#define SAMPLER_WATCH_OOM_H

#include "proc/cgroup.h"
#include "sampler/watch/watched.h"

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

/* A rank has lost a process. Send an incident if the out-of-memory killer or SIGKILL took it. */
void oom_explain_exit(struct oom *oom, struct watch *watch, const struct rank *rank,
                      int32_t wait_status);

#endif
