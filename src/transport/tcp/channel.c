#include "transport/tcp/channel.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "record/wire.h"
#include "transport/tcp/credentials.h"

/* TLS 1.3 with the run's secret as a pre-shared key. There are no certificates and no tickets, and
 * the site's openssl.cnf is not read. The suite is the one that OpenSSL pairs with a key from these
 * callbacks. */
#define CIPHER_SUITE "TLS_AES_128_GCM_SHA256"
#define KEY_NAME "memprofile"

static SSL_CTX *shared;

static unsigned give_key(SSL *tls, const char *name, unsigned char *key, unsigned key_room)
{
    const struct credentials *credentials = SSL_get_app_data(tls);

    (void)name;
    if (key_room < SECRET_SIZE)
        return 0;
    memcpy(key, credentials->secret, SECRET_SIZE);
    return SECRET_SIZE;
}

static unsigned offer_key(SSL *tls, const char *hint, char *name, unsigned name_room,
                          unsigned char *key, unsigned key_room)
{
    (void)hint;
    snprintf(name, name_room, "%s", KEY_NAME);
    return give_key(tls, name, key, key_room);
}

int channel_init(struct error *error)
{
    if (shared)
        return 0;
    OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_LOAD_SSL_STRINGS |
                         OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS,
                     NULL);
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(context, CIPHER_SUITE) || !SSL_CTX_set_num_tickets(context, 0)) {
        SSL_CTX_free(context);
        return fail(error, "%s cannot do TLS 1.3 with " CIPHER_SUITE,
                    OpenSSL_version(OPENSSL_VERSION));
    }
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_psk_client_callback(context, offer_key);
    SSL_CTX_set_psk_server_callback(context, give_key);
    shared = context;
    return 0;
}

/* The kernel has sent this many again after about 1.5 s. */
enum {
    STALLED_RETRIES = 3
};

struct channel {
    struct bufferevent *socket;
    const struct channel_handlers *handlers;
    void *context;
    bool was_reset; /* a write was told so, and the next read will only find the end */
    bool is_server;
    bool ready;
};

static void free_frame(const void *bytes, size_t size, void *frame)
{
    (void)bytes, (void)size;
    free(frame);
}

static size_t backlog(const struct channel *channel)
{
    return evbuffer_get_length(bufferevent_get_output(channel->socket));
}

void channel_send(struct channel *channel, const void *message, size_t length)
{
    size_t size = WIRE_FRAME_HEADER + length;
    unsigned char *frame = must(malloc(size));

    wire_put_length(frame, length);
    memcpy(frame + WIRE_FRAME_HEADER, message, length);
    /* Straight to the kernel if we can: the process may be killed before its loop turns again.
     * OpenSSL wants a write that it could not finish repeated whole, so that stays in one piece. */
    errno = 0;
    if (backlog(channel) == 0 &&
        SSL_write(bufferevent_openssl_get_ssl(channel->socket), frame, (int)size) > 0)
        free(frame);
    else if (evbuffer_add_reference(bufferevent_get_output(channel->socket), frame, size,
                                    free_frame, frame) < 0)
        out_of_memory();
    channel->was_reset |= errno == ECONNRESET;
}

static void become_ready(struct channel *channel)
{
    channel->ready = true;
    channel->handlers->ready(channel->context);
}

/* Hand over every whole message. False if the peer has broken the rules. */
static bool take_messages(struct channel *channel, struct evbuffer *input)
{
    unsigned char header[WIRE_FRAME_HEADER];

    while (evbuffer_copyout(input, header, sizeof header) == sizeof header) {
        size_t length = wire_get_length(header);
        size_t size = sizeof header + length;

        if (length > WIRE_MAX_MESSAGE)
            return false;
        if (evbuffer_get_length(input) < size)
            break;
        const unsigned char *frame = must(evbuffer_pullup(input, (ssize_t)size));
        if (!channel->ready)
            become_ready(channel);
        else if (channel->handlers->message(channel->context, frame + sizeof header, length) < 0)
            return false;
        evbuffer_drain(input, size);
    }
    return true;
}

static void on_readable(struct bufferevent *socket, void *context)
{
    struct channel *channel = context;

    if (!take_messages(channel, bufferevent_get_input(socket)))
        channel->handlers->closed(channel->context, 0);
}

/* An agent's handshake ends before the collector's, which may yet drop it to make room. So the
 * agent is ready only at the collector's first message, an empty one, and until then can simply
 * call again. */
static void on_event(struct bufferevent *socket, short what, void *context)
{
    struct channel *channel = context;

    (void)socket;
    if (what & (BEV_EVENT_EOF | BEV_EVENT_ERROR)) {
        int problem = what & BEV_EVENT_ERROR && errno != EAGAIN ? errno : 0;

        channel->handlers->closed(channel->context, channel->was_reset ? ECONNRESET : problem);
    } else if (what & BEV_EVENT_CONNECTED && channel->is_server) {
        channel_send(channel, "", 0);
        become_ready(channel);
    }
}

static void set_option(int socket, int level, int name, int64_t value)
{
    setsockopt(socket, level, name, &(int){(int)value}, sizeof(int));
}

static struct channel *create(struct event_base *base, int socket,
                              const struct credentials *credentials, struct channel model)
{
    SSL *tls = channel_init(NULL) == 0 ? SSL_new(shared) : NULL;

    if (!tls) {
        close(socket);
        return NULL;
    }
    SSL_set_app_data(tls, (void *)credentials);
    /* A server could offer a certificate in place of the key. No issuer is trusted, so that fails.
     * Ours has none, and so cannot shake hands without the key. */
    if (!model.is_server)
        SSL_set_verify(tls, SSL_VERIFY_PEER, NULL);
    struct channel *channel = xcalloc(1, sizeof *channel);
    /* The kernel notices a peer that is cut off, even while neither end has anything to say. */
    int64_t patience_s = clamp64(credentials->sampling.timeout_ms / 1000, 3, 600);

    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, patience_s / 2);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, max64(patience_s / 6, 1));
    set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, patience_s * 1000);
    *channel = model;
    /* Without deferring, libevent can report a hang-up before the data that came with it. */
    channel->socket = must(bufferevent_openssl_socket_new(
        base, socket, tls, model.is_server ? BUFFEREVENT_SSL_ACCEPTING : BUFFEREVENT_SSL_CONNECTING,
        BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS));
    bufferevent_setcb(channel->socket, on_readable, NULL, on_event, channel);
    bufferevent_enable(channel->socket, EV_READ);
    return channel;
}

struct channel *channel_accept(struct event_base *base, int socket,
                               const struct credentials *credentials,
                               const struct channel_handlers *handlers, void *context)
{
    return create(base, socket, credentials,
                  (struct channel){.handlers = handlers, .context = context, .is_server = true});
}

struct channel *channel_connect(struct event_base *base, const char *address,
                                const struct credentials *credentials,
                                const struct channel_handlers *handlers, void *context)
{
    struct sockaddr_storage target;
    int size = sizeof target;

    if (evutil_parse_sockaddr_port(address, (struct sockaddr *)&target, &size) < 0)
        return NULL;
    int fd = socket(target.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return NULL;
    if (connect(fd, (struct sockaddr *)&target, (socklen_t)size) < 0 && errno != EINPROGRESS) {
        evutil_closesocket(fd);
        return NULL;
    }
    return create(base, fd, credentials,
                  (struct channel){.handlers = handlers, .context = context});
}

void channel_destroy(struct channel *channel)
{
    if (channel)
        bufferevent_free(channel->socket);
    free(channel);
}

void channel_abort(struct channel *channel)
{
    if (channel)
        setsockopt(bufferevent_getfd(channel->socket), SOL_SOCKET, SO_LINGER,
                   &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    channel_destroy(channel);
}

enum channel_flow channel_flow(const struct channel *channel)
{
    int socket = bufferevent_getfd(channel->socket);
    struct tcp_info tcp = {0};
    int unacknowledged = 0;

    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &tcp, &(socklen_t){sizeof tcp});
    if (tcp.tcpi_retransmits + tcp.tcpi_probes >=
        (tcp.tcpi_state == TCP_SYN_SENT ? 1 : STALLED_RETRIES))
        return FLOW_STALLED;
    ioctl(socket, SIOCOUTQ, &unacknowledged);
    return unacknowledged || backlog(channel) ? FLOW_SENDING : FLOW_IDLE;
}
