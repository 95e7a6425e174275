/* memprofile collect: the collector of a stock mpirun. The component starts it, with a socket to
 * the launcher as descriptor 3. */
#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/subprocess.h"
#include "cli/commands.h"
#include "collector/collector.h"
#include "launchers/component.h"
#include "proc/process.h"
#include "record/stream.h"
#include "record/wire.h"

enum {
    LAUNCHER_FD = 3
};

struct session {
    struct event_base *base;
    struct collector *collector;
    struct buffer message;
    int32_t job_status;
    bool complained;
};

/* Orders wait here for room in the socket. The launcher may itself be waiting for us to read. */
static struct {
    struct evbuffer *bytes;
    struct event *room;
} outgoing;

static void send_outgoing(int flags)
{
    size_t length = evbuffer_get_length(outgoing.bytes);
    ssize_t sent = send(LAUNCHER_FD, evbuffer_pullup(outgoing.bytes, -1), length, flags);

    evbuffer_drain(outgoing.bytes, sent >= 0 ? (size_t)sent : errno == EAGAIN ? 0 : length);
    if (evbuffer_get_length(outgoing.bytes) > 0)
        event_add(outgoing.room, NULL);
}

static void on_room(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    send_outgoing(MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void send_entry(const struct entry *entry, int flags)
{
    unsigned char header[WIRE_FRAME_HEADER];
    struct buffer message = {0};

    wire_encode(entry, &message);
    wire_put_length(header, message.length);
    if (message.failed || evbuffer_add(outgoing.bytes, header, sizeof header) < 0 ||
        evbuffer_add(outgoing.bytes, message.data, message.length) < 0)
        out_of_memory();
    buffer_release(&message);
    send_outgoing(flags | MSG_NOSIGNAL);
}

static void broadcast(void *context, const struct order *order)
{
    (void)context;
    send_entry(&(struct entry){ENTRY_ORDER, .order = *order}, MSG_DONTWAIT);
}

static void send_status(int status)
{
    send_entry(&(struct entry){ENTRY_STATUS, .status = {status}}, 0);
}

/* The loop ends only after its other callbacks: a signal may have come with the launcher's end. */
static void on_message(evutil_socket_t fd, short what, void *context)
{
    struct session *session = context;
    struct buffer *message = &session->message;
    struct error error;

    (void)what;
    if (stream_receive(fd, message) < 0) {
        event_base_loopexit(session->base, NULL);
        return;
    }
    if (collector_receive(session->collector, UNKNOWN, message->data, message->length, &error) == 0)
        return;
    struct arena arena = {0};
    struct entry entry;
    if (wire_decode(message->data, message->length, &arena, &entry, NULL) == 0 &&
        entry.kind == ENTRY_STATUS) {
        session->job_status = entry.status.code;
        event_base_loopexit(session->base, NULL);
    } else if (!session->complained) {
        session->complained = true;
        say("warning: %s; is one version installed on every host?", error.text);
    }
    arena_release(&arena);
}

static void on_signal(evutil_socket_t number, short what, void *collector)
{
    (void)what;
    collector_note_signal(collector, number);
}

/* A signal to the launcher's process group, or from a scheduler, reaches us too. */
static void follow(struct session *session)
{
    struct event *events[] = {
        event_new(session->base, LAUNCHER_FD, EV_READ | EV_PERSIST, on_message, session),
        evsignal_new(session->base, SIGHUP, on_signal, session->collector),
        evsignal_new(session->base, SIGINT, on_signal, session->collector),
        evsignal_new(session->base, SIGTERM, on_signal, session->collector)};

    for (size_t i = 0; i < COUNT_OF(events); i++)
        event_add(must(events[i]), NULL);
    send_status(STATUS_OK);
    collector_start(session->collector);
    event_base_dispatch(session->base);
    for (size_t i = 0; i < COUNT_OF(events); i++)
        event_free(events[i]);
}

static struct collector *create_collector(struct event_base *base, const struct settings *settings,
                                          struct error *error)
{
    struct procfs fs = {0};
    struct process_words words = {0};
    char *const *command = process_words_read(&words, &fs, getppid(), "cmdline");

    if (command && *command)
        words.list[0] = (char *)component_launcher_name(command[0]);
    struct collector_setup setup = {
        .base = base,
        .settings = settings,
        .transport = {.name = "pmix",
                      .broadcast = broadcast,
                      .messages_cost = true,
                      .causes =
                          {
                              .never_spoke =
                                  "its daemon never spoke: it probably lacks the memprofile "
                                  "component (see 'memprofile doctor'), never started, or is close "
                                  "to its 'ulimit -u'",
                              .fell_silent =
                                  "its daemon did not answer in time: it may be stopped, "
                                  "overloaded or cut off (MEMPROFILE_TIMEOUT sets the wait)",
                              .absent_ranks = "they had not been started yet",
                          }},
        .command = command ? command : (char *[]){NULL},
        .launcher = COMPONENT_LAUNCHER,
    };
    struct collector *collector = collector_create(&setup, error);

    process_words_release(&words);
    procfs_release(&fs);
    return collector;
}

static int collect(int argc, char **argv)
{
    struct session session = {.job_status = UNKNOWN};
    struct settings settings;
    struct error error;

    if (argc < 2 || argv[1][0] == '-')
        cli_die("'collect' is started by the component, and not by hand");
    /* Signals to the job are the launcher's business: we end when it does, after the report. */
    signals_ignore_all();
    fcntl(LAUNCHER_FD, F_SETFD, FD_CLOEXEC);
    session.base = must(event_base_new());
    outgoing.bytes = must(evbuffer_new());
    outgoing.room = must(event_new(session.base, LAUNCHER_FD, EV_WRITE, on_room, NULL));
    if (settings_load(&settings, argv[1], &error) == 0) {
        if (argc > 2 && !getenv("MEMPROFILE_FORMAT"))
            settings.format = LIVE_LEGACY;
        session.collector = create_collector(session.base, &settings, &error);
    }
    int status = STATUS_BAD_INPUT;
    if (session.collector) {
        follow(&session);
        status = collector_finish(session.collector, session.job_status);
    } else {
        say("%s%s", error.text, settings_are_quiet() ? "; the job goes on without a profile" : "");
    }
    collector_destroy(session.collector);
    send_status(status);
    buffer_release(&session.message);
    event_free(outgoing.room);
    evbuffer_free(outgoing.bytes);
    event_base_free(session.base);
    return STATUS_OK;
}

const struct command collect_command = {
    .name = "collect", .arguments = "WHEN [legacy]", .run = collect};
