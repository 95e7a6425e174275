/* A preload library that makes time run fast for memprofile alone: for calls from the component,
 * and for the whole collector. The launcher and the ranks keep real time.
 *
 *   FAST_CLOCK_SPEED    how many times faster
 *   FAST_CLOCK_SWITCH   a file; the clock runs fast from when it is made
 *
 * Every process takes the file's time as the start, so their clocks stay in step. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    NS_PER_MS = 1000000,
    NS_PER_S = 1000000000
};

static int64_t speed = 1;
static const char *switch_path;
static bool in_collector;

__attribute__((constructor)) static void start(int argc, char **argv)
{
    const char *text = getenv("FAST_CLOCK_SPEED");

    switch_path = getenv("FAST_CLOCK_SWITCH");
    if (text && switch_path)
        speed = strtoll(text, NULL, 10);
    in_collector = argc > 1 && strcmp(argv[1], "collect") == 0;
    /* libevent then waits in poll. */
    if (in_collector)
        setenv("EVENT_NOEPOLL", "1", 1);
}

static bool runs_fast(const void *caller)
{
    Dl_info place;

    return speed > 1 && (in_collector || (dladdr(caller, &place) &&
                                          strstr(place.dli_fname, "psensor_memprofile.so")));
}

static int64_t to_ns(struct timespec time)
{
    return (int64_t)time.tv_sec * NS_PER_S + time.tv_nsec;
}

static struct timespec from_ns(int64_t ns)
{
    return (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    struct timespec wall;
    struct stat file;

    if (syscall(SYS_clock_gettime, clock, time) < 0)
        return -1;
    if ((clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE) &&
        runs_fast(__builtin_return_address(0)) && stat(switch_path, &file) == 0 &&
        syscall(SYS_clock_gettime, CLOCK_REALTIME, &wall) == 0)
        *time = from_ns(to_ns(*time) + (to_ns(wall) - to_ns(file.st_mtim)) * (speed - 1));
    return 0;
}

/* Waits are short before the switch too, or one would sleep through it. Callers check the time. */
int poll(struct pollfd *watched, nfds_t count, int timeout_ms)
{
    int64_t divisor = runs_fast(__builtin_return_address(0)) ? speed : 1;
    struct timespec timeout = from_ns((int64_t)timeout_ms * NS_PER_MS / divisor);

    return ppoll(watched, count, timeout_ms < 0 ? NULL : &timeout, NULL);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
