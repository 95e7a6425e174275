/* A daemon's messages on their way to the launcher. Those of one wake-up go as one batch, each
 * after its length: a daemon that is going down may get only one more out. */
#ifndef TRANSPORT_PMIX_SEND_QUEUE_H
#define TRANSPORT_PMIX_SEND_QUEUE_H

#include "base/buffer.h"

/* Start it zeroed, and count each MAIL_DELIVERED in `delivered`. */
struct send_queue {
    struct buffer batch;
    uint32_t published;
    uint32_t delivered;
};

void send_queue_add(struct send_queue *queue, const void *message, size_t length);

/* Send what has been added, if anything. The queue then holds no memory. */
void send_queue_dispatch(struct send_queue *queue);

/* Whether the launcher has every message. */
bool send_queue_is_idle(const struct send_queue *queue);

/* Take the next message off the front of a batch. False at its end, or if it is damaged. */
bool send_queue_unpack(const char **batch, size_t *left, const char **message, size_t *length);

#endif
