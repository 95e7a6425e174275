/* The nodes as the collector knows them, and the one way to ask them all: a gather sends an order
 * to every node, then waits until all have answered or a deadline passes. The caller keeps the
 * answers; a gather only knows who has answered. */
#ifndef COLLECTOR_PEERS_H
#define COLLECTOR_PEERS_H

#include "base/buffer.h"
#include "record/entry.h"

enum peer_state {
    PEER_ABSENT,   /* no node has this id */
    PEER_EXPECTED, /* the launcher named it, and it has not spoken */
    PEER_LIVE,
    PEER_LOST, /* its connection broke while it had ranks */
    PEER_DONE, /* its ranks ended, and it left */
};

struct peer {
    enum peer_state state;
    const char *host;
    const char *cause; /* why it is lost */
    bool has_joined;   /* it is in the record */
    bool has_finished;
    bool clock_known;
    int64_t joined_ms;  /* when it last did, or came back */
    size_t join_number; /* the order in which nodes last connected */
    int64_t offset_ms;  /* add to its clock to get time since the launch */
    int64_t offset_taken_ms;
    bool has_told;             /* it has sent a total for the job's limit */
    int64_t told_pss;          /* the last of those */
    int64_t level_pss;         /* its latest total, which decides when to read in detail */
    int64_t level_outside_pss; /* the swap and hugetlb in its last new high */
    int64_t level_ms;
    bool was_refused;      /* an order to refuse marks has gone out since its last refused one */
    int64_t late_marks_us; /* spent on ranks that came late to repeated marks */
    struct buffer stacks;  /* its message, until the reading that it belongs to has come */
    struct buffer daemon_latest; /* messages with its daemon's stacks */
    struct buffer daemon_largest;
    int64_t daemon_largest_pss;
    int64_t daemon_largest_ms;
    int64_t latest_ms; /* the last time converted, which later ones may not precede */
};

/* Take an order to every node. */
typedef void order_sender(void *context, const struct order *order);

/* Zero it, then set the first three. */
struct peers {
    struct event_base *base;
    order_sender *broadcast;
    void *context;
    struct peer *all; /* by node id */
    size_t count;
    size_t live;
    size_t awaited;       /* expected or live */
    size_t joins;         /* how often a node has connected */
    struct gather **open; /* oldest first */
    size_t open_count;
    struct event *repeat;
};

void peers_release(struct peers *peers);

/* The peer with this id, which starts absent; NULL if the id is out of range. */
struct peer *peers_at(struct peers *peers, int64_t id);

/* A node that connects may be sent the open orders again, and one that leaves may end a gather. */
void peers_set_state(struct peers *peers, struct peer *peer, enum peer_state state);
void peers_send(const struct peers *peers, const struct order *order);

static inline bool peer_is_awaited(const struct peer *peer)
{
    return peer->state == PEER_EXPECTED || peer->state == PEER_LIVE;
}

/* Whether its silence leaves a part of the job unseen. */
static inline bool peer_is_missed(const struct peer *peer)
{
    return (peer_is_awaited(peer) || peer->state == PEER_LOST) && !peer->has_finished;
}

/* Learn from an entry that arrived at `now`, and convert its times to time since the launch. */
void peer_align(struct peer *peer, struct entry *entry, int64_t now);

/* Which nodes to wait for. One that leaves is never waited for. */
enum gather_scope {
    GATHER_PRESENT,  /* those that were connected at the start */
    GATHER_JOINING,  /* also those that connect meanwhile, for which the order is sent again */
    GATHER_EXPECTED, /* also those that the launcher has named, and that have yet to connect */
};

/* The caller sets the fields down to `context`. */
struct gather {
    struct order order;
    enum gather_scope scope;
    void (*done)(void *context, const struct gather *gather); /* it is freed afterwards */
    void *context;
    struct peers *peers;
    struct event *deadline;
    size_t joins;   /* the count of joins when the order was last sent */
    bool *answered; /* by node id */
    size_t node_count;
    size_t waiting_for; /* the node last found not to have answered */
};

/* Start to wait. The caller then sends the order. */
struct gather *gather_open(struct peers *peers, struct gather gather, int64_t timeout_ms);

/* The oldest open gather with this kind of order and `round`, or any round if that is UNKNOWN.
 * NULL if there is none. */
struct gather *gather_find(const struct peers *peers, enum order_kind kind, int32_t round);

bool gather_has_answer(const struct gather *gather, size_t node);

/* Count a node's answer, and finish the gather if that was the last. */
void gather_answer(struct gather *gather, size_t node);

/* Stop waiting now. gather_cancel does not call `done`. */
void gather_finish(struct gather *gather);
void gather_cancel(struct gather *gather);

#endif
