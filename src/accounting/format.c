/* The formats of accounting files, and reading a file by the one that its content shows. */
#include <regex.h>

#include "accounting/layout.h"
#include "base/alloc.h"

#define JSON_KEY(keys) "^[[:space:]]*([[{].*)?\"(" keys ")\"[[:space:]]*:"
#define SACCT_MEMORY "MaxRSS|ReqMem|AllocTRES|ReqTRES|TRESUsageInTot"
#define BJOBS_MEMORY "MAX_MEM|MEMLIMIT|EFFECTIVE_RESREQ"
#define LSF_REPORT "^Sender: LSF System|^ +Max Memory : "
#define SACCT_ROW                                                                                  \
    "^ "                                                                                           \
    "*[0-9][0-9_+]*(\\.(batch|extern)|[.0-9]*\\|.*([0-9]:[0-9]{2}|COMPLETED|mem=|[0-9][KMG][cn]))"

/* In the order in which they are tried: the most distinctive first. */
static const struct format {
    const struct form *form;
    int (*read)(struct source *source); /* NULL for a table, which its columns show */
    const char *pattern;                /* an extended regular expression that some line matches */
} formats[] = {
    {&lsf_form, bjobs_json_read, JSON_KEY("RECORDS")},
    {&pbs_form, qstat_json_read, JSON_KEY("pbs_version|Job_Owner")},
    {&slurm_form, sacct_json_read, JSON_KEY("jobs|meta|errors|job_id|account")},
    {&pbs_form, qstat_read, "^Job Id:[^=]*$"},
    {&pbs_form, pbs_log_read, "^[-0-9/:.T \t]{11,};[A-Za-z];"},
    {&lsf_form, lsb_acct_read, "^[ \t]*\"(JOB_FINISH|JOB_RESIZE|EVENT_ADRSV_FINISH)\" "},
    {.form = &slurm_form},
    {.form = &lsf_form},
    {.form = &six_column_form},
};

/* Why a file that no reader recognizes cannot be used: the first whose pattern matches a line. */
static const struct {
    const char *pattern;
    const char *cause;
} signs[] = {
    {LSF_REPORT, "this is the report that LSF adds to a job's output; " RUN_BJOBS},
    {"^[[:space:]]*(\\{[[:space:]]*(\"|\\}|$)|\\[[[:space:]]*([]{]|$))",
     "this JSON is not that of sacct --json, qstat -f -F json or bjobs -json, nor a memprofile "
     "record"},
    {"<Data><Job>", "this is the XML of Torque's qstat -x; run qstat -f"},
    {"^Job Id: .*Job_Name=", "this is qstat -F dsv; run qstat -fx, or qstat -fx -F json"},
    {"^Job (id|ID|Id) +(Name|Username) ",
     "qstat prints the memory used only with -f; run qstat -fx"},
    {"^ +(Job_Owner|resources_used\\.mem) = ",
     "this seems to be qstat -f, but its 'Job Id:' lines are missing"},
    {"^Job <[0-9]+.*User <", "this is LSF's long format (-l); " RUN_BJOBS},
    {"^JobId=[0-9]", "scontrol does not print the memory used; " RUN_SACCT},
    {"JOBID +PARTITION", "squeue does not print the memory used; " RUN_SACCT},
    {"^Memory Efficiency: ", "this is seff's summary; " RUN_SACCT},
    {"JobID.*(" SACCT_MEMORY ")|(" SACCT_MEMORY ").*JobID",
     "no delimiter of up to 32 bytes sets this header's names apart, or it is below line "
     "200; " RUN_SACCT},
    {SACCT_MEMORY, "this seems to be sacct's output, but the JobID column is missing; " RUN_SACCT},
    {"JobID", "no column has the memory used or reserved; " RUN_SACCT},
    {"JOBID.*(" BJOBS_MEMORY ")|(" BJOBS_MEMORY ").*JOBID",
     "no delimiter sets this header's names apart, or it is below line 200; " RUN_BJOBS},
    {BJOBS_MEMORY, "this seems to be bjobs's output, but the JOBID column is missing; " RUN_BJOBS},
    {"JOBID", "no column has the memory used or reserved; " RUN_BJOBS},
    {"mem_used|mem_reserved",
     "a column of the six-column table is missing; it needs jobid, user, num_cpus, mem_used and "
     "mem_reserved"},
    {SACCT_ROW, "this seems to be sacct's output without a header; run it without -n, or give "
                "--columns the list that -o had"},
};

/* The number of the first line that matches, or 0. Only a line's start is searched, as the time
 * for a search can grow with the square of its length. */
static size_t find_line(const char *text, const char *pattern)
{
    char start[2048];
    size_t found = 0;
    regex_t regex;

    if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        out_of_memory();
    for (size_t line = 1; *text && !found; line++) {
        size_t length = strcspn(text, "\n");

        if (regexec(&regex, cell_copy((struct cell){text, length}, start, sizeof start), 0, NULL,
                    0) == 0)
            found = line;
        text += length + (text[length] == '\n');
    }
    regfree(&regex);
    return found;
}

static bool is_of_format(const struct format *format, struct source *source, struct cell text,
                         struct layout *layout)
{
    if (format->pattern)
        return find_line(text.text, format->pattern) > 0;
    /* With nothing to name its columns, a scheduler's output may pass for the six-column table. */
    return layout_find(layout, source, text) && (layout->has_header || source->options->columns ||
                                                 !find_line(text.text, LSF_REPORT "|" SACCT_ROW));
}

static int read_as(const struct format *format, struct source *source, struct layout *layout)
{
    source_start_row(source, 0);
    int result = format->read ? format->read(source) : rows_read(source, layout);

    if (format->form->finish)
        format->form->finish(source);
    keyed_list_release(&source->names);
    arena_release(&source->texts);
    return result;
}

int job_list_load(struct job_list *list, struct input *input, const struct read_options *options,
                  struct error *error)
{
    size_t length;
    const char *text = input_preview(input, &length);

    if (strspn(text, " \t\r\n") == length && length < INPUT_PREVIEW) {
        job_list_note(list, "%s is empty", input_name(input));
        return 0;
    }
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        struct source source = {input, options, list, error, format->form, .mark = '.'};
        struct layout layout;

        if (is_of_format(format, &source, (struct cell){text, length}, &layout))
            return read_as(format, &source, &layout);
    }
    if (strlen(text) < length)
        return fail(
            error,
            "%s: it has zero bytes, so it is not UTF-8 text; unpack an archive, and save a "
            "spreadsheet as CSV; if it is UTF-16 without a byte-order mark, pipe it through "
            "'iconv -f UTF-16LE -t UTF-8' (or UTF-16BE)",
            input_name(input));
    if (options->columns)
        return fail(error,
                    "%s:1: no line fits --columns '%.200s'; name every column, in order, as "
                    "sacct -o or bjobs -o does, or as job,index,user,cpus,used,reserved",
                    input_name(input), options->columns);
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        size_t line = find_line(text, signs[i].pattern);

        if (line > 0)
            return fail(error, "%s:%zu: %s", input_name(input), line, signs[i].cause);
    }
    return fail(error,
                "%s:1: this is not sacct, PBS or LSF output, a six-column table or a memprofile "
                "record; if it has no header, name its columns with --columns",
                input_name(input));
}
