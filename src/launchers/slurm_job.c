#include "launchers/slurm_job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/capture.h"
#include "base/hostlist.h"
#include "base/text.h"

#define DIGITS "0123456789"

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
    if (text_has_word("COMPLETED COMPLETING CANCELLED FAILED TIMEOUT OUT_OF_MEMORY NODE_FAIL "
                      "PREEMPTED BOOT_FAIL DEADLINE",
                      state, strlen(state)))
        return fail(error, "job %s has ended (%s); 'memprofile efficiency' reads what sacct kept",
                    id, state);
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
    return fail(error, "Slurm knows no job %s: the number is wrong, or it ended a while ago", id);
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
    buffer_release(&answer);
    return result;
}

void slurm_job_release(struct slurm_job *job)
{
    free(job->id);
    free(job->name);
    words_release(&job->hosts);
    *job = (struct slurm_job){0};
}

/* The step must hold nothing that a later one of the job could wait for. --overlap shares the CPUs,
 * and --mem=0 is not charged. By default a step would also get the job's GRES, ports from
 * MpiParams, and one of the few network services that a Slingshot card has. */
void slurm_step_command(struct words *command, const char *id, const struct words *hosts,
                        int64_t timeout_ms)
{
    struct buffer list = {0};

    for (size_t i = 0; i < hosts->count; i++)
        buffer_printf(&list, "%s%s", i ? "," : "", hosts->list[i]);
    words_split(command, "srun --overlap --ntasks-per-node=1 --cpus-per-task=1 --mem=0 --gres=none "
                         "--resv-ports=0 --network=no_vni "
                         "--mpi=none --cpu-bind=none --no-kill --kill-on-bad-exit=0 --wait=0 "
                         "--job-name=memprofile --chdir=/ --export=ALL --input=all --quiet");
    words_add(command, "--jobid=%s", id);
    words_add(command, "--nodes=%zu", hosts->count);
    words_add(command, "--ntasks=%zu", hosts->count);
    words_add(command, "--nodelist=%s", buffer_text(&list));
    words_add(command, "--immediate=%lld", (long long)max64(timeout_ms / 1000, 2));
    buffer_release(&list);
}
