/* A rank or a host, as the charts of many name it. */
#ifndef HTML_MEMBER_H
#define HTML_MEMBER_H

#include "base/common.h"

/* It borrows its strings. */
struct member {
    const char *host;
    const char *step; /* NULL if it goes without saying */
    int32_t rank;     /* UNKNOWN for a host */
    int64_t pss;
    bool estimated;
};

struct phrase {
    char text[400];
};

/* "rank 3 of step 7.0 on n1", or a host's name. */
struct phrase member_name(const struct member *member);

/* For qsort: by step and rank, or by host. */
int member_compare(const void *left, const void *right);

/* "at least ~1.50 GiB"; "-" for UNKNOWN. */
struct phrase format_figure(int64_t bytes, bool estimated, bool partial);

/* For a chart: NAN if UNKNOWN. */
double plottable(int64_t value);

#endif
