#include "cli/run/supervisor.h"

#include <errno.h>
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
#include "base/words.h"
#include "cli/cli.h"
#include "cli/run/child.h"
#include "cli/run/environment.h"
#include "cli/run/fallback.h"
#include "cli/run/launcher_list.h"
#include "collector/collector.h"
#include "launchers/program_name.h"
#include "launchers/variables.h"
#include "transport/tcp/server.h"

enum {
    FINAL_MESSAGES_MS = 1000,
    LATE_AGENTS_MS = 500,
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

static struct {
    const struct supervisor_setup *setup;
    struct event_base *base;
    struct collector *collector;
    const char *preload; /* NULL if the hook is not in use */
    struct credentials credentials;
    bool port_is_open;
    char *credentials_file; /* NULL if it could not be written */
    unsigned launches;
    struct event_loop loop;
    struct event *check;
    struct event *delivery;
    /* Our own sampler's messages wait here: it and the collector must not call each other. */
    struct buffer *batches;
    size_t batch_count;
    struct procfs fs;
    bool command_launches; /* the command is itself a launcher */
    bool awaiting_ranks;   /* a scheduler may be keeping the job in its queue */
    int64_t launched_ms;   /* when the launcher was seen to leave the queue; 0 until then */
    int64_t remind_ms;
    int64_t launcher_ms; /* when the latest launcher started */
    int64_t stay_ms;     /* after the command has ended, we leave between these two times */
    int64_t leave_ms;
    int64_t kill_ms; /* when launchers are killed; 0 until the job is told to end */
} supervisor;

static void on_delivery(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    for (size_t i = 0; i < supervisor.batch_count; i++) {
        struct buffer batch = supervisor.batches[i];

        collector_receive(supervisor.collector, 0, batch.data, batch.length, NULL);
        buffer_release(&batch);
    }
    supervisor.batch_count = 0;
}

static void send_own(void *context, const void *message, size_t length)
{
    (void)context;
    buffer_add(XAPPEND(supervisor.batches, supervisor.batch_count), message, length);
    if (!supervisor.awaiting_ranks || !supervisor.command_launches)
        event_active(supervisor.delivery, EV_TIMEOUT, 0);
}

static void note_launcher(const struct launch *launch, pid_t pid)
{
    if (!launcher_list_add(launch, pid, true) || !role_holds_job(launch->role))
        return;
    supervisor.launcher_ms = now_ms();
    collector_expect_ranks(supervisor.collector);
    if (launch->launcher->queues && launcher_list_count() == 1) {
        supervisor.awaiting_ranks = true;
        supervisor.launched_ms = 0;
        supervisor.remind_ms = now_ms() + supervisor.setup->settings->sampling.timeout_ms;
        collector_hold_timers(supervisor.collector, true);
        timer_start(supervisor.check, QUEUE_PERIOD_MS);
    }
}

static void stop_awaiting_ranks(int64_t elapsed_ms)
{
    supervisor.awaiting_ranks = false;
    collector_start(supervisor.collector);
    collector_hold_timers(supervisor.collector, false);
    collector_backdate(supervisor.collector, elapsed_ms);
    on_delivery(-1, 0, NULL);
}

/* Time starts with the first agent, as a node's prolog can delay the ranks. If none comes, it
 * counts from when the launcher left the queue. */
static void check_queue(int64_t now)
{
    if (!supervisor.launched_ms && launcher_list_left_queue())
        supervisor.launched_ms = now;
    int64_t elapsed_ms = supervisor.launched_ms ? now - supervisor.launched_ms : 0;

    if (launcher_list_count() == 0 || !child.running ||
        elapsed_ms >= supervisor.setup->settings->sampling.timeout_ms) {
        stop_awaiting_ranks(elapsed_ms);
    } else if (!supervisor.launched_ms && now >= supervisor.remind_ms &&
               !supervisor.setup->settings->quiet) {
        say("no rank has reported yet. If the job is not waiting in the queue, see 'memprofile "
            "doctor'");
        supervisor.remind_ms = NEVER;
    }
}

static int on_agent_message(int32_t node, const void *bytes, size_t length)
{
    if (supervisor.awaiting_ranks)
        stop_awaiting_ranks(0);
    int result = collector_receive(supervisor.collector, node, bytes, length, NULL);
    launcher_list_count_steps(collector_launched_steps(supervisor.collector));
    return result;
}

static void on_agent_left(int32_t node, int error_number)
{
    bool hung_up = error_number == 0 || error_number == ECONNRESET || error_number == EPIPE;

    collector_node_left(
        supervisor.collector, node,
        hung_up ? "its agent died or was killed while ranks were running"
                : "the connection to its agent was lost: the host may be down or cut off");
}

/* Until a launcher may start an agent, no port is open and no file is written. */
static int agent_port_open(struct error *error)
{
    static const struct server_handlers handlers = {on_agent_message, on_agent_left};

    if (supervisor.port_is_open)
        return 0;
    if (channel_init(error) < 0 ||
        credentials_create(&supervisor.credentials, &supervisor.setup->settings->sampling, error) <
            0)
        return -1;
    int listener = listener_open(&supervisor.setup->listen, &supervisor.credentials, error);
    if (listener < 0)
        return -1;
    server_start(supervisor.base, listener, &supervisor.credentials, &handlers);
    supervisor.port_is_open = true;
    /* Most launches carry the environment and never need the file. */
    supervisor.credentials_file = credentials_save(&supervisor.credentials, error);
    if (!supervisor.credentials_file && errno == ETIMEDOUT)
        say("warning: %s; ranks that do not inherit this environment will not be seen",
            error->text);
    return 0;
}

static void remove_credentials_file(void)
{
    if (supervisor.credentials_file)
        credentials_remove(supervisor.credentials_file);
}

/* Answer a REQUEST_LAUNCHER with what that launcher must pass on to its ranks. `launch` is NULL if
 * the caller is itself a rank. */
static void agent_port_answer(struct launch *launch, int socket)
{
    SCOPED(buffer) reply = {0};

    launch_set(&reply, CREDENTIALS_VARIABLE "=%s", credentials_text(&supervisor.credentials));
    if (supervisor.credentials_file)
        launch_set(&reply, CREDENTIALS_FILE_VARIABLE "=%s", supervisor.credentials_file);
    if (launch) {
        if (launch->role == ROLE_LAUNCH && !environment_get(launch->environment, LAUNCH_VARIABLE))
            launch_set(&reply, LAUNCH_VARIABLE "=%u", supervisor.launches);
        launch->preload = supervisor.preload;
        launch->credentials_file = supervisor.credentials_file;
        launch_prepare(launch, supervisor.launches++, &reply);
    }
    send(socket, reply.data, reply.length, MSG_NOSIGNAL);
}

/* `launch` is NULL for a rank whose launcher was not known by name. */
static void admit(struct launch *launch, pid_t caller, int socket)
{
    struct error error;

    rank_list_exclude(&sampler_node(supervisor.loop.sampler)->rank_list, caller);
    if (agent_port_open(&error) == 0)
        agent_port_answer(launch, socket);
    else
        say("%s; the ranks of %s go on without a profile", error.text,
            launch ? launch->name : "the command");
    supervisor.launcher_ms = launch ? supervisor.launcher_ms : now_ms();
    if (!launch)
        collector_expect_ranks(supervisor.collector);
}

static void on_request(void *context, const struct rank_request *request, pid_t caller, int socket)
{
    struct launch launch;

    (void)context;
    if (request->kind == REQUEST_LAUNCHER && !*request->text) {
        admit(NULL, caller, socket);
    } else if (request->kind == REQUEST_LAUNCHER &&
               launch_of_process(&launch, &supervisor.fs, caller, request->text)) {
        if (role_holds_job(launch.role) && launch_starts_anything(&launch))
            admit(&launch, caller, socket);
        note_launcher(&launch, caller);
        launch_release(&launch);
    }
    close(socket);
}

static void look_for_launchers(bool at_once)
{
    if (!supervisor.setup->local_only)
        launcher_list_review(&sampler_node(supervisor.loop.sampler)->rank_list, at_once);
}

static bool review_launches(void *context)
{
    (void)context;
    look_for_launchers(false);
    return launcher_list_await_step();
}

static struct unseen find_unseen(void *context, bool ever)
{
    (void)context;
    look_for_launchers(true);
    return launcher_list_unseen(ever);
}

static void broadcast(void *context, const struct order *given)
{
    struct order order = *given;

    (void)context;
    if (order.kind == ORDER_STOP && child.running) {
        supervisor.kill_ms = launcher_stop_begin(&order);
        timer_start(supervisor.check, 0);
    }
    server_broadcast(&order);
    event_loop_obey(&supervisor.loop, &order);
}

/* SIGCHLD comes only when every thread has gone and all memory is freed, which can take seconds.
 * But a first thread can also exit alone, and then the sampler still finds the others. */
static bool job_is_over(void *context)
{
    struct identity command;

    (void)context;
    return !child.running ||
           (process_identify(&supervisor.fs, child.pid, &command) == 0 &&
            command.wait_status != UNKNOWN && !event_loop_has_processes(&supervisor.loop));
}

static void on_signal(int number)
{
    collector_note_signal(supervisor.collector, number);
}

static void on_child_ended(void)
{
    sampler_flush(supervisor.loop.sampler);
    /* A very short job can be over before its agents have connected. */
    if (supervisor.port_is_open && now_ms() - supervisor.launcher_ms < FINAL_MESSAGES_MS)
        supervisor.stay_ms = now_ms() + LATE_AGENTS_MS;
    supervisor.leave_ms = max64(now_ms() + FINAL_MESSAGES_MS, supervisor.kill_ms);
    timer_start(supervisor.check, 0);
}

/* Runs while the job is in a queue, being ended, or over but for its agents' final messages. */
static void on_check(evutil_socket_t fd, short what, void *context)
{
    int64_t now = now_ms();
    bool ending = supervisor.kill_ms;

    (void)fd, (void)what, (void)context;
    if (supervisor.awaiting_ranks)
        check_queue(now);
    bool awaits_agents = collector_awaits_agents(supervisor.collector);
    bool leftovers = ending && (launcher_stop_run(awaits_agents) > 0 ||
                                event_loop_has_processes(&supervisor.loop));
    bool all_came = supervisor.launches > 0 &&
                    collector_launched_steps(supervisor.collector) == supervisor.launches &&
                    collector_has_all_ranks(supervisor.collector);

    if (!child.running && (now >= supervisor.leave_ms || ((all_came || now >= supervisor.stay_ms) &&
                                                          !leftovers && !awaits_agents)))
        event_base_loopbreak(supervisor.base);
    else if (supervisor.awaiting_ranks || ending || !child.running)
        timer_start(supervisor.check,
                    supervisor.awaiting_ranks ? QUEUE_PERIOD_MS : CHECK_PERIOD_MS);
}

static int start_command(char *const *command)
{
    SCOPED(words) words = {0};

    for (size_t i = 0; command[i]; i++) {
        words_add(&words, "%s", command[i]);
        /* A launch that exports no environment needs to be told where the credentials are. */
        if (supervisor.credentials_file && i > 0 && text_equal(command[i], "exec") &&
            text_equal(text_basename(command[i - 1]), "memprofile"))
            words_extend(&words, (char *[]){"--contact", supervisor.credentials_file, NULL});
    }
    return child_start(supervisor.base, words.list,
                       (struct child_handlers){on_child_ended, on_signal});
}

/* Everything that can be refused is refused here, before the command starts. Returns the socket. */
static int prepare(const char *launcher, struct error *error)
{
    const struct supervisor_setup *setup = supervisor.setup;
    char socket_name[SOCKET_NAME_SIZE];
    unsigned long long random = (unsigned long long)getpid();

    environment_clear();
    if (!setup->local_only && !(supervisor.preload = environment_preload(PRELOAD_FILE, error)))
        say("warning: %s; only ranks started through 'memprofile exec' will be seen", error->text);
    if (setup->settings->sampling.stacks && !environment_preload(STACKS_FILE, error))
        say("warning: %s; there will be no call stacks", error->text);
    if (setup->settings->sampling.daemon_stacks)
        setenv(DAEMON_STACKS_VARIABLE, "1", 1);
    if (launcher && agent_port_open(error) < 0)
        return -1;
    /* The command inherits the credentials. */
    if (launcher) {
        settings_set(CREDENTIALS_VARIABLE, credentials_text(&supervisor.credentials));
        settings_set(CREDENTIALS_FILE_VARIABLE, supervisor.credentials_file);
    }
    struct transport transport = {"agent", broadcast, NULL,        causes,
                                  true,    false,     job_is_over, find_unseen};
    supervisor.collector =
        collector_create(&(struct collector_setup){supervisor.base, setup->settings, transport,
                                                   setup->command, launcher, false},
                         error);
    if (!supervisor.collector && !setup->settings->quiet) {
        /* The user has named a record that cannot be written. */
        remove_credentials_file();
        cli_die("%s", error->text);
    }
    if (!supervisor.collector)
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

static void follow(const struct launch *launcher, int listener)
{
    struct local_node_setup local = {.daemon = launcher ? child.pid : 0,
                                     .policy = policy,
                                     .sampling = supervisor.setup->settings->sampling,
                                     .send = send_own};

    /* One for each agent. The command has started, and keeps the limit that it was given. */
    descriptors_raise_limit();
    if (event_loop_start(&supervisor.loop, supervisor.base, &local, review_launches) < 0)
        out_of_memory();
    sampler_serve_ranks(supervisor.loop.sampler, listener, on_request);
    if (launcher) {
        local_node_introduce(sampler_node(supervisor.loop.sampler));
        note_launcher(launcher, child.pid);
    } else {
        sampler_announce(supervisor.loop.sampler,
                         &(struct step){STEP_COMMAND, 1, NULL, launcher_scheduler_job(environ),
                                        program_name(supervisor.setup->command)});
        sampler_add_rank(supervisor.loop.sampler, STEP_COMMAND, 0, child.pid);
    }
    if (!supervisor.awaiting_ranks)
        collector_start(supervisor.collector);
    event_base_dispatch(supervisor.base);
    on_delivery(-1, 0, NULL);
}

/* Returns as supervisor_run. */
static int run_job(const struct launch *launcher, struct error *error)
{
    int listener = prepare(launcher ? launcher->name : NULL, error);

    if (listener < 0)
        return -1;
    int problem = start_command(supervisor.setup->command);
    if (problem && child.pid <= 0)
        return fail(error, "cannot start a process: %s", strerror(problem));
    if (problem)
        return say_cannot_run(supervisor.setup->command[0], problem);
    fallback_follow();
    follow(launcher, listener);
    collector_note_signal(supervisor.collector, child.fatal_signal);
    /* Launchers have many ways of saying that they were told to stop. */
    return collector_finish(supervisor.collector,
                            supervisor.kill_ms ? 128 + SIGTERM : child.status);
}

int supervisor_run(const struct supervisor_setup *setup, struct error *error)
{
    struct launch launch;

    supervisor.setup = setup;
    supervisor.command_launches = !setup->local_only &&
                                  launch_of_command(&launch, setup->command) &&
                                  role_holds_job(launch.role) && launch_starts_anything(&launch);
    supervisor.base = must(event_base_new());
    supervisor.check = timer_new(supervisor.base, on_check, NULL);
    supervisor.delivery = timer_new(supervisor.base, on_delivery, NULL);
    int status = run_job(supervisor.command_launches ? &launch : NULL, error);
    remove_credentials_file();
    event_loop_release(&supervisor.loop);
    collector_destroy(supervisor.collector);
    child_dismiss_witness();
    if (status >= 0)
        fallback_disable();
    if (!supervisor.kill_ms)
        child_repeat_fatal_signal();
    return status;
}
