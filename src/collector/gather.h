/* Broadcast and gather: send an order to every node, then wait until all have answered or a
 * deadline passes. Snapshots, readings in detail and the job's limit all ask the nodes this way.
 * The caller keeps the answers; a gather only knows who has answered. */
#ifndef COLLECTOR_GATHER_H
#define COLLECTOR_GATHER_H

#include "collector/peers.h"

struct event_base;

/* Which nodes to wait for. One that leaves is never waited for. */
enum gather_scope {
    GATHER_PRESENT,  /* those that were connected at the start */
    GATHER_JOINING,  /* also those that connect meanwhile, for which the order is sent again */
    GATHER_EXPECTED, /* also those that the launcher has named, and that have yet to connect */
};

/* The caller sets the fields down to `context`. */
struct gather {
    struct order order;
    enum gather_scope scope;
    void (*done)(void *context, const struct gather *gather); /* it is freed afterwards */
    void *context;
    struct gatherer *gatherer;
    struct event *deadline;
    size_t joins;   /* the gatherer's count when the order was last sent */
    bool *answered; /* by node id */
    size_t node_count;
    size_t waiting_for; /* the node last found not to have answered */
};

/* All gathers in progress. Zero it, then set the first four. */
struct gatherer {
    struct event_base *base;
    struct peers *peers;
    order_sender *broadcast;
    void *context;
    struct gather **open; /* oldest first */
    size_t open_count;
    size_t joins; /* how often a node has connected */
    struct event *repeat;
};

void gatherer_release(struct gatherer *gatherer);
void gatherer_send(const struct gatherer *gatherer, const struct order *order);

/* Call these after the node's state has changed. */
void gatherer_node_joined(struct gatherer *gatherer, struct peer *peer);
void gatherer_node_left(struct gatherer *gatherer);

/* Start to wait. The caller then sends the order. */
struct gather *gather_open(struct gatherer *gatherer, struct gather gather, int64_t timeout_ms);

/* The oldest open gather with this kind of order and `round`, or any round if that is UNKNOWN.
 * NULL if there is none. */
struct gather *gather_find(const struct gatherer *gatherer, enum order_kind kind, int32_t round);

bool gather_has_answer(const struct gather *gather, size_t node);

/* Count a node's answer, and finish the gather if that was the last. */
void gather_answer(struct gather *gather, size_t node);

/* Stop waiting now. gather_cancel does not call `done`. */
void gather_finish(struct gather *gather);
void gather_cancel(struct gather *gather);

#endif
