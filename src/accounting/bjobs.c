/* What LSF's `bjobs -o` prints. Reserved is the requirement's rusage[mem=], or else the limit. */
#include <string.h>

#include "accounting/figure.h"
#include "accounting/lsf.h"
#include "accounting/sheet.h"
#include "base/alloc.h"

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
    REQUIREMENT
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
        if (!figure_is_absent(row[numbers[i]]) && !is_digit(*row[numbers[i]].text))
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
              [REQUIREMENT] = "effectiveresreq eresreq combinedresreq cresreq resreq"},
    .free_text = "effectiveresreq eresreq combinedresreq cresreq resreq jobname name command cmd "
                 "jobdescription submittime starttime finishtime",
    .required = ROLE(ROLE_ID),
    .telling = ROLE(MAX_MEM) | ROLE(HOSTS) | ROLE(LIMIT) | ROLE(REQUIREMENT),
    .is_row = is_row,
};

static const char *text_of(struct cell cell, struct buffer *copy)
{
    buffer_clear(copy);
    buffer_add(copy, cell.text, cell.length);
    if (copy->failed)
        out_of_memory();
    return buffer_text(copy);
}

static bool read_count(struct sheet *sheet, int role, const char *label, int32_t *count)
{
    int64_t value = figure_count(sheet->row[role], sheet->layout.mark);

    if (value > 0)
        *count = (int32_t)value;
    return sheet_check(sheet, role, label, value);
}

/* "754 second(s)". */
static int32_t read_run_time(struct sheet *sheet)
{
    struct cell cell = sheet->row[RUN_TIME];
    const char *unit = memmem(cell.text, cell.length, " second", strlen(" second"));

    cell.length = unit ? (size_t)(unit - cell.text) : cell.length;
    /* A site can have it printed as hours and minutes, which would pass for minutes and seconds. */
    const char *colon = memchr(cell.text, ':', cell.length);
    int64_t seconds = colon && colon == memrchr(cell.text, ':', cell.length)
                          ? FIGURE_MALFORMED
                          : figure_seconds(cell, sheet->layout.mark);
    if (seconds < UNKNOWN)
        sheet_reject(sheet, RUN_TIME, "RUN_TIME", "is not in seconds; the job counts without it");
    return (int32_t)max64(seconds, UNKNOWN);
}

static bool read_size(struct sheet *sheet, int role, const char *label,
                      const struct read_options *options, int64_t *bytes)
{
    struct cell cell = sheet->row[role];
    int64_t value = figure_size(cell, sheet->layout.mark, options->lsf_unit);

    if (value > 0 && is_digit(cell.text[cell.length - 1]) && !options->lsf_unit_given)
        ledger_note(sheet->ledger, "a %s without a unit was taken as MiB; see --lsf-unit", label);
    *bytes = value > 0 ? value : UNKNOWN;
    return sheet_check(sheet, role, label, value);
}

static bool read_figures(struct sheet *sheet, const struct read_options *options,
                         struct buffer *copy, struct account *job)
{
    if (!is_word(sheet->row[STATE]))
        return sheet_reject(sheet, STATE, "STAT", "is not one of LSF's states");
    lsf_count_hosts(text_of(sheet->row[HOSTS], copy), job);
    if (!read_count(sheet, SLOTS, "SLOTS", &job->cpus) ||
        !read_count(sheet, HOST_COUNT, "NEXEC_HOST", &job->nodes) ||
        (!job->skipped && !read_size(sheet, MAX_MEM, "MAX_MEM", options, &job->used)))
        return false;
    if (lsf_read_reservation(text_of(sheet->row[REQUIREMENT], copy), options, sheet->ledger, job))
        return true;
    if (!read_size(sheet, LIMIT, "MEMLIMIT", options, &job->reserved))
        return false;
    if (job->reserved > 0)
        ledger_note(sheet->ledger, "jobs that reserve no memory are compared with their MEMLIMIT, "
                                   "taken as the whole job's");
    return true;
}

static void read_row(struct sheet *sheet, const struct read_options *options, struct buffer *copy)
{
    char id[MAX_NAME_LENGTH], user[MAX_NAME_LENGTH];
    struct cell state = sheet->row[STATE];
    struct account job = ACCOUNT_BLANK;

    if (!(job.id = sheet_indexed_id(sheet, INDEX, id)))
        return;
    job.user = sheet_name(sheet, USER, user);
    job.scheduler = SCHEDULER_LSF;
    job.elapsed_s = read_run_time(sheet);
    if (sheet_has(sheet, STATE) && !cell_is_named(state, "done", 4) &&
        !cell_is_named(state, "exit", 4))
        job.skipped = SKIP_UNFINISHED;
    if (!read_figures(sheet, options, copy, &job))
        job.skipped = SKIP_BAD_LINE;
    job.bound = job.nodes > 1 ? USE_UPPER_BOUND : USE_EXACT;
    size_t replaced = sheet->ledger->replaced;
    ledger_add(sheet->ledger, &job);
    if (sheet->ledger->replaced > replaced && !sheet_has(sheet, INDEX))
        ledger_note(sheet->ledger,
                    "%s repeats job ids; to tell an array's elements apart, add "
                    "jobindex to bjobs -o",
                    input_name(sheet->input));
}

static bool recognize(const char *text, size_t length, const struct read_options *options)
{
    return sheet_recognize(&form, text, length, options->columns);
}

static int read_bjobs(struct input *input, const struct read_options *options,
                      struct ledger *ledger, struct error *error)
{
    struct buffer copy = {0};
    struct sheet sheet;

    if (sheet_open(&sheet, &form, options->columns, input, ledger, error) < 0)
        return -1;
    if (!sheet_has(&sheet, MAX_MEM) ||
        !(sheet_has(&sheet, REQUIREMENT) || sheet_has(&sheet, LIMIT)))
        return fail(error,
                    "%s:%zu: no column has the memory %s; run bjobs -a -o \"jobid jobindex user "
                    "stat exec_host run_time max_mem memlimit effective_resreq delimiter=';'\"",
                    input_name(input), sheet.layout.first_line,
                    sheet_has(&sheet, MAX_MEM) ? "reserved" : "used");
    if (!sheet_has(&sheet, STATE))
        ledger_note(ledger, "%s has no STAT column, so every job is taken as finished",
                    input_name(input));
    while (sheet_next(&sheet))
        read_row(&sheet, options, &copy);
    sheet_close(&sheet);
    buffer_release(&copy);
    return 0;
}

const struct format format_bjobs = {recognize, read_bjobs};
