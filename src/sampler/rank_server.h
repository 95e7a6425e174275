/* The sampler's side of rank/rank_protocol.h. It never waits for a caller. */
#ifndef SAMPLER_RANK_SERVER_H
#define SAMPLER_RANK_SERVER_H

#include "rank/rank_protocol.h"

/* The answerer owns `socket`: closing it lets the caller go on. */
typedef void request_handler(void *context, const struct rank_request *request, pid_t caller,
                             int socket);

struct rank_server;

/* Take over a listening socket. Whatever needs attention makes `events`, an epoll descriptor,
 * readable, with the server as its pointer. NULL if memory ran out. */
struct rank_server *rank_server_open(int listener, int events, request_handler *answer,
                                     void *context);
void rank_server_close(struct rank_server *server);

/* Answer all who have sent a request. */
void rank_server_run(struct rank_server *server);

#endif
