#include "sampler/rank_server.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

/* Callers that have connected and not yet spoken. One more pushes out the oldest. */
enum {
    MAX_SILENT = 64,
    MAX_AT_ONCE = 1024
};

struct door {
    int listener;
    int events;
    door_answerer *answer;
    void *context;
    int silent[MAX_SILENT];
    size_t silent_count;
};

/* Edge-triggered, so that a caller we cannot accept for want of descriptors does not make us spin.
 */
static void watch_socket(struct door *door, int socket)
{
    epoll_ctl(door->events, EPOLL_CTL_ADD, socket,
              &(struct epoll_event){EPOLLIN | EPOLLET, {.ptr = door}});
}

struct door *door_open(int listener, int events, door_answerer *answer, void *context)
{
    struct door *door = malloc(sizeof *door);

    if (!door) {
        close(listener);
        return NULL;
    }
    *door =
        (struct door){.listener = listener, .events = events, .answer = answer, .context = context};
    watch_socket(door, listener);
    return door;
}

void door_close(struct door *door)
{
    if (!door)
        return;
    for (size_t i = 0; i < door->silent_count; i++)
        close(door->silent[i]);
    close(door->listener);
    free(door);
}

/* False if the caller has not spoken yet; otherwise the socket is no longer the door's. */
static bool hear(struct door *door, int socket)
{
    struct knock knock = {0};
    pid_t caller = door_peer(socket);
    ssize_t got = caller < 0 ? 0 : recv(socket, &knock, sizeof knock - 1, 0);

    if (got < 0 && errno == EAGAIN)
        return false;
    epoll_ctl(door->events, EPOLL_CTL_DEL, socket, NULL);
    knock.step[sizeof knock.step - 1] = '\0';
    if (got > (ssize_t)offsetof(struct knock, text) && knock.version == KNOCK_VERSION)
        door->answer(door->context, &knock, caller, socket);
    else
        close(socket);
    return true;
}

void door_serve(struct door *door)
{
    size_t kept = 0;

    for (size_t i = 0; i < door->silent_count; i++)
        if (!hear(door, door->silent[i]))
            door->silent[kept++] = door->silent[i];
    door->silent_count = kept;
    for (int served = 0; served < MAX_AT_ONCE; served++) {
        int socket = accept4(door->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

        if (socket < 0)
            return;
        if (hear(door, socket))
            continue;
        if (door->silent_count == MAX_SILENT) {
            close(door->silent[0]);
            door->silent[0] = door->silent[--door->silent_count];
        }
        door->silent[door->silent_count++] = socket;
        watch_socket(door, socket);
    }
}
