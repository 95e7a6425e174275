/* The nodes that the collector waits for, and how their clocks stand to its own. */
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

/* A zeroed struct has no peers. */
struct peers {
    struct peer *all; /* by node id */
    size_t count;
    size_t live;
    size_t awaited; /* expected or live */
};

/* Take an order to every node. */
typedef void order_sender(void *context, const struct order *order);

void peers_release(struct peers *peers);

/* The peer with this id, which starts absent; NULL if the id is out of range. */
struct peer *peers_at(struct peers *peers, int64_t id);
void peers_set_state(struct peers *peers, struct peer *peer, enum peer_state state);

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

#endif
