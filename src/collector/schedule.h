/* The snapshots' timers, which count from the job's launch and leave out time in a queue. */
#ifndef COLLECTOR_SCHEDULE_H
#define COLLECTOR_SCHEDULE_H

#include "collector/record_output.h"

struct event_base;

/* Zero it, set the first four, and call schedule_init. */
struct schedule {
    const struct settings *settings;
    struct record_output *output;
    void (*fire)(void *context);
    void *context;
    struct event *timer;
    bool started;
    bool cancelled;
    int64_t held_ms;       /* how long the timers have been held */
    int64_t held_since_ms; /* 0 while they run */
    size_t fired;
};

void schedule_init(struct schedule *schedule, struct event_base *base);
void schedule_release(struct schedule *schedule);

/* As collector_start, collector_hold_timers and collector_backdate. */
void schedule_start(struct schedule *schedule);
void schedule_hold(struct schedule *schedule, bool hold);
void schedule_backdate(struct schedule *schedule, int64_t elapsed_ms);

void schedule_cancel(struct schedule *schedule);
bool schedule_first_is_overdue(const struct schedule *schedule);

#endif
