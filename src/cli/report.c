/* memprofile report: a view of a record. */
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/breakdown.h"
#include "analysis/runs/spool_job.h"
#include "analysis/stacks/moment.h"
#include "base/alloc.h"
#include "base/progress.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "record/folder.h"
#include "record/reader.h"
#include "record/settings.h"
#include "view/phrase.h"
#include "view/report/report.h"
#include "view/runs/runs.h"
#include "view/stacks/export.h"

#define SPOOL_SETTING "etc/memprofile/spool"

struct request {
    enum cli_format format;
    struct report_options options;
    int32_t rank; /* or UNKNOWN */
    const char *output;
    struct job_choice job; /* without an id if records are named */
    bool several;          /* records, or a folder of them */
};

static const struct cli_flag flags[] = {
    {"format", 0, "FORMAT",
     "table, markdown, html, json, csv, legacy, prometheus, trace, folded or pprof"},
    {"all", 0, NULL, "show every section, and not only the summary"},
    {"hosts", 0, NULL, "show every host, and its memory, in the table"},
    {"ranks", 0, NULL, "also show every figure of every rank"},
    {"processes", 0, NULL, "also show the processes inside each rank"},
    {"mappings", 0, NULL, "show every mapping of a run made with --detail"},
    {"marks", 0, NULL, "list every mark"},
    {"mark", 0, "NAME", "show only this mark, in full; NAME#2 is its second"},
    {"stacks", 0, NULL, "list every site of a run made with --stacks"},
    {"rank", 0, "N", "the same, for one rank"},
    {"by", 0, "WHAT", "sum the sites by line, function or library"},
    {"at", 0, "TIME", "show the ranks and sites at this time: 90, 1.5s, 2m"},
    {"job", 0, "ID", "show this job of the site's spool, such as 1234 or 1234_5"},
    {"spool", 0, "FOLDER", "with --job: the spool, if not the site's own"},
    {"user", 0, "NAME", "with --job: whose job it is, if not yours"},
    {"attempt", 0, "N", "with --job: this attempt of a requeued job, from 1"},
    {"output", 'o', "FILE", "write to FILE and not to standard output"},
    {NULL, 0, NULL, NULL},
};

static bool asks_for_sites(const struct request *request)
{
    return request->options.every_site || request->options.by != BY_STACK;
}

/* Of a list with spaces between, the first flag that was given; or NULL. */
static const char *first_flag(const char *names)
{
    for (const struct cli_flag *flag = flags; flag->name; flag++)
        if (text_has_word(names, flag->name, strlen(flag->name)) &&
            cli_value(phrase_of("--%s", flag->name).text))
            return flag->name;
    return NULL;
}

static void refuse_flags(bool condition, const char *names, const char *message)
{
    if (condition && first_flag(names))
        cli_usage_error(&report_command, "%s --%s", message, first_flag(names));
}

static void check_flags(const struct request *request)
{
    static const char of_one_record[] =
        "all hosts ranks processes mappings marks mark stacks rank by at";
    static const char no_place[] = "this format has no place for";
    enum cli_format format = request->format;

    if (request->several && format > CLI_CSV)
        cli_usage_error(&report_command, "a folder or several records take only -o, and --format "
                                         "table, markdown, html, json or csv");
    refuse_flags(request->several, of_one_record,
                 "a folder or several records take only -o and --format, not");
    refuse_flags(format == CLI_PROMETHEUS || format == CLI_TRACE, of_one_record,
                 "this format takes no flag but -o, not");
    refuse_flags(format == CLI_LEGACY, "ranks mappings", no_place);
    refuse_flags(format == CLI_LEGACY || format == CLI_CSV, "processes stacks rank by at",
                 no_place);
    refuse_flags(format >= CLI_FOLDED, "by", "this format holds whole stacks, without");
    refuse_flags(format > CLI_MARKDOWN && !asks_for_sites(request), "mark",
                 "this format holds every mark; only the table and Markdown take");
    refuse_flags(request->options.has_time, "hosts processes mappings marks mark",
                 "--at goes with --ranks, --stacks, --rank or --by only, not");
    refuse_flags(asks_for_sites(request), "hosts ranks processes mappings marks",
                 "stacks are shown alone, without");
}

static struct request parse_flags(int argc, char **argv)
{
    cli_read_flags(&report_command, argc, argv);
    const char *format = cli_value("--format"), *by = cli_value("--by");
    struct request request = {
        .format = format ? cli_format(format, CLI_PPROF) : CLI_TABLE,
        .options = {.every_host = cli_value("--hosts"),
                    .every_rank = cli_value("--ranks"),
                    .every_process = cli_value("--processes"),
                    .every_mapping = cli_value("--mappings"),
                    .every_mark = cli_value("--marks"),
                    .mark = cli_value("--mark"),
                    .every_site = cli_value("--stacks") || cli_value("--rank"),
                    .by = by ? BY_LINE + cli_choice("--by", by, SITE_GROUPING_NAMES) : BY_STACK,
                    .has_time = cli_value("--at"),
                    .time_ms = cli_time("--at", cli_value("--at"), 0)},
        .rank = (int32_t)cli_number("--rank", 0, INT32_MAX, UNKNOWN),
        .output = cli_value("--output"),
        .job = {.id = cli_value("--job"),
                .spool = cli_value("--spool"),
                .user = cli_value("--user"),
                .attempt = (int32_t)cli_number("--attempt", 1, INT32_MAX, 0)},
        .several = optind + 1 < argc || (optind < argc && is_folder(argv[optind]))};

    if (optind == argc && !request.job.id)
        cli_usage_error(&report_command, "name the record to show, or a job with --job");
    if (optind < argc && request.job.id)
        cli_usage_error(&report_command, "--job takes no record; name its folder with --spool");
    if (!request.job.id && (request.job.spool || request.job.user || request.job.attempt))
        cli_usage_error(&report_command, "--spool, --user and --attempt go with --job");
    request.options.every_section = first_flag("all hosts ranks processes mappings marks");
    request.options.every_site |= request.format >= CLI_FOLDED;
    check_flags(&request);
    return request;
}

/* `mark` may be NULL. */
static void choose_stacks(struct request *request, const struct record *record,
                          const struct snapshot *mark)
{
    struct report_options *options = &request->options;
    const struct stacks *stacks =
        options->has_time ? stacks_near(record, options->time_ms, request->rank) : NULL;

    if (!stacks)
        stacks = mark ? stacks_of_snapshot(record, mark) : stacks_of_run(record);
    if (!stacks && !record->run.sampling.stacks)
        cli_die("the record has no stacks; run the job with --stacks");
    if (!stacks)
        cli_die("no stacks were read %s", mark ? "at that mark" : "while the job ran");
    if (stacks->site_count == 0 && request->format >= CLI_FOLDED)
        cli_die("there are no stacks: %s",
                stacks->problem ? stacks->problem : "no rank could be read");
    options->stacks = stacks;
    if (request->rank == UNKNOWN || (options->rank = stacks_find_rank(stacks, request->rank)))
        return;
    if ((int64_t)stacks->singled_count >= stacks->rank_count)
        cli_die("rank %d is not among the %d that were read", (int)request->rank,
                (int)stacks->rank_count);
    cli_die("the record does not keep the sites of rank %d, but only those of the largest %zu of "
            "%d ranks",
            (int)request->rank, stacks->singled_count, (int)stacks->rank_count);
}

/* Exit unless the record has what the flags ask to see. */
static void check_request(struct request *request, const struct job *job)
{
    const struct report_options *options = &request->options;
    const struct snapshot *mark = NULL;
    struct label end = format_duration(job->duration_ms);
    struct error error;

    if (options->mark && !(mark = mark_find(job->record, options->mark, true, &error)))
        cli_die("%s", error.text);
    if (options->has_time && !job_has_curves(job))
        cli_die("--at needs a record of a watched run, as 'memprofile run' makes");
    /* A time that was printed may have been rounded up. */
    if (options->has_time && options->time_ms > job->duration_ms &&
        strcmp(format_duration(options->time_ms).text, end.text) != 0)
        cli_die("--at: the record ends at %s", end.text);
    if (asks_for_sites(request) || (options->has_time && job->record->stacks_count > 0))
        choose_stacks(request, job->record, mark);
    if (options->every_mapping && !breakdown_snapshot(job->record))
        cli_die("the record has no mappings; run the job with --detail");
}

static void export_sites(FILE *out, const struct record *record, const struct request *request)
{
    SCOPED(site_list) list;

    site_list_build(&list, request->options.stacks, request->options.rank, BY_STACK);
    if (request->format == CLI_PPROF)
        export_pprof(out, record, &list);
    else
        export_folded(out, &list);
}

/* What programs read is exact, however long the job. CSV and traces have every point of its total.
 */
static int64_t room_for(enum cli_format format)
{
    if (format == CLI_CSV || format == CLI_TRACE)
        return 0;
    return format == CLI_JSON || format == CLI_PROMETHEUS ? ROOM_FOR_EVERY_POINT : ROOM_FOR_REPORT;
}

/* Returns whether all that was named could be read. */
static bool read_runs(struct run_list *list, char *const *paths, size_t count)
{
    struct progress progress = progress_start();
    struct error error;
    bool good = true;

    for (size_t i = 0; i < count; i++) {
        SCOPED(record) record = {0};
        bool is_file = !is_folder(paths[i]);

        if ((is_file ? record_load(&record, paths[i], &error)
                     : run_list_add_folder(list, paths[i], &error)) < 0) {
            words_add(&list->unread, "%s", error.text);
            good = false;
        } else if (is_file) {
            run_list_add(list, paths[i], file_owner(paths[i]), &record);
        }
        if (count > 1 && progress_is_due(&progress))
            progress_show(&progress, "records", "%zu of %zu names", i + 1, count);
    }
    progress_end(&progress);
    return good;
}

static void say_unread(const struct run_list *list)
{
    if (list->unread.count == 1)
        say("%s", list->unread.list[0]);
    else if (list->unread.count > 1)
        say("%zu files or folders could not be read; the first is %s", list->unread.count,
            list->unread.list[0]);
}

/* For a folder or several records. `format` is at most CLI_CSV, and `output` may be NULL. Returns
 * the exit status. */
static int report_runs(char *const *paths, size_t count, enum cli_format format, const char *output)
{
    SCOPED(run_list) list = {0};
    bool good = read_runs(&list, paths, count) && list.count > 0;

    if (list.count == 0 || format != CLI_TABLE || output)
        say_unread(&list);
    if (list.count > 0) {
        words_extend(&list.files, paths);
        FILE *out = output_open(output, list.files.list, list.files.count);

        run_list_total(&list);
        if (format == CLI_JSON)
            runs_json(out, &list);
        else if (format == CLI_CSV)
            runs_csv(out, &list);
        else
            runs_write(out, (enum document_format)format, &list);
        output_close(out);
    } else if (list.unread.count == 0) {
        say("there is no record below %s%s; in a folder, their names end in .jsonl", paths[0],
            count > 1 ? " or the other folders" : "");
    }
    return good ? STATUS_OK : STATUS_BAD_INPUT;
}

/* The first line of the site's setting; NULL if there is none. The tree can be moved. */
static const char *site_spool(void)
{
    static char line[PATH_MAX];
    char *path =
        xasprintf("%s/../" SPOOL_SETTING, realpath("/proc/self/exe", line) ? dirname(line) : "");
    FILE *in = fopen(path, "re");

    free(path);
    if (!in && !(in = fopen("/" SPOOL_SETTING, "re")))
        return NULL;
    size_t length = fgets(line, sizeof line, in) ? strcspn(line, "\r\n") : 0;

    fclose(in);
    line[length] = '\0';
    return length ? line : NULL;
}

static int load_job(struct record *record, struct job_choice job, struct error *error)
{
    if (!job.spool && !(job.spool = settings_spool()) && !(job.spool = site_spool()))
        return fail(error, "no spool is set here, so give --spool FOLDER or set MEMPROFILE_SPOOL; "
                           "without one, 'memprofile attach --job' shows a running job");
    return spool_job_load(record, &job, error);
}

static int run(int argc, char **argv)
{
    static struct record record; /* these two last until the process ends */
    static struct job job;
    struct request request = parse_flags(argc, argv);
    struct error error;

    if (request.several)
        return report_runs(argv + optind, (size_t)(argc - optind), request.format, request.output);
    record.timelines.room = room_for(request.format);
    if ((request.job.id ? load_job(&record, request.job, &error)
                        : record_load(&record, argv[optind], &error)) < 0)
        cli_die("%s", error.text);
    job_build(&job, &record);
    check_request(&request, &job);
    FILE *out = output_open(request.output, argv + optind, (size_t)(argc - optind));
    if (request.format == CLI_PPROF && isatty(fileno(out)))
        cli_die("will not write pprof's binary format to a terminal; give -o FILE");
    if (record.running && (request.format == CLI_CSV || request.options.stacks))
        say("the job is running: these are its figures so far");
    if (request.format >= CLI_FOLDED)
        export_sites(out, &record, &request);
    else if (request.format == CLI_PROMETHEUS)
        report_prometheus(out, &job, argv[optind]);
    else if (request.format == CLI_LEGACY)
        report_legacy(out, &job, &request.options);
    else if (request.format == CLI_JSON)
        report_json(out, &job, &request.options);
    else if (request.format == CLI_CSV)
        report_csv(out, &job);
    else if (request.format == CLI_TRACE)
        report_trace(out, &job);
    else
        report_write(out, &job, (enum document_format)request.format, &request.options);
    output_close(out);
    return STATUS_OK;
}

const struct command report_command = {
    .name = "report",
    .arguments = "[FLAGS] RECORD... | --job ID",
    .summary = "Show a record, or a row for each of several",
    .details = "RECORD is a file from MEMPROFILE_OUTPUT or 'memprofile run -o', or - for\n"
               "standard input. The exit status is 0 if it could be shown, complete or not,\n"
               "and 2 if not.\n\n"
               "Several records, or a folder with *.jsonl records below it, give a row for each\n"
               "run, the outliers, and the request that covers them all.\n\n"
               "Where the site records every job, --job shows one of yours, running or ended.\n",
    .flags = flags,
    .run = run,
};
