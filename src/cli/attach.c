/* memprofile attach: look at a job that is already running. */
#include <getopt.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/subprocess.h"
#include "base/units.h"
#include "cli/commands.h"
#include "transport/stdio/session.h"

enum {
    JOB,
    PID,
    HOSTS,
    WATCH,
    FOR,
    OUTPUT,
    FORMAT,
    DETAIL,
    NO_GPU,
    TIMEOUT,
    FLAG_COUNT
};

static const struct cli_flag flags[FLAG_COUNT + 1] = {
    [JOB] = {"job", 0, "ID", "a Slurm job of yours, such as 1234 or 1234_5"},
    [PID] = {"pid", 0, "PID", "a launcher, or any other process, on this host"},
    [HOSTS] = {"hosts", 0, "LIST", "the launcher's hosts, if they are not found"},
    [WATCH] = {"watch", 0, NULL, "follow the job until it ends, or Ctrl-C"},
    [FOR] = {"for", 0, "TIME", "watch for this long at most"},
    [OUTPUT] = {"output", 'o', "FILE", "write the record"},
    [FORMAT] = {"format", 0, "FORMAT", "print a table (default), legacy, json or none"},
    [DETAIL] = {"detail", 0, NULL, "split PSS by library, heap, stack and shared segment"},
    [NO_GPU] = {"no-gpu", 0, NULL, "do not read GPU memory"},
    [TIMEOUT] = {"timeout", 0, "TIME", "how long to wait for a host's answer (30s)"},
};

static const char *const variables[FLAG_COUNT] = {
    [OUTPUT] = "MEMPROFILE_OUTPUT",   [FORMAT] = "MEMPROFILE_FORMAT",
    [DETAIL] = "MEMPROFILE_DETAIL",   [NO_GPU] = "MEMPROFILE_GPU",
    [TIMEOUT] = "MEMPROFILE_TIMEOUT",
};

/* In the user's shell these are meant for jobs, and the record may be that of the running one. */
static const char *const ignored_variables[] = {
    "MEMPROFILE_SPOOL",  "MEMPROFILE",       "MEMPROFILE_OUTPUT", "MEMPROFILE_FORMAT",
    "MEMPROFILE_DETAIL", "MEMPROFILE_LIMIT", "MEMPROFILE_ABORT",  "MEMPROFILE_SIZE"};

static void parse_flags(int argc, char **argv, const char *given[static FLAG_COUNT])
{
    struct error error;

    for (int flag; (flag = cli_next_flag(&attach_command, argc, argv)) >= 0;) {
        given[flag] = flag == DETAIL   ? "mappings"
                      : flag == NO_GPU ? "no"
                      : flag == WATCH  ? ""
                                       : optarg;
        if (!variables[flag])
            continue;
        if (settings_check(variables[flag], given[flag], &error) < 0)
            cli_die("--%s: %s", flags[flag].name, error.text);
        setenv(variables[flag], given[flag], 1);
    }
    if (optind < argc)
        cli_usage_error(&attach_command, "'%.60s' needs --job or --pid before it", argv[optind]);
    if (!given[JOB] == !given[PID])
        cli_usage_error(&attach_command, "give either --job or --pid");
    if (given[HOSTS] && !given[PID])
        cli_usage_error(&attach_command, "--hosts goes with --pid");
}

static int64_t watch_time(const char *text)
{
    int64_t time_ms = NEVER;
    struct error error;

    if (text && parse_duration(text, &time_ms, &error) < 0)
        cli_die("--for: %s", error.text);
    if (time_ms == 0)
        cli_die("--for: the time must be above zero");
    return time_ms;
}

static int attach(int argc, char **argv)
{
    const char *given[FLAG_COUNT] = {NULL};
    struct routes routes = {0};
    struct settings settings;
    struct error error;

    for (size_t i = 0; i < COUNT_OF(ignored_variables); i++)
        unsetenv(ignored_variables[i]);
    parse_flags(argc, argv, given);
    int64_t watch_ms = watch_time(given[FOR]);
    pid_t pid =
        given[PID] ? (pid_t)cli_count(&attach_command, "--pid", given[PID], 1, INT32_MAX) : 0;
    if (settings_load(&settings, given[WATCH] || given[FOR] ? "watch" : "1ms", &error) < 0)
        cli_die("%s", error.text);
    /* Each remote shell takes three descriptors. */
    descriptors_raise_limit();
    int64_t timeout_ms = settings.sampling.timeout_ms;
    int status = pid ? routes_to_process(&routes, pid, given[HOSTS], timeout_ms, &error)
                     : routes_to_job(&routes, given[JOB], timeout_ms, &error);
    if (status == 0)
        status = session_run(&routes, &settings, watch_ms, &error);
    routes_release(&routes);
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
