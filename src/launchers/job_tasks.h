/* A running job's processes, as its scheduler sees them. */
#ifndef LAUNCHERS_JOB_TASKS_H
#define LAUNCHERS_JOB_TASKS_H

#include "proc/process.h"

enum task_kind {
    TASK_NONE,   /* the scheduler did not start it for this job */
    TASK_SCRIPT, /* the batch script */
    TASK_OF_STEP,
    TASK_HIDDEN, /* either, but its environment is unreadable or overwritten */
    TASK_HELPER, /* a prolog, an epilog, an orphan, or what holds a place for logins */
};

/* `environment` is the process's, or NULL. */
enum task_kind job_task_kind(struct procfs *fs, const char *job, const struct identity *process,
                             char *const *environment);

/* Whether it is a daemon of the scheduler that runs a step of this job. */
bool job_has_daemon(struct procfs *fs, const char *job, pid_t pid);

#endif
