#include "analysis/efficiency/own_record.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "record/folder.h"
#include "record/reader.h"

enum {
    NAMED_UNREAD = 5
};

static bool is_run(const char *line, size_t length)
{
    static const char key[] = "\"format_version\":";

    return line[strspn(line, " \t")] == '{' && memmem(line, length, key, strlen(key)) &&
           memmem(line, length, "\"run\"", strlen("\"run\""));
}

bool starts_with_run(struct input *input)
{
    size_t length;
    const char *text = input_preview(input, &length);

    text += strspn(text, " \t\r\n");
    return is_run(text, strcspn(text, "\n"));
}

/* A record of the whole job has its true peak. Otherwise the larger use speaks for it. */
static void join_job(struct job_list *list, struct accounted_job *job)
{
    struct accounted_job *known = job_list_find(list, job);

    if (known)
        known->unrecorded = false;
    if (!known || (known->skipped && !job->skipped && job->used >= 0)) {
        job->bound = job->script_unseen ? USE_LOWER_BOUND : job->bound;
        job->label = known && known->label ? known->label : job->label;
        job_list_add(list, job);
    } else if (!job->skipped && !known->skipped) {
        bool is_whole = job->bound == USE_EXACT && !job->script_unseen;

        known->node_mib = (uint32_t)max64(is_whole ? 0 : known->node_mib, job->node_mib);
        known->killed |= job->killed;
        known->unseen |= job->unseen;
        if (is_whole || job->used > known->used) {
            known->used = job->used;
            known->bound = job->bound;
        }
        if (known->killed)
            known->bound = USE_LOWER_BOUND;
        known->reserved = max64(known->reserved, job->reserved);
        known->nodes = (int32_t)max64(known->nodes, job->nodes);
        known->elapsed_s = known->elapsed_s < 0 ? job->elapsed_s : known->elapsed_s;
        known->ended = known->ended ? known->ended : job->ended;
        known->label = known->label ? known->label : job_list_keep_label(list, job);
    }
}

/* The job's time is that in which some launch ran. */
static void add_times(struct accounted_job *job, const struct job_runs *launches)
{
    int64_t elapsed_ms = 0, until_ms = UNKNOWN;

    for (size_t i = 0; i < launches->count; i++) {
        const struct run_summary *run = launches->runs[i];
        int64_t start = max64(run_start_ms(run), 0);
        int64_t end = sum_known(start, max64(run->duration_ms, 0));

        elapsed_ms =
            sum_known(elapsed_ms, run->has_end ? max64(end - max64(start, until_ms), 0) : UNKNOWN);
        until_ms = max64(until_ms, end);
        if (start > 0)
            job->ended = local_time_at(until_ms / 1000);
    }
    if (elapsed_ms >= 0)
        job->elapsed_s = (int32_t)min64(divide_up(elapsed_ms, 1000), INT32_MAX);
}

static void add_doubts(struct accounted_job *job, const struct run_summary *run, bool is_largest)
{
    /* Scripts often launch something like `hostname`, which ends before it is sampled. */
    if (run->state != RUN_WHOLE && (is_largest || run->state != RUN_UNMEASURED))
        job->bound = USE_LOWER_BOUND;
    job->killed |= run->state == RUN_KILLED;
    job->unseen |= run->unseen;
    job->script_unseen |= run->part_of_job;
    if (run->state == RUN_RUNNING)
        job->skipped = SKIP_UNFINISHED;
    /* Use on a host without a reservation has nothing to be set against. */
    else if (run->lacks_reservation && !job->skipped)
        job->skipped = "the record lacks a host's reservation";
}

static void add_job(struct job_list *list, const struct job_runs *launches, const char *cluster)
{
    const struct run_summary *run = launches->largest;
    struct accounted_job job = BLANK_JOB;

    job.id = run->job ? run->job : run->file;
    job.scheduler = run->job ? SCHEDULER_OF_RECORDS : SCHEDULER_UNKNOWN;
    job.user = run->user;
    job.cluster = run->job ? cluster : NULL;
    /* sacct names an element of an array by its own id only in JobIDRaw. */
    if (launches->name != run->job && !job_list_find(list, &job))
        job.id = launches->name;
    job.label = job_list_label(list, run->account, run->partition,
                               run->job_name ? run->job_name : run->program);
    job.cpus = run->cpus;
    /* A record does not say which CPUs each step had, so only a request for each node is safe. */
    job.uneven = true;
    job.used = launches->used;
    job.node_mib = whole_mib(launches->need);
    job.bound = launches->used > run->peak.bytes ? USE_UPPER_BOUND : USE_EXACT;
    add_times(&job, launches);
    for (size_t i = 0; i < launches->count; i++)
        add_doubts(&job, launches->runs[i], launches->runs[i] == run);
    if (launches->reserved_hosts > 0)
        job.nodes = launches->reserved_hosts;
    if (!job.skipped)
        job.reserved = launches->reserved;
    if (launches->count > 1)
        job_list_note(list, "of a job's launches the largest counts, and those that ran side by "
                            "side are added");
    join_job(list, &job);
}

void own_records_join(struct run_list *runs, struct job_list *list)
{
    /* A record names no cluster, so it takes that of the scheduler's jobs if they have one. */
    const char *cluster = list->count > 0 ? list->jobs[0].cluster : NULL;
    size_t count;
    const struct job_runs *jobs = run_list_jobs(runs, &count);

    for (size_t i = 0; i < list->count; i++) {
        struct accounted_job *job = &list->jobs[i];

        job->unrecorded = runs->count > 0 && (job->used >= 0 || job->elapsed_s > 0);
        if (job->cluster != cluster)
            cluster = NULL;
    }
    for (size_t i = 0; i < count; i++)
        add_job(list, &jobs[i], cluster);
    if (runs->misnamed)
        job_list_note(list,
                      "a record belongs to its file's owner, though some name another user: %s",
                      runs->misnamed);
}

/* Feed the reader from `line` on, and leave `line` at the start of the next record, or NULL. */
static int read_record(struct input *input, const char **line, size_t *length,
                       struct record_reader *reader, struct error *error)
{
    for (bool has_run = false; *line; *line = input_line(input, length)) {
        if (is_run(*line, *length) && has_run)
            break;
        has_run |= is_run(*line, *length);
        if (record_reader_feed(reader, *line, *length, error) < 0 ||
            record_reader_feed(reader, "\n", 1, error) < 0)
            return -1;
    }
    return record_reader_finish(reader, error);
}

static int read_records(struct input *input, uid_t owner, struct run_list *runs,
                        struct job_list *list, struct error *error)
{
    size_t length;
    int result = 0;

    for (const char *line = input_line(input, &length); line && result == 0;) {
        size_t first = input_line_number(input);
        char *name =
            first > 1 ? xasprintf("%s:%zu", input_name(input), first) : xstrdup(input_name(input));
        SCOPED(record) record = {0};
        SCOPED(record_reader) reader = {.record = &record};
        struct error cause;

        if (read_record(input, &line, &length, &reader, &cause) < 0) {
            result = fail(error, "%.400s: %.600s", name, cause.text);
        } else {
            run_list_add(runs, name, owner, &record);
            list->bad_in_a_row = 0;
        }
        if (result == 0 && record.damaged)
            job_list_complain(
                list, input, first,
                "the record that starts here has damaged lines, which 'memprofile report' names");
        free(name);
    }
    return result;
}

static int read_folder(const char *path, struct run_list *runs, struct job_list *list,
                       struct error *error)
{
    size_t first = runs->count, first_unread = runs->unread.count, damaged = 0;
    const char *example = NULL;

    if (run_list_add_folder(runs, path, error) < 0)
        return -1;
    size_t unread = runs->unread.count - first_unread;
    if (unread > 0)
        job_list_note(list, "files or folders below %s that could not be read: %zu%s", path, unread,
                      unread > NAMED_UNREAD ? "; 'memprofile report --format json' names all" : "");
    else if (runs->count == first)
        job_list_note(list, "there is no record below %s; their names end in .jsonl", path);
    for (size_t i = 0; i < unread && i < NAMED_UNREAD; i++)
        job_list_note(list, "%s", runs->unread.list[first_unread + i]);
    for (size_t i = first; i < runs->count; i++)
        if (runs->runs[i].damaged && damaged++ == 0)
            example = runs->runs[i].file;
    if (example)
        job_list_note(list, "records below %s with damaged lines: %zu, such as %s", path, damaged,
                      example);
    return 0;
}

int own_records_load(struct run_list *runs, struct job_list *list, const char *path,
                     const struct read_options *options, struct error *error)
{
    if (is_folder(path))
        return read_folder(path, runs, list, error);
    struct input *input = input_open(path, error);

    if (!input)
        return -1;
    int result = starts_with_run(input) ? read_records(input, file_owner(path), runs, list, error)
                                        : job_list_load(list, input, options, error);
    return input_close(input, error) < 0 ? -1 : result;
}
