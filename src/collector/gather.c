#include "collector/gather.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/timer.h"

/* Many nodes tend to connect at once, and one repeated order serves them all. */
enum {
    REPEAT_DELAY_MS = 100
};

void gatherer_send(const struct gatherer *gatherer, const struct order *order)
{
    gatherer->broadcast(gatherer->context, order);
}

static void close_gather(struct gather *gather, bool call_done)
{
    struct gatherer *gatherer = gather->gatherer;
    size_t at = 0;

    while (gatherer->open[at] != gather)
        at++;
    memmove(&gatherer->open[at], &gatherer->open[at + 1],
            (--gatherer->open_count - at) * sizeof(struct gather *));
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

void gatherer_release(struct gatherer *gatherer)
{
    for (size_t i = gatherer->open_count; i-- > 0;)
        gather_cancel(gatherer->open[i]);
    free(gatherer->open);
    timer_free(gatherer->repeat);
}

static void on_deadline(evutil_socket_t fd, short what, void *gather)
{
    (void)fd, (void)what;
    gather_finish(gather);
}

struct gather *gather_open(struct gatherer *gatherer, struct gather gather, int64_t timeout_ms)
{
    struct gather *open = xcalloc(1, sizeof *open);

    *open = gather;
    open->gatherer = gatherer;
    open->joins = gatherer->joins;
    open->deadline = timer_new(gatherer->base, on_deadline, open);
    timer_start(open->deadline, timeout_ms);
    return *XAPPEND(gatherer->open, gatherer->open_count) = open;
}

struct gather *gather_find(const struct gatherer *gatherer, enum order_kind kind, int32_t round)
{
    for (size_t i = 0; i < gatherer->open_count; i++)
        if (gatherer->open[i]->order.kind == kind &&
            (round == UNKNOWN || gatherer->open[i]->order.round == round))
            return gatherer->open[i];
    return NULL;
}

bool gather_has_answer(const struct gather *gather, size_t node)
{
    return node < gather->node_count && gather->answered[node];
}

static bool waits_for(const struct gather *gather, size_t node)
{
    const struct peer *peer = &gather->gatherer->peers->all[node];

    if (gather_has_answer(gather, node))
        return false;
    if (peer->state == PEER_LIVE)
        return gather->scope != GATHER_PRESENT || peer->join_number <= gather->joins;
    return peer->state == PEER_EXPECTED && gather->scope == GATHER_EXPECTED;
}

/* The search resumes where it last stopped, so that N answers take N steps and not N squared. */
static bool is_complete(struct gather *gather)
{
    size_t count = gather->gatherer->peers->count;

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

/* A `done` may open or cancel others, which moves them in the list. */
void gatherer_node_left(struct gatherer *gatherer)
{
    for (size_t i = gatherer->open_count; i-- > 0;)
        if (i < gatherer->open_count && is_complete(gatherer->open[i]))
            gather_finish(gatherer->open[i]);
}

static void repeat_orders(evutil_socket_t fd, short what, void *context)
{
    const struct gatherer *gatherer = context;

    (void)fd, (void)what;
    for (size_t i = 0; i < gatherer->open_count; i++) {
        struct gather *gather = gatherer->open[i];

        for (size_t id = 0; id < gatherer->peers->count; id++) {
            if (gatherer->peers->all[id].join_number > gather->joins && waits_for(gather, id)) {
                gather->joins = gatherer->joins;
                gatherer_send(gatherer, &gather->order);
                break;
            }
        }
    }
}

void gatherer_node_joined(struct gatherer *gatherer, struct peer *peer)
{
    peer->join_number = ++gatherer->joins;
    if (!gatherer->repeat)
        gatherer->repeat = timer_new(gatherer->base, repeat_orders, gatherer);
    if (gatherer->open_count > 0 && !evtimer_pending(gatherer->repeat, NULL))
        timer_start(gatherer->repeat, REPEAT_DELAY_MS);
}
