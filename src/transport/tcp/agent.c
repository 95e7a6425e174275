/* memprofile-agent PARENT: one step's sampler on one node, where no daemon can host it. The first
 * rank starts it, with its door as descriptor 3 and its own parent's pid as the argument. It ends
 * when its ranks have, or when the head has gone. It has no terminal, and fails in silence: the
 * head names what is missing. */
#include <event2/event.h>
#include <limits.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/signals.h"
#include "base/text.h"
#include "launchers/launcher.h"
#include "proc/process_words.h"
#include "rank/hook.h"
#include "transport/tcp/client.h"
#include "transport/tcp/event_loop.h"

/* It waits a moment after its last rank, as ranks of a short program may still be starting. */
enum {
    DOOR_FD = 3,
    LINGER_MS = 200,
    LONGEST_LINGER_MS = 2000,
    MOST_PIECES = 64,
    SETTLED_MS = 1200
};

static struct {
    struct event_base *base;
    struct contact contact;
    struct station station;
    struct uplink *uplink;
    pid_t daemon;
    bool announced;
    bool said_farewell;
    bool orphaned; /* the head has gone */
    int64_t idle_since_ms;
    int64_t shed_ms; /* when to shed memory next */
} agent;

static bool note_highest(void *context, pid_t fd)
{
    int *highest = context;

    *highest = fd > *highest ? fd : *highest;
    return true;
}

/* The launcher waits until nobody holds a rank's pipes and sockets. */
static void let_go_of_rank(void)
{
    struct procfs fs = {0};
    int highest = 255;

    /* Slurm sends the job's signals to every process of the step. */
    signals_ignore_all();
    procfs_each_pid(&fs, note_highest, &highest, "/proc/self/fd");
    for (int fd = DOOR_FD + 1; fd <= highest; fd++)
        close(fd);
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    station_raise_file_limit();
}

/* The nearest process from `pid` upwards that is no part of the step; else `pid` itself. */
static pid_t find_daemon(pid_t pid)
{
    struct procfs fs = {0};
    struct process_words words = {0};
    struct identity ancestor = {.parent = pid};
    struct rank_identity ours;
    struct rank_identity theirs;

    launcher_of_rank(environ, &ours);
    while (ancestor.parent > 1 && process_identify(&fs, ancestor.parent, &ancestor) == 0) {
        char *const *environment = process_words_read(&words, &fs, ancestor.pid, "environ");

        if (launcher_of_daemon(ancestor.name) ||
            (environment &&
             (!launcher_of_rank(environment, &theirs) || !text_equal(ours.step, theirs.step)))) {
            pid = ancestor.pid;
            break;
        }
    }
    process_words_release(&words);
    procfs_release(&fs);
    return pid;
}

/* A static wrapper cannot knock, so the caller may be only a descendant of the rank. */
static pid_t find_rank_root(struct procfs *fs, pid_t caller)
{
    struct identity ancestor = {.parent = caller};

    while (ancestor.parent > 1 && process_identify(fs, ancestor.parent, &ancestor) == 0)
        if (ancestor.parent == agent.daemon)
            return ancestor.pid;
    return caller;
}

static void on_knock(void *context, const struct knock *knock, pid_t caller, int socket)
{
    struct sampler *sampler = agent.station.sampler;

    (void)context;
    close(socket);
    if (knock->kind == KNOCK_LAUNCHER) {
        roster_exclude(&sampler_site(sampler)->roster, caller);
        return;
    }
    if (!agent.announced)
        sampler_announce(sampler, &(struct step){knock->step, knock->count,
                                                 *knock->text ? knock->text : NULL,
                                                 launcher_scheduler_job(environ)});
    agent.announced = true;
    agent.said_farewell = false;
    sampler_add_rank(sampler, knock->step, knock->rank,
                     find_rank_root(&sampler_site(sampler)->fs, caller));
}

/* A page fault maps up to 64 KiB around it, but never beyond its own mapping. Marking every other
 * piece splits the mapping, so that calling one function brings back little else. Each piece costs
 * the kernel a little memory, so a large segment gets large pieces. */
static void shed_segment(char *start, size_t length, size_t page)
{
    size_t piece = (length / page / MOST_PIECES + 1) * page;

    for (size_t at = 0; at + piece <= length; at += 2 * piece)
        madvise(start + at, piece, MADV_RANDOM);
    madvise(start, length, MADV_DONTNEED);
}

static int shed_library(struct dl_phdr_info *library, size_t size, void *context)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);

    (void)size, (void)context;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t start = (library->dlpi_addr + segment->p_vaddr + page - 1) / page * page;
        uintptr_t end = (library->dlpi_addr + segment->p_vaddr + segment->p_memsz) / page * page;

        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && start < end)
            shed_segment((char *)start, end - start, page); /* NOLINT(performance-no-int-to-ptr) */
    }
    return 0;
}

/* Most of the code that starting up touched is never run again. It is unmapped on connecting, and
 * again when the ranks have joined; what is needed comes back from the page cache. */
static void shed_memory(void)
{
    malloc_trim(0);
    dl_iterate_phdr(shed_library, NULL);
}

static void after_run(void *context)
{
    int64_t now = now_ms();
    bool busy = station_has_processes(&agent.station);

    (void)context;
    if (!agent.said_farewell &&
        roster_all_finishing(&sampler_site(agent.station.sampler)->roster)) {
        sampler_say_farewell(agent.station.sampler);
        agent.said_farewell = true;
    }
    if (busy || !agent.idle_since_ms)
        agent.idle_since_ms = now;
    if (now - agent.idle_since_ms >
            (uplink_is_idle(agent.uplink) ? LINGER_MS : LONGEST_LINGER_MS) ||
        (agent.orphaned && !busy))
        event_base_loopbreak(agent.base);
    if (now >= agent.shed_ms && uplink_is_idle(agent.uplink)) {
        agent.shed_ms = agent.shed_ms ? NEVER : now + SETTLED_MS;
        shed_memory();
    }
}

static void send_message(void *context, const void *message, size_t length)
{
    (void)context;
    if (!agent.orphaned)
        uplink_send(agent.uplink, message, length);
}

static void on_order(void *context, const struct order *order)
{
    (void)context;
    station_obey(&agent.station, order);
}

/* Without the head there is nothing to do, except to finish ending ranks that it told us to end. */
static void on_lost(void *context)
{
    (void)context;
    agent.orphaned = true;
    if (!agent.station.stopping)
        event_base_loopbreak(agent.base);
}

int main(int argc, char **argv)
{
    static const struct uplink_handlers handlers = {on_order, on_lost};

    if (argc != 2 || procfs_number(argv[1]) < 0) {
        say("the agent is started by 'memprofile run', and not by hand");
        return STATUS_BAD_INPUT;
    }
    let_go_of_rank();
    if (contact_load(&agent.contact, NULL) < 0 || chdir("/") < 0 ||
        !(agent.base = event_base_new()))
        return STATUS_BAD_INPUT;
    agent.daemon = find_daemon((pid_t)min64(procfs_number(argv[1]), INT_MAX));
    agent.uplink = uplink_create(agent.base, &agent.contact, &handlers, NULL);
    struct rank_identity rank;
    const struct launcher *launcher = launcher_of_rank(environ, &rank);
    struct site_setup setup = {.daemon = agent.daemon,
                               .home = SITE_IN_AGENT,
                               .launcher_passes_term = launcher && launcher->passes_term,
                               .reserved_bytes = launcher_reserved_bytes(environ),
                               .sampling = agent.contact.sampling,
                               .send = send_message};
    if (station_start(&agent.station, agent.base, &setup, after_run) == 0) {
        sampler_open_door(agent.station.sampler, DOOR_FD, on_knock);
        event_base_dispatch(agent.base);
    }
    station_release(&agent.station);
    uplink_destroy(agent.uplink);
    event_base_free(agent.base);
    return STATUS_OK;
}
