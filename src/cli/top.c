/* memprofile top: a live view. It is drawn by a program of its own, so that no collector holds
 * ncurses in its memory. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/install.h"
#include "base/subprocess.h"
#include "base/words.h"
#include "cli/commands.h"
#include "view/phrase.h"

enum flag {
    FLAG_JOB,
    FLAG_PID,
    FLAG_HOSTS,
    FLAG_ONCE
};

static const struct cli_flag flags[] = {
    [FLAG_JOB] = {"job", 0, "ID", "attach to this Slurm job"},
    [FLAG_PID] = {"pid", 0, "PID", "attach to this launcher, or other process"},
    [FLAG_HOSTS] = {"hosts", 0, "LIST", "with --pid: the job's hosts, if they cannot be found"},
    [FLAG_ONCE] = {"once", 0, NULL, "print the view once, as plain text"},
    {NULL, 0, NULL, NULL},
};

/* Start `memprofile attach`, and show its record. It ends with the job, or when the pipe closes. If
 * it cannot attach, it says why among its complaints, writes no record, and exits with status 2. */
static void show_attached(const char *path, const char *mode, const char *const *values)
{
    /* A file, so that attach never waits for the screen to take a complaint. */
    int complaints = memfd_create("complaints", MFD_CLOEXEC);
    char self[PATH_MAX];
    struct words command = {0};
    struct subprocess attach;

    if (complaints < 0 || !realpath("/proc/self/exe", self))
        cli_die("cannot attach: %s", strerror(errno));
    words_add(&command, "%s", self);
    words_split(&command, "attach --watch --format=none --output=/dev/stdout");
    for (int flag = 0; flag < FLAG_ONCE; flag++)
        if (values[flag])
            words_add(&command, "--%s=%s", flags[flag].name, values[flag]);
    const struct subprocess_setup setup = {command.list, .fds = {FD_NONE, FD_PIPE, FD_GIVEN},
                                           .given_fd = complaints};
    if (subprocess_start(&attach, &setup, NULL) < 0 ||
        fcntl(attach.fds[STDOUT_FILENO], F_SETFD, 0) < 0 || fcntl(complaints, F_SETFD, 0) < 0)
        cli_die("cannot attach: %s", strerror(errno));
    execl(path, path, mode, phrase_of("%d", attach.fds[STDOUT_FILENO]).text,
          phrase_of("%d", complaints).text, phrase_of("%d", attach.pid).text, NULL);
}

static int run(int argc, char **argv)
{
    const char *values[FLAG_ONCE] = {NULL};
    const char *mode = "screen";
    char path[PATH_MAX];
    struct error error;

    for (int flag; (flag = cli_next_flag(&top_command, argc, argv)) >= 0;) {
        if (flag == FLAG_ONCE)
            mode = "once";
        else
            values[flag] = optarg;
    }
    if (argc - optind + (values[FLAG_JOB] != NULL) + (values[FLAG_PID] != NULL) != 1)
        cli_usage_error(&top_command, "name one record, or give one of --job and --pid");
    if (values[FLAG_HOSTS] && !values[FLAG_PID])
        cli_usage_error(&top_command, "--hosts goes with --pid");
    if (install_find_private("memprofile-top", path, &error) < 0)
        cli_die("%s", error.text);
    if (optind < argc)
        execl(path, path, mode, argv[optind], NULL);
    else
        show_attached(path, mode, values);
    cli_die("cannot run %s: %s", path, strerror(errno));
}

const struct command top_command = {
    .name = "top",
    .arguments = "[--once] RECORD | --job ID | --pid PID [--hosts LIST]",
    .summary = "Follow a running job on the full screen",
    .details = "RECORD may still be growing. Keys: Enter opens a host or a rank, Esc goes back,\n"
               "Tab lists all ranks, / filters, q quits, and n, m, p and r sort by name, memory\n"
               "now, peak and rate. Without a terminal, the view is printed once.\n",
    .flags = flags,
    .run = run,
};
