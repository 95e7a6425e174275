/* The charts of a comparison. Each is left out if it would have nothing to show. */
#ifndef VIEW_COMPARE_CHARTS_H
#define VIEW_COMPARE_CHARTS_H

#include "analysis/compare/comparison.h"
#include "view/document.h"

/* The two jobs' totals over time, under a heading of its own. */
void compare_chart_timelines(struct document *document, const struct comparison *comparison);

/* Bars of change: in the job's total at each point, and in the result of highlight_mappings. */
void compare_chart_points(struct document *document, const struct comparison *comparison);
void compare_chart_mappings(struct document *document, const char *title,
                            const struct mapping_changes *highlights);

/* Each rank, new against old. */
void compare_chart_ranks(struct document *document, const struct pair *pair);

#endif
