#include "collector/rounds.h"

#include <stdlib.h>
#include <string.h>

#include "base/timer.h"
#include "rank/rank_protocol.h"

/* Nodes also keep their ranks' stacks for MARKS_KEPT marks. Late ranks arrive one after another, so
 * the wait before a mark is recorded again doubles each time. */
enum {
    MARKS_KEPT = 4,
    FIRST_WAIT_MS = 250,
    MOST_DOUBLINGS = 12
};

/* Marks can be many. Once this many stacks are in the record, the next get less room. */
enum {
    ROOMY_STACKS = 32
};
#define LEAST_ROOM (32 * KIB)

struct round_stacks {
    int32_t round;
    struct stacks_merge merge;
    struct buffer *nodes; /* by id, at a mark */
    size_t node_count;
    bool has_changed;
    int recordings;
};

static const struct record *record_of(const struct rounds *rounds)
{
    return &rounds->missing->output->record;
}

static void drop(struct rounds *rounds, size_t at)
{
    struct round_stacks *stacks = rounds->stacks[at];

    for (size_t i = 0; i < stacks->node_count; i++)
        buffer_release(&stacks->nodes[i]);
    free(stacks->nodes);
    stacks_merge_release(&stacks->merge);
    free(stacks);
    memmove(&rounds->stacks[at], &rounds->stacks[at + 1],
            (--rounds->stacks_count - at) * sizeof(struct round_stacks *));
}

static size_t position(const struct rounds *rounds, int32_t round)
{
    size_t at = 0;

    while (at < rounds->stacks_count && rounds->stacks[at]->round != round)
        at++;
    return at;
}

static struct round_stacks *find_or_add(struct rounds *rounds, int32_t round)
{
    size_t at = position(rounds, round);

    if (at == rounds->stacks_count) {
        *XAPPEND(rounds->stacks, rounds->stacks_count) = xcalloc(1, sizeof(struct round_stacks));
        rounds->stacks[at]->round = round;
    }
    return rounds->stacks[at];
}

static size_t ranks_alive(const struct snapshot *snapshot)
{
    size_t count = 0;

    for (size_t i = 0; i < snapshot->reading_count; i++)
        for (size_t j = 0; j < snapshot->readings[i]->rank_count; j++)
            count += snapshot->readings[i]->ranks[j].state == PROCESS_READ ||
                     snapshot->readings[i]->ranks[j].state == PROCESS_UNREADABLE;
    return count;
}

static size_t silent_nodes(const struct peers *peers, const struct snapshot *snapshot)
{
    size_t count = 0;

    for (size_t id = 0; id < peers->count; id++)
        count += peer_is_missed(&peers->all[id]) && !snapshot_reading(snapshot, (int32_t)id);
    return count;
}

static struct stacks_bounds bounds_for(const struct record *record, const struct round *round)
{
    struct stacks_bounds bounds = STACKS_BOUNDS_WIDEST;

    if (round->mark && round->index > ROOMY_STACKS && record->stacks_count > ROOMY_STACKS) {
        int64_t index = round->index;

        bounds.bytes = (size_t)max64(
            (int64_t)bounds.bytes * ROOMY_STACKS * ROOMY_STACKS / index / index, LEAST_ROOM);
        bounds.singled = bounds.bytes / LEAST_ROOM;
    }
    return bounds;
}

static void record_sum(struct rounds *rounds, struct round_stacks *stacks)
{
    const struct snapshot *snapshot = &record_of(rounds)->snapshots[stacks->round];
    struct arena arena = {0};
    struct stacks sum;

    for (size_t i = 0; i < stacks->node_count; i++)
        stacks_merge_add_message(&stacks->merge, stacks->nodes[i].data, stacks->nodes[i].length);
    stacks->has_changed = false;
    stacks->recordings++;
    if (job_stacks_sum(&stacks->merge, ranks_alive(snapshot),
                       silent_nodes(rounds->missing->peers, snapshot), &arena, &sum)) {
        sum.moment = MOMENT_ROUND;
        sum.round = stacks->round;
        sum.time_ms = snapshot->round.time_ms;
        job_stacks_record(rounds->job_stacks, &sum,
                          bounds_for(record_of(rounds), &snapshot->round));
    }
    arena_release(&arena);
}

static void record_changed(struct rounds *rounds)
{
    for (size_t i = 0; i < rounds->stacks_count; i++)
        if (rounds->stacks[i]->has_changed && rounds->stacks[i]->recordings > 0)
            record_sum(rounds, rounds->stacks[i]);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    record_changed(context);
}

void rounds_release(struct rounds *rounds)
{
    while (rounds->stacks_count > 0)
        drop(rounds, rounds->stacks_count - 1);
    free(rounds->stacks);
    timer_free(rounds->timer);
}

static void take_stacks(struct rounds *rounds, int32_t round, int32_t node, const void *message,
                        size_t length)
{
    const struct snapshot *snapshot = &record_of(rounds)->snapshots[round];
    struct round_stacks *stacks = find_or_add(rounds, round);

    if (!snapshot->round.mark) {
        if (!snapshot_reading(snapshot, node))
            stacks_merge_add_message(&stacks->merge, message, length);
        return;
    }
    while (stacks->node_count <= (size_t)node)
        XAPPEND(stacks->nodes, stacks->node_count);
    buffer_clear(&stacks->nodes[node]);
    buffer_add(&stacks->nodes[node], message, length);
    stacks->has_changed = true;
    if (!rounds->timer)
        rounds->timer = timer_new(rounds->gatherer->base, on_timer, rounds);
    if (stacks->recordings > 0 && !evtimer_pending(rounds->timer, NULL))
        timer_start(rounds->timer,
                    (int64_t)FIRST_WAIT_MS << min64(stacks->recordings - 1, MOST_DOUBLINGS));
}

static void close_stacks(struct rounds *rounds, int32_t round)
{
    size_t kept = 0;

    record_sum(rounds, find_or_add(rounds, round));
    if (record_of(rounds)->run.sampling.daemon_stacks) {
        struct round closed = record_of(rounds)->snapshots[round].round;

        daemon_stacks_record(rounds->job_stacks, rounds->missing->peers, &closed,
                             bounds_for(record_of(rounds), &closed));
    }
    for (size_t i = rounds->stacks_count; i-- > 0;) {
        struct round_stacks *stacks = rounds->stacks[i];
        bool is_mark = record_of(rounds)->snapshots[stacks->round].round.mark;

        if (stacks->recordings == 0 || (is_mark && ++kept <= MARKS_KEPT))
            continue;
        if (stacks->has_changed)
            record_sum(rounds, stacks);
        drop(rounds, i);
    }
}

static void close_round(void *context, const struct gather *gather)
{
    struct rounds *rounds = context;

    if (!gather->order.mark)
        missing_snapshot(rounds->missing, gather->order.round);
    record_output_flush(rounds->missing->output);
    /* The ranks wait at a mark, so they go on first. A timer is printed with its stacks. */
    if (gather->order.mark)
        rounds->closed(rounds->context, gather->order.round);
    if (rounds->job_stacks)
        close_stacks(rounds, gather->order.round);
    if (!gather->order.mark)
        rounds->closed(rounds->context, gather->order.round);
}

int32_t rounds_open(struct rounds *rounds, const char *mark, int32_t occurrence)
{
    struct record_output *output = rounds->missing->output;
    int32_t index = (int32_t)output->record.snapshot_count;
    struct order order = {
        .kind = ORDER_READ, .round = index, .mark = mark, .occurrence = occurrence};

    if (!record_output_add(output,
                           &(struct entry){ENTRY_ROUND, .round = {index, record_output_now(output),
                                                                  mark, occurrence, NULL}}))
        return UNKNOWN;
    record_output_flush(output);
    gather_open(rounds->gatherer,
                (struct gather){.order = order, GATHER_EXPECTED, close_round, rounds},
                mark ? min64(rounds->timeout_ms, MARK_WAIT_MS) : rounds->timeout_ms);
    return index;
}

bool rounds_is_open(const struct rounds *rounds, int32_t round)
{
    return round != UNKNOWN && gather_find(rounds->gatherer, ORDER_READ, round);
}

void rounds_answer(struct rounds *rounds, const struct entry *reading)
{
    int32_t index = reading->reading.round, node = reading->reading.node;
    struct buffer *stacks = &rounds->gatherer->peers->all[node].stacks;
    bool exists = index >= 0 && (size_t)index < record_of(rounds)->snapshot_count;
    struct gather *gather = exists ? gather_find(rounds->gatherer, ORDER_READ, index) : NULL;

    if (rounds->job_stacks && (gather || position(rounds, index) < rounds->stacks_count))
        take_stacks(rounds, index, node, stacks->data, stacks->length);
    buffer_release(stacks);
    /* A rank may reach a mark at any time. */
    if ((exists && record_of(rounds)->snapshots[index].round.mark) ||
        (gather && !gather_has_answer(gather, (size_t)node)))
        record_output_add(rounds->missing->output, reading);
    if (gather)
        gather_answer(gather, (size_t)node);
}

void rounds_close_all(struct rounds *rounds)
{
    for (struct gather *gather; (gather = gather_find(rounds->gatherer, ORDER_READ, UNKNOWN));)
        gather_finish(gather);
    record_changed(rounds);
}
