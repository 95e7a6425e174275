/* A rank or a host, as the charts of many name it. */
#ifndef VIEW_HTML_MEMBER_H
#define VIEW_HTML_MEMBER_H

#include "view/phrase.h"

/* It borrows its strings. */
struct chart_member {
    const char *host;
    const char *step; /* NULL if it goes without saying */
    int32_t rank;     /* UNKNOWN for a host */
    int64_t pss;
    bool estimated;
};

/* "rank 3 of step 7.0 on n1", or a host's name. */
struct phrase member_name(const struct chart_member *member);

/* For qsort: by step and rank, or by host. */
int member_compare(const void *left, const void *right);

/* For a chart: NAN if UNKNOWN. */
double plottable(int64_t value);

#endif
