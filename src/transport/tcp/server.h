/* The collector's end of the agents' connections. */
#ifndef TRANSPORT_TCP_SERVER_H
#define TRANSPORT_TCP_SERVER_H

#include "record/entry.h"
#include "transport/tcp/channel.h"

/* Agents are numbered from 1, and keep their numbers when they call again. `message` gets a hello
 * for each connection, and every other message once. An agent may come back after `left`. */
struct server_handlers {
    int (*message)(int32_t node, const void *bytes, size_t length); /* -1 bars it */
    void (*left)(int32_t node, int error_number);
};

/* Take over a listening socket, once. The pointers are kept. The port and the connections close
 * when this process ends, which ends the agents. */
void server_start(struct event_base *base, int listener, const struct credentials *credentials,
                  const struct server_handlers *handlers);

/* An order to end the job is kept for the agents that call later. */
void server_broadcast(const struct order *order);

#endif
