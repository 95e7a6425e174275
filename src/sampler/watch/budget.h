/* Which ranks get a true reading in this pass, within the CPU budget. */
#ifndef SAMPLER_WATCH_BUDGET_H
#define SAMPLER_WATCH_BUDGET_H

#include "sampler/watch/watched.h"

/* Start it zeroed. */
struct budget {
    int64_t credit_us;
    int64_t credited_ms;
};

void budget_spend(struct budget *budget, struct watch *watch, int64_t now);

#endif
