#include "rank/hook.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/common.h"
#include "base/text.h"
#include "launchers/program_name.h"
#include "launchers/variables.h"
#include "rank/inheritance.h"

enum {
    LISTENER_FD = 3,
    JOIN_TRIES = 50,
    REPLY_WAIT_MS = 10000,
    FEW_PROCESSES = 64,
    MARK_SIZE = sizeof(struct rank_identity) + 64
};

static const char *text_in(const char *variable, const char *otherwise)
{
    const char *text = hook_getenv(variable);
    return text ? text : otherwise;
}

/* One socket for each run, host and step. Anyone can list its name, so the secret has no part in
 * it.
 */
static void name_socket(const char *step, char name[static SOCKET_NAME_SIZE])
{
    const char *run = text_in(CREDENTIALS_VARIABLE, text_in(CREDENTIALS_FILE_VARIABLE, ""));
    struct utsname system = {0};

    uname(&system);
    uint64_t hash = text_hash(TEXT_HASH_START, run, strcspn(run, ","));
    hash = text_hash(text_hash(hash, system.nodename, strlen(system.nodename) + 1), step,
                     strlen(step));
    rank_socket_name(hash, name);
}

/* Not fork: that would run the program's atfork handlers, and send it SIGCHLD. */
static pid_t quiet_fork(void)
{
    return (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
}

/* The agent would become the child of a process 1, which may wait for it for ever. Under a low
 * limit on processes, it could take the place of one that the job needs. */
static bool may_start_agent(void)
{
    struct rlimit processes = {0};

    getrlimit(RLIMIT_NPROC, &processes);
    return getpid() != 1 && (processes.rlim_cur >= FEW_PROCESSES || getuid() == 0);
}

/* The agent is a grandchild in a session of its own, so the rank never sees it. It closes what
 * else it inherits, first of all. */
static void start_agent(const char *agent, int listener)
{
    char parent[16];
    char *argv[] = {(char *)agent, parent, NULL};
    int adopts_orphans = 0;

    snprintf(parent, sizeof parent, "%d", getppid());
    prctl(PR_GET_CHILD_SUBREAPER, &adopts_orphans);
    if (adopts_orphans)
        prctl(PR_SET_CHILD_SUBREAPER, 0);
    pid_t child = quiet_fork();
    if (child != 0) {
        if (child > 0)
            TEMP_FAILURE_RETRY(waitpid(child, NULL, __WCLONE));
        if (adopts_orphans)
            prctl(PR_SET_CHILD_SUBREAPER, 1);
        return;
    }
    /* Until its exec, only this name tells a sampler that it is no part of the rank. */
    prctl(PR_SET_NAME, text_basename(agent));
    if (setsid() < 0 || quiet_fork() != 0 || dup2(listener, LISTENER_FD) < 0 ||
        fcntl(LISTENER_FD, F_SETFD, 0) < 0)
        _exit(0);
    int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < LISTENER_FD; fd++)
        dup2(null, fd);
    for (char **setting = environ; *setting; setting++)
        if (text_starts_with(*setting, "LD_PRELOAD="))
            *setting = "LD_PRELOAD=";
    execv(agent, argv);
    _exit(STATUS_NOT_FOUND);
}

/* A scheduler may confine each rank to its own GPUs, and the agent to those of the rank that
 * started it. So the first rank with each other set starts a helper: see sampler/gpu/main.c. */
static void start_gpu_helper(const char *agent)
{
    char path[PATH_MAX];
    bool is_confined = false;
    int first = -1;

    if (access("/dev/nvidiactl", F_OK) < 0)
        return;
    for (int minor = MAX_NVIDIA_MINORS; minor-- > 0;) {
        snprintf(path, sizeof path, "/dev/nvidia%d", minor);
        if (access(path, R_OK) == 0)
            first = minor;
        else
            is_confined |= errno != ENOENT;
    }
    if (!is_confined || first < 0 || !may_start_agent())
        return;
    rank_socket_name_of_gpu(getppid(), first, path);
    int listener = rank_socket_listen(path);
    if (listener < 0)
        return;
    snprintf(path, sizeof path, "%.*s" GPU_FILE, (int)(text_basename(agent) - agent), agent);
    start_agent(path, listener);
    close(listener);
}

static void name_rank(const struct rank_identity *rank, char mark[static MARK_SIZE])
{
    snprintf(mark, MARK_SIZE, JOINED_VARIABLE "=%d %d %s", getpid(), rank->rank, rank->step);
}

bool hook_has_joined(const struct rank_identity *rank)
{
    char mark[MARK_SIZE];

    name_rank(rank, mark);
    return text_equal(strchr(text_in(JOINED_VARIABLE, ""), ' '), strchr(mark, ' '));
}

static bool is_argument(const char *setting)
{
    return *setting && strchr("+0123456789", *setting);
}

/* Start this program anew with the new arguments among `settings`; see launch_set. Returns if
 * there are none, or it cannot. */
static void restart_with_arguments(char *const *words, const char *settings, size_t length)
{
    const char *end = settings + length;
    size_t word_count = 0;
    size_t edit_count = 0;

    for (const char *at = settings; at < end; at += strlen(at) + 1)
        edit_count += is_argument(at);
    if (edit_count == 0)
        return;
    while (words[word_count])
        word_count++;

    char *edited[word_count + edit_count + 1];
    size_t count = 0;
    size_t taken = 0;
    for (const char *at = settings; at < end; at += strlen(at) + 1) {
        const char *word = at + (*at == '+');

        if (!is_argument(at))
            continue;
        size_t index = (size_t)text_take_number(&word);
        if (index < taken || index >= word_count || *word != '=')
            return;
        while (taken < index)
            edited[count++] = words[taken++];
        edited[count++] = (char *)word + 1;
        taken += *at != '+';
    }
    memcpy(edited + count, words + taken, (word_count - taken + 1) * sizeof *words);
    execv((const char *)getauxval(AT_EXECFN), edited); /* NOLINT(performance-no-int-to-ptr) */
}

bool hook_ask(const char *socket_name, const char *command, char *const *words)
{
    struct rank_request request = {.kind = REQUEST_LAUNCHER};
    char reply[16384];

    if (!socket_name)
        return false;
    snprintf(request.text, sizeof request.text, "%.64s", command);
    ssize_t length =
        rank_request_send(socket_name, &request, REPLY_WAIT_MS, reply, sizeof reply - 1);
    reply[length > 0 ? length : 0] = '\0';
    for (const char *setting = reply; setting < reply + length; setting += strlen(setting) + 1)
        if (!is_argument(setting))
            hook_putenv(setting);
    /* A reply that fills the buffer may have been cut. */
    if (words && length > 0 && length < (ssize_t)sizeof reply - 1)
        restart_with_arguments(words, reply, (size_t)length);
    return length > 0;
}

void hook_leave_outer_rank(void)
{
    if (hook_getenv(JOINED_VARIABLE))
        hook_ask(hook_getenv(SOCKET_VARIABLE), "", NULL);
}

void hook_join(const char *agent, const struct rank_identity *rank, char *const *command)
{
    struct rank_request request = {.kind = REQUEST_JOIN, .rank = rank->rank, .count = rank->size};
    char socket_name[SOCKET_NAME_SIZE];
    char mark[MARK_SIZE];
    bool started_agent = false;

    snprintf(request.step, sizeof request.step, "%s", rank->step);
    const char *program = program_name(command);
    bool hosts_fit = rank->hosts && strlen(rank->hosts) < sizeof request.text - NAME_MAX - 2;
    snprintf(request.text, sizeof request.text, "%.*s/%s", NAME_MAX, program ? program : "",
             hosts_fit ? rank->hosts : "");
    name_rank(rank, mark);
    name_socket(request.step, socket_name);
    /* The first rank to bind starts the agent, and every request waits in the socket for it. */
    for (int tries = 0; rank_request_send(socket_name, &request, 0, NULL, 0) < 0 &&
                        errno == ECONNREFUSED && tries < JOIN_TRIES && may_start_agent();
         tries++) {
        int listener = rank_socket_listen(socket_name);

        if (listener >= 0) {
            rank_request_send(socket_name, &request, 0, NULL, 0);
            start_agent(agent, listener);
            close(listener);
            started_agent = true;
            break;
        }
        poll(NULL, 0, 1);
    }
    hook_putenv(mark);
    snprintf(mark, sizeof mark, SOCKET_VARIABLE "=%s", socket_name);
    hook_putenv(mark);
    inheritance_drop_key();
    if (!started_agent)
        start_gpu_helper(agent);
}
