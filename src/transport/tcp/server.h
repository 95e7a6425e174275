/* The head's end of the agents' connections. */
#ifndef TRANSPORT_TCP_SERVER_H
#define TRANSPORT_TCP_SERVER_H

#include "transport/tcp/channel.h"

struct server;

/* Agents are numbered from 1, as each sends its first message. */
struct server_handlers {
    int (*message)(void *context, int32_t node, const void *bytes, size_t length); /* -1 drops it */
    void (*left)(void *context, int32_t node, int error_number);
};

/* Take over a listening socket. The pointers are kept. */
struct server *server_create(struct event_base *base, int listener,
                             const struct credentials *credentials,
                             const struct server_handlers *handlers, void *context);

/* Hang up on every agent, which ends it. */
void server_destroy(struct server *server);
void server_broadcast(struct server *server, const void *message, size_t length);

#endif
