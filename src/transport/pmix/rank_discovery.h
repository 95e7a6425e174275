/* Keeps a sampler's ranks in step with the daemon's table of local processes. */
#ifndef TRANSPORT_PMIX_RANK_DISCOVERY_H
#define TRANSPORT_PMIX_RANK_DISCOVERY_H

#include "sampler/sampler.h"

/* Zero it, then set `sampler`. */
struct rank_discovery {
    struct sampler *sampler;
    struct arena announced; /* the steps that the collector has been told of */
    struct pid_scan scan;
    pid_t newest_child;
    int looks_owed;
    bool launched;  /* the job is running, though perhaps not here */
    bool unsettled; /* a rank is listed that has not started */
    int64_t pause_ms;
    int64_t next_ms;
};

/* Ask the daemon now. */
void rank_discovery_refresh(struct rank_discovery *discovery);

/* Ask it if that is due. Returns when to call again. */
int64_t rank_discovery_run(struct rank_discovery *discovery);

#endif
