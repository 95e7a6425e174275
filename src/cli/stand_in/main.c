/* memprofile-stand-in: on PATH under the names of launchers. It becomes `memprofile run` if
 * MEMPROFILE asks for a profile, and otherwise the launcher that it hides. Every launch
 * passes through it, so it needs only the C library. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/install.h"
#include "base/search_path.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/words.h"
#include "launchers/component.h"
#include "launchers/flags.h"
#include "launchers/launch.h"
#include "launchers/variables.h"
#include "proc/process.h"
#include "record/settings.h"

enum {
    START_TIMEOUT_MS = 20000
};

static void note_call(const char *file)
{
    setenv(STAND_IN_VARIABLE, lasting("%d %s", getpid(), file), 1);
}

/* A script may call us from a subshell. */
static bool is_self_or_caller(pid_t pid)
{
    SCOPED(procfs) fs = {0};
    struct identity parent;

    return pid == getpid() || pid == getppid() ||
           (process_identify(&fs, getppid(), &parent) == 0 && pid == parent.parent);
}

/* The FILE that has called us back, or NULL. The job inherits the note too, and is no such call. */
static const char *find_caller(void)
{
    const char *note = getenv(STAND_IN_VARIABLE);

    return note && is_self_or_caller(text_take_number(&note)) && *note == ' ' ? note + 1 : NULL;
}

/* Whether the command starts a job that has no profile yet. */
static bool starts_new_job(char *const *command)
{
    struct launch launch;

    if (environment_get(environ, HEAD_VARIABLE " " JOINED_VARIABLE " " INJECTED_VARIABLE) ||
        component_profiles_ancestor() || !command[1] ||
        !launcher_has_stand_in(text_basename(command[0]), command[1]) ||
        !launch_of_command(&launch, command))
        return false;
    /* It may only start daemons, as srun does for mpirun. They may follow an agent, such as env. */
    for (char *const *word = launch.arguments; *word; word++)
        if (launcher_of_daemon(text_basename(*word)))
            return false;
    const struct flag_table *flags = launch.launcher->flags;
    return launch_starts_anything(&launch) &&
           !(flags && flags_find(flags, launch.arguments, flags->interactive));
}

/* Whether the launcher at this path would go wrong if it found a stand-in under its own name. */
static bool seeks_itself(char *path)
{
    struct launch launch;

    return launch_of_command(&launch, (char *[]){path, NULL}) && launch.launcher->seeks_itself;
}

/* After an exec it would be too late to learn that this host lacks one of the command's libraries.
 */
static int check_start(char *memprofile, struct error *error)
{
    SCOPED(buffer) output = {0};
    int status =
        capture((char *[]){memprofile, "--version", NULL}, NULL, START_TIMEOUT_MS, &output);
    const char *text = buffer_text(&output);

    if (status == 0 && text_starts_with(text, "memprofile "))
        return 0;
    return fail(error, "%s does not start%s%.*s", memprofile, *text ? ": " : "",
                (int)strcspn(text, "\n"), text);
}

/* Returns only if it cannot. `run` gets the command as it was typed, and comes back through us. */
static void become_run(char *const *command, struct error *error)
{
    char memprofile[PATH_MAX];
    SCOPED(words) words = {0};

    if (install_find_beside_program("../../" COMMAND_FILE, memprofile, error) < 0 ||
        check_start(memprofile, error) < 0)
        return;
    words_extend(&words, (char *[]){memprofile, "run", "--", NULL});
    words_extend(&words, command);
    note_call(memprofile);
    /* It is for the job, and may name a file that only other hosts have. `run` puts it back. */
    settings_override("LD_PRELOAD", NULL);
    execv(memprofile, words.list);
    error_set(error, "cannot run %s: %s", memprofile, strerror(errno));
    settings_restore(settings_set);
}

int main(int argc, char **argv)
{
    const char *called = (char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
    const char *caller = find_caller();
    char name[NAME_MAX + 1];
    char self[PATH_MAX];
    char launcher[PATH_MAX];
    struct error error;

    if (argc < 1)
        return STATUS_NOT_FOUND;
    stand_in_name(called, name);
    snprintf(self, sizeof self, "%.*s%s", (int)(text_basename(called) - called), called, name);
    /* A name means what PATH has now, as it does alone. A wrapper is searching PATH too. */
    bool is_by_name = text_equal(argv[0], name) && search_path_gives(self);
    if (is_by_name || (caller && text_equal(text_basename(caller), name))) {
        if (!search_path_behind(self, caller, launcher)) {
            say("%s: command not found; PATH has only memprofile's stand-in for it", name);
            return STATUS_NOT_FOUND;
        }
    } else if (!stand_in_launcher(self, launcher)) {
        say("%s does not say which %s it stands for; call the launcher itself, or first run: "
            "eval \"$(memprofile env)\"",
            self, name);
        return STATUS_NOT_FOUND;
    }
    if (!is_by_name)
        argv[0] = self;
    if (!caller && !settings_is_off(getenv("MEMPROFILE")) && starts_new_job(argv)) {
        become_run(argv, &error);
        say("%s; the job goes on without a profile", error.text);
    }
    if (file_is_compiled(launcher))
        unsetenv(STAND_IN_VARIABLE);
    else
        note_call(launcher);
    /* A name stays a name: Open MPI takes a full path as --prefix, and changes the ranks' PATH. */
    if (!is_by_name || seeks_itself(launcher))
        argv[0] = launcher;
    execvp(launcher, argv);
    return say_cannot_run(launcher, errno);
}
