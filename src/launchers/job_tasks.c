/* Slurm names a step in its daemon's title, which everybody can read: "slurmstepd: [12.batch]". */
#include "launchers/job_tasks.h"

#include <string.h>

#include "base/text.h"
#include "launchers/launcher.h"

#define TITLE "slurmstepd: ["

/* What follows the job's name in the title, valid until the next read; or NULL. */
static const char *step_of_daemon(struct procfs *fs, const char *job, pid_t pid)
{
    const char *title = procfs_read(fs, "/proc/%d/cmdline", pid);

    if (!title || !text_starts_with(title, TITLE) || !text_starts_with(title + strlen(TITLE), job))
        return NULL;
    title += strlen(TITLE) + strlen(job);
    return *title == '.' ? title + 1 : NULL;
}

bool job_has_daemon(struct procfs *fs, const char *job, pid_t pid)
{
    return step_of_daemon(fs, job, pid) != NULL;
}

/* /proc may hide the daemon. A script may have the variables of the step that submitted it. */
enum task_kind job_task_kind(struct procfs *fs, const char *job, const struct identity *process,
                             char *const *environment)
{
    const char *step = step_of_daemon(fs, job, process->parent);
    pid_t task = environment_number(environment, "SLURM_TASK_PID");

    if (step && text_starts_with(step, "extern"))
        return TASK_HELPER;
    if (task == process->pid && text_equal(launcher_scheduler_job(environment), job))
        return (step ? text_starts_with(step, "batch")
                     : !environment_get(environment, "SLURM_STEP_ID"))
                   ? TASK_SCRIPT
                   : TASK_OF_STEP;
    if (!step)
        return TASK_NONE;
    return task == UNKNOWN ? TASK_HIDDEN : TASK_HELPER;
}
