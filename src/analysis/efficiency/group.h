/* What the rows of the efficiency report stand for: users, or what the list's label says. */
#ifndef ANALYSIS_EFFICIENCY_GROUP_H
#define ANALYSIS_EFFICIENCY_GROUP_H

#include "accounting/job_list.h"

/* By enum job_label: "user" to "month", and then NULL; and the same as a column's heading. */
extern const char *const group_words[];
extern const char *const group_headings[];

/* The name of the job's group, or NULL if the file does not say. Equal names are equal pointers. A
 * month is "2025-03". */
const char *group_of(const struct job_list *list, const struct accounted_job *job);

/* Of the jobs that count, if some lack the list's label, a note says what to add to the input. If
 * all do, the error says it. */
int group_check(struct job_list *list, struct error *error);

#endif
