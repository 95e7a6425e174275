/* The checks that start a probe on the job's hosts, through the user's launcher. */
#ifndef CLI_DOCTOR_HOSTS_H
#define CLI_DOCTOR_HOSTS_H

#include "cli/doctor/arguments.h"
#include "cli/doctor/local.h"

void doctor_check_hosts(struct doctor *doctor, const struct launch_line *line,
                        struct launcher_support support);

#endif
