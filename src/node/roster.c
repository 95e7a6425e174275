#include "node/roster.h"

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
        if (!rank_has_ended(roster->ranks[i]) && !roster->ranks[i]->finishing)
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

struct rank *roster_enter(struct roster *roster, const char *step, int32_t number, pid_t pid)
{
    const char *name = arena_text(&roster->names, step);
    struct rank *rank = name ? find_or_add(roster, name, number) : NULL;
    struct identity identity;

    if (!rank || rank->pid || pid <= 0)
        return rank;
    rank->pid = pid;
    if (process_identify(roster->fs, pid, &identity) == 0 && tree_add(&rank->tree, &identity) < 0) {
        rank->pid = 0;
        return NULL;
    }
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
    pid_t *slot = APPEND(roster->excluded, roster->excluded_count);

    if (slot)
        *slot = pid;
    if (owner) {
        struct tree *tree = &owner->tree;
        size_t at = (size_t)(tree_find(tree, pid) - tree->members);

        memmove(tree->members + at, tree->members + at + 1,
                (--tree->count - at) * sizeof *tree->members);
    }
}

static bool is_excluded(const struct roster *roster, pid_t pid)
{
    for (size_t i = 0; i < roster->excluded_count; i++)
        if (roster->excluded[i] == pid)
            return true;
    return pid == getpid() && !roster->fs->root;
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
        identity.is_thread || is_excluded(roster, pid))
        return true;
    struct rank *owner = roster_owner(roster, identity.parent);
    if (!owner)
        return true;
    /* A zombie stays listed until it is reaped, and would look like a new process at every scan. */
    struct counters counters;
    pid_t task;
    if (identity.wait_status != UNKNOWN && process_count(roster->fs, pid, &counters, &task) < 0)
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
    /* A pid is given out just before its process can be seen, so each is tried at two looks. */
    pid_t from = roster->cursor[1];
    pid_t previous = roster->cursor[0];
    int64_t age = now_ms() - roster->scanned_ms;

    if (thorough || roster->must_scan ||
        age > (newest == UNKNOWN ? BLIND_SCAN_PERIOD_MS : SCAN_PERIOD_MS) || newest < from ||
        newest - from > MAX_PROBES) {
        scan_all(roster, newest);
        roster->cursor[1] = newest - 1;
        return;
    }
    struct scan scan = {roster, false};
    for (pid_t pid = from; pid < newest; pid++)
        consider(&scan, pid + 1);
    roster->cursor[1] = (pid_t)max64(previous, from);
    roster->cursor[0] = newest;
}

void roster_count(struct roster *roster, struct rank *rank)
{
    struct tree_change change;
    struct tree_change *gathered = &rank->change;

    /* Between fork and exec the process is still a copy of the daemon. */
    if (!rank->started && rank->tree.count == 1) {
        struct identity *root = &rank->tree.members[0].identity;

        if (root->forked && process_identify(roster->fs, rank->pid, root) == 0 && root->forked &&
            root->wait_status == UNKNOWN)
            return;
    }
    rank->started = rank->pid != 0;
    tree_count(&rank->tree, roster->fs, &change);
    gathered->stirred = sum_known(gathered->stirred, change.stirred);
    gathered->spike_rss = max64(gathered->spike_rss, change.spike_rss);
    if (change.lost_rss > gathered->lost_rss) {
        gathered->lost_rss = change.lost_rss;
        gathered->lost_pid = change.lost_pid;
        gathered->lost_status = change.lost_status;
    }
}

void roster_signal(struct roster *roster, int number)
{
    for (size_t i = 0; i < roster->count; i++) {
        const struct tree *tree = &roster->ranks[i]->tree;

        /* By start time, as a pid that was not looked at for long may be another's by now. */
        for (size_t j = 0; j < tree->count; j++) {
            const struct identity *known = &tree->members[j].identity;
            struct identity now;

            if (process_identify(roster->fs, known->pid, &now) == 0 &&
                now.start_ticks == known->start_ticks)
                kill(known->pid, number);
        }
    }
}
