/* One detailed reading of all nodes at one moment, which is not in the record unless it turns out
 * to matter. */
#ifndef COLLECTOR_SURVEY_H
#define COLLECTOR_SURVEY_H

#include "base/buffer.h"
#include "collector/job_stacks.h"

struct survey {
    int32_t number;
    int64_t time_ms;
    int64_t pss;             /* of the ranks */
    size_t ranks;            /* that were alive */
    struct buffer *readings; /* by node id, in the wire's compact form; empty if it has not come */
    size_t node_count;
    size_t reading_bytes;
    struct stacks_merge merge; /* until it is closed */
    struct arena arena;
    struct stacks stacks;
    bool has_stacks;
    int32_t round; /* in the record, or UNKNOWN */
};

struct survey *survey_create(int32_t number, int64_t time_ms);
void survey_destroy(struct survey *survey);

bool survey_has_node(const struct survey *survey, int32_t node);

/* Keep a copy of a node's reading. */
void survey_add(struct survey *survey, const struct entry *reading);

/* No more will come. */
void survey_close(struct survey *survey, size_t silent_nodes);

/* The PSS of an incident's rank, or UNKNOWN. */
int64_t survey_rank_pss(const struct survey *survey, const struct incident *incident);

/* Record its readings, as a MARK_NEAR_PEAK round of this moment. */
void survey_record_readings(struct survey *survey, enum stacks_moment moment,
                            struct record_output *output);

/* Record its stacks, if it has any, as those of this moment. */
void survey_record_stacks(const struct survey *survey, enum stacks_moment moment,
                          struct stacks_bounds bounds, struct job_stacks *job_stacks);

/* The PSS of a reading's ranks. */
int64_t reading_ranks_pss(const struct reading *reading);

#endif
