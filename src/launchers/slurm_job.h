/* Asking Slurm about a job, and starting a step beside what it runs. */
#ifndef LAUNCHERS_SLURM_JOB_H
#define LAUNCHERS_SLURM_JOB_H

#include "base/arena.h"
#include "base/error.h"
#include "base/words.h"
#include "record/entry.h"

/* As `job_command` and `read_job` in launcher.h. Slurm's variables are no word on a reservation: a
 * job inherits those of the one that submitted it, and a site's limits change what was typed. */
#define SLURM_JOB_COMMAND "scontrol --details show job"
bool slurm_read_job(char *answer, const char *id, struct arena *arena,
                    struct scheduler_verdict *verdict);

struct slurm_job {
    const char *id; /* the plain number, also for an element of an array */
    const char *name;
    struct words hosts;
    struct table reservations; /* by host; empty if a step beside the job cannot share its GPUs */
};

/* Take out of our environment whatever would change what follows: filters, defaults for srun, and
 * the description of another job. */
void slurm_forget_environment(void);

/* Find a running job of this user's, once: "12", "12_3" or "12+1". With `is_plain_id`, the number
 * is that of one element or component, even if a whole array or heterogeneous job has it too. */
int slurm_job_find(struct slurm_job *job, const char *id, bool is_plain_id, int64_t timeout_ms,
                   struct error *error);

/* The same from squeue's answer, which it cuts up and the job points into. */
int slurm_job_parse(struct slurm_job *job, const char *id, bool is_plain_id, char *answer,
                    struct error *error);

/* Add the words that run a program once on each of `hosts`, with one standard input for all. */
void slurm_step_command(struct words *command, const char *id, const struct words *hosts,
                        int32_t gpus, int64_t timeout_ms);

#endif
