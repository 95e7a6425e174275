#include "transport/tcp/client.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/timer.h"
#include "record/wire.h"

/* A head that takes nothing for this much is as good as gone. */
enum {
    RETRY_MS = 250,
    MAX_BACKLOG = 4 * WIRE_MAX_MESSAGE
};

struct attempt {
    struct client *client;
    struct channel *channel;
    bool hopeless;
};

struct client {
    struct event_base *base;
    const struct credentials *credentials;
    const struct client_handlers *handlers;
    void *context;
    struct attempt attempts[MAX_ADDRESSES];
    struct channel *chosen;
    struct buffer waiting; /* framed messages */
    struct event *timer;
    int64_t give_up_ms;
};

static void drop(struct attempt *attempt)
{
    channel_destroy(attempt->channel);
    attempt->channel = NULL;
}

static void on_ready(void *context)
{
    const struct attempt *winner = context;
    struct client *client = winner->client;

    client->chosen = winner->channel;
    event_del(client->timer);
    for (size_t i = 0; i < MAX_ADDRESSES; i++)
        if (&client->attempts[i] != winner)
            drop(&client->attempts[i]);
    for (size_t at = 0, length; at < client->waiting.length; at += WIRE_FRAME_HEADER + length) {
        length = wire_get_length((unsigned char *)client->waiting.data + at);
        channel_send(client->chosen, client->waiting.data + at + WIRE_FRAME_HEADER, length);
    }
    buffer_release(&client->waiting);
}

static int on_message(void *context, const void *bytes, size_t length)
{
    const struct client *client = ((const struct attempt *)context)->client;
    struct arena arena = {0};
    struct entry entry;
    int result = wire_decode(bytes, length, &arena, &entry, NULL);

    if (result == 0 && entry.kind == ENTRY_ORDER)
        client->handlers->order(client->context, &entry.order);
    arena_release(&arena);
    return result;
}

static void on_closed(void *context, int error_number)
{
    struct attempt *attempt = context;
    struct client *client = attempt->client;
    bool was_chosen = attempt->channel == client->chosen;

    /* The head listened before any agent could start, so a refusal is final. */
    attempt->hopeless = error_number == ECONNREFUSED;
    drop(attempt);
    if (was_chosen) {
        client->chosen = NULL;
        client->handlers->lost(client->context);
    }
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    static const struct channel_handlers handlers = {on_ready, on_message, on_closed};
    struct client *client = context;
    bool hope = false;

    (void)fd, (void)what;
    for (size_t i = 0; i < client->credentials->address_count; i++) {
        struct attempt *attempt = &client->attempts[i];

        if (!attempt->channel && !attempt->hopeless)
            attempt->channel = channel_connect(client->base, client->credentials->addresses[i],
                                               client->credentials, &handlers, attempt);
        hope |= attempt->channel != NULL;
    }
    if (hope && now_ms() < client->give_up_ms)
        timer_start(client->timer, RETRY_MS);
    else
        client->handlers->lost(client->context);
}

struct client *client_create(struct event_base *base, const struct credentials *credentials,
                             const struct client_handlers *handlers, void *context)
{
    struct client *client = xcalloc(1, sizeof *client);
    char host[sizeof credentials->head] = "";

    gethostname(host, sizeof host - 1);
    *client = (struct client){base,
                              credentials,
                              handlers,
                              context,
                              .timer = timer_new(base, on_timer, client),
                              .give_up_ms = now_ms() + credentials->sampling.timeout_ms};
    for (size_t i = 0; i < credentials->address_count; i++) {
        bool is_loopback = text_starts_with(credentials->addresses[i], "127.") ||
                           text_starts_with(credentials->addresses[i], "[::1]");

        client->attempts[i] =
            (struct attempt){client, NULL, is_loopback && strcmp(host, credentials->head) != 0};
    }
    timer_start(client->timer, 0);
    return client;
}

void client_destroy(struct client *client)
{
    for (size_t i = 0; i < MAX_ADDRESSES; i++)
        drop(&client->attempts[i]);
    timer_free(client->timer);
    buffer_release(&client->waiting);
    free(client);
}

void client_send(struct client *client, const void *message, size_t length)
{
    unsigned char header[WIRE_FRAME_HEADER];

    if ((client->chosen ? channel_backlog(client->chosen) : client->waiting.length) > MAX_BACKLOG) {
        client->handlers->lost(client->context);
    } else if (client->chosen) {
        channel_send(client->chosen, message, length);
    } else {
        wire_put_length(header, length);
        buffer_add(&client->waiting, header, sizeof header);
        buffer_add(&client->waiting, message, length);
        if (client->waiting.failed)
            out_of_memory();
    }
}

bool client_is_idle(const struct client *client)
{
    return client->chosen && channel_backlog(client->chosen) == 0;
}
