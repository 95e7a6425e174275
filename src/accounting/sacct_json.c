/* sacct --json, and what jq makes of it: an array of jobs, or one job after another. Each job and
 * step becomes the row that sacct would have printed. */
#include <stdlib.h>

#include "accounting/slurm.h"

/* Slurm's NO_VAL, which some versions print for a 32-bit number that is not set. */
#define NOT_SET 4294967294.0

/* Where the values are. A role takes the first that is there and is not 0. */
struct place {
    enum role role;
    const char *path;
};

static const struct place job_places[] = {{ROLE_USER, "user"},
                                          {ROLE_USER, "association.user"},
                                          {ROLE_CLUSTER, "cluster"},
                                          {ROLE_STATE, "state.current"},
                                          {ROLE_NODES, "tres.allocated.node"},
                                          {ROLE_NODES, "tres.requested.node"},
                                          {ROLE_CPUS, "tres.allocated.cpu"},
                                          {ROLE_CPUS, "tres.requested.cpu"},
                                          {ROLE_RESERVED, "tres.allocated.mem"},
                                          {ROLE_RESERVED, "tres.requested.mem"},
                                          {ROLE_ACCOUNT, "account"},
                                          {ROLE_PARTITION, "partition"},
                                          {ROLE_NAME, "name"},
                                          {ROLES, NULL}};

/* Despite its name, a step's "requested" is what it used. */
static const struct place step_places[] = {{ROLE_NAME, "step.name"},
                                           {ROLE_STATE, "state"},
                                           {ROLE_NODES, "nodes.count"},
                                           {ROLE_NODES, "tres.allocated.node"},
                                           {ROLE_CPUS, "tres.allocated.cpu"},
                                           {ROLE_TASKS, "tasks.count"},
                                           {ROLE_USED, "tres.requested.max.mem"},
                                           {ROLE_TOTAL, "tres.requested.total.mem"},
                                           {ROLES, NULL}};

/* A member of an object, or the count of that type in a list of trackable resources. */
static const struct json_value *part_of(const struct json_value *whole, const char *name)
{
    for (const struct json_value *item = json_first_item(whole); item; item = item->next)
        if (text_equal(json_string(json_member(item, "type")), name))
            return json_member(item, "count");
    return json_member(whole, name);
}

/* Empty if there is nothing, or a number that is not set. */
static char *text_at(const struct json_value *value, const char *path)
{
    static char empty[1];
    char names[32];

    for (char *rest = cell_copy(cell_of(path), names, sizeof names); rest;)
        value = part_of(value, strsep(&rest, "."));
    /* Since 23.02 a number is {"set", "infinite", "number"}. Since 23.11 a state is a list: the
     * state, then its flags. */
    if (json_is(json_member(value, "set"), JSON_FALSE) ||
        json_is(json_member(value, "infinite"), JSON_TRUE))
        return empty;
    value = json_is(value, JSON_ARRAY)    ? value->first
            : json_is(value, JSON_OBJECT) ? json_member(value, "number")
                                          : value;
    double number = json_is(value, JSON_NUMBER) ? strtod(value->text, NULL) : 0;

    if (!value || number < 0 || number == NOT_SET || number == NOT_SET + 1 || number > MIB * TIB)
        return empty;
    return (char *)value->text;
}

static bool is_set(const char *text)
{
    return *text && strcmp(text, "0") != 0;
}

static void start_row(struct source *source, const struct json_value *item,
                      const struct place *places, size_t line)
{
    source_start_row(source, line);
    source_set(source, ROLE_ELAPSED, text_at(item, "time.elapsed"));
    source_set(source, ROLE_START, text_at(item, "time.start"));
    source_set(source, ROLE_END, text_at(item, "time.end"));
    for (; places->path; places++)
        if (!is_set(source->values[places->role]))
            source_set(source, places->role, text_at(item, places->path));
}

/* As the text form prints it, so that a job in both forms counts once. */
static void set_id(struct source *source, const struct json_value *job)
{
    const char *array = text_at(job, "array.job_id"), *leader = text_at(job, "het.job_id");
    const char *waiting = text_at(job, "array.task"), *task = text_at(job, "array.task_id");
    const char *offset = text_at(job, "het.job_offset");

    if (is_set(array) && *waiting)
        source_printf(source, ROLE_ID, "%s_[%s]", array, waiting);
    else if (is_set(array) && *task)
        source_printf(source, ROLE_ID, "%s_%s", array, task);
    else if (is_set(leader) && *offset)
        source_printf(source, ROLE_ID, "%s+%s", leader, offset);
    else
        source_set(source, ROLE_ID, text_at(job, "job_id"));
}

static void add_job(struct source *source, const struct json_value *job, size_t line)
{
    char *const *values = source->values;

    start_row(source, job, job_places, line);
    set_id(source, job);
    if (!is_digit(*values[ROLE_ID]) || !*values[ROLE_STATE]) {
        source_complain(source, line, "not a job as sacct --json prints one: it has no %s",
                        *values[ROLE_STATE] ? "number in job_id" : "state.current");
        return;
    }
    steps_add_job(source, NULL);
    source->form->read_row(source);
    for (const struct json_value *step = json_first_item(json_member(job, "steps"));
         step && *steps_last_job(source); step = step->next) {
        start_row(source, step, step_places, line);
        source_printf(source, ROLE_ID, "%s.%s", steps_last_job(source),
                      slurm_is_own_step(values[ROLE_NAME]) ? values[ROLE_NAME] : "0");
        source_printf(source, ROLE_TOTAL, "mem=%s",
                      is_set(values[ROLE_TOTAL]) ? values[ROLE_TOTAL] : "");
        source->form->read_row(source);
    }
}

static const char *message_of(const struct json_value *item)
{
    const char *text = json_string(item) ? json_string(item) : text_at(item, "description");

    text = *text ? text : text_at(item, "error");
    return *text ? text : "(no description)";
}

static void add_error(struct source *source, const struct json_value *item, size_t line)
{
    source_complain(source, line, "sacct reported an error, so jobs may be missing: %s",
                    message_of(item));
}

static void add_warning(struct source *source, const struct json_value *item, size_t line)
{
    job_list_note(source->list, "%s:%zu: sacct warned: %s", input_name(source->input), line,
                  message_of(item));
}

int sacct_json_read(struct source *source)
{
    static const struct json_jobs jobs = {
        "sacct --json",
        {{"jobs", add_job}, {"errors", add_error}, {"warnings", add_warning}, {"meta", NULL}},
        .may_be_bare = true};

    return json_jobs_read(&jobs, source);
}
