/* The labelled lines under a report's title. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/request.h"
#include "analysis/runs/summary.h"
#include "base/buffer.h"
#include "base/text.h"
#include "view/report/sections.h"

enum {
    BRIEF_RANKS = 3,
    BRIEF_GROWING = 2,
    TRIFLE_DIVISOR = 20, /* a part of the need is not shown if it is less than this share */
    TRIFLE_MIB = 8       /* or this size */
};

/* Repeat the last fact at the top of a page, if it is of the figures that lead there. */
static void headline(const struct report *report, const struct figures *figures, const char *figure,
                     const char *remark)
{
    if (figures == report->lead)
        document_headline(report->document->last, figure, remark);
}

static struct phrase growth_of(const struct history *rank, bool of_gpu)
{
    return format_rate(of_gpu ? rank->extras->gpu->growth : rank->growth);
}

static void add_growing_ranks(struct report *report, const struct figures *peak, bool of_gpu)
{
    const struct job *job = report->job;
    const char *label = of_gpu ? "GPU growing" : "Growing";
    size_t count = of_gpu ? job->gpu_growing_count : job->growing_count;
    size_t shown = report->in_full || count <= BRIEF_GROWING ? count : BRIEF_GROWING - 1;
    const struct history *const *ranks =
        (const struct history *const *)(of_gpu ? job->gpu_growing : job->growing);

    for (size_t i = 0; i < shown; i++) {
        const struct history *rank = ranks[i];
        struct phrase name =
            format_rank(rank->rank, figures_step_label(peak, rank->step), rank->node->host);
        bool goes_on = rank->ended_ms == UNKNOWN && job->ending == ENDING_UNKNOWN;

        document_fact(report->document, i ? "" : label, "%s, by %s %s", name.text,
                      growth_of(rank, of_gpu).text, goes_on ? "so far" : "until its end")
            ->tone = TONE_WARNING;
        if (i == 0)
            headline(report, peak, growth_of(rank, of_gpu).text, name.text);
        if (!of_gpu)
            add_growing_process(report, rank);
    }
    if (shown < count)
        document_fact(report->document, "", "and %zu more ranks, the slowest by %s", count - shown,
                      growth_of(ranks[count - 1], of_gpu).text);
}

static void add_no_peak(struct report *report)
{
    const struct job *job = report->job;
    const struct record *record = job->record;
    struct document *document = report->document;

    if (job->lacks_all_ranks && job->rank_count > 0) {
        document_fact(document, "Peak", "unknown: no rank reported");
        document_fact(document, "Script", "peak %s, without what it launched",
                      report_amount(report, amount_at(&job->ranks[0]->peak)).text);
        return;
    }
    if (job->unsampled_ranks < job->rank_count)
        document_fact(document, "Peak", "unknown: no rank's PSS could be read");
    else if (record->end.outcome == OUTCOME_UNKNOWN ||
             (record->gap_count > 0 && job->duration_ms > 10 * record->run.sampling.interval_ms))
        document_fact(document, "Peak", "unknown: no sample of a rank was recorded");
    else
        document_fact(document, "Peak",
                      "unknown: the job ended before any rank was sampled (the interval is %s)",
                      format_duration(record->run.sampling.interval_ms).text);
    if (job->largest_rss > 0)
        document_fact(document, "Largest RSS", "%s in one rank",
                      format_size(job->largest_rss).text);
}

static void add_peak(struct report *report, const struct figures *peak)
{
    const struct job *job = report->job;
    const struct sum *all = &job->series[SERIES_RANKS];
    struct phrase size = report_amount(report, amount_at(&all->peak));
    struct label time = format_duration(all->peak.time_ms);

    document_fact(report->document, "Peak", "%s at %s%s; mean %s", size.text, time.text,
                  all->peak.quality == POINT_SPIKE ? ", a spike between samples" : "",
                  format_figure(all->statistics.pss.mean, false, all->peak.partial).text);
    headline(report, peak, size.text,
             phrase_of("at %s of %s", time.text, format_duration(job->duration_ms).text).text);
    if (job->too_short && job->record->run.attached)
        document_fact(
            report->document, "Too short",
            "the job %s within one interval (%s) of attaching, so its true peak may be higher",
            job->record->end.outcome == OUTCOME_FINISHED ? "ended" : "was last seen",
            format_duration(job->record->run.sampling.interval_ms).text);
    else if (job->too_short)
        document_fact(report->document, "Too short",
                      "the ranks ended within one interval (%s), so the true peak may be higher; a "
                      "shorter --interval would see more",
                      format_duration(job->record->run.sampling.interval_ms).text);
}

/* A command that launches nothing counts only if one of its several processes stands out. */
static bool script_made_peak(const struct figures *peak, const struct step_share *largest)
{
    const struct processes *processes = &largest->largest.history->extras->processes;

    return text_equal(largest->largest.step, STEP_COMMAND) && !peak->lacks_all_ranks &&
           largest->pss.bytes > max64(peak->ranks.total.bytes / 2, 0) &&
           (peak->has_launched_steps ||
            (processes->count > 0 && processes->items->peak > largest->pss.bytes / 2));
}

/* A process's peak has no time, so it is named only for a rank that was then near its own. */
static void add_peak_steps(struct report *report, const struct figures *peak)
{
    bool is_whole_job = report->job->record->run.hosts != NULL;

    if (!is_whole_job && peak->has_launched_steps && peak->ranks.peers == peak->ranks.count)
        return;
    size_t count;
    struct step_share *shares = job_peak_steps(report->job, &count);

    if (!is_whole_job && count > 0)
        count = script_made_peak(peak, shares) ? 1 : 0;
    for (size_t i = 0; i < count && (i < BRIEF_RANKS || report->in_full); i++) {
        const struct rank_amount *rank = &shares[i].largest;
        const struct processes *processes = &rank->history->extras->processes;
        const struct process_use *process = processes->count ? processes->items : NULL;
        struct phrase step = text_equal(rank->step, STEP_COMMAND)
                                 ? phrase_of("the %s", is_whole_job               ? "batch script"
                                                       : peak->has_launched_steps ? "script"
                                                                                  : "command")
                                 : phrase_of("%.100s (step %.100s, %zu rank%s)",
                                             report_step(report, rank->step ? rank->step : "?"),
                                             rank->step ? rank->step : "?", shares[i].rank_count,
                                             plural(shares[i].rank_count));

        bool is_known = shares[i].pss.bytes >= 0;

        document_fact(report->document,
                      i          ? ""
                      : is_known ? "Peak made by"
                                 : "Running then",
                      "%s%s%s", is_known ? report_amount(report, shares[i].pss).text : "",
                      is_known ? " in " : "", step.text);
        if (i == 0 && is_known && process && process->command &&
            rank->pss.bytes >= rank->history->peak.pss / 10 * 9)
            document_fact(report->document, "", "whose largest process, %s on %s, reached %s",
                          process->command, rank->node->host,
                          format_figure(process->peak, process->peak_estimated, false).text);
    }
    free(shares);
}

static void add_job(struct report *report)
{
    const struct run *run = &report->job->record->run;
    const char *id = run->array_element ? run->array_element : run->scheduler_job;

    document_fact(report->document, "Job", "%s%s%s%s%s%s", id ? id : "unknown",
                  run->user ? " of " : "", run->user ? run->user : "",
                  run->command && *run->command ? ", named " : "", run->command ? run->command : "",
                  run->restart > 0 ? phrase_of("; attempt %" PRId64, (int64_t)run->restart + 1).text
                                   : "");
}

static void add_total(struct report *report, const struct figures *figures)
{
    const struct rank_totals *ranks = &figures->ranks;

    if (ranks->total.bytes == UNKNOWN) {
        document_fact(report->document, "Job total", "unknown: no rank was measured");
        return;
    }
    document_fact(report->document, "Job total", "%s in %zu rank%s%s",
                  amount_phrase(ranks->total).text, ranks->compared, plural(ranks->compared),
                  ranks->compared < ranks->read ? " and the script" : "");
    headline(report, figures, amount_phrase(ranks->total).text,
             phrase_of("snapshot: %s", snapshot_name(figures->snapshot).text).text);
}

static bool is_notable(const struct host_need *need, int64_t part)
{
    return part >= TRIFLE_MIB * MIB && part >= need->total.bytes / TRIFLE_DIVISOR;
}

/* Only if the need is more than ranks and daemons. */
static void add_parts(struct report *report, const struct host_need *need)
{
    const struct {
        int64_t bytes;
        const char *name;
    } parts[] = {{need->daemons, "daemons"},
                 {need->unmapped_shared, "shared memory that nothing maps"},
                 {need->kernel, "kernel memory"},
                 {need->swap, "in swap"},
                 {need->hugetlb, "hugetlb"},
                 {need->other, "more in the job's cgroup"},
                 {need->earlier, "more before we attached"}};
    struct buffer text = {0};
    bool is_news = false;

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (is_notable(need, parts[i].bytes)) {
            buffer_printf(&text, ", %s %s", format_size(parts[i].bytes).text, parts[i].name);
            is_news |= i > 0;
        }
    }
    if (is_news)
        document_fact(report->document, "Made of", "%s ranks%s",
                      format_figure(need->ranks, need->total.estimated, false).text,
                      buffer_text(&text));
    buffer_release(&text);
}

/* Without a cgroup's charge, what could not be reclaimed is known only at the peak. */
static void add_request_detail(struct report *report, const struct advice *advice)
{
    const struct host_need *need = &advice->parts;
    const char *scheduler = report->job->record->scheduler.name;

    if (advice->basis < ADVICE_MOMENT || advice->for_earlier_attempt)
        return;
    if (need->measure == MEASURE_RSS)
        document_fact(report->document, "Note",
                      "%s kills on RSS here, which counts shared memory in each process",
                      scheduler);
    else
        add_parts(report, need);
    if (is_notable(need, need->reclaimable))
        document_fact(report->document, "Reclaimable", "%s of the need is clean files or freed%s",
                      format_size(need->reclaimable).text,
                      *advice->least_flag.text
                          ? phrase_of("; %s %s also run, perhaps slower", advice->least_flag.text,
                                      need->measure == MEASURE_CGROUP ? "would" : "may")
                                .text
                          : "");
    if (*advice->rss_flag.text)
        document_fact(report->document, "Note",
                      "%s did not say how it enforces memory; if it kills on RSS, ask for %s",
                      scheduler, advice->rss_flag.text)
            ->tone = TONE_WARNING;
}

static void add_forecast(struct report *report, const struct forecast *forecast)
{
    const struct allowance *room = &forecast->room;
    struct phrase when = {""};

    if (forecast->left_ms != UNKNOWN)
        when = phrase_of(", and %s %s (%s)%s%s",
                         !forecast->left_ms                      ? "has reached"
                         : report->job->ending == ENDING_UNKNOWN ? "reaches"
                                                                 : "would have reached",
                         allowance_name(room), format_size(room->limit).text,
                         forecast->left_ms ? " in " : "",
                         forecast->left_ms ? rough_time(forecast->left_ms, true).text : "");
    document_fact(report->document, "Forecast", "%s grows by %s%s", room->host,
                  format_rate(forecast->rate).text, when.text)
        ->tone = TONE_WARNING;
}

static void add_next_try(struct report *report, const struct advice *advice)
{
    double rate = advice->forecast.rate;
    const char *leak = rate > 0 ? " If that growth is a leak, --stacks finds it." : "";

    if (!*advice->next_flag.text)
        document_fact(
            report->document, "Next try",
            "more nodes, or fewer ranks on each: %s has less than the %s that it may need.%s",
            advice->need.host, format_size(advice->next_try).text, leak);
    else if (rate > 0)
        document_fact(report->document, "Next try",
                      "%s per node, to run twice as long while it grows by %s.%s",
                      advice->next_flag.text, format_rate(rate).text, leak);
    else
        document_fact(report->document, "Next try",
                      "%s per node, a guess: twice what it had, plus %d%%", advice->next_flag.text,
                      ADVICE_MARGIN_PERCENT);
}

static void add_request(struct report *report, const struct figures *figures,
                        const struct advice *advice)
{
    static const char *const doubts[] = {
        [ADVICE_MOMENT] = " covers this moment; --watch finds the peak",
        [ADVICE_ATTACHED] = " covers only the time watched; the job may need more",
        [ADVICE_UNFINISHED] = "; a run seen to its finish may need more",
        [ADVICE_INCOMPLETE] = "; the profile is incomplete, so the job may need more",
        [ADVICE_WHOLE] = ""};
    const struct allowance *need = &advice->need;

    if (advice->basis == ADVICE_UNSEEN)
        document_fact(report->document, "Request", "no advice, as part of the job may be unseen");
    else if (advice->basis == ADVICE_STOPPED && job_failed_after_refusal(report->job))
        document_fact(report->document, "Request", "no advice: an allocation was refused");
    else if (advice->basis == ADVICE_STOPPED)
        document_fact(report->document, "Request", "no advice: the job was stopped at %s on %s",
                      report_amount(report, need->used).text, need->host);
    else if (advice->basis == ADVICE_GROWING)
        document_fact(report->document, "Request", "no advice: the job was still growing");
    if (advice->next_try > 0)
        add_next_try(report, advice);
    else if (advice->forecast.room.host && advice->basis != ADVICE_STOPPED)
        add_forecast(report, &advice->forecast);
    if (advice->basis < ADVICE_MOMENT)
        return;
    const char *doubt = advice->basis == ADVICE_WHOLE && run_is_part_of_job(report->job->record)
                            ? " covers only this command; the rest of its batch job may need more"
                            : doubts[advice->basis];
    const char *allowed = report->job->enforcement != ENFORCES_RSS ? ""
                          : report->job->record->run.hosts         ? "the step's daemon and "
                                                                   : "a shell and ";

    if (advice->for_earlier_attempt)
        document_fact(report->document, "Request",
                      "%s per node (%s in an earlier attempt, plus %d%%)%s", advice->flag.text,
                      format_size(advice->to_cover).text, ADVICE_MARGIN_PERCENT, doubt);
    else
        document_fact(report->document, "Request", "%s per node (%s%s on %s%s, plus %s%d%%)%s",
                      advice->flag.text, report_amount(report, need->used).text,
                      advice->parts.measure == MEASURE_RSS ? " of RSS" : "", need->host,
                      advice->with_daemon ? " with its daemon" : "", allowed, ADVICE_MARGIN_PERCENT,
                      doubt);
    headline(report, figures, advice->flag.text, phrase_of("per node%s", doubt).text);
}

static void add_earlier_peak(struct report *report, const struct allowance *earlier)
{
    if (earlier->host)
        document_fact(report->document, "Earlier peak",
                      "%s on %s before we attached, if its ranks' high-water marks came together",
                      report_amount(report, earlier->used).text, earlier->host);
}

static void add_room(struct report *report, const struct figures *figures,
                     const struct advice *advice)
{
    const struct allowance *room = &advice->headroom, *reserved = &advice->reserved;

    if (room->host)
        document_fact(
            report->document, "Headroom", "%s%s of %s %s on %s (%s used%s%s)",
            room->used.partial ? "at most " : "",
            format_figure(allowance_left(room), room->used.estimated, false).text,
            room->is_cgroup        ? "the cgroup's"
            : room->is_reservation ? "the reserved"
                                   : "the host's",
            format_size(room->limit).text, room->host, report_amount(report, room->used).text,
            room->other < TRIFLE_MIB * MIB ? ""
                                           : phrase_of(", %s %s", format_size(room->other).text,
                                                       room->is_cgroup ? "by others" : "of hugetlb")
                                                 .text,
            room->cache > 0
                ? phrase_of(", and %s of page cache", format_size(room->cache).text).text
                : "");
    if (reserved->host)
        document_fact(report->document, "Reserved", "%s on %s, of which %s (%.0f%%) was %s",
                      format_size(reserved->limit).text, reserved->host,
                      report_amount(report, reserved->used).text, allowance_percent_used(reserved),
                      figures->snapshot ? "in use" : "used");
}

static void add_timeline(struct report *report, const struct figures *peak)
{
    const struct job *job = report->job;
    const struct host_figures *host = peak->largest_host;

    if (!job_has_curves(job))
        return;
    document_timeline(report->document, "Timeline", &job->series[SERIES_RANKS].curve,
                      job->duration_ms, report->for_page ? job_chart(job) : NULL)
        ->detail |= job->too_short;
    report->document->extra = EXTRA_LARGEST;
    if (host && peak->hosts_with_ranks > 1)
        document_fact(report->document, "Largest host", "%s at %s on %s",
                      report_amount(report, host->ranks.total).text,
                      format_duration(host->series[SERIES_RANKS].peak.time_ms).text, host->name);
}

static void add_largest_ranks(struct report *report, const struct figures *figures)
{
    const struct rank_totals *totals = &figures->ranks;
    struct rank_amount ranks[BRIEF_RANKS];
    size_t room = !figures->snapshot ? BRIEF_RANKS : totals->count > 1 ? 1 : 0;
    size_t count = room ? figures_largest_ranks(figures, ranks, room) : 0;

    for (size_t i = 0; i < count; i++) {
        const struct rank_amount *rank = &ranks[i];
        const char *label = i ? "" : count > 1 ? "Largest ranks" : "Largest rank";
        struct phrase size = report_amount(report, rank->pss);
        struct phrase name =
            format_rank(rank->rank, figures_step_label(figures, rank->step), rank->node->host);

        if (rank->history)
            document_fact(
                report->document, label, "%s at %s, %s (RSS %s%s)", size.text,
                format_duration(rank->history->peak.time_ms).text, name.text,
                format_size(rank->history->peak.rss).text,
                format_outside_pss(rank->history->extras->swap, rank->history->extras->hugetlb)
                    .text);
        else
            document_fact(report->document, label, "%s, %s%s", size.text, name.text,
                          totals->total.partial ? ", among those measured" : "");
        if (i == 0)
            headline(report, figures, size.text, name.text);
    }
    if (totals->compared > 1 && isfinite(totals->imbalance))
        document_fact(report->document, "Imbalance", "%.2fx (largest rank%s over the mean, %s)",
                      totals->imbalance, figures->snapshot ? "" : "'s peak",
                      format_size(totals->mean.bytes).text);
    if (count > 0 && totals->peers < totals->count)
        document_fact(report->document, "", "The script counts only in totals.");
}

static void add_daemons(struct report *report, const struct figures *figures)
{
    const struct daemon_totals *daemons = &figures->daemons;
    const struct host_figures *host = figures->largest_daemon_host;
    double percent = 100 * figures->daemon_share;

    if (!figures->snapshot && host)
        document_fact(report->document, "Daemons", "peak %s on %s%s",
                      report_amount(report, host->daemons.total).text, host->name,
                      daemons->read > host->daemons.read ? ", and no more on any other host" : "");
    if (!figures->snapshot || daemons->count == 0)
        return;
    if (daemons->total.bytes == UNKNOWN)
        document_fact(report->document, "Daemons", "PSS unknown");
    else if (!isfinite(percent))
        document_fact(report->document, "Daemons", "%s", amount_phrase(daemons->total).text);
    else
        document_fact(report->document, "Daemons", "%s, %s%.1f%% of ranks and daemons together",
                      amount_phrase(daemons->total).text, percent < 0.1 ? "under " : "",
                      fmax(percent, 0.1));
}

static void add_outside_pss(struct report *report, const char *label, const char *owners,
                            struct amount amount)
{
    if (amount.bytes > 0)
        document_fact(report->document, label, "%s more in %s, which PSS leaves out",
                      amount_phrase(amount).text, owners);
}

static void add_peak_outside_pss(struct report *report, const struct figures *peak,
                                 const char *label, enum series_name name)
{
    const struct moment *most = &report->job->series[name].peak;
    struct label size = format_size(most->pss);

    if (most->pss < MIB)
        return;
    document_fact(report->document, label, "%s more in ranks at %s, which PSS leaves out",
                  size.text, format_duration(most->time_ms).text);
    headline(report, peak, size.text, "beside PSS");
    if (name == SERIES_HUGETLB && advice_for(peak).parts.hugetlb <= 0)
        document_fact(report->document, "",
                      "A request need not cover it: no memory cgroup is charged for it here.");
}

static void add_cost(struct report *report)
{
    const struct job_cost *cost = &report->job->cost;
    double percent = 100 * cost->core_share;
    struct phrase walks = {""}, collector = {""};

    if (!isfinite(percent) || report->job->too_short)
        return;
    if (cost->walks >= 0)
        walks = phrase_of(", %" PRId64 " reading%s", cost->walks, plural((size_t)cost->walks));
    if (cost->collector_cpu_us >= 0)
        collector = phrase_of("; collector %s CPU",
                              format_duration((cost->collector_cpu_us + 999) / 1000).text);
    document_fact(report->document, "Our cost", "%s%.2f%% of a core per node%s%s",
                  percent < 0.01 ? "under " : "", fmax(percent, 0.01), walks.text, collector.text);
}

/* A page has the notices at its top. */
static void add_troubles(struct report *report, const struct figures *peak)
{
    if (!report->for_page) {
        add_findings(report);
        add_unseen(report, peak);
        add_scheduler_kill(report);
        add_incidents(report);
    }
    add_growing_ranks(report, peak, false);
    add_growing_ranks(report, peak, true);
}

static void add_peak_facts(struct report *report, const struct figures *peak,
                           const struct advice *advice)
{
    const struct job *job = report->job;

    if (job->record->run.hosts)
        add_job(report);
    if (job_has_curves(job))
        add_peak(report, peak);
    else
        add_no_peak(report);
    if (job->watched)
        add_request(report, peak, advice);
    add_troubles(report, peak);
    add_peak_steps(report, peak);
    add_peak_outside_pss(report, peak, "Swap", SERIES_SWAP);
    add_peak_outside_pss(report, peak, "Hugetlb", SERIES_HUGETLB);
    if (job->unseen_peak)
        document_fact(report->document, "Unseen peak",
                      "one of the ranks that ended together on %s reached an RSS of %s between "
                      "samples",
                      job->unseen_peak->node->host, format_size(job->unseen_peak->unseen_rss).text);
    add_earlier_peak(report, &advice->earlier);
    if (job->watched)
        add_request_detail(report, advice);
    document_gap(report->document);
    report->document->extra = EXTRA_TIMELINE;
    add_room(report, peak, advice);
    add_timeline(report, peak);
    add_largest_ranks(report, peak);
    report->document->extra = EXTRA_COST;
    add_daemons(report, peak);
    add_cost(report);
    report->document->extra = EXTRA_NONE;
}

void add_facts(struct report *report, const struct figures *figures)
{
    struct advice advice = advice_for(figures);

    if (!figures->snapshot) {
        add_peak_facts(report, figures, &advice);
        return;
    }
    add_total(report, figures);
    add_earlier_peak(report, &advice.earlier);
    if (advice.reserved.host) {
        add_request(report, figures, &advice);
        add_request_detail(report, &advice);
    }
    add_room(report, figures, &advice);
    add_largest_ranks(report, figures);
    add_daemons(report, figures);
    add_outside_pss(report, "Swap", "ranks", figures->ranks.swap);
    add_outside_pss(report, "Swap", "daemons", figures->daemons.swap);
    add_outside_pss(report, "Hugetlb", "ranks", figures->ranks.hugetlb);
    add_outside_pss(report, "Hugetlb", "daemons", figures->daemons.hugetlb);
}
