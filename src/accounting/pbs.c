/* The accounting logs of PBS, OpenPBS and Torque: "DATE TIME;TYPE;ID;KEY=VALUE KEY=VALUE...". */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "accounting/format.h"
#include "accounting/number.h"
#include "base/text.h"
#include "base/units.h"

#define DIGITS "0123456789"

enum key {
    USER,
    OWNER,
    START,
    END,
    EXEC_HOST,
    EXEC_VNODE,
    SLOTS,
    UNIQUE_NODES,
    NCPUS,
    NODECT,
    MEM,
    PMEM,
    USED_MEM,
    WALLTIME,
    SELECT,
    EXIT_STATUS,
    ACCOUNT,
    PROJECT,
    QUEUE,
    NAME,
    KEYS
};

static const char *const key_names[KEYS] = {
    [USER] = "user",
    [OWNER] = "owner",
    [START] = "start",
    [END] = "end",
    [EXEC_HOST] = "exec_host",
    [EXEC_VNODE] = "exec_vnode",
    [SLOTS] = "total_execution_slots",
    [UNIQUE_NODES] = "unique_node_count",
    [NCPUS] = "Resource_List.ncpus",
    [NODECT] = "Resource_List.nodect",
    [MEM] = "Resource_List.mem",
    [PMEM] = "Resource_List.pmem",
    [USED_MEM] = "resources_used.mem",
    [WALLTIME] = "resources_used.walltime",
    [SELECT] = "Resource_List.select",
    [EXIT_STATUS] = "Exit_status",
    [ACCOUNT] = "account",
    [PROJECT] = "project",
    [QUEUE] = "queue",
    [NAME] = "jobname",
};

/* Where ";TYPE;" starts, or NULL if the line does not begin with a date and that. */
static const char *find_type(const char *line)
{
    size_t length = strspn(line, DIGITS "/-:.T \t");
    const char *at = line + length;

    return length >= strlen("1/1/25 0:00") && at[0] == ';' && isalpha((unsigned char)at[1]) &&
                   at[2] == ';'
               ? at
               : NULL;
}

static bool recognize(const char *text, size_t length, const struct read_options *options)
{
    (void)length, (void)options;
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (find_type(line))
            return true;
    }
    return false;
}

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

static void split_message(char *at, const char *values[static KEYS])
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
        for (size_t i = 0; i < KEYS; i++)
            if (*key == *key_names[i] && strcmp(key, key_names[i]) == 0)
                values[i] = value;
    }
}

static int64_t number_of(const char *text, int64_t high)
{
    int64_t number;

    return text && parse_count(text, 0, high, &number, NULL) == 0 ? number : UNKNOWN;
}

static int read_size(const char *const values[static KEYS], enum key key, int64_t *bytes,
                     struct error *error)
{
    static const char prefixes[] = "kmgtp";
    const char *text = values[key];
    bool is_torque = !values[EXEC_VNODE] && (values[OWNER] || values[SLOTS]);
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
static int32_t elapsed_of(const char *const values[static KEYS])
{
    int64_t start = number_of(values[START], INT64_MAX), end = number_of(values[END], INT64_MAX);
    const char *text = values[WALLTIME] ? values[WALLTIME] : "";
    int64_t seconds = number_seconds((struct cell){text, strlen(text)}, '.');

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

/* An R record ends an attempt, after which the job is queued again. */
static void add_attempt(struct job_list *list, char *id)
{
    const char *values[KEYS] = {0};
    struct account job = ACCOUNT_BLANK;
    char *message = strchr(id, ';');
    struct error ignored;

    if (!message)
        return;
    *message++ = '\0';
    split_message(message, values);
    job.id = id;
    if (read_size(values, MEM, &job.reserved, &ignored) < 0 ||
        read_size(values, USED_MEM, &job.used, &ignored) < 0)
        return;
    job.killed = is_killed_for_memory(values[EXIT_STATUS], job.used);
    job_list_add_attempt(list, &job);
}

static int add_job(struct job_list *list, char *id, struct error *error)
{
    const char *values[KEYS] = {0};
    struct account job = ACCOUNT_BLANK;
    char *message = strchr(id, ';');
    int64_t per_slot;

    if (!message || message == id)
        return fail(error, "the E record lacks its job id or its message");
    *message++ = '\0';
    const char *line_end = message + strlen(message);
    split_message(message, values);
    if (!values[USER])
        return fail(error, "the E record of job %.80s has no user=", id);
    /* The server always writes this figure's unit. */
    if (values[USED_MEM] && strchr(values[USED_MEM], '\0') == line_end &&
        isdigit((unsigned char)line_end[-1]))
        return fail(error, "the line is cut short in resources_used.mem");
    if (read_size(values, MEM, &job.reserved, error) < 0 ||
        read_size(values, PMEM, &per_slot, error) < 0 ||
        read_size(values, USED_MEM, &job.used, error) < 0)
        return -1;
    job.id = id;
    job.user = values[USER];
    job.scheduler = SCHEDULER_PBS;
    job.bound = USE_UPPER_BOUND;
    job.killed = is_killed_for_memory(values[EXIT_STATUS], job.used);
    job.select = values[SELECT];
    job.account = values[values[ACCOUNT] ? ACCOUNT : PROJECT];
    job.partition = values[QUEUE];
    job.name = values[NAME];
    job.month = job_list_month(list, number_of(values[values[END] ? END : START], INT64_MAX));
    job.elapsed_s = elapsed_of(values);
    job.nodes = (int32_t)number_of(values[values[UNIQUE_NODES] ? UNIQUE_NODES : NODECT], INT32_MAX);
    job.cpus = (int32_t)number_of(values[SLOTS], INT32_MAX);
    if (job.cpus <= 0)
        job.cpus = count_slots(values[EXEC_HOST]);
    if (job.reserved <= 0 && per_slot > 0 && job.cpus > 0 && per_slot <= INT64_MAX / job.cpus)
        job.reserved = per_slot * job.cpus;
    if (job.cpus <= 0)
        job.cpus = (int32_t)number_of(values[NCPUS], INT32_MAX);
    if (job.used == 0)
        job.used = UNKNOWN;
    if (strstr(id, "[]"))
        job.skipped = "an array's parent, whose elements are counted";
    job_list_add(list, &job);
    return 0;
}

static int read_log(struct input *input, const struct read_options *options, struct job_list *list,
                    struct error *error)
{
    struct error cause;
    size_t length;

    (void)options, (void)error;
    for (char *line; (line = input_line(input, &length));) {
        const char *type = find_type(line);

        if (strlen(line) != length)
            job_list_complain(list, input, 0, "the line has a NUL byte");
        else if (!type && line[strspn(line, " \t;")])
            job_list_complain(list, input, 0, "not a PBS record, DATE TIME;TYPE;ID;MESSAGE");
        else if (type && type[1] == 'R')
            add_attempt(list, line + (type - line) + 3);
        else if (type && type[1] == 'E' && add_job(list, line + (type - line) + 3, &cause) < 0)
            job_list_complain(list, input, 0, "%s", cause.text);
    }
    return 0;
}

const struct format format_pbs = {recognize, read_log};
