#include "transport/pmix/relay.h"

#include <signal.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "proc/process.h"
#include "record/stream.h"
#include "record/wire.h"
#include "transport/pmix/answers.h"
#include "transport/pmix/collector_process.h"
#include "transport/pmix/host.h"
#include "transport/pmix/workarounds/job_ending.h"

/* Daemons appear during the launch, and rarely later, for a spawned job. */
enum {
    FIRST_PAUSE_MS = 10,
    LONGEST_LAUNCH_PAUSE_MS = 250,
    LONGEST_PAUSE_MS = 600000
};

/* To end its ranks, a daemon sends SIGCONT, SIGTERM and SIGKILL, with a pause after the first two.
 * Meanwhile it passes nothing on, so the levels of the daemons' tree may take their turns, and an
 * order of ours must be there first, even on a busy node far down the tree. */
enum {
    TREE_LEVELS = 3,
    NODES_LEAD_MS = 500,
    MARGIN_MS = 3000
};

static void lose_collector(struct relay *relay)
{
    if (!relay->collector_lost)
        say("the collector has died or stopped reading, so the profile ends here; the job goes on");
    relay->collector_lost = true;
}

void relay_forward(struct relay *relay, const void *message, size_t length)
{
    relay->launched = true;
    if (!relay->collector_lost && stream_send(relay->collector, message, length) < 0)
        lose_collector(relay);
}

static void learn_daemon(struct relay *relay, const struct table_row *row)
{
    static const char no_room[] =
        "Open MPI 4 has too small a table of requests to hear other hosts; raise "
        "OMPI_MCA_orte_pmix_server_max_reqs";
    bool has_room = row->rank == 0 || answers_have_room();

    if (row->rank >= MAX_NODES)
        return;
    while (relay->node_count <= (size_t)row->rank)
        if (!APPEND(relay->expected, relay->node_count))
            return;
    struct entry expect = {ENTRY_EXPECT,
                           .expect = {row->rank, row->host, has_room ? NULL : no_room}};
    if (!relay->expected[row->rank] && stream_send_entry(relay->collector, &expect) < 0)
        lose_collector(relay);
    relay->expected[row->rank] = true;
}

static void learn_daemons(struct relay *relay)
{
    struct listing listing;

    tables_ask(PMIX_QUERY_PROC_TABLE, host_self()->nspace, &listing);
    for (size_t i = 0; i < listing.row_count; i++)
        learn_daemon(relay, &listing.rows[i]);
    arena_release(&listing.arena);
    answers_await((int32_t)relay->node_count);
}

void relay_take_answer(struct relay *relay, const struct mail *mail)
{
    if (mail->length == 0)
        relay->next_ms = min64(relay->next_ms, now_ms() + LONGEST_LAUNCH_PAUSE_MS);
    for (struct wire_frames batch = {mail->bytes, .left = mail->length}; wire_next_frame(&batch);)
        relay_forward(relay, batch.message, batch.length);
}

static void pass_on(const struct relay *relay, const void *order, size_t length)
{
    if (relay->node_count > 1 && !late_orders_would_harm())
        host_broadcast(order, length);
    relay->obey(order, length);
}

/* The launcher ends the ranks. The nodes are told as well if they have a part in it: to keep ranks
 * that are over a limit from growing, or to hold them to the user's deadline. */
static void end_job(struct relay *relay, struct order order)
{
    int64_t pause_ms = kill_timeout_ms();
    bool tell_nodes = order.status == STATUS_LIMIT || order.kill_after_ms != UNKNOWN;
    int64_t lead_ms = tell_nodes ? NODES_LEAD_MS : 0;
    int64_t turns = relay->node_count > 1 ? TREE_LEVELS : 1;
    SCOPED(buffer) message = {0};

    order.kill_after_ms =
        lead_ms + (order.kill_after_ms == UNKNOWN ? turns * 2 * pause_ms + MARGIN_MS / 2
                                                  : pause_ms + order.kill_after_ms);
    wire_encode(&(struct entry){ENTRY_ORDER, .order = order}, &message);
    if (tell_nodes && !message.failed)
        pass_on(relay, message.data, message.length);
    relay->terminate_ms = now_ms() + lead_ms;
    relay->give_up_ms = now_ms() + order.kill_after_ms + MARGIN_MS;
}

void relay_take_order(struct relay *relay)
{
    SCOPED(buffer) message = {0};
    SCOPED(arena) arena = {0};
    struct entry entry;

    if (stream_receive(relay->collector, &message) < 0 ||
        wire_decode(message.data, message.length, &arena, &entry, NULL) < 0) {
        lose_collector(relay);
    } else if (entry.order.kind == ORDER_STOP) {
        end_job(relay, entry.order);
    } else {
        /* A reading must reach every daemon, however new. */
        if (entry.order.kind == ORDER_READ || entry.order.kind == ORDER_FREEZE)
            relay->next_ms = 0;
        wire_add_frame(&relay->held, message.data, message.length);
    }
}

/* The launcher waits for ever for a daemon that is stopped or cut off. Such a daemon ends its
 * ranks by itself once it runs again and finds the launcher gone. */
static _Noreturn void abandon_job(void)
{
    struct procfs fs = {0};
    struct identity child;

    /* Open MPI makes each rank the leader of a process group, and each ssh too. */
    FOR_EACH_PID (entry, &fs, "/proc")
        if (process_identify(&fs, entry.pid, &child) == 0 && child.parent == getpid() &&
            child.pid != collector_process_pid())
            kill(getpgid(child.pid) == child.pid ? -child.pid : child.pid, SIGKILL);
    _exit(collector_process_finish(0));
}

int64_t relay_run(struct relay *relay)
{
    if (relay->give_up_ms) {
        if (now_ms() >= relay->give_up_ms)
            abandon_job();
        if (now_ms() >= relay->terminate_ms) {
            relay->terminate_ms = NEVER;
            host_terminate();
        }
        return min64(relay->terminate_ms, relay->give_up_ms);
    }
    if (relay->collector_lost)
        return NEVER;
    if (now_ms() >= relay->next_ms || (relay->launched && !relay->settled)) {
        relay->settled = relay->launched;
        learn_daemons(relay);
        if (relay->launched)
            relay->pause_ms = clamp64(relay->pause_ms + relay->pause_ms / 2, 500, LONGEST_PAUSE_MS);
        else
            relay->pause_ms = clamp64(relay->pause_ms + 1, FIRST_PAUSE_MS, LONGEST_LAUNCH_PAUSE_MS);
        relay->next_ms = now_ms() + relay->pause_ms;
    }
    if (relay->launched) {
        for (struct wire_frames held = {relay->held.data, .left = relay->held.length};
             wire_next_frame(&held);)
            pass_on(relay, held.message, held.length);
        buffer_release(&relay->held);
    }
    return relay->next_ms;
}
