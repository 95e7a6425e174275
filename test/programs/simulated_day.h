/* What one node sends in a watched day. Its ranks are made up; the sampler's own series.c and
 * send_policy.c decide which of their points are kept, and when they are sent. */
#ifndef TEST_SIMULATED_DAY_H
#define TEST_SIMULATED_DAY_H

#include "base/arena.h"
#include "sampler/local_node.h"

enum {
    SIMULATED_DAY_MS = 86400000
};

struct day {
    struct arena arena;
    struct entry *updates; /* of node 0, with ranks from 0 */
    size_t count;
};

/* Fill a zeroed day with what is sent in this time, which may be longer or shorter than one. */
void day_simulate(struct day *day, unsigned seed, int32_t rank_count, int64_t end_ms,
                  struct sampler_policy sending);

#endif
