/* memprofile doctor: say what will work, and how to mend the rest. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdarg.h>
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

void doctor_line(const char *lead, const char *format, ...)
{
    char *text;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        out_of_memory();
    size_t size = 4 * (size_t)length + 8;
    char *clean = xcalloc(size, 1);
    printf("%s%s\n", lead, text_clean(text, clean, size));
    /* The next check may take a while. */
    fflush(stdout);
    free(clean);
    free(text);
}

const char *doctor_grade(struct doctor *doctor, enum grade grade)
{
    static const char *const leads[] = {"  ok    ", "  note  ", "  FAIL  "};

    doctor->failures += grade == GRADE_FAIL;
    return leads[grade];
}

static char **skip_exec(char **program, bool *uses_exec)
{
    *uses_exec = program[0] && strcmp(text_basename(program[0]), "memprofile") == 0 &&
                 text_equal(program[1], "exec");
    if (*uses_exec)
        program += text_equal(program[2], "--") ? 3 : 2;
    return program;
}

static int check_command(struct launch *launch, char **words, struct error *error)
{
    if (!launch_of_command(launch, words) || launch->role == ROLE_REMOTE_SHELL)
        return fail(error, "'%.60s' is not a launcher: give mpirun, mpiexec or srun", words[0]);
    if (launch->role != ROLE_LAUNCH)
        return fail(error, "%s starts no ranks; use 'memprofile doctor -- LAUNCHER' inside it",
                    launch->name);
    if (!launch->launcher->flags)
        return fail(error, "%s cannot start a probe in place of your program", launch->name);
    return command_is_runnable(words[0]) ? 0 : fail(error, "%.200s: command not found", words[0]);
}

/* It refuses a line in which a word may be either a flag's value or the program. */
static int launch_line_parse(struct launch_line *line, char **words, struct error *error)
{
    struct launch launch;
    size_t given = 0;
    size_t kept = 0;

    *line = (struct launch_line){0};
    if (check_command(&launch, words, error) < 0)
        return -1;
    const struct flag_table *table = launch.launcher->flags;
    for (; words != launch.arguments; words++)
        *XAPPEND(line->launcher, given) = *XAPPEND(line->trial, kept) = *words;
    for (struct flag flag; flag_read(table, words, &flag);) {
        const char *word = *words;

        if (flag_is(&flag, table->names_programs))
            return fail(error, "%.60s would start your programs; give the hosts as flags", word);
        if (flag.doubtful)
            return fail(error,
                        "cannot tell whether '%.60s' is the value of %.60s or your program; leave "
                        "it out, or write %.60s=VALUE",
                        flag.value, word, word);
        for (int i = 0; i < flag.words; i++, words++) {
            if (!*words)
                return fail(error, "%.60s lacks its value", word);
            *XAPPEND(line->launcher, given) = *words;
            if (!flag_is(&flag, table->redirects))
                *XAPPEND(line->trial, kept) = *words;
        }
    }
    XAPPEND(line->launcher, given);
    XAPPEND(line->trial, kept);
    line->program = skip_exec(words + text_equal(*words, "--"), &line->uses_exec);
    return 0;
}

static void parse_flags(struct doctor *doctor, int argc, char **argv)
{
    static const char *const transports[] = {"auto", "pmix", "agent", NULL};
    struct error error;

    cli_read_flags(&doctor_command, argc, argv);
    doctor->timeout_ms = cli_time("--timeout", cli_value("--timeout"), 60000);
    if (doctor->timeout_ms == 0)
        cli_die("--timeout: it must be above zero");
    /* The trial's `run` reads these. */
    run_take_flag("--transport", settings_set);
    run_take_flag("--address", settings_set);
    run_take_flag("--ports", settings_set);
    const char *chosen = cli_variable("MEMPROFILE_TRANSPORT");
    const char *name = transports[chosen ? cli_choice("--transport", chosen, transports) : 0];
    doctor->wants_pmix = strcmp(name, "pmix") == 0;
    doctor->wants_agent = strcmp(name, "agent") == 0;
    /* Bad ones are refused before any launch. */
    if (listener_load_options(&(struct listen_options){0}, &error) < 0)
        cli_die("%s", error.text);
}

static int diagnose(int argc, char **argv)
{
    char self[PATH_MAX];
    struct doctor doctor = {.self = self};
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
    doctor_check_gpus(&doctor);
    if (line.launcher)
        doctor_check_hosts(&doctor, &line, doctor_check_launcher(&doctor, line.launcher[0]));
    else
        doctor_check_path(&doctor);
    size_t failures = doctor.failures;
    if (failures)
        printf("\n%zu %s failed.\n", failures, failures == 1 ? "check" : "checks");
    else if (line.launcher)
        puts("\nAll will work.");
    else
        puts("\nAll will work on this host. To check others:  memprofile doctor -- LAUNCHER ARGS");
    free(line.launcher);
    free(line.trial);
    buffer_release(&quoted);
    return failures ? STATUS_INCOMPLETE : STATUS_OK;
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
