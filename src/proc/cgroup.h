/* A process's memory cgroup, version 1 or 2. */
#ifndef PROC_CGROUP_H
#define PROC_CGROUP_H

#include <limits.h>

#include "proc/procfs.h"
#include "record/entry.h"

/* The folder of a process's cgroup, or "" if none is known. False if the process is exiting. */
bool cgroup_find(struct procfs *fs, pid_t pid, char folder[static PATH_MAX]);

/* The tightest limit on a folder or its ancestors, and the use of the cgroup that has it. */
struct cgroup_use cgroup_read_use(struct procfs *fs, const char *folder);

/* How many processes the out-of-memory killer has taken there, whichever limit made it act. If
 * `folder` is "" or keeps no count, that of the whole machine. UNKNOWN before Linux 4.13. */
int64_t cgroup_oom_kills(struct procfs *fs, const char *folder);

/* Cut a folder back to the nearest that keeps a charge. False if that is the whole machine's. */
bool cgroup_cut_to_charged(struct procfs *fs, char *folder);

/* Whether `accepts` is true of every process in a cgroup and below it. It must not read from `fs`,
 * and is given 0 for a process in another namespace. */
bool cgroup_all_processes(struct procfs *fs, const char *folder, procfs_pid_visitor *accepts,
                          void *context);

/* All that is charged, cache included, or UNKNOWN. `kept` is as for procfs_reread. */
int64_t cgroup_usage(struct procfs *fs, const char *folder, int *kept);

/* Version 1 cannot tell the kernel's own caches from the rest of its memory. */
struct cgroup_charge {
    int64_t used; /* with swap, and without reclaimable cache */
    int64_t shmem;
    int64_t mapped; /* files and shared memory that some process maps */
    int64_t kernel;
    int64_t swap;
};
#define CGROUP_CHARGE_UNKNOWN ((struct cgroup_charge){UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN})

/* Split what cgroup_usage has just returned. */
struct cgroup_charge cgroup_read_charge(struct procfs *fs, const char *folder, int64_t usage);

#endif
