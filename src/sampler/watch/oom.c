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

void fate_release(struct fate *fate)
{
    for (size_t i = 0; i < fate->count; i++)
        free(fate->cgroups[i].folder);
    free(fate->cgroups);
    cgroup_mount_release(&fate->mount);
}

static void count_kills(struct fate *fate, struct procfs *fs, struct known_cgroup *cgroup,
                        int64_t now)
{
    int64_t kills = cgroup_oom_kills(fs, &fate->mount, cgroup->folder);

    if (now - cgroup->unclaimed_ms > CLAIM_WITHIN_MS)
        cgroup->unclaimed = 0;
    if (cgroup->kills != UNKNOWN && kills > cgroup->kills) {
        cgroup->unclaimed += kills - cgroup->kills;
        cgroup->unclaimed_ms = now;
    }
    cgroup->kills = kills;
}

/* A wrapper may move itself or its child to another cgroup, so the largest process decides. */
static void locate(struct fate *fate, struct procfs *fs, const struct rank *rank, int64_t now)
{
    const struct member *largest = rank->tree.members;
    size_t at = 0;

    for (size_t i = 1; i < rank->tree.count; i++)
        if (rank->tree.members[i].now.rss > largest->now.rss)
            largest = &rank->tree.members[i];
    char *folder = cgroup_find(fs, &fate->mount, largest->identity.pid);
    struct identity identity;
    /* A process that is exiting claims to be in the root cgroup. */
    if (process_identify(fs, largest->identity.pid, &identity) < 0 ||
        identity.wait_status != UNKNOWN) {
        free(folder);
        return;
    }
    while (at < fate->count && !text_equal(fate->cgroups[at].folder, folder))
        at++;
    if (at == fate->count && APPEND(fate->cgroups, fate->count)) {
        fate->cgroups[at] = (struct known_cgroup){.folder = folder, .kills = UNKNOWN};
        count_kills(fate, fs, &fate->cgroups[at], now);
    } else {
        free(folder);
    }
    if (at < fate->count) {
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

void fate_survey(struct fate *fate, struct watch *watch, int64_t now)
{
    struct site *site = watch->site;
    size_t known = fate->count;
    int64_t rss = watch_total(watch).rss;

    for (size_t i = 0; i < site->roster.count; i++) {
        const struct rank *rank = site->roster.ranks[i];

        if (rank_is_sampled(rank) &&
            rank->tree.sum.rss > rank->watched->cgroup_rss + rank->watched->cgroup_rss / 8)
            locate(fate, &site->fs, rank, now);
    }
    bool higher = rss > fate->surveyed_rss + fate->surveyed_rss / 100;
    if (watch->running == 0 ||
        (known == fate->count && !higher && now - fate->surveyed_ms < SURVEY_PERIOD_MS))
        return;
    fate->surveyed_ms = now;
    fate->surveyed_rss = max64(fate->surveyed_rss, higher ? rss : 0);
    for (size_t i = 0; i < fate->count; i++) {
        struct cgroup_use use = cgroup_read_use(&site->fs, &fate->mount, fate->cgroups[i].folder);

        if (is_fuller(&use, &watch->cgroup))
            watch->cgroup = use;
        count_kills(fate, &site->fs, &fate->cgroups[i], now);
    }
}

/* Without its status, a lost process is taken for the victim only if it was among the largest. */
static bool was_likely_victim(const struct watch *watch, const struct rank *rank)
{
    const struct roster *roster = &watch->site->roster;

    for (size_t i = 0; i < roster->count; i++) {
        const struct rank *other = roster->ranks[i];

        for (size_t j = 0; other->watched && other->watched->cgroup == rank->watched->cgroup &&
                           j < other->tree.count;
             j++)
            if (other->tree.members[j].now.rss > 2 * rank->change.lost_rss)
                return false;
    }
    return true;
}

void fate_judge(struct fate *fate, struct watch *watch, const struct rank *rank,
                int32_t wait_status)
{
    const struct watched *watched = rank->watched;
    struct site *site = watch->site;
    bool killed =
        wait_status != UNKNOWN && WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGKILL;
    /* A shell reports that its command was killed, and the command may have been too quick for us.
     */
    bool relayed = wait_status != UNKNOWN && WIFEXITED(wait_status) &&
                   WEXITSTATUS(wait_status) == 128 + SIGKILL;

    if (!watched->cgroup_rss || (wait_status != UNKNOWN && !killed && !relayed))
        return;
    struct known_cgroup *cgroup = &fate->cgroups[watched->cgroup];
    count_kills(fate, &site->fs, cgroup, now_ms());
    bool by_oom = cgroup->unclaimed > 0 && (killed || relayed || was_likely_victim(watch, rank));
    /* After the first, more kills are the launcher's own, clearing up. */
    if (!by_oom &&
        (!killed || !rank->change.lost_root || fate->told_of_kill || cgroup->kills == UNKNOWN))
        return;
    struct entry entry = site_incident(site, by_oom ? INCIDENT_OOM : INCIDENT_KILLED, rank);
    /* The kernel may already have been taking its pages back at the last sample. */
    const struct point *last =
        watched->previous.rss > watched->sample.rss ? &watched->previous : &watched->sample;
    entry.incident.pss = last->pss;
    entry.incident.rss = last->rss;
    if (by_oom) {
        entry.incident.limit = cgroup_read_use(&site->fs, &fate->mount, cgroup->folder).limit;
        cgroup->unclaimed--;
    }
    site_send(site, &entry);
    fate->told_of_kill = true;
    watch->urgent = true;
}
