/* Sites as other tools read them. The caller checks the stream for errors. Running out of memory is
 * fatal.
 */
#ifndef VIEW_STACKS_EXPORT_H
#define VIEW_STACKS_EXPORT_H

#include <stdio.h>

#include "analysis/job.h"
#include "analysis/stacks/sites.h"

/* A line for each path of names: "main;solve;halo_leak 320000000". */
void export_folded(FILE *out, const struct site_list *list);

/* pprof's profile.proto, compressed with gzip. */
void export_pprof(FILE *out, const struct record *record, const struct site_list *list);

/* JSON for document_flame, which html/flame.js draws: at each moment, the job and each rank that
 * the stacks keep. It opens at the moment and rank of `first`. That takes under 3 MiB, and another
 * about 100 KiB: the smallest sites, and the middle of a very deep stack, give way. */
char *flame_data(const struct job *job, const struct stacks *const *moments, size_t count,
                 const struct site_list *first);

#endif
