/* The sampler's side of rank/rank_protocol.h. It never waits for a caller. */
#ifndef SAMPLER_RANK_SERVER_H
#define SAMPLER_RANK_SERVER_H

#include "rank/rank_protocol.h"

/* The answerer owns `socket`: closing it lets the caller go on. */
typedef void door_answerer(void *context, const struct knock *knock, pid_t caller, int socket);

struct door;

/* Take over a listening socket. Whatever needs attention makes `events`, an epoll descriptor,
 * readable, with the door as its pointer. NULL if memory ran out. */
struct door *door_open(int listener, int events, door_answerer *answer, void *context);
void door_close(struct door *door);

/* Answer all who have knocked. */
void door_serve(struct door *door);

#endif
