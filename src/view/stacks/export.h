/* Sites for other tools. The caller checks the stream for errors. Running out of memory is fatal.
 */
#ifndef VIEW_STACKS_EXPORT_H
#define VIEW_STACKS_EXPORT_H

#include <stdio.h>

#include "analysis/stacks/sites.h"

/* A line for each path of names: "main;solve;halo_leak 320000000". */
void export_folded(FILE *out, const struct site_list *list);

/* pprof's profile.proto, compressed with gzip. */
void export_pprof(FILE *out, const struct record *record, const struct site_list *list);

#endif
