/* How a daemon's batches reach the launcher: each is published under a key of its own, which the
 * launcher looks up.
 *
 * It keeps one lookup waiting for each node, as far as its table of requests allows. Further nodes
 * share one in groups: after each batch they publish a notice, and the launcher then fetches the
 * batch without waiting. So a silent node holds up no other.
 *
 * Batches cannot share a key. Of several values that one lookup finds, ORTE 4 removes all and
 * returns the last; and PRRTE up to 3.0.8 answers a waiting lookup again at each use of its key. */
#ifndef TRANSPORT_PMIX_ANSWERS_H
#define TRANSPORT_PMIX_ANSWERS_H

#include "base/common.h"

/* Daemon: messages of one wake-up go as one batch, each after its length, as a daemon that is going
 * down may get only one more out. */
void answers_add(const void *message, size_t length);

/* Send what has been added, if anything. Returns how many batches have been sent so far, each of
 * which earns a MAIL_DELIVERED. */
uint32_t answers_send(void);

/* Call before our thread starts. The launcher and its daemons come to the same plan. */
void answers_plan(void);

/* Launcher: false if its table has no room for us at all. */
bool answers_have_room(void);

/* Launcher: have the batches of the other nodes below `node_count` posted as MAIL_ANSWER, until a
 * lookup fails. Each keeps its place, so call it again after a failure, or when there are more. */
void answers_await(int32_t node_count);

#endif
