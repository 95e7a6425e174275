#include "cli/run/supervisor.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/event_loop.h"
#include "base/clock.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/timer.h"
#include "cli/cli.h"
#include "cli/run/child.h"
#include "cli/run/environment.h"
#include "cli/run/fallback.h"
#include "cli/run/launcher_list.h"
#include "collector/collector.h"
#include "launchers/launch.h"
#include "launchers/launcher.h"
#include "launchers/program_name.h"
#include "launchers/variables.h"
#include "rank/hook.h"
#include "record/wire.h"
#include "transport/tcp/listener.h"
#include "transport/tcp/server.h"

enum {
    FINAL_MESSAGES_MS = 1000,
    LATE_AGENTS_MS = 100,
    CHECK_PERIOD_MS = 10,
    QUEUE_PERIOD_MS = 100
};

static const struct causes causes = {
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

static const struct sampler_policy policy = {
    .message_allowance = CHEAP_MESSAGE_ALLOWANCE,
    .descriptor_divisor = OWN_DESCRIPTOR_DIVISOR,
    .term_sender = TERM_BY_SAMPLER,
    .shares_thread = true,
    .reaps_ranks = true,
    .peaks_omit_children = true,
};

struct supervisor {
    const struct supervisor_setup *setup;
    struct event_base *base;
    struct collector *collector;
    char preload[PATH_MAX]; /* empty if the hook is not in use */
    struct credentials credentials;
    struct server *server;  /* NULL until the port for agents is open */
    char *credentials_file; /* NULL if it could not be written */
    unsigned launches;
    struct event_loop loop;
    struct child child;
    struct event *check;
    struct event *delivery;
    /* Our own sampler's messages wait here: it and the collector must not call each other. */
    struct buffer *batches;
    size_t batch_count;
    struct procfs fs;
    struct launcher_list launchers;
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
    struct supervisor *supervisor = context;

    (void)fd, (void)what;
    for (size_t i = 0; i < supervisor->batch_count; i++) {
        struct buffer batch = supervisor->batches[i];

        collector_receive(supervisor->collector, 0, batch.data, batch.length, NULL);
        buffer_release(&batch);
    }
    supervisor->batch_count = 0;
}

static void send_own(void *context, const void *message, size_t length)
{
    struct supervisor *supervisor = context;

    buffer_add(XAPPEND(supervisor->batches, supervisor->batch_count), message, length);
    if (!supervisor->awaiting_ranks || !supervisor->command_launches)
        event_active(supervisor->delivery, EV_TIMEOUT, 0);
}

static void note_launcher(struct supervisor *supervisor, const struct launch *launch, pid_t pid)
{
    if (!launcher_list_add(&supervisor->launchers, launch, pid, true) ||
        !role_holds_job(launch->role))
        return;
    supervisor->launcher_ms = now_ms();
    collector_expect_ranks(supervisor->collector);
    if (launch->launcher->queues && launcher_list_signal(&supervisor->launchers, 0) == 1) {
        supervisor->awaiting_ranks = true;
        supervisor->launched_ms = 0;
        supervisor->remind_ms = now_ms() + supervisor->setup->settings->sampling.timeout_ms;
        collector_hold_timers(supervisor->collector, true);
        timer_start(supervisor->check, QUEUE_PERIOD_MS);
    }
}

static void stop_awaiting_ranks(struct supervisor *supervisor, int64_t elapsed_ms)
{
    supervisor->awaiting_ranks = false;
    collector_start(supervisor->collector);
    collector_hold_timers(supervisor->collector, false);
    collector_backdate(supervisor->collector, elapsed_ms);
    on_delivery(-1, 0, supervisor);
}

/* Time starts with the first agent, as a node's prolog can delay the ranks. If none comes, it
 * counts from when the launcher left the queue. */
static void check_queue(struct supervisor *supervisor, int64_t now)
{
    if (!supervisor->launched_ms && launcher_list_left_queue(&supervisor->launchers))
        supervisor->launched_ms = now;
    int64_t elapsed_ms = supervisor->launched_ms ? now - supervisor->launched_ms : 0;

    if (launcher_list_signal(&supervisor->launchers, 0) == 0 || !supervisor->child.running ||
        elapsed_ms >= supervisor->setup->settings->sampling.timeout_ms) {
        stop_awaiting_ranks(supervisor, elapsed_ms);
    } else if (!supervisor->launched_ms && now >= supervisor->remind_ms &&
               !supervisor->setup->settings->quiet) {
        say("no rank has reported yet. If the job is not waiting in the queue, see 'memprofile "
            "doctor'");
        supervisor->remind_ms = NEVER;
    }
}

static int on_agent_message(void *context, int32_t node, const void *bytes, size_t length)
{
    struct supervisor *supervisor = context;

    if (supervisor->awaiting_ranks)
        stop_awaiting_ranks(supervisor, 0);
    int result = collector_receive(supervisor->collector, node, bytes, length, NULL);
    launcher_list_count_steps(&supervisor->launchers,
                              collector_launched_steps(supervisor->collector));
    return result;
}

static void on_agent_left(void *context, int32_t node, int error_number)
{
    const struct supervisor *supervisor = context;
    bool hung_up = error_number == 0 || error_number == ECONNRESET || error_number == EPIPE;

    collector_node_left(
        supervisor->collector, node,
        hung_up ? "its agent died or was killed while ranks were running"
                : "the connection to its agent was lost: the host may be down or cut off");
}

/* Until a launcher may start an agent, no port is open and no file is written. */
static int agent_port_open(struct supervisor *supervisor, struct error *error)
{
    static const struct server_handlers handlers = {on_agent_message, on_agent_left};

    if (supervisor->server)
        return 0;
    if (channel_init(error) < 0 ||
        credentials_create(&supervisor->credentials, &supervisor->setup->settings->sampling,
                           error) < 0)
        return -1;
    int listener = listener_open(&supervisor->setup->listen, &supervisor->credentials, error);
    if (listener < 0)
        return -1;
    supervisor->server =
        server_create(supervisor->base, listener, &supervisor->credentials, &handlers, supervisor);
    /* Most launches carry the environment and never need the file. */
    supervisor->credentials_file = credentials_save(&supervisor->credentials, error);
    if (!supervisor->credentials_file && errno == ETIMEDOUT)
        say("warning: %s; ranks that do not inherit this environment will not be seen",
            error->text);
    return 0;
}

static void agent_port_release(struct supervisor *supervisor)
{
    server_destroy(supervisor->server);
    if (supervisor->credentials_file)
        credentials_remove(supervisor->credentials_file);
    free(supervisor->credentials_file);
}

/* Answer a REQUEST_LAUNCHER with what that launcher must pass on to its ranks. `launch` is NULL if
 * the caller is itself a rank. */
static void agent_port_answer(struct supervisor *supervisor, struct launch *launch, int socket)
{
    struct buffer reply = {0};

    buffer_add_text(&reply, CREDENTIALS_VARIABLE "=");
    credentials_format(&supervisor->credentials, &reply);
    buffer_add(&reply, "", 1);
    if (supervisor->credentials_file)
        launch_set(&reply, CREDENTIALS_FILE_VARIABLE "=%s", supervisor->credentials_file);
    if (launch) {
        if (launch->role == ROLE_LAUNCH && !environment_get(launch->environment, LAUNCH_VARIABLE))
            launch_set(&reply, LAUNCH_VARIABLE "=%u", supervisor->launches);
        launch->preload = supervisor->preload;
        launch->credentials_file = supervisor->credentials_file;
        launch_prepare(launch, supervisor->launches++, &reply);
    }
    send(socket, reply.data, reply.length, MSG_NOSIGNAL);
    buffer_release(&reply);
}

/* `launch` is NULL for a rank whose launcher was not known by name. */
static void admit(struct supervisor *supervisor, struct launch *launch, pid_t caller, int socket)
{
    struct error error;

    rank_list_exclude(&sampler_node(supervisor->loop.sampler)->rank_list, caller);
    if (agent_port_open(supervisor, &error) == 0)
        agent_port_answer(supervisor, launch, socket);
    else
        say("%s; the ranks of %s go on without a profile", error.text,
            launch ? launch->name : "the command");
    supervisor->launcher_ms = launch ? supervisor->launcher_ms : now_ms();
    if (!launch)
        collector_expect_ranks(supervisor->collector);
}

static void on_request(void *context, const struct rank_request *request, pid_t caller, int socket)
{
    struct supervisor *supervisor = context;
    struct launch launch;

    if (request->kind == REQUEST_LAUNCHER && !*request->text) {
        admit(supervisor, NULL, caller, socket);
    } else if (request->kind == REQUEST_LAUNCHER &&
               launch_of_process(&launch, &supervisor->fs, caller, request->text)) {
        if (role_holds_job(launch.role) && launch_starts_anything(&launch))
            admit(supervisor, &launch, caller, socket);
        note_launcher(supervisor, &launch, caller);
        launch_release(&launch);
    }
    close(socket);
}

static bool review_launches(void *context)
{
    struct supervisor *supervisor = context;

    if (!supervisor->setup->local_only)
        launcher_list_review(&supervisor->launchers,
                             &sampler_node(supervisor->loop.sampler)->rank_list);
    return launcher_list_await_step(&supervisor->launchers);
}

static struct unseen find_unseen(void *context, bool ever)
{
    struct supervisor *supervisor = context;

    supervisor->launchers.searched_ms = 0;
    review_launches(supervisor);
    return launcher_list_unseen(&supervisor->launchers, ever);
}

static void broadcast(void *context, const struct order *given)
{
    struct supervisor *supervisor = context;
    struct order order = *given;

    if (order.kind == ORDER_STOP && supervisor->child.running) {
        launcher_stop_begin(&supervisor->launchers, &order);
        timer_start(supervisor->check, 0);
    }
    if (supervisor->server)
        server_broadcast(supervisor->server, &order);
    event_loop_obey(&supervisor->loop, &order);
}

/* SIGCHLD comes only when every thread has gone and all memory is freed, which can take seconds.
 * But a first thread can also exit alone, and then the sampler still finds the others. */
static bool job_is_over(void *context)
{
    struct supervisor *supervisor = context;
    struct identity command;

    return !supervisor->child.running ||
           (process_identify(&supervisor->fs, supervisor->child.pid, &command) == 0 &&
            command.wait_status != UNKNOWN && !event_loop_has_processes(&supervisor->loop));
}

static void on_signal(void *context, int number)
{
    const struct supervisor *supervisor = context;

    collector_note_signal(supervisor->collector, number);
}

static void on_child_ended(void *context)
{
    struct supervisor *supervisor = context;

    sampler_flush(supervisor->loop.sampler);
    /* A very short job can be over before its agents have connected. */
    if (supervisor->server && now_ms() - supervisor->launcher_ms < FINAL_MESSAGES_MS)
        supervisor->stay_ms = now_ms() + LATE_AGENTS_MS;
    supervisor->leave_ms = max64(now_ms() + FINAL_MESSAGES_MS, supervisor->launchers.kill_ms);
    timer_start(supervisor->check, 0);
}

/* Runs while the job is in a queue, being ended, or over but for its agents' final messages. */
static void on_check(evutil_socket_t fd, short what, void *context)
{
    struct supervisor *supervisor = context;
    int64_t now = now_ms();
    bool ending = supervisor->launchers.kill_ms;

    (void)fd, (void)what;
    if (supervisor->awaiting_ranks)
        check_queue(supervisor, now);
    bool awaits_agents = collector_awaits_agents(supervisor->collector);
    bool leftovers = ending && (launcher_stop_run(&supervisor->launchers, awaits_agents) > 0 ||
                                event_loop_has_processes(&supervisor->loop));
    bool all_came = supervisor->launches > 0 &&
                    collector_launched_steps(supervisor->collector) == supervisor->launches &&
                    collector_has_all_ranks(supervisor->collector);

    if (!supervisor->child.running &&
        (now >= supervisor->leave_ms ||
         ((all_came || now >= supervisor->stay_ms) && !leftovers && !awaits_agents)))
        event_base_loopbreak(supervisor->base);
    else if (supervisor->awaiting_ranks || ending || !supervisor->child.running)
        timer_start(supervisor->check,
                    supervisor->awaiting_ranks ? QUEUE_PERIOD_MS : CHECK_PERIOD_MS);
}

/* A launch that exports no environment needs to be told where the credentials are. */
static char **with_credentials_file(char **command, const char *file)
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

/* Everything that can be refused is refused here, before the command starts. Returns the socket. */
static int prepare(struct supervisor *supervisor, const char *launcher, struct error *error)
{
    const struct supervisor_setup *setup = supervisor->setup;
    char socket_name[SOCKET_NAME_SIZE];
    unsigned long long random = (unsigned long long)getpid();

    environment_clear();
    if (!setup->local_only && environment_add_preload(supervisor->preload, error) < 0)
        say("warning: %s; only ranks started through 'memprofile exec' will be seen", error->text);
    if (setup->settings->sampling.stacks && environment_add_stacks(error) < 0)
        say("warning: %s; there will be no call stacks", error->text);
    if (setup->settings->sampling.daemon_stacks)
        setenv(DAEMON_STACKS_VARIABLE, "1", 1);
    if (launcher && agent_port_open(supervisor, error) < 0)
        return -1;
    if (launcher) {
        struct buffer text = {0};

        /* The command inherits the credentials. */
        credentials_format(&supervisor->credentials, &text);
        setenv(CREDENTIALS_VARIABLE, buffer_text(&text), 1);
        if (supervisor->credentials_file)
            setenv(CREDENTIALS_FILE_VARIABLE, supervisor->credentials_file, 1);
        buffer_release(&text);
    }
    struct transport transport = {"agent", broadcast, supervisor,  causes,
                                  true,    false,     job_is_over, find_unseen};
    supervisor->collector =
        collector_create(&(struct collector_setup){supervisor->base, setup->settings, transport,
                                                   setup->command, launcher, false},
                         error);
    if (!supervisor->collector && !setup->settings->quiet) {
        /* The user has named a record that cannot be written. */
        agent_port_release(supervisor);
        cli_die("%s", error->text);
    }
    if (!supervisor->collector)
        return -1;
    if (getrandom(&random, sizeof random, 0) < 0)
        return fail(error, "cannot get random numbers: %s", strerror(errno));
    rank_socket_name(random, socket_name);
    setenv(SOCKET_VARIABLE, socket_name, 1);
    setenv(HEAD_VARIABLE, socket_name, 1);
    if (!launcher)
        setenv(JOINED_VARIABLE, "0 0 " STEP_COMMAND, 1);
    int listener = rank_socket_listen(socket_name);
    return listener < 0 ? fail(error, "cannot make a local socket: %s", strerror(errno)) : listener;
}

static void follow(struct supervisor *supervisor, const struct launch *launcher, int listener)
{
    struct local_node_setup local = {.daemon = launcher ? supervisor->child.pid : 0,
                                     .policy = policy,
                                     .sampling = supervisor->setup->settings->sampling,
                                     .send = send_own,
                                     .context = supervisor};

    /* One for each agent. The command has started, and keeps the limit that it was given. */
    descriptors_raise_limit();
    if (event_loop_start(&supervisor->loop, supervisor->base, &local, review_launches) < 0)
        out_of_memory();
    sampler_serve_ranks(supervisor->loop.sampler, listener, on_request);
    if (launcher) {
        local_node_introduce(sampler_node(supervisor->loop.sampler));
        note_launcher(supervisor, launcher, supervisor->child.pid);
    } else {
        sampler_announce(supervisor->loop.sampler,
                         &(struct step){STEP_COMMAND, 1, NULL, launcher_scheduler_job(environ),
                                        program_name(supervisor->setup->command)});
        sampler_add_rank(supervisor->loop.sampler, STEP_COMMAND, 0, supervisor->child.pid);
    }
    if (!supervisor->awaiting_ranks)
        collector_start(supervisor->collector);
    event_base_dispatch(supervisor->base);
    on_delivery(-1, 0, supervisor);
}

/* Returns as supervisor_run. */
static int run_job(struct supervisor *supervisor, const struct launch *launcher, int listener,
                   struct error *error)
{
    const struct supervisor_setup *setup = supervisor->setup;
    char **command = with_credentials_file(setup->command, supervisor->credentials_file);
    int problem = child_start(&supervisor->child, supervisor->base, command);

    free(command);
    if (problem && supervisor->child.pid <= 0)
        return fail(error, "cannot start a process: %s", strerror(problem));
    if (problem)
        return child_report_failure(setup->command[0], problem);
    fallback_follow(&supervisor->child);
    follow(supervisor, launcher, listener);
    collector_note_signal(supervisor->collector, supervisor->child.fatal_signal);
    /* Launchers have many ways of saying that they were told to stop. */
    return collector_finish(supervisor->collector, supervisor->launchers.kill_ms
                                                       ? 128 + SIGTERM
                                                       : supervisor->child.status);
}

int supervisor_run(const struct supervisor_setup *setup, struct error *error)
{
    struct launch launch;
    const char *launcher = !setup->local_only && launch_of_command(&launch, setup->command) &&
                                   role_holds_job(launch.role) && launch_starts_anything(&launch)
                               ? launch.name
                               : NULL;
    struct supervisor supervisor = {
        .setup = setup, .base = must(event_base_new()), .command_launches = launcher != NULL};

    supervisor.child =
        (struct child){.ended = on_child_ended, .signalled = on_signal, .context = &supervisor};
    supervisor.check = timer_new(supervisor.base, on_check, &supervisor);
    supervisor.delivery = timer_new(supervisor.base, on_delivery, &supervisor);
    int listener = prepare(&supervisor, launcher, error);
    int status =
        listener < 0 ? -1 : run_job(&supervisor, launcher ? &launch : NULL, listener, error);
    agent_port_release(&supervisor);
    event_loop_release(&supervisor.loop);
    collector_destroy(supervisor.collector);
    child_release(&supervisor.child);
    timer_free(supervisor.check);
    timer_free(supervisor.delivery);
    event_base_free(supervisor.base);
    procfs_release(&supervisor.fs);
    launcher_list_release(&supervisor.launchers);
    free(supervisor.batches);
    if (status >= 0)
        fallback_disable();
    if (!supervisor.launchers.kill_ms)
        child_repeat_fatal_signal(&supervisor.child);
    return status;
}
