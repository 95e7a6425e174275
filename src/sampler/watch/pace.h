/* What watching may cost: which ranks are walked, and how long the sampler sleeps. Waking is most
 * of what steady ranks cost, so the interval lengthens while they are at rest, unless that could
 * hide a peak or let them pass a limit. */
#ifndef SAMPLER_WATCH_PACE_H
#define SAMPLER_WATCH_PACE_H

#include "sampler/watch/watched.h"

/* Which ranks get a true reading in this pass, within the CPU budget. Start it zeroed. */
struct budget {
    int64_t credit_us;
    int64_t credited_ms;
};

void budget_spend(struct budget *budget, struct watch *watch, int64_t now);

/* Start it zeroed. */
struct pace {
    int64_t rest_ms;   /* since when nothing has changed */
    int64_t outside;   /* the memory outside PSS, then */
    int64_t fill_rate; /* the most bytes that the node's CPUs could take in a millisecond */
};

/* After the ranks were sampled in a pass, and before their changes are recorded. */
void pace_take(struct pace *pace, struct watch *watch, int64_t now);

/* The time from the pass at `now` to the next. `headroom` is what the node may gain before a limit
 * of the user's is passed. */
int64_t pace_interval(const struct pace *pace, const struct watch *watch, int64_t headroom,
                      int64_t now);

#endif
