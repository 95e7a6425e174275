#include "accounting/source.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

/* What form_role gave for a name, as a log repeats a few dozen of them on every line. */
struct known_name {
    enum role role;
    const char *place;
};

enum role form_role(const struct form *form, struct cell name, const char **place)
{
    enum role role = 0;

    while (role < ROLES && !(*place = cell_among(name, form->names[role])))
        role++;
    return role;
}

char *source_line(struct source *source, size_t *length)
{
    char *line;

    while ((line = input_line(source->input, length)) && strlen(line) != *length) {
        source_complain(source, 0, "the line has a NUL byte");
        source->is_bad = true;
    }
    return line;
}

void source_start_row(struct source *source, size_t line)
{
    static char empty[1];

    for (enum role role = 0; role < ROLES; role++)
        source->values[role] = empty;
    source->roles = 0;
    source->line = line;
    source->is_bad = false;
    arena_clear(&source->texts);
}

enum role source_claim(struct source *source, const char *name, bool last_counts)
{
    size_t count = source->names.count;
    struct known_name *known = keyed_item(&source->names, name, strlen(name), sizeof *known);

    if (source->names.count > count)
        known->role = form_role(source->form, cell_of(name), &known->place);
    if (known->role == ROLES || (source->roles & ROLE(known->role) &&
                                 known->place >= source->claimed[known->role] + last_counts))
        return ROLES;
    source->claimed[known->role] = known->place;
    return known->role;
}

void source_set(struct source *source, enum role role, char *value)
{
    if (role < ROLES) {
        source->values[role] = value;
        source->roles |= ROLE(role);
    }
}

void source_printf(struct source *source, enum role role, const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        out_of_memory();
    char *copy = must(arena_alloc(&source->texts, (size_t)length + 1, 1));

    source_set(source, role, memcpy(copy, text, (size_t)length));
    free(text);
}

int source_check_roles(struct source *source, struct error *error)
{
    const struct form *form = source->form;
    const char *name = input_name(source->input);
    const char *missing = !(source->roles & ROLE(ROLE_ID))          ? "job's id (JOBID)"
                          : !(source->roles & ROLES_OF_USE)         ? "memory used"
                          : !(source->roles & ROLES_OF_RESERVATION) ? "memory reserved"
                                                                    : NULL;

    if (missing)
        return fail(error, "%s:%zu: no column has the %s; %s", name, source->line, missing,
                    form->scheduler == SCHEDULER_LSF ? RUN_BJOBS : RUN_SACCT);
    if (form->names[ROLE_STATE] && !(source->roles & ROLE(ROLE_STATE)))
        job_list_note(source->list, "%s has no %s column, so every job is taken as finished", name,
                      form->names[ROLE_STATE]);
    return 0;
}

static void report_value(struct source *source, enum role role, const char *fault)
{
    const char *names = source->form->names[role];
    struct cell name = {names, strcspn(names, " ")};

    source_complain(source, source->line, "%.*s '%.60s' %s",
                    CELL_ARGUMENTS(role == ROLE_ID ? cell_of("the job id") : name),
                    source->values[role], fault);
}

void source_reject(struct source *source, enum role role, const char *fault)
{
    if (!source->is_bad)
        report_value(source, role, fault);
    source->is_bad = true;
}

/* Only fixed-width output cuts values. */
static bool is_fault(const struct source *source, int64_t result)
{
    return result < UNKNOWN && !(result == NUMBER_CUT && source->form->widths);
}

int64_t source_checked(struct source *source, enum role role, int64_t result)
{
    if (is_fault(source, result))
        source_reject(source, role, number_fault(result));
    return max64(result, UNKNOWN);
}

/* Or UNKNOWN. sacct prints one with SLURM_TIME_FORMAT=%s, and a shorter number in a table is some
 * other kind of date. */
static int64_t unix_time(const struct source *source, enum role role)
{
    const char *text = source->values[role];
    size_t digits = strspn(text, DIGITS);

    if (text[digits] || digits == 0 || (source->is_table && digits != strlen("1741078288")))
        return UNKNOWN;
    return strtoll(text, NULL, 10);
}

/* The local time in a date as sacct, qstat or bjobs prints it; or 0. A spreadsheet may have changed
 * its separators, or dropped the time of day. bjobs has the year only with LSB_DISPLAY_YEAR=Y. */
static uint32_t local_time(const char *text, bool needs_clock)
{
    static const char *const formats[] = {"%Y %m %d %H %M %S", "%a %b %d %H %M %S %Y",
                                          "%b %d %H %M %S %Y", "%b %d %H %M %Y", "%Y %m %d"};
    uint32_t time = 0;
    char words[32];

    for (char *at = cell_copy(cell_of(text), words, sizeof words); *at; at++)
        if (!is_digit(*at) && (!is_letter(*at) || is_digit(*words)))
            *at = ' ';
    for (size_t i = 0; *words && !time && i < COUNT_OF(formats) - needs_clock; i++) {
        struct tm date = {0};

        time = strptime(words, formats[i], &date) ? local_time_of(&date) : 0;
    }
    return time;
}

int64_t source_time(const struct source *source, enum role role)
{
    if (!*source->values[role])
        return UNKNOWN;
    int64_t time = unix_time(source, role);

    time = time == UNKNOWN ? local_time(source->values[role], true) : time;
    return time > 0 ? time : UNKNOWN;
}

static uint32_t read_ended(const struct source *source)
{
    static const enum role roles[] = {ROLE_END, ROLE_START, ROLE_DATE};
    uint32_t ended = 0;

    for (size_t i = 0; i < COUNT_OF(roles) && !ended; i++) {
        int64_t time = unix_time(source, roles[i]);

        ended = time >= 0 ? local_time_at(time) : local_time(source->values[roles[i]], false);
    }
    return ended;
}

static int32_t read_count(struct source *source, enum role role)
{
    int64_t count = source_checked(source, role, number_count(source->values[role], source->mark));

    return (int32_t)(count > 0 ? count : UNKNOWN);
}

/* "ID", or "ID[INDEX]" if the index is above 0. */
static const char *read_numbered_id(struct source *source)
{
    const char *id = source->values[ROLE_ID];
    int64_t index = read_count(source, ROLE_INDEX), number = number_count(id, source->mark);

    if (number == NUMBER_ROUNDED)
        source_checked(source, ROLE_ID, number);
    if (source->is_bad)
        return NULL;
    /* An id that a spreadsheet wrote as a number, "5,001" or "5001.0", gets its old form back. */
    if (number >= 0 && is_digit(id[strlen(id) - 1]))
        source_printf(source, ROLE_ID, "%" PRId64, number);
    if (index > 0)
        source_printf(source, ROLE_ID, "%s[%" PRId64 "]", source->values[ROLE_ID], index);
    return source->values[ROLE_ID];
}

struct accounted_job source_job(struct source *source)
{
    char *const *values = source->values;
    struct accounted_job job = BLANK_JOB;
    int64_t elapsed = number_seconds(values[ROLE_ELAPSED], source->mark);

    job.id = source->form->numbers & ROLE(ROLE_ID) ? read_numbered_id(source) : values[ROLE_ID];
    job.user = *values[ROLE_USER] ? values[ROLE_USER] : NULL;
    job.cluster = *values[ROLE_CLUSTER] ? values[ROLE_CLUSTER] : NULL;
    job.label = job_list_label(source->list, values[ROLE_ACCOUNT], values[ROLE_PARTITION],
                               values[ROLE_NAME]);
    job.scheduler = source->form->scheduler;
    job.ended = job_list_needs_dates(source->list) ? read_ended(source) : 0;
    job.cpus = read_count(source, ROLE_CPUS);
    job.nodes = read_count(source, ROLE_NODES);
    /* The run time is needed only for GiB-hours, so a job with a bad one still counts. */
    job.elapsed_s = (int32_t)max64(elapsed, UNKNOWN);
    if (is_fault(source, elapsed) && !cell_among(cell_of(values[ROLE_ELAPSED]), "invalid"))
        report_value(source, ROLE_ELAPSED, "is not a run time; the job counts without one");
    return job;
}

struct accounted_job *source_add_job(struct source *source, struct accounted_job *job)
{
    source->job_count++;
    source->unfinished_count += text_equal(job->skipped, SKIP_UNFINISHED);
    job->skipped = source->is_bad ? SKIP_BAD_LINE : job->skipped;
    return job_list_add(source->list, job);
}
