/* The sites that grew, and those that shrank most, for people. */
#ifndef VIEW_COMPARE_SITE_TABLE_H
#define VIEW_COMPARE_SITE_TABLE_H

#include "analysis/compare/pair.h"
#include "view/document.h"

/* It adds nothing if the pair has no sites. With `everything`, it shows hundreds and not a few.
 * Returns whether it marked a size as an estimate. */
bool compare_add_sites(struct document *document, const struct pair *pair, bool everything);

#endif
