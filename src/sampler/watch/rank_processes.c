/* The use, peak and growth of each process of a watched rank, from the counters and the walks that
 * the rank gets anyway. Nothing is kept until it has a second process. */
#include "sampler/watch/watched.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "record/curve.h"
#include "sampler/member_name.h"

enum {
    LISTED = 16,      /* and as many that have ended are remembered */
    LISTED_LIVE = 12, /* of those places, however large the ended ones were */
    NOTABLE = MIB,    /* a smaller process that comes and goes is worth no message */
    ENDING_TOGETHER_MS = 2000,
    KEPT_SAMPLES = 64
};

struct process {
    pid_t pid;
    int64_t start_ticks;
    bool forked;
    int64_t hwm;
    char name[MEMBER_NAME_SIZE];
    int64_t first_ms;
    int64_t named_ms;
    int64_t seen_ms;
    int64_t offset; /* PSS at the last walk, less the memory that was then its own */
    int64_t pss;    /* UNKNOWN once it has ended */
    bool estimated;
    int64_t measured_peak;
    int64_t estimated_peak;
    int64_t sent_pss;
    bool listed;
    struct moment samples[KEPT_SAMPLES]; /* the older ones are thinned to their lows */
    size_t sample_count;
    int64_t growth; /* as growth_rate; UNKNOWN while it is too young to tell */
};

struct rank_processes {
    struct process *all; /* the live ones first, in the order of the tree */
    size_t count;
    size_t live;
    int64_t forgotten;
    int64_t released; /* what those that have ended since the last sending held then */
    int64_t first_ms;
    int64_t seen_ms;
    bool sent;
    bool sent_end;
    struct process_use rows[LISTED + 1];
};

static int64_t peak_of(const struct process *process)
{
    int64_t measured = process->measured_peak;

    return process->estimated_peak > measured + measured / 200 ? process->estimated_peak : measured;
}

/* The rate of one that ended long ago says nothing of the rank as it is. */
static int64_t growth_of(const struct rank_processes *processes, const struct process *process)
{
    int64_t recent_ms = max64((processes->seen_ms - processes->first_ms) / 10, ENDING_TOGETHER_MS);

    return processes->seen_ms - process->seen_ms > recent_ms ? UNKNOWN : process->growth;
}

static struct process *fastest_of(const struct rank_processes *processes)
{
    struct process *fastest = NULL;

    for (size_t i = 0; i < processes->count; i++)
        if (growth_of(processes, &processes->all[i]) > (fastest ? fastest->growth : 0))
            fastest = &processes->all[i];
    return fastest;
}

/* Bring the member's process to `place`, from there or behind. NULL if memory ran out. */
static struct process *bring(struct rank_processes *processes, size_t place,
                             const struct identity *identity, int64_t now)
{
    size_t at = place;

    while (at < processes->count && (processes->all[at].pid != identity->pid ||
                                     processes->all[at].start_ticks != identity->start_ticks))
        at++;
    if (at == processes->count) {
        if (!APPEND(processes->all, processes->count))
            return NULL;
        processes->all[at] = (struct process){.pid = identity->pid,
                                              .start_ticks = identity->start_ticks,
                                              .forked = identity->forked,
                                              .first_ms = now};
    }
    if (at != place) {
        const struct process found = processes->all[at];

        processes->all[at] = processes->all[place];
        processes->all[place] = found;
    }
    return &processes->all[place];
}

/* The kernel's high-water mark starts again at exec. What a fork held until then was its parent's.
 */
static bool follow_exec(struct process *process, const struct member *member)
{
    bool was_fork = process->forked && !member->identity.forked;
    bool called =
        was_fork || member->now.hwm < process->hwm - process->hwm / 10 - member->now.noise;

    process->forked = member->identity.forked;
    process->hwm = member->now.hwm;
    if (was_fork)
        process->measured_peak = process->estimated_peak = 0;
    if (called) {
        process->offset = 0;
        process->sample_count = 0;
    }
    return called;
}

static void follow_growth(struct process *process, int64_t now)
{
    struct curve curve = {process->samples, process->sample_count, now, UNKNOWN};

    if (curve.count == KEPT_SAMPLES)
        curve_thin(&curve, KEPT_SAMPLES - 4, true);
    curve.moments[curve.count++] = (struct moment){.time_ms = now, .pss = process->pss};
    process->sample_count = curve.count;
    process->growth = now - curve.moments[0].time_ms < GROWTH_SHORTEST_LIFE_MS
                          ? UNKNOWN
                          : (int64_t)growth_rate(&curve, true);
}

static void sample(struct process *process, const struct member *member, bool walked, int64_t now)
{
    int64_t own = member->now.anon - member->inherited;

    process->estimated = !walked || member->walk_pss == 0;
    if (process->estimated) {
        process->pss = clamp64(own + process->offset, 0, member->now.rss) / KIB * KIB;
        process->estimated_peak = max64(process->estimated_peak, process->pss);
    } else {
        process->pss = member->walk_pss;
        process->offset = member->walk_pss - (member->walk_anon - member->inherited);
        process->measured_peak = max64(process->measured_peak, process->pss);
    }
    process->seen_ms = now;
    follow_growth(process, now);
}

/* A name can change with no sign in the counters, most of all early on. So it is read again at each
 * walk, and each time the process's age has doubled. */
static void follow(struct process *process, const struct member *member, bool walked,
                   struct procfs *fs, int64_t now)
{
    bool called_exec = follow_exec(process, member);

    sample(process, member, walked, now);
    if (called_exec || walked || now - process->named_ms > process->named_ms - process->first_ms ||
        !*process->name) {
        member_name_read(fs, &member->identity, process->name);
        process->named_ms = now;
    }
}

static int compare_peaks(const void *left, const void *right)
{
    int64_t a = peak_of(left);
    int64_t b = peak_of(right);

    return (a < b) - (a > b);
}

/* Keep the largest of those that have ended, and the fastest. */
static void forget_smallest(struct rank_processes *processes)
{
    size_t kept = processes->live + LISTED;

    if (processes->count <= kept)
        return;
    SORT(processes->all + processes->live, processes->count - processes->live, compare_peaks);
    const struct process *fastest = fastest_of(processes);
    if (fastest && fastest >= processes->all + kept)
        processes->all[kept - 1] = *fastest;
    processes->forgotten += (int64_t)(processes->count - kept);
    processes->count = kept;
}

static bool is_counted(const struct member *member)
{
    return member->task && !member->borrows;
}

/* Until now the first process was all of the rank, and so has its peak and its last reading. */
static struct rank_processes *begin(const struct rank *rank, int64_t now)
{
    const struct watched *watched = rank->watched;
    const struct statistics *statistics = &watched->series.statistics;
    const struct member *root = &rank->tree.members[0];
    size_t counted = 0;

    for (size_t i = 0; i < rank->tree.count; i++)
        counted += is_counted(&rank->tree.members[i]);
    struct rank_processes *processes = counted > 1 ? calloc(1, sizeof *processes) : NULL;
    if (!processes)
        return NULL;
    processes->first_ms = now;
    struct process *first = bring(processes, 0, &root->identity, now);
    if (!first || watched->previous.pss == UNKNOWN)
        return processes;
    if (root->walk_pss > 0)
        first->offset = root->walk_pss - root->walk_anon;
    if (statistics->peak_time_ms >= now)
        first->estimated_peak = watched->previous.pss;
    else if (statistics->peak_quality == POINT_MEASURED)
        first->measured_peak = statistics->pss.high;
    else
        first->estimated_peak = statistics->pss.high;
    return processes;
}

static void take(struct rank_processes *processes, const struct rank *rank, struct procfs *fs,
                 int64_t now)
{
    processes->live = 0;
    for (size_t i = 0; rank_is_sampled(rank) && i < rank->tree.count; i++) {
        const struct member *member = &rank->tree.members[i];
        struct process *process =
            is_counted(member) ? bring(processes, processes->live, &member->identity, now) : NULL;

        if (!process)
            continue;
        follow(process, member, rank->watched->walked_now, fs, now);
        processes->live++;
        processes->seen_ms = now;
    }
    for (size_t i = processes->live; i < processes->count; i++) {
        processes->released += processes->all[i].sent_pss;
        processes->all[i].sent_pss = 0;
        processes->all[i].pss = UNKNOWN;
    }
    forget_smallest(processes);
}

void rank_processes_take(struct watch *watch, int64_t now)
{
    const struct rank_list *rank_list = &watch->local->rank_list;

    for (size_t i = 0; i < rank_list->count; i++) {
        const struct rank *rank = rank_list->ranks[i];
        struct watched *watched = rank->watched;

        if (rank->tree.count > 1 && rank_is_sampled(rank) && !watched->processes)
            watched->processes = begin(rank, now);
        if (watched && watched->processes && (watched->processes->live || rank_is_sampled(rank)))
            take(watched->processes, rank, &watch->local->fs, now);
    }
}

static bool has_news(const struct rank_processes *processes, int64_t least_ppm)
{
    int64_t moved = processes->released;
    int64_t total = 0;
    size_t notable = 0;

    for (size_t i = 0; i < processes->count; i++)
        notable += i < processes->live || peak_of(&processes->all[i]) >= NOTABLE;
    if (!processes->sent)
        return notable > 1;
    if (processes->live == 0)
        return !processes->sent_end;
    for (size_t i = 0; i < processes->live; i++) {
        moved += distance64(processes->all[i].pss, processes->all[i].sent_pss);
        total += processes->all[i].pss;
    }
    return (double)moved >= (double)total * (double)least_ppm / 1e6;
}

/* List the largest of the first `count` until `listed` reaches `most`. Returns its new value. */
static size_t list_largest(struct process *all, size_t count, size_t listed, size_t most)
{
    for (; listed < most; listed++) {
        struct process *largest = NULL;

        for (size_t i = 0; i < count; i++)
            if (!all[i].listed && (!largest || peak_of(&all[i]) > peak_of(largest)))
                largest = &all[i];
        if (!largest)
            break;
        largest->listed = true;
    }
    return listed;
}

static int compare_rows(const void *left, const void *right)
{
    const struct process_use *a = left;
    const struct process_use *b = right;

    return a->peak != b->peak ? (a->peak < b->peak ? 1 : -1) : a->pid - b->pid;
}

static struct process_use row_of(const struct rank_processes *processes,
                                 const struct process *process)
{
    int64_t peak = peak_of(process);

    return (struct process_use){.pid = process->pid,
                                .count = 1,
                                .command = process->name,
                                .ended = process->pss == UNKNOWN,
                                .pss = process->pss,
                                .estimated = process->pss != UNKNOWN && process->estimated,
                                .peak = peak > 0 ? peak : UNKNOWN,
                                .peak_estimated = peak > process->measured_peak,
                                .growth = growth_of(processes, process)};
}

/* Their peaks came at different times, so the rest have none. */
static void add_to_rest(struct process_use *rest, const struct process_use *row)
{
    rest->count += rest->count < INT32_MAX;
    if (row->ended)
        return;
    rest->ended = false;
    rest->pss = max64(rest->pss, 0) + row->pss;
    rest->estimated |= row->estimated;
    rest->growth = max64(rest->growth, 0) + max64(row->growth, 0);
}

void rank_processes_describe(struct rank_processes *processes, int64_t least_ppm,
                             struct track *track)
{
    if (!processes || !has_news(processes, least_ppm))
        return;
    struct process_use rest = {.pid = UNKNOWN,
                               .count = (int32_t)min64(processes->forgotten, INT32_MAX),
                               .ended = true,
                               .pss = UNKNOWN,
                               .peak = UNKNOWN,
                               .growth = UNKNOWN};
    struct process *fastest = fastest_of(processes);
    size_t count = 0;

    if (fastest)
        fastest->listed = true;
    size_t listed = list_largest(processes->all, processes->live, fastest != NULL, LISTED_LIVE);
    list_largest(processes->all, processes->count, listed, LISTED);
    for (size_t i = 0; i < processes->count; i++) {
        struct process *process = &processes->all[i];
        struct process_use row = row_of(processes, process);

        if (process->listed)
            processes->rows[count++] = row;
        else
            add_to_rest(&rest, &row);
        process->listed = false;
        process->sent_pss = max64(process->pss, 0);
    }
    SORT(processes->rows, count, compare_rows);
    if (rest.count > 0)
        processes->rows[count++] = rest;
    processes->released = 0;
    processes->sent = true;
    processes->sent_end = processes->live == 0;
    track->processes = processes->rows;
    track->process_count = count;
}

void rank_processes_free(struct rank_processes *processes)
{
    if (processes)
        free(processes->all);
    free(processes);
}
