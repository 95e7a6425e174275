/* LSF's lsb.acct. A JOB_FINISH record is a row of numbers and quoted strings. Up to maxRMem its
 * layout is the same in every version; what follows is not. */
#include <stdlib.h>
#include <string.h>

#include "accounting/lsf.h"
#include "base/alloc.h"
#include "base/buffer.h"
#include "base/units.h"

/* Positions from the start of the record. */
enum {
    VERSION = 1,
    EVENT_TIME = 2,
    JOB_ID = 3,
    PROCESSORS = 6,
    START_TIME = 10,
    USER = 11,
    QUEUE = 12,
    REQUIREMENT = 13,
    ASKED_HOST_COUNT = 22
};

/* Positions from the end of the list of execution hosts. */
enum {
    JOB_NAME = 2,
    PROJECT = 24,
    ARRAY_INDEX = 29,
    MAX_MEMORY = 30,
    MAX_SWAP = 31,
    INPUT_SPOOL = 32,
    EXIT_INFO = 38
};

#define TERM_MEMLIMIT "16"

struct field {
    const char *text;
    bool quoted;
};

struct row {
    struct field *fields;
    size_t count;
    struct buffer scratch;
};

static int split(struct row *row, char *at, struct error *error)
{
    for (row->count = 0; *(at += strspn(at, " \t"));) {
        bool quoted = *at == '"';
        char *out = at;

        *XAPPEND(row->fields, row->count) = (struct field){out, quoted};
        if (quoted) {
            for (at++; *at != '"' || *++at == '"'; *out++ = *at++)
                if (!*at)
                    return fail(error, "the line ends inside the quotes of field %zu", row->count);
        } else {
            out = at += strcspn(at, " \t");
            at += *at != '\0';
        }
        *out = '\0';
    }
    return 0;
}

static int read_number(const struct row *row, size_t at, const char *name, int64_t high,
                       int64_t *number, struct error *error)
{
    if (at >= row->count)
        return fail(error, "the record ends before %s", name);
    const struct field *field = &row->fields[at];
    *number = UNKNOWN;
    if (field->quoted ||
        (strcmp(field->text, "-1") != 0 && parse_count(field->text, 0, high, number, NULL) < 0))
        return fail(error, "field %zu should be the number %s, but is \"%.40s\"", at + 1, name,
                    field->text);
    return 0;
}

/* Move `at` past a list of hosts that starts with its length. */
static int pass_hosts(const struct row *row, size_t *at, const char *name, struct error *error)
{
    int64_t count;

    if (read_number(row, *at, name, INT32_MAX, &count, error) < 0)
        return -1;
    for (++*at; count > 0; count--, ++*at)
        if (*at >= row->count || !row->fields[*at].quoted)
            return fail(error, "the record has fewer hosts than %s says", name);
    return 0;
}

/* Versions disagree on what lies between maxRMem and effectiveResReq, so it is found by its
 * neighbours: it follows three numbers and is followed by a string. NULL if there is none. */
static const char *effective_requirement(const struct row *row, size_t from)
{
    const char *found = NULL;

    for (size_t i = from; i + 1 < row->count; i++) {
        const struct field *at = &row->fields[i];

        if (!at->quoted || !at[1].quoted || at[-1].quoted || at[-2].quoted || at[-3].quoted)
            continue;
        if (strchr(at->text, '['))
            return at->text;
        found = "";
    }
    return found;
}

static int add_job(struct row *row, const struct source *source, struct error *error)
{
    const struct field *fields = row->fields;
    struct accounted_job job = BLANK_JOB;
    int64_t id, processors, start, end, index, kib;
    size_t at = ASKED_HOST_COUNT;

    if (read_number(row, EVENT_TIME, "eventTime", INT64_MAX, &end, error) < 0 ||
        read_number(row, JOB_ID, "jobId", INT64_MAX, &id, error) < 0 ||
        read_number(row, PROCESSORS, "numProcessors", INT32_MAX, &processors, error) < 0 ||
        read_number(row, START_TIME, "startTime", INT64_MAX, &start, error) < 0 ||
        pass_hosts(row, &at, "numAskedHosts", error) < 0)
        return -1;
    size_t first_host = at + 1;
    if (pass_hosts(row, &at, "numExHosts", error) < 0 ||
        read_number(row, at + ARRAY_INDEX, "idx", INT64_MAX, &index, error) < 0 ||
        read_number(row, at + MAX_MEMORY, "maxRMem", INT64_MAX / KIB, &kib, error) < 0)
        return -1;
    if (!fields[USER].quoted || !fields[at + PROJECT].quoted ||
        !fields[at + ARRAY_INDEX - 1].quoted)
        return fail(error, "the fields are not in the order of a JOB_FINISH record");
    const char *requirement = effective_requirement(row, at + INPUT_SPOOL + 1);
    if (at + MAX_SWAP >= row->count ||
        (!requirement && strtol(fields[VERSION].text, NULL, 10) >= 10))
        return fail(error, "the record is cut short after maxRMem");

    for (size_t i = first_host; i < at; i++)
        buffer_printf(&row->scratch, "%s:", fields[i].text);
    lsf_count_hosts(buffer_text(&row->scratch), &job);
    /* A job that never started was given nothing, whatever it asked for. */
    if (job.cpus > 0)
        lsf_read_reservation(requirement && *requirement ? requirement : fields[REQUIREMENT].text,
                             source, &job);
    else
        job.cpus = (int32_t)processors;

    buffer_clear(&row->scratch);
    buffer_add_text(&row->scratch, fields[JOB_ID].text);
    if (index > 0)
        buffer_printf(&row->scratch, "[%s]", fields[at + ARRAY_INDEX].text);
    if (row->scratch.failed)
        out_of_memory();
    job.id = buffer_text(&row->scratch);
    job.user = fields[USER].text;
    job.label = job_list_label(source->list, fields[at + PROJECT].text, fields[QUEUE].text,
                               fields[at + JOB_NAME].text);
    job.ended = local_time_at(end);
    job.killed = at + EXIT_INFO < row->count && fields[at + EXIT_INFO - 1].quoted &&
                 strcmp(fields[at + EXIT_INFO].text, TERM_MEMLIMIT) == 0;
    job.scheduler = SCHEDULER_LSF;
    job.bound = job.nodes > 1 ? USE_UPPER_BOUND : USE_EXACT;
    job.used = kib > 0 ? kib * KIB : UNKNOWN;
    if (start > 0 && end >= start && end - start <= INT32_MAX)
        job.elapsed_s = (int32_t)(end - start);
    job_list_add(source->list, &job);
    return 0;
}

static int read_line(const struct source *source, char *line, struct error *error)
{
    struct row row = {0};

    line += strspn(line, " \t");
    if (!*line || *line == '#')
        return 0;
    if (*line != '"')
        return fail(error, "not an lsb.acct record, which starts with its type in quotes");
    int result = split(&row, line, error);
    if (result == 0 && strcmp(row.fields[0].text, "JOB_FINISH") == 0)
        result = add_job(&row, source, error);
    free(row.fields);
    buffer_release(&row.scratch);
    return result;
}

const struct format format_lsb_acct = {.line_pattern =
                                           "^[ \t]*\"(JOB_FINISH|JOB_RESIZE|EVENT_ADRSV_FINISH)\" ",
                                       .read_line = read_line};
