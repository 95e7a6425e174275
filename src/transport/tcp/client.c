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
    struct uplink *uplink;
    struct channel *channel;
    bool hopeless;
};

struct uplink {
    struct event_base *base;
    const struct contact *contact;
    const struct uplink_handlers *handlers;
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
    struct uplink *uplink = winner->uplink;

    uplink->chosen = winner->channel;
    event_del(uplink->timer);
    for (size_t i = 0; i < MAX_ADDRESSES; i++)
        if (&uplink->attempts[i] != winner)
            drop(&uplink->attempts[i]);
    for (size_t at = 0, length; at < uplink->waiting.length; at += WIRE_FRAME_HEADER + length) {
        length = wire_get_length((unsigned char *)uplink->waiting.data + at);
        channel_send(uplink->chosen, uplink->waiting.data + at + WIRE_FRAME_HEADER, length);
    }
    buffer_release(&uplink->waiting);
}

static int on_message(void *context, const void *bytes, size_t length)
{
    const struct uplink *uplink = ((const struct attempt *)context)->uplink;
    struct arena arena = {0};
    struct entry entry;
    int result = wire_decode(bytes, length, &arena, &entry, NULL);

    if (result == 0 && entry.kind == ENTRY_ORDER)
        uplink->handlers->order(uplink->context, &entry.order);
    arena_release(&arena);
    return result;
}

static void on_closed(void *context, int error_number)
{
    struct attempt *attempt = context;
    struct uplink *uplink = attempt->uplink;
    bool was_chosen = attempt->channel == uplink->chosen;

    /* The head listened before any agent could start, so a refusal is final. */
    attempt->hopeless = error_number == ECONNREFUSED;
    drop(attempt);
    if (was_chosen) {
        uplink->chosen = NULL;
        uplink->handlers->lost(uplink->context);
    }
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    static const struct channel_handlers handlers = {on_ready, on_message, on_closed};
    struct uplink *uplink = context;
    bool hope = false;

    (void)fd, (void)what;
    for (size_t i = 0; i < uplink->contact->address_count; i++) {
        struct attempt *attempt = &uplink->attempts[i];

        if (!attempt->channel && !attempt->hopeless)
            attempt->channel = channel_connect(uplink->base, uplink->contact->addresses[i],
                                               uplink->contact, &handlers, attempt);
        hope |= attempt->channel != NULL;
    }
    if (hope && now_ms() < uplink->give_up_ms)
        timer_start(uplink->timer, RETRY_MS);
    else
        uplink->handlers->lost(uplink->context);
}

struct uplink *uplink_create(struct event_base *base, const struct contact *contact,
                             const struct uplink_handlers *handlers, void *context)
{
    struct uplink *uplink = xcalloc(1, sizeof *uplink);
    char host[sizeof contact->head] = "";

    gethostname(host, sizeof host - 1);
    *uplink = (struct uplink){base,
                              contact,
                              handlers,
                              context,
                              .timer = timer_new(base, on_timer, uplink),
                              .give_up_ms = now_ms() + contact->sampling.timeout_ms};
    for (size_t i = 0; i < contact->address_count; i++) {
        bool is_loopback = text_starts_with(contact->addresses[i], "127.") ||
                           text_starts_with(contact->addresses[i], "[::1]");

        uplink->attempts[i] =
            (struct attempt){uplink, NULL, is_loopback && strcmp(host, contact->head) != 0};
    }
    timer_start(uplink->timer, 0);
    return uplink;
}

void uplink_destroy(struct uplink *uplink)
{
    for (size_t i = 0; i < MAX_ADDRESSES; i++)
        drop(&uplink->attempts[i]);
    timer_free(uplink->timer);
    buffer_release(&uplink->waiting);
    free(uplink);
}

void uplink_send(struct uplink *uplink, const void *message, size_t length)
{
    unsigned char header[WIRE_FRAME_HEADER];

    if ((uplink->chosen ? channel_backlog(uplink->chosen) : uplink->waiting.length) > MAX_BACKLOG) {
        uplink->handlers->lost(uplink->context);
    } else if (uplink->chosen) {
        channel_send(uplink->chosen, message, length);
    } else {
        wire_put_length(header, length);
        buffer_add(&uplink->waiting, header, sizeof header);
        buffer_add(&uplink->waiting, message, length);
        if (uplink->waiting.failed)
            out_of_memory();
    }
}

bool uplink_is_idle(const struct uplink *uplink)
{
    return uplink->chosen && channel_backlog(uplink->chosen) == 0;
}
