#include "accounting/format.h"

#include <regex.h>
#include <string.h>

#include "accounting/layout.h"
#include "base/alloc.h"

#define RUN_SACCT "run sacct -P -o JobID,User,State,Elapsed,NTasks,AllocTRES,MaxRSS,TRESUsageInTot"
#define RUN_BJOBS                                                                                  \
    "run bjobs -a -json -o \"jobid jobindex user stat exec_host run_time max_mem memlimit "        \
    "effective_resreq exit_reason\""
#define SACCT_MEMORY "MaxRSS|ReqMem|AllocTRES|ReqTRES|TRESUsageInTot"
#define BJOBS_MEMORY "MAX_MEM|MEMLIMIT|EFFECTIVE_RESREQ"
#define LSF_REPORT "^Sender: LSF System|^ +Max Memory : "
#define SACCT_ROW                                                                                  \
    "^ "                                                                                           \
    "*[0-9][0-9_+]*(\\.(batch|extern)|[.0-9]*\\|.*([0-9]:[0-9]{2}|COMPLETED|mem=|[0-9][KMG][cn]))"

/* In the order in which they are tried: the most distinctive first. */
static const struct format *const formats[] = {
    &format_bjobs_json, &format_qstat_json, &format_sacct_json, &format_qstat,     &format_pbs,
    &format_lsb_acct,   &format_sacct,      &format_bjobs,      &format_six_column};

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

/* The command's own messages may come before its JSON, where both outputs went to one file. */
static bool has_json_key(const char *text, const char *const *quoted_keys)
{
    while (*text && text[strspn(text, "[ \t\r\n")] != '{') {
        text += strspn(text, "[ \t\r\n");
        text += strcspn(text, "\n");
    }
    for (; *quoted_keys; quoted_keys++)
        for (const char *at = text; (at = strstr(at, *quoted_keys));) {
            at += strlen(*quoted_keys);
            if (at[strspn(at, " \t\r\n")] == ':')
                return true;
        }
    return false;
}

static bool is_of_format(const struct format *format, const char *text, size_t length,
                         const char *columns)
{
    struct layout layout;

    if (format->line_pattern)
        return find_line(text, format->line_pattern) > 0;
    if (!format->form)
        return has_json_key(text, format->json_keys);
    /* With nothing to name its columns, a scheduler's output may pass for the six-column table. */
    return layout_find(&layout, format->form, text, length, columns) &&
           (layout.has_header || columns || !find_line(text, LSF_REPORT "|" SACCT_ROW));
}

static int read_as(const struct format *format, const struct source *source)
{
    struct error cause;
    size_t length;

    if (format->read)
        return format->read(source);
    for (char *line; (line = input_line(source->input, &length));) {
        if (strlen(line) != length)
            source_complain(source, 0, "the line has a NUL byte");
        else if (format->read_line(source, line, &cause) < 0)
            source_complain(source, 0, "%s", cause.text);
    }
    return 0;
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
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (is_of_format(formats[i], text, length, options->columns))
            return read_as(formats[i], &(struct source){input, options, list, error});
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
