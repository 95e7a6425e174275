#include "cli/doctor/arguments.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/search_path.h"
#include "base/text.h"
#include "launchers/flags.h"
#include "launchers/launch.h"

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

int launch_line_parse(struct launch_line *line, char **words, struct error *error)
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

void launch_line_release(struct launch_line *line)
{
    free(line->launcher);
    free(line->trial);
}
