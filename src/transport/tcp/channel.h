/* Whole messages between an agent and the collector, over TLS on libevent. A channel is ready once
 * each end has proved that it has the run's secret. The process must ignore or block SIGPIPE. */
#ifndef TRANSPORT_TCP_CHANNEL_H
#define TRANSPORT_TCP_CHANNEL_H

#include "transport/tcp/credentials.h"

struct event_base;
struct channel;

/* A handler may send on the channel. Only `closed` may destroy it. */
struct channel_handlers {
    void (*ready)(void *context);
    int (*message)(void *context, const void *bytes, size_t length); /* -1 closes the channel */
    void (*closed)(void *context, int error_number); /* 0 if the peer hung up or misbehaved */
};

/* Set OpenSSL up, once. Calling this is only a way to learn of a failure early. */
int channel_init(struct error *error);

/* These keep the pointers that they are given, and return NULL if no connection could be begun.
 * `socket` is theirs either way, and `address` is one of the credentials'. */
struct channel *channel_accept(struct event_base *base, int socket,
                               const struct credentials *credentials,
                               const struct channel_handlers *handlers, void *context);
struct channel *channel_connect(struct event_base *base, const char *address,
                                const struct credentials *credentials,
                                const struct channel_handlers *handlers, void *context);
void channel_destroy(struct channel *channel);

/* Only once it is ready. Never blocks. A failure goes to `closed`, later. */
void channel_send(struct channel *channel, const void *message, size_t length);

enum channel_flow {
    FLOW_IDLE, /* the other host has all that was sent */
    FLOW_SENDING,
    FLOW_STALLED /* the other host does not answer, as opposed to a process that does not read */
};

enum channel_flow channel_flow(const struct channel *channel);

/* Destroy it and discard what is unsent, so that no part of it arrives after a new connection. */
void channel_abort(struct channel *channel);

#endif
