/* The text that Slurm's sacct prints. Reserved is what the job's row says was set aside, and used
 * is the largest total of any one step. */
#include <string.h>
#include <time.h>

#include "accounting/rows.h"
#include "accounting/steps.h"

enum {
    USER = ROLE_ID + 1,
    CLUSTER,
    STATE,
    NODES,
    CPUS,
    TASKS,
    ELAPSED,
    REQ_MEM,
    REQ_TRES,
    ALLOC_TRES,
    MAX_RSS,
    USAGE_TOTAL,
    START,
    END
};

#define RESERVATION_ROLES (ROLE(REQ_MEM) | ROLE(REQ_TRES) | ROLE(ALLOC_TRES))
#define USAGE_ROLES (ROLE(MAX_RSS) | ROLE(USAGE_TOTAL))

/* Beside the results of number.h: fixed-width output lost the end of the value. */
#define NUMBER_CUT INT64_C(-100)

enum {
    ID_DIGITS = 16
};

struct reader {
    struct rows rows;
    struct steps steps;
    size_t jobs;
    size_t step_rows;
};

static bool is_list_or_absent(struct cell cell)
{
    return number_is_absent(cell) || memchr(cell.text, '=', cell.length) ||
           cell_ends_with(cell, '+');
}

static bool is_state(struct cell cell)
{
    size_t word = 0;

    while (word < cell.length && (is_letter(cell.text[word]) || cell.text[word] == '_'))
        word++;
    return word == cell.length || cell.text[word] == '+' ||
           (word + 3 <= cell.length && memcmp(cell.text + word, " by", 3) == 0);
}

static bool is_row(const struct cell row[MAX_ROLES])
{
    static const int numbers[] = {NODES, CPUS, TASKS, REQ_MEM, MAX_RSS};

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (!number_may_be(row[numbers[i]]))
            return false;
    return row[ROLE_ID].length > 0 && is_digit(*row[ROLE_ID].text) &&
           !memchr(row[ROLE_ID].text, ' ', row[ROLE_ID].length) && is_state(row[STATE]) &&
           !memchr(row[USER].text, '=', row[USER].length) && is_list_or_absent(row[REQ_TRES]) &&
           is_list_or_absent(row[ALLOC_TRES]) && is_list_or_absent(row[USAGE_TOTAL]);
}

static const struct form form = {
    .names = {[ROLE_ID] = "jobid jobidraw",
              [USER] = "user username uid",
              [CLUSTER] = "cluster",
              [STATE] = "state",
              [NODES] = "nnodes allocnodes",
              [CPUS] = "alloccpus ncpus",
              [TASKS] = "ntasks",
              [ELAPSED] = "elapsedraw elapsed",
              [REQ_MEM] = "reqmem",
              [REQ_TRES] = "reqtres",
              [ALLOC_TRES] = "alloctres",
              [MAX_RSS] = "maxrss",
              [USAGE_TOTAL] = "tresusageintot",
              [START] = "start",
              [END] = "end",
              [ROLE_LABEL] = "exitcode"}, /* which only shows whose table this is */
    .labels = {[LABEL_ACCOUNT] = "account",
               [LABEL_PARTITION] = "partition",
               [LABEL_NAME] = "jobname",
               [LABEL_MONTH] = "submit"},
    .free_text = "jobname submitline workdir comment admincomment systemcomment constraints extra "
                 "stdin stdout stderr",
    .widths = "jobid=12 jobidraw=12 user=9 uid=6 group=9 cluster=10 account=10 partition=10 qos=10 "
              "jobname=10 state=10 exitcode=8 nnodes=8 allocnodes=10 alloccpus=10 ncpus=10 "
              "reqcpus=8 ntasks=8 elapsed=10 elapsedraw=10 timelimit=10 totalcpu=10 cputime=10 "
              "submit=19 start=19 end=19 nodelist=15 reqmem=10 reqtres=10 alloctres=10 maxrss=10 "
              "averss=10 maxvmsize=10 tresusageintot=14",
    .required = ROLE(ROLE_ID),
    .telling = RESERVATION_ROLES | USAGE_ROLES | ROLE(ROLE_LABEL),
    .is_row = is_row,
};

/* Fixed-width output ends a cut value with '+', which stays if the file is converted to CSV. */
static bool is_cut(struct cell cell)
{
    return cell_ends_with(cell, '+');
}

/* The value of `key`, such as "mem=", in a list of trackable resources; empty if it has none. */
static struct cell tres_item(struct cell list, const char *key)
{
    const char *at = list.text, *end = at + list.length;
    size_t length = strlen(key);

    while ((size_t)(end - at) > length && (at = memchr(at, *key, (size_t)(end - at) - length))) {
        if ((at == list.text || at[-1] == ',' || at[-1] == ' ') && memcmp(at, key, length) == 0) {
            const char *stop = at += length;

            /* A comma before a digit is a decimal mark. */
            while (stop < end && (*stop != ',' || (stop + 1 < end && is_digit(stop[1]))))
                stop++;
            return (struct cell){at, (size_t)(stop - at)};
        }
        at++;
    }
    return (struct cell){"", 0};
}

static int64_t tres_memory(const struct rows *rows, int role, int64_t unit)
{
    struct cell list = rows->row[role];

    if (list.length == 0)
        return UNKNOWN;
    struct cell item = tres_item(list, "mem=");
    if (item.length == 0)
        return is_cut(list) ? NUMBER_CUT : is_list_or_absent(list) ? UNKNOWN : NUMBER_MALFORMED;
    if (is_cut(item))
        return NUMBER_CUT;
    return number_size(item, '.', unit);
}

static int64_t times(int64_t bytes, int64_t count)
{
    int64_t product;

    return __builtin_mul_overflow(bytes, count, &product) || product > MIB * TIB ? NUMBER_TOO_LARGE
                                                                                 : product;
}

/* Up to Slurm 20.11 it ends in c, for each CPU, or n, for each node. Later it is the total. */
static int64_t requested_memory(struct rows *rows, const struct accounted_job *job)
{
    struct cell cell = rows->row[REQ_MEM];
    bool per_cpu = cell_ends_with(cell, 'c'), per_node = cell_ends_with(cell, 'n');
    int64_t count = per_cpu ? job->cpus : per_node ? job->nodes : 1;

    if (is_cut(cell) || cell_ends_with(cell, '?') || number_is_absent(cell))
        return UNKNOWN;
    cell.length -= per_cpu || per_node;
    int64_t bytes = number_size(cell, rows->layout.mark, MIB);
    /* Slurm 21.08 to 23.02 print a missing request as 2^64 MiB. */
    if (bytes == NUMBER_TOO_LARGE || bytes == NUMBER_ROUNDED)
        return bytes == NUMBER_ROUNDED ? bytes : UNKNOWN;
    if (bytes > 0 && count == UNKNOWN) {
        job_list_note(rows->source->list, "%s: ReqMem is for each %s, so sacct must also print %s",
                      input_name(rows->source->input), per_cpu ? "CPU" : "node",
                      per_cpu ? "AllocCPUS" : "NNodes");
        return UNKNOWN;
    }
    return bytes > 0 ? times(bytes, count) : bytes;
}

static bool read_reservation(struct rows *rows, struct accounted_job *job)
{
    static const struct {
        int role;
        const char *label;
    } sources[] = {{ALLOC_TRES, "AllocTRES"}, {REQ_MEM, "ReqMem"}, {REQ_TRES, "ReqTRES"}};

    for (size_t i = 0; i < COUNT_OF(sources) && job->reserved == UNKNOWN; i++) {
        int role = sources[i].role;
        int64_t bytes =
            role == REQ_MEM ? requested_memory(rows, job) : tres_memory(rows, role, MIB);

        if (bytes != NUMBER_CUT && !rows_check(rows, role, sources[i].label, bytes))
            return false;
        job->reserved = bytes > 0 ? bytes : UNKNOWN;
    }
    return true;
}

/* From its column, or else from AllocTRES. */
static bool read_count(struct rows *rows, int role, const char *label, const char *key,
                       int32_t *count)
{
    struct cell cell = rows->row[role];
    int64_t value = is_cut(cell) ? UNKNOWN : number_count(cell, rows->layout.mark);

    if (!rows_check(rows, role, label, value))
        return false;
    if (value == UNKNOWN)
        value = number_count(tres_item(rows->row[ALLOC_TRES], key), '.');
    *count = (int32_t)(value > 0 ? value : UNKNOWN);
    return true;
}

/* The run time is needed only for GiB-hours, so a job with a bad one still counts. */
static int32_t read_elapsed(struct rows *rows)
{
    struct cell cell = rows->row[ELAPSED];

    if (is_cut(cell))
        return UNKNOWN;
    int64_t seconds = number_seconds(cell, rows->layout.mark);
    if (seconds < UNKNOWN && !cell_among(cell, "invalid"))
        rows_reject(rows, ELAPSED, "Elapsed", "is not a run time; the job counts without one");
    return (int32_t)max64(seconds, UNKNOWN);
}

/* How many of a date and a time start the cell, as in "2025-03-04T10:00:00". A spreadsheet may have
 * changed their separators. */
static int read_date(struct cell cell, struct tm *date)
{
    char text[32];

    *date = (struct tm){0};
    for (char *at = cell_copy(cell, text, sizeof text); *at; at++)
        *at = (char)(is_digit(*at) ? *at : ' ');
    const char *rest = strspn(text, "0123456789") == 4 ? strptime(text, "%Y %m %d", date) : NULL;
    return !rest ? 0 : strptime(rest, " %H %M %S", date) ? 2 : 1;
}

/* In seconds, good only for differences unless it is a Unix time, as SLURM_TIME_FORMAT=%s gives. */
static int64_t read_time(struct cell cell)
{
    struct tm date;

    if (cell.length == strlen("1741078288"))
        return max64(number_count(cell, '.'), UNKNOWN);
    return read_date(cell, &date) == 2 ? timegm(&date) : UNKNOWN;
}

static uint32_t read_ended(const struct rows *rows)
{
    static const int roles[] = {END, START, ROLE_DATE};
    uint32_t ended = 0;
    struct tm date;

    for (size_t i = 0; i < COUNT_OF(roles) && !ended; i++)
        ended = read_date(rows->row[roles[i]], &date)
                    ? local_time_of(&date)
                    : local_time_at(read_time(rows->row[roles[i]]));
    return ended;
}

static void read_job(struct reader *reader, struct cell id)
{
    char id_text[MAX_NAME_LENGTH];
    struct rows *rows = &reader->rows;
    struct cell state = rows->row[STATE];
    struct accounted_job job = BLANK_JOB;

    job.id = cell_copy(id, id_text, sizeof id_text);
    job.user = rows_text(rows, USER);
    job.cluster = rows_text(rows, CLUSTER);
    if (job_list_needs_dates(rows->source->list))
        job.ended = read_ended(rows);
    if (rows->source->list->label != LABEL_NONE && rows->source->list->label != LABEL_MONTH)
        job.label = rows_text(rows, ROLE_LABEL);
    job.scheduler = SCHEDULER_SLURM;
    job.elapsed_s = read_elapsed(rows);
    job.killed = slurm_state_is_out_of_memory(state);
    if (rows_has(rows, STATE) && !slurm_state_is_finished(state)) {
        job.skipped = SKIP_UNFINISHED;
        if (state.length == 0 || !is_state(state)) {
            rows_reject(rows, STATE, "State", "is not one of Slurm's");
            job.skipped = SKIP_BAD_LINE;
        }
    }
    if (!read_count(rows, CPUS, "AllocCPUS", "cpu=", &job.cpus) ||
        !read_count(rows, NODES, "NNodes", "node=", &job.nodes) || !read_reservation(rows, &job))
        job.skipped = SKIP_BAD_LINE;
    steps_add_job(&reader->steps, &job);
    reader->jobs++;
}

static bool has_prefix(struct cell name, const char *prefix)
{
    return name.length >= 2 && (name.text[0] | 0x20) == prefix[0] &&
           (name.text[1] | 0x20) == prefix[1];
}

static struct usage read_usage(struct rows *rows, struct cell name)
{
    const char mark = rows->layout.mark;
    bool is_batch = has_prefix(name, "batch");
    bool is_script = is_batch || has_prefix(name, "interactive");
    bool is_launched = !is_script && !has_prefix(name, "extern");
    int64_t tasks = is_cut(rows->row[TASKS]) ? NUMBER_CUT : number_count(rows->row[TASKS], mark);
    int64_t bytes = tres_memory(rows, USAGE_TOTAL, 1);
    unsigned traits = (is_batch ? USAGE_BATCH : 0) | (is_script ? USAGE_SCRIPT : 0);

    if (slurm_state_is_out_of_memory(rows->row[STATE]))
        traits |= USAGE_KILLED;
    if ((tasks != NUMBER_CUT && !rows_check(rows, TASKS, "NTasks", tasks)) ||
        (bytes != NUMBER_CUT && !rows_check(rows, USAGE_TOTAL, "TRESUsageInTot", bytes)))
        return (struct usage){0, USAGE_BAD};
    if (bytes >= 0) {
        traits |= tasks > 1 || (tasks < 1 && is_launched) ? USAGE_ADDED : 0;
    } else {
        if (is_cut(rows->row[MAX_RSS]) || tasks == NUMBER_CUT ||
            (bytes == NUMBER_CUT && !rows_has(rows, MAX_RSS)))
            return (struct usage){0, USAGE_CUT};
        bytes = number_size(rows->row[MAX_RSS], mark, 1);
        if (bytes > 0 && tasks > 1)
            bytes = times(bytes, tasks);
        if (!rows_check(rows, MAX_RSS, "MaxRSS", bytes))
            return (struct usage){0, USAGE_BAD};
        traits |= tasks > 1 ? USAGE_ADDED : 0;
        traits |= tasks < 1 && is_launched && bytes > 0 ? USAGE_ONE_TASK : 0;
    }
    return (struct usage){max64(bytes, 0),
                          traits | (is_launched && bytes > 0 ? USAGE_LAUNCHED : 0)};
}

/* JobName, in a table that has it, unless other free text comes before it. */
static struct cell first_text(const struct rows *rows)
{
    size_t column = rows->layout.first_text;

    return column < rows->layout.needed ? rows->cells[column] : (struct cell){"", 0};
}

/* These figures only refine the use, so one that cannot be read is UNKNOWN. */
static int32_t step_count(const struct rows *rows, int role, const char *key)
{
    int64_t count = number_count(rows->row[role], rows->layout.mark);

    if (count <= 0 && key)
        count = number_count(tres_item(rows->row[ALLOC_TRES], key), '.');
    return (int32_t)(count > 0 ? count : UNKNOWN);
}

static void add_step(struct reader *reader, struct cell job, struct cell name)
{
    struct rows *rows = &reader->rows;
    struct usage usage = read_usage(rows, name);
    struct launched_step step;

    if (usage.traits & USAGE_LAUNCHED) {
        int64_t start = read_time(rows->row[START]), end = read_time(rows->row[END]);
        int64_t seconds = start >= 0 && end >= start
                              ? min64(end - start, INT32_MAX)
                              : number_seconds(rows->row[ELAPSED], rows->layout.mark);

        step = (struct launched_step){
            .bytes = usage.bytes,
            .start_s = start < 0 && end >= 0 && seconds >= 0 ? end - seconds : start,
            .task_mib = whole_mib(number_size(rows->row[MAX_RSS], rows->layout.mark, 1)),
            .elapsed_s = (int32_t)max64(seconds, UNKNOWN),
            .tasks = step_count(rows, TASKS, NULL),
            .nodes = step_count(rows, NODES, "node="),
            .cpus = step_count(rows, CPUS, "cpu="),
            .has_daemons = cell_among(first_text(rows), DAEMON_STEPS) != NULL};
    }
    steps_add(&reader->steps, job, rows->row[CLUSTER], usage, &step, rows->line);
}

/* A spreadsheet turns step "12.0" into "12", and a data frame turns job "12" into "12.0". */
static bool is_step(const struct rows *rows, struct cell step)
{
    if (step.length > 1 || (step.length == 1 && *step.text != '0'))
        return true;
    if (!number_is_absent(rows->row[USER]))
        return step.length > 0 && !number_is_absent(rows->row[TASKS]);
    return step.length > 0 || !number_is_absent(rows->row[TASKS]) ||
           !number_is_absent(rows->row[MAX_RSS]) || !number_is_absent(rows->row[USAGE_TOTAL]);
}

/* Only a job's row has a user, and since Slurm 21.08 a ReqMem. */
static bool lacks_what_a_job_has(const struct rows *rows)
{
    if (rows_has(rows, USER))
        return number_is_absent(rows->row[USER]);
    return rows_has(rows, REQ_MEM) && number_is_absent(rows->row[REQ_MEM]);
}

/* Split "12_3.batch" into `job` and `step`, undoing what a spreadsheet does to an id that looks
 * like a number: "71,001.1" and "71001,1" are "71001.1". Returns what is wrong, or NULL.
 * `job` may point into `digits`. */
static const char *split_id(struct cell id, char mark, char digits[static ID_DIGITS],
                            struct cell *job, struct cell *step)
{
    const char *at = id.text, *end = at + id.length;
    char separator = mark == ',' ? '.' : ',';

    while (at < end && is_digit(*at))
        at++;
    *job = (struct cell){id.text, (size_t)(at - id.text)};
    if (job->length <= 3 && end - at > 3 && *at == separator) {
        memcpy(digits, job->text, job->length);
        for (job->text = digits; end - at > 3 && *at == separator && is_digit(at[1]) &&
                                 is_digit(at[2]) && is_digit(at[3]) && job->length < 12;
             at += 4, job->length += 3)
            memcpy(digits + job->length, at + 1, 3);
    } else if (at < end && (*at == '_' || *at == '+')) {
        while (at < end && (is_digit(*at) || (*at && strchr("_+[]-,%:", *at)) ||
                            (*at == '.' && memchr(id.text, '[', id.length))))
            at++;
        job->length = (size_t)(at - id.text);
    }
    *step = at < end ? (struct cell){at + 1, (size_t)(end - at - 1)} : (struct cell){"", 0};
    if (end - at > 3 && !cell_ends_with(id, '+') && is_letter(end[-4]) && end[-3] == '+')
        return "has lost digits; import the column into the spreadsheet as text";
    return at == end || *at == '.' || *at == ',' ? NULL : "is not one of Slurm's";
}

static void read_row(struct reader *reader)
{
    struct rows *rows = &reader->rows;
    const struct accounted_job *last = reader->steps.job;
    struct cell job, step;
    char digits[ID_DIGITS];
    const char *fault = split_id(rows->row[ROLE_ID], rows->layout.mark, digits, &job, &step);
    bool lost_step =
        is_cut(rows->row[ROLE_ID]) && step.length <= 2 && !memchr(job.text, '[', job.length);

    /* The id was cut before the step's name, which JobName has if it is one of Slurm's own. */
    if (lost_step && number_is_absent(rows->row[USER]) &&
        cell_among(first_text(rows), "batch extern interactive interacti"))
        step = first_text(rows);
    bool of_step = is_step(rows, step) || (lost_step && lacks_what_a_job_has(rows));

    /* The id of a step is the longer, so it may be cut where its job's is whole. */
    if (!fault && is_cut(job) && !memchr(job.text, '[', job.length)) {
        if (of_step && last && strncmp(last->id, job.text, job.length - 1) == 0) {
            job = cell_of(last->id);
        } else {
            fault = "is cut short; run sacct with -P";
            steps_end_job(&reader->steps);
        }
    }
    if (fault) {
        rows_reject(rows, ROLE_ID, "the job id", fault);
        return;
    }
    if (!of_step)
        read_job(reader, job);
    /* A file that was edited to one row for each job has the use there. */
    if (of_step || rows->row[MAX_RSS].length > 0 || rows->row[USAGE_TOTAL].length > 0)
        add_step(reader, job, step);
    reader->step_rows += of_step;
}

static int read_sacct(const struct source *source)
{
    struct reader reader = {.steps = {.source = source}};
    const struct layout *layout = &reader.rows.layout;
    const char *name = input_name(source->input);

    if (rows_open(&reader.rows, &form, source) < 0)
        return -1;
    if (!(layout->roles & RESERVATION_ROLES) || !(layout->roles & USAGE_ROLES))
        return fail(source->error,
                    "%s:%zu: no column has the memory %s; run sacct -P -o "
                    "JobID,User,State,Elapsed,NTasks,AllocTRES,MaxRSS,TRESUsageInTot",
                    name, layout->first_line,
                    layout->roles & USAGE_ROLES ? "reserved (AllocTRES, ReqMem or ReqTRES)"
                                                : "used (TRESUsageInTot or MaxRSS)");
    if (!rows_has(&reader.rows, STATE))
        job_list_note(source->list, "%s has no State column, so every job is taken as finished",
                      name);
    while (rows_next(&reader.rows))
        read_row(&reader);
    rows_close(&reader.rows);
    if (!steps_finish(&reader.steps) && reader.jobs > 0 && reader.step_rows == 0)
        slurm_note_no_steps(source);
    return 0;
}

const struct format format_sacct = {.form = &form, .read = read_sacct};
