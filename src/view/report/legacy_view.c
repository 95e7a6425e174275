/* The form that Open MPI 3.0 to 4.1 print for OMPI_MEMPROFILE, which users' scripts parse. */
#include "base/text.h"
#include "view/report/sections.h"

static struct label format_mib(int64_t bytes)
{
    struct label label = {"        -"};

    if (bytes != UNKNOWN)
        snprintf(label.text, sizeof label.text, "%8.2fM", (double)bytes / (double)MIB);
    return label;
}

/* The lines for the hosts have tabs, which no document has; so it is written before each. */
static void flush_notices(FILE *out, struct report *report)
{
    document_finish(report->document, DOCUMENT_TERMINAL, out);
    report->document = document_create(NULL, NULL);
}

/* At the peak if `snapshot` is NULL. */
static void print_hosts(FILE *out, struct report *report, const struct snapshot *snapshot)
{
    SCOPED(figures) figures = figures_at(report->job, snapshot);
    char name[1024];

    flush_notices(out, report);
    if (snapshot && snapshot->round.mark)
        fprintf(out, "Mark: %s%s\n", text_clean(snapshot->round.mark, name, sizeof name),
                mark_suffix(&snapshot->round).text);
    for (size_t i = 0; i < figures.host_count; i++) {
        const struct host_figures *host = &figures.hosts[i];
        struct amount daemons = host->daemons.total;

        fprintf(out, "Memory profile from host: %s\n\tDaemon: %s\tProcs: %s\n",
                text_clean(host->name, name, sizeof name),
                format_mib(daemons.partial ? UNKNOWN : daemons.bytes).text,
                format_mib(host->ranks.mean.bytes).text);
    }
    add_unseen(report, &figures);
    add_caveats(report, &figures);
}

void report_legacy(FILE *out, const struct job *job, const struct report_options *options)
{
    const struct record *record = job->record;
    struct report report = {.document = document_create(NULL, NULL), .job = job, .legacy = true};

    if (options->snapshot) {
        print_hosts(out, &report, options->snapshot);
    } else {
        for (size_t i = 0; !options->is_live && i < record->snapshot_count; i++)
            if (!record->snapshots[i].round.mark)
                print_hosts(out, &report, &record->snapshots[i]);
        add_incidents(&report);
        if (job->watched)
            print_hosts(out, &report, NULL);
        for (size_t i = 0; i < record->snapshot_count; i++)
            if (snapshot_is_mark(&record->snapshots[i]))
                print_hosts(out, &report, &record->snapshots[i]);
        add_run_caveats(&report);
    }
    document_finish(report.document, DOCUMENT_TERMINAL, out);
}
