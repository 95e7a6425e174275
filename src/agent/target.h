/* The job that a probe is to read, and what each process of the host is to it. */
#ifndef AGENT_TARGET_H
#define AGENT_TARGET_H

#include "base/error.h"
#include "launchers/launcher.h"
#include "proc/process.h"

enum target_kind {
    TARGET_IS_JOB,
    TARGET_IS_TREE,
    TARGET_IS_LAUNCHER,
    TARGET_IS_LAUNCH /* whose launcher is on another host */
};

struct target {
    enum target_kind kind;
    const char *name;     /* the job's, or the launch's key */
    struct identity root; /* of a tree, or the launcher */
    struct procfs *fs;
    const char *host;
    /* The sampler is a site's. It has no daemon, so all that the job's user runs in the job is in
     * some rank. */
    bool is_from_outside;
    struct process_words environment, arguments; /* of the process that was last examined */
};

/* `word` is as launchers/routes.h says. The target keeps all three pointers. */
int target_open(struct target *target, const char *word, struct procfs *fs, const char *host,
                struct error *error);

enum part {
    PART_NONE,      /* not of the job, or only a descendant of a rank */
    PART_UNSETTLED, /* it has yet to call exec: ask again */
    PART_VISITOR,   /* a probe, an agent, or a command that attaches */
    PART_DAEMON,
    PART_RANK,  /* the first process of one */
    PART_STRAY, /* of the job, though its parent is not: a rank, unless it is some rank's orphan */
};

/* Its pointers are valid until the next call. */
struct finding {
    enum part part;
    struct rank_identity rank;
    const char *program;
    char *const *environment; /* NULL if it cannot be read */
    bool under_daemon;
    bool serves_others; /* from outside: it is a launcher, a daemon or an agent, and not the script
                         */
    bool launches;      /* it is a command that starts ranks, perhaps on other hosts */
};

struct finding target_examine(struct target *target, const struct identity *process);

/* Make a process a step of its own, where its launcher's name for it is unknown or taken. */
void target_name_by_pid(const struct target *target, pid_t pid, struct rank_identity *rank);

#endif
