/* A study as a page with plots. */
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "view/html/chart.h"
#include "view/html/page.h"
#include "view/prose.h"
#include "view/scale/scale.h"
#include "view/scale/wording.h"

enum {
    CURVE_STEPS = 48
};

static const struct axis ranks_axis = {
    .title = "Ranks (log scale)", .unit = AXIS_COUNT, .log = true};
static const struct axis pss_axis = {.title = "PSS", .unit = AXIS_BYTES, .from_zero = true};

/* Write a paragraph, if there is one, and free it. */
static void put_owned(FILE *out, enum tone tone, char *text)
{
    if (text && tone == TONE_PLAIN)
        page_paragraph(out, "%s", text);
    else if (text)
        page_notice(out, tone, "%s", text);
    free(text);
}

static void put_verdict(FILE *out, const struct study *study)
{
    bool doubtful = study->wanted_count || study->warning_count || study->skipped_count;

    for (enum subject subject = 0; subject < SUBJECTS; subject++) {
        const struct law *law = &study->laws[subject];

        doubtful |= law->fit.points && law->fit.freedom == 0;
        doubtful |= law->status != FORECAST_NONE && law->status != FORECAST_OK;
    }
    page_verdict_open(out, doubtful ? TONE_WARNING : TONE_PLAIN, "%zu run%s of up to %.0f ranks",
                      study->run_count, plural(study->run_count),
                      study->laws[SUBJECT_RANK].most.ranks);
    put_owned(out, TONE_PLAIN, describe_target(study));
    for (enum subject subject = 0; subject < SUBJECTS; subject++) {
        const struct law *law = &study->laws[subject];
        char *text = describe_forecast(study, subject);

        if (text)
            page_figure(out, subject_title(subject),
                        format_cost(forecast_stands(law) ? law->forecast.value : NAN).text, text);
        free(text);
    }
    put_owned(out, TONE_WARNING, describe_wanted(study));
    for (size_t i = 0; i < study->warning_count; i++)
        page_notice(out, TONE_WARNING, "%s", study->warnings[i]);
    for (size_t i = 0; i < study->skipped_count; i++)
        page_notice(out, TONE_WARNING, "Skipped %s: %s.", study->skipped[i].file,
                    study->skipped[i].reason);
    page_verdict_close(out);
}

static void put_terms(FILE *out, const struct law *law, enum subject subject)
{
    struct page_table table =
        page_table_open(out, (const char *const[]){"Term", ">Cost", ">± (95%)", "Note", NULL});

    for (enum term term = 0; term < TERMS; term++) {
        if (!subject_has_term(subject, term))
            continue;
        char *note = describe_term(law, term);

        page_cell(&table, term_title(term));
        page_cell(&table, format_cost(law->fit.coefficients[term].value).text);
        page_cell(&table, format_cost(law->fit.coefficients[term].margin).text);
        page_cell(&table, note ? note : "");
        free(note);
    }
    page_table_close(&table);
}

/* Draw a law, or its interval, between two numbers of ranks at one number of ranks per host. */
static void draw_law(struct chart *chart, const struct study *study, enum subject subject,
                     double per_host, double from, double to, bool band)
{
    for (int step = 0; step <= CURVE_STEPS; step++) {
        double ranks = from * pow(to / from, (double)step / CURVE_STEPS);
        struct fit_estimate at =
            study_predict(study, subject, (struct shape){ranks / per_host, ranks});

        if (!band)
            chart_point(chart, ranks, at.value > 0 ? at.value : NAN);
        else if (at.value + at.margin > 0)
            chart_band_point(chart, ranks, fmax(0, at.value - at.margin), at.value + at.margin);
    }
}

/* The least number of ranks per host above `floor` among a subject's runs, or INFINITY. */
static double next_per_host(const struct study *study, enum subject subject, double floor)
{
    double next = INFINITY;

    for (size_t i = 0; i < study->run_count; i++)
        if (study->runs[i].pss[subject] != UNKNOWN && ranks_per_host(study->runs[i].shape) > floor)
            next = fmin(next, ranks_per_host(study->runs[i].shape));
    return next;
}

static void draw_group(struct chart *chart, const struct study *study, enum subject subject,
                       double per_host, enum colour colour)
{
    char *name = xasprintf("%.4g per host", per_host);
    double from = INFINITY;
    double to = 0;

    chart_series(chart, SERIES_DOTS, colour, name);
    for (size_t i = 0; i < study->run_count; i++) {
        const struct observation *run = &study->runs[i];

        if (run->pss[subject] == UNKNOWN || ranks_per_host(run->shape) != per_host)
            continue;
        chart_labelled_point(chart, run->shape.ranks, (double)run->pss[subject], run->file, false);
        from = fmin(from, run->shape.ranks);
        to = fmax(to, run->shape.ranks);
    }
    if (to > from) {
        chart_series(chart, SERIES_LINE, colour, NULL);
        draw_law(chart, study, subject, per_host, from, to, false);
    }
    free(name);
}

/* A line for each number of ranks per host, so that sharing is a step between lines and scaling is
 * the slope along one. */
static void plot_runs(FILE *out, const struct study *study, enum subject subject)
{
    struct chart *chart = chart_create("Runs (dots) and the fit (lines)", ranks_axis, pss_axis);
    double per_host = next_per_host(study, subject, 0);

    for (size_t group = 0; isfinite(per_host); group++) {
        draw_group(chart, study, subject, per_host, colour_of(group));
        per_host = next_per_host(study, subject, per_host);
    }
    chart_finish(chart, out, CHART_IN_PAGE);
}

static void plot_forecast(FILE *out, const struct study *study, enum subject subject)
{
    const struct law *law = &study->laws[subject];
    double per_host = ranks_per_host(study->target);
    double ranks = study->target.ranks;

    if (!forecast_stands(law) || ranks <= per_host)
        return;
    char *title = xasprintf("Prediction at %.4g per host", per_host);
    struct chart *chart = chart_create(title, ranks_axis, pss_axis);

    if (law->status == FORECAST_OK) {
        chart_series(chart, SERIES_BAND, COLOUR_GREY, "95% interval");
        draw_law(chart, study, subject, per_host, per_host, ranks, true);
    }
    chart_series(chart, SERIES_DASHED, COLOUR_GREY, law->extrapolated ? "extrapolation" : "fit");
    draw_law(chart, study, subject, per_host, per_host, ranks, false);
    chart_series(chart, SERIES_DOTS, COLOUR_GREY, NULL);
    chart_labelled_point(chart, ranks, law->forecast.value, format_cost(law->forecast.value).text,
                         true);
    chart_vertical_rule(chart, law->most.ranks, COLOUR_BLUE, "largest run");
    chart_finish(chart, out, CHART_IN_PAGE);
    free(title);
}

static void put_law(FILE *out, const struct study *study, enum subject subject)
{
    const struct law *law = &study->laws[subject];

    page_section(out, "%s", subject_title(subject));
    put_owned(out, TONE_PLAIN, describe_quality(study, subject));
    if (law->fit.points == 0)
        return;
    put_owned(out, TONE_WARNING, describe_confusion(study, subject));
    put_terms(out, law, subject);
    plot_runs(out, study, subject);
    plot_forecast(out, study, subject);
}

static void put_runs(FILE *out, const struct study *study)
{
    page_section(out, "Runs");
    struct page_table table =
        page_table_open(out, (const char *const[]){"Record", "At", ">Hosts", ">Ranks", ">Per host",
                                                   ">Daemon", ">Launcher", ">Mean rank", NULL});
    for (size_t i = 0; i < study->run_count; i++) {
        const struct observation *run = &study->runs[i];

        page_cell(&table, run->file);
        page_cell(&table, run->basis);
        page_cell_count(&table, (int64_t)run->shape.hosts);
        page_cell_count(&table, (int64_t)run->shape.ranks);
        page_cell_printf(&table, "%.4g", ranks_per_host(run->shape));
        for (enum subject subject = 0; subject < SUBJECTS; subject++)
            page_cell_size(&table, run->pss[subject]);
    }
    page_table_close(&table);
}

void scale_html(FILE *out, const struct study *study)
{
    page_open(out, "Memory (PSS) against job size", NULL);
    put_verdict(out, study);
    for (enum subject subject = 0; subject < SUBJECTS; subject++)
        put_law(out, study, subject);
    put_runs(out, study);
    page_close(out);
}
