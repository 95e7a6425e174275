#include "agent/rank_search.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

/* As in sampler/rank_list.c, but a process costs more to look at here. */
enum {
    MAX_NEW_PIDS = 1024,
    SCAN_PERIOD_MS = 60000
};

static bool is_alive(struct procfs *fs, const struct identity *known)
{
    struct identity now;

    return process_find_again(fs, known, &now) && !(now.is_zombie && process_has_gone(fs, now.pid));
}

static void note_step(struct rank_search *search, const struct finding *finding)
{
    const struct rank_identity *rank = &finding->rank;
    struct arena *arena = &search->local->rank_list.arena;

    for (size_t i = search->step_count; i-- > 0;)
        if (text_equal(search->steps[i].name, rank->step))
            return;
    *(struct step *)must(ARENA_APPEND(arena, search->steps, search->step_count)) = (struct step){
        must((void *)arena_text(arena, rank->step)), rank->size, arena_text(arena, rank->hosts),
        arena_text(arena, launcher_scheduler_job(finding->environment)),
        arena_text(arena, finding->program)};
}

static void note_start(struct rank_search *search, int64_t unix_ms)
{
    int64_t *earliest = &search->local->unmapped.job_unix_ms;

    *earliest = *earliest ? min64(*earliest, unix_ms) : unix_ms;
}

/* Steps that have ended may have left files in shared memory. A scheduler's job is as old as it
 * says, or as its script. */
static void note_job_start(struct rank_search *search, const struct finding *finding)
{
    const char *text = environment_get(finding->environment, launcher_scheduler()->start_variable);
    int64_t seconds;

    if (text && parse_count(text, 1, INT64_MAX / 1000, &seconds, NULL) == 0) {
        note_start(search, seconds * 1000);
        search->knows_start = true;
    }
    search->knows_start |= text_equal(finding->rank.step, STEP_COMMAND);
}

static void enter_rank(struct rank_search *search, const struct identity *process,
                       struct finding *finding)
{
    struct rank_list *rank_list = &search->local->rank_list;
    struct rank_identity *name = &finding->rank;

    /* No rank of the launch, it counts with the script, as the launcher does that the script runs.
     */
    if (finding->serves_others) {
        *name = (struct rank_identity){(int32_t)rank_list->count + 1, 1, .step = STEP_COMMAND};
        finding->program = NULL;
    }
    const struct rank *namesake = rank_list_find(rank_list, name->step, name->rank);
    if (namesake && (!finding->under_daemon || namesake->pid == process->pid ||
                     namesake->root.parent == process->parent))
        return;
    if (namesake)
        target_name_by_pid(search->target, process->pid, name);
    note_step(search, finding);
    if (search->target->kind == TARGET_IS_JOB)
        note_job_start(search, finding);
    sampler_add_rank(search->sampler, name->step, name->rank, process->pid);
    struct rank *rank = must(rank_list_find(rank_list, name->step, name->rank));
    rank->predates_sampler = !search->has_begun;
    /* The search has waited for an exec where one may come. */
    rank->awaits_exec = false;
}

static void note_unsettled(struct rank_search *search, pid_t pid)
{
    for (size_t i = 0; i < search->unsettled_count; i++)
        if (search->unsettled[i] == pid)
            return;
    *XAPPEND(search->unsettled, search->unsettled_count) = pid;
}

static bool consider(void *context, pid_t pid)
{
    struct rank_search *search = context;
    struct rank_list *rank_list = &search->local->rank_list;
    const struct rank *owner = rank_list_owner(rank_list, pid);
    struct identity process;

    if ((owner && owner->pid == pid) || process_identify(rank_list->fs, pid, &process) < 0)
        return true;
    struct finding finding = target_examine(search->target, &process);
    struct rank *script = finding.launches ? rank_list_find(rank_list, STEP_COMMAND, 0) : NULL;
    /* attach starts probes only for the launchers that ran when it began, so a later one's ranks on
     * other hosts are unseen. */
    if (script && finding.part != PART_VISITOR && finding.part != PART_UNSETTLED &&
        search->has_begun && search->target->kind == TARGET_IS_TREE)
        script->problem = "it started a launcher, which --pid does not follow to other hosts";
    if (finding.part == PART_DAEMON)
        note_start(search, unmapped_stamp_at_age(process_age_ms(&process)));
    /* The rank that it came from has the first claim on an orphan. */
    if (finding.part == PART_STRAY && !owner)
        rank_list_discover(rank_list, false);
    if (finding.part == PART_UNSETTLED)
        note_unsettled(search, pid);
    else if (finding.part == PART_RANK ||
             (finding.part == PART_STRAY && !rank_list_owner(rank_list, pid)))
        enter_rank(search, &process, &finding);
    else if (finding.part == PART_VISITOR)
        rank_list_exclude(rank_list, pid);
    else if (finding.part == PART_DAEMON &&
             !process_is_listed(search->daemons, search->daemon_count, &process))
        *(struct identity *)must(
            ARENA_APPEND(&rank_list->arena, search->daemons, search->daemon_count)) = process;
    return true;
}

static void look(struct rank_search *search, bool thorough)
{
    pid_t *unsettled = search->unsettled;
    size_t unsettled_count = search->unsettled_count;

    search->unsettled = NULL;
    search->unsettled_count = 0;
    for (size_t i = 0; i < unsettled_count; i++)
        consider(search, unsettled[i]);
    free(unsettled);
    pid_scan_run(&search->scan, search->target->fs, MAX_NEW_PIDS, thorough ? 0 : SCAN_PERIOD_MS,
                 consider, search);
    /* Where nothing tells the job's age, any file of its user may be its own. */
    if (search->target->kind == TARGET_IS_JOB && !search->knows_start &&
        search->local->rank_list.count > 0)
        note_start(search, 1);
}

static void announce_steps(struct rank_search *search)
{
    while (search->announced < search->step_count)
        sampler_announce(search->sampler, &search->steps[search->announced++]);
}

/* The node's daemon is a parent of ranks. Prefer one whose memory can be read, and take the batch
 * script's parent only if there is no other. */
static pid_t choose_daemon(const struct rank_search *search, const struct rank_list *rank_list)
{
    const struct target *target = search->target;
    pid_t chosen = 0;
    int best = 0;

    if (target->kind == TARGET_IS_TREE || target->is_from_outside)
        return 0;
    FOR_EACH_RANK (rank, rank_list) {
        struct identity parent = {0};
        bool seen = process_identify(target->fs, rank->root.parent, &parent) == 0;
        const struct launcher *launcher = launcher_of_daemon(parent.name);
        int merit = text_equal(rank->step, STEP_COMMAND)            ? 1
                    : !seen || (launcher && launcher->root_daemons) ? 2
                    : process_serves_others(&parent)                ? 3
                                                                    : 0;

        if (merit > best) {
            best = merit;
            chosen = rank->root.parent;
        }
    }
    if (!chosen && search->daemon_count > 0 && target->kind != TARGET_IS_JOB)
        return search->daemons[0].pid;
    return chosen;
}

void rank_search_begin(struct rank_search *search)
{
    struct local_node *local = search->local;

    look(search, true);
    search->has_begun = true;
    pid_t daemon = choose_daemon(search, &local->rank_list);
    if (daemon) {
        /* A launcher would be counted again in the script that started it. */
        rank_list_exclude(&local->rank_list, daemon);
        rank_list_set_daemon(&local->rank_list, daemon);
    }
    local_node_introduce(local);
    announce_steps(search);
}

void rank_search_continue(struct rank_search *search, bool thorough)
{
    look(search, thorough);
    announce_steps(search);
}

bool rank_search_has_running(struct rank_search *search)
{
    FOR_EACH_RANK (rank, &search->local->rank_list)
        if (!rank_root_has_ended(rank) &&
            (rank->watched || is_alive(&search->local->fs, &rank->root)))
            return true;
    return false;
}

bool rank_search_is_over(struct rank_search *search)
{
    const struct target *target = search->target;
    const struct rank_list *rank_list = &search->local->rank_list;

    if (rank_search_has_running(search))
        return false;
    if (target->kind == TARGET_IS_JOB)
        return rank_list_find(rank_list, STEP_COMMAND, 0) != NULL;
    for (size_t i = 0; i < search->daemon_count; i++)
        if (is_alive(target->fs, &search->daemons[i]))
            return false;
    /* A daemon that has left its remote shell is a fork, and is not listed. */
    return search->daemon_count > 0 || rank_list->count > 0 || target->kind != TARGET_IS_LAUNCH;
}
