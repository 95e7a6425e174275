/* With --detail, the readings that no timer or mark asks for: at the job's peak, at a limit, just
 * before an out-of-memory kill, and a series that shows growth.
 *
 * Each reads all nodes at once, so its total is one that the job really had. A node reports a new
 * high of its own at once; its periodic updates reveal a peak of the job that is no node's peak.
 * Sites need not be read in time: if a peak is over, the nodes rebuild them from the lifetimes of
 * the ranks' samples. */
#ifndef COLLECTOR_JOB_DETAIL_H
#define COLLECTOR_JOB_DETAIL_H

#include "collector/detail_plan.h"
#include "collector/job_stacks.h"
#include "collector/peers.h"

/* Zero it, set all down to `context`, and call job_detail_start. */
struct job_detail {
    const struct settings *settings;
    struct peers *peers;
    struct job_stacks *job_stacks;
    bool messages_cost; /* those of all nodes but the first stay in the launcher's memory */
    void (*limit_was_read)(void *context);
    void *context;

    struct detail_plan plan;
    struct job_level level;
    struct event *timer;      /* for the next reading */
    struct event *peak_timer; /* pending while the highest is not in the record */
    int32_t reading_count;
    struct job_reading *open;
    struct gather *gather; /* of the open one */
    int64_t took_us, cpu_us;
    int64_t costly_bytes;
    struct job_reading *highest;
    struct job_reading *most_sites; /* whose sites stand for the peak */
    int64_t highest_sites;
    struct job_reading *latest[2]; /* the last first */
    int64_t past_ms;               /* of the peak that is over, by its node's clock */
    int64_t past_offset_ms;
    int32_t past_node;
    int64_t recorded_pss; /* of the peak in the record */
    size_t interim_bytes; /* of the readings of all peaks that were recorded on the way */
    enum {
        DETAIL_IDLE,
        DETAIL_FOLLOWING,
        DETAIL_AT_LIMIT,
        DETAIL_OVER
    } stage;
    bool has_kill;
};

void job_detail_start(struct job_detail *detail);
void job_detail_release(struct job_detail *detail);

void job_detail_take_high(struct job_detail *detail, struct peer *peer,
                          const struct new_high *high);
void job_detail_take_update(struct job_detail *detail, struct peer *peer,
                            const struct update *update);

/* Take a node's stacks or reading that is marked MARK_NEAR_PEAK, and was `length` on the wire. */
void job_detail_take_answer(struct job_detail *detail, struct peer *peer, const struct entry *entry,
                            size_t length);
void job_detail_node_left(struct job_detail *detail, struct peer *peer);

/* Record the last reading before an INCIDENT_OOM, if it is the first. */
void job_detail_take_kill(struct job_detail *detail, const struct incident *incident);

/* Have the ranks stopped and read. `limit_was_read` follows within a few seconds, and must end the
 * job. Later calls do nothing. */
void job_detail_read_limit(struct job_detail *detail);

/* Record what is left, as the job has ended. */
void job_detail_finish(struct job_detail *detail);

#endif
