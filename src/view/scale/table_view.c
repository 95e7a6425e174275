/* A study for a terminal. */
#include <stdlib.h>

#include "view/grid.h"
#include "view/prose.h"
#include "view/scale/scale.h"
#include "view/scale/wording.h"

/* Print a paragraph, if there is one, and free it. */
static void print_owned(FILE *out, const char *before, const char *label, char *text)
{
    if (!text)
        return;
    fputs(before, out);
    prose_print(out, label, "%s", text);
    free(text);
}

static void print_runs(FILE *out, const struct study *study)
{
    static const char *const headings[] = {"HOSTS",  "RANKS",    "PER HOST",
                                           "DAEMON", "LAUNCHER", "MEAN RANK"};
    struct grid *grid = grid_create();

    for (size_t i = 0; i < COUNT_OF(headings); i++)
        grid_column(grid, headings[i], GRID_RIGHT);
    grid_column(grid, "AT", GRID_LEFT);
    grid_column(grid, "RECORD", GRID_LEFT);
    for (size_t i = 0; i < study->run_count; i++) {
        const struct observation *run = &study->runs[i];

        grid_count(grid, (int64_t)run->shape.hosts);
        grid_count(grid, (int64_t)run->shape.ranks);
        grid_printf(grid, "%.4g", ranks_per_host(run->shape));
        for (enum subject subject = 0; subject < SUBJECTS; subject++)
            grid_size(grid, run->pss[subject]);
        grid_text(grid, run->basis);
        grid_text(grid, run->file);
    }
    grid_finish(grid, out);
}

static void print_terms(FILE *out, const struct law *law, enum subject subject)
{
    struct grid *grid = grid_create();

    grid_column(grid, "TERM", GRID_LEFT);
    grid_column(grid, "COST", GRID_RIGHT);
    grid_column(grid, "+/- (95%)", GRID_RIGHT);
    grid_column(grid, "NOTE", GRID_LEFT);
    for (enum term term = 0; term < TERMS; term++) {
        if (!subject_has_term(subject, term))
            continue;
        char *note = describe_term(law, term);

        grid_text(grid, term_title(term));
        grid_text(grid, format_cost(law->fit.coefficients[term].value).text);
        grid_text(grid, format_cost(law->fit.coefficients[term].margin).text);
        grid_text(grid, note);
        free(note);
    }
    grid_finish(grid, out);
}

void scale_table(FILE *out, const struct study *study)
{
    fprintf(out, "Memory (PSS) against job size: %zu run%s", study->run_count,
            plural(study->run_count));
    if (study->skipped_count)
        fprintf(out, ", and %zu skipped", study->skipped_count);
    fputs("\n\n", out);
    print_runs(out, study);
    for (enum subject subject = 0; subject < SUBJECTS; subject++) {
        fprintf(out, "\n%s\n", subject_title(subject));
        if (study->laws[subject].fit.points)
            print_terms(out, &study->laws[subject], subject);
        print_owned(out, "", NULL, describe_quality(study, subject));
        print_owned(out, "", NULL, describe_confusion(study, subject));
    }
    print_owned(out, "\n", NULL, describe_wanted(study));
    print_owned(out, "\n", NULL, describe_target(study));
    for (enum subject subject = 0; subject < SUBJECTS; subject++)
        print_owned(out, "", subject_title(subject), describe_forecast(study, subject));
    for (size_t i = 0; i < study->warning_count; i++) {
        fputs(i ? "" : "\n", out);
        prose_print(out, "Warning", "%s", study->warnings[i]);
    }
}
