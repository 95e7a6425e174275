/* The six-column table: job, array index, user, CPUs, KiB used by the job, and KiB reserved for
 * each CPU. The columns are in that order unless a header, or the user, names them. */
#include <string.h>

#include "accounting/rows.h"

enum {
    INDEX = ROLE_ID + 1,
    USER,
    CPUS,
    USED,
    RESERVED,
    COLUMNS
};

static const char in_order[] = "job,index,user,cpus,used,reserved";

/* Text where a number belongs shows that this is some other table. */
static bool is_row(const struct cell row[MAX_ROLES])
{
    static const int numbers[] = {ROLE_ID, CPUS, USED, RESERVED};

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (row[numbers[i]].length == 0 || !is_digit(*row[numbers[i]].text))
            return false;
    return number_count(row[INDEX], '.') != NUMBER_MALFORMED ||
           number_count(row[INDEX], ',') != NUMBER_MALFORMED;
}

static const struct form form = {
    .names = {[ROLE_ID] = "jobid job id",
              [INDEX] = "indexid index arrayindex jobindex",
              [USER] = "user username",
              [CPUS] = "numcpus cpus ncpus",
              [USED] = "memused used memusedkib usedkib memusedkb usedkb",
              [RESERVED] =
                  "memreserved reserved memreservedkib reservedkib memreservedkb reservedkb"},
    .order = in_order,
    .required = ROLE(ROLE_ID) | ROLE(USER) | ROLE(CPUS) | ROLE(USED) | ROLE(RESERVED),
    .telling = ROLE(USED),
    .is_row = is_row,
};

static void read_row(struct rows *rows)
{
    const struct cell *row = rows->row;
    const char mark = rows->layout.mark;
    struct accounted_job job = BLANK_JOB;
    int64_t cpus = number_count(row[CPUS], mark), used = number_size(row[USED], mark, KIB);
    int64_t per_cpu = number_size(row[RESERVED], mark, KIB);

    if (!(job.id = rows_indexed_id(rows, INDEX)))
        return;
    job.user = rows_text(rows, USER);
    job.by_default = per_cpu == 0;
    if (job.by_default)
        per_cpu = rows->source->options->default_per_cpu;
    if (per_cpu > 0 && cpus > MIB * TIB / per_cpu)
        per_cpu = NUMBER_TOO_LARGE;
    if (!rows_check(rows, CPUS, "the number of CPUs", cpus) ||
        !rows_check(rows, USED, "the memory used", used) ||
        !rows_check(rows, RESERVED, "the memory reserved", per_cpu)) {
        job.skipped = SKIP_BAD_LINE;
    } else {
        job.cpus = (int32_t)(cpus > 0 ? cpus : UNKNOWN);
        job.used = used;
        job.reserved = cpus > 0 && per_cpu > 0 ? cpus * per_cpu : UNKNOWN;
    }
    job_list_add(rows->source->list, &job);
}

static bool names_larger_unit(struct cell name)
{

    for (size_t start = 0, end; start < name.length; start = end + 1) {
        for (end = start; end < name.length && is_letter(name.text[end]);)
            end++;
        if (cell_among((struct cell){name.text + start, end - start}, "mb mib gb gib bytes"))
            return true;
    }
    return false;
}

/* A header in words that we do not all know is passed over, unless it contradicts the order. Any
 * table of numbers may have this shape, so a note says how it was taken. */
static int check_header(const struct rows *rows)
{
    size_t length;
    const char *text = input_preview(rows->source->input, &length);
    struct cell names[MAX_CELLS];

    for (size_t line = 1; line < rows->layout.first_line; line++) {
        const char *end = memchr(text, '\n', length);
        size_t count =
            layout_split(&rows->layout, (struct cell){text, (size_t)(end - text)}, names);

        for (int i = 0; count == rows->layout.count && i < COLUMNS; i++) {
            int role = layout_role(&form, names[i]);

            if ((role >= 0 && role != i) || (i >= USED && names_larger_unit(names[i])))
                return fail(rows->source->error,
                            "%s:%zu: column %d is headed '%.*s', but the table should be %s, with "
                            "memory in KiB; correct it, or name the columns with --columns",
                            input_name(rows->source->input), line, i + 1, CELL_ARGUMENTS(names[i]),
                            in_order);
        }
        length -= (size_t)(end + 1 - text);
        text = end + 1;
    }
    job_list_note(
        rows->source->list,
        "%s has no header that we know, and may not be accounting. Its columns were taken "
        "as job, array index, user, CPUs, KiB used and KiB reserved per CPU; to confirm "
        "or change that, give --columns %s",
        input_name(rows->source->input), in_order);
    return 0;
}

static int read_table(const struct source *source)
{
    struct rows rows;

    if (rows_open(&rows, &form, source) < 0 ||
        (!rows.layout.has_header && !source->options->columns && check_header(&rows) < 0))
        return -1;
    while (rows_next(&rows))
        read_row(&rows);
    rows_close(&rows);
    return 0;
}

const struct format format_six_column = {.form = &form, .read = read_table};
