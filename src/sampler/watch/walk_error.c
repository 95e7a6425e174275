/* A pass reads the counters and then walks one process after another, while the job runs on. A page
 * that gains a user half-way can be counted in full for one and in half for the other. A second
 * look at the counters, which changes nothing that the next pass relies on, bounds such errors. */
#include "sampler/watch/watched.h"

/* A walk may exceed its estimate by one part in this many, and be left as it is. */
enum {
    TOLERANCE = 200
};

int64_t walk_error_bound(struct watch *watch, const struct rank *rank)
{
    struct tree_motion motion = tree_motion(&rank->tree, &watch->local->fs);

    return motion.shared + (rank->watched->walked_now ? motion.freed : 0);
}

static bool matters(const struct watched *watched, int64_t bytes)
{
    return bytes > watched->sample.pss / TOLERANCE;
}

static bool is_surprising(const struct watched *watched)
{
    return watched->walked_now && watched->sample.pss != UNKNOWN &&
           matters(watched, watched->walk.surprise);
}

/* `stirred` is the fraction of the node's shareable pages that moved. */
static void correct(struct rank *rank, double stirred)
{
    struct watched *watched = rank->watched;
    int64_t shareable = rank->tree.sum.file + rank->tree.sum.shmem;
    int64_t slack = watched->moved + (int64_t)((double)shareable * stirred);
    int64_t excess =
        min64(min64(watched->walk.surprise, slack), watched->sample.pss - KIB) / KIB * KIB;

    if (!matters(watched, excess))
        return;
    /* That much is put down to changes that the counters are yet to show. */
    watched->walk.pss -= excess;
    watched->walk.stirred += excess;
    watched->sample.pss = min64(watched->walk.pss, watched->sample.rss);
    watched->sample.quality = POINT_ESTIMATED;
}

void walk_error_correct(struct watch *watch)
{
    struct tree_motion node = {0};
    bool surprised = false;

    FOR_EACH_SAMPLED (rank, watch)
        surprised |= is_surprising(rank->watched);
    if (!surprised)
        return;
    FOR_EACH_SAMPLED (rank, watch) {
        struct tree_motion motion = tree_motion(&rank->tree, &watch->local->fs);

        /* Anonymous pages can be shared only within a tree. */
        rank->watched->moved =
            motion.shared + (rank->tree.count > 1 && rank->watched->walked_now ? motion.freed : 0);
        node.shared += motion.shared;
        node.shareable += motion.shareable;
    }
    double stirred = (double)node.shared / (double)max64(max64(node.shareable, node.shared), 1);
    FOR_EACH_SAMPLED (rank, watch)
        if (is_surprising(rank->watched))
            correct(rank, stirred);
}
