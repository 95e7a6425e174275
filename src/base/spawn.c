#include "base/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

int spawn_program(const struct spawn_setup *setup, pid_t *pid)
{
    short flags = POSIX_SPAWN_SETSIGMASK;
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t all, none;

    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, setup->fd, setup->child_fd);
    if (setup->second_child_fd)
        posix_spawn_file_actions_adddup2(&files, setup->second_fd, setup->second_child_fd);
    for (int fd = STDIN_FILENO; fd <= (setup->is_apart ? STDERR_FILENO : STDIN_FILENO); fd++)
        if (fd != setup->child_fd)
            posix_spawn_file_actions_addopen(&files, fd, "/dev/null",
                                             fd == STDIN_FILENO ? O_RDONLY : O_WRONLY, 0);
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, setup->blocks_signals ? &all : &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    if (!setup->blocks_signals)
        flags |= POSIX_SPAWN_SETSIGDEF;
    if (setup->is_apart)
        flags |= POSIX_SPAWN_SETPGROUP;
    posix_spawnattr_setflags(&attributes, flags);
    int problem = posix_spawnp(pid, setup->command[0], &files, &attributes, setup->command,
                               setup->environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return problem;
}
