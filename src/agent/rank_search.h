/* Finding a running job's ranks in /proc, and those that start later, for a sampler. */
#ifndef AGENT_RANK_SEARCH_H
#define AGENT_RANK_SEARCH_H

#include "agent/target.h"
#include "sampler/sampler.h"

/* Zero it, then set the first three fields. */
struct rank_search {
    struct target *target;
    struct local_node *local; /* the sampler's, whose arena holds the lists */
    struct sampler *sampler;
    struct step *steps; /* some are found before the node can be introduced */
    size_t step_count, announced;
    struct identity *daemons;
    size_t daemon_count;
    pid_t *unsettled;
    size_t unsettled_count;
    struct pid_scan scan;
    bool knows_start; /* of a scheduler's job */
    bool has_begun;
};

/* The first look. It gives the sampler its daemon, and introduces the node. */
void rank_search_begin(struct rank_search *search);

/* If `thorough`, by a scan of all; otherwise by trying only new pids. */
void rank_search_continue(struct rank_search *search, bool thorough);

/* Whether no rank is left, and none can come. A scheduler's job may end without a sign here. */
bool rank_search_is_over(struct rank_search *search);

/* Whether any rank's first process still runs. */
bool rank_search_has_running(struct rank_search *search);

#endif
