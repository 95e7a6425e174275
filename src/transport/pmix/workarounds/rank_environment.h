/* rank-environment, for PMIx 3.2 to 6: a job's -x LD_PRELOAD=... replaces the daemon's own, and
 * what is in the daemon's own reaches other daemons too. PMIx is shown each rank's final
 * environment just before the fork, so this wraps an entry in its private table of network
 * handlers. */
#ifndef TRANSPORT_PMIX_WORKAROUNDS_RANK_ENVIRONMENT_H
#define TRANSPORT_PMIX_WORKAROUNDS_RANK_ENVIRONMENT_H

/* Put the library that samples allocations first in the LD_PRELOAD of this daemon's ranks, if this
 * host has it. The hook goes last, to keep both out of containers and of other jobs. Call it before
 * any rank starts. */
void rank_environment_add_stacks(void);

#endif
