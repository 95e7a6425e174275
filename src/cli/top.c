/* memprofile top: a live view. It is drawn by a program of its own, so that no collector holds
 * ncurses in its memory. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/install.h"
#include "cli/attach/attach.h"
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

static void show_attached(const char *path, const char *mode, const struct attach_target *target)
{
    /* A file, so that attach never waits for the screen to take a complaint. */
    int complaints = memfd_create("complaints", MFD_CLOEXEC);
    pid_t child;
    int record = complaints < 0 ? -1 : attach_follow(target, complaints, &child);

    if (record < 0 || fcntl(record, F_SETFD, 0) < 0 || fcntl(complaints, F_SETFD, 0) < 0)
        cli_die("cannot attach: %s", strerror(errno));
    execl(path, path, mode, phrase_of("%d", record).text, phrase_of("%d", complaints).text,
          phrase_of("%d", child).text, NULL);
}

static int run(int argc, char **argv)
{
    struct attach_target target = {0};
    const char **values[] = {
        [FLAG_JOB] = &target.job, [FLAG_PID] = &target.pid, [FLAG_HOSTS] = &target.hosts};
    const char *mode = "screen";
    char path[PATH_MAX];
    struct error error;

    for (int flag; (flag = cli_next_flag(&top_command, argc, argv)) >= 0;) {
        if (flag == FLAG_ONCE)
            mode = "once";
        else
            *values[flag] = optarg;
    }
    if (argc - optind + (target.job != NULL) + (target.pid != NULL) != 1)
        cli_usage_error(&top_command, "name one record, or give one of --job and --pid");
    if (target.hosts && !target.pid)
        cli_usage_error(&top_command, "--hosts goes with --pid");
    if (install_find_private("memprofile-top", path, &error) < 0)
        cli_die("%s", error.text);
    if (optind < argc)
        execl(path, path, mode, argv[optind], NULL);
    else
        show_attached(path, mode, &target);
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
