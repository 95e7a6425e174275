#include "collector/marks.h"

#include <string.h>

enum {
    REPEATS_MS = 400,  /* with the first mark and the one that is refused, under a second */
    NUMBERED_MARKS = 5 /* so many of one series may be phases rather than steps of a loop */
};

static void tell(const struct job_marks *marks, enum order_kind kind, struct round round)
{
    gatherer_send(marks->rounds->gatherer, &(struct order){.kind = kind,
                                                           .round = round.index,
                                                           .mark = round.mark,
                                                           .occurrence = round.occurrence});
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
static int32_t find_round(const struct job_marks *marks, const struct reading *reading)
{
    const struct record *record = &marks->rounds->missing->output->record;

    for (size_t i = record->snapshot_count; i-- > 0;) {
        const struct snapshot *snapshot = &record->snapshots[i];

        if (snapshot->round.mark == reading->mark &&
            snapshot->round.occurrence == reading->occurrence &&
            (rounds_is_open(marks->rounds, (int32_t)i) || !step_of(reading) ||
             has_step(snapshot, step_of(reading))))
            return (int32_t)i;
    }
    return UNKNOWN;
}

static struct job_mark *repeat_at(struct job_marks *marks, int32_t round)
{
    for (size_t i = 0; i < marks->count; i++)
        if (marks->taken[i].round == round && marks->taken[i].repeats)
            return &marks->taken[i];
    return NULL;
}

static void release(struct job_marks *marks, struct round round)
{
    struct job_mark *mark = repeat_at(marks, round.index);
    int64_t now = record_output_now(marks->rounds->missing->output);

    if (mark && mark->held_since_ms != UNKNOWN) {
        marks->last_held_ms = now - max64(mark->held_since_ms, marks->held_until_ms);
        marks->held_ms += marks->last_held_ms;
        marks->held_until_ms = now;
        mark->held_since_ms = UNKNOWN;
    }
    tell(marks, ORDER_RELEASE, round);
}

/* A rank that calls after its node was read waits for a reading of its own. */
static void count_late_call(struct job_marks *marks, struct peer *peer,
                            const struct reading *reading)
{
    peer->late_marks_us +=
        clamp64(reading->took_us, 0, MARK_WAIT_MS * 1000) + MARK_GATHER_MS * 1000;
    marks->most_late_us = max64(marks->most_late_us, peer->late_marks_us);
}

/* One order serves all nodes, though each may have a reading on its way already. */
static void refuse(struct job_marks *marks, const struct reading *reading, uint64_t series)
{
    const struct peers *peers = marks->rounds->missing->peers;
    struct peer *sender = &peers->all[reading->node];

    if (!sender->was_refused || series != marks->refused_series) {
        for (size_t id = 0; id < peers->count; id++)
            peers->all[id].was_refused = peers->all[id].state == PEER_LIVE;
        marks->refused_series = series;
        tell(marks, ORDER_RELEASE,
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
static int32_t open_round(struct job_marks *marks, const struct reading *reading)
{
    struct record_output *output = marks->rounds->missing->output;
    uint64_t series = mark_series(reading->mark, strlen(reading->mark));
    bool repeats = is_repeat(marks, reading->occurrence, series);

    if (marks->count == MAX_MARKS) {
        record_output_note(output, "only the first %d marks were taken", MAX_MARKS);
        refuse(marks, reading, 0);
        return UNKNOWN;
    }
    if (repeats && marks->held_ms + marks->most_late_us / 1000 + marks->last_held_ms > REPEATS_MS) {
        record_output_note(
            output, "marks in a loop were left out once they had held the job for about %.1f s",
            REPEATS_MS / 1000.0);
        refuse(marks, reading, series);
        return UNKNOWN;
    }
    int32_t index = rounds_open(marks->rounds, reading->mark, reading->occurrence);
    int64_t now = record_output_now(output);
    /* A node that has lost its connection does not make its ranks wait. If the call was long ago,
     * the other nodes' readings would be of a different moment, so they are not asked. */
    int64_t since =
        clamp64(reading->time_ms, marks->rounds->missing->peers->all[reading->node].joined_ms, now);
    bool is_past = now - reading->time_ms > MARK_WAIT_MS + reading->took_us / 1000;

    /* A caller may have waited for its node's other ranks. */
    marks->held_ms += repeats && reading->rank_count > 1 ? MARK_GATHER_MS : 0;
    marks->taken[marks->count++] = (struct job_mark){index, series, repeats, since};
    tell(marks, is_past ? ORDER_RELEASE : ORDER_READ,
         (struct round){index, 0, reading->mark, reading->occurrence, NULL});
    return index;
}

void job_marks_take(struct job_marks *marks, struct entry *reading)
{
    struct reading *answer = &reading->reading;
    struct round round = {find_round(marks, answer), 0, answer->mark, answer->occurrence, NULL};
    bool is_new = round.index == UNKNOWN;

    if (is_new)
        round.index = open_round(marks, answer);
    bool was_open = rounds_is_open(marks->rounds, round.index);
    answer->round = round.index;
    answer->mark = NULL;
    answer->occurrence = UNKNOWN;
    const struct record *record = &marks->rounds->missing->output->record;
    bool was_read =
        round.index != UNKNOWN && snapshot_reading(&record->snapshots[round.index], answer->node);
    if ((was_read || !was_open) && repeat_at(marks, round.index))
        count_late_call(marks, &marks->rounds->missing->peers->all[answer->node], answer);
    rounds_answer(marks->rounds, reading);
    /* A node that came after the round had closed has not heard it released. */
    if (round.index != UNKNOWN && ((!was_open && !was_read) || (is_new && marks->impatient)))
        release(marks, round);
}

void job_marks_closed(struct job_marks *marks, const struct snapshot *snapshot)
{
    marks->impatient = snapshot->reading_count < marks->rounds->missing->peers->awaited;
    release(marks, snapshot->round);
}
