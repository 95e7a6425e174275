#include "analysis/runs/summary.h"

#include <string.h>

#include "analysis/request.h"
#include "base/alloc.h"
#include "base/text.h"

static const char *keep(struct arena *arena, const char *text)
{
    return text ? must((void *)arena_intern(arena, text, strnlen(text, RUN_MAX_TEXT))) : NULL;
}

static uint64_t identity_of(const struct record *record, const struct run_summary *run)
{
    const int64_t figures[] = {run->started_unix_s, run->duration_ms, run->peak.bytes,
                               record->end.collector_cpu_us};
    uint64_t hash = text_hash(TEXT_HASH_START, figures, sizeof figures);

    for (size_t i = 0; i < record->step_count; i++)
        hash = text_hash(hash, record->steps[i].name, strlen(record->steps[i].name));
    for (size_t i = 0; i < run->host_count; i++)
        hash = text_hash(hash, run->hosts[i].name, strlen(run->hosts[i].name));
    return hash;
}

/* `by_name` leads from each of the record's host names to the run's host. */
static void list_hosts(struct run_summary *run, const struct record *record, struct arena *arena,
                       struct table *by_name)
{
    for (size_t i = 0; i < record->node_count; i++)
        run->host_count += record->nodes[i] != NULL;
    run->hosts = must(arena_alloc(arena, run->host_count, sizeof *run->hosts));
    run->host_count = 0;
    for (size_t i = 0; i < record->node_count; i++) {
        const struct node *node = record->nodes[i];

        if (!node)
            continue;
        struct run_host *host = table_get(by_name, node->host, strlen(node->host));
        if (!host) {
            host = &run->hosts[run->host_count++];
            *host = (struct run_host){keep(arena, node->host), 0, UNKNOWN};
            xtable_put(by_name, node->host, strlen(node->host), host);
        }
        if (node->reserved_bytes > 0)
            host->reserved = max64(host->reserved, node->reserved_bytes);
    }
}

/* Keep the larger of each figure, and release these. */
static enum advice_basis take_figures(struct run_summary *run, struct figures *figures,
                                      const struct table *by_name)
{
    struct advice advice = advice_for(figures);
    int64_t hosts = 0;

    run->need = max64(run->need, advice.to_cover);
    run->needs_more_rss |= *advice.rss_flag.text != '\0';
    if (figures->ranks.total.bytes > max64(run->peak.bytes, 0))
        run->peak = figures->ranks.total;
    for (size_t i = 0; i < figures->host_count; i++) {
        const struct host_figures *seen = &figures->hosts[i];
        struct run_host *host = table_get(by_name, seen->name, strlen(seen->name));
        struct host_need need = need_of_host(figures, seen);
        int64_t others = need.measure == MEASURE_CGROUP ? max64(need.other, 0) : 0;

        host->need = max64(host->need, need.total.bytes - others);
        run->lacks_reservation |= seen->ranks.count > 0 && host->reserved == UNKNOWN;
        hosts += seen->ranks.peers > 0;
    }
    if ((int64_t)figures->ranks.peers > max64(run->ranks, 0)) {
        run->ranks = (int64_t)figures->ranks.peers;
        run->hosts_with_ranks = hosts;
    }
    figures_release(figures);
    return advice.basis;
}

static enum run_state state_of(const struct job *job, enum advice_basis basis)
{
    static const enum run_state states[] = {[ADVICE_NONE] = RUN_UNMEASURED,
                                            [ADVICE_UNSEEN] = RUN_UNSEEN,
                                            [ADVICE_STOPPED] = RUN_STOPPED,
                                            [ADVICE_GROWING] = RUN_GROWING,
                                            [ADVICE_MOMENT] = RUN_SNAPSHOT,
                                            [ADVICE_ATTACHED] = RUN_ATTACHED,
                                            [ADVICE_UNFINISHED] = RUN_UNFINISHED,
                                            [ADVICE_INCOMPLETE] = RUN_INCOMPLETE,
                                            [ADVICE_WHOLE] = RUN_WHOLE};

    if (job->stopped_for_memory)
        return RUN_KILLED;
    if (job->record->running)
        return RUN_RUNNING;
    return job->record->damaged && basis >= ADVICE_MOMENT ? RUN_DAMAGED : states[basis];
}

static void measure(struct run_summary *run, const struct job *job, const struct table *by_name)
{
    const struct record *record = job->record;
    struct figures figures = figures_at(job, NULL);
    enum advice_basis basis = take_figures(run, &figures, by_name);
    bool rests_on_snapshots = basis == ADVICE_NONE && !job->watched;

    for (size_t i = 0; basis != ADVICE_WHOLE && i < record->snapshot_count; i++) {
        figures = figures_at(job, &record->snapshots[i]);
        enum advice_basis moment = take_figures(run, &figures, by_name);

        if (rests_on_snapshots && basis != ADVICE_UNSEEN && moment != ADVICE_NONE)
            basis = moment;
    }
    run->unseen = basis == ADVICE_UNSEEN;
    run->state = state_of(job, basis);
    run->request = run->state > RUN_UNMEASURED ? advice_request(run->need) : UNKNOWN;
    run->peak.partial |= run->state != RUN_WHOLE;
}

/* Release 0.1.0 did not say whether the launcher made the job itself. */
bool run_is_part_of_job(const struct record *record)
{
    if (record->run.hosts)
        return false;
    return record->run.scheduler_job ||
           (text_equal(record->run.version, "0.1.0") && record_scheduler_job(record));
}

struct run_summary run_summarize(const struct record *record, struct arena *arena)
{
    SCOPED(table) hosts = {0};
    const char *id = record_scheduler_job(record), *element = record->run.array_element;
    bool is_of_site = record->run.hosts != NULL;
    /* The scheduler runs every batch script under one name, so a job goes by its own. */
    const char *program = is_of_site ? record->scheduler.job_name : record_program(record);
    SCOPED(job) job;

    job_build(&job, record);
    struct run_summary run = {
        .user = keep(arena, record->run.user),
        .scheduler = keep(arena, record->scheduler.name),
        .job = keep(arena, id),
        .job_label =
            keep(arena, element && text_equal(id, record->run.scheduler_job) ? element : id),
        .job_name = keep(arena, record->scheduler.job_name),
        .account = keep(arena, record->scheduler.account),
        .partition = keep(arena, record->scheduler.partition),
        .cpus = record->scheduler.cpus > 0 ? record->scheduler.cpus : (int32_t)UNKNOWN,
        .program = keep(arena, program ? program : record->run.command),
        .command = keep(arena, record->run.command),
        .outcome = record_outcome_name(record),
        .ending = job.ending,
        .started_unix_s = record->run.started_unix_s,
        .duration_ms = record->end.time_ms >= 0 ? record->end.time_ms : job.duration_ms,
        .peak = AMOUNT_UNKNOWN,
        .need = UNKNOWN,
        .hosts_with_ranks = UNKNOWN,
        .ranks = UNKNOWN,
        .has_end = record->end.time_ms >= 0,
        .attached = record->run.attached,
        .is_of_site = is_of_site,
        .part_of_job = run_is_part_of_job(record),
        .damaged = record->damaged};

    list_hosts(&run, record, arena, &hosts);
    measure(&run, &job, &hosts);
    run.identity = identity_of(record, &run);
    return run;
}
