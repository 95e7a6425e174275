#include "rank/rank_protocol.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    SOCKET_TYPE = SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK,
    BACKLOG = 4096,
    BUSY_TRIES = 200
};

void rank_socket_name(uint64_t number, char name[static SOCKET_NAME_SIZE])
{
    snprintf(name, SOCKET_NAME_SIZE, "memprofile-%016llx", (unsigned long long)number);
}

void rank_socket_name_of_server(const char *server, size_t length,
                                char name[static SOCKET_NAME_SIZE])
{
    rank_socket_name(text_hash(TEXT_HASH_START + geteuid(), server, length), name);
}

/* Open MPI's daemon cannot add to a rank's environment, but PMIx has put its name there. */
void rank_socket_name_of_sampler(char name[static SOCKET_NAME_SIZE])
{
    *name = '\0';
    for (char **variable = environ; variable && *variable; variable++) {
        const char *value = strchr(*variable, '=');

        if (text_starts_with(*variable, SOCKET_VARIABLE "=")) {
            snprintf(name, SOCKET_NAME_SIZE, "%s", value + 1);
            return;
        }
        if (value && !*name && text_starts_with(*variable, "PMIX_SERVER_URI"))
            rank_socket_name_of_server(value + 1, strcspn(value + 1, ";"), name);
    }
}

void rank_socket_name_of_gpu(pid_t daemon, int minor, char name[static SOCKET_NAME_SIZE])
{
    rank_socket_name((uint64_t)daemon * MAX_NVIDIA_MINORS + (uint64_t)minor, name);
}

/* They are abstract sockets, so none leaves a file behind. Returns the address's length. */
static socklen_t rank_socket_address(const char *name, struct sockaddr_un *address)
{
    size_t length = strnlen(name, SOCKET_NAME_SIZE);

    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path + 1, name, length);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

static int give_up(int fd)
{
    int saved = errno;

    if (fd >= 0)
        close(fd);
    errno = saved;
    return -1;
}

int rank_socket_listen(const char *name)
{
    struct sockaddr_un address;
    socklen_t length = rank_socket_address(name, &address);
    int fd = socket(AF_UNIX, SOCKET_TYPE, 0);

    if (fd < 0 || bind(fd, (struct sockaddr *)&address, length) < 0 || listen(fd, BACKLOG) < 0)
        return give_up(fd);
    return fd;
}

pid_t rank_socket_peer(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid())
        return peer.pid;
    errno = EPERM;
    return -1;
}

int rank_socket_connect(const char *name)
{
    struct sockaddr_un address;
    socklen_t length = rank_socket_address(name, &address);
    int fd = socket(AF_UNIX, SOCKET_TYPE, 0);

    for (int tries = 0; fd >= 0 && connect(fd, (struct sockaddr *)&address, length) < 0; tries++) {
        if (errno != EAGAIN || tries == BUSY_TRIES)
            return give_up(fd);
        poll(NULL, 0, 1);
    }
    return fd < 0 || rank_socket_peer(fd) < 0 ? give_up(fd) : fd;
}

ssize_t rank_request_send(const char *socket_name, struct rank_request *request, int wait_ms,
                          char *reply, size_t size)
{
    int64_t deadline = now_ms() + wait_ms;
    int fd = rank_socket_connect(socket_name);
    ssize_t got = 0;

    request->version = REQUEST_VERSION;
    if (fd < 0 || send(fd, request, offsetof(struct rank_request, text) + strlen(request->text) + 1,
                       MSG_NOSIGNAL) < 0)
        return give_up(fd);
    while (wait_ms > 0 && poll(&(struct pollfd){fd, POLLIN, 0}, 1, ms_until(deadline)) < 0 &&
           errno == EINTR)
        continue;
    if (size > 0)
        got = recv(fd, reply, size, 0);
    close(fd);
    return got;
}
