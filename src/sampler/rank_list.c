#include "sampler/rank_list.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "launchers/launcher.h"
#include "launchers/variables.h"

static uint64_t hash_of(const char *text)
{
    return text ? text_hash(TEXT_HASH_START, text, strlen(text)) : 0;
}

/* From the environment that the process was started with, which a fork shares and setenv does not
 * change. It has no parts if that cannot be read. */
static struct rank_tags rank_tags_read(struct procfs *fs, pid_t pid)
{
    SCOPED(process_words) words = {0};
    char *const *environment = process_words_read(&words, fs, pid, "environ");
    struct rank_tags tags = {
        {[TAG_JOB] = hash_of(launcher_scheduler_job(environment)),
         [TAG_RUN] = hash_of(environment_get(environment, HEAD_VARIABLE)),
         [TAG_LAUNCH] = hash_of(environment_get(environment, LAUNCH_VARIABLE))}};
    struct rank_identity rank;

    if (environment && launcher_of_rank(environment, &rank))
        tags.parts[TAG_RANK] = text_hash(hash_of(rank.step), &rank.rank, sizeof rank.rank);
    return tags;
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

static bool is_our_helper(const struct identity *process)
{
    return strncmp(process->name, AGENT_FILE, sizeof process->name - 1) == 0 ||
           text_equal(process->name, GPU_FILE);
}

bool process_serves_others(const struct identity *process)
{
    enum command_role role;

    return is_our_helper(process) || launcher_of_daemon(process->name) ||
           launcher_of_command(process->name, false, NULL, NULL, &role);
}

enum {
    MAX_NEW_PIDS = 256, /* past that, listing /proc is cheaper than trying each */
    TAG_TRIES = 16,
    MOST_GENERATIONS = 32,
    MOST_SCANS = 8,
    SCAN_PERIOD_MS = 30000
};

void rank_list_release(struct rank_list *rank_list)
{
    FOR_EACH_RANK (rank, rank_list)
        tree_release(&rank->tree);
    tree_release(&rank_list->daemon.tree);
    arena_release(&rank_list->arena);
}

void rank_list_set_daemon(struct rank_list *rank_list, pid_t pid)
{
    struct rank *daemon = &rank_list->daemon;

    daemon->pid = pid;
    if (pid && process_identify(rank_list->fs, pid, &daemon->root) == 0)
        tree_add(&daemon->tree, &daemon->root);
}

struct rank *rank_list_find(const struct rank_list *rank_list, const char *step, int32_t number)
{
    FOR_EACH_RANK (rank, rank_list)
        if (rank->number == number && strcmp(rank->step, step) == 0)
            return rank;
    return NULL;
}

struct counters rank_list_sum(const struct rank_list *rank_list)
{
    struct counters sum = {0};

    FOR_EACH_RANK (rank, rank_list) {
        sum.rss += rank->tree.sum.rss;
        sum.swap += max64(rank->tree.sum.swap, 0);
        sum.hugetlb += max64(rank->tree.sum.hugetlb, 0);
        sum.page_tables += rank->tree.sum.page_tables;
    }
    return sum;
}

int64_t rank_list_age_ms(const struct rank_list *rank_list)
{
    int64_t age_ms = UNKNOWN;

    FOR_EACH_RANK (rank, rank_list)
        age_ms = max64(age_ms, rank->root.pid ? process_age_ms(&rank->root) : UNKNOWN);
    return age_ms;
}

bool rank_list_all_finishing(const struct rank_list *rank_list)
{
    FOR_EACH_RANK (rank, rank_list)
        if (!rank_root_has_ended(rank) && !rank->finishing)
            return false;
    return rank_list->count > 0;
}

static struct rank *add_rank(struct rank_list *rank_list, const char *step, int32_t number)
{
    struct arena *arena = &rank_list->arena;
    struct rank *rank = arena_alloc(arena, 1, sizeof *rank);

    if (!rank || !(rank->step = arena_text(arena, step)) ||
        !ARENA_APPEND(arena, rank_list->ranks, rank_list->count))
        return NULL;
    rank->number = number;
    rank->position = rank_list->count - 1;
    return rank_list->ranks[rank->position] = rank;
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
        pid_t *slot =
            ARENA_APPEND(&rank_list->arena, rank_list->ancestors, rank_list->ancestor_count);

        if (!slot)
            return;
        *slot = process.parent;
        if (process_identify(rank_list->fs, *slot, &process) < 0)
            return;
    }
}

/* Look again at a rank's first process. False while it is not there, or has yet to call exec. */
static bool has_begun(struct rank_list *rank_list, struct rank *rank)
{
    if (rank->awaits_exec && rank->tree.count == 1 && !rank_root_has_ended(rank)) {
        struct identity *root = &rank->tree.members[0].identity;

        rank->awaits_exec = process_identify(rank_list->fs, rank->pid, root) == 0 && root->forked &&
                            root->wait_status == UNKNOWN;
    } else {
        rank->awaits_exec = false;
    }
    if (!rank->pid || rank->awaits_exec)
        return false;
    /* An environment is blank for a moment during exec, so it is read until it gives something. */
    if (!rank_tags_suffice(&rank->tags) && rank->tags_tries < TAG_TRIES &&
        !rank_root_has_ended(rank)) {
        rank->tags_tries++;
        rank->tags = rank_tags_read(rank_list->fs, rank->pid);
    }
    return true;
}

struct rank *rank_list_enter(struct rank_list *rank_list, const char *step, int32_t number,
                             pid_t pid)
{
    struct rank *rank = rank_list_find(rank_list, step, number);

    rank = rank ? rank : add_rank(rank_list, step, number);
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
    rank->awaits_exec = rank->root.forked;
    rank->is_closed = rank->tree.count == 0;
    has_begun(rank_list, rank);
    rank_list->must_scan = true;
    return rank;
}

struct rank *rank_list_owner(const struct rank_list *rank_list, pid_t pid)
{
    FOR_EACH_RANK (rank, rank_list)
        if (tree_find(&rank->tree, pid))
            return rank;
    return NULL;
}

bool rank_list_is_stranger(const struct rank_list *rank_list, pid_t pid)
{
    SCOPED(procfs) fs = {.root = rank_list->fs->root};
    struct identity process = {.parent = pid};

    for (int generation = 0; generation < MOST_GENERATIONS && process.parent > 0; generation++) {
        pid = process.parent;
        if (pid == rank_list->daemon.pid || rank_list_owner(rank_list, pid) ||
            (pid == getpid() && !fs.root))
            return false;
        /* /proc may hide another user's process, which a signal still finds. */
        if (process_identify(&fs, pid, &process) < 0)
            return generation > 0 || errno != ESRCH ||
                   (!fs.root && (kill(pid, 0) == 0 || errno != ESRCH));
        bool is_ours = text_starts_with(process.name, "memprofile");
        bool is_above = is_ancestor(rank_list, pid);
        if (generation == 0 ? is_ours || is_above : is_ours && is_above)
            return false;
    }
    return true;
}

void rank_list_exclude(struct rank_list *rank_list, pid_t pid)
{
    struct rank *owner = rank_list_owner(rank_list, pid);
    struct identity process = {0};

    process_identify(rank_list->fs, pid, &process);
    if (!process_is_listed(rank_list->excluded, rank_list->excluded_count, &process) &&
        ARENA_APPEND(&rank_list->arena, rank_list->excluded, rank_list->excluded_count))
        rank_list->excluded[rank_list->excluded_count - 1] = process;
    if (owner)
        tree_prune(&owner->tree, pid);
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
    FOR_EACH_RANK (rank, rank_list) {
        if (!rank->pid || rank->awaits_exec || rank->is_closed ||
            process->start_ticks < rank->root.start_ticks)
            continue;
        if (!read)
            tags = rank_tags_read(rank_list->fs, process->pid);
        read = true;
        if (!is_orphan_of(rank_list, rank, process, &tags))
            continue;
        if (owner)
            return NULL;
        owner = rank;
    }
    return owner;
}

static bool consider(void *context, pid_t pid)
{
    struct rank_list *rank_list = context;
    struct identity identity;

    if (rank_list_owner(rank_list, pid) || process_identify(rank_list->fs, pid, &identity) < 0 ||
        identity.is_thread || (pid == getpid() && !rank_list->fs->root) ||
        process_is_listed(rank_list->excluded, rank_list->excluded_count, &identity))
        return true;
    struct rank *owner = rank_list_owner(rank_list, identity.parent);
    /* The hook starts our helpers by two forks, so for a moment they are below a rank. */
    if (text_equal(identity.name, GPU_FILE) || (identity.forked && is_our_helper(&identity)) ||
        (!owner && !(owner = owner_of_orphan(rank_list, &identity))))
        return true;
    /* A zombie stays listed until it is reaped, and would look like a new process at every scan. */
    if (identity.is_zombie && process_has_gone(rank_list->fs, pid))
        return true;
    /* After pids wrap around, a child can be listed before its parent. Only a pid above the newest
     * is from before the wrap, and only then is another scan needed. */
    if (tree_add(&owner->tree, &identity) == 0)
        rank_list->must_scan |= pid > rank_list->scan.newest;
    return true;
}

void rank_list_discover(struct rank_list *rank_list, bool thorough)
{
    FOR_EACH_RANK (rank, rank_list)
        has_begun(rank_list, rank);
    for (int pass = 0; pass == 0 || (rank_list->must_scan && pass < MOST_SCANS); pass++) {
        int64_t period_ms = thorough || rank_list->must_scan ? 0 : SCAN_PERIOD_MS;

        rank_list->must_scan = false;
        pid_scan_run(&rank_list->scan, rank_list->fs, MAX_NEW_PIDS, period_ms, consider, rank_list);
    }
    rank_list->must_scan = false;
}

void rank_list_count(struct rank_list *rank_list, struct rank *rank)
{
    if (!has_begun(rank_list, rank))
        return;
    bool had_root = !rank_root_has_ended(rank);
    bool has_past = rank->predates_sampler && !rank->started;
    rank->started = true;
    tree_count(&rank->tree, rank_list->fs, &rank->change);
    if (has_past) {
        rank->earlier_hwm = tree_earlier_rss(&rank->tree);
        rank->change.spike_rss = 0;
    }
    /* Its last process may have left an orphan since the last look. */
    if (rank->tree.count == 0 && !rank->is_closed) {
        rank_list_discover(rank_list, false);
        tree_count(&rank->tree, rank_list->fs, &rank->change);
        rank->is_closed = rank->tree.count == 0;
    }
    rank->change.lost_root |= had_root && rank_root_has_ended(rank);
}
