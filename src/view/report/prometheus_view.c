/* The view for node_exporter's textfile folder: a few gauges of the whole job, however large it is.
 * Names, labels and help texts are an interface. The exporter drops a file whose help for a name
 * differs from that of another, which an earlier release may have written. */
#include "view/report/report.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <time.h>

#include "analysis/gpu_figures.h"
#include "analysis/request.h"
#include "base/alloc.h"
#include "base/text.h"
#include "view/phrase.h"

enum {
    LABEL_SIZE = 128
};

struct metrics {
    FILE *out;
    char *labels; /* of every series */
    struct phrase last_name;
};

/* The gauge memprofile_NAME_bytes. */
struct size {
    const char *name;
    const char *help;
    struct amount amount;
    const char *at;
};

/* A label's value, as it goes between quotes. */
static struct phrase escaped(const char *value)
{
    char clean[LABEL_SIZE];
    struct phrase text = {""};
    char *end = text.text;

    for (const char *c = text_clean(value, clean, sizeof clean); *c; *end++ = *c++)
        if (*c == '"' || *c == '\\')
            *end++ = '\\';
    return text;
}

/* Two launches can have the same user, job, command and second, but not the same file too. */
static char *run_labels(const struct record *record, const char *path)
{
    const struct run *run = &record->run;
    char real[PATH_MAX];
    const char *parts[] = {path && strcmp(path, "-") != 0 ? realpath(path, real) : NULL, run->user,
                           run->command};
    uint64_t hash = TEXT_HASH_START + (uint64_t)run->started_unix_s;

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i])
            hash = text_hash(hash, parts[i], strlen(parts[i]) + 1);
    return xasprintf("user=\"%s\",job_id=\"%s\",run=\"%016" PRIx64 "\"", escaped(run->user).text,
                     escaped(record_scheduler_job(record)).text, hash);
}

/* The series of one name come together. `more` has further labels, or is empty. */
static void put_series(struct metrics *metrics, const char *name, const char *help,
                       const char *more, struct phrase value)
{
    if (!text_equal(name, metrics->last_name.text))
        fprintf(metrics->out, "# HELP memprofile_%s %s\n# TYPE memprofile_%s gauge\n", name, help,
                name);
    metrics->last_name = phrase_of("%s", name);
    fprintf(metrics->out, "memprofile_%s{%s%s%s} %s\n", name, metrics->labels, *more ? "," : "",
            more, value.text);
}

static void put_gauge(struct metrics *metrics, const char *name, const char *help, const char *more,
                      int64_t value)
{
    if (value >= 0)
        put_series(metrics, name, help, more, phrase_of("%" PRId64, value));
}

static void put_run(struct metrics *metrics, const struct job *job)
{
    const struct record *record = job->record;
    char *facts =
        xasprintf("program=\"%s\",launcher=\"%s\",outcome=\"%s\",ending=\"%s\"",
                  escaped(record_program(record)).text, escaped(record->run.launcher).text,
                  record_outcome_name(record), ending_name(job->ending));

    put_gauge(metrics, "run_info", "What ran, and how it ended.", facts, 1);
    free(facts);
    put_gauge(metrics, "running", "1 if the job was running, so that the figures are those so far.",
              "", record->running);
    put_gauge(metrics, "complete", "1 if the profile is of the whole job, to its end.", "",
              job_is_complete(job));
    put_gauge(metrics, "stopped_for_memory",
              "1 if a limit, the scheduler or the out-of-memory killer was seen to end the job.",
              "", job->stopped_for_memory);
    put_gauge(metrics, "exit_status", "The job's exit status.", "", record->end.exit_status);
    put_gauge(metrics, "start_time_seconds", "When profiling began, in Unix time.", "",
              record->run.started_unix_s);
    if (job->duration_ms >= 0)
        put_series(
            metrics, "duration_seconds", "How long the job was profiled.", "",
            phrase_of("%" PRId64 ".%03d", job->duration_ms / 1000, (int)(job->duration_ms % 1000)));
    if (job->watched && job_has_curves(job))
        put_gauge(metrics, "growing_ranks", "Ranks whose PSS grew steadily to their end.", "",
                  (int64_t)job->growing_count);
}

/* A gauge that says, of each size that is known, whether it has one kind of doubt. */
static void put_doubts(struct metrics *metrics, const struct size *sizes, size_t count,
                       bool of_bounds)
{
    for (const struct size *size = sizes; size < sizes + count; size++)
        if (size->amount.bytes >= 0)
            put_gauge(metrics, of_bounds ? "lower_bound" : "estimated",
                      of_bounds ? "1 if that figure lacks a part that could not be read."
                                : "1 if that figure was not read at that very time.",
                      phrase_of("figure=\"%s\"", size->name).text,
                      of_bounds ? size->amount.partial : size->amount.estimated);
}

static void put_figures(struct metrics *metrics, const struct figures *figures,
                        struct amount pss_now, struct amount gpu_now)
{
    const struct rank_totals *ranks = &figures->ranks;
    const char *at = figures->snapshot ? "at=\"snapshot\"" : "at=\"peak\"";
    struct advice advice = advice_for(figures);
    SCOPED(gpu_figures) gpu = gpu_figures_of(figures);
    const struct allowance *room = &advice.headroom;
    struct amount need = advice.need.used;
    struct amount host =
        figures->largest_host ? figures->largest_host->ranks.total : AMOUNT_UNKNOWN;
    bool unseen = figures->gap_count > 0; /* what is missing may have had less room */
    bool has_room = !unseen && room->host && room->limit >= 0 && amount_is_whole(room->used);

    /* A host or rank that is missing may be the largest. */
    host.partial |= ranks->total.partial;
    need.partial |= ranks->total.partial;
    const struct size sizes[] = {
        {"job_pss", "PSS of all ranks together.", ranks->total, at},
        {"host_max_pss", "PSS of the ranks on the largest host.", host, at},
        {"rank_max_pss", "PSS of the largest rank.", ranks->max, at},
        {"rank_mean_pss", "Mean PSS of a rank.", ranks->mean.partial ? AMOUNT_UNKNOWN : ranks->mean,
         at},
        {"daemon_pss", "PSS of the launcher's daemons together.", figures->daemons.total, at},
        {"host_need", "What the job needed on its largest host.", need, at},
        {"host_request", "What to request for each host.", {.bytes = advice.need.limit}, at},
        {"host_reserved",
         "What the scheduler set aside on the host that had least of it left.",
         {.bytes = advice.reserved.host ? advice.reserved.limit : UNKNOWN},
         at},
        {"host_headroom",
         "The least left under a host's reservation, cgroup limit or memory.",
         {has_room ? allowance_left(room) : UNKNOWN, .estimated = room->used.estimated},
         at},
        {"job_gpu", "GPU memory of all ranks together.", gpu.total, at},
        {"rank_max_gpu", "GPU memory of the rank that has most.", gpu.max, at},
        {"gpu_headroom",
         "The least free memory on a GPU that the job uses.",
         {.bytes = gpu.fullest && !unseen ? gpu.fullest->free : UNKNOWN},
         at},
        {"current_job_pss", "The latest PSS of all ranks of a running job.", pss_now, ""},
        {"current_job_gpu", "The latest GPU memory of all ranks of a running job.", gpu_now, ""},
    };

    if (figures->host_count > 0) {
        put_gauge(metrics, "ranks", "Ranks that were seen.", at, (int64_t)ranks->peers);
        put_gauge(metrics, "hosts", "Hosts that were seen.", at, (int64_t)figures->host_count);
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        put_gauge(metrics, phrase_of("%s_bytes", sizes[i].name).text, sizes[i].help, sizes[i].at,
                  sizes[i].amount.bytes);
    put_doubts(metrics, sizes, COUNT_OF(sizes), true);
    put_doubts(metrics, sizes, COUNT_OF(sizes), false);
}

/* From a copy of the record, as the other figures must not take snapshots for timelines. */
static struct job_present present_of(const struct record *record)
{
    struct record copy = *record;
    SCOPED(timelines) of_snapshots = {0};
    SCOPED(job) job;

    for (size_t i = 0; !record->run.sampling.watch && i < record->snapshot_count; i++) {
        const struct snapshot *snapshot = &record->snapshots[i];

        for (size_t j = 0; j < snapshot->reading_count; j++)
            timelines_add_reading(&of_snapshots, record->nodes[snapshot->readings[j]->node],
                                  snapshot->readings[j], snapshot->round.time_ms);
    }
    copy.timelines = of_snapshots;
    job_build(&job, record->run.sampling.watch ? record : &copy);
    return job_present(&job, record->run.sampling.watch ? time(NULL) : 0);
}

void report_prometheus(FILE *out, const struct job *job, const char *path)
{
    struct metrics metrics = {out, .labels = run_labels(job->record, path)};
    struct job_present present = {.now = AMOUNT_UNKNOWN, .gpu_now = AMOUNT_UNKNOWN};
    SCOPED(figures) figures =
        figures_at(job, job_has_curves(job) ? NULL : job_largest_snapshot(job, false));

    if (job->record->running)
        present = present_of(job->record);
    put_run(&metrics, job);
    put_figures(&metrics, &figures, present.now, present.gpu_now);
    free(metrics.labels);
}
