/* The agent of one step of `memprofile run`. The node's first rank starts it, with a listening
 * socket as LISTENER_FD and its own parent's pid as the argument. It ends when its ranks have, or
 * when the collector has gone, and works on while it is cut off. It has no terminal, so it fails in
 * silence and the collector names what is missing. */
#include <event2/event.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "agent/modes.h"
#include "base/clock.h"
#include "base/text.h"
#include "launchers/launch.h"
#include "launchers/variables.h"
#include "rank/rank_protocol.h"
#include "transport/tcp/client.h"

/* It waits a moment after its last rank, as ranks of a short program may still be starting. */
enum {
    LINGER_MS = 200,
    UNANSWERED_LINGER_MS = 2000,
    LONGEST_LINGER_MS = 30000,
    ORDER_WAIT_MS = 2000
};

static struct {
    struct event_base *base;
    struct credentials credentials;
    struct event_loop loop;
    struct local_node *local; /* the sampler's */
    pid_t daemon;
    bool announced;
    bool has_finished;
    bool orphaned; /* the collector has gone */
    int64_t idle_since_ms;
    int64_t frozen_until_ms;
} agent;

/* The nearest process from `pid` upwards that is no part of the step; else `pid` itself. */
static pid_t find_daemon(pid_t pid)
{
    SCOPED(procfs) fs = {0};
    SCOPED(process_words) words = {0};
    struct identity ancestor = {.parent = pid};
    struct rank_identity ours;
    struct rank_identity theirs;

    launcher_of_rank(environ, &ours);
    while (ancestor.parent > 1 && process_identify(&fs, ancestor.parent, &ancestor) == 0) {
        char *const *environment = process_words_read(&words, &fs, ancestor.pid, "environ");

        if (launcher_of_daemon(ancestor.name) ||
            (environment &&
             (!launcher_of_rank(environment, &theirs) || !text_equal(ours.step, theirs.step))))
            return ancestor.pid;
    }
    return pid;
}

/* A static wrapper has no hook, so the caller may be only a descendant of the rank. */
static pid_t find_rank_root(struct procfs *fs, pid_t caller)
{
    struct identity ancestor = {.parent = caller};

    while (ancestor.parent > 1 && process_identify(fs, ancestor.parent, &ancestor) == 0)
        if (ancestor.parent == agent.daemon)
            return ancestor.pid;
    return caller;
}

static void announce_step(const struct rank_request *request)
{
    char text[sizeof request->text];
    char *hosts = memcpy(text, request->text, sizeof text);
    const char *program = strsep(&hosts, "/");

    sampler_announce(agent.loop.sampler,
                     &(struct step){request->step, request->count, hosts && *hosts ? hosts : NULL,
                                    launcher_scheduler_job(environ), *program ? program : NULL});
}

/* A rank forgets the key, but a launcher that it starts needs it. That launcher's step gets a
 * number which no other host is likely to give. */
static void answer_launcher(const char *command, pid_t caller, int socket)
{
    SCOPED(buffer) reply = {0};
    struct launch launch;
    unsigned serial = (unsigned)caller;

    launch_set(&reply, CREDENTIALS_VARIABLE "=%s", credentials_text(&agent.credentials));
    if (*command && launch_of_process(&launch, &agent.local->fs, caller, command)) {
        (void)!getrandom(&serial, sizeof serial, GRND_NONBLOCK);
        launch_prepare(&launch, serial, &reply);
        launch_release(&launch);
    }
    send(socket, reply.data, reply.length, MSG_NOSIGNAL);
}

/* One that can reach other hosts, and has lost the hook on its way from the rank. */
static bool is_unfollowed_launcher(struct procfs *fs, const struct identity *process)
{
    SCOPED(process_words) words = {0};
    enum command_role role;
    const struct launcher *launcher = launcher_of_command(process->name, false, NULL, NULL, &role);

    if (!launcher || !launcher->flags || !role_holds_job(role))
        return false;
    char *const *environment = process_words_read(&words, fs, process->pid, "environ");
    const char *preload = environment_get(environment, "LD_PRELOAD");
    return environment && *environment && !(preload && strstr(preload, PRELOAD_FILE));
}

static void find_unfollowed_launchers(struct rank_list *list)
{
    FOR_EACH_RANK (rank, list)
        for (size_t j = 1; j < rank->tree.count && !rank->problem; j++)
            if (is_unfollowed_launcher(list->fs, &rank->tree.members[j].identity))
                rank->problem = "it started a launcher that lacked memprofile's hook, so the ranks "
                                "of that launcher may be unseen";
}

static void on_request(void *context, const struct rank_request *request, pid_t caller, int socket)
{
    (void)context;
    if (request->kind == REQUEST_LAUNCHER && !*request->text)
        rank_list_exclude(&agent.local->rank_list, caller);
    if (request->kind == REQUEST_LAUNCHER)
        answer_launcher(request->text, caller, socket);
    close(socket);
    if (request->kind == REQUEST_LAUNCHER)
        return;
    if (!agent.announced)
        announce_step(request);
    agent.announced = true;
    agent.has_finished = false;
    sampler_add_rank(agent.loop.sampler, request->step, request->rank,
                     find_rank_root(&agent.local->fs, caller));
}

/* After a breach the collector ends the job. If its order does not come, the limit still holds
 * here. Returns whether that order is awaited. */
static bool enforce_limit(int64_t now)
{
    const struct local_node *local = agent.local;

    if (!local->breach_ms || agent.loop.stopping)
        return false;
    if (local->is_cut_off || now > max64(local->breach_ms, agent.frozen_until_ms) + ORDER_WAIT_MS)
        event_loop_obey(&agent.loop,
                        &(struct order){.kind = ORDER_STOP,
                                        .status = STATUS_LIMIT,
                                        .kill_after_ms = local->setup.sampling.kill_after_ms});
    return true;
}

/* How long to stay after the last rank. A collector that never answered may be behind a firewall.
 */
static int64_t linger_ms(void)
{
    if (client_confirm())
        return LINGER_MS;
    return client_has_connected() || agent.loop.stopping
               ? clamp64(agent.credentials.sampling.timeout_ms, UNANSWERED_LINGER_MS,
                         LONGEST_LINGER_MS)
               : UNANSWERED_LINGER_MS;
}

static bool after_run(void *context)
{
    int64_t now = now_ms();
    bool busy = event_loop_has_processes(&agent.loop);

    (void)context;
    find_unfollowed_launchers(&agent.local->rank_list);
    if (!agent.has_finished && rank_list_all_finishing(&agent.local->rank_list)) {
        sampler_report_finished(agent.loop.sampler);
        agent.has_finished = true;
    }
    if (busy || !agent.idle_since_ms)
        agent.idle_since_ms = busy ? 0 : now;
    if (!busy && (agent.orphaned || now - agent.idle_since_ms > linger_ms()))
        event_base_loopbreak(agent.base);
    return enforce_limit(now) || !busy;
}

static void send_message(void *context, const void *message, size_t length)
{
    (void)context;
    if (!agent.orphaned)
        client_send(message, length);
}

static void on_order(const struct order *order)
{
    if (order->kind == ORDER_FREEZE)
        agent.frozen_until_ms = now_ms() + order->kill_after_ms;
    event_loop_obey(&agent.loop, order);
}

static void on_cut_off(bool is_cut_off)
{
    agent.local->is_cut_off = is_cut_off;
    event_active(agent.loop.wakeup, EV_TIMEOUT, 0);
}

/* Without the collector there is nothing to do, except to finish ending ranks that it told us to
 * end. */
static void on_collector_gone(void)
{
    agent.orphaned = true;
    if (!agent.loop.stopping)
        event_base_loopbreak(agent.base);
}

int serve_step(struct event_base *base, struct local_node_setup *setup, pid_t parent_of_rank)
{
    static const struct client_handlers handlers = {on_order, on_cut_off, on_collector_gone};

    if (credentials_load(&agent.credentials, NULL) < 0 || chdir("/") < 0)
        return STATUS_BAD_INPUT;
    agent.base = base;
    agent.daemon = find_daemon(parent_of_rank);
    client_start(agent.base, &agent.credentials, &handlers);
    struct rank_identity rank;
    const struct launcher *launcher = launcher_of_rank(environ, &rank);

    setup->policy.term_sender =
        launcher && launcher->passes_term ? TERM_BY_SIGNALLED_LAUNCHER : TERM_BY_SAMPLER;
    setup->daemon = agent.daemon;
    setup->sampling = agent.credentials.sampling;
    setup->send = send_message;
    if (event_loop_start(&agent.loop, agent.base, setup, after_run) == 0) {
        agent.local = sampler_node(agent.loop.sampler);
        sampler_serve_ranks(agent.loop.sampler, LISTENER_FD, on_request);
        event_base_dispatch(agent.base);
    }
    event_loop_release(&agent.loop);
    return STATUS_OK;
}
