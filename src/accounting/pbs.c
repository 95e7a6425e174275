#include "accounting/pbs.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "accounting/format.h"
#include "accounting/number.h"
#include "base/text.h"
#include "base/units.h"

static const char *const key_names[PBS_KEYS] = {
    [PBS_USER] = "user",
    [PBS_OWNER] = "owner",
    [PBS_START] = "start",
    [PBS_END] = "end",
    [PBS_EXEC_HOST] = "exec_host",
    [PBS_EXEC_VNODE] = "exec_vnode",
    [PBS_SLOTS] = "total_execution_slots",
    [PBS_UNIQUE_NODES] = "unique_node_count",
    [PBS_NCPUS] = "Resource_List.ncpus",
    [PBS_NODECT] = "Resource_List.nodect",
    [PBS_MEM] = "Resource_List.mem",
    [PBS_PMEM] = "Resource_List.pmem",
    [PBS_USED_MEM] = "resources_used.mem",
    [PBS_WALLTIME] = "resources_used.walltime",
    [PBS_SELECT] = "Resource_List.select",
    [PBS_EXIT_STATUS] = "Exit_status",
    [PBS_ACCOUNT] = "account",
    [PBS_PROJECT] = "project",
    [PBS_QUEUE] = "queue",
    [PBS_NAME] = "jobname",
};

int pbs_find_key(const char *name)
{
    for (int key = 0; key < PBS_KEYS; key++)
        if (*name == *key_names[key] && strcmp(name, key_names[key]) == 0)
            return key;
    return -1;
}

static int64_t number_of(const char *text, int64_t high)
{
    int64_t number;

    return text && parse_count(text, 0, high, &number, NULL) == 0 ? number : UNKNOWN;
}

static int read_size(const char *const values[static PBS_KEYS], enum pbs_key key, int64_t *bytes,
                     struct error *error)
{
    static const char prefixes[] = "kmgtp";
    const char *text = values[key];
    bool is_torque = !values[PBS_EXEC_VNODE] && (values[PBS_OWNER] || values[PBS_SLOTS]);
    char *at;

    *bytes = UNKNOWN;
    if (!text)
        return 0;
    int64_t count = strtoll(text, &at, 10);
    const char *prefix = *at ? strchr(prefixes, tolower((unsigned char)*at)) : NULL;
    int64_t unit = prefix ? KIB << 10 * (prefix - prefixes) : 1;
    at += prefix != NULL;
    if (*at == 'w' || *at == 'W')
        unit *= is_torque ? 4 : 8;
    at += *at && strchr("bBwW", *at);
    if (!isdigit((unsigned char)*text) || *at || count > MIB * TIB / unit)
        return fail(error, "%s is \"%.40s\", which is not a size such as 512mb", key_names[key],
                    text);
    *bytes = count * unit;
    return 0;
}

/* Of "n1/0-7+n2/0,2" or "n1/0*8+n2/0*8". */
static int32_t count_slots(const char *at)
{
    int64_t slots = 0;

    while (at && (at = strchr(at, '/'))) {
        do {
            char *end;

            if (!isdigit((unsigned char)at[1]))
                return UNKNOWN;
            int64_t first = strtoll(at + 1, &end, 10);
            char sign = *end;
            int64_t second = sign == '-' || sign == '*' ? strtoll(end + 1, &end, 10) : first;
            if (second < (sign == '*' ? 0 : first) || second > INT32_MAX)
                return UNKNOWN;
            slots += sign == '*' ? second : second - first + 1;
            at = end;
        } while (*at == ',');
    }
    return slots > 0 && slots <= INT32_MAX ? (int32_t)slots : (int32_t)UNKNOWN;
}

/* The wall time is "HH:MM:SS", or seconds in some versions of Torque. */
static int32_t elapsed_of(const char *const values[static PBS_KEYS])
{
    int64_t start = number_of(values[PBS_START], INT64_MAX),
            end = number_of(values[PBS_END], INT64_MAX);
    int64_t seconds = number_seconds(cell_of(values[PBS_WALLTIME]), '.');

    if (seconds >= 0 && seconds <= INT32_MAX)
        return (int32_t)seconds;
    return start > 0 && end >= start && end - start <= INT32_MAX ? (int32_t)(end - start)
                                                                 : (int32_t)UNKNOWN;
}

/* PBS has a status for vmem and one for mem. Torque's is -10, which PBS gives only to a job that
 * never ran. */
static bool is_killed_for_memory(const char *status, int64_t used)
{
    static const char *const statuses[] = {"-26", "-27", NULL};

    return status && (text_is_one_of(status, statuses) || (used > 0 && strcmp(status, "-10") == 0));
}

int pbs_read_job(const char *const values[static PBS_KEYS], struct job_list *list,
                 struct accounted_job *job, struct error *error)
{
    int64_t per_slot;

    if (read_size(values, PBS_MEM, &job->reserved, error) < 0 ||
        read_size(values, PBS_PMEM, &per_slot, error) < 0 ||
        read_size(values, PBS_USED_MEM, &job->used, error) < 0)
        return -1;
    job->user = values[PBS_USER];
    job->scheduler = SCHEDULER_PBS;
    job->bound = USE_UPPER_BOUND;
    job->killed = is_killed_for_memory(values[PBS_EXIT_STATUS], job->used);
    job->select = values[PBS_SELECT];
    job->label = job_list_label(list, values[values[PBS_ACCOUNT] ? PBS_ACCOUNT : PBS_PROJECT],
                                values[PBS_QUEUE], values[PBS_NAME]);
    job->ended = local_time_at(number_of(values[values[PBS_END] ? PBS_END : PBS_START], INT64_MAX));
    job->elapsed_s = elapsed_of(values);
    job->nodes = (int32_t)number_of(
        values[values[PBS_UNIQUE_NODES] ? PBS_UNIQUE_NODES : PBS_NODECT], INT32_MAX);
    job->cpus = (int32_t)number_of(values[PBS_SLOTS], INT32_MAX);
    if (job->cpus <= 0)
        job->cpus = count_slots(values[PBS_EXEC_HOST]);
    if (job->reserved <= 0 && per_slot > 0 && job->cpus > 0 && per_slot <= INT64_MAX / job->cpus)
        job->reserved = per_slot * job->cpus;
    if (job->cpus <= 0)
        job->cpus = (int32_t)number_of(values[PBS_NCPUS], INT32_MAX);
    if (job->used == 0)
        job->used = UNKNOWN;
    if (strstr(job->id, "[]"))
        job->skipped = "an array's parent, whose elements are counted";
    return 0;
}

/* The accounting logs of PBS, OpenPBS and Torque: "DATE TIME;TYPE;ID;KEY=VALUE KEY=VALUE...". */

/* Torque quotes nothing, so a quote that is never closed is an ordinary character. */
static char *closing_quote(char *value)
{
    if (*value != '"' && *value != '\'')
        return NULL;
    for (char *at = value; (at = strchr(at + 1, *value));)
        if (at[1] == ' ' || !at[1])
            return at;
    return NULL;
}

static void split_message(char *at, const char *values[static PBS_KEYS])
{
    while (*(at += strspn(at, " \t"))) {
        const char *key = at;

        at += strcspn(at, "= \t");
        if (*at != '=')
            continue;
        *at++ = '\0';
        char *quote = closing_quote(at);
        const char *value = quote ? at + 1 : at;
        at = quote ? quote : at + strcspn(at, " \t");
        if (*at)
            *at++ = '\0';
        int index = pbs_find_key(key);
        if (index >= 0)
            values[index] = value;
    }
}

/* An E record ends a job. An R record ends an attempt, after which the job is queued again. */
static int add_job(struct job_list *list, char type, char *id, struct error *error)
{
    const char *values[PBS_KEYS] = {0};
    struct accounted_job job = BLANK_JOB;
    char *message = strchr(id, ';');

    if (!message || message == id)
        return fail(error, "the E record lacks its job id or its message");
    *message++ = '\0';
    const char *line_end = message + strlen(message);
    split_message(message, values);
    if (type == 'E' && !values[PBS_USER])
        return fail(error, "the E record of job %.80s has no user=", id);
    /* The server always writes this figure's unit. */
    if (values[PBS_USED_MEM] && strchr(values[PBS_USED_MEM], '\0') == line_end &&
        isdigit((unsigned char)line_end[-1]))
        return fail(error, "the line is cut short in resources_used.mem");
    job.id = id;
    if (pbs_read_job(values, list, &job, error) < 0)
        return -1;
    if (type == 'E')
        job_list_add(list, &job);
    else
        job_list_add_attempt(list, &job);
    return 0;
}

static int read_line(const struct source *source, char *line, struct error *cause)
{
    char *type = line + strspn(line, "0123456789/-:.T \t");

    if (type < line + strlen("1/1/25 0:00") || type[0] != ';' || !isalpha((unsigned char)type[1]) ||
        type[2] != ';')
        return line[strspn(line, " \t;")]
                   ? fail(cause, "not a PBS record, DATE TIME;TYPE;ID;MESSAGE")
                   : 0;
    if (type[1] == 'R')
        add_job(source->list, 'R', type + 3, NULL);
    return type[1] == 'E' ? add_job(source->list, 'E', type + 3, cause) : 0;
}

const struct format format_pbs = {.line_pattern = "^[-0-9/:.T \t]{11,};[A-Za-z];",
                                  .read_line = read_line};
