/* The checks that start a probe on the job's hosts, through the user's launcher. */
#ifndef DOCTOR_HOSTS_H
#define DOCTOR_HOSTS_H

#include "doctor/arguments.h"
#include "doctor/local.h"

void doctor_check_hosts(struct doctor *doctor, const struct launch_line *line,
                        struct launcher_support support);

#endif
