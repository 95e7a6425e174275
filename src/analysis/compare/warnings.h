/* Why two runs may not be like for like. */
#ifndef ANALYSIS_COMPARE_WARNINGS_H
#define ANALYSIS_COMPARE_WARNINGS_H

#include "analysis/compare/pair.h"

/* A bounded number of sentences. The caller frees each, and the array. */
char **warnings_of(const struct job jobs[SIDES], const struct pair *pairs, size_t pair_count,
                   size_t *count);

#endif
