/* Everything that nodes, transports and the collector say to each other. An entry is one message
 * on the wire and, if it is of a recorded kind, one line of the record.
 *
 * Sizes are bytes, and UNKNOWN where they could not be read. A node stamps entries with its own
 * monotonic clock; the collector converts that to time since the job's launch before recording.
 * Any string may be NULL, unless its comment says otherwise. Entries own nothing. */
#ifndef RECORD_ENTRY_H
#define RECORD_ENTRY_H

#include "base/error.h"

enum {
    RECORD_FORMAT_VERSION = 1,
    MAX_NODES = 1 << 20,
    MAX_ROUNDS = 1 << 16,
    MAX_GPUS = 1024, /* of a host */
};

/* No figure may pass this, so that arithmetic on a few of them cannot overflow. */
#define MAX_FIGURE (INT64_C(1) << 56)

/* clang-format off */
#define DECLARE_OBJECT(tag, ...) struct tag { __VA_ARGS__ };
#define DECLARE_ROW(tag, ...) struct tag { __VA_ARGS__ };
#define DECLARE_ENUM(tag, ...) enum tag { __VA_ARGS__ }; const char *tag##_name(enum tag value);
#define NAMED(value, name) value,
#define MEMBER(type, name) type name;
#define MEMBER_SIZE(name) int64_t name;
#define MEMBER_BYTES(name) int64_t name;
#define MEMBER_ENUM(tag, name) enum tag name;
#define MEMBER_STRUCT(tag, name) struct tag name;
#define MEMBER_ARRAY(tag, name, count) struct tag *name; size_t count;
#define MEMBER_UNSENT(type, name) type name;
/* clang-format on */
#include "record/entry_types.h"

/* Each kind of entry, its struct, and its member of struct entry, which is its "type" in a file. */
#define FOR_EACH_ENTRY(X)                                                                          \
    X(ENTRY_RUN, run, run)                                                                         \
    X(ENTRY_NODE, node, node)                                                                      \
    X(ENTRY_STEP, step, step)                                                                      \
    X(ENTRY_ROUND, round, round)                                                                   \
    X(ENTRY_READING, reading, reading)                                                             \
    X(ENTRY_GAP, gap, gap)                                                                         \
    X(ENTRY_UPDATE, update, update)                                                                \
    X(ENTRY_INCIDENT, incident, incident)                                                          \
    X(ENTRY_END, end, end)                                                                         \
    X(ENTRY_SCHEDULER, scheduler_verdict, scheduler)                                               \
    X(ENTRY_STACKS, stacks, stacks)                                                                \
    X(ENTRY_INTERRUPTION, interruption, interruption)                                              \
    X(ENTRY_SAMPLING, sampling, sampling) /* the first kind that is not recorded */                \
    X(ENTRY_ORDER, order, order)                                                                   \
    X(ENTRY_TALLY, tally, tally)                                                                   \
    X(ENTRY_EXPECT, expect, expect)                                                                \
    X(ENTRY_FINISHED, finished, finished)                                                          \
    X(ENTRY_STATUS, status, status)                                                                \
    X(ENTRY_NEW_HIGH, new_high, new_high)                                                          \
    X(ENTRY_GPU_QUESTION, gpu_question, gpu_question)                                              \
    X(ENTRY_GPU_ANSWER, gpu_answer, gpu_answer)                                                    \
    X(ENTRY_HELLO, hello, hello)

#define ENTRY_KIND(kind, tag, member) kind,
enum entry_kind {
    FOR_EACH_ENTRY(ENTRY_KIND) ENTRY_KINDS
};

#define ENTRY_MEMBER(kind, tag, member) struct tag member;
struct entry {
    enum entry_kind kind;
    int64_t sent_ms; /* the sender's clock; on the wire only */
    union {
        FOR_EACH_ENTRY(ENTRY_MEMBER)
    };
};

/* The step of a plain command, and of the script that launches other steps. */
#define STEP_COMMAND "command"

/* PSS, with the swap and hugetlb that it leaves out. */
static inline int64_t memory_held(struct memory memory)
{
    return sum_known(max64(memory.pss, 0),
                     sum_known(max64(memory.swap, 0), max64(memory.hugetlb, 0)));
}

/* The mark of the snapshots that a run takes by itself, for their mappings. On the wire it marks an
 * answer to ORDER_DETAIL, with that order's `round` as its occurrence. */
#define MARK_NEAR_PEAK "(near peak)"

/* Something was launched, and none of its ranks reported. */
#define RANKS_ALL "all"

/* The timeline of a need's `charge`. */
#define SERIES_CGROUP "cgroup"

/* What the node's ranks hold outside PSS, from when they first have any. */
#define SERIES_SWAPPED "swap"
#define SERIES_HUGE_PAGES "hugetlb"

/* The GPU memory of a rank that has had any, or of the node's ranks together. Its highest value is
 * always among its points, and a point is UNKNOWN from when the driver stopped answering. */
#define SERIES_GPU "gpu"

static inline bool order_reads(const struct order *order)
{
    return order->kind == ORDER_READ || order->kind == ORDER_DETAIL || order->kind == ORDER_FREEZE;
}

#define MEMORY_UNKNOWN                                                                             \
    ((struct memory){UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN,       \
                     UNKNOWN})
#define CGROUP_UNKNOWN ((struct cgroup_use){UNKNOWN, UNKNOWN, UNKNOWN})
#define NEED_UNKNOWN ((struct need){UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN})

#endif
