/* The agent's way to the head. It tries all of the head's addresses at once, keeps the first that
 * proves to be the head, and holds messages until then. */
#ifndef TRANSPORT_TCP_CLIENT_H
#define TRANSPORT_TCP_CLIENT_H

#include "record/entry.h"
#include "transport/tcp/channel.h"

struct client;

struct client_handlers {
    void (*order)(void *context, const struct order *order);
    void (*lost)(void *context); /* the head has gone, or was not reached within the timeout */
};

struct client *client_create(struct event_base *base, const struct credentials *credentials,
                             const struct client_handlers *handlers, void *context);
void client_destroy(struct client *client);
void client_send(struct client *client, const void *message, size_t length);

/* Whether the kernel has taken everything that was sent. */
bool client_is_idle(const struct client *client);

#endif
