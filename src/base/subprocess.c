#include "base/subprocess.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

enum {
    CAPTURE_GRACE_MS = 3000,
    KILL_WAIT_MS = 200, /* a process that is stuck in the kernel may outlast SIGKILL */
    LEAST_ROOM = 64     /* processes */
};

static void close_all(int fds[static SUBPROCESS_FDS])
{
    for (int i = 0; i < SUBPROCESS_FDS; fds[i++] = -1)
        if (fds[i] >= 0)
            close(fds[i]);
}

/* The process's ends get high numbers, so that moving one into its place overwrites no other. */
static int open_ends(const struct subprocess_setup *setup, int i, int *ours, int *theirs)
{
    const int64_t ms = setup->socket_timeout_ms;
    const struct timeval timeout = {ms / 1000, ms % 1000 * 1000};
    enum subprocess_fd kind = setup->fds[i];
    int type = kind == FD_SOCKET ? SOCK_STREAM : SOCK_SEQPACKET;
    int ends[2];

    if (kind == FD_INHERITED || (kind == FD_NONE && i > STDERR_FILENO))
        return 0;
    if (kind == FD_AS_OUTPUT || kind == FD_GIVEN)
        return theirs[i] = fcntl(kind == FD_GIVEN ? setup->given_fd : theirs[STDOUT_FILENO],
                                 F_DUPFD_CLOEXEC, SUBPROCESS_FDS);
    ends[0] = ends[1] = -1;
    if ((kind == FD_NONE   ? ends[i > 0] = open("/dev/null", O_RDWR | O_CLOEXEC)
         : kind == FD_PIPE ? pipe2(ends, O_CLOEXEC)
                           : socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends)) < 0)
        return -1;
    ours[i] = ends[i == 0];
    if (kind == FD_SOCKET || kind == FD_PACKET_SOCKET) {
        setsockopt(ours[i], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
        setsockopt(ours[i], SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    }
    theirs[i] = fcntl(ends[i > 0], F_DUPFD_CLOEXEC, SUBPROCESS_FDS);
    close(ends[i > 0]);
    return theirs[i];
}

/* Add a setting, unless one of `later` has the same name. */
static bool add_setting(char ***list, size_t *count, char *setting, char *const *later)
{
    for (; later && *later; later++)
        if (strncmp(*later, setting, strcspn(setting, "=") + 1) == 0)
            return true;
    char **slot = APPEND(*list, *count);
    if (slot)
        *slot = setting;
    return slot != NULL;
}

/* These two return 0, or the number of the error. */
static int spawn(const struct subprocess_setup *setup, const int *theirs, const sigset_t *mask,
                 pid_t *pid)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t all;
    char **list = NULL;
    size_t count = 0;
    bool fits = true;

    for (char *const *at = setup->environment ? setup->environment : environ; at && *at; at++)
        if (!setup->passes || setup->passes(*at))
            fits &= add_setting(&list, &count, *at, setup->settings);
    for (char *const *at = setup->settings; at && *at; at++)
        fits &= add_setting(&list, &count, *at, at + 1);
    posix_spawn_file_actions_init(&files);
    for (int i = 0; i < SUBPROCESS_FDS; i++)
        if (theirs[i] >= 0)
            posix_spawn_file_actions_adddup2(&files, theirs[i], i);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(
        &attributes,
        POSIX_SPAWN_SETSIGMASK |
            (setup->has_own_group ? POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF : 0));
    int problem = fits && APPEND(list, count) ? posix_spawnp(pid, setup->command[0], &files,
                                                             &attributes, setup->command, list)
                                              : ENOMEM;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    free(list);
    return problem;
}

static int fork_and_call(const struct subprocess_setup *setup, const int *theirs,
                         const sigset_t *mask, pid_t *pid)
{
    if ((*pid = fork()) != 0)
        return *pid < 0 ? errno : 0;
    sigprocmask(SIG_SETMASK, mask, NULL);
    for (int i = 0; i < SUBPROCESS_FDS; i++)
        if (theirs[i] >= 0)
            dup2(theirs[i], i);
        else if (setup->fds[i] == FD_NONE)
            close(i);
    /* If it hangs, it must not keep the job's output open. */
    descriptors_close_from(SUBPROCESS_FDS);
    if (setup->has_own_group)
        setsid();
    setup->call(setup->context);
    _exit(0);
}

int subprocess_start(struct subprocess *process, const struct subprocess_setup *setup,
                     struct error *error)
{
    int theirs[SUBPROCESS_FDS];
    int problem = 0;
    sigset_t mask;

    for (int i = 0; i < SUBPROCESS_FDS; i++) {
        process->fds[i] = theirs[i] = -1;
        if (!problem && open_ends(setup, i, process->fds, theirs) < 0)
            problem = errno;
    }
    (setup->blocks_signals ? sigfillset : sigemptyset)(&mask);
    if (!problem)
        problem = (setup->command ? spawn : fork_and_call)(setup, theirs, &mask, &process->pid);
    close_all(theirs);
    if (!problem)
        return 0;
    close_all(process->fds);
    process->pid = 0;
    errno = problem;
    return fail(error, "cannot start %s: %s", setup->command ? setup->command[0] : "a process",
                strerror(problem));
}

ssize_t subprocess_read(const struct subprocess *process, int64_t deadline_ms,
                        struct buffer *output)
{
    struct pollfd source = {process->fds[STDOUT_FILENO], POLLIN, 0};
    char chunk[16384];

    while (poll(&source, 1, ms_until(deadline_ms)) <= 0)
        if (now_ms() >= deadline_ms)
            return -1;
    ssize_t got = TEMP_FAILURE_RETRY(read(source.fd, chunk, sizeof chunk));
    if (got > 0 && output->length < SUBPROCESS_MAX_OUTPUT)
        buffer_add(output, chunk, (size_t)got);
    return got > 0 ? got : 0;
}

int say_cannot_run(const char *command, int error_number)
{
    say("cannot run %s: %s", command, strerror(error_number));
    return error_number == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
}

int shell_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

static int status_by(pid_t pid, int64_t deadline_ms)
{
    int status = 0;

    while (waitpid(pid, &status, WNOHANG) == 0) {
        if (now_ms() >= deadline_ms)
            return UNKNOWN;
        poll(NULL, 0, 1);
    }
    return shell_status(status);
}

int subprocess_stop(struct subprocess *process, int64_t deadline_ms, int64_t grace_ms)
{
    pid_t pid = process->pid;
    int status = pid ? status_by(pid, deadline_ms) : 0;

    if (status == UNKNOWN && grace_ms > 0)
        kill(pid, SIGTERM);
    if (status == UNKNOWN && status_by(pid, now_ms() + grace_ms) == UNKNOWN) {
        kill(getpgid(pid) == pid ? -pid : pid, SIGKILL);
        status_by(pid, now_ms() + KILL_WAIT_MS);
    }
    close_all(process->fds);
    process->pid = 0;
    return status;
}

/* True if the output ended before the deadline. */
static bool read_all(const struct subprocess *process, int64_t deadline_ms, struct buffer *output)
{
    ssize_t got;

    while ((got = subprocess_read(process, deadline_ms, output)) > 0 && now_ms() < deadline_ms)
        continue;
    return got == 0;
}

static bool is_not_preload(const char *setting)
{
    return !text_starts_with(setting, "LD_PRELOAD=");
}

int capture(char *const *command, char *const *settings, int64_t timeout_ms, struct buffer *output)
{
    const struct subprocess_setup setup = {command, .passes = is_not_preload, .settings = settings,
                                           .fds = {FD_NONE, FD_PIPE, FD_AS_OUTPUT}};
    int64_t deadline_ms = now_ms() + timeout_ms;
    struct subprocess process;

    if (subprocess_start(&process, &setup, NULL) < 0)
        return errno == EAGAIN || errno == EMFILE || errno == ENOMEM ? (int)UNKNOWN
                                                                     : STATUS_NOT_FOUND;
    if (read_all(&process, deadline_ms, output))
        return subprocess_stop(&process, deadline_ms, CAPTURE_GRACE_MS);
    /* A launcher prints what it has held back as it ends. */
    kill(process.pid, SIGTERM);
    read_all(&process, now_ms() + CAPTURE_GRACE_MS, output);
    subprocess_stop(&process, 0, 0);
    return UNKNOWN;
}

struct text_call {
    char *(*call)(const void *context, struct error *error);
    const void *context;
};

static void print_result(const void *context)
{
    const struct text_call *call = context;
    struct error error = {""};
    const char *text = call->call(call->context, &error);

    dprintf(STDOUT_FILENO, "%c%s", text ? '+' : '-', text ? text : error.text);
}

char *capture_call(char *(*call)(const void *context, struct error *error), const void *context,
                   const char *folder, int64_t timeout_ms, struct error *error)
{
    const struct subprocess_setup setup = {.call = print_result,
                                           .context = &(struct text_call){call, context},
                                           .fds = {FD_NONE, FD_PIPE},
                                           .blocks_signals = true};
    SCOPED(buffer) output = {0};
    struct subprocess process;

    errno = 0;
    if (process_limit_check(error) < 0 || subprocess_start(&process, &setup, error) < 0)
        return NULL;
    bool timed_out = !read_all(&process, now_ms() + timeout_ms, &output);
    subprocess_stop(&process, 0, 0);
    char *text = *buffer_text(&output) == '+' ? strdup(buffer_text(&output) + 1) : NULL;
    if (output.length == 0)
        error_set(error, "the file system of %s does not answer", folder);
    else if (!text)
        error_set(error, "%s", output.data + 1);
    errno = timed_out ? ETIMEDOUT : 0;
    return text;
}

static rlim_t count_own_threads(void)
{
    DIR *all = opendir("/proc");
    uid_t user = getuid();
    rlim_t count = 0;

    for (const struct dirent *entry; all && (entry = readdir(all));) {
        char tasks[sizeof entry->d_name + sizeof "/task"];
        struct stat status;

        snprintf(tasks, sizeof tasks, "%s/task", entry->d_name);
        /* That folder has a link for each thread. */
        if (*tasks >= '1' && *tasks <= '9' && fstatat(dirfd(all), tasks, &status, 0) == 0 &&
            status.st_uid == user && status.st_nlink > 2)
            count += status.st_nlink - 2;
    }
    if (all)
        closedir(all);
    return count;
}

int process_limit_check(struct error *error)
{
    struct rlimit limit;
    struct sysinfo host;

    /* Most limits are above the threads of all users together, and then none need be counted. */
    if (getrlimit(RLIMIT_NPROC, &limit) < 0 ||
        (sysinfo(&host) == 0 && limit.rlim_cur >= (rlim_t)host.procs + LEAST_ROOM) ||
        limit.rlim_cur >= count_own_threads() + LEAST_ROOM)
        return 0;
    return fail(error, "'ulimit -u' is %llu, which leaves room for under %d more processes",
                (unsigned long long)limit.rlim_cur, LEAST_ROOM);
}

void signals_ignore_all(void)
{
    sigset_t none;

    for (int number = 1; number <= SIGRTMAX; number++)
        if (number != SIGCHLD)
            signal(number, SIG_IGN);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void descriptors_close_from(int first)
{
    int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct dirent64 space[8];

    for (long length; (length = syscall(SYS_getdents64, folder, space, sizeof space)) > 0;) {
        const struct dirent64 *entry;

        for (long at = 0; at < length; at += entry->d_reclen) {
            entry = (const void *)((const char *)space + at);
            const char *name = entry->d_name;
            int fd = text_take_number(&name);

            if (fd >= first && fd != folder)
                close(fd);
        }
    }
    if (folder >= 0)
        close(folder);
}

void descriptors_raise_limit(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}
