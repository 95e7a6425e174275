/* A pass reads the counters and then walks one process after another, while the job runs on. A page
 * that gains a user half-way can be counted in full for one and in half for the other. A second
 * look at the counters, which changes nothing that the next pass relies on, bounds such errors. */
#include "sampler/watch/watched.h"

#include <errno.h>

/* A walk may exceed its estimate by one part in this many, and be left as it is. */
enum {
    TOLERANCE = 200
};

struct motion {
    int64_t shared;    /* file and shared pages, mapped or unmapped since they were counted */
    int64_t freed;     /* anonymous pages, since they were walked */
    int64_t shareable; /* what was mapped both then and now */
};

/* Member by member, as one child's gain would hide another's loss. */
static struct motion motion_of(const struct rank *rank, struct procfs *fs)
{
    struct motion motion = {0};

    for (size_t i = 0; i < rank->tree.count; i++) {
        const struct member *member = &rank->tree.members[i];
        const struct counters *then = &member->now;
        struct counters now;
        pid_t task;

        if (member->borrows || !member->task)
            continue;
        if (process_count(fs, member->identity.pid, &now, &task) < 0)
            now = errno == ESRCH ? (struct counters){0} : *then;
        motion.shared += distance64(then->file, now.file) + distance64(then->shmem, now.shmem);
        motion.shareable += min64(then->file, now.file) + min64(then->shmem, now.shmem);
        if (rank->watched->walked_now)
            motion.freed += max64(beyond_noise(member->walk_anon - now.anon, now.noise), 0);
    }
    return motion;
}

int64_t walk_error_bound(struct watch *watch, const struct rank *only)
{
    const struct rank_list *rank_list = &watch->local->rank_list;
    int64_t bound = 0;

    for (size_t i = 0; i < rank_list->count; i++) {
        if (!rank_is_sampled(rank_list->ranks[i]) || (only && rank_list->ranks[i] != only))
            continue;
        struct motion motion = motion_of(rank_list->ranks[i], rank_list->fs);
        bound += motion.shared + motion.freed;
    }
    return bound;
}

static bool matters(const struct watched *watched, int64_t bytes)
{
    return bytes > watched->sample.pss / TOLERANCE;
}

static bool is_surprising(const struct rank *rank)
{
    return rank_is_sampled(rank) && rank->watched->walked_now &&
           rank->watched->sample.pss != UNKNOWN &&
           matters(rank->watched, rank->watched->estimate.surprise);
}

/* `stirred` is the fraction of the node's shareable pages that moved. */
static void correct(struct rank *rank, double stirred)
{
    struct watched *watched = rank->watched;
    int64_t shareable = rank->tree.sum.file + rank->tree.sum.shmem;
    int64_t slack = watched->moved + (int64_t)((double)shareable * stirred);
    int64_t excess =
        min64(min64(watched->estimate.surprise, slack), watched->sample.pss - KIB) / KIB * KIB;

    if (!matters(watched, excess))
        return;
    estimate_discount(&watched->estimate, excess);
    watched->sample.pss = min64(watched->estimate.walk_pss, watched->sample.rss);
    watched->sample.quality = POINT_ESTIMATED;
}

void walk_error_correct(struct watch *watch)
{
    const struct rank_list *rank_list = &watch->local->rank_list;
    struct motion node = {0};
    bool surprised = false;

    for (size_t i = 0; i < rank_list->count; i++)
        surprised |= is_surprising(rank_list->ranks[i]);
    if (!surprised)
        return;
    for (size_t i = 0; i < rank_list->count; i++) {
        struct rank *rank = rank_list->ranks[i];

        if (!rank_is_sampled(rank))
            continue;
        struct motion motion = motion_of(rank, rank_list->fs);
        /* Anonymous pages can be shared only within a tree. */
        rank->watched->moved = motion.shared + (rank->tree.count > 1 ? motion.freed : 0);
        node.shared += motion.shared;
        node.shareable += motion.shareable;
    }
    double stirred = (double)node.shared / (double)max64(max64(node.shareable, node.shared), 1);
    for (size_t i = 0; i < rank_list->count; i++)
        if (is_surprising(rank_list->ranks[i]))
            correct(rank_list->ranks[i], stirred);
}
