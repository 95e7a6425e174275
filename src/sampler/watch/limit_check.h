/* The node's side of memory limits. Estimates raise the suspicion; only true readings end a job. */
#ifndef SAMPLER_WATCH_LIMIT_CHECK_H
#define SAMPLER_WATCH_LIMIT_CHECK_H

#include "sampler/watch/watched.h"

/* Start it zeroed. */
struct limit_check {
    bool tripped;
    int64_t rest_until_ms; /* after a suspicion that came to nothing */
    int64_t told_pss;      /* the total that the collector last heard */
    int64_t allowance;     /* how much more the node may use before it must tell again */
    bool has_told;
};

/* After the ranks were sampled in a pass: send an incident or an alarm if one is due. */
void limit_check_run(struct limit_check *check, struct watch *watch, int64_t now);

/* How much the node can gain before a limit calls for a walk or an alarm; INT64_MAX without one. */
int64_t limit_check_headroom(const struct limit_check *check, const struct watch *watch);

/* Likewise after a pass: answer ORDER_TALLY or ORDER_CONFIRM. */
void limit_check_tally(struct limit_check *check, struct watch *watch, const struct order *order);

#endif
