/* An accounting file that is being read. The reader of its syntax fills in one row at a time: a
 * value for each role. The form of its scheduler names the roles, and makes a job of the row. */
#ifndef ACCOUNTING_SOURCE_H
#define ACCOUNTING_SOURCE_H

#include "accounting/job_list.h"
#include "accounting/number.h"
#include "base/json_reader.h"

#define SKIP_BAD_LINE "a line could not be read"

#define RUN_SACCT "run sacct -P -o JobID,User,State,Elapsed,NTasks,AllocTRES,MaxRSS,TRESUsageInTot"
#define RUN_BJOBS                                                                                  \
    "run bjobs -a -json -o \"jobid jobindex user stat exec_host run_time max_mem memlimit "        \
    "effective_resreq exit_reason\""

enum role {
    ROLE_ID,    /* it starts with a digit */
    ROLE_INDEX, /* in an array of jobs */
    ROLE_USER,
    ROLE_OWNER, /* who submitted it */
    ROLE_CLUSTER,
    ROLE_STATE,
    ROLE_EXIT,
    ROLE_HOSTS,
    ROLE_NODES,
    ROLE_CPUS,
    ROLE_ASKED_CPUS,
    ROLE_TASKS,
    ROLE_ELAPSED,
    ROLE_START,
    ROLE_END,
    ROLE_DATE, /* any other that is good enough to place the job in a month */
    ROLE_RESERVED,
    ROLE_PER_CPU,
    ROLE_REQUEST, /* this and the next are lists of resources */
    ROLE_ALLOCATION,
    ROLE_USED,
    ROLE_TOTAL, /* a list of what all tasks used */
    ROLE_ACCOUNT,
    ROLE_PARTITION,
    ROLE_NAME,
    ROLES
};

#define ROLE(role) (1U << (role))
#define ROLES_OF_USE (ROLE(ROLE_USED) | ROLE(ROLE_TOTAL))
#define ROLES_OF_RESERVATION                                                                       \
    (ROLE(ROLE_RESERVED) | ROLE(ROLE_PER_CPU) | ROLE(ROLE_REQUEST) | ROLE(ROLE_ALLOCATION))

struct source;
struct layout;

/* What one scheduler calls its values, and means by them. Lists of names are as for cell_among. */
struct form {
    enum scheduler scheduler;
    const char *names[ROLES]; /* the preferred one first */
    void (*read_row)(struct source *source);
    void (*finish)(struct source *source); /* after the last row; or NULL */

    /* The rest is for tables. */
    const char *free_text; /* columns whose values may hold delimiters and line ends */
    const char *widths;    /* "NAME=WIDTH ": the defaults of fixed-width output, or NULL */
    const char *order;     /* the columns of a file that does not name them, or NULL */
    unsigned required;     /* the ROLEs that every header has */
    unsigned numbers;      /* those that hold a number, */
    unsigned lists;        /* and those that hold "KEY=VALUE,..." */
    int (*check_order)(struct source *source, const struct layout *layout); /* if it is assumed */
};

extern const struct form slurm_form, pbs_form, lsf_form, six_column_form;

struct source {
    struct input *input;
    const struct read_options *options;
    struct job_list *list;
    struct error *error; /* names the file, the line and the cause */
    const struct form *form;
    size_t job_count, unfinished_count;
    struct steps *steps;     /* of Slurm's jobs, from the first row on */
    struct keyed_list names; /* each that the file has used, with its role */
    char mark;               /* the file's decimal mark; 0 if nothing shows it */
    bool is_table;

    /* The row. Its values are empty where it has none, and may be shortened in place. */
    char *values[ROLES];
    unsigned roles;             /* those that it has a place for */
    const char *claimed[ROLES]; /* see source_claim */
    size_t line;                /* where it starts */
    bool is_bad;                /* a value could not be read */
    struct arena texts;
};

/* The readers of what is not a table. Bad lines go to the list, and reading goes on. Each returns
 * -1 only if the file as a whole is unusable. */
int sacct_json_read(struct source *source);
int pbs_log_read(struct source *source);
int qstat_read(struct source *source);
int qstat_json_read(struct source *source);
int bjobs_json_read(struct source *source);
int lsb_acct_read(struct source *source);

/* A member of the document that is an array or an object, and whose values are visited in turn. A
 * value may be of any type, and lasts only for the call. */
struct json_section {
    const char *key;
    void (*visit)(struct source *source, const struct json_value *value, size_t line); /* or NULL */
};

struct json_jobs {
    const char *command;             /* that prints the document, for messages */
    struct json_section sections[5]; /* the jobs first; the list ends at a NULL key */
    bool may_be_bare; /* a document with none of the sections is a job, or an array of jobs */
};

/* Read every document of the input. Returns -1 only if the file as a whole is unusable. */
int json_jobs_read(const struct json_jobs *jobs, struct source *source);

/* Reject a size that ends a line of PBS's without its unit, which the server always writes. */
void pbs_check_unit(struct source *source, enum role role);

/* As job_list_complain, from its line on. */
#define source_complain(source, ...) job_list_complain((source)->list, (source)->input, __VA_ARGS__)

/* The role that has this name, or ROLES. `place` is where it stands in that role's list. */
enum role form_role(const struct form *form, struct cell name, const char **place);

/* As input_line, but one with a NUL byte is reported and passed over, and the row is bad. */
char *source_line(struct source *source, size_t *length);

/* Start an empty row. */
void source_start_row(struct source *source, size_t line);

/* The role for a value of this name; ROLES if it has none, or the row has had a name for it that is
 * preferred. Of two that are the same, either the first or the last counts. */
enum role source_claim(struct source *source, const char *name, bool last_counts);

/* Give the row a value that outlasts it, or a new one. With ROLES, these do nothing. */
void source_set(struct source *source, enum role role, char *value);
void source_printf(struct source *source, enum role role, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Fails unless the row has places for an id, a use and a reservation. */
int source_check_roles(struct source *source, struct error *error);

/* Make the row bad, and report the first such value as "NAME 'VALUE' FAULT". */
void source_reject(struct source *source, enum role role, const char *fault);

/* A result of number.h for this role if it is a value, and else UNKNOWN. A fault is rejected. */
int64_t source_checked(struct source *source, enum role role, int64_t result);

static inline int64_t source_size(struct source *source, enum role role, int64_t unit)
{
    return source_checked(source, role, number_size(source->values[role], source->mark, unit));
}

/* A date and time in seconds that are good only for differences; or UNKNOWN. */
int64_t source_time(const struct source *source, enum role role);

/* The job as far as all schedulers agree: its names, date, run time, CPUs and nodes. It has no id
 * if that was rejected. */
struct accounted_job source_job(struct source *source);

/* As job_list_add, but the job of a bad row is skipped. */
struct accounted_job *source_add_job(struct source *source, struct accounted_job *job);

#endif
