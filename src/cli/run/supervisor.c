#include "cli/run/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/timer.h"
#include "cli/run/agent_port.h"
#include "cli/run/child.h"
#include "cli/run/environment.h"
#include "cli/run/launcher_stop.h"
#include "cli/run/launches.h"
#include "collector/collector.h"
#include "launchers/variables.h"
#include "rank/hook.h"
#include "record/wire.h"
#include "transport/tcp/event_loop.h"

enum {
    LAST_WORDS_MS = 1000,
    LATE_AGENTS_MS = 100,
    CHECK_PERIOD_MS = 10,
    QUEUE_PERIOD_MS = 100
};

static const struct excuses excuses = {
    .never_spoke = "no agent reported from there: the host may be unable to reach this one (see "
                   "--address and --ports) or to load memprofile, a static program needs "
                   "'memprofile exec', or its ranks had not started",
    .fell_silent =
        "its agent did not answer in time: the host may be cut off, stopped or overloaded",
    .absent_ranks =
        "they never reached an agent: a static program or a launch that exports no environment "
        "needs 'memprofile exec', a host may be unable to reach this one, or they had not started "
        "or ended at once",
    .failed_launch = "the job failed or was cancelled before any reached an agent; see the "
                     "launcher's own message. If they did run, a static program or a launch that "
                     "exports no environment needs 'memprofile exec'",
};

struct head {
    const struct head_setup *setup;
    struct event_base *base;
    struct collector *collector;
    struct reception reception;
    struct station station;
    struct child child;
    struct event *check;
    struct event *delivery;
    /* Our own sampler's messages wait here: it and the collector must not call each other. */
    struct buffer *parcels;
    size_t parcel_count;
    struct procfs fs;
    struct launches launches;
    struct ending ending;
    int32_t newest_node;
    bool command_launches; /* the command is itself a launcher */
    bool awaiting_ranks;   /* a scheduler may be keeping the job in its queue */
    int64_t launched_ms;   /* when the launcher was seen to leave the queue; 0 until then */
    int64_t remind_ms;
    int64_t launcher_ms; /* when the latest launcher started */
    int64_t stay_ms;     /* after the command has ended, we leave between these two times */
    int64_t leave_ms;
};

static void on_delivery(evutil_socket_t fd, short what, void *context)
{
    struct head *head = context;

    (void)fd, (void)what;
    for (size_t i = 0; i < head->parcel_count; i++) {
        struct buffer parcel = head->parcels[i];

        collector_receive(head->collector, 0, parcel.data, parcel.length, NULL);
        buffer_release(&parcel);
    }
    head->parcel_count = 0;
}

static void send_own(void *context, const void *message, size_t length)
{
    struct head *head = context;

    buffer_add(XAPPEND(head->parcels, head->parcel_count), message, length);
    if (!head->awaiting_ranks || !head->command_launches)
        event_active(head->delivery, EV_TIMEOUT, 0);
}

static void note_launcher(struct head *head, const struct launch *launch, pid_t pid)
{
    if (!launches_add(&head->launches, launch, pid, true) || !role_holds_job(launch->role))
        return;
    head->launcher_ms = now_ms();
    collector_expect_ranks(head->collector);
    if (launch->launcher->queues && launches_signal(&head->launches, 0) == 1) {
        head->awaiting_ranks = true;
        head->launched_ms = 0;
        head->remind_ms = now_ms() + head->setup->settings->sampling.timeout_ms;
        collector_hold_timers(head->collector, true);
        timer_start(head->check, QUEUE_PERIOD_MS);
    }
}

static void stop_awaiting_ranks(struct head *head, int64_t elapsed_ms)
{
    head->awaiting_ranks = false;
    collector_start(head->collector);
    collector_hold_timers(head->collector, false);
    collector_backdate(head->collector, elapsed_ms);
    on_delivery(-1, 0, head);
}

/* Time starts with the first agent, as a node's prolog can delay the ranks. If none comes, it
 * counts from when the launcher left the queue. */
static void check_queue(struct head *head, int64_t now)
{
    if (!head->launched_ms && launches_left_queue(&head->launches))
        head->launched_ms = now;
    int64_t elapsed_ms = head->launched_ms ? now - head->launched_ms : 0;

    if (launches_signal(&head->launches, 0) == 0 || !head->child.running ||
        elapsed_ms >= head->setup->settings->sampling.timeout_ms) {
        stop_awaiting_ranks(head, elapsed_ms);
    } else if (!head->launched_ms && now >= head->remind_ms) {
        say("no rank has reported yet. If the job is not waiting in the queue, see 'memprofile "
            "doctor'");
        head->remind_ms = NEVER;
    }
}

/* `launch` is NULL for a rank whose launcher was not known by name. */
static void admit(struct head *head, struct launch *launch, pid_t caller, int socket)
{
    struct error error;

    roster_exclude(&sampler_site(head->station.sampler)->roster, caller);
    if (reception_open(&head->reception, &error) == 0)
        reception_greet(&head->reception, launch, socket);
    else
        say("%s; the ranks of %s go on without a profile", error.text,
            launch ? launch->name : "the command");
    head->launcher_ms = launch ? head->launcher_ms : now_ms();
    if (!launch)
        collector_expect_ranks(head->collector);
}

static void on_knock(void *context, const struct knock *knock, pid_t caller, int socket)
{
    struct head *head = context;
    struct launch launch;

    if (knock->kind == KNOCK_LAUNCHER && !*knock->text) {
        admit(head, NULL, caller, socket);
    } else if (knock->kind == KNOCK_LAUNCHER &&
               launch_of_process(&launch, &head->fs, caller, knock->text)) {
        if (role_holds_job(launch.role) && launch_starts_anything(&launch))
            admit(head, &launch, caller, socket);
        note_launcher(head, &launch, caller);
        launch_release(&launch);
    }
    close(socket);
}

static void review_launches(void *context)
{
    struct head *head = context;

    if (!head->setup->local_only)
        launches_review(&head->launches, &sampler_site(head->station.sampler)->roster);
}

static struct unseen find_unseen(void *context, bool ever)
{
    struct head *head = context;

    head->launches.searched_ms = 0;
    review_launches(head);
    return launches_unseen(&head->launches, ever);
}

static void tell_agents(struct head *head, const struct order *order)
{
    struct buffer message = {0};

    wire_encode(&(struct entry){ENTRY_ORDER, .order = *order}, &message);
    if (head->reception.hub)
        hub_broadcast(head->reception.hub, message.data, message.length);
    buffer_release(&message);
}

static int on_agent_message(void *context, int32_t node, const void *bytes, size_t length)
{
    struct head *head = context;

    if (head->awaiting_ranks)
        stop_awaiting_ranks(head, 0);
    /* An agent that comes after the order to end has yet to hear it. */
    if (node > head->newest_node && head->ending.kill_ms)
        tell_agents(head, &head->ending.order);
    head->newest_node = (int32_t)max64(head->newest_node, node);
    int result = collector_receive(head->collector, node, bytes, length, NULL);
    launches_count_steps(&head->launches, collector_launched_steps(head->collector));
    return result;
}

static void on_agent_left(void *context, int32_t node, int error_number)
{
    const struct head *head = context;
    bool hung_up = error_number == 0 || error_number == ECONNRESET || error_number == EPIPE;

    collector_node_left(
        head->collector, node,
        hung_up ? "its agent died or was killed while ranks were running"
                : "the connection to its agent was lost: the host may be down or cut off");
}

static void broadcast(void *context, const struct order *order)
{
    struct head *head = context;

    if (order->kind == ORDER_STOP && head->child.running) {
        ending_begin(&head->ending, &head->launches, order);
        order = &head->ending.order;
        timer_start(head->check, 0);
    }
    tell_agents(head, order);
    station_obey(&head->station, order);
}

/* SIGCHLD comes only when every thread has gone and all memory is freed, which can take seconds.
 * But a first thread can also exit alone, and then the sampler still finds the others. */
static bool job_is_over(void *context)
{
    struct head *head = context;
    struct identity command;

    return !head->child.running ||
           (process_identify(&head->fs, head->child.pid, &command) == 0 &&
            command.wait_status != UNKNOWN && !station_has_processes(&head->station));
}

static void on_child_ended(void *context)
{
    struct head *head = context;

    sampler_flush(head->station.sampler);
    /* A very short job can be over before its agents have connected. */
    if (head->reception.hub && now_ms() - head->launcher_ms < LAST_WORDS_MS)
        head->stay_ms = now_ms() + LATE_AGENTS_MS;
    head->leave_ms = max64(now_ms() + LAST_WORDS_MS, head->ending.kill_ms);
    timer_start(head->check, 0);
}

/* Runs while the job is in a queue, being ended, or over but for its agents' last words. */
static void on_check(evutil_socket_t fd, short what, void *context)
{
    struct head *head = context;
    int64_t now = now_ms();
    bool ending = head->ending.kill_ms;

    (void)fd, (void)what;
    if (head->awaiting_ranks)
        check_queue(head, now);
    bool awaits_agents = collector_awaits_last_words(head->collector);
    bool leftovers = ending && (ending_run(&head->ending, &head->launches, awaits_agents) > 0 ||
                                station_has_processes(&head->station));
    if (!head->child.running &&
        (now >= head->leave_ms || (now >= head->stay_ms && !leftovers && !awaits_agents)))
        event_base_loopbreak(head->base);
    else if (head->awaiting_ranks || ending || !head->child.running)
        timer_start(head->check, head->awaiting_ranks ? QUEUE_PERIOD_MS : CHECK_PERIOD_MS);
}

/* A launch that exports no environment needs to be told where the contact is. */
static char **with_contact_file(char **command, const char *file)
{
    char **words = NULL;
    size_t count = 0;

    for (size_t i = 0; command[i]; i++) {
        *XAPPEND(words, count) = command[i];
        if (file && i > 0 && strcmp(command[i], "exec") == 0 &&
            strcmp(text_basename(command[i - 1]), "memprofile") == 0) {
            *XAPPEND(words, count) = "--contact";
            *XAPPEND(words, count) = (char *)file;
        }
    }
    XAPPEND(words, count);
    return words;
}

/* Everything that can be refused is refused here, before the command starts. Returns the door. */
static int prepare(struct head *head, const char *launcher, struct error *error)
{
    const struct head_setup *setup = head->setup;
    char door[DOOR_NAME_SIZE];
    unsigned long long random = (unsigned long long)getpid();

    environment_clear();
    if (!setup->local_only && environment_add_preload(head->reception.preload, error) < 0)
        say("warning: %s; only ranks started through 'memprofile exec' will be seen", error->text);
    if (launcher && reception_open(&head->reception, error) < 0)
        return -1;
    if (launcher)
        reception_export(&head->reception);
    struct transport transport = {"agent", broadcast,   head,       excuses,
                                  true,    job_is_over, find_unseen};
    head->collector = collector_create(
        &(struct collector_setup){head->base, setup->settings, transport, setup->command, launcher},
        error);
    if (!head->collector)
        return -1;
    if (getrandom(&random, sizeof random, 0) < 0)
        return fail(error, "cannot get random numbers: %s", strerror(errno));
    door_name(random, door);
    setenv(DOOR_VARIABLE, door, 1);
    setenv(HEAD_VARIABLE, door, 1);
    if (!launcher)
        setenv(JOINED_VARIABLE, "0 0 " STEP_COMMAND, 1);
    int listener = door_listen(door);
    return listener < 0 ? fail(error, "cannot make a local socket: %s", strerror(errno)) : listener;
}

static void follow(struct head *head, const struct launch *launcher, int door)
{
    struct site_setup site = {.daemon = launcher ? head->child.pid : 0,
                              .home = SITE_IN_HEAD,
                              .reserved_bytes =
                                  launcher ? UNKNOWN : launcher_reserved_bytes(environ),
                              .sampling = head->setup->settings->sampling,
                              .send = send_own,
                              .context = head};

    /* One for each agent. The command has started, and keeps the limit that it was given. */
    station_raise_file_limit();
    if (station_start(&head->station, head->base, &site, review_launches) < 0)
        out_of_memory();
    sampler_open_door(head->station.sampler, door, on_knock);
    if (launcher) {
        site_introduce(sampler_site(head->station.sampler));
        note_launcher(head, launcher, head->child.pid);
    } else {
        sampler_announce(head->station.sampler,
                         &(struct step){STEP_COMMAND, 1, NULL, launcher_scheduler_job(environ)});
        sampler_add_rank(head->station.sampler, STEP_COMMAND, 0, head->child.pid);
    }
    if (!head->awaiting_ranks)
        collector_start(head->collector);
    event_base_dispatch(head->base);
    on_delivery(-1, 0, head);
}

int head_run(const struct head_setup *setup)
{
    static const struct hub_handlers handlers = {on_agent_message, on_agent_left};
    struct launch launch;
    const char *launcher = !setup->local_only && launch_of_command(&launch, setup->command) &&
                                   role_holds_job(launch.role) && launch_starts_anything(&launch)
                               ? launch.name
                               : NULL;
    struct head head = {
        .setup = setup, .base = must(event_base_new()), .command_launches = launcher != NULL};
    struct error error;
    int status = STATUS_BAD_INPUT;

    head.reception = (struct reception){.base = head.base,
                                        .sampling = &setup->settings->sampling,
                                        .listen = setup->listen,
                                        .handlers = &handlers,
                                        .context = &head};
    head.child = (struct child){.ended = on_child_ended, .context = &head};
    head.check = timer_new(head.base, on_check, &head);
    head.delivery = timer_new(head.base, on_delivery, &head);
    int door = prepare(&head, launcher, &error);
    if (door < 0) {
        say("%s", error.text);
    } else {
        char **command = with_contact_file(setup->command, head.reception.contact_file);
        int problem = child_start(&head.child, head.base, command);

        free(command);
        if (!problem)
            follow(&head, launcher ? &launch : NULL, door);
        /* Launchers have many ways of saying that they were told to stop. */
        status = problem
                     ? child_report_failure(setup->command[0], problem)
                     : collector_finish(head.collector,
                                        head.ending.kill_ms ? 128 + SIGTERM : head.child.status);
    }
    reception_release(&head.reception);
    station_release(&head.station);
    collector_destroy(head.collector);
    child_release(&head.child);
    timer_free(head.check);
    timer_free(head.delivery);
    event_base_free(head.base);
    procfs_release(&head.fs);
    launches_release(&head.launches);
    free(head.parcels);
    if (!head.ending.kill_ms)
        child_share_fate(&head.child);
    return status;
}
