/* The pipes between this process and its children. */
#ifndef PROC_PIPE_H
#define PROC_PIPE_H

#include "proc/procfs.h"

/* If descriptor `fd` of process `pid` is a pipe that this process reads, become a writer too, so
 * that the pipe does not end before the result is closed. Otherwise -1, with nothing opened. */
int pipe_join(struct procfs *fs, pid_t pid, int fd);

#endif
