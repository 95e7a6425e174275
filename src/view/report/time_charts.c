/* The charts of memory over time. */
#include <math.h>
#include <stdlib.h>

#include "analysis/extremes.h"
#include "analysis/request.h"
#include "view/report/sections.h"

enum {
    NAMED_HOSTS = 6, /* one for each colour */
    ENVELOPE_CELLS = 400,
    MAX_RULES = 200,
    MAX_DOTS = 256,
    NAMED_DOTS = 8,
    FAR_LIMIT = 4 /* times the peak: drawing a higher limit would flatten the curve */
};

int64_t chart_end_ms(const struct job *job)
{
    const struct curve *curve = &job->series[SERIES_RANKS].curve;

    return max64(max64(job->duration_ms, 1), curve->moments[curve->count - 1].time_ms);
}

struct chart *time_chart(const char *title, const char *measure)
{
    return chart_create(title, (struct axis){"Time", AXIS_MILLISECONDS, .from_zero = true},
                        (struct axis){measure, AXIS_BYTES, .from_zero = true});
}

static void add_curve(struct chart *chart, const struct job *job, const struct curve *curve)
{
    chart_curve(chart, curve, min64(curve->known_ms, chart_end_ms(job)));
}

static void add_events(struct chart *chart, const struct job *job)
{
    const struct record *record = job->record;

    chart_include(chart, (double)chart_end_ms(job), NAN);
    for (size_t i = 0; i < job->incident_count && i < MAX_RULES; i++)
        chart_rule(chart, RULE_VERTICAL, plottable(job->incidents[i]->time_ms), COLOUR_RED,
                   job->incidents[i]->kind == INCIDENT_OOM      ? "out of memory"
                   : job->incidents[i]->kind == INCIDENT_KILLED ? "killed"
                                                                : "limit passed");
    for (size_t i = 0; i < record->snapshot_count; i += record->snapshot_count / MAX_RULES + 1) {
        const struct round *round = &record->snapshots[i].round;

        if (!snapshot_is_near_peak(&record->snapshots[i]))
            chart_rule(chart, RULE_VERTICAL, plottable(round->time_ms), COLOUR_GREY,
                       round->mark ? round->mark : "snapshot");
    }
}

/* A limit that is too high to draw goes in the legend. */
static void add_limit(struct chart *chart, const char *name, int64_t limit, int64_t peak)
{
    if (limit <= 0)
        return;
    bool far = limit / FAR_LIMIT > peak;
    struct phrase label =
        phrase_of("%s: %s%s", name, format_size(limit).text, far ? ", off the scale" : "");

    if (far) {
        chart_series(chart, SERIES_DASHED, COLOUR_RED, label.text);
        chart_point(chart, 0, NAN);
    } else {
        chart_rule(chart, RULE_HORIZONTAL, (double)limit, COLOUR_RED, label.text);
        chart_include(chart, NAN, (double)limit * 1.1); /* room for the marks' names */
    }
}

/* A total over time, with the job's events and a dot at its peak. */
static void add_total(struct chart *chart, const struct job *job, enum colour colour,
                      const struct curve *curve, int64_t peak_ms, struct amount peak)
{
    add_events(chart, job);
    chart_series(chart, SERIES_AREA, colour, NULL);
    add_curve(chart, job, curve);
    chart_series(chart, SERIES_DOTS, colour, NULL);
    chart_qualify(chart, qualifier_of(peak.estimated, peak.partial));
    chart_labelled_point(chart, plottable(peak_ms), plottable(peak.bytes),
                         phrase_of("peak %s", amount_phrase(peak).text).text, true);
}

struct chart *job_chart(const struct job *job)
{
    static const char *const labels[SERIES_COUNT] = {[SERIES_CHARGE] =
                                                         "charged to its cgroups, without cache",
                                                     [SERIES_SWAP] = "swap",
                                                     [SERIES_HUGETLB] = "hugetlb"};
    const struct sum *all = &job->series[SERIES_RANKS];
    struct amount peak = amount_at(&all->peak);
    struct chart *chart = time_chart(job->record->snapshot_count < MAX_RULES
                                         ? "The job: all ranks together"
                                         : "The job: all ranks together, with some of the marks",
                                     "PSS");

    add_total(chart, job, COLOUR_BLUE, &all->curve, all->peak.time_ms, peak);
    for (enum series_name name = SERIES_CHARGE; name < SERIES_COUNT; name++) {
        if (job->series[name].peak.pss <= 0)
            continue;
        chart_series(chart, SERIES_STEP, colour_of(1 + name - SERIES_CHARGE), labels[name]);
        add_curve(chart, job, &job->series[name].curve);
    }
    add_limit(chart, "job limit", job->record->run.sampling.limits.job, peak.bytes);
    return chart;
}

struct chart *gpu_chart(const struct job *job, const struct gpu_figures *peak)
{
    const struct rank_amount *largest = &peak->largest;
    struct chart *chart = time_chart("GPU memory: all ranks together", "GPU memory");

    add_total(chart, job, COLOUR_GREEN, &peak->curve, peak->time_ms, peak->total);
    if (peak->users > 1) {
        const struct curve *curve = &largest->history->extras->gpu->curve;

        chart_series(
            chart, SERIES_STEP, COLOUR_PURPLE,
            phrase_of("the largest: %s", format_rank(largest->rank, NULL, largest->node->host).text)
                .text);
        chart_curve(chart, curve, curve->ended_ms != UNKNOWN ? curve->ended_ms : curve->known_ms);
    }
    add_limit(chart, "limit of each rank", job->record->run.sampling.limits.gpu, peak->total.bytes);
    return chart;
}

/* The highest and the lowest of all hosts at each time, so that none lies outside what is drawn. */
static void add_envelope(struct chart *chart, const struct job *job)
{
    const struct moment *cells[ENVELOPE_CELLS];
    double low[ENVELOPE_CELLS], high[ENVELOPE_CELLS];
    bool estimated[ENVELOPE_CELLS] = {false};
    int64_t end_ms = chart_end_ms(job);

    for (size_t cell = 0; cell < ENVELOPE_CELLS; cell++)
        low[cell] = high[cell] = NAN;
    for (size_t i = 0; i < job->host_count; i++) {
        SCOPED(curve) curve = job_host_curve(&job->hosts[i], SERIES_RANKS);

        curve_maxima(&curve, end_ms, cells, ENVELOPE_CELLS);
        for (size_t cell = 0; cell < ENVELOPE_CELLS; cell++) {
            if (!cells[cell])
                continue;
            low[cell] = fmin(low[cell], (double)cells[cell]->pss);
            high[cell] = fmax(high[cell], (double)cells[cell]->pss);
            estimated[cell] |= moment_is_estimate(cells[cell]);
        }
    }
    chart_series(chart, SERIES_BAND, COLOUR_GREY, "all hosts");
    for (size_t cell = 0; cell < ENVELOPE_CELLS; cell++) {
        chart_qualify(chart, qualifier_of(estimated[cell], false));
        for (size_t edge = cell; edge <= cell + 1; edge++)
            chart_band_point(chart, (double)end_ms * (double)edge / ENVELOPE_CELLS, low[cell],
                             high[cell]);
    }
}

struct chart *hosts_chart(const struct figures *peak)
{
    const struct job *job = peak->job;
    struct advice advice = advice_for(peak);
    int64_t highest = peak->largest_host ? peak->largest_host->ranks.total.bytes : 0;
    size_t count;
    struct placing *order = hosts_by_size(peak, SERIES_RANKS, &count);
    struct chart *chart =
        time_chart(count > NAMED_HOSTS ? "The hosts with the highest and the lowest peaks"
                                       : "Each host: its ranks together",
                   "PSS");

    add_events(chart, job);
    if (count > NAMED_HOSTS)
        add_envelope(chart, job);
    for (size_t i = 0; i < count && i < NAMED_HOSTS; i++) {
        const struct job_host *host =
            &job->hosts[order[from_both_ends(i, count, NAMED_HOSTS)].index];
        SCOPED(curve) curve = job_host_curve(host, SERIES_RANKS);

        chart_series(chart, SERIES_STEP, colour_of(i), host->name);
        add_curve(chart, job, &curve);
    }
    add_limit(chart, "node limit", job->record->run.sampling.limits.node, highest);
    if (advice.reserved.host)
        add_limit(chart, "reserved", advice.reserved.limit, highest);
    if (advice.headroom.host && !advice.headroom.is_reservation &&
        !(advice.reserved.host && advice.reserved.limit == advice.headroom.limit))
        add_limit(chart, advice.headroom.is_cgroup ? "tightest cgroup" : "fullest host's memory",
                  advice.headroom.limit, highest);
    free(order);
    return chart;
}

struct chart *snapshots_chart(const struct job *job)
{
    size_t count = job->record->snapshot_count;
    struct chart *chart = time_chart("The job at each snapshot", "PSS");

    chart_series(chart, count <= MAX_DOTS ? SERIES_DOTS : SERIES_LINE, COLOUR_BLUE, NULL);
    for (size_t i = 0; i < count; i++) {
        const struct snapshot *snapshot = &job->record->snapshots[i];
        SCOPED(figures) figures = figures_at(job, snapshot);
        struct amount total = figures.ranks.total;
        chart_qualify(chart, qualifier_of(false, total.partial));
        chart_labelled_point(chart, plottable(snapshot->round.time_ms), plottable(total.bytes),
                             total.partial ? "incomplete" : snapshot->round.mark,
                             count <= NAMED_DOTS);
    }
    return chart;
}
