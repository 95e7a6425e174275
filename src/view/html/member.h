/* A rank or a host, as the charts of many name it. */
#ifndef VIEW_HTML_MEMBER_H
#define VIEW_HTML_MEMBER_H

#include "analysis/outliers.h"
#include "view/phrase.h"

/* "rank 3 of step 7.0 on n1", or a host's name. */
struct phrase member_name(const struct chart_member *member);

/* For a chart: NAN if UNKNOWN. */
double plottable(int64_t value);

#endif
