/* A sampler on a libevent loop, for ranks that no daemon will end for us: the agent's, and the one
 * that `memprofile run` keeps for the command itself. */
#ifndef TRANSPORT_TCP_EVENT_LOOP_H
#define TRANSPORT_TCP_EVENT_LOOP_H

#include "sampler/sampler.h"

struct event_base;

struct station {
    struct sampler *sampler;
    struct event *wakeup;
    bool stopping;
    void (*after_run)(void *context); /* may be NULL */
    void *context;
};

/* Start a zeroed station. `after_run` gets the setup's context. */
int station_start(struct station *station, struct event_base *base, const struct site_setup *setup,
                  void (*after_run)(void *context));
void station_release(struct station *station);

/* Allow this process as many descriptors as it may have. */
void station_raise_file_limit(void);

/* Do what is due, now. */
void station_run(struct station *station);

void station_obey(struct station *station, const struct order *order);

/* Whether any process of any rank is left. */
bool station_has_processes(const struct station *station);

#endif
