/* What LSF's `bjobs -o` prints, as a table or with -json. Reserved is the requirement's
 * rusage[mem=], or else the limit. */
#include <string.h>
#include <time.h>

#include "accounting/json_jobs.h"
#include "accounting/lsf.h"
#include "accounting/rows.h"

enum {
    INDEX = ROLE_ID + 1,
    USER,
    STATE,
    HOSTS,
    SLOTS,
    HOST_COUNT,
    RUN_TIME,
    MAX_MEM,
    LIMIT,
    REQUIREMENT,
    EXIT_REASON
};

static bool is_word(struct cell cell)
{
    for (size_t i = 0; i < cell.length; i++)
        if (!is_letter(cell.text[i]))
            return false;
    return true;
}

static bool is_row(const struct cell row[MAX_ROLES])
{
    static const int numbers[] = {INDEX, SLOTS, HOST_COUNT, RUN_TIME, MAX_MEM, LIMIT};

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (!number_may_be(row[numbers[i]]))
            return false;
    return is_word(row[STATE]) && row[ROLE_ID].length > 0 && is_digit(*row[ROLE_ID].text);
}

static const struct form form = {
    .names = {[ROLE_ID] = "jobid",
              [INDEX] = "jobindex",
              [USER] = "user",
              [STATE] = "stat",
              [HOSTS] = "exechost",
              [SLOTS] = "slots nallocslot",
              [HOST_COUNT] = "nexechost",
              [RUN_TIME] = "runtime",
              [MAX_MEM] = "maxmem",
              [LIMIT] = "memlimit",
              [REQUIREMENT] = "effectiveresreq eresreq combinedresreq cresreq resreq",
              [EXIT_REASON] = "exitreason"},
    .labels = {[LABEL_ACCOUNT] = "projname proj project",
               [LABEL_PARTITION] = "queue",
               [LABEL_NAME] = "jobname name",
               [LABEL_MONTH] = "finishtime starttime submittime"},
    .free_text = "effectiveresreq eresreq combinedresreq cresreq resreq jobname name command cmd "
                 "jobdescription submittime starttime finishtime exitreason",
    .required = ROLE(ROLE_ID),
    .telling = ROLE(MAX_MEM) | ROLE(HOSTS) | ROLE(LIMIT) | ROLE(REQUIREMENT),
    .is_row = is_row,
};

static const char *text_of(struct rows *rows, int role)
{
    return rows->row[role].length > 0 ? rows_text(rows, role) : "";
}

static bool read_count(struct rows *rows, int role, const char *label, int32_t *count)
{
    int64_t value = number_count(rows->row[role], rows->layout.mark);

    if (value > 0)
        *count = (int32_t)value;
    return rows_check(rows, role, label, value);
}

/* "754 second(s)". */
static int32_t read_run_time(struct rows *rows)
{
    struct cell cell = rows->row[RUN_TIME];
    const char *unit = memmem(cell.text, cell.length, " second", strlen(" second"));

    cell.length = unit ? (size_t)(unit - cell.text) : cell.length;
    /* A site can have it printed as hours and minutes, which would pass for minutes and seconds. */
    const char *colon = memchr(cell.text, ':', cell.length);
    int64_t seconds = colon && colon == memrchr(cell.text, ':', cell.length)
                          ? NUMBER_MALFORMED
                          : number_seconds(cell, rows->layout.mark);
    if (seconds < UNKNOWN)
        rows_reject(rows, RUN_TIME, "RUN_TIME", "is not in seconds; the job counts without it");
    return (int32_t)max64(seconds, UNKNOWN);
}

static bool read_size(struct rows *rows, int role, const char *label, int64_t *bytes)
{
    const struct read_options *options = rows->source->options;
    struct cell cell = rows->row[role];
    int64_t value = number_size(cell, rows->layout.mark, options->lsf_unit);

    if (value > 0 && is_digit(cell.text[cell.length - 1]) && !options->lsf_unit_given)
        job_list_note(rows->source->list, "a %s without a unit was taken as MiB; see --lsf-unit",
                      label);
    *bytes = value > 0 ? value : UNKNOWN;
    return rows_check(rows, role, label, value);
}

static bool read_figures(struct rows *rows, struct accounted_job *job)
{
    if (!is_word(rows->row[STATE]))
        return rows_reject(rows, STATE, "STAT", "is not one of LSF's states");
    lsf_count_hosts(text_of(rows, HOSTS), job);
    if (!read_count(rows, SLOTS, "SLOTS", &job->cpus) ||
        !read_count(rows, HOST_COUNT, "NEXEC_HOST", &job->nodes) ||
        (!job->skipped && !read_size(rows, MAX_MEM, "MAX_MEM", &job->used)))
        return false;
    if (lsf_read_reservation(text_of(rows, REQUIREMENT), rows->source, job))
        return true;
    if (!read_size(rows, LIMIT, "MEMLIMIT", &job->reserved))
        return false;
    if (job->reserved > 0)
        job_list_note(rows->source->list,
                      "jobs that reserve no memory are compared with their MEMLIMIT, "
                      "taken as the whole job's");
    return true;
}

static const char *read_label(struct rows *rows)
{
    struct cell *cell = &rows->row[ROLE_LABEL];
    const char *index = memrchr(cell->text, '[', cell->length);

    /* An array's elements share its name. */
    if (rows->source->list->label == LABEL_NAME && index && cell_ends_with(*cell, ']'))
        cell->length = (size_t)(index - cell->text);
    const char *label = text_of(rows, ROLE_LABEL);
    return strcmp(label, "-") == 0 ? NULL : label;
}

/* "Feb  1 00:30:05 2031 L". The year is there only with LSB_DISPLAY_YEAR=Y. */
static uint32_t read_ended(struct rows *rows)
{
    const char *text = text_of(rows, ROLE_DATE);
    struct tm date = {0};

    return strptime(text, "%b %d %H:%M:%S %Y", &date) || strptime(text, "%b %d %H:%M %Y", &date)
               ? local_time_of(&date)
               : 0;
}

static void read_row(struct rows *rows)
{
    struct accounted_job job = BLANK_JOB;

    if (!(job.id = rows_indexed_id(rows, INDEX)))
        return;
    job.user = rows_text(rows, USER);
    job.scheduler = SCHEDULER_LSF;
    job.killed = strstr(text_of(rows, EXIT_REASON), "TERM_MEMLIMIT") != NULL;
    job.label = read_label(rows);
    job.ended = read_ended(rows);
    job.elapsed_s = read_run_time(rows);
    if (rows_has(rows, STATE) && !cell_among(rows->row[STATE], "done exit"))
        job.skipped = SKIP_UNFINISHED;
    if (!read_figures(rows, &job))
        job.skipped = SKIP_BAD_LINE;
    job.bound = job.nodes > 1 ? USE_UPPER_BOUND : USE_EXACT;
    size_t replaced = rows->source->list->replaced;
    job_list_add(rows->source->list, &job);
    if (rows->source->list->replaced > replaced && !rows_has(rows, INDEX))
        job_list_note(rows->source->list,
                      "%s repeats job ids; to tell an array's elements apart, add "
                      "jobindex to bjobs -o",
                      input_name(rows->source->input));
}

static int check_columns(const struct rows *rows, size_t line, struct error *error)
{
    const char *name = input_name(rows->source->input);
    const char *missing = !rows_has(rows, ROLE_ID)   ? "job's id (JOBID)"
                          : !rows_has(rows, MAX_MEM) ? "memory used"
                          : !rows_has(rows, REQUIREMENT) && !rows_has(rows, LIMIT)
                              ? "memory reserved"
                              : NULL;

    if (missing)
        return fail(error,
                    "%s:%zu: no column has the %s; run bjobs -a -o \"jobid jobindex user "
                    "stat exec_host run_time max_mem memlimit effective_resreq exit_reason "
                    "delimiter=';'\"",
                    name, line, missing);
    if (!rows_has(rows, STATE))
        job_list_note(rows->source->list,
                      "%s has no STAT column, so every job is taken as finished", name);
    return 0;
}

static int read_bjobs(const struct source *source)
{
    struct rows rows;

    if (rows_open(&rows, &form, source) < 0 ||
        check_columns(&rows, rows.layout.first_line, source->error) < 0)
        return -1;
    while (rows_next(&rows))
        read_row(&rows);
    rows_close(&rows);
    return 0;
}

const struct format format_bjobs = {.form = &form, .read = read_bjobs};

struct json_reader {
    struct rows rows;
    struct error missing; /* of the first record that lacks a column; else empty */
};

/* A record is a row that brings its own header. All its values are strings. */
static void read_record(void *context, const struct json_value *record, size_t line)
{
    struct json_reader *reader = context;
    struct rows *rows = &reader->rows;
    const char *refusal = json_string(json_member(record, "ERROR"));
    struct cell names[MAX_CELLS];
    size_t count = 0;

    rows->line = line;
    if (refusal || record->type != JSON_OBJECT) {
        rows_complain(rows, "bjobs gave no job here: %s",
                      refusal ? refusal : "the record is not an object");
        return;
    }
    for (const struct json_value *value = record->first; value; value = value->next) {
        if (count == MAX_CELLS || value->type != JSON_STRING) {
            rows_complain(rows,
                          count == MAX_CELLS ? "%.60s is past the limit of 1,024 fields"
                                             : "%.60s is not a string, as bjobs prints it",
                          value->key);
            return;
        }
        names[count] = cell_of(value->key);
        rows->cells[count++] = cell_trim(cell_of(value->text));
    }
    rows_set(rows, names, count);
    if (check_columns(rows, line, *reader->missing.text ? NULL : &reader->missing) < 0)
        return;
    if (is_digit(*rows->row[ROLE_ID].text))
        read_row(rows);
    else
        rows_reject(rows, ROLE_ID, "the job id", "does not start with a digit");
}

static int read_json(const struct source *source)
{
    static const struct json_jobs jobs = {"bjobs -json", .sections = {{"RECORDS", read_record}}};
    struct json_reader reader = {0};

    rows_start(&reader.rows, &form, source);
    int result = json_jobs_read(&jobs, &reader, source);
    rows_close(&reader.rows);
    return result == 0 && *reader.missing.text ? fail(source->error, "%s", reader.missing.text)
                                               : result;
}

const struct format format_bjobs_json = {.json_keys = {"\"RECORDS\""}, .read = read_json};
