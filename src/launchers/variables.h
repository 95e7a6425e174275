/* The variables by which `memprofile run` reaches the preload hook and the agents. */
#ifndef LAUNCHERS_VARIABLES_H
#define LAUNCHERS_VARIABLES_H

#define CREDENTIALS_VARIABLE "MEMPROFILE_CONTACT"
#define CREDENTIALS_FILE_VARIABLE "MEMPROFILE_CONTACT_FILE"

/* The socket of `memprofile run` itself, on which launchers call. */
#define HEAD_VARIABLE "MEMPROFILE_HEAD"

/* The steps that `memprofile run` was itself started in, whose variables mark no rank of ours. */
#define OUTER_STEP_VARIABLE "MEMPROFILE_OUTER_STEP"

/* A number for each launch that is not inside another. */
#define LAUNCH_VARIABLE "MEMPROFILE_LAUNCH"

/* A number, the hosts and the size of a step whose launcher does not give them to its ranks. */
#define STEP_VARIABLE "MEMPROFILE_STEP"
#define STEP_HOSTS_VARIABLE "MEMPROFILE_STEP_HOSTS"
#define STEP_SIZE_VARIABLE "MEMPROFILE_STEP_SIZE"

/* "PID RANK STEP", set in a rank that has joined, and inherited by its children. */
#define JOINED_VARIABLE "MEMPROFILE_JOINED"

/* The path of STACKS_FILE, if stacks were asked for. */
#define STACKS_VARIABLE "MEMPROFILE_STACKS_LIBRARY"

/* Set if launchers and daemons keep that library too. */
#define DAEMON_STACKS_VARIABLE "MEMPROFILE_IN_DAEMONS"

/* Those that hold for one run only. */
#define RUN_VARIABLES                                                                              \
    CREDENTIALS_VARIABLE " " CREDENTIALS_FILE_VARIABLE " " HEAD_VARIABLE " " OUTER_STEP_VARIABLE   \
                         " " LAUNCH_VARIABLE " " STEP_VARIABLE " " STEP_HOSTS_VARIABLE             \
                         " " STEP_SIZE_VARIABLE " " JOINED_VARIABLE " " STACKS_VARIABLE            \
                         " " DAEMON_STACKS_VARIABLE

/* A program built with AddressSanitizer refuses to start behind any preloaded library without this
 * option. Ours pass every call on, so the order does not matter. */
#define ASAN_ANY_ORDER "verify_asan_link_order=0"

#define PRELOAD_FILE "libmemprofile-preload.so"
#define STACKS_FILE "libmemprofile-stacks.so"
#define OUR_LIBRARIES PRELOAD_FILE " " STACKS_FILE
#define AGENT_FILE "memprofile-agent"
#define PROBE_WORD "probe" /* its first argument, for `attach` */
#define GPU_FILE "memprofile-gpu"

#endif
