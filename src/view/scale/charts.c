/* A law against the problem's size, or against the ranks if the runs have one size. */
#include <math.h>

#include "view/scale/sections.h"

enum {
    CURVE_STEPS = 48,
    FAR_TIMES = 16,
    RUN_COLOURS = COLOUR_RED - 1 /* the first is the prediction's */
};

struct plot {
    const struct study *study;
    enum subject subject; /* SUBJECTS for a node's need */
    bool by_size;
    struct chart *chart;
};

static double x_of(const struct plot *plot, struct shape shape)
{
    return plot->by_size ? shape.size : shape.ranks;
}

/* What stays the same along a line. */
static struct phrase line_name(const struct plot *plot, struct shape shape)
{
    return plot->by_size ? shape_phrase(shape) : phrase_of("%.4g per host", ranks_per_host(shape));
}

static struct need_range range_at(const struct plot *plot, struct shape shape, double x)
{
    shape = plot->by_size ? (struct shape){shape.hosts, shape.ranks, x}
                          : (struct shape){x / ranks_per_host(shape), x, shape.size};
    if (plot->subject == SUBJECTS)
        return need_law_at(&plot->study->plan.law, shape);
    struct fit_estimate at = law_at(&plot->study->footprints[plot->subject].law, shape);

    return (struct need_range){at.value - at.margin, at.value, at.value + at.margin};
}

static void draw_law(const struct plot *plot, struct shape shape, double from, double to, bool band)
{
    for (int step = 0; step <= CURVE_STEPS; step++) {
        double x = from * pow(to / from, (double)step / CURVE_STEPS);
        struct need_range range = range_at(plot, shape, x);

        if (band)
            chart_band_point(plot->chart, x, fmax(range.low, 0), range.high);
        else
            chart_point(plot->chart, x, range.expected);
    }
}

static struct shape shape_of(const struct plot *plot, const struct observation *run)
{
    return plot->subject == SUBJECTS ? run->need_shape : run->shape;
}

/* NAN for a run that is not fitted. */
static double bytes_of(const struct plot *plot, const struct observation *run)
{
    if (plot->subject == SUBJECTS)
        return run->left_out ? NAN : (double)run->need;
    return run->skipped ? NAN : plottable(run->pss[plot->subject]);
}

static bool share_line(const struct plot *plot, const struct observation *a,
                       const struct observation *b)
{
    struct shape one = shape_of(plot, a), other = shape_of(plot, b);

    return !isnan(bytes_of(plot, a)) && ranks_per_host(one) == ranks_per_host(other) &&
           (!plot->by_size || one.ranks == other.ranks);
}

/* A colour and a line for each shape. Returns the least x of a run. */
static double draw_runs(const struct plot *plot)
{
    const struct observation *runs = plot->study->runs, *end = runs + plot->study->count;
    double least = INFINITY;
    size_t lines = 0;

    for (const struct observation *first = runs; first < end; first++) {
        const struct observation *run = runs;
        struct shape shape = shape_of(plot, first);
        double from = x_of(plot, shape), to = from;

        while (run < first && !share_line(plot, run, first))
            run++;
        if (run < first || isnan(bytes_of(plot, first)))
            continue;
        enum colour colour = colour_of(1 + lines++ % RUN_COLOURS);

        chart_series(plot->chart, SERIES_DOTS, colour, line_name(plot, shape).text);
        for (; run < end; run++) {
            /* Where a colour comes round again, the line is named at its start. */
            bool named = run == first && lines > RUN_COLOURS;

            if (!share_line(plot, run, first))
                continue;
            to = fmax(to, x_of(plot, shape_of(plot, run)));
            chart_labelled_point(plot->chart, x_of(plot, shape_of(plot, run)), bytes_of(plot, run),
                                 named ? line_name(plot, shape).text : run->file, named);
        }
        chart_series(plot->chart, SERIES_LINE, colour, NULL);
        if ((plot->subject < SUBJECTS || plot->study->plan.law.holds) && to > from)
            draw_law(plot, shape, from, to, false);
        least = fmin(least, from);
    }
    return least;
}

static void draw_prediction(const struct plot *plot, struct shape target, double from, double to)
{
    const struct layout *layout = &plot->study->plan.layout;
    double x = x_of(plot, target);
    struct need_range range = range_at(plot, target, x);

    from = fmax(from, plot->by_size ? 1 : ranks_per_host(target));
    chart_series(plot->chart, SERIES_BAND, COLOUR_BLUE,
                 plot->subject == SUBJECTS ? "range" : "95% interval");
    draw_law(plot, target, from, to, true);
    chart_series(plot->chart, SERIES_DASHED, COLOUR_BLUE, NULL);
    draw_law(plot, target, from, to, false);
    chart_series(plot->chart, SERIES_DOTS, COLOUR_BLUE,
                 phrase_of("predicted: %s", line_name(plot, target).text).text);
    chart_labelled_point(plot->chart, x, range.expected, format_cost(range.expected).text, true);
    if (plot->subject == SUBJECTS)
        chart_rule(plot->chart, RULE_HORIZONTAL, (double)layout->request, COLOUR_RED,
                   layout->flag.text);
}

static void start_chart(struct document *document, struct plot *plot, const char *title, bool log_x,
                        bool log_y)
{
    const char *y = plot->subject == SUBJECTS ? "Need" : scale_metric_title(plot->study->metric);

    plot->chart = chart_create(
        title, (struct axis){.title = plot->by_size ? "Problem size" : "Ranks", .log = log_x},
        (struct axis){.title = y, .unit = AXIS_BYTES, .log = log_y});
    document_chart(document, plot->chart);
}

/* Log scales show small runs beside a large prediction, but make its range thin. If it is far from
 * them, they also crowd each other. */
void add_charts(struct document *document, const struct study *study, enum subject subject)
{
    bool of_need = subject == SUBJECTS;
    struct shape target = of_need ? study->plan.target : study->target;
    struct plot plot = {study, subject,
                        .by_size = of_need ? study->plan.law.coverage.sizes > 1
                                           : study->footprints[subject].law.power > 0};

    start_chart(document, &plot, "Runs (dots) and their law (lines), on log scales", true, true);
    double least = draw_runs(&plot), x = x_of(&plot, target);

    if (of_need ? !study->plan.stands : !study->footprints[subject].stands)
        return;
    draw_prediction(&plot, target, fmin(least, x), x);
    start_chart(document, &plot, "Near the prediction", false, false);
    draw_prediction(&plot, target, 0.8 * x, 1.2 * x);
    if (x > FAR_TIMES * least) {
        start_chart(document, &plot, "Near the runs", true, false);
        draw_runs(&plot);
    }
}
