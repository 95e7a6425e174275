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

struct host_group {
    struct arena *arena;
    struct scheduler_verdict *verdict;
    struct reservation each;
};

static bool reserve_host(void *context, const char *host)
{
    struct host_group *group = context;

    group->each.host = must((void *)arena_text(group->arena, host));
    if (group->verdict->reservation_count < MAX_NODES)
        *XAPPEND(group->verdict->reservations, group->verdict->reservation_count) = group->each;
    return group->verdict->reservation_count < MAX_NODES;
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
        const char *hosts = value_of(arena, line, "Nodes=", " ");
        int64_t mib = number_of(line, " Mem=");
        struct reservation each = {NULL, mib > 0 ? mib * MIB : UNKNOWN,
                                   count_gpus(value_of(arena, line, " GRES=", " "))};

        hostlist_each(hosts ? hosts : "", reserve_host, &(struct host_group){arena, verdict, each});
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
    static const char *const prefixes[] = {"SLURM_", "SLURMD_", "SRUN_", "SQUEUE_"};
    static const char kept[] = "SLURM_CONF SLURM_CONF_SERVER SLURM_CLUSTERS SLURM_JWT";
    struct words names = {0};

    for (char **entry = environ; *entry; entry++) {
        size_t length = strcspn(*entry, "=");

        for (size_t i = 0; i < COUNT_OF(prefixes); i++)
            if (text_starts_with(*entry, prefixes[i]) && !text_has_word(kept, *entry, length))
                words_add(&names, "%.*s", (int)length, *entry);
    }
    for (size_t i = 0; i < names.count; i++)
        unsetenv(names.list[i]);
    words_release(&names);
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

static bool add_host(void *context, const char *host)
{
    words_add(context, "%s", host);
    return true;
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
    if (hostlist_each(row[HOSTS], add_host, &job->hosts) < 0 || job->hosts.count == 0)
        return fail(error, "cannot read the hosts of job %s: '%.100s'", id, row[HOSTS]);
    job->id = xstrdup(row[PLAIN_ID]);
    job->name = xstrdup(row[NAME]);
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
    struct buffer answer = {0};
    bool shares = capture((char *[]){"srun", "--version", NULL}, NULL, timeout_ms, &answer) == 0 &&
                  number_of(buffer_text(&answer), " ") >= 22;

    buffer_release(&answer);
    return shares;
}

static void find_gpus(struct slurm_job *job, int64_t timeout_ms)
{
    struct scheduler_verdict verdict = {0};
    struct words command = {0};
    struct buffer answer = {0};

    words_split(&command, SLURM_JOB_COMMAND);
    words_add(&command, "%s", job->id);
    if (capture(command.list, NULL, timeout_ms, &answer) == 0)
        slurm_read_job(answer.data, job->id, &job->arena, &verdict);
    /* Backwards, as a heterogeneous job's own component comes first. */
    for (size_t i = verdict.reservation_count; i-- > 0;) {
        const struct reservation *row = &verdict.reservations[i];
        int32_t *gpus = must(arena_alloc(&job->arena, 1, sizeof *gpus));

        *gpus = row->gpus;
        xtable_put(&job->gpus, row->host, strlen(row->host), gpus);
    }
    free(verdict.reservations);
    buffer_release(&answer);
    words_release(&command);
}

int32_t slurm_job_gpus(const struct slurm_job *job, const char *host)
{
    const int32_t *gpus = table_get(&job->gpus, host, strlen(host));

    return gpus ? *gpus : 0;
}

int slurm_job_find(struct slurm_job *job, const char *id, bool is_plain_id, int64_t timeout_ms,
                   struct error *error)
{
    char *const command[] = {"squeue", "--noheader", "--all",    "--array", "--states=all",
                             FORMAT,   "--jobs",     (char *)id, NULL};
    struct buffer answer = {0};
    int result;

    *job = (struct slurm_job){0};
    if (!is_job_id(id))
        return fail(error, "'%.60s' is not a job's number, such as 1234 or 1234_5", id);
    int status = capture(command, NULL, timeout_ms, &answer);
    const char *text = buffer_text(&answer);
    if (status == STATUS_NOT_FOUND)
        result = fail(error, "cannot ask Slurm about job %s: squeue is not on the PATH", id);
    else if (status == UNKNOWN)
        result = fail(error, "Slurm did not answer in time about job %s", id);
    else if (status != 0 && !strstr(text, "Invalid job id"))
        result =
            fail(error, "cannot ask Slurm about job %s: %.*s", id, (int)strcspn(text, "\n"), text);
    else
        result = slurm_job_parse(job, id, is_plain_id, answer.data, error);
    if (result == 0 && overlap_shares_gpus(timeout_ms))
        find_gpus(job, timeout_ms);
    buffer_release(&answer);
    return result;
}

void slurm_job_release(struct slurm_job *job)
{
    free(job->id);
    free(job->name);
    words_release(&job->hosts);
    table_release(&job->gpus);
    arena_release(&job->arena);
    *job = (struct slurm_job){0};
}

/* The step must hold nothing that a later one of the job could wait for. --overlap shares the CPUs,
 * and --mem=0 is not charged. By default a step would also get the job's GRES, ports from
 * MpiParams, and one of the few network services that a Slingshot card has. It may read only the
 * GPUs that it asks for, and the job's own --gpus-per-task would give it one task's. */
void slurm_step_command(struct words *command, const char *id, const struct words *hosts,
                        int32_t gpus, int64_t timeout_ms)
{
    struct buffer list = {0};

    for (size_t i = 0; i < hosts->count; i++)
        buffer_printf(&list, "%s%s", i ? "," : "", hosts->list[i]);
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
    words_add(command, "--nodelist=%s", buffer_text(&list));
    words_add(command, "--immediate=%lld", (long long)max64(timeout_ms / 1000, 2));
    buffer_release(&list);
}
