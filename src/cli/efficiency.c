/* memprofile efficiency: memory used against memory reserved, from a scheduler's accounting. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/efficiency/own_record.h"
#include "base/alloc.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "view/efficiency/efficiency.h"
#include "view/phrase.h"

#define GRAPH_FOLDER "memprofile-graphs"

struct request {
    char **files;
    size_t file_count;
    struct read_options reading;
    struct filters filters;
    enum cli_format format;
    enum job_label label;
    const char *graph_folder; /* NULL for no graphs */
};

static const struct cli_flag flags[] = {
    {"format", 0, "FORMAT", "table (the default), markdown, html, json or csv"},
    {"output", 'o', "FILE", "write to FILE and not to standard output"},
    {"by", 0, "GROUP", "user (the default), account, partition, name or month"},
    {"since", 0, "DATE", "keep jobs that ended at or after 2025-03-01[T12:00]"},
    {"until", 0, "DATE", "keep jobs that ended before it"},
    {"user", 0, "NAME", "keep this user's jobs"},
    {"jobs", 0, NULL, "list each job; turns the default filters off"},
    {"graphs", 0, NULL, "write each user's plot to " GRAPH_FOLDER "/"},
    {"graph-dir", 0, "FOLDER", "the same, in FOLDER"},
    {"minjobs", 0, "N", "show users with more than N jobs (10)"},
    {"minrsv", 0, "MIB", "count jobs that reserved more per CPU (512)"},
    {"nodefault", 0, NULL, "leave out jobs on the default reservation"},
    {"infile", 0, "FILE", "another way to name a file; may be repeated"},
    {"columns", 0, "A,B,...", "the columns of a file that has no header"},
    {"default-mem", 0, "MIB", "a six-column table's default, per CPU (2048)"},
    {"lsf-scope", 0, "SCOPE", "LSF reserves per host (the default), task or job"},
    {"lsf-unit", 0, "UNIT", "LSF_UNIT_FOR_LIMITS: KB, MB (the default), GB, TB"},
    {NULL, 0, NULL, NULL},
};

/* A size that is in MiB unless it has a unit. */
static int64_t parse_memory(const char *flag, int64_t otherwise)
{
    const char *value = cli_value(flag);

    if (!value)
        return otherwise;
    bool bare = *value && value[strspn(value, "0123456789.")] == '\0';
    char *text = xasprintf("%s%s", value, bare ? "M" : "");
    struct error error;
    int64_t bytes = 0;
    int result = parse_size(text, &bytes, &error);

    free(text);
    if (result < 0)
        cli_die("%s: %s", flag, error.text);
    return bytes;
}

static uint32_t parse_date(const char *flag)
{
    static const char *const forms[] = {"%Y-%m", "%F", "%FT%R", "%FT%T", "%F %R", "%F %T"};
    const char *value = cli_value(flag);

    for (size_t i = 0; value && i < COUNT_OF(forms); i++) {
        struct tm date = {.tm_mday = 1};
        const char *rest = strptime(value, forms[i], &date);
        int day = date.tm_mday; /* 30 February becomes a day of March */
        uint32_t time = local_time_of(&date);

        if (rest && !*rest && time > 0 && date.tm_mday == day)
            return time;
    }
    if (value)
        cli_die("%s: '%.60s' is not a date; write 2025-03, 2025-03-01 or 2025-03-01T12:00", flag,
                value);
    return 0;
}

static struct read_options parse_reading(void)
{
    static const char *const scopes[] = {"host", "task", "job", "slot", NULL};
    static const enum lsf_scope meanings[] = {LSF_PER_HOST, LSF_PER_TASK, LSF_PER_JOB,
                                              LSF_PER_TASK};
    static const char *const units[] = {"KB", "MB", "GB", "TB", "PB", "EB", NULL};
    const char *scope = cli_value("--lsf-scope"), *unit = cli_value("--lsf-unit");
    struct read_options reading = READ_OPTIONS_DEFAULT;

    reading.columns = cli_value("--columns");
    reading.default_per_cpu = parse_memory("--default-mem", reading.default_per_cpu);
    if (reading.default_per_cpu == 0)
        cli_die("--default-mem must be above 0; --nodefault leaves those jobs out");
    if ((reading.lsf_scope_given = scope != NULL))
        reading.lsf_scope = meanings[cli_choice("--lsf-scope", scope, scopes)];
    /* lsf.conf also takes the first letter alone. */
    if ((reading.lsf_unit_given = unit != NULL))
        reading.lsf_unit =
            KIB << 10 * cli_choice("--lsf-unit",
                                   strlen(unit) == 1 ? (char[]){*unit, 'B', '\0'} : unit, units);
    return reading;
}

static struct filters parse_filters(bool are_off_by_default)
{
    struct filters filters = are_off_by_default ? (struct filters){0} : FILTERS_DEFAULT;

    filters.min_jobs = cli_number("--minjobs", 0, INT32_MAX, filters.min_jobs);
    filters.min_jobs_given = cli_value("--minjobs") != NULL;
    filters.min_per_cpu = parse_memory("--minrsv", filters.min_per_cpu);
    filters.min_per_cpu_given = cli_value("--minrsv") != NULL;
    filters.no_default = cli_value("--nodefault") != NULL;
    return filters;
}

static struct request parse_flags(int argc, char **argv)
{
    struct request request = {.format = CLI_TABLE};

    for (int flag; (flag = cli_next_flag(&efficiency_command, argc, argv)) >= 0;)
        if (strcmp(flags[flag].name, "infile") == 0)
            *XAPPEND(request.files, request.file_count) = optarg;
    if (cli_value("--format"))
        request.format = cli_format(cli_value("--format"), CLI_CSV);
    if (cli_value("--by"))
        request.label = (enum job_label)cli_choice("--by", cli_value("--by"), group_words);
    request.graph_folder = cli_value("--graph-dir");
    if (!request.graph_folder && cli_value("--graphs"))
        request.graph_folder = GRAPH_FOLDER;
    request.reading = parse_reading();
    /* A site has few accounts, partitions and months, and their sums should be whole. */
    request.filters = parse_filters(cli_value("--jobs") ||
                                    (request.label != LABEL_NONE && request.label != LABEL_NAME));
    while (optind < argc)
        *XAPPEND(request.files, request.file_count) = argv[optind++];
    if (request.file_count == 0 && isatty(STDIN_FILENO))
        cli_usage_error(&efficiency_command, "name an accounting file, or pipe sacct's output in");
    if (request.file_count == 0)
        *XAPPEND(request.files, request.file_count) = "-";
    return request;
}

static void say_remarks(const struct user_totals *totals, bool with_caveats)
{
    struct document *remarks = document_create(NULL, NULL);

    efficiency_remarks(totals, remarks, false);
    for (const struct block *block = remarks->first; block; block = block->next)
        if (with_caveats || block->kind == BLOCK_NOTICE)
            say("%s: %s", block->label, block->text);
    document_free(remarks);
}

static void show(const struct request *request, const struct user_totals *totals,
                 const struct efficiency_options *options, const struct run_list *runs)
{
    char **inputs = run_list_files(runs, request->files, request->file_count);
    FILE *out = output_open(cli_value("--output"), inputs, request->file_count + runs->count);

    free(inputs);
    if (request->format == CLI_CSV)
        efficiency_csv(out, totals, options);
    else if (request->format == CLI_JSON)
        efficiency_json(out, totals, options);
    else
        efficiency_write(out, (enum document_format)request->format, totals, options);
    output_close(out);
    if (request->format != CLI_TABLE || out != stdout)
        say_remarks(totals, request->format == CLI_CSV);
}

static bool save_graphs(const struct user_totals *totals, const char *folder)
{
    struct error error;

    if (totals->row_count > 0 && scatter_save_all(totals, folder, &error) < 0) {
        say("%s", error.text);
        return false;
    }
    say("wrote %zu graph%s to %s", totals->row_count, plural(totals->row_count), folder);
    return true;
}

static int run(int argc, char **argv)
{
    struct request request = parse_flags(argc, argv);
    struct efficiency_options options = {.every_job = cli_value("--jobs") != NULL};
    struct job_list list = {
        .label = request.label,
        .selection = {parse_date("--since"), parse_date("--until"), cli_value("--user")}};
    struct run_list runs = {0};
    struct error error;

    if (list.selection.until && list.selection.until <= list.selection.since)
        cli_die("--until must be later than --since; for one day, give the next day");
    for (size_t i = 0; i < request.file_count; i++) {
        if (own_records_load(&runs, &list, request.files[i], &request.reading, &error) < 0) {
            say("%s", error.text);
            *XAPPEND(options.failures, options.failure_count) = xstrdup(error.text);
        }
    }
    own_records_join(&runs, &list);
    size_t read = list.count;
    job_list_select(&list);

    bool grouped = group_check(&list, &error) == 0;
    struct user_totals totals = user_totals_create(&list, &request.filters);
    bool good = options.failure_count == 0 && list.count > 0 && grouped;
    if (!grouped) {
        say("%s", error.text);
    } else if (list.count > 0) {
        show(&request, &totals, &options, &runs);
        if (request.graph_folder && !save_graphs(&totals, request.graph_folder))
            good = false;
    } else {
        /* The output is not opened, so an earlier report stays as it was. */
        say_remarks(&totals, true);
        if (options.failure_count == 0 && read == 0)
            say("the input holds no job that could be read; see 'memprofile efficiency --help'");
    }
    user_totals_release(&totals);
    job_list_release(&list);
    run_list_release(&runs);
    for (size_t i = 0; i < options.failure_count; i++)
        free(options.failures[i]);
    free(options.failures);
    free(request.files);
    return good ? STATUS_OK : STATUS_BAD_INPUT;
}

const struct command efficiency_command = {
    .name = "efficiency",
    .arguments = "[FLAGS] [FILE...]",
    .summary = "Compare memory used with memory reserved, from accounting",
    .details = "FILE is sacct's output (text or --json), PBS's 'qstat -fx' (text or -F json) or\n"
               "accounting log, LSF's 'bjobs -o' (text or -json) or lsb.acct, a six-column\n"
               "table or a memprofile record, and may be gzipped. For a folder, such as a\n"
               "spool, the *.jsonl records below it are read; with sacct's output too, jobs\n"
               "that have no record are named. Without a FILE, standard input is read.\n"
               "For a week of Slurm's jobs:\n\n"
               "sacct -a -P --noconvert -S now-7days -o \\\n"
               "JobID,User,State,Elapsed,AllocCPUS,NNodes,NTasks,ReqMem,AllocTRES,MaxRSS,\\\n"
               "TRESUsageInTot | memprofile efficiency\n\n"
               "MIB may have a unit, as in 2G. The exit status is 0 if a report was made, even\n"
               "with bad lines, and 2 if a file could not be read or no job was found.\n",
    .flags = flags,
    .run = run,
};
