#include "collector/marks.h"

#include "rank/rank_protocol.h"

static void tell(const struct job_marks *marks, enum order_kind kind, struct round round)
{
    marks->broadcast(marks->context, &(struct order){.kind = kind,
                                                     .round = round.index,
                                                     .mark = round.mark,
                                                     .occurrence = round.occurrence});
}

static const char *step_of(const struct reading *reading)
{
    return reading->rank_count > 0 ? reading_rank(reading, 0).step : NULL;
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

static struct round open_round(struct job_marks *marks, const char *name, int32_t occurrence)
{
    struct round round = {rounds_open(marks->rounds, name, occurrence), 0, name, occurrence, NULL};

    tell(marks, ORDER_READ, round);
    return round;
}

void job_marks_take(struct job_marks *marks, struct entry *reading)
{
    struct reading *answer = &reading->reading;
    struct round round = {find_round(marks, answer), 0, answer->mark, answer->occurrence, NULL};
    bool is_new = round.index == UNKNOWN;

    if (is_new && marks->count++ < MAX_MARKS)
        round = open_round(marks, answer->mark, answer->occurrence);
    else if (is_new)
        record_output_note(marks->rounds->missing->output, "only the first %d marks were taken",
                           MAX_MARKS);
    bool was_open = rounds_is_open(marks->rounds, round.index);
    answer->round = round.index;
    answer->mark = NULL;
    answer->occurrence = UNKNOWN;
    const struct record *record = &marks->rounds->missing->output->record;
    /* A node that came after the round had closed has not heard it released. */
    bool unheard = !was_open && (round.index == UNKNOWN ||
                                 !snapshot_reading(&record->snapshots[round.index], answer->node));
    marks->placed(marks->context, answer);
    rounds_answer(marks->rounds, reading);
    if (unheard || (is_new && marks->impatient))
        tell(marks, ORDER_RELEASE, round);
}

void job_marks_closed(struct job_marks *marks, const struct snapshot *snapshot)
{
    marks->impatient = snapshot->reading_count < marks->rounds->missing->peers->awaited;
    tell(marks, ORDER_RELEASE, snapshot->round);
}
