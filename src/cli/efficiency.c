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

enum flag {
    FLAG_FORMAT,
    FLAG_OUTPUT,
    FLAG_BY,
    FLAG_JOBS,
    FLAG_GRAPHS,
    FLAG_GRAPH_DIR,
    FLAG_MINJOBS,
    FLAG_MINRSV,
    FLAG_NODEFAULT,
    FLAG_INFILE,
    FLAG_COLUMNS,
    FLAG_DEFAULT_MEM,
    FLAG_LSF_SCOPE,
    FLAG_LSF_UNIT
};

struct request {
    char **files;
    size_t file_count;
    struct read_options reading;
    struct filters filters;
    enum cli_format format;
    enum job_label label;
    bool every_job;
    const char *output;
    const char *graph_folder; /* NULL for no graphs */
};

static const struct cli_flag flags[] = {
    [FLAG_FORMAT] = {"format", 0, "FORMAT", "table (the default), markdown, html, json or csv"},
    [FLAG_OUTPUT] = {"output", 'o', "FILE", "write to FILE and not to standard output"},
    [FLAG_BY] = {"by", 0, "GROUP", "user (the default), account, partition, name or month"},
    [FLAG_JOBS] = {"jobs", 0, NULL, "list each job; turns the default filters off"},
    [FLAG_GRAPHS] = {"graphs", 0, NULL, "write each user's plot to " GRAPH_FOLDER "/"},
    [FLAG_GRAPH_DIR] = {"graph-dir", 0, "FOLDER", "the same, in FOLDER"},
    [FLAG_MINJOBS] = {"minjobs", 0, "N", "show users with more than N jobs (10)"},
    [FLAG_MINRSV] = {"minrsv", 0, "MIB", "count jobs that reserved more per CPU (512)"},
    [FLAG_NODEFAULT] = {"nodefault", 0, NULL, "leave out jobs on the default reservation"},
    [FLAG_INFILE] = {"infile", 0, "FILE", "another way to name a file; may be repeated"},
    [FLAG_COLUMNS] = {"columns", 0, "A,B,...", "the columns of a file that has no header"},
    [FLAG_DEFAULT_MEM] = {"default-mem", 0, "MIB", "a six-column table's default, per CPU (2048)"},
    [FLAG_LSF_SCOPE] = {"lsf-scope", 0, "SCOPE",
                        "LSF reserves per host (the default), task or job"},
    [FLAG_LSF_UNIT] = {"lsf-unit", 0, "UNIT", "LSF_UNIT_FOR_LIMITS: KB, MB (the default), GB, TB"},
    {NULL, 0, NULL, NULL},
};

/* A size that is in MiB unless it has a unit. */
static int64_t parse_memory(const char *flag, const char *value)
{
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

static enum lsf_scope parse_lsf_scope(const char *value)
{
    static const char *const names[] = {"host", "task", "job", "slot", NULL};
    static const enum lsf_scope scopes[] = {LSF_PER_HOST, LSF_PER_TASK, LSF_PER_JOB, LSF_PER_TASK};

    return scopes[cli_choice("--lsf-scope", value, names)];
}

static int64_t parse_lsf_unit(const char *value)
{
    static const char *const names[] = {"KB", "MB", "GB", "TB", "PB", "EB", NULL};
    /* lsf.conf also takes the first letter alone. */
    const char spelled[] = {value[0], 'B', '\0'};

    return KIB << 10 * cli_choice("--lsf-unit", strlen(value) == 1 ? spelled : value, names);
}

static void take_flag(struct request *request, enum flag flag, char *value)
{
    switch (flag) {
    case FLAG_FORMAT:
        request->format = cli_format(value, CLI_CSV);
        break;
    case FLAG_OUTPUT:
        request->output = value;
        break;
    case FLAG_BY:
        request->label = (enum job_label)cli_choice("--by", value, group_words);
        break;
    case FLAG_JOBS:
        request->every_job = true;
        break;
    case FLAG_GRAPHS:
        if (!request->graph_folder)
            request->graph_folder = GRAPH_FOLDER;
        break;
    case FLAG_GRAPH_DIR:
        request->graph_folder = value;
        break;
    case FLAG_MINJOBS:
        request->filters.min_jobs =
            cli_count(&efficiency_command, "--minjobs", value, 0, INT32_MAX);
        request->filters.min_jobs_given = true;
        break;
    case FLAG_MINRSV:
        request->filters.min_per_cpu = parse_memory("--minrsv", value);
        request->filters.min_per_cpu_given = true;
        break;
    case FLAG_NODEFAULT:
        request->filters.no_default = true;
        break;
    case FLAG_INFILE:
        *XAPPEND(request->files, request->file_count) = value;
        break;
    case FLAG_COLUMNS:
        request->reading.columns = value;
        break;
    case FLAG_DEFAULT_MEM:
        request->reading.default_per_cpu = parse_memory("--default-mem", value);
        if (request->reading.default_per_cpu == 0)
            cli_die("--default-mem must be above 0; --nodefault leaves those jobs out");
        break;
    case FLAG_LSF_SCOPE:
        request->reading.lsf_scope = parse_lsf_scope(value);
        request->reading.lsf_scope_given = true;
        break;
    case FLAG_LSF_UNIT:
        request->reading.lsf_unit = parse_lsf_unit(value);
        request->reading.lsf_unit_given = true;
        break;
    }
}

static struct request parse_flags(int argc, char **argv)
{
    struct request request = {.reading = READ_OPTIONS_DEFAULT, .filters = FILTERS_DEFAULT};

    for (int flag; (flag = cli_next_flag(&efficiency_command, argc, argv)) >= 0;)
        take_flag(&request, (enum flag)flag, optarg);
    while (optind < argc)
        *XAPPEND(request.files, request.file_count) = argv[optind++];
    if (request.file_count == 0 && isatty(STDIN_FILENO))
        cli_usage_error(&efficiency_command, "name an accounting file, or pipe sacct's output in");
    if (request.file_count == 0)
        *XAPPEND(request.files, request.file_count) = "-";
    /* A site has few accounts, partitions and months, and their sums should be whole. */
    bool unfiltered =
        request.every_job || (request.label != LABEL_NONE && request.label != LABEL_NAME);
    if (unfiltered && !request.filters.min_jobs_given)
        request.filters.min_jobs = 0;
    if (unfiltered && !request.filters.min_per_cpu_given)
        request.filters.min_per_cpu = 0;
    return request;
}

static void say_remark(void *least, enum remark_kind kind, const char *label, const char *text)
{
    if (kind >= *(enum remark_kind *)least)
        say("%s: %s", label, text);
}

static void say_remarks(const struct user_totals *totals, enum remark_kind least)
{
    efficiency_remarks(totals, say_remark, &least);
}

static void show(const struct request *request, const struct user_totals *totals,
                 const struct efficiency_options *options, const struct run_list *runs)
{
    char **inputs = run_list_files(runs, request->files, request->file_count);
    FILE *out = output_open(request->output, inputs, request->file_count + runs->count);

    free(inputs);
    if (request->format == CLI_CSV)
        efficiency_csv(out, totals, options);
    else if (request->format == CLI_JSON)
        efficiency_json(out, totals, options);
    else
        efficiency_write(out, (enum document_format)request->format, totals, options);
    output_close(out);
    if (request->format != CLI_TABLE || out != stdout)
        say_remarks(totals, request->format == CLI_CSV ? REMARK_CAVEAT : REMARK_FAULT);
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
    struct efficiency_options options = {.every_job = request.every_job};
    struct job_list list = {.label = request.label};
    struct own_records records = {0};
    struct error error;

    for (size_t i = 0; i < request.file_count; i++) {
        if (own_records_load(&records, &list, request.files[i], &request.reading, &error) < 0) {
            say("%s", error.text);
            *XAPPEND(options.failures, options.failure_count) = xstrdup(error.text);
        }
    }
    own_records_flush(&records, &list);

    bool grouped = group_check(&list, &error) == 0;
    struct user_totals totals = user_totals_create(&list, &request.filters);
    bool good = options.failure_count == 0 && list.count > 0 && grouped;
    if (!grouped) {
        say("%s", error.text);
    } else if (list.count > 0) {
        show(&request, &totals, &options, &records.runs);
        if (request.graph_folder && !save_graphs(&totals, request.graph_folder))
            good = false;
    } else {
        /* The output is not opened, so an earlier report stays as it was. */
        say_remarks(&totals, REMARK_CAVEAT);
        if (options.failure_count == 0)
            say("the input holds no job that could be read; see 'memprofile efficiency --help'");
    }
    user_totals_release(&totals);
    job_list_release(&list);
    run_list_release(&records.runs);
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
               "spool, the *.jsonl records below it are read. Without a FILE, standard input\n"
               "is read. For a week of Slurm's jobs:\n\n"
               "sacct -a -P --noconvert -S now-7days -o \\\n"
               "JobID,User,State,Elapsed,AllocCPUS,NNodes,NTasks,ReqMem,AllocTRES,MaxRSS,\\\n"
               "TRESUsageInTot | memprofile efficiency\n\n"
               "MIB may have a unit, as in 2G. The exit status is 0 if a report was made, even\n"
               "with bad lines, and 2 if a file could not be read or no job was found.\n",
    .flags = flags,
    .run = run,
};
