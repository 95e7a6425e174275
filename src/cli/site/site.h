/* What `memprofile site start`, as root, hands to the job's sampler. */
#ifndef CLI_SITE_SITE_H
#define CLI_SITE_SITE_H

#include <signal.h>

#include "base/common.h"

/* From root, it tells the sampler that the job has ended. */
#define SITE_STOP_SIGNAL SIGUSR1

struct site_job {
    const char *id;
    const char *host; /* the scheduler's name for this one */
    const char *spool;
    bool explains_kills;
    int lock; /* `site stop` waits until this is closed */
};

/* Write this node's part of the job's record, until the job has ended. Call it as the job's user,
 * with SITE_STOP_SIGNAL blocked. */
void site_watch(const struct site_job *job);

#endif
