/* Whether memory was still rising steadily when its process ended, as it does with a leak. */
#ifndef ANALYSIS_GROWTH_H
#define ANALYSIS_GROWTH_H

#include "analysis/curve.h"

/* Bytes of PSS a second, or 0 if the curve did not grow steadily to its end. One step, a ramp
 * that levels off and noise are not growth; a fall just before the end does not hide it. */
double growth_rate(const struct curve *curve);

/* The same for one that is sampled only about once a second. It goes by the times of the samples,
 * as the age of one is then a fair part of a short run. */
double coarse_growth_rate(const struct curve *curve);

#endif
