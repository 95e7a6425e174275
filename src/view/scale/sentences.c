#include "view/scale/sentences.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/buffer.h"

static const char *const subject_names[] = {[SUBJECT_DAEMON] = "a node's daemon",
                                            [SUBJECT_LAUNCHER] = "the launcher",
                                            [SUBJECT_RANK] = "the mean rank"};

const char *subject_title(enum subject subject)
{
    static const char *const titles[] = {[SUBJECT_DAEMON] = "Node daemon",
                                         [SUBJECT_LAUNCHER] = "Launcher",
                                         [SUBJECT_RANK] = "Mean rank"};

    return titles[subject];
}

const char *scale_metric_title(enum scale_metric metric)
{
    return metric == SCALE_ANON ? "Anonymous PSS" : metric == SCALE_GPU ? "GPU" : "PSS";
}

const char *term_title(enum term term)
{
    static const char *const titles[] = {[TERM_FIXED] = "fixed",
                                         [TERM_DIVIDED] = "divided among the ranks",
                                         [TERM_WHOLE] = "whole on every rank",
                                         [TERM_SHARED] = "shared on a host",
                                         [TERM_HOST] = "per host",
                                         [TERM_RANK] = "per rank",
                                         [TERM_LOCAL_RANK] = "per local rank"};

    return titles[term];
}

const char *power_name(int power)
{
    static const char *const names[STEEPEST_POWER + 1] = {
        "none", "the size", "the square of the size", "the cube of the size",
        "the fourth power of the size"};

    return names[power];
}

struct label format_cost(double bytes)
{
    struct label label = {"-"};
    double size = fabs(bytes);

    if (isnan(bytes))
        return label;
    if (size < NEGLIGIBLE_COST)
        return format_size(0);
    if (size < 10 || size >= 0x1p62)
        snprintf(label.text, sizeof label.text, size < 10 ? "%.2f B" : "%.2g B", bytes);
    else
        snprintf(label.text, sizeof label.text, "%s%.30s", bytes < 0 ? "-" : "",
                 format_size(llround(size)).text);
    return label;
}

void grid_cost(struct grid *table, double bytes)
{
    grid_text(table, format_cost(bytes).text)->key = bytes;
}

static char *finish(struct buffer *text)
{
    if (text->failed)
        out_of_memory();
    return text->data;
}

/* What goes before item `index` of `count` in "a, b and c". */
static const char *joint(size_t index, size_t count)
{
    if (index == 0)
        return "";
    return index + 1 == count ? " and " : ", ";
}

char *describe_term(const struct law *law, enum term term)
{
    enum term partner = term;
    size_t partners = 0;

    if (!law->fit.kept[term])
        return xstrdup("these runs cannot tell");
    for (enum term other = 0; other < TERMS; other++) {
        if (law_mixes(law, term, other)) {
            partner = other;
            partners++;
        }
    }
    if (partners > 1)
        return xasprintf("mixed with %zu other terms", partners);
    if (partners == 1)
        return xasprintf("mixed with %s", term_title(partner));
    if (law_sign(law, term) == COST_MAY_BE_ZERO)
        return xstrdup("may be zero");
    return law->fit.coefficients[term].value < -NEGLIGIBLE_COST
               ? xstrdup("negative: cannot hold at every size")
               : NULL;
}

char *describe_growth(const struct law *law)
{
    struct buffer text = {0};

    if (law->fit.points == 0)
        return NULL;
    for (enum term term = TERM_DIVIDED; term < TERMS; term++) {
        if (term == TERM_SHARED || law_sign(law, term) < COST_NEGATIVE)
            continue;
        char *note = describe_term(law, term);

        buffer_printf(&text, "%s%s%s %s", text.length ? ", " : "",
                      law_sign(law, term) == COST_POSITIVE ? "+" : "",
                      format_cost(law->fit.coefficients[term].value).text, term_title(term));
        if (note)
            buffer_printf(&text, " (%s)", note);
        free(note);
    }
    if (!text.length)
        buffer_add_text(&text, law_trend(law) == COST_UNKNOWN ? "these runs cannot tell"
                                                              : "no growth beyond the scatter");
    return finish(&text);
}

char *describe_trends(const struct study *study)
{
    struct buffer text = {0};
    const struct law *rank = &study->laws[SUBJECT_RANK];
    size_t growing = 0, index = 0;

    if (study->mixes_sizes)
        return xstrdup("These runs are of problems of different sizes: use --predict-size N for "
                       "the nodes that another size needs.");
    for (enum subject subject = 0; subject < SUBJECTS; subject++)
        growing += law_trend(&study->laws[subject]) == COST_POSITIVE;
    if (growing == 0 && rank->has[TERM_DIVIDED])
        return xstrdup("The ranks divide the problem, so more ranks shrink each. Use --node-memory "
                       "SIZE for the fewest nodes that fit.");
    if (growing == 0)
        return xstrdup(
            law_trend(rank) == COST_UNKNOWN
                ? "These runs are too few, or too alike, to tell what grows with the job."
                : "No growth with the job's size stands out from the runs' scatter.");
    buffer_printf(&text, "As the job grows, so %s ", growing == 1 ? "does" : "do");
    for (enum subject subject = 0; subject < SUBJECTS; subject++)
        if (law_trend(&study->laws[subject]) == COST_POSITIVE)
            buffer_printf(&text, "%s%s", joint(index++, growing), subject_names[subject]);
    buffer_add_text(&text, ".");
    return finish(&text);
}

char *describe_quality(const struct study *study, enum subject subject)
{
    const struct fit *fit = &study->laws[subject].fit;
    struct buffer text = {0};

    if (fit->points == 0)
        return xstrdup(subject == SUBJECT_DAEMON
                           ? "No run has a figure for a daemon other than the launcher."
                           : "No run has a figure for it.");
    if (fit->freedom == 0)
        return xasprintf("Too few runs for an uncertainty: with %zu run%s and as many terms, the "
                         "fit is exact whatever the true law. Add or repeat a run.",
                         fit->points, plural(fit->points));
    buffer_printf(&text, "%zu runs scatter by %s about the fit", fit->points,
                  format_cost(fit->scatter).text);
    if (!isnan(fit->r_squared))
        buffer_printf(&text, "; R^2 is %.3f", floor(fit->r_squared * 1000 + 1e-9) / 1000);
    buffer_printf(&text, ", with %zu degree%s of freedom.", fit->freedom, plural(fit->freedom));
    if (study->laws[subject].poor)
        buffer_add_text(&text,
                        study->mixes_sizes
                            ? " That is a poor fit, as the problems differ in size."
                            : " That is a poor fit: the runs are noisy, or follow another law. If "
                              "their problems differ in size, use --sizes and --predict-size.");
    return finish(&text);
}

struct phrase shape_phrase(struct shape shape)
{
    return phrase_of("%.0f rank%s on %.0f host%s", shape.ranks, plural((size_t)shape.ranks),
                     ceil(shape.hosts), plural((size_t)ceil(shape.hosts)));
}

struct phrase format_times(double ratio)
{
    return phrase_of(ratio < 10 ? "%.2g" : "%.0f", ratio);
}

char *describe_wanted(const struct study *study)
{
    struct buffer text = {0};

    if (study->wanted_count == 0)
        return NULL;
    buffer_printf(&text, "To tell every term apart, add %s of ",
                  study->wanted_count == 1 ? "a run" : "runs");
    for (size_t i = 0; i < study->wanted_count; i++)
        buffer_printf(&text, "%s%s", joint(i, study->wanted_count),
                      shape_phrase(study->wanted[i]).text);
    buffer_add_text(&text, ".");
    return finish(&text);
}

char *describe_prediction(const struct study *study)
{
    struct buffer text = {0};
    size_t standing = 0, index = 0;

    for (enum subject subject = 0; subject < SUBJECTS; subject++)
        standing += forecast_stands(&study->laws[subject]);
    if (standing == 0)
        return xasprintf("These runs give no prediction for %.0f rank%s.", study->target.ranks,
                         plural((size_t)study->target.ranks));
    buffer_printf(&text, "%s %.0f rank%s, expect about ",
                  study->laws[SUBJECT_RANK].extrapolated ? "By extrapolation to" : "With",
                  study->target.ranks, plural((size_t)study->target.ranks));
    for (enum subject subject = 0; subject < SUBJECTS; subject++)
        if (forecast_stands(&study->laws[subject]))
            buffer_printf(&text, "%s%s in %s", joint(index++, standing),
                          format_cost(study->laws[subject].forecast.value).text,
                          subject_names[subject]);
    buffer_add_text(&text, study->metric == SCALE_ANON  ? ", of anonymous memory alone."
                           : study->metric == SCALE_GPU ? ", of GPU memory."
                                                        : ".");
    return finish(&text);
}

char *describe_target(const struct study *study)
{
    const struct law *law = &study->laws[SUBJECT_RANK];

    if (study->target.ranks == 0)
        return NULL;
    struct phrase reach = phrase_of(
        "This is an extrapolation, to %s times the ranks and %s times the hosts of the largest "
        "measured%s. It holds only if the same law does, which no interval can show.",
        format_times(law->reach).text, format_times(law->host_reach).text,
        law->per_host_reach > 0   ? ", and to more ranks per host than any run had"
        : law->per_host_reach < 0 ? ", and to fewer ranks per host than any run had"
                                  : "");

    return xasprintf("Prediction for %s, %g per host. %s", shape_phrase(study->target).text,
                     ranks_per_host(study->target),
                     law->extrapolated ? reach.text : "That is within the sizes measured.");
}

char *describe_forecast(const struct study *study, enum subject subject)
{
    const struct law *law = &study->laws[subject];
    struct label value = format_cost(law->forecast.value);
    struct label low = format_cost(estimate_low(law->forecast));
    struct label high = format_cost(estimate_high(law->forecast));
    const char *mark = law->extrapolated ? ", extrapolated" : "";

    switch (law->status) {
    case FORECAST_NONE:
        break;
    case FORECAST_OK:
        return xasprintf("%s (%d%% interval %s to %s)%s", value.text, FIT_CONFIDENCE_PERCENT,
                         low.text, high.text, mark);
    case FORECAST_NO_INTERVAL:
        return xasprintf("%s (too few runs for an interval)%s", value.text, mark);
    case FORECAST_UNSUPPORTED:
        return xstrdup("No prediction: it depends on terms that these runs cannot tell apart.");
    case FORECAST_UNCERTAIN:
        return xasprintf("No prediction: the %d%% interval runs from below zero to %s. Add larger "
                         "runs.",
                         FIT_CONFIDENCE_PERCENT, high.text);
    case FORECAST_NEGATIVE:
        return xstrdup("No prediction: the fit falls below zero, so it does not hold that far.");
    case FORECAST_TOO_LARGE:
        return xasprintf("No prediction: the fit gives %s%s, which is more than a host holds. The "
                         "job would not fit, or the law does not hold that far.",
                         value.text, subject == SUBJECT_RANK ? " for each rank" : "");
    }
    return NULL;
}
