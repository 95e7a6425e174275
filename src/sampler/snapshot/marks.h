/* Marks on one node. The first call of a mark, here or elsewhere, has every rank read. A rank that
 * calls later is read again, so each caller's figures are those of its own call. Callers wait until
 * the collector says that every node has been read. */
#ifndef SAMPLER_SNAPSHOT_MARKS_H
#define SAMPLER_SNAPSHOT_MARKS_H

#include "rank/rank_protocol.h"
#include "sampler/snapshot/detail.h"

/* A zeroed struct is empty. */
struct marks {
    struct node_mark *newest;
    size_t count;
    struct caller *callers;
    size_t caller_count;
    struct arena arena;
    uint64_t *refused; /* series */
    size_t refused_count;
    bool refuses_all;
};

void marks_release(struct marks *marks);

/* Take a REQUEST_MARK, and its socket. */
void marks_take_request(struct marks *marks, struct local_node *local,
                        const struct rank_request *request, pid_t caller, int socket);

/* ORDER_READ with a mark, or ORDER_RELEASE. One that has no round refuses its mark, and from then
 * on its series and all repeats; or, if it has no occurrence either, every new mark. */
void marks_obey(struct marks *marks, struct local_node *local, const struct order *order);

/* Do what is due, and return when to call again. */
int64_t marks_run(struct marks *marks, struct local_node *local);

#endif
