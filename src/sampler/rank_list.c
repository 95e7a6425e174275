#include "sampler/rank_list.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

/* Past this many new pids, listing /proc is cheaper than trying each. The periodic scan catches
 * what the shortcut could miss where the newest pid is hidden or made up, as in some containers. */
enum {
    MAX_PROBES = 256,
    PROBES_AFTER_SCAN = 64,
    ORIGIN_TRIES = 16,
    SCAN_PERIOD_MS = 30000,
    BLIND_SCAN_PERIOD_MS = 1000
};

void roster_release(struct roster *roster)
{
    for (size_t i = 0; i < roster->count; i++) {
        tree_release(&roster->ranks[i]->tree);
        free(roster->ranks[i]);
    }
    free(roster->ranks);
    free(roster->excluded);
    free(roster->ancestors);
    arena_release(&roster->names);
}

struct rank *roster_find(const struct roster *roster, const char *step, int32_t number)
{
    for (size_t i = 0; i < roster->count; i++)
        if (roster->ranks[i]->number == number && strcmp(roster->ranks[i]->step, step) == 0)
            return roster->ranks[i];
    return NULL;
}

bool roster_all_finishing(const struct roster *roster)
{
    for (size_t i = 0; i < roster->count; i++)
        if (!rank_root_has_ended(roster->ranks[i]) && !roster->ranks[i]->finishing)
            return false;
    return roster->count > 0;
}

static struct rank *find_or_add(struct roster *roster, const char *step, int32_t number)
{
    struct rank *rank = roster_find(roster, step, number);

    if (rank)
        return rank;
    rank = calloc(1, sizeof *rank);
    struct rank **slot = rank ? APPEND(roster->ranks, roster->count) : NULL;
    if (!slot) {
        free(rank);
        return NULL;
    }
    rank->step = step;
    rank->number = number;
    return *slot = rank;
}

static bool is_ancestor(const struct roster *roster, pid_t pid)
{
    for (size_t i = 0; i < roster->ancestor_count; i++)
        if (roster->ancestors[i] == pid)
            return true;
    return pid == 1;
}

static void note_ancestors(struct roster *roster, struct identity process)
{
    while (process.parent > 0 && !is_ancestor(roster, process.parent)) {
        pid_t *slot = APPEND(roster->ancestors, roster->ancestor_count);

        if (!slot)
            return;
        *slot = process.parent;
        if (process_identify(roster->fs, *slot, &process) < 0)
            return;
    }
}

/* Between fork and exec the first process is still a copy of the daemon. False until then. */
static bool has_begun(struct roster *roster, struct rank *rank)
{
    if (rank->started || rank->takes_orphans || rank_root_has_ended(rank))
        return true;
    if (!rank->pid)
        return false;
    struct identity *root = &rank->tree.members[0].identity;
    if (root->forked && rank->tree.count == 1 &&
        process_identify(roster->fs, rank->pid, root) == 0 && root->forked &&
        root->wait_status == UNKNOWN)
        return false;
    rank->takes_orphans = true;
    return true;
}

/* An environment is blank for a moment during exec, so this is tried until it gives something. */
static void learn_origin(struct roster *roster, struct rank *rank)
{
    if (has_begun(roster, rank) && !origin_is_known(&rank->origin) &&
        rank->origin_tries < ORIGIN_TRIES && !rank_root_has_ended(rank)) {
        rank->origin_tries++;
        origin_read(&rank->origin, roster->fs, rank->pid);
    }
}

struct rank *roster_enter(struct roster *roster, const char *step, int32_t number, pid_t pid)
{
    const char *name = arena_text(&roster->names, step);
    struct rank *rank = name ? find_or_add(roster, name, number) : NULL;

    if (!rank || rank->pid || pid <= 0)
        return rank;
    if (process_identify(roster->fs, pid, &rank->root) == 0) {
        struct rank *owner = roster_owner(roster, pid);

        if (tree_add(&rank->tree, &rank->root) < 0)
            return NULL;
        if (owner && owner->pid != pid)
            tree_prune(&owner->tree, pid);
        note_ancestors(roster, rank->root);
    }
    rank->pid = pid;
    learn_origin(roster, rank);
    roster->must_scan = true;
    return rank;
}

struct rank *roster_owner(const struct roster *roster, pid_t pid)
{
    for (size_t i = 0; i < roster->count; i++)
        if (tree_find(&roster->ranks[i]->tree, pid))
            return roster->ranks[i];
    return NULL;
}

void roster_exclude(struct roster *roster, pid_t pid)
{
    struct rank *owner = roster_owner(roster, pid);
    struct identity *slot = APPEND(roster->excluded, roster->excluded_count);

    if (slot && process_identify(roster->fs, pid, slot) < 0)
        *slot = (struct identity){0};
    if (owner)
        tree_prune(&owner->tree, pid);
}

static bool is_excluded(const struct roster *roster, const struct identity *process)
{
    for (size_t i = 0; i < roster->excluded_count; i++)
        if (roster->excluded[i].pid == process->pid &&
            roster->excluded[i].start_ticks == process->start_ticks)
            return true;
    return process->pid == getpid() && !roster->fs->root;
}

/* By start time, as a pid that was not looked at for long may be another's by now. */
static bool still_exists(struct procfs *fs, const struct identity *known)
{
    struct identity now;

    return process_identify(fs, known->pid, &now) == 0 && now.start_ticks == known->start_ticks;
}

/* One that has dropped some of the variables must still be in the rank's group or session. Once
 * the first process has gone, those may be another's, and its daemon may start an epilog. */
static bool is_orphan_of(struct roster *roster, const struct rank *rank,
                         const struct identity *process, const struct origin *origin)
{
    if (!origin_includes(&rank->origin, origin))
        return false;
    if (!origin_is_known(origin) || !origin_includes(origin, &rank->origin))
        return (process->group == rank->pid || process->session == rank->pid) &&
               still_exists(roster->fs, &rank->root);
    return process->parent == 1 || process->parent != rank->root.parent ||
           still_exists(roster->fs, &rank->root);
}

/* NULL unless it is an orphan, and of one rank only. */
static struct rank *owner_of_orphan(struct roster *roster, const struct identity *process)
{
    struct rank *owner = NULL;
    struct origin origin;
    bool read = false;

    if (!is_ancestor(roster, process->parent) || is_ancestor(roster, process->pid) ||
        origin_is_foreign(process))
        return NULL;
    for (size_t i = 0; i < roster->count; i++) {
        struct rank *rank = roster->ranks[i];

        if (!rank->takes_orphans || process->start_ticks < rank->root.start_ticks)
            continue;
        if (!read)
            origin_read(&origin, roster->fs, process->pid);
        read = true;
        if (!is_orphan_of(roster, rank, process, &origin))
            continue;
        if (owner)
            return NULL;
        owner = rank;
    }
    return owner;
}

struct scan {
    struct roster *roster;
    bool adopted_out_of_order;
};

static bool consider(void *context, pid_t pid)
{
    struct scan *scan = context;
    struct roster *roster = scan->roster;
    struct identity identity;

    if (roster_owner(roster, pid) || process_identify(roster->fs, pid, &identity) < 0 ||
        identity.is_thread || is_excluded(roster, &identity))
        return true;
    struct rank *owner = roster_owner(roster, identity.parent);
    if (!owner && !(owner = owner_of_orphan(roster, &identity)))
        return true;
    /* A zombie stays listed until it is reaped, and would look like a new process at every scan. */
    struct counters counters;
    pid_t task;
    if (identity.is_zombie && process_count(roster->fs, pid, &counters, &task) < 0)
        return true;
    if (tree_add(&owner->tree, &identity) == 0)
        scan->adopted_out_of_order |= pid > roster->cursor[0];
    return true;
}

static void scan_all(struct roster *roster, pid_t newest)
{
    struct scan scan = {roster, true};

    roster->cursor[0] = newest;
    /* After pids wrap around, a child can be listed before its parent. Only a pid above the newest
     * is from before the wrap, and only then is a second pass needed. */
    for (int pass = 0; pass < 8 && scan.adopted_out_of_order; pass++) {
        scan.adopted_out_of_order = false;
        procfs_each_pid(roster->fs, consider, &scan, "/proc");
    }
    roster->scanned_ms = now_ms();
    roster->must_scan = false;
}

void roster_discover(struct roster *roster, bool thorough)
{
    pid_t newest = procfs_last_pid(roster->fs);
    /* A pid is given out just before its process can be seen, and for a moment its parent may be
     * dying or its environment blank. So each is tried at two looks. */
    pid_t from = roster->cursor[1];
    pid_t previous = roster->cursor[0];
    int64_t age = now_ms() - roster->scanned_ms;

    for (size_t i = 0; i < roster->count; i++)
        learn_origin(roster, roster->ranks[i]);
    if (thorough || roster->must_scan ||
        age > (newest == UNKNOWN ? BLIND_SCAN_PERIOD_MS : SCAN_PERIOD_MS) ||
        (newest != UNKNOWN && newest < from) || newest - from > MAX_PROBES) {
        scan_all(roster, newest);
        roster->cursor[1] =
            (pid_t)clamp64(previous, max64(newest - PROBES_AFTER_SCAN, 0), newest - 1);
        return;
    }
    struct scan scan = {roster, false};
    for (pid_t pid = from; pid < newest; pid++)
        consider(&scan, pid + 1);
    roster->cursor[1] = (pid_t)max64(previous, from);
    roster->cursor[0] = newest;
}

static void count_tree(struct roster *roster, struct rank *rank)
{
    struct tree_change change;
    struct tree_change *gathered = &rank->change;
    bool had_root = !rank_root_has_ended(rank);

    tree_count(&rank->tree, roster->fs, &change);
    gathered->lost_root |= had_root && rank_root_has_ended(rank);
    gathered->stirred = sum_known(gathered->stirred, change.stirred);
    gathered->spike_rss = max64(gathered->spike_rss, change.spike_rss);
    if (change.lost_rss > gathered->lost_rss) {
        gathered->lost_rss = change.lost_rss;
        gathered->lost_pid = change.lost_pid;
        gathered->lost_status = change.lost_status;
    }
}

void roster_count(struct roster *roster, struct rank *rank)
{
    if (!has_begun(roster, rank))
        return;
    learn_origin(roster, rank);
    rank->started = true;
    count_tree(roster, rank);
    /* Its last process may have left an orphan since the last look. */
    if (rank->tree.count == 0 && rank->takes_orphans) {
        roster_discover(roster, false);
        count_tree(roster, rank);
        rank->takes_orphans = rank->tree.count > 0;
    }
}

void roster_signal(struct roster *roster, int number)
{
    for (size_t i = 0; i < roster->count; i++) {
        const struct tree *tree = &roster->ranks[i]->tree;

        for (size_t j = 0; j < tree->count; j++)
            if (still_exists(roster->fs, &tree->members[j].identity))
                kill(tree->members[j].identity.pid, number);
    }
}
