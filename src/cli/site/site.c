/* memprofile site: all that runs as root. It reads only its flags and the scheduler's variables,
 * and opens one file in /run, where a job's sampler locks the byte at the job's number. A prolog or
 * epilog that fails drains the node, so every fault is a line in the system's log, and status 0. */
#include "cli/site/site.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <syslog.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "launchers/launcher.h"

enum {
    LONGEST_WAIT_MS = 500,
    LONGEST_RUN_US = 900000,
    NO_GROUP = 65534
};

static struct site_job job;
static struct flock job_byte = {.l_type = F_RDLCK, .l_len = 1};
static uid_t user;
static gid_t group;

static ssize_t write_to_log(void *cookie, const char *line, size_t length)
{
    size_t name = text_starts_with(line, "memprofile: ") ? strlen("memprofile: ") : 0;

    (void)cookie;
    syslog(LOG_WARNING, "job %s: %.*s", job.id ? job.id : "unknown", (int)(length - name),
           line + name);
    return (ssize_t)length;
}

static void give_up(const char *cause)
{
    say("%s", cause);
    _exit(STATUS_OK);
}

static void on_alarm(int number)
{
    (void)number;
    _exit(STATUS_OK);
}

static const char *variable(const char *name)
{
    if (!cli_variable(name))
        cli_die("%s is not set; this command is for the scheduler's prolog and epilog", name);
    return cli_variable(name);
}

static uint32_t id_in(const char *name)
{
    return (uint32_t)cli_count(&site_command, name, variable(name), 0, UINT32_MAX - 1);
}

/* The sampler is outside the job's limits, so its user must be unable to trace it or a program that
 * it starts. The kernel refuses that where the real group is another, and exec keeps that group. */
static void become_sampler(const void *context)
{
    sigset_t stop;

    (void)context;
    signal(SIGALRM, SIG_DFL);
    sigemptyset(&stop);
    sigaddset(&stop, SITE_STOP_SIGNAL);
    sigprocmask(SIG_SETMASK, &stop, NULL);
    job.lock = SUBPROCESS_FDS - 1;
    if (fcntl(job.lock, F_SETLK, &job_byte) < 0 || fcntl(job.lock, F_SETFD, FD_CLOEXEC) < 0)
        cli_die("cannot take the job's lock: %s", strerror(errno));
    /* That lets the prolog go on, before a name service can be slow. */
    dup2(STDIN_FILENO, STDOUT_FILENO);
    const struct passwd *account = getpwuid(user);
    if (chdir("/") < 0 ||
        (account ? initgroups(account->pw_name, group) : setgroups(0, NULL)) < 0 ||
        setresgid(group == NO_GROUP ? NO_GROUP - 1 : NO_GROUP, group, group) < 0 ||
        setresuid(user, user, user) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        cli_die("cannot become user %u: %s", user, strerror(errno));
    site_watch(&job);
}

static void start(void)
{
    const struct launcher *scheduler = launcher_scheduler();
    const struct subprocess_setup setup = {
        .call = become_sampler,
        .fds = {[STDOUT_FILENO] = FD_PIPE, [SUBPROCESS_FDS - 1] = FD_GIVEN},
        .given_fd = job.lock,
        .has_own_group = true,
        .blocks_signals = true};
    struct subprocess sampler;
    struct error error;

    user = id_in(scheduler->user_variable);
    group = id_in(scheduler->group_variable);
    variable(scheduler->hosts_variable);
    job.explains_kills = cli_value("--explain-kills");
    job.spool = cli_value("--spool");
    if (!job.spool || *job.spool != '/')
        cli_die("'site start' needs --spool with a folder's full path");
    if (subprocess_start(&sampler, &setup, &error) < 0)
        cli_die("%s", error.text);
    /* The scheduler kills what is still in the prolog's process group. */
    subprocess_read(&sampler, now_ms() + LONGEST_WAIT_MS, &(struct buffer){0});
}

/* An epilog may go on to kill all of the user's processes, so it waits for the last entries. */
static void stop(int64_t deadline_ms)
{
    do {
        struct flock holder = job_byte;

        holder.l_type = F_WRLCK;
        if (fcntl(job.lock, F_GETLK, &holder) < 0 || holder.l_type == F_UNLCK || holder.l_pid <= 0)
            return;
        kill(holder.l_pid, SITE_STOP_SIGNAL);
        kill(holder.l_pid, SIGCONT);
    } while (now_ms() < deadline_ms && poll(NULL, 0, 5) == 0);
}

static int site(int argc, char **argv)
{
    const struct launcher *scheduler = launcher_scheduler();

    job.id = cli_variable(scheduler->job_variable);
    if (job.id || text_equal(argv[1], "start") || text_equal(argv[1], "stop")) {
        signal(SIGALRM, on_alarm);
        ualarm(LONGEST_RUN_US, 0);
        cli_before_dying(give_up);
        openlog("memprofile", LOG_PERROR, LOG_DAEMON);
        stderr = must(fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_to_log}));
        setlinebuf(stderr);
    }
    cli_read_flags(&site_command, argc, argv);
    bool starts = text_equal(argv[optind], "start");
    if (optind != argc - 1 || (!starts && !text_equal(argv[optind], "stop")))
        cli_usage_error(&site_command, "give 'start' or 'stop'");
    job_byte.l_start = id_in(scheduler->job_variable);
    job.host = variable(scheduler->host_variable);
    char *path = xasprintf("/run/memprofile.%s.lock", job.host);
    job.lock = open(path, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (job.lock < 0)
        cli_die("cannot open %s, which needs root: %s", path, strerror(errno));
    free(path);
    /* Before a start, the sampler of an earlier attempt may have missed its epilog. */
    stop(starts ? 0 : now_ms() + LONGEST_WAIT_MS);
    if (starts)
        start();
    return STATUS_OK;
}

const struct command site_command = {
    .name = "site",
    .arguments = "start|stop [FLAGS]",
    .summary = "Record every job of a cluster, from the scheduler's prolog and epilog",
    .details = "Call 'start' from Slurm's Prolog, with PrologFlags=Alloc, and 'stop' from its\n"
               "Epilog. Both exit with status 0 within a second; faults go to the system's log.\n",
    .flags =
        (const struct cli_flag[]){
            {"spool", 0, "FOLDER", "where each node writes its part of the job's record"},
            {"explain-kills", 0, NULL, "add three lines to the output of a job killed for memory"},
            {0}},
    .run = site,
};
