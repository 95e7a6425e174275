#include "launchers/slurm_job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/hostlist.h"
#include "base/subprocess.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define SEE_RECORD "if this site records its jobs, 'memprofile report --job %s' shows it"

/* The job's name is last, as it may hold any character. */
#define FORMAT "--format=%A|%i|%T|%U|%u|%r|%N|%j"
enum {
    PLAIN_ID,
    SHOWN_ID,
    STATE,
    UID,
    USER,
    REASON,
    HOSTS,
    NAME,
    FIELDS
};

/* What follows `key`, up to one of `ends`; NULL if the line lacks it, or Slurm has no value. */
static const char *value_of(struct arena *arena, const char *line, const char *key,
                            const char *ends)
{
    const char *at = strstr(line, key);

    if (!at || text_starts_with(at += strlen(key), "(null)"))
        return NULL;
    return must((void *)arena_intern(arena, at, strcspn(at, ends)));
}

static int32_t number_of(const char *line, const char *key)
{
    const char *at = strstr(line, key);

    if (!at)
        return UNKNOWN;
    at += strlen(key);
    return text_take_number(&at);
}

/* From a list like "gpu:a100:2(IDX:0,2),gpu:1(IDX:3),nic:1". */
static int32_t count_gpus(const char *list)
{
    int64_t count = 0;

    for (const char *at = list; at && (at = strstr(at, "gpu:")); at++) {
        const char *number = memrchr(at, ':', strcspn(at, "(,"));

        if ((at == list || at[-1] == ',') && number++)
            count += max64(text_take_number(&number), 0);
    }
    return (int32_t)min64(count, MAX_GPUS);
}

static bool is_final(const char *state)
{
    return state && text_has_word("COMPLETED CANCELLED FAILED TIMEOUT OUT_OF_MEMORY NODE_FAIL "
                                  "PREEMPTED BOOT_FAIL DEADLINE",
                                  state, strlen(state));
}

/* From "STATUS:SIGNAL", as a shell would give it. */
static int32_t exit_status_of(const char *code)
{
    int32_t signal = code ? number_of(code, ":") : (int32_t)UNKNOWN;

    if (signal == UNKNOWN)
        return UNKNOWN;
    return signal > 0 ? 128 + signal % 128 : number_of(code, "");
}

static const char *array_element_of(struct arena *arena, const char *line)
{
    int32_t array = number_of(line, " ArrayJobId="), index = number_of(line, " ArrayTaskId=");
    char name[32];

    snprintf(name, sizeof name, "%d_%d", array, index);
    return array > 0 && index >= 0 ? must((void *)arena_text(arena, name)) : NULL;
}

/* A job's name, comment and paths may look like fields, so each line is known by its start. */
static void read_job_line(const char *line, struct arena *arena, struct scheduler_verdict *verdict)
{
    if (text_starts_with(line, "     Nodes=")) {
        const char *list = value_of(arena, line, "Nodes=", " ");
        SCOPED(words) hosts = {0};
        int64_t mib = number_of(line, " Mem=");
        struct reservation each = {NULL, mib > 0 ? mib * MIB : UNKNOWN,
                                   count_gpus(value_of(arena, line, " GRES=", " "))};

        hostlist_expand(verdict->reservation_count < MAX_NODES && list ? list : "", &hosts);
        for (size_t i = 0; i < hosts.count && verdict->reservation_count < MAX_NODES; i++) {
            each.host = must((void *)arena_text(arena, hosts.list[i]));
            *XAPPEND(verdict->reservations, verdict->reservation_count) = each;
        }
    } else if (text_starts_with(line, "   NumNodes=")) {
        verdict->cpus =
            (int32_t)min64(max64(verdict->cpus, 0) + number_of(line, " NumCPUs="), INT32_MAX);
    } else if (text_starts_with(line, "   JobState=") && !verdict->state) {
        verdict->state = value_of(arena, line, "JobState=", " ");
        verdict->reason = value_of(arena, line, " Reason=", " ");
    } else if (text_starts_with(line, "   Requeue=") && verdict->restart == UNKNOWN) {
        verdict->restart = number_of(line, " Restarts=");
        if (is_final(verdict->state))
            verdict->exit_status = exit_status_of(value_of(arena, line, " ExitCode=", " "));
    } else if (text_starts_with(line, "   StdErr=") && !verdict->error_file) {
        verdict->error_file = value_of(arena, line, "StdErr=", "");
    } else if (text_starts_with(line, "   Priority=") && !verdict->account) {
        verdict->account = value_of(arena, line, " Account=", " ");
    } else if (text_starts_with(line, "   Partition=") && !verdict->partition) {
        verdict->partition = value_of(arena, line, "Partition=", " ");
    }
}

/* The answer has all the components of a heterogeneous job, which count, and may have the other
 * elements of an array, which do not. */
bool slurm_read_job(char *answer, const char *id, struct arena *arena,
                    struct scheduler_verdict *verdict)
{
    struct scheduler_verdict read = {verdict->name, verdict->enforces, .cpus = UNKNOWN,
                                     .exit_status = UNKNOWN, .restart = UNKNOWN};
    bool is_ours = false;

    for (char *line; (line = strsep(&answer, "\n"));) {
        char *name = text_starts_with(line, "JobId=") ? strstr(line, " JobName=") : NULL;

        if (name) {
            *name = '\0';
            is_ours = text_equal(value_of(arena, line, "JobId=", " "), id) ||
                      text_equal(value_of(arena, line, " HetJobId=", " "), id);
            if (is_ours && !read.job) {
                read.job = must((void *)arena_text(arena, id));
                read.array_element = array_element_of(arena, line);
                read.job_name = value_of(arena, name + 1, "JobName=", "");
            }
        } else if (is_ours) {
            read_job_line(line, arena, &read);
        }
    }
    if (read.job)
        *verdict = read;
    return read.job != NULL;
}

void slurm_forget_environment(void)
{
    static const char kept[] = "SLURM_CONF SLURM_CONF_SERVER SLURM_CLUSTERS SLURM_JWT";
    SCOPED(words) all = {0};

    words_extend(&all, environ);
    for (size_t i = 0; i < all.count; i++) {
        char *name = all.list[i];

        name[strcspn(name, "=")] = '\0';
        if (text_has_word("SLURM SLURMD SRUN SQUEUE", name, strcspn(name, "_")) &&
            !text_has_word(kept, name, strlen(name)))
            unsetenv(name);
    }
}

static bool is_job_id(const char *text)
{
    if (text_take_number(&text) <= 0)
        return false;
    if (*text != '_' && *text != '+')
        return !*text;
    text++;
    return text_take_number(&text) >= 0 && !*text;
}

static bool split_row(char *line, char *fields[static FIELDS])
{
    for (int i = 0; i < NAME; i++)
        fields[i] = strsep(&line, "|");
    fields[NAME] = line;
    return line && *fields[PLAIN_ID] && !fields[PLAIN_ID][strspn(fields[PLAIN_ID], DIGITS)];
}

static int take_row(struct slurm_job *job, const char *id, char *const *row, struct error *error)
{
    const char *state = row[STATE];

    if (strtoul(row[UID], NULL, 10) != getuid())
        return fail(error, "job %s belongs to %s; only its owner can attach to it", id, row[USER]);
    if (text_equal(state, "PENDING"))
        return fail(error, "job %s is pending (%s); attach once it runs", id, row[REASON]);
    if (is_final(state) || text_equal(state, "COMPLETING"))
        return fail(error, "job %s has ended (%s); " SEE_RECORD, id, state, id);
    if (!text_equal(state, "RUNNING"))
        return fail(error, "job %s is not running (%s)", id, state);
    if (hostlist_expand(row[HOSTS], &job->hosts) < 0 || job->hosts.count == 0)
        return fail(error, "cannot read the hosts of job %s: '%.100s'", id, row[HOSTS]);
    job->id = row[PLAIN_ID];
    job->name = row[NAME];
    return 0;
}

int slurm_job_parse(struct slurm_job *job, const char *id, bool is_plain_id, char *answer,
                    struct error *error)
{
    const char *part = NULL;
    char *row[FIELDS];

    for (char *line; (line = strsep(&answer, "\n"));) {
        if (!split_row(line, row))
            continue;
        bool is_part =
            text_starts_with(row[SHOWN_ID], id) && strspn(row[SHOWN_ID] + strlen(id), "_+") > 0;
        if (is_plain_id ? text_equal(row[PLAIN_ID], id) : !is_part)
            return take_row(job, id, row, error);
        if (is_part && (!part || text_equal(row[STATE], "RUNNING")))
            part = row[SHOWN_ID];
    }
    if (part)
        return fail(error, "job %s %s; name one, such as %.40s", id,
                    strchr(part, '+') ? "has several components" : "is an array of jobs", part);
    return fail(error,
                "Slurm knows no job %s: the number is wrong, or it ended a while ago; " SEE_RECORD,
                id, id);
}

/* Before Slurm 22.05, a step with --overlap keeps its GPUs from the job's own steps. */
static bool overlap_shares_gpus(int64_t timeout_ms)
{
    SCOPED(buffer) answer = {0};

    return capture((char *[]){"srun", "--version", NULL}, NULL, timeout_ms, &answer) == 0 &&
           number_of(buffer_text(&answer), " ") >= 22;
}

static void find_reservations(struct slurm_job *job, int64_t timeout_ms)
{
    static struct scheduler_verdict verdict;
    static struct arena texts;
    SCOPED(words) command = {0};
    SCOPED(buffer) answer = {0};

    words_split(&command, SLURM_JOB_COMMAND);
    words_add(&command, "%s", job->id);
    if (capture(command.list, NULL, timeout_ms, &answer) == 0)
        slurm_read_job(answer.data, job->id, &texts, &verdict);
    /* Backwards, as a heterogeneous job's own component comes first. */
    for (size_t i = verdict.reservation_count; i-- > 0;) {
        struct reservation *row = &verdict.reservations[i];

        xtable_put(&job->reservations, row->host, strlen(row->host), row);
    }
}

int slurm_job_find(struct slurm_job *job, const char *id, bool is_plain_id, int64_t timeout_ms,
                   struct error *error)
{
    char *const command[] = {"squeue", "--noheader", "--all",    "--array", "--states=all",
                             FORMAT,   "--jobs",     (char *)id, NULL};
    static struct buffer answer;

    if (!is_job_id(id))
        return fail(error, "'%.60s' is not a job's number, such as 1234 or 1234_5", id);
    int status = capture(command, NULL, timeout_ms, &answer);
    const char *text = buffer_text(&answer);
    if (status == STATUS_NOT_FOUND)
        return fail(error, "cannot ask Slurm about job %s: squeue is not on the PATH", id);
    if (status == UNKNOWN)
        return fail(error, "Slurm did not answer in time about job %s", id);
    if (status != 0 && !strstr(text, "Invalid job id"))
        return fail(error, "cannot ask Slurm about job %s: %.*s", id, (int)strcspn(text, "\n"),
                    text);
    if (slurm_job_parse(job, id, is_plain_id, answer.data, error) < 0)
        return -1;
    if (overlap_shares_gpus(timeout_ms))
        find_reservations(job, timeout_ms);
    return 0;
}

/* The step must hold nothing that a later one of the job could wait for. --overlap shares the CPUs,
 * and --mem=0 is not charged. By default a step would also get the job's GRES, ports from
 * MpiParams, and one of the few network services that a Slingshot card has. It may read only the
 * GPUs that it asks for, and the job's own --gpus-per-task would give it one task's. */
void slurm_step_command(struct words *command, const char *id, const struct words *hosts,
                        int32_t gpus, int64_t timeout_ms)
{
    words_split(command, "srun --overlap --ntasks-per-node=1 --cpus-per-task=1 --mem=0 "
                         "--resv-ports=0 --network=no_vni "
                         "--mpi=none --cpu-bind=none --no-kill --kill-on-bad-exit=0 --wait=0 "
                         "--job-name=memprofile --chdir=/ --export=ALL --input=all --quiet");
    /* Slurm 22.05 refuses --gres if as many of the job's hosts have fewer as the step has hosts,
     * and spreads --gpus unevenly. */
    if (gpus > 0)
        words_add(command, hosts->count > 1 ? "--gres=gpu:%d" : "--gpus=%d", gpus);
    words_split(command, gpus > 0 ? "--gpu-bind=none" : "--gres=none");
    words_add(command, "--jobid=%s", id);
    words_add(command, "--nodes=%zu", hosts->count);
    words_add(command, "--ntasks=%zu", hosts->count);
    words_add(command, "--nodelist=%s", words_join(hosts, ","));
    words_add(command, "--immediate=%lld", (long long)max64(timeout_ms / 1000, 2));
}
