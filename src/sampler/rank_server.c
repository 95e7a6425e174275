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

struct rank_server {
    int listener;
    int events;
    request_handler *answer;
    void *context;
    int silent[MAX_SILENT];
    size_t silent_count;
};

/* Edge-triggered, so that a caller we cannot accept for want of descriptors does not make us spin.
 */
static void watch_socket(struct rank_server *server, int socket)
{
    epoll_ctl(server->events, EPOLL_CTL_ADD, socket,
              &(struct epoll_event){EPOLLIN | EPOLLET, {.ptr = server}});
}

struct rank_server *rank_server_open(int listener, int events, request_handler *answer,
                                     void *context)
{
    struct rank_server *server = malloc(sizeof *server);

    if (!server) {
        close(listener);
        return NULL;
    }
    *server = (struct rank_server){
        .listener = listener, .events = events, .answer = answer, .context = context};
    watch_socket(server, listener);
    return server;
}

void rank_server_close(struct rank_server *server)
{
    if (!server)
        return;
    for (size_t i = 0; i < server->silent_count; i++)
        close(server->silent[i]);
    close(server->listener);
    free(server);
}

/* False if the caller has not spoken yet; otherwise the socket is no longer the server's. */
static bool hear(struct rank_server *server, int socket)
{
    struct rank_request request = {0};
    pid_t caller = rank_socket_peer(socket);
    ssize_t got = caller < 0 ? 0 : recv(socket, &request, sizeof request - 1, 0);

    if (got < 0 && errno == EAGAIN)
        return false;
    epoll_ctl(server->events, EPOLL_CTL_DEL, socket, NULL);
    request.step[sizeof request.step - 1] = '\0';
    if (got > (ssize_t)offsetof(struct rank_request, text) && request.version == REQUEST_VERSION)
        server->answer(server->context, &request, caller, socket);
    else
        close(socket);
    return true;
}

void rank_server_run(struct rank_server *server)
{
    size_t kept = 0;

    for (size_t i = 0; i < server->silent_count; i++)
        if (!hear(server, server->silent[i]))
            server->silent[kept++] = server->silent[i];
    server->silent_count = kept;
    for (int served = 0; served < MAX_AT_ONCE; served++) {
        int socket = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

        if (socket < 0)
            return;
        if (hear(server, socket))
            continue;
        if (server->silent_count == MAX_SILENT) {
            close(server->silent[0]);
            server->silent[0] = server->silent[--server->silent_count];
        }
        server->silent[server->silent_count++] = socket;
        watch_socket(server, socket);
    }
}
