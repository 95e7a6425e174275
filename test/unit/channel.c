/* An agent's connection to the head. The test carries the bytes between the two ends, so it can
 * read and change them. */
#include "unit.h"

#include <event2/event.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/wire.h"
#include "transport/tcp/channel.h"
#include "transport/tcp/listener.h"

struct party {
    struct credentials credentials;
    struct channel *channel;
    int socket;         /* the test's side of its connection */
    struct buffer sent; /* as it was on the wire */
    struct buffer received;
    bool ready;
    bool closed;
};

static struct event_base *base;
static struct party agent, head;

static void on_ready(void *end)
{
    ((struct party *)end)->ready = true;
}

static int on_message(void *end, const void *bytes, size_t length)
{
    buffer_add(&((struct party *)end)->received, bytes, length);
    return 0;
}

static void on_closed(void *context, int error_number UNUSED)
{
    struct party *end = context;

    channel_destroy(end->channel);
    end->channel = NULL;
    end->closed = true;
}

static void give(const struct party *end, const void *bytes, size_t length)
{
    assert_int_equal(write(end->socket, bytes, length), length);
}

/* Take what an end has sent, and pass it on unless `to` is NULL. */
static void carry(struct party *from, const struct party *to)
{
    char bytes[16384];

    event_base_loop(base, EVLOOP_NONBLOCK);
    ssize_t length = recv(from->socket, bytes, sizeof bytes, MSG_DONTWAIT);
    if (length <= 0)
        return;
    buffer_add(&from->sent, bytes, (size_t)length);
    if (to)
        give(to, bytes, (size_t)length);
}

#define UNTIL(condition, action)                                                                   \
    for (int64_t deadline = now_ms() + 30000; !(condition); (action))                              \
    assert_true(now_ms() < deadline)

static void relay(void)
{
    carry(&agent, &head);
    carry(&head, &agent);
}

static int connect_ends(void **state UNUSED)
{
    static const struct channel_handlers handlers = {on_ready, on_message, on_closed};
    int pair[2];

    base = event_base_new();
    agent = head = (struct party){0};
    assert_int_equal(
        credentials_create(&head.credentials, &(struct sampling){.timeout_ms = 30000}, NULL), 0);
    int listener =
        listener_open(&(struct listen_options){.address = "127.0.0.1"}, &head.credentials, NULL);
    assert_true(listener >= 0);
    agent.credentials = head.credentials;
    agent.channel = channel_connect(base, agent.credentials.addresses[0], &agent.credentials,
                                    &handlers, &agent);
    UNTIL((agent.socket = accept(listener, NULL, NULL)) >= 0,
          event_base_loop(base, EVLOOP_NONBLOCK));
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    head.socket = pair[0];
    head.channel = channel_accept(base, pair[1], &head.credentials, &handlers, &head);
    return close(listener);
}

static void release(struct party *end)
{
    channel_destroy(end->channel);
    close(end->socket);
    buffer_release(&end->sent);
    buffer_release(&end->received);
}

static int release_ends(void **state UNUSED)
{
    release(&agent);
    release(&head);
    event_base_free(base);
    return 0;
}

static void carries_messages_unreadably(void **state UNUSED)
{
    static char largest[WIRE_MAX_MESSAGE];

    memset(largest, 'm', sizeof largest);
    UNTIL(agent.ready && head.ready, relay());
    channel_send(agent.channel, largest, sizeof largest);
    channel_send(agent.channel, "after", 5);
    channel_send(head.channel, "order", 5);
    UNTIL(head.received.length == sizeof largest + 5 && agent.received.length == 5, relay());
    assert_memory_equal(head.received.data, largest, sizeof largest);
    assert_memory_equal(head.received.data + sizeof largest, "after", 5);
    assert_memory_equal(agent.received.data, "order", 5);
    assert_null(memmem(agent.sent.data, agent.sent.length, largest, 16));
    assert_null(memmem(agent.sent.data, agent.sent.length, agent.credentials.secret, SECRET_SIZE));
}

static void the_head_tells_another_secret_nothing(void **state UNUSED)
{
    head.credentials.secret[0] ^= 1;
    UNTIL(head.closed, relay());
    relay();
    assert_false(head.ready);
    assert_int_equal(head.sent.length, 0);
}

static void an_echo_is_not_the_head(void **state UNUSED)
{
    UNTIL(agent.closed, carry(&agent, &agent));
    assert_false(agent.ready);
}

/* Leaves one message's frame in agent.sent, and does not deliver it. */
static void hold_frame(void)
{
    UNTIL(agent.ready && head.ready, relay());
    buffer_release(&agent.sent);
    channel_send(agent.channel, "figure", 6);
    UNTIL(agent.sent.length > 0, carry(&agent, NULL));
}

static void a_changed_message_closes_it(void **state UNUSED)
{
    hold_frame();
    agent.sent.data[WIRE_FRAME_HEADER] ^= 1;
    give(&head, agent.sent.data, agent.sent.length);
    UNTIL(head.closed, relay());
    assert_int_equal(head.received.length, 0);
}

static void a_repeated_message_closes_it(void **state UNUSED)
{
    hold_frame();
    give(&head, agent.sent.data, agent.sent.length);
    give(&head, agent.sent.data, agent.sent.length);
    UNTIL(head.closed, relay());
    assert_int_equal(head.received.length, 6);
}

static void too_long_a_message_closes_it_at_the_header(void **state UNUSED)
{
    unsigned char header[WIRE_FRAME_HEADER];

    UNTIL(agent.ready && head.ready, relay());
    wire_put_length(header, WIRE_MAX_MESSAGE + 1);
    give(&head, header, sizeof header);
    UNTIL(head.closed, relay());
    assert_int_equal(head.received.length, 0);
}

#define CONNECTED(test) cmocka_unit_test_setup_teardown(test, connect_ends, release_ends)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONNECTED(carries_messages_unreadably),
        CONNECTED(the_head_tells_another_secret_nothing),
        CONNECTED(an_echo_is_not_the_head),
        CONNECTED(a_changed_message_closes_it),
        CONNECTED(a_repeated_message_closes_it),
        CONNECTED(too_long_a_message_closes_it_at_the_header),
    };

    signal(SIGPIPE, SIG_IGN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
