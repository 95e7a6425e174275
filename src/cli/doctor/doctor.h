/* The parts of `memprofile doctor`. It prints a line for each finding, and commands to paste. */
#ifndef CLI_DOCTOR_DOCTOR_H
#define CLI_DOCTOR_DOCTOR_H

#include <sys/types.h>

#include "base/install.h"
#include "base/words.h"
#include "launchers/component.h"

extern struct doctor {
    size_t failures;
    char self[PATH_MAX];     /* the memprofile command */
    const char *quoted_self; /* for a shell */
    const char *transport;   /* as --transport says */
    int64_t timeout_ms;      /* for one trial launch */

    /* A launcher's command, parted from the user's program, which must never be run. */
    struct words launcher; /* with its flags, as given */
    struct words trial;    /* the same without flags that send output to files */
    char **program;        /* may be empty */
    bool uses_exec;        /* `memprofile exec` stood before the program */

    /* What the checks of this host have found. */
    bool component_is_broken;
    bool uses_component; /* `run` will, and not agents */
    bool is_enabled;     /* the launcher finds it without `run` */
} doctor;

enum line_kind {
    LINE_HEADING,
    LINE_OK,
    LINE_NOTE, /* worth knowing, and nothing is broken */
    LINE_FAIL,
    LINE_DETAIL /* under the last finding */
};

/* As printf, with control characters escaped. */
#define doctor_line(kind, ...) doctor_print(kind, lasting(__VA_ARGS__))
void doctor_print(enum line_kind kind, const char *text);

/* A NULL-terminated list as one lasting text for a shell. */
const char *doctor_quote(char *const *words);

/* In local.c, the checks that start no job. The last is of each launcher on PATH, once. */
void doctor_check_installation(void);
void doctor_check_launcher(const char *command);
void doctor_check_path(void);

/* In hosts.c, the checks that start a probe on the job's hosts, through the user's launcher. */
void doctor_check_hosts(void);

/* The rest is in examine.c. A hidden subcommand, the probe, runs as a rank. It prints PROBE_ANSWER,
 * its facts and its host. */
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

/* Below the home folder, the link that `enable` makes. */
#define ENABLED_LINK USER_COMPONENT_FOLDER "/" COMPONENT_FILE

/* Whether the part is there, and the dynamic loader finds all that it needs. */
int examine_part(enum part part, char path[static PATH_MAX], struct error *error);

bool examine_pss(pid_t pid);

/* Whether a command is an ELF program that the dynamic loader has no part in. */
bool examine_is_static(const char *command);

#endif
