/* The words that every format of the report on several runs shares. */
#ifndef VIEW_RUNS_WORDS_H
#define VIEW_RUNS_WORDS_H

#include "analysis/runs/survey.h"

struct state_words {
    const char *name;    /* in a table, JSON and CSV */
    const char *meaning; /* follows "3 runs " */
};

extern const struct state_words run_state_words[RUN_STATES];

/* "high", "low" or NULL. */
const char *outlier_side(const struct run_row *row);

#endif
