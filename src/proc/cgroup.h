/* A process's memory cgroup, version 1 or 2. */
#ifndef PROC_CGROUP_H
#define PROC_CGROUP_H

#include "proc/procfs.h"
#include "record/entry.h"

/* Where the memory controller is mounted. A zeroed struct has not been looked up. */
struct cgroup_mount {
    int version; /* 1 or 2; UNKNOWN if there is no such mount */
    char *point;
    char *root; /* the cgroup that is mounted there */
};

void cgroup_mount_release(struct cgroup_mount *mount);

/* The folder of a process's cgroup, to be freed; or NULL. */
char *cgroup_find(struct procfs *fs, struct cgroup_mount *mount, pid_t pid);

/* The tightest limit on a folder or its ancestors, and the use of the cgroup that has it. */
struct cgroup_use cgroup_read_use(struct procfs *fs, const struct cgroup_mount *mount,
                                  const char *folder);

/* How many processes the out-of-memory killer has taken there, whichever limit made it act. If
 * `folder` is NULL or keeps no count, that of the whole machine. UNKNOWN before Linux 4.13. */
int64_t cgroup_oom_kills(struct procfs *fs, const struct cgroup_mount *mount, const char *folder);

#endif
