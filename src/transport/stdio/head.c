#include "transport/stdio/head.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/install.h"
#include "base/timer.h"
#include "collector/collector.h"
#include "record/wire.h"
#include "transport/stdio/link.h"
#include "transport/stdio/probe.h"

enum {
    HEARTBEAT_MS = PROBE_SILENCE_MS / 6,
    LAST_WORDS_MS = 5000,
    EXIT_MS = 1000
};

static const int leaving_signals[] = {SIGINT, SIGTERM, SIGHUP};

enum host_state {
    HOST_AWAITED,
    HOST_LIVE,
    HOST_GONE
};

struct host {
    const char *name;
    char *own_name; /* as it calls itself; NULL until it has */
    enum host_state state;
    int32_t node; /* from 1, as the collector takes node 0 for a launcher's */
    uint64_t sender;
};

/* A route that is being taken. */
struct branch {
    struct head *head;
    const struct route *route;
    struct link *link;
    struct host *hosts;
    struct table by_sender;
    bool was_refused_gpus;
};

struct head {
    const struct routes *routes;
    const struct settings *settings;
    int64_t watch_ms;
    char probe[PATH_MAX];
    struct event_base *base;
    struct collector *collector;
    struct branch *branches; /* one for each route */
    struct table own_names;
    struct words causes; /* the collector keeps only pointers */
    size_t awaited;
    size_t live;
    size_t ended; /* hosts whose part of the job did */
    size_t lost;
    bool leaving;
    struct event *deadline; /* for the hosts to come; then of the watch; then for last words */
};

static void send_to_all(struct head *head, const void *message, size_t length)
{
    struct buffer lines = {0};

    lines_add_message(&lines, SENDER_HEAD, message, length);
    for (size_t i = 0; i < head->routes->count; i++)
        if (head->branches[i].link)
            link_send(head->branches[i].link, &lines);
    buffer_release(&lines);
}

static void review(struct head *head)
{
    if (head->awaited + head->live == 0)
        event_base_loopbreak(head->base);
}

static void stop_awaiting(struct head *head)
{
    if (--head->awaited > 0 || head->leaving)
        return;
    event_del(head->deadline);
    if (head->watch_ms != NEVER)
        timer_start(head->deadline, head->watch_ms);
    collector_start(head->collector);
}

/* `cause` is NULL for a host that nobody will miss. */
static void drop_host(struct head *head, struct host *host, const char *cause)
{
    enum host_state state = host->state;

    if (state == HOST_GONE)
        return;
    host->state = HOST_GONE;
    if (cause) {
        words_add(&head->causes, "%s", cause);
        cause = head->causes.list[head->causes.count - 1];
        head->lost++;
        /* Otherwise the table is about to say so. */
        if (head->settings->sampling.watch ? !head->leaving : head->settings->format != LIVE_TABLE)
            say("%s is missing: %s", host->name, cause);
    }
    if (state == HOST_LIVE) {
        head->live--;
        if (cause || !head->leaving)
            collector_node_left(head->collector, host->node,
                                cause ? cause : "its probe left without its last report");
    } else {
        if (cause)
            collector_miss_node(head->collector, host->node, host->name, cause);
        stop_awaiting(head);
    }
    review(head);
}

static void drop_hosts(struct branch *branch, bool live_too, const char *cause)
{
    for (size_t i = 0; i < branch->route->hosts.count; i++)
        if (live_too || branch->hosts[i].state == HOST_AWAITED)
            drop_host(branch->head, &branch->hosts[i], cause);
}

/* A watch ends with each probe's last report, which the end of its input asks for. */
static void leave(struct head *head)
{
    if (head->leaving)
        return;
    head->leaving = true;
    for (size_t i = 0; i < head->routes->count; i++) {
        drop_hosts(&head->branches[i], false, "it had not answered yet");
        if (head->branches[i].link)
            link_hang_up(head->branches[i].link);
    }
    timer_start(head->deadline, min64(LAST_WORDS_MS, head->settings->sampling.timeout_ms));
    review(head);
}

/* The collector's order to end the job comes after the snapshot, and goes no further. */
static void broadcast(void *context, const struct order *order)
{
    struct buffer message = {0};

    if (order->kind == ORDER_STOP || order->kind == ORDER_FREEZE) {
        leave(context);
        return;
    }
    wire_encode(&(struct entry){ENTRY_ORDER, .order = *order}, &message);
    send_to_all(context, message.data, message.length);
    buffer_release(&message);
}

/* A scheduler may know a host by another name than its own, and then any free place will do. */
static struct host *place_of(struct branch *branch, const char *own_name)
{
    struct host *free_place = NULL;

    for (struct host *host = branch->hosts; host < branch->hosts + branch->route->hosts.count;
         host++) {
        if (host->sender || host->state == HOST_GONE)
            continue;
        if (own_name && host_is_same(host->own_name ? host->own_name : host->name, own_name))
            return host;
        if (host->state == HOST_AWAITED)
            free_place = host;
    }
    return free_place;
}

static void welcome(struct branch *branch, uint64_t sender, const char *own_name,
                    const void *message, size_t length)
{
    struct head *head = branch->head;
    struct host *host = place_of(branch, own_name);

    if (!host)
        return;
    host->sender = sender;
    xtable_put(&branch->by_sender, &host->sender, sizeof host->sender, host);
    if (host->state == HOST_LIVE)
        return;
    const struct host *holder = table_get(&head->own_names, own_name, strlen(own_name));
    /* One host under two names must not count twice. */
    if (holder && holder != host && branch->route->kind == ROUTE_SHELL) {
        link_hang_up(branch->link);
        drop_host(head, host, NULL);
        return;
    }
    host->own_name = xstrdup(own_name);
    xtable_put(&head->own_names, host->own_name, strlen(own_name), host);
    host->state = HOST_LIVE;
    head->live++;
    collector_receive(head->collector, host->node, message, length, NULL);
    stop_awaiting(head);
}

static void on_message(void *context, uint64_t sender, const void *message, size_t length)
{
    struct branch *branch = context;
    struct head *head = branch->head;
    struct host *host = table_get(&branch->by_sender, &sender, sizeof sender);
    struct arena arena = {0};
    struct entry entry;
    struct error error;

    if (host) {
        if (host->state == HOST_LIVE && length > 0 &&
            collector_receive(head->collector, host->node, message, length, &error) < 0)
            drop_host(head, host, error.text);
    } else if (wire_decode(message, length, &arena, &entry, NULL) < 0) {
        if (branch->route->hosts.count == 1)
            drop_hosts(branch, false, "it has another version of memprofile");
    } else if (entry.kind == ENTRY_NODE && entry.node.host) {
        welcome(branch, sender, entry.node.host, message, length);
    }
    arena_release(&arena);
}

static void on_farewell(void *context, uint64_t sender, const char *cause)
{
    struct branch *branch = context;
    struct head *head = branch->head;
    struct host *host = table_get(&branch->by_sender, &sender, sizeof sender);

    if (!host && branch->route->hosts.count == 1)
        host = branch->hosts;
    if (!host || host->state == HOST_GONE)
        return;
    head->ended += !*cause && !head->leaving;
    drop_host(head, host, *cause ? cause : NULL);
}

static void on_damaged(void *context, uint64_t sender)
{
    struct branch *branch = context;
    struct host *host = table_get(&branch->by_sender, &sender, sizeof sender);

    if (host)
        drop_host(branch->head, host, "what it sent was damaged on the way");
}

static void on_closed(void *context);

/* A probe that hears nothing at first leaves. */
static void greet(struct link *link)
{
    struct buffer lines = {0};

    lines_add_message(&lines, SENDER_HEAD, "", 0);
    link_send(link, &lines);
    buffer_release(&lines);
}

static void open_branch(struct branch *branch)
{
    static const struct line_handlers handlers = {on_message, on_farewell, on_damaged, NULL};
    const struct head *head = branch->head;
    struct words hosts = {0};
    struct words command = {0};
    struct error error;

    table_release(&branch->by_sender);
    branch->by_sender = (struct table){0};
    for (size_t i = 0; i < branch->route->hosts.count; i++) {
        branch->hosts[i].sender = 0;
        if (branch->hosts[i].state != HOST_GONE)
            words_add(&hosts, "%s", branch->hosts[i].name);
    }
    if (hosts.count == 0)
        return;
    struct route route = *branch->route;
    if (branch->was_refused_gpus)
        route.gpus = 0;
    route_command(head->routes, &route, &hosts, head->probe, &head->settings->sampling, &command);
    /* Slurm would note a killed step among the job's results. */
    branch->link =
        link_create(&(struct link_setup){.base = head->base,
                                         .command = command.list,
                                         .dies_with_us = branch->route->kind != ROUTE_SLURM,
                                         .handlers = &handlers,
                                         .closed = on_closed,
                                         .context = branch},
                    &error);
    if (!branch->link)
        drop_hosts(branch, true, error.text);
    else
        greet(branch->link);
    words_release(&hosts);
    words_release(&command);
}

static bool awaits_some(const struct branch *branch)
{
    for (size_t i = 0; i < branch->route->hosts.count; i++)
        if (branch->hosts[i].state == HOST_AWAITED)
            return true;
    return false;
}

/* srun passes no input to any task until all have started, so the others get a new step. */
static void give_up_awaited(struct branch *branch, const char *cause)
{
    drop_hosts(branch, false, cause);
    link_destroy(branch->link, now_ms());
    branch->link = NULL;
    open_branch(branch);
}

static void on_closed(void *context)
{
    struct branch *branch = context;
    const char *complaint = link_complaint(branch->link);
    bool never_came = awaits_some(branch);
    char *cause =
        xasprintf("%s%s%s", never_came ? "it cannot be reached" : "the connection was lost",
                  complaint ? ": " : "", complaint ? complaint : "");

    if (never_came && branch->route->gpus > 0 && !branch->was_refused_gpus &&
        !branch->head->leaving) {
        branch->was_refused_gpus = true;
        link_destroy(branch->link, now_ms());
        branch->link = NULL;
        open_branch(branch);
    } else if (never_came) {
        give_up_awaited(branch, cause);
    } else {
        drop_hosts(branch, true, branch->head->leaving ? NULL : cause);
    }
    free(cause);
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
    struct head *head = context;

    (void)fd, (void)what;
    if (head->leaving)
        event_base_loopbreak(head->base);
    else if (head->awaited == 0)
        leave(head);
    else
        for (size_t i = 0; i < head->routes->count; i++)
            if (awaits_some(&head->branches[i]))
                give_up_awaited(&head->branches[i],
                                "it did not answer in time (--timeout sets the wait)");
}

static void on_heartbeat(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    send_to_all(context, "", 0);
}

static void on_interrupt(evutil_socket_t fd, short what, void *context)
{
    struct head *head = context;

    (void)fd;
    if (head->leaving && (what & EV_SIGNAL))
        event_base_loopbreak(head->base);
    leave(head);
}

static struct unseen find_unseen(void *context, bool ever)
{
    const struct head *head = context;

    (void)ever;
    if (!head->routes->unfollowed)
        return (struct unseen){NULL, NULL};
    return (struct unseen){head->routes->unfollowed,
                           "--pid does not follow it to its ranks; under Slurm, --job does"};
}

static void open_branches(struct head *head)
{
    int32_t nodes = 0;

    head->branches = xcalloc(head->routes->count, sizeof *head->branches);
    for (size_t i = 0; i < head->routes->count; i++) {
        const struct route *route = &head->routes->all[i];
        struct host *hosts = xcalloc(route->hosts.count, sizeof *hosts);

        head->branches[i] = (struct branch){.head = head, .route = route, .hosts = hosts};
        for (size_t j = 0; j < route->hosts.count; j++)
            hosts[j] = (struct host){.name = route->hosts.list[j], .node = ++nodes};
        if (route->kind == ROUTE_LOCAL)
            xtable_put(&head->own_names, hosts->name, strlen(hosts->name), hosts);
    }
    head->awaited = (size_t)nodes;
    timer_start(head->deadline, head->settings->sampling.timeout_ms);
    for (size_t i = 0; i < head->routes->count; i++)
        if (head->routes->all[i].obstacle)
            drop_hosts(&head->branches[i], false, head->routes->all[i].obstacle);
        else
            open_branch(&head->branches[i]);
}

static void close_branches(struct head *head)
{
    int64_t deadline_ms = now_ms() + EXIT_MS;

    for (size_t i = 0; i < head->routes->count; i++)
        if (head->branches[i].link)
            link_hang_up(head->branches[i].link);
    for (struct branch *branch = head->branches; branch < head->branches + head->routes->count;
         branch++) {
        link_destroy(branch->link, deadline_ms);
        table_release(&branch->by_sender);
        for (size_t j = 0; j < branch->route->hosts.count; j++)
            free(branch->hosts[j].own_name);
        free(branch->hosts);
    }
    free(head->branches);
}

/* The writing end of a pipe becomes "readable" when its reader has gone. -1 for any other file. */
static int open_if_pipe(const char *path)
{
    struct stat status;

    return path && stat(path, &status) == 0 && S_ISFIFO(status.st_mode)
               ? open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC)
               : -1;
}

static int collect(struct head *head)
{
    struct event *events[COUNT_OF(leaving_signals) + 2] = {NULL};
    size_t count = 0;
    int reader = open_if_pipe(head->settings->output);

    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < COUNT_OF(leaving_signals); i++) {
        struct sigaction before;

        /* As under nohup. */
        if (leaving_signals[i] != SIGHUP || sigaction(SIGHUP, NULL, &before) < 0 ||
            before.sa_handler != SIG_IGN)
            events[count++] =
                must(evsignal_new(head->base, leaving_signals[i], on_interrupt, head));
    }
    if (reader >= 0)
        events[count++] = must(event_new(head->base, reader, EV_READ, on_interrupt, head));
    for (size_t i = 0; i < count; i++)
        event_add(events[i], NULL);
    events[count] = must(event_new(head->base, -1, EV_PERSIST, on_heartbeat, head));
    timer_start(events[count++], HEARTBEAT_MS);
    head->deadline = timer_new(head->base, on_deadline, head);
    if (head->routes->expects_ranks)
        collector_expect_ranks(head->collector);
    if (head->settings->sampling.watch)
        collector_start(head->collector);
    open_branches(head);
    if (head->awaited + head->live > 0)
        event_base_dispatch(head->base);
    int status = collector_detach(head->collector, !head->leaving && head->ended && !head->lost);
    close_branches(head);
    timer_free(head->deadline);
    for (size_t i = 0; i < count; i++)
        event_free(events[i]);
    if (reader >= 0)
        close(reader);
    return status;
}

int head_run(const struct routes *routes, const struct settings *settings, int64_t watch_ms,
             struct error *error)
{
    struct head head = {.routes = routes, .settings = settings, .watch_ms = watch_ms};

    if (install_find_private(PROBE_FILE, head.probe, error) < 0)
        return -1;
    head.base = must(event_base_new());
    struct collector_setup setup = {
        .base = head.base,
        .settings = settings,
        .transport = {.name = "stdio",
                      .broadcast = broadcast,
                      .context = &head,
                      .causes = {.never_spoke = "it is not among the hosts that were found",
                                 .fell_silent = "it did not answer in time (--timeout sets the "
                                                "wait)",
                                 .absent_ranks =
                                     routes->shell.count
                                         ? "they have ended, have not started, or run on hosts "
                                           "that were not found (--hosts names them)"
                                         : "they have ended, or have not started"},
                      .find_unseen = find_unseen},
        .command = routes->command.list,
        .launcher = routes->launcher,
        .attached = true,
    };
    head.collector = collector_create(&setup, error);
    int status = head.collector ? collect(&head) : -1;

    collector_destroy(head.collector);
    table_release(&head.own_names);
    words_release(&head.causes);
    event_base_free(head.base);
    return status;
}
