/* The steps of Slurm's jobs: matching them with their jobs, and what they add up to. */
#ifndef ACCOUNTING_SLURM_H
#define ACCOUNTING_SLURM_H

#include "accounting/source.h"
#include "base/text.h"

/* Whether a step of this name is one that Slurm starts itself. sacct may have cut the name. */
static inline bool slurm_is_own_step(const char *name)
{
    return text_is_one_of(name,
                          (const char *[]){"batch", "extern", "interactive", "interacti+", NULL});
}

enum step_trait {
    STEP_ADDED = 1 << 0,    /* its use adds the peaks of several tasks */
    STEP_ONE_TASK = 1 << 1, /* its use is one task's, and it may have had more */
    STEP_LAUNCHED = 1 << 2, /* it has a use, and is not the batch, extern or interactive step */
    STEP_CUT = 1 << 3,      /* sacct cut a figure */
    STEP_BAD = 1 << 4,      /* a figure could not be read */
    STEP_BATCH = 1 << 5,
    STEP_SCRIPT = 1 << 6,  /* the batch or the interactive step */
    STEP_KILLED = 1 << 7,  /* for its memory */
    STEP_DAEMONS = 1 << 8, /* its name says that its tasks are mpirun's daemons */
};

/* Only a launched step has more than a use and traits. Any of that may be UNKNOWN. */
struct slurm_step {
    int64_t bytes; /* 0 if none was recorded */
    int64_t start_s;
    uint32_t traits;
    uint32_t task_mib; /* of its largest task, or 0 */
    int32_t elapsed_s;
    int32_t tasks;
    int32_t nodes;
    int32_t cpus;
};

/* Steps of one job. */
struct step_group {
    int64_t bytes;        /* of the largest */
    int64_t script_bytes; /* of the batch or interactive step, or 0 */
    uint32_t traits;      /* STEP_ADDED is the largest's, and the others are any one's */
    struct slurm_step *launched;
    size_t count;
};

/* Given a job whose `used` is that of its largest step, set `node_mib` and `uneven`, and raise
 * `used` to the most that ran at once. Returns whether it rose. The steps may be reordered.
 *
 * If a job of several nodes used most outside these steps, its ranks may have been started without
 * Slurm, and `bound` becomes USE_LOWER_BOUND. */
bool step_sum_apply(struct accounted_job *job, const struct step_group *group);

/* Add the job of the row to the list. Its use, its bound and any missing reason to skip it come at
 * the end. With NULL, no further step belongs to the last job by its place alone. */
void steps_add_job(struct source *source, struct accounted_job *job);

/* The id of that job, or "". */
const char *steps_last_job(struct source *source);

/* The row's id is that of the step's job. */
void steps_add(struct source *source, const struct slurm_step *step);

/* Complete the jobs, report steps that have none, and free everything. */
void steps_finish(struct source *source);

#endif
