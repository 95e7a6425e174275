#include "agent/hook.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/variables.h"
#include "base/text.h"

enum {
    DOOR_FD = 3,
    JOIN_TRIES = 50
};

bool hook_is_mpirun(const char *name)
{
    return text_starts_with(name, "mpirun") || text_starts_with(name, "mpiexec") ||
           text_starts_with(name, "orterun") || text_starts_with(name, "prterun") ||
           text_starts_with(name, "oshrun") || text_starts_with(name, "shmemrun");
}

bool hook_is_launcher(const char *name)
{
    return strcmp(name, "srun") == 0 || strcmp(name, "salloc") == 0 || hook_is_mpirun(name);
}

bool hook_is_daemon(const char *name)
{
    return strcmp(name, "slurmstepd") == 0 || strcmp(name, "orted") == 0 ||
           strcmp(name, "prted") == 0 || text_starts_with(name, "hydra_");
}

static int32_t number_in(const char *variable)
{
    const char *text = getenv(variable);
    size_t digits = text ? strspn(text, "0123456789") : 0;

    return digits == 0 || digits > 9 ? (int32_t)UNKNOWN : (int32_t)strtol(text, NULL, 10);
}

static const char *text_in(const char *variable, const char *otherwise)
{
    const char *text = getenv(variable);
    return text ? text : otherwise;
}

/* The innermost launcher counts: under Hydra inside Slurm, SLURM_PROCID numbers the proxies. */
bool hook_identify(struct knock *knock)
{
    const char *hosts = getenv(STEP_HOSTS_VARIABLE);

    *knock = (struct knock){.kind = KNOCK_JOIN};
    if ((knock->rank = number_in("OMPI_COMM_WORLD_RANK")) >= 0) {
        knock->count = number_in("OMPI_COMM_WORLD_SIZE");
        snprintf(knock->step, sizeof knock->step, "%s", text_in("PMIX_NAMESPACE", "mpirun"));
    } else if (getenv(STEP_VARIABLE) || getenv("MPI_LOCALRANKID") || !getenv("SLURM_STEP_ID")) {
        knock->rank = number_in(getenv("PMI_RANK") ? "PMI_RANK" : "PMI_ID");
        knock->count = number_in("PMI_SIZE");
        snprintf(knock->step, sizeof knock->step, "%s%s", text_in(STEP_VARIABLE, "mpiexec"),
                 number_in("PMI_SPAWNED") > 0 ? ".spawned" : "");
    } else {
        knock->rank = number_in("SLURM_PROCID");
        knock->count = number_in("SLURM_STEP_NUM_TASKS");
        snprintf(knock->step, sizeof knock->step, "%s.%s", text_in("SLURM_JOB_ID", ""),
                 text_in("SLURM_STEP_ID", ""));
        hosts = getenv("SLURM_STEP_NODELIST");
    }
    if (hosts && strlen(hosts) < sizeof knock->text - 1)
        snprintf(knock->text, sizeof knock->text, "%s", hosts);
    return knock->rank >= 0 && !text_equal(knock->step, getenv(OUTER_STEP_VARIABLE));
}

/* One door for each run, host and step. Anyone can list its name, so the secret has no part in it.
 */
static void name_door(const char *step, char name[static DOOR_NAME_SIZE])
{
    const char *run = text_in(CONTACT_VARIABLE, text_in(CONTACT_FILE_VARIABLE, ""));
    struct utsname system = {0};

    uname(&system);
    uint64_t hash = text_hash(TEXT_HASH_START, run, strcspn(run, ","));
    hash = text_hash(text_hash(hash, system.nodename, strlen(system.nodename) + 1), step,
                     strlen(step));
    door_name(hash, name);
}

/* Not fork: that would run the program's atfork handlers, and send it SIGCHLD. */
static pid_t quiet_fork(void)
{
    return (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
}

/* The agent is a grandchild in a session of its own, so the rank never sees it. It closes what
 * else it inherits, first of all. */
static void start_agent(const char *agent, int listener)
{
    char parent[16];
    char *argv[] = {(char *)agent, parent, NULL};

    snprintf(parent, sizeof parent, "%d", getppid());
    pid_t child = quiet_fork();
    if (child != 0) {
        if (child > 0)
            TEMP_FAILURE_RETRY(waitpid(child, NULL, __WCLONE));
        return;
    }
    if (setsid() < 0 || quiet_fork() != 0 || dup2(listener, DOOR_FD) < 0 ||
        fcntl(DOOR_FD, F_SETFD, 0) < 0)
        _exit(0);
    int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < DOOR_FD; fd++)
        dup2(null, fd);
    unsetenv("LD_PRELOAD");
    execv(agent, argv);
    _exit(STATUS_NOT_FOUND);
}

void hook_join(const char *agent)
{
    const char *joined = getenv(JOINED_VARIABLE);
    char door[DOOR_NAME_SIZE];
    char mark[sizeof((struct knock *)0)->step + 32];
    struct knock knock;

    if (!hook_identify(&knock))
        return;
    snprintf(mark, sizeof mark, "%d %d %s", getpid(), knock.rank, knock.step);
    if (joined && text_equal(strchr(joined, ' '), strchr(mark, ' ')))
        return;
    name_door(knock.step, door);
    /* The first rank to bind starts the agent, and every knock waits in the socket for it. */
    for (int tries = 0;
         knock_on(door, &knock, 0, NULL, 0) < 0 && errno == ECONNREFUSED && tries < JOIN_TRIES;
         tries++) {
        int listener = door_listen(door);

        if (listener >= 0) {
            knock_on(door, &knock, 0, NULL, 0);
            start_agent(agent, listener);
            close(listener);
            break;
        }
        poll(NULL, 0, 1);
    }
    setenv(JOINED_VARIABLE, mark, 1);
    setenv(DOOR_VARIABLE, door, 1);
}
