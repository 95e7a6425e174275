/* The view for node_exporter's textfile folder: a few gauges of the whole job, however large it is.
 * Names, labels and help texts are an interface. The exporter drops a file whose help for a name
 * differs from that of another, which an earlier release may have written. */
#include "view/report/report.h"

#include <inttypes.h>
#include <time.h>

#include "analysis/gpu_figures.h"
#include "analysis/request.h"
#include "base/text.h"
#include "view/phrase.h"

enum {
    LABEL_SIZE = 128
};

struct metrics {
    struct buffer *text;
    struct buffer labels; /* of every series */
    struct phrase last_name;
};

/* The gauge memprofile_NAME_bytes. */
struct size {
    const char *name;
    const char *help;
    struct amount amount;
    const char *at;
};

static void add_label(struct buffer *labels, const char *name, const char *value)
{
    char clean[LABEL_SIZE];

    buffer_printf(labels, "%s%s=\"", labels->length ? "," : "", name);
    for (const char *c = text_clean(value, clean, sizeof clean); *c; c++)
        buffer_printf(labels, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
    buffer_add_text(labels, "\"");
}

/* Two launches can have the same user, job, command and second, but not the same file too. */
static void add_run_labels(struct buffer *labels, const struct record *record, const char *path)
{
    const struct run *run = &record->run;
    const char *parts[] = {path, run->user, run->command};
    uint64_t hash = TEXT_HASH_START + (uint64_t)run->started_unix_s;

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i])
            hash = text_hash(hash, parts[i], strlen(parts[i]) + 1);
    add_label(labels, "user", run->user);
    add_label(labels, "job_id", record_scheduler_job(record));
    buffer_printf(labels, ",run=\"%016" PRIx64 "\"", hash);
}

/* The series of one name come together. `more` has further labels, or is empty. */
static void put_series(struct metrics *metrics, const char *name, const char *help,
                       const char *more, struct phrase value)
{
    if (!text_equal(name, metrics->last_name.text))
        buffer_printf(metrics->text, "# HELP memprofile_%s %s\n# TYPE memprofile_%s gauge\n", name,
                      help, name);
    metrics->last_name = phrase_of("%s", name);
    buffer_printf(metrics->text, "memprofile_%s{%s%s%s} %s\n", name, buffer_text(&metrics->labels),
                  *more ? "," : "", more, value.text);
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
    struct buffer facts = {0};

    add_label(&facts, "program", record_program(record));
    add_label(&facts, "launcher", record->run.launcher);
    add_label(&facts, "outcome", record_outcome_name(record));
    add_label(&facts, "ending", ending_name(job->ending));
    put_gauge(metrics, "run_info", "What ran, and how it ended.", buffer_text(&facts), 1);
    metrics->text->failed |= facts.failed;
    buffer_release(&facts);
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

static struct amount exactly(int64_t bytes)
{
    return (struct amount){.bytes = bytes};
}

/* What is left beside a use that is only a lower bound is unknown. */
static struct amount headroom_of(const struct allowance *room)
{
    if (!room->host || room->limit < 0 || !amount_is_whole(room->used))
        return AMOUNT_UNKNOWN;
    return (struct amount){.bytes = allowance_left(room), .estimated = room->used.estimated};
}

/* A host or rank that is missing may be the largest. */
static struct amount largest_host_of(const struct figures *figures)
{
    struct amount largest =
        figures->largest_host ? figures->largest_host->ranks.total : AMOUNT_UNKNOWN;

    largest.partial |= figures->ranks.total.partial;
    return largest;
}

static void put_figures(struct metrics *metrics, const struct figures *figures,
                        struct amount pss_now, struct amount gpu_now)
{
    const struct rank_totals *ranks = &figures->ranks;
    const char *at = figures->snapshot ? "at=\"snapshot\"" : "at=\"peak\"";
    struct advice advice = advice_for(figures);
    struct gpu_figures gpu = gpu_figures_of(figures);
    struct amount need = advice.need.used;
    bool unseen = figures->gap_count > 0; /* what is missing may have had less room */

    need.partial |= ranks->total.partial;
    const struct size sizes[] = {
        {"job_pss", "PSS of all ranks together.", ranks->total, at},
        {"host_max_pss", "PSS of the ranks on the largest host.", largest_host_of(figures), at},
        {"rank_max_pss", "PSS of the largest rank.", ranks->max, at},
        {"rank_mean_pss", "Mean PSS of a rank.", ranks->mean.partial ? AMOUNT_UNKNOWN : ranks->mean,
         at},
        {"daemon_pss", "PSS of the launcher's daemons together.", figures->daemons.total, at},
        {"host_need", "What the job needed on its largest host.", need, at},
        {"host_request", "What to request for each host.", exactly(advice.need.limit), at},
        {"host_reserved", "What the scheduler set aside on the host that had least of it left.",
         exactly(advice.reserved.host ? advice.reserved.limit : UNKNOWN), at},
        {"host_headroom", "The least left under a host's reservation, cgroup limit or memory.",
         unseen ? AMOUNT_UNKNOWN : headroom_of(&advice.headroom), at},
        {"job_gpu", "GPU memory of all ranks together.", gpu.total, at},
        {"rank_max_gpu", "GPU memory of the rank that has most.", gpu.max, at},
        {"gpu_headroom", "The least free memory on a GPU that the job uses.",
         exactly(gpu.fullest && !unseen ? gpu.fullest->free : UNKNOWN), at},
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
    gpu_figures_release(&gpu);
}

/* From a copy of the record, as the other figures must not take snapshots for timelines. */
static struct job_present at_snapshots(const struct record *record)
{
    struct record copy = *record;
    struct job job;

    copy.timelines = (struct timelines){0};
    for (size_t i = 0; i < record->snapshot_count; i++) {
        const struct snapshot *snapshot = &record->snapshots[i];

        for (size_t j = 0; j < snapshot->reading_count; j++)
            timelines_add_reading(&copy.timelines, record->nodes[snapshot->readings[j]->node],
                                  snapshot->readings[j], snapshot->round.time_ms);
    }
    job_build(&job, &copy);
    struct job_present present = job_present(&job, 0);

    job_release(&job);
    timelines_release(&copy.timelines);
    return present;
}

void report_prometheus(struct buffer *text, const struct record *record, const char *path)
{
    struct metrics metrics = {.text = text};
    struct job_present present = {.now = AMOUNT_UNKNOWN, .gpu_now = AMOUNT_UNKNOWN};
    struct job job;

    job_build(&job, record);
    const struct snapshot *largest =
        job_has_curves(&job) ? NULL : job_largest_snapshot(&job, false);

    struct figures figures = figures_at(&job, largest);
    if (record->running)
        present = record->run.sampling.watch ? job_present(&job, time(NULL)) : at_snapshots(record);
    add_run_labels(&metrics.labels, record, path);
    put_run(&metrics, &job);
    put_figures(&metrics, &figures, present.now, present.gpu_now);
    text->failed |= metrics.labels.failed;
    buffer_release(&metrics.labels);
    figures_release(&figures);
    job_release(&job);
}
