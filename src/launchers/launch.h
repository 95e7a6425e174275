/* One use of a launcher's command: a process that runs, or a command line that is about to. */
#ifndef LAUNCHERS_LAUNCH_H
#define LAUNCHERS_LAUNCH_H

#include <limits.h>

#include "base/common.h"
#include "launchers/launcher.h"
#include "proc/process.h"

/* Learning what a program or a file of settings is without running anything. */

/* Whether a regular file can be read and has `text` somewhere in it. */
bool file_holds(const char *path, const char *text);

/* Whether it is no script. One that cannot be read counts as compiled, as a script could not run.
 */
bool file_is_compiled(const char *path);

struct launch {
    const struct launcher *launcher;
    enum command_role role;
    const char *name;       /* of the command, without its folder */
    char *const *arguments; /* what follows the command and its subcommand */
    char *const *environment;
    pid_t pid;              /* 0 if it has not started */
    char program[PATH_MAX]; /* the real path of its file; empty for a script */

    /* The caller sets these two for launch_prepare. Either may be NULL. */
    const char *preload;
    const char *credentials_file;

    struct process_words own_words;
    struct process_words own_environment;
};

/* Each returns false, with nothing to release, if that is no launcher's command. `name` is what the
 * process was started as, which for a script is not its first word. */
bool launch_of_command(struct launch *launch, char *const *command);
bool launch_of_process(struct launch *launch, struct procfs *fs, pid_t pid, const char *name);
void launch_release(struct launch *launch);

/* False if it only prints something, as with --version. */
bool launch_starts_anything(const struct launch *launch);

/* How many ranks its flags ask for, or UNKNOWN; for launchers that do not tell their ranks. */
int64_t launch_size(const struct launch *launch);

/* Add the settings that the launcher must pass on for its ranks to be told apart and counted.
 * `serial` tells this launch from the run's others. */
void launch_prepare(const struct launch *launch, unsigned serial, struct buffer *settings);

/* Add one NAME=VALUE, and its NUL. A setting can also change the launcher's command line, which the
 * hook then starts anew: "N=WORD" replaces word N, and "+N=WORD" inserts one before it. Give those
 * in the order of N. */
#define REPLACE_ARGUMENT "%d="
#define INSERT_ARGUMENT "+%d="
#define launch_set(settings, ...)                                                                  \
    (buffer_printf(settings, __VA_ARGS__), buffer_add(settings, "", 1))

/* A job can set its ranks' LD_PRELOAD with a flag, which replaces the one that has our libraries.
 * Put the hook after each such value and, for stacks, their library before. */
void launch_keep_preload(const struct launch *launch, struct buffer *settings);

/* A launcher's name and version in one line, from running it with --version. */
const char *launch_version(const char *command);

#endif
