/* Learning at once that a process has ended, and how, without reaping it. */
#ifndef PROC_EXIT_H
#define PROC_EXIT_H

#include <sys/types.h>

#include "base/common.h"

struct exit_report {
    int32_t wait_status; /* or UNKNOWN */
    int64_t max_rss;     /* of it or its largest descendant, from before its exec too; or UNKNOWN */
};

/* A descriptor that becomes readable when the process ends; -1 before Linux 5.3. */
int exit_watch(pid_t pid);

/* A process lets go of its memory before it can be waited for, and freeing takes time. Wait for
 * that, briefly. */
void exit_await(int watch);

/* Whether this is a child of ours that has not ended. */
bool exit_child_is_running(pid_t pid);

/* What can still be learned. Both are known while it is our own child and not yet reaped; after
 * that, Linux 6.15 keeps the status for `watch`, which may be -1. */
struct exit_report exit_examine(pid_t pid, int watch);

/* The largest RSS that any reaped child of this process reached. */
int64_t exit_largest_reaped(void);

#endif
