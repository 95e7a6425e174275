/* A true reading of the node's daemon and ranks. */
#ifndef SAMPLER_SNAPSHOT_READING_H
#define SAMPLER_SNAPSHOT_READING_H

#include "sampler/snapshot/detail.h"

struct reading_request {
    int32_t round; /* or UNKNOWN, with a mark */
    const char *mark;
    int32_t occurrence;
    struct detail *detail;  /* where the mappings go, if they were asked for; not NULL to send */
    bool only_late_callers; /* and neither the other ranks nor the daemon */
};

/* Read now. Arrays and strings go into the arena. Returns -1 if memory ran out. */
int reading_take(struct local_node *local, const struct reading_request *request,
                 struct arena *arena, struct reading *reading);

/* Read now, and send the result to the collector. Returns the PSS of the ranks that were read. */
int64_t reading_send(struct local_node *local, const struct reading_request *request);

#endif
