/* The rows that Slurm's sacct prints: one for each job, which says what was reserved, and one for
 * each of its steps, which says what that used. */
#include <strings.h>

#include "accounting/slurm.h"
#include "base/units.h"

/* In either case. Every row asks this several times, and mostly the first letter tells. */
static bool starts_alike(const char *text, const char *word, size_t length)
{
    return (*text | 0x20) == (*word | 0x20) && strncasecmp(text, word, length) == 0;
}

/* "COMPLETED", "CANCELLED by 1001", a state that sacct cut ("OUT_OF_ME+"), or its short code. */
static bool is_finished(const char *state)
{
    static const char *const finished[] = {
        "COMPLETED", "FAILED",    "CANCELLED", "TIMEOUT",  "OUT_OF_MEMORY",
        "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE", "CD",
        "F",         "CA",        "TO",        "OOM",      "NF",
        "PR",        "BF",        "DL"};
    size_t length = strcspn(state, " +");
    /* What is left of a cut state may also start one that is not finished. */
    bool is_start = state[length] == '+' && !starts_alike(state, "COMPLETING", length) &&
                    !starts_alike(state, "PENDING", length);

    for (size_t i = 0; i < COUNT_OF(finished); i++)
        if (starts_alike(state, finished[i], length) && (is_start || !finished[i][length]))
            return true;
    return false;
}

static bool is_out_of_memory(const char *state)
{
    return starts_alike(state, "OUT", 3) || starts_alike(state, "OOM", 3);
}

/* The value of `key`, such as "mem=", in a list of trackable resources; empty if it has none. */
static struct label tres_item(const char *list, const char *key)
{
    struct label item = {""};
    const char *at = list, *end;

    while ((at = strstr(at, key)) && at > list && at[-1] != ',' && at[-1] != ' ')
        at++;
    if (!at)
        return item;
    at += strlen(key);
    /* A comma before a digit is a decimal mark. */
    for (end = at; *end && (*end != ',' || is_digit(end[1]));)
        end++;
    cell_copy((struct cell){at, (size_t)(end - at)}, item.text, sizeof item.text);
    return item;
}

static int64_t tres_memory(const char *list, int64_t unit)
{
    if (number_is_absent(list))
        return UNKNOWN;
    struct label item = tres_item(list, "mem=");

    if (*item.text)
        return number_size(item.text, '.', unit);
    return is_cut(list) ? NUMBER_CUT : strchr(list, '=') ? UNKNOWN : NUMBER_MALFORMED;
}

/* A count that its own column gave, or else the one in AllocTRES. */
static int32_t or_allocated(const struct source *source, int64_t count, const char *key)
{
    if (count <= 0)
        count = number_count(tres_item(source->values[ROLE_ALLOCATION], key).text, '.');
    return (int32_t)(count > 0 ? count : UNKNOWN);
}

/* Up to Slurm 20.11 it ends in c, for each CPU, or n, for each node. Later it is the total. */
static int64_t requested_memory(struct source *source, const struct accounted_job *job)
{
    char *text = source->values[ROLE_RESERVED], *last = *text ? strchr(text, '\0') - 1 : text;

    if (number_is_absent(text) || *last == '?')
        return UNKNOWN;
    bool per_cpu = *last == 'c', per_node = *last == 'n';
    int64_t count = per_cpu ? job->cpus : per_node ? job->nodes : 1;

    if (per_cpu || per_node)
        *last = '\0';
    int64_t bytes = number_size(text, source->mark, MIB);

    if (bytes > 0 && count == UNKNOWN)
        job_list_note(source->list, "%s: ReqMem is for each %s, so sacct must also print %s",
                      input_name(source->input), per_cpu ? "CPU" : "node",
                      per_cpu ? "AllocCPUS" : "NNodes");
    /* Slurm 21.08 to 23.02 print a missing request as 2^64 MiB. */
    return bytes == NUMBER_TOO_LARGE ? UNKNOWN : number_times(bytes, max64(count, 0));
}

static void read_job(struct source *source)
{
    static const enum role roles[] = {ROLE_ALLOCATION, ROLE_RESERVED, ROLE_REQUEST};
    const char *state = source->values[ROLE_STATE];
    struct accounted_job job = source_job(source);

    job.killed = is_out_of_memory(state);
    if (source->roles & ROLE(ROLE_STATE) && !is_finished(state)) {
        job.skipped = SKIP_UNFINISHED;
        if (!*state || !cell_is_state(cell_of(state)))
            source_reject(source, ROLE_STATE, "is not one of Slurm's");
    }
    job.cpus = or_allocated(source, job.cpus, "cpu=");
    job.nodes = or_allocated(source, job.nodes, "node=");
    for (size_t i = 0; i < COUNT_OF(roles) && job.reserved == UNKNOWN; i++) {
        int64_t bytes = roles[i] == ROLE_RESERVED ? requested_memory(source, &job)
                                                  : tres_memory(source->values[roles[i]], MIB);

        job.reserved = source_checked(source, roles[i], bytes) > 0 ? bytes : UNKNOWN;
    }
    steps_add_job(source, &job);
}

/* These figures only refine the use, so one that cannot be read is UNKNOWN. */
static void read_launch(struct source *source, struct slurm_step *step)
{
    char *const *values = source->values;
    int64_t start = source_time(source, ROLE_START), end = source_time(source, ROLE_END);
    int64_t seconds = start >= 0 && end >= start
                          ? min64(end - start, INT32_MAX)
                          : max64(number_seconds(values[ROLE_ELAPSED], source->mark), UNKNOWN);

    step->start_s = start < 0 && end >= 0 && seconds >= 0 ? end - seconds : start;
    step->elapsed_s = (int32_t)seconds;
    step->nodes = or_allocated(source, number_count(values[ROLE_NODES], source->mark), "node=");
    step->cpus = or_allocated(source, number_count(values[ROLE_CPUS], source->mark), "cpu=");
    step->traits |= STEP_LAUNCHED;
    /* The step that mpirun starts on the nodes other than its own. */
    if (cell_among(cell_of(values[ROLE_NAME]), "orted prted ompi_prted"))
        step->traits |= STEP_DAEMONS;
}

/* Two letters tell the names of Slurm's own steps, which may have been cut, from a number. */
static void read_step(struct source *source, const char *name)
{
    char *const *values = source->values;
    bool is_batch = starts_alike(name, "batch", 2);
    bool is_script = is_batch || starts_alike(name, "interactive", 2);
    bool is_launched = !is_script && !starts_alike(name, "extern", 2);
    int64_t tasks = number_count(values[ROLE_TASKS], source->mark);
    int64_t total = tres_memory(values[ROLE_TOTAL], 1);
    int64_t task = number_size(values[ROLE_USED], source->mark, 1);
    struct slurm_step step = {.task_mib = whole_mib(task),
                              .tasks = (int32_t)source_checked(source, ROLE_TASKS, tasks),
                              .traits = (is_batch ? STEP_BATCH : 0) |
                                        (is_script ? STEP_SCRIPT : 0) |
                                        (is_out_of_memory(values[ROLE_STATE]) ? STEP_KILLED : 0)};

    if (source_checked(source, ROLE_TOTAL, total) >= 0) {
        step.bytes = total;
        step.traits |= tasks > 1 || (tasks < 1 && is_launched) ? STEP_ADDED : 0;
    } else if (task == NUMBER_CUT || tasks == NUMBER_CUT ||
               (total == NUMBER_CUT && !(source->roles & ROLE(ROLE_USED)))) {
        step.traits |= STEP_CUT;
    } else {
        step.bytes =
            max64(source_checked(source, ROLE_USED, number_times(task, max64(tasks, 1))), 0);
        step.traits |= tasks > 1 ? STEP_ADDED : 0;
        step.traits |= tasks < 1 && is_launched && step.bytes > 0 ? STEP_ONE_TASK : 0;
    }
    if (source->is_bad)
        step = (struct slurm_step){.traits = STEP_BAD};
    if (is_launched && step.bytes > 0)
        read_launch(source, &step);
    steps_add(source, &step);
}

static bool has_value(const struct source *source, enum role role)
{
    return !number_is_absent(source->values[role]);
}

/* A spreadsheet turns step "12.0" into "12", and a data frame turns job "12" into "12.0". */
static bool is_step(const struct source *source, const char *name)
{
    if (*name && strcmp(name, "0") != 0)
        return true;
    if (has_value(source, ROLE_USER))
        return *name && has_value(source, ROLE_TASKS);
    return *name || has_value(source, ROLE_TASKS) || has_value(source, ROLE_USED) ||
           has_value(source, ROLE_TOTAL);
}

/* Only a job's row has a user, and since Slurm 21.08 a ReqMem. */
static bool lacks_what_a_job_has(const struct source *source)
{
    enum role role = source->roles & ROLE(ROLE_USER) ? ROLE_USER : ROLE_RESERVED;

    return source->roles & ROLE(role) && !has_value(source, role);
}

/* Where the job ends in an id such as "12_3.batch". This undoes what a spreadsheet does to one that
 * looks like a number: "71,001.1" and "71001,1" are "71001.1". */
static char *end_of_job(char *id, char mark)
{
    char *at = id + strspn(id, DIGITS), separator = mark == ',' ? '.' : ',';

    /* The elements of an array that have not started, which have no steps. */
    if (*at == '_' && at[1] == '[')
        return at + strlen(at);
    if (*at == '_' || *at == '+')
        return at + strspn(at, DIGITS "_+-,%:");
    for (bool is_grouped = at - id <= 3;
         is_grouped && at - id < 12 && *at == separator && strspn(at + 1, DIGITS) >= 3; at += 3)
        memmove(at, at + 1, strlen(at));
    return at;
}

static void read_row(struct source *source)
{
    char *const *values = source->values;
    char *id = values[ROLE_ID], *end = end_of_job(id, source->mark);
    const char *step = end + (*end != '\0'), *plus = strchr(step, '+');
    bool lost_step = is_cut(id) && strlen(step) <= 2 && !strchr(id, '[');
    const char *fault = plus && is_letter(plus[-1]) && is_digit(plus[1])
                            ? "has lost digits; import the column into the spreadsheet as text"
                        : *end && *end != '.' && *end != ',' ? "is not one of Slurm's"
                                                             : NULL;

    if (fault) {
        source_reject(source, ROLE_ID, fault);
        return;
    }
    /* The id was cut before the step's name, which JobName has if it is one of Slurm's own. */
    if (lost_step && !has_value(source, ROLE_USER) && slurm_is_own_step(values[ROLE_NAME]))
        step = values[ROLE_NAME];
    bool of_step = is_step(source, step) || (lost_step && lacks_what_a_job_has(source));

    *end = '\0';
    /* The id of a step is the longer, so it may be cut where its job's is whole. */
    if (is_cut(id) && !strchr(id, '[')) {
        if (!of_step || strncmp(steps_last_job(source), id, strlen(id) - 1) != 0) {
            source_reject(source, ROLE_ID, "is cut short; run sacct with -P");
            steps_add_job(source, NULL);
            return;
        }
        source_printf(source, ROLE_ID, "%s", steps_last_job(source));
    }
    if (!of_step)
        read_job(source);
    /* A file that was edited to one row for each job has the use there. */
    if (of_step || *values[ROLE_USED] || *values[ROLE_TOTAL])
        read_step(source, step);
}

const struct form slurm_form = {
    .scheduler = SCHEDULER_SLURM,
    .names = {[ROLE_ID] = "JobID JobIDRaw",
              [ROLE_USER] = "User username UID",
              [ROLE_CLUSTER] = "Cluster",
              [ROLE_STATE] = "State",
              [ROLE_NODES] = "NNodes AllocNodes",
              [ROLE_CPUS] = "AllocCPUS NCPUS",
              [ROLE_TASKS] = "NTasks",
              [ROLE_ELAPSED] = "ElapsedRaw Elapsed",
              [ROLE_START] = "Start",
              [ROLE_END] = "End",
              [ROLE_DATE] = "Submit",
              [ROLE_RESERVED] = "ReqMem",
              [ROLE_REQUEST] = "ReqTRES",
              [ROLE_ALLOCATION] = "AllocTRES",
              [ROLE_USED] = "MaxRSS",
              [ROLE_TOTAL] = "TRESUsageInTot",
              [ROLE_ACCOUNT] = "Account",
              [ROLE_PARTITION] = "Partition",
              [ROLE_NAME] = "JobName"},
    .read_row = read_row,
    .finish = steps_finish,
    .free_text = "jobname submitline workdir comment admincomment systemcomment constraints extra "
                 "stdin stdout stderr",
    .widths = "jobid=12 jobidraw=12 user=9 uid=6 group=9 cluster=10 account=10 partition=10 qos=10 "
              "jobname=10 state=10 exitcode=8 nnodes=8 allocnodes=10 alloccpus=10 ncpus=10 "
              "reqcpus=8 ntasks=8 elapsed=10 elapsedraw=10 timelimit=10 totalcpu=10 cputime=10 "
              "submit=19 start=19 end=19 nodelist=15 reqmem=10 reqtres=10 alloctres=10 maxrss=10 "
              "averss=10 maxvmsize=10 tresusageintot=14",
    .required = ROLE(ROLE_ID),
    .numbers = ROLE(ROLE_NODES) | ROLE(ROLE_CPUS) | ROLE(ROLE_TASKS) | ROLE(ROLE_RESERVED) |
               ROLE(ROLE_USED),
    .lists = ROLE(ROLE_REQUEST) | ROLE(ROLE_ALLOCATION) | ROLE(ROLE_TOTAL),
};
