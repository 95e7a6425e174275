/* The default view: hosts, then the job's figures, then what they lack. */
#include "view/report/report.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/advice.h"
#include "analysis/breakdown.h"
#include "base/units.h"
#include "view/phrase.h"
#include "view/prose.h"
#include "view/report/breakdown_view.h"
#include "view/report/caveats.h"
#include "view/report/host_table.h"
#include "view/report/incidents.h"
#include "view/report/mark_table.h"
#include "view/report/rank_table.h"
#include "view/report/watch_table.h"

static void print_title(FILE *out, const struct summary *summary)
{
    const struct round *round = &summary->snapshot->round;

    if (round->mark)
        prose_print(out, NULL, "Mark '%s'%s", round->mark, mark_suffix(round).text);
    prose_print(out, NULL, "Memory (PSS) at %s: %zu rank%s, %zu host%s%s",
                format_duration(round->time_ms).text, summary->ranks.peers,
                plural(summary->ranks.peers), summary->host_count, plural(summary->host_count),
                snapshot_is_complete(summary->snapshot) ? "" : " (incomplete)");
}

static void print_total(FILE *out, const struct rank_figures *ranks)
{
    if (ranks->total == UNKNOWN)
        prose_print(out, "Job total", "unknown: no rank was measured");
    else
        prose_print(out, "Job total", "%s%s in %zu rank%s%s", qualifier_of(false, ranks->partial),
                    format_size(ranks->total).text, ranks->compared, plural(ranks->compared),
                    ranks->compared < ranks->read ? " and the script" : "");
}

static void print_daemons(FILE *out, const struct summary *summary)
{
    const struct daemon_figures *daemons = &summary->daemons;
    double percent = 100 * summary_daemon_share(summary);
    char share[64] = "";

    if (daemons->count == 0)
        return;
    if (daemons->total == UNKNOWN) {
        prose_print(out, "Daemons", "PSS unknown");
        return;
    }
    if (isfinite(percent))
        snprintf(share, sizeof share, ", %s%.1f%% of ranks and daemons together",
                 percent < 0.1 ? "under " : "", fmax(percent, 0.1));
    prose_print(out, "Daemons", "%s%s%s", qualifier_of(false, summary_lacks_daemons(summary)),
                format_size(daemons->total).text, share);
}

static void print_balance(FILE *out, const struct summary *summary)
{
    const struct rank_figures *ranks = &summary->ranks;
    const char *scope = ranks->partial ? ", among those measured" : "";

    if (!ranks->largest || ranks->count < 2)
        return;
    const char *step = summary->step_count > 1 ? ranks->largest->step : NULL;
    prose_print(out, "Largest rank", "%s%s, rank %" PRId32 "%s%s on %s%s",
                qualifier_of(false, usage_is_lower_bound(ranks->largest)),
                format_size(ranks->max).text, ranks->largest->rank, step ? " of step " : "",
                step ? step : "", ranks->largest_host, scope);
    if (ranks->compared > 1 && isfinite(rank_imbalance(ranks)))
        prose_print(out, "Imbalance", "%.2fx (largest rank over the mean, %s)",
                    rank_imbalance(ranks), format_size(ranks->mean).text);
    if (ranks->compared < ranks->read)
        prose_print(out, "", "Step '%s' counts only in totals.", STEP_COMMAND);
}

static void print_outside_pss(FILE *out, const struct summary *summary, const char *label,
                              int64_t ranks, int64_t daemons)
{
    if (ranks > 0)
        prose_print(out, label, "%s%s more in ranks, which PSS leaves out",
                    qualifier_of(false, summary->ranks.partial), format_size(ranks).text);
    if (daemons > 0)
        prose_print(out, label, "%s%s more in daemons, which PSS leaves out",
                    qualifier_of(false, summary_lacks_daemons(summary)), format_size(daemons).text);
}

static void print_reservation(FILE *out, const struct summary *summary)
{
    struct advice advice = advice_of_snapshot(summary);
    const struct allowance *reserved = &advice.reserved;

    if (!reserved->host)
        return;
    prose_print(out, "Reserved", "%s on %s, of which %s%s (%.0f%%) was in use",
                format_size(reserved->limit).text, reserved->host,
                qualifier_of(false, reserved->partial), format_size(reserved->used).text,
                100 * (double)reserved->used / (double)reserved->limit);
    if (advice.basis == ADVICE_PART)
        prose_print(
            out, "Request",
            "%s per node (%s on %s%s, plus %d%%) covers this moment; --watch finds the peak",
            advice.flag.text, format_size(advice.need.used).text, advice.need.host,
            advice.with_daemon ? " with its daemon" : "", ADVICE_MARGIN_PERCENT);
    else
        prose_print(out, "Request", "no advice, as part of the job may be unseen");
}

void report_snapshot_table(FILE *out, const struct record *record, const struct snapshot *snapshot,
                           const struct report_options *options)
{
    bool in_full = options->every_host || options->every_rank;
    struct summary summary;

    summary_build(&summary, record, snapshot);
    if (caveats_unseen_in_snapshot(out, &summary, in_full))
        putc('\n', out);
    print_title(out, &summary);
    if (options->every_rank)
        rank_table_print(out, &summary);
    if (summary.host_count > 0)
        putc('\n', out);
    host_table_print(out, &summary, in_full);
    if (summary.step_count > 1) {
        putc('\n', out);
        step_table_print(out, &summary, in_full);
    }
    putc('\n', out);
    print_total(out, &summary.ranks);
    print_daemons(out, &summary);
    print_balance(out, &summary);
    print_outside_pss(out, &summary, "Swap", summary.ranks.swap, summary.daemons.swap);
    print_outside_pss(out, &summary, "Hugetlb", summary.ranks.hugetlb, summary.daemons.hugetlb);
    print_reservation(out, &summary);
    caveats_of_placement(out, &summary, in_full);
    caveats_of_snapshot(out, &summary, in_full);
    putc('\n', out);
    summary_release(&summary);
    breakdown_print(out, record, snapshot, options->every_mapping);
}

/* A timer's snapshot has shown its own. */
static void print_untimed_breakdown(FILE *out, const struct record *record,
                                    const struct report_options *options)
{
    const struct snapshot *snapshot = breakdown_snapshot(record);
    struct summary summary;

    if (!snapshot || !snapshot->round.mark)
        return;
    const struct round *round = &snapshot->round;
    summary_build(&summary, record, snapshot);
    if (snapshot_is_mark(snapshot))
        prose_print(out, NULL, "Where the memory (PSS) was at mark '%s'%s, the largest split",
                    round->mark, mark_suffix(round).text);
    else
        prose_print(out, NULL, "Where the memory (PSS) was at %s, the largest split",
                    format_duration(round->time_ms).text);
    if (options->every_rank)
        rank_table_print(out, &summary);
    caveats_of_placement(out, &summary, options->every_host || options->every_rank);
    putc('\n', out);
    summary_release(&summary);
    breakdown_print(out, record, snapshot, options->every_mapping);
}

void report_closing_table(FILE *out, const struct record *record,
                          const struct report_options *options)
{
    bool in_full = options->every_host || options->every_rank;
    bool watched = timeline_is_watched(record);
    struct timeline timeline = {0};

    if (watched)
        timeline_build(&timeline, record);
    if (watched && caveats_unseen_in_timeline(out, &timeline, in_full))
        putc('\n', out);
    print_untimed_breakdown(out, record, options);
    mark_table_print(out, record, in_full || options->every_mark);
    incidents_print(out, record, in_full);
    if (watched)
        watch_table_print(out, &timeline, options);
    timeline_release(&timeline);
    caveats_of_run(out, record, in_full);
    if (record->end.outcome == OUTCOME_ABORTED && !watched)
        prose_print(out, NULL, "The job was ended as asked.");
}

void report_table(FILE *out, const struct record *record, const struct report_options *options)
{
    for (size_t i = 0; i < record->snapshot_count; i++)
        if (!record->snapshots[i].round.mark)
            report_snapshot_table(out, record, &record->snapshots[i], options);
    report_closing_table(out, record, options);
}
