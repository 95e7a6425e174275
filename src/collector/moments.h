/* With --detail, the moments that no timer or mark asks for: the job's peak, a limit, the last
 * reading before an out-of-memory kill, and a series that shows growth.
 *
 * Each is a survey of all nodes at once, so its total is one that the job really had. Nodes tell of
 * a new high without delay, and their updates show a peak that is no single node's. */
#ifndef COLLECTOR_MOMENTS_H
#define COLLECTOR_MOMENTS_H

#include "collector/peers.h"
#include "collector/survey.h"
#include "collector/survey_plan.h"

/* Zero it, set all down to `context`, and call moments_start. */
struct moments {
    const struct settings *settings;
    struct peers *peers;
    struct job_stacks *job_stacks;
    bool messages_cost; /* those of all nodes but the first stay in the launcher's memory */
    order_sender *broadcast;
    void (*limit_was_read)(void *context);
    void *context;

    struct survey_plan plan;
    struct job_level level;
    struct event *timer;      /* the open survey's deadline, or when the next is due */
    struct event *peak_timer; /* to record the highest */
    int32_t survey_count;
    struct survey *open;
    size_t unanswered;
    int64_t took_us;
    int64_t costly_bytes;
    struct survey *highest;
    struct survey *latest[2]; /* the last first; either may be `highest` too */
    int64_t recorded_pss;     /* of the peak in the record */
    size_t interim_bytes;     /* of the readings of all peaks that were recorded on the way */
    enum {
        MOMENTS_IDLE,
        MOMENTS_FOLLOWING,
        MOMENTS_AT_LIMIT,
        MOMENTS_OVER
    } stage;
    bool has_kill;
};

void moments_start(struct moments *moments, struct event_base *base);
void moments_release(struct moments *moments);

void moments_take_high(struct moments *moments, struct peer *peer, const struct new_high *high);
void moments_take_update(struct moments *moments, struct peer *peer, const struct update *update);

/* Take a node's stacks or reading that is marked MARK_NEAR_PEAK, and was `length` on the wire. */
void moments_take_answer(struct moments *moments, struct peer *peer, const struct entry *entry,
                         size_t length);
void moments_node_left(struct moments *moments, struct peer *peer);

/* Record the last reading before an INCIDENT_OOM, if it is the first. */
void moments_take_kill(struct moments *moments, const struct incident *incident);

/* Have the ranks stopped and read. `limit_was_read` follows within a few seconds, and must end the
 * job. Later calls do nothing. */
void moments_read_limit(struct moments *moments);

/* Record what is left, as the job has ended. */
void moments_finish(struct moments *moments);

#endif
