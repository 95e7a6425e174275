/* memprofile run: profile a command, with nothing enabled beforehand. */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/settings.h"
#include "cli/commands.h"
#include "launch/capture.h"
#include "launch/openmpi.h"

enum {
    AT,
    WATCH,
    NO_ABORT,
    OUTPUT,
    FORMAT,
    DETAIL,
    INTERVAL,
    MIN_CHANGE,
    CPU_BUDGET,
    LIMIT,
    TIMEOUT,
    FLAG_COUNT
};

static const struct cli_flag flags[FLAG_COUNT + 1] = {
    [AT] = {"at", 0, "TIMES", "snapshot at 5, or at 5,30,2m; then end the job"},
    [WATCH] = {"watch", 0, NULL, "follow the whole run (the default)"},
    [NO_ABORT] = {"no-abort", 0, NULL, "let the job go on after the last snapshot"},
    [OUTPUT] = {"output", 'o', "FILE", "write the record"},
    [FORMAT] = {"format", 0, "FORMAT", "print a table (default), legacy, json or none"},
    [DETAIL] = {"detail", 0, NULL, "split PSS by library, heap, stack and segment"},
    [INTERVAL] = {"interval", 0, "TIME", "time between cheap samples (100ms)"},
    [MIN_CHANGE] = {"min-change", 0, "PERCENT", "change that earns a point on a timeline (2%)"},
    [CPU_BUDGET] = {"cpu-budget", 0, "PERCENT", "share of one core for true PSS readings (1%)"},
    [LIMIT] = {"limit", 0, "LIMITS", "end the job above rank=2G,node=60G,job=1T"},
    [TIMEOUT] = {"timeout", 0, "TIME", "how long to wait for a node's answer (30s)"},
};

/* The variable that each flag sets, and its value if the flag takes none. */
static const struct {
    const char *name;
    const char *value;
} variables[] = {
    [AT] = {"MEMPROFILE", NULL},
    [WATCH] = {"MEMPROFILE", "watch"},
    [NO_ABORT] = {"MEMPROFILE_ABORT", "no"},
    [OUTPUT] = {"MEMPROFILE_OUTPUT", NULL},
    [FORMAT] = {"MEMPROFILE_FORMAT", NULL},
    [DETAIL] = {"MEMPROFILE_DETAIL", "mappings"},
    [INTERVAL] = {"MEMPROFILE_INTERVAL", NULL},
    [MIN_CHANGE] = {"MEMPROFILE_MIN_CHANGE", NULL},
    [CPU_BUDGET] = {"MEMPROFILE_CPU_BUDGET", NULL},
    [LIMIT] = {"MEMPROFILE_LIMIT", NULL},
    [TIMEOUT] = {"MEMPROFILE_TIMEOUT", NULL},
};

static void set_variable(int flag, const char *given)
{
    const char *value = variables[flag].value ? variables[flag].value : given;
    struct error error;

    if (settings_check(variables[flag].name, value, &error) < 0)
        cli_die("--%s: %s", flags[flag].name, error.text);
    setenv(variables[flag].name, value, 1);
}

static void parse_flags(int argc, char **argv)
{
    bool seen[FLAG_COUNT] = {false};

    for (int flag; (flag = cli_next_flag(&run_command, argc, argv)) >= 0;) {
        /* The flag may also be given the variable's value: --detail mappings. */
        if (flag == DETAIL && optind < argc && strcmp(argv[optind], "mappings") == 0)
            optind++;
        seen[flag] = true;
        set_variable(flag, optarg);
    }
    if (seen[AT] && seen[WATCH])
        cli_usage_error(&run_command, "--at and --watch exclude each other");
    if (optind == argc)
        cli_usage_error(&run_command, "no command to run");
    if (settings_is_off(getenv("MEMPROFILE")))
        setenv("MEMPROFILE", "watch", 1);
}

static int run(int argc, char **argv)
{
    struct settings settings;
    struct openmpi openmpi;
    struct arena arena = {0};
    struct error error;

    parse_flags(argc, argv);
    char **command = argv + optind;
    if (settings_load(&settings, getenv("MEMPROFILE"), &error) < 0)
        cli_die("%s", error.text);
    char *path = find_command(command[0]);
    if (path &&
        (!openmpi_may_be(command[0]) || openmpi_probe(command[0], true, &openmpi, &error) < 0 ||
         openmpi_lend_component(&openmpi, command, &arena, &error) < 0))
        cli_die("cannot profile %s: %s", command[0],
                openmpi_may_be(command[0]) ? error.text : "it is not Open MPI's launcher");
    free(path);
    execvp(command[0], command);
    int status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
    say("cannot run %s: %s", command[0], strerror(errno));
    arena_release(&arena);
    return status;
}

const struct command run_command = {
    .name = "run",
    .arguments = "[FLAGS] -- COMMAND...",
    .summary = "Profile a job, with nothing enabled beforehand",
    .details = "Each flag overrides a MEMPROFILE variable. The report goes to standard error.\n\n"
               "  memprofile run --at 5 -- mpirun -n 4 ./app\n",
    .flags = flags,
    .wraps_command = true,
    .run = run,
};
