/* An agent's connection to the head. The test carries the bytes between the two ends, so it can
 * read and change them. */
#include "unit.h"

#include <event2/event.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/wire.h"
#include "transport/tcp/channel.h"
#include "transport/tcp/client.h"
#include "transport/tcp/listener.h"
#include "transport/tcp/server.h"

enum {
    TLS_HEADER_SIZE = 5,
    ALERT_SIZE = TLS_HEADER_SIZE + 2
};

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
    assert_true(write(end->socket, bytes, length) == (ssize_t)length || end->closed);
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
    UNTIL(agent.closed, relay());
    assert_false(head.ready || agent.ready);
    assert_int_equal(head.sent.length, ALERT_SIZE);
}

/* A TLS server with no key, and a certificate that it has signed itself. */
static SSL *new_certified_server(void)
{
    EVP_PKEY *key =
        EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, (unsigned char[32]){1}, 32);
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    X509 *certificate = X509_new();

    X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    assert_true(X509_set_pubkey(certificate, key) && X509_sign(certificate, key, NULL) &&
                SSL_CTX_use_certificate(context, certificate) &&
                SSL_CTX_use_PrivateKey(context, key));
    SSL *server = SSL_new(context);
    X509_free(certificate);
    EVP_PKEY_free(key);
    SSL_CTX_free(context);
    return server;
}

static void a_certificate_is_no_proof(void **state UNUSED)
{
    SSL *server = new_certified_server();
    int result;

    evutil_make_socket_nonblocking(agent.socket);
    SSL_set_fd(server, agent.socket);
    UNTIL((result = SSL_accept(server)) == 1 ||
              SSL_get_error(server, result) != SSL_ERROR_WANT_READ,
          event_base_loop(base, EVLOOP_NONBLOCK));
    assert_int_equal(ERR_GET_REASON(ERR_get_error()), SSL_R_TLSV1_ALERT_UNKNOWN_CA);
    UNTIL(agent.closed, event_base_loop(base, EVLOOP_NONBLOCK));
    assert_false(agent.ready);
    SSL_free(server);
}

static void what_came_before_a_hang_up_is_delivered(void **state UNUSED)
{
    UNTIL(agent.ready && head.ready, relay());
    channel_send(agent.channel, "last", 4);
    /* No loop turns before this, as in an agent that is killed. */
    char bytes[100];
    ssize_t length = recv(agent.socket, bytes, sizeof bytes, 0);
    assert_true(length > 0);
    give(&head, bytes, (size_t)length);
    shutdown(head.socket, SHUT_WR);
    UNTIL(head.closed, relay());
    assert_int_equal(head.received.length, 4);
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
    agent.sent.data[TLS_HEADER_SIZE] ^= 1;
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
    static char too_long[WIRE_MAX_MESSAGE + 1];

    UNTIL(agent.ready && head.ready, relay());
    channel_send(agent.channel, too_long, sizeof too_long);
    UNTIL(head.closed, relay());
    assert_true(agent.sent.length < WIRE_MAX_MESSAGE / 2);
    assert_int_equal(head.received.length, 0);
}

static struct {
    size_t messages; /* with the hello */
    bool is_cut_off;
    bool has_left;
} whole;

static int count_message(int32_t node, const void *bytes UNUSED, size_t length UNUSED)
{
    assert_int_equal(node, 1);
    whole.messages++;
    return 0;
}

static void note_left(int32_t node UNUSED, int error_number UNUSED)
{
    whole.has_left = true;
}

static void note_cut_off(bool is_cut_off)
{
    whole.is_cut_off = is_cut_off;
}

static void only_what_is_unconfirmed_is_kept_and_not_without_bound(void **state UNUSED)
{
    static const struct server_handlers of_server = {count_message, note_left};
    static const struct client_handlers of_client = {.cut_off = note_cut_off};
    static const char message[MIB];
    struct credentials credentials;

    base = event_base_new();
    credentials_create(&credentials, &(struct sampling){.timeout_ms = 30000}, NULL);
    int listener =
        listener_open(&(struct listen_options){.address = "127.0.0.1"}, &credentials, NULL);
    server_start(base, listener, &credentials, &of_server);
    client_start(base, &credentials, &of_client);
    for (size_t sent = 1; sent <= 24; sent++) {
        client_send(message, sizeof message);
        UNTIL(whole.messages == 1 + sent, event_base_loop(base, EVLOOP_NONBLOCK));
    }
    UNTIL(client_confirm(), event_base_loop(base, EVLOOP_NONBLOCK));
    assert_false(whole.is_cut_off);

    for (size_t i = 0; i < 24; i++)
        client_send(message, sizeof message);
    UNTIL(whole.has_left, event_base_loop(base, EVLOOP_NONBLOCK));
    assert_true(whole.is_cut_off);
    assert_true(whole.messages <= 1 + 24 + 16);
}

#define CONNECTED(test) cmocka_unit_test_setup_teardown(test, connect_ends, release_ends)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONNECTED(carries_messages_unreadably),
        CONNECTED(the_head_tells_another_secret_nothing),
        CONNECTED(a_certificate_is_no_proof),
        CONNECTED(what_came_before_a_hang_up_is_delivered),
        CONNECTED(an_echo_is_not_the_head),
        CONNECTED(a_changed_message_closes_it),
        CONNECTED(a_repeated_message_closes_it),
        CONNECTED(too_long_a_message_closes_it_at_the_header),
        cmocka_unit_test(only_what_is_unconfirmed_is_kept_and_not_without_bound),
    };

    signal(SIGPIPE, SIG_IGN);
    /* A site's settings that would forbid TLS 1.3, if they were read. */
    FILE *settings = tmpfile();
    char path[32];
    fputs("openssl_conf=a\n[a]\nssl_conf=b\n[b]\nsystem_default=c\n[c]\nMaxProtocol=TLSv1.2\n",
          settings);
    fflush(settings);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(settings));
    setenv("OPENSSL_CONF", path, 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
