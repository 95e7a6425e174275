/* A library to preload: memprofile's event loop crashes once the file crash-abort or crash-overflow
 * is there. */
#define _GNU_SOURCE
#include <alloca.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    if (strcmp(program_invocation_short_name, "memprofile") != 0)
        return epoll_pwait(epfd, events, maxevents, timeout, NULL);
    if (access("crash-abort", F_OK) == 0)
        abort();
    if (access("crash-overflow", F_OK) == 0)
        for (;;)
            *(volatile char *)alloca(1024) = 0;
    return epoll_pwait(epfd, events, maxevents, timeout < 0 || timeout > 50 ? 50 : timeout, NULL);
}
