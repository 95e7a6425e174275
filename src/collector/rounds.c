#include "collector/rounds.h"

#include <stdlib.h>
#include <string.h>

#include "base/timer.h"

enum {
    REPEATS_MS = 400,  /* with the first mark and the one that is refused, under a second */
    NUMBERED_MARKS = 5 /* so many of one series may be phases rather than steps of a loop */
};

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
    struct round_stacks *older;
    struct round round;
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

static void drop(struct round_stacks **link)
{
    struct round_stacks *stacks = *link;

    *link = stacks->older;
    for (size_t i = 0; i < stacks->node_count; i++)
        buffer_release(&stacks->nodes[i]);
    free(stacks->nodes);
    stacks_merge_release(&stacks->merge);
    free(stacks);
}

static struct round_stacks *stacks_of(const struct rounds *rounds, int32_t round)
{
    struct round_stacks *stacks = rounds->stacks;

    while (stacks && stacks->round.index != round)
        stacks = stacks->older;
    return stacks;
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
    const struct snapshot *snapshot = &record_of(rounds)->snapshots[stacks->round.index];
    const struct peers *peers = rounds->peers;
    struct rank_counts ranks = snapshot_count_ranks(snapshot);
    SCOPED(arena) arena = {0};
    struct stacks sum;
    size_t silent = 0;

    for (size_t id = 0; id < peers->count; id++)
        silent += peer_is_missed(&peers->all[id]) && !snapshot_reading(snapshot, (int32_t)id);
    for (size_t i = 0; i < stacks->node_count; i++)
        stacks_merge_add_message(&stacks->merge, stacks->nodes[i].data, stacks->nodes[i].length);
    stacks->has_changed = false;
    stacks->recordings++;
    if (job_stacks_sum(&stacks->merge,
                       ranks.in_state[PROCESS_READ] + ranks.in_state[PROCESS_UNREADABLE], silent,
                       &arena, &sum)) {
        sum.moment = MOMENT_ROUND;
        sum.round = stacks->round.index;
        sum.time_ms = snapshot->round.time_ms;
        job_stacks_record(rounds->job_stacks, &sum,
                          bounds_for(record_of(rounds), &snapshot->round));
    }
}

static void record_changed(struct rounds *rounds)
{
    for (struct round_stacks *stacks = rounds->stacks; stacks; stacks = stacks->older)
        if (stacks->has_changed && stacks->recordings > 0)
            record_sum(rounds, stacks);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    record_changed(context);
}

void rounds_release(struct rounds *rounds)
{
    while (rounds->stacks)
        drop(&rounds->stacks);
    timer_free(rounds->timer);
}

static void take_stacks(struct rounds *rounds, struct round_stacks *stacks, int32_t node,
                        const struct buffer *message)
{
    if (!stacks->round.mark) {
        if (!snapshot_reading(&record_of(rounds)->snapshots[stacks->round.index], node))
            stacks_merge_add_message(&stacks->merge, message->data, message->length);
        return;
    }
    while (stacks->node_count <= (size_t)node)
        XAPPEND(stacks->nodes, stacks->node_count);
    buffer_clear(&stacks->nodes[node]);
    buffer_add(&stacks->nodes[node], message->data, message->length);
    stacks->has_changed = true;
    if (!rounds->timer)
        rounds->timer = timer_new(rounds->peers->base, on_timer, rounds);
    if (stacks->recordings > 0 && !evtimer_pending(rounds->timer, NULL))
        timer_start(rounds->timer,
                    (int64_t)FIRST_WAIT_MS << min64(stacks->recordings - 1, MOST_DOUBLINGS));
}

static void close_stacks(struct rounds *rounds, struct round_stacks *closed)
{
    size_t kept = 0;

    record_sum(rounds, closed);
    if (record_of(rounds)->run.sampling.daemon_stacks)
        daemon_stacks_record(rounds->job_stacks, rounds->peers, &closed->round,
                             bounds_for(record_of(rounds), &closed->round));
    for (struct round_stacks **link = &rounds->stacks, *stacks; (stacks = *link);) {
        if (stacks->recordings == 0 || (stacks->round.mark && ++kept <= MARKS_KEPT)) {
            link = &stacks->older;
            continue;
        }
        if (stacks->has_changed)
            record_sum(rounds, stacks);
        drop(link);
    }
}

static void tell(const struct rounds *rounds, enum order_kind kind, struct round round)
{
    peers_send(rounds->peers, &(struct order){.kind = kind,
                                              .round = round.index,
                                              .mark = round.mark,
                                              .occurrence = round.occurrence});
}

static struct job_mark *repeat_at(struct job_marks *marks, int32_t round)
{
    for (size_t i = 0; i < marks->count; i++)
        if (marks->taken[i].round == round && marks->taken[i].repeats)
            return &marks->taken[i];
    return NULL;
}

static void release_mark(struct rounds *rounds, struct round round)
{
    struct job_marks *marks = &rounds->marks;
    struct job_mark *mark = repeat_at(marks, round.index);
    int64_t now = record_output_now(rounds->missing->output);

    if (mark && mark->held_since_ms != UNKNOWN) {
        marks->last_held_ms = now - max64(mark->held_since_ms, marks->held_until_ms);
        marks->held_ms += marks->last_held_ms;
        marks->held_until_ms = now;
        mark->held_since_ms = UNKNOWN;
    }
    tell(rounds, ORDER_RELEASE, round);
}

static void close_round(void *context, const struct gather *gather)
{
    struct rounds *rounds = context;
    const struct snapshot *snapshot = &record_of(rounds)->snapshots[gather->order.round];

    if (!gather->order.mark)
        missing_snapshot(rounds->missing, gather->order.round);
    record_output_flush(rounds->missing->output);
    /* The ranks wait at a mark, so they go on first. A timer is printed with its stacks. */
    if (gather->order.mark) {
        rounds->marks.impatient = snapshot->reading_count < rounds->peers->awaited;
        release_mark(rounds, snapshot->round);
    }
    if (rounds->job_stacks)
        close_stacks(rounds, stacks_of(rounds, gather->order.round));
    if (!gather->order.mark)
        rounds->timer_closed(rounds->context);
}

int32_t rounds_open(struct rounds *rounds, const char *mark, int32_t occurrence)
{
    struct record_output *output = rounds->missing->output;
    int32_t index = (int32_t)output->record.snapshot_count;
    int64_t timeout_ms = output->record.run.sampling.timeout_ms;
    struct round round = {index, record_output_now(output), mark, occurrence, NULL};
    struct order order = {
        .kind = ORDER_READ, .round = index, .mark = mark, .occurrence = occurrence};

    if (!record_output_add(output, &(struct entry){ENTRY_ROUND, .round = round}))
        return UNKNOWN;
    record_output_flush(output);
    if (rounds->job_stacks) {
        struct round_stacks *added = xcalloc(1, sizeof *added);

        *added = (struct round_stacks){rounds->stacks, .round = round};
        rounds->stacks = added;
    }
    gather_open(rounds->peers,
                (struct gather){.order = order, GATHER_EXPECTED, close_round, rounds},
                mark ? min64(timeout_ms, MARK_WAIT_MS) : timeout_ms);
    return index;
}

bool rounds_is_open(const struct rounds *rounds, int32_t round)
{
    return round != UNKNOWN && gather_find(rounds->peers, ORDER_READ, round);
}

static void take_reading(struct rounds *rounds, const struct entry *reading)
{
    int32_t index = reading->reading.round, node = reading->reading.node;
    struct buffer *stacks = &rounds->peers->all[node].stacks;
    bool exists = index >= 0 && (size_t)index < record_of(rounds)->snapshot_count;
    struct gather *gather = exists ? gather_find(rounds->peers, ORDER_READ, index) : NULL;

    if (stacks_of(rounds, index))
        take_stacks(rounds, stacks_of(rounds, index), node, stacks);
    buffer_release(stacks);
    /* A rank may reach a mark at any time. */
    if ((exists && record_of(rounds)->snapshots[index].round.mark) ||
        (gather && !gather_has_answer(gather, (size_t)node)))
        record_output_add(rounds->missing->output, reading);
    if (gather)
        gather_answer(gather, (size_t)node);
}

static const char *step_of(const struct reading *reading)
{
    return reading->rank_count > 0 ? reading->ranks[0].step : NULL;
}

static bool has_step(const struct snapshot *snapshot, const char *step)
{
    for (size_t i = 0; i < snapshot->reading_count; i++)
        if (step_of(snapshot->readings[i]) == step)
            return true;
    return false;
}

/* A later step that runs the same program makes marks of its own. */
static int32_t find_mark(const struct rounds *rounds, const struct reading *reading)
{
    const struct record *record = record_of(rounds);

    for (size_t i = record->snapshot_count; i-- > 0;) {
        const struct snapshot *snapshot = &record->snapshots[i];

        if (snapshot->round.mark == reading->mark &&
            snapshot->round.occurrence == reading->occurrence &&
            (rounds_is_open(rounds, (int32_t)i) || !step_of(reading) ||
             has_step(snapshot, step_of(reading))))
            return (int32_t)i;
    }
    return UNKNOWN;
}

/* One order serves all nodes, though each may have a reading on its way already. */
static void refuse_mark(struct rounds *rounds, const struct reading *reading, uint64_t series)
{
    struct job_marks *marks = &rounds->marks;
    const struct peers *peers = rounds->peers;
    struct peer *sender = &peers->all[reading->node];

    if (!sender->was_refused || series != marks->refused_series) {
        for (size_t id = 0; id < peers->count; id++)
            peers->all[id].was_refused = peers->all[id].state == PEER_LIVE;
        marks->refused_series = series;
        tell(rounds, ORDER_RELEASE,
             (struct round){UNKNOWN, 0, reading->mark, series ? 1 : (int32_t)UNKNOWN, NULL});
    }
    sender->was_refused = false;
}

static bool is_repeat(const struct job_marks *marks, int32_t occurrence, uint64_t series)
{
    size_t alike = 0;

    for (size_t i = 0; i < marks->count; i++)
        alike += marks->taken[i].series == series;
    return occurrence > 1 || alike >= NUMBERED_MARKS;
}

/* Returns its index, or UNKNOWN if the mark is past a limit. */
static int32_t open_mark(struct rounds *rounds, const struct reading *reading)
{
    struct job_marks *marks = &rounds->marks;
    struct record_output *output = rounds->missing->output;
    uint64_t series = mark_series(reading->mark, strlen(reading->mark));
    bool repeats = is_repeat(marks, reading->occurrence, series);

    if (marks->count == MAX_MARKS) {
        record_output_note(output, "only the first %d marks were taken", MAX_MARKS);
        refuse_mark(rounds, reading, 0);
        return UNKNOWN;
    }
    if (repeats && marks->held_ms + marks->most_late_us / 1000 + marks->last_held_ms > REPEATS_MS) {
        record_output_note(
            output, "marks in a loop were left out once they had held the job for about %.1f s",
            REPEATS_MS / 1000.0);
        refuse_mark(rounds, reading, series);
        return UNKNOWN;
    }
    int32_t index = rounds_open(rounds, reading->mark, reading->occurrence);
    int64_t now = record_output_now(output);
    /* A node that has lost its connection does not make its ranks wait. If the call was long ago,
     * the other nodes' readings would be of a different moment, so they are not asked. */
    int64_t since = clamp64(reading->time_ms, rounds->peers->all[reading->node].joined_ms, now);
    bool is_past = now - reading->time_ms > MARK_WAIT_MS + reading->took_us / 1000;

    /* A caller may have waited for its node's other ranks. */
    marks->held_ms += repeats && reading->rank_count > 1 ? MARK_GATHER_MS : 0;
    marks->taken[marks->count++] = (struct job_mark){index, series, repeats, since};
    tell(rounds, is_past ? ORDER_RELEASE : ORDER_READ,
         (struct round){index, 0, reading->mark, reading->occurrence, NULL});
    return index;
}

void rounds_answer(struct rounds *rounds, struct entry *reading)
{
    struct job_marks *marks = &rounds->marks;
    struct reading *answer = &reading->reading;

    if (!answer->mark) {
        take_reading(rounds, reading);
        return;
    }
    struct round round = {find_mark(rounds, answer), 0, answer->mark, answer->occurrence, NULL};
    bool is_new = round.index == UNKNOWN;

    if (is_new)
        round.index = open_mark(rounds, answer);
    bool was_open = rounds_is_open(rounds, round.index);
    answer->round = round.index;
    answer->mark = NULL;
    answer->occurrence = UNKNOWN;
    const struct record *record = record_of(rounds);
    bool was_read =
        round.index != UNKNOWN && snapshot_reading(&record->snapshots[round.index], answer->node);
    /* A rank that calls after its node was read waits for a reading of its own. */
    if ((was_read || !was_open) && repeat_at(marks, round.index)) {
        struct peer *peer = &rounds->peers->all[answer->node];

        peer->late_marks_us +=
            clamp64(answer->took_us, 0, MARK_WAIT_MS * 1000) + MARK_GATHER_MS * 1000;
        marks->most_late_us = max64(marks->most_late_us, peer->late_marks_us);
    }
    take_reading(rounds, reading);
    /* A node that came after the round had closed has not heard it released. */
    if (round.index != UNKNOWN && ((!was_open && !was_read) || (is_new && marks->impatient)))
        release_mark(rounds, round);
}

void rounds_close_all(struct rounds *rounds)
{
    for (struct gather *gather; (gather = gather_find(rounds->peers, ORDER_READ, UNKNOWN));)
        gather_finish(gather);
    record_changed(rounds);
}
