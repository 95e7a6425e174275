/* A PBS or Torque job from its attributes, which the logs and qstat have in common. */
#ifndef ACCOUNTING_PBS_H
#define ACCOUNTING_PBS_H

#include "accounting/job_list.h"

enum pbs_key {
    PBS_USER,
    PBS_OWNER,
    PBS_START,
    PBS_END,
    PBS_EXEC_HOST,
    PBS_EXEC_VNODE,
    PBS_SLOTS,
    PBS_UNIQUE_NODES,
    PBS_NCPUS,
    PBS_NODECT,
    PBS_MEM,
    PBS_PMEM,
    PBS_USED_MEM,
    PBS_WALLTIME,
    PBS_SELECT,
    PBS_EXIT_STATUS,
    PBS_ACCOUNT,
    PBS_PROJECT,
    PBS_QUEUE,
    PBS_NAME,
    PBS_KEYS
};

/* The key that has this name in the logs, or -1. */
int pbs_find_key(const char *name);

/* Fill in a blank job that has its id. A value is NULL if it is absent, and times are Unix times.
 * The job's names point into the values. */
int pbs_read_job(const char *const values[static PBS_KEYS], struct job_list *list,
                 struct accounted_job *job, struct error *error);

#endif
