#include "collector/schedule.h"

#include "base/clock.h"
#include "base/timer.h"

static int64_t time_to_next(const struct schedule *schedule)
{
    if (schedule->fired == schedule->settings->time_count)
        return NEVER;
    return schedule->settings->times_ms[schedule->fired] + schedule->held_ms -
           record_output_now(schedule->output);
}

static void arm(struct schedule *schedule)
{
    event_del(schedule->timer);
    if (schedule->started && !schedule->held_since_ms && !schedule->cancelled &&
        time_to_next(schedule) != NEVER)
        timer_start(schedule->timer, time_to_next(schedule));
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct schedule *schedule = context;

    (void)fd, (void)what;
    /* libevent's clock is coarser than ours, and a snapshot must not be early. */
    if (time_to_next(schedule) <= 0) {
        schedule->fired++;
        schedule->fire(schedule->context);
    }
    arm(schedule);
}

void schedule_init(struct schedule *schedule, struct event_base *base)
{
    schedule->timer = timer_new(base, on_timer, schedule);
}

void schedule_release(struct schedule *schedule)
{
    timer_free(schedule->timer);
}

void schedule_start(struct schedule *schedule)
{
    if (schedule->started)
        return;
    schedule->started = true;
    schedule->held_since_ms = 0;
    schedule->output->launch_ms = now_ms();
    arm(schedule);
}

void schedule_hold(struct schedule *schedule, bool hold)
{
    if (schedule->held_since_ms)
        schedule->held_ms += now_ms() - schedule->held_since_ms;
    schedule->held_since_ms = hold ? now_ms() : 0;
    arm(schedule);
}

void schedule_backdate(struct schedule *schedule, int64_t elapsed_ms)
{
    int64_t released_ms = min64(elapsed_ms, schedule->held_ms);

    schedule->held_ms -= released_ms;
    schedule->output->launch_ms -= elapsed_ms - released_ms;
    arm(schedule);
}

void schedule_cancel(struct schedule *schedule)
{
    schedule->cancelled = true;
    arm(schedule);
}

bool schedule_first_is_overdue(const struct schedule *schedule)
{
    return schedule->fired == 0 && time_to_next(schedule) <= 0;
}
