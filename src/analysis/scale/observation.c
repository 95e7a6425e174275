#include "analysis/scale/observation.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/gpu_figures.h"
#include "analysis/stacks/moment.h"
#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

#define INCOMPLETE "it is incomplete; 'memprofile report' says what is missing"

const char *const scale_metric_names[] = {
    [SCALE_PSS] = "pss", [SCALE_ANON] = "anon", [SCALE_GPU] = "gpu", NULL};

static const char *keep(struct arena *arena, const char *text)
{
    return text ? must((void *)arena_text(arena, text)) : NULL;
}

static int64_t anon_of(struct usage usage)
{
    return usage.state == PROCESS_READ ? usage.memory.pss_anon : UNKNOWN;
}

/* Add a node's ranks to the run's total. Node 0 is the launcher; with agents it has no daemon, and
 * the launcher is the command that it follows. */
static void add_node(struct observation *run, const struct figures *figures,
                     const struct node_figures *node, bool is_anon)
{
    bool is_launcher = node->node->id == 0;

    if (is_launcher && node->node->daemon_name)
        run->pss[SUBJECT_LAUNCHER] = is_anon ? anon_of(node->reading->daemon) : node->daemon.bytes;
    for (size_t i = 0; i < node->rank_count; i++) {
        struct rank_amount rank = figures_rank(figures, node, i);
        int64_t bytes = is_anon ? anon_of(*rank.usage) : rank.pss.bytes;

        if (rank.is_peer)
            run->pss[SUBJECT_RANK] = sum_known(run->pss[SUBJECT_RANK], bytes);
        else if (is_launcher && !node->node->daemon_name && run->pss[SUBJECT_LAUNCHER] == UNKNOWN)
            run->pss[SUBJECT_LAUNCHER] = bytes;
    }
}

static void take_footprints(struct observation *run, const struct figures *figures, bool is_anon)
{
    int64_t daemons = 0, daemon_total = 0;

    run->pss[SUBJECT_RANK] = 0;
    for (const struct host_figures *host = figures->hosts;
         host < figures->hosts + figures->host_count; host++) {
        const char *daemon = NULL;
        bool launcher_is_daemon = false; /* as mpirun is on its own host */
        int64_t held = is_anon ? 0 : host->daemons.total.bytes;

        for (const struct node_figures *at = host->nodes; at < host->nodes + host->node_count;
             at++) {
            add_node(run, figures, at, is_anon);
            if (at->node->id == 0 && run->pss[SUBJECT_LAUNCHER] != UNKNOWN)
                run->placement =
                    host->ranks.peers ? "ranks beside the launcher" : "the launcher alone";
            launcher_is_daemon |= at->node->id == 0 && at->node->daemon_name;
            daemon = at->node->daemon_name ? at->node->daemon_name : daemon;
            if (is_anon && at->counts_daemon)
                held = sum_known(held, anon_of(at->reading->daemon));
        }
        if (host->ranks.peers == 0 || !daemon || launcher_is_daemon)
            continue;
        run->daemon = daemons++ ? run->daemon : daemon;
        daemon_total = sum_known(daemon_total, host->daemons.total.partial ? UNKNOWN : held);
    }
    if (daemons && daemon_total != UNKNOWN)
        run->pss[SUBJECT_DAEMON] = daemon_total / daemons;
    if (run->pss[SUBJECT_RANK] != UNKNOWN)
        run->pss[SUBJECT_RANK] /= (int64_t)figures->ranks.peers;
}

/* In place of the PSS that was taken. Returns why it cannot be, or NULL. */
static const char *take_gpu(struct observation *run, const struct figures *figures)
{
    struct gpu_figures gpu = gpu_figures_of(figures);
    const char *fault = !gpu.exists ? "it has no GPU memory"
                        : !amount_is_whole(gpu.mean)
                            ? "the GPU memory of some of its ranks is not known"
                            : NULL;
    int64_t memory = 0;

    run->pss[SUBJECT_DAEMON] = run->pss[SUBJECT_LAUNCHER] = UNKNOWN;
    run->pss[SUBJECT_RANK] = gpu.mean.bytes;
    run->placement = NULL;
    run->host_memory = 0;
    for (size_t i = 0; i < gpu.device_count; i++) {
        memory = sum_known(memory, gpu.devices[i].memory);
        if (i + 1 < gpu.device_count && gpu.devices[i + 1].host == gpu.devices[i].host)
            continue;
        run->host_memory = max64(run->host_memory, memory);
        memory = 0;
    }
    gpu_figures_release(&gpu);
    return fault;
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

/* Take the footprints, or else say why the run has none. */
static int try_footprints(struct observation *run, const struct figures *figures,
                          enum scale_metric metric, struct error *error)
{
    const struct job *job = figures->job;
    size_t launches = 0;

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
    take_footprints(run, figures, metric == SCALE_ANON);
    const char *fault = metric == SCALE_GPU ? take_gpu(run, figures) : NULL;

    if (metric == SCALE_ANON && run->pss[SUBJECT_RANK] == UNKNOWN)
        fault = "it lacks the anonymous part of PSS, which older kernels do not give";
    return fault ? fail(error, "%s", fault) : 0;
}

static const char *name_basis(const struct figures *figures, const char *mark, struct arena *arena)
{
    /* Timers fire a little late, and runs that asked for the same time should say the same. */
    struct label time = format_duration(figures->time_ms - figures->time_ms % 100);
    char *basis = xasprintf("%s%s", mark ? "mark " : "", mark ? mark : time.text);
    const char *kept = figures->snapshot ? keep(arena, basis) : "peak";

    free(basis);
    return kept;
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
        return INCOMPLETE;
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
    size_t ranks = 0, fullest = 0, hosts = figures->hosts_with_peers;

    run->need = advice.to_cover;
    run->daemons = max64(advice.parts.daemons, 0);
    run->libraries = max64(advice.parts.reclaimable, 0);
    if (hosts == 0)
        return "no rank was measured";
    for (size_t i = 0; !figures->snapshot && i < figures->step_count; i++)
        if (figures->steps[i]->ranks.peers > ranks)
            ranks = figures->steps[i]->ranks.peers;
    ranks = ranks ? ranks : figures->ranks.peers;
    bool is_one_launch = ranks == figures->ranks.peers;

    for (const struct host_figures *host = figures->hosts;
         host < figures->hosts + figures->host_count; host++) {
        if (host->ranks.peers == 0)
            continue;
        run->host_memory = max64(run->host_memory, host->memory_bytes);
        fullest = host->ranks.peers > fullest ? host->ranks.peers : fullest;
        if (host->name != advice.need.host)
            continue;
        run->lopsided = is_lopsided(host, &advice.parts);
        run->apart = host->series && is_one_launch ? peaks_apart(figures, host) : 0;
    }
    if (!is_one_launch)
        fullest = (size_t)divide_up((int64_t)ranks, (int64_t)hosts);
    run->shape = run->need_shape = (struct shape){(double)hosts, (double)ranks, 1};
    run->need_shape.hosts = (double)ranks / (double)fullest;
    run->uneven = fullest * hosts != ranks;
    return reason_to_leave_out(figures->job, &advice);
}

static void take_phases(struct observation *run, const struct figures *figures, struct arena *arena)
{
    const struct record *record = figures->job->record;
    const struct stacks *chosen[MOST_PHASES];
    size_t count = 1;

    if (figures->snapshot)
        chosen[0] = stacks_of_snapshot(record, figures->snapshot);
    else
        count = stacks_over_time(record, NULL, chosen, MOST_PHASES);
    run->phases = must(arena_alloc(arena, count, sizeof *run->phases));
    for (size_t i = 0; i < count; i++)
        if (chosen[i] && chosen[i]->site_count > 0)
            site_list_build(&run->phases[run->phase_count++], chosen[i], NULL, BY_LINE);
}

/* The end of the command, from the word that names the ranks' program. */
static const char *program_of(const struct record *record)
{
    const char *word = record->run.command, *name = record_program(record);
    size_t wanted = name ? strlen(name) : 0;

    for (size_t length; word && name && (length = text_next_word(&word)) > 0; word += length)
        if (length >= wanted && strncmp(word + length - wanted, name, wanted) == 0 &&
            (length == wanted || word[length - wanted - 1] == '/'))
            return word;
    return NULL;
}

void observation_take(struct observation *run, const struct record *record, const char *mark,
                      enum scale_metric metric, struct arena *arena)
{
    struct figures figures = {0};
    struct error error;
    struct job job;

    *run = (struct observation){.launcher = keep(arena, record->run.launcher),
                                .scheduler = keep(arena, record->scheduler.name),
                                .program = keep(arena, program_of(record)),
                                .started_unix_s = record->run.started_unix_s,
                                .size = record->run.size,
                                .pss = {UNKNOWN, UNKNOWN, UNKNOWN},
                                .need = UNKNOWN};
    job_build(&job, record);
    if (!mark && job.watched && metric != SCALE_ANON)
        figures = figures_at(&job, NULL);
    else if (choose_snapshot(&figures, &job, mark, &error) < 0)
        run->skipped = run->left_out = keep(arena, error.text);
    if (!run->left_out) {
        run->left_out = take_need(run, &figures);
        run->basis = name_basis(&figures, mark, arena);
        run->is_moment = figures.snapshot != NULL;
    }
    if (!run->left_out && metric == SCALE_PSS)
        take_phases(run, &figures, arena);
    if (!job_is_complete(&job))
        run->skipped = INCOMPLETE;
    if (!run->skipped && try_footprints(run, &figures, metric, &error) < 0)
        run->skipped = keep(arena, error.text);
    run->daemon = keep(arena, run->daemon);
    figures_release(&figures);
    job_release(&job);
}
