/* memprofile's own records as accounting, each of which is one job. Several may be joined in one
 * file. */
#ifndef ANALYSIS_EFFICIENCY_OWN_RECORD_H
#define ANALYSIS_EFFICIENCY_OWN_RECORD_H

#include "accounting/format.h"

extern const struct format format_own_record;

#endif
