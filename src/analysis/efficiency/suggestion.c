#include "analysis/efficiency/suggestion.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/request.h"
#include "base/alloc.h"

enum {
    LOOK_AHEAD = 16
};

const char *const request_scope_names[] = {
    [PER_CPU] = "CPU", [PER_NODE] = "node", [PER_JOB] = "job"};

/* One user's jobs lie far apart in the list, so ask for each well before it is needed. */
static const struct account *fetch(const struct job_list *list, const uint32_t *jobs, size_t count,
                                   size_t i)
{
    if (i + LOOK_AHEAD < count) {
        __builtin_prefetch(&list->accounts[jobs[i + LOOK_AHEAD]].used);
        __builtin_prefetch(&list->accounts[jobs[i + LOOK_AHEAD]].node_mib);
    }
    return &list->accounts[jobs[i]];
}

/* A job's use for each CPU, for each node or in all, in whole MiB; UNKNOWN without the count. */
static int64_t need_of(const struct account *job, enum request_scope scope)
{
    int64_t parts = scope == PER_CPU ? job->cpus : scope == PER_NODE ? job->nodes : 1;

    return parts > 0 ? (job->used - 1) / MIB / parts + 1 : UNKNOWN;
}

/* Put `value` in place of the least of a heap. */
static void replace_least(int64_t *heap, size_t size, int64_t value)
{
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && heap[child + 1] < heap[child];
        if (heap[child] >= value)
            break;
        heap[at] = heap[child];
    }
    heap[at] = value;
}

/* By nearest rank, among the `known` jobs that have a need. Only the few above it are kept. */
static int64_t percentile_of(const struct job_list *list, const uint32_t *jobs, size_t count,
                             enum request_scope scope, size_t known)
{
    size_t size = known * (100 - SUGGESTION_PERCENTILE) / 100 + 1;
    int64_t *largest = xcalloc(size, sizeof *largest);

    for (size_t i = 0; i < count; i++) {
        int64_t need = need_of(fetch(list, jobs, count, i), scope);

        if (need > largest[0])
            replace_least(largest, size, need);
    }
    int64_t result = largest[0];
    free(largest);
    return result;
}

static void write_request(struct suggestion *suggestion, enum scheduler scheduler, int64_t need_mib)
{
    struct rounded_request request = advice_round(need_mib);
    int64_t number = request.number;
    char unit = request.unit;
    char *text = suggestion->text;
    size_t size = sizeof suggestion->text;
    bool per_cpu = suggestion->scope == PER_CPU;

    suggestion->bytes = request.bytes;
    if (scheduler == SCHEDULER_PBS)
        snprintf(text, size, "-l mem=%" PRId64 "%s", number, unit == 'G' ? "gb" : "mb");
    else if (scheduler == SCHEDULER_LSF)
        snprintf(text, size, "-R 'rusage[mem=%" PRId64 "%cB/%s]'", number, unit,
                 per_cpu                         ? "task"
                 : suggestion->scope == PER_NODE ? "host"
                                                 : "job");
    else if (scheduler == SCHEDULER_SLURM && suggestion->scope != PER_JOB)
        snprintf(text, size, "--mem%s=%" PRId64 "%c", per_cpu ? "-per-cpu" : "", number, unit);
    else /* Slurm has no flag for a whole job. */
        snprintf(text, size, "%" PRId64 "%c per %s", number, unit,
                 request_scope_names[suggestion->scope]);
}

struct suggestion suggest_request(const struct job_list *list, const uint32_t *jobs, size_t count)
{
    size_t known[] = {[PER_CPU] = 0, [PER_NODE] = 0, [PER_JOB] = count};
    size_t ran[SCHEDULER_LSF + 1] = {0};
    enum scheduler scheduler = SCHEDULER_UNKNOWN;
    struct suggestion suggestion = {.scope = PER_JOB};

    for (size_t i = 0; i < count; i++) {
        const struct account *job = fetch(list, jobs, count, i);

        known[PER_CPU] += job->cpus > 0;
        known[PER_NODE] += job->nodes > 0;
        if (++ran[job->scheduler] > ran[scheduler])
            scheduler = (enum scheduler)job->scheduler;
    }
    /* The finest scope suits jobs of every size, but PBS reserves only for the whole. */
    if (scheduler != SCHEDULER_PBS && 2 * known[PER_CPU] > count)
        suggestion.scope = PER_CPU;
    else if (scheduler != SCHEDULER_PBS && 2 * known[PER_NODE] > count)
        suggestion.scope = PER_NODE;
    write_request(&suggestion, scheduler,
                  percentile_of(list, jobs, count, suggestion.scope, known[suggestion.scope]));
    return suggestion;
}
