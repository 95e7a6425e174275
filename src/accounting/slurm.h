/* What sacct's text and its JSON have in common: states, and what a job's steps add up to. */
#ifndef ACCOUNTING_SLURM_H
#define ACCOUNTING_SLURM_H

#include "accounting/job_list.h"

/* Whether a job in this state has ended: "COMPLETED", "CANCELLED by 1001", a state that sacct cut
 * ("OUT_OF_ME+"), or its short code ("CD"), in either case. A cut state that could also be an
 * unfinished one ("COMPLET+") has not. `state` need not end in a NUL. */
bool slurm_state_is_finished(const char *state, size_t length);

/* Whether it is OUT_OF_MEMORY, in any of those forms. */
bool slurm_state_is_out_of_memory(const char *state, size_t length);

/* Tell the user how to mend a file that has jobs but none of their steps. */
void slurm_note_no_steps(struct job_list *list, const char *file);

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
