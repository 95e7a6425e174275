/* The members of the JSON view that come from timelines and incidents. */
#ifndef VIEW_REPORT_WATCH_JSON_H
#define VIEW_REPORT_WATCH_JSON_H

#include "base/json_writer.h"
#include "record/record.h"

/* Add them to the open object. All but "incidents" are null unless the run was watched. */
void watch_json_put(struct json_writer *json, const struct record *record);

#endif
