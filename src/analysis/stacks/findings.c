#include "analysis/stacks/findings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/stacks/moment.h"
#include "analysis/stacks/sites.h"
#include "base/alloc.h"
#include "base/text.h"
#include "record/curve.h"
#include "record/stacks_merge.h"

enum {
    MOST_READINGS = 48,
    STEPS_PER_RISE = 8,
    FEWEST_RISES = 4,
    MOST_SHARERS = 1024
};

/* What is worth a finding: so much in one rank, and such a share of the mean rank at the peak. */
static const struct {
    int64_t bytes;
    int percent;
} least[] = {[FINDING_LEAK] = {2 * MIB, 1},
             [FINDING_UNRECEIVED_MESSAGES] = {4 * MIB, 5},
             [FINDING_COPIED_AFTER_FORK] = {16 * MIB, 10},
             [FINDING_ALLOCATOR_KEEPS] = {32 * MIB, 25},
             [FINDING_FAILED_ALLOCATION] = {0, 0}};

/* Readings of as many ranks, in the order of time. */
struct search {
    struct findings *findings;
    const struct stacks *readings[MOST_READINGS];
    enum origin *origins[MOST_READINGS]; /* of each one's frames */
    size_t count;
};

/* Where Open MPI, MPICH, libfabric and UCX put aside a message for which no receive is posted. A
 * stripped UCX shows only that a pool grew while it made progress. */
static bool is_in_receive_path(const struct stacks *stacks, const struct site *site)
{
    static const char functions[] =
        "mca_pml_ob1_recv_frag_callback_match mca_pml_ob1_recv_frag_callback_rndv "
        "MPIDIG_send_target_msg_cb MPIDI_CH3_PktHandler_Eager* *_unexp*";

    return site->of_mpi && (site_has_frame(stacks, site, functions) ||
                            (site_has_frame(stacks, site, "ucs_mpool_*grow") &&
                             site_has_frame(stacks, site, "ucp_worker_progress")));
}

/* The finding of this kind and key, which starts empty. */
static struct finding *finding_of(struct findings *findings, enum finding_kind kind, uint64_t key,
                                  const struct stacks *stacks)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->all[i].kind == kind && findings->all[i].key == key)
            return &findings->all[i];
    *XAPPEND(findings->all, findings->count) = (struct finding){kind, key, .stacks = stacks};
    return &findings->all[findings->count - 1];
}

/* Sites come largest first. Ranks that have only a trifle of it are not named. */
static void gather(struct finding *finding, const struct site *site, int64_t bytes)
{
    bool is_one_ranks = site->largest_resident > site->resident - site->resident / 4;
    char rank[16];

    if (!finding->bytes)
        finding->site = *site;
    finding->bytes = sum_known(finding->bytes, bytes);
    finding->in_one_rank =
        sum_known(finding->in_one_rank, clamp64(site->largest_resident, 0, bytes));
    if (site->resident < finding->site.resident / 16)
        return;
    snprintf(rank, sizeof rank, "%d", (int)site->largest_rank);
    for (size_t i = 0; i < site->holder_count; i++)
        if (rank_ranges_add(&finding->ranks,
                            is_one_ranks ? site->largest_step : site->holders[i].step,
                            is_one_ranks ? rank : site->holders[i].ranks) < 0)
            out_of_memory();
}

/* How much of a site is evidence of this kind. */
static int64_t evidence(enum finding_kind kind, const struct stacks *stacks,
                        const struct site *site)
{
    if (kind == FINDING_UNRECEIVED_MESSAGES)
        return is_in_receive_path(stacks, site) ? max64(site->resident, 0) : 0;
    /* It is a copy only while some process has the original. */
    if (kind == FINDING_COPIED_AFTER_FORK)
        return site->copied < site->resident - site->resident / MOST_SHARERS
                   ? max64(site->copied, 0)
                   : 0;
    /* Older records have no `requested` here, and gave this kind to all that was not seen. */
    return site->kind == SITE_ALLOCATOR ? max64(min64(site->resident, site->requested), 0) : 0;
}

/* At the reading that has most of it. If it must `last`, the one before has at least 3/4 as much.
 */
static void find_at_most(struct search *search, enum finding_kind kind, bool lasts)
{
    const struct stacks *best = NULL;
    int64_t before = 0, most = 0;

    for (size_t i = 0; i < search->count; i++) {
        const struct stacks *stacks = search->readings[i];
        int64_t bytes = 0;

        for (size_t j = 0; j < stacks->site_count; j++)
            bytes = sum_known(bytes, evidence(kind, stacks, &stacks->sites[j]));
        if (bytes > most && (!lasts || before >= bytes / 4 * 3)) {
            best = stacks;
            most = bytes;
        }
        before = bytes;
    }
    for (size_t i = 0; best && i < best->site_count; i++) {
        int64_t bytes = evidence(kind, best, &best->sites[i]);

        if (bytes > 0)
            gather(finding_of(search->findings, kind, 0, best), &best->sites[i], bytes);
    }
}

/* The stacks that have the same frames, in any order and number. A leak
 * takes one path again and again, whereas a library that sets itself up takes one after another,
 * all from one line of the user's. */
struct path {
    uint64_t key;
    double rate;     /* -1 until it is judged */
    bool is_whole;   /* it is no sum of small stacks that a reading on the way has cut short */
    bool is_counted; /* in the rate of a finding */
    struct level {
        int64_t resident, requested;
    } levels[]; /* one for each reading */
};

static bool recurs(const struct stacks *stacks, const struct site *site, size_t own)
{
    const struct frame *frame = site_frame(stacks, site, own);

    for (size_t depth = own + 1; frame->function && depth < site->frame_count; depth++)
        if (text_equal(site_frame(stacks, site, depth)->function, frame->function) &&
            text_equal(site_frame(stacks, site, depth)->file, frame->file))
            return true;
    return false;
}

/* The many stacks of a recursion go by the user's frame and its callee, which is all that readings
 * on the way keep of them; but not if `origins` is NULL.
 * 0 for a site that cannot be a leak. With UCX, a sender too maps the segments of unreceived
 * messages. */
static uint64_t path_key(const struct stacks *stacks, const struct site *site,
                         const enum origin *origins)
{
    uint64_t key = 0;

    if (!site_is_call_stack(site) || is_in_receive_path(stacks, site) ||
        (site->kind == SITE_SHARED && site->of_mpi && site_has_frame(stacks, site, "libuct*")))
        return 0;
    size_t own = origins && site->frame_count ? site_own_depth(stacks, site, origins) : 0;
    bool is_cut = origins && site->frame_count && recurs(stacks, site, own);
    size_t start = is_cut ? own - (own > 0) : 0, end = is_cut ? own + 1 : site->frame_count;

    for (size_t depth = start; depth < end; depth++) {
        const struct frame *frame = site_frame(stacks, site, depth);
        const char *name = frame->function ? frame->function : "";
        int64_t place[] = {frame->line, frame->offset};
        size_t first = start;

        if (text_equal(name, STACKS_REMAINDER) || (site->frame_count == 1 && *name == '['))
            return 0;
        while (site->frames[first].index != site->frames[depth].index)
            first++;
        if (first == depth)
            key += text_hash(text_hash(TEXT_HASH_START, (const char *)place, sizeof place), name,
                             strlen(name));
    }
    return key;
}

/* Readings can be far apart, so a rise is spread over the time since the last. */
static double rate_of(const struct search *search, const struct path *path, bool of_requested)
{
    struct moment moments[MOST_READINGS * STEPS_PER_RISE];
    struct curve curve = {moments, .ended_ms = UNKNOWN};
    struct moment last = {0};
    int64_t high = 0, fall = 0, worst_fall = 0, rises = 0;

    for (size_t i = 0; i < search->count; i++) {
        int64_t bytes = of_requested ? path->levels[i].requested : path->levels[i].resident;
        int64_t time_ms = search->readings[i]->time_ms;

        for (int step = 1; i > 0 && bytes > last.pss && step < STEPS_PER_RISE; step++)
            moments[curve.count++] = (struct moment){
                .time_ms = last.time_ms + (time_ms - last.time_ms) / STEPS_PER_RISE * step,
                .pss = last.pss + (bytes - last.pss) / STEPS_PER_RISE * step};
        last = moments[curve.count++] = (struct moment){.time_ms = time_ms, .pss = bytes};
        rises += bytes > high + high / 100;
        if (bytes > high)
            worst_fall = fall;
        high = max64(high, bytes);
        fall = max64(fall, high - bytes);
    }
    curve.known_ms = last.time_ms;
    /* Among so few readings, what comes and goes may rise several times in a row. */
    return rises < FEWEST_RISES || worst_fall > high / 10 ? 0 : growth_rate(&curve, true);
}

static void trace_paths(const struct search *search, struct table *paths, struct arena *arena)
{
    for (size_t i = 0; i < search->count; i++) {
        const struct stacks *stacks = search->readings[i];

        for (const struct site *site = stacks->sites; site < stacks->sites + stacks->site_count;
             site++) {
            uint64_t key = path_key(stacks, site, search->origins[i]);
            struct path *path = table_get(paths, &key, sizeof key);

            if (!key)
                continue;
            if (!path) {
                path = must(
                    arena_alloc(arena, 1, sizeof *path + search->count * sizeof *path->levels));
                *path = (struct path){.key = key, .rate = -1};
                xtable_put(paths, &path->key, sizeof key, path);
            }
            path->is_whole |= stacks->moment != MOMENT_PASSING || site->frame_count > 2;
            struct level *level = &path->levels[i];
            level->resident = sum_known(level->resident, max64(site->resident, 0));
            level->requested = sum_known(level->requested, max64(site->requested, 0));
        }
    }
}

/* The site's path if that leaks, or NULL. A block that is being filled grows only in what is
 * resident, and one that new forks inherit only in what is requested. */
static struct path *leaking_path(const struct search *search, const struct table *paths,
                                 size_t reading, const struct site *site)
{
    uint64_t key = path_key(search->readings[reading], site, search->origins[reading]);
    struct path *path = table_get(paths, &key, sizeof key);

    if (path && path->rate < 0)
        path->rate = path->is_whole && site->copied <= 0 && rate_of(search, path, true) > 0
                         ? rate_of(search, path, false)
                         : 0;
    return path && path->rate > 0 ? path : NULL;
}

/* One finding for each line, at the reading in which most has leaked. */
static void find_leaks(struct search *search)
{
    SCOPED(table) paths = {0};
    SCOPED(arena) arena = {0};
    size_t worst = 0;
    int64_t most = 0;
    SCOPED(site_list) list;

    trace_paths(search, &paths, &arena);
    for (size_t i = 0; i < search->count; i++) {
        const struct stacks *stacks = search->readings[i];
        int64_t bytes = 0;

        for (size_t j = 0; j < stacks->site_count; j++)
            if (leaking_path(search, &paths, i, &stacks->sites[j]))
                bytes = sum_known(bytes, max64(stacks->sites[j].resident, 0));
        worst = bytes > most ? i : worst;
        most = max64(most, bytes);
    }
    site_list_build(&list, search->readings[worst], NULL, BY_STACK);
    for (const struct site_figures *site = list.sites; site < list.sites + list.count; site++) {
        struct path *path = leaking_path(search, &paths, worst, site->site);

        if (!path)
            continue;
        struct finding *line = finding_of(search->findings, FINDING_LEAK, site->key, list.stacks);
        gather(line, site->site, site->resident);
        line->rate += path->is_counted ? 0 : path->rate;
        path->is_counted = true;
    }
}

/* One finding for each path, with its largest refusal. */
static void find_refusals(struct findings *findings, const struct record *record)
{
    for (size_t i = 0; i < record->refusal_count; i++) {
        const struct stacks *refusal = &record->refusals[i];
        struct finding *finding = finding_of(findings, FINDING_FAILED_ALLOCATION,
                                             path_key(refusal, refusal->sites, NULL), refusal);

        gather(finding, refusal->sites, 0);
        if (refusal->sites->requested > finding->bytes) {
            finding->stacks = refusal;
            finding->site = *refusal->sites;
            finding->bytes = refusal->sites->requested;
        }
    }
}

static void keep_notable(struct findings *findings, int64_t mean_rank)
{
    size_t kept = 0;

    for (size_t i = 0; i < findings->count; i++) {
        struct finding *finding = &findings->all[i];

        if (rank_ranges_write(&finding->ranks, &findings->arena, &finding->site) < 0)
            out_of_memory();
        rank_ranges_release(&finding->ranks);
        if (finding->bytes > 0 &&
            finding->in_one_rank >=
                max64(least[finding->kind].bytes, mean_rank / 100 * least[finding->kind].percent))
            findings->all[kept++] = *finding;
    }
    findings->count = kept;
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    int order = compare64(b->bytes, a->bytes);

    return order ? order : compare64(a->kind, b->kind);
}

void findings_build(struct findings *findings, const struct record *record)
{
    const struct stacks *shown = stacks_of_run(record);
    struct search search = {.findings = findings};
    const struct stacks *readings[MOST_READINGS];
    size_t count = stacks_over_time(record, shown, readings, MOST_READINGS);
    int64_t mean_rank = 0;

    *findings = (struct findings){0};
    /* With fewer ranks, or fewer sampled ones, every site would seem to have grown since. */
    for (size_t i = 0; shown && i < count; i++) {
        if (readings[i]->rank_count != shown->rank_count ||
            readings[i]->unsampled_count != shown->unsampled_count)
            continue;
        search.origins[search.count] = frame_origins(readings[i]);
        search.readings[search.count++] = readings[i];
        mean_rank = max64(mean_rank, stacks_resident(readings[i]) / max64(shown->rank_count, 1));
    }
    if (search.count > 0)
        find_leaks(&search);
    for (size_t i = 0; i < search.count; i++)
        free(search.origins[i]);
    find_at_most(&search, FINDING_UNRECEIVED_MESSAGES, false);
    find_at_most(&search, FINDING_COPIED_AFTER_FORK, false);
    find_at_most(&search, FINDING_ALLOCATOR_KEEPS, true);
    find_refusals(findings, record);
    keep_notable(findings, mean_rank);
    SORT(findings->all, findings->count, compare_findings);
}

void findings_release(struct findings *findings)
{
    free(findings->all);
    arena_release(&findings->arena);
}
