/* memprofile doctor: say what will work, and how to mend the rest. */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/search_path.h"
#include "base/shell.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/doctor/doctor.h"
#include "launchers/flags.h"
#include "launchers/launch.h"
#include "transport/tcp/listener.h"

static const struct cli_flag flags[] = {
    {"timeout", 0, "TIME", "how long a launch of the probe may take (60s)"},
    {"transport", 0, "KIND", "auto (default), pmix or agent, as for 'run'"},
    {"address", 0, "ADDRESS", "address, name or interface for agents to reach"},
    {"ports", 0, "FIRST-LAST", "ports on which agents may reach this host"},
    {0},
};

struct doctor doctor;

void doctor_print(enum line_kind kind, const char *text)
{
    static const char *const leads[] = {"", "  ok    ", "  note  ", "  FAIL  ", "          "};
    size_t size = 4 * strlen(text) + 8;
    char *clean = xcalloc(size, 1);

    doctor.failures += kind == LINE_FAIL;
    printf("%s%s\n", leads[kind], text_clean(text, clean, size));
    /* The next check may take a while. */
    fflush(stdout);
    free(clean);
}

const char *doctor_quote(char *const *words)
{
    SCOPED(buffer) line = {0};

    shell_join(&line, words);
    return lasting("%s", buffer_text(&line));
}

/* It refuses a line in which a word may be either a flag's value or the program. */
static void parse_launch(char **words)
{
    struct launch launch;

    if (!launch_of_command(&launch, words) || launch.role == ROLE_REMOTE_SHELL)
        cli_die("'%.60s' is not a launcher: give mpirun, mpiexec or srun", words[0]);
    if (launch.role != ROLE_LAUNCH)
        cli_die("%s starts no ranks; use 'memprofile doctor -- LAUNCHER' inside it", launch.name);
    const struct flag_table *table = launch.launcher->flags;
    if (!table)
        cli_die("%s cannot start a probe in place of your program", launch.name);
    if (!command_is_runnable(words[0]))
        cli_die("%.200s: command not found", words[0]);
    for (; words != launch.arguments; words++)
        words_add(&doctor.trial, "%s", words_add(&doctor.launcher, "%s", *words));
    for (struct flag flag; flag_read(table, words, &flag);) {
        if (flag_is(&flag, table->names_programs))
            cli_die("%.60s would start your programs; give the hosts as flags", *words);
        if (flag.doubtful)
            cli_die("cannot tell whether '%.60s' is the value of %.60s or your program; leave it "
                    "out, or write %.60s=VALUE",
                    flag.value, *words, *words);
        if (flag.rest - words < flag.words)
            cli_die("%.60s lacks its value", *words);
        for (; words != flag.rest; words++) {
            words_add(&doctor.launcher, "%s", *words);
            if (!flag_is(&flag, table->redirects))
                words_add(&doctor.trial, "%s", *words);
        }
    }
    words += text_equal(*words, "--");
    doctor.uses_exec =
        *words && text_equal(text_basename(*words), "memprofile") && text_equal(words[1], "exec");
    doctor.program = !doctor.uses_exec ? words : words + 2 + text_equal(words[2], "--");
}

static void parse_flags(int argc, char **argv)
{
    static const char *const transports[] = {"auto", "pmix", "agent", NULL};
    struct error error;

    cli_read_flags(&doctor_command, argc, argv);
    doctor.timeout_ms = cli_time("--timeout", cli_value("--timeout"), 60000);
    if (doctor.timeout_ms == 0)
        cli_die("--timeout: it must be above zero");
    /* The trial's `run` reads these. */
    run_take_flag("--transport", settings_set);
    run_take_flag("--address", settings_set);
    run_take_flag("--ports", settings_set);
    const char *chosen = cli_variable("MEMPROFILE_TRANSPORT");
    doctor.transport = transports[chosen ? cli_choice("--transport", chosen, transports) : 0];
    /* Bad ones are refused before any launch. */
    if (listener_load_options(&(struct listen_options){0}, &error) < 0)
        cli_die("%s", error.text);
}

static int diagnose(int argc, char **argv)
{
    parse_flags(argc, argv);
    if (optind < argc)
        parse_launch(argv + optind);
    if (!realpath("/proc/self/exe", doctor.self))
        cli_die("cannot read /proc, which memprofile needs: %s", strerror(errno));
    doctor.quoted_self = doctor_quote((char *[]){doctor.self, NULL});

    doctor_check_installation();
    if (doctor.program) {
        doctor_check_launcher(doctor.launcher.list[0]);
        doctor_check_hosts();
    } else {
        doctor_check_path();
    }
    if (doctor.failures)
        printf("\n%zu %s failed.\n", doctor.failures, doctor.failures == 1 ? "check" : "checks");
    else if (doctor.program)
        puts("\nAll will work.");
    else
        puts("\nAll will work on this host. To check others:  memprofile doctor -- LAUNCHER ARGS");
    return doctor.failures ? STATUS_INCOMPLETE : STATUS_OK;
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
