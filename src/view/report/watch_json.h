/* The members of the JSON view that come from timelines and incidents. */
#ifndef VIEW_REPORT_WATCH_JSON_H
#define VIEW_REPORT_WATCH_JSON_H

#include "analysis/job.h"
#include "base/json_writer.h"

/* Add them to the open object. All but "incidents" are null unless the run was watched. */
void watch_json_put(struct json_writer *json, const struct job *job);

/* "step", its name as recorded, and "step_label", its name for people. */
void watch_json_put_step(struct json_writer *json, const struct job *job, const char *step);

/* For an attached run only: the member "earlier_peak". */
struct figures;
void watch_json_put_earlier_peak(struct json_writer *json, const struct figures *figures);

/* The members of a gap, without its time, and those of an incident. */
void watch_json_put_gap(struct json_writer *json, const struct job *job, const struct gap *gap);
void watch_json_put_incident(struct json_writer *json, const struct job *job,
                             const struct incident *incident);

#endif
