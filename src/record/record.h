/* The model of one run. The collector builds it as entries arrive and `report` builds it from the
 * file, both through record_add, so a live table and a later one cannot disagree. */
#ifndef RECORD_RECORD_H
#define RECORD_RECORD_H

#include "base/arena.h"
#include "record/reading.h"
#include "record/timelines.h"

struct snapshot {
    struct round round;
    struct reading **readings; /* one for each node that answered, in the order of arrival */
    size_t reading_count;
    struct gap *gaps;
    size_t gap_count;
    struct table by_node;
};

/* A zeroed struct is an empty record. Strings are interned in `arena`. */
struct record {
    struct arena arena;
    struct run run;
    struct node **nodes; /* by id; NULL for one that never spoke */
    size_t node_count;
    struct step *steps; /* in the order of their start, each name once */
    size_t step_count;
    struct table step_names;
    struct snapshot *snapshots; /* by round */
    size_t snapshot_count;
    struct timelines timelines;  /* all that is kept of the updates */
    bool snapshots_as_timelines; /* set it first, to have timelines of a run that is not watched */
    struct gap *gaps;            /* in the timelines */
    size_t gap_count;
    struct incident *incidents;
    size_t incident_count;
    struct stacks *stacks; /* in the order of arrival */
    size_t stacks_count;
    struct stacks *daemon_stacks; /* in the order of their recording */
    size_t daemon_stacks_count;
    struct stacks *refusals; /* those of MOMENT_REFUSED, which are not among the others */
    size_t refusal_count;
    struct scheduler_verdict scheduler; /* zeroed if none was asked */
    struct table reservations;          /* by job and host */
    struct interruption interruption;   /* zeroed if there was none */
    struct end end;       /* OUTCOME_UNKNOWN, and UNKNOWN figures, if the record stops short */
    bool has_gpu;         /* some node found a GPU's driver */
    bool damaged;         /* a line of its file could not be read */
    bool running;         /* it has no end, and its file was still being written when it was read */
    int64_t earlier_need; /* the most on a node in this job's earlier attempts; 0 for none */
};

#define END_UNKNOWN ((struct end){OUTCOME_UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN})
#define INCIDENT_OF_NOTE(time_ms, text)                                                            \
    ((struct incident){INCIDENT_NOTE, UNKNOWN, time_ms, NULL, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN,  \
                       text, UNKNOWN})

/* The scheduler's name for its host. */
static inline const char *node_scheduler_host(const struct node *node)
{
    return node->scheduler_host ? node->scheduler_host : node->host;
}

/* Add an entry of a recorded kind, which is copied; only the strings of an update must already
 * live in record->arena. It is refused if it names a node or round that the record lacks, or lacks
 * a string that it must have; so every node id in a record leads to a node. */
int record_add(struct record *record, const struct entry *entry, struct error *error);
void record_release(struct record *record);

/* Add something that a reader has to say. */
void record_note(struct record *record, const char *text);

/* A copy of `text`, which may be NULL, in the record's arena. */
const char *record_text(struct record *record, const char *text);

/* Replace the arrays and strings of an entry with copies in `arena`. */
void entry_keep(struct entry *entry, struct arena *arena);

/* The node with this id, or NULL. */
const struct node *record_node(const struct record *record, int64_t id);

/* How many steps it has, apart from STEP_COMMAND. */
size_t record_launched_steps(const struct record *record);

/* What the script ran, or else the first launch's ranks, without its folder; or NULL. */
const char *record_program(const struct record *record);

/* The scheduler's id of the job, or NULL. */
const char *record_scheduler_job(const struct record *record);

/* A node's answer in a snapshot, or NULL. */
const struct reading *snapshot_reading(const struct snapshot *snapshot, int32_t node);

/* What a snapshot's ranks come to. */
struct rank_counts {
    size_t all;
    size_t in_state[PROCESS_EXITED + 1]; /* by usage_state */
    bool has_lower_bound;
    bool has_launched; /* some rank is not of STEP_COMMAND */
    int64_t pss;       /* UNKNOWN if none was read */
};
struct rank_counts snapshot_count_ranks(const struct snapshot *snapshot);

/* False if something is missing, a rank had not started or could not be read, or no rank ran. */
bool snapshot_is_complete(const struct snapshot *snapshot);

/* Whether the record has its end, every snapshot is complete and the timelines have no gap. */
bool record_is_complete(const struct record *record);

/* As outcome_name, but "detached" or "ended" for an attached job, which we neither end nor see
 * succeed. */
const char *record_outcome_name(const struct record *record);

/* Whether its last line has come, which need not know how the job ended. */
static inline bool record_has_end(const struct record *record)
{
    return record->end.outcome != OUTCOME_UNKNOWN || record->end.time_ms != UNKNOWN;
}

/* Whether the user asked to follow the whole run. One with timers and a limit has timelines too. */
bool record_is_watched(const struct record *record);

/* Whether an application asked for it: it is on no timer, and is not MARK_NEAR_PEAK. */
bool snapshot_is_mark(const struct snapshot *snapshot);
bool snapshot_is_near_peak(const struct snapshot *snapshot);

/* Whether something was launched and none of its ranks reported. */
bool gaps_hide_a_launch(const struct gap *gaps, size_t count);

#endif
