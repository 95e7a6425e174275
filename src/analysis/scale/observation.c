#include "analysis/scale/observation.h"

#include <stdlib.h>

#include "analysis/gpu_figures.h"
#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

static int64_t anon_of(const struct usage *usage)
{
    return usage->state == PROCESS_READ ? usage->memory.pss_anon : UNKNOWN;
}

static int64_t rank_anon(const struct rank_amount *rank)
{
    struct usage usage = rank_usage(rank);

    return anon_of(&usage);
}

static int64_t daemons_anon(const struct host_figures *host)
{
    int64_t total = 0;

    for (size_t i = 0; i < host->node_count; i++)
        if (host->nodes[i].counts_daemon)
            total = sum_known(total, anon_of(&host->nodes[i].reading->daemon));
    return total;
}

static int64_t mean_rank_anon(const struct figures *figures)
{
    int64_t total = 0;

    for (size_t i = 0; i < figures->node_count; i++) {
        for (size_t j = 0; j < figures->nodes[i].rank_count; j++) {
            struct rank_amount rank = figures_rank(figures, &figures->nodes[i], j);

            if (rank.is_peer)
                total = sum_known(total, rank_anon(&rank));
        }
    }
    return total == UNKNOWN ? UNKNOWN : total / (int64_t)figures->ranks.compared;
}

/* With agents, node 0 has no daemon: the launcher is the command that it follows. */
static int64_t launcher_pss(const struct figures *figures, const struct node_figures *node,
                            enum scale_metric metric)
{
    if (node->node->daemon_name)
        return metric == SCALE_ANON ? anon_of(&node->reading->daemon) : node->daemon.bytes;
    for (size_t i = 0; i < node->rank_count; i++) {
        struct rank_amount rank = figures_rank(figures, node, i);

        if (!rank.is_peer)
            return metric == SCALE_ANON ? rank_anon(&rank) : rank.pss.bytes;
    }
    return UNKNOWN;
}

/* Take the launcher, if it is on this host. Returns the name of the host's daemon; NULL if it has
 * none, or the launcher is one, as mpirun is on its own host. */
static const char *take_launcher(struct observation *observation, const struct figures *figures,
                                 const struct host_figures *host, enum scale_metric metric)
{
    const char *daemon = NULL;
    bool launcher_is_daemon = false;

    for (size_t i = 0; i < host->node_count; i++) {
        const struct node *node = host->nodes[i].node;

        if (node->id == 0) {
            observation->pss[SUBJECT_LAUNCHER] = launcher_pss(figures, &host->nodes[i], metric);
            observation->launcher_has_ranks = host->ranks.compared > 0;
            launcher_is_daemon = node->daemon_name != NULL;
        } else if (node->daemon_name) {
            daemon = node->daemon_name;
        }
    }
    return launcher_is_daemon ? NULL : daemon;
}

static void take_figures(struct observation *observation, const struct figures *figures,
                         enum scale_metric metric)
{
    size_t ranks_on_last = 0;
    int64_t daemons = 0;
    int64_t daemon_total = 0;

    for (size_t i = 0; i < figures->host_count; i++) {
        const struct host_figures *host = &figures->hosts[i];
        const char *daemon = take_launcher(observation, figures, host, metric);
        size_t ranks = host->ranks.compared;

        if (ranks == 0)
            continue;
        observation->shape.hosts++;
        observation->shape.ranks += (double)ranks;
        observation->uneven |= ranks_on_last && ranks_on_last != ranks;
        ranks_on_last = ranks;
        if (host->memory_bytes > 0 &&
            (observation->host_memory == UNKNOWN || host->memory_bytes < observation->host_memory))
            observation->host_memory = host->memory_bytes;
        if (!daemon)
            continue;
        if (daemons++ == 0)
            observation->daemon = xstrdup(daemon);
        int64_t held = metric == SCALE_ANON ? daemons_anon(host) : host->daemons.total.bytes;

        daemon_total = sum_known(daemon_total, host->daemons.total.partial ? UNKNOWN : held);
    }
    if (daemons && daemon_total != UNKNOWN)
        observation->pss[SUBJECT_DAEMON] = daemon_total / daemons;
    observation->pss[SUBJECT_RANK] =
        metric == SCALE_ANON ? mean_rank_anon(figures) : figures->ranks.mean.bytes;
}

/* In place of the PSS that was taken. */
static void take_gpu(struct observation *observation, const struct gpu_figures *gpu)
{
    int64_t memory = 0;

    observation->pss[SUBJECT_DAEMON] = observation->pss[SUBJECT_LAUNCHER] = UNKNOWN;
    observation->pss[SUBJECT_RANK] = gpu->mean.bytes;
    observation->host_memory = UNKNOWN;
    for (size_t i = 0; i < gpu->device_count; i++) {
        memory = sum_known(memory, gpu->devices[i].memory);
        if (i + 1 < gpu->device_count && gpu->devices[i + 1].host == gpu->devices[i].host)
            continue;
        if (memory > 0 &&
            (observation->host_memory == UNKNOWN || memory < observation->host_memory))
            observation->host_memory = memory;
        memory = 0;
    }
}

int choose_snapshot(struct figures *figures, const struct job *job, const char *mark,
                    struct error *error)
{
    const struct record *record = job->record;

    for (size_t i = record->snapshot_count; i-- > 0;) {
        if (!text_equal(record->snapshots[i].round.mark, mark))
            continue;
        *figures = figures_at(job, &record->snapshots[i]);
        size_t absent = figures->ranks.count - figures->ranks.read;

        return absent ? fail(error, "%zu of its ranks had ended before the snapshot", absent) : 0;
    }
    if (mark)
        return fail(error, "it has no mark '%s'", mark);
    if (job->watched)
        return fail(error,
                    "its peaks lack the anonymous part of PSS; run with --at, or use --mark");
    return fail(error, "it has no timed snapshot and was not watched%s",
                record->snapshot_count ? "; choose one of its marks with --mark" : "");
}

static int choose_peak(struct figures *figures, const struct job *job, struct error *error)
{
    size_t launches = 0;

    if (job->ending != ENDING_FINISHED)
        return fail(error, "the job %s, perhaps before its peak",
                    ending_words(job->record, job->ending));
    *figures = figures_at(job, NULL);
    if (job->unsampled_ranks)
        return fail(error, "the PSS of some of its ranks is not known");
    for (size_t i = 0; i < figures->step_count; i++)
        launches += !text_equal(figures->steps[i]->name, STEP_COMMAND);
    if (launches > 1)
        return fail(error, "it has several launches, so no one size; use --mark, or a snapshot");
    return 0;
}

static int choose_point(struct figures *figures, const struct job *job, const char *mark,
                        enum scale_metric metric, struct error *error)
{
    if (!job_is_complete(job))
        return fail(error, "it is incomplete; 'memprofile report' says what is missing");
    if ((!mark && job->watched && metric != SCALE_ANON
             ? choose_peak(figures, job, error)
             : choose_snapshot(figures, job, mark, error)) < 0)
        return -1;
    if (figures->ranks.compared == 0)
        return fail(error, "no rank was measured");
    if (metric == SCALE_ANON && mean_rank_anon(figures) == UNKNOWN)
        return fail(error, "it lacks the anonymous part of PSS, which older kernels do not give");
    return 0;
}

char *name_basis(const struct figures *figures, const char *mark)
{
    if (mark)
        return xasprintf("mark %s", mark);
    if (!figures->snapshot)
        return xstrdup("peak");
    /* Timers fire a little late, and runs that asked for the same time should say the same. */
    return xstrdup(format_duration(figures->time_ms - figures->time_ms % 100).text);
}

int observation_take(struct observation *observation, const struct record *record, const char *file,
                     const char *mark, enum scale_metric metric, struct error *error)
{
    struct figures figures = {0};
    struct gpu_figures gpu = {0};
    struct job job;

    job_build(&job, record);
    int result = choose_point(&figures, &job, mark, metric, error);
    if (result == 0 && metric == SCALE_GPU) {
        gpu = gpu_figures_of(&figures);
        if (!gpu.exists)
            result = fail(error, "it has no GPU memory");
        else if (!amount_is_whole(gpu.mean))
            result = fail(error, "the GPU memory of some of its ranks is not known");
    }
    if (result == 0) {
        *observation = (struct observation){
            .file = xstrdup(file),
            .launcher = record->run.launcher ? xstrdup(record->run.launcher) : NULL,
            .basis = name_basis(&figures, mark),
            .started_unix_s = record->run.started_unix_s,
            .size = record->run.size,
            .host_memory = UNKNOWN,
            .pss = {UNKNOWN, UNKNOWN, UNKNOWN}};
        take_figures(observation, &figures, metric);
        if (metric == SCALE_GPU)
            take_gpu(observation, &gpu);
    }
    gpu_figures_release(&gpu);
    figures_release(&figures);
    job_release(&job);
    return result;
}

void observation_release(struct observation *observation)
{
    free(observation->file);
    free(observation->launcher);
    free(observation->daemon);
    free(observation->basis);
    *observation = (struct observation){0};
}
