/* The processes inside ranks, in the JSON view. */
#ifndef VIEW_REPORT_PROCESS_JSON_H
#define VIEW_REPORT_PROCESS_JSON_H

#include "analysis/history.h"
#include "base/json_writer.h"

/* `members` of a snapshot's rank, and `processes` of a watched one; absent if it has none. */
void process_json_put_members(struct json_writer *json, const struct reading *reading,
                              const struct usage *rank);
void process_json_put_processes(struct json_writer *json, const struct history *rank);

/* `process`: the one that accounts for the rank's growth, or null. */
void process_json_put_grower(struct json_writer *json, const struct history *rank);

#endif
