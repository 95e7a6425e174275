#include "view/report/process_json.h"

void process_json_put_members(struct json_writer *json, const struct reading *reading,
                              const struct usage *rank)
{
    size_t count;
    const struct member_use *members = reading_members(reading, rank, &count);

    if (count == 0)
        return;
    json_open_array(json, "members");
    for (size_t i = 0; i < count; i++) {
        json_open_object(json, NULL);
        json_put_known(json, "pid", members[i].pid);
        json_put_text(json, "command", members[i].command);
        json_put_known(json, "pss_bytes", members[i].pss);
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_process(struct json_writer *json, const char *key,
                        const struct process_use *process)
{
    json_open_object(json, key);
    json_put_known(json, "pid", process->pid);
    json_put_text(json, "command", process->command);
    json_put_known(json, "count", process->count);
    json_put_bool(json, "ended", process->ended);
    json_put_known(json, "pss_bytes", process->pss);
    json_put_bool(json, "estimated", process->estimated);
    json_put_known(json, "peak_pss_bytes", process->peak);
    json_put_bool(json, "peak_estimated", process->peak_estimated);
    json_put_known(json, "growth_bytes_per_s", process->growth);
    json_close_object(json);
}

void process_json_put_processes(struct json_writer *json, const struct history *rank)
{
    if (rank->extras->processes.count == 0)
        return;
    json_put_seconds(json, "processes_time_s", rank->extras->processes.time_ms);
    json_open_array(json, "processes");
    for (size_t i = 0; i < rank->extras->processes.count; i++)
        put_process(json, NULL, &rank->extras->processes.items[i]);
    json_close_array(json);
}

void process_json_put_grower(struct json_writer *json, const struct history *rank)
{
    const struct process_use *grower = history_grower(rank);

    if (grower)
        put_process(json, "process", grower);
    else
        json_put_null(json, "process");
}
