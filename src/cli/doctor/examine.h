/* What can be learned on one host, about our files and about the launch that we are part of. */
#ifndef CLI_DOCTOR_EXAMINE_H
#define CLI_DOCTOR_EXAMINE_H

#include <limits.h>
#include <sys/types.h>

#include "base/error.h"

/* A hidden subcommand, the probe, runs as a rank. It prints PROBE_ANSWER, its facts and its host.
 */
#define PROBE_COMMAND "doctor-probe"
#define PROBE_ANSWER "memprofile-doctor-answer "

/* More than a probe, or whatever else a sampler might take for the rank, holds by itself. */
#define PROBE_BYTES (16 * MIB)

enum part {
    PART_COMPONENT,
    PART_HOOK,
    PART_AGENT,
    PART_COUNT
};

/* Each is a bit in a set. */
enum fact {
    FACT_INSTALLED = 1 << 0, /* the memprofile command runs here */
    FACT_COMPONENT_LOADS = 1 << 1,
    FACT_AGENT_LOADS = 1 << 2, /* and so does the hook */
    FACT_RANK_PSS = 1 << 3,
    FACT_DAEMON_PSS = 1 << 4,
    FACT_ROOT_DAEMON = 1 << 5,
    FACT_DAEMON_LOADED = 1 << 6, /* it has the component mapped */
    FACT_JOINED = 1 << 7,        /* the environment came, and the rank looked for its agent */
    FACT_LINKED = 1 << 8,        /* `enable` has left a working link in this host's home */
    FACT_REACHED_HEAD = 1 << 9,  /* only the collector knows this one and the next */
    FACT_MEASURED = 1 << 10,     /* the record shows the memory that each probe held */
};

/* Whether the part is there, and the dynamic loader finds all that it needs. */
int examine_part(enum part part, char path[static PATH_MAX], struct error *error);

bool examine_pss(pid_t pid);

/* The path of the link that `enable` makes for this user, to be freed. */
char *examine_link_path(void);

/* Whether a command is an ELF program that the dynamic loader has no part in. */
bool examine_is_static(const char *command);

#endif
