/* How a process of the job speaks to its node's sampler: one request on the sampler's
 * local socket. This runs inside ranks, so it allocates nothing, raises no signal and leaves
 * no descriptor open.
 *
 * python/memprofile sends REQUEST_MARK too, and users keep copies of it: the variable, the socket's
 * name and that request must stay as they are. */
#ifndef RANK_RANK_PROTOCOL_H
#define RANK_RANK_PROTOCOL_H

#include <sys/socket.h>

#include "base/common.h"
#include "base/text.h"

/* The name of the socket of a rank's own sampler. */
#define SOCKET_VARIABLE "MEMPROFILE_DOOR"

enum {
    SOCKET_NAME_SIZE = 48,
    REQUEST_VERSION = 1,
    MAX_MARKS = 256,
    MAX_NVIDIA_MINORS = 32,
    MARK_WAIT_MS = 10000,
    MARK_GATHER_MS = 2 /* ranks tend to call together, and one reading can serve them all */
};

enum request_kind {
    REQUEST_JOIN, /* I am this rank of a step of `count` ranks; `text` is PROGRAM/HOSTS, and either
                     may be empty */
    REQUEST_LEAVING,  /* a process of this rank is exiting, and reached `max_rss` */
    REQUEST_FINISHED, /* the same, and it is the rank's first process */
    REQUEST_LAUNCHER, /* I am no part of your rank, but the launcher in `text`, or with none a rank
                       of an inner step; the reply is NAME=VALUE strings to take on */
    REQUEST_MARK, /* this is my call number `count` of the mark in `text`; a reply says that no more
                     of its series are taken */
    REQUEST_REFUSED, /* an allocation has failed: read it in my table, before I end */
};

/* Sent only up to the end of `text`. */
struct rank_request {
    int32_t version;
    enum request_kind kind;
    int32_t rank;
    int32_t count;
    int64_t max_rss;
    char step[128];
    char text[1280];
};

/* Marks whose names differ only in digits, as "step 9" and "step 10" do, have the same series. */
static inline uint64_t mark_series(const char *name, size_t length)
{
    uint64_t hash = TEXT_HASH_START;

    for (size_t i = 0; i < length; i++)
        if (name[i] < '0' || name[i] > '9')
            hash = text_hash(hash, &name[i], 1);
    return hash;
}

void rank_socket_name(uint64_t number, char name[static SOCKET_NAME_SIZE]);

/* The socket of the sampler inside a PMIx server, which is named as "NAMESPACE.RANK". */
void rank_socket_name_of_server(const char *server, size_t length,
                                char name[static SOCKET_NAME_SIZE]);

/* The socket of this process's sampler, by its environment; empty if it has none. */
void rank_socket_name_of_sampler(char name[static SOCKET_NAME_SIZE]);

/* The socket of the GPU helper of a daemon's ranks whose first allowed GPU is /dev/nvidiaMINOR. */
void rank_socket_name_of_gpu(pid_t daemon, int minor, char name[static SOCKET_NAME_SIZE]);

/* A listening socket, or -1 with errno. */
int rank_socket_listen(const char *name);

/* A connection to a socket of this user's, or -1 with errno. */
int rank_socket_connect(const char *name);

/* The process at the other end, or -1 if it is another user's. */
pid_t rank_socket_peer(int socket);

/* Send a request, and wait up to `wait_ms` for the reply or for the sampler to hang up. Returns the
 * reply's length, or -1 with errno: ECONNREFUSED if nobody is there. */
ssize_t rank_request_send(const char *socket_name, struct rank_request *request, int wait_ms,
                          char *reply, size_t size);

#endif
