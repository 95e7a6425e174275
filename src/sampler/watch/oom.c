#include "sampler/watch/oom.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

/* A victim is counted when it is chosen, and a large one takes seconds to die. */
enum {
    SURVEY_PERIOD_MS = 5000,
    CLAIM_WITHIN_MS = 10000
};

void oom_release(struct oom *oom)
{
    for (size_t i = 0; i < oom->count; i++)
        free(oom->cgroups[i].folder);
    free(oom->cgroups);
    cgroup_mount_release(&oom->mount);
}

static void count_kills(struct oom *oom, struct procfs *fs, struct known_cgroup *cgroup,
                        int64_t now)
{
    int64_t kills = cgroup_oom_kills(fs, &oom->mount, cgroup->folder);

    if (now - cgroup->unclaimed_ms > CLAIM_WITHIN_MS)
        cgroup->unclaimed = 0;
    if (cgroup->kills != UNKNOWN && kills > cgroup->kills) {
        cgroup->unclaimed += kills - cgroup->kills;
        cgroup->unclaimed_ms = now;
    }
    cgroup->kills = kills;
}

/* A wrapper may move itself or its child to another cgroup, so the largest process decides. */
static void locate(struct oom *oom, struct procfs *fs, const struct rank *rank, int64_t now)
{
    const struct member *largest = tree_largest(&rank->tree);
    size_t at = 0;

    char *folder = cgroup_find(fs, &oom->mount, largest->identity.pid);
    struct identity identity;
    /* A process that is exiting claims to be in the root cgroup. */
    if (process_identify(fs, largest->identity.pid, &identity) < 0 ||
        identity.wait_status != UNKNOWN) {
        free(folder);
        return;
    }
    while (at < oom->count && !text_equal(oom->cgroups[at].folder, folder))
        at++;
    if (at == oom->count && APPEND(oom->cgroups, oom->count)) {
        oom->cgroups[at] = (struct known_cgroup){.folder = folder, .kills = UNKNOWN};
        count_kills(oom, fs, &oom->cgroups[at], now);
    } else {
        free(folder);
    }
    if (at < oom->count) {
        rank->watched->cgroup = at;
        rank->watched->cgroup_rss = max64(rank->tree.sum.rss, 1);
    }
}

static bool is_fuller(const struct cgroup_use *use, const struct cgroup_use *than)
{
    if (use->limit == UNKNOWN || than->limit == UNKNOWN)
        return use->limit != UNKNOWN;
    return use->limit - use->used < than->limit - than->used;
}

void oom_find_cgroups(struct oom *oom, struct watch *watch, int64_t now)
{
    struct local_node *local = watch->local;
    size_t known = oom->count;
    int64_t rss = watch_total(watch).rss + watch->need.last_outside;

    for (size_t i = 0; i < local->rank_list.count; i++) {
        const struct rank *rank = local->rank_list.ranks[i];

        if (rank_is_sampled(rank) &&
            rank->tree.sum.rss > rank->watched->cgroup_rss + rank->watched->cgroup_rss / 8)
            locate(oom, &local->fs, rank, now);
    }
    bool higher = rss > oom->surveyed_rss + oom->surveyed_rss / 100;
    if (watch->running == 0 ||
        (known == oom->count && !higher && now - oom->surveyed_ms < SURVEY_PERIOD_MS))
        return;
    oom->surveyed_ms = now;
    oom->surveyed_rss = max64(oom->surveyed_rss, higher ? rss : 0);
    for (size_t i = 0; i < oom->count; i++) {
        struct cgroup_use use = cgroup_read_use(&local->fs, &oom->mount, oom->cgroups[i].folder);

        if (is_fuller(&use, &watch->cgroup))
            watch->cgroup = use;
        count_kills(oom, &local->fs, &oom->cgroups[i], now);
    }
}

/* Without its status, a lost process is taken for the victim only if it was among the largest. */
static bool was_likely_victim(const struct watch *watch, const struct rank *rank)
{
    const struct rank_list *rank_list = &watch->local->rank_list;

    for (size_t i = 0; i < rank_list->count; i++) {
        const struct rank *other = rank_list->ranks[i];

        for (size_t j = 0; other->watched && other->watched->cgroup == rank->watched->cgroup &&
                           j < other->tree.count;
             j++)
            if (other->tree.members[j].now.rss > 2 * rank->change.lost_rss)
                return false;
    }
    return true;
}

void oom_explain_exit(struct oom *oom, struct watch *watch, const struct rank *rank,
                      int32_t wait_status)
{
    const struct watched *watched = rank->watched;
    struct local_node *local = watch->local;
    bool killed =
        wait_status != UNKNOWN && WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGKILL;
    /* A shell reports that its command was killed, and the command may have been too quick for us.
     */
    bool relayed = wait_status != UNKNOWN && WIFEXITED(wait_status) &&
                   WEXITSTATUS(wait_status) == 128 + SIGKILL;

    if (!watched->cgroup_rss || (wait_status != UNKNOWN && !killed && !relayed))
        return;
    struct known_cgroup *cgroup = &oom->cgroups[watched->cgroup];
    count_kills(oom, &local->fs, cgroup, now_ms());
    bool by_oom = cgroup->unclaimed > 0 && (killed || relayed || was_likely_victim(watch, rank));
    /* After the first, more kills are the launcher's own, clearing up. */
    if (!by_oom &&
        (!killed || !rank->change.lost_root || oom->told_of_kill || cgroup->kills == UNKNOWN))
        return;
    struct entry entry = local_node_incident(local, by_oom ? INCIDENT_OOM : INCIDENT_KILLED, rank);
    /* The kernel may already have been taking its pages back at the last sample. */
    const struct point *last =
        watched->previous.rss > watched->sample.rss ? &watched->previous : &watched->sample;
    entry.incident.pss = last->pss;
    entry.incident.rss = last->rss;
    if (by_oom) {
        entry.incident.limit = cgroup_read_use(&local->fs, &oom->mount, cgroup->folder).limit;
        cgroup->unclaimed--;
    }
    local_node_send(local, &entry);
    oom->told_of_kill = true;
    watch->urgent = true;
}
