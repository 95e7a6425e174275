#include "sampler/tree.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

/* A set-uid helper that is this young and small, such as fusermount, hides nothing of note. */
#define PASSING_RSS (16 * MIB)
enum {
    PASSING_MS = 1000,
    PASSING_FORK_MS = 250,
    PROMPT_COUNT_US = 500
};

void tree_release(struct tree *tree)
{
    free(tree->members);
    *tree = (struct tree){0};
}

int tree_add(struct tree *tree, const struct identity *identity)
{
    struct member *member = APPEND(tree->members, tree->count);

    if (!member)
        return -1;
    member->identity = *identity;
    member->borrows = identity->forked && tree->count > 1;
    return 0;
}

const struct member *tree_find(const struct tree *tree, pid_t pid)
{
    FOR_EACH_MEMBER (member, tree)
        if (member->identity.pid == pid)
            return member;
    return NULL;
}

const struct member *tree_largest(const struct tree *tree)
{
    const struct member *largest = tree->members;

    for (size_t i = 1; i < tree->count; i++)
        if (tree->members[i].now.rss > largest->now.rss)
            largest = &tree->members[i];
    return largest;
}

void tree_prune(struct tree *tree, pid_t pid)
{
    size_t kept = 0;

    /* Those that go gather behind those that stay, where their children can still find them. */
    for (size_t i = 0; i < tree->count; i++) {
        const struct tree pruned = {.members = tree->members + kept, .count = i - kept};
        const struct member member = tree->members[i];

        if (member.identity.pid == pid || tree_find(&pruned, member.identity.parent))
            continue;
        tree->members[i] = tree->members[kept];
        tree->members[kept++] = member;
    }
    tree->count = kept;
}

/* `earlier` holds the members before this one that are still alive. */
static bool still_borrows(const struct tree *earlier, const struct member *member,
                          struct procfs *fs)
{
    const struct member *parent = tree_find(earlier, member->identity.parent);

    FOR_EACH_MEMBER (other, earlier)
        if ((!parent || other == parent) && process_shares_memory(fs, other->task, member->task))
            return true;
    return false;
}

/* An orphan's parent has gone, and was itself a fork, most likely of the largest member. */
static int64_t anon_of_parent(const struct tree *earlier, const struct member *member)
{
    const struct member *parent = tree_find(earlier, member->identity.parent);
    int64_t largest = 0;

    for (size_t i = 0; !parent && i < earlier->count; i++)
        largest = max64(largest, earlier->members[i].now.anon);
    return parent ? parent->now.anon : largest;
}

/* A write to a page shared since a fork copies it. That raises PSS and no counter but the faults.
 * Memory that is mapped and soon unmapped looks just the same. */
static void follow_sharing(struct tree *earlier, const struct member *before, struct member *member,
                           struct tree_change *change)
{
    bool is_new = !before->task || before->borrows;

    if (is_new && member->identity.forked)
        member->inherited = min64(anon_of_parent(earlier, member), member->now.anon);
    if (is_new) {
        change->stirred += member->now.rss;
        return;
    }
    int64_t faulted = (member->identity.faults - before->identity.faults) * sysconf(_SC_PAGESIZE);
    int64_t copied = max64(faulted - max64(member->now.rss - before->now.rss, 0), 0);
    int64_t believed = (int64_t)((double)copied * (1 - earlier->false_copies));
    int64_t inherited =
        member->identity.forked ? clamp64(before->inherited - believed, 0, member->now.anon) : 0;

    earlier->walked.maybe_copied += min64(copied, before->inherited);
    change->stirred +=
        copied + max64(before->now.anon - member->now.anon, 0) + before->inherited - inherited;
    member->inherited = inherited;
}

/* The kernel's mark is approximate, so a rise within its error is no spike. */
static bool is_above_error(const struct counters *now, int64_t seen)
{
    return now->hwm >= seen + seen / 100 + MIB + now->noise;
}

/* How far the member rose, between two passes, above the lower of them. */
static int64_t spike_above(const struct member *before, const struct member *member)
{
    int64_t seen = max64(before->now.rss, member->now.rss);
    int64_t hwm = member->now.hwm;
    bool inherited_mark = !before->now.rss && member->identity.forked;

    if (hwm == before->now.hwm || !is_above_error(&member->now, seen) || inherited_mark)
        return 0;
    return hwm - min64(before->now.rss, member->now.rss);
}

static void add_counters(struct counters *sum, const struct counters *one)
{
    sum->rss += one->rss;
    sum->anon += one->anon;
    sum->file += one->file;
    sum->shmem += one->shmem;
    sum->hwm = max64(sum->hwm, one->hwm);
    sum->vsize = sum_known(sum->vsize, one->vsize);
    sum->vsize_peak = max64(sum->vsize_peak, one->vsize_peak);
    sum->swap = sum_known(sum->swap, one->swap);
    sum->hugetlb = sum_known(sum->hugetlb, one->hugetlb);
    sum->page_tables += one->page_tables;
    sum->noise += one->noise;
}

/* False if the member has gone. A passing failure, such as a full descriptor table, keeps the
 * figures that it had. */
static bool recount(struct member *member, bool identify, struct procfs *fs)
{
    struct member next = *member;
    pid_t pid = member->identity.pid;
    int64_t start_us = clock_us(CLOCK_MONOTONIC);

    if ((identify && process_identify(fs, pid, &next.identity) < 0) ||
        process_count(fs, pid, &next.now, &next.task) < 0)
        return errno != ESRCH;
    if (next.identity.start_ticks != member->identity.start_ticks)
        return false;
    if (next.now.rss > next.high_rss && clock_us(CLOCK_MONOTONIC) - start_us < PROMPT_COUNT_US) {
        next.high_us = start_us;
        next.high_rss = next.now.rss;
        next.high_anon = next.now.anon;
    }
    *member = next;
    return true;
}

static void note_loss(const struct member *member, struct procfs *fs, struct tree_change *change)
{
    struct identity corpse;

    change->stirred += member->now.rss;
    if (max64(member->now.rss, 1) <= change->lost_rss)
        return;
    change->lost_rss = max64(member->now.rss, 1);
    change->lost_pid = member->identity.pid;
    change->lost_status =
        process_find_again(fs, &member->identity, &corpse) ? corpse.wait_status : (int32_t)UNKNOWN;
}

void tree_count(struct tree *tree, struct procfs *fs, struct tree_change *change)
{
    struct tree kept = {
        .members = tree->members, .false_copies = tree->false_copies, .walked = tree->walked};
    bool has_forks = false;
    int64_t floor = 0;
    int64_t spike = 0;

    for (size_t i = 0; i < tree->count; i++)
        has_forks |= tree->members[i].identity.forked;
    for (size_t i = 0; i < tree->count; i++) {
        const struct member before = tree->members[i];
        struct member member = before;

        if (!recount(&member, has_forks, fs)) {
            note_loss(&before, fs, change);
            continue;
        }
        member.borrows = member.borrows && still_borrows(&kept, &member, fs);
        if (member.borrows) {
            member.now = (struct counters){0};
        } else {
            if (has_forks || !before.task)
                follow_sharing(&kept, &before, &member, change);
            add_counters(&kept.sum, &member.now);
            kept.inherited += member.inherited;
            kept.file = member.identity.forked ? max64(kept.file, member.now.file)
                                               : kept.file + member.now.file;
            floor += min64(before.now.rss, member.now.rss);
            spike = max64(spike, spike_above(&before, &member));
        }
        kept.members[kept.count++] = member;
    }
    change->spike_rss = max64(change->spike_rss, spike ? floor + spike : 0);
    *tree = kept;
}

int64_t tree_earlier_rss(const struct tree *tree)
{
    int64_t fallen = 0;

    FOR_EACH_MEMBER (member, tree)
        if (member->task && !member->borrows && is_above_error(&member->now, member->now.rss))
            fallen += member->now.hwm - member->now.rss;
    return fallen ? tree->sum.rss + fallen : 0;
}

int64_t tree_high_water(const struct tree *tree, int64_t known_rss)
{
    const struct counters *sum = &tree->sum;

    return sum->hwm - sum->noise > known_rss ? sum->hwm : min64(sum->hwm, known_rss);
}

/* Anonymous pages are shared with forks alone. Before Linux 4.5 they are not counted apart. */
int64_t tree_refused_pss(const struct tree *tree)
{
    int64_t anon = 0;
    int64_t sharers = 1;

    FOR_EACH_MEMBER (member, tree) {
        sharers += member->identity.forked && !member->borrows;
        if (member->refused && member->now.anon < member->now.rss)
            anon += max64(member->now.anon - member->now.noise, 0);
    }
    return anon / sharers / KIB * KIB;
}

/* Whether its coming or going moves enough PSS between the members to spoil a walk. */
static bool is_weighty(const struct tree *tree, const struct member *member)
{
    return member->now.rss - member->now.file > max64(tree->sum.rss / 200, MIB);
}

/* By exec or exit. Its parent's pages were then shared for only a part of the walk. */
static bool a_fork_has_ended(const struct tree *tree, struct procfs *fs)
{
    struct identity now;

    FOR_EACH_MEMBER (member, tree)
        if (member->identity.forked && is_weighty(tree, member) &&
            (process_identify(fs, member->identity.pid, &now) < 0 || !now.forked ||
             now.wait_status != UNKNOWN))
            return true;
    return false;
}

/* Returns 0, or an errno. A process on its way out can refuse too, and that is ESRCH. */
static int walk_member(const struct member *member, struct procfs *fs, struct walk *walk)
{
    if (process_walk(fs, member->task ? member->task : member->identity.pid, walk) == 0)
        return 0;
    int problem = errno;
    return problem == ESRCH || process_has_gone(fs, member->identity.pid) ? ESRCH : problem;
}

static void add_walk(struct memory *sum, const struct walk *walk)
{
    sum->pss += walk->pss;
    sum->pss_anon = sum_known(sum->pss_anon, walk->pss_anon);
    sum->pss_file = sum_known(sum->pss_file, walk->pss_file);
    sum->pss_shmem = sum_known(sum->pss_shmem, walk->pss_shmem);
    sum->rss = sum_known(sum->rss, walk->rss);
}

static void note_sharing(struct member *member, const struct walk *walk)
{
    int64_t shmem = walk->rss - walk->anon - member->now.file;

    if (walk->pss_shmem == UNKNOWN || shmem <= member->most_shmem + MIB)
        return;
    member->most_shmem = shmem;
    member->shared_with_others = 1 - (double)min64(walk->pss_shmem, shmem) / (double)shmem;
}

struct tree_reading tree_walk(struct tree *tree, struct procfs *fs, bool insists)
{
    const struct counters *sum = &tree->sum;
    struct memory walked = {.vsize = sum->vsize, .swap = sum->swap, .hugetlb = sum->hugetlb};
    int64_t largest_anon = UNKNOWN;
    int64_t programs_anon = 0; /* of the members that have called exec, and so share none */
    int64_t swap = 0;
    struct tree_walked found = {0};
    bool spoiled = false;
    struct tree_reading reading = {.memory = MEMORY_UNKNOWN, .failure = ESRCH};

    if (sum->rss > 0)
        reading.memory =
            (struct memory){UNKNOWN,    UNKNOWN,   UNKNOWN,
                            UNKNOWN,    sum->rss,  max64(tree_high_water(tree, sum->rss), sum->rss),
                            sum->vsize, sum->swap, sum->hugetlb};
    FOR_EACH_MEMBER (member, tree) {
        struct walk walk;

        if (member->borrows)
            continue;
        int problem = walk_member(member, fs, &walk);
        member->refused = problem && problem != ESRCH;
        member->walk_pss = problem ? 0 : walk.pss;
        member->walk_anon = problem || walk.anon == UNKNOWN ? member->now.anon : walk.anon;
        if (!problem)
            note_sharing(member, &walk);
        /* What a fork has let go of by exec was its parent's, and never counted as its own. */
        reading.anon_drift += beyond_noise(
            max64(member->walk_anon, member->inherited) - member->now.anon, member->now.noise);
        if (problem == ESRCH) {
            spoiled |= is_weighty(tree, member);
        } else if (problem) {
            reading.failure = problem;
            walked.rss = sum_known(walked.rss, member->now.rss);
            if (member->now.rss > PASSING_RSS || process_age_ms(&member->identity) > PASSING_MS)
                reading.refusal = problem;
        } else {
            add_walk(&walked, &walk);
            found.reclaimable += walk_reclaimable(&walk);
            found.private_hugetlb = sum_known(found.private_hugetlb, walk.private_hugetlb);
            found.shared_hugetlb = max64(found.shared_hugetlb, walk.shared_hugetlb);
            swap = sum_known(swap, walk.swap_pss);
            programs_anon += member->identity.forked ? 0 : max64(walk.anon, 0);
            largest_anon = max64(largest_anon, max64(walk.anon, 0));
        }
    }
    spoiled = spoiled || a_fork_has_ended(tree, fs);
    if (largest_anon != UNKNOWN)
        reading.failure = spoiled && !insists ? ESRCH : 0;
    if (reading.failure)
        return reading;
    int64_t unread = tree_refused_pss(tree);
    int64_t anon = walked.pss_anon < 0 ? walked.pss : walked.pss_anon;
    /* What a member shares with a fork that has gone, or is not yet seen, is still the tree's. */
    if (spoiled || !tree->members[0].identity.forked)
        unread = max64(unread, max64(largest_anon, programs_anon) - anon);
    found.forks_hold_nothing =
        !tree->members[0].identity.forked && anon <= programs_anon + programs_anon / 100;
    /* Until there is some swap, it is taken to be shared as the rest of the anonymous memory is. */
    if (tree->count > 1)
        found.swap_repeated = 1 - (swap > 0 ? (double)swap / (double)max64(sum->swap, swap)
                                            : (double)anon / (double)max64(sum->anon, anon + 1));
    add_walk(&walked, &(struct walk){.pss = unread, .pss_anon = unread});
    walked.hwm = max64(tree_high_water(tree, walked.rss), walked.rss);
    reading.memory = walked;
    tree->walked = found;
    return reading;
}

struct tree_motion tree_motion(const struct tree *tree, struct procfs *fs)
{
    struct tree_motion motion = {0};

    FOR_EACH_MEMBER (member, tree) {
        const struct counters *then = &member->now;
        struct counters now;

        if (member->borrows || !member->task)
            continue;
        if (process_count(fs, member->identity.pid, &now, NULL) < 0)
            now = errno == ESRCH ? (struct counters){0} : *then;
        motion.shared += distance64(then->file, now.file) + distance64(then->shmem, now.shmem);
        motion.unmapped += max64(then->shmem - now.shmem, 0);
        motion.shareable += min64(then->file, now.file) + min64(then->shmem, now.shmem);
        motion.freed += max64(beyond_noise(member->walk_anon - now.anon, now.noise), 0);
    }
    return motion;
}

int64_t tree_swap(const struct tree *tree)
{
    int64_t counted = max64(tree->sum.swap, 0);
    int64_t swap = counted - (int64_t)((double)counted * tree->walked.swap_repeated) / KIB * KIB;

    for (size_t i = 0; i < tree->count; i++)
        swap = max64(swap, tree->members[i].now.swap);
    return swap;
}

bool tree_forks_are_passing(const struct tree *tree)
{
    FOR_EACH_MEMBER (member, tree)
        if (member->identity.forked && process_age_ms(&member->identity) > PASSING_FORK_MS)
            return false;
    return tree->walked.forks_hold_nothing;
}

const char *tree_problem(int error_number)
{
    switch (error_number) {
    case EACCES:
    case EPERM:
        return "permission denied (the process is another user's, set-uid or not dumpable)";
    case ESRCH:
        return "its processes kept changing while they were read";
    case EMFILE:
    case ENFILE:
        return "the node's sampler ran out of file descriptors";
    default:
        return "its files in /proc could not be read";
    }
}
