/* The clocks that we use. Wall time never orders events: hosts disagree about it. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <time.h>

#include "base/common.h"

#define NEVER INT64_MAX

static inline int64_t clock_us(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline int64_t now_ms(void)
{
    return clock_us(CLOCK_MONOTONIC) / 1000;
}

static inline int64_t thread_cpu_us(void)
{
    return clock_us(CLOCK_THREAD_CPUTIME_ID);
}

/* The timeout for poll that ends at `deadline_ms`, which may be NEVER. */
static inline int ms_until(int64_t deadline_ms)
{
    return (int)clamp64(deadline_ms - now_ms(), 0, 3600000);
}

#endif
