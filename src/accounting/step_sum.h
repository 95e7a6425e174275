/* What a Slurm job's steps say together: which ran side by side, and what one node needed. */
#ifndef ACCOUNTING_STEP_SUM_H
#define ACCOUNTING_STEP_SUM_H

#include "accounting/job_list.h"

/* A step that srun launched and that has a use. Any other figure may be UNKNOWN. */
struct launched_step {
    int64_t bytes;
    int64_t start_s;
    uint32_t task_mib; /* of its largest task, or 0 */
    int32_t elapsed_s;
    int32_t tasks;
    int32_t nodes;
    int32_t cpus;
    bool has_daemons; /* its name says that its tasks are mpirun's daemons */
};

/* Whether this is the name of a step that mpirun starts on the nodes other than its own. */
bool step_name_is_daemon(const char *name, size_t length);

/* Given a job whose `used` is that of its largest step, set `node_mib` and `uneven`, and raise
 * `used` to the most that ran at once. Returns whether it rose. `script_bytes` is the use of the
 * batch or interactive step, or 0. The steps may be reordered.
 *
 * If a job of several nodes used most outside these steps, its ranks may have been started without
 * Slurm, and `bound` becomes USE_LOWER_BOUND. */
bool step_sum_apply(struct accounted_job *job, int64_t script_bytes, struct launched_step *steps,
                    size_t count);

#endif
