/* The ways in which memprofile-agent finds ranks and reaches a collector. Each completes the setup,
 * runs an event_loop on `base`, and returns the status to exit with. */
#ifndef AGENT_MODES_H
#define AGENT_MODES_H

#include "agent/event_loop.h"

enum {
    LISTENER_FD = 3
};

int serve_step(struct event_base *base, struct local_node_setup *setup, pid_t parent_of_rank);
int serve_probe(struct event_base *base, struct local_node_setup *setup, const char *target_word,
                const char *sampling);

#endif
