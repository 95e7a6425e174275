/* Starting a process that works for us, reading from it with a deadline, and ending it. */
#ifndef BASE_SUBPROCESS_H
#define BASE_SUBPROCESS_H

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

enum {
    SUBPROCESS_FDS = 5,
    SUBPROCESS_MAX_OUTPUT = 16 * 1024 * 1024
};

/* What the process has as one of its first descriptors. */
enum subprocess_fd {
    FD_NONE, /* /dev/null, for a standard stream */
    FD_INHERITED,
    FD_PIPE, /* which it reads if this is descriptor 0, and else writes */
    FD_SOCKET,
    FD_PACKET_SOCKET,
    FD_AS_OUTPUT, /* the same as its descriptor 1 */
    FD_GIVEN
};

struct subprocess_setup {
    /* A program, looked up on PATH. We do not fork for it, so a daemon's thread may start one. */
    char *const *command;
    char *const *environment;            /* NULL for ours */
    bool (*passes)(const char *setting); /* chooses from the environment; NULL passes all */
    char *const *settings;               /* NAME=VALUE, to add or to replace; may be NULL */
    /* Or a function to call in a fork, which keeps no other descriptor and exits afterwards. */
    void (*call)(const void *context);
    const void *context;

    enum subprocess_fd fds[SUBPROCESS_FDS];
    int given_fd;
    int64_t socket_timeout_ms; /* for each send and receive at our end; 0 for none */
    bool has_own_group;        /* so signals to the job's process group miss it */
    bool blocks_signals;       /* all of them, until it calls signals_ignore_all */
};

struct subprocess {
    pid_t pid;
    int fds[SUBPROCESS_FDS]; /* our ends of its pipes and sockets; else -1 */
};

/* On failure, errno is set too. */
int subprocess_start(struct subprocess *process, const struct subprocess_setup *setup,
                     struct error *error);

/* Wait until it writes to its descriptor 1, and add that to `output`, until that is full. Returns
 * the bytes read, 0 at the end of its output, or -1 at the deadline. */
ssize_t subprocess_read(const struct subprocess *process, int64_t deadline_ms,
                        struct buffer *output);

/* Wait until the deadline for it to exit. Then send SIGTERM, if there is a grace period, and
 * SIGKILL. Closes our ends. Returns its status as a shell would, or UNKNOWN if it was signalled. */
int subprocess_stop(struct subprocess *process, int64_t deadline_ms, int64_t grace_ms);

/* Run a command for its output and errors, with `settings` and without LD_PRELOAD, which may name a
 * file that only other hosts have. Returns its status as a shell would, or UNKNOWN if it timed out
 * or no process could be made. */
int capture(char *const *command, char *const *settings, int64_t timeout_ms, struct buffer *output);

/* Make a call that the file system of `folder` may never answer, in a process of its own. It gives
 * a text, to be freed; or NULL and an error. If it takes too long, errno is ETIMEDOUT. */
char *capture_call(char *(*call)(const void *context, struct error *error), const void *context,
                   const char *folder, int64_t timeout_ms, struct error *error);

/* Say why a command could not be started, and return 126 or 127, as a shell would. */
int say_cannot_run(const char *command, int error_number);

/* A wait status as a shell reports it. */
int shell_status(int wait_status);

/* `ulimit -u` counts all of a user's processes and threads on a host, so ours take from the job's.
 * Fails if so few are left that we must start none. */
int process_limit_check(struct error *error);

/* The rest are for a process of ours to call on itself. */

/* Ignore every signal that is meant for the job, whose process group or step we may share. A fault
 * of our own still ends us. */
void signals_ignore_all(void);

/* Close every descriptor from `first` up. Safe in a signal handler. */
void descriptors_close_from(int first);
void descriptors_raise_limit(void);

#endif
