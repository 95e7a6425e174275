#include "view/report/html_report.h"

#include <stdlib.h>
#include <time.h>

#include "base/alloc.h"
#include "view/html/page.h"
#include "view/report/html_sections.h"

static void summarise(struct view *view)
{
    const struct record *record = view->record;

    for (size_t i = 0; i < record->snapshot_count; i++)
        if (!snapshot_is_near_peak(&record->snapshots[i]))
            summary_build(XAPPEND(view->summaries, view->summary_count), record,
                          &record->snapshots[i]);
    for (size_t i = 0; i < view->summary_count; i++)
        if (!view->largest || view->summaries[i].ranks.total >= view->largest->ranks.total)
            view->largest = &view->summaries[i];
}

static void write_origin(FILE *out, const struct run *run)
{
    time_t started = (time_t)run->started_unix_s;
    struct tm parts;
    char date[64];

    if (started > 0 && gmtime_r(&started, &parts) &&
        strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S UTC", &parts))
        page_note(out, "The job started at %s.", date);
}

void report_html(FILE *out, const struct record *record)
{
    struct view view = {.out = out, .record = record};

    timeline_build(&view.timeline, record);
    view.has_curves = view.timeline.peak.pss != UNKNOWN;
    summarise(&view);

    page_open(out, "Memory profile", record->run.command);
    section_verdict(&view);
    section_timelines(&view);
    section_ranks_in_time(&view);
    section_snapshots(&view);
    section_ranks_in_snapshots(&view);
    section_hosts(&view);
    section_daemons(&view);
    section_breakdown(&view);
    section_placement(&view);
    section_missing(&view);
    write_origin(out, &record->run);
    page_close(out);

    for (size_t i = 0; i < view.summary_count; i++)
        summary_release(&view.summaries[i]);
    free(view.summaries);
    timeline_release(&view.timeline);
}
