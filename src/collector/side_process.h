/* Starting a command that is no part of the job. */
#ifndef COLLECTOR_SIDE_PROCESS_H
#define COLLECTOR_SIDE_PROCESS_H

#include <sys/types.h>

#include "base/common.h"

/* In a group of its own, which the job's signals miss, and with `output` as its standard output.
 * Returns its pid, or 0. */
pid_t side_process_start(const char *const *command, int output);

/* End it. One that has not closed its output may be stuck in the kernel, and is not waited for. */
void side_process_stop(pid_t pid, bool has_closed);

#endif
