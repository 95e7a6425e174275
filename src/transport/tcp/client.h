/* The agent's way to the head. It tries all of the head's addresses at once, keeps the first that
 * proves to be the head, and holds messages until then. */
#ifndef TRANSPORT_TCP_CLIENT_H
#define TRANSPORT_TCP_CLIENT_H

#include "record/entry.h"
#include "transport/tcp/channel.h"

struct uplink;

struct uplink_handlers {
    void (*order)(void *context, const struct order *order);
    void (*lost)(void *context); /* the head has gone, or was not reached within the timeout */
};

struct uplink *uplink_create(struct event_base *base, const struct contact *contact,
                             const struct uplink_handlers *handlers, void *context);
void uplink_destroy(struct uplink *uplink);
void uplink_send(struct uplink *uplink, const void *message, size_t length);

/* Whether the kernel has taken everything that was sent. */
bool uplink_is_idle(const struct uplink *uplink);

#endif
