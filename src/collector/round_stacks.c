#include "collector/round_stacks.h"

#include <stdlib.h>
#include <string.h>

#include "base/timer.h"
#include "record/wire.h"

/* Nodes keep their ranks' parts for as many marks. Late ranks come one after another, and the wait
 * for them doubles each time, so that a mark is not recorded once for each. */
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

struct gathered {
    int32_t round;
    struct stacks_merge merge;
    struct buffer *nodes; /* by id, at a mark */
    size_t node_count;
    bool has_changed;
    int recordings;
};

static const struct record *record_of(const struct round_stacks *round_stacks)
{
    return &round_stacks->job_stacks->output->record;
}

static void drop(struct round_stacks *round_stacks, size_t at)
{
    struct gathered *gathered = round_stacks->all[at];

    for (size_t i = 0; i < gathered->node_count; i++)
        buffer_release(&gathered->nodes[i]);
    free(gathered->nodes);
    stacks_merge_release(&gathered->merge);
    free(gathered);
    memmove(&round_stacks->all[at], &round_stacks->all[at + 1],
            (--round_stacks->count - at) * sizeof(struct gathered *));
}

static size_t position(const struct round_stacks *round_stacks, int32_t round)
{
    size_t at = 0;

    while (at < round_stacks->count && round_stacks->all[at]->round != round)
        at++;
    return at;
}

static struct gathered *find_or_add(struct round_stacks *round_stacks, int32_t round)
{
    size_t at = position(round_stacks, round);

    if (at == round_stacks->count) {
        *XAPPEND(round_stacks->all, round_stacks->count) = xcalloc(1, sizeof(struct gathered));
        round_stacks->all[at]->round = round;
    }
    return round_stacks->all[at];
}

static void add_message(struct stacks_merge *merge, const void *message, size_t length)
{
    struct arena arena = {0};
    struct entry entry;

    if (length > 0 && wire_decode(message, length, &arena, &entry, NULL) == 0)
        stacks_merge_add(merge, &entry.stacks);
    arena_release(&arena);
}

static size_t ranks_alive(const struct snapshot *snapshot)
{
    size_t count = 0;

    for (size_t i = 0; i < snapshot->reading_count; i++)
        for (size_t j = 0; j < snapshot->readings[i]->rank_count; j++)
            count += reading_rank(snapshot->readings[i], j).state == PROCESS_READ ||
                     reading_rank(snapshot->readings[i], j).state == PROCESS_UNREADABLE;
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

static void record_sum(struct round_stacks *round_stacks, struct gathered *gathered)
{
    const struct snapshot *snapshot = &record_of(round_stacks)->snapshots[gathered->round];
    struct arena arena = {0};
    struct stacks sum;

    for (size_t i = 0; i < gathered->node_count; i++)
        add_message(&gathered->merge, gathered->nodes[i].data, gathered->nodes[i].length);
    gathered->has_changed = false;
    gathered->recordings++;
    if (job_stacks_sum(&gathered->merge, ranks_alive(snapshot),
                       silent_nodes(round_stacks->rounds->missing->peers, snapshot), &arena,
                       &sum)) {
        sum.moment = MOMENT_ROUND;
        sum.round = gathered->round;
        sum.time_ms = snapshot->round.time_ms;
        job_stacks_record(round_stacks->job_stacks, &sum,
                          bounds_for(record_of(round_stacks), &snapshot->round));
    }
    arena_release(&arena);
}

void round_stacks_flush(struct round_stacks *round_stacks)
{
    for (size_t i = 0; i < round_stacks->count; i++)
        if (round_stacks->all[i]->has_changed && round_stacks->all[i]->recordings > 0)
            record_sum(round_stacks, round_stacks->all[i]);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    round_stacks_flush(context);
}

void round_stacks_start(struct round_stacks *round_stacks)
{
    round_stacks->timer = timer_new(round_stacks->rounds->base, on_timer, round_stacks);
}

void round_stacks_release(struct round_stacks *round_stacks)
{
    while (round_stacks->count > 0)
        drop(round_stacks, round_stacks->count - 1);
    free(round_stacks->all);
    timer_free(round_stacks->timer);
}

void round_stacks_take(struct round_stacks *round_stacks, int32_t round, int32_t node,
                       const void *message, size_t length)
{
    if (!rounds_is_open(round_stacks->rounds, round) &&
        position(round_stacks, round) == round_stacks->count)
        return;
    const struct snapshot *snapshot = &record_of(round_stacks)->snapshots[round];
    struct gathered *gathered = find_or_add(round_stacks, round);

    if (!snapshot->round.mark) {
        if (!snapshot_reading(snapshot, node))
            add_message(&gathered->merge, message, length);
        return;
    }
    while (gathered->node_count <= (size_t)node)
        XAPPEND(gathered->nodes, gathered->node_count);
    buffer_clear(&gathered->nodes[node]);
    buffer_add(&gathered->nodes[node], message, length);
    gathered->has_changed = true;
    if (gathered->recordings > 0 && !evtimer_pending(round_stacks->timer, NULL))
        timer_start(round_stacks->timer,
                    (int64_t)FIRST_WAIT_MS << min64(gathered->recordings - 1, MOST_DOUBLINGS));
}

void round_stacks_close(struct round_stacks *round_stacks, int32_t round)
{
    size_t kept = 0;

    record_sum(round_stacks, find_or_add(round_stacks, round));
    for (size_t i = round_stacks->count; i-- > 0;) {
        struct gathered *gathered = round_stacks->all[i];
        bool is_mark = record_of(round_stacks)->snapshots[gathered->round].round.mark;

        if (gathered->recordings == 0 || (is_mark && ++kept <= MARKS_KEPT))
            continue;
        if (gathered->has_changed)
            record_sum(round_stacks, gathered);
        drop(round_stacks, i);
    }
}
