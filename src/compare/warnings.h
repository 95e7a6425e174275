/* Why two runs may not be like for like. */
#ifndef COMPARE_WARNINGS_H
#define COMPARE_WARNINGS_H

#include "compare/comparison.h"

/* Fill in the warnings of a comparison whose pairs are built. Their number is bounded. */
void warnings_add(struct comparison *comparison);

#endif
