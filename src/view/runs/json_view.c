/* Several runs for programs. */
#include "analysis/request.h"
#include "base/json_writer.h"
#include "view/runs/runs.h"
#include "view/runs/words.h"

static void put_run(struct json_writer *json, const struct run_row *row)
{
    const struct run_summary *run = row->run;

    json_open_object(json, NULL);
    json_put_text(json, "record", run->file);
    json_put_text(json, "user", run->user);
    json_put_text(json, "job", run_job_name(run));
    json_put_text(json, "program", run->program);
    json_put_known(json, "started_unix_s", run->started_unix_s);
    json_put_seconds(json, "duration_s", run->duration_ms);
    json_put_known(json, "ranks", run->ranks);
    json_put_known(json, "hosts", run->hosts_with_ranks);
    json_put_text(json, "outcome", run->outcome);
    json_put_text(json, "ending", ending_name(run->ending));
    json_put_text(json, "state", run_state_words[run->state].name);
    json_put_known(json, "peak_bytes", run->peak.bytes);
    json_put_bool(json, "peak_estimated", run->peak.estimated);
    json_put_known(json, "need_bytes", run->need);
    json_put_known(json, "request_bytes", run_request(run));
    json_put_bool(json, "part_of_job", run->part_of_job);
    json_put_bool(json, "needs_more_rss", run->needs_more_rss);
    json_put_text(json, "outlier", outlier_side(row));
    json_put_text(json, "command", run->command);
    json_close_object(json);
}

static void put_group(struct json_writer *json, const struct run_group *group)
{
    int64_t request = run_group_request(group);

    json_put_int(json, "runs", (int64_t)group->count);
    json_open_object(json, "states");
    for (enum run_state state = 0; state < RUN_STATES; state++)
        if (group->states[state] > 0)
            json_put_int(json, run_state_words[state].name, (int64_t)group->states[state]);
    json_close_object(json);
    json_put_known(json, "largest_need_bytes", group->largest->need);
    json_put_known(json, "request_bytes", request);
    json_put_text(json, "flag",
                  request == UNKNOWN ? NULL : advice_flag(group->largest->scheduler, request).text);
    json_put_known(json, "least_request_bytes", run_group_least_request(group));
}

static void put_program(struct json_writer *json, const struct run_group *program)
{
    json_open_object(json, NULL);
    json_put_text(json, "program", program->first->program);
    json_put_text(json, "user", program->first->user);
    json_put_known(json, "median_need_bytes", program->spread.median);
    put_group(json, program);
    json_close_object(json);
}

void runs_json(FILE *out, const struct run_survey *survey)
{
    const struct run_list *list = survey->list;
    struct json_writer json = {.out = out, .indent_depth = 2};

    json_open_object(&json, NULL);
    json_open_array(&json, "runs");
    for (size_t i = 0; i < list->count; i++)
        put_run(&json, &survey->rows[i]);
    json_close_array(&json);
    json_open_array(&json, "programs");
    for (size_t i = 0; i < survey->program_count; i++)
        put_program(&json, survey->programs[i]);
    json_close_array(&json);
    json_open_object(&json, "all");
    put_group(&json, &survey->all);
    json_close_object(&json);
    json_open_object(&json, "side_by_side");
    json_put_int(&json, "jobs", (int64_t)survey->shared.count);
    json_put_text(&json, "largest_job", survey->shared.job);
    json_put_known(&json, "need_bytes", survey->shared.count ? survey->shared.need : UNKNOWN);
    json_close_object(&json);
    json_open_array(&json, "unreadable");
    for (size_t i = 0; i < list->unread_count; i++)
        json_put_text(&json, NULL, list->unread[i]);
    json_close_array(&json);
    json_put_int(&json, "other_files", (int64_t)list->passed_over);
    json_close_object(&json);
}
