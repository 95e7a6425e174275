/* The jobs read from accounting files, and what could not be read. Readers write it; reports read
 * it. A million jobs must fit in 200 MiB, so a job is small. */
#ifndef ACCOUNTING_JOB_LIST_H
#define ACCOUNTING_JOB_LIST_H

#include <time.h>

#include "accounting/input.h"
#include "base/keyed_list.h"

/* What the scheduler's figure for a job's use is. */
enum use_bound {
    USE_EXACT,       /* as near as the source can say */
    USE_UPPER_BOUND, /* peaks of tasks or nodes were added, though they may not have coincided */
    USE_LOWER_BOUND, /* it covers one task, or one node of several */
};

/* Names are interned, so equal users are equal pointers. */
struct accounted_job {
    const char *id;      /* as the scheduler prints it: "12_3", "88[2]" */
    const char *user;    /* NULL if the file does not say */
    const char *cluster; /* NULL if the file does not say */
    const char *skipped; /* why it lacks a figure, a static string; NULL if it has both */
    int64_t reserved;    /* bytes for the whole job; above 0 unless skipped */
    int64_t used;        /* likewise, and may be 0 */
    int32_t elapsed_s;   /* these three are UNKNOWN if the file does not say */
    int32_t cpus;
    int32_t nodes;
    uint8_t bound;          /* enum use_bound */
    uint8_t scheduler : 3;  /* enum scheduler */
    bool by_default : 1;    /* the job asked for nothing, and got the default reservation */
    bool killed : 1;        /* for its memory, so it needed more than it reserved */
    bool uneven : 1;        /* a step or a node needed well over its CPUs' share of the total */
    bool unseen : 1;        /* part of it went unmeasured, so no request can rest on it */
    bool script_unseen : 1; /* likewise: only its launches were measured */
    bool unrecorded : 1;    /* it ran, and is not among the records that were read with it */
    uint32_t ended;         /* or else started, as a local time; 0 if the file does not say */
    uint32_t earlier_mib;   /* the most that an earlier attempt needed, or 0 */
    uint32_t node_mib;      /* what its fullest node needed, or 0 if only the total is known */
    const char *select;     /* PBS's chunks, "2:ncpus=8:mem=16gb", or NULL */
    const char *label;      /* what the list groups by, as from job_list_label(); or NULL */
};

/* What jobs may be grouped by, other than their user. */
enum job_label {
    LABEL_NONE,
    LABEL_ACCOUNT,
    LABEL_PARTITION,
    LABEL_NAME,
    LABEL_MONTH
};

/* Whose flags a suggested request is written in. */
enum scheduler {
    SCHEDULER_UNKNOWN,
    SCHEDULER_SLURM,
    SCHEDULER_PBS,
    SCHEDULER_LSF,
    SCHEDULER_COUNT,
    SCHEDULER_OF_RECORDS = SCHEDULER_SLURM /* the one whose job ids our own records carry */
};

/* Whether it reserves by chunks of a job, and has no flag for one CPU. */
static inline bool scheduler_has_chunks(enum scheduler scheduler)
{
    return scheduler == SCHEDULER_PBS;
}

/* What to add to its output, for jobs to have this label. */
const char *scheduler_label_advice(enum scheduler scheduler, enum job_label label);

enum request_scope {
    PER_CPU,
    PER_NODE,
    PER_JOB
};

/* "CPU", "node" and "job"; and as LSF calls them. */
extern const char *const request_scope_names[], *const lsf_scope_names[];

/* How a request is written. */
struct wording {
    enum scheduler scheduler;
    enum request_scope scope;
    const char *shape; /* PBS's chunks without their memory, or NULL */
};

/* The flags for `number` of the unit 'M' or 'G'. To be freed. */
char *scheduler_request(const struct wording *wording, int64_t number, char unit);

/* Reasons that every reader uses. Others are the reader's own. */
#define SKIP_UNFINISHED "not finished"
#define SKIP_NO_RESERVATION "no reservation known"
#define SKIP_NO_USE "no use recorded"

#define BLANK_JOB                                                                                  \
    ((struct accounted_job){.reserved = UNKNOWN,                                                   \
                            .used = UNKNOWN,                                                       \
                            .elapsed_s = UNKNOWN,                                                  \
                            .cpus = UNKNOWN,                                                       \
                            .nodes = UNKNOWN})

enum {
    MAX_COMPLAINTS = 100,
    MAX_BAD_IN_A_ROW = 100000,
    MAX_NAME_LENGTH = 1024
};

/* What the files do not say. */
struct read_options {
    const char *columns;     /* names, with commas between, for a file without a header; or NULL */
    int64_t default_per_cpu; /* the six-column table's default reservation */
    enum request_scope lsf_scope; /* of a reservation that names none */
    int64_t lsf_unit;             /* bytes in a bare number */
    bool lsf_scope_given;
    bool lsf_unit_given;
};

#define READ_OPTIONS_DEFAULT                                                                       \
    ((struct read_options){.default_per_cpu = 2 * GIB, .lsf_scope = PER_NODE, .lsf_unit = MIB})

/* The jobs to keep. Times are local ones, and 0 or NULL keeps all. */
struct job_selection {
    uint32_t since;
    uint32_t until; /* the first time that is too late */
    const char *user;
};

/* A zeroed struct is empty. */
struct job_list {
    enum job_label label; /* set these two before reading */
    struct job_selection selection;
    struct arena arena;
    struct accounted_job *jobs; /* in the order of first mention */
    size_t count;
    size_t replaced;         /* records that a later one for the same job replaced */
    size_t bad_lines;        /* all of them, of which `complaints` has the first MAX_COMPLAINTS */
    size_t bad_in_a_row;     /* since the last job */
    const char **complaints; /* "FILE:LINE: CAUSE" */
    size_t complaint_count;
    const char **notes; /* assumptions and caveats for the user, each once */
    size_t note_count;
    struct table index;         /* of `jobs`, by user, cluster and id */
    struct keyed_list attempts; /* from job_list_add_attempt(), by id */
};

void job_list_release(struct job_list *list);

/* Add a file's jobs, in the format that its content shows. After an error, which names the file,
 * the list keeps what was read before. */
int job_list_load(struct job_list *list, struct input *input, const struct read_options *options,
                  struct error *error);

/* Add a job, copying its names. One of the same cluster, id and user is replaced, but its need
 * is kept. If `skipped` is NULL, a reservation of 0 or UNKNOWN and a use of UNKNOWN set it. The use
 * of a job that was killed becomes a lower bound. The result is valid until the next call. */
struct accounted_job *job_list_add(struct job_list *list, const struct accounted_job *job);

/* An attempt that is no job of its own. Its need passes to a later job of the same id. */
void job_list_add_attempt(struct job_list *list, const struct accounted_job *attempt);

/* The least that the whole job is known to need, in MiB, in any of its attempts. */
uint32_t job_need_mib(const struct accounted_job *job);

/* Rounded up, and 0 for UNKNOWN. */
static inline uint32_t whole_mib(int64_t bytes)
{
    return bytes > 0 ? (uint32_t)min64((bytes - 1) / (1 << 20) + 1, UINT32_MAX) : 0;
}

/* Whichever of these the list groups by, or NULL. A month comes from the job's `ended`. */
static inline const char *job_list_label(const struct job_list *list, const char *account,
                                         const char *partition, const char *name)
{
    return (const char *[]){NULL, account, partition, name, NULL}[list->label];
}

/* The job's label or month, as job_list_add would keep it. */
const char *job_list_keep_label(struct job_list *list, const struct accounted_job *job);

/* Dates are slow to read, so a reader may leave them out unless this is true. */
static inline bool job_list_needs_dates(const struct job_list *list)
{
    return list->label == LABEL_MONTH || list->selection.since || list->selection.until;
}

/* A local time is the seconds from 1970 to what the local clock showed, as schedulers print no
 * zone. It is 0 outside 1970 to 2099. */
uint32_t local_time_of(struct tm *date);
uint32_t local_time_at(int64_t unix_s);

/* Drop the jobs outside the selection. No job can be added or found after this. */
void job_list_select(struct job_list *list);

/* The job of the same cluster, id and user, or NULL. It is valid until the next job is added. */
struct accounted_job *job_list_find(struct job_list *list, const struct accounted_job *job);

/* A line that could not be read; `line` 0 means the one that the input last returned. */
void job_list_complain(struct job_list *list, struct input *input, size_t line, const char *format,
                       ...) PRINTF_LIKE(4, 5);
void job_list_note(struct job_list *list, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
