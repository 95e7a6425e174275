#include "transport/tcp/server.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/timer.h"

/* An agent greets as it connects, so a crowd of strangers pushes out only other strangers. */
enum {
    MAX_STRANGERS = 256,
    ACCEPTS_AT_ONCE = 32,
    PROOF_WITHIN_MS = 10000,
    FULL_PAUSE_MS = 100
};

TAILQ_HEAD(guests, guest);

struct guest {
    TAILQ_ENTRY(guest) link;
    struct hub *hub;
    struct channel *channel;
    struct event *deadline; /* NULL once it has sent a message, which proves it */
    int32_t node;           /* 0 until then */
};

struct hub {
    struct event_base *base;
    const struct contact *contact;
    const struct hub_handlers *handlers;
    void *context;
    int socket;
    struct event *incoming;
    struct event *resume;
    struct guests strangers; /* oldest first */
    struct guests agents;
    size_t stranger_count;
    int32_t last_node;
};

static void show_out(struct guest *guest)
{
    struct hub *hub = guest->hub;

    TAILQ_REMOVE(guest->node ? &hub->agents : &hub->strangers, guest, link);
    hub->stranger_count -= !guest->node;
    timer_free(guest->deadline);
    channel_destroy(guest->channel);
    free(guest);
}

static void on_deadline(evutil_socket_t fd, short what, void *guest)
{
    (void)fd, (void)what;
    show_out(guest);
}

/* A greeting could be a replay, so it earns no more than a place at the back of the queue. */
static void on_ready(void *context)
{
    struct guest *guest = context;

    TAILQ_REMOVE(&guest->hub->strangers, guest, link);
    TAILQ_INSERT_TAIL(&guest->hub->strangers, guest, link);
}

static int on_message(void *context, const void *bytes, size_t length)
{
    struct guest *guest = context;
    struct hub *hub = guest->hub;

    if (!guest->node) {
        TAILQ_REMOVE(&hub->strangers, guest, link);
        TAILQ_INSERT_TAIL(&hub->agents, guest, link);
        hub->stranger_count--;
        timer_free(guest->deadline);
        guest->deadline = NULL;
        guest->node = ++hub->last_node;
    }
    return hub->handlers->message(hub->context, guest->node, bytes, length);
}

static void on_closed(void *context, int error_number)
{
    struct guest *guest = context;
    const struct hub *hub = guest->hub;
    int32_t node = guest->node;

    show_out(guest);
    if (node)
        hub->handlers->left(hub->context, node, error_number);
}

static void admit(struct hub *hub, int socket)
{
    static const struct channel_handlers handlers = {on_ready, on_message, on_closed};
    struct guest *guest = xcalloc(1, sizeof *guest);

    if (hub->stranger_count == MAX_STRANGERS)
        show_out(TAILQ_FIRST(&hub->strangers));
    guest->hub = hub;
    guest->channel = channel_accept(hub->base, socket, hub->contact, &handlers, guest);
    guest->deadline = timer_new(hub->base, on_deadline, guest);
    timer_start(guest->deadline, PROOF_WITHIN_MS);
    TAILQ_INSERT_TAIL(&hub->strangers, guest, link);
    hub->stranger_count++;
}

static void on_incoming(evutil_socket_t fd, short what, void *context)
{
    struct hub *hub = context;

    (void)what;
    for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
        int socket = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

        if (socket < 0) {
            if (errno == EMFILE || errno == ENFILE) {
                event_del(hub->incoming);
                timer_start(hub->resume, FULL_PAUSE_MS);
            }
            return;
        }
        admit(hub, socket);
    }
}

static void on_resume(evutil_socket_t fd, short what, void *context)
{
    const struct hub *hub = context;

    (void)fd, (void)what;
    event_add(hub->incoming, NULL);
}

struct hub *hub_create(struct event_base *base, int listener, const struct contact *contact,
                       const struct hub_handlers *handlers, void *context)
{
    struct hub *hub = xcalloc(1, sizeof *hub);

    *hub = (struct hub){base, contact, handlers, context, .socket = listener};
    TAILQ_INIT(&hub->strangers);
    TAILQ_INIT(&hub->agents);
    hub->incoming = must(event_new(base, listener, EV_READ | EV_PERSIST, on_incoming, hub));
    hub->resume = timer_new(base, on_resume, hub);
    event_add(hub->incoming, NULL);
    return hub;
}

static void show_all_out(struct guests *guests)
{
    for (struct guest *guest = TAILQ_FIRST(guests), *next; guest; guest = next) {
        next = TAILQ_NEXT(guest, link);
        show_out(guest);
    }
}

void hub_destroy(struct hub *hub)
{
    if (!hub)
        return;
    show_all_out(&hub->strangers);
    show_all_out(&hub->agents);
    event_free(hub->incoming);
    event_free(hub->resume);
    close(hub->socket);
    free(hub);
}

void hub_broadcast(struct hub *hub, const void *message, size_t length)
{
    for (struct guest *guest = TAILQ_FIRST(&hub->agents); guest; guest = TAILQ_NEXT(guest, link))
        channel_send(guest->channel, message, length);
}
