/* memprofile doctor: say what will work, and how to mend the rest. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/shell.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/doctor/gpu.h"
#include "cli/doctor/hosts.h"
#include "cli/doctor/trial.h"
#include "cli/listen_options.h"

enum {
    TIMEOUT,
    TRANSPORT,
    ADDRESS,
    PORTS,
    FLAG_COUNT
};

static const struct cli_flag flags[FLAG_COUNT + 1] = {
    [TIMEOUT] = {"timeout", 0, "TIME", "how long a launch of the probe may take (60s)"},
    [TRANSPORT] = {"transport", 0, "KIND", "auto (default), pmix or agent, as for 'run'"},
    [ADDRESS] = {"address", 0, "ADDRESS", "address, name or interface for agents to reach"},
    [PORTS] = {"ports", 0, "FIRST-LAST", "ports on which agents may reach this host"},
};

/* The trial's `run` reads these. */
static const char *const variables[] = {[TRANSPORT] = "MEMPROFILE_TRANSPORT",
                                        [ADDRESS] = "MEMPROFILE_ADDRESS",
                                        [PORTS] = "MEMPROFILE_PORTS"};

static void parse_flags(struct doctor *doctor, int argc, char **argv)
{
    static const char *const transports[] = {"auto", "pmix", "agent", NULL};
    struct error error = {"it must be above zero"};

    for (int flag; (flag = cli_next_flag(&doctor_command, argc, argv)) >= 0;) {
        if (flag != TIMEOUT)
            setenv(variables[flag], optarg, 1);
        else if (parse_duration(optarg, &doctor->timeout_ms, &error) < 0 || !doctor->timeout_ms)
            cli_die("--timeout: %s", error.text);
    }
    const char *chosen = cli_variable(variables[TRANSPORT]);
    if (chosen) {
        const char *name = transports[cli_choice("--transport", chosen, transports)];

        doctor->wants_pmix = strcmp(name, "pmix") == 0;
        doctor->wants_agent = strcmp(name, "agent") == 0;
    }
    cli_listen_options(); /* refuse bad ones before any launch */
}

static int diagnose(int argc, char **argv)
{
    char self[PATH_MAX];
    struct doctor doctor = {.verdict.out = stdout, .self = self, .timeout_ms = 60000};
    struct launch_line line = {0};
    struct buffer quoted = {0};
    struct error error;

    parse_flags(&doctor, argc, argv);
    if (optind < argc && launch_line_parse(&line, argv + optind, &error) < 0)
        cli_die("%s", error.text);
    if (!realpath("/proc/self/exe", self))
        cli_die("cannot read /proc, which memprofile needs: %s", strerror(errno));
    shell_quote(&quoted, self);
    doctor.quoted_self = buffer_text(&quoted);

    doctor_check_installation(&doctor);
    doctor_check_gpus(&doctor.verdict);
    if (line.launcher)
        doctor_check_hosts(&doctor, &line, doctor_check_launcher(&doctor, line.launcher[0]));
    else
        doctor_check_path(&doctor);
    size_t failures = doctor.verdict.failures;
    if (failures)
        printf("\n%zu %s failed.\n", failures, failures == 1 ? "check" : "checks");
    else if (line.launcher)
        puts("\nAll will work.");
    else
        puts("\nAll will work on this host. To check others:  memprofile doctor -- LAUNCHER ARGS");
    launch_line_release(&line);
    buffer_release(&quoted);
    return failures ? STATUS_INCOMPLETE : STATUS_OK;
}

static int probe(int argc, char **argv)
{
    (void)argc, (void)argv;
    trial_answer(stdout);
    return STATUS_OK;
}

const struct command doctor_command = {
    .name = "doctor",
    .arguments = "[FLAGS] [-- LAUNCHER ARGS]",
    .summary = "Say what will work here, and how to mend the rest",
    .details = "Given a launcher, it also starts a small probe on the hosts. Your program is\n"
               "never run. The status is 0 if all will work, and 3 if something will not.\n\n"
               "  memprofile doctor -- mpirun --host n1,n2\n"
               "  memprofile doctor -- srun -N 2 ./app\n",
    .flags = flags,
    .wraps_command = true,
    .run = diagnose,
};

const struct command doctor_probe_command = {.name = TRIAL_COMMAND, .run = probe};
