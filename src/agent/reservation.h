/* What Slurm set aside for the job on this host, from a rank's environment. */
#ifndef AGENT_RESERVATION_H
#define AGENT_RESERVATION_H

#include "base/common.h"

/* Bytes; UNKNOWN outside Slurm, where memory is not scheduled, and for --mem=0. */
int64_t reservation_here(void);

#endif
