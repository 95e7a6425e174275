/* The sites of the launcher and its daemons, from each node's message to their sum in the record.
 * A daemon stands in them as a rank: its step is its name, and its number is its node's id. */
#ifndef COLLECTOR_DAEMON_STACKS_H
#define COLLECTOR_DAEMON_STACKS_H

#include "collector/job_stacks.h"
#include "collector/peers.h"

void daemon_stacks_take(struct peer *peer, const struct stacks *stacks, const void *message,
                        size_t length);

/* Record those that were read for a round or, with NULL, each daemon's largest. */
void daemon_stacks_record(struct job_stacks *job_stacks, const struct peers *peers,
                          const struct round *round, struct stacks_bounds bounds);

#endif
