/* libevent's events, and its timers in milliseconds. */
#ifndef BASE_TIMER_H
#define BASE_TIMER_H

#include <event2/event.h>

#include "base/alloc.h"

/* Call `fire` each time that a descriptor is readable, or with EV_SIGNAL that a signal comes. */
static inline struct event *event_watch(struct event_base *base, int source, short what,
                                        event_callback_fn fire, void *context)
{
    struct event *event = must(event_new(base, source, (short)(what | EV_PERSIST), fire, context));

    event_add(event, NULL);
    return event;
}

static inline struct event *timer_new(struct event_base *base, event_callback_fn fire,
                                      void *context)
{
    return must(evtimer_new(base, fire, context));
}

static inline void timer_start(struct event *timer, int64_t delay_ms)
{
    delay_ms = max64(delay_ms, 0);
    event_add(timer, &(struct timeval){delay_ms / 1000, delay_ms % 1000 * 1000});
}

static inline void timer_free(struct event *timer)
{
    if (timer)
        event_free(timer);
}

#endif
