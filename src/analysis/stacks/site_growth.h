/* Which sites were growing steadily when they were read, as a leak does. */
#ifndef ANALYSIS_STACKS_SITE_GROWTH_H
#define ANALYSIS_STACKS_SITE_GROWTH_H

#include "analysis/stacks/sites.h"

/* Set each site's `growth`, and the list's `growing_count`, from the record's earlier stacks of as
 * many ranks. One step, a ramp that levels off, a size that comes and goes, and the noise of
 * sampling are not growth. */
void sites_add_growth(struct site_list *list, const struct record *record);

#endif
