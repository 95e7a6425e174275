/* A study for people: the plan or the footprints, then the laws, then the runs. */
#include <math.h>
#include <stdlib.h>

#include "view/scale/scale.h"
#include "view/scale/sections.h"

const char *scale_metric_title(enum scale_metric metric)
{
    return metric == SCALE_ANON ? "Anonymous PSS" : metric == SCALE_GPU ? "GPU" : "PSS";
}

const char *power_name(int power)
{
    static const char *const names[STEEPEST_POWER + 1] = {
        "none", "the size", "the square of the size", "the cube of the size",
        "the fourth power of the size"};

    return names[power];
}

void grid_cost(struct grid *table, double bytes)
{
    grid_text(table, format_cost(bytes).text)->key = bytes;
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

/* Whether runs are lacking or unlike each other, or a prediction has no figure or no interval. */
static bool footprints_are_in_doubt(const struct study *study)
{
    for (const struct footprint *at = study->footprints; at < study->footprints + SUBJECTS; at++)
        if ((at->law.fit.points && at->law.fit.freedom == 0) || (at->status && !at->stands))
            return true;
    return study->wanted_count || study->skipped_count;
}

static void add_answer(struct document *document, const struct study *study)
{
    const struct plan *plan = &study->plan;
    bool is_in_doubt = study->plan_leads ? !plan->stands : footprints_are_in_doubt(study);
    char *answer = describe_plan(plan);

    document_verdict(document, is_in_doubt || study->warnings.count ? TONE_WARNING : TONE_PLAIN,
                     "%s", study->plan_leads ? answer : describe_footprints(study).text);
    free(answer);
    document_gap(document);
    if (study->plan_leads && plan->stands)
        document_command(document, "#SBATCH %s", plan->layout.flags);
    document_gap(document);
    for (size_t i = 0; i < study->warnings.count; i++)
        document_notice(document, TONE_WARNING, "Warning", "%s", study->warnings.list[i]);
}

static void add_runs(struct document *document, const struct study *study, bool of_need)
{
    size_t count = study->count - (of_need ? 0 : study->skipped_count);
    bool sized = study->runs[study->count - 1].size > 0;

    document_gap(document);
    document_heading(document, "%s in %zu run%s",
                     of_need ? "The largest host's need" : scale_metric_title(study->metric), count,
                     plural(count));
    struct grid *table = document_table(document, sized ? ">Size" : NULL, ">Hosts", ">Ranks",
                                        of_need ? ">Need" : ">Daemon", of_need ? NULL : ">Launcher",
                                        of_need ? NULL : ">Mean rank", "At", "Record");
    for (const struct observation *run = study->runs; run < study->runs + study->count; run++) {
        if (!study_shows(study, run))
            continue;
        if (sized)
            grid_count(table, run->size);
        grid_count(table, run->shape.ranks > 0 ? (int64_t)run->shape.hosts : UNKNOWN);
        grid_count(table, run->shape.ranks > 0 ? (int64_t)run->shape.ranks : UNKNOWN);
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
    struct document *document =
        document_create(study->plan_leads ? "How many nodes" : "How the footprint scales", NULL);

    add_answer(document, study);
    if (study->plan_leads)
        add_plan(document, study);
    if (!of_need) {
        if (study->plan_leads)
            document_heading(document, "The footprint of each process");
        document_gap(document);
        add_footprints(document, study);
        /* A terminal has had these on standard error. */
        for (size_t i = 0; format != DOCUMENT_TERMINAL && i < study->skipped_count; i++)
            document_notice(document, TONE_WARNING, NULL, "Skipped %s: %s.", study->skipped[i].file,
                            study->skipped[i].skipped);
        document_gap(document);
    }
    if (!study->plan_leads)
        add_site_findings(document, &study->plan);
    add_site_table(document, &study->plan);
    for (enum subject subject = 0; !of_need && subject < SUBJECTS; subject++)
        if (study->metric != SCALE_GPU || subject == SUBJECT_RANK)
            add_law(document, study, subject);
    add_runs(document, study, of_need);
    document_finish(document, format, out);
}
