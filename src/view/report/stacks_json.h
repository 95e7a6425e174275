/* The member of the JSON view that lists sites. */
#ifndef VIEW_REPORT_STACKS_JSON_H
#define VIEW_REPORT_STACKS_JSON_H

#include "analysis/job.h"
#include "base/json_writer.h"

/* Add "stacks" to the open object, of one rank unless that is NULL. Without stacks it is null if
 * the run asked for them, and else left out. */
void stacks_json_put(struct json_writer *json, const struct job *job, const struct stacks *stacks,
                     const struct rank_sites *rank);

/* Add a site's "kind", "owner" and "frames". */
void stacks_json_put_site(struct json_writer *json, const struct stacks *stacks,
                          const struct site *site);

#endif
