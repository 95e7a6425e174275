/* The form that Open MPI 3.0 to 4.1 print for OMPI_MEMPROFILE, which users' scripts parse. */
#include "report/report.h"

#include "base/text.h"
#include "base/units.h"
#include "report/caveats.h"

static struct label format_mib(int64_t bytes)
{
    struct label label = {"        -"};

    if (bytes != UNKNOWN)
        snprintf(label.text, sizeof label.text, "%8.2fM", (double)bytes / (double)MIB);
    return label;
}

void report_snapshot_legacy(FILE *out, const struct record *record, const struct snapshot *snapshot)
{
    struct summary summary;

    summary_build(&summary, record, snapshot);
    for (size_t i = 0; i < summary.host_count; i++) {
        const struct host_summary *host = &summary.hosts[i];
        bool whole = host->daemons.read == host->daemons.count;
        char name[1024];

        fprintf(out, "Memory profile from host: %s\n\tDaemon: %s\tProcs: %s\n",
                text_clean(host->name, name, sizeof name),
                format_mib(whole ? host->daemons.total : UNKNOWN).text,
                format_mib(host->ranks.mean).text);
    }
    caveats_of_snapshot(out, &summary, false);
    summary_release(&summary);
}

void report_closing_legacy(FILE *out, const struct record *record)
{
    caveats_of_run(out, record, false);
}

void report_legacy(FILE *out, const struct record *record)
{
    for (size_t i = 0; i < record->snapshot_count; i++)
        if (!record->snapshots[i].round.mark)
            report_snapshot_legacy(out, record, &record->snapshots[i]);
    report_closing_legacy(out, record);
}
