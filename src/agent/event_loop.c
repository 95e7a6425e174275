#include "agent/event_loop.h"

#include "base/clock.h"
#include "base/timer.h"

enum {
    STOPPING_PERIOD_MS = 20,
    IDLE_PERIOD_MS = 200
};

static int64_t run_sampler(const struct event_loop *loop)
{
    /* First, or a new rank would pass for a part of the script that started it. */
    if (loop->search)
        rank_search_continue(loop->search, false);
    return sampler_run(loop->sampler);
}

static void on_wakeup(evutil_socket_t fd, short what, void *context)
{
    struct event_loop *loop = context;
    int64_t next = run_sampler(loop);
    bool polls =
        loop->after_run(loop->context) || !sampler_node(loop->sampler)->setup.sampling.watch;

    (void)fd, (void)what;
    if (loop->stopping || polls)
        next = min64(next, now_ms() + (loop->stopping ? STOPPING_PERIOD_MS : IDLE_PERIOD_MS));
    timer_start(loop->wakeup, next - now_ms());
    sampler_release_callers(loop->sampler);
}

int event_loop_start(struct event_loop *loop, struct event_base *base,
                     const struct local_node_setup *setup, after_run_handler *after_run)
{
    loop->sampler = sampler_create(setup);
    if (!loop->sampler)
        return -1;
    loop->after_run = after_run;
    loop->context = setup->context;
    loop->wakeup = must(event_new(base, sampler_fd(loop->sampler), EV_READ, on_wakeup, loop));
    timer_start(loop->wakeup, 0);
    return 0;
}

void event_loop_release(struct event_loop *loop)
{
    timer_free(loop->wakeup);
    sampler_destroy(loop->sampler);
}

void event_loop_obey(struct event_loop *loop, const struct order *order)
{
    /* Ranks may be waiting at the socket to join. */
    run_sampler(loop);
    sampler_obey(loop->sampler, order);
    loop->stopping |= order->kind == ORDER_STOP;
    timer_start(loop->wakeup, 0);
}

bool event_loop_has_processes(const struct event_loop *loop)
{
    struct rank_list *rank_list = &sampler_node(loop->sampler)->rank_list;

    FOR_EACH_RANK (rank, rank_list) {
        /* A sampler that only takes snapshots does not look by itself. */
        if (!rank->watched)
            rank_list_count(rank_list, rank);
        if (rank->tree.count > 0)
            return true;
    }
    return false;
}
