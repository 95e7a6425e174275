#include "accounting/steps.h"

#include <stdlib.h>
#include <string.h>

#include "accounting/rows.h"
#include "base/alloc.h"

/* More traits, of a job. */
enum {
    JOB_IN_FILE = 1 << 8,
    JOB_REPEATED = 1 << 9, /* a requeued job has a row for each attempt */
    JOB_MIXED = 1 << 10,   /* its steps did not all come straight after its row, once each */
    JOB_SHARES_ID = 1 << 11,
    MAX_KEY = 2 * MAX_NAME_LENGTH
};

struct stray_step {
    struct stray_step *next;
    struct launched_step step;
};

/* The steps of one job that did not come straight after its row. */
struct stray {
    struct stray_step *launched;
    int64_t script_bytes;
    struct stray *next;
    int64_t bytes;
    uint32_t line;
    uint16_t traits;
    uint8_t jobs; /* that have its id, up to 2 */
    char key[];   /* the id, and a NUL and the cluster if there is one */
};

static void merge(int64_t *bytes, uint16_t *traits, struct usage usage)
{
    if (usage.bytes > max64(*bytes, 0)) {
        *bytes = usage.bytes;
        *traits = (uint16_t)((*traits & ~USAGE_ADDED) | (usage.traits & USAGE_ADDED));
    }
    if (*traits & usage.traits & USAGE_BATCH)
        *traits |= JOB_MIXED;
    *traits |= (uint16_t)(usage.traits & ~(unsigned)USAGE_ADDED);
}

static void keep_launched(struct steps *steps, const struct launched_step *step)
{
    if (steps->launched_count == steps->launched_room)
        XAPPEND(steps->launched, steps->launched_room);
    steps->launched[steps->launched_count++] = *step;
}

/* Apply the steps that were kept to their job. */
static void sum_up(struct steps *steps, struct accounted_job *job)
{
    uint16_t *traits = &steps->traits[job - steps->list->jobs];

    job->bound = USE_EXACT;
    if (step_sum_apply(job, steps->script_bytes, steps->launched, steps->launched_count))
        *traits |= USAGE_ADDED;
    job->killed |= (*traits & USAGE_KILLED) != 0;
    steps->script_bytes = 0;
    steps->launched_count = 0;
}

void steps_end_job(struct steps *steps)
{
    if (steps->job)
        sum_up(steps, steps->job);
    steps->job = NULL;
}

void steps_add_job(struct steps *steps, const struct accounted_job *job)
{
    steps_end_job(steps);
    steps->job = job_list_add(steps->list, job);
    steps->job->skipped = job->skipped;
    steps->job_id_length = strlen(steps->job->id);
    while (steps->trait_count < steps->list->count)
        XAPPEND(steps->traits, steps->trait_count);
    uint16_t *traits = &steps->traits[steps->job - steps->list->jobs];
    *traits = *traits ? JOB_IN_FILE | JOB_REPEATED : JOB_IN_FILE;
}

static size_t make_key(struct cell id, struct cell cluster, char key[static MAX_KEY])
{
    size_t length = strlen(cell_copy(id, key, MAX_NAME_LENGTH));

    if (cluster.length > 0)
        length += 1 + strlen(cell_copy(cluster, key + length + 1, MAX_NAME_LENGTH));
    return length;
}

static bool is_of_last_job(const struct steps *steps, struct cell id, struct cell cluster)
{
    const struct accounted_job *job = steps->job;

    return job && id.length == steps->job_id_length && memcmp(job->id, id.text, id.length) == 0 &&
           (cluster.length == 0 || !job->cluster ||
            (strlen(job->cluster) == cluster.length &&
             memcmp(job->cluster, cluster.text, cluster.length) == 0));
}

void steps_add(struct steps *steps, struct cell job_id, struct cell cluster, struct usage usage,
               const struct launched_step *step, size_t line)
{
    int64_t script_bytes = usage.traits & USAGE_SCRIPT ? usage.bytes : 0;
    char key[MAX_KEY];

    if (is_of_last_job(steps, job_id, cluster)) {
        merge(&steps->job->used, &steps->traits[steps->job - steps->list->jobs], usage);
        steps->script_bytes = max64(steps->script_bytes, script_bytes);
        if (usage.traits & USAGE_LAUNCHED)
            keep_launched(steps, step);
        return;
    }
    size_t length = make_key(job_id, cluster, key);
    struct stray *stray = table_get(&steps->strays, key, length);
    if (!stray) {
        stray = must(arena_alloc(&steps->arena, offsetof(struct stray, key) + length + 2, 1));
        stray->line = (uint32_t)line;
        memcpy(stray->key, key, length);
        xtable_put(&steps->strays, stray->key, length, stray);
        *(steps->last_stray ? &steps->last_stray->next : &steps->first_stray) = stray;
        steps->last_stray = stray;
    }
    merge(&stray->bytes, &stray->traits, usage);
    stray->script_bytes = max64(stray->script_bytes, script_bytes);
    if (usage.traits & USAGE_LAUNCHED) {
        struct stray_step *kept = must(arena_alloc(&steps->arena, 1, sizeof *kept));

        *kept = (struct stray_step){stray->launched, *step};
        stray->launched = kept;
    }
}

static struct stray *stray_of(const struct steps *steps, size_t position)
{
    const struct accounted_job *job = &steps->list->jobs[position];
    const char *cluster = job->cluster ? job->cluster : "";
    char key[MAX_KEY];

    if (!steps->traits[position])
        return NULL;
    return table_get(&steps->strays, key,
                     make_key((struct cell){job->id, strlen(job->id)},
                              (struct cell){cluster, strlen(cluster)}, key));
}

static void adopt_strays(struct steps *steps)
{
    struct stray *stray;

    for (size_t i = 0; i < steps->trait_count; i++)
        if ((stray = stray_of(steps, i)) && stray->jobs < 2)
            stray->jobs++;
    for (size_t i = 0; i < steps->trait_count; i++) {
        if (!(stray = stray_of(steps, i)))
            continue;
        merge(&steps->list->jobs[i].used, &steps->traits[i],
              (struct usage){stray->bytes, stray->traits});
        steps->traits[i] |= stray->jobs > 1 ? JOB_SHARES_ID : JOB_MIXED;
        steps->script_bytes = stray->script_bytes;
        for (const struct stray_step *kept = stray->launched; kept; kept = kept->next)
            keep_launched(steps, &kept->step);
        sum_up(steps, &steps->list->jobs[i]);
    }
    for (stray = steps->first_stray; stray; stray = stray->next)
        if (stray->jobs == 0)
            job_list_complain(steps->list, steps->input, stray->line,
                              "this is a step of job %.60s, which has no row in the file",
                              stray->key);
}

static const char *doubt_about(unsigned traits)
{
    if (traits & USAGE_BAD)
        return SKIP_BAD_LINE;
    if (traits & USAGE_CUT)
        return "sacct cut its use short";
    if (traits & JOB_SHARES_ID || (traits & JOB_REPEATED && traits & JOB_MIXED))
        return "its id has several rows, and their steps are out of order";
    return NULL;
}

/* Returns the traits that made the use a lower bound, with USAGE_BATCH for one node of several. */
static unsigned complete(struct accounted_job *job, unsigned traits)
{
    const char *doubt = doubt_about(traits);

    if (doubt || job->skipped) {
        /* The next attempt of a requeued job may be in another file. */
        job->earlier_mib = job_need_mib(job);
        job->used = UNKNOWN;
    }
    if (!job->skipped)
        job->skipped = job->reserved <= 0 ? SKIP_NO_RESERVATION
                       : doubt            ? doubt
                       : job->used < 0    ? SKIP_NO_USE
                                          : NULL;
    if (job->skipped)
        return 0;
    unsigned lower = job->bound == USE_LOWER_BOUND ? USAGE_BATCH : traits & USAGE_ONE_TASK;
    job->bound = lower || job->killed   ? USE_LOWER_BOUND
                 : traits & USAGE_ADDED ? USE_UPPER_BOUND
                                        : USE_EXACT;
    return lower;
}

bool steps_finish(struct steps *steps)
{
    unsigned lower = 0, all = 0;
    bool has_use = false;

    steps_end_job(steps);
    if (steps->first_stray)
        adopt_strays(steps);
    for (size_t i = 0; i < steps->trait_count; i++) {
        if (!steps->traits[i])
            continue;
        has_use |= steps->list->jobs[i].used > 0;
        lower |= complete(&steps->list->jobs[i], steps->traits[i]);
        all |= steps->traits[i];
    }
    if (lower & USAGE_BATCH)
        job_list_note(steps->list, "some jobs on several nodes have only a batch step, or smaller "
                                   "steps beside it, so Slurm may have recorded one node's use");
    if (lower & USAGE_ONE_TASK)
        job_list_note(steps->list, "without NTasks or TRESUsageInTot, a step's use is that of its "
                                   "largest task");
    if (all & USAGE_CUT)
        job_list_note(steps->list, "sacct cut some figures to fit their columns; run it with -P");
    free(steps->launched);
    free(steps->traits);
    table_release(&steps->strays);
    arena_release(&steps->arena);
    return has_use;
}
