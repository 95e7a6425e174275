/* Why two runs may not be like for like. */
#ifndef ANALYSIS_COMPARE_WARNINGS_H
#define ANALYSIS_COMPARE_WARNINGS_H

#include "analysis/compare/comparison.h"

/* Fill in the warnings of a comparison whose pairs are built. Their number is bounded. */
void warnings_add(struct comparison *comparison);

#endif
