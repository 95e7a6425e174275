#include "transport/pmix/rank_discovery.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "launchers/launcher.h"
#include "launchers/program_name.h"
#include "proc/process.h"
#include "transport/pmix/host.h"

enum {
    FIRST_PAUSE_MS = 5,
    /* Just over the intervals of a sampler at rest and of an idle one, to share their wake-ups. */
    LONGEST_PAUSE_MS = 1100,
    IDLE_PAUSE_MS = 2200,
    MAX_NEW_PIDS = 256,
    LONGEST_EXEC_MS = 2000
};

static bool is_empty(char *const *words)
{
    return words && !*words;
}

/* The size comes from a rank's environment: the launcher's own table of a large job is huge. */
static void announce(struct rank_discovery *discovery, const char *job, const struct table_row *row)
{
    if (table_get(&discovery->announced.strings, job, strlen(job)))
        return;
    struct procfs *fs = &sampler_node(discovery->sampler)->fs;
    struct identity rank;
    bool is_there = process_identify(fs, row->pid, &rank) == 0;
    SCOPED(process_words) variables = {0};
    SCOPED(process_words) arguments = {0};
    char *const *environment = process_words_read(&variables, fs, row->pid, "environ");
    char *const *running = process_words_read(&arguments, fs, row->pid, "cmdline");
    char *const given[] = {(char *)row->program, NULL};
    bool given_tells = row->program && !program_runs_another(row->program);
    struct step step = {.name = job,
                        .size = environment_number(environment, openmpi_launcher.ranks.size),
                        .scheduler_job = launcher_scheduler_job(environment),
                        .command =
                            program_name(given_tells || !running || !*running ? given : running)};
    /* Both files read as empty in the middle of an exec, such as a wrapper's. */
    bool is_in_exec = is_there && !rank.is_zombie && (is_empty(environment) || is_empty(running)) &&
                      process_age_ms(&rank) < LONGEST_EXEC_MS;

    if (is_in_exec || (is_there && rank.forked))
        discovery->unsettled = true;
    else if (arena_text(&discovery->announced, job))
        sampler_announce(discovery->sampler, &step);
}

static void enter_job(struct rank_discovery *discovery, const char *job)
{
    struct rank_list *rank_list = &sampler_node(discovery->sampler)->rank_list;
    struct listing listing;

    tables_ask(PMIX_QUERY_LOCAL_PROC_TABLE, job, &listing);
    for (size_t i = 0; i < listing.row_count; i++) {
        const struct table_row *row = &listing.rows[i];
        struct rank *rank = rank_list_enter(rank_list, job, row->rank, 0);
        struct identity identity;

        if (!rank || row->pid <= 0) {
            discovery->unsettled |= !row->ended;
            continue;
        }
        announce(discovery, job, row);
        if (rank->pid)
            continue;
        if (process_identify(rank_list->fs, row->pid, &identity) == 0 &&
            identity.parent == getpid())
            sampler_add_rank(discovery->sampler, job, row->rank, row->pid);
        else
            rank->pid = row->pid; /* it has come and gone */
    }
    arena_release(&listing.arena);
}

void rank_discovery_refresh(struct rank_discovery *discovery)
{
    struct listing listing;

    discovery->unsettled = false;
    tables_ask(PMIX_QUERY_NAMESPACES, NULL, &listing);
    for (const char *at = listing.jobs; at && *at;) {
        size_t length = strcspn(at, ",");
        pmix_nspace_t job;

        snprintf(job, sizeof job, "%.*s", (int)length, at);
        if (strcmp(job, host_self()->nspace) != 0)
            enter_job(discovery, job);
        at += length + (at[length] == ',');
    }
    arena_release(&listing.arena);
}

static bool note_child(void *context, pid_t pid)
{
    struct rank_discovery *discovery = context;
    struct identity identity;

    if (pid > discovery->newest_child &&
        process_identify(&sampler_node(discovery->sampler)->fs, pid, &identity) == 0 &&
        !identity.is_thread && identity.parent == getpid())
        discovery->newest_child = pid;
    return true;
}

/* Open MPI keeps a little memory for every query, so we ask only when the daemon may have forked.
 */
static bool daemon_has_forked(struct rank_discovery *discovery)
{
    pid_t before = discovery->scan.newest ? discovery->newest_child : (pid_t)UNKNOWN;

    if (pid_scan_new(&discovery->scan, &sampler_node(discovery->sampler)->fs, MAX_NEW_PIDS,
                     note_child, discovery))
        return discovery->newest_child != before;
    discovery->newest_child = 0;
    return true;
}

int64_t rank_discovery_run(struct rank_discovery *discovery)
{
    const struct rank_list *rank_list = &sampler_node(discovery->sampler)->rank_list;

    /* Early is fine: sharing a wake-up with the sampler saves most of the cost. */
    if (now_ms() <
        discovery->next_ms - discovery->pause_ms / (discovery->pause_ms < LONGEST_PAUSE_MS ? 4 : 2))
        return discovery->next_ms;
    /* The table gets a rank's pid a moment after the fork, so a fork earns two more looks. */
    if (daemon_has_forked(discovery))
        discovery->looks_owed = 3;
    if (discovery->looks_owed > 0 || discovery->unsettled) {
        discovery->looks_owed -= discovery->looks_owed > 0;
        rank_discovery_refresh(discovery);
    }
    if (discovery->unsettled || discovery->looks_owed > 0)
        discovery->pause_ms = FIRST_PAUSE_MS;
    else
        discovery->pause_ms = clamp64(
            discovery->pause_ms +
                (rank_list->count || discovery->launched ? discovery->pause_ms : 1),
            FIRST_PAUSE_MS,
            discovery->launched && rank_list->count == 0 ? IDLE_PAUSE_MS : LONGEST_PAUSE_MS);
    return discovery->next_ms = now_ms() + discovery->pause_ms;
}
