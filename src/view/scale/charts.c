#include "view/scale/charts.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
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
    chart_vertical_rule(chart, law->most.ranks, COLOUR_BLUE, "largest run");
    document_chart(document, chart);
    free(title);
}

void scale_charts(struct document *document, const struct study *study, enum subject subject)
{
    plot_runs(document, study, subject);
    plot_forecast(document, study, subject);
}
