/* Which ranks get a true reading in this pass, within the CPU budget. */
#ifndef NODE_BUDGET_H
#define NODE_BUDGET_H

#include "node/watched.h"

/* Start it zeroed. */
struct budget {
    int64_t credit_us;
    int64_t credited_ms;
};

void budget_spend(struct budget *budget, struct watch *watch, int64_t now);

#endif
