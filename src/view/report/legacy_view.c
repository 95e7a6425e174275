/* The form that Open MPI 3.0 to 4.1 print for OMPI_MEMPROFILE, which users' scripts parse. */
#include "view/report/report.h"

#include "base/text.h"
#include "view/report/sections.h"

static struct label format_mib(int64_t bytes)
{
    struct label label = {"        -"};

    if (bytes != UNKNOWN)
        snprintf(label.text, sizeof label.text, "%8.2fM", (double)bytes / (double)MIB);
    return label;
}

static struct report open_report(const struct job *job)
{
    return (struct report){.document = document_create(NULL, NULL), .job = job, .legacy = true};
}

static void print_section(FILE *out, const struct job *job, void (*add)(struct report *))
{
    struct report report = open_report(job);

    add(&report);
    document_finish(report.document, DOCUMENT_TERMINAL, out);
}

/* At the peak if `snapshot` is NULL. */
static void print_hosts(FILE *out, const struct job *job, const struct snapshot *snapshot)
{
    struct report report = open_report(job);
    char name[1024];

    if (snapshot && snapshot->round.mark)
        fprintf(out, "Mark: %s%s\n", text_clean(snapshot->round.mark, name, sizeof name),
                mark_suffix(&snapshot->round).text);
    struct figures figures = figures_at(job, snapshot);
    for (size_t i = 0; i < figures.host_count; i++) {
        const struct host_figures *host = &figures.hosts[i];
        struct amount daemons = host->daemons.total;

        fprintf(out, "Memory profile from host: %s\n\tDaemon: %s\tProcs: %s\n",
                text_clean(host->name, name, sizeof name),
                format_mib(daemons.partial ? UNKNOWN : daemons.bytes).text,
                format_mib(host->ranks.mean.bytes).text);
    }
    add_unseen(&report, &figures);
    add_caveats(&report, &figures);
    document_finish(report.document, DOCUMENT_TERMINAL, out);
    figures_release(&figures);
}

static void print_run(FILE *out, const struct record *record, bool with_timers)
{
    struct job job;

    job_build(&job, record);
    for (size_t i = 0; with_timers && i < record->snapshot_count; i++)
        if (!record->snapshots[i].round.mark)
            print_hosts(out, &job, &record->snapshots[i]);
    print_section(out, &job, add_incidents);
    if (job.watched)
        print_hosts(out, &job, NULL);
    for (size_t i = 0; i < record->snapshot_count; i++)
        if (snapshot_is_mark(&record->snapshots[i]))
            print_hosts(out, &job, &record->snapshots[i]);
    print_section(out, &job, add_run_caveats);
    job_release(&job);
}

void report_snapshot_legacy(FILE *out, const struct record *record, const struct snapshot *snapshot)
{
    struct job job;

    job_build(&job, record);
    print_hosts(out, &job, snapshot);
    job_release(&job);
}

void report_closing_legacy(FILE *out, const struct record *record)
{
    print_run(out, record, false);
}

void report_legacy(FILE *out, const struct record *record)
{
    print_run(out, record, true);
}
