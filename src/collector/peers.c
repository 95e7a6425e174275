#include "collector/peers.h"

#include <stdlib.h>
#include <string.h>

#include "base/timer.h"
#include "record/parts.h"

enum {
    /* Two quartz clocks drift apart by no more than 1 ms in this many. */
    DRIFT_PERIOD_MS = 5000,
    /* Many nodes tend to connect at once, and one repeated order serves them all. */
    REPEAT_DELAY_MS = 100
};

void peers_release(struct peers *peers)
{
    for (size_t id = 0; id < peers->count; id++) {
        buffer_release(&peers->all[id].stacks);
        buffer_release(&peers->all[id].daemon_latest);
        buffer_release(&peers->all[id].daemon_largest);
    }
    free(peers->all);
    while (peers->open_count > 0)
        gather_cancel(peers->open[0]);
    free(peers->open);
    timer_free(peers->repeat);
}

struct peer *peers_at(struct peers *peers, int64_t id)
{
    if (id < 0 || id >= MAX_NODES)
        return NULL;
    while (peers->count <= (size_t)id)
        XAPPEND(peers->all, peers->count);
    return &peers->all[id];
}

/* A message can only arrive after it was sent, so the smallest difference between the two clocks
 * is the truest. An old estimate is trusted less as the clocks drift. */
static void learn_offset(struct peer *peer, int64_t sent_ms, int64_t now)
{
    int64_t drift = (now - peer->offset_taken_ms) / DRIFT_PERIOD_MS;

    if (!peer->clock_known || now - sent_ms < peer->offset_ms + drift) {
        peer->clock_known = true;
        peer->offset_ms = now - sent_ms;
        peer->offset_taken_ms = now;
    } else {
        peer->offset_ms += drift;
        peer->offset_taken_ms += drift * DRIFT_PERIOD_MS;
    }
}

void peer_align(struct peer *peer, struct entry *entry, int64_t now)
{
    learn_offset(peer, entry->sent_ms, now);
    /* A better offset must not make the node's total run backwards. */
    entry_shift_times(entry, peer->offset_ms, peer->latest_ms);
    if (entry->kind == ENTRY_UPDATE)
        peer->latest_ms = max64(peer->latest_ms, entry->update.time_ms);
}

void peers_send(const struct peers *peers, const struct order *order)
{
    peers->broadcast(peers->context, order);
}

static void close_gather(struct gather *gather, bool call_done)
{
    struct peers *peers = gather->peers;
    size_t at = 0;

    while (peers->open[at] != gather)
        at++;
    memmove(&peers->open[at], &peers->open[at + 1],
            (--peers->open_count - at) * sizeof(struct gather *));
    timer_free(gather->deadline);
    if (call_done)
        gather->done(gather->context, gather);
    free(gather->answered);
    free(gather);
}

void gather_finish(struct gather *gather)
{
    close_gather(gather, true);
}

void gather_cancel(struct gather *gather)
{
    close_gather(gather, false);
}

static void on_deadline(evutil_socket_t fd, short what, void *gather)
{
    (void)fd, (void)what;
    gather_finish(gather);
}

struct gather *gather_open(struct peers *peers, struct gather gather, int64_t timeout_ms)
{
    struct gather *open = xcalloc(1, sizeof *open);

    *open = gather;
    open->peers = peers;
    open->joins = peers->joins;
    open->deadline = timer_new(peers->base, on_deadline, open);
    timer_start(open->deadline, timeout_ms);
    return *XAPPEND(peers->open, peers->open_count) = open;
}

struct gather *gather_find(const struct peers *peers, enum order_kind kind, int32_t round)
{
    for (size_t i = 0; i < peers->open_count; i++)
        if (peers->open[i]->order.kind == kind &&
            (round == UNKNOWN || peers->open[i]->order.round == round))
            return peers->open[i];
    return NULL;
}

bool gather_has_answer(const struct gather *gather, size_t node)
{
    return node < gather->node_count && gather->answered[node];
}

static bool waits_for(const struct gather *gather, size_t node)
{
    const struct peer *peer = &gather->peers->all[node];

    if (gather_has_answer(gather, node))
        return false;
    if (peer->state == PEER_LIVE)
        return gather->scope != GATHER_PRESENT || peer->join_number <= gather->joins;
    return peer->state == PEER_EXPECTED && gather->scope == GATHER_EXPECTED;
}

/* The search resumes where it last stopped, so that N answers take N steps and not N squared. */
static bool is_complete(struct gather *gather)
{
    size_t count = gather->peers->count;

    for (size_t i = 0; i < count; i++, gather->waiting_for = (gather->waiting_for + 1) % count)
        if (waits_for(gather, gather->waiting_for))
            return false;
    return true;
}

void gather_answer(struct gather *gather, size_t node)
{
    while (gather->node_count <= node)
        XAPPEND(gather->answered, gather->node_count);
    gather->answered[node] = true;
    if (is_complete(gather))
        gather_finish(gather);
}

static void repeat_orders(evutil_socket_t fd, short what, void *context)
{
    const struct peers *peers = context;

    (void)fd, (void)what;
    for (size_t i = 0; i < peers->open_count; i++) {
        struct gather *gather = peers->open[i];

        for (size_t id = 0; id < peers->count; id++) {
            if (peers->all[id].join_number > gather->joins && waits_for(gather, id)) {
                gather->joins = peers->joins;
                peers_send(peers, &gather->order);
                break;
            }
        }
    }
}

void peers_set_state(struct peers *peers, struct peer *peer, enum peer_state state)
{
    bool leaves = peer->state == PEER_LIVE && state != PEER_LIVE;

    peers->awaited -= peer_is_awaited(peer);
    peers->live -= peer->state == PEER_LIVE;
    peer->state = state;
    peers->live += peer->state == PEER_LIVE;
    peers->awaited += peer_is_awaited(peer);
    if (state == PEER_LIVE) {
        peer->join_number = ++peers->joins;
        if (!peers->repeat)
            peers->repeat = timer_new(peers->base, repeat_orders, peers);
        if (peers->open_count > 0 && !evtimer_pending(peers->repeat, NULL))
            timer_start(peers->repeat, REPEAT_DELAY_MS);
    }
    /* A `done` may open or cancel others, which moves them in the list. */
    for (size_t i = peers->open_count; leaves && i-- > 0;)
        if (i < peers->open_count && is_complete(peers->open[i]))
            gather_finish(peers->open[i]);
}
