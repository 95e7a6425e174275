/* memprofile efficiency: memory used against memory reserved, from a scheduler's accounting. */
#include <string.h>
#include <unistd.h>

#include "analysis/efficiency/own_record.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "view/efficiency/efficiency.h"
#include "view/phrase.h"

#define GRAPH_FOLDER "memprofile-graphs"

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
    struct error error;
    int64_t bytes = 0;

    if (parse_size(bare ? lasting("%sM", value) : value, &bytes, &error) < 0)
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
    static const enum request_scope meanings[] = {PER_NODE, PER_CPU, PER_JOB, PER_CPU};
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

/* A site has few accounts, partitions and months, and their sums should be whole. */
static struct filters parse_filters(enum job_label label)
{
    bool are_off_by_default = cli_value("--jobs") || (label != LABEL_NONE && label != LABEL_NAME);
    struct filters filters = are_off_by_default ? (struct filters){0} : FILTERS_DEFAULT;

    filters.min_jobs = cli_number("--minjobs", 0, INT32_MAX, filters.min_jobs);
    filters.min_jobs_given = cli_value("--minjobs") != NULL;
    filters.min_per_cpu = parse_memory("--minrsv", filters.min_per_cpu);
    filters.min_per_cpu_given = cli_value("--minrsv") != NULL;
    filters.no_default = cli_value("--nodefault") != NULL;
    return filters;
}

static void parse_files(int argc, char **argv, struct words *files)
{
    for (int flag; (flag = cli_next_flag(&efficiency_command, argc, argv)) >= 0;)
        if (strcmp(flags[flag].name, "infile") == 0)
            words_add(files, "%s", optarg);
    words_extend(files, &argv[optind]);
    if (files->count == 0 && isatty(STDIN_FILENO))
        cli_usage_error(&efficiency_command, "name an accounting file, or pipe sacct's output in");
    if (files->count == 0)
        words_add(files, "-");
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

static void show(FILE *out, enum cli_format format, const struct user_totals *totals,
                 const struct efficiency_options *options)
{
    if (format == CLI_CSV)
        efficiency_csv(out, totals, options);
    else if (format == CLI_JSON)
        efficiency_json(out, totals, options);
    else
        efficiency_write(out, (enum document_format)format, totals, options);
    output_close(out);
    if (format != CLI_TABLE || out != stdout)
        say_remarks(totals, format == CLI_CSV);
}

static void save_graphs(const struct user_totals *totals, const char *folder)
{
    struct error error;

    if (totals->row_count > 0 && scatter_save_all(totals, folder, &error) < 0)
        cli_die("%s", error.text);
    say("wrote %zu graph%s to %s", totals->row_count, plural(totals->row_count), folder);
}

static int run(int argc, char **argv)
{
    static struct words files; /* these last until the exit */
    static struct efficiency_options options;
    static struct job_list list;
    static struct run_list runs;
    static struct user_totals totals;
    struct error error;

    parse_files(argc, argv, &files);
    const char *by = cli_value("--by"), *folder = cli_value("--graph-dir");
    enum cli_format format =
        cli_value("--format") ? cli_format(cli_value("--format"), CLI_CSV) : CLI_TABLE;
    list.label = by ? (enum job_label)cli_choice("--by", by, group_words) : LABEL_NONE;
    list.selection =
        (struct job_selection){parse_date("--since"), parse_date("--until"), cli_value("--user")};
    options.every_job = cli_value("--jobs");
    struct read_options reading = parse_reading();
    struct filters filters = parse_filters(list.label);

    if (list.selection.until && list.selection.until <= list.selection.since)
        cli_die("--until must be later than --since; for one day, give the next day");
    for (size_t i = 0; i < files.count; i++) {
        if (own_records_load(&runs, &list, files.list[i], &reading, &error) < 0) {
            say("%s", error.text);
            words_add(&options.failures, "%s", error.text);
        }
    }
    own_records_join(&runs, &list);
    size_t read = list.count;
    job_list_select(&list);
    if (group_check(&list, &error) < 0)
        cli_die("%s", error.text);
    totals = user_totals_create(&list, &filters);
    if (list.count == 0) {
        /* The output is not opened, so an earlier report stays as it was. */
        say_remarks(&totals, true);
        if (options.failures.count == 0 && read == 0)
            say("the input holds no job that could be read; see 'memprofile efficiency --help'");
        return STATUS_BAD_INPUT;
    }
    words_extend(&files, runs.files.list);
    show(output_open(cli_value("--output"), files.list, files.count), format, &totals, &options);
    if (folder || cli_value("--graphs"))
        save_graphs(&totals, folder ? folder : GRAPH_FOLDER);
    return options.failures.count == 0 ? STATUS_OK : STATUS_BAD_INPUT;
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
