/* A study of need for people: the request, what it rests on, then the runs. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "view/phrase.h"
#include "view/scale/scale.h"
#include "view/scale/sentences.h"

enum {
    CURVE_STEPS = 48
};

static struct phrase shape_of(const struct sized_run *run)
{
    return phrase_of("%zu rank%s on %zu host%s", run->ranks, plural(run->ranks), run->hosts,
                     plural(run->hosts));
}

static char *describe_refusal(const struct need_study *study)
{
    const struct sized_run *culprit = study->culprit, *other = study->other;

    switch (study->status) {
    case NEED_TOO_FEW_SIZES:
        return xasprintf("%s. Two sizes give a straight line, and three can show faster growth.",
                         study->sizes ? "one size cannot tell the fixed part from what grows"
                                      : "no run can be fitted");
    case NEED_MIXED_SHAPES:
        return xasprintf("%s has %s, but %s has %s. A host's need depends on both, so give runs "
                         "that differ in the problem's size alone.",
                         other->file, shape_of(other).text, culprit->file, shape_of(culprit).text);
    case NEED_MIXED_BASES:
        return xasprintf("of %s and %s, one has a peak and the other a single moment. Watch every "
                         "run to its end.",
                         other->file, culprit->file);
    case NEED_FALLS:
        return xasprintf(
            "the need falls from %s at size %" PRId64 " to %s at size %" PRId64
            ". Check that each record has the right size, and that the runs did the same work.",
            format_size(other->need).text, other->size, format_size(culprit->need).text,
            culprit->size);
    case NEED_NO_LAW:
        return xstrdup("the need follows no power of the size up to the fourth. It may grow in "
                       "steps, or vary from run to run. Add runs nearer that size.");
    case NEED_CONTRADICTED:
        return xasprintf("%s had already used %s at size %" PRId64
                         ", which is more than the other runs predict. Run it again to its end.",
                         culprit->file, format_size(culprit->need).text, culprit->size);
    case NEED_UNCERTAIN:
        return xstrdup(
            "the runs differ too little to tell growth from noise that far out. Add larger runs.");
    case NEED_TOO_LARGE:
    case NEED_OK:
        break;
    }
    return xstrdup("the need may pass 1 PiB on one host, which is more than any host has.");
}

char *describe_need_answer(const struct need_study *study)
{
    if (study->status == NEED_OK)
        return xasprintf("For size %" PRId64 ", ask for %s per node, with %s as in these runs.",
                         study->target, study->flag.text, shape_of(study->largest).text);
    char *reason = describe_refusal(study);
    char *text = xasprintf("No request for size %" PRId64 ": %s", study->target, reason);

    free(reason);
    return text;
}

static char *describe_need_law(const struct need_study *study)
{
    static const char *const powers[] = {"", "the size", "the square of the size",
                                         "the cube of the size", "the fourth power of the size"};
    const struct need_curve *curve = &study->law.curves[0];

    if (curve->power == 1)
        return xasprintf("a straight line through %zu sizes", study->sizes);
    return xasprintf("%s%s%s, from %zu sizes", powers[curve->power],
                     curve->lower_power ? " and " : "", powers[curve->lower_power], study->sizes);
}

char **describe_need_doubts(const struct need_study *study, size_t *count)
{
    char **doubts = NULL;

    *count = 0;
    if (study->status != NEED_OK)
        return NULL;
    if (study->exceeds_hosts)
        *XAPPEND(doubts, *count) =
            xasprintf("The request is more than the %s that these hosts have. Use larger hosts, or "
                      "measure again on more of them.",
                      format_size(study->host_memory).text);
    if (study->sizes == 2)
        *XAPPEND(doubts, *count) = xstrdup(
            "With two sizes this assumes a straight line. If memory grows faster, as a matrix does "
            "with its order, the request is too small. Add a third size to check.");
    if (study->largest->is_moment)
        *XAPPEND(doubts, *count) =
            xstrdup("The runs were read at one moment, so the request covers only that moment. "
                    "Watched runs give their peaks.");
    if (study->is_wide)
        *XAPPEND(doubts, *count) =
            xstrdup("The range is wide. A run nearer that size would narrow it.");
    return doubts;
}

static void add_request(struct document *document, const struct need_study *study)
{
    struct label expected = format_cost(study->range.expected);
    char *law = describe_need_law(study);

    document_headline(document_fact(document, "Request",
                                    "%s per node (the top of the range, plus %d%%)",
                                    study->flag.text, ADVICE_MARGIN_PERCENT),
                      study->flag.text, "per node");
    document_headline(document_fact(document, "Need", "%s on the largest host (range %s to %s)",
                                    expected.text, format_cost(study->range.low).text,
                                    format_cost(study->range.high).text),
                      expected.text, need_study_extrapolates(study) ? "extrapolated" : NULL);
    document_fact(document, "Growth", "%s", law);
    free(law);
    document_gap(document);
    if (study->target > study->largest->size)
        document_paragraph(document,
                           "This is an extrapolation, to %.3g times the largest size fitted. It "
                           "holds only if the same law does, which no range can show.",
                           (double)study->target / (double)study->largest->size);
}

static void draw_law(struct chart *chart, const struct need_study *study, bool band)
{
    double from = (double)min64(study->smallest->size, study->target);
    double to = (double)max64(study->largest->size, study->target);

    for (int step = 0; step <= CURVE_STEPS; step++) {
        double size = from + (to - from) * step / CURVE_STEPS;
        struct need_range range = need_study_at(study, size);

        if (band)
            chart_band_point(chart, size, fmax(range.low, 0), range.high);
        else
            chart_point(chart, size, range.expected);
    }
}

static void draw_runs(struct chart *chart, const struct need_study *study, bool left_out)
{
    size_t drawn = 0;

    for (const struct sized_run *run = study->runs; run < study->runs + study->run_count; run++) {
        if (run->need == UNKNOWN || (run->left_out != NULL) != left_out)
            continue;
        if (drawn++ == 0)
            chart_series(chart, SERIES_DOTS, left_out ? COLOUR_ORANGE : COLOUR_BLUE,
                         left_out ? "left out (at least)" : "runs");
        chart_labelled_point(chart, (double)run->size, (double)run->need, run->file, false);
    }
}

static void add_chart(struct document *document, const struct need_study *study)
{
    struct chart *chart = chart_create(
        "Need of the largest host", (struct axis){.title = "Problem size", .unit = AXIS_COUNT},
        (struct axis){.title = "Need", .unit = AXIS_BYTES, .from_zero = true});

    if (study->status == NEED_OK) {
        chart_series(chart, SERIES_BAND, COLOUR_GREY, "range");
        draw_law(chart, study, true);
        chart_series(chart, SERIES_DASHED, COLOUR_GREY, "fit");
        draw_law(chart, study, false);
        chart_rule(chart, RULE_HORIZONTAL, (double)study->request, COLOUR_RED, study->flag.text);
    }
    draw_runs(chart, study, false);
    draw_runs(chart, study, true);
    document_chart(document, chart);
}

static void add_runs(struct document *document, const struct need_study *study)
{
    struct grid *table =
        document_table(document, ">Size", ">Need", ">Hosts", ">Ranks", "At", "Record");

    for (const struct sized_run *run = study->runs; run < study->runs + study->run_count; run++) {
        grid_count(table, run->size);
        grid_bound(table, run->need, run->left_out && run->need != UNKNOWN);
        grid_count(table, run->hosts ? (int64_t)run->hosts : UNKNOWN);
        grid_count(table, run->ranks ? (int64_t)run->ranks : UNKNOWN);
        grid_text(table, run->basis);
        grid_text(table, run->file);
    }
}

void need_study_write(FILE *out, enum document_format format, const struct need_study *study)
{
    struct document *document = document_create("How need grows with the problem", NULL);
    char *answer = describe_need_answer(study);
    size_t count;
    char **doubts = describe_need_doubts(study, &count);

    document_verdict(document, study->status != NEED_OK || count ? TONE_WARNING : TONE_PLAIN, "%s",
                     answer);
    free(answer);
    for (size_t i = 0; i < count; i++) {
        document_notice(document, TONE_WARNING, "Warning", "%s", doubts[i]);
        free(doubts[i]);
    }
    free(doubts);
    for (const struct sized_run *run = study->runs; run < study->runs + study->run_count; run++)
        if (run->left_out)
            document_notice(document, TONE_WARNING, NULL, "Left out %s: %s.", run->file,
                            run->left_out);
    document_gap(document);
    if (study->status == NEED_OK)
        add_request(document, study);
    document_gap(document);
    document_heading(document, "Need against the problem's size");
    if (study->sizes > 0)
        add_chart(document, study);
    add_runs(document, study);
    document_finish(document, format, out);
}
