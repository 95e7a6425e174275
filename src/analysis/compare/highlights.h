/* What to show of a comparison that has too much to show: the largest changes, and with them the
 * largest growth, however much else shrank. Running out of memory is fatal. */
#ifndef ANALYSIS_COMPARE_HIGHLIGHTS_H
#define ANALYSIS_COMPARE_HIGHLIGHTS_H

#include "analysis/compare/gate.h"

/* The rank that grew most, or NULL if none grew. */
const struct rank_change *rank_that_grew_most(const struct pair *pair);

/* The `most` largest changes and the largest growth. If any others are left, a last item without a
 * name is their sum. There is no item if nothing changed. The caller frees the items. */
struct mapping_changes highlight_mappings(const struct mapping_changes *changes, size_t most);

/* For each pair, whether it is among the `most` matched ones with the worst ruling and the largest
 * change in the job's total, or is where that grew most. The caller frees the array. */
bool *highlight_pairs(const struct comparison *comparison, const struct gate *gate, size_t most);

#endif
