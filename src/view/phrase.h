/* The words for figures and ranks that the terminal and the page share. */
#ifndef VIEW_PHRASE_H
#define VIEW_PHRASE_H

#include "analysis/timeline.h"

/* Returned by value, as a label is, but long enough for names. */
struct phrase {
    char text[400];
};

/* What goes before a size that is in doubt: "", "~", "at least " or "at least ~". */
const char *qualifier_of(bool estimated, bool partial);
const char *moment_qualifier(const struct moment *moment);

/* "at least ~1.50 GiB"; "-" for UNKNOWN. */
struct phrase format_figure(int64_t bytes, bool estimated, bool partial);
struct phrase format_moment(const struct moment *moment);

/* "rank 3 of step 7.0 on n1". `step` is NULL if it goes without saying. */
struct phrase format_rank(int32_t rank, const char *step, const char *host);
struct phrase history_name(const struct timeline *timeline, const struct history *rank);

#endif
