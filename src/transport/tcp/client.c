#include "transport/tcp/client.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/timer.h"
#include "record/wire.h"

enum {
    RETRY_MS = 250,
    STALL_MS = 2000,
    CONFIRM_EVERY = 32 * KIB,
    MAX_KEPT = 4 * WIRE_MAX_MESSAGE
};

struct attempt {
    struct channel *channel;
    bool hopeless;
};

static struct {
    struct event_base *base;
    const struct credentials *credentials;
    const struct client_handlers *handlers;
    struct attempt attempts[MAX_ADDRESSES];
    const struct attempt *known; /* the latest that reached the collector */
    struct channel *chosen;
    struct event *timer;
    int64_t started_ms;
    struct hello hello; /* `first` is the oldest message that is kept */
    struct buffer kept; /* framed messages */
    size_t asked;       /* how much of that the awaited answer will confirm; 0 if none is */
    bool has_greeted;   /* on the chosen connection */
    bool has_given_up;  /* too much was kept. A record with a hole would pass for a whole one. */
} client;

static void drop(struct attempt *attempt)
{
    channel_abort(attempt->channel);
    attempt->channel = NULL;
}

/* Drop every connection, and call again unless it has given up. */
static void start_over(void)
{
    for (size_t i = 0; i < MAX_ADDRESSES; i++)
        drop(&client.attempts[i]);
    client.chosen = NULL;
    client.asked = 0;
    client.has_greeted = false;
    timer_start(client.timer, 0);
    client.handlers->cut_off(true);
}

static void transmit(const void *message, size_t length)
{
    channel_send(client.chosen, message, length);
    if (!evtimer_pending(client.timer, NULL))
        timer_start(client.timer, STALL_MS);
}

/* An agent that never has anything to say is no node of the job. */
static void greet(void)
{
    SCOPED(buffer) hello = {0};

    if (client.kept.length == 0 && client.hello.first == 0)
        return;
    wire_encode(&(struct entry){ENTRY_HELLO, now_ms(), .hello = client.hello}, &hello);
    transmit(hello.data, hello.length);
    for (struct wire_frames kept = {client.kept.data, .left = client.kept.length};
         wire_next_frame(&kept);)
        transmit(kept.message, kept.length);
    client.has_greeted = true;
}

static void on_ready(void *context)
{
    const struct attempt *winner = context;

    client.known = winner;
    client.chosen = winner->channel;
    for (size_t i = 0; i < MAX_ADDRESSES; i++)
        if (&client.attempts[i] != winner)
            drop(&client.attempts[i]);
    greet();
    if (client.kept.length > CONFIRM_EVERY)
        client_confirm();
    client.handlers->cut_off(false);
}

static void forget_confirmed(void)
{
    for (struct wire_frames kept = {client.kept.data, .left = client.asked};
         wire_next_frame(&kept);)
        client.hello.first++;
    if (client.asked == client.kept.length)
        buffer_release(&client.kept);
    else
        buffer_drop(&client.kept, client.asked);
    client.asked = 0;
}

static int on_message(void *context, const void *bytes, size_t length)
{
    SCOPED(arena) arena = {0};
    struct entry entry;

    (void)context;
    if (length == 0) {
        forget_confirmed();
        return 0;
    }
    int result = wire_decode(bytes, length, &arena, &entry, NULL);
    if (result == 0 && entry.kind == ENTRY_ORDER)
        client.handlers->order(&entry.order);
    return result;
}

static void on_closed(void *context, int error_number)
{
    struct attempt *attempt = context;

    /* The collector listens from before any agent starts until it ends, so a refusal is final. */
    attempt->hopeless = error_number == ECONNREFUSED;
    if (attempt->channel == client.chosen)
        start_over();
    else
        drop(attempt);
}

/* The kernel waits ever longer between its own tries, so a stalled call is made afresh. */
static void call(void)
{
    static const struct channel_handlers handlers = {on_ready, on_message, on_closed};
    bool hope = false;

    for (size_t i = 0; i < client.credentials->address_count; i++) {
        struct attempt *attempt = &client.attempts[i];

        if (attempt->channel && channel_flow(attempt->channel) == FLOW_STALLED)
            drop(attempt);
        if (!attempt->channel && !attempt->hopeless)
            attempt->channel = channel_connect(client.base, client.credentials->addresses[i],
                                               client.credentials, &handlers, attempt);
        hope |= !attempt->hopeless;
    }
    if (client.known ? client.known->hopeless : !hope)
        client.handlers->collector_gone();
    else
        timer_start(client.timer, RETRY_MS);
    if (!client.known && now_ms() - client.started_ms > STALL_MS)
        client.handlers->cut_off(true);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    enum channel_flow flow = client.chosen ? channel_flow(client.chosen) : FLOW_IDLE;

    (void)fd, (void)what, (void)context;
    if (flow == FLOW_STALLED || (client.has_given_up && client.chosen))
        start_over();
    else if (flow == FLOW_SENDING)
        timer_start(client.timer, RETRY_MS);
    else if (!client.chosen && !client.has_given_up)
        call();
}

void client_start(struct event_base *base, const struct credentials *credentials,
                  const struct client_handlers *handlers)
{
    char host[sizeof credentials->host] = "";

    gethostname(host, sizeof host - 1);
    client.base = base;
    client.credentials = credentials;
    client.handlers = handlers;
    client.timer = timer_new(base, on_timer, NULL);
    client.started_ms = now_ms();
    evutil_secure_rng_get_bytes(&client.hello.agent, sizeof client.hello.agent);
    client.hello.agent &= MAX_FIGURE - 1;
    for (size_t i = 0; i < credentials->address_count; i++) {
        bool is_loopback = text_starts_with(credentials->addresses[i], "127.") ||
                           text_starts_with(credentials->addresses[i], "[::1]");

        client.attempts[i].hopeless = is_loopback && strcmp(host, credentials->host) != 0;
    }
    timer_start(client.timer, 0);
}

void client_send(const void *message, size_t length)
{
    if (client.has_given_up)
        return;
    /* Not at once, as this may be the answer to an order that the channel is handing over. */
    if (client.kept.length > MAX_KEPT) {
        client.has_given_up = true;
        timer_start(client.timer, 0);
        return;
    }
    wire_add_frame(&client.kept, message, length);
    if (client.kept.failed)
        out_of_memory();
    if (client.has_greeted)
        transmit(message, length);
    else if (client.chosen)
        greet();
    if (client.kept.length > CONFIRM_EVERY)
        client_confirm();
}

bool client_confirm(void)
{
    if (client.has_greeted && !client.asked && client.kept.length > 0) {
        client.asked = client.kept.length;
        transmit("", 0);
    }
    return client.kept.length == 0 || client.has_given_up;
}

bool client_has_connected(void)
{
    return client.known;
}
