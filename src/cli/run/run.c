/* memprofile run: profile a command, with nothing enabled beforehand. */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/search_path.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/words.h"
#include "cli/commands.h"
#include "cli/run/fallback.h"
#include "cli/run/supervisor.h"
#include "launchers/component.h"
#include "launchers/launch.h"
#include "rank/rank_protocol.h"
#include "record/reader.h"
#include "record/settings.h"
#include "transport/pmix/workarounds/workaround.h"
#include "transport/tcp/listener.h"

static const struct cli_flag flags[] = {
    {"at", 0, "TIMES", "snapshot at 5, or at 5,30,2m; then end the job"},
    {"watch", 0, NULL, "follow the whole run (the default)"},
    {"no-abort", 0, NULL, "let the job go on after the last snapshot"},
    {"output", 'o', "FILE", "write the record"},
    {"spool", 0, "DIR", "leave a record there, quietly, and never fail the job"},
    {"format", 0, "FORMAT", "print a table (default), legacy, json or none"},
    {"detail", 0, NULL, "split PSS by library, heap, stack and segment"},
    {"stacks", 0, NULL, "say which code holds the memory; implies --detail"},
    {"daemon-stacks", 0, NULL, "the same, also inside the launcher and its daemons"},
    {"no-gpu", 0, NULL, "do not read GPU memory"},
    {"interval", 0, "TIME", "time between cheap samples (100ms, up to 1s at rest)"},
    {"min-change", 0, "PERCENT", "change that earns a point on a timeline (2%)"},
    {"cpu-budget", 0, "PERCENT", "share of one core for true PSS readings (1%)"},
    {"limit", 0, "LIMITS", "end the job above rank=2G,node=60G,job=1T,gpu=30G"},
    {"timeout", 0, "TIME", "how long to wait for a node's answer (30s)"},
    {"kill-after", 0, "TIME", "how long a job that we end may take to clean up"},
    {"size", 0, "N", "note the problem's size, for 'memprofile scale'"},
    {"transport", 0, "KIND", "auto (default), pmix, agent or local"},
    {"address", 0, "ADDRESS", "address, name or interface for agents to reach"},
    {"ports", 0, "FIRST-LAST", "ports on which agents may reach this host"},
    {0},
};

enum transport_choice {
    AUTO,
    PMIX,
    AGENT,
    LOCAL
};
static const char *const transports[] = {"auto", "pmix", "agent", "local", NULL};

/* The variable that each flag sets, and its value if the flag takes none. */
static const struct {
    const char *flag;
    const char *name;
    const char *value;
} variables[] = {
    {"--at", "MEMPROFILE", NULL},
    {"--watch", "MEMPROFILE", "watch"},
    {"--no-abort", "MEMPROFILE_ABORT", "no"},
    {"--output", "MEMPROFILE_OUTPUT", NULL},
    {"--spool", "MEMPROFILE_SPOOL", NULL},
    {"--format", "MEMPROFILE_FORMAT", NULL},
    {"--detail", "MEMPROFILE_DETAIL", "mappings"},
    {"--stacks", "MEMPROFILE_DETAIL", "stacks"},
    {"--daemon-stacks", "MEMPROFILE_DETAIL", "daemons"},
    {"--no-gpu", "MEMPROFILE_GPU", "no"},
    {"--interval", "MEMPROFILE_INTERVAL", NULL},
    {"--min-change", "MEMPROFILE_MIN_CHANGE", NULL},
    {"--cpu-budget", "MEMPROFILE_CPU_BUDGET", NULL},
    {"--limit", "MEMPROFILE_LIMIT", NULL},
    {"--timeout", "MEMPROFILE_TIMEOUT", NULL},
    {"--kill-after", "MEMPROFILE_KILL_AFTER", NULL},
    {"--size", "MEMPROFILE_SIZE", NULL},
    {"--transport", "MEMPROFILE_TRANSPORT", NULL},
    {"--address", "MEMPROFILE_ADDRESS", NULL},
    {"--ports", "MEMPROFILE_PORTS", NULL},
};

void run_take_flag(const char *flag, void (*set)(const char *variable, const char *value))
{
    struct error error;

    for (size_t i = 0; i < COUNT_OF(variables) && cli_value(flag); i++) {
        const char *value = variables[i].value ? variables[i].value : cli_value(flag);

        if (strcmp(flag, variables[i].flag) != 0)
            continue;
        if (settings_check(variables[i].name, value, &error) < 0)
            cli_die("%s: %s", flag, error.text);
        set(variables[i].name, value);
    }
}

/* An open record is known by its missing end, as the writer may be on another host and locks may
 * not reach it. */
static bool output_is_outer_record(void)
{
    const char *path = getenv("MEMPROFILE_OUTPUT");
    SCOPED(record) record = {0};
    struct stat status;

    return path && (component_profiles_job() || getenv(SOCKET_VARIABLE)) &&
           stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           record_load(&record, path, NULL) == 0 && record.end.time_ms == UNKNOWN;
}

/* A `run` inside a job that is itself being profiled inherits the outer one's variables. Before
 * flags are read, drop the outer profile's timers and record from the environment. An outer `run`
 * with agents has already removed them. */
static void forget_outer_profile(void)
{
    if (!component_profiles_job())
        return;
    unsetenv("MEMPROFILE");
    if (output_is_outer_record())
        unsetenv("MEMPROFILE_OUTPUT");
}

/* After flags are read: if MEMPROFILE_OUTPUT names the outer record again, say so and choose
 * another. */
static void avoid_outer_record(void)
{
    if (!output_is_outer_record())
        return;
    const char *other = lasting("%s.inner-%d", getenv("MEMPROFILE_OUTPUT"), getpid());

    say("an outer profile is writing %s, so this record is %s", getenv("MEMPROFILE_OUTPUT"), other);
    settings_override("MEMPROFILE_OUTPUT", other);
}

/* The stand-in that has become this process names it in its note. */
static bool is_from_stand_in(void)
{
    const char *note = getenv(STAND_IN_VARIABLE);

    return note && text_take_number(&note) == getpid();
}

/* A bad value is refused last, as only then are the spool and the command known. */
static void parse_flags(int argc, char **argv)
{
    /* The flag may also be given the variable's value: --detail mappings. */
    for (int flag; (flag = cli_next_flag(&run_command, argc, argv)) >= 0;)
        if (text_equal(flags[flag].name, "detail") && text_equal(argv[optind], "mappings"))
            optind++;
    const char *spool = cli_value("--spool");
    bool is_quiet = spool ? !settings_is_off(spool) : settings_spool() && is_from_stand_in();

    if (optind < argc)
        fallback_enable(argv + optind, is_quiet);
    settings_override(EXPLICIT_VARIABLE, is_quiet ? NULL : "1");
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        run_take_flag(variables[i].flag, settings_override);
    if (cli_value("--at") && cli_value("--watch"))
        cli_usage_error(&run_command, "--at and --watch exclude each other");
    if (optind == argc)
        cli_usage_error(&run_command, "no command to run");
    if (settings_is_off(getenv("MEMPROFILE")))
        settings_override("MEMPROFILE", "watch");
}

/* Become Open MPI's launcher, with the component in it. Returns only if it cannot have one. A
 * wrapper script must not be run twice, so the user's word for it is taken. */
static void run_with_component(char **command, bool is_wrapper, struct error *error)
{
    struct component_answer found = {0};

    if ((!is_wrapper && component_probe(command[0], true, &found, error) < 0) ||
        component_inject(&found, error) < 0)
        return;
    execvp(command[0], command);
    _exit(say_cannot_run(command[0], errno));
}

static int run(int argc, char **argv)
{
    struct settings settings;
    struct supervisor_setup setup = {.settings = &settings};
    struct launch launch;
    struct error error;

    settings_restore(settings_set);
    forget_outer_profile();
    parse_flags(argc, argv);
    avoid_outer_record();
    setup.command = argv + optind;
    const char *chosen = cli_variable("MEMPROFILE_TRANSPORT");
    enum transport_choice transport = chosen ? cli_choice("--transport", chosen, transports) : AUTO;
    if (settings_load(&settings, getenv("MEMPROFILE"), &error) < 0 ||
        workarounds_load(&error) < 0 || listener_load_options(&setup.listen, &error) < 0)
        cli_die("%s", error.text);
    if (launch_of_command(&launch, setup.command) && launch.role == ROLE_SUBMIT)
        cli_die("%s returns before its job runs; put 'memprofile run --' inside the batch script",
                launch.name);

    if (process_limit_check(&error) < 0)
        fallback_take(error.text);

    /* Agents read a daemon from outside. The component's own work would be among its sites. */
    if (settings.sampling.daemon_stacks && transport == PMIX)
        cli_die("--daemon-stacks needs agents; leave out --transport pmix");
    if (settings.sampling.daemon_stacks && transport == AUTO)
        transport = AGENT;
    bool fits = component_fits(setup.command[0]);
    bool is_wrapper = component_may_fit_script(setup.command);
    if ((fits && transport == AUTO) || ((fits || is_wrapper) && transport == PMIX))
        run_with_component(setup.command, is_wrapper, &error);
    if (transport == PMIX)
        cli_die("--transport pmix cannot work with %s: %s", setup.command[0],
                fits || is_wrapper ? error.text : "it is not Open MPI's launcher");
    setup.local_only = transport == LOCAL;
    settings_restore(settings_set);
    int status = supervisor_run(&setup, &error);
    if (status < 0)
        fallback_take(error.text);
    return status;
}

const struct command run_command = {
    .name = "run",
    .arguments = "[FLAGS] -- COMMAND...",
    .summary = "Profile a job, with nothing enabled beforehand",
    .details = "Each flag overrides a MEMPROFILE variable. The report goes to standard error.\n\n"
               "  memprofile run --at 5 -- mpirun -n 4 ./app\n"
               "  memprofile run -o job.jsonl -- srun -N 2 -n 8 ./app\n"
               "  memprofile run --limit rank=8G -- python3 train.py\n",
    .flags = flags,
    .wraps_command = true,
    .run = run,
};
