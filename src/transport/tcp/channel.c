#include "transport/tcp/channel.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <nettle/chacha-poly1305.h>
#include <nettle/hmac.h>
#include <nettle/memops.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/alloc.h"
#include "record/wire.h"

enum {
    NONCE_SIZE = 16,
    PROOF_SIZE = 32,
    GREETING_SIZE = NONCE_SIZE + PROOF_SIZE,
    TAG_SIZE = CHACHA_POLY1305_DIGEST_SIZE
};
enum side {
    AGENT,
    HEAD
};

struct direction {
    uint8_t key[CHACHA_POLY1305_KEY_SIZE];
    uint64_t count;
};

struct channel {
    struct bufferevent *socket;
    const struct credentials *credentials;
    const struct channel_handlers *handlers;
    void *context;
    enum side side;
    bool ready;
    uint8_t nonces[2][NONCE_SIZE]; /* by side */
    struct direction out, in;
};

/* The agent's proof is made before it knows the head's nonce, which is then zero. It can be
 * replayed, but that earns only the head's greeting: the keys depend on both nonces. */
static void derive(const struct channel *channel, char purpose, enum side side,
                   uint8_t out[static PROOF_SIZE])
{
    struct hmac_sha256_ctx hmac;

    hmac_sha256_set_key(&hmac, SECRET_SIZE, channel->credentials->secret);
    hmac_sha256_update(&hmac, 2, (uint8_t[]){(uint8_t)purpose, (uint8_t)side});
    hmac_sha256_update(&hmac, sizeof channel->nonces, (const uint8_t *)channel->nonces);
    hmac_sha256_digest(&hmac, PROOF_SIZE, out);
}

static bool send_greeting(struct channel *channel)
{
    uint8_t proof[PROOF_SIZE];

    if (getrandom(channel->nonces[channel->side], NONCE_SIZE, 0) != NONCE_SIZE)
        return false;
    derive(channel, 'p', channel->side, proof);
    bufferevent_write(channel->socket, channel->nonces[channel->side], NONCE_SIZE);
    return bufferevent_write(channel->socket, proof, sizeof proof) == 0;
}

static bool take_greeting(struct channel *channel)
{
    enum side peer = channel->side == AGENT ? HEAD : AGENT;
    uint8_t given[PROOF_SIZE];
    uint8_t proof[PROOF_SIZE];

    bufferevent_read(channel->socket, channel->nonces[peer], NONCE_SIZE);
    bufferevent_read(channel->socket, given, sizeof given);
    derive(channel, 'p', peer, proof);
    if (!memeql_sec(given, proof, sizeof proof) ||
        (channel->side == HEAD && !send_greeting(channel)))
        return false;
    derive(channel, 'k', channel->side, channel->out.key);
    derive(channel, 'k', peer, channel->in.key);
    bufferevent_setwatermark(channel->socket, EV_READ, 0,
                             WIRE_FRAME_HEADER + WIRE_MAX_MESSAGE + TAG_SIZE);
    channel->ready = true;
    channel->handlers->ready(channel->context);
    return true;
}

static void start_cipher(struct chacha_poly1305_ctx *cipher, struct direction *direction)
{
    uint8_t nonce[CHACHA_POLY1305_NONCE_SIZE] = {0};

    for (size_t i = 0; i < sizeof direction->count; i++)
        nonce[i] = (uint8_t)(direction->count >> 8 * i);
    direction->count++;
    chacha_poly1305_set_key(cipher, direction->key);
    chacha_poly1305_set_nonce(cipher, nonce);
}

void channel_send(struct channel *channel, const void *message, size_t length)
{
    size_t size = WIRE_FRAME_HEADER + length + TAG_SIZE;
    uint8_t *frame = must(malloc(size));
    struct chacha_poly1305_ctx cipher;

    wire_put_length(frame, length);
    start_cipher(&cipher, &channel->out);
    chacha_poly1305_encrypt(&cipher, length, frame + WIRE_FRAME_HEADER, message);
    chacha_poly1305_digest(&cipher, TAG_SIZE, frame + size - TAG_SIZE);
    /* Straight to the kernel if we can: the process may be killed before its loop turns again. */
    ssize_t sent = channel_backlog(channel)
                       ? 0
                       : send(bufferevent_getfd(channel->socket), frame, size, MSG_NOSIGNAL);
    size_t done = sent > 0 ? (size_t)sent : 0;
    if (done < size)
        bufferevent_write(channel->socket, frame + done, size - done);
    free(frame);
}

/* Hand over every whole message. False if the peer has broken the rules. */
static bool take_messages(struct channel *channel, struct evbuffer *input)
{
    uint8_t header[WIRE_FRAME_HEADER];

    while (evbuffer_copyout(input, header, sizeof header) == sizeof header) {
        size_t length = wire_get_length(header);
        size_t size = sizeof header + length + TAG_SIZE;
        struct chacha_poly1305_ctx cipher;
        uint8_t tag[TAG_SIZE];

        if (length > WIRE_MAX_MESSAGE)
            return false;
        if (evbuffer_get_length(input) < size)
            break;
        uint8_t *body = (uint8_t *)must(evbuffer_pullup(input, (ssize_t)size)) + sizeof header;
        start_cipher(&cipher, &channel->in);
        chacha_poly1305_decrypt(&cipher, length, body, body);
        chacha_poly1305_digest(&cipher, sizeof tag, tag);
        if (!memeql_sec(tag, body + length, sizeof tag) ||
            channel->handlers->message(channel->context, body, length) < 0)
            return false;
        evbuffer_drain(input, size);
    }
    return true;
}

static void on_readable(struct bufferevent *socket, void *context)
{
    struct channel *channel = context;

    if ((!channel->ready && !take_greeting(channel)) ||
        !take_messages(channel, bufferevent_get_input(socket)))
        channel->handlers->closed(channel->context, 0);
}

static void on_event(struct bufferevent *socket, short what, void *context)
{
    const struct channel *channel = context;

    (void)socket;
    if (what & (BEV_EVENT_EOF | BEV_EVENT_ERROR))
        channel->handlers->closed(channel->context, what & BEV_EVENT_ERROR ? errno : 0);
}

static void set_option(int socket, int level, int name, int64_t value)
{
    setsockopt(socket, level, name, &(int){(int)value}, sizeof(int));
}

static struct channel *create(struct event_base *base, int socket, struct channel model)
{
    struct channel *channel = xcalloc(1, sizeof *channel);
    /* The kernel notices a peer that is cut off, even while neither end has anything to say. */
    int64_t patience_s = clamp64(model.credentials->sampling.timeout_ms / 1000, 3, 600);

    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, patience_s / 2);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, max64(patience_s / 6, 1));
    set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, patience_s * 1000);
    *channel = model;
    channel->socket = must(bufferevent_socket_new(base, socket, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_setcb(channel->socket, on_readable, NULL, on_event, channel);
    /* No more than a greeting is read from a stranger. */
    bufferevent_setwatermark(channel->socket, EV_READ, GREETING_SIZE, GREETING_SIZE);
    bufferevent_enable(channel->socket, EV_READ);
    return channel;
}

struct channel *channel_accept(struct event_base *base, int socket,
                               const struct credentials *credentials,
                               const struct channel_handlers *handlers, void *context)
{
    return create(
        base, socket,
        (struct channel){
            .credentials = credentials, .handlers = handlers, .context = context, .side = HEAD});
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
    struct channel *channel = create(
        base, fd,
        (struct channel){
            .credentials = credentials, .handlers = handlers, .context = context, .side = AGENT});
    if (send_greeting(channel))
        return channel;
    channel_destroy(channel);
    return NULL;
}

void channel_destroy(struct channel *channel)
{
    if (channel)
        bufferevent_free(channel->socket);
    free(channel);
}

size_t channel_backlog(const struct channel *channel)
{
    return evbuffer_get_length(bufferevent_get_output(channel->socket));
}
