/* A daemon's messages on their way to the launcher. Those of one wake-up go as one parcel, each
 * after its length: a daemon that is going down may get only one more out. */
#ifndef TRANSPORT_PMIX_SEND_QUEUE_H
#define TRANSPORT_PMIX_SEND_QUEUE_H

#include "base/buffer.h"

/* Start it zeroed, and count each LETTER_DELIVERED in `delivered`. */
struct courier {
    struct buffer parcel;
    uint32_t published;
    uint32_t delivered;
};

void courier_add(struct courier *courier, const void *message, size_t length);

/* Send what has been added, if anything. The courier then holds no memory. */
void courier_dispatch(struct courier *courier);

/* Whether the launcher has every message. */
bool courier_is_idle(const struct courier *courier);

/* Take the next message off the front of a parcel. False at its end, or if it is damaged. */
bool courier_unpack(const char **parcel, size_t *left, const char **message, size_t *length);

#endif
