/* The form that Open MPI 3.0 to 4.1 print for OMPI_MEMPROFILE, which users' scripts parse. */
#include "view/report/report.h"

#include "base/text.h"
#include "base/units.h"
#include "view/report/caveats.h"
#include "view/report/incidents.h"
#include "view/report/mark_table.h"

static struct label format_mib(int64_t bytes)
{
    struct label label = {"        -"};

    if (bytes != UNKNOWN)
        snprintf(label.text, sizeof label.text, "%8.2fM", (double)bytes / (double)MIB);
    return label;
}

static void print_host(FILE *out, const char *host, int64_t daemon, int64_t mean_rank)
{
    char name[1024];

    fprintf(out, "Memory profile from host: %s\n\tDaemon: %s\tProcs: %s\n",
            text_clean(host, name, sizeof name), format_mib(daemon).text,
            format_mib(mean_rank).text);
}

static void print_peaks(FILE *out, const struct record *record)
{
    struct timeline timeline;

    timeline_build(&timeline, record);
    for (size_t i = 0; i < timeline.host_count; i++) {
        const struct host_history *host = &timeline.hosts[i];

        print_host(out, host->name, host->daemon_peak.partial ? UNKNOWN : host->daemon_peak.pss,
                   host->mean_rank_peak);
    }
    caveats_unseen_in_timeline(out, &timeline, false);
    caveats_of_timeline(out, &timeline, false);
    timeline_release(&timeline);
}

void report_snapshot_legacy(FILE *out, const struct record *record, const struct snapshot *snapshot)
{
    struct summary summary;

    if (snapshot->round.mark) {
        char name[1024];

        fprintf(out, "Mark: %s%s\n", text_clean(snapshot->round.mark, name, sizeof name),
                mark_suffix(&snapshot->round).text);
    }
    summary_build(&summary, record, snapshot);
    for (size_t i = 0; i < summary.host_count; i++) {
        const struct host_summary *host = &summary.hosts[i];
        bool whole = host->daemons.read == host->daemons.count;

        print_host(out, host->name, whole ? host->daemons.total : UNKNOWN, host->ranks.mean);
    }
    caveats_unseen_in_snapshot(out, &summary, false);
    caveats_of_snapshot(out, &summary, false);
    summary_release(&summary);
}

void report_closing_legacy(FILE *out, const struct record *record)
{
    incidents_print(out, record, false);
    if (timeline_is_watched(record))
        print_peaks(out, record);
    for (size_t i = 0; i < record->snapshot_count; i++)
        if (snapshot_is_mark(&record->snapshots[i]))
            report_snapshot_legacy(out, record, &record->snapshots[i]);
    caveats_of_run(out, record, false);
}

void report_legacy(FILE *out, const struct record *record)
{
    for (size_t i = 0; i < record->snapshot_count; i++)
        if (!record->snapshots[i].round.mark)
            report_snapshot_legacy(out, record, &record->snapshots[i]);
    report_closing_legacy(out, record);
}
