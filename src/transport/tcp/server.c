#include "transport/tcp/server.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/keyed_list.h"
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

struct peer {
    TAILQ_ENTRY(peer) link; /* while it is unproven */
    struct channel *channel;
    struct event *deadline; /* NULL once it is proven */
    struct agent *agent; /* NULL until its hello: it may call on several addresses, and keeps one */
    int64_t next;        /* the number of its next message */
};

struct agent {
    int32_t node;
    int64_t received;
    struct peer *peer; /* NULL while it is away */
    struct event *leave;
    bool is_barred; /* it sent something bad. It would only call again, so it is left to talk. */
};

static struct {
    struct event_base *base;
    const struct credentials *credentials;
    const struct server_handlers *handlers;
    struct event *incoming;
    struct event *resume;
    TAILQ_HEAD(, peer) unproven; /* oldest first */
    size_t unproven_count;
    struct keyed_list agents; /* by the identity in their hellos */
    struct buffer stop_order;
} server;

static void stop_awaiting_proof(void *context)
{
    struct peer *peer = context;

    TAILQ_REMOVE(&server.unproven, peer, link);
    server.unproven_count--;
    timer_free(peer->deadline);
    peer->deadline = NULL;
}

static void disconnect(struct peer *peer)
{
    if (peer->deadline)
        stop_awaiting_proof(peer);
    if (peer->agent)
        peer->agent->peer = NULL;
    channel_destroy(peer->channel);
    free(peer);
}

static void on_deadline(evutil_socket_t fd, short what, void *peer)
{
    (void)fd, (void)what;
    disconnect(peer);
}

static void on_leave(evutil_socket_t fd, short what, void *context)
{
    const struct agent *agent = context;

    (void)fd, (void)what;
    server.handlers->left(agent->node, 0);
}

static void hand_over(struct agent *agent, const void *bytes, size_t length)
{
    if (agent->is_barred)
        return;
    agent->is_barred = server.handlers->message(agent->node, bytes, length) < 0;
    if (agent->is_barred)
        timer_start(agent->leave, 0);
}

static int take_hello(struct peer *peer, const void *bytes, size_t length)
{
    SCOPED(arena) arena = {0};
    struct entry entry;

    if (wire_decode(bytes, length, &arena, &entry, NULL) < 0 || entry.kind != ENTRY_HELLO)
        return -1;
    struct agent *agent =
        keyed_item(&server.agents, &entry.hello.agent, sizeof entry.hello.agent, sizeof *agent);
    if (!agent->node) {
        agent->node = (int32_t)server.agents.count;
        agent->leave = timer_new(server.base, on_leave, agent);
    }
    if (agent->peer)
        disconnect(agent->peer);
    if (!agent->is_barred)
        event_del(agent->leave);
    agent->peer = peer;
    peer->agent = agent;
    peer->next = entry.hello.first;
    if (server.stop_order.length > 0)
        channel_send(peer->channel, server.stop_order.data, server.stop_order.length);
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
    const struct agent *agent = peer->agent;

    disconnect(peer);
    if (agent && (error_number == ECONNRESET || error_number == ECONNABORTED))
        timer_start(agent->leave, RETURN_WITHIN_MS);
    else if (agent)
        server.handlers->left(agent->node, error_number);
}

static void admit(int socket)
{
    static const struct channel_handlers handlers = {stop_awaiting_proof, on_message, on_closed};
    struct peer *peer = xcalloc(1, sizeof *peer);

    if (server.unproven_count == MAX_UNPROVEN)
        disconnect(TAILQ_FIRST(&server.unproven));
    peer->channel = channel_accept(server.base, socket, server.credentials, &handlers, peer);
    if (!peer->channel) {
        free(peer);
        return;
    }
    peer->deadline = timer_new(server.base, on_deadline, peer);
    timer_start(peer->deadline, PROOF_WITHIN_MS);
    TAILQ_INSERT_TAIL(&server.unproven, peer, link);
    server.unproven_count++;
}

static void on_incoming(evutil_socket_t fd, short what, void *context)
{
    (void)what, (void)context;
    for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
        int socket = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

        if (socket < 0) {
            if (errno == EMFILE || errno == ENFILE) {
                event_del(server.incoming);
                timer_start(server.resume, FULL_PAUSE_MS);
            }
            return;
        }
        admit(socket);
    }
}

static void on_resume(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    event_add(server.incoming, NULL);
}

void server_start(struct event_base *base, int listener, const struct credentials *credentials,
                  const struct server_handlers *handlers)
{
    server.base = base;
    server.credentials = credentials;
    server.handlers = handlers;
    server.incoming = event_watch(base, listener, EV_READ, on_incoming, NULL);
    server.resume = timer_new(base, on_resume, NULL);
    TAILQ_INIT(&server.unproven);
}

void server_broadcast(const struct order *order)
{
    SCOPED(buffer) passing = {0};
    struct buffer *message = order->kind == ORDER_STOP ? &server.stop_order : &passing;

    buffer_clear(message);
    wire_encode(&(struct entry){ENTRY_ORDER, .order = *order}, message);
    for (size_t i = 0; i < server.agents.count; i++) {
        const struct agent *agent = server.agents.items[i];

        if (agent->peer)
            channel_send(agent->peer->channel, message->data, message->length);
    }
}
