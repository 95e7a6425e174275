#include "analysis/compare/comparison.h"

#include <stdlib.h>

#include "analysis/compare/pair.h"
#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"
#include "base/units.h"

/* Why two runs may not be like for like. */

enum {
    NAMES_SHOWN = 8
};

struct review {
    const struct job *jobs;
    const struct pair *pairs;
    size_t pair_count;
    char **warnings;
    size_t warning_count;
};

#define WARN(review, ...)                                                                          \
    (*XAPPEND((review)->warnings, (review)->warning_count) = xasprintf(__VA_ARGS__))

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

static void check_record(struct review *review, enum side side)
{
    const struct job *job = &review->jobs[side];
    const struct record *record = job->record;
    const char *cause = incompleteness(job);

    if (cause)
        WARN(review, "The %s record is incomplete: %s.", side_name(side), cause);
    if (record->run.attached)
        WARN(review, "The %s record is of an attached job, and covers only part of its run.",
             side_name(side));
    if (job->cut_short)
        WARN(review, "The %s job %s, so it may not have reached its full size.", side_name(side),
             ending_words(record, job->ending));
    if (!job->watched && record->snapshot_count == 0)
        WARN(review, "The %s record has no snapshot.", side_name(side));
}

static const char *launcher_of(const struct record *record)
{
    return record->run.launcher ? record->run.launcher : "none";
}

static void check_runs(struct review *review)
{
    const struct record *old = review->jobs[SIDE_OLD].record;
    const struct record *new = review->jobs[SIDE_NEW].record;
    bool old_watched = review->jobs[SIDE_OLD].watched;

    if (old_watched != review->jobs[SIDE_NEW].watched)
        WARN(review,
             "The runs differ in kind: the %s one was watched and the %s one has only snapshots, "
             "of which the largest stands in for its peak.",
             side_name(old_watched ? SIDE_OLD : SIDE_NEW),
             side_name(old_watched ? SIDE_NEW : SIDE_OLD));
    if (!text_equal(old->run.launcher, new->run.launcher))
        WARN(review, "The runs differ in launcher: %s, then %s.", launcher_of(old),
             launcher_of(new));
}

static bool check_hosts(struct review *review, const struct pair *pair, const struct sample *old,
                        const struct sample *new)
{
    if (old->host_count == new->host_count)
        return false;
    WARN(review, "The runs differ in hosts at %s: %zu, then %zu.", pair->name, old->host_count,
         new->host_count);
    return true;
}

static bool check_ranks(struct review *review, const struct pair *pair, const struct sample *old,
                        const struct sample *new)
{
    if (old->rank_count != new->rank_count)
        WARN(review, "The runs differ in ranks at %s: %zu, then %zu.", pair->name, old->rank_count,
             new->rank_count);
    else if (old->rank_count != pair->rank_count)
        WARN(review, "The runs differ in how their ranks are split into steps at %s.", pair->name);
    else
        return false;
    return true;
}

static bool check_daemons(struct review *review, const struct pair *pair, const struct sample *old,
                          const struct sample *new)
{
    if (old->has_daemons == new->has_daemons)
        return false;
    WARN(review, "Only the %s run has daemons at %s.",
         side_name(old->has_daemons ? SIDE_OLD : SIDE_NEW), pair->name);
    return true;
}

static bool check_times(struct review *review, const struct pair *pair, const struct sample *old,
                        const struct sample *new)
{
    if (pair->kind != MATCH_TIMER || match_times_agree(old->time_ms, new->time_ms))
        return false;
    WARN(review, "The snapshots differ in time, and are matched by order: %s stands beside %s.",
         format_duration(old->time_ms).text, format_duration(new->time_ms).text);
    return true;
}

static bool check_outside(struct review *review, const struct pair *pair, const struct sample *old,
                          const struct sample *new)
{
    if (old->outside_pss < 0 || new->outside_pss < 0 || old->outside_pss == new->outside_pss)
        return false;
    WARN(review, "Swap and huge pages, which PSS leaves out, went from %s to %s at %s.",
         format_size(old->outside_pss).text, format_size(new->outside_pss).text, pair->name);
    return true;
}

/* Each check speaks once, at the first point where it applies. */
static void check_pairs(struct review *review)
{
    static bool (*const checks[])(struct review *, const struct pair *, const struct sample *,
                                  const struct sample *) = {check_hosts, check_ranks, check_daemons,
                                                            check_times, check_outside};

    for (size_t check = 0; check < COUNT_OF(checks); check++) {
        for (size_t i = 0; i < review->pair_count; i++) {
            const struct pair *pair = &review->pairs[i];

            if (pair_is_matched(pair) &&
                checks[check](review, pair, &pair->samples[SIDE_OLD], &pair->samples[SIDE_NEW]))
                break;
        }
    }
}

static void name_unmatched(struct review *review, enum side side)
{
    struct buffer names = {0};
    size_t count = 0;

    for (size_t i = 0; i < review->pair_count; i++) {
        const struct pair *pair = &review->pairs[i];

        if (pair->present[side] && !pair_is_matched(pair) && count++ < NAMES_SHOWN)
            buffer_printf(&names, "%s%s", count > 1 ? ", " : "", pair->name);
    }
    if (count > NAMES_SHOWN)
        buffer_printf(&names, " and %zu more", count - NAMES_SHOWN);
    if (names.failed)
        out_of_memory();
    if (count)
        WARN(review, "Only the %s run has a snapshot at %s.", side_name(side), buffer_text(&names));
    buffer_release(&names);
}

/* A bounded number of sentences. The caller frees each, and the array. */
static char **warnings_of(const struct job jobs[SIDES], const struct pair *pairs, size_t pair_count,
                          size_t *count)
{
    struct review review = {.jobs = jobs, .pairs = pairs, .pair_count = pair_count};

    check_record(&review, SIDE_OLD);
    check_record(&review, SIDE_NEW);
    check_runs(&review);
    check_pairs(&review);
    name_unmatched(&review, SIDE_OLD);
    name_unmatched(&review, SIDE_NEW);
    *count = review.warning_count;
    return review.warnings;
}

static void build(struct comparison *comparison, const struct record *const records[SIDES],
                  const char *const paths[SIDES], enum site_grouping by,
                  const struct match *matches, size_t count)
{
    *comparison = (struct comparison){.paths = {paths[SIDE_OLD], paths[SIDE_NEW]},
                                      .pairs = xcalloc(count, sizeof(struct pair)),
                                      .pair_count = count};
    for (enum side side = 0; side < SIDES; side++)
        job_build(&comparison->jobs[side], records[side]);
    for (size_t i = 0; i < count; i++)
        pair_build(&comparison->pairs[i], &matches[i], comparison->jobs, by);
    comparison->warnings =
        warnings_of(comparison->jobs, comparison->pairs, count, &comparison->warning_count);
}

void comparison_build(struct comparison *comparison, const struct record *const records[SIDES],
                      const char *const paths[SIDES], enum site_grouping by)
{
    size_t count;
    struct match *matches = match_runs(records, &count);

    build(comparison, records, paths, by, matches, count);
    free(matches);
}

void comparison_build_at(struct comparison *comparison, const struct record *const records[SIDES],
                         const char *const paths[SIDES], enum site_grouping by,
                         const struct snapshot *const marks[SIDES])
{
    build(comparison, records, paths, by,
          &(struct match){MATCH_MARK, {marks[SIDE_OLD], marks[SIDE_NEW]}}, 1);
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
