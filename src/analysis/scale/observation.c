#include "analysis/scale/observation.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/gpu_figures.h"
#include "analysis/stacks/moment.h"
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

/* The figures at the last occurrence of `mark`, or at the last timer for NULL. */
static int choose_snapshot(struct figures *figures, const struct job *job, const char *mark,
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

/* `chosen` is what choosing the figures returned. */
static int check_footprints(const struct figures *figures, const struct job *job, int chosen,
                            enum scale_metric metric, struct error *error)
{
    size_t launches = 0;

    if (!job_is_complete(job))
        return fail(error, "it is incomplete; 'memprofile report' says what is missing");
    if (chosen < 0)
        return -1;
    if (!figures->snapshot && job->ending != ENDING_FINISHED)
        return fail(error, "the job %s, perhaps before its peak",
                    ending_words(job->record, job->ending));
    if (!figures->snapshot && job->unsampled_ranks)
        return fail(error, "the PSS of some of its ranks is not known");
    for (size_t i = 0; !figures->snapshot && i < figures->step_count; i++)
        launches += !text_equal(figures->steps[i]->name, STEP_COMMAND);
    if (launches > 1)
        return fail(error, "it has several launches, so no one size; use --mark, or a snapshot");
    if (figures->ranks.compared == 0)
        return fail(error, "no rank was measured");
    if (metric == SCALE_ANON && mean_rank_anon(figures) == UNKNOWN)
        return fail(error, "it lacks the anonymous part of PSS, which older kernels do not give");
    return 0;
}

static int take_footprints(struct observation *observation, const struct figures *figures,
                           enum scale_metric metric, struct error *error)
{
    take_figures(observation, figures, metric);
    if (metric != SCALE_GPU)
        return 0;
    struct gpu_figures gpu = gpu_figures_of(figures);
    int result = !gpu.exists ? fail(error, "it has no GPU memory")
                 : !amount_is_whole(gpu.mean)
                     ? fail(error, "the GPU memory of some of its ranks is not known")
                     : 0;

    if (result == 0)
        take_gpu(observation, &gpu);
    gpu_figures_release(&gpu);
    return result;
}

static char *name_basis(const struct figures *figures, const char *mark)
{
    if (mark)
        return xasprintf("mark %s", mark);
    if (!figures->snapshot)
        return xstrdup("peak");
    /* Timers fire a little late, and runs that asked for the same time should say the same. */
    return xstrdup(format_duration(figures->time_ms - figures->time_ms % 100).text);
}

/* A run that may have ended before its peak would flatten the law. */
static const char *reason_to_leave_out(const struct job *job, const struct advice *advice)
{
    if (advice->basis == ADVICE_STOPPED && job->stopped_for_memory)
        return "it was stopped for its memory, so it needs more by an unknown amount";
    if (advice->basis == ADVICE_UNSEEN)
        return "part of the job may be unseen";
    if (advice->basis == ADVICE_ATTACHED)
        return "it was watched for only part of its time, so it may need more";
    if (advice->basis == ADVICE_UNFINISHED || advice->basis == ADVICE_GROWING ||
        advice->basis == ADVICE_STOPPED)
        return "it did not finish, so it may need more";
    if (advice->basis == ADVICE_INCOMPLETE || !job_is_complete(job))
        return "it is incomplete; 'memprofile report' says what is missing";
    return advice->need.limit > 0 ? NULL : "it has no request itself, and may have been too short";
}

/* How far a host's ranks, each at its own peak, are above its peak. PSS overstates that, since the
 * first rank to touch shared pages holds them all for a while; RSS does not. */
static int64_t peaks_apart(const struct figures *figures, const struct host_figures *host)
{
    int64_t pss = 0, rss = 0;

    for (const struct node_figures *node = host->nodes; node < host->nodes + host->node_count;
         node++) {
        for (size_t i = 0; i < node->rank_count; i++) {
            struct rank_amount rank = figures_rank(figures, node, i);

            pss = sum_known(pss, max64(rank.pss.bytes, 0));
            rss = sum_known(rss, rank.history->peak.rss);
        }
    }
    const struct moment *peak = &host->series[SERIES_RANKS].peak;
    int64_t apart = pss - max64(peak->pss, 0);

    return max64(rss < 0 || peak->rss < 0 ? apart : min64(apart, rss - peak->rss), 0);
}

/* Whether over a fifth of a host's need may be there once, however many ranks it has. */
static bool is_lopsided(const struct host_figures *host, const struct host_need *need)
{
    double others = (double)host->ranks.compared - 1;

    if (others < 1 || need->rss < 0)
        return true;
    double shared = ((double)need->rss - (double)need->total.bytes) / others -
                    (double)max64(need->reclaimable, 0);
    double excess =
        ((double)host->ranks.max.bytes - (double)host->ranks.mean.bytes) * (1 + 1 / others);

    return (shared > 0 ? shared : 0) + excess + (double)need->unmapped_shared >
           (double)need->total.bytes / 5;
}

static const char *take_need(struct observation *run, const struct figures *figures)
{
    struct advice advice = advice_for(figures);
    size_t fullest = 0;

    run->need = advice.to_cover;
    run->daemons = max64(advice.parts.daemons, 0);
    run->libraries = max64(advice.parts.reclaimable, 0);
    for (size_t i = 0; !figures->snapshot && i < figures->step_count; i++)
        if (figures->steps[i]->ranks.peers > run->ranks)
            run->ranks = figures->steps[i]->ranks.peers;
    run->ranks = run->ranks ? run->ranks : figures->ranks.peers;
    bool is_one_launch = run->ranks == figures->ranks.peers;

    for (const struct host_figures *host = figures->hosts;
         host < figures->hosts + figures->host_count; host++) {
        if (host->ranks.peers == 0)
            continue;
        run->hosts++;
        run->largest_host_memory = max64(run->largest_host_memory, host->memory_bytes);
        fullest = host->ranks.peers > fullest ? host->ranks.peers : fullest;
        if (host->name != advice.need.host)
            continue;
        run->lopsided = is_lopsided(host, &advice.parts);
        run->apart = host->series && is_one_launch ? peaks_apart(figures, host) : 0;
    }
    if (run->hosts == 0)
        return "no rank was measured";
    if (!is_one_launch)
        fullest = (size_t)divide_up((int64_t)run->ranks, (int64_t)run->hosts);
    run->need_shape.ranks = (double)run->ranks;
    run->need_shape.hosts = (double)run->ranks / (double)fullest;
    return reason_to_leave_out(figures->job, &advice);
}

static void take_phases(struct observation *run, const struct figures *figures)
{
    const struct record *record = figures->job->record;
    const struct stacks *chosen[MOST_PHASES];
    size_t count = 1;

    if (figures->snapshot)
        chosen[0] = stacks_of_snapshot(record, figures->snapshot);
    else
        count = stacks_over_time(record, NULL, chosen, MOST_PHASES);
    for (size_t i = 0; i < count; i++)
        if (chosen[i] && chosen[i]->site_count > 0)
            site_list_build(XAPPEND(run->phases, run->phase_count), chosen[i], NULL, BY_LINE);
}

/* The end of the command, from the word that names the ranks' program. */
static char *program_of(const struct record *record)
{
    const char *word = record->run.command, *name = record_program(record);
    size_t wanted = name ? strlen(name) : 0;

    for (size_t length; word && name && (length = text_next_word(&word)) > 0; word += length)
        if (length >= wanted && strncmp(word + length - wanted, name, wanted) == 0 &&
            (length == wanted || word[length - wanted - 1] == '/'))
            return xstrdup(word);
    return NULL;
}

void observation_take(struct observation *observation, const struct record *record,
                      const char *file, const char *mark, enum scale_metric metric)
{
    struct figures figures = {0};
    struct error error;
    struct job job;
    int chosen = 0;

    *observation = (struct observation){
        .file = xstrdup(file),
        .launcher = record->run.launcher ? xstrdup(record->run.launcher) : NULL,
        .program = program_of(record),
        .started_unix_s = record->run.started_unix_s,
        .size = record->run.size,
        .host_memory = UNKNOWN,
        .pss = {UNKNOWN, UNKNOWN, UNKNOWN},
        .need = UNKNOWN};
    if (record->scheduler.name)
        snprintf(observation->scheduler.text, sizeof observation->scheduler.text, "%s",
                 record->scheduler.name);
    job_build(&job, record);
    if (!mark && job.watched && metric != SCALE_ANON)
        figures = figures_at(&job, NULL);
    else
        chosen = choose_snapshot(&figures, &job, mark, &error);
    const char *reason = chosen < 0 ? error.text : take_need(observation, &figures);

    observation->left_out = reason ? xstrdup(reason) : NULL;
    observation->basis = chosen < 0 ? NULL : name_basis(&figures, mark);
    observation->is_moment = figures.snapshot != NULL;
    if (!reason && metric == SCALE_PSS)
        take_phases(observation, &figures);
    if (check_footprints(&figures, &job, chosen, metric, &error) < 0 ||
        take_footprints(observation, &figures, metric, &error) < 0)
        observation->skipped = xstrdup(error.text);
    figures_release(&figures);
    job_release(&job);
}

void observation_release(struct observation *observation)
{
    for (size_t i = 0; i < observation->phase_count; i++)
        site_list_release(&observation->phases[i]);
    free(observation->phases);
    free(observation->file);
    free(observation->launcher);
    free(observation->daemon);
    free(observation->basis);
    free(observation->program);
    free(observation->skipped);
    free(observation->left_out);
    *observation = (struct observation){0};
}
