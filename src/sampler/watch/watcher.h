/* Following a node's ranks through a whole run, one pass over the cheap counters at a time. */
#ifndef SAMPLER_WATCH_WATCHER_H
#define SAMPLER_WATCH_WATCHER_H

#include "sampler/watch/watched.h"

/* `events` is an epoll descriptor, to which each rank's end is added with a NULL pointer. NULL if
 * memory ran out. */
struct watch *watcher_create(struct local_node *local, int events);
void watcher_destroy(struct watch *watch);

/* Sample everything, enforce the limits, and send what is due. `tally` is an order to answer with
 * this pass's figures, or NULL. A pass is `routine` if only the interval calls for it, and may then
 * pass over sleeping processes. */
void watcher_pass(struct watch *watch, int64_t now, const struct order *tally, bool routine);

#endif
