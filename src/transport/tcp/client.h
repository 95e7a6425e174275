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

struct client_handlers {
    void (*order)(const struct order *order);
    void (*cut_off)(bool is_cut_off);
    void (*collector_gone)(void); /* its port is closed */
};

/* Once. The pointers are kept, and the connection closes when this process ends. */
void client_start(struct event_base *base, const struct credentials *credentials,
                  const struct client_handlers *handlers);
void client_send(const void *message, size_t length);

/* Whether the collector has confirmed everything that was sent. If it has not, it is asked to. */
bool client_confirm(void);

bool client_has_connected(void);

#endif
