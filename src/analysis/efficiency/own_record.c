#include "analysis/efficiency/own_record.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/request.h"
#include "base/alloc.h"
#include "record/reader.h"

/* The input as one stream for each record. */
struct source {
    struct input *input;
    const char *line; /* what has not been passed on, or NULL */
    size_t left;
    bool started;
};

static bool is_run(const char *line, size_t length)
{
    static const char key[] = "\"format_version\":";

    return line[strspn(line, " \t")] == '{' && memmem(line, length, key, strlen(key)) &&
           memmem(line, length, "\"run\"", strlen("\"run\""));
}

static bool recognize(const char *text, size_t length, const struct read_options *options)
{
    (void)length, (void)options;
    text += strspn(text, " \t\r\n");
    return is_run(text, strcspn(text, "\n"));
}

static ssize_t read_source(void *cookie, char *out, size_t size)
{
    struct source *source = cookie;

    if (!source->line) {
        if (!(source->line = input_line(source->input, &source->left)))
            return 0;
        if (is_run(source->line, source->left)) {
            source->started = !source->started;
            if (!source->started)
                return 0;
        }
    }
    if (source->left >= size) {
        memcpy(out, source->line, size);
        source->line += size;
        source->left -= size;
        return (ssize_t)size;
    }
    memcpy(out, source->line, source->left);
    out[source->left] = '\n';
    source->line = NULL;
    return (ssize_t)source->left + 1;
}

/* Fill `hosts` with a node of each host that has a reservation, and add those up. */
static void add_reservations(const struct record *record, struct table *hosts, struct account *job)
{
    for (size_t i = 0; i < record->node_count; i++) {
        struct node *node = record->nodes[i];

        if (!node || node->reserved_bytes <= 0)
            continue;
        const struct node *seen = table_get(hosts, node->host, strlen(node->host));
        int64_t more = node->reserved_bytes - (seen ? seen->reserved_bytes : 0);
        if (more <= 0)
            continue;
        job->reserved = sum_known(max64(job->reserved, 0), more);
        xtable_put(hosts, node->host, strlen(node->host), node);
        job->nodes = (int32_t)hosts->count;
    }
}

static void take_use(const struct figures *figures, const struct table *hosts, struct account *job)
{
    if (!figures->snapshot || job->bound == USE_LOWER_BOUND) {
        job->node_mib = (uint32_t)max64(job->node_mib, whole_mib(advice_for(figures).to_cover));
        job->used = max64(job->used, figures->ranks.total.bytes);
    }
    /* Use on a host without a reservation has nothing to be set against. */
    for (size_t i = 0; i < figures->host_count; i++) {
        const struct host_figures *host = &figures->hosts[i];

        if (host->ranks.count > 0 && !table_get(hosts, host->name, strlen(host->name))) {
            job->reserved = UNKNOWN;
            job->skipped = "the record lacks a host's reservation";
        }
    }
}

static void read_use(const struct record *record, const struct table *hosts,
                     struct account *account)
{
    struct job job;
    struct figures figures;

    job_build(&job, record);
    figures_of_peak(&figures, &job);
    enum advice_basis basis = advice_for(&figures).basis;
    account->bound = basis == ADVICE_WHOLE ? USE_EXACT : USE_LOWER_BOUND;
    account->killed = basis == ADVICE_STOPPED || job.stopped_for_memory;
    account->unseen = basis == ADVICE_UNSEEN;
    take_use(&figures, hosts, account);
    figures_release(&figures);
    for (size_t i = 0; i < record->snapshot_count; i++) {
        figures_of_snapshot(&figures, &job, &record->snapshots[i]);
        take_use(&figures, hosts, account);
        figures_release(&figures);
    }
    job_release(&job);
    if (account->used == 0)
        account->used = UNKNOWN;
}

/* A job's script may launch several runs, one after another: the largest speaks for the job. */
static void keep_largest(struct job_list *list, struct account *job)
{
    struct account *known = job_list_find(list, job);

    if (!known || (known->skipped && job->used >= 0)) {
        job_list_add(list, job);
    } else if (!job->skipped && !known->skipped) {
        known->node_mib = (uint32_t)max64(known->node_mib, job->node_mib);
        known->killed |= job->killed;
        known->unseen |= job->unseen;
        if (job->used > known->used) {
            known->used = job->used;
            known->bound = job->bound;
            known->elapsed_s = job->elapsed_s;
        }
        if (known->killed)
            known->bound = USE_LOWER_BOUND;
        known->reserved = max64(known->reserved, job->reserved);
        known->nodes = (int32_t)max64(known->nodes, job->nodes);
        job_list_note(list, "where a job has several records, the one that used most counts");
    }
}

static void add_job(struct job_list *list, const struct record *record, const char *name)
{
    struct account job = ACCOUNT_BLANK;
    struct table hosts = {0};

    for (size_t i = 0; i < record->step_count && !job.id; i++)
        job.id = record->steps[i].scheduler_job;
    job.user = record->run.user;
    if (record->end.time_ms >= 0)
        job.elapsed_s = (int32_t)min64(
            record->end.time_ms / 1000 + (record->end.time_ms % 1000 > 0), INT32_MAX);
    add_reservations(record, &hosts, &job);
    read_use(record, &hosts, &job);
    table_release(&hosts);
    job.scheduler = job.id ? SCHEDULER_SLURM : SCHEDULER_UNKNOWN;
    if (!job.id)
        job.id = name;
    keep_largest(list, &job);
}

static int read_records(struct input *input, const struct read_options *options,
                        struct job_list *list, struct error *error)
{
    struct source source = {.input = input};
    int result = 0;

    (void)options;
    do {
        size_t line = input_line_number(input);
        char *name =
            line > 1 ? xasprintf("%s:%zu", input_name(input), line) : xstrdup(input_name(input));
        FILE *in = must(fopencookie(&source, "r", (cookie_io_functions_t){.read = read_source}));
        struct record record = {0};

        source.started = source.line != NULL;
        result = record_read(&record, in, name, error);
        if (result == 0)
            add_job(list, &record, name);
        if (result == 0 && record.damaged)
            job_list_complain(
                list, input, line ? line : 1,
                "the record that starts here has damaged lines, which 'memprofile report' names");
        record_release(&record);
        fclose(in);
        free(name);
    } while (result == 0 && source.line);
    return result;
}

const struct format format_own_record = {recognize, read_records};
