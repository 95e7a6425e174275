/* memprofile attach: look at a job that is already running. */
#include <getopt.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/subprocess.h"
#include "cli/commands.h"
#include "rank/inheritance.h"
#include "transport/stdio/session.h"

static const struct cli_flag flags[] = {
    {"job", 0, "ID", "a Slurm job of yours, such as 1234 or 1234_5"},
    {"pid", 0, "PID", "a launcher, or any other process, on this host"},
    {"hosts", 0, "LIST", "the launcher's hosts, if they are not found"},
    {"watch", 0, NULL, "follow the job until it ends, or Ctrl-C"},
    {"for", 0, "TIME", "watch for this long at most"},
    {"output", 'o', "FILE", "write the record"},
    {"format", 0, "FORMAT", "print a table (default), legacy, json or none"},
    {"detail", 0, NULL, "split PSS by library, heap, stack and shared segment"},
    {"no-gpu", 0, NULL, "do not read GPU memory"},
    {"timeout", 0, "TIME", "how long to wait for a host's answer (30s)"},
    {0},
};

static void parse_flags(int argc, char **argv)
{
    static const char *const settings[] = {"--output", "--format", "--detail", "--no-gpu",
                                           "--timeout"};

    cli_read_flags(&attach_command, argc, argv);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        run_take_flag(settings[i], settings_set);
    if (optind < argc)
        cli_usage_error(&attach_command, "'%.60s' needs --job or --pid before it", argv[optind]);
    if (!cli_value("--job") == !cli_value("--pid"))
        cli_usage_error(&attach_command, "give either --job or --pid");
    if (cli_value("--hosts") && !cli_value("--pid"))
        cli_usage_error(&attach_command, "--hosts goes with --pid");
}

static int attach(int argc, char **argv)
{
    static struct routes routes;
    struct settings settings;
    struct error error;

    /* In the user's shell these are meant for jobs, and the record may be that of the running one.
     */
    hook_unsetenv("MEMPROFILE_SPOOL MEMPROFILE MEMPROFILE_OUTPUT MEMPROFILE_FORMAT "
                  "MEMPROFILE_DETAIL MEMPROFILE_LIMIT MEMPROFILE_ABORT MEMPROFILE_SIZE");
    parse_flags(argc, argv);
    int64_t watch_ms = cli_time("--for", cli_value("--for"), NEVER);
    if (watch_ms == 0)
        cli_die("--for: the time must be above zero");
    pid_t pid = (pid_t)cli_number("--pid", 1, INT32_MAX, 0);
    if (settings_load(&settings, cli_value("--watch") || cli_value("--for") ? "watch" : "1ms",
                      &error) < 0)
        cli_die("%s", error.text);
    /* Each remote shell takes three descriptors. */
    descriptors_raise_limit();
    int64_t timeout_ms = settings.sampling.timeout_ms;
    int status = pid ? routes_to_process(&routes, pid, cli_value("--hosts"), timeout_ms, &error)
                     : routes_to_job(&routes, cli_value("--job"), timeout_ms, &error);
    if (status == 0)
        status = session_run(&routes, &settings, watch_ms, &error);
    if (status < 0)
        cli_die("%s", error.text);
    return status;
}

const struct command attach_command = {
    .name = "attach",
    .arguments = "--job ID | --pid PID [FLAGS]",
    .summary = "Look at a job that is already running",
    .details = "It takes one snapshot unless told to watch, and never signals the job.\n\n"
               "  memprofile attach --job 1234\n"
               "  memprofile attach --pid $(pgrep -n mpirun) --watch --for 10m -o job.jsonl\n",
    .flags = flags,
    .run = attach,
};
