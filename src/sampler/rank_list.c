#include "sampler/rank_list.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "launchers/launcher.h"
#include "launchers/variables.h"
#include "proc/process.h"

static uint64_t hash_of(const char *text)
{
    return text ? text_hash(TEXT_HASH_START, text, strlen(text)) : 0;
}

/* From the environment that the process was started with, which a fork shares and setenv does not
 * change. It has no parts if that cannot be read. */
static void rank_tags_read(struct rank_tags *tags, struct procfs *fs, pid_t pid)
{
    struct process_words words = {0};
    char *const *environment = process_words_read(&words, fs, pid, "environ");
    struct rank_identity rank;

    *tags = (struct rank_tags){0};
    if (environment) {
        tags->parts[TAG_JOB] = hash_of(launcher_scheduler_job(environment));
        tags->parts[TAG_RUN] = hash_of(environment_get(environment, HEAD_VARIABLE));
        tags->parts[TAG_LAUNCH] = hash_of(environment_get(environment, LAUNCH_VARIABLE));
        if (launcher_of_rank(environment, &rank))
            tags->parts[TAG_RANK] = text_hash(hash_of(rank.step), &rank.rank, sizeof rank.rank);
    }
    process_words_release(&words);
}

/* Whether it has enough parts to know a rank by. */
static bool rank_tags_suffice(const struct rank_tags *tags)
{
    return tags->parts[TAG_RUN] || tags->parts[TAG_RANK];
}

/* Whether `whole` has every part that `part` has, and the same. */
static bool rank_tags_include(const struct rank_tags *whole, const struct rank_tags *part)
{
    for (size_t i = 0; i < TAG_COUNT; i++)
        if (part->parts[i] && part->parts[i] != whole->parts[i])
            return false;
    return true;
}

bool process_serves_others(const struct identity *process)
{
    enum command_role role;

    return strncmp(process->name, AGENT_FILE, sizeof process->name - 1) == 0 ||
           text_equal(process->name, GPU_FILE) || launcher_of_daemon(process->name) ||
           launcher_of_command(process->name, false, NULL, NULL, &role);
}

enum {
    MAX_NEW_PIDS = 256, /* past that, listing /proc is cheaper than trying each */
    TAG_TRIES = 16,
    MOST_GENERATIONS = 32,
    SCAN_PERIOD_MS = 30000
};

void rank_list_release(struct rank_list *rank_list)
{
    for (size_t i = 0; i < rank_list->count; i++) {
        tree_release(&rank_list->ranks[i]->tree);
        free(rank_list->ranks[i]);
    }
    free(rank_list->ranks);
    free(rank_list->excluded);
    free(rank_list->ancestors);
    arena_release(&rank_list->names);
}

struct rank *rank_list_find(const struct rank_list *rank_list, const char *step, int32_t number)
{
    for (size_t i = 0; i < rank_list->count; i++)
        if (rank_list->ranks[i]->number == number && strcmp(rank_list->ranks[i]->step, step) == 0)
            return rank_list->ranks[i];
    return NULL;
}

bool rank_list_all_finishing(const struct rank_list *rank_list)
{
    for (size_t i = 0; i < rank_list->count; i++)
        if (!rank_root_has_ended(rank_list->ranks[i]) && !rank_list->ranks[i]->finishing)
            return false;
    return rank_list->count > 0;
}

static struct rank *find_or_add(struct rank_list *rank_list, const char *step, int32_t number)
{
    struct rank *rank = rank_list_find(rank_list, step, number);

    if (rank)
        return rank;
    rank = calloc(1, sizeof *rank);
    struct rank **slot = rank ? APPEND(rank_list->ranks, rank_list->count) : NULL;
    if (!slot) {
        free(rank);
        return NULL;
    }
    rank->step = step;
    rank->number = number;
    return *slot = rank;
}

static bool is_ancestor(const struct rank_list *rank_list, pid_t pid)
{
    for (size_t i = 0; i < rank_list->ancestor_count; i++)
        if (rank_list->ancestors[i] == pid)
            return true;
    return pid == 1;
}

static void note_ancestors(struct rank_list *rank_list, struct identity process)
{
    while (process.parent > 0 && !is_ancestor(rank_list, process.parent)) {
        pid_t *slot = APPEND(rank_list->ancestors, rank_list->ancestor_count);

        if (!slot)
            return;
        *slot = process.parent;
        if (process_identify(rank_list->fs, *slot, &process) < 0)
            return;
    }
}

/* Between fork and exec the first process is still a copy of the daemon. False until then. */
static bool has_begun(struct rank_list *rank_list, struct rank *rank)
{
    if (rank->started || rank->takes_orphans || rank_root_has_ended(rank))
        return true;
    if (!rank->pid)
        return false;
    struct identity *root = &rank->tree.members[0].identity;
    if (root->forked && rank->tree.count == 1 &&
        process_identify(rank_list->fs, rank->pid, root) == 0 && root->forked &&
        root->wait_status == UNKNOWN)
        return false;
    rank->takes_orphans = true;
    return true;
}

/* An environment is blank for a moment during exec, so this is tried until it gives something. */
static void learn_tags(struct rank_list *rank_list, struct rank *rank)
{
    if (has_begun(rank_list, rank) && !rank_tags_suffice(&rank->tags) &&
        rank->tags_tries < TAG_TRIES && !rank_root_has_ended(rank)) {
        rank->tags_tries++;
        rank_tags_read(&rank->tags, rank_list->fs, rank->pid);
    }
}

struct rank *rank_list_enter(struct rank_list *rank_list, const char *step, int32_t number,
                             pid_t pid)
{
    const char *name = arena_text(&rank_list->names, step);
    struct rank *rank = name ? find_or_add(rank_list, name, number) : NULL;

    if (!rank || rank->pid || pid <= 0)
        return rank;
    if (process_identify(rank_list->fs, pid, &rank->root) == 0) {
        struct rank *owner = rank_list_owner(rank_list, pid);

        if (tree_add(&rank->tree, &rank->root) < 0)
            return NULL;
        if (owner && owner->pid != pid)
            tree_prune(&owner->tree, pid);
        note_ancestors(rank_list, rank->root);
    }
    rank->pid = pid;
    learn_tags(rank_list, rank);
    rank_list->must_scan = true;
    return rank;
}

struct rank *rank_list_owner(const struct rank_list *rank_list, pid_t pid)
{
    for (size_t i = 0; i < rank_list->count; i++)
        if (tree_find(&rank_list->ranks[i]->tree, pid))
            return rank_list->ranks[i];
    return NULL;
}

enum kinship rank_list_kinship(const struct rank_list *rank_list, pid_t daemon, pid_t pid)
{
    struct procfs *fs = rank_list->fs;
    struct identity process = {.parent = pid};

    for (int generation = 0; generation < MOST_GENERATIONS && process.parent > 0; generation++) {
        pid = process.parent;
        if (pid == daemon || rank_list_owner(rank_list, pid) || (pid == getpid() && !fs->root))
            return KIN_JOB;
        /* /proc may hide another user's process, which a signal still finds. */
        if (process_identify(fs, pid, &process) < 0)
            return generation == 0 && errno == ESRCH &&
                           (fs->root || (kill(pid, 0) < 0 && errno == ESRCH))
                       ? KIN_GONE
                       : KIN_STRANGER;
        bool is_ours = text_starts_with(process.name, "memprofile");
        bool is_above = is_ancestor(rank_list, pid);
        if (generation == 0 ? is_ours || is_above : is_ours && is_above)
            return KIN_JOB;
    }
    return KIN_STRANGER;
}

void rank_list_exclude(struct rank_list *rank_list, pid_t pid)
{
    struct rank *owner = rank_list_owner(rank_list, pid);
    struct identity *slot = APPEND(rank_list->excluded, rank_list->excluded_count);

    if (slot && process_identify(rank_list->fs, pid, slot) < 0)
        *slot = (struct identity){0};
    if (owner)
        tree_prune(&owner->tree, pid);
}

static bool is_excluded(const struct rank_list *rank_list, const struct identity *process)
{
    for (size_t i = 0; i < rank_list->excluded_count; i++)
        if (rank_list->excluded[i].pid == process->pid &&
            rank_list->excluded[i].start_ticks == process->start_ticks)
            return true;
    return process->pid == getpid() && !rank_list->fs->root;
}

/* One that has dropped some of the variables must still be in the rank's group or session. Once
 * the first process has gone, those may be another's, and its daemon may start an epilog. */
static bool is_orphan_of(struct rank_list *rank_list, const struct rank *rank,
                         const struct identity *process, const struct rank_tags *tags)
{
    struct identity root;

    if (!rank_tags_include(&rank->tags, tags))
        return false;
    if (!rank_tags_suffice(tags) || !rank_tags_include(tags, &rank->tags))
        return (process->group == rank->pid || process->session == rank->pid) &&
               process_find_again(rank_list->fs, &rank->root, &root);
    return process->parent == 1 || process->parent != rank->root.parent ||
           process_find_again(rank_list->fs, &rank->root, &root);
}

/* NULL unless it is an orphan, and of one rank only. */
static struct rank *owner_of_orphan(struct rank_list *rank_list, const struct identity *process)
{
    struct rank *owner = NULL;
    struct rank_tags tags;
    bool read = false;

    if (!is_ancestor(rank_list, process->parent) || is_ancestor(rank_list, process->pid) ||
        process_serves_others(process))
        return NULL;
    for (size_t i = 0; i < rank_list->count; i++) {
        struct rank *rank = rank_list->ranks[i];

        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the list holds no NULL */
        if (!rank->takes_orphans || process->start_ticks < rank->root.start_ticks)
            continue;
        if (!read)
            rank_tags_read(&tags, rank_list->fs, process->pid);
        read = true;
        if (!is_orphan_of(rank_list, rank, process, &tags))
            continue;
        if (owner)
            return NULL;
        owner = rank;
    }
    return owner;
}

struct scan {
    struct rank_list *rank_list;
    bool adopted_out_of_order;
};

static bool consider(void *context, pid_t pid)
{
    struct scan *scan = context;
    struct rank_list *rank_list = scan->rank_list;
    struct identity identity;

    if (rank_list_owner(rank_list, pid) || process_identify(rank_list->fs, pid, &identity) < 0 ||
        identity.is_thread || is_excluded(rank_list, &identity))
        return true;
    struct rank *owner = rank_list_owner(rank_list, identity.parent);
    if (text_equal(identity.name, GPU_FILE) ||
        (!owner && !(owner = owner_of_orphan(rank_list, &identity))))
        return true;
    /* A zombie stays listed until it is reaped, and would look like a new process at every scan. */
    struct counters counters;
    pid_t task;
    if (identity.is_zombie && process_count(rank_list->fs, pid, &counters, &task) < 0)
        return true;
    if (tree_add(&owner->tree, &identity) == 0)
        scan->adopted_out_of_order |= pid > rank_list->scan.newest;
    return true;
}

void rank_list_discover(struct rank_list *rank_list, bool thorough)
{
    struct scan scan = {rank_list, true};

    for (size_t i = 0; i < rank_list->count; i++)
        learn_tags(rank_list, rank_list->ranks[i]);
    /* After pids wrap around, a child can be listed before its parent. Only a pid above the newest
     * is from before the wrap, and only then is a second pass needed. */
    for (int pass = 0; pass < 8 && scan.adopted_out_of_order; pass++) {
        scan.adopted_out_of_order = false;
        pid_scan_run(&rank_list->scan, rank_list->fs, MAX_NEW_PIDS,
                     thorough || rank_list->must_scan || pass > 0 ? 0 : SCAN_PERIOD_MS, consider,
                     &scan);
    }
    rank_list->must_scan = false;
}

void rank_list_count(struct rank_list *rank_list, struct rank *rank)
{
    if (!has_begun(rank_list, rank))
        return;
    learn_tags(rank_list, rank);
    bool had_root = !rank_root_has_ended(rank);
    bool has_past = rank->predates_sampler && !rank->started;
    rank->started = true;
    tree_count(&rank->tree, rank_list->fs, &rank->change);
    if (has_past) {
        rank->earlier_hwm = tree_earlier_rss(&rank->tree);
        rank->change.spike_rss = 0;
    }
    /* Its last process may have left an orphan since the last look. */
    if (rank->tree.count == 0 && rank->takes_orphans) {
        rank_list_discover(rank_list, false);
        tree_count(&rank->tree, rank_list->fs, &rank->change);
        rank->takes_orphans = rank->tree.count > 0;
    }
    rank->change.lost_root |= had_root && rank_root_has_ended(rank);
}
