/* What sacct's text and its JSON have in common: states, and what a job's steps add up to. */
#ifndef ACCOUNTING_SLURM_H
#define ACCOUNTING_SLURM_H

#include "accounting/cells.h"
#include "accounting/format.h"

/* Whether a job in this state has ended: "COMPLETED", "CANCELLED by 1001", a state that sacct cut
 * ("OUT_OF_ME+"), or its short code ("CD"), in either case. A cut state that could also be an
 * unfinished one ("COMPLET+") has not. */
bool slurm_state_is_finished(struct cell state);

/* Whether it is OUT_OF_MEMORY, in any of those forms. */
bool slurm_state_is_out_of_memory(struct cell state);

/* Tell the user how to mend a file that has jobs but none of their steps. */
void slurm_note_no_steps(const struct source *source);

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

/* The names, for cell_among, of a step that mpirun starts on the nodes other than its own. */
#define DAEMON_STEPS "orted prted ompiprted"

/* Steps of one job. Start it zeroed, and free `launched`. */
struct step_group {
    int64_t script_bytes; /* the use of the batch or interactive step, or 0 */
    struct launched_step *launched;
    size_t count;
};

/* Given a job whose `used` is that of its largest step, set `node_mib` and `uneven`, and raise
 * `used` to the most that ran at once. Returns whether it rose. The steps may be reordered.
 *
 * If a job of several nodes used most outside these steps, its ranks may have been started without
 * Slurm, and `bound` becomes USE_LOWER_BOUND. */
bool step_sum_apply(struct accounted_job *job, const struct step_group *group);

#endif
