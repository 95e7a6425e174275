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
    struct process_use use; /* with its last growth, and without a command */
    int64_t start_ticks;
    bool forked;
    int64_t hwm;
    char name[MEMBER_NAME_SIZE];
    int64_t first_ms;
    int64_t named_ms;
    int64_t seen_ms;
    int64_t offset; /* PSS at the last walk, less the memory that was then its own */
    int64_t measured_peak;
    int64_t estimated_peak;
    int64_t sent_pss;
    bool listed;
    struct moment samples[KEPT_SAMPLES]; /* the older ones are thinned to their lows */
    size_t sample_count;
};

struct rank_processes {
    struct process *all;
    size_t count;
    size_t live;
    int64_t forgotten;
    int64_t released; /* what the forgotten ones held at the last sending */
    int64_t first_ms;
    int64_t seen_ms;
    bool sent;
    bool sent_end;
    struct process_use rows[LISTED + 1];
};

/* The rate of one that ended long ago says nothing of the rank as it is. */
static int64_t growth_of(const struct rank_processes *processes, const struct process *process)
{
    int64_t recent_ms = max64((processes->seen_ms - processes->first_ms) / 10, ENDING_TOGETHER_MS);

    return processes->seen_ms - process->seen_ms > recent_ms ? UNKNOWN : process->use.growth;
}

static struct process *fastest_of(const struct rank_processes *processes)
{
    struct process *fastest = NULL;

    for (size_t i = 0; i < processes->count; i++)
        if (growth_of(processes, &processes->all[i]) > (fastest ? fastest->use.growth : 0))
            fastest = &processes->all[i];
    return fastest;
}

/* NULL if memory ran out. */
static struct process *find_or_add(struct rank_processes *processes,
                                   const struct identity *identity, int64_t now)
{
    for (size_t i = 0; i < processes->count; i++)
        if (processes->all[i].use.pid == identity->pid &&
            processes->all[i].start_ticks == identity->start_ticks)
            return &processes->all[i];
    struct process *process = APPEND(processes->all, processes->count);
    if (process)
        *process = (struct process){
            {identity->pid, .count = 1}, identity->start_ticks, identity->forked, .first_ms = now};
    return process;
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
    curve.moments[curve.count++] = (struct moment){.time_ms = now, .pss = process->use.pss};
    process->sample_count = curve.count;
    process->use.growth = now - curve.moments[0].time_ms < GROWTH_SHORTEST_LIFE_MS
                              ? UNKNOWN
                              : (int64_t)growth_rate(&curve, true);
}

static void sample(struct process *process, const struct member *member, bool walked, int64_t now)
{
    struct process_use *use = &process->use;
    int64_t own = member->now.anon - member->inherited;

    use->ended = false;
    use->estimated = !walked || member->walk_pss == 0;
    if (use->estimated) {
        use->pss = clamp64(own + process->offset, 0, member->now.rss) / KIB * KIB;
        process->estimated_peak = max64(process->estimated_peak, use->pss);
    } else {
        use->pss = member->walk_pss;
        process->offset = member->walk_pss - (member->walk_anon - member->inherited);
        process->measured_peak = max64(process->measured_peak, use->pss);
    }
    use->peak_estimated =
        process->estimated_peak > process->measured_peak + process->measured_peak / 200;
    use->peak = use->peak_estimated ? process->estimated_peak : process->measured_peak;
    use->peak = use->peak > 0 ? use->peak : UNKNOWN;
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
    const struct process_use *a = &((const struct process *)left)->use;
    const struct process_use *b = &((const struct process *)right)->use;

    return a->peak != b->peak ? compare64(b->peak, a->peak) : a->pid - b->pid;
}

/* Of those that have ended, keep the largest and the fastest. */
static void forget_smallest(struct rank_processes *processes)
{
    SORT(processes->all, processes->count, compare_peaks);
    for (size_t i = processes->count; i-- > 0 && processes->count > processes->live + LISTED;) {
        struct process *process = &processes->all[i];

        if (!process->use.ended || process == fastest_of(processes))
            continue;
        processes->forgotten++;
        processes->released += process->sent_pss;
        *process = processes->all[--processes->count];
    }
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

    FOR_EACH_MEMBER (member, &rank->tree)
        counted += is_counted(member);
    struct rank_processes *processes = counted > 1 ? calloc(1, sizeof *processes) : NULL;
    if (!processes)
        return NULL;
    processes->first_ms = now;
    struct process *first = is_counted(root) ? find_or_add(processes, &root->identity, now) : NULL;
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
    for (size_t i = 0; i < processes->count; i++) {
        struct process_use *use = &processes->all[i].use;

        use->ended = true;
        use->estimated = false;
        use->pss = UNKNOWN;
    }
    processes->live = 0;
    FOR_EACH_MEMBER (member, &rank->tree) {
        struct process *process =
            is_counted(member) ? find_or_add(processes, &member->identity, now) : NULL;

        if (!process)
            continue;
        follow(process, member, rank->watched->walked_now, fs, now);
        processes->live++;
        processes->seen_ms = now;
    }
    if (processes->count > processes->live + LISTED)
        forget_smallest(processes);
}

void rank_processes_take(struct watch *watch)
{
    FOR_EACH_RANK (rank, watch->ranks) {
        struct watched *watched = rank->watched;

        if (rank_is_sampled(rank) && !watched->processes)
            watched->processes = begin(rank, watch->now);
        if (watched && watched->processes && (watched->processes->live || rank_is_sampled(rank)))
            take(watched->processes, rank, &watch->local->fs, watch->now);
    }
}

static bool has_news(const struct rank_processes *processes, int64_t least_ppm)
{
    int64_t moved = processes->released;
    int64_t total = 0;
    size_t notable = 0;

    for (size_t i = 0; i < processes->count; i++) {
        const struct process_use *use = &processes->all[i].use;

        notable += !use->ended || use->peak >= NOTABLE;
        moved += distance64(max64(use->pss, 0), processes->all[i].sent_pss);
        total += max64(use->pss, 0);
    }
    if (!processes->sent)
        return notable > 1;
    if (processes->live == 0)
        return !processes->sent_end;
    return (double)moved >= (double)total * (double)least_ppm / 1e6;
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
    size_t listed = 0, count = 0;

    SORT(processes->all, processes->count, compare_peaks);
    const struct process *fastest = fastest_of(processes);
    size_t places = LISTED_LIVE - (fastest != NULL);
    for (size_t i = 0; i < processes->count; i++) {
        struct process *process = &processes->all[i];

        process->listed = process == fastest || (!process->use.ended && places > 0);
        places -= process->listed && process != fastest;
        listed += process->listed;
    }
    for (size_t i = 0; i < processes->count; i++) {
        struct process *process = &processes->all[i];
        struct process_use row = process->use;

        row.command = process->name;
        row.growth = growth_of(processes, process);
        if (process->listed || listed++ < LISTED)
            processes->rows[count++] = row;
        else
            add_to_rest(&rest, &row);
        process->sent_pss = max64(row.pss, 0);
    }
    if (rest.count > 0)
        processes->rows[count++] = rest;
    processes->released = 0;
    processes->sent = true;
    processes->sent_end = processes->live == 0;
    track->processes = processes->rows;
    track->process_count = count;
}

void rank_processes_release(struct rank_processes *processes)
{
    if (processes)
        free(processes->all);
    free(processes);
}
