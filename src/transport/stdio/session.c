#include "transport/stdio/session.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/install.h"
#include "base/timer.h"
#include "collector/collector.h"
#include "launchers/variables.h"
#include "record/wire.h"
#include "transport/stdio/lines.h"
#include "transport/stdio/link.h"

enum {
    HEARTBEAT_MS = PROBE_SILENCE_MS / 6,
    LAST_WORDS_MS = 5000,
    EXIT_MS = 1000
};

enum host_state {
    HOST_AWAITED,
    HOST_LIVE,
    HOST_GONE
};

struct host {
    const char *name;
    const char *own_name; /* as it calls itself; NULL until it has */
    enum host_state state;
    int32_t node; /* from 1, as the collector takes node 0 for a launcher's */
    uint64_t sender;
};

/* The command that runs the probes of one route. */
struct connection {
    struct route route;
    struct link link;
    struct event *readable; /* NULL unless the link is open */
    struct line_reader reader;
    struct host *hosts;
    struct table by_sender;
};

static struct {
    const struct routes *routes;
    const struct settings *settings;
    int64_t watch_ms;
    char probe[PATH_MAX];
    struct event_base *base;
    struct collector *collector;
    struct connection *connections; /* one for each route */
    struct table own_names;
    size_t awaited;
    size_t live;
    size_t ended; /* hosts whose part of the job did */
    size_t lost;
    bool leaving;
    struct event *deadline; /* for the hosts to come; then of the watch; then for last words */
} session;

static void send_to_all(const void *message, size_t length)
{
    for (size_t i = 0; i < session.routes->count; i++)
        link_send(&session.connections[i].link, message, length);
}

static void review(void)
{
    if (session.awaited + session.live == 0)
        event_base_loopbreak(session.base);
}

static void stop_awaiting(void)
{
    if (--session.awaited > 0 || session.leaving)
        return;
    event_del(session.deadline);
    if (session.watch_ms != NEVER)
        timer_start(session.deadline, session.watch_ms);
    collector_start(session.collector);
}

/* `cause` is NULL for a host that is not to be reported as missing. The collector keeps it. */
static void drop_host(struct host *host, const char *cause)
{
    enum host_state state = host->state;

    if (state == HOST_GONE)
        return;
    host->state = HOST_GONE;
    if (cause) {
        session.lost++;
        /* Otherwise the table is about to say so. */
        if (session.settings->sampling.watch ? !session.leaving
                                             : session.settings->format != LIVE_TABLE)
            say("%s is missing: %s", host->name, cause);
    }
    if (state == HOST_LIVE) {
        session.live--;
        if (cause || !session.leaving)
            collector_node_left(session.collector, host->node,
                                cause ? cause : "its probe left without its last report");
    } else {
        if (cause)
            collector_miss_node(session.collector, host->node, host->name, cause);
        stop_awaiting();
    }
    review();
}

static void drop_hosts(struct connection *connection, bool live_too, const char *cause)
{
    for (size_t i = 0; i < connection->route.hosts.count; i++)
        if (live_too || connection->hosts[i].state == HOST_AWAITED)
            drop_host(&connection->hosts[i], cause);
}

/* A watch ends with each probe's last report, which the end of its input asks for. */
static void leave(void)
{
    if (session.leaving)
        return;
    session.leaving = true;
    for (size_t i = 0; i < session.routes->count; i++) {
        drop_hosts(&session.connections[i], false, "it had not answered yet");
        link_hang_up(&session.connections[i].link);
    }
    timer_start(session.deadline, min64(LAST_WORDS_MS, session.settings->sampling.timeout_ms));
    review();
}

/* After a snapshot the collector orders the job to end. We never pass that on, and only leave. */
static void broadcast(void *context, const struct order *order)
{
    SCOPED(buffer) message = {0};

    (void)context;
    if (order->kind == ORDER_STOP || order->kind == ORDER_FREEZE) {
        leave();
        return;
    }
    wire_encode(&(struct entry){ENTRY_ORDER, .order = *order}, &message);
    send_to_all(message.data, message.length);
}

/* A scheduler may know a host by another name than its own, and then any free place will do. */
static struct host *place_of(struct connection *connection, const char *own_name)
{
    struct host *free_place = NULL;

    for (struct host *host = connection->hosts;
         host < connection->hosts + connection->route.hosts.count; host++) {
        if (host->sender || host->state == HOST_GONE)
            continue;
        if (own_name && host_is_same(host->own_name ? host->own_name : host->name, own_name))
            return host;
        if (host->state == HOST_AWAITED)
            free_place = host;
    }
    return free_place;
}

static void welcome(struct connection *connection, uint64_t sender, const char *own_name,
                    const void *message, size_t length)
{
    struct host *host = place_of(connection, own_name);

    if (!host)
        return;
    host->sender = sender;
    xtable_put(&connection->by_sender, &host->sender, sizeof host->sender, host);
    if (host->state == HOST_LIVE)
        return;
    const struct host *holder = table_get(&session.own_names, own_name, strlen(own_name));
    /* One host under two names must not count twice. */
    if (holder && holder != host && connection->route.kind == ROUTE_SHELL) {
        link_hang_up(&connection->link);
        drop_host(host, NULL);
        return;
    }
    host->own_name = lasting("%s", own_name);
    xtable_put(&session.own_names, host->own_name, strlen(own_name), host);
    host->state = HOST_LIVE;
    session.live++;
    collector_receive(session.collector, host->node, message, length, NULL);
    stop_awaiting();
}

static void on_message(void *context, uint64_t sender, const void *message, size_t length)
{
    struct connection *connection = context;
    struct host *host = table_get(&connection->by_sender, &sender, sizeof sender);
    SCOPED(arena) arena = {0};
    struct entry entry;
    struct error error;

    if (host) {
        if (host->state == HOST_LIVE && length > 0 &&
            collector_receive(session.collector, host->node, message, length, &error) < 0)
            drop_host(host, lasting("%s", error.text));
    } else if (wire_decode(message, length, &arena, &entry, NULL) < 0) {
        if (connection->route.hosts.count == 1)
            drop_hosts(connection, false, "it has another version of memprofile");
    } else if (entry.kind == ENTRY_NODE && entry.node.host) {
        welcome(connection, sender, entry.node.host, message, length);
    }
}

static void on_farewell(void *context, uint64_t sender, const char *cause)
{
    struct connection *connection = context;
    struct host *host = table_get(&connection->by_sender, &sender, sizeof sender);

    if (!host && connection->route.hosts.count == 1)
        host = connection->hosts;
    if (!host || host->state == HOST_GONE)
        return;
    session.ended += !*cause && !session.leaving;
    drop_host(host, *cause ? lasting("%s", cause) : NULL);
}

static void on_damaged(void *context, uint64_t sender)
{
    struct connection *connection = context;
    struct host *host = table_get(&connection->by_sender, &sender, sizeof sender);

    if (host)
        drop_host(host, "what it sent was damaged on the way");
}

static void on_readable(evutil_socket_t fd, short what, void *context);

static void stop_reading(struct connection *connection)
{
    timer_free(connection->readable);
    connection->readable = NULL;
}

/* Start the probes of the hosts that are left, in place of any that it had. */
static void open_connection(struct connection *connection)
{
    static const struct line_handlers handlers = {on_message, on_farewell, on_damaged};
    const struct route *route = &connection->route;
    SCOPED(words) hosts = {0};
    SCOPED(words) command = {0};
    struct error error;

    stop_reading(connection);
    link_close(&connection->link, now_ms());
    table_release(&connection->by_sender);
    line_reader_release(&connection->reader);
    connection->reader = (struct line_reader){&handlers, .context = connection};
    for (size_t i = 0; i < route->hosts.count; i++) {
        connection->hosts[i].sender = 0;
        if (connection->hosts[i].state != HOST_GONE)
            words_add(&hosts, "%s", connection->hosts[i].name);
    }
    if (hosts.count == 0)
        return;
    route_command(session.routes, route, &hosts, session.probe, &session.settings->sampling,
                  &command);
    /* Slurm would note a killed step among the job's results. */
    if (link_open(&connection->link, command.list, route->kind != ROUTE_STEP, &error) < 0) {
        drop_hosts(connection, true, lasting("%s", error.text));
        return;
    }
    connection->readable = event_watch(session.base, connection->link.process.fds[STDOUT_FILENO],
                                       EV_READ, on_readable, connection);
    /* A probe that hears nothing at first leaves. */
    link_send(&connection->link, "", 0);
}

static bool awaits_some(const struct connection *connection)
{
    for (size_t i = 0; i < connection->route.hosts.count; i++)
        if (connection->hosts[i].state == HOST_AWAITED)
            return true;
    return false;
}

/* srun passes no input to any task until all have started, so the others get a new step. */
static void give_up_awaited(struct connection *connection, const char *cause)
{
    drop_hosts(connection, false, cause);
    open_connection(connection);
}

static void on_closed(struct connection *connection)
{
    const char *complaint = link_complaint(&connection->link);
    bool never_came = awaits_some(connection);
    const char *cause =
        lasting("%s%s%s", never_came ? "it cannot be reached" : "the connection was lost",
                complaint ? ": " : "", complaint ? complaint : "");

    stop_reading(connection);
    if (never_came && connection->route.gpus > 0 && !session.leaving) {
        /* It may have been refused for the GPUs' sake. */
        connection->route.gpus = 0;
        open_connection(connection);
    } else if (never_came) {
        give_up_awaited(connection, cause);
    } else {
        drop_hosts(connection, true, session.leaving ? NULL : cause);
    }
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct connection *connection = context;
    char chunk[65536];
    ssize_t length = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));

    (void)what;
    if (length > 0)
        line_reader_feed(&connection->reader, chunk, (size_t)length);
    else
        on_closed(connection);
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    if (session.leaving)
        event_base_loopbreak(session.base);
    else if (session.awaited == 0)
        leave();
    else
        for (size_t i = 0; i < session.routes->count; i++)
            if (awaits_some(&session.connections[i]))
                give_up_awaited(&session.connections[i],
                                "it did not answer in time (--timeout sets the wait)");
}

static void on_heartbeat(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    send_to_all("", 0);
}

static void on_interrupt(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)context;
    if (session.leaving && (what & EV_SIGNAL))
        event_base_loopbreak(session.base);
    leave();
}

static struct unseen find_unseen(void *context, bool ever)
{
    (void)context, (void)ever;
    return (struct unseen){session.routes->unfollowed,
                           "--pid does not follow it to its ranks; under Slurm, --job does"};
}

static void open_connections(void)
{
    int32_t nodes = 0;

    session.connections = xcalloc(session.routes->count, sizeof *session.connections);
    for (size_t i = 0; i < session.routes->count; i++) {
        const struct route *route = &session.routes->all[i];
        struct host *hosts = xcalloc(route->hosts.count, sizeof *hosts);

        session.connections[i] = (struct connection){.route = *route, .hosts = hosts};
        for (size_t j = 0; j < route->hosts.count; j++)
            hosts[j] = (struct host){.name = route->hosts.list[j], .node = ++nodes};
        if (route->kind == ROUTE_LOCAL)
            xtable_put(&session.own_names, hosts->name, strlen(hosts->name), hosts);
    }
    session.awaited = (size_t)nodes;
    timer_start(session.deadline, session.settings->sampling.timeout_ms);
    for (size_t i = 0; i < session.routes->count; i++)
        if (session.routes->all[i].obstacle)
            drop_hosts(&session.connections[i], false, session.routes->all[i].obstacle);
        else
            open_connection(&session.connections[i]);
}

static void close_connections(void)
{
    int64_t deadline_ms = now_ms() + EXIT_MS;

    for (size_t i = 0; i < session.routes->count; i++)
        link_hang_up(&session.connections[i].link);
    for (size_t i = 0; i < session.routes->count; i++)
        link_close(&session.connections[i].link, deadline_ms);
}

/* By a signal, or by the reader of a record that goes to a pipe: its writing end then becomes
 * "readable". */
static void allow_interruption(const char *output)
{
    struct sigaction hang_up;
    struct stat status;

    event_watch(session.base, SIGINT, EV_SIGNAL, on_interrupt, NULL);
    event_watch(session.base, SIGTERM, EV_SIGNAL, on_interrupt, NULL);
    /* Not under nohup. */
    if (sigaction(SIGHUP, NULL, &hang_up) < 0 || hang_up.sa_handler != SIG_IGN)
        event_watch(session.base, SIGHUP, EV_SIGNAL, on_interrupt, NULL);
    int pipe = output && stat(output, &status) == 0 && S_ISFIFO(status.st_mode)
                   ? open(output, O_WRONLY | O_NONBLOCK | O_CLOEXEC)
                   : -1;
    if (pipe >= 0)
        event_base_once(session.base, pipe, EV_READ, on_interrupt, NULL, NULL);
}

static int collect(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    allow_interruption(session.settings->output);
    timer_start(event_watch(session.base, -1, EV_TIMEOUT, on_heartbeat, NULL), HEARTBEAT_MS);
    session.deadline = timer_new(session.base, on_deadline, NULL);
    if (session.routes->launcher)
        collector_expect_ranks(session.collector);
    if (session.settings->sampling.watch)
        collector_start(session.collector);
    open_connections();
    if (session.awaited + session.live > 0)
        event_base_dispatch(session.base);
    int status =
        collector_detach(session.collector, !session.leaving && session.ended && !session.lost);
    close_connections();
    collector_destroy(session.collector);
    return status;
}

int session_run(const struct routes *routes, const struct settings *settings, int64_t watch_ms,
                struct error *error)
{
    session.routes = routes;
    session.settings = settings;
    session.watch_ms = watch_ms;
    if (install_find_private(AGENT_FILE, session.probe, error) < 0)
        return -1;
    session.base = must(event_base_new());
    struct collector_setup setup = {
        .base = session.base,
        .settings = settings,
        .transport = {.name = "stdio",
                      .broadcast = broadcast,
                      .causes = {.never_spoke = "it is not among the hosts that were found",
                                 .fell_silent = "it did not answer in time (--timeout sets the "
                                                "wait)",
                                 .absent_ranks =
                                     routes->shell.count
                                         ? "they have ended, have not started, or run on hosts "
                                           "that were not found (--hosts names them)"
                                         : "they have ended, or have not started"},
                      .find_unseen = routes->unfollowed ? find_unseen : NULL},
        .command = routes->command.list,
        .launcher = routes->launcher,
        .attached = true,
    };
    session.collector = collector_create(&setup, error);
    return session.collector ? collect() : -1;
}
