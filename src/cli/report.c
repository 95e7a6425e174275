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
#include "base/units.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "record/folder.h"
#include "record/reader.h"
#include "record/settings.h"
#include "view/report/report.h"
#include "view/runs/runs.h"
#include "view/stacks/export.h"

#define SPOOL_SETTING "etc/memprofile/spool"

enum flag {
    FLAG_FORMAT,
    FLAG_ALL,
    FLAG_HOSTS,
    FLAG_RANKS,
    FLAG_PROCESSES,
    FLAG_MAPPINGS,
    FLAG_MARKS,
    FLAG_MARK,
    FLAG_STACKS,
    FLAG_RANK,
    FLAG_BY,
    FLAG_AT,
    FLAG_JOB,
    FLAG_SPOOL,
    FLAG_USER,
    FLAG_ATTEMPT,
    FLAG_OUTPUT
};

struct request {
    enum cli_format format;
    struct report_options options;
    int32_t rank; /* or UNKNOWN */
    const char *output;
    struct job_choice job; /* without an id if records are named */
    bool several;          /* records, or a folder of them */
};

static const struct cli_flag flags[] = {
    [FLAG_FORMAT] =
        {"format", 0, "FORMAT",
         "table, markdown, html, json, csv, legacy, prometheus, trace, folded or pprof"},
    [FLAG_ALL] = {"all", 0, NULL, "show every section, and not only the summary"},
    [FLAG_HOSTS] = {"hosts", 0, NULL, "show every host, and its memory, in the table"},
    [FLAG_RANKS] = {"ranks", 0, NULL, "also show every figure of every rank"},
    [FLAG_PROCESSES] = {"processes", 0, NULL, "also show the processes inside each rank"},
    [FLAG_MAPPINGS] = {"mappings", 0, NULL, "show every mapping of a run made with --detail"},
    [FLAG_MARKS] = {"marks", 0, NULL, "list every mark"},
    [FLAG_MARK] = {"mark", 0, "NAME", "show only this mark, in full; NAME#2 is its second"},
    [FLAG_STACKS] = {"stacks", 0, NULL, "list every site of a run made with --stacks"},
    [FLAG_RANK] = {"rank", 0, "N", "the same, for one rank"},
    [FLAG_BY] = {"by", 0, "WHAT", "sum the sites by line, function or library"},
    [FLAG_AT] = {"at", 0, "TIME", "show the ranks and sites at this time: 90, 1.5s, 2m"},
    [FLAG_JOB] = {"job", 0, "ID", "show this job of the site's spool, such as 1234 or 1234_5"},
    [FLAG_SPOOL] = {"spool", 0, "FOLDER", "with --job: the spool, if not the site's own"},
    [FLAG_USER] = {"user", 0, "NAME", "with --job: whose job it is, if not yours"},
    [FLAG_ATTEMPT] = {"attempt", 0, "N", "with --job: this attempt of a requeued job, from 1"},
    [FLAG_OUTPUT] = {"output", 'o', "FILE", "write to FILE and not to standard output"},
    {NULL, 0, NULL, NULL},
};

static bool asks_for_sites(const struct request *request)
{
    return request->options.every_site || request->options.by != BY_STACK;
}

static void check_site_flags(const struct request *request)
{
    const struct report_options *options = &request->options;

    if (request->format == CLI_CSV || request->format == CLI_LEGACY)
        cli_usage_error(&report_command, "the CSV and legacy formats have no place for stacks");
    if (request->format >= CLI_FOLDED && options->by != BY_STACK)
        cli_usage_error(&report_command,
                        "the folded and pprof formats hold whole stacks, without --by");
    if (options->every_host || options->every_rank || options->every_mapping || options->every_mark)
        cli_usage_error(&report_command,
                        "stacks are shown alone, without --hosts, --ranks, --mappings or --marks");
    if (options->every_process)
        cli_usage_error(&report_command, "stacks are shown alone, without --processes");
}

static void check_time_flags(const struct request *request)
{
    const struct report_options *options = &request->options;

    if (request->format == CLI_CSV || request->format == CLI_LEGACY)
        cli_usage_error(&report_command, "the CSV and legacy formats have no place for --at");
    if (options->every_host || options->every_process || options->every_mapping ||
        options->every_mark || options->mark)
        cli_usage_error(&report_command, "--at goes with --ranks, --stacks, --rank or --by only");
}

static struct request parse_flags(int argc, char **argv)
{
    struct request request = {.format = CLI_TABLE, .rank = UNKNOWN};
    bool asks_for_detail = false;
    struct error error;

    for (int flag; (flag = cli_next_flag(&report_command, argc, argv)) >= 0;) {
        asks_for_detail |= flag != FLAG_FORMAT && flag < FLAG_JOB;
        switch ((enum flag)flag) {
        case FLAG_FORMAT:
            request.format = cli_format(optarg, CLI_PPROF);
            break;
        case FLAG_ALL:
            request.options.every_section = true;
            break;
        case FLAG_HOSTS:
            request.options.every_host = true;
            break;
        case FLAG_RANKS:
            request.options.every_rank = true;
            break;
        case FLAG_PROCESSES:
            request.options.every_process = true;
            break;
        case FLAG_MAPPINGS:
            request.options.every_mapping = true;
            break;
        case FLAG_MARKS:
            request.options.every_mark = true;
            break;
        case FLAG_MARK:
            request.options.mark = optarg;
            break;
        case FLAG_STACKS:
            request.options.every_site = true;
            break;
        case FLAG_RANK:
            request.rank = (int32_t)cli_count(&report_command, "--rank", optarg, 0, INT32_MAX);
            break;
        case FLAG_BY:
            request.options.by = BY_LINE + cli_choice("--by", optarg, SITE_GROUPING_NAMES);
            break;
        case FLAG_AT:
            request.options.has_time = true;
            if (parse_duration(optarg, &request.options.time_ms, &error) < 0)
                cli_die("--at: %s", error.text);
            break;
        case FLAG_JOB:
            request.job.id = optarg;
            break;
        case FLAG_SPOOL:
            request.job.spool = optarg;
            break;
        case FLAG_USER:
            request.job.user = optarg;
            break;
        case FLAG_ATTEMPT:
            request.job.attempt =
                (int32_t)cli_count(&report_command, "--attempt", optarg, 1, INT32_MAX);
            break;
        case FLAG_OUTPUT:
            request.output = optarg;
            break;
        }
    }
    if (optind == argc && !request.job.id)
        cli_usage_error(&report_command, "name the record to show, or a job with --job");
    if (optind < argc && request.job.id)
        cli_usage_error(&report_command, "--job takes no record; name its folder with --spool");
    if (!request.job.id && (request.job.spool || request.job.user || request.job.attempt))
        cli_usage_error(&report_command, "--spool, --user and --attempt go with --job");
    request.several = optind + 1 < argc || (optind < argc && is_folder(argv[optind]));
    if (request.several && (request.format > CLI_CSV || asks_for_detail))
        cli_usage_error(&report_command, "a folder or several records take only -o, and --format "
                                         "table, markdown, html, json or csv");
    if (request.format == CLI_LEGACY && request.options.every_rank)
        cli_usage_error(&report_command, "the legacy format has no place for --ranks");
    if ((request.format == CLI_PROMETHEUS || request.format == CLI_TRACE) && asks_for_detail)
        cli_usage_error(&report_command, "the prometheus and trace formats take no flag but -o");
    request.options.every_site |= request.rank != UNKNOWN || request.format >= CLI_FOLDED;
    if (request.options.has_time)
        check_time_flags(&request);
    if (asks_for_sites(&request))
        check_site_flags(&request);
    else if (request.format != CLI_TABLE && request.format != CLI_MARKDOWN && request.options.mark)
        cli_usage_error(&report_command,
                        "--mark is for the table and Markdown; other formats hold every mark");
    if (request.format == CLI_LEGACY && request.options.every_mapping)
        cli_usage_error(&report_command, "the legacy format has no place for --mappings");
    if ((request.format == CLI_LEGACY || request.format == CLI_CSV) &&
        request.options.every_process)
        cli_usage_error(&report_command,
                        "the CSV and legacy formats have no place for --processes");
    return request;
}

/* `mark` may be NULL. */
static int choose_stacks(struct request *request, const struct record *record,
                         const struct snapshot *mark, struct error *error)
{
    const struct stacks *stacks = mark ? stacks_of_snapshot(record, mark) : stacks_of_run(record);
    const struct stacks *near = request->options.has_time
                                    ? stacks_near(record, request->options.time_ms, request->rank)
                                    : NULL;

    stacks = near ? near : stacks;
    if (!stacks && !record->run.sampling.stacks)
        return fail(error, "the record has no stacks; run the job with --stacks");
    if (!stacks)
        return fail(error, "no stacks were read %s", mark ? "at that mark" : "while the job ran");
    if (stacks->site_count == 0 && request->format >= CLI_FOLDED)
        return fail(error, "there are no stacks: %s",
                    stacks->problem ? stacks->problem : "no rank could be read");
    request->options.stacks = stacks;
    if (request->rank == UNKNOWN ||
        (request->options.rank = stacks_find_rank(stacks, request->rank)))
        return 0;
    if ((int64_t)stacks->singled_count >= stacks->rank_count)
        return fail(error, "rank %d is not among the %d that were read", (int)request->rank,
                    (int)stacks->rank_count);
    return fail(error,
                "the record does not keep the sites of rank %d, but only those of the "
                "largest %zu of %d ranks",
                (int)request->rank, stacks->singled_count, (int)stacks->rank_count);
}

static int check_time(int64_t time_ms, const struct record *record, struct error *error)
{
    struct job job;

    job_build(&job, record);
    bool has_curves = job_has_curves(&job);
    int64_t duration_ms = job.duration_ms;

    job_release(&job);
    if (!has_curves)
        return fail(error, "--at needs a record of a watched run, as 'memprofile run' makes");
    /* A time that was printed may have been rounded up. */
    if (time_ms > duration_ms &&
        strcmp(format_duration(time_ms).text, format_duration(duration_ms).text) != 0)
        return fail(error, "--at: the record ends at %s", format_duration(duration_ms).text);
    return 0;
}

/* Whether the record has what the flags ask to see. */
static int check_request(struct request *request, const struct record *record, struct error *error)
{
    const struct snapshot *mark = NULL;

    if (request->options.mark && !(mark = mark_find(record, request->options.mark, true, error)))
        return -1;
    if (request->options.has_time && check_time(request->options.time_ms, record, error) < 0)
        return -1;
    if (asks_for_sites(request) || (request->options.has_time && record->stacks_count > 0))
        return choose_stacks(request, record, mark, error);
    if (request->options.every_mapping && !breakdown_snapshot(record))
        return fail(error, "the record has no mappings; run the job with --detail");
    return 0;
}

static void export_sites(FILE *out, const struct record *record, const struct request *request)
{
    struct site_list list;

    site_list_build(&list, request->options.stacks, request->options.rank, BY_STACK);
    if (request->format == CLI_PPROF)
        export_pprof(out, record, &list);
    else
        export_folded(out, &list);
    site_list_release(&list);
}

static void export_metrics(FILE *out, const struct record *record, const char *path)
{
    char *real = !path || strcmp(path, "-") == 0 ? NULL : realpath(path, NULL);
    struct buffer text = {0};

    report_prometheus(&text, record, real);
    free(real);
    if (text.failed)
        out_of_memory();
    fputs(buffer_text(&text), out);
    buffer_release(&text);
}

/* What programs read is exact, however long the job. CSV and traces have every point of its total.
 */
static int64_t room_for(enum cli_format format)
{
    if (format == CLI_CSV || format == CLI_TRACE)
        return 0;
    return format == CLI_JSON || format == CLI_PROMETHEUS ? ROOM_FOR_EVERY_POINT : ROOM_FOR_REPORT;
}

static int add_run(struct run_list *list, const char *path, struct error *error)
{
    struct record record = {0};
    int result = record_load(&record, path, error);

    if (result == 0)
        run_list_add(list, path, file_owner(path), &record);
    record_release(&record);
    return result;
}

/* Returns whether all that was named could be read. */
static bool read_runs(struct run_list *list, char *const *paths, size_t count)
{
    struct progress progress = progress_start();
    struct error error;
    bool good = true;

    for (size_t i = 0; i < count; i++) {
        if ((is_folder(paths[i]) ? run_list_add_folder(list, paths[i], &error)
                                 : add_run(list, paths[i], &error)) < 0) {
            run_list_add_unread(list, error.text);
            good = false;
        }
        if (count > 1 && progress_is_due(&progress))
            progress_show(&progress, "records", "%zu of %zu names", i + 1, count);
    }
    progress_end(&progress);
    return good;
}

static void say_unread(const struct run_list *list)
{
    if (list->unread_count == 1)
        say("%s", list->unread[0]);
    else if (list->unread_count > 1)
        say("%zu files or folders could not be read; the first is %s", list->unread_count,
            list->unread[0]);
}

static void show_runs(struct run_list *list, enum cli_format format, FILE *out)
{
    run_list_total(list);
    if (format == CLI_JSON)
        runs_json(out, list);
    else if (format == CLI_CSV)
        runs_csv(out, list);
    else
        runs_write(out, (enum document_format)format, list);
}

/* For a folder or several records. `format` is at most CLI_CSV, and `output` may be NULL. Returns
 * the exit status. */
static int report_runs(char *const *paths, size_t count, enum cli_format format, const char *output)
{
    struct run_list list = {0};
    bool good = read_runs(&list, paths, count) && list.count > 0;

    if (list.count == 0 || format != CLI_TABLE || output)
        say_unread(&list);
    if (list.count > 0) {
        char **inputs = run_list_files(&list, paths, count);
        FILE *out = output_open(output, inputs, count + list.count);

        show_runs(&list, format, out);
        output_close(out);
        free(inputs);
    } else if (list.unread_count == 0) {
        say("there is no record below %s%s; in a folder, their names end in .jsonl", paths[0],
            count > 1 ? " or the other folders" : "");
    }
    run_list_release(&list);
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
    struct request request = parse_flags(argc, argv);
    struct record record = {.timelines.room = room_for(request.format)};
    struct error error;

    if (request.several)
        return report_runs(argv + optind, (size_t)(argc - optind), request.format, request.output);
    if ((request.job.id ? load_job(&record, request.job, &error)
                        : record_load(&record, argv[optind], &error)) < 0 ||
        check_request(&request, &record, &error) < 0) {
        record_release(&record);
        cli_die("%s", error.text);
    }
    FILE *out = output_open(request.output, argv + optind, (size_t)(argc - optind));
    if (request.format == CLI_PPROF && isatty(fileno(out))) {
        record_release(&record);
        cli_die("will not write pprof's binary format to a terminal; give -o FILE");
    }
    if (record.running && (request.format == CLI_CSV || request.options.stacks))
        say("the job is running: these are its figures so far");
    if (request.format >= CLI_FOLDED)
        export_sites(out, &record, &request);
    else if (request.format == CLI_PROMETHEUS)
        export_metrics(out, &record, argv[optind]);
    else if (request.format == CLI_LEGACY)
        report_legacy(out, &record);
    else if (request.format == CLI_JSON)
        report_json_with(out, &record, &request.options);
    else if (request.format == CLI_CSV)
        report_csv(out, &record);
    else if (request.format == CLI_TRACE)
        report_trace(out, &record);
    else
        report_write(out, &record, (enum document_format)request.format, &request.options);
    record_release(&record);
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
