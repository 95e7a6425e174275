#include "collector/rounds.h"

#include <stdlib.h>
#include <string.h>

#include "base/timer.h"
#include "rank/rank_protocol.h"

struct open_round {
    struct rounds *rounds;
    int32_t index;
    struct event *deadline;
};

static void free_round(struct open_round *round)
{
    timer_free(round->deadline);
    free(round);
}

void rounds_release(struct rounds *rounds)
{
    for (size_t i = 0; i < rounds->open_count; i++)
        free_round(rounds->open[i]);
    free(rounds->open);
}

static size_t position(const struct rounds *rounds, int32_t index)
{
    size_t at = 0;

    while (at < rounds->open_count && rounds->open[at]->index != index)
        at++;
    return at;
}

bool rounds_is_open(const struct rounds *rounds, int32_t round)
{
    return position(rounds, round) < rounds->open_count;
}

static void close_round(struct rounds *rounds, int32_t index)
{
    size_t at = position(rounds, index);

    free_round(rounds->open[at]);
    rounds->open[at] = rounds->open[--rounds->open_count];
    if (!rounds->missing->output->record.snapshots[index].round.mark)
        missing_snapshot(rounds->missing, index);
    record_output_flush(rounds->missing->output);
    rounds->closed(rounds->context, index);
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
    const struct open_round *round = context;

    (void)fd, (void)what;
    close_round(round->rounds, round->index);
}

int32_t rounds_open(struct rounds *rounds, const char *mark, int32_t occurrence)
{
    struct record_output *output = rounds->missing->output;
    int32_t index = (int32_t)output->record.snapshot_count;

    if (!record_output_add(output,
                           &(struct entry){ENTRY_ROUND, .round = {index, record_output_now(output),
                                                                  mark, occurrence, NULL}}))
        return UNKNOWN;
    struct open_round *round = xcalloc(1, sizeof *round);
    *round = (struct open_round){rounds, index, timer_new(rounds->base, on_deadline, round)};
    timer_start(round->deadline,
                mark ? min64(rounds->timeout_ms, MARK_WAIT_MS) : rounds->timeout_ms);
    *XAPPEND(rounds->open, rounds->open_count) = round;
    return index;
}

static bool all_answered(const struct rounds *rounds, int32_t index)
{
    const struct snapshot *snapshot = &rounds->missing->output->record.snapshots[index];
    const struct peers *peers = rounds->missing->peers;

    if (peers->count == 0 || snapshot->reading_count < peers->awaited)
        return false;
    for (size_t id = 0; id < peers->count; id++)
        if (peer_is_awaited(&peers->all[id]) && !snapshot_reading(snapshot, (int32_t)id))
            return false;
    return true;
}

void rounds_answer(struct rounds *rounds, const struct entry *reading)
{
    struct record_output *output = rounds->missing->output;
    int32_t index = reading->reading.round;

    if (index < 0 || (size_t)index >= output->record.snapshot_count)
        return;
    const struct snapshot *snapshot = &output->record.snapshots[index];
    bool is_open = rounds_is_open(rounds, index);
    /* A rank may reach a mark at any time. */
    if (snapshot->round.mark || (is_open && !snapshot_reading(snapshot, reading->reading.node)))
        record_output_add(output, reading);
    if (is_open && all_answered(rounds, index))
        close_round(rounds, index);
}

void rounds_repeat(const struct rounds *rounds, order_sender *broadcast, void *context)
{
    const struct peers *peers = rounds->missing->peers;

    for (size_t i = 0; i < rounds->open_count; i++) {
        const struct snapshot *snapshot =
            &rounds->missing->output->record.snapshots[rounds->open[i]->index];
        bool is_owed = false;

        for (size_t id = 0; id < peers->count && !is_owed; id++)
            is_owed = peers->all[id].is_late && !snapshot_reading(snapshot, (int32_t)id);
        if (is_owed)
            broadcast(context, &(struct order){.kind = ORDER_READ,
                                               .round = snapshot->round.index,
                                               .mark = snapshot->round.mark,
                                               .occurrence = snapshot->round.occurrence});
    }
}

void rounds_review(struct rounds *rounds)
{
    for (size_t i = rounds->open_count; i-- > 0;)
        if (i < rounds->open_count && all_answered(rounds, rounds->open[i]->index))
            close_round(rounds, rounds->open[i]->index);
}

void rounds_close_all(struct rounds *rounds)
{
    while (rounds->open_count > 0)
        close_round(rounds, rounds->open[0]->index);
}
