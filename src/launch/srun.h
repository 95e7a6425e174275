/* What a running srun shows of itself in /proc. Asking Slurm would load its controller, and could
 * keep the head waiting. */
#ifndef LAUNCH_SRUN_H
#define LAUNCH_SRUN_H

#include "proc/process.h"

struct srun_request {
    int64_t mib; /* or UNKNOWN */
    bool per_cpu;
};

/* Its --mem or --mem-per-cpu. UNKNOWN without either, in a heterogeneous job, and inside an
 * allocation, where they size the step and not the reservation. */
struct srun_request srun_memory_request(struct procfs *fs, pid_t pid);

/* Whether this process is an srun that has left the queue. */
bool srun_has_launched(struct procfs *fs, const struct identity *process);

#endif
