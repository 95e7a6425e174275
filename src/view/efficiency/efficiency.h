/* The efficiency report in each format. The caller checks the stream for errors. */
#ifndef VIEW_EFFICIENCY_EFFICIENCY_H
#define VIEW_EFFICIENCY_EFFICIENCY_H

#include <stdio.h>

#include "analysis/efficiency/user_totals.h"
#include "view/writer.h"

/* In the first heading. It tells our table of jobs from a six-column table of accounting. */
#define EFFICIENCY_PHRASE "by the share of their reservation that they used"

struct efficiency_options {
    bool every_job;  /* list the jobs of the rows, and those that were skipped */
    char **failures; /* why whole files could not be read */
    size_t failure_count;
};

/* A page and Markdown are of bounded size, and say what they leave out. */
void efficiency_write(FILE *out, enum document_format format, const struct user_totals *totals,
                      const struct efficiency_options *options);

/* A row for each group or, with `every_job`, for each job. It has no place for remarks. */
void efficiency_csv(FILE *out, const struct user_totals *totals,
                    const struct efficiency_options *options);

/* It always lists every job, whatever the filters. */
void efficiency_json(FILE *out, const struct user_totals *totals,
                     const struct efficiency_options *options);

#endif
