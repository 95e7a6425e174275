/* The variables by which `memprofile run` reaches the preload hook and the agents. */
#ifndef AGENT_VARIABLES_H
#define AGENT_VARIABLES_H

#define CONTACT_VARIABLE "MEMPROFILE_CONTACT"
#define CONTACT_FILE_VARIABLE "MEMPROFILE_CONTACT_FILE"

/* The door of `memprofile run` itself, on which launchers knock. */
#define HEAD_VARIABLE "MEMPROFILE_HEAD"

/* The step that `memprofile run` was itself started in, whose variables mark no rank of ours. */
#define OUTER_STEP_VARIABLE "MEMPROFILE_OUTER_STEP"

/* A name and the hosts for a launch by mpiexec, which provides neither. */
#define STEP_VARIABLE "MEMPROFILE_STEP"
#define STEP_HOSTS_VARIABLE "MEMPROFILE_STEP_HOSTS"

/* "PID RANK STEP", set in a rank that has joined, and inherited by its children. */
#define JOINED_VARIABLE "MEMPROFILE_JOINED"

#define PRELOAD_FILE "libmemprofile-preload.so"
#define AGENT_FILE "memprofile-agent"

#endif
