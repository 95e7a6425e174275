/* Several runs for a spreadsheet. */
#include "view/csv.h"
#include "view/runs/runs.h"
#include "view/runs/words.h"

void runs_csv(FILE *out, const struct run_survey *survey)
{
    struct csv csv = {.out = out};

    csv_heading(&csv, (const char *const[]){"record", "user", "job", "program", "started_unix_s",
                                            "duration_s", "ranks", "hosts", "outcome", "state",
                                            "peak_bytes", "need_bytes", "request_bytes", "outlier",
                                            "program_request_bytes", "command", "ending",
                                            "part_of_job", NULL});
    for (const struct run_row *row = survey->rows; row < survey->rows + survey->all.count; row++) {
        const struct run_summary *run = row->run;

        csv_text(&csv, run->file);
        csv_text(&csv, run->user);
        csv_text(&csv, run_job_name(run));
        csv_text(&csv, run->program);
        csv_known(&csv, run->started_unix_s);
        csv_seconds(&csv, run->duration_ms);
        csv_known(&csv, run->ranks);
        csv_known(&csv, run->hosts_with_ranks);
        csv_text(&csv, run->outcome);
        csv_text(&csv, run_state_words[run->state].name);
        csv_known(&csv, run->peak.bytes);
        csv_known(&csv, run->need);
        csv_known(&csv, run_request(run));
        csv_text(&csv, outlier_side(row));
        csv_known(&csv, run_group_request(row->program));
        csv_text(&csv, run->command);
        csv_text(&csv, ending_name(run->ending));
        csv_known(&csv, run->part_of_job);
        csv_end_row(&csv);
    }
}
