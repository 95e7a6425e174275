#include "transport/tcp/server.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/timer.h"

/* A crowd of unproven peers pushes out only other unproven peers. */
enum {
    MAX_UNPROVEN = 256,
    ACCEPTS_AT_ONCE = 32,
    PROOF_WITHIN_MS = 10000,
    FULL_PAUSE_MS = 100
};

TAILQ_HEAD(peers, peer);

struct peer {
    TAILQ_ENTRY(peer) link;
    struct server *server;
    struct channel *channel;
    struct event *deadline; /* NULL once it is proven */
    int32_t node; /* 0 until it sends: an agent may call on several addresses, and keeps one */
};

struct server {
    struct event_base *base;
    const struct credentials *credentials;
    const struct server_handlers *handlers;
    void *context;
    int socket;
    struct event *incoming;
    struct event *resume;
    struct peers unproven; /* oldest first */
    struct peers agents;
    size_t unproven_count;
    int32_t last_node;
};

static void disconnect(struct peer *peer)
{
    struct server *server = peer->server;

    TAILQ_REMOVE(peer->deadline ? &server->unproven : &server->agents, peer, link);
    server->unproven_count -= peer->deadline != NULL;
    timer_free(peer->deadline);
    channel_destroy(peer->channel);
    free(peer);
}

static void on_deadline(evutil_socket_t fd, short what, void *peer)
{
    (void)fd, (void)what;
    disconnect(peer);
}

static void on_ready(void *context)
{
    struct peer *peer = context;
    struct server *server = peer->server;

    TAILQ_REMOVE(&server->unproven, peer, link);
    TAILQ_INSERT_TAIL(&server->agents, peer, link);
    server->unproven_count--;
    timer_free(peer->deadline);
    peer->deadline = NULL;
}

static int on_message(void *context, const void *bytes, size_t length)
{
    struct peer *peer = context;
    struct server *server = peer->server;

    if (!peer->node)
        peer->node = ++server->last_node;
    return server->handlers->message(server->context, peer->node, bytes, length);
}

static void on_closed(void *context, int error_number)
{
    struct peer *peer = context;
    const struct server *server = peer->server;
    int32_t node = peer->node;

    disconnect(peer);
    if (node)
        server->handlers->left(server->context, node, error_number);
}

static void admit(struct server *server, int socket)
{
    static const struct channel_handlers handlers = {on_ready, on_message, on_closed};
    struct peer *peer = xcalloc(1, sizeof *peer);

    if (server->unproven_count == MAX_UNPROVEN)
        disconnect(TAILQ_FIRST(&server->unproven));
    peer->server = server;
    peer->channel = channel_accept(server->base, socket, server->credentials, &handlers, peer);
    if (!peer->channel) {
        free(peer);
        return;
    }
    peer->deadline = timer_new(server->base, on_deadline, peer);
    timer_start(peer->deadline, PROOF_WITHIN_MS);
    TAILQ_INSERT_TAIL(&server->unproven, peer, link);
    server->unproven_count++;
}

static void on_incoming(evutil_socket_t fd, short what, void *context)
{
    struct server *server = context;

    (void)what;
    for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
        int socket = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

        if (socket < 0) {
            if (errno == EMFILE || errno == ENFILE) {
                event_del(server->incoming);
                timer_start(server->resume, FULL_PAUSE_MS);
            }
            return;
        }
        admit(server, socket);
    }
}

static void on_resume(evutil_socket_t fd, short what, void *context)
{
    const struct server *server = context;

    (void)fd, (void)what;
    event_add(server->incoming, NULL);
}

struct server *server_create(struct event_base *base, int listener,
                             const struct credentials *credentials,
                             const struct server_handlers *handlers, void *context)
{
    struct server *server = xcalloc(1, sizeof *server);

    *server = (struct server){base, credentials, handlers, context, .socket = listener};
    TAILQ_INIT(&server->unproven);
    TAILQ_INIT(&server->agents);
    server->incoming = must(event_new(base, listener, EV_READ | EV_PERSIST, on_incoming, server));
    server->resume = timer_new(base, on_resume, server);
    event_add(server->incoming, NULL);
    return server;
}

static void disconnect_all(struct peers *peers)
{
    for (struct peer *peer = TAILQ_FIRST(peers), *next; peer; peer = next) {
        next = TAILQ_NEXT(peer, link);
        disconnect(peer);
    }
}

void server_destroy(struct server *server)
{
    if (!server)
        return;
    disconnect_all(&server->unproven);
    disconnect_all(&server->agents);
    event_free(server->incoming);
    event_free(server->resume);
    close(server->socket);
    free(server);
}

void server_broadcast(struct server *server, const void *message, size_t length)
{
    for (struct peer *peer = TAILQ_FIRST(&server->agents); peer; peer = TAILQ_NEXT(peer, link))
        if (peer->node)
            channel_send(peer->channel, message, length);
}
