#include "analysis/compare/comparison.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"
#include "base/units.h"

/* Why two runs may not be like for like. */

enum {
    NAMES_SHOWN = 8
};

#define WARN(comparison, ...)                                                                      \
    (*XAPPEND((comparison)->warnings, (comparison)->warning_count) = xasprintf(__VA_ARGS__))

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

/* A warning that the caller frees, or NULL. */
static char *check_pair(const struct pair *pair, enum check check)
{
    const struct sample *old = &pair->samples[SIDE_OLD], *new = &pair->samples[SIDE_NEW];

    if (check == CHECK_HOSTS && old->host_count != new->host_count)
        return xasprintf("The runs differ in hosts at %s: %zu, then %zu.", pair->name,
                         old->host_count, new->host_count);
    if (check == CHECK_RANKS && old->rank_count != new->rank_count)
        return xasprintf("The runs differ in ranks at %s: %zu, then %zu.", pair->name,
                         old->rank_count, new->rank_count);
    if (check == CHECK_RANKS && old->rank_count != pair->rank_count)
        return xasprintf("The runs differ in how their ranks are split into steps at %s.",
                         pair->name);
    if (check == CHECK_DAEMONS && old->has_daemons != new->has_daemons)
        return xasprintf("Only the %s run has daemons at %s.",
                         side_name(old->has_daemons ? SIDE_OLD : SIDE_NEW), pair->name);
    if (check == CHECK_TIMES && pair->kind == MATCH_TIMER &&
        !match_times_agree(old->time_ms, new->time_ms))
        return xasprintf(
            "The snapshots differ in time, and are matched by order: %s stands beside %s.",
            format_duration(old->time_ms).text, format_duration(new->time_ms).text);
    if (check == CHECK_OUTSIDE_PSS && old->outside_pss >= 0 && new->outside_pss >= 0 &&
        old->outside_pss != new->outside_pss)
        return xasprintf("Swap and huge pages, which PSS leaves out, went from %s to %s at %s.",
                         format_size(old->outside_pss).text, format_size(new->outside_pss).text,
                         pair->name);
    return NULL;
}

/* Each check speaks once, at the first point where it applies. */
static void check_pairs(struct comparison *comparison)
{
    for (enum check check = 0; check < CHECKS; check++) {
        char *warning = NULL;

        for (size_t i = 0; i < comparison->pair_count && !warning; i++)
            if (pair_is_matched(&comparison->pairs[i]))
                warning = check_pair(&comparison->pairs[i], check);
        if (warning)
            *XAPPEND(comparison->warnings, comparison->warning_count) = warning;
    }
}

static void name_unmatched(struct comparison *comparison, enum side side)
{
    struct buffer names = {0};
    size_t count = 0;

    for (size_t i = 0; i < comparison->pair_count; i++) {
        const struct pair *pair = &comparison->pairs[i];

        if (pair->present[side] && !pair_is_matched(pair) && count++ < NAMES_SHOWN)
            buffer_printf(&names, "%s%s", count > 1 ? ", " : "", pair->name);
    }
    if (count > NAMES_SHOWN)
        buffer_printf(&names, " and %zu more", count - NAMES_SHOWN);
    if (names.failed)
        out_of_memory();
    if (count)
        WARN(comparison, "Only the %s run has a snapshot at %s.", side_name(side),
             buffer_text(&names));
    buffer_release(&names);
}

void comparison_build_at(struct comparison *comparison, const struct record *const records[SIDES],
                         const char *const paths[SIDES], enum site_grouping by,
                         const struct snapshot *const marks[SIDES])
{
    size_t count = 1;
    struct match *matches = marks ? NULL : match_runs(records, &count);

    *comparison = (struct comparison){.paths = {paths[SIDE_OLD], paths[SIDE_NEW]},
                                      .pairs = xcalloc(count, sizeof(struct pair)),
                                      .pair_count = count};
    for (enum side side = 0; side < SIDES; side++)
        job_build(&comparison->jobs[side], records[side]);
    for (size_t i = 0; i < count; i++)
        pair_build(&comparison->pairs[i],
                   marks ? &(struct match){MATCH_MARK, {marks[SIDE_OLD], marks[SIDE_NEW]}}
                         : &matches[i],
                   comparison->jobs, by);
    free(matches);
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
    for (size_t i = 0; i < comparison->warning_count; i++)
        free(comparison->warnings[i]);
    free(comparison->pairs);
    free(comparison->warnings);
    *comparison = (struct comparison){0};
}
