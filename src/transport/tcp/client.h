/* The agent's way to the collector. It tries all of the collector's addresses at once, keeps the
 * first that proves to be the collector, and calls again whenever that connection breaks or stalls.
 *
 * Messages are kept until the collector has confirmed them. Each connection starts with a hello,
 * and then carries all that are kept; the collector skips those that it has. An empty message asks
 * for confirmation of all before it, and an empty message answers. */
#ifndef TRANSPORT_TCP_CLIENT_H
#define TRANSPORT_TCP_CLIENT_H

#include "record/entry.h"
#include "transport/tcp/channel.h"

struct client;

struct client_handlers {
    void (*order)(void *context, const struct order *order);
    void (*cut_off)(void *context, bool is_cut_off);
    void (*collector_gone)(void *context); /* its port is closed */
};

struct client *client_create(struct event_base *base, const struct credentials *credentials,
                             const struct client_handlers *handlers, void *context);
void client_destroy(struct client *client);
void client_send(struct client *client, const void *message, size_t length);

/* Whether the collector has confirmed everything that was sent. If it has not, it is asked to. */
bool client_confirm(struct client *client);

bool client_has_connected(const struct client *client);

#endif
