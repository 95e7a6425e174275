/* The head's end of the agents' connections. */
#ifndef TRANSPORT_TCP_SERVER_H
#define TRANSPORT_TCP_SERVER_H

#include "transport/tcp/channel.h"

struct hub;

/* Agents are numbered from 1, as each sends its first message. */
struct hub_handlers {
    int (*message)(void *context, int32_t node, const void *bytes, size_t length); /* -1 drops it */
    void (*left)(void *context, int32_t node, int error_number);
};

/* Take over a listening socket. The pointers are kept. */
struct hub *hub_create(struct event_base *base, int listener, const struct contact *contact,
                       const struct hub_handlers *handlers, void *context);

/* Hang up on every agent, which ends it. */
void hub_destroy(struct hub *hub);
void hub_broadcast(struct hub *hub, const void *message, size_t length);

#endif
