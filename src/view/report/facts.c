/* The labelled lines under a report's title. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/request.h"
#include "analysis/runs/summary.h"
#include "base/text.h"
#include "view/report/sections.h"

enum {
    BRIEF_RANKS = 3,
    BRIEF_GROWING = 2,
    TRIFLE_DIVISOR = 20, /* a part of the need is not shown if it is less than this share */
    TRIFLE_MIB = 8       /* or this size */
};

static struct phrase growth_of(const struct history *rank, bool of_gpu)
{
    return format_rate(of_gpu ? rank->extras->gpu->growth : rank->growth);
}

static void add_growing_ranks(struct report *report, const struct figures *peak, bool of_gpu)
{
    const struct job *job = report->job;
    struct document *document = report->document;
    struct history *const *ranks = of_gpu ? job->gpu_growing : job->growing;
    size_t count = of_gpu ? job->gpu_growing_count : job->growing_count;
    size_t shown = report->in_full || count <= BRIEF_GROWING ? count : BRIEF_GROWING - 1;

    for (size_t i = 0; i < shown; i++) {
        const struct history *rank = ranks[i];
        const struct process_use *grower = of_gpu ? NULL : history_grower(rank);
        struct phrase name =
            format_rank(rank->rank, figures_step_label(peak, rank->step), rank->node->host);
        bool goes_on = rank->ended_ms == UNKNOWN && job->ending == ENDING_UNKNOWN;

        document_warning(document,
                         i        ? ""
                         : of_gpu ? "GPU growing"
                                  : "Growing",
                         "%s, by %s %s", name.text, growth_of(rank, of_gpu).text,
                         goes_on ? "so far" : "until its end");
        if (i == 0)
            add_headline(report, peak, growth_of(rank, of_gpu).text, name.text);
        if (grower)
            document_warning(document, "", "in its process %d, %s, by %s", (int)grower->pid,
                             grower->command ? grower->command : "unnamed",
                             format_rate((double)grower->growth).text);
    }
    if (shown < count)
        document_fact(document, "", "and %zu more ranks, the slowest by %s", count - shown,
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
    add_headline(report, peak, size.text,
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

/* A scheduler's number for a step is of use to its user; Open MPI's for a job is not. */
static struct phrase name_step(const struct report *report, const struct figures *peak,
                               const struct step_share *share)
{
    const struct run *run = &report->job->record->run;
    const char *step = share->largest.step ? share->largest.step : "?";
    bool is_numbered =
        run->scheduler_job && text_starts_with(step, phrase_of("%s.", run->scheduler_job).text);

    if (text_equal(step, STEP_COMMAND))
        return phrase_of("the %s", run->hosts                 ? "batch script"
                                   : peak->has_launched_steps ? "script"
                                                              : "command");
    return phrase_of("%.100s (%s%zu rank%s)", report_step(report, step),
                     is_numbered ? phrase_of("step %.100s, ", step).text : "", share->rank_count,
                     plural(share->rank_count));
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
        struct phrase step = name_step(report, peak, &shares[i]);

        if (shares[i].pss.bytes < 0) {
            document_fact(report->document, i ? "" : "Running then", "%s", step.text);
            continue;
        }
        document_fact(report->document, i ? "" : "Peak made by", "%s in %s",
                      report_amount(report, shares[i].pss).text, step.text);
        if (i == 0 && process && process->command &&
            rank->pss.bytes >= rank->history->peak.pss / 10 * 9)
            document_fact(report->document, "", "whose largest process, %s on %s, reached %s",
                          process->command, rank->node->host,
                          format_figure(process->peak, process->peak_estimated, false).text);
    }
    free(shares);
}

static void add_job(struct document *document, const struct run *run)
{
    const char *id = run->array_element ? run->array_element : run->scheduler_job;

    document_fact(document, "Job", "%s", id ? id : "unknown");
    if (run->user)
        document_append(document, " of %s", run->user);
    if (run->command && *run->command)
        document_append(document, ", named %s", run->command);
    if (run->restart > 0)
        document_append(document, "; attempt %" PRId64, (int64_t)run->restart + 1);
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
    add_headline(report, figures, amount_phrase(ranks->total).text,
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
    bool is_news = false;

    for (size_t i = 1; i < COUNT_OF(parts); i++)
        is_news |= is_notable(need, parts[i].bytes);
    if (is_news)
        document_fact(report->document, "Made of", "%s ranks",
                      format_figure(need->ranks, need->total.estimated, false).text);
    for (size_t i = 0; is_news && i < COUNT_OF(parts); i++)
        if (is_notable(need, parts[i].bytes))
            document_append(report->document, ", %s %s", format_size(parts[i].bytes).text,
                            parts[i].name);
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
    if (is_notable(need, need->reclaimable)) {
        document_fact(report->document, "Reclaimable", "%s of the need is clean files or freed",
                      format_size(need->reclaimable).text);
        if (*advice->least_flag.text)
            document_append(report->document, "; %s %s also run, perhaps slower",
                            advice->least_flag.text,
                            need->measure == MEASURE_CGROUP ? "would" : "may");
    }
    if (*advice->rss_flag.text)
        document_warning(report->document, "Note",
                         "%s did not say how it enforces memory; if it kills on RSS, ask for %s",
                         scheduler, advice->rss_flag.text);
}

static void add_forecast(struct report *report, const struct forecast *forecast)
{
    const struct allowance *room = &forecast->room;
    struct phrase limit = phrase_of("%s (%s)", allowance_name(room), format_size(room->limit).text);

    document_warning(report->document, "Forecast", "%s grows by %s", room->host,
                     format_rate(forecast->rate).text);
    if (forecast->left_ms == 0)
        document_append(report->document, ", and has reached %s", limit.text);
    else if (forecast->left_ms != UNKNOWN)
        document_append(report->document, ", and %s %s in %s",
                        report->job->ending == ENDING_UNKNOWN ? "reaches" : "would have reached",
                        limit.text, rough_time(forecast->left_ms, true).text);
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
    add_headline(report, figures, advice->flag.text, phrase_of("per node%s", doubt).text);
}

static void add_headroom(struct report *report, const struct allowance *room)
{
    const char *owner = room->is_cgroup ? "cgroup's" : room->is_reservation ? "reserved" : "host's";

    document_fact(report->document, "Headroom", "%s%s of the %s %s on %s (%s used",
                  room->used.partial ? "at most " : "",
                  format_figure(allowance_left(room), room->used.estimated, false).text, owner,
                  format_size(room->limit).text, room->host,
                  report_amount(report, room->used).text);
    if (room->other >= TRIFLE_MIB * MIB)
        document_append(report->document, ", %s %s", format_size(room->other).text,
                        room->is_cgroup ? "by others" : "of hugetlb");
    if (room->cache > 0)
        document_append(report->document, ", and %s of page cache", format_size(room->cache).text);
    document_append(report->document, ")");
}

static void add_room(struct report *report, const struct figures *figures,
                     const struct advice *advice)
{
    const struct allowance *reserved = &advice->reserved;

    if (advice->headroom.host)
        add_headroom(report, &advice->headroom);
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
        const struct history *history = rank->history;
        const char *label = i ? "" : count > 1 ? "Largest ranks" : "Largest rank";
        struct phrase size = report_amount(report, rank->pss), name = rank_name(figures, rank);

        if (history)
            document_fact(report->document, label, "%s at %s, %s (RSS %s%s)", size.text,
                          format_duration(history->peak.time_ms).text, name.text,
                          format_size(history->peak.rss).text,
                          format_outside_pss(history->extras->swap, history->extras->hugetlb).text);
        else
            document_fact(report->document, label, "%s, %s%s", size.text, name.text,
                          totals->total.partial ? ", among those measured" : "");
        if (i == 0)
            add_headline(report, figures, size.text, name.text);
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
    if (figures->snapshot && daemons->count > 0)
        document_fact(report->document, "Daemons", "%s",
                      daemons->total.bytes == UNKNOWN ? "PSS unknown"
                                                      : amount_phrase(daemons->total).text);
    if (figures->snapshot && daemons->count > 0 && isfinite(percent))
        document_append(report->document, ", %s%.1f%% of ranks and daemons together",
                        percent < 0.1 ? "under " : "", fmax(percent, 0.1));
}

/* Swap or hugetlb: a snapshot's of its ranks and of its daemons, or the most that the ranks had. */
static void add_outside_pss(struct report *report, const struct figures *figures,
                            enum series_name name, const struct advice *advice)
{
    bool is_swap = name == SERIES_SWAP;
    const char *label = is_swap ? "Swap" : "Hugetlb";
    const struct moment *most = &report->job->series[name].peak;
    const struct amount held[] = {is_swap ? figures->ranks.swap : figures->ranks.hugetlb,
                                  is_swap ? figures->daemons.swap : figures->daemons.hugetlb};

    for (size_t i = 0; figures->snapshot && i < COUNT_OF(held); i++)
        if (held[i].bytes > 0)
            document_fact(report->document, label, "%s more in %s, which PSS leaves out",
                          amount_phrase(held[i]).text, i ? "daemons" : "ranks");
    if (figures->snapshot || most->pss < MIB)
        return;
    document_fact(report->document, label, "%s more in ranks at %s, which PSS leaves out",
                  format_size(most->pss).text, format_duration(most->time_ms).text);
    add_headline(report, figures, format_size(most->pss).text, "beside PSS");
    if (!is_swap && advice->parts.hugetlb <= 0)
        document_fact(report->document, "",
                      "A request need not cover it: no memory cgroup is charged for it here.");
}

static void add_cost(struct report *report)
{
    const struct job_cost *cost = &report->job->cost;
    double percent = 100 * cost->core_share;

    if (!isfinite(percent) || report->job->too_short)
        return;
    document_fact(report->document, "Our cost", "%s%.2f%% of a core per node",
                  percent < 0.01 ? "under " : "", fmax(percent, 0.01));
    if (cost->walks >= 0)
        document_append(report->document, ", %" PRId64 " reading%s", cost->walks,
                        plural((size_t)cost->walks));
    if (cost->collector_cpu_us >= 0)
        document_append(report->document, "; collector %s CPU",
                        format_duration((cost->collector_cpu_us + 999) / 1000).text);
}

/* What went wrong in a watched run, and what made its peak. */
static void add_course(struct report *report, const struct figures *peak)
{
    const struct node_history *unseen = report->job->unseen_peak;

    if (!report->for_page)
        add_troubles(report, peak);
    add_growing_ranks(report, peak, false);
    add_growing_ranks(report, peak, true);
    add_peak_steps(report, peak);
    if (unseen)
        document_fact(
            report->document, "Unseen peak",
            "one of the ranks that ended together on %s reached an RSS of %s between samples",
            unseen->node->host, format_size(unseen->unseen_rss).text);
}

void add_facts(struct report *report, const struct figures *figures)
{
    const struct job *job = report->job;
    struct advice advice = advice_for(figures);
    bool at_peak = !figures->snapshot,
         advises = at_peak ? job->watched : advice.reserved.host != NULL;

    if (at_peak && job->record->run.hosts)
        add_job(report->document, &job->record->run);
    if (!at_peak)
        add_total(report, figures);
    else if (job_has_curves(job))
        add_peak(report, figures);
    else
        add_no_peak(report);
    if (advises)
        add_request(report, figures, &advice);
    if (at_peak)
        add_course(report, figures);
    add_outside_pss(report, figures, SERIES_SWAP, &advice);
    add_outside_pss(report, figures, SERIES_HUGETLB, &advice);
    if (advice.earlier.host)
        document_fact(report->document, "Earlier peak",
                      "%s on %s before we attached, if its ranks' high-water marks came together",
                      report_amount(report, advice.earlier.used).text, advice.earlier.host);
    if (advises)
        add_request_detail(report, &advice);
    if (at_peak)
        document_gap(report->document);
    report->document->extra = EXTRA_TIMELINE;
    add_room(report, figures, &advice);
    if (at_peak && job_has_curves(job))
        add_timeline(report, figures);
    add_largest_ranks(report, figures);
    report->document->extra = at_peak ? EXTRA_COST : EXTRA_TIMELINE;
    add_daemons(report, figures);
    if (at_peak)
        add_cost(report);
    report->document->extra = EXTRA_NONE;
}
