/* A study for people: the plan or the footprints, then the laws, then the runs. */
#include <stdlib.h>

#include "view/phrase.h"
#include "view/scale/scale.h"
#include "view/scale/sections.h"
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

static void add_footprints(struct document *document, const struct study *study, bool leads)
{
    bool predicts = study->target.ranks > 0;
    char *answer = predicts ? describe_prediction(study) : describe_trends(study);

    if (leads)
        document_verdict(document, study_is_in_doubt(study) ? TONE_WARNING : TONE_PLAIN, "%s",
                         answer);
    else
        document_heading(document, "The footprint of each process");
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
        char *text = predicts ? describe_forecast(study, subject)
                     : study->mixes_sizes && !law->has[TERM_WHOLE] ? NULL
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

static void add_law(struct document *document, const struct study *study, enum subject subject)
{
    const struct law *law = &study->laws[subject];

    document_gap(document);
    document_heading(document, "%s", subject_title(subject));
    struct grid *table = document_table(document, "Term", ">Cost", ">+/- (95%)", "Note");
    for (enum term term = 0; law->fit.points > 0 && term < TERMS; term++) {
        if (!law->has[term])
            continue;
        char *note = describe_term(law, term);

        grid_text(table, term_title(term));
        grid_cost(table, law->fit.coefficients[term].value);
        grid_cost(table, law->fit.coefficients[term].margin);
        grid_text(table, note);
        free(note);
    }
    add_sentence(document, law->poor ? TONE_WARNING : TONE_PLAIN, describe_quality(study, subject));
    add_footprint_charts(document, study, subject);
}

static void add_runs(struct document *document, const struct study *study, bool of_need)
{
    const struct observation *runs = of_need ? study->all : study->runs;
    size_t count = of_need ? study->count : study->run_count;
    bool sized = study->all[study->count - 1].size > 0;

    document_gap(document);
    document_heading(document, "%s in %zu run%s",
                     of_need ? "The largest host's need" : scale_metric_title(study->metric), count,
                     plural(count));
    struct grid *table = document_table(document, sized ? ">Size" : NULL, ">Hosts", ">Ranks",
                                        of_need ? ">Need" : ">Daemon", of_need ? NULL : ">Launcher",
                                        of_need ? NULL : ">Mean rank", "At", "Record");
    for (const struct observation *run = runs; run < runs + count; run++) {
        int64_t hosts = of_need ? (int64_t)run->hosts : (int64_t)run->shape.hosts;
        int64_t ranks = of_need ? (int64_t)run->ranks : (int64_t)run->shape.ranks;

        if (sized)
            grid_count(table, run->size);
        grid_count(table, hosts ? hosts : UNKNOWN);
        grid_count(table, ranks ? ranks : UNKNOWN);
        if (of_need)
            grid_bound(table, run->need, run->left_out && run->need != UNKNOWN);
        for (enum subject subject = 0; !of_need && subject < SUBJECTS; subject++)
            grid_size(table, run->pss[subject]);
        grid_text(table, run->basis);
        grid_text(table, run->file);
    }
}

void scale_write(FILE *out, enum document_format format, const struct study *study)
{
    bool of_need = question_is_of_need(&study->question);
    /* Snapshots and marks are of footprints: a request needs the peak. */
    bool plan_leads = of_need || (study->question.ranks && study->plan.status == NEED_OK &&
                                  !study->plan.law.largest->is_moment);
    struct document *document =
        document_create(plan_leads ? "How many nodes" : "How the footprint scales", NULL);

    if (plan_leads) {
        add_plan(document, study);
        add_need_charts(document, study);
    }
    if (!of_need) {
        add_footprints(document, study, !plan_leads);
        /* A terminal has had these on standard error. */
        for (size_t i = 0; format != DOCUMENT_TERMINAL && i < study->skipped_count; i++)
            document_notice(document, TONE_WARNING, NULL, "Skipped %s: %s.", study->skipped[i].file,
                            study->skipped[i].reason);
        document_gap(document);
    }
    if (!plan_leads)
        add_site_findings(document, &study->plan);
    add_site_table(document, &study->plan);
    for (enum subject subject = 0; !of_need && subject < SUBJECTS; subject++)
        if (study->metric != SCALE_GPU || subject == SUBJECT_RANK)
            add_law(document, study, subject);
    add_runs(document, study, of_need);
    document_finish(document, format, out);
}
