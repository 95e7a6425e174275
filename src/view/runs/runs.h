/* The report on a list of runs that has its totals. The caller checks the stream for errors. */
#ifndef VIEW_RUNS_RUNS_H
#define VIEW_RUNS_RUNS_H

#include <stdio.h>

#include "analysis/runs/list.h"
#include "view/writer.h"

struct state_words {
    const char *name;    /* in a table, JSON and CSV */
    const char *meaning; /* follows "3 runs " */
};

extern const struct state_words run_state_words[RUN_STATES];

/* "high", "low" or NULL. */
const char *outlier_side(const struct run_summary *run);

/* Its tables are of bounded size, and say what they leave out. */
void runs_write(FILE *out, enum document_format format, const struct run_list *list);

/* These have every run. CSV has no place for what could not be read. */
void runs_json(FILE *file, const struct run_list *list);
void runs_csv(FILE *file, const struct run_list *list);

#endif
