/* Following a node's ranks through a whole run, one pass over the cheap counters at a time. */
#ifndef SAMPLER_WATCH_WATCHER_H
#define SAMPLER_WATCH_WATCHER_H

#include "sampler/local_node.h"
#include "sampler/stacks/table_copy.h"

struct watcher;

/* `events` is an epoll descriptor, to which each rank's end is added with a NULL pointer. */
struct watcher *watcher_create(struct local_node *local, int events);
void watcher_destroy(struct watcher *watcher);

/* The node, which had no daemon, has been given one. */
void watcher_follow_daemon(struct watcher *watcher);

/* Sample everything, enforce the limits, and send what is due. `tally` is an order to answer with
 * this pass's figures, or NULL. */
void watcher_pass(struct watcher *watcher, int64_t now, const struct order *tally);

/* The same when only the interval calls for it, so that sleeping processes may be passed over. */
void watcher_tick(struct watcher *watcher, int64_t now);

/* How long after the last pass the next is due. An order can shorten that. */
int64_t watcher_interval(const struct watcher *watcher);

/* Some rank has begun to exit, and will be letting go of what it shares. */
void watcher_rank_finishing(struct watcher *watcher);

/* The ranks were read in detail for a survey, and held `pss`. No peak up to `sites` need be
 * rebuilt. */
void watcher_note_survey(struct watcher *watcher, int64_t pss, int64_t sites);

/* The moment whose sites an order asks for. Without an order, that of the node's own peak if it was
 * higher than all its sites. Otherwise PRESENT. */
struct period watcher_past_peak(struct watcher *watcher, const struct order *order);

/* Whether the last pass found the node above all its surveys. */
bool watcher_is_above_surveys(const struct watcher *watcher);

/* ORDER_ALLOW. */
void watcher_allow(struct watcher *watcher, int64_t bytes);

/* Have the next pass send everything. */
void watcher_hurry(struct watcher *watcher);

/* A gpu_listener. */
void watcher_take_gpu(void *watcher, const struct gpu_use *use);

#endif
