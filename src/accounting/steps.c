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

/* The steps of one job that did not come straight after its row. */
struct stray {
    struct step_group group;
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

/* Apply steps to their job. */
static void sum_up(struct steps *steps, struct accounted_job *job, const struct step_group *group)
{
    uint16_t *traits = &steps->traits[job - steps->source->list->jobs];

    job->bound = USE_EXACT;
    if (step_sum_apply(job, group))
        *traits |= USAGE_ADDED;
    job->killed |= (*traits & USAGE_KILLED) != 0;
}

void steps_end_job(struct steps *steps)
{
    if (steps->job)
        sum_up(steps, steps->job, &steps->group);
    steps->job = NULL;
    steps->group = (struct step_group){.launched = steps->group.launched};
}

void steps_add_job(struct steps *steps, const struct accounted_job *job)
{
    steps_end_job(steps);
    steps->job = job_list_add(steps->source->list, job);
    steps->job->skipped = job->skipped;
    while (steps->trait_count < steps->source->list->count)
        XAPPEND(steps->traits, steps->trait_count);
    uint16_t *traits = &steps->traits[steps->job - steps->source->list->jobs];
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

    return job && id.length == strlen(job->id) && memcmp(job->id, id.text, id.length) == 0 &&
           (cluster.length == 0 || !job->cluster ||
            (strlen(job->cluster) == cluster.length &&
             memcmp(job->cluster, cluster.text, cluster.length) == 0));
}

static struct stray *add_stray(struct steps *steps, struct cell job_id, struct cell cluster,
                               size_t line)
{
    char key[MAX_KEY];
    size_t length = make_key(job_id, cluster, key);
    struct stray *stray = table_get(&steps->strays, key, length);

    if (stray)
        return stray;
    stray = must(arena_alloc(&steps->arena, offsetof(struct stray, key) + length + 2, 1));
    stray->line = (uint32_t)line;
    xtable_put(&steps->strays, memcpy(stray->key, key, length), length, stray);
    return *XAPPEND(steps->in_order, steps->stray_count) = stray;
}

void steps_add(struct steps *steps, struct cell job_id, struct cell cluster, struct usage usage,
               const struct launched_step *step, size_t line)
{
    struct stray *stray =
        is_of_last_job(steps, job_id, cluster) ? NULL : add_stray(steps, job_id, cluster, line);
    struct step_group *group = stray ? &stray->group : &steps->group;

    if (stray)
        merge(&stray->bytes, &stray->traits, usage);
    else
        merge(&steps->job->used, &steps->traits[steps->job - steps->source->list->jobs], usage);
    if (usage.traits & USAGE_SCRIPT)
        group->script_bytes = max64(group->script_bytes, usage.bytes);
    if (usage.traits & USAGE_LAUNCHED)
        *XAPPEND(group->launched, group->count) = *step;
}

static struct stray *stray_of(const struct steps *steps, size_t position)
{
    const struct accounted_job *job = &steps->source->list->jobs[position];
    char key[MAX_KEY];

    if (!steps->traits[position])
        return NULL;
    return table_get(&steps->strays, key, make_key(cell_of(job->id), cell_of(job->cluster), key));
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
        merge(&steps->source->list->jobs[i].used, &steps->traits[i],
              (struct usage){stray->bytes, stray->traits});
        steps->traits[i] |= stray->jobs > 1 ? JOB_SHARES_ID : JOB_MIXED;
        sum_up(steps, &steps->source->list->jobs[i], &stray->group);
    }
    for (size_t i = 0; i < steps->stray_count; i++) {
        stray = steps->in_order[i];
        if (stray->jobs == 0)
            source_complain(steps->source, stray->line,
                            "this is a step of job %.60s, which has no row in the file",
                            stray->key);
        free(stray->group.launched);
    }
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
    if (steps->stray_count > 0)
        adopt_strays(steps);
    for (size_t i = 0; i < steps->trait_count; i++) {
        if (!steps->traits[i])
            continue;
        has_use |= steps->source->list->jobs[i].used > 0;
        lower |= complete(&steps->source->list->jobs[i], steps->traits[i]);
        all |= steps->traits[i];
    }
    if (lower & USAGE_BATCH)
        job_list_note(steps->source->list,
                      "some jobs on several nodes have only a batch step, or smaller "
                      "steps beside it, so Slurm may have recorded one node's use");
    if (lower & USAGE_ONE_TASK)
        job_list_note(steps->source->list,
                      "without NTasks or TRESUsageInTot, a step's use is that of its "
                      "largest task");
    if (all & USAGE_CUT)
        job_list_note(steps->source->list,
                      "sacct cut some figures to fit their columns; run it with -P");
    free(steps->group.launched);
    free(steps->in_order);
    free(steps->traits);
    table_release(&steps->strays);
    arena_release(&steps->arena);
    return has_use;
}
