#include "analysis/compare/match.h"

#include <stdlib.h>

#include "analysis/order.h"
#include "base/alloc.h"

enum {
    TIME_SLACK_MS = 250,
    TIME_SLACK_PARTS = 20
};

struct snapshots {
    const struct snapshot **items;
    size_t count;
};

struct matches {
    struct match *items;
    size_t count;
};

bool match_times_agree(int64_t a_ms, int64_t b_ms)
{
    return distance64(a_ms, b_ms) <= max64(TIME_SLACK_MS, max64(a_ms, b_ms) / TIME_SLACK_PARTS);
}

static struct snapshots select_snapshots(const struct record *record, enum match_kind kind)
{
    struct snapshots list = {0};

    for (size_t i = 0; i < record->snapshot_count; i++) {
        const struct snapshot *snapshot = &record->snapshots[i];

        if (kind == MATCH_TIMER ? !snapshot->round.mark : snapshot_is_mark(snapshot))
            *XAPPEND(list.items, list.count) = snapshot;
    }
    return list;
}

static void add(struct matches *matches, enum match_kind kind, const struct snapshot *old,
                const struct snapshot *new)
{
    *XAPPEND(matches->items, matches->count) = (struct match){kind, {old, new}};
}

static int64_t time_of(const struct snapshots *list, size_t i)
{
    return list->items[i]->round.time_ms;
}

static bool next_is_nearer(const struct snapshots *list, size_t i, int64_t time_ms)
{
    return i + 1 < list->count &&
           distance64(time_of(list, i + 1), time_ms) < distance64(time_of(list, i), time_ms);
}

static void match_timers(struct matches *matches, const struct snapshots *old,
                         const struct snapshots *new)
{
    size_t first = matches->count;
    bool in_step = old->count == new->count;

    for (size_t i = 0, j = 0; i < old->count || j < new->count;) {
        bool both = i < old->count && j < new->count;

        if (both && match_times_agree(time_of(old, i), time_of(new, j)) &&
            !next_is_nearer(old, i, time_of(new, j)) && !next_is_nearer(new, j, time_of(old, i))) {
            in_step &= i == j;
            add(matches, MATCH_TIMER, old->items[i++], new->items[j++]);
        } else if (both ? time_of(old, i) < time_of(new, j) : i < old->count) {
            add(matches, MATCH_TIMER, old->items[i++], NULL);
        } else {
            add(matches, MATCH_TIMER, NULL, new->items[j++]);
        }
    }
    if (!in_step)
        return;
    matches->count = first;
    for (size_t i = 0; i < old->count; i++)
        add(matches, MATCH_TIMER, old->items[i], new->items[i]);
}

static int compare_marks(const void *left, const void *right)
{
    const struct round *a = &(*(const struct snapshot *const *)left)->round;
    const struct round *b = &(*(const struct snapshot *const *)right)->round;
    int order = compare_names(a->mark, b->mark);

    return order ? order : compare64(a->occurrence, b->occurrence);
}

/* As the new run reached them, then those that only the old one did. */
static int compare_arrivals(const void *left, const void *right)
{
    const struct snapshot *const *a = ((const struct match *)left)->snapshots;
    const struct snapshot *const *b = ((const struct match *)right)->snapshots;
    enum side side = a[SIDE_NEW] ? SIDE_NEW : SIDE_OLD;

    if (!a[SIDE_NEW] != !b[SIDE_NEW])
        return a[SIDE_NEW] ? -1 : 1;
    return compare64(a[side]->round.index, b[side]->round.index);
}

static void match_marks(struct matches *matches, const struct snapshots *old,
                        const struct snapshots *new)
{
    size_t first = matches->count;

    array_sort(old->items, old->count, sizeof(const struct snapshot *), compare_marks);
    array_sort(new->items, new->count, sizeof(const struct snapshot *), compare_marks);
    for (size_t i = 0, j = 0; i < old->count || j < new->count;) {
        int order = i == old->count   ? 1
                    : j == new->count ? -1
                                      : compare_marks(&old->items[i], &new->items[j]);

        add(matches, MATCH_MARK, order <= 0 ? old->items[i++] : NULL,
            order >= 0 ? new->items[j++] : NULL);
    }
    if (matches->count > first)
        SORT(&matches->items[first], matches->count - first, compare_arrivals);
}

static void match_snapshots(struct matches *matches, const struct record *const records[SIDES],
                            enum match_kind kind)
{
    struct snapshots old = select_snapshots(records[SIDE_OLD], kind);
    struct snapshots new = select_snapshots(records[SIDE_NEW], kind);

    if (kind == MATCH_TIMER)
        match_timers(matches, &old, &new);
    else
        match_marks(matches, &old, &new);
    free(old.items);
    free(new.items);
}

struct match *match_runs(const struct record *const records[SIDES], size_t *count)
{
    struct matches matches = {0};

    if (record_is_watched(records[SIDE_OLD]) || record_is_watched(records[SIDE_NEW]))
        add(&matches, MATCH_PEAK, NULL, NULL);
    else
        match_snapshots(&matches, records, MATCH_TIMER);
    match_snapshots(&matches, records, MATCH_MARK);
    *count = matches.count;
    return matches.items;
}
