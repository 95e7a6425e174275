#include "sampler/sampler.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "sampler/gpu/reader.h"
#include "sampler/snapshot/marks.h"
#include "sampler/snapshot/reading.h"
#include "sampler/stacks/rank_stacks.h"
#include "sampler/termination.h"
#include "sampler/watch/watched.h"

/* A node without ranks has only its daemon to look at. */
enum {
    IDLE_INTERVAL_MS = 2000,
    STARTING_INTERVAL_MS = 5,
    ORDERS_KEPT = 8
};

/* Callers that have connected and not yet spoken. One more pushes out the oldest. */
enum {
    MAX_SILENT = 64,
    MAX_AT_ONCE = 1024
};

struct sampler {
    struct local_node local;
    struct watch *watch; /* NULL if there are only snapshots */
    int events;
    int64_t next_pass_ms; /* 0 if something has happened that calls for one */
    int64_t pass_ms;      /* the last that was due */
    int64_t others_ms;    /* when the termination or the marks are due */
    struct termination termination;
    struct marks marks;
    bool has_finisher; /* a rank has begun to exit since the last pass */
    int listener;      /* -1 without one */
    int silent[MAX_SILENT];
    size_t silent_count;
    request_handler *answer;
    int *held; /* callers that wait to exit */
    size_t held_count;
    struct order obeyed[ORDERS_KEPT]; /* the latest that asked for an answer */
    size_t obeyed_count;
};

struct sampler *sampler_create(const struct local_node_setup *setup)
{
    struct sampler *sampler = calloc(1, sizeof *sampler);

    if (!sampler)
        return NULL;
    struct local_node *local = &sampler->local;
    sampler->listener = -1;
    local_node_init(local, setup);
    sampler->events = epoll_create1(EPOLL_CLOEXEC);
    if (sampler->events < 0 ||
        (setup->sampling.watch && !(sampler->watch = watcher_create(local, sampler->events)))) {
        sampler_destroy(sampler);
        return NULL;
    }
    local->gpu = gpu_reader_create(local, sampler->events,
                                   sampler->watch ? gpu_timelines_take : NULL, sampler->watch);
    return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    termination_finish(&sampler->termination, &sampler->local);
    sampler_release_callers(sampler);
    free(sampler->held);
    marks_release(&sampler->marks);
    for (size_t i = 0; i < sampler->silent_count; i++)
        close(sampler->silent[i]);
    if (sampler->listener >= 0)
        close(sampler->listener);
    gpu_reader_destroy(sampler->local.gpu);
    if (sampler->watch)
        watcher_destroy(sampler->watch);
    if (sampler->events >= 0)
        close(sampler->events);
    local_node_release(&sampler->local);
    free(sampler);
}

struct local_node *sampler_node(struct sampler *sampler)
{
    return &sampler->local;
}

void sampler_announce(struct sampler *sampler, const struct step *step)
{
    local_node_send(&sampler->local, &(struct entry){ENTRY_STEP, .step = *step});
}

void sampler_add_rank(struct sampler *sampler, const char *step, int32_t number, pid_t pid)
{
    rank_list_enter(&sampler->local.rank_list, step, number, pid);
    sampler->next_pass_ms = 0;
}

/* The collector repeats an order for the sake of nodes that join late. */
static bool is_repeated(struct sampler *sampler, const struct order *order)
{
    if (order->mark || order->kind == ORDER_ALLOW || order->kind == ORDER_STOP ||
        order->kind == ORDER_DETAIL)
        return false;
    for (size_t i = 0; i < ORDERS_KEPT && i < sampler->obeyed_count; i++)
        if (sampler->obeyed[i].kind == order->kind && sampler->obeyed[i].round == order->round)
            return true;
    sampler->obeyed[sampler->obeyed_count++ % ORDERS_KEPT] = *order;
    return false;
}

void sampler_obey(struct sampler *sampler, const struct order *order)
{
    struct local_node *local = &sampler->local;
    struct watch *watch = sampler->watch;
    bool signals = order->kind == ORDER_STOP || order->kind == ORDER_FREEZE;
    SCOPED(detail) detail = {0};

    if ((signals && local->setup.policy.is_visitor) || is_repeated(sampler, order))
        return;
    sampler->others_ms = 0;
    if (order_reads(order))
        local->stacks_room = order->bytes;
    if (order->kind == ORDER_FREEZE)
        termination_freeze(&sampler->termination, local, order);
    if (order->mark) {
        marks_obey(&sampler->marks, local, order);
    } else if (order->kind == ORDER_READ) {
        reading_send(local,
                     &(struct reading_request){order->round, NULL, UNKNOWN, .detail = &detail});
    } else if (order_reads(order) && watch) {
        new_highs_obey(watch, order);
    } else if (order_reads(order)) {
        reading_send(local, &(struct reading_request){UNKNOWN, MARK_NEAR_PEAK, order->round,
                                                      .detail = &detail});
    } else if (order->kind == ORDER_STOP) {
        termination_begin(&sampler->termination, local, order);
        sampler_flush(sampler);
    } else if (watch && (order->kind == ORDER_TALLY || order->kind == ORDER_CONFIRM)) {
        watcher_pass(watch, now_ms(), order, false);
    } else if (watch && order->kind == ORDER_ALLOW) {
        watch->check.allowance = order->bytes;
    }
    if (watch && local->rank_list.count > 0)
        sampler->next_pass_ms =
            min64(sampler->next_pass_ms, sampler->pass_ms + pace_interval(watch));
}

void sampler_rank_finishing(struct sampler *sampler, const char *step, int32_t number)
{
    struct rank *rank = rank_list_find(&sampler->local.rank_list, step, number);

    if (rank) {
        if (!rank->finishing)
            gpu_reader_glance(sampler->local.gpu);
        sampler->has_finisher |= !rank->finishing;
        rank->finishing = true;
        /* It will be letting go of what it shares. */
        if (sampler->watch)
            sampler->watch->rank_ended_ms = now_ms();
        sampler->next_pass_ms = 0;
    }
}

void sampler_report_finished(struct sampler *sampler)
{
    const struct rank_list *rank_list = &sampler->local.rank_list;
    struct rank_id *ranks = calloc(rank_list->count + 1, sizeof *ranks);

    if (!ranks)
        return;
    FOR_EACH_RANK (rank, rank_list)
        ranks[rank->position] = (struct rank_id){rank->step, rank->number};
    local_node_send(&sampler->local,
                    &(struct entry){ENTRY_FINISHED, .finished = {sampler->local.setup.node, ranks,
                                                                 rank_list->count}});
    free(ranks);
}

static void take_request(struct sampler *sampler, const struct rank_request *request, pid_t caller,
                         int socket)
{
    struct rank *rank = rank_list_find(&sampler->local.rank_list, request->step, request->rank);
    int *held = NULL;

    if (request->kind == REQUEST_MARK) {
        marks_take_request(&sampler->marks, &sampler->local, request, caller, socket);
        return;
    }
    if (request->kind == REQUEST_REFUSED) {
        if ((rank = local_node_owner(&sampler->local, caller)))
            rank_stacks_send_refusal(&sampler->local, rank, caller);
    } else if (request->kind == REQUEST_JOIN || request->kind == REQUEST_LAUNCHER) {
        if (sampler->answer) {
            sampler->answer(sampler->local.setup.context, request, caller, socket);
            return;
        }
    } else if (rank) {
        /* A rank's figure takes in its children, even those that became ranks themselves. */
        if (sampler->local.rank_list.excluded_count == 0 ||
            sampler->local.setup.policy.peaks_omit_children)
            exits_note_peak(rank, clamp64(request->max_rss, 0, KIB * TIB));
        if (request->kind == REQUEST_FINISHED) {
            sampler_rank_finishing(sampler, request->step, request->rank);
            held = APPEND(sampler->held, sampler->held_count);
        } else if (request->kind == REQUEST_LEAVING && sampler->local.setup.sampling.stacks) {
            sampler->has_finisher = true;
            sampler->next_pass_ms = 0;
            held = APPEND(sampler->held, sampler->held_count);
        }
    }
    if (held)
        *held = socket;
    else
        close(socket);
}

/* Edge-triggered, so that a caller we cannot accept for want of descriptors does not make us spin.
 */
static void watch_socket(struct sampler *sampler, int socket)
{
    epoll_ctl(sampler->events, EPOLL_CTL_ADD, socket,
              &(struct epoll_event){EPOLLIN | EPOLLET, {.ptr = sampler}});
}

/* False if the caller has not spoken yet; otherwise its socket has been dealt with. */
static bool hear(struct sampler *sampler, int socket)
{
    struct rank_request request = {0};
    pid_t caller = rank_socket_peer(socket);
    ssize_t got = caller < 0 ? 0 : recv(socket, &request, sizeof request - 1, 0);

    if (got < 0 && errno == EAGAIN)
        return false;
    epoll_ctl(sampler->events, EPOLL_CTL_DEL, socket, NULL);
    request.step[sizeof request.step - 1] = '\0';
    if (got > (ssize_t)offsetof(struct rank_request, text) && request.version == REQUEST_VERSION)
        take_request(sampler, &request, caller, socket);
    else
        close(socket);
    return true;
}

/* Answer all who have sent a request. It never waits for a caller. */
static void serve_callers(struct sampler *sampler)
{
    size_t kept = 0;

    for (size_t i = 0; i < sampler->silent_count; i++)
        if (!hear(sampler, sampler->silent[i]))
            sampler->silent[kept++] = sampler->silent[i];
    sampler->silent_count = kept;
    for (int served = 0; served < MAX_AT_ONCE; served++) {
        int socket = accept4(sampler->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

        if (socket < 0)
            return;
        if (hear(sampler, socket))
            continue;
        if (sampler->silent_count == MAX_SILENT) {
            close(sampler->silent[0]);
            sampler->silent[0] = sampler->silent[--sampler->silent_count];
        }
        sampler->silent[sampler->silent_count++] = socket;
        watch_socket(sampler, socket);
    }
}

void sampler_serve_ranks(struct sampler *sampler, int listener, request_handler *answer)
{
    sampler->answer = answer;
    sampler->listener = listener;
    watch_socket(sampler, listener);
}

void sampler_release_callers(struct sampler *sampler)
{
    while (sampler->held_count > 0)
        close(sampler->held[--sampler->held_count]);
}

void sampler_flush(struct sampler *sampler)
{
    if (sampler->watch) {
        sampler->watch->urgent = true;
        watcher_pass(sampler->watch, now_ms(), NULL, false);
    }
}

static void run_pass(struct sampler *sampler, int64_t now)
{
    bool is_starting = false;

    FOR_EACH_RANK (rank, &sampler->local.rank_list)
        is_starting |= rank->pid && !rank->started;
    watcher_pass(sampler->watch, now, NULL, sampler->next_pass_ms != 0);
    if (sampler->has_finisher)
        new_highs_finish(sampler->watch);
    sampler->has_finisher = false;
    int64_t interval = pace_interval(sampler->watch);
    /* A rank between fork and exec is looked at again soon, as it may not live long. */
    if (is_starting)
        interval = min64(interval, STARTING_INTERVAL_MS);
    if (sampler->local.rank_list.count == 0)
        interval = max64(interval, IDLE_INTERVAL_MS);
    sampler->pass_ms = now;
    sampler->next_pass_ms = now + interval;
}

int64_t sampler_run(struct sampler *sampler)
{
    struct epoll_event ready[16];

    for (int count; (count = epoll_wait(sampler->events, ready, COUNT_OF(ready), 0)) > 0;) {
        for (int i = 0; i < count; i++) {
            if (!ready[i].data.ptr)
                sampler->next_pass_ms = 0;
            else if (ready[i].data.ptr == sampler->local.gpu)
                gpu_reader_run(sampler->local.gpu, true);
            else
                serve_callers(sampler);
        }
    }
    sampler->others_ms = min64(termination_run(&sampler->termination, &sampler->local),
                               marks_run(&sampler->marks, &sampler->local));
    if (sampler->watch && now_ms() >= sampler->next_pass_ms)
        run_pass(sampler, now_ms());
    gpu_reader_run(sampler->local.gpu, false);
    return sampler_due(sampler);
}

int64_t sampler_due(const struct sampler *sampler)
{
    return min64(sampler->watch ? sampler->next_pass_ms : NEVER,
                 min64(sampler->others_ms, gpu_reader_due(sampler->local.gpu)));
}

int sampler_fd(const struct sampler *sampler)
{
    return sampler->events;
}
