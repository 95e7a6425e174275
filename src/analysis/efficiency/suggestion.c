/* What a user should ask for next time, from what their jobs used. */
#include "analysis/efficiency/user_totals.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/request.h"
#include "base/alloc.h"
#include "base/buffer.h"
#include "base/keyed_list.h"
#include "base/text.h"

/* PBS records only the sum over the chunks, which says nothing of chunks that differ. */
static bool has_unlike_chunks(const struct accounted_job *job)
{
    return job->select && strchr(job->select, '+');
}

/* In PBS a node is a chunk. An uneven job may have had all its memory on one node. */
static int64_t nodes_of(const struct accounted_job *job)
{
    if (job->select)
        return max64(min64(strtoll(job->select, NULL, 10), INT32_MAX), 1);
    return job->nodes <= 0 && job->uneven ? 1 : job->nodes;
}

/* What a job needs for each CPU, for each node or in all, in whole MiB; UNKNOWN if it cannot be
 * said. A node has at least its share of the total, and may have no more than its share of CPUs. */
static int64_t need_of(const struct accounted_job *job, enum request_scope scope)
{
    int64_t total = max64((job->used - 1) / MIB + 1, job_need_mib(job));
    int64_t parts = scope == PER_CPU ? job->cpus : scope == PER_NODE ? nodes_of(job) : 1;

    if (parts <= 0 || (scope != PER_JOB && has_unlike_chunks(job)))
        return UNKNOWN;
    int64_t need = divide_up(total, parts);
    if (job->node_mib == 0)
        return need;
    int64_t on_a_node = scope == PER_CPU ? max64(job->cpus / max64(job->nodes, 1), 1) : 1;
    return max64(need, divide_up(job->node_mib, on_a_node));
}

/* A job's chunks without their memory, "2:ncpus=8:"; or "+" for any that differ. */
static const char *shape_of(const struct accounted_job *job, struct buffer *shape)
{
    if (has_unlike_chunks(job))
        return "+";
    buffer_clear(shape);
    for (const char *at = job->select; at && *at; at += *at == ':') {
        size_t length = strcspn(at, ":");

        if (!text_starts_with(at, "mem="))
            buffer_printf(shape, "%.*s:", (int)length, at);
        at += length;
    }
    if (shape->failed)
        out_of_memory();
    return buffer_text(shape);
}

/* A request gets pasted into a shell, so it holds nothing that a shell would act on. */
static bool is_plain(const char *text)
{
    return !text[strspn(text,
                        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789=:._-")];
}

static struct wording choose_wording(const struct job_list *list, const uint32_t *jobs,
                                     size_t count)
{
    size_t ran[SCHEDULER_COUNT] = {0};
    size_t with_cpus = 0, with_nodes = 0, with_select = 0, uneven = 0;
    struct wording wording = {SCHEDULER_UNKNOWN, PER_JOB, NULL};

    for (size_t i = 0; i < count; i++) {
        const struct accounted_job *job = &list->jobs[jobs[i]];

        with_cpus += job->cpus > 0;
        with_nodes += nodes_of(job) > 0;
        with_select += job->select != NULL;
        uneven += job->uneven;
        if (++ran[job->scheduler] > ran[wording.scheduler])
            wording.scheduler = (enum scheduler)job->scheduler;
    }
    /* The finest scope suits jobs of every size. PBS has none for a CPU, and refuses the one for a
     * whole job beside chunks. */
    if (scheduler_has_chunks(wording.scheduler))
        wording.scope = 2 * with_select > count ? PER_NODE : PER_JOB;
    else if (2 * with_cpus > count && 100 * uneven <= (100 - SUGGESTION_PERCENTILE) * count)
        wording.scope = PER_CPU;
    else if (2 * with_nodes > count || uneven > 0)
        wording.scope = PER_NODE;
    return wording;
}

static const char *words_for(struct arena *arena, const struct wording *wording,
                             struct rounded_request request)
{
    char *text = scheduler_request(wording, request.number, request.unit);
    const char *kept = must((void *)arena_text(arena, text));

    free(text);
    return kept;
}

/* `shape` is that of all the jobs, or NULL. */
static struct suggestion suggest_one(struct arena *arena, const struct job_list *list,
                                     const uint32_t *jobs, size_t count, const char *shape)
{
    struct wording wording = choose_wording(list, jobs, count);
    struct suggestion suggestion = {.bytes = UNKNOWN, .scope = wording.scope, .jobs = count};
    size_t known = 0, unseen = 0, scripts = 0;
    int64_t *needs = xcalloc(count, sizeof *needs), least = 0;

    wording.shape = shape && is_plain(shape) ? shape : NULL;
    for (size_t i = 0; i < count; i++) {
        const struct accounted_job *job = &list->jobs[jobs[i]];
        int64_t need = need_of(job, wording.scope);
        bool is_unseen = job->unseen || job->script_unseen;

        unseen += is_unseen;
        scripts += job->script_unseen;
        if (job->killed || is_unseen)
            least = max64(least, need >= 0 ? need : job_need_mib(job));
        if (need >= 0 && !is_unseen)
            needs[known++] = need;
    }
    suggestion.uncovered = count - known;
    if (2 * known > count ||
        (known > 0 && unseen == 0 && !scheduler_has_chunks(wording.scheduler))) {
        SORT(needs, known, compare64_at);
        /* The percentile is by nearest rank. */
        struct rounded_request request = advice_round(
            max64(needs[known - 1 - known * (100 - SUGGESTION_PERCENTILE) / 100], least));

        suggestion.bytes = request.bytes;
        suggestion.text = words_for(arena, &wording, request);
        for (size_t i = 0; i < known; i++)
            suggestion.uncovered += needs[i] > request.bytes / MIB;
        if (needs[known - 1] > request.bytes / MIB)
            suggestion.text_for_all = words_for(arena, &wording, advice_round(needs[known - 1]));
    } else {
        suggestion.why_not = scripts  ? "the records cover launches, and not the batch script "
                                        "around them; name sacct's output too"
                             : unseen ? "part of the job went unmeasured"
                                      : "the chunks differ, and PBS records only their sum";
    }
    free(needs);
    return suggestion;
}

struct shape {
    uint32_t *jobs;
    size_t count;
};

static int by_falling_jobs(const void *left, const void *right)
{
    const struct suggestion *a = left, *b = right;

    return a->jobs != b->jobs ? compare64((int64_t)b->jobs, (int64_t)a->jobs)
                              : compare64(b->bytes, a->bytes);
}

/* A PBS request names the chunks too, so it suits only jobs that had the same. */
struct suggestion suggest_request(struct arena *arena, const struct job_list *list,
                                  const uint32_t *jobs, size_t count)
{
    bool has_chunks = scheduler_has_chunks(choose_wording(list, jobs, count).scheduler);
    SCOPED(keyed_list) shapes = {0};
    SCOPED(buffer) text = {0};
    const char *name = NULL;

    for (size_t i = 0; has_chunks && i < count; i++) {
        name = shape_of(&list->jobs[jobs[i]], &text);
        struct shape *shape = keyed_item(&shapes, name, strlen(name) + 1, sizeof *shape);

        *XAPPEND(shape->jobs, shape->count) = jobs[i];
    }
    struct suggestion all = suggest_one(arena, list, jobs, count, shapes.count == 1 ? name : NULL);

    for (size_t i = shapes.count; i-- > 0;) {
        struct shape *shape = shapes.items[i];

        if (shapes.count > 1)
            *(struct suggestion *)must(ARENA_APPEND(arena, all.shapes, all.shape_count)) =
                suggest_one(arena, list, shape->jobs, shape->count,
                            shape_of(&list->jobs[shape->jobs[0]], &text));
        free(shape->jobs);
    }
    SORT(all.shapes, all.shape_count, by_falling_jobs);
    return all;
}
