/* The accounting logs of PBS, OpenPBS and Torque: "DATE TIME;TYPE;ID;KEY=VALUE KEY=VALUE...". */
#include <ctype.h>
#include <string.h>

#include "accounting/format.h"
#include "accounting/pbs_job.h"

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
