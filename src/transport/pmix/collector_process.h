/* The collector's process, as the launcher sees it. The collector runs apart so that its libraries
 * and memory are not the launcher's, its faults cannot harm the job, and it can finish the record
 * after the launcher is killed. */
#ifndef TRANSPORT_PMIX_COLLECTOR_PROCESS_H
#define TRANSPORT_PMIX_COLLECTOR_PROCESS_H

#include <sys/types.h>

#include "base/error.h"

/* Start `memprofile collect` and wait until it is ready. Returns the socket to it, or -1. If it
 * refuses the settings, it has said why, and this process exits with status 2. Under a spool
 * it returns -1 then too, with an empty reason. */
int collector_process_start(const char *when, bool legacy, struct error *error);
pid_t collector_process_pid(void);

/* Give it the job's status, wait for its final messages, and return the status to exit with. */
int collector_process_finish(int job_status);

#endif
