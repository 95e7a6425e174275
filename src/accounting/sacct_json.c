/* sacct --json, and what jq makes of it: an array of jobs, or one job after another. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "accounting/json_jobs.h"
#include "accounting/slurm.h"
#include "base/alloc.h"
#include "base/text.h"

/* Slurm's NO_VAL, which some versions print for a 32-bit number that is not set. */
#define NOT_SET INT64_C(0xfffffffe)

struct reader {
    const struct source *source;
    bool has_finished_job;
    bool has_steps;
};

static const struct json_value *member(const struct json_value *object, const char *outer,
                                       const char *inner)
{
    return json_member(json_member(object, outer), inner);
}

/* NULL unless it is a string with something in it. */
static const char *text_of(const struct json_value *value)
{
    return json_string(value) && *value->text ? value->text : NULL;
}

/* Plain, or {"set", "infinite", "number"} since 23.02. UNKNOWN if unset, negative or too high. */
static int64_t number_of(const struct json_value *value, int64_t high)
{
    char *end;

    if (json_is(json_member(value, "set"), JSON_FALSE) ||
        json_is(json_member(value, "infinite"), JSON_TRUE))
        return UNKNOWN;
    if (json_is(value, JSON_OBJECT))
        value = json_member(value, "number");
    if (!value || !*value->text)
        return UNKNOWN;
    double number = strtod(value->text, &end);
    return !*end && number >= 0 && number <= (double)high ? (int64_t)number : UNKNOWN;
}

static int64_t time_of(const struct json_value *item, const char *which)
{
    return number_of(member(item, "time", which), NOT_SET - 1);
}

static int64_t tres_count(const struct json_value *list, const char *type, int64_t high)
{
    for (const struct json_value *item = json_first_item(list); item; item = item->next)
        if (text_equal(json_string(json_member(item, "type")), type))
            return number_of(json_member(item, "count"), high);
    return UNKNOWN;
}

static int64_t job_tres(const struct json_value *job, const char *type, int64_t high)
{
    int64_t count = tres_count(member(job, "tres", "allocated"), type, high);

    if (count <= 0)
        count = tres_count(member(job, "tres", "requested"), type, high);
    return count > 0 ? count : UNKNOWN;
}

/* As the text form prints it, so that a job in both forms counts once. */
static bool write_id(const struct json_value *job, char *id, size_t size)
{
    int64_t plain = number_of(json_member(job, "job_id"), NOT_SET - 1);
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
static const char *state_of(const struct json_value *state)
{
    return text_of(json_is(state, JSON_ARRAY) ? state->first : state);
}

static struct launched_step launched_of(const struct json_value *step, const char *name,
                                        int64_t bytes, int64_t task_bytes, int64_t tasks)
{
    const struct json_value *allocated = member(step, "tres", "allocated");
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
        .has_daemons = cell_among(cell_of(name), DAEMON_STEPS) != NULL};
}

/* Despite its name, a step's "requested" is what it used: TRESUsageInTot and TRESUsageInMax. */
static void read_steps(const struct json_value *steps, struct accounted_job *job)
{
    const int64_t high = MIB * TIB;
    struct step_group group = {0};

    for (const struct json_value *step = json_first_item(steps); step; step = step->next) {
        const struct json_value *usage = member(step, "tres", "requested");
        const char *name = text_of(member(step, "step", "name"));
        int64_t tasks = number_of(member(step, "tasks", "count"), INT32_MAX);
        int64_t total = tres_count(json_member(usage, "total"), "mem", high);
        int64_t task = tres_count(json_member(usage, "max"), "mem", high / max64(tasks, 1));
        enum use_bound bound = tasks == 1 ? USE_EXACT : USE_UPPER_BOUND;

        job->killed |= slurm_state_is_out_of_memory(cell_of(state_of(json_member(step, "state"))));
        if (total <= 0) {
            total = task * max64(tasks, 1);
            bound = tasks > 0 ? bound : USE_LOWER_BOUND;
        }
        if (total <= 0)
            continue;
        if (text_equal(name, "batch") || text_equal(name, "interactive"))
            group.script_bytes = max64(group.script_bytes, total);
        else if (!text_equal(name, "extern"))
            *XAPPEND(group.launched, group.count) = launched_of(step, name, total, task, tasks);
        if (total > job->used) {
            job->used = total;
            job->bound = (uint8_t)bound;
        }
    }
    if (step_sum_apply(job, &group) && job->bound == USE_EXACT)
        job->bound = USE_UPPER_BOUND;
    free(group.launched);
}

static void add_job(void *context, const struct json_value *item, size_t line)
{
    struct reader *reader = context;
    const char *state = state_of(member(item, "state", "current"));
    struct accounted_job job = BLANK_JOB;
    char id[MAX_NAME_LENGTH];

    if (!write_id(item, id, sizeof id) || !state) {
        source_complain(reader->source, line, "not a job as sacct --json prints one: it has no %s",
                        state ? "number in job_id" : "state.current");
        return;
    }
    int64_t mib = job_tres(item, "mem", TIB);
    job.id = id;
    job.user = text_of(json_member(item, "user"));
    if (!job.user)
        job.user = text_of(member(item, "association", "user"));
    job.cluster = text_of(json_member(item, "cluster"));
    job.label =
        job_list_label(reader->source->list, text_of(json_member(item, "account")),
                       text_of(json_member(item, "partition")), text_of(json_member(item, "name")));
    job.ended = local_time_at(max64(time_of(item, "start"), time_of(item, "end")));
    job.scheduler = SCHEDULER_SLURM;
    job.reserved = mib > 0 ? mib * MIB : UNKNOWN;
    job.cpus = (int32_t)job_tres(item, "cpu", INT32_MAX);
    job.nodes = (int32_t)job_tres(item, "node", INT32_MAX);
    job.elapsed_s = (int32_t)number_of(member(item, "time", "elapsed"), INT32_MAX);
    const struct json_value *steps = json_member(item, "steps");
    bool finished = slurm_state_is_finished(cell_of(state));

    reader->has_steps |= json_first_item(steps) != NULL;
    reader->has_finished_job |= finished;
    job.killed = slurm_state_is_out_of_memory(cell_of(state));
    read_steps(steps, &job);
    if (!finished) {
        job.earlier_mib = job_need_mib(&job);
        job.used = UNKNOWN;
        job.skipped = SKIP_UNFINISHED;
    }
    job_list_add(reader->source->list, &job);
}

static const char *message_of(const struct json_value *item)
{
    const char *text = text_of(json_member(item, "description"));

    if (!text)
        text = text_of(json_is(item, JSON_OBJECT) ? json_member(item, "error") : item);
    return text ? text : "(no description)";
}

static void add_error(void *context, const struct json_value *item, size_t line)
{
    struct reader *reader = context;

    source_complain(reader->source, line, "sacct reported an error, so jobs may be missing: %s",
                    message_of(item));
}

static void add_warning(void *context, const struct json_value *item, size_t line)
{
    struct reader *reader = context;

    job_list_note(reader->source->list, "%s:%zu: sacct warned: %s",
                  input_name(reader->source->input), line, message_of(item));
}

static int read_json(const struct source *source)
{
    static const struct json_jobs jobs = {
        "sacct --json",
        {{"jobs", add_job}, {"errors", add_error}, {"warnings", add_warning}, {"meta", NULL}},
        .may_be_bare = true};
    struct reader reader = {.source = source};

    if (json_jobs_read(&jobs, &reader, source) < 0)
        return -1;
    if (reader.has_finished_job && !reader.has_steps)
        slurm_note_no_steps(source);
    return 0;
}

const struct format format_sacct_json = {
    .json_keys = {"\"jobs\"", "\"meta\"", "\"job_id\"", "\"errors\""}, .read = read_json};
