#include "pmix/relay.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "pmix/courier.h"
#include "pmix/helper.h"
#include "pmix/host.h"
#include "pmix/tables.h"
#include "proc/process.h"
#include "record/stream.h"
#include "record/wire.h"

/* Daemons appear during the launch, and rarely later, for a spawned job. */
enum {
    FIRST_PAUSE_MS = 10,
    LONGEST_LAUNCH_PAUSE_MS = 250,
    LONGEST_PAUSE_MS = 600000
};

/* Open MPI gives ranks up to two seconds between its signals. Meanwhile its daemons pass nothing
 * on, so an order to freeze must be there first, even on a busy node far down the tree. */
enum {
    GRACE_MS = 4000,
    NODES_LEAD_MS = 500
};

void relay_release(struct relay *relay)
{
    for (size_t i = 0; i < relay->held_count; i++)
        buffer_release(&relay->held[i]);
    free(relay->held);
    free(relay->remotes);
}

static void lose_collector(struct relay *relay)
{
    if (!relay->deaf)
        say("the collector has died or stopped reading, so the profile ends here; the job goes on");
    relay->deaf = true;
}

void relay_forward(struct relay *relay, const void *message, size_t length)
{
    relay->launched = true;
    if (!relay->deaf && stream_send(relay->collector, message, length) < 0)
        lose_collector(relay);
}

static void learn_daemon(struct relay *relay, const struct table_row *row)
{
    static const char no_room[] =
        "Open MPI 4 has too few rooms for requests to hear so many hosts; set "
        "OMPI_MCA_orte_pmix_server_max_reqs to twice their number";
    bool has_room = row->rank <= relay->most_lookups;

    if (row->rank >= MAX_NODES)
        return;
    while (relay->remote_count <= (size_t)row->rank)
        if (!APPEND(relay->remotes, relay->remote_count))
            return;
    struct remote *remote = &relay->remotes[row->rank];
    struct entry expect = {ENTRY_EXPECT,
                           .expect = {row->rank, row->host, has_room ? NULL : no_room}};
    if (!remote->known && stream_send_entry(relay->collector, &expect) < 0)
        lose_collector(relay);
    if (has_room && (!remote->known || remote->failed) &&
        (pmix_rank_t)row->rank != host_self()->rank)
        host_await(row->rank, remote->sequence);
    remote->known = true;
    remote->failed = false;
}

static void learn_daemons(struct relay *relay)
{
    struct listing listing;

    tables_daemons(&listing);
    for (size_t i = 0; i < listing.row_count; i++)
        learn_daemon(relay, &listing.rows[i]);
    listing_release(&listing);
}

void relay_take_answer(struct relay *relay, const struct letter *letter)
{
    struct remote *remote = &relay->remotes[letter->node];
    const char *parcel = letter->bytes;
    const char *message;
    size_t length;

    if (letter->length == 0) {
        remote->failed = true;
        relay->next_ms = min64(relay->next_ms, now_ms() + LONGEST_LAUNCH_PAUSE_MS);
        return;
    }
    remote->sequence++;
    for (size_t left = letter->length; courier_unpack(&parcel, &left, &message, &length);)
        relay_forward(relay, message, length);
}

static void hold(struct relay *relay, struct buffer *order)
{
    struct buffer *slot = APPEND(relay->held, relay->held_count);

    if (slot)
        *slot = *order;
    else
        buffer_release(order);
}

static void pass_on(const struct relay *relay, const struct buffer *order)
{
    if (relay->remote_count > 1)
        host_broadcast(order->data, order->length);
    relay->obey(relay->context, order->data, order->length);
}

void relay_take_order(struct relay *relay)
{
    struct buffer message = {0};
    struct arena arena = {0};
    struct entry entry;

    if (stream_receive(relay->collector, &message) < 0 ||
        wire_decode(message.data, message.length, &arena, &entry, NULL) < 0) {
        lose_collector(relay);
        buffer_release(&message);
    } else if (entry.order.kind == ORDER_STOP) {
        /* A rank that is over its limit must stop growing at once. So the nodes are told too,
         * before the launcher is too busy to pass it on. */
        bool pressing = entry.order.status == STATUS_LIMIT;

        if (pressing)
            pass_on(relay, &message);
        relay->terminate_ms = now_ms() + (pressing ? NODES_LEAD_MS : 0);
        relay->give_up_ms = relay->terminate_ms + GRACE_MS;
        buffer_release(&message);
    } else {
        /* A reading must reach every daemon, however new. */
        if (entry.order.kind == ORDER_READ)
            relay->next_ms = 0;
        hold(relay, &message);
    }
    arena_release(&arena);
}

static bool kill_if_child(void *fs, pid_t pid)
{
    struct identity identity;

    /* Open MPI makes each rank the leader of a process group, and each ssh too. */
    if (process_identify(fs, pid, &identity) == 0 && identity.parent == getpid() &&
        pid != helper_pid())
        kill(getpgid(pid) == pid ? -pid : pid, SIGKILL);
    return true;
}

/* The launcher waits for ever for a daemon that is stopped or cut off. Such a daemon ends its
 * ranks by itself once it runs again and finds the launcher gone. */
static _Noreturn void abandon_job(void)
{
    struct procfs fs = {0};

    procfs_each_pid(&fs, kill_if_child, &fs, "/proc");
    _exit(helper_finish(0));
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
    if (relay->deaf)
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
    for (size_t i = 0; relay->launched && i < relay->held_count; i++) {
        pass_on(relay, &relay->held[i]);
        buffer_release(&relay->held[i]);
    }
    if (relay->launched)
        relay->held_count = 0;
    return relay->next_ms;
}
