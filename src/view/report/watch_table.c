#include "view/report/watch_table.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/advice.h"
#include "base/alloc.h"
#include "base/buffer.h"
#include "view/phrase.h"
#include "view/prose.h"
#include "view/report/caveats.h"
#include "view/report/watch_lists.h"
#include "view/sparkline.h"

enum {
    BRIEF_RANKS = 3,
    BRIEF_GROWING = 2
};

struct page {
    FILE *out;
    const struct timeline *timeline;
    bool in_full;
    bool has_estimate; /* a figure was marked, so the legend is due */
};

static struct phrase figure(struct page *page, int64_t bytes, bool estimated, bool partial)
{
    page->has_estimate |= estimated && bytes != UNKNOWN;
    return format_figure(bytes, estimated, partial);
}

static struct phrase pss_of(struct page *page, const struct moment *moment)
{
    return figure(page, moment->pss, moment_is_estimate(moment), moment->partial);
}

static struct phrase use_of(struct page *page, const struct allowance *allowance)
{
    return figure(page, allowance->used, allowance->estimated, allowance->partial);
}

static void print_title(const struct page *page)
{
    static const char *const endings[] = {[OUTCOME_UNKNOWN] = "the job's end is not recorded",
                                          [OUTCOME_ABORTED] = "the job was ended",
                                          [OUTCOME_FINISHED] = "the job finished",
                                          [OUTCOME_FAILED] = "the job failed",
                                          [OUTCOME_LIMIT] = "a limit ended the job"};
    const struct timeline *timeline = page->timeline;
    const struct end *end = &timeline->record->end;
    size_t ranks = timeline_count_peers(timeline, timeline->ranks, timeline->rank_count);
    char status[32] = "";

    if (end->outcome == OUTCOME_FAILED && end->exit_status > 0)
        snprintf(status, sizeof status, " with status %" PRId32, end->exit_status);
    prose_print(page->out, NULL, "Memory (PSS)%s%s: %zu rank%s, %zu host%s; %s%s",
                timeline->duration_ms < 0 ? "" : " over ",
                timeline->duration_ms < 0 ? "" : format_duration(timeline->duration_ms).text, ranks,
                plural(ranks), timeline->host_count, plural(timeline->host_count),
                endings[end->outcome], status);
    putc('\n', page->out);
}

static void print_no_peak(struct page *page)
{
    const struct timeline *timeline = page->timeline;
    const struct record *record = timeline->record;
    int64_t rss = UNKNOWN;

    if (timeline->lacks_all_ranks && timeline->has_command) {
        prose_print(page->out, "Peak", "unknown: no rank reported");
        prose_print(page->out, "Script", "peak %s, without what it launched",
                    pss_of(page, &timeline->ranks[0]->peak).text);
        return;
    }
    if (timeline->unsampled_ranks < timeline->rank_count)
        prose_print(page->out, "Peak", "unknown: no rank's PSS could be read");
    else if (record->end.outcome == OUTCOME_UNKNOWN ||
             (record->gap_count > 0 &&
              timeline->duration_ms > 10 * record->run.sampling.interval_ms))
        prose_print(page->out, "Peak", "unknown: no sample of a rank was recorded");
    else
        prose_print(page->out, "Peak",
                    "unknown: the job ended before any rank was sampled (the interval is %s)",
                    format_duration(record->run.sampling.interval_ms).text);
    for (size_t i = 0; i < timeline->rank_count; i++)
        rss = max64(rss, timeline->ranks[i]->peak.rss);
    if (rss > 0)
        prose_print(page->out, "Largest RSS", "%s in one rank", format_size(rss).text);
}

static void print_peak(struct page *page)
{
    const struct timeline *timeline = page->timeline;
    const struct host_history *largest = timeline->hosts;
    size_t used = 0;

    prose_print(page->out, "Peak", "%s at %s%s; mean %s", pss_of(page, &timeline->peak).text,
                format_duration(timeline->peak.time_ms).text,
                timeline->peak.quality == POINT_SPIKE ? ", a spike between samples" : "",
                figure(page, timeline->statistics.pss.mean, false, timeline->peak.partial).text);
    if (timeline_is_too_short(timeline))
        prose_print(page->out, "Too short",
                    "the ranks ended within one interval (%s), so the true peak may be higher; a "
                    "shorter --interval would see more",
                    format_duration(timeline->record->run.sampling.interval_ms).text);
    else
        sparkline_print(page->out, "Timeline", &timeline->curve, timeline->duration_ms);
    for (size_t i = 0; i < timeline->host_count; i++) {
        used += timeline->hosts[i].rank_count > 0;
        if (timeline->hosts[i].peak.pss > largest->peak.pss)
            largest = &timeline->hosts[i];
    }
    if (used > 1)
        prose_print(page->out, "Largest host", "%s at %s on %s", pss_of(page, &largest->peak).text,
                    format_duration(largest->peak.time_ms).text, largest->name);
}

/* Both orders leave ties as the timeline has them, by step and number. */
struct placing {
    double value;
    size_t index;
};

static int compare_placings(const void *left, const void *right)
{
    const struct placing *a = left;
    const struct placing *b = right;

    if (a->value != b->value)
        return a->value > b->value ? -1 : 1;
    return compare64((int64_t)a->index, (int64_t)b->index);
}

static void print_largest_ranks(struct page *page)
{
    const struct timeline *timeline = page->timeline;
    struct placing *order = NULL;
    size_t count = 0;

    for (size_t i = 0; i < timeline->rank_count; i++)
        if (timeline_compares(timeline, timeline->ranks[i]))
            *XAPPEND(order, count) = (struct placing){(double)timeline->ranks[i]->peak.pss, i};
    SORT(order, count, compare_placings);
    for (size_t i = 0; i < count && i < BRIEF_RANKS; i++) {
        const struct history *rank = timeline->ranks[order[i].index];
        const char *label = count > 1 ? "Largest ranks" : "Largest rank";

        prose_print(page->out, i ? "" : label, "%s at %s, %s (RSS %s)",
                    pss_of(page, &rank->peak).text, format_duration(rank->peak.time_ms).text,
                    history_name(timeline, rank).text, format_size(rank->peak.rss).text);
    }
    if (isfinite(timeline->imbalance))
        prose_print(page->out, "Imbalance", "%.2fx (largest rank's peak over the mean, %s)",
                    timeline->imbalance, format_size(timeline->mean_rank_peak).text);
    if (count > 0 && timeline->has_launched_steps && timeline->has_command)
        prose_print(page->out, "", "Step '%s' counts only in totals.", STEP_COMMAND);
    free(order);
}

static void print_daemons(struct page *page)
{
    const struct host_history *largest = NULL;
    size_t count = 0;

    for (size_t i = 0; i < page->timeline->host_count; i++) {
        const struct host_history *host = &page->timeline->hosts[i];

        if (host->daemon_peak.pss < 0)
            continue;
        if (count++ == 0 || host->daemon_peak.pss > largest->daemon_peak.pss)
            largest = host;
    }
    if (largest)
        prose_print(page->out, "Daemons", "peak %s on %s%s",
                    pss_of(page, &largest->daemon_peak).text, largest->name,
                    count > 1 ? ", and no more on any other host" : "");
}

/* In the shortest unit of time that makes it a MiB or more. */
static struct phrase format_rate(double per_second)
{
    struct phrase phrase;
    double seconds = per_second >= MIB ? 1 : per_second * 60 >= MIB ? 60 : 3600;
    const char *unit = seconds == 1 ? "a second" : seconds == 60 ? "a minute" : "an hour";

    snprintf(phrase.text, sizeof phrase.text, "%s %s",
             format_size((int64_t)fmin(per_second * seconds, 0x1p62)).text, unit);
    return phrase;
}

static void print_growing(const struct page *page)
{
    const struct timeline *timeline = page->timeline;
    struct placing *order = NULL;
    size_t count = 0;

    for (size_t i = 0; i < timeline->rank_count; i++)
        if (timeline->ranks[i]->growth > 0)
            *XAPPEND(order, count) = (struct placing){timeline->ranks[i]->growth, i};
    SORT(order, count, compare_placings);
    size_t shown = page->in_full || count <= BRIEF_GROWING ? count : BRIEF_GROWING - 1;
    for (size_t i = 0; i < shown; i++)
        prose_print(page->out, i ? "" : "Growing", "%s, by %s until its end",
                    history_name(timeline, timeline->ranks[order[i].index]).text,
                    format_rate(order[i].value).text);
    if (shown < count)
        prose_print(page->out, "", "and %zu more ranks, the slowest by %s", count - shown,
                    format_rate(order[count - 1].value).text);
    free(order);
}

static void print_unseen(const struct page *page)
{
    const struct node_history *largest = NULL;

    for (size_t i = 0; i < page->timeline->node_count; i++)
        if (page->timeline->nodes[i].unseen_rss > (largest ? largest->unseen_rss : 0))
            largest = &page->timeline->nodes[i];
    if (largest)
        prose_print(page->out, "Unseen peak",
                    "one of the ranks that ended together on %s reached an RSS of %s between "
                    "samples",
                    largest->node->host, format_size(largest->unseen_rss).text);
}

static void print_headroom(struct page *page, const struct allowance *room)
{
    char cache[64] = "";

    if (!room->host)
        return;
    if (room->cache > 0)
        snprintf(cache, sizeof cache, ", and %s of page cache", format_size(room->cache).text);
    prose_print(page->out, "Headroom", "%s%s of %s %s on %s (%s used%s)",
                room->partial ? "at most " : "",
                figure(page, max64(room->limit - room->used, 0), room->estimated, false).text,
                room->is_cgroup ? "the cgroup's" : "the host's", format_size(room->limit).text,
                room->host, use_of(page, room).text, cache);
}

static void print_advice(struct page *page)
{
    struct advice advice = advice_of(page->timeline);
    const struct allowance *reserved = &advice.reserved;

    print_headroom(page, &advice.headroom);
    if (reserved->host)
        prose_print(page->out, "Reserved", "%s on %s, of which %s (%.0f%%) was used",
                    format_size(reserved->limit).text, reserved->host, use_of(page, reserved).text,
                    100 * (double)reserved->used / (double)reserved->limit);
    if (advice.basis == ADVICE_UNSEEN)
        prose_print(page->out, "Request", "no advice, as part of the job may be unseen");
    else if (advice.basis == ADVICE_STOPPED)
        prose_print(page->out, "Request", "no advice: the job was stopped at %s on %s",
                    use_of(page, &advice.need).text, advice.need.host);
    else if (advice.basis != ADVICE_NONE)
        prose_print(page->out, "Request", "%s per node (%s on %s%s, plus %d%%)%s", advice.flag.text,
                    use_of(page, &advice.need).text, advice.need.host,
                    advice.with_daemon ? " with its daemon" : "", ADVICE_MARGIN_PERCENT,
                    advice_doubt(&advice, page->timeline->record));
}

static void print_cost(const struct page *page)
{
    const struct cost *cost = &page->timeline->cost;
    double percent = 100 * cost->core_share;
    struct buffer text = {0};

    if (!isfinite(percent) || timeline_is_too_short(page->timeline))
        return;
    buffer_printf(&text, "%s%.2f%% of a core per node", percent < 0.01 ? "under " : "",
                  fmax(percent, 0.01));
    if (cost->walks >= 0)
        buffer_printf(&text, ", %" PRId64 " reading%s", cost->walks, plural((size_t)cost->walks));
    if (cost->collector_cpu_us >= 0)
        buffer_printf(&text, "; collector %s CPU",
                      format_duration((cost->collector_cpu_us + 999) / 1000).text);
    prose_print(page->out, "Our cost", "%s", buffer_text(&text));
    buffer_release(&text);
}

void watch_table_print(FILE *out, const struct timeline *timeline,
                       const struct report_options *options)
{
    struct page page = {out, timeline, options->every_host || options->every_rank, false};

    print_title(&page);
    if (options->every_rank && timeline->rank_count > 0)
        page.has_estimate |= watch_list_ranks(out, timeline);
    if (page.in_full && timeline->host_count > 0)
        page.has_estimate |= watch_list_hosts(out, timeline);
    if (timeline->peak.pss == UNKNOWN)
        print_no_peak(&page);
    else
        print_peak(&page);
    print_largest_ranks(&page);
    print_unseen(&page);
    print_daemons(&page);
    print_growing(&page);
    print_advice(&page);
    print_cost(&page);
    caveats_of_timeline(out, timeline, page.in_full);
    if (page.has_estimate)
        prose_print(out, NULL, "~ marks an estimate: PSS was not read at that very time.");
}
