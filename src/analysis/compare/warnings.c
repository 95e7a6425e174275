#include "analysis/compare/warnings.h"

#include "analysis/timeline.h"
#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"
#include "base/units.h"

enum {
    NAMES_SHOWN = 8
};

#define WARN(comparison, ...)                                                                      \
    (*XAPPEND((comparison)->warnings, (comparison)->warning_count) = xasprintf(__VA_ARGS__))

static const char *incompleteness(const struct record *record)
{
    if (record->damaged)
        return "a line of it could not be read";
    if (record->end.outcome == OUTCOME_UNKNOWN)
        return "it stops short of the job's end";
    return record_is_complete(record) ? NULL : "hosts or ranks are missing or could not be read";
}

static void check_record(struct comparison *comparison, enum side side)
{
    const struct record *record = comparison->records[side];
    const char *cause = incompleteness(record);

    if (cause)
        WARN(comparison, "The %s record is incomplete: %s.", side_name(side), cause);
    if (run_was_cut_short(record))
        WARN(comparison, "The %s job %s, so it may not have reached its full size.",
             side_name(side),
             record->end.outcome == OUTCOME_LIMIT ? "was ended by a memory limit" : "failed");
    if (!timeline_is_watched(record) && record->snapshot_count == 0)
        WARN(comparison, "The %s record has no snapshot.", side_name(side));
}

static const char *launcher_of(const struct record *record)
{
    return record->run.launcher ? record->run.launcher : "none";
}

static void check_runs(struct comparison *comparison)
{
    const struct record *old = comparison->records[SIDE_OLD];
    const struct record *new = comparison->records[SIDE_NEW];
    bool old_watched = timeline_is_watched(old);

    if (old_watched != timeline_is_watched(new))
        WARN(comparison,
             "The runs differ in kind: the %s one was watched and the %s one has only snapshots, "
             "of which the largest stands in for its peak.",
             side_name(old_watched ? SIDE_OLD : SIDE_NEW),
             side_name(old_watched ? SIDE_NEW : SIDE_OLD));
    if (!text_equal(old->run.launcher, new->run.launcher))
        WARN(comparison, "The runs differ in launcher: %s, then %s.", launcher_of(old),
             launcher_of(new));
}

static bool check_hosts(struct comparison *comparison, const struct pair *pair,
                        const struct sample *old, const struct sample *new)
{
    if (old->host_count == new->host_count)
        return false;
    WARN(comparison, "The runs differ in hosts at %s: %zu, then %zu.", pair->name, old->host_count,
         new->host_count);
    return true;
}

static bool check_ranks(struct comparison *comparison, const struct pair *pair,
                        const struct sample *old, const struct sample *new)
{
    if (old->rank_count != new->rank_count)
        WARN(comparison, "The runs differ in ranks at %s: %zu, then %zu.", pair->name,
             old->rank_count, new->rank_count);
    else if (old->rank_count != pair->rank_count)
        WARN(comparison, "The runs differ in how their ranks are split into steps at %s.",
             pair->name);
    else
        return false;
    return true;
}

static bool check_daemons(struct comparison *comparison, const struct pair *pair,
                          const struct sample *old, const struct sample *new)
{
    if (old->has_daemons == new->has_daemons)
        return false;
    WARN(comparison, "Only the %s run has daemons at %s.",
         side_name(old->has_daemons ? SIDE_OLD : SIDE_NEW), pair->name);
    return true;
}

static bool check_times(struct comparison *comparison, const struct pair *pair,
                        const struct sample *old, const struct sample *new)
{
    if (pair->kind != MATCH_TIMER || match_times_agree(old->time_ms, new->time_ms))
        return false;
    WARN(comparison, "The snapshots differ in time, and are matched by order: %s stands beside %s.",
         format_duration(old->time_ms).text, format_duration(new->time_ms).text);
    return true;
}

static bool check_outside(struct comparison *comparison, const struct pair *pair,
                          const struct sample *old, const struct sample *new)
{
    if (old->outside_pss < 0 || new->outside_pss < 0 || old->outside_pss == new->outside_pss)
        return false;
    WARN(comparison, "Swap and huge pages, which PSS leaves out, went from %s to %s at %s.",
         format_size(old->outside_pss).text, format_size(new->outside_pss).text, pair->name);
    return true;
}

/* Each check speaks once, at the first point where it applies. */
static void check_pairs(struct comparison *comparison)
{
    static bool (*const checks[])(struct comparison *, const struct pair *, const struct sample *,
                                  const struct sample *) = {check_hosts, check_ranks, check_daemons,
                                                            check_times, check_outside};

    for (size_t check = 0; check < COUNT_OF(checks); check++) {
        for (size_t i = 0; i < comparison->pair_count; i++) {
            const struct pair *pair = &comparison->pairs[i];

            if (pair_is_matched(pair) &&
                checks[check](comparison, pair, &pair->samples[SIDE_OLD], &pair->samples[SIDE_NEW]))
                break;
        }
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

void warnings_add(struct comparison *comparison)
{
    check_record(comparison, SIDE_OLD);
    check_record(comparison, SIDE_NEW);
    check_runs(comparison);
    check_pairs(comparison);
    name_unmatched(comparison, SIDE_OLD);
    name_unmatched(comparison, SIDE_NEW);
}
