/* What Slurm set aside for the job on this host, from a rank's environment. */
#ifndef NODE_RESERVATION_H
#define NODE_RESERVATION_H

#include "base/common.h"

/* In MiB, from the flags of an srun that makes its own allocation, as Slurm then exports neither.
 */
#define MEM_PER_NODE_VARIABLE "MEMPROFILE_MEM_PER_NODE"
#define MEM_PER_CPU_VARIABLE "MEMPROFILE_MEM_PER_CPU"

/* Bytes; UNKNOWN outside Slurm, where memory is not scheduled, and for --mem=0. */
int64_t reservation_here(void);

#endif
