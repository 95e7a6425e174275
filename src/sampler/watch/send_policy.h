/* When a watching node sends an update, and what goes in it.
 *
 * Open MPI 5's launcher keeps some memory for every message that it ever gets. So a node has an
 * allowance, which refills slowly. While it is ample every change is sent within a second; as it
 * runs down, only ever larger new peaks are, and the rest waits and is thinned. */
#ifndef SAMPLER_WATCH_SEND_POLICY_H
#define SAMPLER_WATCH_SEND_POLICY_H

#include "sampler/watch/watched.h"

/* Start it zeroed. */
struct send_policy {
    double spent; /* of the allowance, from 0 to about 1 */
    int64_t first_ms;
    int64_t refilled_ms;
    int64_t sent_ms;
    int64_t all_sent_ms;
    struct need sent_need;
    bool sent_final;
};

/* After a pass. `final` says that every rank has finished or ended. */
void send_policy_run(struct send_policy *policy, struct watch *watch, int64_t now, bool final);

#endif
