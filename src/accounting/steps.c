/* Steps follow their job's row as sacct prints them, but may be anywhere once a spreadsheet has
 * sorted the file. */
#include <stdlib.h>

#include "accounting/slurm.h"
#include "base/alloc.h"

/* More traits, of a job. */
enum {
    JOB_IN_FILE = 1 << 9,
    JOB_REPEATED = 1 << 10, /* a requeued job has a row for each attempt */
    JOB_MIXED = 1 << 11,    /* its steps did not all come straight after its row, once each */
    JOB_SHARES_ID = 1 << 12,
    MAX_KEY = 2 * MAX_NAME_LENGTH
};

/* The steps of one job that did not come straight after its row. */
struct stray {
    struct step_group group;
    uint32_t line;
    uint32_t jobs; /* that have its id */
    char key[];    /* the id and the cluster, each with its NUL */
};

struct steps {
    struct accounted_job *job; /* of the last job row, or NULL */
    struct step_group group;   /* the steps that have followed that row */
    uint16_t *traits;          /* for each of the list's jobs */
    size_t trait_count;
    struct keyed_list strays;
    bool has_any;
};

static struct steps *steps_of(struct source *source)
{
    return source->steps ? source->steps : (source->steps = xcalloc(1, sizeof *source->steps));
}

/* The traits of two sets of steps together. */
static uint16_t merged(unsigned traits, unsigned others, bool others_use_more)
{
    unsigned added = (others_use_more ? others : traits) & STEP_ADDED;

    return (uint16_t)(((traits | others) & ~(unsigned)STEP_ADDED) | added |
                      (traits & others & STEP_BATCH ? JOB_MIXED : 0));
}

static void apply(struct source *source, struct accounted_job *job, const struct step_group *group)
{
    uint16_t *traits = &source->steps->traits[job - source->list->jobs];
    bool is_larger = group->bytes > max64(job->used, 0);

    *traits = merged(*traits, group->traits, is_larger);
    job->used = is_larger ? group->bytes : job->used;
    job->bound = USE_EXACT;
    if (step_sum_apply(job, group))
        *traits |= STEP_ADDED;
    job->killed |= (*traits & STEP_KILLED) != 0;
}

void steps_add_job(struct source *source, struct accounted_job *job)
{
    struct steps *steps = steps_of(source);

    if (steps->job)
        apply(source, steps->job, &steps->group);
    steps->group = (struct step_group){.launched = steps->group.launched};
    if (!(steps->job = job ? source_add_job(source, job) : NULL))
        return;
    steps->job->skipped = job->skipped;
    while (steps->trait_count < source->list->count)
        XAPPEND(steps->traits, steps->trait_count);
    uint16_t *traits = &steps->traits[steps->job - source->list->jobs];
    *traits = *traits ? JOB_IN_FILE | JOB_REPEATED : JOB_IN_FILE;
}

const char *steps_last_job(struct source *source)
{
    return steps_of(source)->job ? source->steps->job->id : "";
}

static size_t make_key(const char *id, const char *cluster, char key[static MAX_KEY])
{
    size_t length = strlen(cell_copy(cell_of(id), key, MAX_NAME_LENGTH)) + 1;

    return length + strlen(cell_copy(cell_of(cluster), key + length, MAX_NAME_LENGTH)) + 1;
}

void steps_add(struct source *source, const struct slurm_step *step)
{
    const char *id = source->values[ROLE_ID], *cluster = source->values[ROLE_CLUSTER];
    struct steps *steps = steps_of(source);
    struct step_group *group = &steps->group;
    char key[MAX_KEY];

    if (strcmp(steps_last_job(source), id) != 0 ||
        (*cluster && steps->job->cluster && strcmp(steps->job->cluster, cluster) != 0)) {
        struct stray *stray =
            keyed_item(&steps->strays, key, make_key(id, cluster, key), sizeof *stray);

        stray->line = stray->line ? stray->line : (uint32_t)source->line;
        group = &stray->group;
    }
    steps->has_any = true;
    group->traits = merged(group->traits, step->traits, step->bytes > group->bytes);
    group->bytes = max64(group->bytes, step->bytes);
    if (step->traits & STEP_SCRIPT)
        group->script_bytes = max64(group->script_bytes, step->bytes);
    if (step->traits & STEP_LAUNCHED)
        *XAPPEND(group->launched, group->count) = *step;
}

static struct stray *stray_of(const struct source *source, size_t position)
{
    const struct accounted_job *job = &source->list->jobs[position];
    char key[MAX_KEY];

    if (!source->steps->traits[position])
        return NULL;
    return table_get(&source->steps->strays.index, key, make_key(job->id, job->cluster, key));
}

static void adopt_strays(struct source *source)
{
    struct steps *steps = source->steps;
    struct stray *stray;

    for (size_t i = 0; i < steps->trait_count; i++)
        if ((stray = stray_of(source, i)))
            stray->jobs++;
    for (size_t i = 0; i < steps->trait_count; i++) {
        if (!(stray = stray_of(source, i)))
            continue;
        steps->traits[i] |= stray->jobs > 1 ? JOB_SHARES_ID : JOB_MIXED;
        apply(source, &source->list->jobs[i], &stray->group);
    }
    for (size_t i = 0; i < steps->strays.count; i++) {
        stray = steps->strays.items[i];
        if (stray->jobs == 0)
            source_complain(source, stray->line,
                            "this is a step of job %.60s, which has no row in the file",
                            stray->key);
        free(stray->group.launched);
    }
    keyed_list_release(&steps->strays);
}

/* Returns the traits that made the use a lower bound, with STEP_BATCH for one node of several. */
static unsigned complete(struct accounted_job *job, unsigned traits)
{
    bool is_muddled = traits & JOB_SHARES_ID || (traits & JOB_REPEATED && traits & JOB_MIXED);
    const char *doubt = traits & STEP_BAD   ? SKIP_BAD_LINE
                        : traits & STEP_CUT ? "sacct cut its use short"
                        : is_muddled ? "its id has several rows, and their steps are out of order"
                                     : NULL;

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
    unsigned lower = job->bound == USE_LOWER_BOUND ? STEP_BATCH : traits & STEP_ONE_TASK;
    job->bound = lower || job->killed  ? USE_LOWER_BOUND
                 : traits & STEP_ADDED ? USE_UPPER_BOUND
                                       : USE_EXACT;
    return lower;
}

void steps_finish(struct source *source)
{
    struct steps *steps = steps_of(source);
    struct job_list *list = source->list;
    unsigned lower = 0, all = 0;

    steps_add_job(source, NULL);
    if (steps->strays.count > 0)
        adopt_strays(source);
    for (size_t i = 0; i < steps->trait_count; i++) {
        if (!steps->traits[i])
            continue;
        lower |= complete(&list->jobs[i], steps->traits[i]);
        all |= steps->traits[i];
    }
    if (lower & STEP_BATCH)
        job_list_note(list, "some jobs on several nodes have only a batch step, or smaller steps "
                            "beside it, so Slurm may have recorded one node's use");
    if (lower & STEP_ONE_TASK)
        job_list_note(list,
                      "without NTasks or TRESUsageInTot, a step's use is that of its largest task");
    if (all & STEP_CUT)
        job_list_note(list, "sacct cut some figures to fit their columns; run it with -P");
    if (source->unfinished_count < source->job_count && !steps->has_any)
        job_list_note(list, "%s has no steps, and only steps have a use; run sacct without -X",
                      input_name(source->input));
    free(steps->group.launched);
    free(steps->traits);
    free(steps);
}
