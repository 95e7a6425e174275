/* Rounds in progress: each asks every node for a reading, and ends when all have answered or its
 * deadline passes. Several may be open at once. */
#ifndef COLLECTOR_ROUNDS_H
#define COLLECTOR_ROUNDS_H

#include "collector/missing.h"

struct event_base;

/* Zero it, then set all but the last two. */
struct rounds {
    struct event_base *base;
    struct missing *missing;
    int64_t timeout_ms;
    void (*closed)(void *context, int32_t round); /* its gaps have been recorded */
    void *context;
    struct open_round **open;
    size_t open_count;
};

void rounds_release(struct rounds *rounds);

/* Record a new round and start its deadline. Returns its index, or UNKNOWN if the record is full.
 * The caller sends the order. */
int32_t rounds_open(struct rounds *rounds, const char *mark, int32_t occurrence);
bool rounds_is_open(const struct rounds *rounds, int32_t round);

/* Record a node's answer, unless it comes too late. */
void rounds_answer(struct rounds *rounds, const struct entry *reading);

/* Send the order again for each open round that a late node has not answered. */
void rounds_repeat(const struct rounds *rounds, order_sender *broadcast, void *context);

/* Close the rounds that wait for nobody any more, after a node has left. */
void rounds_review(struct rounds *rounds);

/* Close every round, as the job has ended. */
void rounds_close_all(struct rounds *rounds);

#endif
