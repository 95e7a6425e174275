/* The parts of a study's document, and the words that they share. */
#ifndef VIEW_SCALE_SECTIONS_H
#define VIEW_SCALE_SECTIONS_H

#include "analysis/scale/study.h"
#include "view/document.h"
#include "view/phrase.h"

/* The plan or why there is none, in a sentence that the caller frees; and what it rests on. */
char *describe_plan(const struct plan *plan);
void add_plan(struct document *document, const struct study *study);

/* Sentences on the sites that more ranks will not shrink, or that take over; and all as a table. */
void add_site_findings(struct document *document, const struct plan *plan);
void add_site_table(struct document *document, const struct plan *plan);

/* The footprints: their answer in a sentence, a line for each, and the whole law of one. */
struct phrase describe_footprints(const struct study *study);
void add_footprints(struct document *document, const struct study *study);
void add_law(struct document *document, const struct study *study, enum subject subject);

/* A footprint in the job that is predicted, or why it has no figure. */
struct phrase describe_forecast(const struct footprint *footprint);

/* The runs with their law and its prediction, and then each from close by. `subject` is SUBJECTS
 * for a node's need. */
void add_charts(struct document *document, const struct study *study, enum subject subject);

const char *scale_metric_title(enum scale_metric metric);

/* "the square of the size", for a law that holds. */
const char *power_name(int power);

/* "8 ranks on 2 hosts"; and a ratio, as "4.1" or "390". */
struct phrase shape_phrase(struct shape shape);
struct phrase format_times(double ratio);

/* A cell as from format_cost. */
void grid_cost(struct grid *table, double bytes);

#endif
