/* How the ranks' processes end, how large they grew after their last sample, and the cgroups whose
 * limits can end them. */
#include "sampler/watch/watched.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "proc/exit.h"

/* A victim is counted when it is chosen, and a large one takes seconds to die. */
enum {
    READ_PERIOD_MS = 5000,
    CLAIM_WITHIN_MS = 10000
};

struct known_cgroup {
    struct known_cgroup *next;
    const char *folder; /* "" stands for the machine */
    int64_t kills;
    int64_t unclaimed; /* kills that no rank's loss has been matched to */
    int64_t unclaimed_ms;
};

static void count_kills(struct watch *watch, struct known_cgroup *cgroup)
{
    int64_t kills = cgroup_oom_kills(&watch->local->fs, cgroup->folder);

    if (watch->now - cgroup->unclaimed_ms > CLAIM_WITHIN_MS)
        cgroup->unclaimed = 0;
    if (cgroup->kills != UNKNOWN && kills > cgroup->kills) {
        cgroup->unclaimed += kills - cgroup->kills;
        cgroup->unclaimed_ms = watch->now;
    }
    cgroup->kills = kills;
}

/* A wrapper may move itself or its child to another cgroup, so the largest process decides. */
static void locate(struct watch *watch, const struct rank *rank)
{
    struct known_cgroup *cgroup = watch->oom.cgroups;
    struct arena *arena = &watch->ranks->arena;
    char folder[PATH_MAX];

    if (!cgroup_find(&watch->local->fs, tree_largest(&rank->tree)->identity.pid, folder))
        return;
    while (cgroup && strcmp(cgroup->folder, folder) != 0)
        cgroup = cgroup->next;
    if (!cgroup) {
        const struct known_cgroup added = {watch->oom.cgroups, arena_text(arena, folder),
                                           .kills = UNKNOWN};

        if (!added.folder || !(cgroup = arena_alloc(arena, 1, sizeof *cgroup)))
            return;
        *cgroup = added;
        watch->oom.cgroups = cgroup;
    }
    rank->watched->cgroup = cgroup;
    rank->watched->cgroup_rss = max64(rank->tree.sum.rss, 1);
}

static bool is_fuller(const struct cgroup_use *use, const struct cgroup_use *than)
{
    if (use->limit == UNKNOWN || than->limit == UNKNOWN)
        return use->limit != UNKNOWN;
    return use->limit - use->used < than->limit - than->used;
}

void exits_follow_cgroups(struct watch *watch)
{
    struct oom *oom = &watch->oom;
    const struct known_cgroup *known = oom->cgroups;
    int64_t rss = watch_total(watch).rss + watch->need.last_outside;
    bool higher = rss > oom->read_rss + oom->read_rss / 100;

    FOR_EACH_SAMPLED (rank, watch)
        if (rank->tree.sum.rss > rank->watched->cgroup_rss + rank->watched->cgroup_rss / 8)
            locate(watch, rank);
    if (watch->running == 0 ||
        (known == oom->cgroups && !higher && watch->now - oom->read_ms < READ_PERIOD_MS))
        return;
    oom->read_ms = watch->now;
    oom->read_rss = max64(oom->read_rss, higher ? rss : 0);
    for (struct known_cgroup *cgroup = oom->cgroups; cgroup; cgroup = cgroup->next) {
        struct cgroup_use use = cgroup_read_use(&watch->local->fs, cgroup->folder);

        if (is_fuller(&use, &watch->cgroup))
            watch->cgroup = use;
        count_kills(watch, cgroup);
    }
}

/* Without its status, a lost process is taken for the victim only if it was among the largest. */
static bool was_likely_victim(const struct watch *watch, const struct rank *rank)
{
    FOR_EACH_SAMPLED (other, watch)
        if ((!other->watched->cgroup || other->watched->cgroup == rank->watched->cgroup) &&
            tree_largest(&other->tree)->now.rss > 2 * rank->change.lost_rss)
            return false;
    return true;
}

/* A rank has lost a process. Send an incident if the out-of-memory killer or SIGKILL took it. */
static void explain_exit(struct watch *watch, const struct rank *rank, int32_t wait_status)
{
    const struct watched *watched = rank->watched;
    struct known_cgroup *cgroup = watched->cgroup;
    struct local_node *local = watch->local;
    bool killed =
        wait_status != UNKNOWN && WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGKILL;
    /* A shell reports that its command was killed, and the command may have been too quick for us.
     */
    bool relayed = wait_status != UNKNOWN && WIFEXITED(wait_status) &&
                   WEXITSTATUS(wait_status) == 128 + SIGKILL;

    if (!cgroup || (wait_status != UNKNOWN && !killed && !relayed))
        return;
    count_kills(watch, cgroup);
    bool by_oom = cgroup->unclaimed > 0 && (killed || relayed || was_likely_victim(watch, rank));
    /* After the first, more kills are the launcher's own, clearing up. */
    if (!by_oom &&
        (!killed || !rank->change.lost_root || watch->oom.told_of_kill || cgroup->kills == UNKNOWN))
        return;
    struct entry entry = local_node_incident(local, by_oom ? INCIDENT_OOM : INCIDENT_KILLED, rank);
    /* The kernel may already have been taking its pages back at the last sample. */
    const struct point *last =
        watched->previous.rss > watched->sample.rss ? &watched->previous : &watched->sample;
    entry.incident.pss = last->pss;
    entry.incident.rss = last->rss;
    if (by_oom) {
        entry.incident.limit = cgroup_read_use(&local->fs, cgroup->folder).limit;
        cgroup->unclaimed--;
    }
    local_node_send(local, &entry);
    watch->oom.told_of_kill = true;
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
    int64_t highest =
        max64(watch->unseen_rss, max64(SMALLEST_REAPED, watch->ranks->daemon.tree.sum.hwm));

    FOR_EACH_RANK (rank, watch->ranks)
        if (rank->watched)
            highest =
                max64(highest, max64(rank->watched->series.statistics.hwm + rank->watched->noise,
                                     rank->change.spike_rss));
    return highest;
}

void exits_explain(struct watch *watch)
{
    const struct local_node *local = watch->local;
    const struct rank *daemon = &watch->ranks->daemon;
    struct rank *reaped = NULL;
    size_t reaped_count = 0;

    FOR_EACH_RANK (rank, watch->ranks) {
        struct watched *watched = rank->watched;

        if (!rank_is_followed(rank) ||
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
            } else if (report.max_rss >
                       max64(daemon->tree.sum.hwm, daemon->pid ? 0 : SMALLEST_REAPED)) {
                exits_note_peak(rank, report.max_rss);
            }
            if (status == UNKNOWN &&
                (rank->change.lost_rss == 0 || rank->change.lost_pid == rank->pid ||
                 report.wait_status != 0))
                status = report.wait_status;
        }
        explain_exit(watch, rank, status);
    }
    int64_t largest = reaped && local->setup.policy.reaps_ranks ? exit_largest_reaped() : 0;
    if (largest - largest / 100 > highest_mark(watch)) {
        if (reaped_count == 1)
            exits_note_peak(reaped, largest);
        else
            watch->unseen_rss = largest;
    }
}
