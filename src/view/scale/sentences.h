/* What a study says in words. Each `describe` function returns a paragraph that the caller frees,
 * or NULL if there is nothing to say. */
#ifndef VIEW_SCALE_SENTENCES_H
#define VIEW_SCALE_SENTENCES_H

#include "analysis/scale/study.h"
#include "base/units.h"
#include "view/grid.h"
#include "view/phrase.h"

const char *subject_title(enum subject subject);
const char *scale_metric_title(enum scale_metric metric);
const char *term_title(enum term term);

/* "the square of the size", for a law that holds. */
const char *power_name(int power);

/* "8 ranks on 2 hosts"; and a ratio, as "4.1" or "390". */
struct phrase shape_phrase(struct shape shape);
struct phrase format_times(double ratio);

/* A fitted size, which may be negative or less than a byte; "-" for NAN. */
struct label format_cost(double bytes);
void grid_cost(struct grid *table, double bytes);

/* The answer in one sentence: with a prediction, and without. */
char *describe_prediction(const struct study *study);
char *describe_trends(const struct study *study);

/* The costs of a larger job that stand out from a law's scatter. */
char *describe_growth(const struct law *law);

/* What to keep in mind about one coefficient. */
char *describe_term(const struct law *law, enum term term);

/* How well a law fits, or why that cannot be said. */
char *describe_quality(const struct study *study, enum subject subject);

/* The runs to add. */
char *describe_wanted(const struct study *study);

/* The job that is predicted, and one subject's figure in it or the reason that there is none. */
char *describe_target(const struct study *study);
char *describe_forecast(const struct study *study, enum subject subject);

#endif
