/* A study for people: the answer, then each law, then the runs. */
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "view/phrase.h"
#include "view/scale/scale.h"
#include "view/scale/sentences.h"

enum {
    CURVE_STEPS = 48
};

static const struct axis ranks_axis = {
    .title = "Ranks (log scale)", .unit = AXIS_COUNT, .log = true};

static struct axis pss_axis(const struct study *study)
{
    return (struct axis){
        .title = scale_metric_title(study->metric), .unit = AXIS_BYTES, .from_zero = true};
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
        else if (estimate_high(at) > 0)
            chart_band_point(chart, ranks, fmax(0, estimate_low(at)), estimate_high(at));
    }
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
static void plot_runs(struct document *document, const struct study *study, enum subject subject)
{
    struct chart *chart =
        chart_create("Runs (dots) and the fit (lines)", ranks_axis, pss_axis(study));
    double per_host = study_next_per_host(study, subject, 0);

    for (size_t group = 0; isfinite(per_host); group++) {
        draw_group(chart, study, subject, per_host, colour_of(group));
        per_host = study_next_per_host(study, subject, per_host);
    }
    document_chart(document, chart);
}

static void plot_forecast(struct document *document, const struct study *study,
                          enum subject subject)
{
    const struct law *law = &study->laws[subject];
    double per_host = ranks_per_host(study->target);
    double ranks = study->target.ranks;

    if (!forecast_stands(law) || ranks <= per_host)
        return;
    char *title = xasprintf("Prediction at %.4g per host", per_host);
    struct chart *chart = chart_create(title, ranks_axis, pss_axis(study));

    if (law->status == FORECAST_OK) {
        chart_series(chart, SERIES_BAND, COLOUR_GREY, "95% interval");
        draw_law(chart, study, subject, per_host, per_host, ranks, true);
    }
    chart_series(chart, SERIES_DASHED, COLOUR_GREY, law->extrapolated ? "extrapolation" : "fit");
    draw_law(chart, study, subject, per_host, per_host, ranks, false);
    chart_series(chart, SERIES_DOTS, COLOUR_GREY, NULL);
    chart_labelled_point(chart, ranks, law->forecast.value, format_cost(law->forecast.value).text,
                         true);
    chart_rule(chart, RULE_VERTICAL, law->most.ranks, COLOUR_BLUE, "largest run");
    document_chart(document, chart);
    free(title);
}

/* Add a sentence, if there is one, and free it. */
static void add_sentence(struct document *document, enum tone tone, char *text)
{
    if (text && tone == TONE_PLAIN)
        document_paragraph(document, "%s", text);
    else if (text)
        document_notice(document, tone, NULL, "%s", text);
    free(text);
}

static void add_answer(struct document *document, const struct study *study)
{
    bool predicts = study->target.ranks > 0;
    char *answer = predicts ? describe_prediction(study) : describe_trends(study);

    document_verdict(document, study_is_in_doubt(study) ? TONE_WARNING : TONE_PLAIN, "%s", answer);
    free(answer);
    document_gap(document);
    if (study->metric == SCALE_ANON)
        document_paragraph(document, "Every figure is the anonymous part of PSS, without "
                                     "libraries, files and shared segments.");
    if (study->metric == SCALE_GPU)
        document_paragraph(document, "Every figure is GPU memory, and not PSS.");
    add_sentence(document, TONE_PLAIN, describe_target(study));
    for (enum subject subject = 0; subject < SUBJECTS; subject++) {
        const struct law *law = &study->laws[subject];
        char *text = predicts             ? describe_forecast(study, subject)
                     : study->mixes_sizes ? NULL
                                          : describe_growth(law);

        if (!text)
            continue;
        struct block *fact = document_fact(document, subject_title(subject), "%s", text);
        if (forecast_stands(law))
            document_headline(fact, format_cost(law->forecast.value).text,
                              law->extrapolated ? "extrapolated" : NULL);
        free(text);
    }
    document_gap(document);
    if (predicts || !study->mixes_sizes)
        add_sentence(document, TONE_WARNING, describe_wanted(study));
    for (size_t i = 0; i < study->warning_count; i++)
        document_notice(document, TONE_WARNING, "Warning", "%s", study->warnings[i]);
}

static void add_cost(struct grid *table, double bytes)
{
    grid_text(table, format_cost(bytes).text)->key = bytes;
}

static void add_law(struct document *document, const struct study *study, enum subject subject)
{
    const struct law *law = &study->laws[subject];

    document_gap(document);
    document_heading(document, "%s", subject_title(subject));
    struct grid *table = document_table(document, "Term", ">Cost", ">+/- (95%)", "Note");
    for (enum term term = 0; law->fit.points > 0 && term < TERMS; term++) {
        if (!subject_has_term(subject, term))
            continue;
        char *note = describe_term(law, term);

        grid_text(table, term_title(term));
        add_cost(table, law->fit.coefficients[term].value);
        add_cost(table, law->fit.coefficients[term].margin);
        grid_text(table, note);
        free(note);
    }
    add_sentence(document, law->poor ? TONE_WARNING : TONE_PLAIN, describe_quality(study, subject));
    add_sentence(document, TONE_WARNING, describe_confusion(study, subject));
    if (law->fit.points > 0) {
        plot_runs(document, study, subject);
        plot_forecast(document, study, subject);
    }
}

static void add_runs(struct document *document, const struct study *study)
{
    document_gap(document);
    document_heading(
        document, "Memory (%s) against job size: %zu run%s%s", scale_metric_title(study->metric),
        study->run_count, plural(study->run_count),
        study->skipped_count ? phrase_of(", and %zu skipped", study->skipped_count).text : "");
    document_gap(document);
    struct grid *table = document_table(document, ">Hosts", ">Ranks", ">Per host", ">Daemon",
                                        ">Launcher", ">Mean rank", "At", "Record");
    for (const struct observation *run = study->runs; run < study->runs + study->run_count; run++) {
        grid_count(table, (int64_t)run->shape.hosts);
        grid_count(table, (int64_t)run->shape.ranks);
        grid_printf(table, "%.4g", ranks_per_host(run->shape))->key = ranks_per_host(run->shape);
        for (enum subject subject = 0; subject < SUBJECTS; subject++)
            grid_size(table, run->pss[subject]);
        grid_text(table, run->basis);
        grid_text(table, run->file);
    }
}

void scale_write(FILE *out, enum document_format format, const struct study *study)
{
    struct document *document = document_create("How the footprint scales", NULL);

    add_answer(document, study);
    /* A terminal has had these on standard error. */
    for (size_t i = 0; format != DOCUMENT_TERMINAL && i < study->skipped_count; i++)
        document_notice(document, TONE_WARNING, NULL, "Skipped %s: %s.", study->skipped[i].file,
                        study->skipped[i].reason);
    for (enum subject subject = 0; subject < SUBJECTS; subject++)
        if (study->metric != SCALE_GPU || subject == SUBJECT_RANK)
            add_law(document, study, subject);
    add_runs(document, study);
    document_finish(document, format, out);
}
