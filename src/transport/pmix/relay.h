/* The launcher's part: it carries the collector's orders to the daemons and their answers back,
 * and ends the job when told to. */
#ifndef TRANSPORT_PMIX_RELAY_H
#define TRANSPORT_PMIX_RELAY_H

#include "base/buffer.h"
#include "transport/pmix/mailbox.h"

/* Zero it, then set the first two. */
struct relay {
    int collector;                                  /* the socket to its process */
    void (*obey)(const void *order, size_t length); /* for the launcher's own node */
    bool *expected; /* by node id: whether the collector has been told of it */
    size_t node_count;
    bool launched;       /* some node has ranks, so the daemons' tree is whole */
    bool settled;        /* and the daemons were listed after that */
    struct buffer held;  /* the frames of orders that wait for that */
    bool collector_lost; /* the collector has gone */
    int64_t pause_ms;
    int64_t next_ms;
    int64_t terminate_ms;
    int64_t give_up_ms; /* when a job that will not end is abandoned; 0 until it is told to end */
};

/* Pass a message of the launcher's own node to the collector. */
void relay_forward(struct relay *relay, const void *message, size_t length);
void relay_take_answer(struct relay *relay, const struct mail *mail);

/* The collector's socket is readable. */
void relay_take_order(struct relay *relay);

/* Do what is due. Returns when to call again. */
int64_t relay_run(struct relay *relay);

#endif
