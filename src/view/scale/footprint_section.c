/* The footprints of daemons, the launcher and ranks, for people. */
#include <math.h>

#include "view/scale/sections.h"

static const char *const subject_names[] = {[SUBJECT_DAEMON] = "a node's daemon",
                                            [SUBJECT_LAUNCHER] = "the launcher",
                                            [SUBJECT_RANK] = "the mean rank"};

static const char *const subject_titles[] = {[SUBJECT_DAEMON] = "Node daemon",
                                             [SUBJECT_LAUNCHER] = "Launcher",
                                             [SUBJECT_RANK] = "Mean rank"};

static const char *const term_titles[] = {[TERM_FIXED] = "fixed",
                                          [TERM_DIVIDED] = "divided among the ranks",
                                          [TERM_WHOLE] = "whole on every rank",
                                          [TERM_SHARED] = "shared on a host",
                                          [TERM_HOST] = "per host",
                                          [TERM_RANK] = "per rank",
                                          [TERM_LOCAL_RANK] = "per local rank"};

/* "a, b and c". */
static struct phrase list_of(const struct phrase *items, size_t count)
{
    struct phrase list = items[0];

    for (size_t i = 1; i < count; i++)
        list = phrase_of("%s%s%s", list.text, i + 1 < count ? ", " : " and ", items[i].text);
    return list;
}

/* Above 0 if the cost for each host or each rank clearly is; NAN if neither is known. */
static double law_trend(const struct law *law)
{
    return fmax(law_clear_cost(law, TERM_HOST), law_clear_cost(law, TERM_RANK));
}

static struct phrase describe_trends(const struct study *study)
{
    const struct law *rank = &study->footprints[SUBJECT_RANK].law;
    struct phrase growing[SUBJECTS];
    size_t count = 0;

    if (study->mixes_sizes)
        return phrase_of("These runs are of problems of different sizes: use --predict-size N for "
                         "the nodes that another size needs.");
    for (enum subject subject = 0; subject < SUBJECTS; subject++)
        if (law_trend(&study->footprints[subject].law) > 0)
            growing[count++] = phrase_of("%s", subject_names[subject]);
    if (count > 0)
        return phrase_of("As the job grows, so %s %s.", count == 1 ? "does" : "do",
                         list_of(growing, count).text);
    if (law_place(rank, TERM_DIVIDED) < TERMS)
        return phrase_of("The ranks divide the problem, so more ranks shrink each. Use "
                         "--node-memory SIZE for the fewest nodes that fit.");
    if (isnan(law_trend(rank)))
        return phrase_of("These runs are too few, or too alike, to tell what grows with the job.");
    return phrase_of("No growth with the job's size stands out from the runs' scatter.");
}

struct phrase describe_footprints(const struct study *study)
{
    struct phrase ranks =
        phrase_of("%.0f rank%s", study->target.ranks, plural((size_t)study->target.ranks));
    struct phrase figures[SUBJECTS];
    size_t count = 0;

    if (study->target.ranks == 0)
        return describe_trends(study);
    for (enum subject subject = 0; subject < SUBJECTS; subject++)
        if (study->footprints[subject].stands)
            figures[count++] =
                phrase_of("%s in %s", format_cost(study->footprints[subject].forecast.value).text,
                          subject_names[subject]);
    if (count == 0)
        return phrase_of("These runs give no prediction for %s.", ranks.text);
    return phrase_of("%s %s, expect about %s%s.",
                     study->footprints[SUBJECT_RANK].extrapolated ? "By extrapolation to" : "With",
                     ranks.text, list_of(figures, count).text,
                     study->metric == SCALE_ANON  ? ", of anonymous memory alone"
                     : study->metric == SCALE_GPU ? ", of GPU memory"
                                                  : "");
}

struct phrase describe_forecast(const struct footprint *footprint)
{
    double value = footprint->forecast.value, margin = footprint->forecast.margin;
    struct phrase interval =
        phrase_of("%d%% interval %s to %s", FIT_CONFIDENCE_PERCENT,
                  format_cost(value - margin).text, format_cost(value + margin).text);

    if (!footprint->stands)
        return phrase_of("No prediction: %s", footprint->refusal.text);
    return phrase_of("%s (%s)%s", format_cost(value).text,
                     isnan(margin) ? "too few runs for an interval" : interval.text,
                     footprint->extrapolated ? ", extrapolated" : "");
}

/* What to keep in mind about the cost at one place in a law; empty if nothing. */
static struct phrase describe_term(const struct law *law, size_t place)
{
    size_t partner = 0, partners = 0;

    if (!law->fit.kept[place])
        return phrase_of("these runs cannot tell");
    for (size_t other = 0; other < law->count; other++) {
        if (fit_mixes(&law->fit, place, other)) {
            partner = other;
            partners++;
        }
    }
    if (partners > 1)
        return phrase_of("mixed with %zu other terms", partners);
    if (partners == 1)
        return phrase_of("mixed with %s", term_titles[law->terms[partner].term]);
    if (law_clear_cost(law, law->terms[place].term) == 0)
        return phrase_of("may be zero");
    if (law->fit.coefficients[place].value < -NEGLIGIBLE_COST)
        return phrase_of("negative: cannot hold at every size");
    return (struct phrase){""};
}

/* The costs of a larger job that stand out from a law's scatter. */
static struct phrase describe_growth(const struct law *law)
{
    struct phrase costs = {""};

    for (size_t i = 0; i < law->count; i++) {
        enum term term = law->terms[i].term;
        double cost = law_clear_cost(law, term);
        struct phrase note = describe_term(law, i);

        if (term != TERM_FIXED && term != TERM_SHARED && fabs(cost) > 0)
            costs = phrase_of("%s%s%s%s %s%s", costs.text, *costs.text ? ", " : "",
                              cost > 0 ? "+" : "", format_cost(cost).text, term_titles[term],
                              *note.text ? phrase_of(" (%s)", note.text).text : "");
    }
    if (*costs.text)
        return costs;
    return phrase_of("%s", isnan(law_trend(law)) ? "these runs cannot tell"
                                                 : "no growth beyond the scatter");
}

static void add_target(struct document *document, const struct study *study)
{
    const struct footprint *rank = &study->footprints[SUBJECT_RANK];
    struct phrase reach = phrase_of(
        "This is an extrapolation, to %s times the ranks and %s times the hosts of the largest "
        "measured%s. It holds only if the same law does, which no interval can show.",
        format_times(rank->reach).text, format_times(rank->host_reach).text,
        rank->per_host_reach > 0   ? ", and to more ranks per host than any run had"
        : rank->per_host_reach < 0 ? ", and to fewer ranks per host than any run had"
                                   : "");

    document_paragraph(document, "Prediction for %s, %g per host. %s",
                       shape_phrase(study->target).text, ranks_per_host(study->target),
                       rank->extrapolated ? reach.text : "That is within the sizes measured.");
}

void add_footprints(struct document *document, const struct study *study)
{
    bool predicts = study->target.ranks > 0;
    struct phrase wanted[WANTED_RUNS];

    if (study->metric == SCALE_ANON)
        document_paragraph(document, "Every figure is the anonymous part of PSS, without "
                                     "libraries, files and shared segments.");
    if (study->metric == SCALE_GPU)
        document_paragraph(document, "Every figure is GPU memory, and not PSS.");
    if (predicts)
        add_target(document, study);
    for (enum subject subject = 0; subject < SUBJECTS; subject++) {
        const struct footprint *footprint = &study->footprints[subject];
        const struct law *law = &footprint->law;

        if (law->fit.points == 0 || (!predicts && study->mixes_sizes && law->power == 0))
            continue;
        struct phrase text = predicts ? describe_forecast(footprint) : describe_growth(law);
        struct block *fact = document_fact(document, subject_titles[subject], "%s", text.text);

        if (footprint->stands)
            document_headline(fact, format_cost(footprint->forecast.value).text,
                              footprint->extrapolated ? "extrapolated" : NULL);
    }
    document_gap(document);
    for (size_t i = 0; i < study->wanted_count; i++)
        wanted[i] = shape_phrase(study->wanted[i]);
    if (study->wanted_count > 0 && (predicts || !study->mixes_sizes))
        document_notice(document, TONE_WARNING, NULL, "To tell every term apart, add %s of %s.",
                        study->wanted_count == 1 ? "a run" : "runs",
                        list_of(wanted, study->wanted_count).text);
}

/* How well a law fits, or why that cannot be said. */
static struct phrase describe_quality(const struct fit *fit, enum subject subject)
{
    struct phrase r_squared =
        phrase_of("; R^2 is %.3f", floor(fit->r_squared * 1000 + 1e-9) / 1000);

    if (fit->points == 0)
        return phrase_of("No run has a figure for %s.",
                         subject == SUBJECT_DAEMON ? "a daemon other than the launcher" : "it");
    if (fit->freedom == 0)
        return phrase_of("Too few runs for an uncertainty: with %zu run%s and as many terms, the "
                         "fit is exact whatever the true law. Add or repeat a run.",
                         fit->points, plural(fit->points));
    return phrase_of("%zu runs scatter by %s about the fit%s, with %zu degree%s of freedom.",
                     fit->points, format_cost(fit->scatter).text,
                     isnan(fit->r_squared) ? "" : r_squared.text, fit->freedom,
                     plural(fit->freedom));
}

void add_law(struct document *document, const struct study *study, enum subject subject)
{
    const struct law *law = &study->footprints[subject].law;
    struct phrase quality = describe_quality(&law->fit, subject);

    document_gap(document);
    document_heading(document, "%s", subject_titles[subject]);
    struct grid *table = document_table(document, "Term", ">Cost", ">95% margin", "Note");
    for (size_t i = 0; i < law->count; i++) {
        struct phrase note = describe_term(law, i);

        grid_text(table, term_titles[law->terms[i].term]);
        grid_cost(table, law->fit.coefficients[i].value);
        grid_cost(table, law->fit.coefficients[i].margin);
        grid_text(table, *note.text ? note.text : NULL);
    }
    if (study->footprints[subject].poor)
        document_notice(document, TONE_WARNING, NULL, "%s That is a poor fit%s", quality.text,
                        study->mixes_sizes
                            ? ", as the problems differ in size."
                            : ": the runs are noisy, or follow another law. If their problems "
                              "differ in size, use --sizes and --predict-size.");
    else
        document_paragraph(document, "%s", quality.text);
    if (law->fit.points > 0)
        add_charts(document, study, subject);
}
