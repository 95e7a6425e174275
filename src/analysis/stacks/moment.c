#include "analysis/stacks/moment.h"

#include "base/text.h"
#include "record/stacks_merge.h"

const struct stacks *stacks_of_snapshot(const struct record *record,
                                        const struct snapshot *snapshot)
{
    for (size_t i = 0; i < record->stacks_count; i++)
        if (record->stacks[i].moment == MOMENT_ROUND &&
            record->stacks[i].round == snapshot->round.index)
            return &record->stacks[i];
    return NULL;
}

const struct snapshot *stacks_snapshot(const struct record *record, const struct stacks *stacks)
{
    if (stacks->moment != MOMENT_ROUND || snapshot_is_near_peak(&record->snapshots[stacks->round]))
        return NULL;
    return &record->snapshots[stacks->round];
}

const struct stacks *stacks_of_daemons(const struct record *record, const struct stacks *of_ranks)
{
    int64_t round = of_ranks && stacks_snapshot(record, of_ranks) ? of_ranks->round : UNKNOWN;

    for (size_t i = 0; of_ranks && i < record->daemon_stacks_count; i++)
        if (record->daemon_stacks[i].round == round)
            return &record->daemon_stacks[i];
    return NULL;
}

static bool is_timed(const struct record *record, const struct stacks *stacks)
{
    return stacks->moment == MOMENT_ROUND && !record->snapshots[stacks->round].round.mark;
}

static const struct stacks *last_timed(const struct record *record, bool with_sites)
{
    const struct stacks *last = NULL;

    for (size_t i = 0; i < record->stacks_count; i++) {
        const struct stacks *stacks = &record->stacks[i];

        if (is_timed(record, stacks) && (stacks->site_count > 0 || !with_sites) &&
            (!last || stacks->round > last->round))
            last = stacks;
    }
    return last;
}

static int compare_interest(const struct stacks *a, const struct stacks *b)
{
    int order = compare64(a->site_count > 0, b->site_count > 0);

    if (order == 0)
        order = compare64(max64(a->moment, MOMENT_PASSING), max64(b->moment, MOMENT_PASSING));
    return order ? order : compare64(stacks_resident(a), stacks_resident(b));
}

const struct stacks *stacks_untimed(const struct record *record)
{
    const struct stacks *best = NULL;

    for (size_t i = 0; i < record->stacks_count; i++)
        if (!is_timed(record, &record->stacks[i]) &&
            (!best || compare_interest(&record->stacks[i], best) >= 0))
            best = &record->stacks[i];
    return best && best->moment <= MOMENT_PASSING && last_timed(record, true) ? NULL : best;
}

const struct stacks *stacks_of_run(const struct record *record)
{
    const struct stacks *stacks = last_timed(record, true);

    if (!stacks)
        stacks = stacks_untimed(record);
    return stacks ? stacks : last_timed(record, false);
}

static bool is_in_time(const struct stacks *stacks)
{
    return stacks->site_count > 0 && stacks->time_ms >= 0;
}

const struct stacks *stacks_near(const struct record *record, int64_t time_ms, int32_t rank)
{
    const struct stacks *best = NULL;

    for (size_t i = 0; i < record->stacks_count; i++) {
        const struct stacks *stacks = &record->stacks[i];

        if (!is_in_time(stacks) || (rank != UNKNOWN && !stacks_find_rank(stacks, rank)))
            continue;
        int order = best ? compare64(distance64(best->time_ms, time_ms),
                                     distance64(stacks->time_ms, time_ms))
                         : 1;

        if (order > 0 || (order == 0 && compare_interest(stacks, best) > 0))
            best = stacks;
    }
    return best;
}

size_t stacks_over_time(const struct record *record, const struct stacks *shown,
                        const struct stacks **chosen, size_t most)
{
    int64_t stretch_ms = 1;
    size_t count = 0;

    if (most == 0)
        return 0;
    for (size_t i = 0; i < record->stacks_count; i++)
        stretch_ms = max64(stretch_ms, record->stacks[i].time_ms / (int64_t)most + 1);
    for (size_t i = 0; i < most; i++)
        chosen[i] = NULL;
    for (size_t i = 0; i < record->stacks_count; i++) {
        const struct stacks *stacks = &record->stacks[i];

        if (!is_in_time(stacks))
            continue;
        const struct stacks **slot = &chosen[stacks->time_ms / stretch_ms];

        if (!*slot || stacks == shown ||
            (*slot != shown && stacks_resident(stacks) > stacks_resident(*slot)))
            *slot = stacks;
    }
    for (size_t i = 0; i < most; i++)
        if (chosen[i])
            chosen[count++] = chosen[i];
    return count;
}

/* The script that launches the ranks is a rank 0 too, but not the one that a user means. */
static int64_t weight_of(const struct rank_sites *rank)
{
    return text_equal(rank->step, STEP_COMMAND) ? -1 : rank_sites_resident(rank);
}

const struct rank_sites *stacks_find_rank(const struct stacks *stacks, int32_t rank)
{
    const struct rank_sites *found = NULL;

    for (size_t i = 0; i < stacks->singled_count; i++)
        if (stacks->singled[i].rank == rank &&
            (!found || weight_of(&stacks->singled[i]) > weight_of(found)))
            found = &stacks->singled[i];
    return found;
}
