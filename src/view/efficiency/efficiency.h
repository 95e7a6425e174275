/* The efficiency report in each format. The caller checks the stream for errors. */
#ifndef VIEW_EFFICIENCY_EFFICIENCY_H
#define VIEW_EFFICIENCY_EFFICIENCY_H

#include <stdio.h>

#include "analysis/efficiency/user_totals.h"
#include "base/words.h"
#include "view/writer.h"

/* In the first heading. It tells our table of jobs from a six-column table of accounting. */
#define EFFICIENCY_PHRASE "by the share of their reservation that they used"

struct efficiency_options {
    bool every_job;        /* list the jobs of the rows, and those that were skipped */
    struct words failures; /* why whole files could not be read */
};

/* A page and Markdown are of bounded size, and say what they leave out. */
void efficiency_write(FILE *out, enum document_format format, const struct user_totals *totals,
                      const struct efficiency_options *options);

/* A row for each group or, with `every_job`, for each job. It has no place for remarks. */
void efficiency_csv(FILE *file, const struct user_totals *totals,
                    const struct efficiency_options *options);

/* It always lists every job, whatever the filters. */
void efficiency_json(FILE *file, const struct user_totals *totals,
                     const struct efficiency_options *options);

/* Add everything that a reader of the table should know. What was hidden, skipped, replaced or
 * assumed, and which figures are bounds, are facts; input that could not be read is a notice.
 * `with_key` adds how to read the columns. */
void efficiency_remarks(const struct user_totals *totals, struct document *to, bool with_key);

/* A row's jobs as dots: used against reserved, coloured by bin. Its size is bounded: among many
 * jobs, one dot stands for its close neighbours. */
struct chart *scatter_create(const struct user_totals *totals, const struct usage_row *row);

/* Write each row's plot as NAME.svg in `folder`, which is made if it is missing. Whatever the
 * users' names, each row gets a file of its own inside the folder. */
int scatter_save_all(const struct user_totals *totals, const char *folder, struct error *error);

#endif
