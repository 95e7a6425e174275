/* Ending a node's ranks: SIGTERM, and SIGKILL two seconds later.
 *
 * Open MPI sends these itself, and would blame a rank that died before it did. But it may take two
 * seconds to begin, so there the ranks are kept stopped until its SIGTERM has come. */
#ifndef NODE_HALT_H
#define NODE_HALT_H

#include "node/site.h"

/* Start it zeroed. */
struct halt {
    enum {
        HALT_NOT_ORDERED,
        HALT_FREEZING,
        HALT_KILLING
    } stage;
    int64_t due_ms;
    int64_t thaw_ms;
};

void halt_begin(struct halt *halt, struct site *site);

/* Returns when to call again. */
int64_t halt_run(struct halt *halt, struct site *site);

/* Leave no rank stopped. */
void halt_finish(struct halt *halt, struct site *site);

#endif
