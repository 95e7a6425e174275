/* sacct --json, and what jq makes of it: an array of jobs, or one job after another. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "accounting/format.h"
#include "accounting/json_stream.h"
#include "accounting/slurm.h"
#include "accounting/step_sum.h"
#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

/* Slurm's NO_VAL, which some versions print for a 32-bit number that is not set. */
#define NOT_SET INT64_C(0xfffffffe)
#define ONLY_BEFORE "only the jobs before this were read"

struct reader {
    struct json_stream stream;
    struct job_list *list;
    bool found_jobs;
    bool has_finished_job;
    bool has_steps;
};

typedef void item_reader(struct reader *reader, const json_t *item, size_t line);

static bool recognize(const char *text, size_t length, const struct read_options *options)
{
    (void)length, (void)options;
    /* sacct's own messages may come first, where both outputs went to one file. */
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += strspn(line, " \t\r\n");
        if (*line == '{' || *line == '[') {
            const char *first = line + strspn(line, "[ \t\r\n");

            if (*first == '{' && (strstr(first, "\"jobs\"") || strstr(first, "\"meta\"") ||
                                  strstr(first, "\"job_id\"") || strstr(first, "\"errors\"")))
                return true;
        }
    }
    return false;
}

static const json_t *member(const json_t *object, const char *outer, const char *inner)
{
    return json_object_get(json_object_get(object, outer), inner);
}

/* NULL unless it is a string with something in it. */
static const char *text_of(const json_t *value)
{
    return json_string_length(value) ? json_string_value(value) : NULL;
}

/* Plain, or {"set", "infinite", "number"} since 23.02. UNKNOWN if unset, negative or too high. */
static int64_t number_of(const json_t *value, int64_t high)
{
    if (json_is_false(json_object_get(value, "set")) ||
        json_is_true(json_object_get(value, "infinite")))
        return UNKNOWN;
    if (json_is_object(value))
        value = json_object_get(value, "number");
    int64_t count;
    if (json_is_string(value))
        return parse_count(json_string_value(value), 0, high, &count, NULL) < 0 ? UNKNOWN : count;
    double number = json_is_number(value) ? json_number_value(value) : -1;
    return number >= 0 && number <= (double)high ? (int64_t)number : UNKNOWN;
}

static int64_t time_of(const json_t *item, const char *which)
{
    return number_of(member(item, "time", which), NOT_SET - 1);
}

static int64_t tres_count(const json_t *list, const char *type, int64_t high)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);

        if (text_equal(text_of(json_object_get(item, "type")), type))
            return number_of(json_object_get(item, "count"), high);
    }
    return UNKNOWN;
}

static int64_t job_tres(const json_t *job, const char *type, int64_t high)
{
    int64_t count = tres_count(member(job, "tres", "allocated"), type, high);

    if (count <= 0)
        count = tres_count(member(job, "tres", "requested"), type, high);
    return count > 0 ? count : UNKNOWN;
}

/* As the text form prints it, so that a job in both forms counts once. */
static bool write_id(const json_t *job, char *id, size_t size)
{
    int64_t plain = number_of(json_object_get(job, "job_id"), NOT_SET - 1);
    int64_t array = number_of(member(job, "array", "job_id"), NOT_SET - 1);
    int64_t task = number_of(member(job, "array", "task_id"), NOT_SET - 1);
    int64_t leader = number_of(member(job, "het", "job_id"), NOT_SET - 1);
    int64_t offset = number_of(member(job, "het", "job_offset"), NOT_SET - 1);
    const char *waiting = text_of(member(job, "array", "task"));

    if (array > 0 && waiting)
        snprintf(id, size, "%" PRId64 "_[%s]", array, waiting);
    else if (array > 0 && task >= 0)
        snprintf(id, size, "%" PRId64 "_%" PRId64, array, task);
    else if (leader > 0 && offset >= 0)
        snprintf(id, size, "%" PRId64 "+%" PRId64, leader, offset);
    else
        snprintf(id, size, "%" PRId64, plain);
    return plain >= 0;
}

/* Since 23.11 a state is a list: the state, then its flags. */
static const char *state_of(const json_t *state)
{
    return text_of(json_is_array(state) ? json_array_get(state, 0) : state);
}

static bool is_out_of_memory(const char *state)
{
    return state && slurm_state_is_out_of_memory(state, strlen(state));
}

static struct launched_step launched_of(const json_t *step, const char *name, int64_t bytes,
                                        int64_t task_bytes, int64_t tasks)
{
    const json_t *allocated = member(step, "tres", "allocated");
    int64_t start = time_of(step, "start"), end = time_of(step, "end");
    int64_t nodes = number_of(member(step, "nodes", "count"), INT32_MAX);
    int64_t seconds = start > 0 && end >= start ? end - start : time_of(step, "elapsed");

    return (struct launched_step){
        .bytes = bytes,
        .start_s = start > 0 ? start : UNKNOWN,
        .task_mib = whole_mib(task_bytes),
        .elapsed_s = (int32_t)min64(seconds, INT32_MAX),
        .tasks = (int32_t)tasks,
        .nodes = (int32_t)(nodes > 0 ? nodes : tres_count(allocated, "node", INT32_MAX)),
        .cpus = (int32_t)tres_count(allocated, "cpu", INT32_MAX),
        .has_daemons = name && step_name_is_daemon(name, strlen(name))};
}

/* Despite its name, a step's "requested" is what it used: TRESUsageInTot and TRESUsageInMax. */
static void read_steps(const json_t *steps, struct accounted_job *job)
{
    const int64_t high = MIB * TIB;
    struct launched_step *launched = NULL;
    size_t count = 0;
    int64_t script_bytes = 0;

    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        const json_t *usage = member(step, "tres", "requested");
        const char *name = text_of(member(step, "step", "name"));
        int64_t tasks = number_of(member(step, "tasks", "count"), INT32_MAX);
        int64_t total = tres_count(json_object_get(usage, "total"), "mem", high);
        int64_t task = tres_count(json_object_get(usage, "max"), "mem", high / max64(tasks, 1));
        enum use_bound bound = tasks == 1 ? USE_EXACT : USE_UPPER_BOUND;

        job->killed |= is_out_of_memory(state_of(json_object_get(step, "state")));
        if (total <= 0) {
            total = task * max64(tasks, 1);
            bound = tasks > 0 ? bound : USE_LOWER_BOUND;
        }
        if (total <= 0)
            continue;
        if (text_equal(name, "batch") || text_equal(name, "interactive"))
            script_bytes = max64(script_bytes, total);
        else if (!text_equal(name, "extern"))
            *XAPPEND(launched, count) = launched_of(step, name, total, task, tasks);
        if (total > job->used) {
            job->used = total;
            job->bound = (uint8_t)bound;
        }
    }
    if (step_sum_apply(job, script_bytes, launched, count) && job->bound == USE_EXACT)
        job->bound = USE_UPPER_BOUND;
    free(launched);
}

static void add_job(struct reader *reader, const json_t *item, size_t line)
{
    const char *state = state_of(member(item, "state", "current"));
    struct accounted_job job = BLANK_JOB;
    char id[MAX_NAME_LENGTH];

    if (!write_id(item, id, sizeof id) || !state) {
        job_list_complain(reader->list, reader->stream.input, line,
                          "not a job as sacct --json prints one: it has no %s",
                          state ? "number in job_id" : "state.current");
        return;
    }
    int64_t mib = job_tres(item, "mem", TIB);
    job.id = id;
    job.user = text_of(json_object_get(item, "user"));
    if (!job.user)
        job.user = text_of(member(item, "association", "user"));
    job.cluster = text_of(json_object_get(item, "cluster"));
    job.account = text_of(json_object_get(item, "account"));
    job.partition = text_of(json_object_get(item, "partition"));
    job.name = text_of(json_object_get(item, "name"));
    job.month = job_list_month(reader->list, max64(time_of(item, "start"), time_of(item, "end")));
    job.scheduler = SCHEDULER_SLURM;
    job.reserved = mib > 0 ? mib * MIB : UNKNOWN;
    job.cpus = (int32_t)job_tres(item, "cpu", INT32_MAX);
    job.nodes = (int32_t)job_tres(item, "node", INT32_MAX);
    job.elapsed_s = (int32_t)number_of(member(item, "time", "elapsed"), INT32_MAX);
    const json_t *steps = json_object_get(item, "steps");
    bool finished = slurm_state_is_finished(state, strlen(state));

    reader->has_steps |= json_array_size(steps) > 0;
    reader->has_finished_job |= finished;
    job.killed = is_out_of_memory(state);
    read_steps(steps, &job);
    if (!finished) {
        job.earlier_mib = job_need_mib(&job);
        job.used = UNKNOWN;
        job.skipped = SKIP_UNFINISHED;
    }
    job_list_add(reader->list, &job);
}

static const char *message_of(const json_t *item)
{
    const char *text = text_of(json_object_get(item, "description"));

    if (!text)
        text = text_of(json_is_object(item) ? json_object_get(item, "error") : item);
    return text ? text : "(no description)";
}

static void add_error(struct reader *reader, const json_t *item, size_t line)
{
    job_list_complain(reader->list, reader->stream.input, line,
                      "sacct reported an error, so jobs may be missing: %s", message_of(item));
}

static void add_warning(struct reader *reader, const json_t *item, size_t line)
{
    job_list_note(reader->list, "%s:%zu: sacct warned: %s", input_name(reader->stream.input), line,
                  message_of(item));
}

/* What follows a '['. */
static int read_array(struct reader *reader, item_reader *read_item, struct error *error)
{
    struct json_stream *stream = &reader->stream;

    reader->found_jobs |= read_item == add_job;
    do {
        json_t *item;

        if (stream_peek(stream) == ']')
            break;
        size_t line = stream->line;
        if (stream_value(stream, reader->list, &item, error) < 0)
            return -1;
        if (item)
            read_item(reader, item, line);
        json_decref(item);
    } while (stream_take(stream, ','));
    return stream_take(stream, ']') ? 0 : stream_expected(stream, "',' or ']'", error);
}

/* Members that a job has are kept in `job`, in case the document is one. */
static int read_member(struct reader *reader, const char *key, json_t *job, struct error *error)
{
    static const char *const job_keys[] = {"array",   "association", "cluster", "het",  "job_id",
                                           "state",   "steps",       "time",    "tres", "user",
                                           "account", "partition",   "name",    NULL};
    item_reader *read_item = strcmp(key, "jobs") == 0       ? add_job
                             : strcmp(key, "errors") == 0   ? add_error
                             : strcmp(key, "warnings") == 0 ? add_warning
                                                            : NULL;
    json_t *value;

    if (read_item && stream_take(&reader->stream, '['))
        return read_array(reader, read_item, error);
    if (stream_value(&reader->stream, reader->list, &value, error) < 0)
        return -1;
    if (value && text_is_one_of(key, job_keys))
        json_object_set(job, key, value);
    json_decref(value);
    return 0;
}

/* What follows a '{'. */
static int read_members(struct reader *reader, json_t *job, struct error *error)
{
    struct json_stream *stream = &reader->stream;

    do {
        json_t *key;

        if (stream_peek(stream) != '"')
            break;
        if (stream_value(stream, reader->list, &key, error) < 0)
            return -1;
        int result = stream_take(stream, ':')
                         ? read_member(reader, key ? json_string_value(key) : "", job, error)
                         : stream_expected(stream, "':'", error);
        json_decref(key);
        if (result < 0)
            return -1;
    } while (stream_take(stream, ','));
    return stream_take(stream, '}') ? 0 : stream_expected(stream, "a member or '}'", error);
}

static int read_document(struct reader *reader, struct error *error)
{
    struct json_stream *stream = &reader->stream;
    size_t line = stream->line;

    /* Files that were joined each bring their own byte-order mark. */
    if (stream_take(stream, '\xef') && stream_take(stream, '\xbb') && stream_take(stream, '\xbf'))
        return 0;
    if (stream_take(stream, '['))
        return read_array(reader, add_job, error);
    if (!stream_take(stream, '{')) {
        job_list_complain(reader->list, stream->input, line, "text outside the JSON");
        stream_skip_line(stream);
        return 0;
    }
    json_t *job = must(json_object());
    int result = read_members(reader, job, error);
    if (result == 0 && json_object_size(job) > 0) {
        reader->found_jobs = true;
        add_job(reader, job, line);
    }
    json_decref(job);
    return result;
}

static int read_json(struct input *input, const struct read_options *options, struct job_list *list,
                     struct error *error)
{
    struct reader reader = {.stream = {.input = input, .line = 1}, .list = list};
    size_t bad_lines = list->bad_lines;
    struct error cause;
    int result = 0;

    (void)options;
    while (result == 0 && stream_peek(&reader.stream) != EOF)
        result = read_document(&reader, &cause);
    size_t line = reader.stream.line;
    bool left_unread = stream_peek(&reader.stream) != EOF;
    stream_release(&reader.stream);
    if (result < 0 && left_unread)
        return fail(error, "%s:%zu: %s; " ONLY_BEFORE, input_name(input), line, cause.text);
    if (result < 0)
        job_list_complain(list, input, line, "%s; " ONLY_BEFORE, cause.text);
    if (!reader.found_jobs && list->bad_lines == bad_lines)
        return fail(error, "%s:1: this JSON has no \"jobs\" array, as sacct --json prints",
                    input_name(input));
    if (reader.has_finished_job && !reader.has_steps)
        slurm_note_no_steps(list, input_name(input));
    return 0;
}

const struct format format_sacct_json = {recognize, read_json};
