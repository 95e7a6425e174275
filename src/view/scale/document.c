/* A study for people: the answer, then each law, then the runs. */
#include <math.h>
#include <stdlib.h>

#include "view/phrase.h"
#include "view/scale/charts.h"
#include "view/scale/scale.h"
#include "view/scale/sentences.h"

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
    struct grid *table = document_table(
        document, (const char *const[]){"Term", ">Cost", ">+/- (95%)", "Note", NULL});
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
    if (law->fit.points > 0)
        scale_charts(document, study, subject);
}

static void add_runs(struct document *document, const struct study *study)
{
    char skipped[48] = "";

    if (study->skipped_count)
        snprintf(skipped, sizeof skipped, ", and %zu skipped", study->skipped_count);
    document_gap(document);
    document_heading(document, "Memory (%s) against job size: %zu run%s%s",
                     scale_metric_title(study->metric), study->run_count, plural(study->run_count),
                     skipped);
    document_gap(document);
    struct grid *table = document_table(
        document, (const char *const[]){">Hosts", ">Ranks", ">Per host", ">Daemon", ">Launcher",
                                        ">Mean rank", "At", "Record", NULL});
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
