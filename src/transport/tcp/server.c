#include "transport/tcp/server.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/table.h"
#include "base/timer.h"
#include "record/wire.h"

/* A crowd of unproven peers pushes out only other unproven peers. */
enum {
    MAX_UNPROVEN = 256,
    ACCEPTS_AT_ONCE = 32,
    PROOF_WITHIN_MS = 10000,
    FULL_PAUSE_MS = 100,
    RETURN_WITHIN_MS = 2500 /* after a reset, so that no round closes without it */
};

TAILQ_HEAD(peers, peer);

struct peer {
    TAILQ_ENTRY(peer) link;
    struct server *server;
    struct channel *channel;
    struct event *deadline; /* NULL once it is proven */
    struct agent *agent; /* NULL until its hello: it may call on several addresses, and keeps one */
    int64_t next;        /* the number of its next message */
};

struct agent {
    SLIST_ENTRY(agent) link;
    struct server *server;
    int64_t identity;
    int32_t node;
    int64_t received;
    struct peer *peer; /* NULL while it is away */
    struct event *leave;
    bool is_barred; /* it sent something bad. It would only call again, so it is left to talk. */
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
    struct peers proven;
    SLIST_HEAD(, agent) agents;
    struct table by_identity;
    struct buffer stop_order;
    size_t unproven_count;
    int32_t last_node;
};

static void disconnect(struct peer *peer)
{
    struct server *server = peer->server;

    TAILQ_REMOVE(peer->deadline ? &server->unproven : &server->proven, peer, link);
    server->unproven_count -= peer->deadline != NULL;
    if (peer->agent)
        peer->agent->peer = NULL;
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
    TAILQ_INSERT_TAIL(&server->proven, peer, link);
    server->unproven_count--;
    timer_free(peer->deadline);
    peer->deadline = NULL;
}

static void on_leave(evutil_socket_t fd, short what, void *context)
{
    const struct agent *agent = context;

    (void)fd, (void)what;
    agent->server->handlers->left(agent->server->context, agent->node, 0);
}

static struct agent *find_agent(struct server *server, int64_t identity)
{
    struct agent *agent = table_get(&server->by_identity, &identity, sizeof identity);

    if (agent)
        return agent;
    agent = xcalloc(1, sizeof *agent);
    *agent = (struct agent){.server = server,
                            .identity = identity,
                            .node = ++server->last_node,
                            .leave = timer_new(server->base, on_leave, agent)};
    SLIST_INSERT_HEAD(&server->agents, agent, link);
    xtable_put(&server->by_identity, &agent->identity, sizeof identity, agent);
    return agent;
}

static void hand_over(struct agent *agent, const void *bytes, size_t length)
{
    const struct server *server = agent->server;

    if (agent->is_barred)
        return;
    agent->is_barred = server->handlers->message(server->context, agent->node, bytes, length) < 0;
    if (agent->is_barred)
        timer_start(agent->leave, 0);
}

static int take_hello(struct peer *peer, const void *bytes, size_t length)
{
    struct server *server = peer->server;
    struct arena arena = {0};
    struct entry entry;
    bool is_hello =
        wire_decode(bytes, length, &arena, &entry, NULL) == 0 && entry.kind == ENTRY_HELLO;

    arena_release(&arena);
    if (!is_hello)
        return -1;
    struct agent *agent = find_agent(server, entry.hello.agent);
    if (agent->peer)
        disconnect(agent->peer);
    if (!agent->is_barred)
        event_del(agent->leave);
    agent->peer = peer;
    peer->agent = agent;
    peer->next = entry.hello.first;
    if (server->stop_order.length > 0)
        channel_send(peer->channel, server->stop_order.data, server->stop_order.length);
    hand_over(agent, bytes, length);
    return 0;
}

static int on_message(void *context, const void *bytes, size_t length)
{
    struct peer *peer = context;

    if (!peer->agent)
        return take_hello(peer, bytes, length);
    if (length == 0) {
        channel_send(peer->channel, "", 0);
    } else if (peer->next++ == peer->agent->received) {
        peer->agent->received++;
        hand_over(peer->agent, bytes, length);
    }
    return 0;
}

static void on_closed(void *context, int error_number)
{
    struct peer *peer = context;
    const struct server *server = peer->server;
    const struct agent *agent = peer->agent;

    disconnect(peer);
    if (agent && (error_number == ECONNRESET || error_number == ECONNABORTED))
        timer_start(agent->leave, RETURN_WITHIN_MS);
    else if (agent)
        server->handlers->left(server->context, agent->node, error_number);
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
    TAILQ_INIT(&server->proven);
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
    event_free(server->incoming);
    event_free(server->resume);
    close(server->socket);
    disconnect_all(&server->unproven);
    disconnect_all(&server->proven);
    for (struct agent *agent; (agent = SLIST_FIRST(&server->agents)); free(agent)) {
        SLIST_REMOVE_HEAD(&server->agents, link);
        timer_free(agent->leave);
    }
    table_release(&server->by_identity);
    buffer_release(&server->stop_order);
    free(server);
}

void server_broadcast(struct server *server, const struct order *order)
{
    struct buffer passing = {0};
    struct buffer *message = order->kind == ORDER_STOP ? &server->stop_order : &passing;

    buffer_clear(message);
    wire_encode(&(struct entry){ENTRY_ORDER, .order = *order}, message);
    for (struct peer *peer = TAILQ_FIRST(&server->proven); peer; peer = TAILQ_NEXT(peer, link))
        if (peer->agent)
            channel_send(peer->channel, message->data, message->length);
    buffer_release(&passing);
}
