/* The jobs of PBS, OpenPBS and Torque, and their logs. qstat prints the same attributes. */
#include <stdlib.h>

#include "accounting/source.h"
#include "base/text.h"

/* "512mb", or "64mw" in words, which are smaller in Torque. */
static int64_t read_size(struct source *source, enum role role)
{
    char *const *values = source->values;
    char *word = strpbrk(values[role], "wW");
    bool is_torque = !*values[ROLE_ALLOCATION] && (*values[ROLE_OWNER] || *values[ROLE_CPUS]);

    if (!word || word[1])
        return source_size(source, role, 1);
    *word = 'b';
    return source_checked(source, role,
                          number_times(number_size(values[role], '.', 1), is_torque ? 4 : 8));
}

void pbs_check_unit(struct source *source, enum role role)
{
    const char *size = source->values[role];

    if (*size && is_digit(size[strlen(size) - 1]))
        source_reject(source, role, "is cut short");
}

/* Of "n1/0-7+n2/0,2" or "n1/0*8+n2/0*8". */
static int32_t count_slots(const char *at)
{
    int64_t slots = 0;

    while ((at = strchr(at, '/'))) {
        do {
            char *end;

            if (!is_digit(at[1]))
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

/* PBS has a status for vmem and one for mem. Torque's is -10, which PBS gives only to a job that
 * never ran. */
static bool is_killed_for_memory(const char *status, int64_t used)
{
    static const char *const statuses[] = {"-26", "-27", NULL};

    return text_is_one_of(status, statuses) || (used > 0 && strcmp(status, "-10") == 0);
}

static struct accounted_job job_of(struct source *source)
{
    char *const *values = source->values;
    struct accounted_job job = source_job(source);
    int64_t start = source_time(source, ROLE_START), end = source_time(source, ROLE_END);

    job.reserved = read_size(source, ROLE_RESERVED);
    int64_t per_slot = read_size(source, ROLE_PER_CPU), used = read_size(source, ROLE_USED);

    job.used = used > 0 ? used : UNKNOWN;
    job.bound = USE_UPPER_BOUND;
    job.killed = is_killed_for_memory(values[ROLE_EXIT], used);
    job.select = *values[ROLE_REQUEST] ? values[ROLE_REQUEST] : NULL;
    if (job.elapsed_s < 0 && start > 0 && end >= start && end - start <= INT32_MAX)
        job.elapsed_s = (int32_t)(end - start);
    if (job.cpus <= 0)
        job.cpus = count_slots(values[ROLE_HOSTS]);
    if (job.reserved <= 0 && per_slot > 0 && job.cpus > 0)
        job.reserved = source_checked(source, ROLE_PER_CPU, number_times(per_slot, job.cpus));
    if (job.cpus <= 0)
        job.cpus = (int32_t)max64(number_count(values[ROLE_ASKED_CPUS], '.'), UNKNOWN);
    if (strstr(job.id, "[]"))
        job.skipped = "an array's parent, whose elements are counted";
    return job;
}

static void read_row(struct source *source)
{
    /* The logs have no state. These are finished in PBS, an array's finished element, and completed
     * in Torque. */
    static const char *const finished[] = {"", "F", "X", "C", NULL};
    const char *state = source->values[ROLE_STATE], *owner = source->values[ROLE_OWNER];

    if (!*source->values[ROLE_USER])
        source_printf(source, ROLE_USER, "%.*s", (int)strcspn(owner, "@"), owner);
    struct accounted_job job = job_of(source);

    if (!text_is_one_of(state, finished))
        job.skipped = *state == 'M' ? "moved to another server" : SKIP_UNFINISHED;
    source_add_job(source, &job);
}

static void finish(struct source *source)
{
    if (source->job_count > 0 && source->unfinished_count == source->job_count)
        job_list_note(source->list, "%s has no finished job; PBS's qstat lists those only with -x",
                      input_name(source->input));
}

const struct form pbs_form = {
    .scheduler = SCHEDULER_PBS,
    .names = {[ROLE_USER] = "user euser",
              [ROLE_OWNER] = "owner Job_Owner",
              [ROLE_STATE] = "job_state",
              [ROLE_EXIT] = "Exit_status",
              [ROLE_HOSTS] = "exec_host",
              [ROLE_NODES] = "unique_node_count Resource_List.nodect",
              [ROLE_CPUS] = "total_execution_slots",
              [ROLE_ASKED_CPUS] = "Resource_List.ncpus",
              [ROLE_ELAPSED] = "resources_used.walltime",
              [ROLE_START] = "start stime start_time",
              [ROLE_END] = "end obittime comp_time",
              [ROLE_RESERVED] = "Resource_List.mem",
              [ROLE_PER_CPU] = "Resource_List.pmem",
              [ROLE_REQUEST] = "Resource_List.select",
              [ROLE_ALLOCATION] = "exec_vnode",
              [ROLE_USED] = "resources_used.mem",
              [ROLE_ACCOUNT] = "account Account_Name project",
              [ROLE_PARTITION] = "queue",
              [ROLE_NAME] = "Job_Name"},
    .read_row = read_row,
    .finish = finish,
};

/* The logs: "DATE TIME;TYPE;ID;KEY=VALUE KEY=VALUE...". */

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

static void split_message(struct source *source, char *at)
{
    while (*(at += strspn(at, " \t"))) {
        const char *key = at;

        at += strcspn(at, "= \t");
        if (*at != '=')
            continue;
        *at++ = '\0';
        char *quote = closing_quote(at), *value = quote ? at + 1 : at;
        enum role role = source_claim(source, key, true);

        source_set(source, role, value);
        at = quote ? quote : at + strcspn(at, " \t");
        if (*at)
            *at++ = '\0';
        else if (role == ROLE_USED)
            pbs_check_unit(source, role);
    }
}

/* An E record ends a job. An R record ends an attempt, after which the job is queued again. */
static void read_record(struct source *source, char type, char *message)
{
    source_start_row(source, input_line_number(source->input));
    source_set(source, ROLE_ID, strsep(&message, ";"));
    if (message)
        split_message(source, message);
    if (type == 'R') {
        struct accounted_job attempt = job_of(source);

        job_list_add_attempt(source->list, &attempt);
    } else if (!*source->values[ROLE_ID] || !*source->values[ROLE_USER]) {
        source_complain(source, 0, "the E record lacks its job id or its user=");
    } else {
        read_row(source);
    }
}

int pbs_log_read(struct source *source)
{
    size_t length;

    for (char *line; (line = source_line(source, &length));) {
        char *type = line + strspn(line, DIGITS "/-:.T \t");

        if (type < line + strlen("1/1/25 0:00") || type[0] != ';' || !is_letter(type[1]) ||
            type[2] != ';') {
            if (line[strspn(line, " \t;")])
                source_complain(source, 0, "not a PBS record, DATE TIME;TYPE;ID;MESSAGE");
        } else if (type[1] == 'E' || type[1] == 'R') {
            read_record(source, type[1], type + 3);
        }
    }
    return 0;
}
