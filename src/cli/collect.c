/* memprofile collect: the collector of a stock mpirun. The component starts it, with a socket to
 * the launcher as descriptor 3. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/subprocess.h"
#include "base/timer.h"
#include "cli/commands.h"
#include "collector/collector.h"
#include "launchers/component.h"
#include "proc/process.h"
#include "record/stream.h"
#include "record/wire.h"

enum {
    LAUNCHER_FD = 3
};

static struct {
    struct event_base *base;
    struct collector *collector;
    /* Orders wait here for room in the socket. The launcher may itself be waiting for us to read.
     */
    struct buffer unsent;
    struct event *room;
    int32_t job_status;
    bool complained;
} session = {.job_status = UNKNOWN};

static void send_unsent(int flags)
{
    struct buffer *unsent = &session.unsent;
    ssize_t sent = send(LAUNCHER_FD, unsent->data, unsent->length, flags | MSG_NOSIGNAL);

    buffer_drop(unsent, sent >= 0 ? (size_t)sent : errno == EAGAIN ? 0 : unsent->length);
    if (unsent->length > 0)
        event_add(session.room, NULL);
}

static void on_room(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    send_unsent(MSG_DONTWAIT);
}

static void send_entry(const struct entry *entry, int flags)
{
    SCOPED(buffer) message = {0};

    wire_encode(entry, &message);
    wire_add_frame(&session.unsent, message.data, message.length);
    if (message.failed || session.unsent.failed)
        out_of_memory();
    send_unsent(flags);
}

static void broadcast(void *context, const struct order *order)
{
    (void)context;
    send_entry(&(struct entry){ENTRY_ORDER, .order = *order}, MSG_DONTWAIT);
}

/* The loop ends only after its other callbacks: a signal may have come with the launcher's end. */
static void on_message(evutil_socket_t fd, short what, void *context)
{
    static struct buffer message;
    SCOPED(arena) arena = {0};
    struct entry entry;
    struct error error;

    (void)what, (void)context;
    if (stream_receive(fd, &message) < 0) {
        event_base_loopexit(session.base, NULL);
    } else if (collector_receive(session.collector, UNKNOWN, message.data, message.length,
                                 &error) == 0) {
        return;
    } else if (wire_decode(message.data, message.length, &arena, &entry, NULL) == 0 &&
               entry.kind == ENTRY_STATUS) {
        session.job_status = entry.status.code;
        event_base_loopexit(session.base, NULL);
    } else if (!session.complained) {
        session.complained = true;
        say("warning: %s; is one version installed on every host?", error.text);
    }
}

static void on_signal(evutil_socket_t number, short what, void *collector)
{
    (void)what;
    collector_note_signal(collector, number);
}

/* A signal to the launcher's process group, or from a scheduler, reaches us too. */
static int follow(void)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM};
    struct event *messages = event_watch(session.base, LAUNCHER_FD, EV_READ, on_message, NULL);

    for (size_t i = 0; i < COUNT_OF(signals); i++)
        event_watch(session.base, signals[i], EV_SIGNAL, on_signal, session.collector);
    send_entry(&(struct entry){ENTRY_STATUS, .status = {STATUS_OK}}, 0);
    collector_start(session.collector);
    event_base_dispatch(session.base);
    event_free(messages);
    signals_ignore_all();
    return collector_finish(session.collector, session.job_status);
}

static struct collector *create_collector(const struct settings *settings, struct error *error)
{
    SCOPED(procfs) fs = {0};
    SCOPED(process_words) words = {0};
    char *const *command = process_words_read(&words, &fs, getppid(), "cmdline");

    if (command && *command)
        words.list[0] = (char *)component_launcher_name(command[0]);
    struct collector_setup setup = {
        .base = session.base,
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
    return collector_create(&setup, error);
}

static int collect(int argc, char **argv)
{
    struct settings settings;
    struct error error;

    if (argc < 2 || argv[1][0] == '-')
        cli_die("'collect' is started by the component, and not by hand");
    /* Signals to the job are the launcher's business: we end when it does, after the report. */
    signals_ignore_all();
    fcntl(LAUNCHER_FD, F_SETFD, FD_CLOEXEC);
    session.base = must(event_base_new());
    session.room = must(event_new(session.base, LAUNCHER_FD, EV_WRITE, on_room, NULL));
    if (settings_load(&settings, argv[1], &error) == 0) {
        if (argc > 2 && !getenv("MEMPROFILE_FORMAT"))
            settings.format = LIVE_LEGACY;
        session.collector = create_collector(&settings, &error);
    }
    if (!session.collector)
        say("%s%s", error.text, settings_are_quiet() ? "; the job goes on without a profile" : "");
    int status = session.collector ? follow() : STATUS_BAD_INPUT;
    collector_destroy(session.collector);
    send_entry(&(struct entry){ENTRY_STATUS, .status = {status}}, 0);
    return STATUS_OK;
}

const struct command collect_command = {
    .name = "collect", .arguments = "WHEN [legacy]", .run = collect};
