/* The efficiency report in each format. The caller checks the stream for errors. */
#ifndef VIEW_EFFICIENCY_VIEWS_H
#define VIEW_EFFICIENCY_VIEWS_H

#include <stdio.h>

#include "analysis/efficiency/audit.h"

struct view_options {
    bool every_job;  /* list the jobs of the rows, and those that were skipped */
    char **failures; /* why whole files could not be read */
    size_t failure_count;
};

void efficiency_table(FILE *out, const struct audit *audit, const struct view_options *options);

/* A row for each user or, with `every_job`, for each job. It has no place for remarks. */
void efficiency_csv(FILE *out, const struct audit *audit, const struct view_options *options);

/* It always lists every job, whatever the filters. */
void efficiency_json(FILE *out, const struct audit *audit, const struct view_options *options);

/* A page of bounded size, which says what it leaves out. */
void efficiency_html(FILE *out, const struct audit *audit, const struct view_options *options);

#endif
