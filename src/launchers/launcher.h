/* All that is known of each launcher and scheduler. One has a row in table.c, and no other folder
 * names it.
 *
 * A list of names has spaces between them. What this header declares also runs in the preload hook,
 * so it allocates nothing and calls only what glibc 2.17 has. */
#ifndef LAUNCHERS_LAUNCHER_H
#define LAUNCHERS_LAUNCHER_H

#include <sys/types.h>

#include "base/buffer.h"

/* Who a rank is, from its environment. */
struct rank_identity {
    int32_t rank;
    int32_t size;      /* of its step, or UNKNOWN */
    const char *hosts; /* of its step, or NULL */
    char step[128];    /* holds no space */
};

/* The value of the first of these variables that is set, or NULL. The list of NAME=VALUE strings
 * may be another process's. Either argument may be NULL. */
const char *environment_get(char *const *environment, const char *names);

/* The same, as a number of up to nine digits; or UNKNOWN. */
int32_t environment_number(char *const *environment, const char *names);

struct arena;
struct flag_table;
struct identity;
struct launch;
struct procfs;
struct scheduler_verdict;

/* For a member of a row that only `run` or an agent uses, so that the hook is linked without it. */
#ifdef IN_HOOK
#define OUTSIDE_HOOK(member) (0 ? (member) : NULL)
#else
#define OUTSIDE_HOOK(member) (member)
#endif

enum command_role {
    ROLE_LAUNCH,       /* it starts ranks, and ends when they do */
    ROLE_ALLOCATE,     /* it gets hosts, and runs a command that may launch on them */
    ROLE_SUBMIT,       /* it returns before its job runs */
    ROLE_REMOTE_SHELL, /* it runs one command on another host, out of our sight */
    ROLE_COUNT
};

/* Whether such a command lasts as long as its job, and ends it when it is signalled. */
static inline bool role_holds_job(enum command_role role)
{
    return role == ROLE_LAUNCH || role == ROLE_ALLOCATE;
}

/* What a process is to a scheduler's running job. */
enum task_kind {
    TASK_NONE,   /* the scheduler did not start it for this job */
    TASK_SCRIPT, /* the batch script */
    TASK_OF_STEP,
    TASK_HIDDEN, /* either, but its environment is unreadable or overwritten */
    TASK_HELPER, /* a prolog, an epilog, an orphan, or what holds a place for logins */
};

/* The variables by which a launcher's ranks know themselves. */
struct rank_variables {
    const char *rank; /* NULL if the launcher has none of its own */
    const char *size;
    const char *prefix; /* not a variable: the start of its steps' names */
    const char *step;   /* each of these that is set follows that, after a dot */
    const char *hosts;
    const char *spawned;  /* above zero in ranks that others have spawned */
    const char *required; /* without this one, the others are not its own */
    const char *excluded; /* nor with this one */
};

struct launcher {
    /* By role. "flux:run" has that role only with that first argument. A name that ends in '*' also
     * stands for a compiled program with a suffix, such as mpirun.openmpi. */
    const char *commands[ROLE_COUNT];
    const char *stand_ins;     /* those that have one; the same names are in Makemodule.am */
    const char *programs;      /* real names, which tell it from others with the same command */
    const char *daemons;       /* the parents of its ranks */
    const char *callers;       /* programs that use its command only to copy files */
    const char *task_variable; /* tells apart two steps of one name; see launcher_identify */
    struct rank_variables ranks;
    const struct flag_table *flags;
    bool queues;       /* its job may wait for hosts, and that time is not the job's */
    bool names_steps;  /* its ranks need no STEP_VARIABLE */
    bool passes_term;  /* its command passes SIGTERM on to each rank's process group */
    bool root_daemons; /* so their PSS cannot be read */
    bool seeks_itself; /* its command looks for argv[0] on PATH, and for its daemon beside that */

    /* Any of these may be NULL. */
    /* Add the settings that a command of it needs, with launch_set. */
    void (*prepare)(const struct launch *launch, struct buffer *settings);
    bool (*has_left_queue)(struct procfs *fs, pid_t command);
    const char *job_variable;   /* as launcher_scheduler_job */
    const char *host_variable;  /* the scheduler's name for this host */
    const char *start_variable; /* when the job began, in seconds since 1970 */
    /* For its prolog: the job's uid, gid and hosts, and how often it has been requeued. */
    const char *user_variable, *group_variable, *hosts_variable, *restart_variable;
    /* For a process, whose environment may be NULL, and for a daemon that may run a job's step. */
    enum task_kind (*task_kind)(struct procfs *fs, const char *job, const struct identity *process,
                                char *const *environment);
    bool (*runs_step)(struct procfs *fs, const char *job, pid_t daemon);
    bool (*is_in_job_cgroup)(struct procfs *fs, const char *job, pid_t pid);
    /* If this cgroup's path is within a job's, cut it to the one that holds the job's limit. */
    bool (*cut_to_job_cgroup)(char *folder);

    /* Of a scheduler: its name for people, variables of which its jobs have one, and the words of
     * a request for each node: those before the number, and those after it for MiB and GiB. */
    const char *name;
    const char *job_marks;
    const char *request_words[3];
    const char *layout_words[3]; /* before the nodes, the ranks on each, and all ranks */

    /* Of one that can be asked how it enforces memory: the command that asks, and what that
     * command's output means, as `enforces` in a record, or NULL. */
    const char *const *settings_command;
    const char *(*enforcement)(const char *settings);
    /* The command that describes a job, whose id is to be its last word. The reader cuts up its
     * output and fills in the verdict from `job` on, with texts in the arena and reservations that
     * the caller frees. It returns false if the job is not there. */
    const char *job_command;
    bool (*read_job)(char *answer, const char *id, struct arena *arena,
                     struct scheduler_verdict *verdict);
};

/* The commands that `doctor` looks for on PATH. */
#define COMMON_LAUNCHERS "mpirun", "mpiexec", "mpiexec.hydra", "prterun", "srun"

/* Open MPI 5 names a job, and so its files, by this, the launcher's host and its pid. */
#define JOB_NAME_PREFIX "prterun-"

/* NULL-terminated. Launchers can run inside each other, so the likely innermost come first. */
extern const struct launcher *const launcher_table[];
extern const struct launcher hydra_launcher, mpiexec_launcher, openmpi_launcher, prrte_launcher,
    slurm_launcher;

/* The launcher that has a command of this name, or NULL. `program` is the real name of its file, if
 * that is known, and `argument` its first argument, or NULL for any. */
const struct launcher *launcher_of_command(const char *name, bool is_script, const char *program,
                                           const char *argument, enum command_role *role);

/* Whether a stand-in profiles the command of this name, with that first argument or NULL for any.
 */
bool launcher_has_stand_in(const char *name, const char *argument);

/* The launcher that has a daemon of this name, or NULL. */
const struct launcher *launcher_of_daemon(const char *name);

/* The launcher of which this environment marks a rank, or NULL. Steps that the environment lists in
 * OUTER_STEP_VARIABLE do not count. */
const struct launcher *launcher_of_rank(char *const *environment, struct rank_identity *identity);

/* Whether the environment marks a rank of this launcher. `key` is then its step as
 * OUTER_STEP_VARIABLE lists it: a job that a rank has submitted inherits that rank's step number,
 * which one of its own steps will have too. */
enum {
    STEP_KEY_SIZE = sizeof(struct rank_identity) + 16
};
bool launcher_identify(const struct launcher *launcher, char *const *environment,
                       struct rank_identity *identity, char key[static STEP_KEY_SIZE]);

/* Whether this file, which may be NULL, is the script with which a scheduler begins a job. */
bool launcher_runs_batch_script(const char *file);

/* Whether this process is part of a script that runs before or after a rank, with its variables. */
bool launcher_in_side_script(void);

/* The scheduler in whose job this environment is, and the one with this name; or NULL. */
const struct launcher *launcher_of_job(char *const *environment);
const struct launcher *launcher_of_name(const char *name);

/* The scheduler whose jobs launcher_scheduler_job names. */
const struct launcher *launcher_scheduler(void);

/* The scheduler's name for the job, or NULL. */
const char *launcher_scheduler_job(char *const *environment);

/* That job as an element of an array, "ARRAY_INDEX", written to `out`; NULL if it is none. */
const char *launcher_array_element(char *const *environment, char *out, size_t size);

#endif
