/* What PBS's `qstat -f` prints, as text or with -F json: the attributes of each job. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "accounting/cells.h"
#include "accounting/format.h"
#include "accounting/json_jobs.h"
#include "accounting/pbs.h"
#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"

#define JOB_START "Job Id:"

enum {
    STATE = PBS_KEYS,
    ID,
    ATTRIBUTES
};

struct reader {
    const struct source *source;
    struct buffer values[ATTRIBUTES]; /* of one job; empty where it lacks one */
    size_t line;                      /* where that job starts; 0 between jobs */
};

/* The attribute's place in `values`, or -1. */
static int find_attribute(const char *name)
{
    static const struct {
        const char *name;
        int key;
    } others[] = {
        {"job_state", STATE},          {"Job_Owner", PBS_OWNER},
        {"euser", PBS_USER},           {"Job_Name", PBS_NAME},
        {"Account_Name", PBS_ACCOUNT}, {"stime", PBS_START},
        {"start_time", PBS_START},     {"obittime", PBS_END},
        {"comp_time", PBS_END},        {"exit_status", PBS_EXIT_STATUS},
    };

    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strcmp(name, others[i].name) == 0)
            return others[i].key;
    return pbs_find_key(name);
}

static void append(struct buffer *value, const char *text)
{
    if (value->length <= INPUT_MAX_LINE)
        buffer_add_text(value, text);
    if (value->failed)
        out_of_memory();
}

/* qstat prints local times, as ctime() does; the logs have seconds. */
static void convert_time(struct buffer *value)
{
    struct tm time = {.tm_isdst = -1};

    if (!strptime(buffer_text(value), "%a %b %d %H:%M:%S %Y", &time))
        return;
    buffer_clear(value);
    buffer_printf(value, "%" PRId64, (int64_t)mktime(&time));
}

static int add_job(struct reader *reader, struct error *error)
{
    /* Finished in PBS, an array's finished element, and completed in Torque. */
    static const char *const finished[] = {"F", "X", "C", NULL};
    const char *values[ATTRIBUTES];
    struct accounted_job job = BLANK_JOB;
    char *owner = reader->values[PBS_OWNER].data;

    convert_time(&reader->values[PBS_START]);
    convert_time(&reader->values[PBS_END]);
    for (size_t i = 0; i < ATTRIBUTES; i++) {
        if (reader->values[i].length > INPUT_MAX_LINE)
            return fail(error, "an attribute of this job is longer than the limit of 16 MiB");
        values[i] = reader->values[i].length > 0 ? reader->values[i].data : NULL;
    }
    if (!values[ID])
        return fail(error, "this job has no id");
    if (!values[STATE] || !values[PBS_OWNER])
        return fail(error, "job %.80s has no %s; give all that qstat -f prints", values[ID],
                    values[STATE] ? "Job_Owner" : "job_state");
    owner[strcspn(owner, "@")] = '\0';
    if (!values[PBS_USER])
        values[PBS_USER] = owner;
    job.id = values[ID];
    if (pbs_read_job(values, reader->source->list, &job, error) < 0)
        return -1;
    if (!text_is_one_of(values[STATE], finished))
        job.skipped = *values[STATE] == 'M' ? "moved to another server" : SKIP_UNFINISHED;
    job_list_add(reader->source->list, &job);
    return 0;
}

/* End the job that is being read, if any, and start one at `line`. */
static void next_job(struct reader *reader, size_t line)
{
    struct error cause;

    if (reader->line > 0 && add_job(reader, &cause) < 0)
        source_complain(reader->source, reader->line, "%s", cause.text);
    for (size_t i = 0; i < ATTRIBUTES; i++)
        buffer_clear(&reader->values[i]);
    reader->line = line;
}

/* `first` is the position in the list of this file's first job. */
static void finish(struct reader *reader, size_t first)
{
    const struct job_list *list = reader->source->list;
    size_t at = first;

    for (size_t i = 0; i < ATTRIBUTES; i++)
        buffer_release(&reader->values[i]);
    while (at < list->count && text_equal(list->jobs[at].skipped, SKIP_UNFINISHED))
        at++;
    if (at > first && at == list->count)
        job_list_note(reader->source->list,
                      "%s has no finished job; PBS's qstat lists those only with -x",
                      input_name(reader->source->input));
}

/* Cut "    NAME = VALUE" after its name, and return its value; NULL for another kind of line. */
static char *split_attribute(char *name)
{
    char *end = name + strcspn(name, " ");

    if (end == name || !text_starts_with(end, " =") || (end[2] && end[2] != ' '))
        return NULL;
    *end = '\0';
    return end + 2 + (end[2] == ' ');
}

static int read_text(const struct source *source)
{
    struct reader reader = {.source = source};
    size_t length, first = source->list->count;
    int key = -1; /* of the last attribute, if it is one that we keep */

    for (char *line; (line = input_line(source->input, &length));) {
        char *name = line + strspn(line, " "), *value;

        if (strlen(line) != length) {
            source_complain(source, 0, "the line has a NUL byte");
            reader.line = 0;
        } else if (text_starts_with(line, JOB_START)) {
            next_job(&reader, input_line_number(source->input));
            line += strlen(JOB_START);
            line += strspn(line, " ");
            line[strcspn(line, " \t")] = '\0';
            append(&reader.values[ID], line);
            key = -1;
        } else if (!*name) {
            key = -1;
        } else if (reader.line == 0) {
            source_complain(source, 0, "not part of a job, which starts at '" JOB_START "'");
        } else if (*line == ' ' && (value = split_attribute(name))) {
            /* The first counts: the job's variables come later, and may hold any lines. */
            if ((key = find_attribute(name)) >= 0 && reader.values[key].length > 0)
                key = -1;
            if (key >= 0)
                append(&reader.values[key], value);
        } else if (key >= 0 && (*line == '\t' || *line == ' ')) {
            /* A long value is folded anywhere, with a tab that a terminal turns into spaces. */
            append(&reader.values[key], *line == '\t' ? line + 1 : name);
        } else if (key >= 0 || text_starts_with(line, "qstat: ")) {
            source_complain(source, 0, "not an attribute, NAME = VALUE: %.100s", line);
        }
    }
    /* The server always writes a size's unit. */
    if (reader.line > 0 && (key == PBS_MEM || key == PBS_PMEM || key == PBS_USED_MEM) &&
        reader.values[key].length > 0 &&
        is_digit(reader.values[key].data[reader.values[key].length - 1]))
        source_complain(source, 0, "the file is cut short in a size");
    else
        next_job(&reader, 0);
    finish(&reader, first);
    return 0;
}

const struct format format_qstat = {.line_pattern = "^" JOB_START "[^=]*$", .read = read_text};

/* qstat leaves the quotes off whatever looks like a number. */
static void take_value(struct reader *reader, const char *name, const struct json_value *value)
{
    int key = find_attribute(name);

    if (key >= 0 && *value->text) {
        buffer_clear(&reader->values[key]);
        append(&reader->values[key], value->text);
    }
}

static void read_object(void *context, const struct json_value *job, size_t line)
{
    struct reader *reader = context;

    next_job(reader, line);
    append(&reader->values[ID], job->key);
    for (const struct json_value *value = job->first; value; value = value->next) {
        take_value(reader, value->key, value);
        for (const struct json_value *amount = value->first; amount; amount = amount->next) {
            char dotted[64];

            snprintf(dotted, sizeof dotted, "%.30s.%.30s", value->key, amount->key);
            take_value(reader, dotted, amount);
        }
    }
    next_job(reader, 0);
}

static int read_json(const struct source *source)
{
    static const struct json_jobs jobs = {"qstat -fx -F json", .sections = {{"Jobs", read_object}}};
    struct reader reader = {.source = source};
    size_t first = source->list->count;
    int result = json_jobs_read(&jobs, &reader, source);

    finish(&reader, first);
    return result;
}

const struct format format_qstat_json = {.json_keys = {"\"pbs_version\"", "\"Job_Owner\""},
                                         .read = read_json};
