/* The report on several runs, in each format. The caller checks the stream for errors. */
#ifndef VIEW_RUNS_RUNS_H
#define VIEW_RUNS_RUNS_H

#include <stdio.h>

#include "analysis/runs/survey.h"
#include "view/writer.h"

/* Its tables are of bounded size, and say what they leave out. */
void runs_write(FILE *out, enum document_format format, const struct run_survey *survey);

/* These have every run. CSV has no place for what could not be read. */
void runs_json(FILE *out, const struct run_survey *survey);
void runs_csv(FILE *out, const struct run_survey *survey);

#endif
