#include "sampler/need/unmapped.h"

#include <unistd.h>

#include "base/clock.h"

#define LEAST_CHANGE MIB
enum {
    SAVINGS_US = 150000,
    REFILL_US_PER_MS = 2,
    LONGEST_INQUIRY_US = 40000,
    CLOCK_SLACK_MS = 20 /* files are stamped by a coarse clock */
};

enum owner {
    OWNER_UNASKED, /* the job's user made it since the launch, so it counts */
    OWNER_NONE,    /* the same, and no other process held it when we asked */
    OWNER_JOB,
    OWNER_OTHER
};

struct candidate {
    struct candidate *next;
    struct shmem_id id;
    int64_t bytes;
    enum owner owner;
    bool mapped;
};

struct search {
    const struct unmapped *unmapped;
    const struct rank_list *rank_list;
    struct candidates found;
    size_t mapped_count;
};

void candidates_release(struct candidates *candidates)
{
    table_release(&candidates->by_id);
    arena_release(&candidates->arena);
}

static struct candidate *look_up(const struct candidates *all, const struct shmem_id *id)
{
    return table_get(&all->by_id, id, sizeof *id);
}

/* `owner` is what the evidence of this search says; without any, the last verdict stands. Several
 * ranks may have a file open, and it may have several names. */
static void add(struct search *search, const struct shmem_object *object, enum owner owner)
{
    struct candidates *found = &search->found;
    const struct candidate *before = look_up(&search->unmapped->last, &object->id);
    struct candidate *candidate = look_up(found, &object->id);

    if (candidate && owner == OWNER_JOB)
        candidate->owner = OWNER_JOB;
    if (candidate || object->user != geteuid() ||
        object->made_unix_ms < search->unmapped->launch_unix_ms ||
        !(candidate = arena_alloc(&found->arena, 1, sizeof *candidate)))
        return;
    *candidate = (struct candidate){found->first, object->id, object->bytes,
                                    before && owner == OWNER_UNASKED ? before->owner : owner,
                                    object->attached};
    if (table_put(&found->by_id, &candidate->id, sizeof candidate->id, candidate) == 0)
        found->first = candidate;
}

static void add_named(void *search, const struct shmem_object *file)
{
    add(search, file, OWNER_UNASKED);
}

static void add_open(void *search, const struct shmem_object *file)
{
    add(search, file, OWNER_JOB);
}

static void add_segment(void *context, const struct shmem_object *segment)
{
    struct search *search = context;
    const struct rank_list *rank_list = search->rank_list;
    enum owner owner = OWNER_UNASKED;

    if (rank_list_owner(rank_list, segment->creator) ||
        rank_list_owner(rank_list, segment->last_user))
        owner = OWNER_JOB;
    else if (!look_up(&search->unmapped->last, &segment->id) &&
             (segment->attached || rank_list_is_stranger(search->rank_list, segment->creator)))
        owner = OWNER_OTHER;
    add(search, segment, owner);
}

static void note_mapped(void *context, const struct shmem_object *file)
{
    struct search *search = context;
    struct candidate *candidate = look_up(&search->found, &file->id);

    if (candidate) {
        search->mapped_count += !candidate->mapped;
        candidate->mapped = true;
        candidate->owner = OWNER_JOB;
    }
}

static void note_held_by_other(void *context, const struct shmem_object *file)
{
    struct search *search = context;
    struct candidate *candidate = look_up(&search->found, &file->id);

    if (candidate && candidate->owner == OWNER_UNASKED)
        candidate->owner = OWNER_OTHER;
}

/* What a daemon or another launch's rank maps is in its own PSS. */
static void ask_others(struct search *search)
{
    struct procfs *fs = search->rank_list->fs;
    int64_t unasked = 0;

    for (struct candidate *at = search->found.first; at; at = at->next)
        if (at->owner == OWNER_UNASKED && at->id.device)
            unasked += at->bytes;
    if (unasked < LEAST_CHANGE)
        return;
    int64_t until_us = thread_cpu_us() + LONGEST_INQUIRY_US;
    FOR_EACH_PID (process, fs, "/proc") {
        if (rank_list_owner(search->rank_list, process.pid))
            continue;
        shmem_each_mapped(fs, process.pid, note_held_by_other, search);
        if (rank_list_is_stranger(search->rank_list, process.pid))
            shmem_each_open(fs, &search->unmapped->mounts, process.pid, note_held_by_other, search);
        if (thread_cpu_us() >= until_us)
            break;
    }
    for (struct candidate *at = search->found.first; at; at = at->next)
        if (at->owner == OWNER_UNASKED)
            at->owner = OWNER_NONE;
}

static void ask_ranks(struct search *search, bool of_mappings)
{
    struct procfs *fs = search->rank_list->fs;

    FOR_EACH_RANK (rank, search->rank_list)
        FOR_EACH_MEMBER (member, &rank->tree)
            if (member->task && !of_mappings)
                shmem_each_open(fs, &search->unmapped->mounts, member->task, add_open, search);
            else if (member->task && search->mapped_count < search->found.by_id.count)
                shmem_each_mapped(fs, member->task, note_mapped, search);
}

static void run_search(struct unmapped *unmapped, struct search *search)
{
    struct procfs *fs = search->rank_list->fs;
    bool complete = shmem_each_file(fs, &unmapped->mounts, add_named, search);
    int64_t mapped = 0;
    int64_t rest = 0;

    shmem_each_segment(fs, add_segment, search);
    ask_ranks(search, false);
    ask_ranks(search, true);
    ask_others(search);
    for (struct candidate *at = search->found.first; at; at = at->next)
        if (at->owner != OWNER_OTHER)
            *(at->mapped ? &mapped : &rest) += at->bytes;
    /* What could not be searched may be all that the machine has gained. */
    if (!complete)
        rest = max64(rest, unmapped->machine - unmapped->first_machine - unmapped->in_pss);
    unmapped->found = mapped + rest;
    /* A page of a mapped file is in PSS only once it has been touched. */
    unmapped->found_unmapped = rest + max64(mapped - unmapped->in_pss, 0);
    candidates_release(&unmapped->last);
    unmapped->last = search->found;
}

int64_t unmapped_stamp_at_age(int64_t age_ms)
{
    return clock_us(CLOCK_REALTIME) / 1000 - age_ms - CLOCK_SLACK_MS;
}

int64_t unmapped_sample(struct unmapped *unmapped, struct rank_list *rank_list, int64_t in_pss,
                        int64_t pss)
{
    int64_t least = max64(pss / 200, LEAST_CHANGE);
    int64_t machine = shmem_total(rank_list->fs);
    int64_t counted_twice = 0;
    bool first = !unmapped->launch_unix_ms;

    if (first) {
        if (machine == UNKNOWN || rank_list_age_ms(rank_list) == UNKNOWN)
            return UNKNOWN;
        unmapped->launch_unix_ms = unmapped_stamp_at_age(rank_list_age_ms(rank_list));
        if (unmapped->job_unix_ms)
            unmapped->launch_unix_ms = min64(unmapped->launch_unix_ms, unmapped->job_unix_ms);
        unmapped->mounts = mount_table_read(rank_list->fs, &rank_list->arena);
        unmapped->first_machine = machine;
    }
    if (first || distance64(machine, unmapped->machine) >= least ||
        (unmapped->found > 0 && distance64(in_pss, unmapped->in_pss) >= least)) {
        int64_t now = now_ms();

        unmapped->spent_us =
            max64(unmapped->spent_us - (now - unmapped->spent_at_ms) * REFILL_US_PER_MS, 0);
        unmapped->spent_at_ms = now;
        if (unmapped->spent_us < SAVINGS_US) {
            int64_t start_us = thread_cpu_us();

            unmapped->machine = machine;
            unmapped->in_pss = in_pss;
            run_search(unmapped, &(struct search){unmapped, .rank_list = rank_list});
            /* What the ranks have let go of since they were counted is in their PSS too. */
            FOR_EACH_RANK (rank, rank_list)
                if (unmapped->found_unmapped > 0 && rank->tree.sum.shmem > 0)
                    counted_twice += tree_motion(&rank->tree, rank_list->fs).unmapped;
            unmapped->spent_us += thread_cpu_us() - start_us;
        }
    }
    /* Between searches, pages may pass to and from PSS, and be freed. */
    return clamp64(
        unmapped->found_unmapped - min64(counted_twice, in_pss) + machine - unmapped->machine -
            (in_pss - unmapped->in_pss),
        0, min64(unmapped->found, unmapped->found_unmapped + max64(unmapped->in_pss - in_pss, 0)));
}
