/* Several runs as JSON and CSV. */
#include "view/fields.h"
#include "analysis/request.h"
#include "view/runs/runs.h"

const struct state_words run_state_words[RUN_STATES] = {
    [RUN_KILLED] = {"killed", "ended for lack of memory, or by a limit"},
    [RUN_STOPPED] = {"stopped", "ended by a SIGKILL whose cause is not known"},
    [RUN_RUNNING] = {"running", "still running"},
    [RUN_GROWING] = {"growing", "not seen to finish, and still growing"},
    [RUN_UNSEEN] = {"unseen", "with ranks or hosts that were not seen"},
    [RUN_UNMEASURED] = {"unmeasured", "too short to measure, or without a sample"},
    [RUN_DAMAGED] = {"damaged", "with damaged lines in the record"},
    [RUN_UNFINISHED] = {"unfinished", "not seen to finish"},
    [RUN_INCOMPLETE] = {"incomplete", "with an incomplete profile"},
    [RUN_ATTACHED] = {"attached", "watched for only part of the time"},
    [RUN_SNAPSHOT] = {"snapshot", "seen only in snapshots"},
    [RUN_WHOLE] = {"whole", "seen whole"},
};

const char *outlier_side(const struct run_summary *run)
{
    return run->outlier > 0 ? "high" : run->outlier < 0 ? "low" : NULL;
}

static void put_run(struct emitter *out, const struct run_summary *run)
{
    put_object(
        out, NULL, TEXT("record", run->file), TEXT("user", run->user), TEXT("job", run->job_label),
        TEXT("program", run->program), KNOWN("started_unix_s", run->started_unix_s),
        SECONDS("duration_s", run->duration_ms), KNOWN("ranks", run->ranks),
        KNOWN("hosts", run->hosts_with_ranks), TEXT("outcome", run->outcome),
        TEXT("ending", ending_name(run->ending)), TEXT("state", run_state_words[run->state].name),
        KNOWN("peak_bytes", run->peak.bytes), BOOL("peak_estimated", run->peak.estimated),
        KNOWN("need_bytes", run->need), KNOWN("request_bytes", run->request),
        BOOL("part_of_job", run->part_of_job), BOOL("needs_more_rss", run->needs_more_rss),
        TEXT("outlier", outlier_side(run)), TEXT("command", run->command),
        WHEN(out->columns, KNOWN("program_request_bytes", run->group->request)));
}

/* The runs of one program, or with `name` all of them. */
static void put_group(struct emitter *out, const char *name, const struct run_group *group)
{
    struct field states[RUN_STATES + 1] = {0};

    for (size_t state = 0, count = 0; state < RUN_STATES; state++)
        if (group->states[state] > 0)
            states[count++] = INT(run_state_words[state].name, group->states[state]);
    put_object(out, name,
               WHEN(!name, TEXT("program", group->first->program), TEXT("user", group->first->user),
                    KNOWN("median_need_bytes", group->spread.median)),
               INT("runs", group->count), FIELD(FIELD_OBJECT, "states", .members = states),
               KNOWN("largest_need_bytes", group->largest->need),
               KNOWN("request_bytes", group->request),
               TEXT("flag", group->request == UNKNOWN
                                ? NULL
                                : advice_flag(group->largest->scheduler, group->request).text),
               KNOWN("least_request_bytes", group->least_request));
}

void runs_json(FILE *file, const struct run_list *list)
{
    struct emitter out = json_emitter(file, 2);

    open_with_fields(&out, NULL, NULL);
    FOR_ARRAY (&out, "runs", i, list->count)
        put_run(&out, &list->runs[i]);
    FOR_ARRAY (&out, "programs", i, list->programs.count)
        put_group(&out, NULL, list->programs.items[i]);
    put_group(&out, "all", &list->all);
    put_fields(&out,
               OBJECT("side_by_side", INT("jobs", list->shared_count),
                      TEXT("largest_job", list->shared ? list->shared->name : NULL),
                      KNOWN("need_bytes", list->shared ? list->shared->need : UNKNOWN)),
               TEXTS("unreadable", list->unread.list, list->unread.count),
               INT("other_files", list->passed_over));
    close_object(&out);
}

void runs_csv(FILE *file, const struct run_list *list)
{
    struct emitter out = csv_emitter(
        file, COLUMNS("record", "user", "job", "program", "started_unix_s", "duration_s", "ranks",
                      "hosts", "outcome", "state", "peak_bytes", "need_bytes", "request_bytes",
                      "outlier", "program_request_bytes", "command", "ending", "part_of_job"));

    for (size_t i = 0; i < list->count; i++)
        put_run(&out, &list->runs[i]);
}
