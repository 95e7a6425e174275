/* A row's jobs as dots: used against reserved, coloured by bin. */
#ifndef VIEW_EFFICIENCY_SCATTER_H
#define VIEW_EFFICIENCY_SCATTER_H

#include "analysis/efficiency/user_totals.h"
#include "view/html/chart.h"

/* Its size is bounded: among many jobs, one dot stands for its close neighbours. */
struct chart *scatter_create(const struct user_totals *totals, const struct usage_row *row);

/* Write each row's plot as NAME.svg in `folder`, which is made if it is missing. Whatever the
 * users' names, each row gets a file of its own inside the folder. */
int scatter_save_all(const struct user_totals *totals, const char *folder, struct error *error);

#endif
