#include "analysis/compare/comparison.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/keyed_list.h"
#include "base/text.h"

enum {
    TIME_SLACK_MS = 250,
    TIME_SLACK_PARTS = 20,
    NAMES_SHOWN = 8
};

#define WARN(comparison, ...) words_add(&(comparison)->warnings, __VA_ARGS__)

static void add_pair(struct comparison *comparison, enum pair_kind kind, const struct snapshot *old,
                     const struct snapshot *new)
{
    *XAPPEND(comparison->pairs, comparison->pair_count) =
        (struct pair){.kind = kind, .snapshots = {old, new}};
}

/* Whether two timers differ by no more than a late start explains. */
static bool times_agree(int64_t a_ms, int64_t b_ms)
{
    return distance64(a_ms, b_ms) <= max64(TIME_SLACK_MS, max64(a_ms, b_ms) / TIME_SLACK_PARTS);
}

/* The timer after `last`, or the first if that is NULL; NULL if there is none. */
static const struct snapshot *next_timer(const struct record *record, const struct snapshot *last)
{
    for (size_t i = last ? (size_t)(last - record->snapshots) + 1 : 0; i < record->snapshot_count;
         i++)
        if (!record->snapshots[i].round.mark)
            return &record->snapshots[i];
    return NULL;
}

static bool next_is_nearer(const struct record *record, const struct snapshot *timer,
                           int64_t time_ms)
{
    const struct snapshot *next = next_timer(record, timer);

    return next &&
           distance64(next->round.time_ms, time_ms) < distance64(timer->round.time_ms, time_ms);
}

/* By time; or by order, where the runs have equally many and the times do not contradict it. */
static void match_timers(struct comparison *comparison, const struct record *old,
                         const struct record *new)
{
    const struct snapshot *a = next_timer(old, NULL), *b = next_timer(new, NULL);
    int64_t lead = 0; /* the timers taken from the old run, less those from the new */
    bool in_step = true;

    while (a || b) {
        int64_t a_ms = a ? a->round.time_ms : 0, b_ms = b ? b->round.time_ms : 0;
        bool both = a && b && times_agree(a_ms, b_ms) && !next_is_nearer(old, a, b_ms) &&
                    !next_is_nearer(new, b, a_ms);
        bool takes_old = both || !b || (a && a_ms < b_ms), takes_new = both || !takes_old;

        add_pair(comparison, PAIR_TIMER, takes_old ? a : NULL, takes_new ? b : NULL);
        in_step &= !both || lead == 0;
        lead += takes_old - takes_new;
        a = takes_old ? next_timer(old, a) : a;
        b = takes_new ? next_timer(new, b) : b;
    }
    if (!in_step || lead != 0)
        return;
    comparison->pair_count = 0;
    while ((a = next_timer(old, a)) && (b = next_timer(new, b)))
        add_pair(comparison, PAIR_TIMER, a, b);
}

/* By name and occurrence: as the new run reached them, and then those that only the old one did.
 * Where several launches pass the same mark, those match in order. */
static void match_marks(struct comparison *comparison, const struct record *const records[SIDES])
{
    SCOPED(keyed_list) marks = {0};  /* how often each side has had each */
    SCOPED(keyed_list) places = {0}; /* of the new run's among the pairs, from 1 */

    for (int side = SIDE_NEW; side >= SIDE_OLD; side--) {
        for (size_t i = 0; i < records[side]->snapshot_count; i++) {
            const struct snapshot *mark = &records[side]->snapshots[i];

            if (!snapshot_is_mark(mark))
                continue;
            char *name = xasprintf("%d %s", mark->round.occurrence, mark->round.mark);
            size_t *counts = keyed_item(&marks, name, strlen(name), SIDES * sizeof *counts);
            const uintptr_t key[] = {(uintptr_t)counts, counts[side]++};
            size_t *place = keyed_item(&places, key, sizeof key, sizeof *place);

            if (*place == 0) {
                add_pair(comparison, PAIR_MARK, NULL, NULL);
                *place = comparison->pair_count;
            }
            comparison->pairs[*place - 1].snapshots[side] = mark;
            free(name);
        }
    }
}

static const char *incompleteness(const struct job *job)
{
    const struct record *record = job->record;

    if (record->damaged)
        return "a line of it could not be read";
    if (record->running)
        return "its job is still running";
    if (record->end.outcome == OUTCOME_UNKNOWN)
        return "it stops short of the job's end";
    return job_is_complete(job) ? NULL : "hosts or ranks are missing or could not be read";
}

static void check_record(struct comparison *comparison, enum side side)
{
    const struct job *job = &comparison->jobs[side];
    const struct record *record = job->record;
    const char *cause = incompleteness(job);

    if (cause)
        WARN(comparison, "The %s record is incomplete: %s.", side_name(side), cause);
    if (record->run.attached)
        WARN(comparison, "The %s record is of an attached job, and covers only part of its run.",
             side_name(side));
    if (job->cut_short)
        WARN(comparison, "The %s job %s, so it may not have reached its full size.",
             side_name(side), ending_words(record, job->ending));
    if (!job->watched && record->snapshot_count == 0)
        WARN(comparison, "The %s record has no snapshot.", side_name(side));
}

static const char *launcher_of(const struct record *record)
{
    return record->run.launcher ? record->run.launcher : "none";
}

static void check_runs(struct comparison *comparison)
{
    const struct record *old = comparison->jobs[SIDE_OLD].record;
    const struct record *new = comparison->jobs[SIDE_NEW].record;
    bool old_watched = comparison->jobs[SIDE_OLD].watched;

    if (old_watched != comparison->jobs[SIDE_NEW].watched)
        WARN(comparison,
             "The runs differ in kind: the %s one was watched and the %s one has only snapshots, "
             "of which the largest stands in for its peak.",
             side_name(old_watched ? SIDE_OLD : SIDE_NEW),
             side_name(old_watched ? SIDE_NEW : SIDE_OLD));
    if (!text_equal(old->run.launcher, new->run.launcher))
        WARN(comparison, "The runs differ in launcher: %s, then %s.", launcher_of(old),
             launcher_of(new));
}

/* What may differ at one point. */
enum check {
    CHECK_HOSTS,
    CHECK_RANKS,
    CHECK_DAEMONS,
    CHECK_TIMES,
    CHECK_OUTSIDE_PSS,
    CHECKS
};

static void check_pair(struct comparison *comparison, const struct pair *pair, enum check check)
{
    const struct sample *old = &pair->samples[SIDE_OLD], *new = &pair->samples[SIDE_NEW];

    if (check == CHECK_HOSTS && old->host_count != new->host_count)
        WARN(comparison, "The runs differ in hosts at %s: %zu, then %zu.", pair->name,
             old->host_count, new->host_count);
    if (check == CHECK_RANKS && old->rank_count != new->rank_count)
        WARN(comparison, "The runs differ in ranks at %s: %zu, then %zu.", pair->name,
             old->rank_count, new->rank_count);
    else if (check == CHECK_RANKS && old->rank_count != pair->ranks.count)
        WARN(comparison, "The runs differ in how their ranks are split into steps at %s.",
             pair->name);
    if (check == CHECK_DAEMONS && old->has_daemons != new->has_daemons)
        WARN(comparison, "Only the %s run has daemons at %s.",
             side_name(old->has_daemons ? SIDE_OLD : SIDE_NEW), pair->name);
    if (check == CHECK_TIMES && pair->kind == PAIR_TIMER &&
        !times_agree(old->time_ms, new->time_ms))
        WARN(comparison,
             "The snapshots differ in time, and are matched by order: %s stands beside %s.",
             format_duration(old->time_ms).text, format_duration(new->time_ms).text);
    if (check == CHECK_OUTSIDE_PSS && old->outside_pss >= 0 && new->outside_pss >= 0 &&
        old->outside_pss != new->outside_pss)
        WARN(comparison, "Swap and huge pages, which PSS leaves out, went from %s to %s at %s.",
             format_size(old->outside_pss).text, format_size(new->outside_pss).text, pair->name);
}

/* Each check speaks once, at the first point where it applies. */
static void check_pairs(struct comparison *comparison)
{
    for (enum check check = 0; check < CHECKS; check++)
        for (size_t i = 0, said = comparison->warnings.count;
             i < comparison->pair_count && comparison->warnings.count == said; i++)
            if (pair_is_matched(&comparison->pairs[i]))
                check_pair(comparison, &comparison->pairs[i], check);
}

static void name_unmatched(struct comparison *comparison, enum side side)
{
    SCOPED(buffer) names = {0};
    size_t count = 0;

    for (size_t i = 0; i < comparison->pair_count; i++) {
        const struct pair *pair = &comparison->pairs[i];

        if (pair_has_side(pair, side) && !pair_is_matched(pair) && count++ < NAMES_SHOWN)
            buffer_printf(&names, "%s%s", count > 1 ? ", " : "", pair->name);
    }
    if (count > NAMES_SHOWN)
        buffer_printf(&names, " and %zu more", count - NAMES_SHOWN);
    if (names.failed)
        out_of_memory();
    if (count)
        WARN(comparison, "Only the %s run has a snapshot at %s.", side_name(side),
             buffer_text(&names));
}

void comparison_build(struct comparison *comparison, const struct record *const records[SIDES],
                      enum site_grouping by, const struct snapshot *const marks[SIDES])
{
    *comparison = (struct comparison){0};
    if (marks)
        add_pair(comparison, PAIR_MARK, marks[SIDE_OLD], marks[SIDE_NEW]);
    else if (record_is_watched(records[SIDE_OLD]) || record_is_watched(records[SIDE_NEW]))
        add_pair(comparison, PAIR_PEAK, NULL, NULL);
    else
        match_timers(comparison, records[SIDE_OLD], records[SIDE_NEW]);
    if (!marks)
        match_marks(comparison, records);
    for (enum side side = 0; side < SIDES; side++)
        job_build(&comparison->jobs[side], records[side]);
    for (size_t i = 0; i < comparison->pair_count; i++)
        pair_build(&comparison->pairs[i], comparison->jobs, by);
    check_record(comparison, SIDE_OLD);
    check_record(comparison, SIDE_NEW);
    check_runs(comparison);
    check_pairs(comparison);
    name_unmatched(comparison, SIDE_OLD);
    name_unmatched(comparison, SIDE_NEW);
}

void comparison_release(struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->pair_count; i++)
        pair_release(&comparison->pairs[i]);
    for (enum side side = 0; side < SIDES; side++)
        job_release(&comparison->jobs[side]);
    free(comparison->pairs);
    words_release(&comparison->warnings);
    buffer_release(&comparison->verdict);
    buffer_release(&comparison->growth);
}
