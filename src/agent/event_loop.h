/* Drives a sampler from libevent, in memprofile-agent and in `memprofile run`. */
#ifndef AGENT_EVENT_LOOP_H
#define AGENT_EVENT_LOOP_H

#include "agent/rank_search.h"

struct event_base;

/* Called after each run of the sampler. Returns whether it waits for something that would not wake
 * a watching sampler, and so must be called again soon. */
typedef bool after_run_handler(void *context);

struct event_loop {
    struct sampler *sampler;
    struct event *wakeup;
    bool stopping;
    struct rank_search *search; /* NULL, or one to continue before each run of the sampler */
    after_run_handler *after_run;
    void *context;
};

/* Start a zeroed loop. `after_run` gets the setup's context. */
int event_loop_start(struct event_loop *loop, struct event_base *base,
                     const struct local_node_setup *setup, after_run_handler *after_run);
void event_loop_release(struct event_loop *loop);

void event_loop_obey(struct event_loop *loop, const struct order *order);

/* Whether any process of any rank is left. */
bool event_loop_has_processes(const struct event_loop *loop);

#endif
