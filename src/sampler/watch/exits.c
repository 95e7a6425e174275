/* How the ranks' processes end, how large they grew after their last sample, and the cgroups whose
 * limits can end them. */
#include "sampler/watch/watched.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "proc/exit.h"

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

/* A rank has lost a process. Send an incident if the out-of-memory killer or SIGKILL took it. */
static void explain_exit(struct oom *oom, struct watch *watch, const struct rank *rank,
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

/* A child's maximum RSS starts at its parent's, and the launcher's children include ssh. */
#define SMALLEST_REAPED (32 * MIB)

void exits_note_peak(struct rank *rank, int64_t max_rss)
{
    const struct statistics *statistics = rank->watched ? &rank->watched->series.statistics : NULL;
    int64_t known = statistics ? max64(statistics->hwm, statistics->rss.high) : 0;
    int64_t noise = rank->watched ? rank->watched->noise : 0;

    if (max_rss > known + known / 100 + MIB + noise)
        rank->change.spike_rss = max64(rank->change.spike_rss, max_rss);
}

static int64_t highest_mark(const struct watch *watch)
{
    const struct rank_list *rank_list = &watch->local->rank_list;
    int64_t highest = max64(watch->unseen_rss, max64(SMALLEST_REAPED, watch->daemon_tree.sum.hwm));

    for (size_t i = 0; i < rank_list->count; i++) {
        const struct watched *watched = rank_list->ranks[i]->watched;

        if (watched)
            highest = max64(highest, max64(watched->series.statistics.hwm + watched->noise,
                                           rank_list->ranks[i]->change.spike_rss));
    }
    return highest;
}

void exits_hold(struct watch *watch, struct oom *oom)
{
    const struct local_node *local = watch->local;
    struct rank *reaped = NULL;
    size_t reaped_count = 0;

    for (size_t i = 0; i < local->rank_list.count; i++) {
        struct rank *rank = local->rank_list.ranks[i];
        struct watched *watched = rank->watched;

        if (!watched || watched->ended_ms != UNKNOWN ||
            (!rank->change.lost_rss && (watched->exit_examined || !rank_root_has_ended(rank))))
            continue;
        int32_t status = rank->change.lost_rss ? rank->change.lost_status : (int32_t)UNKNOWN;
        if (rank_root_has_ended(rank) && !watched->exit_examined && !local->setup.root) {
            struct exit_report report = exit_examine(rank->pid, watched->exit_watch);

            watched->exit_examined = true;
            /* The kernel's figure takes in every descendant, even those that we leave out. */
            if (local->rank_list.excluded_count > 0)
                report.max_rss = 0;
            if (report.max_rss == UNKNOWN) {
                reaped = rank;
                reaped_count++;
            } else if (report.max_rss > max64(watch->daemon_tree.sum.hwm,
                                              local->setup.daemon ? 0 : SMALLEST_REAPED)) {
                exits_note_peak(rank, report.max_rss);
            }
            if (status == UNKNOWN &&
                (rank->change.lost_rss == 0 || rank->change.lost_pid == rank->pid ||
                 report.wait_status != 0))
                status = report.wait_status;
        }
        explain_exit(oom, watch, rank, status);
    }
    int64_t largest = reaped && local->setup.policy.reaps_ranks ? exit_largest_reaped() : 0;
    if (largest - largest / 100 > highest_mark(watch)) {
        if (reaped_count == 1)
            exits_note_peak(reaped, largest);
        else
            watch->unseen_rss = largest;
    }
}
