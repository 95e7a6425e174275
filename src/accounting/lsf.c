/* LSF's jobs, and the JSON of bjobs. Reserved is the rusage[mem=], or else the limit. */
#include <stdlib.h>
#include <strings.h>

#include "accounting/source.h"

#define SKIP_UNREADABLE "its rusage[mem=] cannot be read"
#define SKIP_SEVERAL "its resource requirement has several reservations"

/* The slots and distinct hosts in a list such as "4*n01:4*n02" or "n01 n01 n02", where no column
 * has given them. */
static void count_hosts(const char *list, struct accounted_job *job)
{
    static const char separators[] = ": ,";
    SCOPED(table) seen = {0};
    int64_t slots = 0;

    if (strcmp(list, "-") == 0)
        return;
    while (slots <= INT32_MAX && *(list += strspn(list, separators))) {
        size_t digits = strspn(list, DIGITS);
        bool has_count = digits > 0 && list[digits] == '*';
        const char *host = has_count ? list + digits + 1 : list;
        size_t length = strcspn(host, separators);

        slots = sum_known(slots, has_count ? strtoll(list, NULL, 10) : 1);
        if (length == 0)
            slots = INT64_MAX;
        else
            xtable_put(&seen, host, length, job);
        list = host + length;
    }
    if (slots > 0 && slots <= INT32_MAX) {
        job->cpus = job->cpus > 0 ? job->cpus : (int32_t)slots;
        job->nodes = job->nodes > 0 ? job->nodes : (int32_t)seen.count;
    }
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

/* What follows the next "mem=" inside a rusage[], or NULL. `inside` says that `text` is in one. */
static const char *find_memory(const char *text, bool inside)
{
    for (; *text; text++) {
        if (!inside && strncmp(text, "rusage", 6) == 0 && *skip_spaces(text + 6) == '[') {
            text = skip_spaces(text + 6);
            inside = true;
        } else if (*text == ']') {
            inside = false;
        } else if (inside && strncmp(text, "mem", 3) == 0 && strchr("[:,| ", text[-1]) &&
                   *skip_spaces(text + 3) == '=') {
            return skip_spaces(skip_spaces(text + 3) + 1);
        }
    }
    return NULL;
}

/* "2000.00" or "4GB", moving `at` past it. Of a reservation in phases, such as "(40 10)", it is
 * the largest. UNKNOWN if it is none of these. */
static int64_t read_amount(const char **at, int64_t unit, bool *is_bare)
{
    bool has_phases = **at == '(';
    int64_t largest = 0;
    char text[32];

    *at = skip_spaces(*at + has_phases);
    do {
        struct cell amount = {*at, strcspn(*at, "/]:,|) ")};
        int64_t bytes = number_size(cell_copy(amount, text, sizeof text), '.', unit);

        if (bytes < 0)
            return UNKNOWN;
        largest = max64(largest, bytes);
        *at += amount.length;
        *is_bare |= is_digit((*at)[-1]);
    } while (has_phases && *(*at = skip_spaces(*at)) != ')');
    *at += has_phases;
    return largest;
}

/* "/task", moving `at` past it. */
static bool read_scope(const char **at, enum request_scope *scope)
{
    for (enum request_scope each = PER_CPU; **at == '/' && each <= PER_JOB; each++) {
        if (strncasecmp(*at + 1, lsf_scope_names[each], strlen(lsf_scope_names[each])) == 0) {
            *at += 1 + strlen(lsf_scope_names[each]);
            *scope = each;
            return true;
        }
    }
    return false;
}

/* Set what the requirement reserves, if anything. Returns why that cannot be known, or NULL. */
static const char *read_reservation(const struct source *source, struct accounted_job *job)
{
    const char *requirement = source->values[ROLE_REQUEST];
    const struct read_options *options = source->options;
    const char *at = find_memory(requirement, false);
    enum request_scope scope = options->lsf_scope;
    bool is_bare = false;

    if (!at)
        return NULL;
    int64_t bytes = read_amount(&at, options->lsf_unit, &is_bare);
    bool has_scope = read_scope(&at, &scope);
    if (bytes == UNKNOWN || !*at || !strchr("]:,| ", *at))
        return SKIP_UNREADABLE;
    /* The file does not say which hosts each part of "1*{...} + 8*{...}" got, nor which of several
     * alternatives was met. */
    if (find_memory(at, true) || strstr(requirement, "*{"))
        return SKIP_SEVERAL;
    if (bytes == 0)
        return NULL;
    if (job->nodes <= 0 && (job->cpus == 1 || strstr(requirement, "span[hosts=1]")))
        job->nodes = 1;
    int64_t times = scope == PER_JOB ? 1 : scope == PER_CPU ? job->cpus : job->nodes;
    if (times <= 0 && !job->skipped)
        job_list_note(
            source->list, "an LSF reservation is for each %s, so bjobs -o must also print %s",
            lsf_scope_names[scope], scope == PER_CPU ? "slots" : "exec_host or nexec_host");
    if (times <= 0)
        return SKIP_NO_RESERVATION;
    if ((job->reserved = max64(number_times(bytes, times), UNKNOWN)) == UNKNOWN)
        return SKIP_UNREADABLE;
    if (is_bare && !options->lsf_unit_given)
        job_list_note(source->list, "LSF reservations without a unit were taken as MiB; if "
                                    "LSF_UNIT_FOR_LIMITS is not MB at your site, give --lsf-unit");
    if (!has_scope && !options->lsf_scope_given && job->cpus != 1)
        job_list_note(source->list,
                      "LSF reservations without a scope were taken as per host; if your site "
                      "sets RESOURCE_RESERVE_PER_TASK, give --lsf-scope task");
    return NULL;
}

static int64_t read_size(struct source *source, enum role role)
{
    const char *text = source->values[role];
    int64_t bytes = source_size(source, role, source->options->lsf_unit);

    if (bytes > 0 && is_digit(text[strlen(text) - 1]) && !source->options->lsf_unit_given)
        job_list_note(source->list, "a %s without a unit was taken as MiB; see --lsf-unit",
                      source->form->names[role]);
    return bytes > 0 ? bytes : UNKNOWN;
}

/* Take off what only bjobs adds to the run time and to names. */
static void trim_values(struct source *source)
{
    char *time = source->values[ROLE_ELAPSED], *unit = strstr(time, " second");
    char *name = source->values[ROLE_NAME], *index = strrchr(name, '[');

    if (unit)
        *unit = '\0';
    /* A site can have it printed as hours and minutes, which would pass for minutes and seconds. */
    if (strchr(time, ':') && strchr(time, ':') == strrchr(time, ':')) {
        source_complain(source, source->line,
                        "RUN_TIME '%.60s' is not in seconds; the job counts without it", time);
        *time = '\0';
    }
    /* An array's elements share its name. */
    if (index && cell_ends_with(cell_of(name), ']'))
        *index = '\0';
}

static void read_row(struct source *source)
{
    char *const *values = source->values;
    size_t replaced = source->list->replaced;

    trim_values(source);
    struct accounted_job job = source_job(source);

    if (!job.id)
        return;
    job.label = job.label && strcmp(job.label, "-") != 0 ? job.label : NULL;
    job.killed = strstr(values[ROLE_EXIT], "TERM_MEMLIMIT") != NULL;
    if (!cell_is_state(cell_of(values[ROLE_STATE])))
        source_reject(source, ROLE_STATE, "is not one of LSF's states");
    if (source->roles & ROLE(ROLE_STATE) && !cell_among(cell_of(values[ROLE_STATE]), "DONE EXIT"))
        job.skipped = SKIP_UNFINISHED;
    else
        job.used = read_size(source, ROLE_USED);
    count_hosts(values[ROLE_HOSTS], &job);
    const char *fault = read_reservation(source, &job);

    job.skipped = job.skipped ? job.skipped : fault;
    if (!fault && job.reserved == UNKNOWN && (job.reserved = read_size(source, ROLE_RESERVED)) > 0)
        job_list_note(source->list, "jobs that reserve no memory are compared with their MEMLIMIT, "
                                    "taken as the whole job's");
    job.bound = job.nodes > 1 ? USE_UPPER_BOUND : USE_EXACT;
    source_add_job(source, &job);
    if (source->list->replaced > replaced && !(source->roles & ROLE(ROLE_INDEX)))
        job_list_note(source->list,
                      "%s repeats job ids; to tell an array's elements apart, add "
                      "jobindex to bjobs -o",
                      input_name(source->input));
}

const struct form lsf_form = {
    .scheduler = SCHEDULER_LSF,
    .names = {[ROLE_ID] = "JOBID",
              [ROLE_INDEX] = "JOBINDEX",
              [ROLE_USER] = "USER",
              [ROLE_STATE] = "STAT",
              [ROLE_EXIT] = "EXIT_REASON",
              [ROLE_HOSTS] = "EXEC_HOST",
              [ROLE_NODES] = "NEXEC_HOST",
              [ROLE_CPUS] = "SLOTS NALLOC_SLOT",
              [ROLE_ELAPSED] = "RUN_TIME",
              [ROLE_DATE] = "FINISH_TIME START_TIME SUBMIT_TIME",
              [ROLE_RESERVED] = "MEMLIMIT",
              [ROLE_REQUEST] = "EFFECTIVE_RESREQ ERESREQ COMBINED_RESREQ CRESREQ RESREQ",
              [ROLE_USED] = "MAX_MEM",
              [ROLE_ACCOUNT] = "PROJ_NAME PROJ PROJECT",
              [ROLE_PARTITION] = "QUEUE",
              [ROLE_NAME] = "JOB_NAME NAME"},
    .read_row = read_row,
    .free_text = "effectiveresreq eresreq combinedresreq cresreq resreq jobname name command cmd "
                 "jobdescription submittime starttime finishtime exitreason",
    .required = ROLE(ROLE_ID),
    .numbers = ROLE(ROLE_ID) | ROLE(ROLE_INDEX) | ROLE(ROLE_NODES) | ROLE(ROLE_CPUS) |
               ROLE(ROLE_ELAPSED) | ROLE(ROLE_RESERVED) | ROLE(ROLE_USED),
};

/* A record is a row that brings its own header. The first that lacks a column fails the file. */
static void read_record(struct source *source, const struct json_value *record, size_t line)
{
    const char *refusal = json_string(json_member(record, "ERROR"));

    if (refusal || record->type != JSON_OBJECT) {
        source_complain(source, line, "bjobs gave no job here: %s",
                        refusal ? refusal : "the record is not an object");
        return;
    }
    source_start_row(source, line);
    for (const struct json_value *value = record->first; value; value = value->next) {
        struct cell text = cell_trim(cell_of(value->text));

        source_printf(source, source_claim(source, value->key, false), "%.*s", (int)text.length,
                      text.text);
    }
    if (source_check_roles(source, *source->error->text ? NULL : source->error) < 0)
        return;
    if (is_digit(*source->values[ROLE_ID]))
        read_row(source);
    else
        source_reject(source, ROLE_ID, "does not start with a digit");
}

int bjobs_json_read(struct source *source)
{
    static const struct json_jobs jobs = {"bjobs -json", .sections = {{"RECORDS", read_record}}};

    *source->error->text = '\0';
    return json_jobs_read(&jobs, source) < 0 || *source->error->text ? -1 : 0;
}
