/* What the flags of `memprofile report` ask to see. */
#ifndef VIEW_REPORT_OPTIONS_H
#define VIEW_REPORT_OPTIONS_H

#include <stdbool.h>

struct report_options {
    bool every_host; /* and not only a summary and the outliers, when there are many */
    bool every_rank;
    bool every_mapping;
    bool every_mark;
    const char *mark; /* if not NULL, show only the marks that match it, each in full */
};

#endif
