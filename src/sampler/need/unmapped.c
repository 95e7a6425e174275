#include "sampler/need/unmapped.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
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
    struct shmem_id id;
    int64_t bytes;
    enum owner owner;
    bool mapped;
};

struct search {
    const struct unmapped *last;
    const struct rank_list *rank_list;
    pid_t daemon;
    struct candidate *candidates;
    size_t count;
    size_t mapped_count;
    int64_t user;
};

void unmapped_release(struct unmapped *unmapped)
{
    mount_table_release(&unmapped->mounts);
    free(unmapped->candidates);
}

static int by_id(const void *a, const void *b)
{
    const struct shmem_id *x = a;
    const struct shmem_id *y = b;

    if (x->device != y->device)
        return x->device < y->device ? -1 : 1;
    return (x->number > y->number) - (x->number < y->number);
}

static struct candidate *look_up(struct candidate *all, size_t count, const struct shmem_id *id)
{
    return count ? bsearch(id, all, count, sizeof *all, by_id) : NULL;
}

/* `owner` is what the evidence of this search says; without any, the last verdict stands. */
static void add(struct search *search, const struct shmem_object *object, enum owner owner)
{
    const struct unmapped *last = search->last;

    if (object->user != search->user || object->made_unix_ms < last->launch_unix_ms)
        return;
    const struct candidate *before = look_up(last->candidates, last->count, &object->id);
    struct candidate *slot = APPEND(search->candidates, search->count);
    if (slot)
        *slot = (struct candidate){object->id, object->bytes,
                                   before && owner == OWNER_UNASKED ? before->owner : owner,
                                   object->attached};
}

static void add_named(void *search, const struct shmem_object *file)
{
    add(search, file, OWNER_UNASKED);
}

static void add_open(void *search, const struct shmem_object *file)
{
    add(search, file, OWNER_JOB);
}

/* With a buffer of its own, as it is called while a file is being read. */
static bool is_stranger(const struct search *search, pid_t pid)
{
    struct procfs fs = {.root = search->rank_list->fs->root};
    struct rank_list rank_list = *search->rank_list;

    rank_list.fs = &fs;
    bool strange = rank_list_kinship(&rank_list, search->daemon, pid) == KIN_STRANGER;
    procfs_release(&fs);
    return strange;
}

static void add_segment(void *context, const struct shmem_object *segment)
{
    struct search *search = context;
    const struct rank_list *rank_list = search->rank_list;
    enum owner owner = OWNER_UNASKED;

    if (rank_list_owner(rank_list, segment->creator) ||
        rank_list_owner(rank_list, segment->last_user))
        owner = OWNER_JOB;
    else if (!look_up(search->last->candidates, search->last->count, &segment->id) &&
             (segment->attached || is_stranger(search, segment->creator)))
        owner = OWNER_OTHER;
    add(search, segment, owner);
}

/* Several ranks may have a file open, and it may have several names. */
static void merge_duplicates(struct search *search)
{
    size_t kept = 0;

    array_sort(search->candidates, search->count, sizeof *search->candidates, by_id);
    for (size_t i = 0; i < search->count; i++) {
        const struct candidate *next = &search->candidates[i];

        if (kept == 0 || by_id(&search->candidates[kept - 1], next) != 0)
            search->candidates[kept++] = *next;
        else if (next->owner == OWNER_JOB)
            search->candidates[kept - 1].owner = OWNER_JOB;
    }
    search->count = kept;
}

static void note_mapped(void *context, const struct shmem_object *file)
{
    struct search *search = context;
    struct candidate *candidate = look_up(search->candidates, search->count, &file->id);

    if (candidate) {
        search->mapped_count += !candidate->mapped;
        candidate->mapped = true;
        candidate->owner = OWNER_JOB;
    }
}

static void note_held_by_other(void *context, const struct shmem_object *file)
{
    struct search *search = context;
    struct candidate *candidate = look_up(search->candidates, search->count, &file->id);

    if (candidate && candidate->owner == OWNER_UNASKED)
        candidate->owner = OWNER_OTHER;
}

/* What a daemon or another launch's rank maps is in its own PSS. */
static void ask_others(struct search *search)
{
    struct procfs *fs = search->rank_list->fs;
    int64_t unasked = 0;

    for (size_t i = 0; i < search->count; i++)
        if (search->candidates[i].owner == OWNER_UNASKED && search->candidates[i].id.device)
            unasked += search->candidates[i].bytes;
    if (unasked < LEAST_CHANGE)
        return;
    int64_t until_us = thread_cpu_us() + LONGEST_INQUIRY_US;
    FOR_EACH_PID (process, fs, "/proc") {
        if (rank_list_owner(search->rank_list, process.pid))
            continue;
        shmem_each_mapped(fs, process.pid, note_held_by_other, search);
        if (is_stranger(search, process.pid))
            shmem_each_open(fs, &search->last->mounts, process.pid, note_held_by_other, search);
        if (thread_cpu_us() >= until_us)
            break;
    }
    for (size_t i = 0; i < search->count; i++)
        if (search->candidates[i].owner == OWNER_UNASKED)
            search->candidates[i].owner = OWNER_NONE;
}

static void ask_ranks(struct search *search, bool of_mappings)
{
    const struct rank_list *rank_list = search->rank_list;

    for (size_t i = 0; i < rank_list->count; i++) {
        const struct tree *tree = &rank_list->ranks[i]->tree;

        for (size_t j = 0; j < tree->count; j++) {
            pid_t task = tree->members[j].task;

            if (task && !of_mappings)
                shmem_each_open(rank_list->fs, &search->last->mounts, task, add_open, search);
            else if (task && search->mapped_count < search->count)
                shmem_each_mapped(rank_list->fs, task, note_mapped, search);
        }
    }
}

static void run_search(struct unmapped *unmapped, struct search *search)
{
    struct procfs *fs = search->rank_list->fs;
    bool complete = shmem_each_file(fs, &unmapped->mounts, add_named, search);
    int64_t mapped = 0;
    int64_t rest = 0;

    shmem_each_segment(fs, add_segment, search);
    ask_ranks(search, false);
    merge_duplicates(search);
    ask_ranks(search, true);
    ask_others(search);
    for (size_t i = 0; i < search->count; i++)
        if (search->candidates[i].owner != OWNER_OTHER)
            *(search->candidates[i].mapped ? &mapped : &rest) += search->candidates[i].bytes;
    /* What could not be searched may be all that the machine has gained. */
    if (!complete)
        rest = max64(rest, unmapped->machine - unmapped->first_machine - unmapped->in_pss);
    unmapped->found = mapped + rest;
    /* A page of a mapped file is in PSS only once it has been touched. */
    unmapped->found_unmapped = rest + max64(mapped - unmapped->in_pss, 0);
    free(unmapped->candidates);
    unmapped->candidates = search->candidates;
    unmapped->count = search->count;
}

/* Shared memory that the ranks have let go of since they were counted, and so is in their PSS. */
static int64_t just_unmapped(const struct rank_list *rank_list)
{
    int64_t bytes = 0;

    for (size_t i = 0; i < rank_list->count; i++) {
        const struct tree *tree = &rank_list->ranks[i]->tree;

        for (size_t j = 0; j < tree->count; j++) {
            const struct member *member = &tree->members[j];
            struct counters now;
            pid_t task;

            if (member->now.shmem == 0)
                continue;
            bool lives = process_count(rank_list->fs, member->identity.pid, &now, &task) == 0;
            bytes += max64(member->now.shmem - (lives ? now.shmem : 0), 0);
        }
    }
    return bytes;
}

int64_t unmapped_stamp_at_age(int64_t age_ms)
{
    return clock_us(CLOCK_REALTIME) / 1000 - age_ms - CLOCK_SLACK_MS;
}

/* 0 until a rank has started. */
static int64_t launch_unix_ms(const struct rank_list *rank_list)
{
    int64_t age_ms = UNKNOWN;

    for (size_t i = 0; i < rank_list->count; i++)
        if (rank_list->ranks[i]->root.pid)
            age_ms = max64(age_ms, process_age_ms(&rank_list->ranks[i]->root));
    return age_ms == UNKNOWN ? 0 : unmapped_stamp_at_age(age_ms);
}

int64_t unmapped_sample(struct unmapped *unmapped, const struct rank_list *rank_list, pid_t daemon,
                        int64_t in_pss, int64_t pss)
{
    int64_t least = max64(pss / 200, LEAST_CHANGE);
    int64_t machine = shmem_total(rank_list->fs);
    int64_t counted_twice = 0;
    bool first = !unmapped->launch_unix_ms;

    if (first) {
        if (machine == UNKNOWN || !(unmapped->launch_unix_ms = launch_unix_ms(rank_list)))
            return UNKNOWN;
        if (unmapped->job_unix_ms)
            unmapped->launch_unix_ms = min64(unmapped->launch_unix_ms, unmapped->job_unix_ms);
        mount_table_read(&unmapped->mounts, rank_list->fs);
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
            run_search(unmapped, &(struct search){unmapped, rank_list, daemon, .user = geteuid()});
            if (unmapped->found_unmapped > 0)
                counted_twice = min64(just_unmapped(rank_list), in_pss);
            unmapped->spent_us += thread_cpu_us() - start_us;
        }
    }
    /* Between searches, pages may pass to and from PSS, and be freed. */
    return clamp64(
        unmapped->found_unmapped - counted_twice + machine - unmapped->machine -
            (in_pss - unmapped->in_pss),
        0, min64(unmapped->found, unmapped->found_unmapped + max64(unmapped->in_pss - in_pss, 0)));
}
