/* memprofile top: a live view. It is drawn by a program of its own, so that no collector holds
 * ncurses in its memory. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"

static const struct cli_flag flags[] = {
    {"job", 0, "ID", "attach to this Slurm job"},
    {"pid", 0, "PID", "attach to this launcher, or other process"},
    {"hosts", 0, "LIST", "with --pid: the job's hosts, if they cannot be found"},
    {"once", 0, NULL, "print the view once, as plain text"},
    {NULL, 0, NULL, NULL},
};

static int run(int argc, char **argv)
{
    SCOPED(words) command = {0};
    char self[PATH_MAX];

    cli_read_flags(&top_command, argc, argv);
    const char *job = cli_value("--job"), *pid = cli_value("--pid"), *hosts = cli_value("--hosts");
    if (argc - optind + (job != NULL) + (pid != NULL) != 1)
        cli_usage_error(&top_command, "name one record, or give one of --job and --pid");
    if (hosts && !pid)
        cli_usage_error(&top_command, "--hosts goes with --pid");
    if (optind == argc && !realpath("/proc/self/exe", self))
        cli_die("cannot attach: %s", strerror(errno));
    words_add(&command, "%s", cli_private_file("memprofile-top"));
    words_extend(&command, (char *[]){cli_value("--once") ? "once" : "screen",
                                      optind < argc ? argv[optind] : self, NULL});
    if (optind == argc) {
        words_split(&command, "attach --watch --format=none --output=/dev/stdout");
        words_add(&command, "--%s=%s", job ? "job" : "pid", job ? job : pid);
    }
    if (hosts)
        words_add(&command, "--hosts=%s", hosts);
    execv(command.list[0], command.list);
    cli_die("cannot run %s: %s", command.list[0], strerror(errno));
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
